"""Find one level's zones, counts and columns in the files that HDX gives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio

from dwellgrid.catalogue.source import UnpublishedError
from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.read.table import MOST_LISTED_NAMES, Table
from dwellgrid.read.tables import read_sheets, read_table
from dwellgrid.read.vectors import VectorSource, attribute_names
from dwellgrid.sources.files import GIS_SUFFIXES, SHEET_SUFFIXES, expand, has_suffix

NOT_ZONES = re.compile(r"(?i)admbnd[lp]|line|point|capital|_em\b")
"""Marks the layers of borders, of towns, and of zones that were redrawn to fit their neighbours."""

# A name may give several levels at once, as "adm123" does.
_LEVELS = re.compile(r"(?i)adm(?:in)?_?([0-5]+)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_TOTALS = ("T_TL", "Total", "Population", "Pop_total")
_SEXES = re.compile("(?i)[FM]_TL|T_T[FM]")
# An age band, such as T_00_04, F_80Plus, M_4045 or Enfants_00_18, but not Pop_2020.
_AGES = re.compile(r"(?i)[TFM]_\d{4}|[a-z]+_\d\d?(_\d\d?|_?plus|\+)")


class NoCountsError(UnpublishedError):
    """HDX has no counts of a country at some level."""


def levels_in(name: str) -> set[int]:
    """Read the levels that a name speaks of.

    Parameters
    ----------
    name : str
        That of a file, a layer or a sheet.

    Returns
    -------
    set of int
        None if it names no level.

    Examples
    --------
    >>> levels_in("caf_admpop_adm2_2015_v2.csv"), levels_in("caf_admin_20200512.zip")
    ({2}, set())
    """
    # Levels are named in rising order, which the digits of a date such as 20200512 are not.
    runs = [run for run in _LEVELS.findall(name) if list(run) == sorted(set(run))]
    return {int(digit) for run in runs for digit in run}


def first_year_in(texts: Iterable[str]) -> int | None:
    """Find the first year in some names.

    Parameters
    ----------
    texts : iterable of str
        Names or dates, the most telling first.

    Returns
    -------
    int or None
        The year, if any has one.
    """
    matches = (_YEAR.search(text) for text in texts)
    return next((int(match[0]) for match in matches if match), None)


def require_readable(path: Path) -> None:
    """Refuse a download that is no table and no boundaries, such as a line of apology.

    Parameters
    ----------
    path : pathlib.Path
        What has arrived. A zip has been judged already.
    """
    try:
        if has_suffix(str(path), SHEET_SUFFIXES):
            read_sheets(str(path))
        elif has_suffix(str(path), [".csv"]):
            read_table(str(path), _TOTALS)
        elif has_suffix(str(path), [".geojson"]):
            attribute_names(VectorSource((str(path),)))
    except InputError as error:
        raise ValueError(f"a file that cannot be read ({error})") from error


def zones_keys(path: Path, level: int, written: Mapping[str, Any]) -> dict[str, Any]:
    """Find a level's polygons and their codes.

    Parameters
    ----------
    path : pathlib.Path
        A file or a zip of boundaries, of one level or of all.
    level : int
        The level.
    written : mapping
        The keys that the user has given, which need not be found.

    Returns
    -------
    dict
        The keys `zones`, `layer` and `id`.
    """
    layers: dict[str, tuple[str, str | None]] = {}
    for file in expand(str(path), (*GIS_SUFFIXES, ".json")):
        if has_suffix(file, [".gdb", ".gpkg"]):
            layers |= {name: (file, name) for name, _ in pyogrio.list_layers(file)}
        else:
            layers[Path(file).name] = (file, None)
    names = [name for name in layers if levels_in(name) == {level} and not NOT_ZONES.search(name)]
    if not names and len(layers) == 1 and not levels_in(*layers):
        names = list(layers)
    if not names:
        raise UnpublishedError(
            f"{path.name} has no boundaries at level {level}, only {listed(layers)}. Try a lower "
            "`level`."
        )
    file, layer = layers[min(names, key=len)]
    keys = {"zones": file.removeprefix("/vsizip/"), "layer": layer}
    if "id" not in written:
        columns = attribute_names(VectorSource((file,), layer=layer))
        keys["id"] = _code_column(columns, level, path.name)
    return keys


def counts_keys(
    path: Path, level: int, names: Sequence[str], period: str, written: Mapping[str, Any]
) -> dict[str, Any]:
    """Find a level's table of counts, its columns and its year.

    Parameters
    ----------
    path : pathlib.Path
        A CSV file of that level, or a workbook with a sheet for each.
    level : int
        The level.
    names : sequence of str
        What HDX calls the file, which may give its year.
    period : str
        The dates of the whole data set, for a table that says nothing of its own.
    written : mapping
        The keys that the user has given, which need not be found.

    Returns
    -------
    dict
        The keys `table`, `table_id`, `count` and `groups`, and `sheet` and `year` if needed.
    """
    keys: dict[str, Any] = {"table": str(path)}
    if has_suffix(str(path), SHEET_SUFFIXES):
        keys["sheet"] = written.get("sheet") or _sheet_of(path, level)
        names = [str(keys["sheet"]), *names]
    expected = [f"ADM{level}_PCODE", *_TOTALS]
    table = read_table(str(path), expected, keys.get("sheet"), written.get("encoding"))
    if "table_id" not in written:
        keys["table_id"] = _code_column(table.columns, level, table.source)
    if "count" not in written:
        keys["count"] = _total_column(table)
        keys["groups"] = _group_columns(table, keys["count"])
    if not table.find("year"):
        named_year = first_year_in(names)
        if named_year and written.get("year", named_year) != named_year:
            raise RecipeError(f"{table.source} is of {named_year}. Change `year`, or leave it out.")
        keys["year"] = named_year or first_year_in([period])
    return keys


def _sheet_of(path: Path, level: int) -> str:
    sheets = list(read_sheets(str(path)))
    of_level = [name for name in sheets if levels_in(name) == {level}]
    if not of_level:
        raise NoCountsError(
            f"{path.name} has no sheet of level {level}, only {listed(sheets)}. Try a lower "
            "`level`, or set `sheet`."
        )
    return max(of_level, key=lambda name: first_year_in([name]) or 0)


def _code_column(columns: Sequence[str], level: int, source: str) -> str:
    """A Shapefile cuts ``admin1Pcode`` to ``admin1Pcod``."""
    code = re.compile(f"(?i)adm(in)?_?{level}_?p?_?code?")
    for column in columns:
        if code.fullmatch(column.strip()):
            return column
    raise InputError(
        f"{source} has no column of codes for level {level}. It has: "
        f"{listed(columns, MOST_LISTED_NAMES)}. Set `id` for zones, or `table_id` for a table."
    )


def _total_column(table: Table) -> str:
    for name in _TOTALS:
        if column := table.find(name):
            return column
    raise InputError(
        f"{table.source} has no column T_TL. Set `count` to the column of people. It has: "
        f"{listed(table.columns, MOST_LISTED_NAMES)}."
    )


def _group_columns(table: Table, total_column: str) -> list[str]:
    """Take the sexes, and the ages of both together, or else of each. A map has a band for each."""
    sexes = [column for column in table.columns if _SEXES.fullmatch(column)]
    ages = [column for column in table.columns if _AGES.fullmatch(column)]
    together = [column for column in ages if not column.upper().startswith(("F_", "M_"))]
    columns = sexes + (together or ages)
    people = table.numbers(total_column, people=True)
    return [column for column in columns if _is_part_of(people, table, column)]


def _is_part_of(people: np.ndarray, table: Table, column: str) -> bool:
    """A group that nobody has asked for must not stop a map, so one with gaps is left out."""
    try:
        figures = table.numbers(column, people=True)
    except InputError:
        return False
    counted = people > 0
    return bool(((figures >= 0) & (figures <= people))[counted].all())
