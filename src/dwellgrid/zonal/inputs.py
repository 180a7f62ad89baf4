"""Check and read what a user gives `totals` beside the raster: its options and its zones."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.read.names import ID_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.values import known_crs
from dwellgrid.sources.files import short_name
from dwellgrid.sources.sources import Sources
from dwellgrid.zones.polygons import dissolve, feature_ids, read_polygons
from dwellgrid.zones.zoning import Zoning

# A zone with less of its area on the raster is named. The rest is a chosen allowance for slivers.
_LEAST_ON_RASTER = 0.99


def refuse_idle_options(source: Any, name: str, **options: object) -> None:
    """Refuse options that describe an input which was not given.

    Parameters
    ----------
    source : object
        The input, or None.
    name : str
        What the command calls it, such as ``--by``.
    **options : object
        The options that describe it, each None unless it was given.
    """
    given = [option.replace("_", "-") for option, value in options.items() if value is not None]
    if source is None and given:
        raise RecipeError(
            f"--{given[0]} is for {name}, which is not given. Add that, or leave out --{given[0]}."
        )


def local_paths(scratch: Path, **inputs: Any) -> dict[str, str]:
    """Bring inputs onto the disk.

    Parameters
    ----------
    scratch : pathlib.Path
        A folder for downloads, and for the files of frames and arrays.
    **inputs : object
        Paths, URLs, frames or arrays, under the names that messages are to call them.

    Returns
    -------
    dict of str to str
        The local path of each input that is not None.
    """
    sources = Sources(scratch)
    return {name: sources.local(value, name) for name, value in inputs.items() if value is not None}


def read_named_polygons(
    path: str, *, id: str | None, layer: str | None, where: str | None, crs: str | None
) -> gpd.GeoSeries:
    """Read the zones to sum over. Features that share an id are one zone.

    Parameters
    ----------
    path : str
        A local file of polygons.
    id : str or None
        The column that names the zones. By default one is guessed.
    layer : str or None
        The layer to read, in a file that has several.
    where : str or None
        An expression that picks some of the features.
    crs : str or None
        The polygons' CRS, if they state none or a wrong one.

    Returns
    -------
    geopandas.GeoSeries
        The zones in their own CRS, indexed by their ids.
    """
    condition = Expression(where) if where else None
    features = read_polygons(VectorSource((path,), condition, layer, crs and known_crs(crs)))
    id_column = id or naming_column(features.table)
    ids, shapes = dissolve(feature_ids(features.table, id_column), features.geometry)
    return gpd.GeoSeries(shapes, index=ids, crs=features.crs)


def off_raster_notes(zoning: Zoning, ids: pd.Index, paths: dict[str, str]) -> list[str]:
    """Name the zones that reach beyond the raster.

    Parameters
    ----------
    zoning : Zoning
        The zones on the raster's grid, of which there may be none.
    ids : pandas.Index
        Their ids.
    paths : dict of str to str
        The files of the ``raster`` and of any ``zones``, for the error's message.

    Returns
    -------
    list of str
        One note, or none. Zones that lie wholly beyond the raster are not in it.

    Raises
    ------
    InputError
        If there are zones, and none lies on the raster.
    """
    area = shapely.area(zoning.shapes)
    extent = shapely.box(0, 0, zoning.grid.width, zoning.grid.height)
    crossing = ~shapely.covers(extent, shapely.envelope(zoning.shapes))
    clipped = shapely.intersection(shapely.make_valid(zoning.shapes[crossing]), extent)
    area_inside = area.copy()
    area_inside[crossing] = shapely.area(clipped)
    if len(ids) and not area_inside.any():
        raise InputError(
            f"No zone of {short_name(paths['zones'])} lies on {short_name(paths['raster'])}. "
            "Check that they are of the same place, and the zones' CRS (--crs)."
        )
    beyond = ids[(area_inside < _LEAST_ON_RASTER * area) & (area_inside > 0)]
    if not len(beyond):
        return []
    return [f"Zones reach beyond the raster, and nobody is counted there: {listed(beyond)}."]


def naming_column(table: Table) -> str | None:
    """Find the first column that differs for every zone: of text, or else named like an id.

    Parameters
    ----------
    table : Table
        The zones' columns.

    Returns
    -------
    str or None
        The column, if there is one.
    """
    texts = [name for name in table.columns if _holds_text(table, name)]
    codes = [name for name in table.columns if ID_NAME.search(words(name))]
    for name in [*texts, *codes]:
        distinct = set(table.text(name)) - {None}
        if len(distinct) == len(table):
            return name
    return None


def _holds_text(table: Table, column: str) -> bool:
    return pd.api.types.infer_dtype(table.cells(column)) == "string"
