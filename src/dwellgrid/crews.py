"""The threads that work on tiles, and what each of them holds during one pass over the tiles.

A new thread is slow at first, since PROJ opens its database for each one and parses every CRS
again. So a *crew* of threads is kept from one pass to the next. What its threads held is not.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from dwellgrid.grid import Tile

_Holdings = WeakKeyDictionary[object, Any]
_Value = TypeVar("_Value")

_THREAD = threading.local()


def holdings() -> _Holdings:
    """Give the values that this thread holds, by their owners.

    A value is dropped with its owner, and on a crew's thread also at the end of the pass.
    """
    if not hasattr(_THREAD, "holdings"):
        _THREAD.holdings = WeakKeyDictionary()
    return _THREAD.holdings


class LatestTile(Generic[_Value]):
    """A function of a tile, whose latest result each thread holds.

    Parameters
    ----------
    compute : callable
        A pure function of a tile. No caller may change what it gives.
    """

    def __init__(self, compute: Callable[[Tile], _Value]) -> None:
        self._compute = compute

    def __call__(self, tile: Tile) -> _Value:
        """Give the function's result, which is computed unless this thread last asked for it."""
        by_tile = holdings().setdefault(self, {})
        if tile not in by_tile:
            by_tile.clear()
            by_tile[tile] = self._compute(tile)
        return by_tile[tile]


class Crews:
    """Lends a crew to each pass. A pass that runs within or beside another gets a second crew."""

    def __init__(self) -> None:
        self._idle: list[tuple[ThreadPoolExecutor, list[_Holdings]]] = []

    @contextmanager
    def lent(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """Lend a crew for the length of a block, which must wait for all the work that it submits.

        Parameters
        ----------
        threads : int
            The size of a crew, which is the same at every call.

        Yields
        ------
        ThreadPoolExecutor
            The threads. If the block fails, they finish their work and end.
        """
        try:
            pool, held = self._idle.pop()
        except IndexError:
            held = []
            pool = ThreadPoolExecutor(threads, initializer=lambda: held.append(holdings()))
        try:
            yield pool
        except BaseException:
            pool.shutdown()
            raise
        finally:
            for values in held:
                values.clear()
        self._idle.append((pool, held))

    def close(self) -> None:
        """End the threads of the crews that are idle."""
        while self._idle:
            pool, _ = self._idle.pop()
            pool.shutdown()
