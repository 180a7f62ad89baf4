"""The hot loops of local regression: kernel weights, sums under them, and many small linear systems."""

import math

import numpy as np
from numba import njit

KERNELS = ("bisquare", "gaussian", "exponential")
EARTH_RADIUS_KM = 6371.0
LEAF = 32  # Points that lie close together and so share one list of neighbours.
_RUN = 256  # Neighbours weighed at once: a leaf's weights for them stay in the processor's cache.
_CUTOFF = 40.0  # exp(-40) is lost when added to a point's own weight of 1.
_REACH = (1.0, math.sqrt(2 * _CUTOFF), _CUTOFF)  # Where each kernel ends, in radii.
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14, -1, -1))
_PIVOT = 1e-11  # The share of a term's sum of squares below which earlier terms explain it wholly.


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _decay(z: float) -> float:
    """exp(-z) to 1e-13, as exp(-z / 64) ** 64. Unlike libm's exp, this compiles to vector instructions."""
    value = 0.0
    for coefficient in _TAYLOR:
        value = coefficient - value * min(z, _CUTOFF) / 64
    for _ in range(6):
        value *= value
    return value if z < _CUTOFF else 0.0


@njit(cache=True, nogil=True, fastmath=True)
def weigh(
    targets: np.ndarray, sources: np.ndarray, radii: np.ndarray, kernel: int, spherical: bool
) -> np.ndarray:
    """Weights of sources (axes, m) at targets (t, axes): (1 - z^2)^2, exp(-z^2 / 2) or exp(-z), for z = d / radius.

    On the sphere, points are in three dimensions and the chords between them are bent into arcs.
    """
    count = sources.shape[1]
    weights = np.empty((len(targets), count))
    for target in range(len(targets)):
        row, scale = weights[target], 1 / radii[target] ** 2
        here, there = targets[target, 0], sources[0]
        for i in range(count):
            row[i] = (there[i] - here) ** 2
        for axis in range(1, len(sources)):
            here, there = targets[target, axis], sources[axis]
            for i in range(count):
                row[i] += (there[i] - here) ** 2
        if spherical:
            for i in range(count):
                row[i] = (
                    2
                    * EARTH_RADIUS_KM
                    * math.asin(min(math.sqrt(row[i]) / (2 * EARTH_RADIUS_KM), 1.0))
                ) ** 2
        if kernel == 0:
            for i in range(count):
                row[i] = max(1 - row[i] * scale, 0.0) ** 2
        elif kernel == 1:
            for i in range(count):
                row[i] = _decay(row[i] * scale / 2)
        else:
            for i in range(count):
                row[i] = _decay(math.sqrt(row[i] * scale))
    return weights


@njit(cache=True, nogil=True, fastmath=True)
def _within(
    points: np.ndarray, boxes: np.ndarray, box: np.ndarray, reach: float, found: np.ndarray
) -> int:
    """Put the points within reach of a box at the start of `found`, and return how many there are."""
    count = 0
    for leaf in range(len(boxes)):
        gap = span = 0.0
        for axis in range(points.shape[1]):
            gap += (
                max(boxes[leaf, 0, axis] - box[1, axis], box[0, axis] - boxes[leaf, 1, axis], 0.0)
                ** 2
            )
            span += (
                max(boxes[leaf, 1, axis] - box[1, axis], box[0, axis] - boxes[leaf, 0, axis], 0.0)
                ** 2
            )
        if gap >= reach**2:
            continue
        for point in range(leaf * LEAF, min(leaf * LEAF + LEAF, len(points))):
            gap = 0.0
            if span >= reach**2:
                for axis in range(points.shape[1]):
                    gap += (
                        max(
                            points[point, axis] - box[1, axis],
                            box[0, axis] - points[point, axis],
                            0.0,
                        )
                        ** 2
                    )
            found[count] = point
            count += gap < reach**2
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _sum_pairs(
    targets: np.ndarray,
    radii: np.ndarray,
    sources: np.ndarray,
    values: np.ndarray,
    near: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Backfitting's usual case (two columns, the bisquare, a plane), with no weight stored: twice as fast."""
    for start in range(0, len(near), 4 * _RUN):
        size = min(4 * _RUN, len(near) - start)
        run = np.empty((4, size))
        x, y, one, other = run[0], run[1], run[2], run[3]
        for i in range(size):
            source = near[start + i]
            x[i], y[i], one[i], other[i] = (
                sources[source, 0],
                sources[source, 1],
                values[source, 0],
                values[source, 1],
            )
        for target in range(len(targets)):
            east, north, scale = targets[target, 0], targets[target, 1], 1 / radii[target] ** 2
            first = second = 0.0
            for i in range(size):
                weight = max(1 - ((x[i] - east) ** 2 + (y[i] - north) ** 2) * scale, 0.0) ** 2
                first += weight * one[i]
                second += weight * other[i]
            sums[target, 0] += first
            sums[target, 1] += second


@njit(cache=True, nogil=True, fastmath=True)
def weighted_sums(
    targets: np.ndarray,
    target_boxes: np.ndarray,
    sources: np.ndarray,
    source_boxes: np.ndarray,
    radii: np.ndarray,
    kernel: int,
    spherical: bool,
    values: np.ndarray,
) -> np.ndarray:
    """W @ values without ever holding W, the product of the kernel weights for each row of `radii`.

    Targets and sources are in leaves of LEAF points, each with its bounding box.
    """
    sums = np.zeros((len(targets), values.shape[1]))
    found = np.empty(len(sources) + 1, np.int64)
    for leaf in range(len(target_boxes)):
        first, last = leaf * LEAF, min(leaf * LEAF + LEAF, len(targets))
        radius = 0.0
        for target in range(first, last):
            radius = max(radius, radii[0, target])
        count = _within(sources, source_boxes, target_boxes[leaf], radius * _REACH[kernel], found)
        if kernel == 0 and len(radii) == 1 and sources.shape[1] == 2 and values.shape[1] == 2:
            _sum_pairs(
                targets[first:last],
                radii[0][first:last],
                sources,
                values,
                found[:count],
                sums[first:last],
            )
            continue
        for start in range(0, count, _RUN):
            size = min(_RUN, count - start)
            near, picked = np.empty((sources.shape[1], size)), np.empty((size, values.shape[1]))
            for i in range(size):
                source = found[start + i]
                for axis in range(sources.shape[1]):
                    near[axis, i] = sources[source, axis]
                for column in range(values.shape[1]):
                    picked[i, column] = values[source, column]
            weights = weigh(targets[first:last], near, radii[0][first:last], kernel, spherical)
            for other in range(1, len(radii)):
                factors = weigh(
                    targets[first:last], near, radii[other][first:last], kernel, spherical
                )
                for target in range(last - first):
                    for i in range(size):
                        weights[target, i] *= factors[target, i]
            product = np.dot(weights, picked)
            for target in range(last - first):
                for column in range(values.shape[1]):
                    sums[first + target, column] += product[target, column]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def solve(moments: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Solve M b = side at each point, for sides (points, sides, terms), by Cholesky's M = L L'.

    Each row of `moments` starts with the lower triangle of M. A term that is zero at a point, or that earlier terms
    explain there, is left out of that point's system and gets 0.
    """
    terms = sides.shape[2]
    solved = np.empty(sides.shape)
    # Points are the innermost axis, so that each step is one vector operation over a leaf of them.
    lower, b = np.zeros((terms, terms, LEAF)), np.zeros((terms, LEAF))
    for first in range(0, len(sides), LEAF):
        size = min(LEAF, len(sides) - first)
        for i in range(terms):
            for j in range(i + 1):
                entry, column = lower[i, j], i * (i + 1) // 2 + j
                for p in range(size):
                    entry[p] = moments[first + p, column]
                for k in range(j):
                    _subtract(entry, lower[i, k], lower[j, k])
                if j < i:
                    _multiply(entry, lower[j, j])
                else:  # The diagonal is kept as its reciprocal.
                    for p in range(size):
                        solid = entry[p] > _PIVOT * moments[first + p, column]
                        entry[p] = 1 / math.sqrt(entry[p]) if solid else 0.0
        for side in range(sides.shape[1]):
            for i in range(terms):
                for p in range(size):
                    b[i, p] = sides[first + p, side, i]
                for k in range(i):
                    _subtract(b[i], lower[i, k], b[k])
                _multiply(b[i], lower[i, i])
            for i in range(terms - 1, -1, -1):
                for k in range(i + 1, terms):
                    _subtract(b[i], lower[k, i], b[k])
                _multiply(b[i], lower[i, i])
                for p in range(size):
                    solved[first + p, side, i] = b[i, p]
    return solved


@njit(cache=True, nogil=True, fastmath=True)
def _subtract(into: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for p in range(LEAF):
        into[p] -= left[p] * right[p]


@njit(cache=True, nogil=True, fastmath=True)
def _multiply(into: np.ndarray, factor: np.ndarray) -> None:
    for p in range(LEAF):
        into[p] *= factor[p]
