"""A field: one layer at one date on one grid, which gives its values a tile at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dwellgrid.crews import holdings
from dwellgrid.grid import Grid, Tile
from dwellgrid.recipe.values import Kind
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import MARGIN, tiles_over

# Cells are float32, which holds every whole number up to this. Larger class codes may merge.
EXACT_CODES = 2**24


@dataclass(frozen=True)
class Field:
    """Values for any window of a grid's lattice, as float32 with NaN for unknown.

    The lattice is the grid's cells, continued past its edges, so a window may reach beyond them.

    Attributes
    ----------
    key : str
        A hash of all that the values rest on. Equal keys mean equal values.
    grid : Grid
        The cells.
    kind : {"amount", "level", "class"}
        What resampling keeps: an amount its sum, a level its mean, a class its majority.
    compute : callable
        ``compute(window)`` gives an array in the window's shape. It is pure, and gives a cell
        the same bits whichever window asks.
    store : Store or None
        Keeps each tile once it is computed. With none, every read computes.
    sources : tuple of Grid
        The rasters' own cells, if the field is made cell by cell from rasters alone.

    Examples
    --------
    >>> grid = Grid("EPSG:3857", 0, 0, 100, 100, 2, 3)
    >>> ones = Field("ones", grid, "amount", lambda window: np.ones(window.shape))
    >>> ones.read().shape
    (2, 3)
    >>> ones.mapped("doubled", lambda values: 2 * values).read(Tile(0, 0, 1, 2)).tolist()
    [[2.0, 2.0]]
    """

    key: str
    grid: Grid
    kind: Kind
    compute: Callable[[Tile], np.ndarray]
    store: Store | None = None
    sources: tuple[Grid, ...] = ()

    def read(self, window: Tile | None = None) -> np.ndarray:
        """Give a window's values. A stored field computes each tile once.

        Parameters
        ----------
        window : Tile, optional
            Any rectangle of the lattice. By default the whole grid.

        Returns
        -------
        numpy.ndarray
            float32, in the window's shape.
        """
        values = self.peek(window or self.grid.whole)
        return values if values.flags.writeable else values.copy()

    def peek(self, window: Tile) -> np.ndarray:
        """Give a window's values as `read` does, but spare the copy of a stored tile.

        Parameters
        ----------
        window : Tile
            The cells that are wanted.

        Returns
        -------
        numpy.ndarray
            float32 in the window's shape, which may be read-only.
        """
        if self.store is None or self._is_far_strip(window, self.store.tile_size):
            return np.asarray(self.compute(window), np.float32)
        tiles = tiles_over(self.grid, self.store.tile_size, window)
        if tiles == [window]:
            return self.store.tile(self.key, window, self.compute)
        values = np.empty(window.shape, np.float32)
        for tile in tiles:
            tile_values = self.store.tile(self.key, tile, self.compute)
            shared = tile & window
            values[shared.within(window)] = tile_values[shared.within(tile)]
        return values

    def remembering(self) -> Self:
        """Give a field that computes a window once for all the layers that ask for it in turn."""
        return replace(self, compute=_Remembering(self.compute))

    def stored(self, store: Store | None) -> Self:
        """Say where the field's tiles are kept.

        Parameters
        ----------
        store : Store or None
            None keeps them nowhere.

        Returns
        -------
        Field
            The same values, under the same key.
        """
        return replace(self, store=store)

    def mapped(
        self,
        definition: object,
        change: Callable[[np.ndarray], np.ndarray],
        kind: Kind | None = None,
    ) -> "Field":
        """Change each cell's value, with no regard to its neighbours.

        Parameters
        ----------
        definition : object
            Says what `change` does, for the key. Its `repr` must differ whenever the result does.
        change : callable
            Takes an array of values, and gives a new one of the same shape.
        kind : {"amount", "level", "class"}, optional
            What the new values are. By default the same as these.

        Returns
        -------
        Field
            The changed values, whose tiles are not stored.
        """

        def compute(tile: Tile) -> np.ndarray:
            return change(self.read(tile))

        key = key_of(self.key, definition)
        return Field(key, self.grid, kind or self.kind, compute, sources=self.sources)

    def _is_far_strip(self, window: Tile, tile_size: int) -> bool:
        """Whether a window is thin and reaches beyond the margin.

        Storing whole tiles for such a strip would draw in one more ring of them for each halo.
        """
        if min(window.shape) >= tile_size // 2:
            return False
        within_margin = window & self.grid.whole.padded(MARGIN)
        return within_margin != window


class _Remembering:
    """A field's function that holds its latest window.

    Without it, a shared parent is computed once for each path to it. Each thread holds one
    window, so memory still follows the tile.
    """

    def __init__(self, compute: Callable[[Tile], np.ndarray]) -> None:
        self.compute = compute

    def __call__(self, window: Tile) -> np.ndarray:
        held_window, values = holdings().get(self, (None, None))
        if held_window is None or (window & held_window) != window:
            held_window = window
            values = np.asarray(self.compute(window), np.float32)
            holdings()[self] = (held_window, values)
        return values[window.within(held_window)].copy()


def sources_of(fields: Sequence[Field]) -> tuple[Grid, ...]:
    """List the cells of the rasters behind some fields.

    Parameters
    ----------
    fields : sequence of Field
        The parents of a field that is made from them cell by cell.

    Returns
    -------
    tuple of Grid
        Each raster's grid once. It is empty unless all the fields are made from rasters alone.
    """
    if not all(field.sources for field in fields):
        return ()
    return tuple(dict.fromkeys(grid for field in fields for grid in field.sources))


def blend(parts: Sequence[tuple[Field, float]]) -> Field:
    """Add fields, each times its share, as between two dates.

    Parameters
    ----------
    parts : sequence of (Field, float)
        Fields of one kind on one grid, each with its share.

    Returns
    -------
    Field
        The weighted sum. It is just the first field if they are all the same, or are classes,
        which cannot be mixed.

    Examples
    --------
    >>> grid = Grid("EPSG:3857", 0, 0, 100, 100, 1, 1)
    >>> earlier = Field("earlier", grid, "amount", lambda window: np.full(window.shape, 4))
    >>> later = Field("later", grid, "amount", lambda window: np.full(window.shape, 8))
    >>> blend([(earlier, 0.75), (later, 0.25)]).read().item()
    5.0
    """
    fields = [field for field, _ in parts]
    first = fields[0]
    if first.kind == "class" or all(field.key == first.key for field in fields):
        return first

    def compute(tile: Tile) -> np.ndarray:
        terms = (field.read(tile) * np.float64(share) for field, share in parts)
        return np.asarray(sum(terms))

    key = key_of([(field.key, share) for field, share in parts])
    return Field(key, first.grid, first.kind, compute, sources=sources_of(fields))
