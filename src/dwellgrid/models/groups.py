"""Merge neighbouring zones and split them again: a census's test of a map within its zones."""

import numpy as np

from dwellgrid.models.sample import LEAST_DIVISOR

# The usual number for cross-validation: each fit sees four fifths of the zones.
FOLDS = 5
# Small groups test a map near the scale of its zones. Three is empirical (docs/methods/auto.md),
# and a census too small to give each fold a group of three is merged in pairs.
_ZONES_A_GROUP = 3
# A zone is compared with so many nearest zones, itself among them. A regional trend is then not
# blamed on whichever layer shares it. The number is empirical.
_NEIGHBOURS = 5


def nearby_groups(centre_km: np.ndarray, size: int) -> np.ndarray:
    """Make compact groups, by halving the zones along their longer side again and again.

    Parameters
    ----------
    centre_km : numpy.ndarray
        (zones, 2): the zones' middles.
    size : int
        The zones in a group. Some have a few more.

    Returns
    -------
    numpy.ndarray
        Each zone's group, from 0.

    Examples
    --------
    >>> nearby_groups(np.array([[0.0, 0], [9, 0], [1, 0], [8, 0]]), 2)
    array([0, 1, 0, 1])
    """
    labels = np.zeros(len(centre_km), np.int64)
    next_label = 0
    parts = [np.arange(len(centre_km))]
    while parts:
        zones = parts.pop()
        groups = len(zones) // size
        if groups < 2:
            labels[zones] = next_label
            next_label += 1
            continue
        places_km = centre_km[zones]
        longer_axis = np.ptp(places_km, axis=0).argmax()
        zones = zones[np.argsort(places_km[:, longer_axis], kind="stable")]
        half = groups // 2 * len(zones) // groups
        parts += [zones[half:], zones[:half]]
    return labels


def nearest_zones(centre_km: np.ndarray) -> np.ndarray:
    """Find each zone's neighbourhood.

    Parameters
    ----------
    centre_km : numpy.ndarray
        (zones, 2): the zones' middles.

    Returns
    -------
    numpy.ndarray
        (zones, neighbours): the indices of the zones nearest to each, with its own among them.
    """
    from scipy.spatial import KDTree

    ranks = list(range(1, min(_NEIGHBOURS, len(centre_km)) + 1))
    _, nearest = KDTree(centre_km).query(centre_km, ranks)
    return nearest


def held_out_groups(centre_km: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge neighbouring zones, and deal the groups into folds.

    Parameters
    ----------
    centre_km : numpy.ndarray
        (zones, 2): the zones' middles.
    seed : int
        The seed of the deal.

    Returns
    -------
    group, fold : numpy.ndarray
        Each zone's group, and the fold in which that whole group is held out.
    """
    size = 2 if len(centre_km) < _ZONES_A_GROUP * FOLDS else _ZONES_A_GROUP
    group = nearby_groups(centre_km, size)
    turn = np.random.default_rng(seed).permutation(group.max() + 1)
    return group, turn[group] % FOLDS


def split_groups(count: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Divide each group's people among its zones.

    Parameters
    ----------
    count : numpy.ndarray
        Each zone's people, of which only the groups' totals are used.
    predicted : numpy.ndarray
        Each zone's weight. A group in which it is all zero is divided evenly.
    group : numpy.ndarray
        Each zone's group.

    Returns
    -------
    numpy.ndarray
        The people that each zone is given.

    Examples
    --------
    >>> split_groups(np.array([10.0, 30.0]), np.array([3.0, 1.0]), np.array([0, 0]))
    array([30., 10.])
    """
    has_weight = np.bincount(group, predicted)[group] > 0
    weight = np.where(has_weight, predicted, 1)
    return np.bincount(group, count)[group] * weight / np.bincount(group, weight)[group]


def misplaced(count: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> float:
    """Measure how badly a weight splits groups of zones.

    Parameters
    ----------
    count : numpy.ndarray
        Each zone's people.
    predicted : numpy.ndarray
        Each zone's weight.
    group : numpy.ndarray
        Each zone's group.

    Returns
    -------
    float
        The sum of the absolute errors of `split_groups`, over all the people.
    """
    errors = split_groups(count, predicted, group) - count
    return float(np.abs(errors).sum() / max(count.sum(), LEAST_DIVISOR))


def effective_zones(count: np.ndarray) -> float:
    """Say how many equal zones would tell as much as some unequal ones.

    Parameters
    ----------
    count : numpy.ndarray
        Each zone's people. Empty zones add nothing.

    Returns
    -------
    float
        The perplexity of the counts: the exponential of their entropy.

    Examples
    --------
    >>> round(effective_zones(np.array([50.0, 50.0, 0.0])), 6)
    2.0
    """
    shares = count[count > 0] / count.sum()
    return float(np.exp(-shares @ np.log(shares)))


def of_median_person(values: np.ndarray, count: np.ndarray) -> float:
    """Give the median of some zones' values, weighted by their people.

    Parameters
    ----------
    values : numpy.ndarray
        Each zone's value.
    count : numpy.ndarray
        Each zone's people, of whom there must be some.

    Returns
    -------
    float
        The value of the zone that the median person lives in.

    Examples
    --------
    >>> of_median_person(np.array([1.0, 2.0, 3.0]), np.array([10.0, 10.0, 500.0]))
    3.0
    """
    return float(np.quantile(values, 0.5, weights=count, method="inverted_cdf"))
