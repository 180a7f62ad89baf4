"""How a CRS lays the globe on its plane: where it is cut, where it ends, and how it stretches.

A cut is a meridian whose two sides are drawn apart, as the 180th is on most world maps. The rim is
a world map's outline. All of it is measured by projecting points, so no projection is known by
name.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyproj

EARTH_RADIUS_M = 6_371_007.2  # Of the sphere that has the Earth's area.
EQUATOR_RADIUS_M = 6_378_137.0  # Of WGS 84.
ECCENTRICITY_2 = 0.00669437999014  # The square of WGS 84's eccentricity.
POLE_DEGREES = 90

# A plane whose areas are this near to the truth is taken at its word, as a GIS takes it.
TRUE_TO = 1e-3

# About a millimetre, which is enough to tell PROJ on which side of a cut a point lies.
HAIR_DEGREES = 1e-8

_UNIT_DECIMALS = 12  # Rounding to these makes a degree exactly 1, however a CRS has written it.

# Cuts are sought along this parallel, which is no projection's pole or antipode. The search starts
# off the whole degrees, on which most cuts lie.
_PROBED_LATITUDE = 44.4321
_FIRST_PROBED_LONGITUDE = -179.7
_HALVINGS = 36  # They narrow one degree to far less than a hair.
_CUT_DECIMALS = 9  # Finer than a hair, and coarser than what the halvings leave unsure.
_LEAST_GAP_M = 100  # Points a hair apart that are drawn this far apart lie across a cut.
_FARTHEST_M = 1e9  # Beyond this a projection's formulas have broken down.

# One for each kilometre or so, between which the rim is straight to centimetres.
_RIM_POINTS = 18_001
_LEAST_DRAWN_SHARE = 0.99  # A world map draws all of its rim, except perhaps at the poles.
_STRAIGHT_TO = 1e-9  # A rim whose width varies by this share is straight, but for rounding.

# Equal area is tested at points all over the globe, off the round figures that projections are
# centred on, and over a square so small that it is flat.
_PROBE_LONGITUDES = np.arange(-173.0, 180, 30)
_PROBE_LATITUDES = np.arange(-71.0, 80, 20)
_AREA_STEP_DEGREES = 1e-3
_LEAST_TRUE_SHARE = 0.9  # A few probes may fall on a cut or an antipode.

# Robinson's inverse is approximate. A point that comes back farther off is not on the globe.
_ROUND_TRIP_M = 2000
_STEP_M = 2000  # Long enough to smooth the joints of Robinson's table, and short enough to be flat.
_STEP_INSET_M = 1.1 * _STEP_M  # From this far inside the rim, a step stays on the map.

Coordinates = tuple[np.ndarray, np.ndarray]


class Lobe(NamedTuple):
    """A box of the globe that is drawn in one piece.

    Attributes
    ----------
    west, south, east, north : float
        Its edges in degrees. `east` is the larger longitude, and so may be past 180.
    """

    west: float
    south: float
    east: float
    north: float


class Rim(NamedTuple):
    """The outline of a world map, at points from south to north.

    Attributes
    ----------
    middle_x : float
        The x of the central meridian, in the CRS's units.
    y : numpy.ndarray
        The y of each point, which never falls.
    half_width : numpy.ndarray
        How far the map reaches to either side of `middle_x` at each y.
    lat : numpy.ndarray
        The latitude of each point, in degrees.
    """

    middle_x: float
    y: np.ndarray
    half_width: np.ndarray
    lat: np.ndarray


class Globe:
    """One CRS and its own longitudes and latitudes, which are given in degrees whatever its unit.

    Parameters
    ----------
    crs : pyproj.CRS
        A CRS of two dimensions, geographic or projected.

    Attributes
    ----------
    crs : pyproj.CRS
        The same, without any transformation to another datum that was bound to it.
    geodetic : pyproj.CRS
        The CRS of its longitudes and latitudes.
    unit_degrees : float
        Degrees in one unit of `geodetic`, which for some is the grad.

    Examples
    --------
    >>> mercator = Globe(pyproj.CRS("EPSG:3857"))
    >>> mercator.equal_area, round(mercator.period / 1000)
    (False, 40075)
    """

    def __init__(self, crs: pyproj.CRS) -> None:
        self.crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
        self.geodetic = self.crs.geodetic_crs or self.crs
        unit_radians = self.geodetic.axis_info[0].unit_conversion_factor
        self.unit_degrees = round(math.degrees(unit_radians), _UNIT_DECIMALS)
        self._unit_m = self.crs.axis_info[0].unit_conversion_factor

    @cached_property
    def _projector(self) -> pyproj.Transformer | None:
        """None if PROJ knows the projection only by name. Inputs that all share it still map."""
        try:
            return pyproj.Transformer.from_crs(self.geodetic, self.crs, always_xy=True)
        except pyproj.exceptions.ProjError:
            return None

    def to_plane(self, lon: np.ndarray, lat: np.ndarray) -> Coordinates:
        """Project points onto the plane.

        Parameters
        ----------
        lon, lat : numpy.ndarray
            Degrees on the CRS's own datum, of one shape.

        Returns
        -------
        x, y : numpy.ndarray
            In the CRS's units. They are not finite for a point that cannot be drawn.
        """
        return self._projected(lon / self.unit_degrees, lat / self.unit_degrees, "FORWARD")

    def to_degrees(self, x: np.ndarray, y: np.ndarray) -> Coordinates:
        """Find points of the plane on the globe.

        Parameters
        ----------
        x, y : numpy.ndarray
            Coordinates in the CRS's units, of one shape.

        Returns
        -------
        lon, lat : numpy.ndarray
            Degrees on the CRS's own datum.
        """
        lon, lat = self._projected(x, y, "INVERSE")
        return lon * self.unit_degrees, lat * self.unit_degrees

    def _projected(self, x: np.ndarray, y: np.ndarray, direction: str) -> Coordinates:
        if self._projector is None:
            return np.full(np.shape(x), np.nan), np.full(np.shape(y), np.nan)
        return self._projector.transform(x, y, direction=direction)

    @cached_property
    def lobes(self) -> tuple[Lobe, ...]:
        """A projection's pieces: one for most, several if it is interrupted, none if uncut."""
        if not self.crs.is_projected:
            return ()
        north = self._cuts(_PROBED_LATITUDE)
        south = self._cuts(-_PROBED_LATITUDE)
        if north == south:
            return _lobes_between(north, -90, 90)
        return _lobes_between(north or south, 0, 90) + _lobes_between(south or north, -90, 0)

    def _cuts(self, latitude: float) -> list[float]:
        """Find where a parallel jumps, by halving each degree of it towards its longer half."""
        west = np.arange(_FIRST_PROBED_LONGITUDE, 180)
        lat = np.full(len(west), latitude)
        width = 1.0
        for _ in range(_HALVINGS):
            width /= 2
            east_is_longer = self._gap_m(west + width, lat, width) > self._gap_m(west, lat, width)
            west = np.where(east_is_longer, west + width, west)
        jumps = self._gap_m(west, lat, width) > _LEAST_GAP_M
        cuts = west[jumps].round(_CUT_DECIMALS)
        return sorted(np.where(cuts >= 180, cuts - 360, cuts).tolist())

    def _gap_m(self, west: np.ndarray, lat: np.ndarray, width: float) -> np.ndarray:
        """Measure how far apart points are drawn from those `width` degrees east of them."""
        ends = np.array([self.to_plane(west, lat), self.to_plane(west + width, lat)])
        ends_m = ends * self._unit_m
        ends_m[~(np.abs(ends_m) < _FARTHEST_M)] = np.nan
        return np.hypot(*(ends_m[1] - ends_m[0]))

    @cached_property
    def rim(self) -> Rim | None:
        """The outline of a world map that has north up and is cut only at its sides, or None."""
        if len(self.lobes) != 1 or not self._has_level_equator:
            return None
        lat = np.linspace(-90, 90, _RIM_POINTS)
        cut = np.full(len(lat), self.lobes[0].west)
        west, y = self.to_plane(cut + HAIR_DEGREES, lat)
        east, _ = self.to_plane(cut - HAIR_DEGREES, lat)
        drawn = np.isfinite(west) & np.isfinite(east) & np.isfinite(y)
        if drawn.mean() < _LEAST_DRAWN_SHARE:
            return None
        half_width = (east[drawn] - west[drawn]) / 2
        rises_m = np.diff(y[drawn]) * self._unit_m
        too_narrow = half_width.max() * self._unit_m < EARTH_RADIUS_M
        if too_narrow or rises_m.min() < -_LEAST_GAP_M:
            return None
        middle_x = float(np.median(east[drawn] - half_width))
        return Rim(middle_x, np.maximum.accumulate(y[drawn]), half_width, lat[drawn])

    @cached_property
    def period(self) -> float | None:
        """The x of one turn of the globe, if the plane repeats: in degrees, or on a cylinder."""
        if self.crs.is_geographic:
            return 360 / self.unit_degrees
        if self.rim is None:
            return None
        half_width = float(self.rim.half_width.max())
        if np.ptp(self.rim.half_width) > _STRAIGHT_TO * half_width:
            return None
        # The rim was measured a hair inside the cut.
        return 2 * half_width * 180 / (180 - HAIR_DEGREES)

    @property
    def is_world_map(self) -> bool:
        """Whether the projection draws the whole globe, within one rim or in several lobes."""
        return self.rim is not None or (len(self.lobes) > 1 and self._has_level_equator)

    @cached_property
    def _has_level_equator(self) -> bool:
        """Whether the equator is drawn straight across, as it is on every world map.

        Without this test, a cone of low latitudes such as Australia's would seem to have a rim,
        and an oblique Mercator would seem to have lobes.
        """
        _, y = self.to_plane(_PROBE_LONGITUDES, np.zeros(len(_PROBE_LONGITUDES)))
        return bool(np.isfinite(y).all() and np.ptp(y) * self._unit_m < _LEAST_GAP_M)

    @property
    def middle_x(self) -> float:
        """The x of a world map's central meridian."""
        return self.rim.middle_x if self.rim else 0.0

    def beyond_rim(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Find the points that lie off a world map.

        PROJ takes some of those for places on the map's other side.

        Parameters
        ----------
        x, y : numpy.ndarray
            Coordinates in the CRS's units, of one shape.

        Returns
        -------
        numpy.ndarray of bool
            Whether each point is off the map. None is, if the CRS has no rim.
        """
        if self.rim is None:
            return np.zeros(np.shape(x), bool)
        beyond_poles = (y < self.rim.y[0]) | (y > self.rim.y[-1])
        if self.period:
            return beyond_poles
        half_width = np.interp(y, self.rim.y, self.rim.half_width)
        return beyond_poles | (np.abs(x - self.rim.middle_x) > half_width)

    def within_rim(self, x: np.ndarray, y: np.ndarray, inset_m: float) -> Coordinates:
        """Move the points that lie off a world map, or too near its rim, to inside it.

        Parameters
        ----------
        x, y : numpy.ndarray
            Coordinates in the CRS's units, of one shape.
        inset_m : float
            How far inside the rim every point must be, on the plane.

        Returns
        -------
        x, y : numpy.ndarray
            The points. None has moved, if the CRS has no rim.
        """
        if self.rim is None:
            return x, y
        inset = inset_m / self._unit_m
        y = np.clip(y, self.rim.y[0] + inset, self.rim.y[-1] - inset)
        if self.period:
            return x, y
        half_width_below = np.interp(y - inset, self.rim.y, self.rim.half_width)
        half_width_above = np.interp(y + inset, self.rim.y, self.rim.half_width)
        reach = np.maximum(np.minimum(half_width_below, half_width_above) - inset, 0)
        return np.clip(x, self.rim.middle_x - reach, self.rim.middle_x + reach), y

    @cached_property
    def equal_area(self) -> bool:
        """Whether the projection keeps the areas of its ellipsoid, or of a sphere in its place."""
        ellipsoid = self.crs.ellipsoid
        if not self.crs.is_projected or ellipsoid is None:
            return False
        lon, lat = np.meshgrid(_PROBE_LONGITUDES, _PROBE_LATITUDES)
        drawn_m2 = self._drawn_m2(lon, lat, _AREA_STEP_DEGREES)
        side_m = ellipsoid.semi_major_metre * math.radians(2 * _AREA_STEP_DEGREES)
        on_sphere_m2 = side_m**2 * np.cos(np.radians(lat))
        squash = (ellipsoid.semi_minor_metre / ellipsoid.semi_major_metre) ** 2
        bend = 1 - (1 - squash) * np.sin(np.radians(lat)) ** 2
        on_ellipsoid_m2 = on_sphere_m2 * squash / bend**2
        return _mostly_true(drawn_m2 / on_sphere_m2) or _mostly_true(drawn_m2 / on_ellipsoid_m2)

    def _drawn_m2(self, lon: np.ndarray, lat: np.ndarray, step: float) -> np.ndarray:
        """Measure on the plane the boxes that reach `step` degrees to each side of points."""
        with np.errstate(invalid="ignore"):
            east = np.subtract(self.to_plane(lon + step, lat), self.to_plane(lon - step, lat))
            north = np.subtract(self.to_plane(lon, lat + step), self.to_plane(lon, lat - step))
            return np.abs(east[0] * north[1] - east[1] * north[0]) * self._unit_m**2

    def ground_per_plane(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Measure the area on WGS 84 of a unit of area on the plane.

        Parameters
        ----------
        x, y : numpy.ndarray
            Coordinates in the CRS's units, of one shape.

        Returns
        -------
        numpy.ndarray
            The ratio at each point. Off the globe it is that of a world map's rim, or else 1.
        """
        x, y = self.within_rim(x, y, _STEP_INSET_M)
        step = _STEP_M / self._unit_m
        with np.errstate(invalid="ignore"):
            east = self._position_m(x + step, y) - self._position_m(x - step, y)
            north = self._position_m(x, y + step) - self._position_m(x, y - step)
            ratio = np.linalg.norm(np.cross(east, north), axis=-1) / (2 * _STEP_M) ** 2
            back_x, back_y = self.to_plane(*self.to_degrees(x, y))
            on_globe = np.hypot(back_x - x, back_y - y) * self._unit_m < _ROUND_TRIP_M
        return np.where(on_globe & (ratio > 0) & np.isfinite(ratio), ratio, 1.0)

    def _position_m(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.stack(geocentric_m(*self.to_degrees(x, y)), axis=-1)


def geocentric_m(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give three coordinates from the Earth's centre, which know no pole and no antimeridian.

    Parameters
    ----------
    lon, lat : numpy.ndarray
        Places on the ellipsoid of WGS 84, in degrees.

    Returns
    -------
    tuple of numpy.ndarray
        Metres towards the longitudes 0 and 90 on the equator, and towards the north pole.
    """
    lon = np.radians(lon)
    lat = np.radians(lat)
    normal = EQUATOR_RADIUS_M / np.sqrt(1 - ECCENTRICITY_2 * np.sin(lat) ** 2)
    across = normal * np.cos(lat)
    up = normal * (1 - ECCENTRICITY_2) * np.sin(lat)
    return across * np.cos(lon), across * np.sin(lon), up


def _mostly_true(area_ratios: np.ndarray) -> bool:
    return bool(np.mean(np.abs(area_ratios - 1) < TRUE_TO) > _LEAST_TRUE_SHARE)


def _lobes_between(cuts: list[float], south: float, north: float) -> tuple[Lobe, ...]:
    """Make a lobe from each cut to the next, once around the globe."""
    edges = [*cuts, cuts[0] + 360] if cuts else []
    return tuple(Lobe(west, south, east, north) for west, east in pairwise(edges))
