"""Carry each census zone's own mix of groups into another year, by the totals' growth of each group."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.population.allocate import Allocation
from dwellgrid.study.calendar import Term

_MOST_UNGROUPED = (
    0.02  # Groups still make up a count if this share of it is rounding, or people of unknown age.
)
_MOST_COMBINED = 12  # Up to this many groups, every set of them is tried. Of more, only those listed side by side.
_ROUNDS = (
    50  # Of scaling, where sets share a group. Each round takes off most of the remaining error.
)


@dataclass(frozen=True)
class Contribution:
    """One term of a year's people: how many it puts in each zone of the totals, and the map of its census if any."""

    term: Term
    count: np.ndarray
    counted: Allocation | None = None

    def fraction(self, name: str, tile: Tile, zone: np.ndarray) -> np.ndarray:
        """A group's fraction of the people in each cell of a tile, given the zone of the totals that each lies in."""
        if self.counted is None:
            totals = self.term.totals
            return fractions(totals.groups[name], totals.count)[zone]
        own, flat, weight = residents(self.counted, tile)
        zones = len(self.count)
        pairs, pair = np.unique(own * zones + zone[flat], return_inverse=True)
        grown = self._grown(*np.divmod(pairs, zones))[name]
        return np.bincount(flat, weight * grown[pair], tile.size)

    def _grown(self, own: np.ndarray, zone: np.ndarray) -> dict[str, np.ndarray]:
        """Each group's fraction where zones of the census meet zones of the totals."""
        before = {name: values[own] for name, values in self._in_census.items()}
        lacking = {
            name: values[zone] for name, values in self._in_base.items() if name not in before
        }
        for (
            family
        ) in self._families:  # Groups that the census did not count share what its own leave.
            if absent := [name for name in family if name in lacking]:
                rest = np.maximum(1 - sum(before[name] for name in family if name not in absent), 0)
                _scale(lacking, absent, rest)
        before |= lacking
        after = {name: values * self._change[name][zone] for name, values in before.items()}
        members = [name for family in self._families for name in family]
        for _ in range(1 if len(set(members)) == len(members) else _ROUNDS):
            for family in self._families:
                _scale(after, family, sum(before[name] for name in family), before)
        # No group may outgrow the people that it is a part of.
        return {
            name: np.minimum(values, np.maximum(before[name], 1)) for name, values in after.items()
        }

    @cached_property
    def _in_census(self) -> dict[str, np.ndarray]:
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
        """Each group's fraction of the totals in the census year, or failing that in their own."""
        base = self.term.base
        if base is None:
            return self._in_totals
        found = {}
        for name, now in self._in_totals.items():
            known = (base.count > 0) & (base.groups[name] > 0)
            found[name] = np.divide(base.groups[name], base.count, out=now.copy(), where=known)
        return found

    @cached_property
    def _in_totals(self) -> dict[str, np.ndarray]:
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
        counts = census if self._in_census.keys() == self._in_totals.keys() else self.term.totals
        groups = counts.groups
        return families({name: groups[name] for name in self._in_totals}, counts.count)


def fractions(group: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A group's fraction of each zone, and last of them all, which stands for empty zones and for land outside."""
    known = ~np.isnan(group)
    overall = float(group[known].sum() / (count[known].sum() or 1))
    return np.append(
        np.divide(group, count, out=np.full(len(count), overall), where=count > 0), overall
    )


def families(groups: dict[str, np.ndarray], count: np.ndarray) -> list[tuple[str, ...]]:
    """The sets of groups that each make up the count, such as the sexes and the ages.

    >>> groups = {"men": [4, 6], "old": [1, 2], "women": [6, 4], "pupils": [3, 1], "young": [9, 8]}
    >>> families({name: np.array(group) for name, group in groups.items()}, np.array([10, 10]))
    [('men', 'women'), ('old', 'young')]
    """
    sums = {name: np.nansum(group) for name, group in groups.items()}
    names = [name for name in groups if sums[name] > 0]
    if len(names) <= _MOST_COMBINED:
        sets = [chosen for size in range(1, len(names) + 1) for chosen in combinations(names, size)]
    else:
        sets = [tuple(names[first:last]) for first, last in combinations(range(len(names) + 1), 2)]
    people = count.sum()
    errors = {
        chosen: np.nansum(np.abs(sum(groups[name] for name in chosen) - count))
        for chosen in sets
        if abs(sum(sums[name] for name in chosen) - people) <= _MOST_UNGROUPED * people
    }
    found: list[tuple[str, ...]] = []
    for chosen in sorted(errors, key=errors.__getitem__):
        exact = errors[chosen] <= 1e-9 * people
        apart = not any(set(chosen) & set(family) for family in found)
        if exact or (apart and errors[chosen] <= _MOST_UNGROUPED * people):
            found.append(chosen)
    return found


def _scale(
    shares: dict[str, np.ndarray],
    names: list[str] | tuple[str, ...],
    wanted: np.ndarray | float,
    otherwise: dict[str, np.ndarray] | None = None,
) -> None:
    """Scale some groups so that they add up as wanted. Where they are all zero, they take the values `otherwise`."""
    total = np.sum([shares[name] for name in names], axis=0)
    for name in names:
        fallback = (otherwise or shares)[name].copy()
        shares[name] = np.divide(shares[name] * wanted, total, out=fallback, where=total > 0)


def residents(counted: Allocation, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whose people a tile's cells held at a census: entries of a zone, a flat cell and its share of the cell's people.

    A cell that held nobody is shared by area. One outside the census has the zone after the last.
    """
    zone, flat, area = counted.zoning.coverage(tile).entries()
    weights = counted.weights.read(tile).ravel()[flat]
    area_km2 = counted.zoning.grid.cell_areas_km2(tile, flat)
    people = area * (counted.per_weight[zone] * weights + counted.per_km2[zone] * area_km2)
    people = np.where(np.bincount(flat, people, tile.size)[flat] > 0, people, area)
    in_cell = np.bincount(flat, people, tile.size)
    outside = np.flatnonzero(in_cell == 0)
    return (
        np.concatenate([zone.astype(np.int64), np.full(len(outside), len(counted.count))]),
        np.concatenate([flat, outside]),
        np.concatenate([people / in_cell[flat], np.ones(len(outside))]),
    )


@dataclass(frozen=True)
class Composed(Allocation):
    """The allocation of a year with totals, which knows the parts that its people add up from."""

    parts: tuple[Contribution, ...] = ()
