"""Find the table, and the pair of columns, that join counts to the zones."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dwellgrid.draft.columns import is_named_like_id, is_numbering, people_column, possible_ids
from dwellgrid.errors import InputError
from dwellgrid.read.table import Table, plain_name
from dwellgrid.read.tables import read_sheets, read_table
from dwellgrid.sources.files import SHEET_SUFFIXES, has_suffix

# A table with more rows than these allow holds points, and is no census. They are rules of thumb,
# which leave room for rows of other years, groups and places.
_MOST_ROWS_A_ZONE = 200
_SPARE_ROWS = 10_000
# A column with one value to this many zones or more sorts them into kinds. It is a rule of thumb.
_MOST_ZONES_AN_ID = 20


class _Merit(NamedTuple):
    """How good a join is. Joins are compared by these fields, in this order."""

    has_people: bool
    tells_zones_apart: bool
    shared_ids: int
    named_like_id: bool


@dataclass(frozen=True)
class Join:
    """A column of a table that holds the ids in a column of the zones.

    Attributes
    ----------
    file : str
        The table's path.
    sheet : str or None
        Its sheet, in a workbook that has several.
    table : Table
        Its contents.
    zone_column, table_column : str
        The columns of the zones and of the table that match.
    merit : tuple
        A key that is greater for a likelier join.
    """

    file: str
    sheet: str | None
    table: Table
    zone_column: str
    table_column: str
    merit: _Merit


def best_join(zones: Table, files: Sequence[str]) -> Join | None:
    """Find the table that has over half of the zones' ids, and if possible a column of people.

    Parameters
    ----------
    zones : Table
        The zones' attributes.
    files : sequence of str
        The tables and workbooks to try.

    Returns
    -------
    Join or None
        The likeliest join, or the first of several that are as likely.
    """
    joins: list[Join] = []
    for file in files:
        for sheet, table in _tables(file, zones):
            joins += _joins(zones, file, sheet, table)
    return max(joins, key=lambda join: join.merit, default=None)


def _tables(file: str, zones: Table) -> Iterator[tuple[str | None, Table]]:
    """Read each sheet of a file. What cannot be read is reported with the layers, and not here."""
    sheets: list[str | None] = [None]
    if has_suffix(file, SHEET_SUFFIXES):
        with contextlib.suppress(InputError):
            names = list(read_sheets(file))
            if len(names) > 1:
                sheets = [*names]
    for sheet in sheets:
        with contextlib.suppress(InputError):
            yield sheet, read_table(file, zones.columns, sheet)


def _joins(zones: Table, file: str, sheet: str | None, table: Table) -> Iterator[Join]:
    """Give each pair of columns by which one table could join the zones."""
    if len(table) > _MOST_ROWS_A_ZONE * len(zones) + _SPARE_ROWS:
        return
    ids_by_table_column = possible_ids(table)
    has_people = people_column(table) is not None
    for zone_column, zone_ids in possible_ids(zones).items():
        if len(zone_ids) <= len(zones) / _MOST_ZONES_AN_ID:
            continue
        numbering = is_numbering(zone_ids)
        for table_column, table_ids in ids_by_table_column.items():
            shared_ids = len(zone_ids & table_ids)
            if shared_ids <= len(zone_ids) / 2:
                continue
            # Any two lists that are numbered from 1 match, whatever their order.
            same_name = plain_name(zone_column) == plain_name(table_column)
            if numbering and not (same_name or is_named_like_id(table_column)):
                continue
            merit = _Merit(
                has_people=has_people,
                tells_zones_apart=not numbering and len(zone_ids) > len(zones) / 2,
                shared_ids=shared_ids,
                named_like_id=is_named_like_id(zone_column),
            )
            yield Join(file, sheet, table, zone_column, table_column, merit)
