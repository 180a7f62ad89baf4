"""Carry a field to another grid, keeping an amount's sum, a level's mean or a class's majority.

Here a pixel is a cell of the grid that is read, and a cell is one of the grid that is made.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from dwellgrid.crs import same_crs, transformer
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.interpolation import bilinear
from dwellgrid.kernels.resampling import MAJORITY, MEAN, SUM, by_overlap, class_shares
from dwellgrid.layers.field import Field
from dwellgrid.layers.warp import Warp, warps_between
from dwellgrid.store import Store, key_of

# What unknown pixels stand for: a number, "unknown", or None for the default of their kind.
Fill = float | str | None
# A kernel from pixels, their first row and column, and the rows and columns of corners, to cells.
_Carry = Callable[[np.ndarray, int, int, np.ndarray, np.ndarray], np.ndarray]

# How many pixels are in memory at once, which is 16 MB of float32 for each thread.
_MOST_PIXELS = 4_000_000
# A level whose pixels are this many times the cells is interpolated, or its slope would be steps.
_INTERPOLATED_FROM = 1.5
_KEPT_BY_KIND = {"amount": SUM, "level": MEAN, "class": MAJORITY}
# Cells are the last two axes of what a kernel gives.
_DOWN = -2
_ACROSS = -1


def regridded(field: Field, grid: Grid) -> Field:
    """Resample what lies within a field's own grid, by the exact overlaps of pixels and cells.

    Parameters
    ----------
    field : Field
        The pixels, in any CRS. Their kind says what is kept.
    grid : Grid
        The cells to carry them to.

    Returns
    -------
    Field
        The values on `grid`. Cells that get nothing known are unknown.

    Examples
    --------
    >>> fine = Grid("EPSG:3857", 0, 0, 50, 50, 2, 2)
    >>> ones = Field("ones", fine, "amount", lambda window: np.ones(window.shape))
    >>> coarse = Grid("EPSG:3857", 0, 0, 100, 100, 1, 1)
    >>> regridded(ones, coarse).read().item()
    4.0
    """
    warps = warps_between(field.grid, grid)
    offset = _offset_in(field.grid, grid)
    if offset is not None:
        compute = partial(_shifted, field, offset)
    else:
        carry: _Carry = partial(by_overlap, keep=_KEPT_BY_KIND[field.kind])
        if field.kind == "level" and much_coarser(field.grid, grid):
            carry = bilinear
        compute = partial(_warped, field, warps, carry)
    return Field(key_of(field.key, grid), grid, field.kind, compute, sources=field.sources)


def aligned(pixels: Field, grid: Grid, fill: Fill = None) -> Field:
    """Regrid a field, with a value for its unknown pixels and for the ground beyond it.

    Parameters
    ----------
    pixels : Field
        The values, on any grid.
    grid : Grid
        The cells to carry them to.
    fill : float or "unknown", optional
        What such a pixel holds. By default zero in an amount, and otherwise unknown.

    Returns
    -------
    Field
        The values on `grid`.
    """
    if fill is None and pixels.kind == "amount":
        fill = 0.0
    if not isinstance(fill, float):
        return regridded(pixels, grid)
    own = pixels.grid
    cells = regridded(filled(pixels, fill), grid)
    pixel_km2 = own.area_km2(Tile(own.height // 2, own.width // 2, 1, 1))

    def fill_cells(tile: Tile) -> np.ndarray:
        values = cells.read(tile)
        if pixels.kind == "amount" and fill:
            # The fill is an amount for each pixel, and a cell has room for several or for a part.
            return np.where(np.isnan(values), fill * grid.area_km2(tile) / pixel_km2, values)
        return np.where(np.isnan(values), np.float32(fill), values)

    return replace(cells, compute=fill_cells)


def filled(pixels: Field, fill: float) -> Field:
    """Give a value to the unknown pixels of a field's own grid.

    Parameters
    ----------
    pixels : Field
        The values, on any grid.
    fill : float
        What such a pixel holds.

    Returns
    -------
    Field
        Values on the same grid. The ground beyond it is still unknown.
    """

    def fill_pixels(tile: Tile) -> np.ndarray:
        values = pixels.read(tile)
        inside = values[(tile & pixels.grid.whole).within(tile)]
        inside[np.isnan(inside)] = fill
        return values

    return replace(pixels, key=key_of(pixels.key, fill), compute=fill_pixels)


def shares_by_class(codes: Field, grid: Grid, classes: np.ndarray, tile: Tile) -> np.ndarray:
    """Measure the share of each cell's known ground that each of some classes has.

    Parameters
    ----------
    codes : Field
        The class of each pixel, in any CRS.
    grid : Grid
        The cells to measure in.
    classes : numpy.ndarray
        The codes to measure, as float32.
    tile : Tile
        The cells that are wanted.

    Returns
    -------
    numpy.ndarray
        Shares by (class, row, column). They are NaN in a cell that has no known pixel.
    """
    carry = partial(class_shares, classes=classes)
    return _warped(codes, warps_between(codes.grid, grid), carry, tile)


def through_store(pixels: Field, grid: Grid, store: Store | None) -> Field:
    """Read pixels from the stored tiles of `regridded`, if those are the very same pixels.

    A file is then decoded once, both for its layer and for whatever looks at its pixels.

    Parameters
    ----------
    pixels : Field
        The values on their own grid.
    grid : Grid
        The cells that a layer is made on.
    store : Store or None
        Where that layer's tiles are kept.

    Returns
    -------
    Field
        The same values on the same grid as `pixels`.
    """
    offset = _offset_in(pixels.grid, grid)
    if offset is None:
        return pixels
    rows_down, cols_across = offset
    cells = regridded(pixels, grid).stored(store)
    return replace(pixels, compute=partial(_shifted, cells, (-rows_down, -cols_across)))


def much_coarser(source: Grid, target: Grid) -> bool:
    """Tell whether `regridded` interpolates a level, instead of averaging it.

    Parameters
    ----------
    source : Grid
        The pixels that are read.
    target : Grid
        The cells that are made.

    Returns
    -------
    bool
        True if the pixels are so large that averaging would leave steps.
    """
    return source.resolution_m > _INTERPOLATED_FROM * target.resolution_m


def joined(first: np.ndarray, second: np.ndarray, add: bool = False) -> np.ndarray:
    """Take the known values of either of two arrays.

    Parameters
    ----------
    first, second : numpy.ndarray
        Values of the same cells, with NaN for unknown.
    add : bool
        Where both know a cell, take their sum. By default the first's value is taken.

    Returns
    -------
    numpy.ndarray
        NaN only where both are.

    Examples
    --------
    >>> first, second = np.array([[1, np.nan], [2, 2]])
    >>> joined(first, second).tolist(), joined(first, second, add=True).tolist()
    ([1.0, 2.0], [3.0, 2.0])
    """
    where_first_knows = first + np.nan_to_num(second) if add else first
    return np.where(np.isnan(first), second, where_first_knows)


def lattice_over(lattice: Grid, grids: list[Grid]) -> Grid:
    """Extend a grid until it covers some others.

    Parameters
    ----------
    lattice : Grid
        The grid whose CRS and cells are kept.
    grids : list of Grid
        The grids to cover, in any CRS. One with no place in that of `lattice` is left out.

    Returns
    -------
    Grid
        The larger grid. In degrees it goes round the globe at most once.
    """
    boxes = np.array([lattice.bounds(), *(_bounds_in(lattice, grid) for grid in grids)])
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    left, bottom = boxes[:, :2].min(axis=0).tolist()
    right, top = boxes[:, 2:].max(axis=0).tolist()
    if lattice.geographic:
        right = min(right, left + 360)
    return lattice.cut(lattice.window((left, bottom, right, top)))


def _bounds_in(lattice: Grid, grid: Grid) -> tuple[float, ...]:
    if same_crs(grid.crs, lattice.crs):
        return grid.bounds()
    west, south, east, north = transformer(grid.crs, lattice.crs).transform_bounds(*grid.bounds())
    if east < west:  # The grid lies across the antimeridian.
        east += lattice.globe.period or 0
    return west, south, east, north


def _offset_in(source: Grid, grid: Grid) -> tuple[int, int] | None:
    """The source's pixel that is a grid's first cell, if all its cells are simply such pixels."""
    warps = warps_between(source, grid)
    on_one_turn = len(warps) == 1 and not warps[0].turn
    return grid.offset_in(source) if on_one_turn else None


def _shifted(field: Field, offset: tuple[int, int], tile: Tile) -> np.ndarray:
    """Read a tile of a grid whose cells are the field's own pixels, counted from elsewhere."""
    rows_down, cols_across = offset
    return field.read(tile._replace(row=tile.row + rows_down, col=tile.col + cols_across))


def _warped(field: Field, warps: tuple[Warp, ...], carry: _Carry, tile: Tile) -> np.ndarray:
    """Resample a tile through each warp, and join what they find."""
    parts = (_resampled(field, warp, carry, tile) for warp in warps)
    return reduce(partial(joined, add=field.kind == "amount"), parts)


def _resampled(field: Field, warp: Warp, carry: _Carry, tile: Tile) -> np.ndarray:
    """Resample a tile through one warp, half by half if it covers too many pixels."""
    rows, cols = warp.corners(tile)
    window = _window_around(rows, cols) & (warp.part or field.grid.whole.padded(1))
    if not window.size:
        return carry(np.empty((0, 0), np.float32), 0, 0, rows, cols)
    if window.size > _MOST_PIXELS and tile.size > 1:
        axis = _ACROSS if tile.width > tile.height else _DOWN
        parts = [_resampled(field, warp, carry, half) for half in _halves(tile, axis)]
        return np.concatenate(parts, axis)
    pixels = np.require(field.read(window), requirements=["C", "W"])
    return carry(pixels, window.row, window.col, rows, cols)


def _window_around(rows: np.ndarray, cols: np.ndarray) -> Tile:
    """The pixels that hold some fractional places, and one more all round. NaN is left out."""
    top = np.fmin.reduce(rows, None)
    left = np.fmin.reduce(cols, None)
    if np.isnan(top + left):
        return Tile(0, 0, 0, 0)
    row = math.floor(top)
    col = math.floor(left)
    height = math.ceil(np.fmax.reduce(rows, None)) - row
    width = math.ceil(np.fmax.reduce(cols, None)) - col
    return Tile(row, col, height, width).padded(1)


def _halves(tile: Tile, axis: int) -> tuple[Tile, Tile]:
    row, col, height, width = tile
    if axis == _DOWN:
        half = height // 2
        return Tile(row, col, half, width), Tile(row + half, col, height - half, width)
    half = width // 2
    return Tile(row, col, height, half), Tile(row, col + half, height, width - half)
