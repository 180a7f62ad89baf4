"""Show the progress of downloads on a terminal."""

import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from dwellgrid.sources.transfer import Advance


class Bars:
    """A display with a bar for each download that is under way.

    Parameters
    ----------
    display : rich.progress.Progress or None
        What draws them. With None, as when the output is no terminal, nothing is drawn.
    """

    def __init__(self, display: Any) -> None:
        self._display = display

    @property
    def are_shown(self) -> bool:
        """Whether anyone sees them."""
        return self._display is not None

    @contextlib.contextmanager
    def bar(self, label: str, total_bytes: int | None) -> Iterator[Advance]:
        """Show one bar for the length of a block.

        Parameters
        ----------
        label : str
            What is being fetched.
        total_bytes : int or None
            Its size, if that is known.

        Yields
        ------
        callable
            Moves the bar on by a number of bytes.
        """
        if self._display is None:
            yield lambda _: None
            return
        task = self._display.add_task(label, total=total_bytes)
        try:
            yield partial(self._display.advance, task)
        finally:
            self._display.remove_task(task)


@contextlib.contextmanager
def progress_bars() -> Iterator[Bars]:
    """Open a display of bars, which leaves nothing on the screen."""
    if not sys.stderr.isatty():
        yield Bars(None)
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        yield Bars(display)


@contextlib.contextmanager
def progress_bar(label: str, total_bytes: int | None) -> Iterator[Advance]:
    """Open a display of one bar.

    Parameters
    ----------
    label : str
        What is being fetched.
    total_bytes : int or None
        Its size, if that is known.

    Yields
    ------
    callable
        Moves the bar on by a number of bytes.
    """
    with progress_bars() as bars, bars.bar(label, total_bytes) as advance:
        yield advance
