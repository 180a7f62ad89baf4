"""Guess a layer for each raster and each file of features."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import shapely
from geopandas import GeoSeries

from dwellgrid.draft.features import feature_lines
from dwellgrid.draft.kinds import guess_kind, sample
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import recipe_path, stem, year_in
from dwellgrid.errors import DwellgridError, InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.read.names import words
from dwellgrid.read.rasters import band_names, grid_of, open_band
from dwellgrid.sources.files import (
    RASTER_SUFFIXES,
    SHEET_SUFFIXES,
    TEXT_SUFFIXES,
    has_suffix,
    short_name,
)
from dwellgrid.zones.place import project

_MOST_BANDS = 16
_KEEPS = {"amount": "its sum is kept", "level": "its mean is kept", "class": "its majority is kept"}


def layer_lines(files: Sequence[str], zones: GeoSeries, grid: Grid, dated: bool) -> list[Line]:
    """Give a line for each layer. Files whose names differ only in their figures may be tiles, or years if `dated`."""
    families: dict[str, list[str]] = {}
    for file in files:
        families.setdefault(re.sub(r"[0-9]+", "0", file), []).append(file)
    lines = [line for family in families.values() for line in _family(family, zones, grid, dated)]
    taken: set[str] = set()
    for at, line in enumerate(lines):
        name = next(
            name
            for n in range(1, len(lines) + 1)
            if (name := line.key + f"_{n}" * (n > 1)) not in taken
        )
        taken.add(name)
        lines[at] = replace(line, key=name)
    return lines


def _family(files: list[str], zones: GeoSeries, grid: Grid, dated: bool) -> Iterator[Line]:
    years = {year_in(stem(file)): recipe_path(file) for file in files}
    is_raster = has_suffix(files[0], RASTER_SUFFIXES)
    try:
        if len(files) == 1:
            source: Any = recipe_path(files[0])
        elif dated and len(years) == len(files) and None not in years:
            source = years
        elif len(years) == 1 and (not is_raster or _are_tiles(files)):
            source = [recipe_path(file) for file in files]
        else:
            yield from (line for file in files for line in _family([file], zones, grid, dated))
            return
        name = _layer_name(files)
        yield from (
            _rasters(name, files, source, zones)
            if is_raster
            else feature_lines(name, files, source, zones, grid)
        )
    except DwellgridError as error:
        paths = [recipe_path(file) for file in files]
        setting = {"raster" if is_raster else "sum": paths if len(paths) > 1 else paths[0]}
        table = has_suffix(files[0], (*TEXT_SUFFIXES, *SHEET_SUFFIXES))
        verdict = (
            "left out: it is not the best match to the zones' ids, nor points."
            if table
            else "left out."
        )
        yield Line(_layer_name(files), setting, f"{verdict} {error}", grounded=False)


def _layer_name(files: list[str]) -> str:
    """Keep the words that all the files share, so that a formula can name the layer without backticks."""
    spelled = [re.findall(r"[^\W_]+", stem(file).lower()) for file in files]
    name = "_".join([word for word in spelled[0] if all(word in other for other in spelled)][:4])
    return name if re.match(r"[^\W\d]", name) else f"layer_{name}".rstrip("_")


def _are_tiles(files: list[str]) -> bool:
    return len({(grid.crs, grid.left, grid.top) for grid in map(grid_of, files)}) == len(files)


def _rasters(name: str, files: list[str], source: Any, zones: GeoSeries) -> list[Line]:
    windows = {file: _window(grid_of(file), zones) for file in files}
    file = max(files, key=lambda file: windows[file].size)
    if not windows[file].size:
        raise InputError(f"{short_name(files)} does not reach the zones.")
    bands, lines = band_names(file), []
    for number, band in enumerate(bands[:_MOST_BANDS], 1):
        values = sample(open_band(file, number), windows[file])
        guess = guess_kind(band, values) if len(bands) > 1 and not band.isdigit() else None
        guess = guess or guess_kind(f"{stem(file)} {band}", values)
        key, setting = name, {"raster": source}
        if len(bands) > 1:
            key, setting = (
                "_".join([name, *words(band).split()]),
                setting | {"band": number if band.isdigit() else band},
            )
        if guess is None:
            choices = 'Is it an "amount" (m3, people), a "level" (height, radiance) or a "class" (land cover)?'
            lines.append(
                Line(
                    key,
                    setting | {"kind": ""},
                    f"nothing tells its kind. {choices}",
                    grounded=False,
                )
            )
        else:
            lines.append(
                Line(key, setting | {"kind": guess[0]}, f"{guess[1]}, so {_KEEPS[guess[0]]}.")
            )
    return lines


def _window(grid: Grid, zones: GeoSeries) -> Tile:
    return grid.window(tuple(shapely.total_bounds(project(zones, grid)))) & grid.whole
