"""The exact area that two polygons share within a cell.

Within one cell, a polygon is a whole number of copies of the cell, plus or minus the trapezoid to
the right of each piece of its outline there. The area that two polygons share is therefore a sum
over pairs of trapezoids. No outline is ever rebuilt, so borders that touch or coincide need no
care.
"""

import math
from typing import NamedTuple

import numpy as np

from dwellgrid.compiling import kernel, kernel_part
from dwellgrid.kernels.overlap import Rings

# Sums of trapezoids leave about this much, in cells, where two polygons only touch.
_RESIDUE = 1e-13

# First guesses at the pairs and the trapezoids for each entry. Too small a one costs a second pass.
_PAIRS_GUESSED = 2
_TRAPEZOIDS_GUESSED = 8

# A trapezoid is a row of five numbers: the y and x of the two ends of its piece of outline, from 0
# to 1 within the cell, and 1 or -1 for whether it is added or taken away.
_TRAPEZOID_COLUMNS = 5
_UPPER_Y, _LOWER_Y, _UPPER_X, _LOWER_X, _SIGN = range(_TRAPEZOID_COLUMNS)

# The columns of an entry's measures.
_COPIES, _AREA, _NORTH, _SOUTH = range(4)


class Entries(NamedTuple):
    """The share of some cells that each polygon covers, in the order of the cells.

    An *entry* is one polygon in one cell.

    Attributes
    ----------
    cell : numpy.ndarray
        The entry's cell, as a flat index in a window.
    polygon : numpy.ndarray
        The index of its polygon.
    share : numpy.ndarray
        The share of the cell that the polygon covers.
    """

    cell: np.ndarray
    polygon: np.ndarray
    share: np.ndarray


class _Outlines(NamedTuple):
    """The trapezoids of each of some `Entries`.

    Attributes
    ----------
    first, stop : numpy.ndarray
        The trapezoids of entry i run from ``first[i]`` up to ``stop[i]``.
    trapezoids : numpy.ndarray
        Rows of (upper y, lower y, upper x, lower x, sign), within the cell.
    """

    first: np.ndarray
    stop: np.ndarray
    trapezoids: np.ndarray


def marked_entries(runs: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find wherever a run passes over a marked cell.

    Parameters
    ----------
    runs : numpy.ndarray
        Rows of (polygon, first flat cell, length).
    marked : numpy.ndarray
        Whether each flat cell of the window is wanted.

    Returns
    -------
    run, cell : numpy.ndarray
        The index of the run and of the flat cell at each such place, in the order of the runs.
    """
    # The marked cells that a run passes over follow each other in the list of them all.
    marked_cells = np.flatnonzero(marked)
    gaps = np.diff(marked_cells, prepend=-1, append=len(marked))
    marked_before = np.repeat(np.arange(len(gaps), dtype=np.int32), gaps)
    first = marked_before[runs[:, 1]]
    counts = marked_before[runs[:, 1] + runs[:, 2]] - first
    found_runs = np.repeat(np.arange(len(runs)), counts)
    found_before = counts.cumsum() - counts
    ranks = np.arange(len(found_runs)) + (first - found_before)[found_runs]
    return found_runs, marked_cells[ranks]


def shared_areas(
    one: Entries,
    one_rings: Rings,
    other: Entries,
    other_rings: Rings,
    window: tuple[int, int, int, int],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Intersect two sets of polygons, cell by cell.

    Parameters
    ----------
    one : Entries
        The first set's shares of the cells that are wanted.
    one_rings : Rings
        The outlines of its polygons.
    other : Entries
        The second set's shares.
    other_rings : Rings
        The outlines of its polygons.
    window : tuple of int
        The first row, first column, height and width of the window that the cells are counted in.

    Returns
    -------
    in_one, in_other : numpy.ndarray
        For each pair of entries that share ground, their positions in `one` and in `other`.
    area : numpy.ndarray
        The area that they share, in cells.
    """
    first_partner = np.searchsorted(other.cell, one.cell, "left")
    stop_partner = np.searchsorted(other.cell, one.cell, "right")
    # Outlines matter only in the cells that both sets cover in part.
    contested = _partly_covered(one, window) & _partly_covered(other, window)
    one_outlines = _outlines(one, one_rings, window, contested)
    other_outlines = _outlines(other, other_rings, window, contested)
    one_measures = _measures(one.share, one_outlines)
    other_measures = _measures(other.share, other_outlines)

    room = _PAIRS_GUESSED * (len(one.cell) + len(other.cell))
    while True:
        pairs = np.empty((room, 2), np.int64)
        areas = np.empty(room)
        count = _intersect(
            one.share,
            one_outlines,
            one_measures,
            other.share,
            other_outlines,
            other_measures,
            first_partner,
            stop_partner,
            pairs,
            areas,
        )
        if count <= room:
            return pairs[:count, 0], pairs[:count, 1], areas[:count]
        room = count


def _partly_covered(entries: Entries, window: tuple[int, int, int, int]) -> np.ndarray:
    """Mark the flat cells of which some polygon covers only a part."""
    _, _, height, width = window
    marked = np.zeros(height * width, np.bool_)
    marked[entries.cell[entries.share < 1]] = True
    return marked


def _outlines(
    entries: Entries, rings: Rings, window: tuple[int, int, int, int], marked: np.ndarray
) -> _Outlines:
    """Cut the polygons' outlines into trapezoids, in the marked cells that they cover in part."""
    row, col, height, width = map(int, window)
    partial = (entries.share < 1) & marked[entries.cell]
    chosen = np.flatnonzero(np.bincount(entries.polygon[partial]))
    room = _TRAPEZOIDS_GUESSED * np.count_nonzero(partial)
    while True:
        keys = np.empty(room, np.int64)
        trapezoids = np.empty((room, _TRAPEZOID_COLUMNS))
        count = _cut_edges(*rings, chosen, (row, col, height, width), marked, keys, trapezoids)
        if count <= room:
            break
        room = count

    # A key names a polygon and a cell, so sorting puts each entry's trapezoids together.
    order = np.argsort(keys[:count], kind="stable")
    keys = keys[order]
    # Keys that are in order are far quicker to look up.
    cut = np.flatnonzero(partial)
    entry_keys = entries.polygon[cut] * len(marked) + entries.cell[cut]
    cut = cut[np.argsort(entry_keys)]
    entry_keys.sort()
    first = np.zeros(len(partial), np.int64)
    stop = np.zeros(len(partial), np.int64)
    first[cut] = np.searchsorted(keys, entry_keys, "left")
    stop[cut] = np.searchsorted(keys, entry_keys, "right")
    return _Outlines(first, stop, trapezoids.take(order, axis=0))


@kernel
def _cut_edges(
    rows: np.ndarray,
    cols: np.ndarray,
    joined: np.ndarray,
    starts: np.ndarray,
    chosen: np.ndarray,
    window: tuple[int, int, int, int],
    marked: np.ndarray,
    keys: np.ndarray,
    trapezoids: np.ndarray,
) -> int:
    """Fill in the trapezoids of the marked cells, and count them even if there is no room."""
    top, left, height, width = window
    count = 0
    for polygon in chosen:
        for vertex in range(starts[polygon], starts[polygon + 1] - 1):
            # Each edge is followed eastward, and `way` is -1 if it really runs the other way.
            way = 1 if cols[vertex] <= cols[vertex + 1] else -1
            west = vertex if way == 1 else vertex + 1
            east = vertex + 1 if way == 1 else vertex
            if not joined[vertex] or max(rows[west], rows[east]) < top:
                continue
            if min(rows[west], rows[east]) >= top + height:
                continue
            slope = (rows[east] - rows[west]) / (cols[east] - cols[west])
            first_col = max(math.floor(cols[west]), left)
            last_col = min(math.floor(cols[east]), left + width - 1)
            for col in range(first_col, last_col + 1):
                crosses_in = cols[west] < col
                crosses_out = cols[east] >= col + 1
                x0 = 0.0 if crosses_in else cols[west] - col
                x1 = 1.0 if crosses_out else cols[east] - col
                y0 = rows[west] + (col - cols[west]) * slope if crosses_in else rows[west]
                y1 = rows[west] + (col + 1 - cols[west]) * slope if crosses_out else rows[east]

                # The piece from (y0, x0) to (y1, x1) lies in this column. Cut it at each row.
                first_row = max(math.floor(min(y0, y1)), top)
                last_row = min(math.floor(max(y0, y1)), top + height - 1)
                for row in range(first_row, last_row + 1):
                    cell = (row - top) * width + col - left
                    if not marked[cell]:
                        continue
                    key = polygon * len(marked) + cell
                    if crosses_in and math.floor(y0) == row:
                        # The outline west of the cell acts as a line down its western side.
                        side = (y0 - row, 1.0, 0.0, 0.0, -way)
                        count = _keep(keys, trapezoids, count, key, side)
                    upper = max(min(y0, y1), np.float64(row))
                    lower = min(max(y0, y1), row + 1.0)
                    if lower > upper:
                        upper_x = x0 + (x1 - x0) * (upper - y0) / (y1 - y0)
                        lower_x = x0 + (x1 - x0) * (lower - y0) / (y1 - y0)
                        sign = way if y1 > y0 else -way
                        piece = (upper - row, lower - row, upper_x, lower_x, sign)
                        count = _keep(keys, trapezoids, count, key, piece)
    return count


@kernel_part
def _keep(
    keys: np.ndarray,
    trapezoids: np.ndarray,
    count: int,
    key: int,
    trapezoid: tuple[float, float, float, float, int],
) -> int:
    """Write a trapezoid and its key if there is room, and give the new count either way."""
    if count < len(keys):
        upper_y, lower_y, upper_x, lower_x, sign = trapezoid
        keys[count] = key
        trapezoids[count, _UPPER_Y] = upper_y
        trapezoids[count, _LOWER_Y] = lower_y
        trapezoids[count, _UPPER_X] = upper_x
        trapezoids[count, _LOWER_X] = lower_x
        trapezoids[count, _SIGN] = sign
    return count + 1


@kernel
def _intersect(
    one_shares: np.ndarray,
    one: _Outlines,
    one_measures: np.ndarray,
    other_shares: np.ndarray,
    other: _Outlines,
    other_measures: np.ndarray,
    first_partner: np.ndarray,
    stop_partner: np.ndarray,
    pairs: np.ndarray,
    areas: np.ndarray,
) -> int:
    """Fill in the pairs that share ground, and count them even if there is no room.

    Two entries of m and n copies of the cell, with trapezoids of signed areas A and B, share
    ``m n + m B + n A``, plus what each trapezoid of one has in common with each of the other.
    One that covers the whole cell shares all of the other's ground, and needs no trapezoids.
    """
    count = 0
    for i in range(len(one_shares)):
        for j in range(first_partner[i], stop_partner[i]):
            if one_shares[i] >= 1 or other_shares[j] >= 1:
                area = min(one_shares[i], other_shares[j])
            elif (
                one_measures[i, _NORTH] >= other_measures[j, _SOUTH]
                or one_measures[i, _SOUTH] <= other_measures[j, _NORTH]
            ):
                continue
            else:
                one_copies = one_measures[i, _COPIES]
                other_copies = other_measures[j, _COPIES]
                area = one_copies * other_copies + one_copies * other_measures[j, _AREA]
                area += other_copies * one_measures[i, _AREA]
                for a in range(one.first[i], one.stop[i]):
                    for b in range(other.first[j], other.stop[j]):
                        area += _common_area(one.trapezoids[a], other.trapezoids[b])
            if area > _RESIDUE:
                if count < len(areas):
                    pairs[count, 0] = i
                    pairs[count, 1] = j
                    areas[count] = min(area, min(one_shares[i], other_shares[j]))
                count += 1
    return count


def _measures(shares: np.ndarray, outlines: _Outlines) -> np.ndarray:
    """Give each entry's copies of the cell, its trapezoids' area, and its north and south.

    All its ground lies in the strip between those two. The strips spare most of the work in a cell
    that holds many small polygons.
    """
    measures = np.empty((len(shares), 4))
    _fill_measures(shares, outlines, measures)
    return measures


@kernel
def _fill_measures(shares: np.ndarray, outlines: _Outlines, measures: np.ndarray) -> None:
    for entry in range(len(shares)):
        area = 0.0
        north = 1.0
        south = 0.0
        for index in range(outlines.first[entry], outlines.stop[entry]):
            trapezoid = outlines.trapezoids[index]
            upper = trapezoid[_UPPER_Y]
            lower = trapezoid[_LOWER_Y]
            mean_x = (trapezoid[_UPPER_X] + trapezoid[_LOWER_X]) / 2
            area += trapezoid[_SIGN] * (lower - upper) * (1 - mean_x)
            north = min(north, upper)
            south = max(south, lower)
        copies = round(shares[entry] - area)
        # With no copy of the whole cell, all the ground lies within the trapezoids.
        enclosed = copies == 0
        measures[entry, _COPIES] = copies
        measures[entry, _AREA] = area
        measures[entry, _NORTH] = north if enclosed else 0.0
        measures[entry, _SOUTH] = south if enclosed else 1.0


@kernel_part
def _common_area(one: np.ndarray, other: np.ndarray) -> float:
    """Give the signed area that lies to the right of both of two pieces of outline."""
    upper = max(one[_UPPER_Y], other[_UPPER_Y])
    lower = min(one[_LOWER_Y], other[_LOWER_Y])
    if lower <= upper:
        return 0.0
    one_upper = _x_at(one, upper)
    one_lower = _x_at(one, lower)
    upper_lead = _x_at(other, upper) - one_upper
    lower_lead = _x_at(other, lower) - one_lower
    # Find the mean distance by which the other piece lies to the right of this one, where it does.
    if upper_lead * lower_lead >= 0:
        mean_lead = max(upper_lead + lower_lead, 0.0) / 2
    else:
        most_lead = max(upper_lead, lower_lead)
        mean_lead = most_lead * most_lead / abs(upper_lead - lower_lead) / 2
    mean_width = 1 - (one_upper + one_lower) / 2 - mean_lead
    return one[_SIGN] * other[_SIGN] * (lower - upper) * mean_width


@kernel_part
def _x_at(trapezoid: np.ndarray, y: float) -> float:
    """Give the x at which a trapezoid's piece of outline passes a y."""
    along = (y - trapezoid[_UPPER_Y]) / (trapezoid[_LOWER_Y] - trapezoid[_UPPER_Y])
    return trapezoid[_UPPER_X] + (trapezoid[_LOWER_X] - trapezoid[_UPPER_X]) * along
