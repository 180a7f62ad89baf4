"""Guess what a table's columns hold: ids, people, or neither."""

import contextlib
import re
from datetime import date

import numpy as np

from dwellgrid.draft.line import Line
from dwellgrid.draft.names import year_in
from dwellgrid.errors import InputError, listed
from dwellgrid.read.names import ID_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.years import year_columns
from dwellgrid.zones.join import id_key

# These patterns are searched for in the `words` of a column's name.
_PEOPLE = re.compile(
    r"\b(tot|t)?pop(ul\w*|tot\w*|\d*)\b"
    r"|\b(people|persons?|inhabitants|residents|einwohner\w*|ewz|bev[öo]lkerung"
    r"|habitant\w*|poblaci[óo]n|popolazione|inwoners|население|t tl)\b|人口|인구"
)
_NOT_ALL_PEOPLE = re.compile(
    r"dens|dichte|pct|perc|%"
    r"|\b(per|rate|ratio|share|change|growth|km2?|sqmi|(fe)?males?|(wo)?men|[mf]|urban|rural"
    r"|aged?|over|under|child\w*|\d\d? \d\d?|\d\d? ?(plus|up))\b|[男女比率户岁歳镇乡密]"
)
_IN_THOUSANDS = re.compile(r"thousand|million|\b(1?000s?|tsd|mio|miles|milliers)\b|[万千]")
_NO_COUNT = re.compile(
    ID_NAME.pattern + r"|area|km2|len|perim|year|date|\b(lon|lat|x|y|no)\b|households?|dwellings?"
)
# A value with three decimals or more is a measurement, and no id.
_MEASUREMENT = re.compile(r"-?\d+\.\d{3,}")
# A review lists this many of a table's columns, which keeps it to a few lines.
_MOST_COLUMNS_LISTED = 30


def people_column(table: Table) -> str | None:
    """Find the column that is named for all the people.

    Parameters
    ----------
    table : Table
        A table of counts, or the attributes of some features.

    Returns
    -------
    str or None
        Of the columns so named, that of the latest past year, and then that with the most people.
    """
    named = [
        name
        for name in table.columns
        if _PEOPLE.search(words(name)) and not _NOT_ALL_PEOPLE.search(words(name))
    ]
    numbers = numeric_columns(table, named)
    return max(numbers, key=lambda name: (_recency(name), np.nansum(numbers[name])), default=None)


def count_line(table: Table, id_column: str) -> Line:
    """Guess a census's `count` key.

    Parameters
    ----------
    table : Table
        The table that should hold the counts.
    id_column : str
        The column of ids, which is no count. It may be empty.

    Returns
    -------
    Line
        The guess, which is not grounded if no column plainly holds single people.
    """
    if name := people_column(table):
        if unit := _IN_THOUSANDS.search(words(name)):
            reason = f"its name has {unit[0]!r}"
            return Line("count", name, reason, "Multiply it out in the file.", grounded=False)
        total = np.nansum(numeric_columns(table, [name])[name])
        return Line("count", name, f"it is named for people, and adds up to {total:,.0f}")

    yearly = numeric_columns(table, list(year_columns(table.columns, "value")))
    if yearly:
        latest = max(yearly, key=_recency)
        return Line("count", latest, "the latest past one of a column for each year")

    whole = _whole_number_columns(table, id_column)
    if len(whole) == 1 and not _NOT_ALL_PEOPLE.search(words(whole[0])):
        return Line("count", whole[0], "it is the only column of whole numbers", "Is it people?")
    for name in whole:
        if words(name) in ("total", "both sexes"):
            return Line("count", name, "it is named as a total", "Is it of people?")

    reason = f"no column of {table.source} is plainly the people"
    advice = f"It has: {listed(table.columns, _MOST_COLUMNS_LISTED)}."
    return Line("count", "", reason, advice, grounded=False)


def numeric_columns(table: Table, names: list[str]) -> dict[str, np.ndarray]:
    """Read those of some columns that could be counts.

    A doubt about separators is for `check` to raise, so a point is assumed here.

    Parameters
    ----------
    table : Table
        The table to read.
    names : list of str
        The columns to try.

    Returns
    -------
    dict of str to numpy.ndarray
        The values of each that holds numbers with a positive sum; NaN where a cell is empty.
    """
    lenient = Table(table.source, table.frame, table.decimal or ".", free_text=True)
    found = {}
    for name in names:
        with contextlib.suppress(InputError):
            values = lenient.numbers(name, people=True)
            if np.nansum(values) > 0:
                found[name] = values
    return found


def without_other_years(table: Table, year: int) -> Table:
    """Drop the counts of all years but one.

    Parameters
    ----------
    table : Table
        A table that may have a column for each of several years.
    year : int
        The year to keep.

    Returns
    -------
    Table
        The table without the columns of people whose names have another year.
    """
    counts = set(year_columns(table.columns, "value"))
    counts.update(name for name in table.columns if _PEOPLE.search(words(name)))
    return table.without(*(name for name in counts if year_in(name) not in (None, year)))


def possible_ids(table: Table) -> dict[str, set[str]]:
    """Give the ids that each column would hold.

    Parameters
    ----------
    table : Table
        A table of counts, or the zones' attributes.

    Returns
    -------
    dict of str to set of str
        Each column's values, as ids are compared. Columns that are named for people, or that have
        fractions, are left out.
    """
    found = {}
    for name in _distinct_names(table):
        texts = set(table.text(name)) - {None}
        if _PEOPLE.search(words(name)) or any(map(_MEASUREMENT.fullmatch, texts)):
            continue
        found[name] = set(map(id_key, texts))
    return found


def is_numbering(ids: set[str]) -> bool:
    """Tell whether some ids merely number their rows.

    Parameters
    ----------
    ids : set of str
        A column's distinct values.

    Returns
    -------
    bool
        Whether they run from 0 or from 1 without a gap.

    Examples
    --------
    >>> is_numbering({"1", "2", "3"})
    True
    >>> is_numbering({"101", "102", "103"})
    False
    """
    for first in (0, 1):
        numbers = range(first, first + len(ids))
        if ids == set(map(str, numbers)):
            return True
    return False


def is_named_like_id(column: str) -> bool:
    """Tell whether a column's name says that it holds ids.

    Parameters
    ----------
    column : str
        The name as the file spells it.

    Returns
    -------
    bool
        Whether it has a word such as "id" or "code".
    """
    return ID_NAME.search(words(column)) is not None


def _recency(name: str) -> int:
    """Rank a column by its year. A projection is no census, so future years come last."""
    year = year_in(name) or 0
    return year if year <= date.today().year else -year


def _distinct_names(table: Table) -> list[str]:
    """List the columns that a recipe could name: those with a name that no other has."""
    return [name for name in table.columns if name and table.columns.count(name) == 1]


def _whole_number_columns(table: Table, id_column: str) -> list[str]:
    """List the columns of whole numbers whose names do not rule out a count of people."""
    candidates = [
        name
        for name in _distinct_names(table)
        if name != id_column and not _NO_COUNT.search(words(name))
    ]
    numbers = numeric_columns(table, candidates)
    return [name for name, values in numbers.items() if not np.nansum(values % 1)]
