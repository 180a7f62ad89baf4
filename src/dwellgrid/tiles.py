"""The one tile engine: a pure function mapped over tiles, with results taken in order."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from numbers import Integral
from typing import Any, Self, TypeVar

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Grid, Tile

TILE_SIZE = 512
MARGIN = 32  # Most halos are thin, so the first ring of tiles around a grid is too.

Item = TypeVar("Item")
Part = TypeVar("Part")
Total = TypeVar("Total")


def tiles_over(grid: Grid, size: int, window: Tile | None = None) -> list[Tile]:
    """The grid's tiles, row by row; or those that meet a window, which may reach past the grid."""
    row, col, height, width = window or grid.whole
    return [
        Tile(top, left, rows, cols)
        for top, rows in _spans(row, row + height, grid.height, size)
        for left, cols in _spans(col, col + width, grid.width, size)
    ]


def _spans(start: int, stop: int, extent: int, size: int) -> Iterator[tuple[int, int]]:
    while start < stop:
        if 0 <= start < extent:
            first = start - start % size
            length = min(size, extent - first)
        elif -MARGIN <= start < extent + MARGIN:
            first, length = (-MARGIN if start < 0 else extent), MARGIN
        else:
            first, length = (
                start - (start - (-MARGIN if start < 0 else extent + MARGIN)) % size,
                size,
            )
        yield first, length
        start = first + length


@dataclass(frozen=True)
class Engine:
    """Runs functions on threads, or on a Dask cluster. Results never depend on which, nor on `workers`."""

    workers: int = 1
    tile_size: int = TILE_SIZE
    client: Any = None

    @classmethod
    @contextmanager
    def start(
        cls, workers: int | None = None, scheduler: str | None = None, tile_size: int = TILE_SIZE
    ) -> Iterator[Self]:
        """Use every core unless told otherwise; with a scheduler's address, use its cluster for the tiles."""
        for name, number in {
            "workers": 1 if workers is None else workers,
            "tile_size": tile_size,
        }.items():
            if not isinstance(number, Integral) or number < 1:
                raise RecipeError(f"`{name}` must be a whole number of at least 1, not {number!r}.")
        cores = (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        with ExitStack() as stack:
            client = stack.enter_context(_connect(scheduler)) if scheduler else None
            yield cls(workers or cores, tile_size, client)

    @property
    def local(self) -> "Engine":
        """The same engine without its cluster, for work on values too large to send."""
        return Engine(self.workers, self.tile_size)

    def tiles(self, grid: Grid) -> list[Tile]:
        return tiles_over(grid, self.tile_size)

    def map(
        self, chunk: Callable[[Item], Part], items: Sequence[Item], label: str = ""
    ) -> Iterator[Part]:
        """Yield `chunk(item)` in the items' order, with few in flight. `chunk` must be pure.

        On a cluster it is pickled with all that it closes over, so it must hold no engine, stack or open file.
        """
        with ExitStack() as stack:
            advance = stack.enter_context(_progress(label, len(items)))
            if self.client is None:
                pool: Any = stack.enter_context(ThreadPoolExecutor(self.workers))
                submit, width = partial(pool.submit, chunk), 2 * self.workers
            else:
                import cloudpickle

                # As a task's result, the function travels once a worker, and is made again if a worker dies. It stays
                # pickled, since Dask may copy a result to another worker while this one is running it.
                shared = self.client.submit(bytes, cloudpickle.dumps(chunk), pure=False)
                submit = partial(self.client.submit, _call_pickled, shared, pure=False)
                width = 4 * max(sum(self.client.nthreads().values()), 1)
            flying: deque[Future[Part]] = deque()
            for index in range(len(items)):
                flying.extend(submit(item) for item in items[index + len(flying) : index + width])
                yield flying.popleft().result()
                advance()

    def fold(
        self,
        chunk: Callable[[Item], Part],
        items: Sequence[Item],
        combine: Callable[[Total, Part], Total],
        start: Total,
        label: str = "",
    ) -> Total:
        """Combine the chunks in the items' order, as boosting amplifies last-bit differences."""
        return reduce(combine, self.map(chunk, items, label), start)


_unpickled = lru_cache(2)(pickle.loads)


def _call_pickled(chunk: bytes, item: object) -> object:
    return _unpickled(chunk)(item)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise RecipeError(
            "--scheduler needs Dask: install dwellgrid with its `cluster` extra."
        ) from error
    try:
        return Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise RecipeError(
            f"No Dask scheduler answers at {scheduler}. Check the address, or start one."
        ) from error


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    if not label or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task(escape(label), total=total))
