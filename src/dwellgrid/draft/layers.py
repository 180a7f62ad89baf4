"""Guess a layer for each raster and each file of features."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import shapely
from geopandas import GeoSeries

from dwellgrid.draft.features import feature_lines
from dwellgrid.draft.kinds import guess_kind, sample_pixels
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import recipe_path, stem, year_in
from dwellgrid.errors import DwellgridError, InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.read.names import words
from dwellgrid.read.rasters import band_names, grid_of, open_band
from dwellgrid.read.tables import PLAIN_TEXT_SUFFIXES
from dwellgrid.recipe.values import Kind
from dwellgrid.sources.files import (
    RASTER_SUFFIXES,
    SHEET_SUFFIXES,
    TEXT_SUFFIXES,
    has_suffix,
    short_name,
)
from dwellgrid.zones.place import project

# These two limits are chosen to keep a first recipe short enough to read.
_MOST_BANDS = 16
_MOST_WORDS_IN_NAME = 4
_KEEPS = {"amount": "its sum is kept", "level": "its mean is kept", "class": "its majority is kept"}
_ASK_KIND = (
    'Is it an "amount" (m3, people), a "level" (height, radiance) or a "class" (land cover)?'
)


def layer_lines(files: Sequence[str], zones: GeoSeries, grid: Grid, *, dated: bool) -> list[Line]:
    """Guess the layers of a recipe.

    Files whose names differ only in their figures are *siblings*, and may be the tiles or the
    years of one layer.

    Parameters
    ----------
    files : sequence of str
        The rasters, vector files and tables of points.
    zones : geopandas.GeoSeries
        The census zones, which a layer must reach.
    grid : Grid
        A grid over the zones.
    dated : bool
        Whether the counts have a year, by which a layer's date can be chosen.

    Returns
    -------
    list of Line
        A line for each layer, each with a name of its own. That of a file which cannot be used is
        not grounded, and says why.
    """
    siblings_by_pattern = defaultdict(list)
    for file in files:
        siblings_by_pattern[re.sub(r"[0-9]+", "0", file)].append(file)
    lines = []
    for siblings in siblings_by_pattern.values():
        lines += _sibling_lines(siblings, zones, grid, dated=dated)
    return _with_distinct_keys(lines)


def _with_distinct_keys(lines: list[Line]) -> list[Line]:
    """Number each key that an earlier line has taken, from 2."""
    by_key: dict[str, Line] = {}
    for line in lines:
        key = line.key
        number = 1
        while key in by_key:
            number += 1
            key = f"{line.key}_{number}"
        by_key[key] = replace(line, key=key)
    return list(by_key.values())


def _sibling_lines(files: list[str], zones: GeoSeries, grid: Grid, *, dated: bool) -> list[Line]:
    """Take some siblings together if they are one layer's, and otherwise one by one."""
    try:
        path = _as_one_path(files, dated=dated)
        if path is None:
            lines = []
            for file in files:
                lines += _sibling_lines([file], zones, grid, dated=dated)
            return lines
        if has_suffix(files[0], RASTER_SUFFIXES):
            return _raster_lines(_layer_name(files), files, path, zones)
        return feature_lines(_layer_name(files), files, path, zones, grid)
    except DwellgridError as error:
        return [_left_out_line(files, error)]


def _as_one_path(files: list[str], *, dated: bool) -> Any:
    """Name siblings as a recipe would: one path, one a year, or tiles. Else give None."""
    if len(files) == 1:
        return recipe_path(files[0])
    by_year = {year_in(stem(file)): recipe_path(file) for file in files}
    if dated and len(by_year) == len(files) and None not in by_year:
        return by_year
    is_raster = has_suffix(files[0], RASTER_SUFFIXES)
    if len(by_year) == 1 and (not is_raster or _are_tiles(files)):
        return [recipe_path(file) for file in files]
    return None


def _are_tiles(files: list[str]) -> bool:
    """Whether no two rasters start at the same corner."""
    corners = {(grid.crs, grid.left, grid.top) for grid in map(grid_of, files)}
    return len(corners) == len(files)


def _left_out_line(files: list[str], error: DwellgridError) -> Line:
    """Write files that cannot be used as a comment, with what is wrong with them."""
    paths = [recipe_path(file) for file in files]
    path: Path | list[Path] = paths if len(paths) > 1 else paths[0]
    family = "raster" if has_suffix(files[0], RASTER_SUFFIXES) else "sum"
    reason = "left out"
    if has_suffix(files[0], (*TEXT_SUFFIXES, *PLAIN_TEXT_SUFFIXES, *SHEET_SUFFIXES)):
        reason = "left out: it is not the best match to the zones' ids, nor points"
    return Line(_layer_name(files), {family: path}, reason, str(error), grounded=False)


def _layer_name(files: list[str]) -> str:
    """Keep the words that all the files share, in a name that a formula needs no backticks for."""
    words_by_file = [re.findall(r"[^\W_]+", stem(file).lower()) for file in files]
    in_all = set(words_by_file[0]).intersection(*words_by_file)
    shared = [word for word in words_by_file[0] if word in in_all]
    name = "_".join(shared[:_MOST_WORDS_IN_NAME])
    starts_with_letter = re.match(r"[^\W\d]", name)
    return name if starts_with_letter else f"layer_{name}".rstrip("_")


def _raster_lines(name: str, files: list[str], path: Any, zones: GeoSeries) -> list[Line]:
    """Give a layer for each band, judged from the file that has most pixels under the zones."""
    windows = {file: _window_under(zones, grid_of(file)) for file in files}
    file = max(files, key=lambda file: windows[file].size)
    if not windows[file].size:
        raise InputError(f"{short_name(files)} does not reach the zones.")
    bands = band_names(file)
    lines = []
    for number, band in enumerate(bands[:_MOST_BANDS], 1):
        values = sample_pixels(open_band(file, number), windows[file])
        key = name
        setting = {"raster": path}
        guess = None
        if len(bands) > 1:
            key = "_".join([name, *words(band).split()])
            setting["band"] = number if band.isdigit() else band
            # Among several bands, one's own name says more than the file's.
            if not band.isdigit():
                guess = guess_kind(band, values)
        if guess is None:
            guess = guess_kind(f"{stem(file)} {band}", values)
        lines.append(_band_line(key, setting, guess))
    return lines


def _band_line(key: str, setting: dict[str, Any], guess: tuple[Kind, str] | None) -> Line:
    """Add a band's kind to its setting, or else ask for that."""
    if guess is None:
        reason = "nothing tells its kind"
        return Line(key, setting | {"kind": ""}, reason, _ASK_KIND, grounded=False)
    kind, reason = guess
    return Line(key, setting | {"kind": kind}, f"{reason}, so {_KEEPS[kind]}")


def _window_under(zones: GeoSeries, grid: Grid) -> Tile:
    bounds = shapely.total_bounds(project(zones, grid))
    return grid.window(tuple(bounds)) & grid.whole
