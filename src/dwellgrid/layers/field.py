"""A field: one layer at one date on one grid, which gives its values a tile at a time."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.recipe.values import Kind
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import MARGIN, tiles_over

EXACT_CODES = 2**24


@dataclass(frozen=True)
class Field:
    """Values for any window of a grid's lattice, as float32 with NaN for unknown.

    `compute` is pure, and gives a cell the same bits whichever tile asks. Equal keys mean equal values.
    """

    key: str
    grid: Grid
    kind: Kind
    compute: Callable[[Tile], np.ndarray]
    store: Store | None = None
    sources: tuple[
        Grid, ...
    ] = ()  # The rasters' own cells, if the field is made cell by cell from rasters alone.

    def read(self, window: Tile | None = None) -> np.ndarray:
        """Give a window's values, by default the whole grid's. A stored field computes each tile once."""
        window = window or self.grid.whole
        if self.store is None or self._is_far_strip(window, self.store.tile_size):
            return np.asarray(self.compute(window), np.float32)
        tiles = tiles_over(self.grid, self.store.tile_size, window)
        if tiles == [window]:
            return self.store.tile(self.key, window, self.compute)
        values = np.empty(window.shape, np.float32)
        for tile in tiles:
            shared = tile & window
            values[shared.within(window)] = self.store.tile(self.key, tile, self.compute)[
                shared.within(tile)
            ]
        return values

    def _is_far_strip(self, window: Tile, tile_size: int) -> bool:
        """Whole tiles for a thin strip beyond the margin would draw in one more ring of them for each halo."""
        return (
            min(window.shape) < tile_size // 2 and window & self.grid.whole.padded(MARGIN) != window
        )

    def remembering(self) -> Self:
        """Compute a window once for all the layers that ask for it in turn, and not once for each path to it."""
        return replace(self, compute=_Remembering(self.compute))

    def stored(self, store: Store | None) -> Self:
        return replace(self, store=store)

    def mapped(
        self,
        definition: object,
        change: Callable[[np.ndarray], np.ndarray],
        kind: Kind | None = None,
    ) -> "Field":
        """Change each cell's value; `definition` says how, for the key."""
        key = key_of(self.key, definition)
        return Field(
            key,
            self.grid,
            kind or self.kind,
            lambda tile: change(self.read(tile)),
            sources=self.sources,
        )


class _Remembering(threading.local):
    """A field's function that holds its latest window, one for each thread, so memory still follows the tile."""

    def __init__(self, compute: Callable[[Tile], np.ndarray]) -> None:
        self.compute = compute
        self.window = Tile(0, 0, 0, 0)
        self.values = np.empty((0, 0), np.float32)

    def __call__(self, window: Tile) -> np.ndarray:
        if window & self.window != window:
            self.values = np.asarray(self.compute(window), np.float32)
            self.window = window
        return self.values[window.within(self.window)].copy()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Remembering, (self.compute,)


def sources_of(fields: Sequence[Field]) -> tuple[Grid, ...]:
    """The rasters' cells behind some fields, each once; none unless all the fields are made from rasters alone."""
    if not all(field.sources for field in fields):
        return ()
    return tuple(dict.fromkeys(grid for field in fields for grid in field.sources))


def blend(parts: Sequence[tuple[Field, float]]) -> Field:
    """Add fields, each times its share, as between two dates. A class cannot be mixed, and keeps the first."""
    first = parts[0][0]
    if first.kind == "class" or all(field.key == first.key for field, _ in parts):
        return first

    def compute(tile: Tile) -> np.ndarray:
        return np.asarray(sum(field.read(tile) * np.float64(share) for field, share in parts))

    sources = sources_of([field for field, _ in parts])
    return Field(
        key_of([(field.key, share) for field, share in parts]),
        first.grid,
        first.kind,
        compute,
        None,
        sources,
    )
