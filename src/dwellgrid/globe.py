"""How a CRS lays the globe on its plane: where it is cut, where it ends, and how it stretches the ground.

All of it is measured by projecting points, so no projection is known by name.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyproj

EARTH_RADIUS_M = 6_371_007.2
EQUATOR_RADIUS_M = 6_378_137.0  # Of WGS 84, as is the eccentricity.
ECCENTRICITY_2 = 0.00669437999014
TRUE_TO = (
    1e-3  # A plane whose areas are this near to the truth is taken at its word, as a GIS takes it.
)
HAIR_DEGREES = (
    1e-8  # About a millimetre, which is enough to tell PROJ on which side of a cut a point lies.
)

_PROBED_LATITUDE = (
    44.4321  # Cuts are sought along this parallel, which is no projection's pole or antipode.
)
_HALVINGS = 36  # They narrow one degree to far less than a hair.
_LEAST_GAP_M = 100  # Points a hair apart that are drawn this far apart lie across a cut.
_FARTHEST_M = 1e9  # Beyond this a projection's formulas have broken down.
_ROUND_TRIP_M = 2000  # Robinson's inverse is approximate. A point that comes back farther off is not on the globe.
_STEP_M = 2000  # Long enough to smooth the joints of Robinson's table, and short enough to be flat.
_RIM_POINTS = (
    18_001  # One for each kilometre or so, between which the rim is straight to centimetres.
)

LonLat = tuple[np.ndarray, np.ndarray]


class Lobe(NamedTuple):
    """A box in degrees that is drawn in one piece."""

    west: float
    south: float
    east: float
    north: float


class Rim(NamedTuple):
    """The outline of a world map: its half width at each y, from south to north."""

    middle_x: float
    y: np.ndarray
    half_width: np.ndarray
    lat: np.ndarray


class Globe:
    """One CRS and its own longitudes and latitudes, which are given in degrees whatever its unit."""

    def __init__(self, crs: pyproj.CRS) -> None:
        self.crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
        self.geodetic = self.crs.geodetic_crs or self.crs
        self.unit_degrees = round(
            math.degrees(self.geodetic.axis_info[0].unit_conversion_factor), 12
        )
        self._unit_m = self.crs.axis_info[0].unit_conversion_factor

    @cached_property
    def _projector(self) -> pyproj.Transformer | None:
        """None for a projection that PROJ knows only by name. Inputs that all share it can still be mapped."""
        try:
            return pyproj.Transformer.from_crs(self.geodetic, self.crs, always_xy=True)
        except pyproj.exceptions.ProjError:
            return None

    def to_plane(self, lon: np.ndarray, lat: np.ndarray) -> LonLat:
        return self._projected(lon / self.unit_degrees, lat / self.unit_degrees, "FORWARD")

    def to_degrees(self, x: np.ndarray, y: np.ndarray) -> LonLat:
        lon, lat = self._projected(x, y, "INVERSE")
        return lon * self.unit_degrees, lat * self.unit_degrees

    def _projected(self, x: np.ndarray, y: np.ndarray, direction: str) -> LonLat:
        if self._projector is None:
            return np.full(np.shape(x), np.nan), np.full(np.shape(y), np.nan)
        return self._projector.transform(x, y, direction=direction)

    @cached_property
    def lobes(self) -> tuple[Lobe, ...]:
        """The pieces of a projection that is cut: one for most, several if it is interrupted, none if it has no cut."""
        if not self.crs.is_projected:
            return ()
        north = self._cuts(_PROBED_LATITUDE)
        south = self._cuts(-_PROBED_LATITUDE)
        if north == south:
            return _between(north, -90, 90)
        return _between(north or south, 0, 90) + _between(south or north, -90, 0)

    def _cuts(self, latitude: float) -> list[float]:
        """Find the longitudes at which a parallel jumps, by halving each degree of it towards its longer half."""
        west = np.arange(-179.7, 180)
        lat = np.full(len(west), latitude)
        width = 1.0
        for _ in range(_HALVINGS):
            width /= 2
            eastern = self._gap_m(west + width, lat, width) > self._gap_m(west, lat, width)
            west = west + eastern * width
        cuts = west[self._gap_m(west, lat, width) > _LEAST_GAP_M].round(9)
        return sorted(np.where(cuts >= 180, cuts - 360, cuts).tolist())

    def _gap_m(self, west: np.ndarray, lat: np.ndarray, width: float) -> np.ndarray:
        ends = np.array([self.to_plane(west, lat), self.to_plane(west + width, lat)]) * self._unit_m
        ends[~(np.abs(ends) < _FARTHEST_M)] = np.nan
        return np.hypot(*(ends[1] - ends[0]))

    @cached_property
    def rim(self) -> Rim | None:
        """The outline of a world projection that has north up and is cut only at its sides, or else None."""
        if len(self.lobes) != 1:
            return None
        lat = np.linspace(-90, 90, _RIM_POINTS)
        cut = np.full(len(lat), self.lobes[0].west)
        west, y = self.to_plane(cut + HAIR_DEGREES, lat)
        east, _ = self.to_plane(cut - HAIR_DEGREES, lat)
        drawn = np.isfinite(west) & np.isfinite(east) & np.isfinite(y)
        if drawn.mean() < 0.99:
            return None
        half_width = (east[drawn] - west[drawn]) / 2
        rises = np.diff(y[drawn]) * self._unit_m
        if half_width.max() * self._unit_m < EARTH_RADIUS_M or rises.min() < -_LEAST_GAP_M:
            return None
        middle_x = float(np.median(east[drawn] - half_width))
        return Rim(middle_x, np.maximum.accumulate(y[drawn]), half_width, lat[drawn])

    @cached_property
    def period(self) -> float | None:
        """The x of one turn of the globe, if the plane repeats: in degrees, and in cylindrical projections."""
        if self.crs.is_geographic:
            return 360 / self.unit_degrees
        if self.rim is None or np.ptp(self.rim.half_width) > 1e-9 * self.rim.half_width.max():
            return None
        return 2 * float(self.rim.half_width.max()) * 180 / (180 - HAIR_DEGREES)

    @property
    def middle_x(self) -> float:
        """The x of a world map's central meridian."""
        return self.rim.middle_x if self.rim else 0.0

    def beyond_rim(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which points lie off a world map. PROJ takes some of those for places on the map's other side."""
        if self.rim is None:
            return np.zeros(np.shape(x), bool)
        beyond_poles = (y < self.rim.y[0]) | (y > self.rim.y[-1])
        if self.period:
            return beyond_poles
        return beyond_poles | (
            np.abs(x - self.rim.middle_x) > np.interp(y, self.rim.y, self.rim.half_width)
        )

    def within_rim(self, x: np.ndarray, y: np.ndarray, inset_m: float) -> LonLat:
        """Move the points that lie off a world map, or nearer than `inset_m` to its rim, to that far inside."""
        if self.rim is None:
            return x, y
        inset = inset_m / self._unit_m
        y = np.clip(y, self.rim.y[0] + inset, self.rim.y[-1] - inset)
        if self.period:
            return x, y
        widths = [
            np.interp(y + shift, self.rim.y, self.rim.half_width) for shift in (-inset, inset)
        ]
        reach = np.maximum(np.minimum(*widths) - inset, 0)
        return np.clip(x, self.rim.middle_x - reach, self.rim.middle_x + reach), y

    @cached_property
    def equal_area(self) -> bool:
        """Whether the projection keeps the areas of its ellipsoid, or of the sphere that its formulas assume."""
        ellipsoid = self.crs.ellipsoid
        if not self.crs.is_projected or ellipsoid is None:
            return False
        lon, lat = np.meshgrid(np.arange(-173.0, 180, 30), np.arange(-71.0, 80, 20))
        step = 1e-3
        with np.errstate(invalid="ignore"):
            east = np.subtract(self.to_plane(lon + step, lat), self.to_plane(lon - step, lat))
            north = np.subtract(self.to_plane(lon, lat + step), self.to_plane(lon, lat - step))
            drawn_m2 = np.abs(east[0] * north[1] - east[1] * north[0]) * self._unit_m**2
        on_sphere_m2 = (ellipsoid.semi_major_metre * math.radians(2 * step)) ** 2 * np.cos(
            np.radians(lat)
        )
        squash = (ellipsoid.semi_minor_metre / ellipsoid.semi_major_metre) ** 2
        on_ellipsoid_m2 = (
            on_sphere_m2 * squash / (1 - (1 - squash) * np.sin(np.radians(lat)) ** 2) ** 2
        )
        # A few probes may fall on a cut or an antipode.
        return any(
            np.mean(np.abs(drawn_m2 / m2 - 1) < TRUE_TO) > 0.9
            for m2 in (on_sphere_m2, on_ellipsoid_m2)
        )

    def ground_per_plane(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The area on WGS 84 of a unit of area on the plane. Off the globe it is that of a world map's rim, or 1."""
        x, y = self.within_rim(x, y, 1.1 * _STEP_M)
        step = _STEP_M / self._unit_m
        with np.errstate(invalid="ignore"):
            east = self._position_m(x + step, y) - self._position_m(x - step, y)
            north = self._position_m(x, y + step) - self._position_m(x, y - step)
            ratio = np.linalg.norm(np.cross(east, north), axis=-1) / (2 * _STEP_M) ** 2
            back_x, back_y = self.to_plane(*self.to_degrees(x, y))
            on_globe = np.hypot(back_x - x, back_y - y) * self._unit_m < _ROUND_TRIP_M
        return np.where(on_globe & (ratio > 0) & np.isfinite(ratio), ratio, 1.0)

    def _position_m(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Three coordinates from the Earth's centre, which know no pole and no antimeridian."""
        lon, lat = np.radians(self.to_degrees(x, y))
        normal = EQUATOR_RADIUS_M / np.sqrt(1 - ECCENTRICITY_2 * np.sin(lat) ** 2)
        across = normal * np.cos(lat)
        up = normal * (1 - ECCENTRICITY_2) * np.sin(lat)
        return np.stack([across * np.cos(lon), across * np.sin(lon), up], axis=-1)


def _between(cuts: list[float], south: float, north: float) -> tuple[Lobe, ...]:
    edges = [*cuts, cuts[0] + 360] if cuts else []
    return tuple(Lobe(west, south, east, north) for west, east in pairwise(edges))
