"""Bring tables of several years into one shape: a row for each place, year and scenario."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read.table import Table, find_name, plain_name

_YEAR = r"(1[0-9]{3}|2[0-4][0-9]{2})"
_WRITTEN_YEAR = re.compile(
    r"(?:[0-9]{1,2}[./-][0-9]{1,2}[./-])?([0-9]{1,4})(?:[.,]0{1,2}|-[01][0-9]-.*|年)?"
)
_SCALES = {
    "thousand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "bn": 1e9,
    "trillion": 1e12,
    "percent": 0.01,
    "%": 0.01,
}
_BARE_UNITS = {"k": 1e3, "mn": 1e6, "mio": 1e6, "mln": 1e6}
_PLAIN_UNITS = (
    r"(people|persons?|inhabitants|capita|number|count|head|share|fraction|1|us ?[d$].*|k?m[23²³])?"
)


def by_year(table: Table, value: str, people: bool = False) -> Table:
    """Give the table a `year` column, if it tells years at all, and a column named `value`.

    * A table that has the column `value` is already in shape.
    * A column a year (`2020`, `Y2020`, `2020 [YR2020]`, or `pop2020` for the value `pop` or `pop{year}`) is stacked.
    * In an IAMC table, as the SSP database exports it, `value` picks the variable if there are several, and the unit
      is multiplied out: millions to ones, and percent to a fraction.

    Rows keep their numbers, so those that came from one row of the file share one. Empty cells stay, as NaN.
    """
    if table.find(value) and plain_name(value) != "value":
        return table
    iamc = table.find("variable") and table.find("unit")
    if iamc:
        table = _variable(table, value)
    if not (table.find("year") and table.find("value")) and (
        years := year_columns(table.columns, value)
    ):
        table = _stack(table, years)
    elif not iamc:
        return table
    figures = table.numbers("value", people and not iamc) * (_unit_scale(table) if iamc else 1.0)
    return replace(table, frame=table.without("value").frame.assign(**{value: figures}))


def year_columns(names: list[str], value: str) -> dict[str, int]:
    """Find the columns that hold `value` for one year each."""
    before, _, after = (re.escape(plain_name(part)) for part in value.partition("{year}"))
    for pattern in (rf"{before} ?{_YEAR} ?{after}", rf"(?:y|yr|x|f)? ?{_YEAR}(?: \[yr[0-9]+\])?"):
        if years := {
            name: int(match[1])
            for name in names
            if (match := re.fullmatch(pattern, plain_name(name)))
        }:
            return years
    return {}


def read_years(table: Table) -> np.ndarray:
    """Read the `year` column as integers. A date, such as 2020-11-01, gives its year."""
    cells = table.text("year")
    years = {
        cell: int(match[1]) for cell in set(cells) if (match := _WRITTEN_YEAR.fullmatch(cell or ""))
    }
    if wrong := [
        f"{cell or ''!r} in row {row}"
        for row, cell in zip(table.rows, cells, strict=True)
        if cell not in years
    ]:
        raise InputError(
            f"{table.source}: column 'year' should hold years, but has {listed(wrong, 5)}. Correct those cells."
        )
    return np.array([years[cell] for cell in cells], np.int64)


def _stack(table: Table, years: dict[str, int]) -> Table:
    stacked = (
        table.without(*years, "year", "value")
        .take(np.tile(np.arange(len(table)), len(years)))
        .frame
    )
    figures = pd.concat([table.cells(name) for name in years]).array
    return replace(
        table, frame=stacked.assign(year=np.repeat(list(years.values()), len(table)), value=figures)
    )


def _variable(table: Table, value: str) -> Table:
    variables = table.text("variable")
    names = list(dict.fromkeys(filter(None, variables)))
    # The only variable is the one that is meant, unless it is plainly another.
    only = (
        names[0]
        if len(names) == 1 and plain_name(value) in ("value", *plain_name(names[0]).split("|"))
        else None
    )
    if (name := find_name(value, names) or only) is None:
        raise InputError(f"{table.source} has no variable {value!r}. {suggestion(value, names)}")
    return table.take(variables == name)


def _unit_scale(table: Table) -> np.ndarray:
    codes, units = pd.factorize(table.text("unit"))
    return np.array([*(_scale(unit, table.source) for unit in units), 1.0])[codes]


def _scale(unit: str, source: str) -> float:
    text = unit.casefold()
    if word := re.search("|".join(sorted(_SCALES, key=len, reverse=True)), text):
        return _SCALES[word[0]]
    if text in _BARE_UNITS or re.fullmatch(_PLAIN_UNITS, text):
        return _BARE_UNITS.get(text, 1.0)
    raise InputError(
        f'{source}: the unit {unit!r} is unknown. Write "people", "thousand", "million", "billion" or "%".'
    )
