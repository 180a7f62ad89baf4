"""Bring tables of several years into one shape: a row for each place, year and scenario."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read.table import MOST_LISTED_CELLS, Table, find_name, plain_name

# A year in a column's name is from 1000 to 2499.
_YEAR = r"(1[0-9]{3}|2[0-4][0-9]{2})"
# A year in a cell may be written as 2020, 2020.0, 1.11.2020, 2020-11-01 or 2020年.
_WRITTEN_YEAR = re.compile(
    r"(?:[0-9]{1,2}[./-][0-9]{1,2}[./-])?([0-9]{1,4})(?:[.,]0{1,2}|-[01][0-9]-.*|年)?"
)
# These count anywhere in a unit, as in "billion US$".
_SCALES = {
    "thousand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "bn": 1e9,
    "trillion": 1e12,
    "percent": 0.01,
    "%": 0.01,
}
# These count only as the whole unit.
_BARE_UNITS = {"k": 1e3, "mn": 1e6, "mio": 1e6, "mln": 1e6}
_PLAIN_UNITS = (
    r"(people|persons?|inhabitants|capita|number|count|head|share|fraction|1|us ?[d$].*|k?m[23²³])?"
)


def by_year(table: Table, value: str, people: bool = False) -> Table:
    """Give a table a `year` column, if it tells years at all, and a column of one figure.

    * A table that has the column `value` is already in shape.
    * A column a year (`2020`, `Y2020`, `2020 [YR2020]`, or `pop2020` for the value `pop` or
      `pop{year}`) is stacked.
    * In an IAMC table, as the SSP database exports it, `value` picks the variable if there are
      several, and the unit is multiplied out: millions to ones, and percent to a fraction.

    Parameters
    ----------
    table : Table
        The table as it was saved.
    value : str
        The name of the figure, which its column gets.
    people : bool
        Whether whole numbers are expected, which bears on how 1.234 is read.

    Returns
    -------
    Table
        Its rows keep their numbers, so those that came from one row of the file share one. Empty
        cells stay, as NaN.

    Examples
    --------
    >>> wide = Table("counts.csv", pd.DataFrame({"code": ["a"], "2010": [5], "2020": [7]}))
    >>> by_year(wide, "people").frame.to_dict("list")
    {'code': ['a', 'a'], 'year': [2010, 2020], 'people': [5.0, 7.0]}
    """
    if table.find(value) and plain_name(value) != "value":
        return table
    is_iamc = bool(table.find("variable") and table.find("unit"))
    if is_iamc:
        table = _variable(table, value)
    is_long = table.find("year") and table.find("value")
    years = {} if is_long else year_columns(table.columns, value)
    if years:
        table = _stack(table, years)
    elif not is_iamc:
        return table
    written = table.numbers("value", people=people and not is_iamc)
    scale = _unit_scale(table) if is_iamc else 1.0
    frame = table.without("value").frame.assign(**{value: written * scale})
    return replace(table, frame=frame)


def year_columns(names: list[str], value: str) -> dict[str, int]:
    """Find the columns that hold a figure for one year each.

    Parameters
    ----------
    names : list of str
        The names of a table's columns.
    value : str
        The figure's name, with `{year}` where the year stands if that is not at the end.

    Returns
    -------
    dict of str to int
        The year of each column of that figure, or else of each that is named by a year alone.

    Examples
    --------
    >>> year_columns(["code", "area2010", "pop2010", "pop_2020"], "pop")
    {'pop2010': 2010, 'pop_2020': 2020}
    """
    before, _, after = (re.escape(plain_name(part)) for part in value.partition("{year}"))
    with_figure = rf"{before} ?{_YEAR} ?{after}"
    year_alone = rf"(?:y|yr|x|f)? ?{_YEAR}(?: \[yr[0-9]+\])?"
    return _years_matching(with_figure, names) or _years_matching(year_alone, names)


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
    cells = table.text("year")
    years = {}
    for cell in set(cells):
        if match := _WRITTEN_YEAR.fullmatch(cell or ""):
            years[cell] = int(match[1])
    numbered = zip(table.rows, cells, strict=True)
    faulty = [f"{cell or ''!r} in row {row}" for row, cell in numbered if cell not in years]
    if faulty:
        raise InputError(
            f"{table.source}: column 'year' should hold years, but has "
            f"{listed(faulty, MOST_LISTED_CELLS)}. Correct those cells."
        )
    return np.array([years[cell] for cell in cells], np.int64)


def _years_matching(pattern: str, names: list[str]) -> dict[str, int]:
    years = {}
    for name in names:
        if match := re.fullmatch(pattern, plain_name(name)):
            years[name] = int(match[1])
    return years


def _stack(table: Table, years: dict[str, int]) -> Table:
    """Put the columns of the years under one another, as `year` and `value`."""
    positions = np.tile(np.arange(len(table)), len(years))
    repeated = table.without(*years, "year", "value").take(positions)
    figures = pd.concat([table.cells(name) for name in years]).array
    row_years = np.repeat(list(years.values()), len(table))
    return replace(table, frame=repeated.frame.assign(year=row_years, value=figures))


def _variable(table: Table, value: str) -> Table:
    """Keep the rows of one variable of an IAMC table."""
    variables = table.text("variable")
    names = list(dict.fromkeys(filter(None, variables)))
    name = find_name(value, names)
    if name is None and len(names) == 1:
        # The only variable is the one that is meant, unless it is plainly another.
        levels = plain_name(names[0]).split("|")
        if plain_name(value) in ("value", *levels):
            name = names[0]
    if name is None:
        raise InputError(f"{table.source} has no variable {value!r}. {suggestion(value, names)}")
    return table.take(variables == name)


def _unit_scale(table: Table) -> np.ndarray:
    """Give what each row's figure must be multiplied by."""
    codes, units = pd.factorize(table.text("unit"))
    scales = [_scale(unit, table.source) for unit in units]
    # An empty cell has the code -1, and so takes the last scale.
    return np.array([*scales, 1.0])[codes]


def _scale(unit: str, source: str) -> float:
    text = unit.casefold()
    longest_first = sorted(_SCALES, key=len, reverse=True)
    if word := re.search("|".join(longest_first), text):
        return _SCALES[word[0]]
    if text in _BARE_UNITS:
        return _BARE_UNITS[text]
    if re.fullmatch(_PLAIN_UNITS, text):
        return 1.0
    raise InputError(
        f"{source}: the unit {unit!r} is unknown. "
        'Write "people", "thousand", "million", "billion" or "%".'
    )
