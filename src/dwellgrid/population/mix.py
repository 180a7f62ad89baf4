"""Carry each census zone's own mix of groups into another year, by the totals' growth of each.

A *mix* is each group's fraction of the people. A *family* is a set of groups that makes up the
whole count, such as the sexes or the ages. It must still do so after its groups have grown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.together import ByGroup
from dwellgrid.study.calendar import Term
from dwellgrid.zones.placed import Placed

# Groups still make up a count if this share of it is rounding, or people of unknown age.
_MOST_UNGROUPED = 0.02

# Groups make up a count exactly if they miss it by this share, which is only the last bits of sums.
_EXACT = 1e-9

# Up to this many groups, every set of them is tried, which is about four thousand sets. Of more,
# only those listed side by side are.
_MOST_COMBINED = 12

# Where families share a group they are scaled in turn, this many times. Each round takes off most
# of the remaining error.
_SCALING_ROUNDS = 50


@dataclass(frozen=True)
class Contribution:
    """The people that one term adds to a year with totals.

    Attributes
    ----------
    term : Term
        The totals, and the census if any, that these people come from.
    count : numpy.ndarray
        How many it puts in each zone of the totals.
    counted : Allocation or None
        The map of the term's census, if it has one.
    """

    term: Term
    count: np.ndarray
    counted: Allocation | None = None

    def mix(self, tile: Tile, zone: np.ndarray) -> ByGroup:
        """Find each group's fraction of these people in each cell of a tile.

        Parameters
        ----------
        tile : Tile
            The cells to compute it for.
        zone : numpy.ndarray
            The zone of the totals that each flat cell lies in.

        Returns
        -------
        callable
            Takes the name of one of the totals' groups, and gives a fraction for each flat cell.
        """
        if self.counted is None:
            return lambda name: self._in_totals[name][zone]

        # Many cells have the same two zones, so the mix is grown once for each pair of zones.
        census_zone, cell, share = residents(self.counted, tile)
        zone_count = len(self.count)
        pairs, pair = np.unique(census_zone * zone_count + zone[cell], return_inverse=True)
        census_zone, totals_zone = np.divmod(pairs, zone_count)
        grown = self._grown(self._at_census(census_zone, totals_zone), totals_zone)
        return mix_of_cells(grown, pair, cell, share, tile)

    def overall_mix(
        self, census_zone: np.ndarray, totals_zone: np.ndarray, people: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Grow the census's mix of each whole zone of the totals.

        Parameters
        ----------
        census_zone, totals_zone : numpy.ndarray
            The pairs of zones that meet.
        people : numpy.ndarray
            The census's people where each pair does.

        Returns
        -------
        dict of str to numpy.ndarray
            Each group's fraction of these people in each zone of the totals.
        """
        zone_count = len(self.count)
        before = {}
        for name, fraction in self._at_census(census_zone, totals_zone).items():
            known = np.isfinite(fraction)
            everyone = np.bincount(totals_zone[known], people[known], zone_count)
            members = np.bincount(totals_zone[known], (people * fraction)[known], zone_count)
            otherwise = self._in_base[name].copy()
            before[name] = np.divide(members, everyone, out=otherwise, where=everyone > 0)
        return self._grown(before, np.arange(zone_count))

    def _grown(
        self, before: dict[str, np.ndarray], totals_zone: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Compute the year's mix from that at the census, for places in the totals' zones."""
        after = {name: before[name] * self._change[name][totals_zone] for name in before}

        members = [name for family in self._families for name in family]
        families_overlap = len(set(members)) < len(members)
        for _ in range(_SCALING_ROUNDS if families_overlap else 1):
            for family in self._families:
                _scale(after, family, sum(before[name] for name in family), otherwise=before)

        # No group may outgrow the people that it is a part of.
        return {name: np.minimum(after[name], np.maximum(before[name], 1)) for name in after}

    def _at_census(self, census_zone: np.ndarray, totals_zone: np.ndarray) -> dict[str, np.ndarray]:
        """Give the same places' mix in the census year, with the totals' for groups it lacks."""
        counted = {name: fraction[census_zone] for name, fraction in self._in_census.items()}
        uncounted = {}
        for name, fraction in self._in_base.items():
            if name not in counted:
                uncounted[name] = fraction[totals_zone]

        # Groups that the census did not count share what its own leave.
        for family in self._families:
            if absent := [name for name in family if name in uncounted]:
                taken = sum(counted[name] for name in family if name not in absent)
                _scale(uncounted, absent, np.maximum(1 - taken, 0))
        return counted | uncounted

    @cached_property
    def _in_census(self) -> dict[str, np.ndarray]:
        """The mix of each zone of the census, for those groups that the totals have too."""
        census = self.term.census
        assert census is not None
        wanted = self.term.totals.counts.groups
        return {
            name: fractions(group, census.count)
            for name, group in census.groups.items()
            if name in wanted
        }

    @cached_property
    def _in_base(self) -> dict[str, np.ndarray]:
        """The mix of each zone of the totals in the census year, or failing that in their own."""
        base = self.term.base
        if base is None:
            return self._in_totals
        mix = {}
        for name, now in self._in_totals.items():
            known = (base.count > 0) & (base.groups[name] > 0)
            mix[name] = np.divide(base.groups[name], base.count, out=now.copy(), where=known)
        return mix

    @cached_property
    def _in_totals(self) -> dict[str, np.ndarray]:
        """The mix of each zone of the totals in their own year."""
        totals = self.term.totals
        return {name: fractions(group, totals.count)[:-1] for name, group in totals.groups.items()}

    @cached_property
    def _change(self) -> dict[str, np.ndarray]:
        """Each group's growth in each zone of the totals, over the growth of all its people."""
        return {
            name: np.divide(self._in_totals[name], then, out=np.ones(len(then)), where=then > 0)
            for name, then in self._in_base.items()
        }

    @cached_property
    def _families(self) -> list[tuple[str, ...]]:
        census = self.term.census
        assert census is not None
        return families_of_totals(self.term.totals, census)


@dataclass(frozen=True)
class Composed(Allocation):
    """The allocation of a year with totals, which knows the parts that its people add up from.

    Attributes
    ----------
    parts : tuple of Contribution
        One for each of the year's terms. Their counts add up to `count`.
    """

    parts: tuple[Contribution, ...] = ()


def fractions(group: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Compute a group's fraction of each zone, and last of them all together.

    Parameters
    ----------
    group : numpy.ndarray
        The group's people in each zone; NaN where they are unknown.
    count : numpy.ndarray
        All the people of each zone.

    Returns
    -------
    numpy.ndarray
        One more value than there are zones. The last also stands for zones that are empty, and for
        land outside the zones.

    Examples
    --------
    >>> fractions(np.array([1.0, 4.0, 0.0]), np.array([10.0, 10.0, 0.0])).tolist()
    [0.1, 0.4, 0.25, 0.25]
    """
    known = ~np.isnan(group)
    overall = float(group[known].sum() / (count[known].sum() or 1))
    by_zone = np.divide(group, count, out=np.full(len(count), overall), where=count > 0)
    return np.append(by_zone, overall)


def families(groups: dict[str, np.ndarray], count: np.ndarray) -> list[tuple[str, ...]]:
    """Find the sets of groups that each make up the count, such as the sexes and the ages.

    Parameters
    ----------
    groups : dict of str to numpy.ndarray
        Each group's people in each zone.
    count : numpy.ndarray
        All the people of each zone.

    Returns
    -------
    list of tuple of str
        The sets, the best fitting first. One that only nearly fits shares no group with an earlier.

    Examples
    --------
    >>> groups = {"men": [4, 6], "old": [1, 2], "women": [6, 4], "pupils": [3, 1], "young": [9, 8]}
    >>> families({name: np.array(group) for name, group in groups.items()}, np.array([10, 10]))
    [('men', 'women'), ('old', 'young')]
    """
    sizes = {name: np.nansum(group) for name, group in groups.items()}
    people = count.sum()
    most_error = _MOST_UNGROUPED * people

    # Only a set whose total is right is worth comparing zone by zone.
    errors = {}
    for candidate in _candidates([name for name in groups if sizes[name] > 0]):
        if abs(sum(sizes[name] for name in candidate) - people) <= most_error:
            by_zone = sum(groups[name] for name in candidate)
            errors[candidate] = np.nansum(np.abs(by_zone - count))

    found: list[tuple[str, ...]] = []
    for candidate in sorted(errors, key=errors.__getitem__):
        exact = errors[candidate] <= _EXACT * people
        apart = all(set(candidate).isdisjoint(family) for family in found)
        if exact or (apart and errors[candidate] <= most_error):
            found.append(candidate)
    return found


def families_of_totals(totals: Placed, census: Placed) -> list[tuple[str, ...]]:
    """Find the families among the groups of some totals, as far as possible from a census.

    Totals may be one row of round figures, in which men and the young add up to everyone by chance.
    A census's many zones leave no such doubt.

    Parameters
    ----------
    totals : Placed
        The counts whose groups are to be sorted into families.
    census : Placed
        A census, which may have all, some or none of those groups.

    Returns
    -------
    list of tuple of str
        The census's families, and then those of the groups that only the totals can place.
    """
    counted = {name: census.groups[name] for name in totals.groups if name in census.groups}
    known = ~np.isnan(sum(counted.values(), census.count))
    shown = families({name: group[known] for name, group in counted.items()}, census.count[known])
    members = {name for family in shown for name in family}
    others = {name: group for name, group in totals.groups.items() if name not in members}
    guessed = families(others, totals.count)
    return shown + [family for family in guessed if not counted.keys() >= set(family)]


def residents(counted: Allocation, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Say whose people a tile's cells held at a census, with an entry for each zone in each cell.

    Parameters
    ----------
    counted : Allocation
        The census's map.
    tile : Tile
        The cells to look at.

    Returns
    -------
    zone : numpy.ndarray
        Each entry's zone. A cell outside the census has the zone after the last.
    cell : numpy.ndarray
        Each entry's flat cell within the tile.
    share : numpy.ndarray
        The zone's share of the cell's people. A cell that held nobody is shared by area.
    """
    zone, cell, covered = counted.zoning.coverage(tile).entries()
    weights = counted.weights.read(tile).ravel()[cell]
    area_km2 = counted.zoning.grid.cell_areas_km2(tile, cell)
    people = covered * (counted.per_weight[zone] * weights + counted.per_km2[zone] * area_km2)

    inhabited = np.bincount(cell, people, tile.size)[cell] > 0
    claims = np.where(inhabited, people, covered)
    claims_by_cell = np.bincount(cell, claims, tile.size)

    outside = np.flatnonzero(claims_by_cell == 0)
    no_zone = np.full(len(outside), len(counted.count))
    return (
        np.concatenate([zone.astype(np.int64), no_zone]),
        np.concatenate([cell, outside]),
        np.concatenate([claims / claims_by_cell[cell], np.ones(len(outside))]),
    )


def mix_of_cells(
    mix: Mapping[str, np.ndarray],
    place: np.ndarray,
    cell: np.ndarray,
    share: np.ndarray,
    tile: Tile,
) -> ByGroup:
    """Give each cell the mix of the places whose people it holds.

    Parameters
    ----------
    mix : mapping of str to numpy.ndarray
        Each group's fraction of each place, such as a zone.
    place, cell, share : numpy.ndarray
        An entry for each place in each flat cell, with its share of the cell's people.
    tile : Tile
        The cells.

    Returns
    -------
    callable
        Takes a group's name, and gives its fraction of each flat cell.
    """
    return lambda name: np.bincount(cell, share * mix[name][place], tile.size)


def _candidates(names: list[str]) -> list[tuple[str, ...]]:
    """List the sets of groups that may be families."""
    if len(names) > _MOST_COMBINED:
        spans = combinations(range(len(names) + 1), 2)
        return [tuple(names[first:last]) for first, last in spans]
    candidates: list[tuple[str, ...]] = []
    for size in range(1, len(names) + 1):
        candidates += combinations(names, size)
    return candidates


def _scale(
    mix: dict[str, np.ndarray],
    names: Sequence[str],
    wanted: np.ndarray | float,
    otherwise: dict[str, np.ndarray] | None = None,
) -> None:
    """Scale some groups of a mix, in place, so that they add up as wanted.

    Where they are all zero, they take the values `otherwise`.
    """
    total = np.sum([mix[name] for name in names], axis=0)
    for name in names:
        fallback = (otherwise or mix)[name].copy()
        mix[name] = np.divide(mix[name] * wanted, total, out=fallback, where=total > 0)
