"""Test a model on its own census: predict zones whose counts it was not given, and split merged ones by that."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dwellgrid.evaluate.metrics import metrics, on_counts_and_density
from dwellgrid.evaluate.splits import in_words, split_zones
from dwellgrid.models import methods
from dwellgrid.models.auto.model import AutoModel
from dwellgrid.models.fitting import FittedModel
from dwellgrid.models.forest import Forest
from dwellgrid.models.groups import split_groups
from dwellgrid.models.model import Model
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.tune import tuned

_ENOUGH_ZONES = (
    100  # A slow method is refitted only until it has been tested on so many, unless `split` asks.
)
_BAGGED_TREES = 150  # About a third of them have not seen any one zone.


@dataclass(frozen=True)
class HeldOut:
    """Some of a census's zones, each predicted by a model that had not seen its count."""

    zones: np.ndarray
    counted: np.ndarray
    group: np.ndarray
    predicted: np.ndarray  # The sum of the zone's weights, on a scale that all the folds share.
    how: str
    kind: str = "held-out"
    direct: dict[str, Any] | None = None

    def split(self, weight: np.ndarray | None = None) -> np.ndarray:
        """Divide each group's people among its zones, by the model or by any other weight."""
        return split_groups(self.counted, self.predicted if weight is None else weight, self.group)

    def regrouped(self, group: np.ndarray) -> Self:
        """Merge the zones in another way. One that is alone in its group, or in none, tests nothing and is dropped."""
        kept = (group >= 0) & (np.bincount(group + 1, minlength=1)[group + 1] > 1)
        zones, counted, predicted = self.zones[kept], self.counted[kept], self.predicted[kept]
        return replace(self, zones=zones, counted=counted, predicted=predicted, group=group[kept])


def hold_out(fit: FittedModel, thorough: bool = False) -> HeldOut:
    """Use what the fit has already held out, where it has. With `thorough`, every method gets the very same folds."""
    split, model = fit.section.split, fit.model
    tune = fit.settings.params != fit.section.params  # Whether a search has chosen anything.
    zones = np.unique(fit.sample.zone)
    sample = fit.sample.subset(zones)
    if len(zones) < 2:
        return HeldOut(zones[:0], np.empty(0), zones[:0], np.empty(0), "")
    if split is None and isinstance(model, AutoModel):
        group, fold, predicted = (each[zones] for each in model.held_out)
        return HeldOut(zones, sample.count, group, predicted, in_words(split, fold))
    group, fold = split_zones(sample.centre_km, split, fit.settings.seed)
    if split is None and not thorough:
        if not tune and (bagged := _out_of_bag(fit, sample, zones)) is not None:
            by_means = _direct("out-of-bag", sample, bagged[1])
            return HeldOut(
                zones,
                sample.count,
                group,
                bagged[0],
                "predicted out of bag",
                "out-of-bag",
                by_means,
            )
        if methods.METHODS[fit.section.method].slow or tune:
            fold = np.where(
                fold <= np.searchsorted(np.bincount(fold).cumsum(), _ENOUGH_ZONES), fold, -1
            )
    retune, held = tune and split in (None, "holdout"), fold >= 0
    predicted, as_published = _refitted(fit, sample, fold, retune)[:, held]
    how = in_words(split, fold) + (", though the tuning saw them" if tune and not retune else "")
    direct = None if split is None else _direct(split, sample.subset(held), as_published)
    return HeldOut(zones[held], sample.count[held], group[held], predicted, how, direct=direct)


def _refitted(fit: FittedModel, sample: Sample, fold: np.ndarray, retune: bool) -> np.ndarray:
    """Each held-out zone's sum of weights, and its people as the method's paper would predict them."""
    method, settings = fit.section.method, replace(fit.settings, workers=1)

    def predict(number: int) -> np.ndarray:
        seen, unseen = sample.subset(fold != number), sample.subset(fold == number)
        chosen = (
            tuned(method, seen, replace(settings, params=fit.section.params))
            if retune
            else settings
        )
        model = methods.fit(method, seen, chosen)
        summed = unseen.totals(np.fmax(model.weights(unseen.cells), 0))
        by_means = from_means(model, sample)
        as_published = (
            by_means[fold == number] if methods.METHODS[model.method].from_zone_means else summed
        )
        # A model that lacks a crowded zone predicts fewer people everywhere, which a map's rescaling would undo.
        return np.array([summed / (np.nansum(by_means.clip(0)) or 1), as_published])

    predicted = np.zeros((2, len(sample)))
    with ThreadPoolExecutor(fit.settings.workers) as pool:
        for number, found in enumerate(pool.map(predict, range(fold.max() + 1))):
            predicted[:, fold == number] = found
    return predicted


def mean_cells(sample: Sample) -> Cells:
    """One cell for each zone, at its middle and with its mean values."""
    area_km2 = sample.totals(sample.cells.area_km2) / sample.totals(np.ones(len(sample.cells)))
    return Cells(np.ascontiguousarray(sample.means.T, np.float32), area_km2, *sample.centre_km.T)


def from_means(model: Model, sample: Sample) -> np.ndarray:
    """Each zone's people, were all its cells like its mean one."""
    cells = mean_cells(sample)
    return model.weights(cells) / cells.area_km2 * sample.area_km2


def _out_of_bag(fit: FittedModel, sample: Sample, zones: np.ndarray) -> np.ndarray | None:
    """As `_refitted`, from the trees of a forest that did not draw the zone; None for any other model."""
    model = fit.model
    if not (isinstance(model, Forest) and model.learner.bootstrap):
        return None
    learned_from = np.flatnonzero(fit.sample.area_km2 > 0)
    draws = model.learner.estimators_samples_[:_BAGGED_TREES]
    unseen = np.array([~np.isin(zones, learned_from[drawn]) for drawn in draws])
    if not unseen.any(axis=0).all():
        return None
    table = np.ascontiguousarray(model.scaling(np.hstack([sample.cells.values, sample.means.T])))
    zone, sums = np.append(sample.zone, np.arange(len(sample))), np.zeros(len(table))
    for tree, own in zip(model.learner.estimators_, unseen, strict=False):
        rows = np.flatnonzero(own[zone])
        sums[rows] += tree.predict(table.take(rows, axis=0), check_input=False)
    by_cell, by_zone = np.split(np.expm1(sums / unseen.sum(axis=0)[zone]), [len(sample.cells)])
    return np.array([sample.totals(by_cell * sample.cells.area_km2), by_zone * sample.area_km2])


def _direct(split: str, sample: Sample, predicted: np.ndarray) -> dict[str, Any]:
    """The papers' test: held-out zones against their counts, with no rescaling, over their habitable area."""
    logs = metrics(np.log1p(sample.count / sample.area_km2), np.log1p(predicted / sample.area_km2))
    return {
        "split": split,
        **on_counts_and_density(sample.count, predicted, sample.area_km2)._asdict(),
        "log_density": logs,
    }
