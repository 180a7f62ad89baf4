"""Guess whether a raster holds an amount, a level or a class. A wrong guess is a wrong map, so there may be none."""

import re

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.read.names import words
from dwellgrid.read.rasters import Band
from dwellgrid.recipe.values import Kind

_SIDE = 256
_MOST_CLASSES = 25
_LEVEL = re.compile(
    r"\b(dens\w*|mean|avg|average|median|frac\w*|share|percent\w*|pct|per|index|heights?|built h|a[ng]bh|\w*lights?"
    r"|ntl|vnl|viirs|dmsp|radiance|elev\w*|dem|dtm|dsm|srtm|altitude|terrain|slope|dist\w*|dst|ndvi|evi|temp\w*"
    r"|precip\w*|rain\w*|access\w*|travel|depth)\b"
)
_CLASS = re.compile(
    r"\b(land ?(cover|use)|world ?cover|lulc|lc|clc|nlcd|class\w*|smod|built c|mask|types?|soils?)\b"
)
_AMOUNT = re.compile(
    r"\b(vol(ume)?s?|built [sv]|footprints?|counts?|floor ?(area|space)|m[23]|(world)?pop\w*|ppp|people)\b"
)


def sample(band: Band, around: Tile) -> np.ndarray:
    """Read the known values of a few patches across a window of the band."""
    height, width = min(_SIDE, around.height), min(_SIDE, around.width)
    rows = {around.row + (around.height - height) * step // 4 for step in (1, 2, 3)}
    cols = {around.col + (around.width - width) * step // 4 for step in (1, 2, 3)}
    values = np.concatenate(
        [band.read(Tile(row, col, height, width)).ravel() for row in rows for col in cols]
    )
    return values[~np.isnan(values)]


def guess_kind(name: str, values: np.ndarray) -> tuple[Kind, str] | None:
    """Give the kind with its ground, from the name of a file or band and a sample of its values."""
    text, distinct = words(name), np.unique(values)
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
    if (named := re.search(r"\bbuil[td]\w*", text)) and (distinct > 255).any():
        return (
            "amount",
            f"its name has {named[0]!r}, and its values are too large for a share or a height",
        )
    # A count of rare things has few values too, but they run 0, 1, 2 and on.
    if (
        whole
        and 1 < len(distinct) <= min(_MOST_CLASSES, len(values) / 20)
        and distinct[:3].tolist() != [0, 1, 2]
    ):
        return "class", f"it holds only {len(distinct)} whole numbers"
    return None
