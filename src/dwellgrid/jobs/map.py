"""The main job: counts and layers in, checked population grids out."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from dwellgrid.errors import RecipeError, listed, suggestion
from dwellgrid.jobs.assess import assess
from dwellgrid.jobs.results import MapResult
from dwellgrid.jobs.run import Run, start
from dwellgrid.jobs.years import write_years
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.recipe.schema import MethodName, ModelSection
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.when import When


def map_population(
    recipe: RecipeLike,
    *,
    model: str | None = None,
    out: str | Path | None = None,
    density: bool = False,
    report: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
) -> MapResult:
    """Spread each zone's count over its cells, for every year of a recipe.

    Args:
        recipe: A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
        model: A method to use in place of the recipe's.
        out: The folder for the outputs; by default ``out`` beside the recipe.
        density: Also write people per km2.
        report: Also write ``report.html``.
        workers: The number of threads; by default one a core. It never changes the map.
        scheduler: The address of a Dask scheduler whose workers share the inputs and ``out``.
        tile_size: The side of the tiles that are held in memory, in cells.
    """
    with start("map", recipe, out, workers, scheduler, tile_size) as run:
        dates = _without_grown(run, run.calendar.dates(run.recipe.years))
        run.require_free(_foreseen(run, dates, density, report))
        validations = run.validations()
        series = replace(run.series(), section=with_method(run.recipe.model, model))
        findings = write_years(run, series, dates, density)
        with run.timed("assessing"):
            findings |= assess(run, series, dates, validations)
        summary = run.finish(findings, report)
    return MapResult(run.loaded.out, summary)


def _without_grown(run: Run, dates: list[When]) -> list[When]:
    """A scenario's years after the start of [growth] are for `grow`. Here their people would get no new building."""
    if (growth := run.recipe.growth) is None:
        return dates
    grown = [when for when in dates if when.scenario is not None and when.year > growth.start]
    kept = [when for when in dates if when not in grown]
    if not kept:
        raise RecipeError(
            f"`years` asks only for futures that follow [growth]: {listed(grown)}. Run `dwellgrid grow` for them, or "
            "add a census year to `years`."
        )
    if grown:
        run.warnings.append(
            f"These futures follow [growth], and are left to `dwellgrid grow`: {listed(grown)}."
        )
    if any(when.year > growth.start for when in kept):
        run.warnings.append(
            f"These maps use no growth after {growth.start}. For that, run `dwellgrid grow`."
        )
    return kept


def _foreseen(run: Run, dates: list[When], density: bool, report: bool) -> list[str]:
    """The names of the outputs that are known before any model is fitted."""
    names = ["report.html"] if report else []
    for when in dates:
        written = {"population": True, "density": density, "interval": run.recipe.model.intervals}
        names += [f"{stem}_{when.label}.tif" for stem, wanted in written.items() if wanted]
    return names


def with_method(section: ModelSection, method: str | None) -> ModelSection:
    """Change the method. The recipe's `params` were meant for its own, so they go with it."""
    if method is None or method == section.method:
        return section
    if method not in get_args(MethodName):
        raise RecipeError(
            f"There is no model {method!r}. {suggestion(method, get_args(MethodName))}"
        )
    return section.model_copy(update={"method": method, "params": {}})
