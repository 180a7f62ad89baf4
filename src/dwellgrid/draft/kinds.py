"""Guess whether a raster holds an amount, a level or a class.

A wrong guess is a wrong map, so there may be none.
"""

import re

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.read.names import words
from dwellgrid.read.rasters import Band
from dwellgrid.recipe.values import Kind

# The side of a sampled patch in pixels. It is a common size of a GeoTIFF's block, so quick to read.
_PATCH_SIDE = 256
# Patches lie at these shares of the way across a window, and down it.
_PATCH_PLACES = (1 / 4, 1 / 2, 3 / 4)
# Whole numbers are classes if there are few, and each is met often. Both are rules of thumb.
_MOST_CLASSES = 25
_LEAST_PIXELS_A_CLASS = 20
# A share or a height is taken to fit in a byte.
_MOST_IN_A_BYTE = 255
# A count of rare things has few values too, but they run on from these.
_FIRST_COUNTS = [0, 1, 2]

# These patterns are searched for in the `words` of a file's or a band's name.
_LEVEL = re.compile(
    r"\b(dens\w*|mean|avg|average|median|frac\w*|share|percent\w*|pct|per|index|heights?|built h"
    r"|a[ng]bh|\w*lights?|ntl|vnl|viirs|dmsp|radiance|elev\w*|dem|dtm|dsm|srtm|altitude|terrain"
    r"|slope|dist\w*|dst|ndvi|evi|temp\w*|precip\w*|rain\w*|access\w*|travel|depth)\b"
)
_CLASS = re.compile(
    r"\b(land ?(cover|use)|world ?cover|lulc|lc|clc|nlcd|class\w*|smod|built c|mask|types?"
    r"|soils?)\b"
)
_AMOUNT = re.compile(
    r"\b(vol(ume)?s?|built [sv]|footprints?|counts?|floor ?(area|space)|m[23]|(world)?pop\w*|ppp"
    r"|people)\b"
)
_BUILT = re.compile(r"\bbuil[td]\w*")


def sample_pixels(band: Band, window: Tile) -> np.ndarray:
    """Read a few patches across a window of a band.

    Parameters
    ----------
    band : Band
        The band to sample.
    window : Tile
        The pixels that matter, such as those under the zones.

    Returns
    -------
    numpy.ndarray
        The known values of up to nine patches, in one dimension.
    """
    height = min(_PATCH_SIDE, window.height)
    width = min(_PATCH_SIDE, window.width)
    rows = {window.row + int((window.height - height) * place) for place in _PATCH_PLACES}
    cols = {window.col + int((window.width - width) * place) for place in _PATCH_PLACES}
    patches = [Tile(row, col, height, width) for row in rows for col in cols]
    values = np.concatenate([band.read(patch).ravel() for patch in patches])
    return values[~np.isnan(values)]


def guess_kind(name: str, values: np.ndarray) -> tuple[Kind, str] | None:
    """Guess a raster's kind from its name and its values.

    Parameters
    ----------
    name : str
        The name of the file or the band.
    values : numpy.ndarray
        A sample of its known values, in one dimension.

    Returns
    -------
    (Kind, str) or None
        The kind and the reason for it, or None if nothing tells.

    Examples
    --------
    >>> guess_kind("elevation", np.array([3.5, 12.0]))
    ('level', "its name has 'elevation'")
    >>> guess_kind("data", np.array([3.5, 12.0])) is None
    True
    """
    text = words(name)
    distinct = np.unique(values)
    whole = not (distinct % 1).any()
    if named := _LEVEL.search(text):
        return "level", f"its name has {named[0]!r}"
    if whole and (named := _CLASS.search(text)):
        return "class", f"its name has {named[0]!r}, and it holds whole numbers"
    if (distinct < 0).any():
        return "level", "it has negative values"
    if named := _AMOUNT.search(text):
        return "amount", f"its name has {named[0]!r}"
    if distinct.tolist() == [0, 1]:
        return "class", "it holds only 0 and 1"
    named = _BUILT.search(text)
    if named and (distinct > _MOST_IN_A_BYTE).any():
        reason = f"its name has {named[0]!r}, and its values are too large for a share or a height"
        return "amount", reason
    few_values = 1 < len(distinct) <= min(_MOST_CLASSES, len(values) / _LEAST_PIXELS_A_CLASS)
    like_a_count = distinct[: len(_FIRST_COUNTS)].tolist() == _FIRST_COUNTS
    if whole and few_values and not like_a_count:
        return "class", f"it holds only {len(distinct)} whole numbers"
    return None
