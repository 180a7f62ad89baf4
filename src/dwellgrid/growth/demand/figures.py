"""Read one variable of a table of regions, years and scenarios: long, a column a year, or IAMC."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.read.table import Table, find_name
from dwellgrid.read.years import by_year, read_years
from dwellgrid.zones.join import match_ids
from dwellgrid.zones.rows import scenario_names

WHOLE_GRID = ("all",)


def variable(table: Table, *spellings: str) -> str | None:
    """The first of the spellings that is one of the table's columns, or of its IAMC variables."""
    names = [
        *table.columns,
        *filter(None, pd.unique(table.text("variable")) if table.find("variable") else ()),
    ]
    return next((name for name in spellings if find_name(name, names)), None)


def figures(table: Table, name: str, regions: Sequence[str], others: bool) -> pd.DataFrame:
    """Rows of `scenario` (empty for the past), `year`, `region` (its number) and `value`, without the empty cells.

    Rows of `others` than the regions are left out if they are allowed.
    """
    long = by_year(table, name)
    values = long.numbers(name)
    long, values = long.take(~np.isnan(values)), values[~np.isnan(values)]
    if not len(long):
        raise InputError(f"{table.source} has no figures for {name!r}. Fill them in.")
    columns = {
        "scenario": scenario_names(long),
        "year": read_years(long),
        "region": _regions(long, regions, others),
    }
    rows = pd.DataFrame({**columns, "value": values}, index=long.rows)
    rows = rows[rows.region >= 0]
    if len(bad := rows.index[~np.isfinite(rows.value) | (rows.value < 0)].unique()):
        raise InputError(
            f"{table.source}: {name!r} is negative or infinite in rows {listed(bad)}. Correct them."
        )
    if len(twice := rows.index[rows.duplicated(list(columns), keep=False)].unique()):
        raise InputError(
            f"{table.source}: rows {listed(twice)} give {name!r} twice for one region, year and scenario. "
            "Keep one of each; in [growth.demand], `table_where` can pick the models."
        )
    return rows.reset_index(drop=True)


def _regions(table: Table, regions: Sequence[str], others: bool) -> np.ndarray:
    names = table.text("region") if table.find("region") else None
    if regions is WHOLE_GRID:
        if names is not None and len(distinct := pd.unique(names)) > 1:
            raise RecipeError(
                f"{table.source} has the regions {listed(distinct)}. Give their polygons as [growth] `regions`."
            )
        return np.zeros(len(table), np.int64)
    if names is None:
        if len(regions) > 1:
            raise InputError(
                f"{table.source} needs a column `region`, with the ids {listed(regions)}."
            )
        return np.zeros(len(table), np.int64)
    numbers = match_ids(names, regions)
    if (numbers < 0).all() if others else (numbers < 0).any():
        raise InputError(
            f"{table.source}: no polygon has the id {listed(pd.unique(names[numbers < 0]))}. "
            f"[growth] `regions` has: {listed(regions, 30)}."
        )
    return numbers
