"""Boost symmetric trees on cells when only each zone's sum is known.

A cell's weight is ``w exp(f(x))``, where ``w`` is its starting weight and ``f`` is the sum of the
trees. A zone's predicted sum ``m`` adds up its cells. The trees are asked only to divide each
neighbourhood's people among its zones: a zone is expected to hold

    e = m * mean(counts in the neighbourhood / predicted in the neighbourhood),

over the neighbourhoods that it is part of. Whatever lifts or lowers a whole region cancels, and is
not blamed on the covariates. In a zone of count ``y``, the Poisson gradient of a cell is then
``w (y - e) / m``, and its curvature at most ``w e / m``.

A *question* asks whether a cell's value in one column is above a threshold. A cell's answers to
all the questions that a tree is offered are the bits of one small integer, its *code*.
"""

import itertools

import numpy as np
from numba import njit

from dwellgrid.kernels.symmetric import TREE_DEPTH, SymmetricTrees

# The questions offered to each tree, which takes the best three. A code must fit in a byte.
OFFERED = 6
_CODES = 2**OFFERED
_LEAVES = 2**TREE_DEPTH

# Each Newton step is lengthened by this empirical factor, as the curvature is a loose bound.
_RATE = 1.3
# A leaf's Newton step upward stops here, since the curvature of a nearly empty leaf is tiny.
_LONGEST_STEP = 1.0
# Beyond this log ratio of counted to expected, a zone's pull stops growing. It is empirical.
_OUTLIER = 0.3
# This share of the mean count is added to both sides of that ratio, so that an empty zone has one.
_PSEUDO_COUNT = 0.05
# A later choice of questions must gain this many times more, as rounding must not break a tie.
_CLEARLY_MORE = 1 + 1e-9
# This keeps a sum that will be divided by above zero.
_TINY = 1e-100

# Each row is one way to choose a tree's questions from those on offer.
_CHOICES = np.array(list(itertools.combinations(range(OFFERED), TREE_DEPTH)))


def _tabulate_leaves() -> np.ndarray:
    """Give the leaf that each code leads to under each choice of questions, as (choices, codes)."""
    codes = np.arange(_CODES)[None, :, None]
    answers = (codes >> _CHOICES[:, None, :]) & 1
    return (answers << np.arange(TREE_DEPTH)).sum(axis=2)


_LEAF_OF_CODE = _tabulate_leaves()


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
    """Grow one tree for each row of questions.

    Parameters
    ----------
    values : numpy.ndarray
        The covariates, as (columns, cells).
    zone : numpy.ndarray
        The zone of each cell, in ascending order.
    weight : numpy.ndarray
        The starting weight of each cell. Every zone must have some.
    count : numpy.ndarray
        The people counted in each zone.
    neighbours : numpy.ndarray
        Row z lists the zones of z's neighbourhood, z among them.
    column, threshold : numpy.ndarray
        The questions offered to each tree, both as (trees, `OFFERED`).
    ridge : float
        The shrinkage: a leaf with this share of the people takes half its step.

    Returns
    -------
    SymmetricTrees
        The trees, whose sum is the log of the factor by which to multiply a starting weight.
    """
    zones = len(count)
    zone_starts = np.searchsorted(zone, np.arange(zones + 1))
    values = np.ascontiguousarray(values, np.float32)
    threshold = threshold.astype(np.float32)
    neighbours = np.ascontiguousarray(neighbours)

    # The mean zone gets a count and a weight of 1, so that units do not matter.
    count = count.astype(np.float64) / count.mean()
    weight = weight.astype(np.float64) * (zones / weight.sum())
    ridge = ridge * zones

    choice, leaf = _boost(
        values, zone_starts, weight, count, neighbours, column, threshold, ridge, _LEAF_OF_CODE
    )
    chosen = _CHOICES[choice]
    return SymmetricTrees(
        column=np.take_along_axis(column, chosen, axis=1),
        threshold=np.take_along_axis(threshold, chosen, axis=1),
        leaf=leaf.astype(np.float32),
    )


@njit(cache=True, nogil=True)
def _boost(
    values: np.ndarray,
    zone_starts: np.ndarray,
    weight: np.ndarray,
    count: np.ndarray,
    neighbours: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    ridge: float,
    leaf_of_code: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Give each tree's row of `_CHOICES`, and its leaves. `weight` is changed in place."""
    trees = len(column)
    choice = np.zeros(trees, np.int64)
    leaf = np.zeros((trees, _LEAVES))
    codes = np.zeros(len(weight), np.uint8)
    factor_of_code = np.ones(_CODES)
    predicted = np.zeros(len(count))
    for tree in range(trees):
        _apply_tree(weight, codes, factor_of_code, zone_starts, predicted)
        _answer(values, column[tree], threshold[tree], codes)
        slopes = _slopes(predicted, count, neighbours)
        sums = _sum_by_code(slopes, weight, codes, zone_starts)
        choice[tree] = _best_tree(sums, leaf_of_code, ridge, leaf[tree])
        for code in range(_CODES):
            factor_of_code[code] = np.exp(leaf[tree, leaf_of_code[choice[tree], code]])
    return choice, leaf


@njit(cache=True, nogil=True)
def _apply_tree(
    weight: np.ndarray,
    codes: np.ndarray,
    factor_of_code: np.ndarray,
    zone_starts: np.ndarray,
    predicted: np.ndarray,
) -> None:
    """Multiply the weights by the last tree's factors, and write the zones' sums to `predicted`."""
    for zone in range(len(predicted)):
        zone_weights = weight[zone_starts[zone] : zone_starts[zone + 1]]
        zone_codes = codes[zone_starts[zone] : zone_starts[zone + 1]]
        total = 0.0
        for i in range(len(zone_weights)):
            zone_weights[i] *= factor_of_code[zone_codes[i]]
            total += zone_weights[i]
        predicted[zone] = total + _TINY


@njit(cache=True, nogil=True)
def _answer(
    values: np.ndarray, column: np.ndarray, threshold: np.ndarray, codes: np.ndarray
) -> None:
    """Shift each cell's answers to one tree's questions into its code, and the old ones out."""
    for question in range(OFFERED - 1, -1, -1):
        asked = values[column[question]]
        limit = threshold[question]
        for i in range(len(codes)):
            answer = asked[i] > limit
            codes[i] = (codes[i] * 2 + answer) % _CODES


@njit(cache=True, nogil=True)
def _slopes(predicted: np.ndarray, count: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Give each zone's gradient and curvature for a unit of weight.

    They are the real and imaginary parts of one complex number, so that they add in one step.
    """
    zones = len(count)
    ratio_sums = np.zeros(zones)
    memberships = np.zeros(zones)
    for row in range(len(neighbours)):
        counted_nearby = 0.0
        predicted_nearby = 0.0
        for k in range(neighbours.shape[1]):
            counted_nearby += count[neighbours[row, k]]
            predicted_nearby += predicted[neighbours[row, k]]
        for k in range(neighbours.shape[1]):
            ratio_sums[neighbours[row, k]] += counted_nearby / predicted_nearby
            memberships[neighbours[row, k]] += 1

    slopes = np.zeros(zones, np.complex128)
    mean_curvature = _TINY
    for zone in range(zones):
        expected = predicted[zone] * ratio_sums[zone] / max(memberships[zone], 1)
        log_ratio = np.log((count[zone] + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT))
        trust = 1 / np.sqrt(1 + (log_ratio / _OUTLIER) ** 2)
        gradient = trust * (count[zone] - expected) / predicted[zone]
        curvature = trust * expected / predicted[zone]
        slopes[zone] = complex(gradient, curvature)
        mean_curvature += trust * expected / zones
    for zone in range(zones):
        slopes[zone] *= 1 / mean_curvature
    return slopes


@njit(cache=True, nogil=True)
def _sum_by_code(
    slopes: np.ndarray, weight: np.ndarray, codes: np.ndarray, zone_starts: np.ndarray
) -> np.ndarray:
    """Sum the gradients and curvatures of the cells that have each code, packed as in `_slopes`."""
    sums = np.zeros(_CODES, np.complex128)
    for zone in range(len(slopes)):
        zone_weights = weight[zone_starts[zone] : zone_starts[zone + 1]]
        zone_codes = codes[zone_starts[zone] : zone_starts[zone + 1]]
        gradient = slopes[zone].real
        curvature = slopes[zone].imag
        for i in range(len(zone_weights)):
            sums[zone_codes[i]] += complex(zone_weights[i] * gradient, zone_weights[i] * curvature)
    return sums


@njit(cache=True, nogil=True)
def _best_tree(sums: np.ndarray, leaf_of_code: np.ndarray, ridge: float, leaf: np.ndarray) -> int:
    """Find the choice of questions that gains most, and write its Newton steps to `leaf`.

    A leaf of gradient G and curvature H gains ``G^2 / (H + ridge)``, by the step
    ``G / (H + ridge)``.
    """
    best_choice = 0
    best_gain = -1.0
    for choice in range(len(leaf_of_code)):
        leaf_sums = np.zeros(_LEAVES, np.complex128)
        for code in range(len(sums)):
            leaf_sums[leaf_of_code[choice, code]] += sums[code]
        gain = 0.0
        for k in range(_LEAVES):
            gain += leaf_sums[k].real ** 2 / (leaf_sums[k].imag + ridge)
        if gain > best_gain * _CLEARLY_MORE:
            best_choice = choice
            best_gain = gain
            for k in range(_LEAVES):
                step = leaf_sums[k].real / (leaf_sums[k].imag + ridge)
                leaf[k] = _RATE * min(step, _LONGEST_STEP)
    return best_choice
