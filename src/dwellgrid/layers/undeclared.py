"""Say which values of a raster are taken for no data, though the file does not declare them."""

from collections.abc import Sequence

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.warp import warps_between
from dwellgrid.read.nodata import MOST_SAMPLED, sample_of
from dwellgrid.read.rasters import HOW_TO_KEEP, Band
from dwellgrid.sources.files import short_name
from dwellgrid.store import key_of

_STEPS = 33  # Along each side of a grid: enough points to follow its outline through a projection.


def undeclared_notes(bands: Sequence[Band], grid: Grid | None = None) -> list[str]:
    """Give a sentence if the bands hold such codes, under the grid or else anywhere. A large raster is sampled."""
    return _notes(bands, _codes(bands, grid))


def note_undeclared(bands: Sequence[Band], context: BuildContext) -> None:
    grid = context.home.grid
    found = context.cache.arrays(
        key_of(bands, grid, "undeclared"), lambda: {"codes": _codes(bands, grid)}
    )
    for note in _notes(bands, found["codes"]):
        context.notes.add(note)


def _codes(bands: Sequence[Band], grid: Grid | None) -> np.ndarray:
    windows = [
        (band, window) for band in bands if band.finds_codes for window in _windows(band.grid, grid)
    ]
    codes: list[float] = []
    for band, window in windows:
        for patch in sample_of(window, MOST_SAMPLED // len(windows)):
            codes += band.undeclared_codes(patch)
    return np.unique(np.array(codes, np.float64))


def _notes(bands: Sequence[Band], codes: np.ndarray) -> list[str]:
    if not len(codes):
        return []
    files = short_name([band.path for band in bands])
    figures = listed(
        f"{code:.0f}" if code.is_integer() and abs(code) < 1e15 else f"{code:g}" for code in codes
    )
    return [
        f"In {files}, {figures} is taken for nodata, which is not declared. If it is a real value, {HOW_TO_KEEP}."
    ]


def _windows(source: Grid, grid: Grid | None) -> list[Tile]:
    """The source's pixels under a grid: two windows if the grid lies across the source's edge."""
    if grid is None:
        return [source.whole]
    places = np.meshgrid(np.linspace(0, grid.height, _STEPS), np.linspace(0, grid.width, _STEPS))
    windows = []
    for warp in warps_between(source, grid):
        rows, cols = warp.pixels(*places)
        if np.isfinite(rows).any():
            top, left = (int(np.floor(np.nanmin(each))) for each in (rows, cols))
            bottom, right = (int(np.ceil(np.nanmax(each))) for each in (rows, cols))
            windows.append(Tile(top, left, bottom - top, right - left) & source.whole)
    return [window for window in windows if window.size]
