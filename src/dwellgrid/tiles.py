"""The one tile engine: a pure function mapped over tiles, with results taken in order."""

import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce
from itertools import islice
from numbers import Integral
from operator import length_hint
from typing import Any, Self, TypeVar

from dwellgrid.crews import Crews
from dwellgrid.errors import RecipeError
from dwellgrid.grid import Grid, Tile

TILE_SIZE = 512  # Cells a side, which makes one layer of a tile a megabyte of float32.

# A halo is the rim of further cells that a tile's values depend on. Most halos are thin, so the
# first ring of tiles around a grid is only this many cells deep.
MARGIN = 32

# How many items are submitted ahead for each thread: enough to keep it busy behind a slow tile, and
# so few that their results take little memory.
_AHEAD_PER_THREAD = 4

_CONNECT_TIMEOUT_S = 10  # A wrong address should be reported soon.

Item = TypeVar("Item")
Part = TypeVar("Part")
Total = TypeVar("Total")


def tiles_over(grid: Grid, size: int, window: Tile | None = None) -> list[Tile]:
    """List a grid's tiles, which are the same whichever window asks for them.

    Parameters
    ----------
    grid : Grid
        The grid to divide. Its last tiles end at its edges.
    size : int
        The side of a full tile, in cells.
    window : Tile, optional
        Give only the tiles that meet these cells, which may reach past the grid.

    Returns
    -------
    list of Tile
        The tiles, row by row.

    Examples
    --------
    >>> tiles_over(Grid("EPSG:32633", 0, 0, 100, 100, height=2, width=6), size=4)
    [Tile(row=0, col=0, height=2, width=4), Tile(row=0, col=4, height=2, width=2)]
    """
    row, col, height, width = window or grid.whole
    row_spans = list(_spans(row, row + height, grid.height, size))
    col_spans = list(_spans(col, col + width, grid.width, size))
    return [Tile(top, left, rows, cols) for top, rows in row_spans for left, cols in col_spans]


def _spans(start: int, stop: int, extent: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the first cell and the length of the tiles from `start` to `stop` along one axis."""
    while start < stop:
        first, length = _span_at(start, extent, size)
        yield first, length
        start = first + length


def _span_at(cell: int, extent: int, size: int) -> tuple[int, int]:
    """Find the tile of a cell that lies on the grid, in the margin around it, or beyond."""
    if 0 <= cell < extent:
        first = cell - cell % size
        return first, min(size, extent - first)
    if -MARGIN <= cell < extent + MARGIN:
        first = -MARGIN if cell < 0 else extent
        return first, MARGIN
    margin_edge = -MARGIN if cell < 0 else extent + MARGIN
    return cell - (cell - margin_edge) % size, size


@dataclass(frozen=True)
class Engine:
    """Runs functions on threads, or on a Dask cluster.

    Results never depend on which, nor on `workers`.

    Attributes
    ----------
    workers : int
        The number of threads on this machine.
    tile_size : int
        The side of a full tile, in cells.
    client : distributed.Client, optional
        The cluster that takes the place of the threads.
    crews : Crews
        Keeps the threads from one pass to the next.

    Examples
    --------
    >>> with Engine.start(workers=2) as engine:
    ...     list(engine.map(abs, [-3, 1, -2]))
    [3, 1, 2]
    """

    workers: int = 1
    tile_size: int = TILE_SIZE
    client: Any = None
    crews: Crews = field(default_factory=Crews, repr=False, compare=False)

    @classmethod
    @contextmanager
    def start(
        cls, workers: int | None = None, scheduler: str | None = None, tile_size: int = TILE_SIZE
    ) -> Iterator[Self]:
        """Check a user's settings, and open an engine for the length of a block.

        Parameters
        ----------
        workers : int, optional
            The number of threads. By default there is one for each core.
        scheduler : str, optional
            The address of a Dask scheduler, whose cluster then computes the tiles.
        tile_size : int
            The side of a full tile, in cells.

        Yields
        ------
        Engine
            The engine. Its threads and its connection to a cluster end with the block.
        """
        if workers is not None:
            _require_positive_integer("workers", workers)
        _require_positive_integer("tile_size", tile_size)
        with ExitStack() as stack:
            client = stack.enter_context(_connect(scheduler)) if scheduler else None
            crews = stack.enter_context(closing(Crews()))
            yield cls(workers or _usable_cores(), tile_size, client, crews)

    @property
    def local(self) -> "Engine":
        """The same engine without its cluster, for work on values too large to send."""
        return replace(self, client=None)

    def tiles(self, grid: Grid) -> list[Tile]:
        """Divide a grid into tiles of this engine's size.

        Parameters
        ----------
        grid : Grid
            The grid to pass over.

        Returns
        -------
        list of Tile
            All its tiles, row by row.
        """
        return tiles_over(grid, self.tile_size)

    def map(
        self, chunk: Callable[[Item], Part], items: Iterable[Item], label: str = ""
    ) -> Iterator[Part]:
        """Apply a function to items in parallel, with few of them in flight at once.

        Parameters
        ----------
        chunk : callable
            A pure function of one item. On a cluster it is pickled with all that it closes over,
            so it must hold no engine, stack or open file.
        items : iterable
            The pieces of work, which are usually tiles. Each is taken only shortly before its turn.
        label : str
            The words beside a terminal's progress bar. Without them there is no bar.

        Yields
        ------
        object
            ``chunk(item)`` for each item, in the items' order.
        """
        with ExitStack() as stack:
            advance = stack.enter_context(_progress(label, length_hint(items)))
            if self.client is None:
                pool: Any = stack.enter_context(self.crews.lent(self.workers))
                submit: Callable[[Item], Future[Part]] = partial(pool.submit, chunk)
                threads = self.workers
            else:
                submit = _submitter(self.client, chunk)
                threads = max(sum(self.client.nthreads().values()), 1)
            submitted = map(submit, items)
            in_flight = deque(islice(submitted, _AHEAD_PER_THREAD * threads))
            while in_flight:
                yield in_flight.popleft().result()
                advance()
                in_flight.extend(islice(submitted, 1))

    def fold(
        self,
        chunk: Callable[[Item], Part],
        items: Sequence[Item],
        combine: Callable[[Total, Part], Total],
        start: Total,
        label: str = "",
    ) -> Total:
        """Combine the results of `map` into one value.

        They are combined in the items' order, as boosting amplifies last-bit differences.

        Parameters
        ----------
        chunk : callable
            A pure function of one item, as for `map`.
        items : sequence
            The pieces of work, which are usually tiles.
        combine : callable
            Takes the total so far and one item's result, and gives the new total.
        start : object
            The total of no items.
        label : str
            The words beside a terminal's progress bar. Without them there is no bar.

        Returns
        -------
        object
            The total of all the items.

        Examples
        --------
        >>> Engine().fold(abs, [-3, 1, -2], combine=max, start=0)
        3
        """
        return reduce(combine, self.map(chunk, items, label), start)


def _require_positive_integer(name: str, number: int) -> None:
    if not isinstance(number, Integral) or number < 1:
        raise RecipeError(f"`{name}` must be a whole number of at least 1, not {number!r}.")


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _submitter(client: Any, chunk: Callable[[Item], Part]) -> Callable[[Item], Future[Part]]:
    """Send a function to a cluster, and give a way to run it there on one item."""
    import cloudpickle

    # As a task's result, the function travels once a worker, and is made again if a worker dies.
    # It stays pickled, since Dask may copy a result to another worker while this one is running it.
    shared = client.submit(bytes, cloudpickle.dumps(chunk), pure=False)
    return partial(client.submit, _call_pickled, shared, pure=False)


_unpickled = lru_cache(2)(pickle.loads)


def _call_pickled(chunk: bytes, item: object) -> object:
    return _unpickled(chunk)(item)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        message = "--scheduler needs Dask: install dwellgrid with its `cluster` extra."
        raise RecipeError(message) from error
    try:
        return Client(scheduler, set_as_default=False, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        message = f"No Dask scheduler answers at {scheduler}. Check the address, or start one."
        raise RecipeError(message) from error


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal, and give the function that moves it on by one item."""
    # Work inside another pass runs on that pass's threads, and under its bar.
    is_inner = threading.current_thread() is not threading.main_thread()
    if not label or is_inner or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=total)
        yield partial(bar.advance, task)
