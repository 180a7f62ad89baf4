"""Where boosting starts: a non-negative sum of area, likely layers and their square roots."""

from dataclasses import dataclass

import numpy as np

from dwellgrid.models.groups import misplaced, nearby_groups
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import LEAST_DIVISOR, Cells, Sample
from dwellgrid.models.simple import choose_prior

# The prior is given this share of the fitted density, so that its zeros cannot veto a cell. The
# size is empirical.
_FITTED_SHARE_IN_PRIOR = 0.02

# The belief that people follow the prior counts for as much as this many zones. It is empirical.
_BELIEF_ZONES = 2
# Area's part in that belief, against 1 for each other term: where little is built, bare area would
# fill the wilderness. The size is empirical.
_AREA_BELIEF = 0.2
# If the prior alone has a smaller relative error than this, the belief in the other terms shrinks
# in proportion. It is empirical.
_CLOSE_FIT = 0.05
# It shrinks no further than this, since a term whose share starts at zero could never gain any.
_LEAST_BELIEF = 1e-4
# The steps of expectation-maximisation. Their number is empirical; there is no test to stop early.
_FITTING_STEPS = 300

# Layers are tried by how they split groups of so many neighbouring zones. It is empirical.
_ZONES_A_GROUP = 6
# Layers whose errors on zone sums are within this ratio are not told apart by them. For an amount
# the ratio is wider by the second number over the zones, as few tell less. Both are empirical.
_TIE = 1.25
_TIE_WIDENING_ZONES = 5


@dataclass(frozen=True)
class Start:
    """Two densities, in people per km2: the fitted sum, and the prior alone.

    Attributes
    ----------
    columns : tuple of int
        The sample's columns that are in the sum, with the prior first if there is one.
    amount : tuple of bool
        Whether each is an amount, which is divided by the cell's area.
    rates : numpy.ndarray
        The factor of each term: of area, then of each column and its square root.
    prior_rate : float
        The factor at which the prior alone houses everyone.
    has_prior : bool
        If not, area stands for it.
    """

    columns: tuple[int, ...]
    amount: tuple[bool, ...]
    rates: np.ndarray
    prior_rate: float
    has_prior: bool

    def log_densities(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Give the logs of both densities.

        Parameters
        ----------
        cells : Cells
            Cells with no unknown values.

        Returns
        -------
        fitted, prior : numpy.ndarray
            The log of each cell's people per km2, in float32.
        """
        terms = _terms(cells, self.columns, self.amount)
        fitted = sum(np.float32(rate) * term for rate, term in zip(self.rates, terms, strict=True))
        prior_term = terms[1] if self.has_prior else terms[0]
        floor = np.float32(_FITTED_SHARE_IN_PRIOR) * fitted
        prior = np.float32(self.prior_rate) * prior_term + floor
        return np.log(fitted), np.log(prior)


def _terms(cells: Cells, columns: tuple[int, ...], amount: tuple[bool, ...]) -> list[np.ndarray]:
    """Ones, which stand for area, then each column as a density and its square root."""
    terms = [np.ones(len(cells), np.float32)]
    area_km2 = cells.area_km2.astype(np.float32)
    for column, is_amount in zip(columns, amount, strict=True):
        density = np.maximum(cells.values[column], 0) / (area_km2 if is_amount else 1)
        terms += [density, np.sqrt(density)]
    return terms


def fit_start(sample: Sample, settings: Settings) -> Start:
    """Choose the start's layers, and fit their rates to the counts by Poisson deviance.

    Parameters
    ----------
    sample : Sample
        Zones that each have sampled cells, with no unknown values.
    settings : Settings
        It may name the prior.

    Returns
    -------
    Start
        Densities that house the sample's people.
    """
    likely = _likely_layers(sample)
    prior = next(iter(likely), None) if settings.prior is None else choose_prior(sample, settings)
    columns = _start_columns(sample, prior, likely)
    amount = tuple(sample.columns[index].amount for index in columns)
    terms = _terms(sample.cells, columns, amount)
    sums = np.column_stack([sample.totals(term * sample.cells.area_km2) for term in terms])

    # At these rates, each term alone would house everyone.
    rates = sample.count.sum() / sums.sum(axis=0)
    predicted = sums * rates
    has_prior = prior in columns
    lead = 1 if has_prior else 0
    belief = _belief(predicted, sample.count, lead)
    shares = _poisson_shares(predicted, sample.count, belief)
    return Start(columns, amount, shares * rates, float(rates[lead]), has_prior)


def _start_columns(sample: Sample, prior: int | None, likely: list[int]) -> tuple[int, ...]:
    """The prior, then the amounts and the likely layers; but none that is positive nowhere."""
    chosen = [] if prior is None else [prior]
    for index in sample.learnable():
        if index != prior and (sample.columns[index].amount or index in likely):
            chosen.append(index)
    positive = sample.cells.values.max(axis=1) > 0
    return tuple(index for index in chosen if positive[index])


def _belief(predicted: np.ndarray, count: np.ndarray, lead: int) -> np.ndarray:
    """The terms' shares of the people that are expected before fitting.

    The leading term has over half, and nearly all if it fits the counts alone.
    """
    terms = predicted.shape[1]
    misfit = np.abs(predicted[:, lead] - count).sum() / count.sum()
    belief = np.full(terms, np.clip(misfit / _CLOSE_FIT, _LEAST_BELIEF, 1))
    belief[0] *= _AREA_BELIEF
    belief[lead] = terms
    return belief / belief.sum()


def _poisson_shares(predicted: np.ndarray, count: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """The share of the people in each term, drawn towards `belief`.

    This is expectation-maximisation of Poisson deviance. `predicted` is (zones, terms).
    """
    # The counts then sum to the number of zones, which is the unit of the belief's strength.
    count = count / count.mean()
    shares = belief
    for _ in range(_FITTING_STEPS):
        correction = count / (predicted @ shares)
        housed = shares * (correction @ predicted)
        shares = (housed + _BELIEF_ZONES * belief) / (len(count) + _BELIEF_ZONES)
    return shares


def _likely_layers(sample: Sample) -> list[int]:
    """The columns that split merged zones about as well as any, with the likeliest prior first.

    Zone sums cannot tell a layer from its blur, though cells can. So amounts beat levels in a near
    tie, and among levels the most concentrated comes first.
    """
    group = nearby_groups(sample.centre_km, _ZONES_A_GROUP)
    by_area = misplaced(sample.count, sample.area_km2, group)
    usable = sample.non_negative()
    errors = {index: misplaced(sample.count, sample.sums[:, index], group) for index in usable}
    best = min([by_area, *errors.values()])

    worst_amount = best * (_TIE + _TIE_WIDENING_ZONES / len(sample))
    amounts = [index for index in usable if sample.columns[index].amount]
    likely_amounts = [index for index in amounts if errors[index] <= worst_amount]
    if likely_amounts:
        return sorted(likely_amounts, key=lambda index: errors[index])
    levels = [index for index in usable if errors[index] <= best * _TIE and errors[index] < by_area]
    return sorted(levels, key=lambda index: -_peakedness(sample, index))


def _peakedness(sample: Sample, column: int) -> float:
    """A column's mean square over its squared mean: 1 if it is flat, and more if it has peaks."""
    values = sample.cells.values[column]
    area_km2 = sample.weight * sample.cells.area_km2
    mean_square = np.average(values**2, weights=area_km2)
    squared_mean = np.average(values, weights=area_km2) ** 2
    return float(mean_square / max(squared_mean, LEAST_DIVISOR))
