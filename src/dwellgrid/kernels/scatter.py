"""Cut segments at the cells' edges, and add runs of cells into a window."""

import math

import numpy as np

from dwellgrid.compiling import kernel, kernel_part

# A run of cells along a row, which each get its value. Its row and column are measured from the
# corner of a block. They may be fractional, but not negative. Its group is a label, such as a use.
RUN = np.dtype([("row", "f4"), ("col", "f4"), ("length", "u2"), ("group", "u2"), ("value", "f4")])


@kernel
def add_runs(cells: np.ndarray, runs: np.ndarray, spans: np.ndarray, is_wanted: np.ndarray) -> None:
    """Add spans of runs to a window, leaving out whatever lies beyond it.

    Parameters
    ----------
    cells : numpy.ndarray
        The window, as (rows, columns). It is added to in place.
    runs : numpy.ndarray
        Records of the type `RUN`.
    spans : numpy.ndarray of int
        Rows of (first run, number of runs, the window's row and column of their block's corner).
    is_wanted : numpy.ndarray of bool
        Whether the runs of each group are added.

    Examples
    --------
    >>> cells = np.zeros((2, 3))
    >>> runs = np.array([(11, 21, 5, 0, 7)], RUN)
    >>> add_runs(cells, runs, np.array([[0, 1, -10, -20]]), np.array([True]))
    >>> cells
    array([[0., 0., 0.],
           [0., 7., 7.]])
    """
    height, width = cells.shape
    for span in range(len(spans)):
        for position in range(spans[span, 0], spans[span, 0] + spans[span, 1]):
            run = runs[np.uint64(position)]
            row = spans[span, 2] + int(run["row"])
            if is_wanted[run["group"]] and 0 <= row < height:
                first = spans[span, 3] + int(run["col"])
                stop = first + run["length"]
                for col in range(max(first, 0), min(stop, width)):
                    cells[np.uint64(row), np.uint64(col)] += run["value"]


@kernel
def cut_segments(
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    window: tuple[int, int, int, int],
    piece_labels: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """Cut segments into pieces that each lie in one cell of a window.

    A segment is ``start + t (end - start)`` for ``t`` from 0 to 1. It is clipped to the window, and
    then followed from each cell's edge to whichever edge it meets next. A piece is joined to the
    one before if they have the same label and the same cell.

    Parameters
    ----------
    rows, cols : numpy.ndarray
        The fractional row and column of each vertex.
    weights : numpy.ndarray
        The weight of the segment from each vertex to the next. Those of no weight are passed over.
    labels : numpy.ndarray of int
        A number for each segment, which is not negative.
    window : tuple of int
        The first row, first column, height and width.
    piece_labels : numpy.ndarray of int
        Filled with the label of each piece, as far as there is room.
    pieces : numpy.ndarray
        Filled likewise, as (3, room), with the row and column of the piece's middle and its weight.
        Joined pieces have the middle of the first.

    Returns
    -------
    int
        The number of pieces.
    """
    top, left, height, width = window
    count = 0
    last_place = (-1, 0.0, 0.0)
    for segment in range(len(rows) - 1):
        if not weights[segment]:
            continue
        row = rows[segment]
        col = cols[segment]
        down = rows[segment + 1] - row
        across = cols[segment + 1] - col

        # The segment is in the window while t is between `done` and `last`.
        row_entry, row_exit = _within(row, down, top, top + height)
        col_entry, col_exit = _within(col, across, left, left + width)
        done = max(row_entry, col_entry, 0.0)
        last = min(row_exit, col_exit, 1.0)

        next_row = np.floor(row + done * down) + (down > 0)
        next_col = np.floor(col + done * across) + (across > 0)
        while done < last:
            at_row = (next_row - row) / down if down else math.inf
            at_col = (next_col - col) / across if across else math.inf
            reached = min(at_row, at_col, last)
            if at_col < at_row:
                next_col += 1 if across > 0 else -1
            else:
                next_row += 1 if down > 0 else -1
            if reached > done:
                middle = (done + reached) / 2
                middle_row = row + middle * down
                middle_col = col + middle * across
                place = (labels[segment], np.floor(middle_row), np.floor(middle_col))
                if place != last_place:
                    last_place = place
                    count += 1
                    if count <= len(piece_labels):
                        piece_labels[count - 1] = labels[segment]
                        pieces[0, count - 1] = middle_row
                        pieces[1, count - 1] = middle_col
                        pieces[2, count - 1] = 0
                if count <= len(piece_labels):
                    pieces[2, count - 1] += (reached - done) * weights[segment]
                done = reached
    return count


@kernel_part
def _within(start: float, along: float, low: int, high: int) -> tuple[float, float]:
    """Give the t at which ``start + t along`` enters a range, and that at which it leaves."""
    if not along:
        return 0.0, 1.0 if low <= start < high else 0.0
    at_low = (low - start) / along
    at_high = (high - start) / along
    return min(at_low, at_high), max(at_low, at_high)
