"""Means over discs around chosen cells: the neighbourhoods that growth is learned from."""

import numpy as np
from numba import njit

from dwellgrid.grid import Tile

RADII = (1.5, 3.0, 6.0, 12.0, 24.0)
"""The discs' radii, in cells. The first disc is the eight neighbours, and each next one doubles."""
REACH = int(RADII[-1])
"""The cells by which a tile must be padded to hold its widest discs."""


def nearby(padded: np.ndarray, tile: Tile, flat: np.ndarray) -> np.ndarray:
    """Compute the mean of a layer in each disc around some of a tile's cells.

    The cell itself is left out. Values are rounded to whole numbers, so that running sums are exact
    in any tile. Unknown and negative values count as zero.

    Parameters
    ----------
    padded : numpy.ndarray
        The layer's values on ``tile.padded(REACH)``.
    tile : Tile
        The tile, without its padding.
    flat : numpy.ndarray
        The flat indexes in `tile` of the discs' centres.

    Returns
    -------
    numpy.ndarray
        The means, with the shape (radii, cells).

    Examples
    --------
    >>> nearby(np.ones((49, 49)), Tile(0, 0, 1, 1), np.array([0])).ravel().tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    rows, cols = np.divmod(flat, tile.width)
    return _disc_means(np.asarray(padded, np.float32), rows + REACH, cols + REACH)


@njit(cache=True, nogil=True)
def _disc_means(values: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Sum each disc a row at a time, as differences of the rows' running sums.

    The row that is ``d`` from the centre reaches ``floor(sqrt(radius² - d²))`` cells to each side.
    """
    height, width = values.shape
    running = np.zeros((height, width + 1), np.int64)
    for i in range(height):
        for j in range(width):
            rounded = np.int64(values[i, j] + 0.5) if values[i, j] > 0 else 0
            running[i, j + 1] = running[i, j] + rounded

    means = np.empty((len(RADII), len(rows)), np.float32)
    for disc, radius in enumerate(RADII):
        reach = int(radius)
        half_widths = np.sqrt(radius**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int64)
        neighbours = (2 * half_widths + 1).sum() - 1
        for n in range(len(rows)):
            row = rows[n]
            col = cols[n]
            # Starting from minus the centre's value leaves it out.
            total = running[row, col] - running[row, col + 1]
            for k in range(len(half_widths)):
                i = row - reach + k
                total += running[i, col + half_widths[k] + 1] - running[i, col - half_widths[k]]
            means[disc, n] = total / neighbours
    return means
