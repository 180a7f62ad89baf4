"""Read zones: valid polygons in their own CRS, each with an id."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError
from dwellgrid.read import projection
from dwellgrid.read.features import Features
from dwellgrid.read.table import Table
from dwellgrid.read.units import require_zones_not_degrees
from dwellgrid.read.vectors import VectorSource, read_stored, shaped

_SAMPLES = np.array([(across, up) for across in (0.2, 0.5, 0.8) for up in (0.2, 0.5, 0.8)])


@dataclass(frozen=True)
class Zones:
    """Polygons without counts. `source` names their file in messages."""

    ids: np.ndarray
    geometry: gpd.GeoSeries
    source: str


def read_zones(source: VectorSource, id: str | None = None) -> Zones:
    """Read polygons, joining those that share an id and leaving out empty ones. With no `id`, they are numbered."""
    features = read_polygons(source)
    ids, geometry = dissolve(feature_ids(features.table, id), features.geometry)
    present = ~shapely.is_empty(geometry)
    return Zones(ids[present], gpd.GeoSeries(geometry[present], crs=features.crs), source.name)


def read_polygons(source: VectorSource) -> Features:
    """Read every feature with all its columns. One that has no area gets an empty polygon."""
    batches = list(read_stored(source))
    if not batches:
        raise InputError(f"{source.name} holds no features.")
    crs = projection.standard(batches[0].crs)
    geometry = np.concatenate([shaped(batch, crs).geometry for batch in batches])
    polygonal = (shapely.get_dimensions(geometry) == 2) & ~shapely.is_empty(geometry)
    if not polygonal.any():
        raise InputError(
            f"{source.name} holds no polygons, and zones must be polygons. Name a file of boundaries."
        )
    require_zones_not_degrees(geometry[polygonal], crs, source.name)
    frame = pd.concat([batch.table.frame for batch in batches])
    if not frame.index.is_unique:
        frame.index = pd.RangeIndex(1, len(frame) + 1)
    table = replace(batches[0].table, source=source.name, frame=frame, free_text=False)
    return Features(table, np.where(polygonal, geometry, shapely.Polygon()), crs)


def feature_ids(table: Table, column: str | None) -> np.ndarray:
    """Give each feature's id as text; one with none is called by its row."""
    if column is None:
        return np.array([str(row) for row in table.rows], object)
    return np.array(
        [text or f"(row {row})" for text, row in zip(table.text(column), table.rows, strict=True)],
        object,
    )


def dissolve(ids: np.ndarray, geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make one zone of the features that share an id, in the order first met."""
    codes, distinct = pd.factorize(ids)
    zones = geometry[np.unique(codes, return_index=True)[1]]
    shared = np.flatnonzero(np.bincount(codes)[codes] > 1)
    for code, parts in pd.Series(shared).groupby(codes[shared]):
        zones[code] = shapely.union_all(geometry[parts])
    return np.asarray(distinct, object), zones


def nested_pairs(geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the positions of the zones that lie mostly inside another, and of those others.

    Neighbours always touch, and intersecting them all is slow. So only pairs in which one zone holds one of up to
    ten points inside the other are measured.
    """
    boxes = shapely.bounds(geometry)
    spread = boxes[:, None, :2] + _SAMPLES * (boxes[:, None, 2:] - boxes[:, None, :2])
    points = np.concatenate(
        [shapely.points(spread), shapely.point_on_surface(geometry)[:, None]], axis=1
    )
    holder, point = shapely.STRtree(points.ravel()).query(geometry, predicate="contains")
    owner = point // points.shape[1]
    foreign = (owner != holder) & np.isin(point, point[owner == holder])
    inner, outer = np.unique([owner[foreign], holder[foreign]], axis=1)
    mostly = (
        shapely.area(shapely.intersection(geometry[inner], geometry[outer]))
        > shapely.area(geometry[inner]) / 2
    )
    return inner[mostly], outer[mostly]
