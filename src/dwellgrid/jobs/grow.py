"""Grow cities outward and upward, and house each scenario's people in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dwellgrid.errors import LimitError, RecipeError, listed
from dwellgrid.grid import Tile
from dwellgrid.growth.auto.method import AutoGrowth
from dwellgrid.growth.demand.choose import demand_of
from dwellgrid.growth.findings import findings, warnings
from dwellgrid.growth.housing import Housing
from dwellgrid.growth.meca.method import Meca
from dwellgrid.growth.simulate import Future, Grown, Simulation
from dwellgrid.growth.sites.regions import land_of
from dwellgrid.jobs.assess import assess
from dwellgrid.jobs.results import GrowResult
from dwellgrid.jobs.run import Run, start
from dwellgrid.jobs.years import write_years
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.preflight.growth import require_future, require_past
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.store import key_of
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.when import When
from dwellgrid.write.geotiff import tiles_of

MAX_YEARS_GROWN = (
    300  # The longest usual scenarios end in 2300. A later year is a slip, grown decade by decade.
)


def grow(
    recipe: RecipeLike,
    *,
    out: str | Path | None = None,
    report: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
) -> GrowResult:
    """Grow a recipe's cities until they meet each scenario's demand, and map their people where it has totals.

    Args:
        recipe: A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
        out: The folder for the outputs; by default ``out`` beside the recipe.
        report: Also write ``report.html``.
        workers: The number of threads; by default one a core. It never changes the maps.
        scheduler: The address of a Dask scheduler whose workers share the inputs and ``out``.
        tile_size: The side of the tiles that are held in memory, in cells.
    """
    with start("grow", recipe, out, workers, scheduler, tile_size) as run:
        if (section := run.recipe.growth) is None:
            raise RecipeError(
                f"{run.loaded.name} has no [growth] table. Add one, with `start`, `urban` and `demand`."
            )
        with run.timed("demand"):
            land = land_of(run.stack, section)
            require_past(land)
            demand = demand_of(land, run.recipe.seed)
            years = {
                scenario: demand.years(scenario, run.recipe.years) for scenario in demand.paths
            }
            require_future(
                land, [When(year, scenario) for scenario, own in years.items() for year in own]
            )
            peopled = _peopled(run, years)
        _require_horizon(section.start, years)
        run.require_free(_foreseen(section, years, peopled, report))
        with run.timed("learning"):
            method = (Meca if section.method == "meca" else AutoGrowth)(
                land, demand.by_volume, demand.most_needed, run.recipe.seed
            )
        simulation = Simulation(land, method, demand, run.recipe.seed, run.scratch)
        with run.timed("growing"):
            futures = [simulation.future(scenario, own) for scenario, own in years.items()]
        stack, growth = run.stack.rebound(_joined(futures)), findings(simulation, futures)
        run.warnings += [*demand.notes, *warnings(growth)]
        if section.exclude is None:
            run.warnings.append(
                "[growth] has no `exclude`, so nothing keeps new building off water or protected land."
            )
        people = _write_people(run, simulation, stack, peopled) if peopled else {}
        with run.timed("writing"):
            tiles = land.known_tiles()
            for future in futures:
                _write_city(run, section, stack, future, tiles)
        run.warnings[:0] = growth["cautions"]
        summary = run.finish({"growth": growth, **people}, report)
    return GrowResult(run.loaded.out, summary)


def _require_horizon(start_year: int, years: dict[str, list[int]]) -> None:
    last = max(year for own in years.values() for year in own)
    if last - start_year > MAX_YEARS_GROWN:
        raise LimitError(
            f"Growing from {start_year} to {last} is {last - start_year:,} years, and the limit is {MAX_YEARS_GROWN}. "
            "Correct the demand's years or `start`, or end `years` sooner."
        )


def _foreseen(
    section: GrowthSection, years: dict[str, list[int]], peopled: list[When], report: bool
) -> list[str]:
    """The names of the outputs that are known before anything is grown."""
    stems = (
        ["urban", "likelihood", "volume", "height"] if section.volume else ["urban", "likelihood"]
    )
    dates = [When(year, scenario) for scenario, own in years.items() for year in own]
    names = [f"{stem}_{when.label}.tif" for when in dates for stem in stems]
    names += [f"population_{when.label}.tif" for when in peopled]
    return [*names, "report.html"] if report else names


def _joined(futures: Sequence[Future]) -> Grown:
    return {
        name: {when: field for each in futures for when, field in each.grown[name].items()}
        for name in futures[0].grown
    }


def _peopled(run: Run, years: dict[str, list[int]]) -> list[When]:
    """The grown dates that have totals of people."""
    calendar, dates = (
        run.calendar,
        [When(year, scenario) for scenario, own in years.items() for year in own],
    )
    named = dict.fromkeys(
        totals.when.scenario for totals in calendar.totals if totals.when.scenario
    )
    if not calendar.censuses and not named:
        return []
    if not calendar.censuses:
        raise RecipeError(
            "Future people need a [[census]] block to learn from. Add one, or leave out the [[totals]]."
        )
    if named and not named.keys() & years.keys():
        raise RecipeError(
            f"The [[totals]] have the scenarios {listed(named)}, and the demand has {listed(years)}. Name them alike."
        )
    peopled = [when for when in dates if calendar.total(when) and not calendar.census(when.year)]
    if unpeopled := [
        when for when in dates if when not in peopled and not calendar.census(when.year)
    ]:
        run.warnings.append(
            f"There are no [[totals]] for {listed(unpeopled)}, so their people are not mapped."
        )
    for when in peopled:  # Totals that do not fit the census are refused before anything is grown.
        calendar.counts(when)
    return peopled


def _write_people(
    run: Run, simulation: Simulation, stack: Stack, dates: list[When]
) -> dict[str, Any]:
    ends = list({when.scenario: when for when in dates}.values())
    section, notes = Housing(simulation.land, simulation.method.sites, stack, ends).model(
        run.recipe.model
    )
    run.warnings += notes
    series = replace(run.series(), stack=stack, section=section)
    people = write_years(run, series, dates)
    with run.timed("assessing"):
        later = [
            zones for zones in run.validations() if zones.when.year > simulation.land.section.start
        ]
        return people | assess(run, series, dates, later)


def _write_city(
    run: Run, section: GrowthSection, stack: Stack, future: Future, tiles: list[Tile]
) -> None:
    for year, likelihood in future.likelihood.items():
        when = When(year, future.scenario)
        rasters = {
            "urban": (stack.field(section.urban, when), "1 on urban land"),
            "likelihood": (likelihood, f"share of {section.runs} runs that are urban"),
        }
        if section.volume:
            volume = stack.field(section.volume, when)
            rasters["volume"] = volume, "m3 per cell"
            rasters["height"] = (
                _height(volume),
                "m: volume over the cell's area, not over footprint",
            )
        for name, (field, units) in rasters.items():
            file = f"{name}_{when.label}.tif"
            band = tiles_of(run.engine, [field], tiles, f"Writing {file}")
            run.write_tiles(file, band, [name], name == "urban", False, units=units, **when.tags)


def _height(volume: Field) -> Field:
    grid = volume.grid
    return Field(
        key_of(volume.key, "height"),
        grid,
        "level",
        lambda tile: volume.read(tile) / grid.area_km2(tile) / 1e6,
    )
