"""Find the ground that a projection draws on top of other ground.

Krovak draws Lofoten on Slovakia, and the Swiss projection draws the South Pacific on the Alps. Such
a *fold* shows when a point is projected and carried back, since it comes back somewhere else. A
point that comes back to where it was has a *place of its own*.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dwellgrid.crs import globe_of, unit_m
from dwellgrid.globe import Coordinates, geocentric_m
from dwellgrid.grid import Bounds
from dwellgrid.read.projection import LON_LAT, in_degrees, project_points

Boxes = np.ndarray | Sequence[np.ndarray]
"""An array each for the west, south, east and north of some boxes."""

# Folds are wide, so a lattice this coarse finds them.
_LATTICE_DEGREES = 4
_REMEMBERED_BOUNDS = 256  # Each file of a mosaic has its own.
# Regional projections tear a quarter turn from their ground or more, which is 9,000 km straight
# through the globe. Ground this far beyond a raster is short of that, yet far wider than any cell.
_FAR_M = 5_000_000
_POINTS_A_SIDE = 5  # Enough to find about how far some bounds reach from their middle.


def draws_the_globe(crs: str) -> bool:
    """Say whether a CRS has a place for all ground.

    Parameters
    ----------
    crs : str
        That of a grid.

    Returns
    -------
    bool
        True for degrees and for world maps, and False for regional projections.
    """
    return globe_of(crs).is_world_map or in_degrees(crs)


def own_places(lon: np.ndarray, lat: np.ndarray, crs: str) -> np.ndarray:
    """Project points, but not those that have no place of their own.

    Parameters
    ----------
    lon, lat : numpy.ndarray
        The points, in degrees.
    crs : str
        The CRS to carry them to.

    Returns
    -------
    numpy.ndarray
        Their x and their y, with NaN for those that have no such place.
    """
    x, y = project_points(lon, lat, LON_LAT, crs)
    back = project_points(x, y, crs, LON_LAT)
    return np.where(came_back(lon, lat, back), [x, y], np.nan)


def came_back(lon: np.ndarray, lat: np.ndarray, back: Coordinates) -> np.ndarray:
    """Mark the points that have a place of their own, given where they were carried back to.

    Parameters
    ----------
    lon, lat : numpy.ndarray
        The points, in degrees.
    back : tuple of numpy.ndarray
        Their longitudes and latitudes after the trip to a plane and back.

    Returns
    -------
    numpy.ndarray of bool
        Whether each is within a degree of where it was.
    """
    return _straight_m(back, lon, lat) < unit_m(LON_LAT)


def are_misplaced(boxes: Boxes, source: str, target: str) -> np.ndarray:
    """Mark the boxes whose middles have no place of their own.

    Parameters
    ----------
    boxes : Boxes
        Those of some features.
    source, target : str
        The CRS that they are in, and the one that is to draw them.

    Returns
    -------
    numpy.ndarray of bool
        False for a box that is nowhere on the globe.
    """
    west, south, east, north = boxes
    lon, lat = project_points((west + east) / 2, (south + north) / 2, source, LON_LAT)
    x, _ = own_places(lon, lat, target)
    return np.isnan(x) & np.isfinite(lon)


@lru_cache(_REMEMBERED_BOUNDS)
def folds_onto(bounds: Bounds, crs: str) -> bool:
    """Say whether a projection may draw far ground within some bounds.

    Parameters
    ----------
    bounds : Bounds
        West, south, east and north.
    crs : str
        The CRS that they are in.

    Returns
    -------
    bool
        False for nearly all grids, whose features then need not be carried back one by one.
    """
    if draws_the_globe(crs):
        return False
    lon, lat = np.mgrid[-180.0:180:_LATTICE_DEGREES, -88.0:90:_LATTICE_DEGREES].reshape(2, -1)
    x, y = project_points(lon, lat, LON_LAT, crs)
    left, bottom, right, top = bounds
    gap = np.maximum.reduce([left - x, x - right, bottom - y, y - top])
    is_near = gap * unit_m(crs) < _LATTICE_DEGREES * unit_m(LON_LAT)
    return bool(np.isnan(own_places(lon[is_near], lat[is_near], crs)).any())


def are_far_from(
    bounds: Bounds, crs: str, lon: np.ndarray, lat: np.ndarray, antipode_m: float = 0.0
) -> np.ndarray:
    """Mark the points so far from some bounds that a regional projection may tear between them.

    Parameters
    ----------
    bounds : Bounds
        West, south, east and north.
    crs : str
        The CRS that they are in.
    lon, lat : numpy.ndarray
        The points, in degrees.
    antipode_m : float
        Points this near to the antipode are far from bounds of any size, if the projection has no
        cut. An azimuthal one draws that place as a ring round all the rest.

    Returns
    -------
    numpy.ndarray of bool
        False throughout if the CRS draws the whole globe.
    """
    if draws_the_globe(crs):
        return np.zeros(np.shape(lon), bool)
    middle, reach_m = _middle_and_reach_m(bounds, crs)
    is_far = _straight_m(middle, lon, lat) > reach_m + _FAR_M
    if not globe_of(crs).lobes:
        middle_lon, middle_lat = middle
        is_far |= _straight_m((middle_lon + 180, -middle_lat), lon, lat) < antipode_m
    return is_far


@lru_cache(_REMEMBERED_BOUNDS)
def _middle_and_reach_m(bounds: Bounds, crs: str) -> tuple[Coordinates, float]:
    """Give the middle of some bounds in degrees, and the distance to the farthest of them."""
    left, bottom, right, top = bounds
    across = np.linspace(left, right, _POINTS_A_SIDE)
    up = np.linspace(bottom, top, _POINTS_A_SIDE)
    globe = globe_of(crs)
    middle = globe.to_degrees(across.mean(), up.mean())
    return middle, float(_straight_m(middle, *globe.to_degrees(*np.meshgrid(across, up))).max())


def _straight_m(start: Coordinates, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Measure straight through the globe. The distance is NaN for a point that is not on it."""
    with np.errstate(invalid="ignore"):
        ends = zip(geocentric_m(*start), geocentric_m(lon, lat), strict=True)
        return np.sqrt(sum((end_m - start_m) ** 2 for start_m, end_m in ends))
