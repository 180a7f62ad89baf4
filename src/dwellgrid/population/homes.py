"""Whose people each cell of a year's map holds."""

from dataclasses import replace

import numpy as np

from dwellgrid.population.allocate import Allocation
from dwellgrid.population.carry import remembered, usual_rate
from dwellgrid.population.groups import group_counts
from dwellgrid.population.series import Series
from dwellgrid.when import When
from dwellgrid.zonal.homes import Homes, PeopleMap


def homes_of(series: Series, when: When, allocation: Allocation) -> Homes:
    """Give the homes of a year's map.

    A year that only keeps one total is allocated as one zone. Its weights still carry the census of
    each polygon, so the polygons go on dividing their shared cells as they did at that census.
    """
    homes = allocation.homes
    calendar = series.calendar
    if len(allocation.count) > 1 or not series.carry or calendar.census(when.year) or allocation.by_area.any():
        return homes
    per_weight = np.zeros(homes.per_weight.shape)
    per_km2 = np.zeros(homes.per_km2.shape)
    for census, share in calendar.around(when.year):
        held = 0.0
        if np.array_equal(census.zoning.boxes, homes.zoning.boxes, equal_nan=True):
            held = remembered(when.year - census.when.year)
            counted = series.allocation(census.when)
            per_weight += share * held * counted.homes.per_weight / usual_rate(counted)
            per_km2 += share * held * counted.homes.per_km2
        per_weight += share * (1 - held)
    return replace(homes, per_weight=per_weight, per_km2=per_km2)


def homes_of_groups(series: Series, when: When, allocation: Allocation, names: list[str]) -> Homes:
    """Give the homes of each group's band: by its own counts, or else those of all the people."""
    counts = group_counts(series.calendar, when, allocation)
    if counts is None or len(allocation.count) == 1:
        return Homes.stacked([homes_of(series, when, allocation)] * len(names))
    return Homes.stacked([allocation.of(np.nan_to_num(counts[name])).homes for name in names])


def map_of(series: Series, when: When) -> PeopleMap:
    """A year's map as it is computed, with its homes."""
    allocation = series.allocation(when)
    return PeopleMap([allocation.people], homes_of(series, when, allocation))
