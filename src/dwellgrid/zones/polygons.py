"""Read zones: valid polygons in their own CRS, each with an id."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.read import projection
from dwellgrid.read.features import Features
from dwellgrid.read.table import Table
from dwellgrid.read.units import require_zones_not_degrees
from dwellgrid.read.vectors import VectorSource, read_stored, shaped
from dwellgrid.zones.ids import IdKey, written_ids

# Where a zone is probed for others that hold it, as shares of its box's width and height. The nine
# points are spread over the box, and keep clear of its edges, which neighbours share.
_PROBE_SHARES = (0.2, 0.5, 0.8)
_PROBES = np.array([(across, up) for across in _PROBE_SHARES for up in _PROBE_SHARES])


@dataclass(frozen=True)
class Zones:
    """Polygons without counts.

    Attributes
    ----------
    ids : numpy.ndarray
        Each zone's id, as text.
    geometry : geopandas.GeoSeries
        Each zone's polygon, valid and not empty, in the file's CRS.
    source : str
        What messages call the file.
    """

    ids: np.ndarray
    geometry: gpd.GeoSeries
    source: str


def read_zones(source: VectorSource, id: IdKey | None = None) -> Zones:
    """Read polygons, joining those that share an id and leaving out empty ones.

    Parameters
    ----------
    source : VectorSource
        The boundary file, with its layer and its filter.
    id : str or tuple of str, optional
        The ids, as `written_ids` takes them. With none, the zones are numbered by their rows.

    Returns
    -------
    Zones
        In the order in which the file first has each id.
    """
    features = read_polygons(source)
    ids, geometry = dissolve(feature_ids(features.table, id), features.geometry)
    present = ~shapely.is_empty(geometry)
    return Zones(ids[present], gpd.GeoSeries(geometry[present], crs=features.crs), source.name)


def read_polygons(source: VectorSource) -> Features:
    """Read every feature of a boundary file, with all its columns.

    Parameters
    ----------
    source : VectorSource
        The boundary file, with its layer and its filter. It must hold at least one polygon.

    Returns
    -------
    Features
        The features in one CRS. One that has no area gets an empty polygon.
    """
    batches = list(read_stored(source))
    if not batches:
        raise InputError(f"{source.name} holds no features.")
    for batch in batches:
        _refuse_wild_vertices(batch)
    crs = projection.standard(batches[0].crs)
    geometry = np.concatenate([shaped(batch, crs).geometry for batch in batches])
    polygonal = (shapely.get_dimensions(geometry) == 2) & ~shapely.is_empty(geometry)
    if not polygonal.any():
        raise InputError(
            f"{source.name} holds no polygons, and zones must be polygons. "
            "Name a file of boundaries."
        )
    require_zones_not_degrees(geometry[polygonal], crs, source.name)
    frame = pd.concat([batch.table.frame for batch in batches])
    if not frame.index.is_unique:  # Each of several files has numbered its own rows.
        frame.index = pd.RangeIndex(1, len(frame) + 1)
    table = replace(batches[0].table, source=source.name, frame=frame, free_text=False)
    return Features(table, np.where(polygonal, geometry, shapely.Polygon()), crs)


def _refuse_wild_vertices(batch: Features) -> None:
    """Leaving such a feature out would move its people to the other parts of its zone."""
    rows = np.intersect1d(batch.table.rows, np.array(batch.wild_rows, int))
    if len(rows):
        raise InputError(
            f"{batch.table.source} has a vertex far off the globe in these rows: "
            f"{listed(map(str, rows))}. Correct their shapes, or leave them out with `where`."
        )


def feature_ids(table: Table, column: IdKey | None) -> np.ndarray:
    """Give each feature's id as text.

    Parameters
    ----------
    table : Table
        The features' columns.
    column : str, tuple of str or None
        The column of ids, the columns that make them up, or an expression.

    Returns
    -------
    numpy.ndarray
        The ids. A feature that has none is called by its row.
    """
    if column is None:
        return np.array([str(row) for row in table.rows], object)
    written = zip(written_ids(table, column), table.rows, strict=True)
    return np.array([text or f"(row {row})" for text, row in written], object)


def dissolve(ids: np.ndarray, geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make one zone of the features that share an id.

    Parameters
    ----------
    ids : numpy.ndarray
        Each feature's id.
    geometry : numpy.ndarray
        Each feature's polygon.

    Returns
    -------
    ids, polygons : numpy.ndarray
        Each id once, in the order first met, and the union of its features.

    Examples
    --------
    >>> squares = shapely.box([0, 1, 2], 0, [1, 2, 3], 1)
    >>> ids, polygons = dissolve(np.array(["b", "a", "b"], object), squares)
    >>> ids.tolist(), shapely.area(polygons).tolist()
    (['b', 'a'], [2.0, 1.0])
    """
    zone_of_feature, zone_ids = pd.factorize(ids)
    _, first_features = np.unique(zone_of_feature, return_index=True)
    polygons = geometry[first_features]
    features_in_zone = np.bincount(zone_of_feature)
    sharing = np.flatnonzero(features_in_zone[zone_of_feature] > 1)
    for zone, parts in pd.Series(sharing).groupby(zone_of_feature[sharing]):
        polygons[zone] = shapely.union_all(geometry[parts])
    return np.asarray(zone_ids, object), polygons


def nested_pairs(geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the zones that lie mostly inside another.

    Neighbours always touch, and intersecting them all is slow. So only pairs in which one zone
    holds one of up to ten points inside the other are measured.

    Parameters
    ----------
    geometry : numpy.ndarray
        Each zone's polygon, valid and not empty.

    Returns
    -------
    inner, outer : numpy.ndarray of int
        For each pair, the position of the zone inside and of the zone that holds over half of it.

    Examples
    --------
    >>> county_and_town = np.array([shapely.box(0, 0, 9, 9), shapely.box(1, 1, 2, 2)])
    >>> nested_pairs(county_and_town)
    (array([1]), array([0]))
    """
    points = _probe_points(geometry)
    holder, point = shapely.STRtree(points.ravel()).query(geometry, predicate="contains")
    owner = point // points.shape[1]
    inside_owner = np.isin(point, point[owner == holder])
    foreign = (owner != holder) & inside_owner
    inner, outer = np.unique([owner[foreign], holder[foreign]], axis=1)
    shared_area = shapely.area(shapely.intersection(geometry[inner], geometry[outer]))
    mostly = shared_area > shapely.area(geometry[inner]) / 2
    return inner[mostly], outer[mostly]


def _probe_points(geometry: np.ndarray) -> np.ndarray:
    """Give a row of points for each polygon: nine across its box, and one that is surely inside."""
    boxes = shapely.bounds(geometry)
    lower = boxes[:, None, :2]
    upper = boxes[:, None, 2:]
    across_box = shapely.points(lower + _PROBES * (upper - lower))
    inside = shapely.point_on_surface(geometry)[:, None]
    return np.concatenate([across_box, inside], axis=1)
