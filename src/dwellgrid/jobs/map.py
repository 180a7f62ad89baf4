"""The main job: counts and layers in, checked population grids out."""

from pathlib import Path

from dwellgrid.evaluate.validation import read_validations
from dwellgrid.jobs.people import assess_people, write_people
from dwellgrid.jobs.results import MapResult
from dwellgrid.jobs.run import finish, start
from dwellgrid.models.section import with_method
from dwellgrid.population.series import Series
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.study.dates import dates_to_map
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.write.maps import map_names
from dwellgrid.write.outputs import REPORT_FILE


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

    A model learns from each census how people follow the recipe's layers. Every zone then keeps
    its count exactly, and the model only says where in the zone its people live. Each map is read
    back and audited, and its error is measured on counts that the model has not seen.

    Parameters
    ----------
    recipe : str, pathlib.Path or dict
        A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
    model : str, optional
        A method to use in place of the recipe's, such as "proportional" or "forest".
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
    with start("map", recipe, out, workers, scheduler, tile_size) as (study, outputs, stopwatch):
        dates = dates_to_map(study)
        if report:
            outputs.require_free([REPORT_FILE])
        outputs.require_free(map_names(dates, density, study.recipe.model.intervals))
        validations = read_validations(study)
        series = Series.of(study, with_method(study.recipe.model, model), outputs.scratch)
        findings = write_people(outputs, stopwatch, series, dates, density)
        with stopwatch.timing("assessing"):
            findings |= assess_people(outputs, series, dates, validations)
        summary = finish(outputs, findings, stopwatch, validations, report)
    return MapResult(study.loaded.out, summary)
