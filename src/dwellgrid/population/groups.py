"""People by sex, age or any other group. Groups that make up a count add up to its map in every cell."""

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.calendar import Calendar, around
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed


def group_counts(calendar: Calendar, when: When, allocation: Allocation) -> dict[str, np.ndarray] | None:
    """Each group's count in each zone of the allocation, if its band is exactly ``allocation.of(count).people``.

    It is None where the mix changes within those zones, as it does when it comes from a census of another year.
    """
    own = calendar.census(when.year) or calendar.total(when)
    if not own or not own.groups:
        return None
    scale = np.divide(allocation.count, own.count, out=np.ones(len(own.count)), where=own.count > 0)
    return {name: count * scale for name, count in own.groups.items()}


def groups(calendar: Calendar, when: When, allocation: Allocation) -> dict[str, Field]:
    """Each group's people: by the year's own counts of it, or else in the shares that the censuses found."""
    if counts := group_counts(calendar, when, allocation):
        return {name: allocation.of(count).people for name, count in counts.items()}
    censuses = around(calendar.censuses, when.year)
    shared = [name for name in censuses[0][0].groups if all(name in census.groups for census, _ in censuses)]
    return {name: _in_census_shares(allocation.people, name, censuses) for name in shared}


def _in_census_shares(people: Field, name: str, censuses: list[tuple[Placed, float]]) -> Field:
    parts = [(census.zoning, _fractions(census.groups[name], census.count), share) for census, share in censuses]

    def compute(tile: Tile) -> np.ndarray:
        fractions = (share * zoning.coverage(tile).mean(*fraction) for zoning, fraction, share in parts)
        return people.read(tile) * sum(fractions)

    return Field(key_of(people.key, name), people.grid, "amount", compute)


def _fractions(group: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, float]:
    """The group's fraction of each zone, and of them all, which stands for empty zones and for land outside."""
    known = ~np.isnan(group)
    overall = float(group[known].sum() / (count[known].sum() or 1))
    return np.divide(group, count, out=np.full(len(count), overall), where=count > 0), overall
