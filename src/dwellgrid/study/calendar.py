"""Which years can be mapped, and from which counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.study.ground import SharedGround
from dwellgrid.when import When, bracket
from dwellgrid.zones.counts import Base
from dwellgrid.zones.placed import Placed, nearest_census, place


class Term(NamedTuple):
    """One share of a year's people: some totals as they stand, or else a census in their zones.

    With a base, the census is multiplied by the totals' growth from it.
    """

    share: float
    totals: Placed
    census: Placed | None = None
    base: Base | None = None  # With a row for each zone of `totals`.


class _Totals(NamedTuple):
    """A year's totals, and the given totals or censuses that they are made from, with their shares."""

    placed: Placed
    sources: list[tuple[Placed, float]]


@dataclass(frozen=True)
class Calendar:
    """The censuses and the totals, by date."""

    censuses: Sequence[Placed]  # All are learned from.
    kept: Sequence[Placed]  # Those whose counts the maps keep.
    totals: Sequence[Placed]
    _found: dict[When, _Totals | None] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _alike: dict[tuple[str, int], bool] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        for role, dated in (("census", self.censuses), ("totals", self.totals)):
            for when, times in Counter(placed.when for placed in dated).items():
                if times > 1:
                    raise RecipeError(
                        f"Two [[{role}]] blocks give {when}. Keep one, or list their `zones` in one."
                    )
        for census in self.censuses:
            if census.when.scenario is not None:
                raise RecipeError(
                    f"{census.counts.source} has scenarios, so it belongs under [[totals]]."
                )

    def census(self, year: int) -> Placed | None:
        return next((census for census in self.kept if census.when.year == year), None)

    def total(self, when: When) -> Placed | None:
        """A scenario's own totals, or else the year's, or else those on the straight line between the years around."""
        found = self._totals(when)
        return found.placed if found else None

    def sources(self, when: When) -> list[tuple[Placed, float]]:
        """The given totals, or the census, that a year's totals are made from, with their shares."""
        found = self._totals(when)
        return found.sources if found else []

    def terms(self, when: When) -> list[Term]:
        """What the people of a year with totals add up from."""
        sources = self.sources(when)
        given = [source for source, _ in sources if not self._is_census(source)]
        terms = []
        for source, share in sources:
            if self._is_census(source):
                terms.append(Term(share, given[0], source))
            elif source.bases:
                terms += [
                    Term(share * base.share, source, self.census(base.year), base)
                    for base in source.bases
                ]
            else:
                terms.append(Term(share, source))
        return terms

    def around(self, year: int) -> list[tuple[Placed, float]]:
        """The kept censuses that a year is blended from, with their shares."""
        return around(self.kept, year)

    def counts(self, when: When) -> Placed:
        """The counts whose zones a year is mapped in: its census, its totals, or between two censuses the nearer."""
        if census := self.census(when.year):
            return census
        if totals := self.total(when):
            if faults := [
                fault for source, _ in self.sources(when) for fault in source.counts.faults
            ]:
                raise InputError(faults[0])
            return totals
        if len(self.around(when.year)) > 1:
            return nearest_census(self.kept, when.year)
        given = sorted({placed.when.year for placed in (*self.kept, *self.totals)})
        raise RecipeError(
            f"Nothing says how many people lived in {when}: it has no [[totals]], and is not between two censuses or "
            "two counts of one territory. Add totals for it, or choose `years` from: "
            f"{listed(given, 20) or 'none yet'}."
        )

    def territories(self, dates: Sequence[When] = ()) -> list[tuple[When, Placed]]:
        """The zones that layers must reach, and when: at each census, and at each date to be mapped."""
        mapped = [(when, self.counts(when)) for when in dates]
        zoned = [
            (
                when,
                nearest_census(self.censuses, when.year) if each.counts.geometry is None else each,
            )
            for when, each in mapped
        ]
        return [(census.when, census) for census in self.censuses] + zoned

    def dates(self, years: Sequence[int] | None) -> list[When]:
        """The maps to make for some years, by default the censuses': one for each scenario that has totals."""
        if not self.censuses:
            raise RecipeError("A population map needs a [[census]] block to learn from.")
        scenarios = sorted(
            {totals.when.scenario for totals in self.totals}, key=lambda name: name or ""
        )
        dates = []
        for year in years or sorted(census.when.year for census in self.censuses):
            found = (
                []
                if self.census(year)
                else [self.total(When(year, scenario)) for scenario in scenarios]
            )
            dates += list(dict.fromkeys(totals.when for totals in found if totals)) or [When(year)]
        for when in dates:
            self.counts(when)
        for label, times in Counter(when.label.casefold() for when in dates).items():
            if times > 1:
                raise InputError(
                    f"Two scenarios would share the file population_{label}.tif. Rename one of them."
                )
        return dates

    def _is_census(self, placed: Placed) -> bool:
        return self.census(placed.when.year) is placed

    def _totals(self, when: When) -> _Totals | None:
        if when not in self._found:
            path = {
                totals.when.year: totals for totals in self.totals if totals.when.scenario is None
            }
            path |= {
                totals.when.year: totals
                for totals in self.totals
                if totals.when.scenario == when.scenario
            }
            given = path.get(when.year)
            self._found[when] = (
                _Totals(given, [(given, 1.0)]) if given else self._between(path, when)
            )
        return self._found[when]

    def _between(self, path: dict[int, Placed], when: When) -> _Totals | None:
        """Interpolate between the nearest counts on each side. One may be a census, so that there is no jump at it."""
        if not path or self.census(when.year):
            return None
        years = [census.when.year for census, _ in self.around(when.year)]
        if len(years) > 1 and not any(years[0] < year < years[1] for year in path):
            return None  # The censuses say all that is known of the years between them.
        known = {census.when.year: census for census in self.kept} | path
        sources = around(list(known.values()), when.year)
        if len(sources) < 2 or not self._one_territory(sources[0][0], sources[1][0]):
            return None
        given = [(source, share) for source, share in sources if not self._is_census(source)]
        return _Totals(self._blended(given, when), sources)

    def _one_territory(self, first: Placed, second: Placed) -> bool:
        census, totals = (first, second) if self._is_census(first) else (second, first)
        if not self._is_census(census):
            whole = [each.counts.geometry is None for each in (first, second)]
            return all(whole) or (not any(whole) and first.zoning.key == second.zoning.key)
        if totals.counts.geometry is None or totals.bases:
            return True
        key = totals.zoning.key, census.when.year
        if key not in self._alike:
            self._alike[key] = SharedGround.of(
                totals.counts.geometry.iloc[totals.rows], census.counts
            ).alike
        return self._alike[key]

    def _blended(self, given: list[tuple[Placed, float]], when: When) -> Placed:
        """The totals' own figures in a year between theirs. It belongs to a scenario only if one of them does."""
        first = given[0][0]
        shares = [share for _, share in given]

        def mean(figures: list[np.ndarray]) -> np.ndarray:
            values = np.full(len(first.counts.ids), np.nan)
            values[first.rows] = np.average(figures, axis=0, weights=shares)
            return values

        names = [
            name
            for name in first.groups
            if all(name in totals.counts.groups for totals, _ in given)
        ]
        counts = replace(
            first.counts,
            when=when if any(totals.when.scenario for totals, _ in given) else When(when.year),
            count=mean([totals.count for totals, _ in given]),
            groups={
                name: mean([totals.counts.groups[name][totals.rows] for totals, _ in given])
                for name in names
            },
            bases=(),
        )
        if counts.geometry is None:
            return place([counts], first.zoning.grid, self.censuses)[0]
        return replace(first, counts=counts)


def around(dated: Sequence[Placed], year: int) -> list[tuple[Placed, float]]:
    """The counts that a year is blended from, with their shares; outside them, the nearest."""
    by_year = {each.when.year: each for each in dated}
    return [(by_year[date], share) for date, share in bracket(year, by_year)] if by_year else []
