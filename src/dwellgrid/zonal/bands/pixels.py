"""Carry another raster's pixels onto a map's subcells, by their exact overlaps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.regrid import regridded
from dwellgrid.layers.warp import warps_between
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.zonal.bands.weights import MOST_SUBCELLS, Patch, Scale

# The most pixels along a tile's side, which bounds the memory.
_MOST_PIXELS = 1500
# A pixel this much smaller than a cell is taken for the same size, as projections differ a little.
_ALMOST_ONE = 0.05
# A cell that the raster covers to within this share is covered: rounding must not leave no data.
_ALL_BUT = 1e-5


def scale_for(rasters: Sequence[Grid], grid: Grid) -> Scale:
    """Choose subcells of about the size of the smallest pixels.

    Parameters
    ----------
    rasters : sequence of Grid
        The pixels of the rasters that are read.
    grid : Grid
        The map's grid.

    Returns
    -------
    Scale
        The sizes of subcells and of tiles.

    Examples
    --------
    >>> pixels = Grid("EPSG:32633", 0, 0, 30, 30, 10, 10)
    >>> scale_for([pixels], Grid("EPSG:32633", 0, 0, 100, 100, 3, 3))
    Scale(times=4, tile_side=128)
    """
    pixels_a_side = grid.resolution_m / min(pixels.resolution_m for pixels in rasters)
    times = int(np.clip(math.ceil(pixels_a_side - _ALMOST_ONE), 1, MOST_SUBCELLS))
    tile_side = min(TILE_SIZE // times, int(_MOST_PIXELS / pixels_a_side))
    return Scale(times, max(tile_side, 1))


def pixels_in_subcells(
    pixels: Grid, read: Callable[[Tile], np.ndarray], patch: Patch
) -> np.ndarray:
    """Add up the pixels under each subcell. A subcell has half the value of half a pixel.

    Parameters
    ----------
    pixels : Grid
        The raster's grid, in any CRS.
    read : callable
        Gives the values of a window of that grid. NaN counts for nothing.
    patch : Patch
        The ground to measure.

    Returns
    -------
    numpy.ndarray
        The sums, in the fine tile's shape.
    """
    amounts = Field("", pixels, "amount", read)
    return np.nan_to_num(regridded(amounts, patch.fine_grid).read(patch.fine_tile))


def share_of_subcells(pixels: Grid, counts: np.ndarray, patch: Patch) -> np.ndarray:
    """Turn counts of pixels into shares of their subcells.

    Parameters
    ----------
    pixels : Grid
        The raster's grid.
    counts : numpy.ndarray
        How many of its pixels are marked in each subcell, from `pixels_in_subcells`.
    patch : Patch
        The ground that was measured.

    Returns
    -------
    numpy.ndarray
        The share of each subcell that they cover.
    """
    # A cell just off the rim of a world map has no area.
    with np.errstate(invalid="ignore"):
        shares = counts / _areas_in_pixels(pixels, patch.fine_grid, patch.fine_tile)
    return np.where(shares > 1 - _ALL_BUT, 1, np.nan_to_num(shares))


def _areas_in_pixels(pixels: Grid, grid: Grid, tile: Tile) -> np.ndarray:
    """Each cell's area in pixels, be they in the file or beyond it."""
    if grid.offset_in(pixels) is not None:
        return np.ones(tile.shape)
    areas = []
    for warp in warps_between(pixels, grid):
        rows, cols = warp.corners(tile)
        # A quadrilateral's area is half the cross product of its diagonals.
        falling = (rows[1:, 1:] - rows[:-1, :-1]) * (cols[:-1, 1:] - cols[1:, :-1])
        rising = (rows[:-1, 1:] - rows[1:, :-1]) * (cols[1:, 1:] - cols[:-1, :-1])
        areas.append(np.abs(falling - rising) / 2)
    return np.fmax.reduce(areas)
