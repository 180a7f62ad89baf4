"""Say which values of a raster are taken for no data, though the file does not declare them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.warp import places_across, warps_between
from dwellgrid.read.nodata import MOST_SAMPLED, sample_of
from dwellgrid.read.rasters import HOW_TO_KEEP, Band
from dwellgrid.sources.files import short_name
from dwellgrid.store import key_of

# A float64 holds 15 digits for sure. Longer codes, such as -3.4e38, are shown with an exponent.
_WRITTEN_IN_FULL_BELOW = 1e15


def undeclared_notes(bands: Sequence[Band], grid: Grid | None = None) -> list[str]:
    """Look for values that are taken for no data. A large raster is only sampled.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster, from `as_tiles`.
    grid : Grid, optional
        Look only under this grid. By default anywhere in the files.

    Returns
    -------
    list of str
        One note that names the values, or none if there are none.
    """
    return _notes(bands, _distinct(map(_codes_in, _patches(bands, grid))))


def note_undeclared(bands: Sequence[Band], context: BuildContext) -> None:
    """Add the `undeclared_notes` of a layer's files to the run's. The search is cached.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster, from `as_tiles`.
    context : BuildContext
        Gives the recipe's own grid to look under, and takes the note.
    """
    grid = context.home.grid

    def search() -> dict[str, np.ndarray]:
        by_patch = context.engine.local.map(_codes_in, _patches(bands, grid))
        return {"codes": _distinct(by_patch)}

    found = context.cache.arrays(key_of(bands, grid, "undeclared"), search)
    context.notes.add(*_notes(bands, found["codes"]))


def _patches(bands: Sequence[Band], grid: Grid | None) -> list[tuple[Band, Tile]]:
    """Choose a sample of pixels, which all the files' windows share equally."""
    windows = []
    for band in bands:
        if band.finds_codes:
            windows += [(band, window) for window in _windows_under(grid, band.grid)]
    patches = []
    for band, window in windows:
        patches += [(band, patch) for patch in sample_of(window, MOST_SAMPLED // len(windows))]
    return patches


def _codes_in(patch: tuple[Band, Tile]) -> list[float]:
    band, window = patch
    return band.undeclared_codes(window)


def _distinct(by_patch: Iterable[list[float]]) -> np.ndarray:
    codes = [code for found in by_patch for code in found]
    return np.unique(np.array(codes, np.float64))


def _windows_under(grid: Grid | None, source: Grid) -> list[Tile]:
    """The source's pixels under a grid: two windows if the grid lies across the source's edge."""
    if grid is None:
        return [source.whole]
    places = places_across(grid)
    windows = []
    for warp in warps_between(source, grid):
        rows, cols = warp.pixels(*places)
        if np.isfinite(rows).any():
            top = math.floor(np.nanmin(rows))
            left = math.floor(np.nanmin(cols))
            bottom = math.ceil(np.nanmax(rows))
            right = math.ceil(np.nanmax(cols))
            windows.append(Tile(top, left, bottom - top, right - left) & source.whole)
    return [window for window in windows if window.size]


def _notes(bands: Sequence[Band], codes: np.ndarray) -> list[str]:
    if not len(codes):
        return []
    files = short_name([band.path for band in bands])
    figures = listed(_figure(code) for code in codes)
    return [
        f"In {files}, {figures} is taken for nodata, which is not declared. "
        f"If it is a real value, {HOW_TO_KEEP}."
    ]


def _figure(code: float) -> str:
    if code.is_integer() and abs(code) < _WRITTEN_IN_FULL_BELOW:
        return f"{code:.0f}"
    return f"{code:g}"
