"""Rasters made small enough for a page. They are averaged and never sampled, so that no town drops out."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Resampling

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.tiles import Engine

Picture = dict[str, Any]
"""`width`, `height`, and `data`: a byte a pixel, deflated, in base 64. It indexes `levels`; 255 is unknown."""

_UNKNOWN = 255
_STEPS_A_DECADE = 16


def halving(grid: Grid, most_pixels: float) -> int:
    """The power of two that a grid's sides must be divided by. A COG has an overview at each."""
    return 2 ** max(math.ceil(math.log(grid.whole.size / most_pixels, 4)), 0)


def overview(path: Path, factor: int, band: int = 1) -> np.ndarray:
    """The mean of the known cells under each pixel. The pixels span the whole grid."""
    with rasterio.open(path) as file:
        shape = max(file.height // factor, 1), max(file.width // factor, 1)
        return file.read(band, out_shape=shape, resampling=Resampling.average)


def per_km2(per_cell: np.ndarray, grid: Grid) -> np.ndarray:
    if (
        grid.stretched
    ):  # A pixel is measured as one large cell, and its area shared among the cells under it.
        height, width = per_cell.shape
        across = grid.width / width
        down = grid.height / height
        pixels = replace(grid, dx=grid.dx * across, dy=grid.dy * down, height=height, width=width)
        return per_cell / (pixels.area_km2(pixels.whole) / (across * down)).astype(np.float32)
    rows = ((np.arange(len(per_cell)) + 0.5) * grid.height / len(per_cell)).astype(int)
    return per_cell / grid.area_km2(Tile(0, 0, grid.height, 1))[rows].astype(np.float32)


def aspect(grid: Grid) -> float:
    """A cell's width over its height, on the ground, in the middle of the grid."""
    width_m, height_m = grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
    return (width_m / height_m).item()


def pixels_of(tile: Tile, grid: Grid, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The pixel row of each of a tile's rows, and the pixel column of each of its columns."""
    rows, cols = tile.row + np.arange(tile.height), tile.col + np.arange(tile.width)
    return rows * shape[0] // grid.height, cols * shape[1] // grid.width


def block_means(
    engine: Engine, field: Field, tiles: Sequence[Tile], shape: tuple[int, ...]
) -> np.ndarray:
    """As `overview`, for some tiles of a field that has no file."""
    grid = field.grid

    def chunk(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = field.read(tile)
        (rows, first_rows), (cols, first_cols) = (
            np.unique(p, return_index=True) for p in pixels_of(tile, grid, shape)
        )
        known = np.isfinite(values)
        parts = (np.where(known, values, 0), known.astype(np.float32))
        sums = [
            np.add.reduceat(np.add.reduceat(part, first_cols, axis=1), first_rows) for part in parts
        ]
        return rows, cols, np.stack(sums)

    totals = np.zeros((2, *shape))
    for rows, cols, sums in engine.map(chunk, tiles, "Report"):
        totals[:, rows[:, None], cols] += sums
    return np.divide(totals[0], totals[1], out=np.full(shape, np.nan), where=totals[1] > 0)


def by_ratio(values: np.ndarray) -> Picture:
    """Round to within 8% over eight decades. Zero stays zero, and nothing else becomes it."""
    known = np.isfinite(values)
    found, half = values[known], _UNKNOWN // 2
    top = float(np.abs(found).max(initial=0)) or 1.0
    with np.errstate(divide="ignore"):
        steps = np.rint(half + _STEPS_A_DECADE * np.log10(np.abs(found) / top)).clip(1, half)
    sizes = top * 10 ** ((np.arange(1, half + 1) - half) / _STEPS_A_DECADE)
    return _picture(known, half + np.sign(found) * steps, np.r_[-sizes[::-1], 0, sizes])


def by_rank(values: np.ndarray) -> Picture:
    """Round to quantiles, which suit a layer of any offset and range."""
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    levels = distinct[
        np.unique(np.linspace(0, len(distinct) - 1, min(len(distinct), 48)).astype(int))
    ]
    return _picture(known, np.searchsorted(levels, values[known]), levels)


def _picture(known: np.ndarray, codes: np.ndarray, levels: np.ndarray) -> Picture:
    pixels = np.full(known.shape, _UNKNOWN, np.uint8)
    pixels[known] = codes
    packer = zlib.compressobj(
        strategy=zlib.Z_RLE
    )  # Several times quicker than the default, and as small here.
    return {
        "height": known.shape[0],
        "width": known.shape[1],
        "levels": [float(f"{level:.6g}") for level in levels],
        "data": base64.b64encode(packer.compress(pixels.tobytes()) + packer.flush()).decode(),
    }
