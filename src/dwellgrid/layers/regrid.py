"""Carry a field to another grid, keeping what its kind asks: an amount's sum, a level's mean, a class's majority."""

import math
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from dwellgrid.grid import Grid, Tile, same_crs, transformer
from dwellgrid.kernels.regrid import MAJORITY, MEAN, SUM, bilinear, by_overlap
from dwellgrid.layers.field import Field
from dwellgrid.layers.warp import Warp, warps_between
from dwellgrid.store import key_of

Fill = float | str | None

_MOST_PIXELS = 4_000_000  # In memory at once.
_SMOOTH = 1.5  # A level whose pixels are this many times the cells is interpolated, or its slope would be steps.


def regridded(field: Field, grid: Grid) -> Field:
    """Resample what lies within the field's own grid. Cells that get nothing known are unknown."""
    warps = warps_between(field.grid, grid)
    offset = grid.offset_in(field.grid) if [warp.turn for warp in warps] in ([0], [None]) else None
    smooth = field.kind == "level" and much_coarser(field.grid, grid)
    keep = {"amount": SUM, "level": MEAN, "class": MAJORITY}[field.kind]

    def resample(tile: Tile, warp: Warp) -> np.ndarray:
        rows, cols = warp.corners(tile)
        window = _around(rows, cols) & (warp.part or field.grid.whole.padded(1))
        if not window.size:
            return np.full(tile.shape, np.nan, np.float32)
        if window.size > _MOST_PIXELS and tile.size > 1:
            axis = int(tile.width > tile.height)
            return np.concatenate([resample(half, warp) for half in _halves(tile, axis)], axis)
        pixels = np.require(field.read(window), requirements=["C", "W"])
        kernel = bilinear if smooth else partial(by_overlap, keep=keep)
        return kernel(pixels, window.row, window.col, rows, cols)

    def compute(tile: Tile) -> np.ndarray:
        if offset is not None:
            return field.read(tile._replace(row=tile.row + offset[0], col=tile.col + offset[1]))
        return reduce(partial(joined, add=keep == SUM), (resample(tile, warp) for warp in warps))

    return Field(key_of(field.key, grid), grid, field.kind, compute, sources=field.sources)


def much_coarser(source: Grid, target: Grid) -> bool:
    """Whether `regridded` interpolates a level, instead of averaging it."""
    return source.resolution_m > _SMOOTH * target.resolution_m


def joined(first: np.ndarray, second: np.ndarray, add: bool = False) -> np.ndarray:
    """Take the known values of either; where both know, the first's or their sum."""
    return np.where(np.isnan(first), second, first + np.nan_to_num(second) if add else first)


def _around(rows: np.ndarray, cols: np.ndarray) -> Tile:
    top, bottom, left, right = (
        pick.reduce(each, None) for each in (rows, cols) for pick in (np.fmin, np.fmax)
    )
    if np.isnan(top + left):
        return Tile(0, 0, 0, 0)
    row, col = math.floor(top), math.floor(left)
    return Tile(row, col, math.ceil(bottom) - row, math.ceil(right) - col).padded(1)


def _halves(tile: Tile, axis: int) -> tuple[Tile, Tile]:
    row, col, height, width = tile
    if axis:
        return Tile(row, col, height, width // 2), Tile(
            row, col + width // 2, height, width - width // 2
        )
    return Tile(row, col, height // 2, width), Tile(
        row + height // 2, col, height - height // 2, width
    )


def lattice_over(lattice: Grid, grids: list[Grid]) -> Grid:
    """Extend a grid until it covers the others."""
    boxes = np.array([lattice.bounds(), *(_bounds_in(lattice, grid) for grid in grids)])
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    (left, bottom), (right, top) = (
        boxes[:, :2].min(axis=0).tolist(),
        boxes[:, 2:].max(axis=0).tolist(),
    )
    return lattice.cut(
        lattice.window((left, bottom, min(right, left + 360) if lattice.geographic else right, top))
    )


def _bounds_in(lattice: Grid, grid: Grid) -> tuple[float, ...]:
    same = same_crs(grid.crs, lattice.crs)
    return (
        grid.bounds()
        if same
        else transformer(grid.crs, lattice.crs).transform_bounds(*grid.bounds())
    )


def aligned(pixels: Field, grid: Grid, fill: Fill = None) -> Field:
    """Regrid a field, with `fill` for its unknown pixels and for the ground beyond it."""
    fill = 0.0 if fill is None and pixels.kind == "amount" else fill
    if not isinstance(fill, float):
        return regridded(pixels, grid)
    own = pixels.grid

    def fill_pixels(tile: Tile) -> np.ndarray:
        values = pixels.read(tile)
        inside = values[(tile & own.whole).within(tile)]
        inside[np.isnan(inside)] = fill
        return values

    cells = regridded(replace(pixels, key=key_of(pixels.key, fill), compute=fill_pixels), grid)
    pixel_km2 = own.area_km2(Tile(own.height // 2, own.width // 2, 1, 1))

    def fill_cells(tile: Tile) -> np.ndarray:
        values = cells.read(tile)
        beyond = (
            fill * grid.area_km2(tile) / pixel_km2
            if pixels.kind == "amount" and fill
            else np.float32(fill)
        )
        return np.where(np.isnan(values), beyond, values)

    return replace(cells, compute=fill_cells)
