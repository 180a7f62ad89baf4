"""Draw edges that a file declares to be the shortest way on the globe, as chains of short straight ones."""

import numpy as np
import pyproj
import shapely

from dwellgrid.globe import EARTH_RADIUS_M

_STRAIGHT_DEGREES = 0.03  # An edge this short strays from its geodesic by well under a metre.
_STEP_M = 2000
_SPHERE = pyproj.Geod(a=EARTH_RADIUS_M, f=0)
_ELLIPSOID = pyproj.Geod(ellps="WGS84")


def along_geodesics(geometry: np.ndarray, edges: str) -> np.ndarray:
    """Add vertices to shapes in degrees. `edges` is "spherical", or the name of a method for the ellipsoid."""
    geod = _SPHERE if edges == "spherical" else _ELLIPSOID
    xy, owner = shapely.get_coordinates(geometry, return_index=True)
    long = (np.abs(np.diff(xy, axis=0)).max(axis=1) > _STRAIGHT_DEGREES) & (owner[1:] == owner[:-1])
    drawn = geometry.copy()
    for at in np.unique(owner[1:][long]):
        drawn[at] = _redrawn(geometry[at], geod)
    return drawn


def _redrawn(shape: shapely.Geometry, geod: pyproj.Geod) -> shapely.Geometry:
    if shape.is_empty or shapely.get_dimensions(shape) == 0:
        return shape
    if isinstance(shape, shapely.LineString):
        return shapely.LineString(_path(shape, geod))
    if isinstance(shape, shapely.Polygon):
        return shapely.Polygon(
            _path(shape.exterior, geod), [_path(hole, geod) for hole in shape.interiors]
        )
    return type(shape)([_redrawn(part, geod) for part in shapely.get_parts(shape)])


def _path(line: shapely.Geometry, geod: pyproj.Geod) -> np.ndarray:
    xy = shapely.get_coordinates(line)
    azimuth, _, metres = geod.inv(*xy[:-1].T, *xy[1:].T)
    steps = np.fmax(np.ceil(metres / _STEP_M), 1).astype(np.int64)
    edge = np.repeat(np.arange(len(steps)), steps)
    firsts = steps.cumsum() - steps
    shares = (np.arange(len(edge)) - firsts[edge]) / steps[edge]
    lon, lat, _ = geod.fwd(xy[edge, 0], xy[edge, 1], azimuth[edge], shares * metres[edge])
    path = np.column_stack([lon, lat])
    path[firsts] = xy[:-1]
    return np.concatenate([path, xy[-1:]])
