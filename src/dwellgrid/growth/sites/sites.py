"""Sites: the table of cells that can change. All else in growth is arrays with a row for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.tiles import Engine

TileValues = Callable[[Tile, np.ndarray], np.ndarray]
"""Gives values for some of a tile's cells, by flat index. The last axis is the cells'."""

# The lowest height that is built is this quantile of those that stand, so that a few nearly empty
# cells do not set it. The figure is empirical.
_LOWEST_HEIGHT_QUANTILE = 0.05


def in_tile(ids: np.ndarray, grid: Grid, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Find which of some cells lie in a tile.

    Parameters
    ----------
    ids : numpy.ndarray
        The cells' ids, in order. An id is ``row * grid.width + column``.
    grid : Grid
        The grid that the ids are of.
    tile : Tile
        It may reach past the grid.

    Returns
    -------
    positions : numpy.ndarray
        The places in `ids` of the cells in the tile.
    flat : numpy.ndarray
        Their flat indexes in the tile.
    """
    inside = tile & grid.whole
    grid_rows = inside.row + np.arange(inside.height, dtype=np.int64)
    first_ids = grid_rows * grid.width + inside.col
    # Each row of the tile holds one run of the ids, and the runs are joined end to end.
    starts, stops = np.searchsorted(ids, [first_ids, first_ids + inside.width])
    counts = stops - starts
    offsets = starts - counts.cumsum() + counts
    positions = np.arange(counts.sum()) + np.repeat(offsets, counts)
    rows, cols = np.divmod(ids[positions], grid.width)
    flat = (rows - tile.row) * tile.width + cols - tile.col
    return positions, flat


def gather_sites(
    engine: Engine, grid: Grid, ids: np.ndarray, values: TileValues, label: str = ""
) -> np.ndarray:
    """Compute values for some cells, visiting only the tiles that hold any.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    grid : Grid
        The grid that the ids are of.
    ids : numpy.ndarray
        The ids of at least one cell, in order.
    values : TileValues
        Computes the values in one tile.
    label : str
        The words beside the progress bar.

    Returns
    -------
    numpy.ndarray
        The values. The last axis follows `ids`.
    """

    def gather_tile(tile: Tile) -> tuple[np.ndarray, np.ndarray] | None:
        positions, flat = in_tile(ids, grid, tile)
        if not len(flat):
            return None
        return positions, values(tile, flat)

    table = None
    parts = engine.map(gather_tile, engine.tiles(grid), label)
    for positions, part in filter(None, parts):
        if table is None:
            table = np.empty((*part.shape[:-1], len(ids)), part.dtype)
        table[..., positions] = part
    assert table is not None
    return table


def values_of(*fields: Field) -> TileValues:
    """Make a reader of fields, to be given to `Sites.gather`.

    Parameters
    ----------
    *fields : Field
        The layers to read.

    Returns
    -------
    TileValues
        A function whose result has the shape (fields, cells).
    """

    def read(tile: Tile, flat: np.ndarray) -> np.ndarray:
        return np.stack([field.read(tile).take(flat) for field in fields])

    return read


@dataclass(frozen=True)
class Sites:
    """The urban cells of one date and the open land around them, in order of cell id.

    Each array has the shape (sites,).

    Attributes
    ----------
    grid : Grid
        The grid that they lie on.
    ids : numpy.ndarray
        The cell's id, ``row * grid.width + column``.
    region : numpy.ndarray
        The number of its region.
    area_km2 : numpy.ndarray
        Its true area.
    urban : numpy.ndarray
        Whether it is urban at that date.
    volume_m3 : numpy.ndarray
        Its building volume then; zero if that is unknown.
    allowed : numpy.ndarray
        Whether it may be built on.
    distance_m : numpy.ndarray
        Its distance to urban land.
    """

    grid: Grid
    ids: np.ndarray
    region: np.ndarray
    area_km2: np.ndarray
    urban: np.ndarray
    volume_m3: np.ndarray
    allowed: np.ndarray
    distance_m: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def gather(self, engine: Engine, values: TileValues, label: str = "") -> np.ndarray:
        """Compute values for every site.

        Parameters
        ----------
        engine : Engine
            Runs the work on the tiles.
        values : TileValues
            Computes the values in one tile.
        label : str
            The words beside the progress bar.

        Returns
        -------
        numpy.ndarray
            The values. The last axis is the sites'.
        """
        return gather_sites(engine, self.grid, self.ids, values, label)

    def take(self, rows: np.ndarray) -> Self:
        """Pick some of the sites.

        Parameters
        ----------
        rows : numpy.ndarray
            Their places in this table, in order.

        Returns
        -------
        Sites
            A table of those alone.
        """
        columns = {}
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray):
                columns[name] = column[rows]
        return replace(self, **columns)

    def open(self, upward: bool) -> np.ndarray:
        """Mark the sites that may change.

        Parameters
        ----------
        upward : bool
            Whether cities grow upward, so that urban sites may change too.

        Returns
        -------
        numpy.ndarray
            True for each site that may.
        """
        return self.allowed if upward else self.allowed & ~self.urban

    @property
    def area_m2(self) -> np.ndarray:
        """Each site's true area."""
        return self.area_km2 * 1e6

    @cached_property
    def by_region(self) -> dict[int, np.ndarray]:
        """The rows of each region's allowed sites."""
        rows = np.flatnonzero(self.allowed)
        rows = rows[np.argsort(self.region[rows], kind="stable")]
        regions, firsts = np.unique(self.region[rows], return_index=True)
        groups = np.split(rows, firsts[1:])
        return dict(zip(regions.tolist(), groups, strict=False))

    @cached_property
    def urban_from_m3(self) -> float:
        """The volume that as many cells reach as are urban. A cell that grows to it turns urban."""
        built_m3 = self.volume_m3[self.volume_m3 > 0]
        if not len(built_m3):
            return 0.0
        urban_count = max(int(self.urban.sum()), 1)
        rank = max(len(built_m3) - urban_count, 0)
        return float(np.partition(built_m3, rank)[rank])

    @cached_property
    def heights_m(self) -> tuple[float, float]:
        """The range that is built in: from the built cells' 5th percentile to their greatest."""
        heights_m = (self.volume_m3 / self.area_m2)[self.volume_m3 > 0]
        if not len(heights_m):
            return 0.0, 0.0
        lowest_m = np.quantile(heights_m, _LOWEST_HEIGHT_QUANTILE)
        return float(lowest_m), float(heights_m.max())
