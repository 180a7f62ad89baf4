"""Statistics of each cell's neighbourhood."""

import math

import numpy as np
from numba import njit

_ADD, _MIN, _MAX = range(3)


def focal(
    values: np.ndarray, window: int, statistic: str, row: int = 0, col: int = 0
) -> np.ndarray:
    """Take a statistic of the known values in every whole square window of an array.

    (`row`, `col`) places the array on its grid, which makes the result the same to the last bit for any tiling.
    """

    def over(array: np.ndarray, operation: int) -> np.ndarray:
        return _windows(
            np.require(array, np.float32, ["C", "W"]), window, row % window, col % window, operation
        )

    unknown = np.isnan(values)
    count = over(~unknown, _ADD) if unknown.any() else None

    def known(operation: int, neutral: float) -> np.ndarray:
        return over(
            values if count is None else np.where(unknown, np.float32(neutral), values), operation
        )

    if statistic in ("sum", "mean"):
        result = known(_ADD, 0)
        if statistic == "mean":
            result /= window**2 if count is None else np.maximum(count, 1)
    else:
        result = known(_MIN, np.inf) if statistic == "min" else known(_MAX, -np.inf)
        if statistic == "range":
            result -= known(_MIN, np.inf)
    if count is not None:
        result[count == 0] = np.nan
    return result


@njit(cache=True, nogil=True)
def _windows(
    values: np.ndarray, window: int, row_phase: int, col_phase: int, operation: int
) -> np.ndarray:
    """Combine down and then across, in a few operations a cell and with no subtraction to leave residue.

    Rows, and then columns, are cut into blocks of `window`. Any window is the tail of one block and the head of the
    next.
    """
    height, width = values.shape
    result = np.empty((height - window + 1, width - window + 1), np.float32)
    neutral = 0.0 if operation == _ADD else np.inf if operation == _MIN else -np.inf
    tails, head, line = np.full((window + 1, width), neutral), np.empty(width), np.empty(width)
    across = np.empty(window)
    for top in range(-row_phase, len(result), window):
        for i in range(window - 1, max(-top, 0) - 1, -1):
            _combine_rows(tails[i], tails[i + 1], values[top + i], operation)
        head[:] = neutral
        for i in range(min(window, len(result) - top)):
            if i:
                _combine_rows(head, head, values[top + i + window - 1], operation)
            if top + i < 0:
                continue
            _combine_rows(line, head, tails[i], operation)
            out = result[top + i]
            for left in range(-col_phase, len(out), window):
                running = neutral
                for j in range(window - 1, max(-left, 0) - 1, -1):
                    running = across[j] = _combined(running, line[left + j], operation)
                running = neutral
                for j in range(min(window, len(out) - left)):
                    if j:
                        running = _combined(running, line[left + j + window - 1], operation)
                    if left + j >= 0:
                        out[left + j] = _combined(running, across[j], operation)
    return result


@njit(cache=True, nogil=True, inline="always")
def _combined(a: float, b: float, operation: int) -> float:
    return a + b if operation == _ADD else min(a, b) if operation == _MIN else max(a, b)


@njit(cache=True, nogil=True)
def _combine_rows(out: np.ndarray, a: np.ndarray, b: np.ndarray, operation: int) -> None:
    for j in range(len(out)):
        out[j] = _combined(a[j], np.float64(b[j]), operation)


def slope_degrees(elevation: np.ndarray, width_m: np.ndarray, height_m: np.ndarray) -> np.ndarray:
    """Horn's slope of the cells inside a one-cell halo, given each inner row's cell size.

    Next to unknown ground the differences are one-sided.
    """
    return np.arctan(_steepness(elevation, width_m.ravel(), height_m.ravel())) * np.float32(
        180 / math.pi
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _steepness(z: np.ndarray, width_m: np.ndarray, height_m: np.ndarray) -> np.ndarray:
    steepness = np.empty((z.shape[0] - 2, z.shape[1] - 2), np.float32)
    for i in range(steepness.shape[0]):
        a, b, c = z[i], z[i + 1], z[i + 2]
        for j in range(steepness.shape[1]):
            k, m = j + 1, j + 2
            east = (
                _mean(_rise(a[j], a[k], a[m]), _rise(b[j], b[k], b[m]), _rise(c[j], c[k], c[m]))
                / width_m[i]
            )
            south = (
                _mean(_rise(a[j], b[j], c[j]), _rise(a[k], b[k], c[k]), _rise(a[m], b[m], c[m]))
                / height_m[i]
            )
            steepness[i, j] = math.sqrt(east * east + south * south) if b[k] == b[k] else np.nan
    return steepness


@njit(cache=True, nogil=True)
def _rise(before: np.float32, at: np.float32, after: np.float32) -> np.float32:
    behind, ahead, both = at - before, after - at, (after - before) * np.float32(0.5)
    return both if both == both else behind if behind == behind else ahead


@njit(cache=True, nogil=True)
def _mean(side: np.float32, middle: np.float32, other: np.float32) -> np.float32:
    middle = middle if middle == middle else np.float32(0)
    return (
        (side if side == side else middle) + 2 * middle + (other if other == other else middle)
    ) / 4
