"""Rasters made small enough for a page.

A pixel stands for a block of the grid's cells. It is their mean and never a sample of them, so that
no town drops out.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import rasterio
from rasterio.enums import Resampling

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.shrinking import sums_by_pixel
from dwellgrid.layers.field import Field
from dwellgrid.tiles import Engine

EXACT_BYTES = 4
"""With this many bytes a pixel, a `FloatPicture` holds the raster's very values."""

ROUNDING_SHARE = 1e-5
"""A difference of less than this share of a value is only the rounding of the pixels' means."""

# A thumbnail's pixel is one byte, whose last value means "unknown".
_UNKNOWN_CODE = 255

# More shades of either kind than this add bytes to a thumbnail, and little that the eye can see.
_MOST_RANKS = 48

# Halving both sides of a picture leaves a quarter of its pixels.
_PIXELS_MERGED_BY_HALVING = 4


class Picture(TypedDict):
    """A raster of few distinct values, as the page's script reads it.

    Attributes
    ----------
    height, width : int
        The numbers of rows and of columns of pixels.
    levels : list of float
        The value that each code stands for.
    data : str
        A byte a pixel, deflated, in base 64. It is a position in `levels`, or 255 if unknown.
    """

    height: int
    width: int
    levels: list[float]
    data: str


class FloatPicture(TypedDict):
    """A raster of any values, as the page's script reads it.

    Attributes
    ----------
    height, width : int
        The numbers of rows and of columns of pixels.
    bytes : int
        How many of the four bytes of each pixel's float are kept.
    data : str
        The first byte of every pixel, then the second, and so on; deflated, in base 64.
    """

    height: int
    width: int
    bytes: int
    data: str


def shrink_factor(grid: Grid, most_pixels: float) -> int:
    """Choose how many cells a pixel's side spans.

    Parameters
    ----------
    grid : Grid
        The cells to be drawn.
    most_pixels : float
        The number of pixels that the picture may have.

    Returns
    -------
    int
        The least power of two that is enough. A Cloud-Optimised GeoTIFF has an overview at each.
    """
    halvings = math.ceil(math.log(grid.whole.size / most_pixels, _PIXELS_MERGED_BY_HALVING))
    return 2 ** max(halvings, 0)


def shrunk_shape(height: int, width: int, factor: int) -> tuple[int, int]:
    """Give the size of a grid's picture.

    Parameters
    ----------
    height, width : int
        The grid's numbers of rows and of columns.
    factor : int
        The number of cells along a pixel's side.

    Returns
    -------
    tuple of int
        The numbers of rows and of columns of pixels, of which there is at least one.

    Examples
    --------
    >>> shrunk_shape(3, 1001, factor=4)
    (1, 250)
    """
    return max(height // factor, 1), max(width // factor, 1)


def read_overview(path: Path, factor: int, band: int = 1) -> np.ndarray:
    """Read a raster as pixels that span its whole grid.

    Parameters
    ----------
    path : Path
        One of the run's rasters.
    factor : int
        The number of cells along a pixel's side.
    band : int
        The band to read, counted from 1.

    Returns
    -------
    numpy.ndarray
        The mean of the known cells under each pixel, by row and column.
    """
    with rasterio.open(path) as file:
        shape = shrunk_shape(file.height, file.width, factor)
        return file.read(band, out_shape=shape, resampling=Resampling.average)


def per_km2(per_cell: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn a picture of amounts a cell into one of densities.

    Parameters
    ----------
    per_cell : numpy.ndarray
        The mean amount in each pixel's cells, by row and column. The pixels span the whole grid.
    grid : Grid
        The cells, whose areas may differ.

    Returns
    -------
    numpy.ndarray
        The amount per km² in each pixel.
    """
    height, width = per_cell.shape
    if grid.stretched:
        # A pixel is measured as one large cell, and its area shared among the cells under it.
        across = grid.width / width
        down = grid.height / height
        pixels = replace(grid, dx=grid.dx * across, dy=grid.dy * down, height=height, width=width)
        cell_km2 = pixels.area_km2(pixels.whole) / (across * down)
    else:
        middle_rows = ((np.arange(height) + 0.5) * grid.height / height).astype(int)
        cell_km2 = grid.area_km2(Tile(0, 0, grid.height, 1))[middle_rows]
    return per_cell / cell_km2.astype(np.float32)


def cell_aspect(grid: Grid) -> float:
    """Find the shape in which to draw a cell.

    Parameters
    ----------
    grid : Grid
        The cells to be drawn.

    Returns
    -------
    float
        A cell's width over its height, on the ground, in the grid's middle row.
    """
    width_m, height_m = grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
    return (width_m / height_m).item()


def pixels_of(tile: Tile, grid: Grid, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Find the pixels that a tile's cells lie under.

    Parameters
    ----------
    tile : Tile
        A part of the grid.
    grid : Grid
        All the cells, which the picture spans.
    shape : tuple of int
        The picture's numbers of rows and of columns.

    Returns
    -------
    rows, columns : numpy.ndarray
        The pixel row of each of the tile's rows, and the pixel column of each of its columns.
    """
    rows = tile.row + np.arange(tile.height)
    columns = tile.col + np.arange(tile.width)
    return rows * shape[0] // grid.height, columns * shape[1] // grid.width


def block_means(
    engine: Engine, field: Field, tiles: Sequence[Tile], shape: tuple[int, ...]
) -> np.ndarray:
    """Shrink a field that has no file, as `read_overview` does a raster.

    Parameters
    ----------
    engine : Engine
        Runs the tiles.
    field : Field
        The values to be drawn.
    tiles : sequence of Tile
        The parts of the grid to read. The rest counts as unknown.
    shape : tuple of int
        The picture's numbers of rows and of columns.

    Returns
    -------
    numpy.ndarray
        The mean of the known cells under each pixel, or NaN where there is none.
    """
    grid = field.grid

    def sum_tile(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the tile's pixels, with the sum and the number of the known values in each."""
        pixel_rows, pixel_columns = pixels_of(tile, grid, shape)
        rows, row_places = np.unique(pixel_rows, return_inverse=True)
        columns, column_places = np.unique(pixel_columns, return_inverse=True)
        return rows, columns, sums_by_pixel(field.peek(tile), row_places, column_places)

    totals = np.zeros((2, *shape))
    for rows, columns, sums in engine.map(sum_tile, tiles, "Report"):
        totals[:, rows[:, None], columns] += sums
    value_sums, known_cells = totals
    return np.divide(value_sums, known_cells, out=np.full(shape, np.nan), where=known_cells > 0)


def float_picture(values: np.ndarray, bytes_a_pixel: int) -> FloatPicture:
    """Encode values as floats that have lost their last bytes.

    Every picture is rounded by the same rule, which keeps the order of values. So the difference of
    two never shows a fall where the values rise.

    Parameters
    ----------
    values : numpy.ndarray
        Pixels of either sign, by row and column, with NaN where they are unknown.
    bytes_a_pixel : int
        Four are exact. Three round a value by at most 0.002%, and two by 0.4%.

    Returns
    -------
    FloatPicture
        The pixels.
    """
    height, width = values.shape
    bits = np.where(np.isfinite(values), values, np.nan).astype(np.float32).view(np.uint32)
    lost_bits = 8 * (EXACT_BYTES - bytes_a_pixel)
    bits += (1 << lost_bits) // 2
    # Bytes of one rank are alike, so they pack better side by side.
    ranks = bits.astype(">u4").view(np.uint8).reshape(-1, EXACT_BYTES).T[:bytes_a_pixel]
    data = packed(ranks.tobytes())
    return {"height": height, "width": width, "bytes": bytes_a_pixel, "data": data}


def picture_by_rank(values: np.ndarray) -> Picture:
    """Encode a layer of any offset and range, rounded up to its quantiles or to even steps.

    Parameters
    ----------
    values : numpy.ndarray
        Pixels by row and column, with NaN where they are unknown.

    Returns
    -------
    Picture
        The pixels. A layer of few values keeps them all.

    Examples
    --------
    >>> picture_by_rank(np.array([[5.0, -1.0], [np.nan, 5.0]]))["levels"]
    [-1.0, 5.0]
    """
    known = np.isfinite(values)
    found = values[known]
    distinct = np.unique(found)
    ranks = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_RANKS)).astype(int)
    levels = distinct[np.unique(ranks)]
    if len(distinct) > _MOST_RANKS:
        # Quantiles alone would round the whole of a long tail up to its largest value.
        levels = np.union1d(levels, np.linspace(distinct[0], distinct[-1], _MOST_RANKS))
    pixels = np.full(known.shape, _UNKNOWN_CODE, np.uint8)
    pixels[known] = np.searchsorted(levels, found)
    return {
        "height": known.shape[0],
        "width": known.shape[1],
        "levels": [float(f"{level:.6g}") for level in levels],
        "data": packed(pixels.tobytes()),
    }


def packed(data: bytes, *, repetitive: bool = False) -> str:
    """Deflate some bytes, and put them in base 64.

    Parameters
    ----------
    data : bytes
        What the page is to unpack.
    repetitive : bool
        Whether to search for repeated passages, as text has. For pixels it is several times quicker
        to look only for runs, and as small.

    Returns
    -------
    str
        Text that is safe anywhere in a page.
    """
    strategy = zlib.Z_DEFAULT_STRATEGY if repetitive else zlib.Z_RLE
    packer = zlib.compressobj(level=1, strategy=strategy)
    return base64.b64encode(packer.compress(data) + packer.flush()).decode()
