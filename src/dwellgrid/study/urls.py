"""Fetch the URLs of a recipe's layers ahead of a run, which would fetch each when it is read."""

from dwellgrid.read.tables import read_table
from dwellgrid.recipe.growth import EstimatedDemand
from dwellgrid.recipe.layers import Sourced
from dwellgrid.recipe.schema import Recipe
from dwellgrid.study.study import Study
from dwellgrid.when import When
from dwellgrid.zones.rows import scenario_name, scenario_names

_SCENARIO = "{scenario}"


def fetch_layer_urls(recipe: Recipe, study: Study) -> None:
    """Fetch every URL under ``[layers]`` and ``[compare]``, at each of its dates.

    Parameters
    ----------
    recipe : Recipe
        The recipe, whose tables are local files by now.
    study : Study
        Its counts, which name scenarios, and its stack, which fetches.
    """
    paths = [path for own_paths in recipe.compare.rasters.values() for path in own_paths]
    for spec in recipe.layers.values():
        if isinstance(spec, Sourced):
            for year in spec.dates(_SCENARIO) or [0]:
                paths += spec.paths(When(year))
    for url in paths:
        if "://" in url:
            for scenario in _scenarios(recipe, study) if _SCENARIO in url else [""]:
                study.stack.sources.local(url.replace(_SCENARIO, scenario))


def _scenarios(recipe: Recipe, study: Study) -> list[str]:
    """Name the futures of the totals, and those of the demand."""
    names = {totals.when.scenario for totals in study.calendar.totals}
    demand = recipe.growth.demand if recipe.growth else None
    if isinstance(demand, EstimatedDemand):
        if isinstance(demand.scenarios, list):
            return [scenario_name(name) or name for name in demand.scenarios]
        demand = demand.scenarios or demand.table
    if demand is not None:
        names.update(scenario_names(read_table(demand, ["year", "scenario"])))
    return sorted(name for name in names if name)
