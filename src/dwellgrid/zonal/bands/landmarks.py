"""The points, lines and polygons that `--near` measures to, placed on the globe.

Distances are measured in the space around the WGS 84 ellipsoid. So they are true in every CRS, and
across the antimeridian and the poles.
"""

import math
import threading
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.globe import EARTH_RADIUS_M
from dwellgrid.grid import Bounds, Grid
from dwellgrid.kernels.segment_tree import SegmentTree
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.proximity import FARTHEST_M
from dwellgrid.layers.warp import places_across
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.read.projection import LON_LAT, ON_THE_RIM_M, project_points, project_shapes
from dwellgrid.read.vectors import VectorSource, read_features, require_features

_WORLD = Grid(LON_LAT, left=-180, top=90, dx=1, dy=1, height=180, width=360)
# Lines are cut into chords of about 2 km, which stray under 10 cm from the ground.
_LONGEST_CHORD_DEGREES = 0.02
# Features are read this much further out than a sphere would need. The earth is within 1% of one.
_REACH_MARGIN = 1.05
# Longitudes this far apart are one meridian.
_TURNS = (0, 360, -360)


@dataclass(frozen=True)
class Landmarks:
    """The features within reach of a map.

    Attributes
    ----------
    outlines : SegmentTree or None
        Their points, lines and polygons' outlines. It is None if there are none within reach.
    areas : shapely.STRtree
        Their polygons, in degrees.
    notes : list of str
        What a user should know of the file.
    """

    outlines: SegmentTree | None
    areas: shapely.STRtree
    notes: list[str]
    # GEOS builds a prepared polygon's index when it is first used, which two threads must not do.
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @classmethod
    def read(cls, source: VectorSource, grid: Grid, reach_m: float) -> Self:
        """Read the features that lie on a map or around it.

        Parameters
        ----------
        source : VectorSource
            The features, in any CRS.
        grid : Grid
            The map's grid.
        reach_m : float
            The longest distance that matters.

        Returns
        -------
        Landmarks
            All those within that distance of the map, and perhaps some more.

        Raises
        ------
        InputError
            If the file seems to be of another place, or to have its axes swapped.
        """
        bounds = _bounds_around(grid, reach_m)
        _require_some(source, bounds, _bounds_around(grid, reach_m + FARTHEST_M))
        unplaced: list[int] = []
        segments = []
        polygons = [np.empty(0, object)]
        for features in read_features(source, (), LON_LAT, bounds, unplaced):
            if features.points:
                segments.append(_point_segments(*features.points))
                continue
            shapes = _single_parts(_with_all_parts(features))
            segments.append(_segments(shapes))
            polygons.append(shapes[shapely.get_dimensions(shapes) == 2])

        notes = []
        if sum(unplaced):
            notes.append(f"{source.name} has features with no place, left out: {sum(unplaced):,}.")
        if not segments:
            notes.append(
                f"No feature of {source.name} lies within {reach_m:,g} m of the map. "
                "Check that it is the file for this place."
            )
        areas = np.concatenate(polygons)
        shapely.prepare(areas)
        outlines = SegmentTree.of(np.concatenate(segments)) if segments else None
        return cls(outlines, shapely.STRtree(areas), notes)

    def to_outlines_m(self, places_m: np.ndarray) -> np.ndarray:
        """Measure along the ground to the nearest point, line or outline.

        Parameters
        ----------
        places_m : numpy.ndarray
            Places from `in_space_m`.

        Returns
        -------
        numpy.ndarray
            Metres, which are infinite if there are no features, and NaN for a place that is.
        """
        if self.outlines is None:
            return np.where(np.isnan(places_m[:, 0]), np.nan, np.inf)
        return arc_m(self.outlines.distances(places_m))

    def contain(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Mark the places that lie in one of the polygons.

        Parameters
        ----------
        lon, lat : numpy.ndarray
            Degrees on WGS 84.

        Returns
        -------
        numpy.ndarray
            One boolean for each place.
        """
        inside = np.zeros(len(lon), bool)
        if not len(lon):
            return inside
        for turn in _TURNS:
            turned = lon + turn
            extent = shapely.box(turned.min(), lat.min(), turned.max(), lat.max())
            if not len(self.areas.query(extent)):
                continue
            place, area = self.areas.query(shapely.points(turned, lat))
            with self._lock:
                hit = shapely.intersects_xy(self.areas.geometries[area], turned[place], lat[place])
            inside[place[hit]] = True
        return inside


def degrees_at(grid: Grid, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find places of a grid on the globe. One beyond a world map's rim is taken from just inside.

    Parameters
    ----------
    grid : Grid
        A grid in any CRS.
    rows, cols : numpy.ndarray
        Fractional rows and columns.

    Returns
    -------
    lon, lat : numpy.ndarray
        Degrees on WGS 84, or NaN for a place that the CRS does not put on the globe.
    """
    x, y = grid.to_xy(rows, cols)
    if not grid.geographic:
        x, y = grid.globe.within_rim(x, y, ON_THE_RIM_M)
    lon, lat = project_points(x, y, grid.crs, LON_LAT)
    exists = np.isfinite(lon) & np.isfinite(lat)
    return np.where(exists, lon, np.nan), np.where(exists, lat, np.nan)


def in_space_m(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Place points of the ground in the space around the ellipsoid.

    Parameters
    ----------
    lon, lat : numpy.ndarray
        Degrees on WGS 84.

    Returns
    -------
    numpy.ndarray
        Metres from the earth's centre, by (place, axis).
    """
    return positions_m(_WORLD, lon, lat).T


def arc_m(chord_m: np.ndarray) -> np.ndarray:
    """Turn a straight distance c through the earth into the arc 2 R asin(c / 2 R) along it.

    Parameters
    ----------
    chord_m : numpy.ndarray
        Straight distances between places on the ground.

    Returns
    -------
    numpy.ndarray
        Metres along the ground. At 1,000 km, that is within 15 m of the geodesic.
    """
    diameter_m = 2 * EARTH_RADIUS_M
    return diameter_m * np.arcsin(np.minimum(chord_m / diameter_m, 1))


def _bounds_around(grid: Grid, reach_m: float) -> Bounds:
    """Bound, in degrees, a circle that holds a grid and all that lies within reach of it."""
    rows, cols = places_across(grid)
    lon, lat = degrees_at(grid, rows.ravel(), cols.ravel())
    middle = len(lon) // 2
    places_m = in_space_m(lon, lat)
    radius_m = arc_m(np.linalg.norm(places_m - places_m[middle], axis=1)).max()
    angle = _REACH_MARGIN * (radius_m + reach_m) / EARTH_RADIUS_M
    half_height = math.degrees(angle)
    if math.isnan(angle):
        return _WORLD.bounds()
    half_width = 180.0
    if abs(lat[middle]) + half_height < 90:
        half_width = math.degrees(math.asin(math.sin(angle) / math.cos(math.radians(lat[middle]))))
    middle_lon = 0.0 if half_width == 180 else (lon[middle] + 180) % 360 - 180
    south = max(lat[middle] - half_height, -90)
    north = min(lat[middle] + half_height, 90)
    return middle_lon - half_width, south, middle_lon + half_width, north


def _require_some(source: VectorSource, near: Bounds, far: Bounds) -> None:
    """The nearest hospital may lie well beyond the last band, but not on another continent."""
    try:
        require_features(source, LON_LAT, near)
    except InputError as error:
        if error.problem.code == Code.SWAPPED_AXES:
            raise
        require_features(source, LON_LAT, far)


def _with_all_parts(features: Features) -> np.ndarray:
    """The reader keeps only the polygons of a mixed collection, but its lines and points count."""
    stored = features.stored
    assert stored is not None
    is_mixed = shapely.get_type_id(stored.geometry) == shapely.GeometryType.GEOMETRYCOLLECTION
    if not is_mixed.any():
        return features.geometry
    parts = _single_parts(stored.geometry[is_mixed])
    parts = project_shapes(parts[shapely.get_dimensions(parts) < 2], stored.crs, LON_LAT)
    has_place = np.isfinite(shapely.bounds(parts)).all(axis=1)
    return np.concatenate([features.geometry, parts[has_place]])


def _single_parts(shapes: np.ndarray) -> np.ndarray:
    """Take collections apart, however deeply they are nested."""
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes = shapely.get_parts(shapes)
    return shapes[~shapely.is_empty(shapes)]


def _point_segments(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    places_m = in_space_m(lon, lat)
    return np.stack([places_m, places_m], axis=1)


def _segments(shapes: np.ndarray) -> np.ndarray:
    """Break single points, lines and polygons into segments, by (segment, start or end, axis)."""
    dimensions = shapely.get_dimensions(shapes)
    points = _point_segments(*shapely.get_coordinates(shapes[dimensions == 0]).T)
    paths = np.concatenate([shapes[dimensions == 1], shapely.get_rings(shapes[dimensions == 2])])
    is_long = shapely.length(paths) > _LONGEST_CHORD_DEGREES
    paths[is_long] = shapely.segmentize(paths[is_long], _LONGEST_CHORD_DEGREES)
    degrees, path = shapely.get_coordinates(paths, return_index=True)
    vertices_m = in_space_m(*degrees.T)
    firsts = np.flatnonzero(path[1:] == path[:-1])
    return np.concatenate([points, np.stack([vertices_m[firsts], vertices_m[firsts + 1]], axis=1)])
