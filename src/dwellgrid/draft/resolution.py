"""Guess the size of a first map's cells. The thresholds are rules of thumb."""

import math
from pathlib import Path

from dwellgrid.draft.line import Line
from dwellgrid.grid import Grid
from dwellgrid.read.rasters import grid_of

# The guess is rounded to one of these sizes, which published grids commonly have.
_RESOLUTIONS_M = (10, 30, 100, 250, 500, 1000, 5000)
_USUAL_M = 100.0
# A middling zone should be about this many cells wide, so that there is something to map in it.
_CELLS_ACROSS_A_ZONE = 5
# Pixels up to this many times a cell's side are near enough to its size.
_MOST_PIXEL_TO_CELL = 1.5
# A first map should take seconds.
_MOST_CELLS = 20_000_000


def resolution_line(grid: Grid, zone_m2: float, layers: list[Line]) -> Line:
    """Take 100 m, unless the zones are too small, the rasters too coarse, or the grid too large.

    Parameters
    ----------
    grid : Grid
        A grid over the zones, at any resolution.
    zone_m2 : float
        The median area of a zone.
    layers : list of Line
        The recipe's layers. Their pixels matter only if all that are used are rasters.

    Returns
    -------
    Line
        The key `resolution`, in metres.
    """
    side_m = _USUAL_M
    reason = "the usual size"

    side_for_zones_m = math.sqrt(zone_m2) / _CELLS_ACROSS_A_ZONE
    if side_for_zones_m < _USUAL_M / 2:
        side_m = side_for_zones_m
        reason = "about a fifth of the width of a middling zone"

    rasters = [line.value.get("raster") for line in layers if line.grounded]
    if rasters and all(rasters):
        finest_m = min(map(_pixel_m, rasters))
        if finest_m > _MOST_PIXEL_TO_CELL * side_m:
            side_m = min(finest_m, _CELLS_ACROSS_A_ZONE * side_for_zones_m)
            reason = "near the size of the finest raster's pixels, or of a zone if smaller"

    least_m = grid.resolution_m * math.sqrt(grid.whole.size / _MOST_CELLS)
    if least_m > side_m:
        side_m = least_m
        reason = "coarse enough for a quick first map"

    nearest_m = min(_RESOLUTIONS_M, key=lambda size_m: abs(math.log(size_m / max(side_m, 1))))
    return Line("resolution", nearest_m, f"a cell's side in metres: {reason}")


def _pixel_m(raster: Path | list[Path] | dict[int, Path]) -> float:
    """Give the side of a pixel in a layer's file, or in the first of its tiles or years."""
    if isinstance(raster, dict):
        raster = list(raster.values())
    if isinstance(raster, list):
        raster = raster[0]
    return grid_of(str(raster)).resolution_m
