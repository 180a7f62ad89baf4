"""People per polygon, and per band or class of another raster, from any population raster."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import rasterio

from dwellgrid.evaluate.sum_intervals import sum_intervals
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.tiles import Engine
from dwellgrid.write.table import csv_text, write_table
from dwellgrid.write.totals import totals_path
from dwellgrid.zonal.banding import Banding, band_edges, open_banding_files
from dwellgrid.zonal.inputs import (
    local_paths,
    off_raster_notes,
    read_named_polygons,
    refuse_idle_options,
)
from dwellgrid.zonal.opening import open_raster
from dwellgrid.zonal.table import RasterSums
from dwellgrid.zones.zoning import Zoning

# A cut cell looks at its neighbours, so three rows of blocks are in use.
_GDAL_CACHE_BYTES = 256 * 2**20
# A notebook shows as many rows as pandas does by default.
_MOST_ROWS_SHOWN = 60


@dataclass(frozen=True)
class TotalsResult:
    """The table that `totals` gives. Printing it gives the table as CSV.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each ``zone`` and any ``band`` or ``class``, and a column for each band of the
        raster. A map made with intervals also gives ``low`` and ``high``. If there are zones, it
        is a GeoDataFrame.
    warnings : list of str
        What to look into, such as zones that overlap or that lie on nodata.
    path : pathlib.Path or None
        The file that was written, if one was asked for.

    Examples
    --------
    >>> import dwellgrid
    >>> result = dwellgrid.totals("out/population_2020.tif", "districts.gpkg", out="people.csv")
    >>> list(result.table.columns)
    ['zone', 'people', 'geometry']
    >>> result.warnings
    []
    >>> result.path.name
    'people.csv'
    """

    table: pd.DataFrame
    warnings: list[str]
    path: Path | None = None

    def __str__(self) -> str:
        return csv_text(self.table).rstrip("\n")

    def _repr_html_(self) -> str:
        figures = self.table.drop(columns="geometry", errors="ignore")
        return figures.to_html(index=False, max_rows=_MOST_ROWS_SHOWN)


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
    """Count the people of a raster in each zone, and in each band or class of another raster.

    The raster may be one of ours or a published one. A cell that a border cuts is divided by exact
    area. A map of ours also knows which census zone each of a cell's people belongs to, so that its
    sums over those zones give the census back.

    The rows add up to the raster's whole population. The row ``(outside the zones)`` holds everyone
    whom no zone covers. If zones overlap, each has all its people, and the negative row
    ``(counted twice)`` takes the repeats off.

    Parameters
    ----------
    raster : str, pathlib.Path or xarray.DataArray
        People per cell, as a file, glob, zip, URL or array. Each band gives a column, and a single
        one of people is called ``people``. A raster whose units say that it is a density is
        refused.
    zones : str, pathlib.Path or geopandas.GeoDataFrame, optional
        Polygons in any CRS. By default the whole raster is summed, in a row called ``(all)``.
    by : str, pathlib.Path or xarray.DataArray, optional
        Another raster, such as flood depth or land cover, whose classes or bands split each zone's
        row. It may be on any grid.
    bins : sequence of float, optional
        The rising edges of the bands of `by`. A value on an edge belongs to the band above. Without
        them, each of its values is a class.
    band : int or str, optional
        The number or description of the band to take, if `by` has several.
    id : str, optional
        The column that names the zones. By default it is the first column of names or codes that
        has no repeats. Features that share an id are one zone.
    layer : str, optional
        The layer of `zones`, in a file that has several.
    where : str, optional
        An expression that picks some of the zones.
    crs : str, optional
        The CRS of `zones`, if they state none or a wrong one.
    out : str or pathlib.Path, optional
        A ``.csv`` or ``.gpkg`` file to write, or a folder for ``totals.csv``.
    workers : int, optional
        The number of threads; by default one a core.

    Returns
    -------
    TotalsResult
        The table, and notes on what to look into.

    Examples
    --------
    In the folder that `demo` writes, sum the map of 2020 over the districts:

    >>> import dwellgrid
    >>> result = dwellgrid.totals("out/population_2020.tif", "districts.gpkg", id="code")
    >>> people = result.table.set_index("zone")["people"]
    >>> round(people["D01"])
    20316

    Split everyone by the height of the ground that they live on:

    >>> result = dwellgrid.totals("out/population_2020.tif", by="elevation.tif", bins=[10, 50])
    >>> result.table["band"].tolist()
    ['< 10', '[10, 50)', '>= 50', 'no data']
    >>> round(result.table["people"].sum()) == round(people.sum())
    True
    """
    refuse_idle_options(by, "--by", bins=bins, band=band)
    refuse_idle_options(zones, "ZONES", id=id, layer=layer, where=where, crs=crs)
    edges = band_edges(bins)
    with (
        tempfile.TemporaryDirectory() as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        Engine.start(workers) as engine,
    ):
        opened = open_raster(raster, Path(scratch))
        paths = local_paths(Path(scratch), zones=zones, by=by)
        paths["raster"] = opened.path
        target = None if out is None else totals_path(Path(out), list(paths.values()))

        by_files = open_banding_files(paths.get("by"), band, edges)
        banding = Banding.of(by_files, edges) if by_files else None
        if zones is None:
            polygons = gpd.GeoSeries([], crs=opened.grid.crs)
        else:
            polygons = read_named_polygons(paths["zones"], id=id, layer=layer, where=where, crs=crs)
        zoning = Zoning.of(polygons, opened.grid)

        warnings = off_raster_notes(zoning, polygons.index, paths)
        warnings += opened.nodata_notes()
        warnings += undeclared_notes(by_files, opened.grid)
        bounds = partial(sum_intervals, engine, opened.path, polygons)
        sums = RasterSums.of(engine, opened, zoning, banding, bounds)

    table = sums.table(polygons)
    if target is not None:
        write_table(table, target)
    if zones is not None:
        warnings += opened.homes_notes
    warnings += sums.notes(polygons.index)
    return TotalsResult(table, warnings, target)
