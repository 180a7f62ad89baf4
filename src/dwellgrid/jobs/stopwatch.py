"""Time the steps of a command, for its summary."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_MILLISECONDS = 3  # The decimals of a second that are kept.


class Stopwatch:
    """Adds up the time of each step. It starts when it is made.

    Examples
    --------
    >>> stopwatch = Stopwatch()
    >>> with stopwatch.timing("fitting"):
    ...     pass
    >>> stopwatch.mark("total")
    >>> list(stopwatch.seconds)
    ['fitting', 'total']
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._started = time.perf_counter()

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        """Add the time that a block takes to that of a step.

        Parameters
        ----------
        step : str
            The step's name. It may be timed in several stretches.

        Yields
        ------
        None
            While the block runs.
        """
        began = time.perf_counter()
        yield
        so_far = self.seconds.get(step, 0)
        self.seconds[step] = round(so_far + time.perf_counter() - began, _MILLISECONDS)

    def mark(self, step: str) -> None:
        """Record all the time since the start.

        Parameters
        ----------
        step : str
            The name to record it under.
        """
        self.seconds[step] = round(time.perf_counter() - self._started, _MILLISECONDS)
