"""People per polygon, and per band or class of another raster, from any population raster."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

from dwellgrid.errors import InputError, OutputError, RecipeError, listed
from dwellgrid.evaluate.sum_intervals import sum_intervals
from dwellgrid.expression.expression import Expression
from dwellgrid.layers.mosaic import as_tiles, open_bands
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.read.names import ID_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.values import known_crs
from dwellgrid.sources.files import expand, short_name
from dwellgrid.sources.sources import Sources
from dwellgrid.tiles import Engine
from dwellgrid.write.table import OUTPUT_SUFFIXES, csv_text, require_free_table, write_table
from dwellgrid.zonal.banding import MAX_CLASSES, Banding
from dwellgrid.zonal.opening import open_raster
from dwellgrid.zonal.table import Sums
from dwellgrid.zones.polygons import dissolve, feature_ids, read_polygons
from dwellgrid.zones.zoning import Zoning

_GDAL_CACHE_BYTES = (
    256 * 2**20
)  # A cut cell looks at its neighbours, so three rows of blocks are in use.


@dataclass(frozen=True)
class TotalsResult:
    """The table (a GeoDataFrame if there are zones), what to look into, and the file written if one was asked for."""

    table: pd.DataFrame
    warnings: list[str]
    path: Path | None = None

    def __str__(self) -> str:
        return csv_text(self.table).rstrip("\n")

    def _repr_html_(self) -> str:
        return self.table.drop(columns="geometry", errors="ignore").to_html(
            index=False, max_rows=60
        )


def totals(
    raster: Any,
    zones: Any = None,
    *,
    by: Any = None,
    bins: Sequence[float] | None = None,
    band: int | str | None = None,
    id: str | None = None,
    layer: str | None = None,
    where: str | None = None,
    crs: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
) -> TotalsResult:
    """Sum a raster of people per cell by exact area, in rows that add up to its whole population.

    Args:
        raster: A file, glob, zip, URL or xarray. Each band gives a column; a single one of people is ``people``.
        zones: Polygons, as a file or a GeoDataFrame in any CRS. By default the whole raster is summed.
        by: Another raster, such as flood depth or land cover, whose classes or bands split each zone's row.
        bins: The rising edges of the bands of `by`. Without them, each of its values is a class.
        band: The number or description of the band to take, if `by` has several.
        id: The column that names the zones; by default the first of names or codes that has no repeats.
        layer: The layer of `zones`, in a file that has several.
        where: An expression that picks some of the zones.
        crs: The CRS of `zones`, if they state none or a wrong one.
        out: A ``.csv`` or ``.gpkg`` file to write, or a folder for ``totals.csv``.
        workers: The number of threads; by default one a core.
    """
    _require(by, "--by", bins=bins, band=band)
    _require(zones, "ZONES", id=id, layer=layer, where=where, crs=crs)
    edges = _edges(bins)
    with (
        tempfile.TemporaryDirectory() as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        Engine.start(workers) as engine,
    ):
        opened = open_raster(raster, Path(scratch))
        sources = Sources(Path(scratch))
        given = {"zones": zones, "by": by}
        paths = {
            name: sources.local(value, name) for name, value in given.items() if value is not None
        }
        paths["raster"] = opened.path
        target = None if out is None else _target(Path(out), list(paths.values()))
        by_files = (
            as_tiles(open_bands([paths["by"]], band), "class" if edges is None else "level")
            if "by" in paths
            else []
        )
        banding = Banding.of(by_files, edges) if by_files else None
        if zones is None:
            polygons = gpd.GeoSeries([], crs=opened.grid.crs)
        else:
            picked = Expression(where) if where else None
            polygons = _polygons(
                VectorSource((paths["zones"],), picked, layer, crs and known_crs(crs)), id
            )
        zoning = Zoning.of(polygons, opened.grid)
        warnings = _off_the_raster(zoning, polygons.index, paths)
        warnings += [*opened.nodata_notes(), *undeclared_notes(by_files, opened.grid)]
        sums = Sums.of(
            engine, opened, zoning, banding, partial(sum_intervals, engine, opened.path, polygons)
        )
    table = sums.table(polygons)
    if target is not None:
        write_table(table, target)
    if zones is not None:
        warnings += opened.homes_notes
    return TotalsResult(table, [*warnings, *sums.notes(polygons.index)], target)


def _require(source: Any, name: str, **options: object) -> None:
    if source is None and (
        given := [option for option, value in options.items() if value is not None]
    ):
        raise RecipeError(
            f"--{given[0]} is for {name}, which is not given. Add that, or leave out --{given[0]}."
        )


def _edges(bins: Sequence[float] | None) -> np.ndarray | None:
    if bins is None:
        return None
    try:
        edges = np.array(bins, np.float64).ravel()
    except (TypeError, ValueError):
        raise RecipeError(
            f"`bins` must be a list of numbers, such as [0, 0.5, 2]; not {bins!r}."
        ) from None
    if not 0 < len(edges) < MAX_CLASSES or np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any():
        raise RecipeError(
            f"--bins must be 1 to {MAX_CLASSES - 1} rising numbers, such as 0,0.5,2; not {listed(edges)}."
        )
    return edges[np.isfinite(edges)]  # The first and the last band are open anyway.


def _target(out: Path, inputs: list[str]) -> Path:
    if out.suffix.lower() not in OUTPUT_SUFFIXES:
        if out.suffix[1:].isalpha() and not out.is_dir():
            raise RecipeError(
                f"--out is {out}. Give a file that ends in {' or '.join(OUTPUT_SUFFIXES)}, or a folder."
            )
        out = out / "totals.csv"
    if os.path.realpath(out) in [os.path.realpath(file) for file in expand(inputs)]:
        raise OutputError(
            f"{out} is one of the inputs, and would be overwritten. Choose another --out."
        )
    require_free_table(out)
    return out


def _polygons(source: VectorSource, id: str | None) -> gpd.GeoSeries:
    """Read the zones, indexed by their ids. Features that share an id are one zone."""
    features = read_polygons(source)
    ids, shapes = dissolve(
        feature_ids(features.table, id or _naming_column(features.table)), features.geometry
    )
    return gpd.GeoSeries(shapes, index=ids, crs=features.crs)


def _naming_column(table: Table) -> str | None:
    """The first column of text that differs for every zone, or else the first such that is named like an id."""
    texts = [
        name for name in table.columns if pd.api.types.infer_dtype(table.cells(name)) == "string"
    ]
    codes = [name for name in table.columns if ID_NAME.search(words(name))]
    return next(
        (name for name in [*texts, *codes] if len(set(table.text(name)) - {None}) == len(table)),
        None,
    )


def _off_the_raster(zoning: Zoning, ids: pd.Index, paths: dict[str, str]) -> list[str]:
    area, extent = (
        shapely.area(zoning.shapes),
        shapely.box(0, 0, zoning.grid.width, zoning.grid.height),
    )
    inside, crossing = area.copy(), ~shapely.covers(extent, shapely.envelope(zoning.shapes))
    inside[crossing] = shapely.area(
        shapely.intersection(shapely.make_valid(zoning.shapes[crossing]), extent)
    )
    if len(ids) and not inside.any():
        raise InputError(
            f"No zone of {short_name(paths['zones'])} lies on {short_name(paths['raster'])}. "
            "Check that they are of the same place, and the zones' CRS (--crs)."
        )
    beyond = ids[(inside < 0.99 * area) & (inside > 0)]
    return (
        [f"Zones reach beyond the raster, and nobody is counted there: {listed(beyond)}."]
        if len(beyond)
        else []
    )
