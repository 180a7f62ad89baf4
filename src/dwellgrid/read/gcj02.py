"""Take off the offset of GCJ-02, the coordinates of Chinese web maps.

Every number here is part of the published algorithm, and none is tuned.
"""

import numpy as np

from dwellgrid.read.shapes import Points

# The offset is applied only within these west, south, east and north.
_CHINA = (72.004, 0.8293, 137.8347, 55.8271)
_ORIGIN_LON = 105
_ORIGIN_LAT = 35
# The Krasovsky ellipsoid's semi-major axis, and the square of its eccentricity.
_AXIS_M = 6_378_245.0
_ECCENTRICITY_SQUARED = 0.00669342162296594
# The height and the rate of each sine wave.
_RIPPLES = ((20, 6), (20, 2))
_EAST_WAVES = ((20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
_NORTH_WAVES = ((20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))


def from_gcj02(lon: np.ndarray, lat: np.ndarray) -> Points:
    """Convert GCJ-02 to WGS 84, to a few centimetres.

    Parameters
    ----------
    lon, lat : numpy.ndarray
        Degrees as a Chinese web map gives them.

    Returns
    -------
    tuple of numpy.ndarray
        True longitudes and latitudes. Those outside China's bounding box are unchanged.

    Examples
    --------
    >>> lon, lat = from_gcj02(np.array([116.410244]), np.array([39.916404]))
    >>> print(lon.round(4), lat.round(4))
    [116.404] [39.915]
    """
    west, south, east, north = _CHINA
    in_china = (lon > west) & (lon < east) & (lat > south) & (lat < north)
    true_lon = lon
    true_lat = lat
    # The offset changes so slowly that each round gains two digits or more.
    for _ in range(2):
        lon_offset, lat_offset = _offset_degrees(true_lon, true_lat)
        true_lon = lon - lon_offset * in_china
        true_lat = lat - lat_offset * in_china
    return true_lon, true_lat


def _offset_degrees(lon: np.ndarray, lat: np.ndarray) -> Points:
    """Give the offset, a polynomial and waves in metres on the Krasovsky ellipsoid, as degrees."""
    x = lon - _ORIGIN_LON
    y = lat - _ORIGIN_LAT
    root = np.sqrt(np.abs(x))
    ripple_m = _waves(x, _RIPPLES)
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + root) + _waves(x, _EAST_WAVES)
    north_m = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y + _waves(y, _NORTH_WAVES)

    bend = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_radius_m = _AXIS_M / np.sqrt(bend) * np.cos(np.radians(lat))
    meridian_radius_m = _AXIS_M * (1 - _ECCENTRICITY_SQUARED) / bend**1.5
    lon_offset = np.degrees((east_m + ripple_m) / parallel_radius_m)
    lat_offset = np.degrees((north_m + ripple_m) / meridian_radius_m)
    return lon_offset, lat_offset


def _waves(degrees: np.ndarray, terms: tuple[tuple[float, float], ...]) -> np.ndarray:
    waves = [height * np.sin(np.pi * rate * degrees) for height, rate in terms]
    return 2 / 3 * np.add.reduce(waves)
