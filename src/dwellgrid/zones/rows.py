"""The rows of a block of counts, sorted into years and scenarios."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, InputError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.read.table import Table, find_name
from dwellgrid.read.terms import is_total
from dwellgrid.read.years import ANY_FIGURE, read_years, stack_years, with_year_column
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.when import NO_YEAR, When
from dwellgrid.zones.figures import FigureReader, columns_read

# What tables of scenarios call the past.
_PAST = ("historical", "historical reference", "history")

# The SSP database of 2013 adds each model's version and date to a scenario's name, as in
# SSP2_v9_130325, and one model writes SSP4d. Version 3 writes plain SSP2, after a preview that
# wrote "SSP2 - Review Phase 1".
_SSP = re.compile(r"(SSP[1-5])(?:d?_v[0-9]+_[0-9]{6}| - Review Phase [0-9]+)")


@dataclass(frozen=True)
class Rows:
    """The rows of one year and scenario, with their figures.

    Attributes
    ----------
    when : When
        Their date.
    table : Table
        The rows, with all their columns.
    count : numpy.ndarray
        The people of each row, or NaN for an empty cell.
    groups : dict of str to numpy.ndarray
        The same for each group of people, such as an age band, by its name.
    unread : numpy.ndarray of object
        For each row with a cell that cannot be read, what that holds. Otherwise None.
    ground : str
        How the count was made of the cells, for the user to check.
    is_multiplied : bool
        Whether a unit was multiplied out.
    """

    when: When
    table: Table
    count: np.ndarray
    groups: dict[str, np.ndarray]
    unread: np.ndarray
    ground: str
    is_multiplied: bool = False

    def take(self, keep: np.ndarray) -> "Rows":
        """Select some of the rows.

        Parameters
        ----------
        keep : numpy.ndarray
            A mask of the rows, or their positions.

        Returns
        -------
        Rows
            Those rows, with their figures.
        """
        groups = {name: values[keep] for name, values in self.groups.items()}
        table = self.table.take(keep)
        return replace(
            self, table=table, count=self.count[keep], groups=groups, unread=self.unread[keep]
        )


def dated_rows(table: Table, block: CountsBlock, *, scenarios: bool) -> list[Rows]:
    """Split a table of counts by year, and by scenario if it may have them.

    Parameters
    ----------
    table : Table
        The counts, with either a row or a column for each year.
    block : CountsBlock
        The part of the recipe that names the columns, the filter and the year.
    scenarios : bool
        Whether a `scenario` column tells futures apart, as it does in totals.

    Returns
    -------
    list of Rows
        In order of year and scenario. Years with no figure are left out.
    """
    rows = _all_rows(table, block)
    parts = _split(rows, block.year, scenarios=scenarios)
    dated = [part for part in parts if _has_figures(part).any()]
    if not dated:
        for_year = "" if block.year is None else When(block.year).after(" for ")
        raise InputError(f"{table.source} has no figure{for_year}. Change `year`.")
    return sorted(dated, key=lambda part: (part.when.year, part.when.scenario or ""))


def _has_figures(rows: Rows) -> np.ndarray:
    """Say which rows have something for a count, even if it cannot be read."""
    return ~np.isnan(rows.count) | pd.notna(rows.unread)


def _all_rows(table: Table, block: CountsBlock) -> Rows:
    """Filter a table, give it a row for each year, and read its figures. They have no date yet."""
    count_text = str(block.count or ANY_FIGURE)
    group_texts = {
        name: group if isinstance(group, str) else group.count or count_text
        for name, group in block.groups.items()
    }
    long = _long_table(table, block, count_text, list(group_texts.values()))
    if block.count == "" or (block.count is None and not long.find(count_text)):
        raise InputError(
            f"{table.source}: set `count` to the column of people. "
            f"It has: {listed(table.columns, MOST_CHOICES)}."
        )
    reader = FigureReader(long, block)
    count = reader.read(count_text)
    figures = {
        text: reader.read_group(text, count) for text in set(group_texts.values()) - {count_text}
    }
    unread = count.unread
    for text in sorted(figures):
        unread = np.where(pd.isna(unread), figures[text].unread, unread)
    groups = {name: figures.get(text, count).people for name, text in group_texts.items()}
    rows = Rows(When(0), long, count.people, groups, unread, count.ground, count.factor > 1)
    if not _has_figures(rows).any():
        raise InputError(
            f"{table.source}: column {count_text!r} holds no numbers. "
            "Set `count` to the column of people."
        )
    return rows


def _long_table(table: Table, block: CountsBlock, count: str, groups: list[str]) -> Table:
    """Give the rows that pass the filter, with one for each year."""
    where = block.table_where
    # A filter may name a column, such as `year`, that only the reshaped table has.
    filter_later = where is not None and not all(map(table.find, where.names))
    unshaped = table if filter_later else _filtered(table, where)
    group_columns = [name for text in groups if text != count for name in columns_read(text, table)]
    stacked = stack_years(unshaped, columns_read(count, table), group_columns)
    if stacked.find("year") and not table.find("year"):
        undated = [name for name in group_columns if table.find(name) in stacked.columns]
        if undated and block.year is None:
            raise InputError(
                f"{table.source} has a count for each year, and only one {undated[0]!r}. "
                "Set `year` to the year of the `groups`."
            )
    long = with_year_column(stacked, block.year)
    return _filtered(long, where) if filter_later else long


def _filtered(table: Table, where: Expression | None) -> Table:
    """Keep the rows that pass a filter.

    The filter knows a scenario by its short name, unless it spells out the long one.
    """
    if where is None:
        return table.where(where)
    column = find_name("scenario", where.names)
    if not column or not table.find(column):
        return table.where(where)
    written = table.text(column)
    short_names = {}
    for name in set(written):
        if name and _SSP.fullmatch(name) and name not in where.text:
            short_names[name] = scenario_name(name)
    if not short_names:
        return table.where(where)
    scenarios = np.array([short_names.get(name, name) for name in written], object)
    keep = where.holds(table.values(where, {column: scenarios}))
    if not keep.any():
        raise table.no_match(where)
    return table.take(keep)


def _split(rows: Rows, year: int | None, *, scenarios: bool) -> Iterator[Rows]:
    """Yield the rows of each date, or only those of `year` if it is given."""
    rows = _mend_blank_years(rows)
    years = _years(rows.table, year)
    names = scenario_names(rows.table) if scenarios else ""
    dates = pd.DataFrame({"year": years, "scenario": names})
    for (found, scenario), positions in dates.groupby(["year", "scenario"]).indices.items():
        if year in (None, found):
            when = When(int(found), scenario or None)
            yield replace(rows.take(positions), when=when)


def _mend_blank_years(rows: Rows) -> Rows:
    """Deal with the rows that have no year, such as a total or the rest of a merged cell.

    If the table has only one year, they get it. Otherwise those with no count are left out, and
    so is a total of all the years.
    """
    column = rows.table.find("year")
    if not column:
        return rows
    written = rows.table.text(column)
    years = set(written) - {None}
    if len(years) != 1:
        undated = np.flatnonzero(pd.isna(written) & _has_figures(rows))
        keep = pd.notna(written)
        keep[undated] = [not is_total(str(cell)) for cell in rows.table.frame.iloc[undated, 0]]
        return rows.take(keep)
    frame = rows.table.frame.assign(**{column: years.pop()})
    return replace(rows, table=replace(rows.table, frame=frame))


def _years(table: Table, year: int | None) -> np.ndarray:
    """Give each row's year, from the table's column or else from the recipe."""
    if not table.find("year"):
        if year is None:
            raise InputError(
                f"{table.source} has no `year` column, and no column for each year. "
                "Set `year` to the year of the counts."
            )
        return np.full(len(table), year)
    years = read_years(table)
    if year is not None and year not in years:
        has = "rows for" if year == NO_YEAR else f"no rows for {year}, only for"
        choices = listed(np.unique(years), MOST_CHOICES)
        raise InputError(f"{table.source} has {has} {choices}. Change `year`.")
    return years


def scenario_names(table: Table) -> list[str] | str:
    """Give each row's scenario, as `scenario_name` names it.

    Parameters
    ----------
    table : Table
        A table that may have a `scenario` column.

    Returns
    -------
    list of str, or str
        A name for each row, which is empty for the past. With no such column, one empty text.
    """
    if not table.find("scenario"):
        return ""
    return [scenario_name(name) for name in table.text("scenario")]


def scenario_name(written: str | None) -> str:
    """Give one name to a scenario, whichever model or version of the SSP database wrote it.

    Parameters
    ----------
    written : str or None
        A cell of a `scenario` column.

    Returns
    -------
    str
        The short name, which is empty for the past. A name that is not the database's is kept.

    Examples
    --------
    >>> [scenario_name(name) for name in ("SSP2_v9_130325", "SSP4d_v9_130115", "SSP2-4.5")]
    ['SSP2', 'SSP4', 'SSP2-4.5']
    >>> scenario_name("Historical Reference")
    ''
    """
    if written is None or written.casefold() in _PAST:
        return ""
    match = _SSP.fullmatch(written)
    return match[1] if match else written
