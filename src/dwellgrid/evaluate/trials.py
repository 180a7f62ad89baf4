"""The two trials of a map, on validation zones and on its own census's merged zones, and their results in words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dwellgrid.evaluate.held_out import HeldOut, hold_out
from dwellgrid.evaluate.scores import Answer, Validation, parents
from dwellgrid.population.series import Series
from dwellgrid.when import When
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zones.placed import Placed

_TOTALS_DIFFER = 0.02
_NO_FINER = (
    0.02  # Zones that area alone gets as right as this are hardly finer than those that were kept.
)
_MANY_MASKED = 0.005


@dataclass(frozen=True)
class Trial:
    """A map's people in zones whose counts are known."""

    when: When
    kind: str
    scale: str
    answer: Answer
    mapped: np.ndarray
    caveats: list[str] = field(default_factory=list)
    seen: bool = (
        False  # Whether the map or its model was given these counts, or ones that add up to them.
    )

    def entry(self, column: str | None = None) -> dict[str, Any]:
        """The trial as one of the summary's `errors`; `column` names the groups of `by`."""
        answer = self.answer
        assert answer.baseline is not None
        own, baseline = answer.scores(self.mapped, column), answer.scores(answer.baseline)
        statement = self.when.sentence(
            f"the error is {own['relative_mae']:.1%} of the people counted, against "
            f"{baseline['relative_mae']:.1%} for spreading them by area. It is measured on {self.scale}."
        )
        return {
            **{"year": self.when.year, "scenario": self.when.scenario, "measured": True},
            "statement": " ".join([statement, *self.caveats]),
            **{"kind": self.kind, "scale": self.scale, "seen": self.seen},
            **{"zones": len(answer.ids), "median_zone_km2": np.median(answer.area_km2)},
            **own,
            "baseline_relative_mae": baseline["relative_mae"],
            "baseline": {"counts": baseline["counts"], "density": baseline["density"]},
            "worst": answer.worst(self.mapped),
        }


def on_validation(series: Series, when: When, source: PeopleMap, validation: Validation) -> Trial:
    answer = validation.answer
    zones, calendar = validation.zones, series.calendar
    mapped, counted = validation.people(series.stack.engine, source), answer.counted
    learned = any(_same_zones(zones, census) for census in calendar.censuses)
    kept = _same_zones(zones, calendar.counts(when))
    implied = (
        answer.baseline is not None
        and np.abs(answer.baseline - counted).sum() < _NO_FINER * counted.sum()
    )
    caveats = []
    if kept:
        caveats.append(
            "These are the very counts that the map keeps, so this is no measure of its accuracy."
        )
    elif learned:
        caveats.append(
            "The model learned from these very zones' counts, so this is not a test on unseen counts."
        )
    elif implied:
        caveats.append(
            "Area alone nearly matches these counts, so they say little of the map within its zones."
        )
    if abs(gap := mapped.sum() / counted.sum() - 1) > _TOTALS_DIFFER:
        caveats.append(
            f"The map holds {abs(gap):.0%} {'more' if gap > 0 else 'fewer'} people there than they add up to, "
            "which is part of the error: check their year and their extent."
        )
    caveats += validation.notes
    scale = (
        f"{len(counted):,} validation zone{'s' * (len(counted) > 1)} of typically {_size(answer)}"
    )
    return Trial(
        when, "validation", scale, answer, mapped, caveats, bool(learned or kept or implied)
    )


def _same_zones(zones: Placed, other: Placed) -> bool:
    """Whether most of the people are in zones that the other has too, in the same place and with the same count."""

    def marks(placed: Placed) -> list[tuple[float, ...]]:
        table = np.column_stack([placed.zoning.boxes, placed.count[placed.zoning.labels]])
        return list(map(tuple, table.round().tolist()))

    known = set(marks(other))
    return bool(zones.count[[mark in known for mark in marks(zones)]].sum() > zones.count.sum() / 2)


def held_out_of(series: Series, census: Placed, thorough: bool = False) -> HeldOut:
    """Hold out a census's zones. If the map keeps coarser totals in its place, those are the zones to split."""
    held = hold_out(series.fit(census), thorough)
    if series.calendar.census(census.when.year) is None and (
        totals := series.calendar.total(census.when)
    ):
        held = held.regrouped(parents(census.zoning, totals.zoning)[held.zones])
    return held


def on_held_out(series: Series, census: Placed, held: HeldOut) -> Trial | None:
    """None if there are no two zones with people to merge."""
    if not held.counted.any():
        return None
    zoning, area_km2 = census.zoning, series.fit(census).sample.area_km2
    masked = census.count[area_km2 == 0].sum() / census.count.sum()
    if series.section.mask is not None:  # The baseline knows of no mask.
        area_km2 = zoning.sums(series.stack.engine, zoning.grid.area_km2)
    answer = Answer.of(census, area_km2[held.zones], held.split(area_km2[held.zones]), held.zones)
    zones, merged = (
        f"{len(held.zones):,} census zones of typically {_size(answer)}",
        len(np.unique(held.group)),
    )
    scale = f"{zones}, {held.how}, merged into {merged:,} and split again"
    caveats = ["Smaller areas are not tested, and their error is usually larger."]
    if masked > _MANY_MASKED:
        caveats.append(
            f"It leaves out {masked:.1%} of the people, whose zones lie wholly outside the mask."
        )
    return Trial(census.when, held.kind, scale, answer, held.split(), caveats)


def _size(answer: Answer) -> str:
    km2 = float(f"{np.median(answer.area_km2):.2g}")
    return f"{km2:,.0f} km²" if km2 >= 10 else f"{km2:g} km²"
