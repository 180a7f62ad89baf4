"""Cut segments at the cells' edges, and add runs of cells into a window."""

import math

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def add_runs(cells: np.ndarray, top: int, left: int, runs: np.ndarray) -> None:
    """Add runs (row, first column, length, value a cell) to `cells`, whose first is the cell (`top`, `left`)."""
    for run in range(len(runs)):
        row, first = math.floor(runs[run, 0]) - top, math.floor(runs[run, 1]) - left
        if 0 <= row < cells.shape[0]:
            for col in range(max(first, 0), min(first + int(runs[run, 2]), cells.shape[1])):
                cells[row, col] += runs[run, 3]


@njit(cache=True, nogil=True)
def cut_segments(
    starts: np.ndarray, ends: np.ndarray, low: np.ndarray, high: np.ndarray, most: int
) -> np.ndarray:
    """Cut segments into pieces that each lie in one cell, within the box from `low` to `high`.

    Gives rows of (segment, the two coordinates of the piece's middle, its share of the segment); `most` is their bound.
    """
    pieces, count = np.empty((most, 4)), 0
    edge, step = np.empty(2), np.empty(2)
    for segment in range(len(starts)):
        start, done, last = starts[segment], 0.0, 1.0
        for axis in range(2):
            step[axis] = ends[segment, axis] - start[axis]
            if step[axis] != 0:
                one, other = (
                    (low[axis] - start[axis]) / step[axis],
                    (high[axis] - start[axis]) / step[axis],
                )
                done, last = max(done, min(one, other)), min(last, max(one, other))
            elif not low[axis] <= start[axis] < high[axis]:
                last = 0.0
        for axis in range(2):
            edge[axis] = np.floor(start[axis] + done * step[axis]) + (step[axis] > 0)
        while done < last:
            first = (edge[0] - start[0]) / step[0] if step[0] != 0 else math.inf
            second = (edge[1] - start[1]) / step[1] if step[1] != 0 else math.inf
            reached, axis = min(first, second, last), int(second < first)
            edge[axis] += np.sign(step[axis])
            if reached > done:
                middle, piece = (done + reached) / 2, pieces[count]
                piece[0], piece[3] = segment, reached - done
                piece[1], piece[2] = start[0] + middle * step[0], start[1] + middle * step[1]
                count, done = count + 1, reached
    return pieces[:count]
