"""Means over discs around chosen cells: the neighbourhoods that growth is learned from."""

import numpy as np

from dwellgrid.compiling import kernel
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
    # Cells that follow each other in a row make a run, whose discs are summed side by side.
    starts_run = (np.diff(flat, prepend=flat[:1]) != 1) | (cols == 0)
    firsts = np.flatnonzero(starts_run)
    lengths = np.diff(firsts, append=len(flat))
    runs = np.column_stack([rows[firsts] + REACH, cols[firsts] + REACH, lengths])
    totals = np.empty(tile.width, np.int64)
    values = np.asarray(padded, np.float32)
    rounded = np.where(values > 0, values + np.float64(0.5), 0).astype(np.int64)
    running = np.zeros((len(values), values.shape[1] + 1), np.int64)
    np.cumsum(rounded, axis=1, out=running[:, 1:])
    means = np.empty((len(RADII), len(flat)), np.float32)
    for radius, disc_means in zip(RADII, means, strict=True):
        # The row that is d from the centre reaches floor(sqrt(radius² - d²)) cells to each side.
        reach = int(radius)
        half_widths = np.sqrt(radius**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int64)
        neighbours = (2 * half_widths + 1).sum() - 1
        _fill_means(running, runs, half_widths, neighbours, totals, disc_means)
    return means


@kernel
def _fill_means(
    running: np.ndarray,
    runs: np.ndarray,
    half_widths: np.ndarray,
    neighbours: int,
    totals: np.ndarray,
    means: np.ndarray,
) -> None:
    """Sum each disc a row at a time, as differences of the rows' running sums.

    Each of the `runs` is a row, a first column and a length. `totals` is room for one run's sums.
    """
    reach = len(half_widths) // 2
    done = 0
    for run in range(len(runs)):
        row = runs[run, 0]
        col = runs[run, 1]
        length = runs[run, 2]
        # Starting from minus the centre's value leaves it out.
        centres = running[row, col:]
        for n in range(length):
            totals[n] = centres[n] - centres[n + 1]
        for k in range(len(half_widths)):
            west = running[row - reach + k, col - half_widths[k] :]
            east = running[row - reach + k, col + half_widths[k] + 1 :]
            for n in range(length):
                totals[n] += east[n] - west[n]
        for n in range(length):
            means[done + n] = totals[n] / neighbours
        done += length
