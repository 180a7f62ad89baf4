"""Carry what a census showed into other years.

A zone's *correction* is its count over its weight. It holds what the census knew and the model did
not. Without it, a series of maps would forget the census, and jump at each one.
"""

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.store import key_of

# On weight gained since the census, a zone's correction lies within this factor of the usual one,
# so that a zone counted empty can be built on. The factor is a judgement, and is not derived.
_CORRECTION_BOUND = 3.0

# A correction is assumed to hold in full for one generation, and to be gone after six.
_GENERATION_YEARS = 25
_FADED_YEARS = 150


def remembered(years: float) -> float:
    """Say how much of a census's pattern still holds some years after it, or before it.

    Parameters
    ----------
    years : float
        The time from the census, of either sign.

    Returns
    -------
    float
        One for a generation, and then a share that falls smoothly to zero.

    Examples
    --------
    >>> [round(remembered(years), 2) for years in (0, -20, 80, -180)]
    [1.0, 1.0, 0.65, 0.0]
    """
    fading_years = max(abs(years) - _GENERATION_YEARS, 0)
    progress = min(fading_years / (_FADED_YEARS - _GENERATION_YEARS), 1.0)
    return (1 - progress**2) ** 2


def carried(census: Allocation, weights: Field) -> Field:
    """Correct another date's weights by the census.

    Weight that was there at the census keeps the people that it had then. Weight gained since takes
    its zone's correction within bounds, as a zone counted empty may be built on. Outside the zones
    there is no correction.

    Parameters
    ----------
    census : Allocation
        The map of the census year.
    weights : Field
        The same model's weights at the other date.

    Returns
    -------
    Field
        The people to expect in each whole cell, however little of it the zones cover.
    """
    usual = usual_rate(census)

    def compute(tile: Tile) -> np.ndarray:
        coverage = census.zoning.coverage(tile)
        now = weights.read(tile)
        then = now if weights.key == census.weights.key else census.weights.read(tile)
        kept = np.minimum(now, then)
        rate = coverage.mean(census.per_weight, usual)
        people = rate * kept + _bounded(rate, usual) * (now - kept)
        if census.per_km2[coverage.zones].any():
            people += coverage.mean(census.per_km2, 0.0) * weights.grid.area_km2(tile)
        return people

    return Field(key_of(census.people.key, weights.key), weights.grid, "amount", compute)


def gained(census: Allocation, then: Field, now: Field) -> Field:
    """Count the people that new weight would hold, at its zone's correction within bounds.

    Parameters
    ----------
    census : Allocation
        The map of the census year.
    then, now : Field
        The same model's weights at two dates.

    Returns
    -------
    Field
        The people of each whole cell. It is zero where the weight has not risen.
    """
    usual = usual_rate(census)

    def compute(tile: Tile) -> np.ndarray:
        rate = census.zoning.coverage(tile).mean(census.per_weight, usual)
        return _bounded(rate, usual) * np.maximum(now.read(tile) - then.read(tile), 0)

    key = key_of(census.people.key, then.key, now.key, "gained")
    return Field(key, now.grid, "amount", compute)


def _bounded(rate: np.ndarray, usual: float) -> np.ndarray:
    return rate.clip(usual / _CORRECTION_BOUND, usual * _CORRECTION_BOUND)


def usual_rate(census: Allocation) -> float:
    """Compute the correction of all the zones that have weight, taken together.

    Parameters
    ----------
    census : Allocation
        The map of the census year.

    Returns
    -------
    float
        People for each unit of weight; 1 if those zones have nobody.
    """
    people = census.count[census.weight > 0].sum()
    return float(people / census.weight.sum()) if people else 1.0
