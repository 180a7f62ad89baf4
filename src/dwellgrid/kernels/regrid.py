"""Resample pixels to cells whose corners are given in fractional pixel rows and columns.

Neighbouring cells share their corners, so every pixel is shared out exactly once, however the cells are tiled.
"""

import math

import numpy as np
from numba import njit

from dwellgrid.kernels.overlap import ONE, add_edge

SUM, MEAN, MAJORITY = range(3)


@njit(cache=True, nogil=True)
def between_nodes(
    nodes: np.ndarray, step: int, row: int, col: int, height: int, width: int
) -> np.ndarray:
    """Interpolate a mesh with a node every `step` corners, from the corner (`row`, `col`) past its first node."""
    corners, line = np.empty((height, width)), np.empty(nodes.shape[1])
    for i in range(height):
        node, down = (row + i) // step, (row + i) % step / step
        for j in range(len(line)):
            line[j] = nodes[node, j] + down * (nodes[node + 1, j] - nodes[node, j])
        for node in range((col + width - 1) // step + 1):
            first = max(col - node * step, 0)
            part = corners[i, node * step + first - col : (node + 1) * step - col]
            start, rise = line[node], (line[node + 1] - line[node]) / step
            for j in range(len(part)):
                part[j] = start + (first + j) * rise
    return corners


@njit(cache=True, nogil=True, error_model="numpy")
def by_overlap(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray, keep: int
) -> np.ndarray:
    """Keep the SUM, MEAN or MAJORITY of the known pixels by exact overlap; NaN where there are none.

    `pixels` starts at the pixel (`top`, `left`), and all beyond it is unknown.
    """
    cells = np.full((rows.shape[0] - 1, rows.shape[1] - 1), np.nan, np.float32)
    steps = np.zeros(pixels.size + len(pixels), np.int64)  # Room for a cell over all the pixels.
    codes, votes = np.empty(1024, np.float32), np.empty(1024)
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            r0, r1, r2, r3 = rows[i, j], rows[i + 1, j], rows[i + 1, j + 1], rows[i, j + 1]
            c0, c1, c2, c3 = cols[i, j], cols[i + 1, j], cols[i + 1, j + 1], cols[i, j + 1]
            area = ((r2 - r0) * (c3 - c1) - (r3 - r1) * (c2 - c0)) / 2
            if not math.isfinite(area):
                continue
            north, south = math.floor(min(r0, r1, r2, r3)), math.ceil(max(r0, r1, r2, r3))
            west, east = math.floor(min(c0, c1, c2, c3)), math.ceil(max(c0, c1, c2, c3))
            single = south - north == 1 and east - west == 1
            north, west = max(north, top), max(west, left)
            height, width = (
                min(south, top + pixels.shape[0]) - north,
                min(east, left + pixels.shape[1]) - west,
            )
            if height <= 0 or width <= 0:
                continue
            if single:
                cells[i, j] = pixels[north - top, west - left] * (abs(area) if keep == SUM else 1.0)
                continue
            window = north, west, height, width
            add_edge(steps, window, r0, c0, r1, c1)
            add_edge(steps, window, r1, c1, r2, c2)
            add_edge(steps, window, r2, c2, r3, c3)
            add_edge(steps, window, r3, c3, r0, c0)
            total, known, seen = 0.0, 0.0, 0
            for row in range(height):
                running, line = 0, row * (width + 1)
                for col in range(width):
                    running += steps[line + col]
                    steps[line + col] = 0
                    share, value = abs(running) / ONE, pixels[north - top + row, west - left + col]
                    # A rounding error along a shared edge must not leak a neighbour's value.
                    if value == value and share > 1e-8 * min(abs(area), 1.0):
                        total, known = total + share * value, known + share
                        if keep == MAJORITY:
                            seen = _vote(codes, votes, seen, value, share)
                steps[line + width] = 0
            if known > 0:
                cells[i, j] = (
                    total
                    if keep == SUM
                    else total / known
                    if keep == MEAN
                    else _winner(codes, votes, seen)
                )
    return cells


@njit(cache=True, nogil=True)
def _vote(codes: np.ndarray, votes: np.ndarray, seen: int, code: float, share: float) -> int:
    for index in range(seen):
        if codes[index] == code:
            votes[index] += share
            return seen
    if seen == len(codes):
        return seen
    codes[seen], votes[seen] = code, share
    return seen + 1


@njit(cache=True, nogil=True)
def _winner(codes: np.ndarray, votes: np.ndarray, seen: int) -> float:
    best = 0
    for index in range(seen):
        best = index if votes[index] > votes[best] else best
    return codes[best]


@njit(cache=True, nogil=True)
def bilinear(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray
) -> np.ndarray:
    """Interpolate the known pixels at each cell's centre; NaN where the centre lies in an unknown pixel."""
    cells = np.full((rows.shape[0] - 1, rows.shape[1] - 1), np.nan, np.float32)
    height, width = pixels.shape
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            r, c = (rows[i, j] + rows[i + 1, j + 1]) / 2, (cols[i, j] + cols[i + 1, j + 1]) / 2
            if not (top <= r < top + height and left <= c < left + width):
                continue
            row, col = math.floor(r), math.floor(c)
            down, across = r - row - 0.5, c - col - 0.5
            row, col = row - top, col - left
            other_row = min(max(row + (1 if down > 0 else -1), 0), height - 1)
            other_col = min(max(col + (1 if across > 0 else -1), 0), width - 1)
            down, across = abs(down), abs(across)
            own, change = np.float64(pixels[row, col]), 0.0
            for value, share in (
                (pixels[other_row, col], down * (1 - across)),
                (pixels[row, other_col], (1 - down) * across),
                (pixels[other_row, other_col], down * across),
            ):
                change += share * (value - own) if value == value else 0.0
            cells[i, j] = own + change
    return cells
