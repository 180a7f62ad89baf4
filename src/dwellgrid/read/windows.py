"""Find the window of a file: the boxes, in its own CRS, that hold the ground of a grid."""

import math

import numpy as np
import shapely

from dwellgrid.crs import globe_of, same_crs, transformer, unit_m
from dwellgrid.grid import Bounds
from dwellgrid.read import seams
from dwellgrid.read.projection import (
    GCJ02,
    LON_LAT,
    ON_THE_RIM_M,
    TORN_WIDTH_M,
    in_degrees,
    period_of,
    standard,
)

# The edges of larger bounds may lie off the globe.
_LARGEST_BOUNDS_M = 8e6
# An edge bends when it is projected. It is followed by this many points, and the box is padded by
# this share for what they miss. Both figures are rules of thumb.
_EDGE_POINTS = 51
_PADDING_SHARE = 0.01
# This is more than the offset of GCJ-02.
_PADDING_M = 1500


def source_window(bounds: Bounds, target: str, source: str) -> list[Bounds] | None:
    """Give boxes in a file's CRS that hold all of some bounds.

    Parameters
    ----------
    bounds : Bounds
        West, south, east and north, in `target`.
    target, source : str
        The CRS of the bounds, and that of the file.

    Returns
    -------
    list of Bounds or None
        None if that cannot be told. Where the plane repeats there are three boxes, a turn of the
        globe apart, for files in 0-360 and grids across its edge.
    """
    west, south, east, north = bounds
    period = period_of(source)
    if source == GCJ02 or not same_crs(source, target):
        if max(east - west, north - south) * unit_m(target) > _LARGEST_BOUNDS_M:
            return None
        corner_x = np.array([west, west, east, east])
        corner_y = np.array([south, north, south, north])
        if globe_of(target).beyond_rim(corner_x, corner_y).any():
            return _rim_window(bounds, target, source)
        box = _projected_box(bounds, target, source)
        if box is None:
            return None
        west, south, east, north = box
    shifts = (-period, 0, period) if period else (0,)
    return [(west + shift, south, east + shift, north) for shift in shifts]


def _projected_box(bounds: Bounds, target: str, source: str) -> Bounds | None:
    """Give a padded box in the file's CRS round bounds that are on the globe."""
    to_source = transformer(target, standard(source))
    west, south, east, north = to_source.transform_bounds(*bounds, densify_pts=_EDGE_POINTS)
    if not math.isfinite(west + south + east + north):
        return None
    period = period_of(source)
    if in_degrees(source) and period:
        east += period if east < west else 0
    else:
        rim = globe_of(source).rim
        if rim and (east - west) * unit_m(source) > TORN_WIDTH_M:
            # The bounds may lie across the file's cut, which no projected point has quite reached.
            west = min(west, rim.middle_x - rim.half_width.max())
            east = max(east, rim.middle_x + rim.half_width.max())
    size = max(east - west, north - south)
    padding = _PADDING_SHARE * size + _PADDING_M / unit_m(standard(source))
    return west - padding, south - padding, east + padding, north + padding


def _rim_window(bounds: Bounds, target: str, source: str) -> list[Bounds] | None:
    """Give the window of bounds that reach off a world map, by the degrees of the part on it."""
    left, bottom, right, top = bounds
    x, y = np.meshgrid(
        np.linspace(left, right, _EDGE_POINTS), np.linspace(bottom, top, _EDGE_POINTS)
    )
    x, y = globe_of(target).within_rim(x, y, ON_THE_RIM_M)
    lon, lat = transformer(target, LON_LAT).transform(x, y)
    if not in_degrees(source) or not np.isfinite(lon).all():
        return None
    west, east = seams.narrowest_span(shapely.points(lon.ravel(), lat.ravel()), 360)
    if east - west > 180:
        west = -180
        east = 180
    south = max(lat.min() - 1, -90)
    north = min(lat.max() + 1, 90)
    return source_window((west - 1, south, east + 1, north), LON_LAT, source)


def touches(
    window: list[Bounds], west: np.ndarray, south: np.ndarray, east: np.ndarray, north: np.ndarray
) -> np.ndarray:
    """Say which boxes meet a window.

    Parameters
    ----------
    window : list of Bounds
        One box, or copies of it a turn of the globe apart.
    west, south, east, north : numpy.ndarray
        The sides of the boxes to test, in the same CRS.

    Returns
    -------
    numpy.ndarray of bool
        True for each that meets it. Where the plane repeats, a box that spans half the globe or
        ends west of its start may cross its edge, and so meets the window at any longitude.
    """
    meets_in_x = [(east >= left) & (west <= right) for left, _, right, _ in window]
    if len(window) > 1:
        period = window[1][0] - window[0][0]
        meets_in_x.append((east - west > period / 2) | (east < west))
    _, bottom, _, top = window[0]
    return np.logical_or.reduce(meets_in_x) & (north >= bottom) & (south <= top)
