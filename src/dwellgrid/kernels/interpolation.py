"""Interpolate bilinearly: cells' corners between the nodes of a mesh, and cells between pixels."""

import math

import numpy as np

from dwellgrid.compiling import kernel


def between_nodes(
    nodes: np.ndarray, step: int, row: int, col: int, height: int, width: int
) -> np.ndarray:
    """Interpolate a coarse mesh bilinearly at the corners of cells.

    Parameters
    ----------
    nodes : numpy.ndarray
        The values at the mesh's nodes, as (rows, columns).
    step : int
        The mesh has a node at every so many corners.
    row, col : int
        The first corner that is wanted, counted from the mesh's first node.
    height, width : int
        How many rows and columns of corners are wanted.

    Returns
    -------
    numpy.ndarray
        The value at each corner, as (height, width).
    """
    corners = np.empty((height, width))
    _fill_corners(np.ascontiguousarray(nodes, np.float64), step, row, col, corners)
    return corners


@kernel
def _fill_corners(nodes: np.ndarray, step: int, row: int, col: int, corners: np.ndarray) -> None:
    height, width = corners.shape
    for i in range(height):
        above = nodes[(row + i) // step]
        below = nodes[(row + i) // step + 1]
        down = (row + i) % step / step
        for node in range((col + width - 1) // step + 1):
            start = above[node] + down * (below[node] - above[node])
            end = above[node + 1] + down * (below[node + 1] - above[node + 1])
            rise = (end - start) / step
            at_node = node * step - col
            for j in range(max(at_node, 0), min(at_node + step, width)):
                corners[i, np.uint64(j)] = start + (j - at_node) * rise


def bilinear(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray
) -> np.ndarray:
    """Interpolate the known pixels at each cell's centre.

    The result is ``own + sum(share * (value - own))`` over the three pixels next nearest to the
    centre, where ``own`` is the pixel that it lies in. An unknown one of those adds nothing.

    Parameters
    ----------
    pixels : numpy.ndarray
        A window of the raster, with NaN where it is unknown.
    top, left : int
        The raster's row and column of the window's first pixel.
    rows, cols : numpy.ndarray
        Where the cells' corners lie on the raster, both as (height + 1, width + 1).

    Returns
    -------
    numpy.ndarray
        The cells, as (height, width) float32. One whose centre is in an unknown pixel is NaN.
    """
    cells = np.full((rows.shape[0] - 1, rows.shape[1] - 1), np.nan, np.float32)
    _fill_bilinear(pixels, top, left, rows, cols, cells)
    return cells


@kernel
def _fill_bilinear(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray, cells: np.ndarray
) -> None:
    height, width = pixels.shape
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            y = (rows[i, j] + rows[i + 1, j + 1]) / 2
            x = (cols[i, j] + cols[i + 1, j + 1]) / 2
            if not (top <= y < top + height and left <= x < left + width):
                continue
            row = math.floor(y) - top
            col = math.floor(x) - left

            # The offsets from the middle of its own pixel say which neighbours the centre is near.
            down = y - math.floor(y) - 0.5
            across = x - math.floor(x) - 0.5
            row_step = 1 if down > 0 else -1
            col_step = 1 if across > 0 else -1
            other_row = min(max(row + row_step, 0), height - 1)
            other_col = min(max(col + col_step, 0), width - 1)
            down = abs(down)
            across = abs(across)

            own = np.float64(pixels[row, col])
            change = 0.0
            for value, share in (
                (pixels[other_row, col], down * (1 - across)),
                (pixels[row, other_col], (1 - down) * across),
                (pixels[other_row, other_col], down * across),
            ):
                change += share * (value - own) if value == value else 0.0
            cells[i, j] = own + change
