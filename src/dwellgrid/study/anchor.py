"""Decide which totals are mapped as they stand, and which are anchored: they only give growth since a census."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.study.ground import SharedGround
from dwellgrid.study.pace import CLOSE, SAME_YEAR, beyond_growth, telling_years, times
from dwellgrid.when import bracket
from dwellgrid.zones.counts import Base, Counts

_FAR_REACH = 10  # Zones with this many times the census's area have more people for their size, not for their growth.
_UNKEPT_LEEWAY = 5  # A census that is not kept need not agree with the totals, though it is still of their place.

Path = dict[int, Counts]
"""The totals of one scenario and of the past, by year."""


def anchor_totals(
    blocks: Sequence[tuple[list[Counts], bool | None]], censuses: Sequence[tuple[Counts, bool]]
) -> list[Counts]:
    """Give all the totals, with the `bases` of those that are anchored and the `faults` of those that cannot be used.

    Each block of totals comes with its `anchor`, and each census with its `keep`.
    """
    judge = _Judge(
        {census.when.year: census for census, _ in censuses},
        {census.when.year: census for census, keep in censuses if keep},
        [totals for block, _ in blocks for totals in block],
    )
    return [judge.settled(totals, block, anchor) for block, anchor in blocks for totals in block]


@dataclass
class _Judge:
    censuses: dict[int, Counts]
    kept: dict[int, Counts]
    totals: list[Counts]
    _grounds: dict[tuple[int, int], SharedGround] = field(default_factory=dict)

    def settled(self, totals: Counts, block: list[Counts], anchor: bool | None) -> Counts:
        if anchor is False or not self.censuses:
            return totals
        path = _path(block, totals.when.scenario)
        if anchor:
            return self._anchored(
                totals, path if self._reached(path) else self._with_other_blocks(totals, path)
            )
        if reached := self._reached(path):
            census = _nearest(reached, totals.when.year)
            if self._too_far(path, census):
                return self._anchored_unasked(totals, path, census)
            return self._with_gap(totals, path, census)
        if (
            not self.kept and totals.geometry is not None
        ):  # The census only teaches, and the totals are the map.
            return totals
        joined = self._with_other_blocks(totals, path)
        if reached := self._reached(joined):
            census = _nearest(reached, totals.when.year)
            if self._too_far(joined, census) and self._continues(path, joined, census):
                return self._anchored_unasked(totals, joined, census)
        census = _nearest(self.censuses, totals.when.year)
        if not reached and self._too_far(joined, census) and self._continues(path, joined, census):
            return self._refused(totals, joined, census)
        return self._refused(totals, path, census) if self._too_far(path, census) else totals

    def _reached(self, path: Path) -> dict[int, Counts]:
        """The kept censuses whose years lie within a path's."""
        return {
            year: census for year, census in self.kept.items() if min(path) <= year <= max(path)
        }

    def _with_other_blocks(self, totals: Counts, path: Path) -> Path:
        """The census year may be in another block for the same zones, as it is when each year is a plain number."""
        alike = [other for other in self.totals if np.array_equal(other.ids, totals.ids)]
        return _path(alike, totals.when.scenario) | path

    def _continues(self, path: Path, joined: Path, census: Counts) -> bool:
        """Whether a block is on the scale of the other blocks' figures for the census year, and not on the census's."""
        own = self._ratio(_nearest(path, census.when.year), census)
        others = self._ratio(_nearest(joined, census.when.year), census)
        return own > 0 and others > 0 and abs(np.log(own / others)) < abs(np.log(own))

    def _ground(self, totals: Counts, census: Counts) -> SharedGround | None:
        if totals.geometry is None:
            return None
        key = id(totals.geometry), census.when.year
        if key not in self._grounds:
            self._grounds[key] = SharedGround.of(totals.geometry, census)
        return self._grounds[key]

    def _ratio(self, totals: Counts, census: Counts) -> float:
        """The totals as a multiple of the census. Their zones are only compared if the plain sums disagree."""
        people = np.nansum(census.count)
        ratio = float(np.nansum(totals.count) / people) if people > 0 else 1.0
        if 1 / SAME_YEAR <= ratio <= SAME_YEAR:
            return ratio
        ground = self._ground(totals, census)
        return ground.ratio(totals) if ground else ratio

    def _too_far(self, path: Path, census: Counts) -> bool:
        """Whether the totals that are nearest to a census in time cannot be of the same place, in the same unit."""
        year = census.when.year
        ratios = {date: self._ratio(path[date], census) for date in telling_years(year, path)}
        if min(ratios[date] for date, _ in bracket(year, path)) > SAME_YEAR:
            ground = self._ground(_nearest(path, year), census)
            if ground and ground.reach > _FAR_REACH:
                return True
        return beyond_growth(ratios, year, 1.0 if self.kept else _UNKEPT_LEEWAY)

    def _compared(self, path: Path, census: Counts) -> str:
        totals = _nearest(path, census.when.year)
        ratio = times(self._ratio(totals, census))
        return f"The [[totals]] of {totals.when.year} are {ratio} the census of {census.when.year}"

    def _with_gap(self, totals: Counts, path: Path, census: Counts) -> Counts:
        year = census.when.year
        if year not in path or totals.geometry is not None:
            return totals
        gap = self._ratio(path[year], census) - 1
        if abs(gap) <= CLOSE:
            return totals
        remark = (
            f"The [[totals]] of {year} differ from the census by {gap:+.0%}, so the maps jump by as much. "
            "Set `anchor = true` to use only their growth."
        )
        return replace(totals, remark=remark)

    def _refused(self, totals: Counts, path: Path, census: Counts) -> Counts:
        year = census.when.year
        remedy = f"add their figure for {year}" if self.kept else "keep the census"
        fault = (
            f"{self._compared(path, census)}, which growth cannot explain ({totals.source}). Check their unit. If they "
            f"are of a larger region, {remedy} and set `anchor = true`, so that only their growth is used. If they "
            "are right as they stand, set `anchor = false`."
        )
        return replace(self._within_census(totals), faults=(fault,))

    def _anchored_unasked(self, totals: Counts, path: Path, census: Counts) -> Counts:
        remark = (
            f"{self._compared(path, census)}, so only their growth from the census year is used, on the census's "
            "territory. Set `anchor = true` to confirm that, or `anchor = false` to map them as they stand."
        )
        return replace(self._anchored(totals, path), remark=remark)

    def _anchored(self, totals: Counts, path: Path) -> Counts:
        """Between two censuses both have a share, or the series would jump at the second."""
        if not self.kept:
            return replace(totals, faults=("[[totals]] `anchor` needs a [[census]] that is kept.",))
        totals = self._within_census(totals)
        if not (reached := self._reached(path)):
            year = _nearest(self.kept, totals.when.year).when.year
            fault = f"`anchor` needs {totals.source} to reach the census year {year}. Add that year to it."
            return replace(totals, faults=(fault,))
        bases = tuple(
            _base(totals, path, year, share) for year, share in bracket(totals.when.year, reached)
        )
        faults = tuple(
            f"`anchor` needs people in {base.year}, and {totals.source} has none for {listed(totals.ids[lacking])}. "
            "Add them."
            for base in bases
            if (lacking := (totals.count > 0) & ~(base.count > 0)).any()
        )
        return replace(totals, bases=bases, faults=totals.faults + faults)

    def _within_census(self, totals: Counts) -> Counts:
        """A town's people must not be spread over the nation whose growth they take."""
        ground = self._ground(totals, _nearest(self.kept or self.censuses, totals.when.year))
        return (
            ground.cut(totals)
            if ground and ground.reaches_beyond and ground.holder.max() >= 0
            else totals
        )


def _path(dated: Iterable[Counts], scenario: str | None) -> Path:
    """The past serves every scenario, and a scenario's own figure comes first."""
    past = {totals.when.year: totals for totals in dated if totals.when.scenario is None}
    return past | {totals.when.year: totals for totals in dated if totals.when.scenario == scenario}


def _nearest(dated: dict[int, Counts], year: int) -> Counts:
    return dated[min(sorted(dated), key=lambda date: abs(date - year))]


def _base(totals: Counts, path: Path, year: int, share: float) -> Base:
    """What a path gives each zone of the totals in a census year. A figure that it lacks is unknown."""
    count = np.zeros(len(totals.ids))
    groups = {name: np.zeros(len(totals.ids)) for name in totals.groups}
    for date, part in bracket(year, path):
        given = path[date]
        row_of = {zone: row for row, zone in enumerate(given.ids)}
        rows = np.array([row_of.get(zone, -1) for zone in totals.ids])
        count += part * np.where(rows >= 0, given.count[rows], np.nan)
        for name in groups:
            groups[name] += part * given.groups[name][rows] if name in given.groups else np.nan
    return Base(year, share, count, groups)
