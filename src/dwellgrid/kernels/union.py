"""The exact share of each cell under the union of polygons, which is never drawn.

The *depth* of a place is the number of polygons over it. Going east it rises at each edge that
descends, and falls at each that ascends. The union's outline is where it passes between 0 and 1.

A *band* is a level strip of one row. Its edges fall into *clusters*, which have gaps between them
from the band's top to its bottom, so that each gap has one depth. A cluster's band is halved, at a
vertex or a crossing, until the outline's edges cross no others. They are then counted off from the
west. Rounding can swap only edges that nearly coincide, and so costs only the area between them.
"""

import math

import numpy as np

from dwellgrid.compiling import kernel, kernel_part
from dwellgrid.kernels.overlap import ONE, add_edge

# The columns of a table of edges. An edge is listed once for each row that it enters.
EDGE_COLUMNS = 6
_ROW, _START_ROW, _START_COL, _END_ROW, _END_COL, EDGE_OWNER = range(EDGE_COLUMNS)

# Edges that swap by less than this many cells are taken to coincide, as a shared wall's do.
_COINCIDENT = 1e-9
# An edge changes the share in the cells that it spans, and in at most this many more.
_SPARE_RUNS = 4

# A band that waits its turn. The depth is that to its west. Its edges are among those listed from
# `first` to `stop`, and it writes its own list from `free` on.
_BAND = np.dtype(
    [("top", float), ("bottom", float)]
    + [(name, int) for name in ("depth", "first", "stop", "free")]
)


def united_runs(edges: np.ndarray, left: int, width: int) -> np.ndarray:
    """Cover some rows with the union of valid polygons.

    Parameters
    ----------
    edges : numpy.ndarray
        All the edges in those rows, level ones too, sorted by row. The columns are that row, the
        fractional row and column of the start and of the end, and the number of the polygon.
        Shells run anticlockwise on the map, and holes clockwise.
    left, width : int
        The first column of the cells that are wanted, and how many columns.

    Returns
    -------
    numpy.ndarray
        Rows of (row, first column, length, share of each cell).

    Examples
    --------
    Two squares overlap, and together cover one cell and a half:

    >>> sides = [(0.0, 1.0, 1), (0.5, 1.5, 2)]
    >>> down = [[0, 0, west, 1, west, owner] for west, _, owner in sides]
    >>> up = [[0, 1, east, 0, east, owner] for _, east, owner in sides]
    >>> united_runs(np.array(down + up), 0, 3).tolist()
    [[0.0, 0.0, 1.0, 1.0], [0.0, 1.0, 1.0, 0.5]]
    """
    row_starts = np.flatnonzero(np.diff(edges[:, _ROW], prepend=-np.inf, append=np.inf))
    spans = np.abs(edges[:, _END_COL] - edges[:, _START_COL]).sum()
    runs = np.empty((int(min(spans + _SPARE_RUNS * len(edges), len(row_starts) * width)), 4))
    steps = np.zeros(width + 1, np.int64)
    room = 2 * int(np.diff(row_starts).max(initial=0))
    count = -1
    while count < 0:
        room *= 4
        listed = np.empty(room, np.int64)
        bands = np.empty(room, _BAND)
        count = _unite(edges, row_starts, left, steps, listed, np.empty(room), bands, runs)
        steps[:] = 0
    return runs[:count]


@kernel_part
def _end_within(edges: np.ndarray, edge: int, row: float) -> tuple[float, float]:
    """Give the row and column of the edge's point at a row, or of its end that is nearest to it.

    A vertex keeps its exact column, so that the two edges at it always touch.
    """
    start_row = edges[edge, _START_ROW]
    start_col = edges[edge, _START_COL]
    end_row = edges[edge, _END_ROW]
    end_col = edges[edge, _END_COL]
    if start_row > end_row or (start_row == end_row and start_col > end_col):
        start_row = edges[edge, _END_ROW]
        start_col = edges[edge, _END_COL]
        end_row = edges[edge, _START_ROW]
        end_col = edges[edge, _START_COL]
    if row <= start_row:
        return start_row, start_col
    if row >= end_row:
        return end_row, end_col
    return row, start_col + (end_col - start_col) * ((row - start_row) / (end_row - start_row))


@kernel_part
def _sort(keys: np.ndarray, listed: np.ndarray, first: int, stop: int) -> None:
    """Sort a stretch of both arrays by the keys. Shell's sort is quick on nearly sorted ones."""
    gap = 1
    while 9 * gap < stop - first:
        gap = 3 * gap + 1
    while gap:
        for index in range(first + gap, stop):
            key = keys[index]
            edge = listed[index]
            place = index
            while place - gap >= first and keys[place - gap] > key:
                keys[place] = keys[place - gap]
                listed[place] = listed[place - gap]
                place -= gap
            keys[place] = key
            listed[place] = edge
        gap //= 3


@kernel_part
def _crossing(
    edges: np.ndarray,
    keys: np.ndarray,
    listed: np.ndarray,
    first: int,
    stop: int,
    top: float,
    bottom: float,
    depth: int,
) -> float:
    """Sort edges that span a band by their middles, and give a row where two cross, or `top`.

    Crossings within a *group* are passed over. Its edges are neighbours, of which fewer ascend than
    the depth to its west, so the ground among them is covered in whatever order they lie. Without
    that, many rough copies of one wall would have the band halved for every pair of them.
    """
    for index in range(first, stop):
        keys[index] = _end_within(edges, listed[index], (top + bottom) / 2)[1]
    _sort(keys, listed, first, stop)

    # These hold an edge's columns at the top and at the bottom. An edge that crosses any to the
    # west of its group crosses one of the two that reach farthest east there, which are its rivals.
    farthest_above = (-math.inf, -math.inf)
    farthest_below = farthest_above
    rivals = (farthest_above, farthest_below)
    least_depth = 0
    for index in range(first, stop):
        edge = listed[index]
        ascends = edges[edge, _START_ROW] > edges[edge, _END_ROW]
        least_depth -= ascends
        if least_depth < 1:
            rivals = (farthest_above, farthest_below)
            least_depth = depth - ascends
        depth += -1 if ascends else 1

        upper_col = _end_within(edges, edge, top)[1]
        lower_col = _end_within(edges, edge, bottom)[1]
        for rival_upper_col, rival_lower_col in rivals:
            above = upper_col - rival_upper_col
            below = lower_col - rival_lower_col
            if min(above, below) < -_COINCIDENT:
                row = top + (bottom - top) * above / (above - below)
                if top < row < bottom:
                    return row
        if upper_col > farthest_above[0]:
            farthest_above = (upper_col, lower_col)
        if lower_col > farthest_below[1]:
            farthest_below = (upper_col, lower_col)
    return top


@kernel_part
def _wait(
    bands: np.ndarray,
    waiting: int,
    top: float,
    bottom: float,
    depth: int,
    first: int,
    stop: int,
    free: int,
) -> int:
    """Put a band on top of those that are waiting, and give their new number."""
    bands[waiting].top = top
    bands[waiting].bottom = bottom
    bands[waiting].depth = depth
    bands[waiting].first = first
    bands[waiting].stop = stop
    bands[waiting].free = free
    return waiting + 1


@kernel
def _unite(
    edges: np.ndarray,
    row_starts: np.ndarray,
    left: int,
    steps: np.ndarray,
    listed: np.ndarray,
    keys: np.ndarray,
    bands: np.ndarray,
    runs: np.ndarray,
) -> int:
    """Fill in the runs and count them, or give -1 if there is too little room to work in."""
    width = len(steps) - 1
    count = 0
    for number in range(len(row_starts) - 1):
        row = int(edges[row_starts[number], _ROW])
        window = (row, left, 1, width)
        in_row = row_starts[number + 1] - row_starts[number]
        for index in range(in_row):
            listed[index] = row_starts[number] + index
        zero = np.int64(0)  # A plain 0 would have `_wait` compiled a second time.
        waiting = _wait(bands, zero, float(row), row + 1.0, zero, zero, in_row, in_row)
        while waiting:
            waiting -= 1
            top = bands[waiting].top
            bottom = bands[waiting].bottom
            depth = bands[waiting].depth
            first = bands[waiting].first
            stop = bands[waiting].stop
            free = bands[waiting].free
            if max(free, waiting) + 2 * (stop - first) > len(listed):
                return -1
            end = free
            for index in range(first, stop):
                upper_row, upper_col = _end_within(edges, listed[index], top)
                lower_row, lower_col = _end_within(edges, listed[index], bottom)
                if upper_row < bottom and lower_row > top:
                    listed[end] = listed[index]
                    keys[end] = min(upper_col, lower_col)
                    end += 1
            _sort(keys, listed, free, end)

            stop = free
            while stop < end:
                # Take in the next cluster, and find its vertex that is nearest to the middle.
                first = stop
                east = keys[first]
                middle = (top + bottom) / 2
                cut = -math.inf
                change = 0
                ascents = 0
                is_one_polygon = True
                while stop < end and keys[stop] <= east:
                    edge = listed[stop]
                    upper_row, upper_col = _end_within(edges, edge, top)
                    lower_row, lower_col = _end_within(edges, edge, bottom)
                    east = max(east, upper_col, lower_col)
                    ascends = edges[edge, _START_ROW] > edges[edge, _END_ROW]
                    ascents += ascends
                    if upper_row == top:
                        change += -1 if ascends else 1
                    elif abs(upper_row - middle) < abs(cut - middle):
                        cut = upper_row
                    if lower_row < bottom and abs(lower_row - middle) < abs(cut - middle):
                        cut = lower_row
                    is_one_polygon &= edges[edge, EDGE_OWNER] == edges[listed[first], EDGE_OWNER]
                    stop += 1
                west_depth = depth
                depth += change
                if west_depth > ascents or (is_one_polygon and west_depth > 1):
                    continue  # Other polygons cover all of the cluster.

                is_alone = is_one_polygon and (west_depth == 0 or depth == 0)
                if not is_alone:
                    if cut < top:
                        cut = _crossing(edges, keys, listed, first, stop, top, bottom, west_depth)
                    if cut > top:
                        waiting = _wait(bands, waiting, top, cut, west_depth, first, stop, end)
                        waiting = _wait(bands, waiting, cut, bottom, west_depth, first, stop, end)
                        continue

                for index in range(first, stop):
                    edge = listed[index]
                    ascends = edges[edge, _START_ROW] > edges[edge, _END_ROW]
                    east_depth = west_depth - 1 if ascends else west_depth + 1
                    if is_alone or (west_depth > 0) != (east_depth > 0):
                        r0, c0 = _end_within(edges, edge, bottom if ascends else top)
                        r1, c1 = _end_within(edges, edge, top if ascends else bottom)
                        add_edge(steps, window, r0, c0, r1, c1)
                    west_depth = east_depth

        share = 0
        run_start = 0
        for col in range(width + 1):
            if steps[col] != 0 or col == width:
                if share > 0 and count < len(runs):
                    runs[count, 0] = row
                    runs[count, 1] = left + run_start
                    runs[count, 2] = col - run_start
                    runs[count, 3] = share / ONE
                    count += 1
                share += steps[col]
                run_start = col
                steps[col] = 0
    return count
