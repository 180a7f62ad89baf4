"""Means over discs around chosen cells: the neighbourhoods that growth is learned from."""

import numpy as np
from numba import njit

from dwellgrid.grid import Tile

RADII = (1.5, 3.0, 6.0, 12.0, 24.0)
"""In cells. The first disc is the eight neighbours."""
REACH = int(RADII[-1])


def nearby(padded: np.ndarray, tile: Tile, flat: np.ndarray) -> np.ndarray:
    """For each radius, the mean around some of a tile's cells, given the values of `tile.padded(REACH)`.

    The cell itself is left out. Values are rounded to whole numbers, so that running sums are exact in any tile.

    >>> nearby(np.ones((49, 49)), Tile(0, 0, 1, 1), np.array([0])).ravel().tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    rows, cols = np.divmod(flat, tile.width)
    return _discs(np.asarray(padded, np.float32), rows + REACH, cols + REACH)


@njit(cache=True, nogil=True)
def _discs(values: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    running = np.zeros((values.shape[0], values.shape[1] + 1), np.int64)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            running[i, j + 1] = running[i, j] + (
                np.int64(values[i, j] + 0.5) if values[i, j] > 0 else 0
            )
    means = np.empty((len(RADII), len(rows)), np.float32)
    for disc, radius in enumerate(RADII):
        reach = int(radius)
        halves = np.sqrt(radius**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int64)
        others = (2 * halves + 1).sum() - 1
        for n in range(len(rows)):
            row, col = rows[n], cols[n]
            total = running[row, col] - running[row, col + 1]
            for k in range(len(halves)):
                total += (
                    running[row - reach + k, col + halves[k] + 1]
                    - running[row - reach + k, col - halves[k]]
                )
            means[disc, n] = total / others
    return means
