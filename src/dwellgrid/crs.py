"""Coordinate reference systems: parse them, compare them, and project between them."""

from functools import cache

import numpy as np
import pyproj

from dwellgrid.globe import EARTH_RADIUS_M, Globe

# The stated limit. A grid past it mostly comes from a resolution that was meant in degrees.
_WRAP_SLACK_DEGREES = 1e-9  # Rounding must not send a point on the antimeridian to its other side.


@cache
def parse_crs(crs: str) -> pyproj.CRS:
    """Read the text of a coordinate reference system (CRS).

    Parameters
    ----------
    crs : str
        A code such as ``EPSG:4326``, WKT, or a PROJ string.

    Returns
    -------
    pyproj.CRS
        The CRS, without any vertical axis.
    """
    return pyproj.CRS.from_user_input(crs).to_2d()


@cache
def globe_of(crs: str) -> Globe:
    """Give the one `Globe` of a CRS, so that its cuts and its rim are measured only once.

    Parameters
    ----------
    crs : str
        Any text that `parse_crs` reads.

    Returns
    -------
    Globe
        How that CRS lays the globe on its plane.
    """
    return Globe(parse_crs(crs))


@cache
def same_crs(one: str, other: str) -> bool:
    """Compare two CRSs.

    Parameters
    ----------
    one, other : str
        Any texts that `parse_crs` reads.

    Returns
    -------
    bool
        Whether they mean the same, apart from the order of their axes.

    Examples
    --------
    >>> same_crs("EPSG:4326", "OGC:CRS84")
    True
    """
    return one == other or parse_crs(one).equals(parse_crs(other), ignore_axis_order=True)


@cache
def transformer(source: str, target: str) -> pyproj.Transformer:
    """Give the projection between two CRSs.

    Parameters
    ----------
    source, target : str
        The CRS that points are in, and the one that they are wanted in.

    Returns
    -------
    pyproj.Transformer
        It takes and gives x, y, and never y, x.
    """
    return pyproj.Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)


@cache
def unit_m(crs: str) -> float:
    """Measure the unit of a CRS.

    Parameters
    ----------
    crs : str
        Any text that `parse_crs` reads.

    Returns
    -------
    float
        Metres in one unit; for degrees, along a meridian.

    Examples
    --------
    >>> round(unit_m("EPSG:4326"))
    111195
    """
    factor = parse_crs(crs).axis_info[0].unit_conversion_factor
    return factor * EARTH_RADIUS_M if parse_crs(crs).is_geographic else factor


def wrapped(lon: np.ndarray, centre: float) -> np.ndarray:
    """Move longitudes by a whole turn to within 180 degrees of a centre.

    Parameters
    ----------
    lon : numpy.ndarray
        Degrees, at most one turn too far east or west.
    centre : float
        The longitude to gather them around.

    Returns
    -------
    numpy.ndarray
        The same places.

    Examples
    --------
    >>> wrapped(np.array([170.0, -170.0]), centre=180).tolist()
    [170.0, 190.0]
    """
    too_far_east = lon > centre + 180 + _WRAP_SLACK_DEGREES
    too_far_west = lon < centre - 180 - _WRAP_SLACK_DEGREES
    return lon - np.where(too_far_east, 360, 0) + np.where(too_far_west, 360, 0)
