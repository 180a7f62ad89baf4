"""The rows that a user gives, which come back as they were with some columns added."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.read.table import Table
from dwellgrid.read.units import could_be_degrees
from dwellgrid.read.vectors import VectorSource, shaped
from dwellgrid.recipe.values import known_crs
from dwellgrid.sources.sources import Sources
from dwellgrid.zonal.inputs import naming_column
from dwellgrid.zones.polygons import feature_ids, read_polygons

# A user's column whose name a new one needs is kept, with this after its name.
_KEPT_SUFFIX = "_original"
# If a source is stretched this much more at one end, no share of it is out by over about 1%.
_HARMLESS_STRETCH = 0.05


class ZoneOptions(NamedTuple):
    """How a file of zones is to be read. Each is None unless the user gave it.

    Attributes
    ----------
    id : str or None
        The column that names the zones.
    layer : str or None
        The layer, in a file that has several.
    where : str or None
        An expression that picks some of the zones.
    crs : str or None
        Their CRS, if they state none or a wrong one.
    """

    id: str | None = None
    layer: str | None = None
    where: str | None = None
    crs: str | None = None


@dataclass(frozen=True)
class ZoneFrame:
    """Zones with their columns. Each feature is a zone of its own.

    Attributes
    ----------
    frame : geopandas.GeoDataFrame
        The rows as the user has them.
    table : Table
        Their columns, to be read as numbers or as text.
    polygons : geopandas.GeoSeries
        Their valid polygons. A feature with no area has an empty one.
    id_column : str or None
        The column that the user named them by.
    """

    frame: gpd.GeoDataFrame
    table: Table
    polygons: gpd.GeoSeries
    id_column: str | None

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def ids(self) -> np.ndarray:
        """What to call each zone. Guessing the column takes time, so it waits until needed."""
        return feature_ids(self.table, self.id_column or naming_column(self.table))


def share_a_plane(source: Any, target: Any) -> bool:
    """Say whether two frames overlay alike, whether their coordinates are metres or degrees.

    Small coordinates in a projected CRS are mostly degrees with a wrong label, which the readers
    refuse. But they may be a sketch of a few boxes, and the label need not matter to its shares.

    Parameters
    ----------
    source, target : object
        The zones, in any of the forms that a user may give them.

    Returns
    -------
    bool
        True for such frames in one CRS, unless as degrees a source would be much stretched.
    """
    if not all(isinstance(zones, gpd.GeoDataFrame) for zones in (source, target)):
        return False
    if not (_has_crs(source) and _has_crs(target) and source.crs == target.crs):
        return False
    if not could_be_degrees(tuple(target.total_bounds)):
        return False
    _, south, _, north = np.radians(source.bounds.dropna().to_numpy().T)
    furthest = np.maximum(-south, north)
    # A degree of longitude is cos(latitude) long, so it changes by tan(latitude) a radian.
    stretch = np.tan(furthest) * (north - south)
    return bool((furthest > np.pi / 2).any() or (stretch <= _HARMLESS_STRETCH).all())


def read_zone_frame(
    zones: Any, name: str, options: ZoneOptions, scratch: Path, any_unit: bool = False
) -> ZoneFrame:
    """Read zones in any of the forms that a user may give them.

    Parameters
    ----------
    zones : str, pathlib.Path, geopandas.GeoDataFrame or geopandas.GeoSeries
        The zones.
    name : str
        What messages call a frame, and what its options start with.
    options : ZoneOptions
        How they are to be read.
    scratch : pathlib.Path
        A folder for a download, or for a frame's file.
    any_unit : bool
        Whether a projected frame is taken as it is, even if its coordinates could be degrees.

    Returns
    -------
    ZoneFrame
        The zones that meet the filter.
    """
    if isinstance(zones, gpd.GeoSeries):
        zones = zones.to_frame("geometry")
    is_frame = isinstance(zones, gpd.GeoDataFrame)
    if is_frame and not (options.where or options.crs) and _is_ordinary(zones, any_unit):
        features = _features_of(zones, name)
        frame = zones
    else:
        path = Sources(scratch).local(zones, name)
        where = Expression(options.where) if options.where else None
        crs = options.crs and known_crs(options.crs)
        features = _read(VectorSource((path,), where, options.layer, crs), name)
        if not is_frame:
            columns = users_columns(features.table.frame).reset_index(drop=True)
            frame = gpd.GeoDataFrame(columns, geometry=features.geometry, crs=features.crs)
        else:
            frame = zones.iloc[features.table.rows - 1].copy()
            frame[frame.geometry.name] = gpd.GeoSeries(features.geometry, frame.index, features.crs)
    if options.id:
        features.table.cells(options.id)  # A wrong name is refused now, even if it is never needed.
    polygons = gpd.GeoSeries(gpd.array.GeometryArray(features.geometry, features.crs))
    return ZoneFrame(frame, features.table, polygons, options.id)


def users_columns(columns: pd.DataFrame) -> pd.DataFrame:
    """Take a file's attributes as a GIS user knows them, and make room for the shapes.

    Parameters
    ----------
    columns : pandas.DataFrame
        The attributes.

    Returns
    -------
    pandas.DataFrame
        The same, but that any called ``geometry`` is renamed. A GeoPackage's own ``fid`` is left
        out if it only counts the rows.
    """
    if "fid" in columns and _counts_rows(columns["fid"]):
        columns = columns.drop(columns="fid")
    return columns.rename(columns={"geometry": f"geometry{_KEPT_SUFFIX}"})


def with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a named index, such as `dissolve` leaves, into columns.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows.

    Returns
    -------
    pandas.DataFrame
        The rows, with a column for each named level of the index that is not one already.
    """
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    return frame.reset_index(levels) if levels else frame


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """Add columns to a frame, and lose none of its own.

    Parameters
    ----------
    frame : pandas.DataFrame
        The user's rows, which are not changed.
    columns : mapping of str to array
        The new values, in the order of the rows.

    Returns
    -------
    frame : pandas.DataFrame
        A new frame of the same class, with the new columns last but for any geometry that was last.
    notes : list of str
        A note for each column that had to be renamed.
    """
    # A GeoPackage and a spreadsheet both take names that differ only in case for the same.
    new_names = {name.casefold() for name in columns}
    taken = new_names | {str(name).casefold() for name in frame.columns}
    renamed = {}
    for name in frame.columns:
        if str(name).casefold() in new_names:
            kept_name = str(name)
            while kept_name.casefold() in taken:
                kept_name += _KEPT_SUFFIX
            taken.add(kept_name.casefold())
            renamed[name] = kept_name

    extended = frame.rename(columns=renamed)
    ends_in_geometry = any(str(dtype) == "geometry" for dtype in extended.dtypes.iloc[-1:])
    for name, values in columns.items():
        extended.insert(len(extended.columns) - ends_in_geometry, name, values)
    notes = [
        f"There was already a column {name!r}. It is kept as {kept_name!r}."
        for name, kept_name in renamed.items()
    ]
    return extended, notes


def _read(source: VectorSource, name: str) -> Features:
    try:
        return read_polygons(source)
    except InputError as error:
        if error.problem.code != Code.UNSURE_CRS:
            raise
        raise InputError(f"{error} For this file, that is --{name}-crs.", Code.UNSURE_CRS) from None


def _counts_rows(column: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(column) or column.hasnans:
        return False
    return np.array_equal(column, np.arange(1, len(column) + 1))


def _has_crs(frame: gpd.GeoDataFrame) -> bool:
    return frame.active_geometry_name in frame.columns and frame.crs is not None


def _is_ordinary(frame: gpd.GeoDataFrame, any_unit: bool) -> bool:
    """Whether a frame holds polygons whose coordinates suit its CRS.

    Any other goes through a file, so that the readers judge it. That takes a third of the time of
    an overlay.
    """
    if not _has_crs(frame):
        return False
    geometry = np.asarray(frame.geometry.array)
    if not ((shapely.get_dimensions(geometry) == 2) & ~shapely.is_empty(geometry)).any():
        return False
    west, south, east, north = frame.total_bounds
    if frame.crs.is_geographic:
        return west >= -180 and east <= 360 and max(-south, north) <= 90
    return frame.crs.is_projected and (any_unit or not could_be_degrees((west, south, east, north)))


def _features_of(frame: gpd.GeoDataFrame, name: str) -> Features:
    """Take an ordinary frame as `read_polygons` would take its file."""
    columns = with_index_columns(pd.DataFrame(frame.drop(columns=frame.geometry.name)))
    columns = columns.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))
    crs = frame.crs.to_wkt()
    stored = Features(Table(f"`{name}`", columns), np.asarray(frame.geometry.array), crs)
    geometry = shaped(stored, crs).geometry
    polygons = np.where(shapely.get_dimensions(geometry) == 2, geometry, shapely.Polygon())
    return Features(stored.table, polygons, crs)
