"""Quartic kernel density that keeps its total.

A point of value v gives the cell whose centre is d away v K(d) / sum K, with K(d) = (1 - d^2 / h^2)^2 for d < h. The
sum is over all cells' centres, so nothing is lost however coarse the cells are, and cells beyond h stay exactly zero.
Points are rows of (fractional row, fractional column, unused, value).
"""

import math

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def _kernel_sum(y: float, x: float, down: float, across: float) -> float:
    """Sum K over the lattice. Along a row K is a polynomial, whose sum follows from the moments of the offsets."""
    total, scale = 0.0, 1 / across**2
    for row in range(math.ceil(y - down), math.floor(y + down) + 1):
        room = max(1 - ((row - y) / down) ** 2, 0.0)
        half = across * math.sqrt(room)
        first, last = np.ceil(x - half), np.floor(x + half)
        n, shift = last - first + 1, ((first + last) / 2 - x) ** 2
        spread = (n * n - 1) / 12
        second, fourth = shift + spread, shift * shift + spread * (6 * shift + (3 * n * n - 7) / 20)
        total += n * (room * room - 2 * room * scale * second + scale * scale * fourth)
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def add_quartic(
    cells: np.ndarray, top: int, left: int, points: np.ndarray, radii: np.ndarray, first_row: int
) -> None:
    """Spread points over `cells`, whose first is (`top`, `left`).

    `radii` has h in rows and in columns, for a point in each row from `first_row` on.
    """
    height, width = cells.shape
    for point in range(len(points)):
        own_row, own_col = math.floor(points[point, 0]), math.floor(points[point, 1])
        y, x, value = points[point, 0] - 0.5, points[point, 1] - 0.5, points[point, 3]
        at = min(max(own_row - first_row, 0), len(radii) - 1)
        down, across = radii[at, 0], radii[at, 1]
        if not (
            top - down - 1 < y < top + height + down
            and left - across - 1 < x < left + width + across
        ):
            continue
        total = _kernel_sum(y, x, down, across)
        if not total > 1e-6:  # The kernel reaches no centre.
            if top <= own_row < top + height and left <= own_col < left + width:
                cells[own_row - top, own_col - left] += value
            continue
        value, scale = value / total, 1 / across**2
        for row in range(
            max(math.ceil(y - down), top), min(math.floor(y + down) + 1, top + height)
        ):
            room = max(1 - ((row - y) / down) ** 2, 0.0)
            half = across * math.sqrt(room)
            first, stop = (
                max(math.ceil(x - half), left),
                min(math.floor(x + half) + 1, left + width),
            )
            line, start = (
                np.uint64(row - top),
                np.uint64(first - left),
            )  # Unsigned indices let the loop vectorise.
            for step in range(stop - first):
                kernel = room - (first + step - x) ** 2 * scale
                cells[line, start + np.uint64(step)] += value * kernel * kernel


@njit(cache=True, nogil=True)
def merge_points(
    points: np.ndarray,
    sides: np.ndarray,
    corner: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    used: int,
) -> int:
    """Add value x (row, column, 0, 1) to the row of `sums` for each point's bin and sign, and give the rows now used.

    Bins measure `sides`, and `slots` (sign, row, column) starts at the bin `corner`. Rows are used in the order met.
    """
    for point in range(len(points)):
        y, x, value = points[point, 0], points[point, 1], points[point, 3]
        sign, row, col = (
            int(value < 0),
            math.floor(y / sides[0]) - corner[0],
            math.floor(x / sides[1]) - corner[1],
        )
        if value != 0 and 0 <= row < slots.shape[1] and 0 <= col < slots.shape[2]:
            if slots[sign, row, col] == 0:
                used += 1
                slots[sign, row, col] = used
            slot = slots[sign, row, col] - 1
            sums[slot, 0] += value * y
            sums[slot, 1] += value * x
            sums[slot, 3] += value
    return used
