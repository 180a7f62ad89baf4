"""Find what Overture and OpenStreetMap list beside buildings: parts, and those under the ground.

A part lies within its building's outline, so to count both is to count that ground twice.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd

from dwellgrid.read.table import Table

# Overture's folders whose features repeat the ground of those in another folder of the same theme.
_REPEATS = {"type=building_part": "type=building", "type=connector": "type=segment"}
# Many registers call a building's own id `building_id`. Beside one of these columns it names a
# parent, as in Overture.
_OVERTURE_COLUMNS = {"sources", "is_underground", "num_floors", "min_floor"}
# A register may have an `id`, `sources` and a `version` too, but only a part starts above ground.
_PART_COLUMNS = {"min_height", "min_floor"}
_MARKS = ("type", "is_underground", "location", "other_tags", "building:part")
# A Shapefile cuts the names of its columns to this many characters.
_SHAPEFILE_NAME_LENGTH = 10
_YES = ("true", "t", "yes", "1", "1.0")
_NO = ("", "no", "false")


def without_repeats(paths: list[str]) -> list[str]:
    """Leave out the folders of an Overture theme that repeat the ground of another.

    Parameters
    ----------
    paths : list of str
        All the files of a source.

    Returns
    -------
    list of str
        Those that are in no such folder. Parts stay if their buildings are not among the paths.

    Examples
    --------
    >>> without_repeats(["type=building/a.parquet", "type=building_part/a.parquet"])
    ['type=building/a.parquet']
    """
    folders = {folder for path in paths for folder in PurePath(path).parts}
    repeats = {repeat for repeat, whole in _REPEATS.items() if whole in folders}
    return [path for path in paths if repeats.isdisjoint(PurePath(path).parts)]


def is_file_of_parts(
    path: str, columns: list[str], columns_of_all: Callable[[], Iterable[list[str]]]
) -> bool:
    """Say whether a file holds Overture's building parts alone.

    Parameters
    ----------
    path : str
        The file.
    columns : list of str
        The names of its columns.
    columns_of_all : callable
        Gives the columns of each of the source's files. It is called only if need be.

    Returns
    -------
    bool
        Whether its folder or its columns show that it has no whole buildings.
    """
    if "type=building_part" in PurePath(path).parts:
        return True
    if not _find(columns, "building_id") or _find(columns, "has_parts") or "type" in columns:
        return False
    if {"id", "sources", "version"} <= set(columns) and _find(columns, *_PART_COLUMNS):
        return True
    like_overture = "id" in columns and _find(columns, *_OVERTURE_COLUMNS)
    others = (other for other in columns_of_all() if not _find(other, "building_id"))
    return any(like_overture or _find(other, "has_parts") for other in others)


def marking_columns(columns: list[str]) -> list[str]:
    """Name the columns that mark parts and underground buildings.

    Parameters
    ----------
    columns : list of str
        The names of a file's columns.

    Returns
    -------
    list of str
        Those of them that `standing` reads.
    """
    wanted = list(_MARKS)
    if _find(columns, "building:part", "other_tags"):
        wanted.append("building")
    if "id" in columns and _find(columns, "building_id"):
        wanted += ["id", "building_id", "has_parts"]
    return _find(columns, *wanted)


def standing(table: Table) -> np.ndarray:
    """Find the whole buildings above the ground.

    Parameters
    ----------
    table : Table
        Rows with their file's `marking_columns`.

    Returns
    -------
    numpy.ndarray of bool
        False for each row that is a part, or is under the ground.
    """
    return ~(_is_underground(table) | _is_marked_as_part(table) | _has_parent(table))


def _is_underground(table: Table) -> np.ndarray:
    underground = _holds(table, "is_underground", _YES)
    underground |= _holds(table, "location", ["underground"])
    underground |= _has_tag(table, '"location"=>"underground"')
    return underground


def _is_marked_as_part(table: Table) -> np.ndarray:
    tagged = _has_tag(table, '"building:part"=>"(?!no")')
    has_osm_key = any(":" in column for column in _find(table.columns, "building:part"))
    if table.find("building") or has_osm_key:
        tagged |= ~_holds(table, "building:part", _NO)
    elif table.find("building_part"):
        # Without OpenStreetMap's other marks, this column may name a register's wings.
        tagged |= _holds(table, "building_part", ["yes"])
    # In OpenStreetMap one outline may be both a building and its only part.
    only_a_part = tagged & _holds(table, "building", _NO)
    return only_a_part | _holds(table, "type", ["building_part"])


def _has_parent(table: Table) -> np.ndarray:
    """Find the parts in a table of both of Overture's types.

    Only they have a `building_id`, and no `has_parts`.
    """
    if "id" not in table.columns or not _find(table.columns, "building_id"):
        return np.zeros(len(table), bool)
    parents = _words(table, "building_id")
    names_parent = (parents != "").to_numpy(bool)
    ids = _words(table, "id")
    parent_is_here = parents.isin(ids[~names_parent]).to_numpy(bool)
    if not _find(table.columns, "has_parts"):
        return names_parent & parent_is_here
    looks_like_part = _holds(table, "has_parts", [""]) & (parents != ids).to_numpy(bool)
    return names_parent & (parent_is_here | looks_like_part)


def _find(columns: list[str], *names: str) -> list[str]:
    """Give the columns that have any of the names, however an export has spelt or cut them.

    >>> columns = ["isUnderground", "is_undergr", "is_under", "building_p"]
    >>> _find(columns, "is_underground", "building:part")
    ['isUnderground', 'is_undergr', 'building_p']
    """
    wanted = [_letters(name) for name in names]
    found = []
    for column in columns:
        letters = _letters(column)
        may_be_cut = len(column) == _SHAPEFILE_NAME_LENGTH
        is_cut = may_be_cut and any(name.startswith(letters) for name in wanted)
        if letters and (is_cut or letters in wanted):
            found.append(column)
    return found


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _words(table: Table, name: str) -> pd.Series:
    """Read the first spelling of a column that each row has a word in. An absent one is empty."""
    words = pd.Series("", table.frame.index, "string")
    for column in _find(table.columns, name):
        words = words.where(words != "", _column_words(table.cells(column)))
    return words


def _column_words(cells: pd.Series) -> pd.Series:
    # Lists, maps and bytes are no marks.
    if isinstance(cells.dtype, pd.ArrowDtype):
        return pd.Series("", cells.index)
    return cells.astype("string").fillna("").str.strip().str.lower()


def _holds(table: Table, name: str, words: Iterable[str]) -> np.ndarray:
    """Say which rows have one of the words in a column."""
    if not _find(table.columns, name):
        return np.full(len(table), "" in words)
    return _words(table, name).isin(list(words)).to_numpy(bool, copy=True)


def _has_tag(table: Table, pattern: str) -> np.ndarray:
    """Search the column in which GDAL keeps those of OpenStreetMap's tags that have no column."""
    if not _find(table.columns, "other_tags"):
        return np.zeros(len(table), bool)
    return _words(table, "other_tags").str.contains(pattern).to_numpy(bool, copy=True)
