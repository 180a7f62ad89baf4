"""People by sex, age or any other group.

Groups that make up a count add up to its map in every cell. A place's *mix* is each group's
fraction of its people.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.fitted_mix import fitted_groups
from dwellgrid.population.future import FutureSeries
from dwellgrid.population.mix import Composed, fractions, mix_of_cells, residents
from dwellgrid.population.series import Series
from dwellgrid.population.together import ByGroup, group_fields, people_in_mix
from dwellgrid.store import key_of
from dwellgrid.study.calendar import around
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed, nearest_census
from dwellgrid.zones.zoning import Zoning


def groups(series: Series, when: When, allocation: Allocation) -> dict[str, Field]:
    """Map each group's people in one year.

    A year that has its own counts of the groups spreads them as it does its whole count. Any other
    takes the mix of the censuses around it, which anchored totals with groups may change. The
    groups of a grown city keep the census's mix and meet their totals too: see `fitted_mix`.

    Parameters
    ----------
    series : Series
        The counts and models of all the years.
    when : When
        The date of the map.
    allocation : Allocation
        All the people of that date.

    Returns
    -------
    dict of str to Field
        People per cell, by the group's name. It is empty if no counts have groups.
    """
    calendar = series.calendar
    totals = calendar.total(when)
    if totals and isinstance(allocation, Composed) and (census := mixed_from(series, when)):
        counted = series.allocation(census.when)
        return fitted_groups(
            series.stack.engine, series.filled(census), counted, totals, allocation
        )

    if counts := group_counts(series, when, allocation):
        return _counted(allocation, counts)

    if totals and totals.groups and isinstance(allocation, Composed):
        return _grown_from_census(allocation, list(totals.groups), when)

    censuses = around(calendar.censuses, when.year)
    first_census, _ = censuses[0]
    names = [
        name for name in first_census.groups if all(name in census.groups for census, _ in censuses)
    ]
    return _in_census_mix(series, allocation.people, names, censuses) if names else {}


def mixed_from(series: Series, when: When) -> Placed | None:
    """Find the census whose mix a grown city's groups are fitted from.

    Parameters
    ----------
    series : Series
        The counts and models of all the years.
    when : When
        The date of the map.

    Returns
    -------
    Placed or None
        The nearest census, if the series is of grown cities and the date's totals share a group
        with it.
    """
    calendar = series.calendar
    totals = calendar.total(when)
    if not isinstance(series, FutureSeries) or not totals or not calendar.kept:
        return None
    census = nearest_census(calendar.kept, when.year)
    return census if census.groups.keys() & totals.groups.keys() else None


def group_counts(
    series: Series, when: When, allocation: Allocation
) -> dict[str, np.ndarray] | None:
    """Give each group's count in each zone, if its band is exactly ``allocation.of(count).people``.

    Parameters
    ----------
    series : Series
        The counts and models of all the years.
    when : When
        The date of the map.
    allocation : Allocation
        All the people of that date.

    Returns
    -------
    dict of str to numpy.ndarray, or None
        A count for each zone of the allocation, by the group's name. It is None where the mix
        changes within those zones, as it does when it comes from a census of another year.
    """
    census = series.calendar.census(when.year)
    own = series.filled(census) if census else series.calendar.total(when)
    if not own or not own.groups or _keeps_census_mix(own, allocation):
        return None
    scale = np.divide(allocation.count, own.count, out=np.ones(len(own.count)), where=own.count > 0)
    return {name: count * scale for name, count in own.groups.items()}


def _keeps_census_mix(totals: Placed, allocation: Allocation) -> bool:
    """Whether some people are grown from a census that has its own counts of the totals' groups."""
    if not isinstance(allocation, Composed):
        return False
    censuses = [part.term.census for part in allocation.parts if part.term.census]
    return any(census.counts.groups.keys() & totals.counts.groups.keys() for census in censuses)


def _counted(allocation: Allocation, counts: dict[str, np.ndarray]) -> dict[str, Field]:
    """Map groups that have a count in each of an allocation's zones."""
    # The weights may take long to compute, and are the same for every group.
    weights = allocation.weights
    remembered = replace(weights, compute=weights.peek, store=None).remembering()
    allocation = replace(allocation, weights=remembered)
    by_group = {name: allocation.of(count) for name, count in counts.items()}

    def prepare(tile: Tile) -> ByGroup:
        coverage = allocation.zoning.coverage(tile)
        return lambda name: by_group[name].fill(coverage)

    keys = {name: own.people.key for name, own in by_group.items()}
    return group_fields(allocation.zoning.grid, keys, prepare)


def _grown_from_census(allocation: Composed, names: list[str], when: When) -> dict[str, Field]:
    """Map groups whose mix at the census has changed by the totals' growth of each group."""
    people = allocation.people
    count = allocation.count
    part_shares = [
        np.divide(part.count, count, out=np.zeros(len(count)), where=count > 0)
        for part in allocation.parts
    ]

    def prepare(tile: Tile) -> ByGroup:
        zone = _main_zones(allocation, tile)
        mixes = [part.mix(tile, zone) for part in allocation.parts]
        shares = [share[zone] for share in part_shares]
        return people_in_mix(people.read(tile), _blended(mixes, shares))

    keys = {name: key_of(people.key, name, when.year, when.scenario) for name in names}
    return group_fields(people.grid, keys, prepare)


def _blended(mixes: Sequence[ByGroup], shares: Sequence[np.ndarray | float]) -> ByGroup:
    """Add some mixes of a tile's flat cells, each times its share of their people."""

    def fraction_of(name: str) -> np.ndarray:
        terms = (share * mix(name) for mix, share in zip(mixes, shares, strict=True))
        return np.asarray(sum(terms))

    return fraction_of


def _main_zones(allocation: Allocation, tile: Tile) -> np.ndarray:
    """Find the zone that puts most people in each flat cell, whose growth the cell then takes."""
    zone, cell, covered = allocation.zoning.coverage(tile).entries()
    rate = allocation.per_weight + allocation.per_km2
    order = np.argsort(covered * rate[zone], kind="stable")
    main_zone = np.zeros(tile.size, np.int64)
    # The last entry of a cell, which is its largest, overwrites the others.
    main_zone[cell[order]] = zone[order]
    return main_zone


class _CensusMix(NamedTuple):
    """The groups' fractions of the people at one census.

    Attributes
    ----------
    zoning : Zoning
        The census's zones.
    counted : Allocation or None
        The census's map, if the census is kept.
    by_zone : dict of str to numpy.ndarray
        Each group's fraction in each zone, and last that of the land outside them.
    """

    zoning: Zoning
    counted: Allocation | None
    by_zone: dict[str, np.ndarray]

    def in_cells(self, tile: Tile) -> ByGroup:
        """Give each group's fraction of each flat cell.

        A cell that zones share has the mix of the people that they put in it.
        """
        by_zone = self.by_zone
        if self.counted is None:
            coverage = self.zoning.coverage(tile)
            return lambda name: coverage.mean(by_zone[name], by_zone[name][-1]).ravel()
        zone, cell, share = residents(self.counted, tile)
        return mix_of_cells(by_zone, zone, cell, share, tile)


def _in_census_mix(
    series: Series, people: Field, names: list[str], censuses: list[tuple[Placed, float]]
) -> dict[str, Field]:
    """Map groups that have the fractions that they had at some censuses, blended by shares."""
    shares = [share for _, share in censuses]
    at_censuses = []
    for census, _ in censuses:
        is_kept = series.calendar.census(census.when.year) is census
        counted = series.allocation(census.when) if is_kept else None
        filled = series.filled(census)
        by_zone = {name: fractions(filled.groups[name], filled.count) for name in names}
        at_censuses.append(_CensusMix(filled.zoning, counted, by_zone))

    def prepare(tile: Tile) -> ByGroup:
        mixes = [mix.in_cells(tile) for mix in at_censuses]
        return people_in_mix(people.read(tile), _blended(mixes, shares))

    keys = {name: key_of(people.key, name) for name in names}
    return group_fields(people.grid, keys, prepare)
