"""Fit `auto`: once without each fold of merged zones to weigh the candidates, and once to all the zones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dwellgrid.errors import RecipeError, listed
from dwellgrid.models.auto.blend import Blend, Learned
from dwellgrid.models.auto.weigh import CANDIDATES, account, candidate_shares
from dwellgrid.models.groups import effective_zones, held_out_groups, split_groups
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec

_CELLS, _CELLS_A_FOLD = 48_000, 16_000


class FoldPredictions(NamedTuple):
    """Each zone's group of neighbours and its fold, or -1, and its people by a model fitted without that fold."""

    group: np.ndarray
    fold: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class AutoModel(Model):
    """The blend of candidates that the held-out zones favour, fitted to all the zones."""

    method: str
    blend: Blend
    typical: np.ndarray  # Each column's mean, which stands in for an unknown value.
    held_out: FoldPredictions
    account: dict[str, Any]

    def weights(self, cells: Cells) -> np.ndarray:
        return self.blend.people(_filled(cells, self.typical))

    def describe(self) -> dict[str, Any]:
        return {"method": self.method, **self.account}


def _filled(cells: Cells, typical: np.ndarray) -> Cells:
    known = np.isfinite(cells.values)
    return (
        cells
        if known.all()
        else replace(cells, values=np.where(known, cells.values, typical[:, None]))
    )


def fit_auto(spec: MethodSpec, sample: Sample, settings: Settings) -> AutoModel:
    if settings.params:
        raise RecipeError(
            f"[model.params]: {spec.name} has no settings. Remove {listed(settings.params)}."
        )
    typical = (sample.sums.sum(axis=0) / np.maximum(sample.known.sum(axis=0), 1e-300)).astype(
        np.float32
    )
    habitable = np.bincount(sample.zone, minlength=len(sample)) > 0
    sample = replace(sample, cells=_filled(sample.cells, typical)).subset(habitable)
    with ThreadPoolExecutor(settings.workers) as pool:
        whole = pool.submit(Learned.of, sample, settings, _CELLS)
        errors, held = _cross_validate(sample, settings, pool)
    held_out = FoldPredictions(
        np.full(len(habitable), -1), np.full(len(habitable), -1), np.zeros(len(habitable))
    )
    for everywhere, found in zip(held_out, held, strict=True):
        everywhere[habitable] = found
    shares = candidate_shares(errors, effective_zones(sample.count))
    blend = whole.result().blend(shares @ CANDIDATES.powers, sample)
    prior = sample.columns[blend.start.columns[0]].name if blend.start.has_prior else None
    return AutoModel(
        spec.name, blend, typical, held_out, {"prior": prior, **account(shares, errors)}
    )


def _cross_validate(
    sample: Sample, settings: Settings, pool: ThreadPoolExecutor
) -> tuple[np.ndarray, FoldPredictions]:
    """Give each candidate's relative error in splitting held-out groups, and the blend's held-out predictions."""
    group, fold = held_out_groups(sample.centre_km, settings.seed)
    folds = [fold == number for number in range(fold.max() + 1)]

    def tried(held: np.ndarray) -> tuple[Learned, np.ndarray]:
        learned = Learned.of(sample.subset(~held), settings, _CELLS_A_FOLD)
        count, sums = sample.count[held], learned.sums(sample.subset(held), CANDIDATES.powers)
        return learned, np.array(
            [np.abs(split_groups(count, each, group[held]) - count).sum() for each in sums]
        )

    fits, misplaced = zip(*pool.map(tried, folds), strict=True)

    def predicted(number: int) -> np.ndarray:
        """A fold's own errors have no say in the blend that predicts it."""
        seen, unseen = sample.subset(~folds[number]), sample.subset(folds[number])
        errors = np.delete(misplaced, number, axis=0).sum(axis=0) / (seen.count.sum() or 1)
        blend = fits[number].blend(
            candidate_shares(errors, effective_zones(seen.count)) @ CANDIDATES.powers, seen
        )
        return unseen.totals(blend.people(unseen.cells))

    people = np.zeros(len(sample))
    for held, found in zip(folds, pool.map(predicted, range(len(folds))), strict=True):
        people[held] = found
    return np.sum(misplaced, axis=0) / sample.count.sum(), FoldPredictions(group, fold, people)
