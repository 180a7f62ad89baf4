"""Cut segments at the cells' edges, and add runs of cells into a window."""

import math

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def add_runs(cells: np.ndarray, top: int, left: int, runs: np.ndarray) -> None:
    """Add runs to a window, leaving out whatever lies beyond it.

    Parameters
    ----------
    cells : numpy.ndarray
        The window, as (rows, columns). It is added to in place.
    top, left : int
        The grid's row and column of the window's first cell.
    runs : numpy.ndarray
        Rows of (row, first column, length, value for each cell). The row and column are the
        grid's, and may be fractional.

    Examples
    --------
    >>> cells = np.zeros((2, 3))
    >>> add_runs(cells, 10, 20, np.array([[11.0, 21.0, 5.0, 7.0]]))
    >>> cells
    array([[0., 0., 0.],
           [0., 7., 7.]])
    """
    height, width = cells.shape
    for run in range(len(runs)):
        row = math.floor(runs[run, 0]) - top
        if 0 <= row < height:
            first = math.floor(runs[run, 1]) - left
            stop = first + int(runs[run, 2])
            for col in range(max(first, 0), min(stop, width)):
                cells[row, col] += runs[run, 3]


@njit(cache=True, nogil=True)
def cut_segments(
    starts: np.ndarray, ends: np.ndarray, low: np.ndarray, high: np.ndarray, most: int
) -> np.ndarray:
    """Cut segments into pieces that each lie in one cell, within a box.

    A segment is ``start + t (end - start)`` for ``t`` from 0 to 1. It is clipped to the box, and
    then followed from each cell's edge to whichever edge it meets next.

    Parameters
    ----------
    starts, ends : numpy.ndarray
        The fractional row and column of each segment's two ends, as (segments, 2).
    low, high : numpy.ndarray
        The least and the greatest row and column of the box.
    most : int
        A bound on the number of pieces. It is not checked.

    Returns
    -------
    numpy.ndarray
        Rows of (segment, row and column of the piece's middle, its share of the segment).
    """
    pieces = np.empty((most, 4))
    count = 0
    along = np.empty(2)
    next_edge = np.empty(2)
    for segment in range(len(starts)):
        start = starts[segment]

        # The segment is in the box while t is between `done` and `last`.
        done = 0.0
        last = 1.0
        for axis in range(2):
            along[axis] = ends[segment, axis] - start[axis]
            if along[axis] != 0:
                at_low = (low[axis] - start[axis]) / along[axis]
                at_high = (high[axis] - start[axis]) / along[axis]
                done = max(done, min(at_low, at_high))
                last = min(last, max(at_low, at_high))
            elif not low[axis] <= start[axis] < high[axis]:
                last = 0.0

        for axis in range(2):
            cell = np.floor(start[axis] + done * along[axis])
            next_edge[axis] = cell + 1 if along[axis] > 0 else cell
        while done < last:
            at_row = (next_edge[0] - start[0]) / along[0] if along[0] != 0 else math.inf
            at_col = (next_edge[1] - start[1]) / along[1] if along[1] != 0 else math.inf
            reached = min(at_row, at_col, last)
            crossed = 1 if at_col < at_row else 0
            next_edge[crossed] += np.sign(along[crossed])
            if reached > done:
                middle = (done + reached) / 2
                pieces[count, 0] = segment
                pieces[count, 1] = start[0] + middle * along[0]
                pieces[count, 2] = start[1] + middle * along[1]
                pieces[count, 3] = reached - done
                count += 1
                done = reached
    return pieces[:count]
