"""Merge neighbouring zones and split them again: the test that a census can set for a map within its zones."""

import numpy as np

FOLDS = 5


def nearby_groups(centre_km: np.ndarray, size: int) -> np.ndarray:
    """Label compact groups of `size` zones or a few more, by halving the zones along their longer side."""
    labels = np.zeros(len(centre_km), np.int64)
    parts, label = [np.arange(len(centre_km))], 0
    while parts:
        zones = parts.pop()
        if (groups := len(zones) // size) < 2:
            labels[zones], label = label, label + 1
            continue
        places = centre_km[zones]
        zones = zones[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
        half = groups // 2 * len(zones) // groups
        parts += [zones[half:], zones[:half]]
    return labels


def held_out_groups(centre_km: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each zone a group of neighbours, and the fold in which that whole group is held out."""
    group = nearby_groups(centre_km, 2 if len(centre_km) < 3 * FOLDS else 3)
    return group, np.random.default_rng(seed).permutation(group.max() + 1)[group] % FOLDS


def split_groups(count: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Divide each group's people among its zones in proportion to `predicted`, or evenly where that is all zero."""
    predicted = np.where(np.bincount(group, predicted)[group] > 0, predicted, 1)
    return np.bincount(group, count)[group] * predicted / np.bincount(group, predicted)[group]


def misplaced(count: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> float:
    """The relative mean absolute error of that split."""
    return float(
        np.abs(split_groups(count, predicted, group) - count).sum() / max(count.sum(), 1e-300)
    )


def effective_zones(count: np.ndarray) -> float:
    """How many equal zones would tell as much: the perplexity of the counts. Empty zones add nothing."""
    shares = count[count > 0] / count.sum()
    return float(np.exp(-shares @ np.log(shares)))
