"""Refuse coordinates that are not in their CRS's unit: degrees labelled as metres, or the reverse.

The *home* of a projected CRS is the box in degrees that it is made for.
"""

import math
from functools import cache

import numpy as np
import pyproj
import shapely

from dwellgrid.crs import globe_of, parse_crs
from dwellgrid.errors import InputError
from dwellgrid.grid import Bounds, Grid
from dwellgrid.notes import Code

# No building or useful pixel is under a metre, or a foot, across.
_LEAST_SIZE = 1
# A building or a pixel may be a few metres across, but a typical zone is larger than a house.
_LEAST_ZONE_SIZE = 10
# A crush holds fewer people on a square metre, and so does the ground under a tower block.
_MOST_PEOPLE_PER_M2 = 10
# Few zones or pixels are this many degrees across.
_MOST_DEGREES = 10
# Projections are often used this far beyond their stated area.
_NEARBY_DEGREES = 3
# A projection that states no area is taken to be for the land this near to its origin.
_LOCAL_DEGREES = 10
# A raster in degrees may be padded past the poles to whole tiles, but not by a quarter.
_PADDING = 1.25
_SET_CRS = 'Set `crs` to the CRS that it is in, such as "EPSG:4326".'
_SET_RASTER_CRS = (
    "Set its layer's `crs` to the CRS that it is in, "
    "or store that in the file with `rio edit-info --crs`."
)


def require_grid_units(grid: Grid, name: str) -> None:
    """Refuse a raster if its CRS is in degrees and its coordinates are not, or the other way round.

    Parameters
    ----------
    grid : Grid
        The raster's pixels, in the CRS that it is labelled with.
    name : str
        Its file, for the message.
    """
    bounds = grid.bounds()
    if not grid.geographic:
        pixel_size = max(grid.dx, grid.dy)
        if grid.globe.crs.is_projected and _are_degrees(bounds, pixel_size, grid.crs):
            raise InputError(f"{_seems_in_degrees(name, bounds, grid.crs)} {_SET_RASTER_CRS}")
        return
    west, south, east, north = bounds
    turn = _PADDING * 360 / globe_of(grid.crs).unit_degrees
    pole = turn / 4
    if max(abs(south), abs(north)) > pole or max(abs(west), abs(east)) > 2 * turn:
        raise InputError(
            f"{name} is labelled {parse_crs(grid.crs).name!r}, but its corner is at "
            f"x = {west:.8g}, y = {north:.8g}, which is not in degrees. {_SET_RASTER_CRS}"
        )


def require_not_degrees(boxes: np.ndarray, crs: str, name: str) -> None:
    """Refuse features whose projected CRS is a wrong label for degrees.

    Parameters
    ----------
    boxes : numpy.ndarray of shape (features, 4)
        The west, south, east and north of each, or NaN.
    crs : str
        The projected CRS that they are labelled with.
    name : str
        Their file, for the message.
    """
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    if not len(boxes):
        return
    west, south = boxes[:, :2].min(axis=0)
    east, north = boxes[:, 2:].max(axis=0)
    bounds = (west, south, east, north)
    # Points have no size but their spread, and one point has none at all.
    size = _median_size(boxes) or max(east - west, north - south) or math.inf
    if _are_degrees(bounds, size, crs):
        raise InputError(f"{_seems_in_degrees(name, bounds, crs)} {_SET_CRS}", Code.UNSURE_CRS)


def require_zones_not_degrees(zones: np.ndarray, crs: str, name: str, people: float = 0) -> None:
    """Refuse polygons that could be in degrees, and in metres are too small for zones or people.

    Parameters
    ----------
    zones : numpy.ndarray
        Shapely polygons.
    crs : str
        The CRS that they are labelled with.
    name : str
        Their file, for the message.
    people : float
        The total of their counts, if it is known.
    """
    west, south, east, north = shapely.total_bounds(zones)
    bounds = (west, south, east, north)
    if not could_be_degrees(bounds) or not globe_of(crs).crs.is_projected:
        return
    too_small = _median_size(shapely.bounds(zones)) < _LEAST_ZONE_SIZE
    if too_small or people > _MOST_PEOPLE_PER_M2 * shapely.area(zones).sum():
        raise InputError(f"{_seems_in_degrees(name, bounds, crs)} {_SET_CRS}", Code.UNSURE_CRS)


def could_be_degrees(bounds: Bounds) -> bool:
    """Say whether coordinates are small enough to be degrees.

    Parameters
    ----------
    bounds : Bounds
        Their west, south, east and north.

    Returns
    -------
    bool
        Whether they are on the globe, or only a little past its edges.

    Examples
    --------
    >>> could_be_degrees((10, 59, 11, 60)), could_be_degrees((590_000, 0, 600_000, 9000))
    (True, False)
    """
    west, south, east, north = bounds
    are_longitudes = west >= -180 * _PADDING and east <= 360 * _PADDING
    return are_longitudes and max(-south, north) <= 90 * _PADDING


def _median_size(boxes: np.ndarray) -> float:
    """Give the longer side of the typical box."""
    longer_sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    return float(np.median(longer_sides))


def _are_degrees(bounds: Bounds, size: float, crs: str) -> bool:
    """Small coordinates may be those of a site at the origin of its CRS, so look for a second sign.

    That is a `size`, of the typical feature or pixel, that is absurd in metres; the very outline of
    the globe; or a place that, read as degrees, is the one that the CRS is made for.
    """
    if not could_be_degrees(bounds):
        return False
    west, south, east, north = bounds
    is_whole_globe = abs(east - west - 360) <= size < _MOST_DEGREES and south < 0 < north
    return size < _LEAST_SIZE or is_whole_globe or _lie_at_home(bounds, size, crs)


def _lie_at_home(bounds: Bounds, size: float, crs: str) -> bool:
    """Whether bounds, read as degrees, are the place that the CRS is made for."""
    west, south, east, north = bounds
    home_west, home_south, home_east, home_north = _home(crs)
    home_width = home_east - home_west
    if home_east < home_west:
        home_width += 360
    if home_width > 180 and size >= _MOST_DEGREES:
        return False
    middle_lon = (west + east) / 2
    middle_lat = (south + north) / 2
    from_home_west = (middle_lon - home_west + _NEARBY_DEGREES) % 360
    in_longitude = from_home_west <= home_width + 2 * _NEARBY_DEGREES
    in_latitude = home_south - _NEARBY_DEGREES <= middle_lat <= home_north + _NEARBY_DEGREES
    # A site that is many times wider than the CRS's home only happens to be centred on it.
    fits_home = east - west <= 2 * home_width + 2 * _NEARBY_DEGREES
    return in_longitude and in_latitude and fits_home


@cache
def _home(crs: str) -> Bounds:
    """Give the box in degrees that a projected CRS is made for."""
    globe = globe_of(crs)
    area = globe.crs.area_of_use
    if area is None:
        authority = globe.crs.to_authority()
        area = pyproj.CRS.from_authority(*authority).area_of_use if authority else None
    if area is not None:
        return area.bounds
    origin = globe.to_degrees(np.zeros(1), np.zeros(1))
    lon, lat = (degrees.item() for degrees in origin)
    return lon - _LOCAL_DEGREES, lat - _LOCAL_DEGREES, lon + _LOCAL_DEGREES, lat + _LOCAL_DEGREES


def _seems_in_degrees(name: str, bounds: Bounds, crs: str) -> str:
    """Write the first sentence of a refusal."""
    west, south, east, north = bounds
    labelled = globe_of(crs).crs
    unit = labelled.axis_info[0].unit_name
    return (
        f"{name} is labelled {labelled.name!r}, whose unit is the {unit}, but it seems to be in "
        f"degrees: x runs from {west:.6g} to {east:.6g}, and y from {south:.6g} to {north:.6g}."
    )
