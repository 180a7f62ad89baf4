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

# Under a wide kernel, the points in each small square, or bin, act from their centre of mass. That
# moves no value by over 1% of those points' peak, and bounds the work for a cell at any bandwidth.
_WIDE_RADIUS_CELLS = 8
_BINS_PER_RADIUS = 10

_LEAST_RADIUS_CELLS = 1e-3  # The kernel divides by its radius. One this small stays in its cell.


@dataclass(frozen=True)
class Kernel:
    """A bandwidth, measured in a grid's cells.

    A point at distance d from a cell's centre weighs ``(1 - d**2 / h**2)**2`` there, within the
    bandwidth h. Each point's weights are scaled to add up to its value.

    Attributes
    ----------
    grid : Grid
        The cells that points are spread over.
    radii : numpy.ndarray
        Shape (rows, 2): the bandwidth in rows and in columns, for a point in each row. On a curved
        grid the rows differ.
    first_row : int
        The row of the grid to which the first of `radii` belongs.
    """

    grid: Grid
    radii: np.ndarray
    first_row: int

    @classmethod
    def of(cls, bandwidth_m: float, grid: Grid, extent: Tile) -> Self:
        """Measure a bandwidth in cells.

        Parameters
        ----------
        bandwidth_m : float
            The kernel's radius.
        grid : Grid
            The cells that points are spread over.
        extent : Tile
            The cells in which points may lie.

        Returns
        -------
        Kernel
            With radii for each row of the extent.
        """
        radii = bandwidth_m / cell_sides_m(grid, extent)
        return cls(grid, radii.clip(_LEAST_RADIUS_CELLS), extent.row)

    def density(self, index: Index, tile: Tile) -> np.ndarray:
        """Spread the points that reach a tile.

        Parameters
        ----------
        index : Index
            The points, with their values.
        tile : Tile
            The cells to compute.

        Returns
        -------
        numpy.ndarray
            The value per km2 in each cell.
        """
        cells = np.zeros(tile.shape)
        area_km2 = self.grid.area_km2(tile)
        for points in self._points(index, tile):
            add_quartic(cells, tile.row, tile.col, points, self.radii, self.first_row)
        cells /= np.where(area_km2 > 0, area_km2, np.inf)  # Rows beyond a pole have no area.
        return cells

    def _points(self, index: Index, tile: Tile) -> Iterator[np.ndarray]:
        """Yield the points around a tile, merged into bins if the kernel is wide."""
        least_radii = self.radii.min(axis=0)
        bin_sides = least_radii / _BINS_PER_RADIUS
        window = self._reach(tile, bin_sides)
        if least_radii.min() < _WIDE_RADIUS_CELLS:
            yield from index.runs(window)
        else:
            yield _merged_points(index, window, bin_sides)

    def _reach(self, tile: Tile, bin_sides: np.ndarray) -> Tile:
        """Widen a tile to hold the whole of every bin from which the kernel can reach it."""
        bin_height, bin_width = bin_sides
        down = math.ceil(self.radii[:, 0].max() + bin_height) + 1
        rows = np.arange(tile.row - down, tile.row + tile.height + down)
        rows_of_radii = (rows - self.first_row).clip(0, len(self.radii) - 1)
        across = math.ceil(self.radii[rows_of_radii, 1].max() + bin_width) + 1
        height = tile.height + 2 * down
        width = tile.width + 2 * across
        return Tile(tile.row - down, tile.col - across, height, width)


def _merged_points(index: Index, window: Tile, bin_sides: np.ndarray) -> np.ndarray:
    """Merge the points of each bin and sign into one, at their centre of mass."""
    first_bin = np.floor((window.row, window.col) / bin_sides).astype(np.int64)
    bins = (window.shape / bin_sides + 2).astype(np.int64)  # A bin at each end may be cut.
    slots = np.zeros((2, *bins), np.int32)
    # Like points, these are rows of (row, column, unused, value).
    merged = np.zeros((slots.size, 4))
    used = 0
    for points in index.runs(window):
        used = merge_points(points, bin_sides, first_bin, slots, merged, used)
    merged = merged[:used]
    merged[:, :2] /= merged[:, -1:]  # The places were summed with the values as weights.
    return merged
