"""Guess a `[[census]]` block: the ids, the table of counts, the column of people and the year."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.draft.columns import (
    count_line,
    is_named_like_id,
    is_numbering,
    numeric_columns,
    people_column,
    possible_ids,
    without_other_years,
)
from dwellgrid.draft.join import Join
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import recipe_path, year_in
from dwellgrid.read.names import words
from dwellgrid.read.table import Table
from dwellgrid.zones.join import find_subtotals, match_ids


def census_lines(zones: Table, join: Join | None, year: int | None) -> list[Line]:
    """Guess the keys of a census that come after `zones`.

    Parameters
    ----------
    zones : Table
        The zones' attributes, which may hold the counts.
    join : Join or None
        The table that joins to them, if any does.
    year : int or None
        The year of the counts, if the user gave it. Other years' figures are then not offered.

    Returns
    -------
    list of Line
        The keys, in the order in which to write them.
    """
    if year is None:
        return _best_lines(zones, join)
    zones = without_other_years(zones, year)
    if join is not None:
        join = replace(join, table=without_other_years(join.table, year))
    lines = [line for line in _best_lines(zones, join) if line.key != "year"]
    return [*lines, Line("year", year)]


def _best_lines(zones: Table, join: Join | None) -> list[Line]:
    """Take the table's counts, unless those are in doubt and the zones' own are not."""
    own = _own_lines(zones, join)
    if join is None:
        return own
    joined = _joined_lines(zones, join)
    doubts = [line.reason for line in joined if not line.grounded]
    if not doubts or not all(line.grounded for line in own) or people_column(zones) is None:
        return joined
    reason = f"the zones' own counts are used, as {' and '.join(doubts)}"
    return [*own, Line("table", recipe_path(join.file), reason, grounded=False)]


def _own_lines(zones: Table, join: Join | None) -> list[Line]:
    """Give the keys for counts that are among the zones' attributes."""
    sources = [zones.source] if join is None else [zones.source, join.table.source]
    id_column = _own_id_column(zones)
    if id_column is None:
        return _count_and_year_lines(zones, "", sources)
    id_line = Line("id", id_column, "it is named like an id, and differs for every zone")
    return [id_line, *_count_and_year_lines(zones, id_column, sources)]


def _own_id_column(zones: Table) -> str | None:
    """Find a column of ids or names that differs for every zone."""
    unique = {name: ids for name, ids in possible_ids(zones).items() if len(ids) == len(zones)}
    named = [name for name in unique if is_named_like_id(name) or "name" in words(name)]

    def merit(name: str) -> tuple[bool, bool]:
        return not is_numbering(unique[name]), is_named_like_id(name)

    return max(named, key=merit, default=None)


def _joined_lines(zones: Table, join: Join) -> list[Line]:
    """Give the keys for counts that are in a table."""
    table = join.table
    filled_ids = [text for text in zones.text(join.zone_column) if text]
    zone_ids = pd.unique(np.array(filled_ids, object))
    row_ids = table.text(join.table_column)
    zone_of_row = match_ids(row_ids, zone_ids)
    matched = zone_of_row >= 0
    zones_found = len(set(zone_of_row[matched]))

    reason = (
        f"{zones_found:,} of its {len(zone_ids):,} values "
        f"are in the table's column {join.table_column!r}"
    )
    lines = [Line("id", join.zone_column, reason)]
    keys = {"table": recipe_path(join.file), "sheet": join.sheet, "table_id": join.table_column}
    lines += [Line(key, value) for key, value in keys.items() if value]
    sources = [table.source, zones.source]
    lines += _count_and_year_lines(table.take(matched), join.table_column, sources)

    count = next(line for line in lines if line.key == "count")
    if count.grounded and not table.find("year"):
        ids = np.where(matched, zone_ids[zone_of_row], row_ids)
        lines += _unmatched_lines(table, count.value, ids, matched)
    if zones_found < len(zone_ids):
        reason = f"{len(zone_ids) - zones_found:,} zones have no row in {table.source}"
        advice = "This would leave them empty."
        lines = [line for line in lines if line.key != "missing"]
        lines.append(Line("missing", "skip", reason, advice, grounded=False))
    return lines


def _unmatched_lines(
    table: Table, count_column: str, ids: np.ndarray, matched: np.ndarray
) -> list[Line]:
    """Offer the key `unmatched`, if rows that are no subtotals have people and no zone."""
    people = numeric_columns(table, [count_column]).get(count_column, np.zeros(len(ids)))
    subtotals = find_subtotals(ids, people, matched)
    strays = np.count_nonzero(~matched & (people > 0) & ~subtotals)
    if not strays:
        return []
    reason = f"{strays:,} rows of {table.source} have people and no zone"
    return [Line("unmatched", "ignore", reason, "This would leave them out.", grounded=False)]


def _count_and_year_lines(table: Table, id_column: str, sources: list[str]) -> list[Line]:
    """Guess the count, its year from its name or those of its `sources`, and any empty figures."""
    count = count_line(table, id_column)
    lines = [count, *_year_lines(table, [count.value, *sources])]
    if count.grounded:
        people = numeric_columns(table, [count.value])[count.value]
        if empty := np.isnan(people).sum():
            reason = f"{empty:,} zones have no figure, so they are left empty"
            lines.append(Line("missing", "skip", reason))
    return lines


def _year_lines(table: Table, names: list[str]) -> list[Line]:
    """Take the year from the first name that has one, unless the table has a column of years."""
    if table.find("year"):
        return []
    for name in names:
        if year := year_in(name):
            return [Line("year", year, f"from the name {name!r}")]
    reason = "a placeholder, as nothing tells the year of the counts"
    return [Line("year", 0, reason, "Put it here, or give --year.")]
