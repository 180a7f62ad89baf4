"""Read a demand that is given as a table of stocks, and scale it to the base map."""

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, InputError, RecipeError, listed
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.growth.demand.figures import figures, future_scenarios, variable
from dwellgrid.growth.sites.land import Land
from dwellgrid.read.table import Table
from dwellgrid.read.tables import read_table
from dwellgrid.study.pace import beyond_growth
from dwellgrid.when import bracket

UNNAMED = "future"
"""The scenario of a table that names none."""

_MEASURES = ("volume_m3", "area_km2")

# A scaling of up to 1% either way is too small to be worth a note.
_LEAST_QUIET_SCALE = 0.99
_MOST_QUIET_SCALE = 1.01


def read_demand(location: str, land: Land) -> Demand:
    """Read a table of stocks. One that has the start year is scaled to equal the base map then.

    Parameters
    ----------
    location : str
        The table's path or URL.
    land : Land
        The regions that it must give figures for, and their base map.

    Returns
    -------
    Demand
        A path for each scenario that has a year after the start.
    """
    table = read_table(location, ("year", "scenario", "region", *_MEASURES))
    start = land.section.start
    measure = _measure(table, land)
    by_volume = measure == "volume_m3"
    rows = figures(table, measure, land.regions, others=False)
    stock = land.survey(start).stock(by_volume=by_volume)
    if rows.scenario.eq("").all():
        rows["scenario"] = UNNAMED

    paths = {}
    notes = []
    cautions = []
    for scenario in future_scenarios(rows, start):
        given = _given_stocks(rows, scenario, land, table.source)
        base, unexplained = _in_start_year(given, stock, start)
        scale = np.divide(stock, base, out=np.ones(len(stock)), where=(base > 0) & (stock > 0))
        worst = scale[np.argmax(np.abs(np.log(scale)))]
        if worst < _LEAST_QUIET_SCALE or worst > _MOST_QUIET_SCALE:
            notes.append(
                f"The demand of {scenario} was scaled, by up to {worst:.3g}, to equal the base map "
                f"in {start}."
            )
        if unexplained:
            names = listed(land.regions[region] for region in unexplained)
            cautions.append(
                f"The demand of {scenario} for {names} is further from the base map than growth "
                "can explain. If it is of a larger region or in another unit, the maps are wrong: "
                f"add its figure for {start} to {table.source}, so that only its growth is used."
            )
        path = given.loc[start:] * scale
        path.loc[start] = stock
        paths[scenario] = path.interpolate("index")
    if not paths:
        raise InputError(
            f"{table.source} has no scenario with a year after the start, {start}. Add rows, or "
            "change `start`."
        )
    return Demand(by_volume=by_volume, paths=paths, notes=tuple(notes), cautions=tuple(cautions))


def _measure(table: Table, land: Land) -> str:
    """Choose the column of stocks. A table with both is read by volume if there is such a layer."""
    found = [name for name in _MEASURES if variable(table, name)]
    if not found:
        raise InputError(
            f"{table.source} needs a column `volume_m3` or `area_km2`. It has: "
            f"{listed(table.columns, MOST_CHOICES)}."
        )
    if not land.section.volume and found == ["volume_m3"]:
        raise RecipeError(
            f"{table.source} demands volume. Name the layer in [growth] `volume`, or give "
            "`area_km2`."
        )
    return found[0] if land.section.volume else found[-1]


def _given_stocks(rows: pd.DataFrame, scenario: str, land: Land, source: str) -> pd.DataFrame:
    """A scenario's figures as years by regions, with a row for the start that may be empty."""
    # The past serves every scenario, and a scenario's own figure comes first.
    own = rows[rows.scenario.isin(["", scenario])].sort_values("scenario")
    given = own.pivot_table("value", "year", "region", "last")
    years = sorted({land.section.start, *given.index})
    given = given.reindex(index=years, columns=range(len(land.regions)))
    lacking = [land.regions[region] for region in given.columns[given.iloc[-1].isna()]]
    if lacking:
        raise InputError(
            f"{source} has no demand for {listed(lacking)} in {given.index[-1]} ({scenario}). "
            "Add their rows, or leave those polygons out of `regions`."
        )
    return given


def _in_start_year(
    given: pd.DataFrame, stock: np.ndarray, start: int
) -> tuple[np.ndarray, list[int]]:
    """Each region's figure to scale to the base map, or NaN; and those that need one but have none.

    A table that only has years around the start is taken as it stands, unless it cannot be of the
    same place.
    """
    base = given.loc[start].to_numpy(copy=True)
    unexplained = []
    for region in np.flatnonzero(np.isnan(base) & (stock > 0)).tolist():
        by_year = given[region].dropna()
        around = bracket(start, by_year.index.tolist())
        ratios = {year: by_year[year] / stock[region] for year, _ in around}
        if not beyond_growth(ratios, start):
            continue
        if len(around) > 1:
            base[region] = sum(share * by_year[year] for year, share in around)
        else:
            unexplained.append(region)
    return base, unexplained
