"""Learn trees that correct the start, on a thinned sample of cells."""

import numpy as np
from scipy.spatial import KDTree

from dwellgrid.kernels.boost import OFFERED, boost_sums
from dwellgrid.kernels.symmetric import SymmetricTrees
from dwellgrid.models.groups import effective_zones
from dwellgrid.models.sample import Sample

_NEIGHBOURS = 6
_THRESHOLDS = 32
_MANY_ZONES = (
    2000  # Past so many, more cells are used: too few a zone would blur what the zones teach.
)
_RIDGE_ZONES = 0.5  # A leaf with fewer zones' worth of people is held back, or rare cells would soak up residuals.
_UNRELATED = (
    0.1  # The odds of asking about a layer unrelated to the start, against 1.1 for the start's own.
)
_BY_AREA = 0.35  # Cells matter mostly by their people, and by this much for their area: the start may be wrong.


def learn_trees(
    sample: Sample, start_per_km2: np.ndarray, trees: int, cells: int, seed: int
) -> SymmetricTrees:
    """Fit the log of a factor on `start_per_km2`, which is given for the sampled cells; use about `cells` of them."""
    area = sample.weight * sample.cells.area_km2
    people, random = area * start_per_km2, np.random.default_rng(seed)
    kept, chance = _thin(sample, area, people, cells / min(len(sample), _MANY_ZONES), random)
    values, zone = sample.cells.values[:, kept], sample.zone[kept]
    area, weight = area[kept] / chance, people[kept] / chance
    weight *= (np.bincount(sample.zone, people) / np.bincount(zone, weight))[zone]
    mass = _BY_AREA * area / area.sum() + (1 - _BY_AREA) * weight / weight.sum()
    learn = [k for k, column in enumerate(sample.columns) if column.learn]
    log_start = np.log(start_per_km2[kept])
    within = log_start - (np.bincount(zone, mass * log_start) / np.bincount(zone, mass))[zone]
    questions = _draw_questions(values, learn, mass, within, trees, random)
    ranks = list(range(1, min(_NEIGHBOURS, len(sample)) + 1))
    neighbours = KDTree(sample.centre_km).query(sample.centre_km, ranks)[1]
    ridge = _RIDGE_ZONES / effective_zones(sample.count)
    return boost_sums(values, zone, weight, sample.count, neighbours, *questions, ridge)


def _thin(
    sample: Sample,
    area: np.ndarray,
    people: np.ndarray,
    per_zone: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Take cells at even steps through each zone's range of densities, and give each one's chance of being taken."""
    zone = sample.zone
    share = (
        _BY_AREA * area / np.bincount(zone, area)[zone]
        + (1 - _BY_AREA) * people / np.bincount(zone, people)[zone]
    )
    chance = np.minimum(per_zone * share, 1)
    density = np.log(people / area)
    order = np.argsort(zone + (density - density.min()) / (np.ptp(density) + 1), kind="stable")
    steps = np.floor(np.cumsum(chance[order]) + random.random())
    kept = order[(np.diff(steps, prepend=0) > 0) | (chance[order] == 1)]
    return kept, chance[kept]


def _draw_questions(
    values: np.ndarray,
    learn: list[int],
    mass: np.ndarray,
    start: np.ndarray,
    trees: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Questions drawn at random make a smooth sum of trees, where the best of all questions would fit the zones' noise.

    A few sums cannot tell a useless layer from a useful one. But a layer that goes with the start from cell to cell
    says something of where people live, so it is asked about more often.
    """
    options = [_thresholds(values[k], mass) for k in learn]
    ties = [
        _correlation_ratio(np.searchsorted(options[i], values[k]), start, mass)
        for i, k in enumerate(learn)
    ]
    odds = (_UNRELATED + np.array(ties)) * [1 if len(each) > 1 else 1e-9 for each in options]
    drawn = random.choice(len(learn), (trees, OFFERED), p=odds / odds.sum())
    threshold = np.zeros(drawn.shape, np.float32)
    for i, each in enumerate(options):  # Nothing lies above the last threshold.
        threshold[drawn == i] = random.choice(each[: max(len(each) - 1, 1)], (drawn == i).sum())
    return np.array(learn)[drawn], threshold


def _correlation_ratio(bins: np.ndarray, centred: np.ndarray, mass: np.ndarray) -> float:
    explained = (np.bincount(bins, mass * centred) ** 2 / (np.bincount(bins, mass) + 1e-300)).sum()
    return float(np.sqrt(explained / ((mass * centred**2).sum() + 1e-9)))


def _thresholds(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The least value, which is often a zero that much of the land shares, then quantiles of the rest up to the top."""
    order = np.argsort(values, kind="stable")
    below = np.cumsum(np.where(values[order] > values.min(), mass[order], 0))
    return np.unique(
        values[order[np.searchsorted(below, np.linspace(0, below[-1], _THRESHOLDS + 1))]]
    )
