"""A local random forest: one forest of all the zones, blended with forests of parts of the map."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist

from dwellgrid.errors import RecipeError
from dwellgrid.models.forest import fit_forest
from dwellgrid.models.methods import FOREST
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec
from dwellgrid.models.surfaces import Surfaces

# By default a local forest learns from an eighth of the zones, and at least 50. Both are empirical.
_PARTS_OF_THE_ZONES = 8
_LEAST_DEFAULT_NEIGHBOURS = 50
# A recipe may ask for as few as any learner is fitted to.
_FEWEST_NEIGHBOURS = 5
# Each zone teaches about so many forests, so that neighbouring forests agree where they meet.
_FORESTS_A_ZONE = 3
# This bounds the time and the memory of a fit, as each place costs a forest.
_MOST_PLACES = 32
# The places need only be well spread, so k-means is started few times.
_KMEANS_STARTS = 3
# A local forest counts up to this many times the distance of the nearest one. It is empirical.
_OVERLAP = 1.5
# A node that lies right on a forest's place still needs a reach to divide by.
_LEAST_REACH_KM = 1e-9


@dataclass(frozen=True)
class LocalForest(Model):
    """A blend of one global forest and the local ones near each cell.

    Attributes
    ----------
    method : str
        The name of its method.
    params : dict
        Its settings, with the defaults. `local_share` is the local forests' share of a weight.
    whole : Model
        The forest of all the zones.
    local : tuple of Model
        The forests of the zones around each of some places.
    shares : Surfaces
        Each local forest's share over the map. They sum to 1.
    """

    method: str
    params: dict[str, Any]
    whole: Model
    local: tuple[Model, ...]
    shares: Surfaces

    def weights(self, cells: Cells) -> np.ndarray:
        """Blend the forests' weights.

        Parameters
        ----------
        cells : Cells
            Any habitable cells of the grid that the model was fitted on.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        local = np.zeros(len(cells))
        for forest, shares in zip(self.local, self.shares.at(cells), strict=True):
            near = np.flatnonzero(shares)
            if len(near):
                local[near] += shares[near] * forest.weights(cells.take(near))
        local_share = self.params["local_share"]
        return local_share * local + (1 - local_share) * self.whole.weights(cells)

    def describe(self) -> dict[str, Any]:
        """Give the settings, and the number of local forests."""
        return {"method": self.method, "params": self.params, "local_forests": len(self.local)}


def fit_local_forest(spec: MethodSpec, sample: Sample, settings: Settings) -> LocalForest:
    """Fit a forest to all the zones, and one to the zones nearest to each of some places.

    Parameters
    ----------
    spec : MethodSpec
        The method's name and defaults.
    sample : Sample
        The zones to learn from.
    settings : Settings
        The seed, and `params`: `local_share`, `neighbours`, and those of a forest.

    Returns
    -------
    LocalForest
        The fitted model.
    """
    sample = sample.subset(sample.area_km2 > 0)
    default_neighbours = max(len(sample) // _PARTS_OF_THE_ZONES, _LEAST_DEFAULT_NEIGHBOURS)
    params = {**spec.defaults, "neighbours": default_neighbours, **settings.params}
    forest_params = dict(params)
    local_share = forest_params.pop("local_share")
    neighbours = forest_params.pop("neighbours")
    _check_params(local_share, neighbours)
    settings = replace(settings, params=forest_params)

    forests = min(math.ceil(_FORESTS_A_ZONE * len(sample) / neighbours), _MOST_PLACES)
    places_km = _places_km(sample.centre_km, forests, settings.seed)
    by_distance = cdist(places_km, sample.centre_km).argsort(kind="stable")
    nearest = np.sort(by_distance[:, :neighbours])
    local = tuple(fit_forest(FOREST, sample.subset(zones), settings) for zones in nearest)
    shares = Surfaces.of(lambda nodes_km: _shares(cdist(nodes_km, places_km)), sample)
    whole = fit_forest(FOREST, sample, settings)
    return LocalForest(spec.name, params, whole, local, shares)


def _check_params(local_share: Any, neighbours: Any) -> None:
    if not isinstance(local_share, int | float) or not 0 <= local_share <= 1:
        raise RecipeError(
            f"[model.params] `local_share` is {local_share!r}. Give a number from 0 to 1."
        )
    if not isinstance(neighbours, int) or neighbours < _FEWEST_NEIGHBOURS:
        raise RecipeError(
            f"[model.params] `neighbours` is {neighbours!r}. "
            f"Give a count of zones, {_FEWEST_NEIGHBOURS} or more."
        )


def _places_km(centre_km: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Where the local forests stand: the middles of clusters of zones."""
    span_km = np.ptp(centre_km) or 1
    middles, _ = kmeans(centre_km / span_km, count, iter=_KMEANS_STARTS, seed=seed)
    return middles * span_km


def _shares(distances_km: np.ndarray) -> np.ndarray:
    """Each forest's share at each node. Shares sum to 1, and fade to 0 without a step."""
    reach_km = _OVERLAP * distances_km.min(axis=1, keepdims=True) + _LEAST_REACH_KM
    weights = np.maximum(1 - (distances_km / reach_km) ** 2, 0) ** 2
    return weights / weights.sum(axis=1, keepdims=True)
