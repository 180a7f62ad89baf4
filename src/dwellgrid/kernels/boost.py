"""Boost symmetric trees on cells when only each zone's sum is known.

A cell's weight is `w exp(f(x))`, and a zone's predicted sum `m` adds up its cells. The trees are asked only to divide
each neighbourhood's people among its zones: a zone is expected to hold

    e = m * mean(counts in the neighbourhood / predicted in the neighbourhood),

over the neighbourhoods that it is part of. Whatever lifts or lowers a whole region cancels, and is not blamed on the
covariates. The Poisson gradient of a cell is then `w (y - e) / m`, and its curvature at most `w e / m`.
"""

import itertools

import numpy as np
from numba import njit

from dwellgrid.kernels.symmetric import SymmetricTrees

OFFERED = 6  # Questions offered to each tree, which takes the best three.
_RATE = 1.3  # The curvature is a bound, and a loose one.
_OUTLIER = 0.3  # Beyond this log ratio of counted to expected, a zone's pull stops growing.

_CHOICES = np.array(list(itertools.combinations(range(OFFERED), 3)))
# For each choice of three questions, the leaf that each set of answers to all six leads to.
_LEAVES = ((np.arange(2**OFFERED)[None, :, None] >> _CHOICES[:, None, :] & 1) << np.arange(3)).sum(
    axis=2
)


def boost_sums(
    values: np.ndarray,
    zone: np.ndarray,
    weight: np.ndarray,
    count: np.ndarray,
    neighbours: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    ridge: float,
) -> SymmetricTrees:
    """Grow one tree for each row of questions in `column` and `threshold`, both (trees, OFFERED).

    `values` is (columns, cells), `zone` ascends, and every zone has some starting `weight`. Row z of `neighbours` lists
    the zones of z's neighbourhood, z among them. A leaf with the share `ridge` of the people takes half its step.
    """
    edges = np.searchsorted(zone, np.arange(len(count) + 1))
    values, threshold = np.ascontiguousarray(values, np.float32), threshold.astype(np.float32)
    count = count.astype(np.float64) / count.mean()
    weight = weight.astype(np.float64) * (len(count) / weight.sum())
    neighbours = np.ascontiguousarray(neighbours)
    choice, leaf = _boost(
        values, edges, weight, count, neighbours, column, threshold, ridge * len(count), _LEAVES
    )
    column, threshold = (
        np.take_along_axis(each, _CHOICES[choice], axis=1) for each in (column, threshold)
    )
    return SymmetricTrees(column, threshold, leaf.astype(np.float32))


@njit(cache=True, nogil=True)
def _boost(
    values: np.ndarray,
    edges: np.ndarray,
    weight: np.ndarray,
    count: np.ndarray,
    neighbours: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    ridge: float,
    leaves: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    choice, leaf = np.zeros(len(column), np.int64), np.zeros((len(column), 8))
    answers, factor, predicted = (
        np.zeros(len(weight), np.uint8),
        np.ones(2**OFFERED),
        np.zeros(len(count)),
    )
    for t in range(len(column)):
        for z in range(len(count)):  # Apply the last tree.
            weights, codes, total = (
                weight[edges[z] : edges[z + 1]],
                answers[edges[z] : edges[z + 1]],
                0.0,
            )
            for i in range(len(weights)):
                weights[i] *= factor[codes[i]]
                total += weights[i]
            predicted[z] = total + 1e-100
        for level in range(OFFERED - 1, -1, -1):
            asked, limit = values[column[t, level]], threshold[t, level]
            for i in range(len(answers)):
                answers[i] = (answers[i] * 2 + (asked[i] > limit)) % 2**OFFERED
        slopes, sums = _slopes(predicted, count, neighbours), np.zeros(2**OFFERED, np.complex128)
        for z in range(len(count)):
            weights, codes = weight[edges[z] : edges[z + 1]], answers[edges[z] : edges[z + 1]]
            gradient, curvature = slopes[z].real, slopes[z].imag
            for i in range(len(weights)):
                sums[codes[i]] += complex(weights[i] * gradient, weights[i] * curvature)
        choice[t] = _best_tree(sums, leaves, ridge, leaf[t])
        for code in range(len(factor)):
            factor[code] = np.exp(leaf[t, leaves[choice[t], code]])
    return choice, leaf


@njit(cache=True, nogil=True)
def _slopes(predicted: np.ndarray, count: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each zone's gradient and curvature for a unit of weight, as one complex number so that they add in one step."""
    ratios, times = np.zeros(len(count)), np.zeros(len(count))
    for row in range(len(neighbours)):
        counted = expected = 0.0
        for k in range(neighbours.shape[1]):
            counted += count[neighbours[row, k]]
            expected += predicted[neighbours[row, k]]
        for k in range(neighbours.shape[1]):
            ratios[neighbours[row, k]] += counted / expected
            times[neighbours[row, k]] += 1
    slopes, mass = np.zeros(len(count), np.complex128), 1e-100
    for z in range(len(count)):
        expected = predicted[z] * ratios[z] / max(times[z], 1)
        trust = 1 / np.sqrt(1 + (np.log((count[z] + 0.05) / (expected + 0.05)) / _OUTLIER) ** 2)
        slopes[z] = complex(
            trust * (count[z] - expected) / predicted[z], trust * expected / predicted[z]
        )
        mass += trust * expected / len(count)
    for z in range(len(count)):
        slopes[z] *= 1 / mass
    return slopes


@njit(cache=True, nogil=True)
def _best_tree(sums: np.ndarray, leaves: np.ndarray, ridge: float, leaf: np.ndarray) -> int:
    """Find the choice of questions that gains most, and write its Newton steps to `leaf`."""
    best, best_gain = 0, -1.0
    for choice in range(len(leaves)):
        merged, gain = np.zeros(8, np.complex128), 0.0
        for code in range(len(sums)):
            merged[leaves[choice, code]] += sums[code]
        for k in range(8):
            gain += merged[k].real ** 2 / (merged[k].imag + ridge)
        if gain > best_gain * (1 + 1e-9):  # Rounding must not break a tie.
            best, best_gain = choice, gain
            for k in range(8):
                leaf[k] = _RATE * min(merged[k].real / (merged[k].imag + ridge), 1.0)
    return best
