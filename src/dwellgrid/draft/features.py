"""Guess the layers that a file of points, lines or polygons gives."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from geopandas import GeoSeries

from dwellgrid.draft.census import people_column
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import stem
from dwellgrid.errors import InputError
from dwellgrid.grid import Grid
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.read.names import words
from dwellgrid.read.vectors import VectorSource, read_stored, require_features

_BUILDINGS = re.compile(r"build|footprint|geb[äa]e?ude|b[âa]timent|edific|建筑|建物")
_BUILDING_COLUMNS = {
    "height": r"(building )?height( m)?",
    "floors": r"(num |building )?(floors|levels|store?ys|stories)",
    "footprint": r"footprint( area)?( m2)?|area (m2|in meters)",
}
_ROOM = re.compile(
    r"\b(floor ?(area|space|m2)|living ?area|gfa|dwellings|(housing|dwelling|res) units)\b"
)


def feature_lines(
    name: str, files: list[str], path: Any, zones: GeoSeries, grid: Grid
) -> Iterator[Line]:
    """Give a line for the features themselves, and one for each column that measures room to live in."""
    source = _on_the_zones(VectorSource(tuple(files)), zones, grid)
    first, keys = next(read_stored(source)), {"crs": source.crs} if source.crs else {}
    lines = [_main_line(name, first, path, bool(_BUILDINGS.search(words(stem(files[0])))))]
    for column in first.table.columns if lines[0].grounded else ():
        if (named := _ROOM.search(words(column))) and first.table.cells(column).dtype.kind in "iuf":
            setting = {"sum": path, "value": f"max({_quoted(column)}, 0)"}
            review = f"the column's name has {named[0]!r}, so it is summed."
            lines.append(Line("_".join([name, *words(column).split()]), setting, review))
    placed = " It states no CRS, and falls on the zones in theirs." if source.crs else ""
    yield from (
        replace(line, value=line.value | keys, review=line.review + placed) for line in lines
    )


def _on_the_zones(source: VectorSource, zones: GeoSeries, grid: Grid) -> VectorSource:
    """Take the file as it is; or, if it cannot be read so, in the zones' CRS if that puts it on them."""
    try:
        require_features(source, grid.crs, grid.bounds())
    except InputError as error:
        with contextlib.suppress(InputError):
            if error.problem.code == Code.UNSURE_CRS:
                require_features(
                    guessed := replace(source, crs=zones.crs.to_string()), grid.crs, grid.bounds()
                )
                return guessed
        raise
    return source


def _main_line(name: str, first: Features, path: Any, named_buildings: bool) -> Line:
    dimension = 0 if first.points else np.max(shapely.get_dimensions(first.geometry))
    columns = {
        key: _quoted(column)
        for key, pattern in _BUILDING_COLUMNS.items()
        for column in first.table.columns
        if re.fullmatch(pattern, words(column)) and (key != "footprint" or dimension == 0)
    }
    if (dimension == 2 or "footprint" in columns) and (named_buildings or "height" in columns):
        return Line(
            name, {"buildings": path, **columns}, "by its name or its columns, it holds buildings."
        )
    if dimension < 2:
        what = "lines, so their length" if dimension else "points, so their number"
        return Line(
            name,
            {"density": path},
            f"it holds {what} nearby is used. `distance` and `sum` also take them.",
        )
    if people := people_column(first.table):
        review = f"left out, as it has counts of its own ({people!r}). Finer zones can serve as a [[validation]] block."
        return Line(name, {"cover": path}, review, grounded=False)
    return Line(
        name, {"cover": path}, "it holds polygons, so the share of each cell under them is used."
    )


def _quoted(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"
