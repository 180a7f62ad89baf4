"""Evaluate polynomials of two variables, each of which holds on one square of a plane."""

import math

import numpy as np

from dwellgrid.compiling import kernel, kernel_part

DEGREE = 6  # It is a constant, so that the loops over the terms compile to straight code.
# The powers of the two variables in each term, in the order in which Horner's rule takes them.
POWERS = [(i, j) for i in range(DEGREE, -1, -1) for j in range(DEGREE - i, -1, -1)]


@kernel
def evaluate_squares(
    x: np.ndarray,
    y: np.ndarray,
    side: float,
    corner: tuple[int, int],
    slots: np.ndarray,
    coefficients: np.ndarray,
    snap: float,
    values: np.ndarray,
) -> None:
    """Give each point the values of its square's polynomials.

    A value is the sum of ``c u^i v^j`` over the `POWERS`, where u and v run from -1 to 1 across the
    square, along x and along y.

    Parameters
    ----------
    x, y : numpy.ndarray
        The points, which need not be finite.
    side : float
        The side of a square. The plane's origin is the corner of one.
    corner : tuple of int
        How many squares the first of `slots` lies from that origin, along x and along y.
    slots : numpy.ndarray of int
        Each square's position in `coefficients`, or -1. Its first axis runs along x.
    coefficients : numpy.ndarray
        Shape (squares, outputs, terms).
    snap : float
        A value that is this near to a whole number becomes that number.
    values : numpy.ndarray
        Filled as (outputs, points), with NaN where a point's square has no polynomials.
    """
    squares_per_unit = 1 / side
    first = 0
    while first < len(x):
        # Points that follow each other in one square are taken together, by vector instructions.
        square_x = np.floor(x[first] * squares_per_unit)
        square_y = np.floor(y[first] * squares_per_unit)
        stop = first + 1
        while (
            stop < len(x)
            and np.floor(x[np.uint64(stop)] * squares_per_unit) == square_x
            and np.floor(y[np.uint64(stop)] * squares_per_unit) == square_y
        ):
            stop += 1
        slot_x = square_x - corner[0]
        slot_y = square_y - corner[1]
        slot = -1
        if 0 <= slot_x < slots.shape[0] and 0 <= slot_y < slots.shape[1]:
            slot = slots[np.uint64(slot_x), np.uint64(slot_y)]

        for output in range(len(values)):
            if slot < 0:
                for point in range(np.uint64(first), np.uint64(stop)):
                    values[output, point] = math.nan
                continue
            terms = coefficients[slot, output]
            for point in range(np.uint64(first), np.uint64(stop)):
                u = 2 * (x[point] * squares_per_unit - square_x) - 1
                v = 2 * (y[point] * squares_per_unit - square_y) - 1
                value = _polynomial(terms, u, v)
                whole = np.rint(value)
                values[output, point] = whole if abs(value - whole) < snap else value
        first = stop


@kernel_part
def _polynomial(terms: np.ndarray, u: float, v: float) -> float:
    """Apply Horner's rule in u, to factors that are polynomials in v of rising degree."""
    value = 0.0
    first_term = 0
    for term_count in range(1, DEGREE + 2):
        factor = terms[first_term]
        for lower in range(1, term_count):
            factor = factor * v + terms[first_term + lower]
        first_term += term_count
        value = value * u + factor
    return value
