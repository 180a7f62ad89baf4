"""Spread the points of an index by a quartic kernel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.density import add_quartic, merge_points
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.reading import cell_sides_m

# Under a kernel of `_WIDE` cells or more, the points in each square of a `_BINS`th of its radius act from their centre
# of mass. That moves no value by over 1% of those points' peak, and bounds the work for a cell at any bandwidth.
_BINS, _WIDE = 10, 8


@dataclass(frozen=True)
class Kernel:
    """A bandwidth in rows and in columns, for a point in each row from `first_row` on."""

    grid: Grid
    radii: np.ndarray
    first_row: int

    @classmethod
    def of(cls, bandwidth_m: float, grid: Grid, extent: Tile) -> Self:
        return cls(grid, (bandwidth_m / cell_sides_m(grid, extent)).clip(1e-3), extent.row)

    def density(self, index: Index, tile: Tile) -> np.ndarray:
        """The value per km2 in each cell."""
        cells, area_km2 = np.zeros(tile.shape), self.grid.area_km2(tile)
        for points in self._points(index, tile):
            add_quartic(cells, tile.row, tile.col, points, self.radii, self.first_row)
        cells /= np.where(area_km2 > 0, area_km2, np.inf)  # Rows beyond a pole have no area.
        return cells

    def _points(self, index: Index, tile: Tile) -> Iterator[np.ndarray]:
        least = self.radii.min(axis=0)
        sides = least / _BINS
        down = math.ceil(self.radii[:, 0].max() + sides[0]) + 1
        rows = (np.arange(tile.row - down, tile.row + tile.height + down) - self.first_row).clip(
            0, len(self.radii) - 1
        )
        across = math.ceil(self.radii[rows, 1].max() + sides[1]) + 1
        halo = Tile(
            tile.row - down, tile.col - across, tile.height + 2 * down, tile.width + 2 * across
        )
        if least.min() < _WIDE:
            yield from index.runs(halo)
            return
        corner = np.floor(halo[:2] / sides).astype(np.int64)
        slots = np.zeros((2, *(halo.shape / sides + 2).astype(np.int64)), np.int32)
        sums, used = np.zeros((slots.size, 4)), 0
        for points in index.runs(halo):
            used = merge_points(points, sides, corner, slots, sums, used)
        sums[:used, :2] /= sums[:used, 3:]
        yield sums[:used]
