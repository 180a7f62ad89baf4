"""Guess a `[[census]]` block: the ids, the table that joins to them, the column of people and the year."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from dwellgrid.draft.line import Line
from dwellgrid.draft.names import recipe_path, year_in
from dwellgrid.errors import InputError, listed
from dwellgrid.read.names import ID_NAME, words
from dwellgrid.read.table import Table, plain_name
from dwellgrid.read.tables import read_sheets, read_table
from dwellgrid.read.years import year_columns
from dwellgrid.sources.files import SHEET_SUFFIXES, has_suffix
from dwellgrid.zones.join import find_subtotals, id_key, match_ids

_PEOPLE = re.compile(
    r"\b(tot|t)?pop(ul\w*|tot\w*|\d*)\b|\b(people|persons?|inhabitants|residents|einwohner\w*|ewz|bev[öo]lkerung"
    r"|habitant\w*|poblaci[óo]n|popolazione|inwoners|население|t tl)\b|人口|인구"
)
_NOT_ALL_PEOPLE = re.compile(
    r"dens|dichte|pct|perc|%|\b(per|rate|ratio|share|change|growth|km2?|sqmi|(fe)?males?|(wo)?men|[mf]|urban|rural"
    r"|aged?|over|under|child\w*|\d\d? \d\d?|\d\d? ?(plus|up))\b|[男女比率户岁歳镇乡密]"
)
_IN_THOUSANDS = re.compile(r"thousand|million|\b(1?000s?|tsd|mio|miles|milliers)\b|[万千]")
_NO_COUNT = re.compile(
    ID_NAME.pattern + r"|area|km2|len|perim|year|date|\b(lon|lat|x|y|no)\b|households?|dwellings?"
)


@dataclass(frozen=True)
class Join:
    """A column of a table that holds the ids in a column of the zones."""

    file: str
    sheet: str | None
    table: Table
    zone_column: str
    table_column: str
    merit: tuple[bool, bool, int, bool]


def best_join(zones: Table, files: Sequence[str]) -> Join | None:
    """Find the table that has over half of the zones' ids, and if possible a column of people."""
    joins = [
        join
        for file in files
        for sheet, table in _tables(file, zones)
        for join in _joins(zones, file, sheet, table)
    ]
    return max(joins, key=lambda join: join.merit, default=None)


def census_lines(zones: Table, join: Join | None, year: int | None) -> list[Line]:
    """Give the keys after `zones`. With the `year` known, the figures of other years are not offered."""
    if year is None:
        return _guessed(zones, join)
    lines = _guessed(
        _of_year(zones, year), join and replace(join, table=_of_year(join.table, year))
    )
    return [*(line for line in lines if line.key != "year"), Line("year", year)]


def _of_year(table: Table, year: int) -> Table:
    figures = {
        *year_columns(table.columns, "value"),
        *(name for name in table.columns if _PEOPLE.search(words(name))),
    }
    return table.without(*(name for name in figures if year_in(name) not in (None, year)))


def _guessed(zones: Table, join: Join | None) -> list[Line]:
    own = _counted(zones, _own_id(zones), [zones.source, *([join.table.source] if join else [])])
    if join is None:
        return own
    lines = _joined(zones, join)
    if (
        all(line.grounded for line in lines)
        or not all(line.grounded for line in own)
        or people_column(zones) is None
    ):
        return lines
    reason = " and ".join(line.review.partition(". ")[0] for line in lines if not line.grounded)
    return [
        *own,
        Line(
            "table",
            recipe_path(join.file),
            f"the zones' own counts are used, as {reason}.",
            grounded=False,
        ),
    ]


def people_column(table: Table) -> str | None:
    """Find the column that is named for all the people: of the latest past year, and then the one with the most."""
    named = [
        name
        for name in table.columns
        if _PEOPLE.search(words(name)) and not _NOT_ALL_PEOPLE.search(words(name))
    ]
    figures = _figures(table, named)
    return max(figures, key=lambda name: (_recency(name), np.nansum(figures[name])), default=None)


def _recency(name: str) -> int:
    """A projection is no census, so future years come last."""
    year = year_in(name) or 0
    return year if year <= date.today().year else -year


def _tables(file: str, zones: Table) -> Iterator[tuple[str | None, Table]]:
    sheets: list[str | None] = [None]
    with contextlib.suppress(InputError):  # What cannot be read is reported with the layers.
        if has_suffix(file, SHEET_SUFFIXES) and len(names := list(read_sheets(file))) > 1:
            sheets = [*names]
    for sheet in sheets:
        with contextlib.suppress(InputError):
            yield sheet, read_table(file, zones.columns, sheet)


def _id_columns(table: Table) -> dict[str, set[str]]:
    """Give the ids that each column would hold. Those that are named for people, or have fractions, hold none."""
    found = {}
    for name in _distinct_names(table):
        texts = set(table.text(name)) - {None}
        if not _PEOPLE.search(words(name)) and not any(
            re.fullmatch(r"-?\d+\.\d{3,}", text) for text in texts
        ):
            found[name] = set(map(id_key, texts))
    return found


def _distinct_names(table: Table) -> list[str]:
    return [name for name in table.columns if name and table.columns.count(name) == 1]


def _is_numbering(ids: set[str]) -> bool:
    return any(ids == set(map(str, range(first, first + len(ids)))) for first in (0, 1))


def _joins(zones: Table, file: str, sheet: str | None, table: Table) -> Iterator[Join]:
    if len(table) > 200 * len(zones) + 10_000:  # Points, and no census.
        return
    offered, counted = _id_columns(table), people_column(table) is not None
    for zone_column, ids in _id_columns(zones).items():
        for table_column, rows in offered.items():
            shared, numbering = len(ids & rows), _is_numbering(ids)
            # Any two lists that are numbered from 1 match, whatever their order.
            meant = (
                not numbering
                or plain_name(zone_column) == plain_name(table_column)
                or ID_NAME.search(words(table_column))
            )
            if shared > len(ids) / 2 and len(ids) > len(zones) / 20 and meant:
                merit = (
                    counted,
                    not numbering and len(ids) > len(zones) / 2,
                    shared,
                    bool(ID_NAME.search(words(zone_column))),
                )
                yield Join(file, sheet, table, zone_column, table_column, merit)


def _own_id(zones: Table) -> Line | None:
    unique = {name: ids for name, ids in _id_columns(zones).items() if len(ids) == len(zones)}
    named = [name for name in unique if ID_NAME.search(words(name)) or "name" in words(name)]
    name = max(
        named,
        key=lambda name: (not _is_numbering(unique[name]), bool(ID_NAME.search(words(name)))),
        default=None,
    )
    return (
        None
        if name is None
        else Line("id", name, "it is named like an id, and differs for every zone.")
    )


def _joined(zones: Table, join: Join) -> list[Line]:
    zone_ids = pd.unique(np.array([text for text in zones.text(join.zone_column) if text], object))
    row_ids = join.table.text(join.table_column)
    zone = match_ids(row_ids, zone_ids)
    found = len(set(zone[zone >= 0]))
    ground = f"{found:,} of its {len(zone_ids):,} values are in the table's column {join.table_column!r}."
    keys = {"table": recipe_path(join.file), "sheet": join.sheet, "table_id": join.table_column}
    lines = [
        Line("id", join.zone_column, ground),
        *(Line(key, value) for key, value in keys.items() if value),
    ]
    lines += _counted(
        join.table.take(zone >= 0), None, [join.table.source, zones.source], join.table_column
    )
    count = next((line.value for line in lines if line.key == "count" and line.grounded), None)
    if count is not None and not join.table.find("year"):
        people = _figures(join.table, [count]).get(count, np.zeros(len(zone)))
        ids = np.where(zone >= 0, zone_ids[zone], row_ids)
        if strays := np.count_nonzero(
            (zone < 0) & (people > 0) & ~find_subtotals(ids, people, zone >= 0)
        ):
            review = f"{strays:,} rows of {join.table.source} have people and no zone. This would leave them out."
            lines.append(Line("unmatched", "ignore", review, grounded=False))
    if found < len(zone_ids):
        review = f"{len(zone_ids) - found:,} zones have no row in {join.table.source}. This would leave them empty."
        lines = [
            *(line for line in lines if line.key != "missing"),
            Line("missing", "skip", review, grounded=False),
        ]
    return lines


def _counted(
    table: Table, id: Line | None, sources: list[str], joined_by: str | None = None
) -> list[Line]:
    count = _count(table, [joined_by or (id.value if id else "")])
    lines = [*([id] if id else []), count, *_year(table, [f"{count.value}", *sources])]
    if count.grounded and (empty := np.isnan(_figures(table, [count.value])[count.value]).sum()):
        lines.append(
            Line("missing", "skip", f"{empty:,} zones have no figure, so they are left empty.")
        )
    return lines


def _count(table: Table, ids: list[str]) -> Line:
    if (name := people_column(table)) and (unit := _IN_THOUSANDS.search(words(name))):
        return Line(
            "count", name, f"its name has {unit[0]!r}. Multiply it out in the file.", grounded=False
        )
    if name:
        return Line(
            "count",
            name,
            f"it is named for people, and adds up to {np.nansum(_figures(table, [name])[name]):,.0f}.",
        )
    if years := list(_figures(table, list(year_columns(table.columns, "value")))):
        return Line(
            "count", max(years, key=_recency), "the latest past one of a column for each year."
        )
    others = [
        name
        for name in _distinct_names(table)
        if name not in ids and not _NO_COUNT.search(words(name))
    ]
    whole = [name for name, values in _figures(table, others).items() if not np.nansum(values % 1)]
    if len(whole) == 1 and not _NOT_ALL_PEOPLE.search(words(whole[0])):
        return Line("count", whole[0], "it is the only column of whole numbers. Is it people?")
    if total := next((name for name in whole if words(name) in ("total", "both sexes")), None):
        return Line("count", total, "it is named as a total. Is it of people?")
    review = (
        f"no column of {table.source} is plainly the people. It has: {listed(table.columns, 30)}."
    )
    return Line("count", "", review, grounded=False)


def _figures(table: Table, names: list[str]) -> dict[str, np.ndarray]:
    """Read those of the columns that hold numbers. A doubt about separators is for `check` to raise."""
    found, table = {}, Table(table.source, table.frame, table.decimal or ".", free_text=True)
    for name in names:
        with contextlib.suppress(InputError):
            if np.nansum(values := table.numbers(name, people=True)) > 0:
                found[name] = values
    return found


def _year(table: Table, names: list[str]) -> list[Line]:
    if table.find("year"):
        return []
    for name in names:
        if year := year_in(name):
            return [Line("year", year, f"from the name {name!r}.")]
    return [
        Line(
            "year",
            0,
            "a placeholder, as nothing tells the year of the counts. Put it here, or give --year.",
        )
    ]
