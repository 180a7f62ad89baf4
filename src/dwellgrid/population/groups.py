"""People by sex, age or any other group. Groups that make up a count add up to its map in every cell."""

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.mix import Composed, fractions, residents
from dwellgrid.population.series import Series
from dwellgrid.store import key_of
from dwellgrid.study.calendar import Calendar, around
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed


def group_counts(
    calendar: Calendar, when: When, allocation: Allocation
) -> dict[str, np.ndarray] | None:
    """Each group's count in each zone of the allocation, if its band is exactly ``allocation.of(count).people``.

    It is None where the mix changes within those zones, as it does when it comes from a census of another year.
    """
    own = calendar.census(when.year) or calendar.total(when)
    if not own or not own.groups or _keeps_census_mix(own, allocation):
        return None
    scale = np.divide(allocation.count, own.count, out=np.ones(len(own.count)), where=own.count > 0)
    return {name: count * scale for name, count in own.groups.items()}


def groups(series: Series, when: When, allocation: Allocation) -> dict[str, Field]:
    """Each group's people: by the year's own counts of it, or in the censuses' shares, which totals may change."""
    calendar = series.calendar
    if counts := group_counts(calendar, when, allocation):
        return {name: allocation.of(count).people for name, count in counts.items()}
    totals = calendar.total(when)
    if totals and totals.groups and isinstance(allocation, Composed):
        return {name: _grown_from_census(allocation, name, when) for name in totals.groups}
    censuses = around(calendar.censuses, when.year)
    shared = [
        name
        for name in censuses[0][0].groups
        if all(name in census.groups for census, _ in censuses)
    ]
    return {name: _in_census_shares(series, allocation.people, name, censuses) for name in shared}


def _keeps_census_mix(totals: Placed, allocation: Allocation) -> bool:
    """Whether some of the people are grown from a census that has its own counts of the totals' groups."""
    if not isinstance(allocation, Composed):
        return False
    censuses = [part.term.census for part in allocation.parts if part.term.census]
    return any(census.counts.groups.keys() & totals.counts.groups.keys() for census in censuses)


def _grown_from_census(allocation: Composed, name: str, when: When) -> Field:
    people = allocation.people
    count = allocation.count
    shares = [
        np.divide(part.count, count, out=np.zeros(len(count)), where=count > 0)
        for part in allocation.parts
    ]

    def compute(tile: Tile) -> np.ndarray:
        # A cell takes the growth of the zone that puts most people in it.
        zones, flat, area = allocation.zoning.coverage(tile).entries()
        order = np.argsort(
            area * (allocation.per_weight + allocation.per_km2)[zones], kind="stable"
        )
        zone = np.zeros(tile.size, np.int64)
        zone[flat[order]] = zones[order]
        fraction = np.zeros(tile.size)
        for part, share in zip(allocation.parts, shares, strict=True):
            fraction += share[zone] * part.fraction(name, tile, zone)
        return people.read(tile) * fraction.reshape(tile.shape)

    return Field(key_of(people.key, name, when.year, when.scenario), people.grid, "amount", compute)


def _in_census_shares(
    series: Series, people: Field, name: str, censuses: list[tuple[Placed, float]]
) -> Field:
    """A cell that census zones share has the mix of the people that they put in it."""
    parts = []
    for census, share in censuses:
        kept = series.calendar.census(census.when.year) is census
        counted = series.allocation(census.when) if kept else None
        parts.append((census.zoning, counted, fractions(census.groups[name], census.count), share))

    def compute(tile: Tile) -> np.ndarray:
        mix = np.zeros(tile.shape)
        for zoning, counted, fraction, share in parts:
            if counted is None:
                mix += share * zoning.coverage(tile).mean(fraction, fraction[-1])
            else:
                zone, flat, weight = residents(counted, tile)
                mix += share * np.bincount(flat, weight * fraction[zone], tile.size).reshape(
                    tile.shape
                )
        return people.read(tile) * mix

    return Field(key_of(people.key, name), people.grid, "amount", compute)
