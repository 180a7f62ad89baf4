"""Fit a model by its name."""

import importlib
from dataclasses import replace

from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Sample
from dwellgrid.models.simple import fit_area, fit_proportional

FEWEST_TO_FIT = 5

# Imported on demand, as each pulls in its own libraries. Each takes the method's name, the sample and the settings.
_LEARNERS = {
    "auto": "auto.model.fit_auto",
    "forest": "zone_means.fit_zone_means",
    "xgboost": "zone_means.fit_zone_means",
    "svr": "zone_means.fit_zone_means",
    "linear": "linear.fit_linear",
    "gwr": "linear.fit_linear",
    "mgwr": "linear.fit_linear",
    "local-forest": "local_forest.fit_local_forest",
}


def fit(method: str, sample: Sample, settings: Settings) -> Model:
    """With too little to learn from, a learner gives way to the prior or to area, and says so."""
    if method == "area":
        return fit_area(sample, settings)
    if method == "proportional":
        return fit_proportional(sample, settings)
    if lack := _lack(sample):
        simple = fit_proportional(sample, settings)
        return replace(simple, notes=(f"No model was learned, as {lack}.", *simple.notes))
    module, function = _LEARNERS[method].rsplit(".", 1)
    return getattr(importlib.import_module(f"dwellgrid.models.{module}"), function)(
        method, sample, settings
    )


def _lack(sample: Sample) -> str | None:
    if ((sample.count > 0) & (sample.area_km2 > 0)).sum() < FEWEST_TO_FIT:
        return f"fewer than {FEWEST_TO_FIT} zones have people"
    if not any(
        column.learn and sample.highest[k] > sample.lowest[k]
        for k, column in enumerate(sample.columns)
    ):
        return "no covariate varies within the zones"
    return None
