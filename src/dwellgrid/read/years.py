"""Bring tables of several years into one shape: a row for each place, year and scenario."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read.layout.header import UNNAMED_COLUMN
from dwellgrid.read.layout.labels import SECTION
from dwellgrid.read.multiple_words import without_unit
from dwellgrid.read.multiples import column_unit, table_unit
from dwellgrid.read.table import MOST_LISTED_CELLS, Table, find_name, matching_names, plain_name
from dwellgrid.read.terms import is_time_name, is_total, year_of

ANY_FIGURE = "value"
"""The name that asks for a table's one figure, whatever that is called."""

# A year in a column's name is from 1000 to 2499.
_YEAR = r"(?<![0-9])(1[0-9]{3}|2[0-4][0-9]{2})(?![0-9])"
# In a column of years, a plain number may be any year of history.
_EARLY_YEAR = re.compile(r"([0-9]{1,4})(?:[.,]0{1,2}|年)?")
# These columns say what a row is about, and hold no figures.
_KEYS = ("year", "scenario", "region", "model", "variable", "unit")


def by_year(table: Table, value: str, people: bool = False) -> Table:
    """Give a table a `year` column, if it tells years at all, and one figure in plain units.

    Parameters
    ----------
    table : Table
        The table as it was saved, in any shape that `stack_years` takes.
    value : str
        The name of the figure, which its column gets.
    people : bool
        Whether whole numbers are expected, which bears on how 1.234 is read.

    Returns
    -------
    Table
        Any unit is multiplied out: millions to ones, and percent to a fraction. Empty cells stay,
        as NaN.

    Examples
    --------
    >>> wide = Table("counts.csv", pd.DataFrame({"code": ["a"], "2010": [5], "2020": [7]}))
    >>> by_year(wide, "people").frame.to_dict("list")
    {'code': ['a', 'a'], 'year': [2010, 2020], 'people': [5.0, 7.0]}
    """
    long = with_year_column(stack_years(table, [value]))
    column = long.find(value)
    if column is None:
        return long
    is_people = people or plain_name(value) == "population"
    # A title's unit is that of the people, or of the only figure.
    titled = is_people or len(long.without(*_KEYS).columns) == 1
    unit = column_unit(long, column) or table_unit(long, people=is_people, titled=titled)
    written = long.numbers(column, people=people and unit is None, flagged=True)
    scaled = written * (unit.factor if unit else 1.0)
    return replace(long, frame=long.frame.assign(**{column: scaled}))


def stack_years(table: Table, figures: Sequence[str], groups: Sequence[str] = ()) -> Table:
    """Put the years of some figures under one another, without reading any cell.

    * A table that has a column for each of the figures is already in shape.
    * A column a year (`2020`, `31.12.2020`, `2020 [YR2020]`, or for the figure `pop`, `pop2020` or
      `pop` under a heading `2020`) is stacked.
    * In an IAMC table, as the SSP database exports it, the figure's name picks the variable.

    Parameters
    ----------
    table : Table
        The table as it was saved.
    figures : sequence of str
        The names of the figures, which may have wildcards. Their columns get these names.
    groups : sequence of str
        Further figures, which are stacked if the first are.

    Returns
    -------
    Table
        Its rows keep their numbers, so those that came from one row of the file share one.
    """
    lacking = [name for name in figures if not _has_column(table, name)]
    is_iamc = bool(table.find("variable") and table.find("unit"))
    if is_iamc and len(figures) == 1 and (lacking or plain_name(figures[0]) == ANY_FIGURE):
        table = _variable(table, figures[0])
        if table.find("year") and table.find(ANY_FIGURE):
            renamed = {table.find(ANY_FIGURE): figures[0]}
            return replace(table, frame=table.frame.rename(columns=renamed))
    stacked: dict[str, dict[str, int]] = {}
    for name in lacking:
        stacked |= _yearly(table, name)
    if not stacked and len(lacking) == 1 and (years := year_columns(table, lacking[0])):
        stacked[lacking[0]] = years
    if not stacked:
        return table
    for name in groups:
        stacked |= _yearly(table, name)
    return _stack(table, stacked, [*figures, *groups])


def year_columns(table: Table, value: str = ANY_FIGURE) -> dict[str, int]:
    """Find the columns that hold a figure for one year each.

    Parameters
    ----------
    table : Table
        The table as it was saved.
    value : str
        The figure's name, with `{year}` where the year stands if that is not at either end.

    Returns
    -------
    dict of str to int
        The year of each column of that figure, or else of each that is named by a year alone.
        Where a year heads several columns, `ANY_FIGURE` is their total.

    Examples
    --------
    >>> table = Table("counts.csv", pd.DataFrame(columns=["area2010", "pop2010", "pop_2020"]))
    >>> year_columns(table, "pop")
    {'pop2010': 2010, 'pop_2020': 2020}
    """
    if named := _named_years(table, value):
        return named
    families = _under_years(table)
    if () in families or plain_name(value) != ANY_FIGURE:
        return families.get((), {})
    return _whole_family(families)


def with_year_column(table: Table, year: int | None = None) -> Table:
    """Let a column such as `TIME_PERIOD` or `Jahr` be known as `year` too.

    Parameters
    ----------
    table : Table
        A table with a row for each year.
    year : int, optional
        The year that the user gave. It overrides such a column that has just one other.

    Returns
    -------
    Table
        The table with a copy of that column, if it has one and no `year`.
    """
    if table.find("year"):
        return table
    for name in table.columns:
        if table.columns.count(name) == 1 and _may_hold_dates(table, name):
            years = {year_of(text) for text in pd.unique(table.text(name)) if text}
            if years and None not in years and (len(years) > 1 or year in (None, *years)):
                return replace(table, frame=table.frame.assign(year=table.cells(name).array))
    return table


def read_years(table: Table) -> np.ndarray:
    """Read the year of each row.

    Parameters
    ----------
    table : Table
        A table with a `year` column. A date, such as 2020-11-01, gives its year.

    Returns
    -------
    numpy.ndarray of int64
        The years. A cell that holds none is an error.
    """
    codes, texts = pd.factorize(table.text("year"))
    # An empty cell has the code -1, and so takes the last.
    years = np.array([*map(_cell_year, texts), np.nan])[codes]
    unread = table.take(np.isnan(years))
    if len(unread):
        numbered = zip(unread.rows, unread.text("year"), strict=True)
        faulty = [f"{cell or ''!r} in row {row}" for row, cell in numbered]
        raise InputError(
            f"{table.source}: column 'year' should hold years, but has "
            f"{listed(faulty, MOST_LISTED_CELLS)}. Correct those cells."
        )
    return years.astype(np.int64)


def _may_hold_dates(table: Table, name: str) -> bool:
    """A column with no heading must have whole dates, since a plain 2020 may be a code."""
    if re.fullmatch(f"{UNNAMED_COLUMN} [A-Z]+", name):
        return not any(text and text.isdecimal() for text in pd.unique(table.text(name)))
    return is_time_name(name) or name == SECTION


def _cell_year(text: str) -> float:
    if match := _EARLY_YEAR.fullmatch(text):
        return int(match[1])
    return year_of(text) or np.nan


def _has_column(table: Table, name: str) -> bool:
    """A heading that a year stands over or under does not make a column one of all years."""
    column = table.find(name)
    if column is None:
        return bool(matching_names(name, table.columns)) and not _yearly(table, name)
    return bool(find_name(name, [column])) or column not in _named_years(table, name)


def _yearly(table: Table, name: str) -> dict[str, dict[str, int]]:
    """Give the columns by year of a figure, or of each figure that a wildcard stands for."""
    figures = [name]
    if "*" in name and not re.search(_YEAR, name):
        dated = [column for column in table.columns if re.search(_YEAR, column)]
        rests = dict.fromkeys(plain_name(re.sub(_YEAR, " ", column)) for column in dated)
        figures = matching_names(name, rests)
    return {figure: years for figure in figures if (years := _named_years(table, figure))}


def _named_years(table: Table, value: str) -> dict[str, int]:
    """Find the columns that are named for a figure and a year."""
    before, _, after = (re.escape(plain_name(part)) for part in value.partition("{year}"))
    pattern = rf"{before} ?{_YEAR} ?{after}|{_YEAR} {before}"
    years = {}
    for name in table.columns:
        if match := re.fullmatch(pattern, plain_name(without_unit(name))):
            years[name] = int(match[1] or match[2])
    if years:
        return years
    families = {}
    for headings, columns in _under_years(table).items():
        if find_name(value, [" ".join(headings)]):
            return columns
        if found := find_name(value, headings):
            families[tuple(heading for heading in headings if heading != found)] = columns
    return _whole_family(families)


def _under_years(table: Table) -> dict[tuple[str, ...], dict[str, int]]:
    """Sort the columns that have a year as one of their headings by their other headings."""
    families: dict[tuple[str, ...], dict[str, int]] = {}
    for name in table.columns:
        headings = table.margins.headings.get(name) or (name,)
        years = [year for heading in headings if (year := year_of(heading))]
        if years:
            others = () if year_of(without_unit(name)) else headings
            rest = tuple(
                text for text in others if not year_of(text) and text != without_unit(name)
            )
            families.setdefault(rest, {})[name] = years[0]
    return families


def _whole_family(families: dict[tuple[str, ...], dict[str, int]]) -> dict[str, int]:
    """Take the only family of columns, or the one whose own headings all mean a total."""
    if len(families) > 1:
        shared = set.intersection(*map(set, families))
        families = {
            headings: columns
            for headings, columns in families.items()
            if all(map(is_total, set(headings) - shared))
        }
    return next(iter(families.values())) if len(families) == 1 else {}


def _stack(table: Table, stacked: dict[str, dict[str, int]], named: list[str]) -> Table:
    """Make one column of each figure's columns. The first figure's years are the table's."""
    years = list(next(iter(stacked.values())).values())
    every_column = [name for columns in stacked.values() for name in columns]
    # A column that is named with its year stays, beside its stacked copy.
    others = table.frame.drop(columns=[name for name in every_column if not find_name(name, named)])
    replaced = filter(None, (find_name(name, others.columns) for name in ("year", *stacked)))
    positions = np.tile(np.arange(len(table)), len(years))
    repeated = others.drop(columns=list(replaced)).iloc[positions]
    added = {"year": np.repeat(years, len(table))}
    headings = dict(table.margins.headings)
    empty = pd.Series([None] * len(table), dtype="str")
    for figure, columns in stacked.items():
        names = list(columns)
        if list(columns.values()) != years:
            name_of = {year: name for name, year in columns.items()}
            names = [name_of.get(year, "") for year in years]
        cells = [table.cells(name) if name else empty for name in names]
        added[figure] = pd.concat(cells).array
        texts = (text for name in columns for text in table.headings_of(name))
        headings[figure] = tuple(dict.fromkeys(text for text in texts if not year_of(text)))
    margins = replace(table.margins, headings=headings)
    return replace(table, frame=repeated.assign(**added), margins=margins)


def _variable(table: Table, value: str) -> Table:
    """Keep the rows of one variable of an IAMC table."""
    variables = table.text("variable")
    names = list(dict.fromkeys(filter(None, variables)))
    name = find_name(value, names)
    if name is None and len(names) == 1:
        # The only variable is the one that is meant, unless it is plainly another.
        levels = plain_name(names[0]).split("|")
        if plain_name(value) in (ANY_FIGURE, *levels):
            name = names[0]
    if name is None:
        raise InputError(f"{table.source} has no variable {value!r}. {suggestion(value, names)}")
    return table.take(variables == name)
