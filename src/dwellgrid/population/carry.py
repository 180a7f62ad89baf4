"""Carry what a census showed into other years."""

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.store import key_of

BOUND = (
    3.0  # On weight gained since the census, a zone's correction lies between 1 / BOUND and BOUND.
)
GENERATION_YEARS, FADED_YEARS = 25, 150


def remembered(years: float) -> float:
    """How much of a census's pattern still holds after, or before, some years: all of it for one generation.

    >>> [round(remembered(years), 2) for years in (0, -20, 80, -180)]
    [1.0, 1.0, 0.65, 0.0]
    """
    gone = min(max(abs(years) - GENERATION_YEARS, 0) / (FADED_YEARS - GENERATION_YEARS), 1.0)
    return (1 - gone**2) ** 2


def carried(census: Allocation, weights: Field) -> Field:
    """Correct another date's weights by the census, giving people a whole cell.

    Weight that was there at the census keeps the people that it had then. Weight gained since takes its zone's
    correction within bounds, as a zone counted empty may be built on. Outside the zones there is no correction.
    """
    usual = usual_rate(census)

    def compute(tile: Tile) -> np.ndarray:
        coverage, now = census.zoning.coverage(tile), weights.read(tile)
        then = now if weights.key == census.weights.key else census.weights.read(tile)
        rate, kept = coverage.mean(census.per_weight, usual), np.minimum(now, then)
        people = rate * kept + rate.clip(usual / BOUND, usual * BOUND) * (now - kept)
        if census.per_km2[coverage.zones].any():
            people += coverage.mean(census.per_km2, 0.0) * weights.grid.area_km2(tile)
        return people

    return Field(key_of(census.people.key, weights.key), weights.grid, "amount", compute)


def usual_rate(census: Allocation) -> float:
    """People for each unit of weight, over all the zones that have weight."""
    people = census.count[census.weight > 0].sum()
    return float(people / census.weight.sum()) if people else 1.0
