"""Refuse coordinates that are not in the unit that their CRS says: degrees labelled as metres, and the reverse."""

import math
from functools import cache

import numpy as np
import pyproj
import shapely

from dwellgrid.errors import InputError
from dwellgrid.grid import Bounds, Grid, globe_of, parse_crs
from dwellgrid.notes import Code

_LEAST_SIZE = 1  # No building or useful pixel is under a metre, or a foot, across.
_LEAST_ZONE = 10  # A building or a pixel may be a few metres across, but a typical zone is larger than a house.
_MOST_DENSITY = (
    10  # People on a square metre. A crush holds fewer, and so does the ground under a tower block.
)
_MOST_DEGREES = 10  # Few zones or pixels are this many degrees across.
_NEARBY_DEGREES = 3  # Projections are often used this far beyond their stated area.
_LOCAL_DEGREES = (
    10  # A projection that states no area is taken to be for the land this near to its origin.
)
_PADDING = (
    1.25  # A raster in degrees may be padded past the poles to whole tiles, but not by a quarter.
)
_SET_CRS = 'Set `crs` to the CRS that it is in, such as "EPSG:4326".'


def require_grid_units(grid: Grid, name: str) -> None:
    """Refuse a raster's grid if its CRS is in degrees and its coordinates are not, or the other way round."""
    remedy = "Set its layer's `crs` to the CRS that it is in, or store that in the file with `rio edit-info --crs`."
    west, south, east, north = grid.bounds()
    if not grid.geographic:
        if grid.globe.crs.is_projected and _are_degrees(
            grid.bounds(), max(grid.dx, grid.dy), grid.crs
        ):
            raise InputError(f"{_in_degrees(name, grid.bounds(), grid.crs)} {remedy}")
        return
    turn = _PADDING * 360 / globe_of(grid.crs).unit_degrees
    if max(abs(south), abs(north)) > turn / 4 or max(abs(west), abs(east)) > 2 * turn:
        raise InputError(
            f"{name} is labelled {parse_crs(grid.crs).name!r}, but its corner is at x = {west:.8g}, y = {north:.8g}, "
            f"which is not in degrees. {remedy}"
        )


def require_not_degrees(boxes: np.ndarray, crs: str, name: str) -> None:
    """Refuse features whose projected CRS is a wrong label for degrees. `boxes` has rows of their bounds."""
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    if not len(boxes):
        return
    west, south = boxes[:, :2].min(axis=0)
    east, north = boxes[:, 2:].max(axis=0)
    bounds = west, south, east, north
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    # Points have no size but their spread, and one point has none at all.
    size = float(np.median(sides)) or max(east - west, north - south) or math.inf
    if _are_degrees(bounds, size, crs):
        raise InputError(f"{_in_degrees(name, bounds, crs)} {_SET_CRS}", Code.UNSURE_CRS)


def require_zones_not_degrees(zones: np.ndarray, crs: str, name: str, people: float = 0) -> None:
    """Refuse polygons that could be in degrees, and in metres are too small for zones or for their people."""
    west, south, east, north = shapely.total_bounds(zones)
    bounds = west, south, east, north
    if not could_be_degrees(bounds) or not globe_of(crs).crs.is_projected:
        return
    boxes = shapely.bounds(zones)
    size = np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1))
    if size < _LEAST_ZONE or people > _MOST_DENSITY * shapely.area(zones).sum():
        raise InputError(f"{_in_degrees(name, bounds, crs)} {_SET_CRS}", Code.UNSURE_CRS)


def could_be_degrees(bounds: Bounds) -> bool:
    west, south, east, north = bounds
    return (
        west >= -180 * _PADDING and east <= 360 * _PADDING and max(-south, north) <= 90 * _PADDING
    )


def _are_degrees(bounds: Bounds, size: float, crs: str) -> bool:
    """Small coordinates may be those of a site at the origin of its CRS, so it takes a second sign.

    That is a `size`, of the typical feature or pixel, that is absurd in metres; the very outline of the globe; or a
    place that, read as degrees, is the one that the CRS is made for.
    """
    if not could_be_degrees(bounds):
        return False
    west, south, east, north = bounds
    if size < _LEAST_SIZE or (abs(east - west - 360) <= size < _MOST_DEGREES and south < 0 < north):
        return True
    home_west, home_south, home_east, home_north = _home(crs)
    home_width = home_east - home_west + 360 * (home_east < home_west)
    if home_width > 180 and size >= _MOST_DEGREES:
        return False
    from_home_west = ((west + east) / 2 - home_west + _NEARBY_DEGREES) % 360
    in_longitude = from_home_west <= home_width + 2 * _NEARBY_DEGREES
    in_latitude = (
        home_south - _NEARBY_DEGREES <= (south + north) / 2 <= home_north + _NEARBY_DEGREES
    )
    # A site that is many times wider than the CRS's home only happens to be centred on it.
    return in_longitude and in_latitude and east - west <= 2 * home_width + 2 * _NEARBY_DEGREES


@cache
def _home(crs: str) -> Bounds:
    """The box in degrees that a projected CRS is made for."""
    globe = globe_of(crs)
    area = globe.crs.area_of_use
    if area is None and (authority := globe.crs.to_authority()):
        area = pyproj.CRS.from_authority(*authority).area_of_use
    if area is not None:
        return area.bounds
    lon, lat = (each.item() for each in globe.to_degrees(np.zeros(1), np.zeros(1)))
    return lon - _LOCAL_DEGREES, lat - _LOCAL_DEGREES, lon + _LOCAL_DEGREES, lat + _LOCAL_DEGREES


def _in_degrees(name: str, bounds: Bounds, crs: str) -> str:
    west, south, east, north = bounds
    labelled = globe_of(crs).crs
    return (
        f"{name} is labelled {labelled.name!r}, whose unit is the {labelled.axis_info[0].unit_name}, but it seems to "
        f"be in degrees: x runs from {west:.6g} to {east:.6g}, and y from {south:.6g} to {north:.6g}."
    )
