"""Fit `auto`: once without each fold, to weigh the candidates, and once to all the zones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dwellgrid.errors import RecipeError, listed
from dwellgrid.models.auto.blend import Blend, Learned
from dwellgrid.models.auto.drift import fit_drift
from dwellgrid.models.auto.weigh import (
    SHARE_DECIMALS,
    candidate_shares,
    main_candidates,
    tree_shares,
)
from dwellgrid.models.groups import effective_zones, held_out_groups, split_groups
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec
from dwellgrid.models.surfaces import Surfaces

# The cells that the trees learn from, which set the time of a fit. A fold's fit only weighs the
# candidates, and has fewer. Both numbers are empirical.
_CELLS = 48_000
_CELLS_A_FOLD = 16_000


class FoldPredictions(NamedTuple):
    """Each zone's people, by a model that was fitted without its fold.

    Attributes
    ----------
    group, fold : numpy.ndarray
        Each zone's group of neighbours and its fold, or -1 if it has no habitable cell.
    predicted : numpy.ndarray
        Each zone's people.
    """

    group: np.ndarray
    fold: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class AutoModel(Model):
    """The blend of candidates that the held-out zones favour, fitted to all the zones.

    Attributes
    ----------
    method : str
        The name of its method.
    blend : Blend
        What gives the weights from the layers.
    drift : Surfaces
        The log of a factor on those, for what the layers leave unexplained.
    typical : numpy.ndarray
        Each column's mean, which stands in for an unknown value.
    held_out : FoldPredictions
        What the folds predicted, from which the map's error is estimated.
    prior : str or None
        The layer that the recipe names, or else that most people follow in the start.
    prior_share : float
        The part of the people who follow it there.
    shares, errors : numpy.ndarray
        Each candidate's share of the blend, and its relative error on held-out zones.
    """

    method: str
    blend: Blend
    drift: Surfaces
    typical: np.ndarray
    held_out: FoldPredictions
    prior: str | None
    prior_share: float
    shares: np.ndarray
    errors: np.ndarray

    def weights(self, cells: Cells) -> np.ndarray:
        """Apply the blend and the drift, with typical values in place of unknown ones.

        Parameters
        ----------
        cells : Cells
            Any habitable cells.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        (drift,) = self.drift.at(cells)
        return self.blend.people(_filled(cells, self.typical)) * np.exp(drift)

    def describe(self) -> dict[str, Any]:
        """Give the prior and its share, the effective number of trees, and the main candidates."""
        return {
            "method": self.method,
            "prior": self.prior,
            "prior_share": round(self.prior_share, SHARE_DECIMALS),
            "trees": round(tree_shares(self.shares).sum()),
            "candidates": main_candidates(self.shares, self.errors),
        }


def _filled(cells: Cells, typical: np.ndarray) -> Cells:
    known = np.isfinite(cells.values)
    if known.all():
        return cells
    return replace(cells, values=np.where(known, cells.values, typical[:, None]))


def fit_auto(spec: MethodSpec, sample: Sample, settings: Settings) -> AutoModel:
    """Fit the default model.

    Parameters
    ----------
    spec : MethodSpec
        The method's name.
    sample : Sample
        The zones and cells to learn from.
    settings : Settings
        The prior, the seed and the workers. It must have no `params`.

    Returns
    -------
    AutoModel
        The fitted model.
    """
    if settings.params:
        raise RecipeError(
            f"[model.params]: {spec.name} has no settings. Remove {listed(settings.params)}."
        )
    typical = sample.overall_means.astype(np.float32)
    habitable = np.bincount(sample.zone, minlength=len(sample)) > 0
    sample = replace(sample, cells=_filled(sample.cells, typical)).subset(habitable)
    with ThreadPoolExecutor(settings.workers) as pool:
        whole = pool.submit(Learned.of, sample, settings, _CELLS)
        errors, predictions = _cross_validate(sample, settings, pool)
    shares = candidate_shares(errors, effective_zones(sample.count))
    blend = whole.result().blend(shares, sample)
    drift = fit_drift(sample, blend.people(sample.cells))
    followed = {
        sample.columns[index].name: share for index, share in blend.start.followed().items()
    }
    prior = settings.prior or max(followed, key=lambda name: followed[name], default=None)
    prior_share = 0.0 if prior is None else followed.get(prior, 0.0)
    held_out = _for_all_zones(predictions, habitable)
    return AutoModel(spec.name, blend, drift, typical, held_out, prior, prior_share, shares, errors)


def _for_all_zones(predictions: FoldPredictions, habitable: np.ndarray) -> FoldPredictions:
    """Put back the zones that have no habitable cell, in no group and with no people."""
    zones = len(habitable)
    widened = FoldPredictions(np.full(zones, -1), np.full(zones, -1), np.zeros(zones))
    for of_all, of_habitable in zip(widened, predictions, strict=True):
        of_all[habitable] = of_habitable
    return widened


def _cross_validate(
    sample: Sample, settings: Settings, pool: ThreadPoolExecutor
) -> tuple[np.ndarray, FoldPredictions]:
    """Each candidate's relative error in splitting held-out groups, and the blend's predictions."""
    group, fold = held_out_groups(sample.centre_km, settings.seed)
    folds = [fold == number for number in range(fold.max() + 1)]

    def fit_without(held: np.ndarray) -> tuple[Learned, np.ndarray]:
        """Give the fit, and the held-out people that each of its candidates misplaces."""
        learned = Learned.of(sample.subset(~held), settings, _CELLS_A_FOLD)
        count = sample.count[held]
        sums = learned.sums(sample.subset(held))
        splits = [split_groups(count, by_zone, group[held]) for by_zone in sums]
        return learned, np.array([np.abs(split - count).sum() for split in splits])

    fits, misplaced = zip(*pool.map(fit_without, folds), strict=True)

    def predict(number: int) -> np.ndarray:
        """Predict a fold's zones. Its own errors have no say in the blend that does so."""
        seen = sample.subset(~folds[number])
        unseen = sample.subset(folds[number])
        errors = np.delete(misplaced, number, axis=0).sum(axis=0) / (seen.count.sum() or 1)
        shares = candidate_shares(errors, effective_zones(seen.count))
        blend = fits[number].blend(shares, seen)
        return unseen.totals(blend.people(unseen.cells))

    people = np.zeros(len(sample))
    for held, predicted in zip(folds, pool.map(predict, range(len(folds))), strict=True):
        people[held] = predicted
    errors = np.sum(misplaced, axis=0) / sample.count.sum()
    return errors, FoldPredictions(group, fold, people)
