"""State each map's error, explain its model, and write its intervals if asked. `map` and `grow` share this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dwellgrid.evaluate.explain import explain
from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.saturation import saturation, volume_layer
from dwellgrid.evaluate.scores import Validation
from dwellgrid.evaluate.trials import Trial, held_out_of, on_held_out, on_validation
from dwellgrid.jobs.intervals import write_intervals
from dwellgrid.jobs.run import Run
from dwellgrid.jobs.years import written, written_map
from dwellgrid.layers.field import Field
from dwellgrid.models.fitting import FittedModel
from dwellgrid.population.series import Series
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed, nearest_census

_MOST_WITH_POINTS = 6


def assess(
    run: Run, series: Series, dates: Sequence[When], validations: Sequence[Placed]
) -> dict[str, Any]:
    """Give the summary's `errors`, `explanation`, `saturation` and any `intervals`, for maps that have been written."""
    assessor = _Assessor(run, series, usable(run, validations, dates))
    findings: dict[str, Any] = {
        "errors": [entry for when in dates for entry in assessor.errors(when)]
    }
    fit = series.fit(nearest_census(series.calendar.censuses, dates[-1].year))
    explanation = explain(fit.model, fit.sample, series.seed)
    findings["explanation"] = explanation and {"year": fit.census.when.year, **explanation}
    when = min(dates, key=lambda when: abs(when.year - fit.census.when.year))
    findings["saturation"] = saturation_of(run, series, fit, when, _people(run, when))
    if series.section.intervals:
        findings["intervals"] = [
            write_intervals(run, series, when, written_map(run, when), assessor.held_out(when))
            for when in dates
        ]
    return findings


def usable(run: Run, validations: Sequence[Placed], dates: Sequence[When]) -> list[Placed]:
    """The validations that can score a map. The others are named in the warnings."""
    found = []
    for zones in validations:
        run.warnings += zones.counts.notes
        if zones.when.year not in {when.year for when in dates}:
            run.warnings.append(
                f"The validation of {zones.when} is not used, as that year is not among the `years`."
            )
        elif not zones.count.any():
            run.warnings.append(f"The validation of {zones.when} is not used, as it counts nobody.")
        elif not zones.zoning.tiles(run.engine):
            run.warnings.append(_off_the_map(zones))
        else:
            found.append(zones)
    return found


def _off_the_map(zones: Placed) -> str:
    return f"The validation of {zones.when} is not used, as it lies off the map. Check its `crs`."


def by_column(run: Run) -> str:
    return " or ".join(dict.fromkeys(block.by for block in run.recipe.validation if block.by))


def saturation_of(
    run: Run, series: Series, fit: FittedModel, when: When, people: Field
) -> dict[str, Any] | None:
    if (layer := volume_layer(fit.sample.columns, series.section.prior)) is None:
        return None
    tiles = series.calendar.counts(when).zoning.tiles(run.engine)
    curve = saturation(run.engine, series.stack.field(layer, when), people, tiles)
    return curve and {"year": when.year, "layer": layer, **curve}


def _people(run: Run, when: When) -> Field:
    return written(run, f"population_{when.label}.tif")


@dataclass
class _Assessor:
    run: Run
    series: Series
    validations: list[Placed]
    _held: dict[int, tuple[HeldOut, Trial | None]] = field(default_factory=dict)
    _with_points: int = 0

    def held_out(self, when: When) -> HeldOut:
        """Of the nearest census."""
        return self._census_trial(when)[0]

    def errors(self, when: When) -> list[dict[str, Any]]:
        """The measures of one map. The first is on unseen counts, or says that there is none."""
        trials = sorted(self._validated(when), key=lambda trial: trial.seen)
        census_year = any(census.when.year == when.year for census in self.series.calendar.censuses)
        unseen, held_out = bool(trials) and not trials[0].seen, []
        if not unseen or self.series.section.split:
            held, trial = self._census_trial(when)
            if census_year and trial:
                held_out = [self._entry(trial) | ({"direct": held.direct} if held.direct else {})]
            elif not unseen:
                held_out = [_not_measured(when, self._why_unmeasured(when, census_year), trial)]
        validated = [self._entry(trial) for trial in trials]
        return validated + held_out if unseen else held_out + validated

    def _why_unmeasured(self, when: When, census_year: bool) -> str:
        if not census_year:
            return "it has no counts that the map has not used"
        if self.series.calendar.census(when.year) is None:
            return "none of the zones that it maps holds two of its census's zones with people"
        return "its census has no two zones with people to merge"

    def _validated(self, when: When) -> Iterator[Trial]:
        for zones in self.validations:
            if zones.when.year == when.year:
                validation = Validation.of(self.run.engine, zones, self.series.allocation(when))
                if validation.answer.counted.any():
                    yield on_validation(self.series, when, written_map(self.run, when), validation)
                else:
                    self.run.warnings.append(_off_the_map(zones))

    def _census_trial(self, when: When) -> tuple[HeldOut, Trial | None]:
        census = nearest_census(self.series.calendar.censuses, when.year)
        if census.when.year not in self._held:
            held = held_out_of(self.series, census)
            self._held[census.when.year] = held, on_held_out(self.series, census, held)
        return self._held[census.when.year]

    def _entry(self, trial: Trial) -> dict[str, Any]:
        self._with_points += 1
        points = (
            {"points": trial.answer.points(trial.mapped)}
            if self._with_points <= _MOST_WITH_POINTS
            else {}
        )
        return trial.entry(by_column(self.run)) | points


def _not_measured(when: When, reason: str, nearest_trial: Trial | None) -> dict[str, Any]:
    statement = when.sentence(f"the error is not measured, as {reason}.")
    if nearest_trial:
        known = nearest_trial.entry()
        statement += (
            f" On the held-out census zones of {known['year']} it is {known['relative_mae']:.1%}, against "
            f"{known['baseline_relative_mae']:.1%} by area, and it is likely to grow with the years from them."
        )
    return {"year": when.year, "scenario": when.scenario, "measured": False, "statement": statement}
