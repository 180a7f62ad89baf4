"""Look at a newcomer's files, and write a first recipe."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from geopandas import GeoSeries

from dwellgrid.draft.census import best_join, census_lines
from dwellgrid.draft.layers import layer_lines
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import recipe_path
from dwellgrid.errors import OutputError
from dwellgrid.grid import Grid
from dwellgrid.jobs.check import check
from dwellgrid.read.rasters import grid_of
from dwellgrid.read.tables import TABLE_SUFFIXES
from dwellgrid.read.vectors import VECTOR_SUFFIXES, VectorSource
from dwellgrid.recipe.schema import GridSection
from dwellgrid.recipe.values import as_list, known_crs
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, has_suffix
from dwellgrid.sources.sources import Sources
from dwellgrid.store import atomic
from dwellgrid.zones.place import choose_grid
from dwellgrid.zones.polygons import read_polygons

_RESOLUTIONS_M = (10, 30, 100, 250, 500, 1000, 5000)
_MOST_CELLS = 20_000_000  # A first map should take seconds.
_HEADING = """\
# Written by `dwellgrid init`. Paths are relative to this file.
# Each line under REVIEW is a guess, with its ground. One that is commented out needs your decision.
"""


@dataclass(frozen=True)
class InitResult:
    """The recipe that was written, the guesses in it, what would still stop `map`, and what is worth a look."""

    path: Path
    reviews: list[str]
    problems: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        lines = [f"Wrote {self.path}. Review in it:", *(f"  {review}" for review in self.reviews)]
        lines += [f"Note: {warning}" for warning in self.warnings]
        if self.problems:
            lines += ["Before it can run:", *(f"  {problem}" for problem in self.problems)]
        return "\n".join(
            [*lines, f"Next: dwellgrid {'check' if self.problems else 'map'} {self.path}"]
        )


def init(
    zones: Any,
    files: Any = (),
    *,
    out: str | Path | None = None,
    layer: str | None = None,
    crs: str | None = None,
    year: int | None = None,
    force: bool = False,
) -> InitResult:
    """Write a commented ``recipe.toml`` for a boundary file and whatever else there is.

    A frame or an xarray in place of a path is saved under ``inputs`` beside the recipe.

    Args:
        zones: The census polygons.
        files: A table of counts, rasters and vector files; or folders, zips and globs of them.
        out: The folder for the recipe, by default the current one; or its path, if that ends in ``.toml``.
        layer: The layer of zones, in a file that has several.
        crs: The zones' CRS, if the file states none.
        year: The year of the counts. By default it is guessed from names.
        force: Replace a recipe that is already there.
    """
    path = Path(out or "")
    path = path if path.suffix == ".toml" else path / "recipe.toml"
    if os.path.lexists(path) and not force:
        raise OutputError(
            f"{path} is already there. Choose another --out, or replace it with --force."
        )
    folder = Path(os.path.realpath(path.parent))
    source = VectorSource(
        (_on_disk(zones, folder, "zones"),), layer=layer, crs=crs and known_crs(crs)
    )
    others = _other_files(
        source,
        [
            _on_disk(file, folder, "data")
            for file in as_list(list(files) if isinstance(files, Iterator) else files)
        ],
    )
    sections = _sections(source, others, year)
    tables = [
        "\n".join([title, *(line.text(folder) for line in lines)])
        for title, lines in sections.items()
    ]
    try:
        with atomic(path) as partial:
            partial.write_text("\n".join([_HEADING, "\n\n".join(tables), ""]), "utf-8")
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror}. Choose another --out."
        ) from error
    reviews = [_review(line) for lines in sections.values() for line in lines if line.review]
    found = check(path)
    return InitResult(path, reviews, found.problems, found.warnings)


def _on_disk(given: Any, folder: Path, name: str) -> str:
    if isinstance(given, str | Path):
        return str(Path(given).absolute())
    own_name = getattr(given, "name", None)
    return Sources(folder / "inputs").local(given, own_name if isinstance(own_name, str) else name)


def _other_files(zones: VectorSource, named: list[str]) -> list[str]:
    found = expand(named, (*RASTER_SUFFIXES, *VECTOR_SUFFIXES, *TABLE_SUFFIXES))
    own = {os.path.realpath(file) for file in expand(zones.paths)}
    return [file for file in found if os.path.realpath(file) not in own]


def _sections(source: VectorSource, files: list[str], year: int | None) -> dict[str, list[Line]]:
    features = read_polygons(source)
    zones = GeoSeries(features.geometry, crs=features.crs)
    join = best_join(features.table, [file for file in files if has_suffix(file, TABLE_SUFFIXES)])
    given = {"zones": recipe_path(source.paths[0]), "layer": source.layer, "crs": source.crs}
    census = [Line(key, value) for key, value in given.items() if value] + census_lines(
        features.table, join, year
    )
    # With no year for the counts, there is nothing to choose a layer's date by.
    dated = not any(line.key == "year" and not line.value for line in census)
    grid = choose_grid(GridSection(resolution=1000), [zones])
    layers = layer_lines(
        [file for file in files if not join or file != join.file], zones, grid, dated
    )
    resolution = _resolution(grid, float(np.median(features.area_m2)), layers)
    return {"[grid]": [resolution], "[[census]]": census, "[layers]": layers}


def _resolution(grid: Grid, zone_m2: float, layers: list[Line]) -> Line:
    """Take 100 m, unless the zones are too small for it, the rasters too coarse, or the grid too large."""
    metres, ground = 100.0, "the usual size"
    if (fifth := math.sqrt(zone_m2) / 5) < 50:
        metres, ground = fifth, "about a fifth of the width of a middling zone"
    sources = [line.value.get("raster") for line in layers if line.grounded]
    if sources and all(sources) and (finest := min(map(_pixel_m, sources))) > 1.5 * metres:
        metres, ground = (
            min(finest, 5 * fifth),
            "near the size of the finest raster's pixels, or of a zone if smaller",
        )
    if (least := grid.resolution_m * math.sqrt(grid.whole.size / _MOST_CELLS)) > metres:
        metres, ground = least, "coarse enough for a quick first map"
    nearest = min(_RESOLUTIONS_M, key=lambda size: abs(math.log(size / max(metres, 1))))
    return Line("resolution", nearest, f"a cell's side in metres: {ground}.")


def _pixel_m(source: Path | list[Path] | dict[int, Path]) -> float:
    paths = (
        [source]
        if isinstance(source, Path)
        else list(source.values() if isinstance(source, dict) else source)
    )
    return grid_of(str(paths[0])).resolution_m


def _review(line: Line) -> str:
    value = (
        line.value.get("kind", next(iter(line.value)))
        if isinstance(line.value, dict)
        else line.value
    )
    return f"{line.key}{f' = {value}' if line.grounded else ''}: {line.review}"
