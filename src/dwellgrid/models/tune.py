"""`tune = true`: search a learner's settings as its paper does."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from dwellgrid.models.groups import FOLDS
from dwellgrid.models.methods import METHODS
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Sample
from dwellgrid.models.spec import MethodSpec, SearchSpace
from dwellgrid.models.zone_means import Scaling, ZoneMeans

# A search makes up to some hundreds of fits, so a larger census lends it a random part.
_MOST_ZONES = 5000
# Each fold then holds two zones or more.
_FEWEST_ZONES = 2 * FOLDS


def tuned(method: str, sample: Sample, settings: Settings) -> Settings:
    """Search a method's settings, by five folds or out of bag.

    Parameters
    ----------
    method : str
        A key of `METHODS`.
    sample : Sample
        The zones on which the settings are tried.
    settings : Settings
        The `params` that it gives are left as they are.

    Returns
    -------
    Settings
        The same, with the best of the other `params`. They are unchanged if the method has
        nothing to search, or the sample too few zones.
    """
    spec = METHODS[method]
    habitable = np.flatnonzero(sample.area_km2 > 0)
    if not spec.search or len(habitable) < _FEWEST_ZONES:
        return settings
    shuffled = np.random.default_rng(settings.seed).permutation(habitable)
    sample = sample.subset(np.sort(shuffled[:_MOST_ZONES]))
    covariates = len(Scaling.of(sample).columns)
    if not covariates:
        return settings
    for space in spec.search:
        choices = _choices(space, settings, covariates)
        settings = replace(settings, params=_best(choices, spec, sample, settings))
    return settings


def _choices(space: SearchSpace, settings: Settings, covariates: int) -> list[dict[str, Any]]:
    """Every combination of the values of those `params` that are not yet given."""
    free = {}
    for name, values in space.items():
        if name not in settings.params:
            free[name] = values(covariates) if callable(values) else values
    combinations = product(*free.values())
    return [{**settings.params, **dict(zip(free, each, strict=True))} for each in combinations]


def _best(
    choices: list[dict[str, Any]], spec: MethodSpec, sample: Sample, settings: Settings
) -> dict[str, Any]:
    """The choice of `params` with the least error; the first, in a tie."""
    if len(choices) == 1:
        return choices[0]
    measure = _error_out_of_bag if spec.searches_out_of_bag else _error_by_folds

    def error(params: dict[str, Any]) -> float:
        return measure(spec, sample, replace(settings, params=params, workers=1))

    with ThreadPoolExecutor(settings.workers) as pool:
        errors = list(pool.map(error, choices))
    return choices[int(np.argmin(errors))]


def _error_by_folds(spec: MethodSpec, sample: Sample, settings: Settings) -> float:
    """The sum of squared errors of log density."""
    fold = np.random.default_rng(settings.seed).permutation(len(sample)) % FOLDS
    errors = sample.log_density
    for number in range(FOLDS):
        held = fold == number
        model = spec.fit(sample.subset(~held), settings)
        errors[held] -= model.zone_log_density(sample.subset(held))
    return float(errors @ errors)


def _error_out_of_bag(spec: MethodSpec, sample: Sample, settings: Settings) -> float:
    """Minus the R2 of log density, with each zone predicted by the trees that did not draw it."""
    model = spec.fit(sample, replace(settings, params={**settings.params, "oob_score": True}))
    assert isinstance(model, ZoneMeans)
    return -model.learner.oob_score_
