"""The people of a raster, put into buildings."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from dwellgrid.expression.expression import Expression
from dwellgrid.jobs.delivery import (
    open_one_map,
    reported,
    require_choice,
    require_free_outputs,
    workspace,
)
from dwellgrid.read.projection import standard
from dwellgrid.read.vectors import VectorSource, attribute_names
from dwellgrid.recipe.values import known_crs
from dwellgrid.tiles import Engine
from dwellgrid.transfer.frames import users_columns, with_columns
from dwellgrid.transfer.rows import PackedShapes, read_packed_rows, rows_read
from dwellgrid.transfer.settle import UNBUILT_CHOICES, HousedPeople, ZonedMap
from dwellgrid.transfer.sizes import Sizing
from dwellgrid.transfer.stock import BuildingStock
from dwellgrid.transfer.whole import rounded_by_zone
from dwellgrid.write.table import write_table
from dwellgrid.zonal.inputs import local_paths, read_named_polygons, refuse_idle_options
from dwellgrid.zonal.opening import OpenRaster


def assign(
    raster: Any,
    buildings: Any,
    *,
    where: str | None = None,
    integer: bool = False,
    size: str | None = None,
    footprint: str | None = None,
    height: str | None = None,
    floors: str | None = None,
    default_height: float | None = None,
    unbuilt: str | None = None,
    zones: Any = None,
    zones_id: str | None = None,
    zones_layer: str | None = None,
    band: int | str | None = None,
    layer: str | None = None,
    crs: str | None = None,
    x: str | None = None,
    y: str | None = None,
    out: str | Path | None = None,
    geometry: bool = True,
    workers: int | None = None,
) -> gpd.GeoDataFrame:
    """Put the people of a raster into buildings, by their volume or floor area.

    Each cell's people go to the buildings that stand in it, and a building across several cells
    takes from each. People in a cell with no building go to the nearest buildings in their zone. So
    with a map of ours, the buildings of each census zone hold its count.

    Parameters
    ----------
    raster : str, pathlib.Path, xarray.DataArray or MapResult
        People per cell, ours or published; or the folder or result of a run with one map.
    buildings : str, pathlib.Path or geopandas.GeoDataFrame
        Outlines or points in any CRS, as a file, glob, zip, URL or frame.
    where : str, optional
        An expression that picks the homes. The other buildings get nobody.
    integer : bool
        Whether to give whole people, which still add up to each zone's count.
    size : str, optional
        A column or formula for people to follow, such as floor area or dwellings. By default they
        follow a column named for floor area or volume, or else the footprint times the height.
    footprint : str, optional
        A column or formula of the ground area in m2. By default it is the outline's own.
    height, floors : str, optional
        Columns or formulas of the height in metres, and of the floors at 3 m each for buildings
        with no height. With neither, columns of the usual names are taken for both.
    default_height : float, optional
        The metres of buildings that have neither. By default it is one storey.
    unbuilt : {"nearest", "skip"}, optional
        What becomes of people whose zone has no building: they go to the nearest in any zone, or
        are left out. By default it is an error if they are over 0.1% of all.
    zones : str, pathlib.Path or geopandas.GeoDataFrame, optional
        The zones that people stay in. By default they are those that the map was made from. A
        published raster has none. People outside them are not assigned.
    zones_id, zones_layer : str, optional
        The column that names the `zones`, and their layer in a file that has several.
    band : int or str, optional
        The number or description of the band to take, if `raster` has several.
    layer : str, optional
        The layer of `buildings`, in a file that has several.
    crs : str, optional
        Their CRS, if they state none or a wrong one.
    x, y : str, optional
        Their columns of coordinates, in a table of points.
    out : str or pathlib.Path, optional
        A ``.gpkg``, ``.parquet``, ``.csv`` or ``.xlsx`` file to write the result to.
    geometry : bool
        Whether the result has the shapes, which take most of its memory. The file has them anyway.
    workers : int, optional
        The number of threads; by default one a core.

    Returns
    -------
    geopandas.GeoDataFrame
        The buildings, with the column ``people``. It is empty for those off the map. The frame's
        ``attrs`` hold the ``warnings``, which are also issued, and the people who ``moved`` to
        another cell, were ``skipped``, or live ``outside`` the zones.

    Examples
    --------
    In the folder that `demo` writes, put the people of 2020 into whole numbers by building:

    >>> import dwellgrid
    >>> homes = dwellgrid.assign("out/population_2020.tif", "buildings.gpkg", integer=True)
    >>> int(homes["people"].sum())
    797631
    """
    refuse_idle_options(zones, "--zones", zones_id=zones_id, zones_layer=zones_layer)
    require_choice("unbuilt", unbuilt, UNBUILT_CHOICES)
    require_free_outputs("assign", [out], [raster, buildings, zones])
    condition = Expression(where) if where else None
    if isinstance(buildings, gpd.GeoSeries):
        buildings = buildings.to_frame("geometry")
    with workspace(workers) as (engine, scratch):
        opened = open_one_map(raster, scratch, band)
        paths = local_paths(scratch, buildings=buildings, zones=zones)
        source = VectorSource(
            (paths["buildings"],), None, layer, crs and known_crs(crs), x, y, buildings=True
        )
        sizing = Sizing.of(
            attribute_names(source),
            size=size,
            footprint=footprint,
            height=height,
            floors=floors,
            default_height=default_height,
        )
        polygons = None
        if zones is not None:
            polygons = read_named_polygons(
                paths["zones"], id=zones_id, layer=zones_layer, where=None, crs=None
            )
        zoned = ZonedMap.of(engine, opened, polygons)
        people, notes, findings = _house(engine, zoned, source, condition, sizing, unbuilt, integer)
        notes = _map_notes(opened, zoned) + notes
        # The rows are read only now, so that they and the work above are never both in memory.
        rows, shapes, people = _rows(source, buildings, people)

    frame, renaming_notes = with_columns(rows, {"people": _integers(people) if integer else people})
    if out is not None:
        write_table(frame, Path(out), "assign", shapes)
    if geometry and shapes is not None:
        frame = gpd.GeoDataFrame(
            frame, geometry=gpd.array.GeometryArray(shapes.unpacked(), shapes.crs)
        )
    elif not geometry and shapes is None:
        frame = pd.DataFrame(frame.drop(columns=frame.geometry.name))
    return reported(frame, notes + renaming_notes, findings)


def _rows(
    source: VectorSource, given: Any, people: np.ndarray
) -> tuple[pd.DataFrame, PackedShapes | None, np.ndarray]:
    """Give a file's rows and their shapes, or else the user's own frame; and each row's people."""
    if not isinstance(given, gpd.GeoDataFrame):
        columns, shapes = read_packed_rows(source)
        return users_columns(columns), shapes, people
    if source.crs:
        given = given.set_crs(standard(source.crs), allow_override=True)
    if len(people) == len(given):
        return given, None, people
    with_parts = np.zeros(len(given))
    with_parts[rows_read(source)] = people
    return given, None, with_parts


def _house(
    engine: Engine,
    zoned: ZonedMap,
    source: VectorSource,
    where: Expression | None,
    sizing: Sizing,
    unbuilt: str | None,
    integer: bool,
) -> tuple[np.ndarray, list[str], dict[str, float]]:
    """Give every building's people, with the notes and the findings."""
    stock = BuildingStock.of(source, where, sizing, zoned.polygons.zoning, engine.workers)
    housed = HousedPeople.of(engine, zoned, stock, unbuilt)
    people = np.where(stock.mapped, 0.0, np.nan)
    people[stock.building] = housed.people
    if integer:
        people[stock.building] = rounded_by_zone(housed.people, stock.zone, stock.row, stock.col)
    findings = {"moved": housed.moved, "skipped": housed.skipped, "outside": zoned.outside}
    return people, stock.notes + housed.notes, findings


def _integers(people: np.ndarray) -> Any:
    """Store whole numbers as integers. Only pandas' own can be empty."""
    return pd.array(people, "Int64") if np.isnan(people).any() else people.astype(np.int64)


def _map_notes(opened: OpenRaster, zoned: ZonedMap) -> list[str]:
    notes = opened.nodata_notes() + opened.homes_notes + opened.estimates_notes
    if not zoned.has_zones:
        notes.append(
            f"{zoned.name} has no record of its zones, so only its total is kept for certain. "
            "To keep each zone's people in that zone, give --zones."
        )
    if zoned.outside:
        notes.append(
            f"{zoned.outside:,.0f} people of {zoned.name} live outside the zones, and are not "
            "assigned."
        )
    return notes
