"""`tune = true`: search a learner's settings as its paper does. Those that the recipe gives are left as they are."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from dwellgrid.models.groups import FOLDS
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Sample
from dwellgrid.models.zone_means import Scaling, fit_zone_means

SearchSpace = dict[str, list[Any]]

GRIDS: dict[str, SearchSpace] = {
    "xgboost": {
        "n_estimators": [60, 120, 240],
        "learning_rate": [0.05, 0.1],
        "max_depth": [3, 5, 7],
        "subsample": [0.7, 1.0],
    },
    "svr": {"C": [1.0, 10.0, 100.0], "epsilon": [0.05, 0.1, 0.2], "gamma": ["scale", 0.1, 1.0]},
}
FOREST_TREES = [200, 400, 600, 800]
MOST_ZONES = 5000
_FEWEST_ZONES = 2 * FOLDS
_MOST_FEATURE_COUNTS = 8


def tuned(method: str, sample: Sample, settings: Settings) -> Settings:
    """Search a grid by five folds, or a forest's two settings out of bag. Other methods have nothing to search."""
    zones = np.random.default_rng(settings.seed).permutation(np.flatnonzero(sample.area_km2 > 0))
    if method not in ("forest", *GRIDS) or len(zones) < _FEWEST_ZONES:
        return settings
    sample = sample.subset(np.sort(zones[:MOST_ZONES]))
    if not (covariates := len(Scaling.of(sample).columns)):
        return settings
    if method in GRIDS:
        return _best(GRIDS[method], settings, lambda tried: _error_by_folds(method, sample, tried))
    features = (
        np.unique(np.geomspace(1, covariates, _MOST_FEATURE_COUNTS).round()).astype(int).tolist()
    )
    for grid in ({"max_features": features}, {"n_estimators": FOREST_TREES}):
        settings = _best(grid, settings, lambda tried: _error_out_of_bag(sample, tried))
    return settings


def _best(grid: SearchSpace, settings: Settings, error: Callable[[Settings], float]) -> Settings:
    free = {name: values for name, values in grid.items() if name not in settings.params}
    choices = [
        {**settings.params, **dict(zip(free, values, strict=True))}
        for values in product(*free.values())
    ]
    if len(choices) == 1:
        return replace(settings, params=choices[0])
    with ThreadPoolExecutor(settings.workers) as pool:
        errors = list(
            pool.map(lambda params: error(replace(settings, params=params, workers=1)), choices)
        )
    return replace(settings, params=choices[int(np.argmin(errors))])


def _error_by_folds(method: str, sample: Sample, settings: Settings) -> float:
    """The sum of squared errors of log density."""
    fold = np.random.default_rng(settings.seed).permutation(len(sample)) % FOLDS
    errors = np.log1p(sample.count / sample.area_km2)
    for number in range(FOLDS):
        model = fit_zone_means(method, sample.subset(fold != number), settings)
        errors[fold == number] -= model.learner.predict(
            model.scaling(sample.means[fold == number].T)
        )
    return float(errors @ errors)


def _error_out_of_bag(sample: Sample, settings: Settings) -> float:
    settings = replace(settings, params={**settings.params, "oob_score": True})
    return -fit_zone_means("forest", sample, settings).learner.oob_score_
