"""Find what Overture and OpenStreetMap list beside buildings: their parts, and buildings under the ground.

A part lies within its building's outline, so to count both is to count that ground twice.
"""

from collections.abc import Callable, Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd

from dwellgrid.read.table import Table, find_name

# Overture's folders whose features repeat the ground of those in another folder of the same theme.
_REPEATS = {"type=building_part": "type=building", "type=connector": "type=segment"}
# Many registers call a building's own id `building_id`. Beside one of these columns it names a parent, as in Overture.
_OVERTURE_COLUMNS = {"sources", "is_underground", "num_floors", "min_floor"}
_PART_TAGS = ("building:part", "building_part")
_MARKS = ("type", "is_underground", "location", "other_tags", *_PART_TAGS)
_YES = ("true", "t", "yes", "1", "1.0")
_NO = ("", "no", "false")


def without_repeats(paths: list[str]) -> list[str]:
    """Leave out the folders of an Overture theme that repeat the ground of another folder among the paths."""
    folders = {folder for path in paths for folder in PurePath(path).parts}
    repeats = {repeat for repeat, whole in _REPEATS.items() if whole in folders}
    return [path for path in paths if repeats.isdisjoint(PurePath(path).parts)]


def is_file_of_parts(path: str, columns: list[str], columns_of_all: Callable[[], Iterable[list[str]]]) -> bool:
    """Whether a file holds Overture's building parts alone. The source's other files are opened only if need be."""
    if "type=building_part" in PurePath(path).parts:
        return True
    if "building_id" not in columns or "has_parts" in columns or "type" in columns:
        return False
    if {"id", "sources", "version"} <= set(columns):
        return True
    like_overture = "id" in columns and not _OVERTURE_COLUMNS.isdisjoint(columns)
    return any("building_id" not in other and (like_overture or "has_parts" in other) for other in columns_of_all())


def marking_columns(columns: list[str]) -> list[str]:
    """The columns that `standing` reads, of those that a file has."""
    wanted = list(_MARKS)
    if any(find_name(name, columns) for name in (*_PART_TAGS, "other_tags")):
        wanted.append("building")
    if "id" in columns and "building_id" in columns:
        wanted += ["id", "building_id", "has_parts"]
    return [found for name in wanted if (found := find_name(name, columns))]


def standing(table: Table) -> np.ndarray:
    """Which rows are whole buildings above the ground."""
    underground = _holds(table, "is_underground", _YES) | _holds(table, "location", ["underground"])
    underground |= _has_tag(table, '"location"=>"underground"')
    tagged_part = _has_tag(table, '"building:part"=>"(?!no")')
    for tag in _PART_TAGS:
        tagged_part |= ~_holds(table, tag, _NO)
    # In OpenStreetMap one outline may be both a building and its only part.
    part = (tagged_part & _holds(table, "building", _NO)) | _holds(table, "type", ["building_part"])
    return ~(underground | part | _has_parent(table))


def _words(table: Table, name: str) -> pd.Series:
    cells = table.cells(name)
    if isinstance(cells.dtype, pd.ArrowDtype):  # Lists, maps and bytes are no marks.
        return pd.Series("", cells.index)
    return cells.astype("string").fillna("").str.strip().str.lower()


def _holds(table: Table, name: str, words: Iterable[str]) -> np.ndarray:
    """Which rows have one of the words. A column that is absent is empty."""
    if not table.find(name):
        return np.full(len(table), "" in words)
    return _words(table, name).isin(list(words)).to_numpy(bool, copy=True)


def _has_tag(table: Table, pattern: str) -> np.ndarray:
    """Search the column in which GDAL keeps those of OpenStreetMap's tags that have no column."""
    if not table.find("other_tags"):
        return np.zeros(len(table), bool)
    return _words(table, "other_tags").str.contains(pattern).to_numpy(bool, copy=True)


def _has_parent(table: Table) -> np.ndarray:
    """Find the parts in a table of both of Overture's types: only they have a `building_id`, and no `has_parts`."""
    if not {"id", "building_id"} <= set(table.columns):
        return np.zeros(len(table), bool)
    parents = _words(table, "building_id")
    named = (parents != "").to_numpy(bool)
    ids = _words(table, "id")
    parent_is_here = parents.isin(ids[~named]).to_numpy(bool)
    if "has_parts" not in table.columns:
        return named & parent_is_here
    return named & (parent_is_here | (_holds(table, "has_parts", [""]) & (parents != ids).to_numpy(bool)))
