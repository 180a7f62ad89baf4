"""Test a model on its own census.

Zones are predicted by models that were not given their counts, and groups of merged zones are then
split again by those predictions.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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
from dwellgrid.summary.errors import DirectRecord

# A slow method is refitted only until it has been tested on so many zones, unless `split` asks.
_ENOUGH_ZONES = 100
# Only so many of a forest's trees are asked. About a third of them have not seen any one zone.
_BAGGED_TREES = 150


@dataclass(frozen=True)
class HeldOut:
    """Some of a census's zones, each predicted by a model that had not seen its count.

    Attributes
    ----------
    zones : numpy.ndarray
        Their indices in the census.
    counted : numpy.ndarray
        Each one's people.
    group : numpy.ndarray
        The group of neighbours that it is merged into.
    predicted : numpy.ndarray
        The sum of its weights, on a scale that all the folds share.
    how : str
        How they were held out, in words.
    kind : {"held-out", "out-of-bag"}
        Whether models were fitted without them, or only some of a forest's trees were.
    direct : DirectRecord or None
        The papers' test, with no rescaling, if it was made.
    """

    zones: np.ndarray
    counted: np.ndarray
    group: np.ndarray
    predicted: np.ndarray
    how: str
    kind: str = "held-out"
    direct: DirectRecord | None = None

    def split(self, weight: np.ndarray | None = None) -> np.ndarray:
        """Divide each group's people among its zones.

        Parameters
        ----------
        weight : numpy.ndarray, optional
            A weight for each zone. By default it is the model's.

        Returns
        -------
        numpy.ndarray
            The people that each zone is given.
        """
        return split_groups(self.counted, self.predicted if weight is None else weight, self.group)

    def regrouped(self, group: np.ndarray) -> Self:
        """Merge the zones in another way.

        Parameters
        ----------
        group : numpy.ndarray
            Each zone's new group, or -1 for none.

        Returns
        -------
        HeldOut
            The zones that share a group. One that is alone, or in none, tests nothing.
        """
        group_size = np.bincount(group + 1, minlength=1)[group + 1]
        kept = (group >= 0) & (group_size > 1)
        return replace(
            self,
            zones=self.zones[kept],
            counted=self.counted[kept],
            group=group[kept],
            predicted=self.predicted[kept],
        )


class _Predictions(NamedTuple):
    """Each zone's sum of weights, and its people as the method's paper would predict them."""

    summed: np.ndarray
    as_published: np.ndarray


def hold_out(fit: FittedModel, thorough: bool = False) -> HeldOut:
    """Predict a census's zones without their counts.

    What the fit has already held out is used, where it has and the recipe asks for no `split`.

    Parameters
    ----------
    fit : FittedModel
        The model, with the sample that it was fitted to.
    thorough : bool
        Whether to take no short cuts, so that every method gets the very same folds.

    Returns
    -------
    HeldOut
        The zones that were tested: none, if fewer than two have habitable cells.
    """
    zones = np.unique(fit.sample.zone)
    if len(zones) < 2:
        return HeldOut(zones[:0], np.empty(0), zones[:0], np.empty(0), how="")
    sample = fit.sample.subset(zones)
    split = fit.section.split
    if split is None and isinstance(fit.model, AutoModel):
        own = fit.model.held_out
        how = in_words(split, own.fold[zones])
        return HeldOut(zones, sample.count, own.group[zones], own.predicted[zones], how)

    group, fold = split_zones(sample.centre_km, split, fit.settings.seed)
    if split is None and not thorough:
        bagged = None if _was_tuned(fit) else _out_of_bag(fit, sample, zones)
        if bagged is not None:
            kind = "out-of-bag"
            direct = _direct(kind, sample, bagged.as_published)
            how = "predicted out of bag"
            return HeldOut(zones, sample.count, group, bagged.summed, how, kind, direct)
        if methods.METHODS[fit.section.method].slow or _was_tuned(fit):
            last_fold = np.searchsorted(np.bincount(fold).cumsum(), _ENOUGH_ZONES)
            fold = np.where(fold <= last_fold, fold, -1)
    return _by_refitting(fit, sample, zones, group, fold)


def _was_tuned(fit: FittedModel) -> bool:
    """Whether a search has chosen any of the model's settings."""
    return fit.settings.params != fit.section.params


def _by_refitting(
    fit: FittedModel, sample: Sample, zones: np.ndarray, group: np.ndarray, fold: np.ndarray
) -> HeldOut:
    """Hold out each fold of the sample, whose indices in the census are `zones`."""
    split = fit.section.split
    # A search for each of many folds would cost too much.
    retune = _was_tuned(fit) and split in (None, "holdout")
    predictions = _refitted(fit, sample, fold, retune=retune)
    how = in_words(split, fold)
    if _was_tuned(fit) and not retune:
        how += ", though the tuning saw them"
    held = fold >= 0
    direct = None
    if split is not None:
        direct = _direct(split, sample.subset(held), predictions.as_published[held])
    predicted = predictions.summed[held]
    return HeldOut(zones[held], sample.count[held], group[held], predicted, how, direct=direct)


def _refitted(fit: FittedModel, sample: Sample, fold: np.ndarray, *, retune: bool) -> _Predictions:
    """Predict each fold by a model fitted without it. A zone in no fold gets zero."""
    method = fit.section.method

    def predict(number: int) -> _Predictions:
        held = fold == number
        seen = sample.subset(~held)
        unseen = sample.subset(held)
        settings = replace(fit.settings, workers=1)
        if retune:
            settings = tuned(method, seen, replace(settings, params=fit.section.params))
        model = methods.fit(method, seen, settings)
        summed = unseen.totals(np.fmax(model.weights(unseen.cells), 0))
        by_means = _from_means(model, sample)
        as_published = by_means[held] if methods.METHODS[model.method].from_zone_means else summed
        # A model that lacks a crowded zone predicts fewer people everywhere, which a map's
        # rescaling would undo.
        everyone = np.nansum(by_means.clip(0)) or 1
        return _Predictions(summed / everyone, as_published)

    predictions = _Predictions(np.zeros(len(sample)), np.zeros(len(sample)))
    with ThreadPoolExecutor(fit.settings.workers) as pool:
        for number, of_fold in enumerate(pool.map(predict, range(fold.max() + 1))):
            predictions.summed[fold == number] = of_fold.summed
            predictions.as_published[fold == number] = of_fold.as_published
    return predictions


def mean_cells(sample: Sample) -> Cells:
    """Make one cell for each zone.

    Parameters
    ----------
    sample : Sample
        Zones that each have sampled cells.

    Returns
    -------
    Cells
        Each lies at its zone's middle, and has the mean values and area of the zone's cells.
    """
    area_km2 = sample.totals(sample.cells.area_km2) / sample.totals(np.ones(len(sample.cells)))
    x_km, y_km = sample.centre_km.T
    return Cells(np.ascontiguousarray(sample.means.T, np.float32), area_km2, x_km, y_km)


def _from_means(model: Model, sample: Sample) -> np.ndarray:
    """Each zone's people, were all its cells like its mean one."""
    cells = mean_cells(sample)
    return model.weights(cells) / cells.area_km2 * sample.area_km2


def _out_of_bag(fit: FittedModel, sample: Sample, zones: np.ndarray) -> _Predictions | None:
    """Predict each zone by the trees of a forest that did not draw it.

    Give None for any other model, or if every tree drew some zone.
    """
    model = fit.model
    if not (isinstance(model, Forest) and model.learner.bootstrap):
        return None
    learned_from = np.flatnonzero(fit.sample.area_km2 > 0)
    draws = model.learner.estimators_samples_[:_BAGGED_TREES]
    unseen = np.array([~np.isin(zones, learned_from[drawn]) for drawn in draws])
    if not unseen.any(axis=0).all():
        return None

    # The table has a row for each sampled cell, and then one for each zone's means.
    values = np.hstack([sample.cells.values, sample.means.T])
    table = np.ascontiguousarray(model.scaling(values))
    zone = np.append(sample.zone, np.arange(len(sample)))

    def ask_tree(number: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(unseen[number][zone])
        tree = model.learner.estimators_[number]
        return rows, tree.predict(table.take(rows, axis=0), check_input=False)

    sums = np.zeros(len(table))
    with ThreadPoolExecutor(fit.settings.workers) as pool:
        for rows, predicted in pool.map(ask_tree, range(len(unseen))):
            sums[rows] += predicted
    per_km2 = np.expm1(sums / unseen.sum(axis=0)[zone])
    cells_per_km2, zones_per_km2 = np.split(per_km2, [len(sample.cells)])
    summed = sample.totals(cells_per_km2 * sample.cells.area_km2)
    return _Predictions(summed, zones_per_km2 * sample.area_km2)


def _direct(split: str, sample: Sample, predicted: np.ndarray) -> DirectRecord:
    """The papers' test: zones against their counts, unscaled, over their habitable area."""
    measures = on_counts_and_density(sample.count, predicted, sample.area_km2)
    of_logs = metrics(sample.log_density, np.log1p(predicted / sample.area_km2))
    return DirectRecord(
        split=split, counts=measures.counts, density=measures.density, log_density=of_logs
    )
