"""The exact share of each cell that a polygon covers.

Each edge adds a *step* to every cell that it crosses: the change that it makes to the covered
share from one cell to the next. A running sum along the row then gives the shares. The sums are
whole multiples of 1 / `ONE`, so a full cell is exactly 1, an empty one exactly 0, and no share
depends on the window that it was computed in.
"""

import math
from typing import NamedTuple

import numpy as np

from dwellgrid.compiling import kernel, kernel_part

# A whole cell, in the fixed-point unit of the steps. It is far finer than a float32, and a share
# still converts to a float64 exactly.
ONE = 2.0**44

# A first guess at the runs for each row, column and polygon. Too small a one costs a second pass.
_RUNS_GUESSED = 16
# Most steps are zero, so they are looked over this many at a time, in a few vector instructions.
_STEPS_AT_ONCE = 16


class Rings(NamedTuple):
    """Polygons in fractional rows and columns.

    Shells run anticlockwise on the map, and holes clockwise.

    Attributes
    ----------
    rows, cols : numpy.ndarray
        The place of each vertex.
    joined : numpy.ndarray
        Whether an edge runs from each vertex to the next. None does from the last of a ring.
        As int8, it may be -1 for the edges of a ring that runs the wrong way.
    starts : numpy.ndarray
        Polygon i has the vertices from ``starts[i]`` up to ``starts[i + 1]``.
    """

    rows: np.ndarray
    cols: np.ndarray
    joined: np.ndarray
    starts: np.ndarray


@kernel_part
def add_edge(
    steps: np.ndarray, window: tuple[int, int, int, int], r0: float, c0: float, r1: float, c1: float
) -> None:
    """Add one edge of a polygon to the steps of a window.

    A piece of the edge that descends by ``h`` within a cell, on average ``x`` from its western
    side, covers ``h (1 - x)`` of that cell and ``h`` of every cell to the east. So it adds
    ``h (1 - x)`` to that cell's step, and ``h x`` to the next. A piece that ascends subtracts them.

    Parameters
    ----------
    steps : numpy.ndarray
        The window's steps as flat int64, with a cell to spare in each row. It is added to in place.
    window : tuple of int
        The first row, first column, height and width.
    r0, c0 : float
        The fractional row and column of the edge's start.
    r1, c1 : float
        Those of its end.
    """
    top, left, height, width = window
    if r0 == r1:
        return
    # The edge is followed downward, and `sign` is -1 if it really runs the other way.
    if r0 > r1:
        sign = -1
        north_row = r1
        north_col = c1
        south_row = r0
        south_col = c0
    else:
        sign = 1
        north_row = r0
        north_col = c0
        south_row = r1
        south_col = c1
    slope = (south_col - north_col) / (south_row - north_row)

    for row in range(max(math.floor(north_row), top), min(math.ceil(south_row), top + height)):
        upper = max(north_row, row)
        lower = min(south_row, row + 1)
        upper_col = north_col + (upper - north_row) * slope
        lower_col = north_col + (lower - north_row) * slope

        # The part in this row is followed eastward. A depth is measured from the row's top.
        if upper_col > lower_col:
            way = -sign
            west = lower_col
            west_depth = lower - row
            east = upper_col
            east_depth = upper - row
        else:
            way = sign
            west = upper_col
            west_depth = upper - row
            east = lower_col
            east_depth = lower - row
        descent = (east_depth - west_depth) / (east - west) if east > west else 0.0

        line = (row - top) * (width + 1) - left
        done = round(west_depth * ONE)
        end = round(east_depth * ONE)
        col = math.floor(west)
        if col < left:
            # Whatever lies west of the window acts on its first cell.
            reached = end if east <= left else round((west_depth + (left - west) * descent) * ONE)
            steps[line + left] += way * (reached - done)
            col = left
            done = reached
        while done != end and col < left + width:
            if east <= col + 1:
                reached = end
            else:
                reached = round((west_depth + (col + 1 - west) * descent) * ONE)
            drop = way * (reached - done)
            behind = round(drop * (max(west - col, 0.0) + min(east - col, 1.0)) / 2)
            steps[np.uint64(line + col)] += drop - behind
            steps[np.uint64(line + col + 1)] += behind
            col += 1
            done = reached


def covered_runs(
    rings: Rings, chosen: np.ndarray, window: tuple[int, int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Cover a window with polygons, as runs of cells that have the same covered share.

    Parameters
    ----------
    rings : Rings
        The outlines of all the polygons.
    chosen : numpy.ndarray
        The indices of those to cover the window with.
    window : tuple of int
        The first row, first column, height and width.

    Returns
    -------
    runs : numpy.ndarray
        Rows of (position in `chosen`, first flat cell, length), by polygon and then by cell.
    shares : numpy.ndarray
        The share of each of a run's cells that its polygon covers.
    """
    _, _, height, width = window
    windows = np.tile(np.array(window, np.int64), (len(chosen), 1))
    return runs_in_windows(rings, chosen, windows, _RUNS_GUESSED * (height + width + len(chosen)))


def runs_in_windows(
    rings: Rings, chosen: np.ndarray, windows: np.ndarray, room: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the `covered_runs` of polygons that each have a window of their own.

    Parameters
    ----------
    rings : Rings
        The outlines of all the polygons.
    chosen : numpy.ndarray
        The indices of some, which may repeat.
    windows : numpy.ndarray of int64
        For each of `chosen`, a row of first row, first column, height and width.
    room : int
        A guess at the number of runs.

    Returns
    -------
    runs, shares : numpy.ndarray
        As from `covered_runs`. A run's flat cell is counted in its own window.
    """
    rows, cols, joined, starts = rings
    steps = np.zeros((windows[:, 2] * (windows[:, 3] + 1)).max(initial=0), np.int64)
    while True:
        runs = np.empty((room, 4), np.int64)
        count = _fill_runs(rows, cols, joined.view(np.int8), starts, chosen, windows, steps, runs)
        if count <= room:
            return runs[:count, :3].copy(), runs[:count, 3] / ONE
        room = count


@kernel
def _fill_runs(
    rows: np.ndarray,
    cols: np.ndarray,
    joined: np.ndarray,
    starts: np.ndarray,
    chosen: np.ndarray,
    windows: np.ndarray,
    steps: np.ndarray,
    runs: np.ndarray,
) -> int:
    """Fill in the runs, each followed by its share, and count them even if there is no room."""
    count = 0
    for position in range(len(chosen)):
        top = windows[position, 0]
        left = windows[position, 1]
        height = windows[position, 2]
        width = windows[position, 3]
        window = (top, left, height, width)
        first = starts[chosen[position]]
        stop = starts[chosen[position] + 1]
        north, south, west, east = _bounds(rows, cols, first, stop)
        if first == stop or east <= left or west >= left + width:
            continue

        for vertex in range(first, stop - 1):
            r0 = rows[vertex]
            r1 = rows[vertex + 1]
            if joined[vertex] and max(r0, r1) > top and min(r0, r1) < top + height:
                start = vertex + (joined[vertex] < 0)
                end = vertex + (joined[vertex] > 0)
                add_edge(steps, window, rows[start], cols[start], rows[end], cols[end])

        # A run ends at each step that is not zero. The steps are cleared for the next polygon.
        first_row = max(math.floor(north) - top, 0)
        stop_row = min(math.ceil(south) - top, height)
        first_col = max(math.floor(west) - left - 1, 0)
        last_col = min(math.floor(east) - left + 2, width)
        for row in range(first_row, stop_row):
            line = row * (width + 1)
            share = 0
            run_start = first_col
            col = first_col
            while col <= last_col:
                if col + _STEPS_AT_ONCE <= last_col and _are_zero(steps, line + col):
                    col += _STEPS_AT_ONCE
                    continue
                stop_col = min(col + _STEPS_AT_ONCE, last_col + 1)
                while col < stop_col:
                    place = np.uint64(line + col)
                    if steps[place] != 0 or col == last_col:
                        if share > 0:
                            if count < len(runs):
                                runs[count, 0] = position
                                runs[count, 1] = row * width + run_start
                                runs[count, 2] = col - run_start
                                runs[count, 3] = share
                            count += 1
                        share += steps[place]
                        run_start = col
                        steps[place] = 0
                    col += 1
    return count


@kernel_part
def _are_zero(steps: np.ndarray, first: int) -> bool:
    """Say whether all of a stretch of `_STEPS_AT_ONCE` steps are zero."""
    bits = 0
    for offset in range(_STEPS_AT_ONCE):
        bits |= steps[np.uint64(first) + np.uint64(offset)]
    return bits == 0


@kernel_part
def _bounds(
    rows: np.ndarray, cols: np.ndarray, first: int, stop: int
) -> tuple[float, float, float, float]:
    """Give the north, south, west and east of the vertices from `first` up to `stop`."""
    north = math.inf
    south = -math.inf
    west = math.inf
    east = -math.inf
    for vertex in range(first, stop):
        north = min(north, rows[vertex])
        south = max(south, rows[vertex])
        west = min(west, cols[vertex])
        east = max(east, cols[vertex])
    return north, south, west, east


def sum_runs(runs: np.ndarray, shares: np.ndarray, values: np.ndarray, polygons: int) -> np.ndarray:
    """Sum ``share * value`` over the cells of each polygon, leaving out unknown values.

    Parameters
    ----------
    runs, shares : numpy.ndarray
        The polygons' coverage, as `covered_runs` gives it.
    values : numpy.ndarray
        The value of each flat cell of the window.
    polygons : int
        How many polygons there are.

    Returns
    -------
    numpy.ndarray
        The sum for each polygon.

    Examples
    --------
    One polygon covers the first two cells, and half of the third:

    >>> runs = np.array([[0, 0, 2], [0, 2, 1]])
    >>> sum_runs(runs, np.array([1.0, 0.5]), np.array([1.0, 2.0, 10.0]), 1)
    array([8.])
    """
    sums = np.zeros(polygons)
    _fill_sum_runs(runs, shares, values, sums)
    return sums


@kernel
def _fill_sum_runs(
    runs: np.ndarray, shares: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for run in range(len(runs)):
        polygon = runs[run, 0]
        first = runs[run, 1]
        total = 0.0
        for offset in range(runs[run, 2]):
            value = values[np.uint64(first + offset)]
            total += value if value == value else 0.0
        sums[polygon] += shares[run] * total


def spread_runs(runs: np.ndarray, shares: np.ndarray, values: np.ndarray, cells: int) -> np.ndarray:
    """Sum ``share * value`` over the polygons of each cell: the transpose of `sum_runs`.

    Parameters
    ----------
    runs, shares : numpy.ndarray
        The polygons' coverage, as `covered_runs` gives it.
    values : numpy.ndarray
        The value of each polygon.
    cells : int
        How many cells the window has.

    Returns
    -------
    numpy.ndarray
        The sum for each flat cell.

    Examples
    --------
    >>> runs = np.array([[0, 0, 2], [0, 2, 1]])
    >>> spread_runs(runs, np.array([1.0, 0.5]), np.array([8.0]), 4)
    array([8., 8., 4., 0.])
    """
    sums = np.zeros(cells)
    _fill_spread_runs(runs, shares, values, sums)
    return sums


@kernel
def _fill_spread_runs(
    runs: np.ndarray, shares: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for run in range(len(runs)):
        polygon = runs[run, 0]
        first = runs[run, 1]
        value = shares[run] * values[polygon]
        part = sums[first : first + runs[run, 2]]
        for cell in range(len(part)):
            part[cell] += value


def mark_runs(runs: np.ndarray, cells: int) -> np.ndarray:
    """Mark the cells that lie in some run.

    Parameters
    ----------
    runs : numpy.ndarray
        The polygons' runs, as `covered_runs` gives them.
    cells : int
        How many cells the window has.

    Returns
    -------
    numpy.ndarray
        A boolean for each flat cell.

    Examples
    --------
    >>> mark_runs(np.array([[0, 0, 2], [0, 3, 1]]), 4).tolist()
    [True, True, False, True]
    """
    marks = np.zeros(cells, bool)
    _fill_marks(runs, marks)
    return marks


@kernel
def _fill_marks(runs: np.ndarray, marks: np.ndarray) -> None:
    for run in range(len(runs)):
        for offset in range(runs[run, 2]):
            marks[np.uint64(runs[run, 1]) + np.uint64(offset)] = True
