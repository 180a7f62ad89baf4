"""Statistics of each cell's neighbourhood: those of a square around it, and its slope."""

import math

import numpy as np
from numba import njit

# The ways in which two values can be combined.
_ADD, _MIN, _MAX = range(3)


def focal(
    values: np.ndarray, window: int, statistic: str, row: int = 0, col: int = 0
) -> np.ndarray:
    """Take a statistic of the known values in every whole square window of an array.

    Parameters
    ----------
    values : numpy.ndarray
        The cells, as (rows, columns), with NaN where they are unknown.
    window : int
        The side of the square, in cells.
    statistic : {"sum", "mean", "min", "max", "range"}
        What to take of each window.
    row, col : int
        The place of the array's first cell on its grid, which makes the result the same to the
        last bit for any tiling.

    Returns
    -------
    numpy.ndarray
        A float32 array with ``window - 1`` fewer rows and columns. It is NaN where a window has no
        known value.
    """
    unknown = np.isnan(values)
    has_unknown = unknown.any()

    def combine(array: np.ndarray, operation: int) -> np.ndarray:
        array = np.require(array, np.float32, ["C", "W"])
        return _combine_windows(array, window, row % window, col % window, operation)

    def combine_known(operation: int, neutral: float) -> np.ndarray:
        filled = np.where(unknown, np.float32(neutral), values) if has_unknown else values
        return combine(filled, operation)

    known_count = combine(~unknown, _ADD) if has_unknown else None
    if statistic in ("sum", "mean"):
        result = combine_known(_ADD, 0)
    elif statistic == "min":
        result = combine_known(_MIN, np.inf)
    else:
        result = combine_known(_MAX, -np.inf)

    if statistic == "mean":
        result /= window**2 if known_count is None else np.maximum(known_count, 1)
    elif statistic == "range":
        result -= combine_known(_MIN, np.inf)

    if known_count is not None:
        result[known_count == 0] = np.nan
    return result


@njit(cache=True, nogil=True)
def _combine_windows(
    values: np.ndarray, window: int, row_phase: int, col_phase: int, operation: int
) -> np.ndarray:
    """Combine down and then across, in a few operations a cell.

    Rows, and then columns, are cut into blocks of `window`. Any window is the tail of one block and
    the head of the next, so there is no subtraction to leave residue. The phases say how far into
    a block the array starts.
    """
    height, width = values.shape
    result = np.empty((height - window + 1, width - window + 1), np.float32)
    neutral = _neutral(operation)
    row_tails = np.full((window + 1, width), neutral)
    row_head = np.empty(width)
    line = np.empty(width)
    col_tails = np.empty(window)
    for top in range(-row_phase, len(result), window):
        for i in range(window - 1, max(-top, 0) - 1, -1):
            _combine_rows(row_tails[i], row_tails[i + 1], values[top + i], operation)
        row_head[:] = neutral
        for i in range(min(window, len(result) - top)):
            if i > 0:
                _combine_rows(row_head, row_head, values[top + i + window - 1], operation)
            if top + i < 0:
                continue
            _combine_rows(line, row_head, row_tails[i], operation)

            # The line holds the windows' rows combined. Now do the same along it.
            out = result[top + i]
            for left in range(-col_phase, len(out), window):
                tail = neutral
                for j in range(window - 1, max(-left, 0) - 1, -1):
                    tail = _combined(tail, line[left + j], operation)
                    col_tails[j] = tail
                head = neutral
                for j in range(min(window, len(out) - left)):
                    if j > 0:
                        head = _combined(head, line[left + j + window - 1], operation)
                    if left + j >= 0:
                        out[left + j] = _combined(head, col_tails[j], operation)
    return result


@njit(cache=True, nogil=True, inline="always")
def _neutral(operation: int) -> float:
    """Give the value that changes nothing when it is combined with another."""
    if operation == _ADD:
        return 0.0
    if operation == _MIN:
        return np.inf
    return -np.inf


@njit(cache=True, nogil=True, inline="always")
def _combined(a: float, b: float, operation: int) -> float:
    if operation == _ADD:
        return a + b
    if operation == _MIN:
        return min(a, b)
    return max(a, b)


@njit(cache=True, nogil=True)
def _combine_rows(out: np.ndarray, a: np.ndarray, b: np.ndarray, operation: int) -> None:
    for j in range(len(out)):
        out[j] = _combined(a[j], np.float64(b[j]), operation)


def slope_degrees(elevation: np.ndarray, width_m: np.ndarray, height_m: np.ndarray) -> np.ndarray:
    """Compute Horn's slope of the cells inside a one-cell halo.

    The slope is ``atan(sqrt(east^2 + south^2))``. Each of those two gradients is the mean of the
    central differences along the three lines of cells that run its way, with weights of 1, 2 and 1.
    Next to unknown ground the differences are one-sided.

    Parameters
    ----------
    elevation : numpy.ndarray
        Heights in metres, as (rows + 2, columns + 2), with NaN where they are unknown.
    width_m, height_m : numpy.ndarray
        The size of a cell in each inner row.

    Returns
    -------
    numpy.ndarray
        The slope in degrees, as (rows, columns) float32.
    """
    steepness = _steepness(elevation, width_m.ravel(), height_m.ravel())
    return np.arctan(steepness) * np.float32(180 / math.pi)


@njit(cache=True, nogil=True, error_model="numpy")
def _steepness(elevation: np.ndarray, width_m: np.ndarray, height_m: np.ndarray) -> np.ndarray:
    """Give the tangent of each inner cell's slope."""
    steepness = np.empty((elevation.shape[0] - 2, elevation.shape[1] - 2), np.float32)
    for i in range(steepness.shape[0]):
        above = elevation[i]
        level = elevation[i + 1]
        below = elevation[i + 2]
        for left in range(steepness.shape[1]):
            middle = left + 1
            right = left + 2
            rise_east = _horn_mean(
                _rise(above[left], above[middle], above[right]),
                _rise(level[left], level[middle], level[right]),
                _rise(below[left], below[middle], below[right]),
            )
            rise_south = _horn_mean(
                _rise(above[left], level[left], below[left]),
                _rise(above[middle], level[middle], below[middle]),
                _rise(above[right], level[right], below[right]),
            )
            east = rise_east / width_m[i]
            south = rise_south / height_m[i]
            is_known = level[middle] == level[middle]
            steepness[i, left] = math.sqrt(east * east + south * south) if is_known else np.nan
    return steepness


@njit(cache=True, nogil=True)
def _rise(before: np.float32, at: np.float32, after: np.float32) -> np.float32:
    """Give the rise over one cell: the central difference, or else whichever side is known."""
    behind = at - before
    ahead = after - at
    central = (after - before) * np.float32(0.5)
    if central == central:
        return central
    return behind if behind == behind else ahead


@njit(cache=True, nogil=True)
def _horn_mean(side: np.float32, middle: np.float32, other: np.float32) -> np.float32:
    """Weigh three rises as 1, 2 and 1. An unknown side is as the middle; an unknown middle is 0."""
    middle = middle if middle == middle else np.float32(0)
    side = side if side == side else middle
    other = other if other == other else middle
    return (side + 2 * middle + other) / 4
