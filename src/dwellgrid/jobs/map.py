"""The main job: counts and layers in, checked population grids out."""

from dataclasses import replace
from pathlib import Path

from dwellgrid.evaluate.assess import Assessor
from dwellgrid.evaluate.validation import read_validations
from dwellgrid.jobs.applying import as_applied
from dwellgrid.jobs.people import assess_people, write_people
from dwellgrid.jobs.results import MapResult
from dwellgrid.jobs.run import finish, start
from dwellgrid.jobs.stopwatch import Stopwatch
from dwellgrid.models.saved.section import LoadedSection
from dwellgrid.models.section import Regressor, with_method
from dwellgrid.population.own_level import at_own_level
from dwellgrid.population.series import Series
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.study.dates import dates_to_map
from dwellgrid.study.provenance import checksums_meanwhile
from dwellgrid.summary.whole import Summary
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.write.maps import map_names
from dwellgrid.write.model import save_models
from dwellgrid.write.outputs import REPORT_FILE, Outputs
from dwellgrid.zonal.modelled import ESTIMATED_BY, MODEL_ALONE, MODEL_AND_TOTALS


def map_population(
    recipe: RecipeLike,
    *,
    model: str | Regressor | None = None,
    out: str | Path | None = None,
    density: bool = False,
    report: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
) -> MapResult:
    """Spread each zone's count over its cells, for every year of a recipe.

    A model learns from each census how people follow the recipe's layers. Every zone then keeps
    its count exactly, and the model only says where in the zone its people live. Each map is read
    back and audited, and its error is measured on counts that the model has not seen. The model
    is saved as ``model.json``, which another recipe can apply with `load` under ``[model]``.

    Parameters
    ----------
    recipe : str, pathlib.Path or dict
        A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
    model : str or scikit-learn regressor, optional
        A method to use in place of the recipe's or of its saved model, such as "proportional" or
        "forest". A regressor or a pipeline is cloned, and fitted to the zones as "forest" is.
    out : str or pathlib.Path, optional
        The folder for the outputs; by default ``out`` beside the recipe.
    density : bool
        Whether also to write people per km2.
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
    MapResult
        The folder of outputs, with their summary and ways to look at the maps.

    Examples
    --------
    In the folder that `demo` writes, the recipe has three censuses:

    >>> import dwellgrid
    >>> result = dwellgrid.map_population("recipe.toml", out="maps", report=False)
    >>> result.population.year.values.tolist()
    [2000, 2010, 2020]
    >>> round(result.summary["years"][-1]["people"])
    797631
    """
    running = start("map", recipe, out, workers, scheduler, tile_size, refit=model is not None)
    with running as (_, outputs, stopwatch):
        summary = make_maps(outputs, stopwatch, model, density=density, report=report, save=True)
    return MapResult(outputs.study.loaded.out, summary)


def make_maps(
    outputs: Outputs,
    stopwatch: Stopwatch,
    model: str | Regressor | None,
    *,
    density: bool,
    report: bool,
    save: bool,
) -> Summary:
    """Stage the maps of a study that has been laid out, with their summary.

    Parameters
    ----------
    outputs : Outputs
        Where to write, with the study.
    stopwatch : Stopwatch
        It times the steps.
    model : str, scikit-learn regressor or None
        A method to use in place of the recipe's.
    density, report : bool
        Whether also to write people per km2, and ``report.html``.
    save : bool
        Whether also to write the model, unless it was loaded.

    Returns
    -------
    Summary
        What ``summary.json`` holds.
    """
    study = outputs.study
    section = with_method(study.recipe.model, model)
    dates = dates_to_map(study)
    is_loaded = isinstance(section, LoadedSection)
    if report:
        outputs.require_free([REPORT_FILE])
    outputs.require_free(map_names(dates, density, section.intervals))
    validations = read_validations(study)
    series = Series.of(study, section, outputs.scratch)
    if not study.recipe.census:
        with stopwatch.timing("weighing"):
            outputs, series = _without_census(outputs, series)
    findings = write_people(outputs, stopwatch, series, dates, density)
    with checksums_meanwhile(study):
        with stopwatch.timing("assessing"):
            assessor = Assessor(outputs.study, series, validations, dates)
            findings |= assess_people(outputs, series, dates, assessor)
            if is_loaded:
                findings = as_applied(findings, study, series)
        if save and not is_loaded:
            with stopwatch.timing("writing"):
                save_models(outputs, series, dates, findings, assessor.held_so_far)
    return finish(outputs, findings, stopwatch, validations, report)


def _without_census(outputs: Outputs, series: Series) -> tuple[Outputs, Series]:
    """Mark a saved model's maps as estimates. With no totals either, it gives their people too."""
    if series.calendar.totals:
        return replace(outputs, tags={ESTIMATED_BY: MODEL_AND_TOTALS}), series
    series = at_own_level(series)
    study = replace(outputs.study, calendar=series.calendar)
    return replace(outputs, study=study, tags={ESTIMATED_BY: MODEL_ALONE}), series
