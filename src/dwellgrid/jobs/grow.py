"""Grow cities outward and upward, and house each scenario's people in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dwellgrid.evaluate.validation import read_validations
from dwellgrid.growth.demand.choose import demand_of
from dwellgrid.growth.findings import growth_notes, growth_record
from dwellgrid.growth.housing import Housing
from dwellgrid.growth.methods import learn_growth
from dwellgrid.growth.plan import GrowthPlan, growth_section
from dwellgrid.growth.simulate import Simulation, grown_layers
from dwellgrid.growth.sites.regions import land_of
from dwellgrid.jobs.people import assess_people, write_people
from dwellgrid.jobs.results import GrowResult
from dwellgrid.jobs.run import finish, start
from dwellgrid.jobs.stopwatch import Stopwatch
from dwellgrid.layers.stack import Stack
from dwellgrid.population.series import Series
from dwellgrid.preflight.growth import require_future, require_past
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.when import When
from dwellgrid.write.city import city_names, write_cities
from dwellgrid.write.maps import map_names
from dwellgrid.write.outputs import REPORT_FILE, Outputs
from dwellgrid.write.summary import Findings
from dwellgrid.zones.placed import Placed


def grow(
    recipe: RecipeLike,
    *,
    out: str | Path | None = None,
    report: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
) -> GrowResult:
    """Grow a recipe's cities until they meet each scenario's demand, and map their people.

    The recipe's ``[growth]`` table names the layers that grow and the demand for them. People are
    mapped in the years for which a scenario has ``[[totals]]``, by the same model as in
    `map_population`, with the grown layers in place of the observed ones.

    Parameters
    ----------
    recipe : str, pathlib.Path or dict
        A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
    out : str or pathlib.Path, optional
        The folder for the outputs; by default ``out`` beside the recipe.
    report : bool
        Whether also to write ``report.html``.
    workers : int, optional
        The number of threads; by default one a core. It never changes the maps.
    scheduler : str, optional
        The address of a Dask scheduler whose workers share the inputs and `out`.
    tile_size : int
        The side of the tiles that are held in memory, in cells.

    Returns
    -------
    GrowResult
        The folder of outputs, with their summary and ways to look at the cities and the people.

    Examples
    --------
    In the folder that `demo` writes, the recipe has two scenarios:

    >>> import dwellgrid
    >>> result = dwellgrid.grow("recipe.toml", out="futures", report=False)
    >>> sorted(result.volume.scenario.values.tolist())
    ['boom', 'steady']
    """
    with start("grow", recipe, out, workers, scheduler, tile_size) as (study, outputs, stopwatch):
        section = growth_section(study)
        seed = study.recipe.seed
        with stopwatch.timing("demand"):
            land = land_of(study.stack, section)
            require_past(land)
            demand = demand_of(land, seed)
            plan = GrowthPlan.of(demand, section.start, study.recipe.years)
            require_future(land, plan.dates)
            peopled = plan.peopled_dates(study)
        plan.require_horizon()
        outputs.require_free(city_names(section, plan.dates))
        outputs.require_free(map_names(peopled, density=False, intervals=False))
        if report:
            outputs.require_free([REPORT_FILE])
        validations = read_validations(study) if peopled or report else []

        with stopwatch.timing("learning"):
            method = learn_growth(land, demand, seed)
        simulation = Simulation(land, method, demand, seed, outputs.scratch)
        with stopwatch.timing("growing"):
            futures = [simulation.future(name, years) for name, years in plan.years.items()]
        grown = study.stack.rebound(grown_layers(future.grown for future in futures))
        growth = growth_record(simulation, futures)
        study.notes.add(*growth_notes(simulation, growth))

        found = Findings(growth=growth)
        if peopled:
            later = plan.after_start(validations)
            found |= _house_people(outputs, stopwatch, simulation, grown, peopled, later)
        with stopwatch.timing("writing"):
            write_cities(outputs, land, grown, futures)
        study.notes.put_first(*growth.cautions)
        summary = finish(outputs, found, stopwatch, validations, report)
    return GrowResult(study.loaded.out, summary)


def _house_people(
    outputs: Outputs,
    stopwatch: Stopwatch,
    simulation: Simulation,
    grown: Stack,
    dates: Sequence[When],
    validations: Sequence[Placed],
) -> Findings:
    """Map the people of some grown dates, from the layers that can follow growth."""
    study = outputs.study
    housing = Housing(simulation.land, simulation.method.sites, grown, dates)
    section, notes = housing.model(study.recipe.model)
    study.notes.add(*notes)
    series = replace(Series.of(study, section, outputs.scratch), stack=grown)
    found = write_people(outputs, stopwatch, series, dates, density=False)
    with stopwatch.timing("assessing"):
        return found | assess_people(outputs, series, dates, validations)
