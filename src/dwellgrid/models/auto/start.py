"""Where boosting starts: a non-negative sum of area, likely layers and their square roots, fitted to the counts."""

from dataclasses import dataclass

import numpy as np

from dwellgrid.models.groups import misplaced, nearby_groups
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.simple import choose_prior

_BELIEF_ZONES = 2  # The belief that people follow the prior counts for as much as this many zones.
_FLOOR = 0.02  # The prior is given this share of the fitted density, so that its zeros cannot veto a cell.
_AREA_BELIEF = 0.2  # Against one for each other term: where little is built, bare area would fill the wilderness.
_TIE = 1.25  # Layers whose errors on zone sums are within this ratio are not told apart by them.
_CLOSE_FIT = 0.05
_STEPS = 300


@dataclass(frozen=True)
class Start:
    """Two densities, in people per km2: the fitted sum, and the prior alone."""

    columns: tuple[int, ...]  # The prior first, if there is one.
    amount: tuple[bool, ...]
    rates: np.ndarray  # For area, then for each column and its square root.
    prior_rate: float
    has_prior: bool  # If not, area stands for it.

    def log_densities(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        terms = _terms(cells, self.columns, self.amount)
        fitted = sum(np.float32(rate) * term for rate, term in zip(self.rates, terms, strict=True))
        prior = np.float32(self.prior_rate) * terms[self.has_prior] + np.float32(_FLOOR) * fitted
        return np.log(fitted), np.log(prior)


def _terms(cells: Cells, columns: tuple[int, ...], amount: tuple[bool, ...]) -> list[np.ndarray]:
    terms, area = [np.ones(len(cells), np.float32)], cells.area_km2.astype(np.float32)
    for column, is_amount in zip(columns, amount, strict=True):
        density = np.maximum(cells.values[column], 0) / (area if is_amount else 1)
        terms += [density, np.sqrt(density)]
    return terms


def fit_start(sample: Sample, settings: Settings) -> Start:
    likely = _likely_layers(sample)
    prior = (
        choose_prior(sample, settings) if settings.prior is not None else next(iter(likely), None)
    )
    positive = sample.cells.values.max(axis=1) > 0
    others = [
        k
        for k, each in enumerate(sample.columns)
        if each.learn and (each.amount or k in likely) and k != prior
    ]
    columns = tuple(k for k in (prior, *others) if k is not None and positive[k])
    amount = tuple(sample.columns[k].amount for k in columns)
    sums = np.column_stack(
        [sample.totals(t * sample.cells.area_km2) for t in _terms(sample.cells, columns, amount)]
    )
    rates = sample.count.sum() / sums.sum(axis=0)  # At these, each term alone would house everyone.
    lead = int(prior in columns)
    shares = _poisson_shares(sums * rates, sample.count, _belief(sums * rates, sample.count, lead))
    return Start(columns, amount, shares * rates, float(rates[lead]), bool(lead))


def _belief(predicted: np.ndarray, count: np.ndarray, lead: int) -> np.ndarray:
    """The shares expected before fitting: over half in the leading term, and nearly all if it fits the counts alone."""
    misfit = np.abs(predicted[:, lead] - count).sum() / count.sum()
    belief = np.full(predicted.shape[1], np.clip(misfit / _CLOSE_FIT, 1e-4, 1))
    belief[0] *= _AREA_BELIEF
    belief[lead] = len(belief)
    return belief / belief.sum()


def _poisson_shares(predicted: np.ndarray, count: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """The share of the people in each term: expectation-maximisation of Poisson deviance, drawn to `belief`."""
    shares, count = belief, count / count.mean()
    for _ in range(_STEPS):
        housed = shares * (count / (predicted @ shares) @ predicted)
        shares = (housed + _BELIEF_ZONES * belief) / (len(count) + _BELIEF_ZONES)
    return shares


def _likely_layers(sample: Sample) -> list[int]:
    """The layers that split merged zones about as well as any does, with the likeliest prior first.

    Zone sums cannot tell a layer from its blur, though cells can. So amounts beat levels in a near tie, and among
    levels the most concentrated comes first.
    """
    group = nearby_groups(sample.centre_km, 6)
    by_area = misplaced(sample.count, sample.area_km2, group)
    errors = {k: misplaced(sample.count, sample.sums[:, k], group) for k in sample.non_negative()}
    best = min([by_area, *errors.values()])
    if amounts := [
        k
        for k in errors
        if sample.columns[k].amount and errors[k] <= best * (_TIE + 5 / len(sample))
    ]:
        return sorted(amounts, key=lambda k: errors[k])
    levels = [k for k in errors if errors[k] <= best * _TIE and errors[k] < by_area]
    return sorted(levels, key=lambda k: -_peakedness(sample, k))


def _peakedness(sample: Sample, column: int) -> float:
    values, area = sample.cells.values[column], sample.weight * sample.cells.area_km2
    return float(
        np.average(values**2, weights=area) / max(np.average(values, weights=area) ** 2, 1e-300)
    )
