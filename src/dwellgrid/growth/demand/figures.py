"""Read one variable of a table of regions, years and scenarios.

The table may be long, have a column a year, or be in the IAMC format, in which a column `variable`
says what each row holds.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, InputError, RecipeError, listed
from dwellgrid.growth.sites.land import WHOLE_GRID
from dwellgrid.read.table import Table, find_name
from dwellgrid.read.years import by_year, read_years
from dwellgrid.zones.join import match_ids
from dwellgrid.zones.rows import scenario_names


def variable(table: Table, *spellings: str) -> str | None:
    """Find how a table spells a variable.

    Parameters
    ----------
    table : Table
        Its columns are searched, and its IAMC variables.
    *spellings : str
        The names that the variable may have, the preferred one first.

    Returns
    -------
    str or None
        The first of the spellings that the table has, if any.
    """
    names = list(table.columns)
    if table.find("variable"):
        names += filter(None, pd.unique(table.text("variable")))
    for spelling in spellings:
        if table.find(spelling) or find_name(spelling, names):
            return spelling
    return None


def figures(table: Table, name: str, regions: Sequence[str], *, others: bool) -> pd.DataFrame:
    """Read a variable's figures, and refuse negative or repeated ones.

    Parameters
    ----------
    table : Table
        A table in any of the three shapes.
    name : str
        The column or IAMC variable.
    regions : sequence of str
        The regions' ids, or `WHOLE_GRID`.
    others : bool
        Whether rows of other regions are left out. If not, they are refused.

    Returns
    -------
    pandas.DataFrame
        A row for each cell that is not empty: its `scenario` (empty for the past), `year`, `region`
        (by its number) and `value`.
    """
    if others and regions is not WHOLE_GRID and table.find("region"):
        # What the rows of other regions hold does not matter, so they are not read.
        table = table.take(_region_numbers(table, regions, others=True) >= 0)
    long = by_year(table, name)
    values = long.numbers(name)
    is_given = ~np.isnan(values)
    long = long.take(is_given)
    if not len(long):
        raise InputError(f"{table.source} has no figures for {name!r}. Fill them in.")
    columns = {
        "scenario": scenario_names(long),
        "year": read_years(long),
        "region": _region_numbers(long, regions, others=others),
        "value": values[is_given],
    }
    rows = pd.DataFrame(columns, index=long.rows)
    rows = rows[rows.region >= 0]
    _refuse_faulty_rows(rows, table.source, name)
    return rows.reset_index(drop=True)


def future_scenarios(rows: pd.DataFrame, start: int) -> list[str]:
    """Name the scenarios that reach past the start.

    Parameters
    ----------
    rows : pandas.DataFrame
        A variable, as `figures` gives it.
    start : int
        The year that growth starts from.

    Returns
    -------
    list of str
        Each scenario that has a figure for a later year, in the table's order.

    Examples
    --------
    >>> rows = pd.DataFrame({"scenario": ["", "low", "high"], "year": [2030, 2020, 2030]})
    >>> future_scenarios(rows, 2020)
    ['high']
    """
    is_future = (rows.year > start) & (rows.scenario != "")
    return rows.scenario[is_future].unique().tolist()


def _refuse_faulty_rows(rows: pd.DataFrame, source: str, name: str) -> None:
    """Name the faulty rows by their index, which is their number in the file."""
    impossible = rows.index[~np.isfinite(rows.value) | (rows.value < 0)].unique()
    if len(impossible):
        raise InputError(
            f"{source}: {name!r} is negative or infinite in rows {listed(impossible)}. "
            "Correct them."
        )
    repeated = rows.index[rows.duplicated(["scenario", "year", "region"], keep=False)].unique()
    if len(repeated):
        raise InputError(
            f"{source}: rows {listed(repeated)} give {name!r} twice for one region, year and "
            "scenario. Keep one of each; in [growth.demand], `table_where` can pick the models."
        )


def _region_numbers(table: Table, regions: Sequence[str], *, others: bool) -> np.ndarray:
    """The number of each row's region. It is negative for other regions, if they are allowed."""
    if not table.find("region"):
        if len(regions) > 1:
            raise InputError(
                f"{table.source} needs a column `region`, with the ids {listed(regions)}."
            )
        return np.zeros(len(table), np.int64)

    names = table.text("region")
    if regions is WHOLE_GRID:
        distinct = pd.unique(names)
        if len(distinct) > 1:
            raise RecipeError(
                f"{table.source} has the regions {listed(distinct)}. Give their polygons as "
                "[growth] `regions`."
            )
        return np.zeros(len(table), np.int64)

    numbers = match_ids(names, regions)
    unmatched = numbers < 0
    is_refused = unmatched.all() if others else unmatched.any()
    if is_refused:
        raise InputError(
            f"{table.source}: no polygon has the id {listed(pd.unique(names[unmatched]))}. "
            f"[growth] `regions` has: {listed(regions, MOST_CHOICES)}."
        )
    return numbers
