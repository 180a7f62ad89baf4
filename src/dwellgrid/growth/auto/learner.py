"""Boosted trees for two questions about a cell: will it grow, and by how much if it does?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.tiles import Engine

if TYPE_CHECKING:
    import xgboost

MOST_EXAMPLES = 10_000
"""Of each outcome, from each date."""
LEAST_EXAMPLES = 20


class Examples(NamedTuple):
    """Sampled sites: features, outcome (zero for none), and how many sites each stands for."""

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
    ) -> "Examples":
        """Sample among `rows` those with an outcome and those without apart, as the first are often rare."""
        random, weight = np.random.default_rng(seed), np.zeros(len(sites), np.float32)
        for group in (rows[outcome[rows] > 0], rows[outcome[rows] <= 0]):
            taken = random.choice(group, min(len(group), MOST_EXAMPLES), replace=False)
            weight[taken] = len(group) / max(len(taken), 1)
        rows = np.flatnonzero(weight)
        if not len(rows):
            return cls(np.empty((0, view.widths()[-1]), np.float32), outcome[rows], weight[rows])
        return cls(
            sites.take(rows).gather(engine, view.table, "Sampling").T, outcome[rows], weight[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    @property
    def enough(self) -> bool:
        return bool(min((self.outcome > 0).sum(), (self.outcome <= 0).sum()) >= LEAST_EXAMPLES)


@dataclass(frozen=True)
class Ensemble:
    """Models that each see the first so many features. Their mean is taken on the log scale."""

    members: tuple["xgboost.Booster", ...]

    def log_predict(self, features: np.ndarray) -> np.ndarray:
        parts = [
            model.inplace_predict(features[:, : model.num_features()]) for model in self.members
        ]
        return np.log(np.maximum(parts, 1e-9)).mean(axis=0)


def fit_chance(engine: Engine, examples: Examples, widths: Sequence[int], seed: int) -> Ensemble:
    """The chance that a cell has an outcome."""
    events = examples._replace(outcome=examples.outcome > 0)
    return _fit(
        engine, events, widths, 100, objective="binary:logistic", min_child_weight=5, seed=seed
    )


def fit_size(engine: Engine, examples: Examples, widths: Sequence[int], seed: int) -> Ensemble:
    """The mean outcome of the cells that have one."""
    events = Examples(*(column[examples.outcome > 0] for column in examples))
    return _fit(
        engine, events, widths, 60, objective="count:poisson", min_child_weight=20, seed=seed
    )


def _fit(
    engine: Engine, examples: Examples, widths: Sequence[int], rounds: int, **settings: object
) -> Ensemble:
    import xgboost

    settings |= {"max_depth": 4, "eta": 0.1, "max_bin": 64, "colsample_bynode": 0.5, "nthread": 1}

    def train(width: int) -> xgboost.Booster:
        data = xgboost.DMatrix(
            examples.features[:, :width], examples.outcome, weight=examples.weight, nthread=1
        )
        return xgboost.train(settings, data, rounds)

    return Ensemble(tuple(engine.local.map(train, widths)))
