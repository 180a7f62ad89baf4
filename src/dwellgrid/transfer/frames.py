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

from dwellgrid.expression.expression import Expression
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


def read_zone_frame(zones: Any, name: str, options: ZoneOptions, scratch: Path) -> ZoneFrame:
    """Read zones in any of the forms that a user may give them.

    Parameters
    ----------
    zones : str, pathlib.Path, geopandas.GeoDataFrame or geopandas.GeoSeries
        The zones.
    name : str
        What messages call a frame.
    options : ZoneOptions
        How they are to be read.
    scratch : pathlib.Path
        A folder for a download, or for a frame's file.

    Returns
    -------
    ZoneFrame
        The zones that meet the filter.
    """
    if isinstance(zones, gpd.GeoSeries):
        zones = zones.to_frame("geometry")
    is_frame = isinstance(zones, gpd.GeoDataFrame)
    if is_frame and not (options.where or options.crs) and _is_ordinary(zones):
        features = _features_of(zones, name)
        frame = zones
    else:
        path = Sources(scratch).local(zones, name)
        where = Expression(options.where) if options.where else None
        crs = options.crs and known_crs(options.crs)
        features = read_polygons(VectorSource((path,), where, options.layer, crs))
        if not is_frame:
            columns = free_of_geometry(features.table.frame).reset_index(drop=True)
            frame = gpd.GeoDataFrame(columns, geometry=features.geometry, crs=features.crs)
        else:
            frame = zones.iloc[features.table.rows - 1].copy()
            frame[frame.geometry.name] = gpd.GeoSeries(features.geometry, frame.index, features.crs)
    if options.id:
        features.table.cells(options.id)  # A wrong name is refused now, even if it is never needed.
    polygons = gpd.GeoSeries(gpd.array.GeometryArray(features.geometry, features.crs))
    return ZoneFrame(frame, features.table, polygons, options.id)


def free_of_geometry(columns: pd.DataFrame) -> pd.DataFrame:
    """Make room for the shapes among a file's attributes.

    Parameters
    ----------
    columns : pandas.DataFrame
        The attributes.

    Returns
    -------
    pandas.DataFrame
        The same, but that any called ``geometry`` is renamed.
    """
    return columns.rename(columns={"geometry": f"geometry{_KEPT_SUFFIX}"})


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


def _is_ordinary(frame: gpd.GeoDataFrame) -> bool:
    """Whether a frame holds polygons whose coordinates suit its CRS.

    Any other goes through a file, so that the readers judge it. That takes a third of the time of
    an overlay.
    """
    if frame.active_geometry_name not in frame.columns or frame.crs is None:
        return False
    geometry = np.asarray(frame.geometry.array)
    if not ((shapely.get_dimensions(geometry) == 2) & ~shapely.is_empty(geometry)).any():
        return False
    west, south, east, north = frame.total_bounds
    if frame.crs.is_geographic:
        return west >= -180 and east <= 360 and max(-south, north) <= 90
    return frame.crs.is_projected and not could_be_degrees((west, south, east, north))


def _features_of(frame: gpd.GeoDataFrame, name: str) -> Features:
    """Take an ordinary frame as `read_polygons` would take its file."""
    columns = pd.DataFrame(frame.drop(columns=frame.geometry.name))
    levels = [level for level in frame.index.names if level is not None and level not in columns]
    if levels:
        columns = columns.reset_index(levels)
    columns = columns.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))
    crs = frame.crs.to_wkt()
    stored = Features(Table(f"`{name}`", columns), np.asarray(frame.geometry.array), crs)
    geometry = shaped(stored, crs).geometry
    polygons = np.where(shapely.get_dimensions(geometry) == 2, geometry, shapely.Polygon())
    return Features(stored.table, polygons, crs)
