"""A local random forest: one forest of all the zones, blended with forests of each part of the map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from dwellgrid.errors import RecipeError
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.surfaces import Surfaces
from dwellgrid.models.zone_means import fit_zone_means

LOCAL_FOREST_DEFAULTS = {"local_share": 0.5, "n_estimators": 100}
MOST_PLACES = 32
_OVERLAP = 1.5  # A local forest counts up to this many times the distance of the nearest one.


@dataclass(frozen=True)
class LocalForest(Model):
    params: dict[str, Any]
    whole: Model
    local: tuple[Model, ...]
    shares: Surfaces

    def weights(self, cells: Cells) -> np.ndarray:
        local = np.zeros(len(cells))
        for forest, shares in zip(self.local, self.shares.at(cells), strict=True):
            if len(near := np.flatnonzero(shares)):
                local[near] += shares[near] * forest.weights(cells.take(near))
        return self.params["local_share"] * local + (
            1 - self.params["local_share"]
        ) * self.whole.weights(cells)

    def describe(self) -> dict[str, Any]:
        return {"method": "local-forest", "params": self.params, "local_forests": len(self.local)}


def fit_local_forest(method: str, sample: Sample, settings: Settings) -> LocalForest:
    sample = sample.subset(sample.area_km2 > 0)
    params = {**LOCAL_FOREST_DEFAULTS, "neighbours": max(len(sample) // 8, 50), **settings.params}
    learner = dict(params)
    share, neighbours = learner.pop("local_share"), learner.pop("neighbours")
    if not isinstance(share, int | float) or not 0 <= share <= 1:
        raise RecipeError(f"[model.params] `local_share` is {share!r}. Give a number from 0 to 1.")
    if not isinstance(neighbours, int) or neighbours < 5:
        raise RecipeError(
            f"[model.params] `neighbours` is {neighbours!r}. Give a count of zones, 5 or more."
        )
    settings = replace(settings, params=learner)
    # Each zone then teaches about three forests, so that neighbouring forests agree where they meet.
    places = _places(
        sample.centre_km, min(-(-3 * len(sample) // neighbours), MOST_PLACES), settings.seed
    )
    nearest = np.sort(cdist(places, sample.centre_km).argsort(kind="stable")[:, :neighbours])
    local = tuple(fit_zone_means("forest", sample.subset(zones), settings) for zones in nearest)
    shares = Surfaces.of(lambda nodes: _shares(cdist(nodes, places)), sample)
    return LocalForest(params, fit_zone_means("forest", sample, settings), local, shares)


def _places(centres: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Where the local forests stand: the middles of clusters of zones."""
    from scipy.cluster.vq import kmeans

    return kmeans(centres / (np.ptp(centres) or 1), count, iter=3, seed=seed)[0] * (
        np.ptp(centres) or 1
    )


def _shares(distances: np.ndarray) -> np.ndarray:
    """Each forest's share at each node. Shares sum to 1, and fade to 0 without a step."""
    reach = _OVERLAP * distances.min(axis=1, keepdims=True) + 1e-9
    weights = np.maximum(1 - (distances / reach) ** 2, 0) ** 2
    return weights / weights.sum(axis=1, keepdims=True)
