"""Find large rectangles of nodata, which may cut through zones and leave none wholly unknown.

A side is *sharp* if it is unknown all along its inside, and known along its outside. A *strip* has
a long sharp side, but need have no corner.

The limits here are empirical. "Holes" in docs/layers.md states them for users.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.occupancy import Occupancy
from dwellgrid.preflight.probes import evenly_by_people, window_around

# A rectangle is looked for around each of so many unknown points.
_SEEDS = 16
# No coast or void runs straight along the pixels for so many of them.
_LEAST_SIDE_PIXELS = 32
# Nor is any lake a rectangle with four sides of so many.
_LEAST_ENCLOSED_PIXELS = 16
# This share of the pixels along the outside of a sharp side must be known.
_LEAST_KNOWN_OUTSIDE = 0.9
# A rectangle must hold over this share of all people, by area. A coarse coast's steps hold fewer.
_LEAST_IN_RECTANGLE = 0.01
# Levels or classes that leave out a larger share of all people are of a river, or the like.
_MOST_IN_STRIP = 2 / 3


def points_in_rectangles(
    pixels: Field,
    points: np.ndarray,
    unknown: np.ndarray,
    people: np.ndarray,
    occupancy_of: Callable[[np.ndarray], Occupancy],
) -> np.ndarray:
    """Mark the points that lie in a rectangle of nodata which seems to be a missing tile.

    Parameters
    ----------
    pixels : Field
        The raster on its own pixels, which are NaN where it has nodata.
    points : numpy.ndarray
        Of shape (points, 2): the row and column of the pixel under each probe.
    unknown : numpy.ndarray
        For each point, whether it is on nodata.
    people : numpy.ndarray
        The people that each point stands for.
    occupancy_of : callable
        Given a boolean for each point, asks the counts how peopled the marked ground is.

    Returns
    -------
    numpy.ndarray
        One boolean for each point.
    """
    marked = np.zeros(len(points), bool)
    least_people = _LEAST_IN_RECTANGLE * people.sum()
    unknown_people = people[unknown].sum()
    if unknown_people <= least_people:
        return marked
    leaves_out_few = bool(unknown_people <= _MOST_IN_STRIP * people.sum())
    may_be_strip = pixels.kind == "amount" or leaves_out_few

    zones_window = window_around(points)
    search_window = zones_window.padded(_LEAST_SIDE_PIXELS) & pixels.grid.whole
    seeds = points[unknown][evenly_by_people(people[unknown], _SEEDS)]
    for row, col in seeds.tolist():
        hole = _rectangle_around(pixels, row, col, search_window)
        offsets = points - (hole.row, hole.col)
        inside = ((offsets >= 0) & (offsets < hole.shape)).all(axis=1)
        if people[inside].sum() <= least_people:
            continue
        if not unknown[inside].all() or marked[inside].all():
            continue
        occupancy = partial(occupancy_of, inside)
        if _is_missing_tile(pixels, hole, zones_window, occupancy, may_be_strip=may_be_strip):
            marked |= inside
    return marked


def _rectangle_around(pixels: Field, row: int, col: int, window: Tile) -> Tile:
    """Span the nodata along the column and the row of an unknown pixel, within a window."""
    column_values = pixels.read(Tile(window.row, col, window.height, 1))
    top, height = _unknown_run(column_values, row - window.row)
    row_values = pixels.read(Tile(row, window.col, 1, window.width))
    left, width = _unknown_run(row_values, col - window.col)
    return Tile(window.row + top, window.col + left, height, width)


def _unknown_run(line: np.ndarray, at: int) -> tuple[int, int]:
    """Give the start and length of a line's unknown stretch, around one of its unknown pixels."""
    known = np.flatnonzero(~np.isnan(line.ravel()))
    start = int(known[known < at].max(initial=-1)) + 1
    stop = int(known[known > at].min(initial=line.size))
    return start, stop - start


def _is_missing_tile(
    pixels: Field,
    hole: Tile,
    zones_window: Tile,
    occupancy: Callable[[], Occupancy],
    *,
    may_be_strip: bool,
) -> bool:
    """Judge a rectangle by its sharp sides. The less its shape proves, the more the counts must."""
    north, south, west, east = _sharp_sides(pixels, hole)
    has_corner = (north or south) and (west or east)
    if has_corner and min(hole.shape) >= _LEAST_SIDE_PIXELS:
        return True

    is_enclosed = north and south and west and east
    if is_enclosed and min(hole.shape) >= _LEAST_ENCLOSED_PIXELS:
        return not occupancy().seems_empty

    straight_across = (north or south) and hole.width >= _LEAST_SIDE_PIXELS
    straight_down = (west or east) and hole.height >= _LEAST_SIDE_PIXELS
    is_strip = may_be_strip and (straight_across or straight_down)
    if not is_strip:
        return False
    by_counts = occupancy()
    within_zones = hole & zones_window
    if min(within_zones.shape) >= _LEAST_SIDE_PIXELS:
        return not by_counts.seems_empty
    return by_counts.by_values and by_counts.surely_peopled


def _sharp_sides(pixels: Field, hole: Tile) -> tuple[bool, bool, bool, bool]:
    """Say which sides of a rectangle are sharp: the north, the south, the west and the east."""

    def is_sharp(inside: Tile, outside: Tile) -> bool:
        if not np.isnan(pixels.read(inside)).all():
            return False
        return bool(np.isfinite(pixels.read(outside)).mean() >= _LEAST_KNOWN_OUTSIDE)

    row, col, height, width = hole
    north = is_sharp(Tile(row, col, 1, width), Tile(row - 1, col, 1, width))
    south = is_sharp(Tile(row + height - 1, col, 1, width), Tile(row + height, col, 1, width))
    west = is_sharp(Tile(row, col, height, 1), Tile(row, col - 1, height, 1))
    east = is_sharp(Tile(row, col + width - 1, height, 1), Tile(row, col + width, height, 1))
    return north, south, west, east
