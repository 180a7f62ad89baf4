"""Gather cells into larger pixels, for overviews and pictures."""

import numpy as np

from dwellgrid.compiling import kernel


def halved_means(cells: np.ndarray, row_shifts: np.ndarray, col_shifts: np.ndarray) -> np.ndarray:
    """Average the known cells under each pixel, by the share of each that it covers.

    Along a side, pixel ``i`` runs from ``2 i + shifts[i]`` to ``2 i + 2 + shifts[i + 1]``. So it
    covers ``1 - shifts[i]`` of one cell, all of the next, and ``shifts[i + 1]`` of a third.

    Parameters
    ----------
    cells : numpy.ndarray
        float32 by (row, column, band), with ``2 n + 1`` along a side of ``n`` pixels.
    row_shifts, col_shifts : numpy.ndarray
        A number from 0 to 1 for each edge of the pixels.

    Returns
    -------
    numpy.ndarray
        The pixels, as float32 by (row, column, band). One with no known cell is NaN.

    Examples
    --------
    >>> cells = np.array([[1, 3, 9], [np.nan, 5, 9], [9, 9, 9]], np.float32)[:, :, None]
    >>> halved_means(cells, np.zeros(2), np.zeros(2)).item()
    3.0
    """
    height, width, bands = cells.shape
    pixels = np.empty((height // 2, width // 2, bands), np.float32)
    sums = np.empty(width * bands)
    known = np.empty(width * bands)
    _fill_means(cells.reshape(height, -1), row_shifts, col_shifts, sums, known, pixels)
    return pixels


@kernel
def _fill_means(
    cells: np.ndarray,
    row_shifts: np.ndarray,
    col_shifts: np.ndarray,
    sums: np.ndarray,
    known: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Add up the three rows of cells under a row of pixels, and then each pixel's three columns."""
    height, width, bands = pixels.shape
    for i in range(height):
        for place in range(len(sums)):
            sums[place] = 0.0
            known[place] = 0.0
        for row, share in enumerate((1 - row_shifts[i], 1.0, row_shifts[i + 1])):
            if share > 0:
                values = cells[2 * i + row]
                for place in range(len(values)):
                    is_known = values[place] == values[place]
                    sums[place] += share * values[place] if is_known else 0.0
                    known[place] += share if is_known else 0.0

        for band in range(bands):
            for j in range(width):
                left = np.uint64(2 * j * bands + band)
                middle = left + np.uint64(bands)
                right = middle + np.uint64(bands)
                of_left = 1 - col_shifts[j]
                of_right = col_shifts[j + 1]
                total = of_left * sums[left] + sums[middle]
                area = of_left * known[left] + known[middle]
                if of_right > 0:
                    total += of_right * sums[right]
                    area += of_right * known[right]
                pixels[i, j, band] = total / area if area > 0 else np.nan


def sums_by_pixel(cells: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Add up the finite cells of each pixel, and count them.

    Parameters
    ----------
    cells : numpy.ndarray
        float32 by (row, column).
    rows, cols : numpy.ndarray
        The pixel row of each of their rows, and the pixel column of each of their columns. Both
        rise from 0, and skip no number.

    Returns
    -------
    numpy.ndarray
        The sums and then the counts, each by (pixel row, pixel column).

    Examples
    --------
    >>> cells = np.array([[1, 2, 4], [8, np.nan, 16]], np.float32)
    >>> sums_by_pixel(cells, np.array([0, 0]), np.array([0, 0, 1])).tolist()
    [[[11.0, 20.0]], [[3.0, 2.0]]]
    """
    by_pixel_row = np.zeros((2, rows.max() + 1, len(cols)))
    cells = np.ascontiguousarray(cells).view()
    cells.flags.writeable = False  # One compiled kernel then serves both kinds of array.
    _add_rows(cells, rows, *by_pixel_row)
    first_cols = np.searchsorted(cols, np.arange(cols.max() + 1))
    return np.add.reduceat(by_pixel_row, first_cols, axis=2)


@kernel
def _add_rows(cells: np.ndarray, rows: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(cells)):
        row = np.uint64(rows[i])
        for j in range(cells.shape[1]):
            is_known = abs(cells[i, j]) < np.inf
            sums[row, j] += cells[i, j] if is_known else 0.0
            counts[row, j] += 1.0 if is_known else 0.0
