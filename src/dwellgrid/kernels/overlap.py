"""The exact share of each cell that a polygon covers.

Each edge adds, to every cell that it crosses, the change that it makes to the covered share from one cell to the
next; a running sum along the row then gives the shares. The sums are whole multiples of 1 / `ONE`, so a full cell is
exactly 1, an empty one exactly 0, and no share depends on the window that it was computed in.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

ONE = 2.0**44


class Rings(NamedTuple):
    """Polygons in fractional rows and columns. Shells run anticlockwise on the map, and holes clockwise."""

    rows: np.ndarray
    cols: np.ndarray
    joined: np.ndarray  # Whether an edge runs from each vertex to the next.
    starts: np.ndarray  # Polygon i has the vertices from starts[i] up to starts[i + 1].


@njit(cache=True, nogil=True, error_model="numpy")
def add_edge(
    steps: np.ndarray, window: tuple[int, int, int, int], r0: float, c0: float, r1: float, c1: float
) -> None:
    """Add an edge to the flat `steps` of a window (row, column, height, width), whose rows have one cell to spare."""
    top, left, rows, width = window
    sign = 1
    if r0 > r1:
        r0, c0, r1, c1, sign = r1, c1, r0, c0, -1
    if r0 == r1:
        return
    slope = (c1 - c0) / (r1 - r0)
    for row in range(max(math.floor(r0), top), min(math.ceil(r1), top + rows)):
        upper, lower = max(r0, row), min(r1, row + 1)
        west, east = c0 + (upper - r0) * slope, c0 + (lower - r0) * slope
        first, last, way = upper - row, lower - row, sign
        if west > east:
            west, east, first, last, way = east, west, last, first, -sign
        line, done, end = (row - top) * (width + 1) - left, round(first * ONE), round(last * ONE)
        rise = (last - first) / (east - west) if east > west else 0.0
        col = math.floor(west)
        if col < left:
            reached = end if east <= left else round((first + (left - west) * rise) * ONE)
            steps[line + left] += way * (reached - done)
            col, done = left, reached
        while done != end and col < left + width:
            reached = end if east <= col + 1 else round((first + (col + 1 - west) * rise) * ONE)
            height = way * (reached - done)
            behind = round(height * (max(west - col, 0.0) + min(east - col, 1.0)) / 2)
            steps[np.uint64(line + col)] += height - behind
            steps[np.uint64(line + col + 1)] += behind
            col, done = col + 1, reached


@njit(cache=True, nogil=True)
def _runs(
    rows: np.ndarray,
    cols: np.ndarray,
    joined: np.ndarray,
    starts: np.ndarray,
    chosen: np.ndarray,
    window: tuple[int, int, int, int],
    runs: np.ndarray,
) -> int:
    row0, col0, height, width = window
    steps = np.zeros(height * (width + 1), np.int64)
    count = 0
    for index in range(len(chosen)):
        first, stop = starts[chosen[index]], starts[chosen[index] + 1]
        north, south, west, east = math.inf, -math.inf, math.inf, -math.inf
        for v in range(first, stop):
            north, south, west, east = (
                min(north, rows[v]),
                max(south, rows[v]),
                min(west, cols[v]),
                max(east, cols[v]),
            )
        if first == stop or east <= col0 or west >= col0 + width:
            continue
        for v in range(first, stop - 1):
            if (
                joined[v]
                and max(rows[v], rows[v + 1]) > row0
                and min(rows[v], rows[v + 1]) < row0 + height
            ):
                add_edge(steps, window, rows[v], cols[v], rows[v + 1], cols[v + 1])
        low, high = max(math.floor(west) - col0 - 1, 0), min(math.floor(east) - col0 + 2, width)
        for row in range(max(math.floor(north) - row0, 0), min(math.ceil(south) - row0, height)):
            line, share, since = steps[row * (width + 1) : (row + 1) * (width + 1)], 0, low
            for col in range(low, high + 1):
                if line[col] != 0 or col == high:
                    if share > 0:
                        if count < len(runs):
                            run = runs[count]
                            run[0], run[1], run[2], run[3] = (
                                index,
                                row * width + since,
                                col - since,
                                share,
                            )
                        count += 1
                    share, since, line[col] = share + line[col], col, 0
    return count


def covered_runs(
    rings: Rings, chosen: np.ndarray, window: tuple[int, int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Cover a window (row, column, height, width) with the `chosen` polygons.

    Gives runs of cells along a row, as rows of (position in `chosen`, first flat cell, length), and the one share
    that the cells of each run have. Runs come by polygon, then by cell.
    """
    row, col, height, width = map(int, window)
    count = 16 * (height + width + len(chosen))
    while True:
        runs = np.empty((count, 4), np.int64)
        count = _runs(*rings, chosen, (row, col, height, width), runs)
        if count <= len(runs):
            return runs[:count, :3].copy(), runs[:count, 3] / ONE


@njit(cache=True, nogil=True)
def sum_runs(runs: np.ndarray, shares: np.ndarray, values: np.ndarray, polygons: int) -> np.ndarray:
    """Sum share x value for each polygon, leaving out unknown values."""
    sums = np.zeros(polygons)
    for run in range(len(runs)):
        total = 0.0
        for value in values[runs[run, 1] : runs[run, 1] + runs[run, 2]]:
            total += value if value == value else 0.0
        sums[runs[run, 0]] += shares[run] * total
    return sums


@njit(cache=True, nogil=True)
def spread_runs(runs: np.ndarray, shares: np.ndarray, values: np.ndarray, cells: int) -> np.ndarray:
    """Sum share x the polygon's value for each cell: the transpose of `sum_runs`."""
    sums = np.zeros(cells)
    for run in range(len(runs)):
        value, part = (
            shares[run] * values[runs[run, 0]],
            sums[runs[run, 1] : runs[run, 1] + runs[run, 2]],
        )
        for cell in range(len(part)):
            part[cell] += value
    return sums
