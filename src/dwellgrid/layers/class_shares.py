"""The shares of a raster's classes, which a model reads in place of their codes.

Each is the `cover` of one class. Measured one by one, they would each read and resample every
pixel. So those that can be are measured together, in a way that gives the very same values.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dwellgrid.crews import LatestTile
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.class_cover import cover_of_classes
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.field import EXACT_CODES, Field
from dwellgrid.layers.mosaic import bands_of, mosaic
from dwellgrid.layers.regrid import Fill, filled, much_coarser, shares_by_class
from dwellgrid.read.nodata import suspect_codes
from dwellgrid.read.rasters import Band
from dwellgrid.recipe.layers import Gridded
from dwellgrid.when import When


def covers_of_groups(
    spec: Gridded, context: BuildContext, when: When, groups: Sequence[Sequence[float]], fill: Fill
) -> list[Field]:
    """Count several groups of classes on a raster's own pixels.

    Parameters
    ----------
    spec : Gridded
        The definition that names the raster.
    context : BuildContext
        Gives the grid and the files.
    when : When
        One of the raster's own dates.
    groups : sequence of sequence of float
        The codes of each group.
    fill : float, str or None
        The code that nodata, and ground beyond the files, stand for.

    Returns
    -------
    list of Field
        The `cover_of_classes` of each group. They are quickest if all are read for one tile before
        any is read for the next.
    """
    covers = [cover_of_classes(spec, context, when, codes, fill) for codes in groups]
    bands = bands_of(spec, context, when)
    together = {
        place: codes[0]
        for place, codes in enumerate(groups)
        if len(codes) == 1 and _is_plain(codes[0], bands)
    }
    pixels = mosaic(bands, "class")
    if len(together) < 2 or not _are_averaged(pixels.grid, bands, context.grid):
        return covers

    classes = np.array(list(together.values()), np.float32)
    shares = LatestTile(partial(_shares, pixels, context.grid, classes, fill))
    for index, place in enumerate(together):
        covers[place] = replace(covers[place], compute=partial(_share_of_one, shares, index))
    return covers


def _is_plain(code: float, bands: Sequence[Band]) -> bool:
    """Whether asking for a code changes nothing in how the pixels are read.

    One that may stand for no data is then known to be real, and a large one is read more finely.
    """
    dtypes = {np.dtype(band.encoding.dtype) for band in bands}
    is_suspect = any(code in suspect_codes(dtype) for dtype in dtypes)
    return code % 1 == 0 and abs(code) < EXACT_CODES and not is_suspect


def _are_averaged(lattice: Grid, bands: Sequence[Band], grid: Grid) -> bool:
    """Whether a cover is the mean of the files' own pixels, and of more than one to a cell."""
    on_one_lattice = all(band.grid.offset_in(lattice) is not None for band in bands)
    return on_one_lattice and not much_coarser(lattice, grid) and grid.offset_in(lattice) is None


def _shares(pixels: Field, grid: Grid, classes: np.ndarray, fill: Fill, tile: Tile) -> np.ndarray:
    """Give a tile's shares by (class, row, column)."""
    if not isinstance(fill, float):
        return shares_by_class(pixels, grid, classes, tile)
    shares = shares_by_class(filled(pixels, fill), grid, classes, tile)
    np.copyto(shares, (classes == fill)[:, None, None], where=np.isnan(shares))
    return shares


def _share_of_one(shares: Callable[[Tile], np.ndarray], index: int, tile: Tile) -> np.ndarray:
    return shares(tile)[index].copy()
