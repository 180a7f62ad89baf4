"""Boosted trees that learn whether a cell grows, and by how much if it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.growth.auto.shallow import ShallowTrees
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.tiles import Engine

# At most this many sites with an outcome, and as many without, are sampled from each date, so that
# the time to fit does not follow the size of the city.
_MOST_EXAMPLES = 10_000
# With fewer examples of either kind, nothing is learned. The number is a rule of thumb.
_LEAST_EXAMPLES = 20

# A prediction is raised to this, so that its logarithm is finite.
_LEAST_PREDICTION = 1e-9

# The trees are few and shallow, as the examples can be few. These settings and rounds are
# empirical, with no recorded derivation. Each model has one thread, as they are fitted in parallel.
_TREE_SETTINGS = {"max_depth": 4, "eta": 0.1, "max_bin": 64, "colsample_bynode": 0.5, "nthread": 1}
_CHANCE_SETTINGS = {"objective": "binary:logistic", "min_child_weight": 5}
_CHANCE_ROUNDS = 100
_SIZE_SETTINGS = {"objective": "count:poisson", "min_child_weight": 20}
_SIZE_ROUNDS = 60
# Few cells turn urban in a period, and deeper trees learn the places in which they happened to.
_SHALLOW_SETTINGS = {"max_depth": 2}
_SHALLOW_ROUNDS = 60


class SiteSample(NamedTuple):
    """A sample of sites to learn from.

    Attributes
    ----------
    features : numpy.ndarray
        A row for each sampled site, and a column for each feature.
    outcome : numpy.ndarray
        What was built on each, in metres of height or as 1. It is zero where nothing was.
    weight : numpy.ndarray
        How many sites each stands for.
    """

    features: np.ndarray
    outcome: np.ndarray
    weight: np.ndarray

    @classmethod
    def drawn(
        cls,
        engine: Engine,
        view: CityView,
        sites: Sites,
        rows: np.ndarray,
        outcome: np.ndarray,
        seed: int,
    ) -> "SiteSample":
        """Sample the sites with an outcome apart from those without, as the first are often rare.

        Parameters
        ----------
        engine : Engine
            Computes the features, tile by tile.
        view : CityView
            The city that the features describe.
        sites : Sites
            The table of cells that can change.
        rows : numpy.ndarray
            The rows of that table to sample from.
        outcome : numpy.ndarray
            What was built on every site of the table, or zero.
        seed : int
            Decides which sites are drawn.

        Returns
        -------
        SiteSample
            The sampled sites, in the table's order.
        """
        random = np.random.default_rng(seed)
        weight = np.zeros(len(sites), np.float32)
        with_outcome = rows[outcome[rows] > 0]
        without_outcome = rows[outcome[rows] <= 0]
        for group in (with_outcome, without_outcome):
            taken = random.choice(group, min(len(group), _MOST_EXAMPLES), replace=False)
            weight[taken] = len(group) / max(len(taken), 1)

        sampled = np.flatnonzero(weight)
        if len(sampled):
            features = sites.take(sampled).gather(engine, view.table, "Sampling").T
        else:
            features = np.empty((0, view.widths().with_trend), np.float32)
        return cls(features, outcome[sampled], weight[sampled])

    @classmethod
    def joined(cls, parts: Sequence["SiteSample"]) -> "SiteSample":
        """Pool several samples.

        Parameters
        ----------
        parts : sequence of SiteSample
            At least one sample. All have the same features.

        Returns
        -------
        SiteSample
            Their sites, one sample after another.
        """
        return cls(
            features=np.concatenate([part.features for part in parts]),
            outcome=np.concatenate([part.outcome for part in parts]),
            weight=np.concatenate([part.weight for part in parts]),
        )

    @property
    def enough(self) -> bool:
        """Whether there are enough sites to learn from, both with an outcome and without."""
        with_outcome = (self.outcome > 0).sum()
        without_outcome = (self.outcome <= 0).sum()
        return bool(min(with_outcome, without_outcome) >= _LEAST_EXAMPLES)


@dataclass(frozen=True)
class Ensemble:
    """Models of one quantity, whose mean is taken on the log scale.

    Attributes
    ----------
    members : tuple of ShallowTrees
        The models, each of which sees only the first so many features.
    """

    members: tuple[ShallowTrees, ...]

    def log_predict(self, features: np.ndarray) -> np.ndarray:
        """Predict the quantity's logarithm.

        Parameters
        ----------
        features : numpy.ndarray
            A row for each feature, and a column for each cell.

        Returns
        -------
        numpy.ndarray
            For each cell, the mean of the logarithms of the members' predictions.
        """
        predictions = [member.predict(features) for member in self.members]
        return np.log(np.maximum(predictions, _LEAST_PREDICTION)).mean(axis=0)


def fit_chance(
    engine: Engine, examples: SiteSample, widths: Sequence[int], seed: int, *, shallow: bool = False
) -> Ensemble:
    """Learn the chance that a cell has an outcome.

    Parameters
    ----------
    engine : Engine
        Fits the members side by side.
    examples : SiteSample
        Sites with an outcome and without.
    widths : sequence of int
        For each member of the ensemble, how many of the first features it sees.
    seed : int
        Decides which features each split may use.
    shallow : bool
        Whether the trees are to be fewer and shallower than usual.

    Returns
    -------
    Ensemble
        Models of a chance from 0 to 1.
    """
    labelled = examples._replace(outcome=examples.outcome > 0)
    settings = _CHANCE_SETTINGS | {"seed": seed}
    if shallow:
        return _fit(engine, labelled, widths, settings | _SHALLOW_SETTINGS, _SHALLOW_ROUNDS)
    return _fit(engine, labelled, widths, settings, _CHANCE_ROUNDS)


def fit_size(engine: Engine, examples: SiteSample, widths: Sequence[int], seed: int) -> Ensemble:
    """Learn the mean outcome of the cells that have one.

    Parameters
    ----------
    engine : Engine
        Fits the members side by side.
    examples : SiteSample
        Sites, of which those without an outcome are left out.
    widths : sequence of int
        For each member of the ensemble, how many of the first features it sees.
    seed : int
        Decides which features each split may use.

    Returns
    -------
    Ensemble
        Models of a size, in the outcome's unit.
    """
    built = examples.outcome > 0
    sized = SiteSample(examples.features[built], examples.outcome[built], examples.weight[built])
    return _fit(engine, sized, widths, _SIZE_SETTINGS | {"seed": seed}, _SIZE_ROUNDS)


def _fit(
    engine: Engine,
    examples: SiteSample,
    widths: Sequence[int],
    settings: dict[str, object],
    rounds: int,
) -> Ensemble:
    """Fit one model for each width, with XGBoost's `settings` beside those that all share."""
    import xgboost

    all_settings = {**_TREE_SETTINGS, **settings}

    def fit_member(width: int) -> ShallowTrees:
        seen = examples.features[:, :width]
        data = xgboost.DMatrix(seen, examples.outcome, weight=examples.weight, nthread=1)
        return ShallowTrees.of(xgboost.train(all_settings, data, rounds))

    return Ensemble(tuple(engine.local.map(fit_member, widths)))
