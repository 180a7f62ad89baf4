"""The models that learn nothing: people spread by area, or in proportion to one layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import LEAST_DIVISOR, SMALL_DIVISOR, Cells, Sample
from dwellgrid.models.spec import MethodSpec

# Fewer counts cannot tell layers apart.
_FEWEST_TO_TELL_LAYERS_APART = 3

_NO_PRIOR = (
    "No layer follows the counts better than area does, so people are spread by area. "
    "Name one as `prior`."
)


@dataclass(frozen=True)
class Area(Model):
    """One density everywhere.

    Attributes
    ----------
    per_km2 : float
        The people in each km2.
    notes : tuple of str
        Why it stands in for another method, if it does.
    """

    method = "area"

    per_km2: float
    notes: tuple[str, ...] = ()

    def weights(self, cells: Cells) -> np.ndarray:
        """Weigh cells by their area.

        Parameters
        ----------
        cells : Cells
            Any habitable cells.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        return self.per_km2 * cells.area_km2

    def describe(self) -> dict[str, Any]:
        """Give the method's name and the notes."""
        return {"method": self.method, "notes": list(self.notes)}


@dataclass(frozen=True)
class Proportional(Model):
    """People follow an amount, or a level times the cell's area.

    Attributes
    ----------
    column : int
        The index of the column that they follow, which is called the prior.
    name : str
        That column's name.
    amount : bool
        Whether it is an amount, and not a level.
    rate : float
        The people for each unit of an amount, or for each unit of a level over a km2.
    notes : tuple of str
        Why it stands in for another method, if it does.
    """

    method = "proportional"

    column: int
    name: str
    amount: bool
    rate: float
    notes: tuple[str, ...] = ()

    def weights(self, cells: Cells) -> np.ndarray:
        """Weigh cells by the prior, taken as zero where it is negative or unknown.

        Parameters
        ----------
        cells : Cells
            Any habitable cells.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        rate = self.rate if self.amount else self.rate * cells.area_km2
        return np.fmax(cells.values[self.column], 0) * rate

    def describe(self) -> dict[str, Any]:
        """Give the method's name, the prior's and the notes."""
        return {"method": self.method, "prior": self.name, "notes": list(self.notes)}


def fit_area(spec: MethodSpec, sample: Sample, settings: Settings) -> Area:
    """Fit one density to all the zones.

    Parameters
    ----------
    spec : MethodSpec
        The method's entry, which is not needed.
    sample : Sample
        The zones, of which only the counts and areas are read.
    settings : Settings
        Not needed either.

    Returns
    -------
    Area
        The model that houses the sample's people.
    """
    return _area_model(sample)


def fit_proportional(spec: MethodSpec, sample: Sample, settings: Settings) -> Proportional | Area:
    """Fit people in proportion to the prior.

    Parameters
    ----------
    spec : MethodSpec
        The method's entry, which is not needed.
    sample : Sample
        The zones, with their counts and sums.
    settings : Settings
        It may name the prior.

    Returns
    -------
    Proportional or Area
        As `proportional_model` gives it.
    """
    return proportional_model(sample, settings)


def proportional_model(sample: Sample, settings: Settings) -> Proportional | Area:
    """Choose the prior, and the rate at which it houses the sample's people.

    Parameters
    ----------
    sample : Sample
        The zones, with their counts and sums.
    settings : Settings
        It may name the prior.

    Returns
    -------
    Proportional or Area
        The latter, with a note, if no layer follows the counts better than area does.
    """
    index = choose_prior(sample, settings)
    if index is None:
        return replace(_area_model(sample), notes=(_NO_PRIOR,))
    column = sample.columns[index]
    rate = _rate(sample, sample.sums[:, index].clip(0))
    return Proportional(index, column.name, column.amount, rate)


def _area_model(sample: Sample) -> Area:
    return Area(_rate(sample, sample.area_km2))


def _rate(sample: Sample, by_zone: np.ndarray) -> float:
    """The people for each unit of something. It is positive even if the census counts nobody."""
    return max(sample.count.sum(), 1) / max(by_zone.sum(), SMALL_DIVISOR)


def choose_prior(sample: Sample, settings: Settings) -> int | None:
    """Find the recipe's prior, or else the non-negative layer that best fits the counts alone.

    Parameters
    ----------
    sample : Sample
        The zones, with their counts and sums.
    settings : Settings
        It may name the prior.

    Returns
    -------
    int or None
        The index of its column, or None if area fits better than any layer.
    """
    if settings.prior is not None:
        return _named_prior(sample, settings.prior)
    usable = sample.non_negative()
    if len(sample) < _FEWEST_TO_TELL_LAYERS_APART:
        # An amount is still a better guess than bare area.
        return next((index for index in usable if sample.columns[index].amount), None)
    misfit = {index: misplaced_people(sample.count, sample.sums[:, index]) for index in usable}
    best = min(misfit, key=lambda index: misfit[index], default=None)
    if best is not None and misfit[best] <= misplaced_people(sample.count, sample.area_km2):
        return best
    return None


def _named_prior(sample: Sample, name: str) -> int:
    index = [column.name for column in sample.columns].index(name)
    if not sample.highest[index] > 0:
        raise RecipeError(f"[model] `prior`: the layer {name!r} is positive nowhere in the zones.")
    return index


def misplaced_people(count: np.ndarray, weight: np.ndarray) -> float:
    """Measure how badly a weight would share all the people out among the zones.

    Parameters
    ----------
    count : numpy.ndarray
        Each zone's people.
    weight : numpy.ndarray
        Each zone's weight, on any scale.

    Returns
    -------
    float
        The sum of the zones' absolute errors, in people.

    Examples
    --------
    >>> misplaced_people(np.array([30.0, 10.0]), np.array([1.0, 1.0]))
    20.0
    """
    shared_out = weight * count.sum() / max(weight.sum(), LEAST_DIVISOR)
    return float(np.abs(count - shared_out).sum())
