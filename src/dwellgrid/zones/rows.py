"""The rows of a block of counts, sorted into years and scenarios."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.read.table import Table, find_name
from dwellgrid.read.years import by_year, read_years
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.when import NO_YEAR, When

_PAST = ("historical", "historical reference", "history")
# The SSP database of 2013 adds each model's version and date to a scenario's name, as in SSP2_v9_130325, and one model
# writes SSP4d. Version 3 writes plain SSP2, after a preview that wrote "SSP2 - Review Phase 1".
_SSP = re.compile(r"(SSP[1-5])(?:d?_v[0-9]+_[0-9]{6}| - Review Phase [0-9]+)")


@dataclass(frozen=True)
class Rows:
    """The rows of one year and scenario, with their figures."""

    when: When
    table: Table
    count: np.ndarray
    groups: dict[str, np.ndarray]

    def take(self, keep: np.ndarray) -> "Rows":
        groups = {name: values[keep] for name, values in self.groups.items()}
        return Rows(self.when, self.table.take(keep), self.count[keep], groups)


def dated_rows(table: Table, block: CountsBlock, scenarios: bool) -> list[Rows]:
    """Split a table of any shape by year, and by scenario if it may have them. Years with no figure are left out."""
    column = str(block.count or "value")
    filters_years = block.table_where is not None and not all(
        map(table.find, block.table_where.names)
    )
    long = by_year(
        table if filters_years else _filtered(table, block.table_where), column, people=True
    )
    if block.count is None and not long.find(column):
        raise InputError(
            f"{table.source}: set `count` to the column of people. It has: {listed(table.columns, 30)}."
        )
    if block.groups and not table.find(column) and long.find(column):
        raise InputError(
            f"{table.source}: `groups` need a table with a row for each year, not a column. Reshape it."
        )
    long = _filtered(long, block.table_where) if filters_years else long
    groups = {name: long.numbers(name, people=True) for name in block.groups}
    rows = Rows(When(0), long, long.numbers(column, people=True), groups)
    if np.isnan(rows.count).all():
        raise InputError(
            f"{table.source}: column {column!r} holds no numbers. Set `count` to the column of people."
        )
    dated = [part for part in _split(rows, block.year, scenarios) if not np.isnan(part.count).all()]
    if not dated:
        year = "" if block.year is None else When(block.year).after(" for ")
        raise InputError(f"{table.source} has no figure{year}. Change `year`.")
    return sorted(dated, key=lambda part: (part.when.year, part.when.scenario or ""))


def _filtered(table: Table, where: Expression | None) -> Table:
    """Keep the rows that pass a filter, which knows a scenario by its short name unless it spells out the long one."""
    if where is None or not (name := find_name("scenario", where.names)) or not table.find(name):
        return table.where(where)
    written = table.text(name)
    short = {
        long: scenario_name(long)
        for long in set(written)
        if long and _SSP.fullmatch(long) and long not in where.text
    }
    if not short:
        return table.where(where)
    scenarios = np.array([short.get(long, long) for long in written], object)
    keep = where.holds(table.values(where, {name: scenarios}))
    if not keep.any():
        raise table.no_match(where)
    return table.take(keep)


def _split(rows: Rows, year: int | None, scenarios: bool) -> Iterator[Rows]:
    if column := rows.table.find("year"):
        written = rows.table.text(column)
        if (
            len(only := set(written) - {None}) == 1
        ):  # A total row, or the rest of a merged cell, has none.
            rows = replace(
                rows,
                table=replace(rows.table, frame=rows.table.frame.assign(**{column: only.pop()})),
            )
        else:
            rows = rows.take(pd.notna(written) | ~np.isnan(rows.count))
    keys = pd.DataFrame(
        {
            "year": _years(rows.table, year),
            "scenario": scenario_names(rows.table) if scenarios else "",
        }
    )
    for (found, scenario), positions in keys.groupby(["year", "scenario"]).indices.items():
        if year in (None, found):
            yield replace(rows.take(positions), when=When(int(found), scenario or None))


def _years(table: Table, year: int | None) -> np.ndarray:
    if not table.find("year"):
        if year is None:
            raise InputError(
                f"{table.source} has no `year` column, and no column for each year. Set `year`."
            )
        return np.full(len(table), year)
    years = read_years(table)
    if year is not None and year not in years:
        has = "rows for" if year == NO_YEAR else f"no rows for {year}, only for"
        raise InputError(f"{table.source} has {has} {listed(np.unique(years), 30)}. Change `year`.")
    return years


def scenario_names(table: Table) -> list[str] | str:
    """Give each row's scenario, which is empty for the past."""
    if not table.find("scenario"):
        return ""
    return [scenario_name(name) for name in table.text("scenario")]


def scenario_name(written: str | None) -> str:
    """Give one name to a scenario, whichever model or version of the SSP database wrote it. The past has none.

    >>> [scenario_name(name) for name in ("SSP2_v9_130325", "SSP4d_v9_130115", "SSP2-4.5", "Historical Reference")]
    ['SSP2', 'SSP4', 'SSP2-4.5', '']
    """
    if written is None or written.casefold() in _PAST:
        return ""
    match = _SSP.fullmatch(written)
    return match[1] if match else written
