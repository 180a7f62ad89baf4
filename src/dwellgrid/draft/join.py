"""Find the table, and the columns on each side, that join counts to the zones."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.draft.columns import is_named_like_id, is_numbering, is_row_number, possible_ids
from dwellgrid.draft.count import count_line
from dwellgrid.draft.names import year_in
from dwellgrid.errors import InputError
from dwellgrid.read.table import Table, plain_name
from dwellgrid.read.tables import each_table
from dwellgrid.read.terms import sex_in
from dwellgrid.zones.ids import IdKey, written_ids
from dwellgrid.zones.join import match_ids

# A table with more rows than these allow holds points, and is no census. They are rules of thumb,
# which leave room for rows of other years, groups and places.
_MOST_ROWS_A_ZONE = 200
_SPARE_ROWS = 10_000
# A column with one value to this many zones or more sorts them into kinds. It is a rule of thumb.
_MOST_ZONES_AN_ID = 20
# Slower ways to join are tried on a table's labels, which come first, and on columns named as ids.
_LEADING_COLUMNS = 10
_MOST_PARTS = 5
# Two joins agree if they put this share of the rows in the same zone. Some names are misspelt.
_LEAST_AGREEMENT = 0.9
# A part of a code is a short number, perhaps with a letter, as Corsica's 2A has.
_CODE_PART = re.compile(r"[a-z]{0,2}[0-9]{1,7}[a-z]?")


class _Merit(NamedTuple):
    """How good a join is. Joins are compared by these fields, in this order."""

    has_people: bool
    is_of_everybody: bool
    zones_found: int
    is_of_the_year: bool
    fewer_rows: int
    is_no_numbering: bool
    fewer_columns: int
    named_like_id: bool


@dataclass(frozen=True)
class Join:
    """The columns of a table that hold the ids in some columns of the zones.

    Attributes
    ----------
    file : str
        The table's path.
    sheet : str or None
        Its sheet, in a workbook that has several.
    table : Table
        Its contents.
    zone_column, table_column : str or tuple of str
        The columns of the zones and of the table that match.
    zone_ids : numpy.ndarray
        The zones' distinct ids.
    zone_of_row : numpy.ndarray of int
        The position among those of each row's zone, or -1.
    """

    file: str
    sheet: str | None
    table: Table
    zone_column: IdKey
    table_column: IdKey
    zone_ids: np.ndarray
    zone_of_row: np.ndarray

    @property
    def zones_found(self) -> int:
        """How many of the zones' ids the table has."""
        return len(np.unique(self.zone_of_row[self.zone_of_row >= 0]))


def best_join(zones: Table, files: Sequence[str], year: int | None = None) -> Join | None:
    """Find the table that has over half of the zones' ids, and if possible a column of people.

    Parameters
    ----------
    zones : Table
        The zones' attributes.
    files : sequence of str
        The tables and workbooks to try.
    year : int, optional
        The year of the counts, which picks among files and sheets that are named for years.

    Returns
    -------
    Join or None
        The likeliest join, or the first of several that are as likely.
    """
    rated: list[tuple[_Merit, Join]] = []
    for file in files:
        # What cannot be read is reported with the layers, and not here.
        with contextlib.suppress(InputError):
            for sheet, table in each_table(file, zones.columns):
                if 0 < len(table) <= _MOST_ROWS_A_ZONE * len(zones) + _SPARE_ROWS:
                    rated += _rated(_Search(zones, file, sheet, table).joins(), year)
    return max(rated, key=lambda pair: pair[0])[1] if rated else None


def _rated(joins: list[Join], year: int | None) -> Iterator[tuple[_Merit, Join]]:
    """Rate the joins of one table."""
    if not joins:
        return
    table = joins[0].table
    has_people = count_line(table).grounded
    for join in joins:
        keys = (join.zone_column, join.table_column)
        merit = _Merit(
            has_people=has_people,
            is_of_everybody=sex_in(join.sheet or "") is None,
            zones_found=join.zones_found,
            is_of_the_year=year is not None and year_in(join.sheet or table.source) == year,
            fewer_rows=-len(table),
            is_no_numbering=not is_numbering(set(join.zone_ids)),
            fewer_columns=-sum(len(key) for key in keys if isinstance(key, tuple)),
            named_like_id=is_named_like_id(str(join.zone_column)),
        )
        yield merit, join


class _Search:
    """The ways in which one table could join the zones."""

    def __init__(self, zones: Table, file: str, sheet: str | None, table: Table) -> None:
        self.zones = zones
        self.file = file
        self.sheet = sheet
        self.table = table
        self.zone_keys = possible_ids(zones)
        self.table_keys = possible_ids(table)

    def joins(self) -> list[Join]:
        """Try single columns as they are written, and only if that leaves zones over, the rest."""
        pairs = [
            (zone_column, table_column)
            for zone_column, zone_ids in self.zone_keys.items()
            for table_column, table_ids in self.table_keys.items()
            if len(zone_ids & table_ids) > len(zone_ids) / 2
        ]
        joins = self._believable(self._tried(pairs))
        most_found = max((join.zones_found for join in joins), default=0)
        if most_found < len(self.zones):
            others = self._tried([*self._respelled(pairs), *self._of_parts(pairs)])
            joins += [join for join in others if join.zones_found > most_found]
        return joins

    def _tried(self, pairs: Sequence[tuple[IdKey, IdKey]]) -> list[Join]:
        joins = []
        for zone_column, table_column in pairs:
            written = written_ids(self.zones, zone_column)
            zone_ids = pd.unique(written[pd.notna(written)])
            if len(zone_ids) <= len(self.zones) / _MOST_ZONES_AN_ID:
                continue
            zone_of_row = match_ids(written_ids(self.table, table_column, zone_ids), zone_ids)
            sides = (zone_column, table_column, zone_ids, zone_of_row)
            join = Join(self.file, self.sheet, self.table, *sides)
            if join.zones_found > len(zone_ids) / 2:
                joins.append(join)
        return joins

    def _believable(self, joins: list[Join]) -> list[Join]:
        """Any two lists that are numbered from 1 match, so such a join needs a second sign."""
        by_value = [join for join in joins if not self._is_numbered(join)]
        witness = max(by_value, key=lambda join: join.zones_found, default=None)
        if witness is not None and witness.zones_found <= len(self.zones) / 2:
            witness = None
        believed = []
        for join in filter(self._is_numbered, joins):
            names = (str(join.zone_column), str(join.table_column))
            is_named = plain_name(names[0]) == plain_name(names[1]) or is_named_like_id(names[1])
            if is_named and not any(map(is_row_number, names)) and self._agree(join, witness):
                believed.append(join)
        return [*by_value, *believed]

    def _is_numbered(self, join: Join) -> bool:
        name = str(join.zone_column)
        return is_numbering(self.zone_keys[name]) or is_row_number(name)

    def _agree(self, join: Join, witness: Join | None) -> bool:
        """Whether the rows land in the zones that another join, such as by name, puts them in."""
        if witness is None:
            return True
        own = written_ids(self.zones, join.zone_column)
        other_id = dict(zip(own, written_ids(self.zones, witness.zone_column), strict=True))
        both = (join.zone_of_row >= 0) & (witness.zone_of_row >= 0)
        reached = [other_id[text] for text in join.zone_ids[join.zone_of_row[both]]]
        expected = witness.zone_ids[witness.zone_of_row[both]]
        return (
            bool(both.any()) and np.mean(expected == np.array(reached, object)) >= _LEAST_AGREEMENT
        )

    def _respelled(self, tried: list[tuple[str, str]]) -> Iterator[tuple[IdKey, IdKey]]:
        """Pair the columns that a prefix or a name beside the code may keep from matching."""
        for zone_column in self._telling(self.zone_keys):
            for table_column in self._telling(_labels(self.table_keys)):
                if (zone_column, table_column) not in tried:
                    yield zone_column, table_column

    def _of_parts(self, matching: list[tuple[str, str]]) -> Iterator[tuple[IdKey, IdKey]]:
        """Pair a code with the parts that the other file splits it into, and parts with parts."""
        for zone_column in _of_codes(self._telling(self.zone_keys), self.zones):
            yield from ((zone_column, parts) for parts in _runs(self.table_keys, self.table))
        for table_column in _of_codes(self._telling(_labels(self.table_keys)), self.table):
            yield from ((parts, table_column) for parts in _runs(self.zone_keys, self.zones))
        # A name that several zones have may be unique within its province.
        repeated = [pair for pair in matching if 1 < len(self.zone_keys[pair[0]]) < len(self.zones)]
        for first, second in combinations(repeated[:_LEADING_COLUMNS], 2):
            if first[0] != second[0] and first[1] != second[1]:
                yield (first[0], second[0]), (first[1], second[1])

    def _telling(self, keys: dict[str, set[str]]) -> list[str]:
        """List the columns that could tell most zones apart, and do not just number the rows."""
        return [
            name
            for name, ids in keys.items()
            if len(ids) > len(self.zones) / 2 and not is_numbering(ids) and not is_row_number(name)
        ]


def _labels(keys: dict[str, set[str]]) -> dict[str, set[str]]:
    leading = list(keys)[:_LEADING_COLUMNS]
    return {name: ids for name, ids in keys.items() if name in leading or is_named_like_id(name)}


def _of_codes(names: list[str], table: Table) -> list[str]:
    """Keep the columns that end in a digit and have no space, as codes of several parts do."""
    last_cells = {name: next(filter(None, table.text(name)[::-1]), "") for name in names}
    return [name for name in names if re.fullmatch(r"\S{2,}[0-9]", last_cells[name])]


def _runs(keys: dict[str, set[str]], table: Table) -> Iterator[tuple[str, ...]]:
    """Yield each pair of columns of short codes, and each longer run of neighbouring ones."""
    parts = [
        name for name, ids in _labels(keys).items() if _are_parts(ids) and not is_row_number(name)
    ]
    parts = parts[:_LEADING_COLUMNS]
    yield from combinations(parts, 2)
    for first in range(len(parts)):
        for stop in range(first + 3, min(first + _MOST_PARTS, len(parts)) + 1):
            # Once the parts tell every row apart, more of them only make a longer id.
            if not table.frame.duplicated(parts[first : stop - 1]).any():
                break
            yield tuple(parts[first:stop])


def _are_parts(ids: set[str]) -> bool:
    return sum(bool(_CODE_PART.fullmatch(text)) for text in ids) > len(ids) / 2
