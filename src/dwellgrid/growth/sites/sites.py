"""Sites: the table of cells that can change. All else in growth is arrays with a row for each site."""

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


def in_tile(ids: np.ndarray, grid: Grid, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """The positions among sorted cell ids of those in a tile, which may reach past the grid, and their flat indexes."""
    inside = tile & grid.whole
    firsts = (inside.row + np.arange(inside.height, dtype=np.int64)) * grid.width + inside.col
    starts, stops = np.searchsorted(ids, [firsts, firsts + inside.width])
    counts = stops - starts
    positions = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    rows, cols = np.divmod(ids[positions], grid.width)
    return positions, (rows - tile.row) * tile.width + cols - tile.col


def gather_sites(
    engine: Engine, grid: Grid, ids: np.ndarray, values: TileValues, label: str = ""
) -> np.ndarray:
    """Compute values for at least one cell, by sorted id, visiting only the tiles that hold some."""

    def chunk(tile: Tile) -> tuple[np.ndarray, np.ndarray] | None:
        positions, flat = in_tile(ids, grid, tile)
        return (positions, values(tile, flat)) if len(flat) else None

    table = None
    for positions, part in filter(None, engine.map(chunk, engine.tiles(grid), label)):
        table = np.empty((*part.shape[:-1], len(ids)), part.dtype) if table is None else table
        table[..., positions] = part
    assert table is not None
    return table


def values_of(*fields: Field) -> TileValues:
    """Read fields, a row each."""
    return lambda tile, flat: np.stack([field.read(tile).take(flat) for field in fields])


@dataclass(frozen=True)
class Sites:
    """The urban cells of one date and the open land around them, in order of cell id."""

    grid: Grid
    ids: np.ndarray
    region: np.ndarray
    area_km2: np.ndarray
    urban: np.ndarray
    volume_m3: np.ndarray
    allowed: np.ndarray
    distance_m: np.ndarray  # To urban land.

    def __len__(self) -> int:
        return len(self.ids)

    def gather(self, engine: Engine, values: TileValues, label: str = "") -> np.ndarray:
        return gather_sites(engine, self.grid, self.ids, values, label)

    def take(self, rows: np.ndarray) -> Self:
        columns = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray)
        }
        return replace(self, **columns)

    def open(self, upward: bool) -> np.ndarray:
        """Which sites may change: urban ones too, if growth can go `upward`."""
        return self.allowed if upward else self.allowed & ~self.urban

    @property
    def area_m2(self) -> np.ndarray:
        return self.area_km2 * 1e6

    @cached_property
    def by_region(self) -> dict[int, np.ndarray]:
        """The rows of each region's allowed sites."""
        rows = np.flatnonzero(self.allowed)
        rows = rows[np.argsort(self.region[rows], kind="stable")]
        regions, firsts = np.unique(self.region[rows], return_index=True)
        return dict(zip(regions.tolist(), np.split(rows, firsts[1:]), strict=False))

    @cached_property
    def urban_from_m3(self) -> float:
        """The volume that as many cells reach as are urban. A cell that grows to it turns urban."""
        built = self.volume_m3[self.volume_m3 > 0]
        rank = max(len(built) - max(int(self.urban.sum()), 1), 0)
        return float(np.partition(built, rank)[rank]) if len(built) else 0.0

    @cached_property
    def heights_m(self) -> tuple[float, float]:
        """The 5th percentile and the greatest of the built cells' heights: nothing is built outside that range."""
        built = (self.volume_m3 / self.area_m2)[self.volume_m3 > 0]
        return (float(np.quantile(built, 0.05)), float(built.max())) if len(built) else (0.0, 0.0)
