"""Carry coordinates and geometry from a file's CRS to another, and measure them on the ellipsoid."""

import math
from collections.abc import Callable

import numpy as np
import pyproj
import shapely

from dwellgrid.globe import HAIR_DEGREES, Globe, Lobe
from dwellgrid.grid import Bounds, globe_of, parse_crs, same_crs, transformer, unit_m, wrapped
from dwellgrid.read import seams
from dwellgrid.read.shapes import Points, collected, repair

LON_LAT = "EPSG:4326"
GCJ02 = "GCJ-02"
_LONGEST_EDGE_M = 2000  # An edge this long bends by well under a metre in another projection.
_TORN_M = (
    50_000  # No projection in use draws such an edge this long, unless it is torn across a cut.
)
_WIDE_M = 2_000_000  # A shape that a GIS has torn across a world map is wider than this, even near a pole.
_ON_THE_RIM_M = 1  # Rounding puts a vertex on the antimeridian this far off a world map, at most.
_WGS84 = pyproj.Geod(ellps="WGS84")


def standard(crs: str) -> str:
    """Give the CRS that PROJ knows for this one. GCJ-02 is degrees once its offset is taken off."""
    return LON_LAT if crs == GCJ02 else crs


def in_degrees(crs: str) -> bool:
    return parse_crs(standard(crs)).is_geographic


def project_points(x: np.ndarray, y: np.ndarray, source: str, target: str) -> Points:
    if source == GCJ02:
        x, y = from_gcj02(x, y)
    return (
        (x, y)
        if same_crs(standard(source), target)
        else transformer(standard(source), target).transform(x, y)
    )


def period_of(crs: str) -> float | None:
    """The x of one turn of the globe, in a CRS whose plane repeats."""
    return globe_of(standard(crs)).period


def project_shapes(geometry: np.ndarray, source: str, target: str) -> np.ndarray:
    """Project geometry, adding vertices to long edges so that they bend as they should.

    A shape across the meridian at which the target is cut gets a part on each side. In degrees it runs on past 180.
    """
    geometry = mended(geometry, standard(source))
    if source != GCJ02 and same_crs(source, target):
        return geometry
    dense = _densified(geometry, unit_m(standard(source)))
    projected = _carried(dense, source, target)
    globe = globe_of(target)
    if in_degrees(target):
        return seams.rejoined(projected, 360 / globe.unit_degrees, dense=True)
    if globe.lobes and len(torn := _torn(projected, unit_m(target))):
        degrees = _carried(dense[torn], source, _geodetic_of(target))
        degrees = moved(
            degrees, lambda lon, lat: (lon * globe.unit_degrees, lat * globe.unit_degrees)
        )
        projected[torn] = _drawn(seams.rejoined(degrees, 360, dense=True), globe)
    return projected


def _geodetic_of(crs: str) -> str:
    """The CRS of a projection's own longitudes and latitudes, with its datum shift if it is bound to one."""
    parsed = parse_crs(crs)
    geodetic = globe_of(crs).geodetic
    if parsed.is_bound:
        return pyproj.crs.BoundCRS(
            geodetic, parsed.target_crs, parsed.coordinate_operation
        ).to_wkt()
    return geodetic.to_wkt()


def moved(geometry: np.ndarray, move: Callable[[np.ndarray, np.ndarray], Points]) -> np.ndarray:
    return shapely.transform(geometry, move, interleaved=False)


def _densified(geometry: np.ndarray, metres_a_unit: float) -> np.ndarray:
    step = _LONGEST_EDGE_M / metres_a_unit
    lengths = shapely.length(geometry)
    long = (lengths > step) & (lengths < step * 1e6)
    dense = geometry.copy()
    dense[long] = shapely.segmentize(
        repair(geometry[long]), step
    )  # GEOS would drop a lobe of an invalid polygon.
    return dense


def _carried(geometry: np.ndarray, source: str, target: str) -> np.ndarray:
    """Project each vertex. One on the very rim of a world map, which PROJ may refuse, is taken from just inside."""

    def move(x: np.ndarray, y: np.ndarray) -> Points:
        new_x, new_y = project_points(x, y, source, target)
        if len(lost := np.flatnonzero(~np.isfinite(new_x))):
            globe = globe_of(standard(source))
            inside_x, inside_y = globe.within_rim(x[lost], y[lost], _ON_THE_RIM_M)
            near = (
                np.hypot(inside_x - x[lost], inside_y - y[lost]) * unit_m(standard(source))
                < _TORN_M
            )
            new_x[lost[near]], new_y[lost[near]] = project_points(
                inside_x[near], inside_y[near], source, target
            )
        return new_x, new_y

    return moved(geometry, move)


def _torn(projected: np.ndarray, metres_a_unit: float) -> np.ndarray:
    """Give the positions of the shapes that had only short edges, and now have a long or an endless one."""
    longest = _TORN_M / metres_a_unit
    with np.errstate(invalid="ignore"):
        lengths = shapely.length(projected)
    large = np.flatnonzero((lengths > longest) & np.isfinite(lengths))
    outlines = projected[large]
    polygonal = shapely.get_dimensions(outlines) == 2
    outlines[polygonal] = shapely.boundary(outlines[polygonal])
    paths, owner = shapely.get_parts(outlines, return_index=True)
    xy, path = shapely.get_coordinates(paths, return_index=True)
    jumps = (np.hypot(*np.diff(xy, axis=0).T) > longest) & (path[1:] == path[:-1])
    endless = np.flatnonzero(~np.isfinite(lengths) & ~shapely.is_missing(projected))
    return np.union1d(large[owner[path[1:][jumps]]], endless)


def _drawn(degrees: np.ndarray, globe: Globe) -> np.ndarray:
    """Project shapes that are whole in a projection's own degrees, one lobe of it at a time."""
    drawn = degrees.copy()
    for at in np.flatnonzero(np.isfinite(shapely.bounds(degrees)).all(axis=1)):
        pieces = np.array([_drawn_in(lobe, degrees[at], globe) for lobe in globe.lobes])
        if np.isfinite(shapely.get_coordinates(pieces)).all():
            drawn[at] = collected(pieces, shapely.get_dimensions(degrees[at]))
        else:  # It keeps its infinite coordinates, by which callers know that it has no place.
            drawn[at] = shapely.geometrycollections(pieces)
    return drawn


def _drawn_in(lobe: Lobe, shape: shapely.Geometry, globe: Globe) -> shapely.Geometry:
    def to_plane(lon: np.ndarray, lat: np.ndarray) -> Points:
        lon = lon.clip(lobe.west + HAIR_DEGREES, lobe.east - HAIR_DEGREES)
        return globe.to_plane(lon, lat.clip(lobe.south + HAIR_DEGREES, lobe.north - HAIR_DEGREES))

    piece = np.array([seams.clipped(shape, lobe, 360)])
    return moved(_densified(piece, unit_m(LON_LAT)), to_plane)[0]


def mended(geometry: np.ndarray, crs: str = LON_LAT) -> np.ndarray:
    """Mend shapes that are stored with a jump from one side of the world to the other."""
    globe = globe_of(crs)
    if in_degrees(crs):
        return seams.rejoined(geometry, 360 / globe.unit_degrees)
    west, south, east, north = shapely.bounds(geometry).T
    wide = np.flatnonzero(east - west > _WIDE_M / unit_m(crs))
    if not len(wide) or globe.rim is None:
        return geometry
    # A rectangle was drawn on this plane, and is meant as it looks.
    wide = wide[
        ~np.isclose(
            shapely.area(geometry[wide]), ((east - west) * (north - south))[wide], rtol=1e-9
        )
    ]
    middle = globe.lobes[0].west + 180

    def from_middle(x: np.ndarray, y: np.ndarray) -> Points:
        lon, lat = globe.to_degrees(x, y)
        return np.where(globe.beyond_rim(x, y), np.inf, wrapped(lon - middle, 0)), lat

    degrees = moved(geometry[wide], from_middle)
    whole = seams.rejoined(degrees, 360)
    jumped = np.array([new is not old for new, old in zip(whole, degrees, strict=True)], bool)
    repaired = geometry.copy()
    repaired[wide[jumped]] = _drawn(
        moved(whole[jumped], lambda lon, lat: (lon + middle, lat)), globe
    )
    return repaired


def turns_to(lon: np.ndarray, middle: float | np.ndarray) -> np.ndarray:
    """Give the multiple of 360 that brings each longitude nearest to `middle`."""
    return 360 * np.round((middle - lon) / 360)


def source_window(bounds: Bounds, target: str, source: str) -> list[Bounds] | None:
    """Give boxes in a file's CRS that hold all of `bounds`, or None if that cannot be told.

    Where the plane repeats there are three, a turn of the globe apart, for files in 0-360 and grids across its edge.
    """
    west, south, east, north = bounds
    period = period_of(source)
    if source == GCJ02 or not same_crs(source, target):
        if (
            max(east - west, north - south) * unit_m(target) > 8e6
        ):  # Its edges may lie off the globe.
            return None
        corners = np.array([west, west, east, east]), np.array([south, north, south, north])
        if globe_of(target).beyond_rim(*corners).any():
            return _rim_window(bounds, target, source)
        west, south, east, north = transformer(target, standard(source)).transform_bounds(
            *bounds, densify_pts=51
        )
        if not math.isfinite(west + south + east + north):
            return None
        if in_degrees(source) and period:
            east += period * (east < west)
        elif (rim := globe_of(source).rim) and (east - west) * unit_m(source) > _WIDE_M:
            # The bounds may lie across the file's cut, which none of the projected points has quite reached.
            west = min(west, rim.middle_x - rim.half_width.max())
            east = max(east, rim.middle_x + rim.half_width.max())
        pad = 0.01 * max(east - west, north - south) + 1500 / unit_m(
            standard(source)
        )  # Over the offset of GCJ-02.
        west, south, east, north = west - pad, south - pad, east + pad, north + pad
    return [
        (west + turn, south, east + turn, north)
        for turn in ((-period, 0, period) if period else (0,))
    ]


def _rim_window(bounds: Bounds, target: str, source: str) -> list[Bounds] | None:
    """The same for bounds that reach off a world map, by way of the degrees of their part that is on it."""
    x, y = np.meshgrid(np.linspace(bounds[0], bounds[2], 51), np.linspace(bounds[1], bounds[3], 51))
    lon, lat = transformer(target, LON_LAT).transform(
        *globe_of(target).within_rim(x, y, _ON_THE_RIM_M)
    )
    if not in_degrees(source) or not np.isfinite(lon).all():
        return None
    west, east = seams.narrowest_span(shapely.points(lon.ravel(), lat.ravel()), 360)
    if east - west > 180:
        west, east = -180, 180
    return source_window(
        (west - 1, max(lat.min() - 1, -90), east + 1, min(lat.max() + 1, 90)), LON_LAT, source
    )


def touches(
    window: list[Bounds], west: np.ndarray, south: np.ndarray, east: np.ndarray, north: np.ndarray
) -> np.ndarray:
    """Say which boxes meet the window. One that spans half the globe, or ends west of its start, may cross its edge."""
    across = [(east >= box[0]) & (west <= box[2]) for box in window]
    if len(window) > 1:
        period = window[1][0] - window[0][0]
        across.append((east - west > period / 2) | (east < west))
    return np.logical_or.reduce(across) & (north >= window[0][1]) & (south <= window[0][3])


def area_m2(geometry: np.ndarray, crs: str) -> np.ndarray:
    """Measure areas in the cylindrical equal-area projection of WGS 84, cut far from each shape."""
    flat = geometry.copy()
    coordinates, owner = shapely.get_coordinates(flat, return_index=True)
    lon, lat = project_points(coordinates[:, 0], coordinates[:, 1], crs, LON_LAT)
    first = np.searchsorted(owner, owner)
    east = lon - lon[first] + (0 if crs == LON_LAT else turns_to(lon, lon[first]))
    sine, e = np.sin(np.radians(lat)), math.sqrt(_WGS84.es)
    north = (
        _WGS84.a
        * (1 - _WGS84.es)
        / 2
        * (sine / (1 - _WGS84.es * sine**2) + np.arctanh(e * sine) / e)
    )
    areas = shapely.area(
        shapely.set_coordinates(flat, np.c_[_WGS84.a * np.radians(east), north - north[first]])
    )
    if (
        crs != LON_LAT
    ):  # A shape round a pole or most of the globe has no far side, and is measured in degrees.
        wide = np.unique(owner[np.abs(east) > 90])
        areas[wide] = (
            area_m2(project_shapes(geometry[wide], crs, LON_LAT), LON_LAT) if len(wide) else 0
        )
    return areas


def true_to_scale(geometry: np.ndarray, crs: str) -> bool:
    """Whether areas on a CRS's plane are within 0.1% of the truth all over the shapes' bounds."""
    if in_degrees(crs):
        return False
    west, south, east, north = shapely.total_bounds(geometry)
    x, y = np.meshgrid(np.linspace(west, east, 3), np.linspace(south, north, 3))
    with np.errstate(invalid="ignore"):
        true_m2 = area_m2(shapely.box(x, y, x + 100, y + 100).ravel(), crs)
    return np.allclose(true_m2, (100 * unit_m(crs)) ** 2, rtol=1e-3, atol=0)


def length_m(geometry: np.ndarray, crs: str) -> np.ndarray:
    """Measure lines, and the outlines of polygons, along geodesics."""
    lines = geometry.copy()
    polygonal = shapely.get_dimensions(lines) == 2
    lines[polygonal] = shapely.boundary(lines[polygonal])
    parts, owner = shapely.get_parts(lines, return_index=True)
    coordinates, part = shapely.get_coordinates(parts, return_index=True)
    lon, lat = project_points(coordinates[:, 0], coordinates[:, 1], crs, LON_LAT)
    starts = np.flatnonzero(part[1:] == part[:-1])
    metres = _WGS84.inv(lon[starts], lat[starts], lon[starts + 1], lat[starts + 1])[2]
    return np.bincount(owner[part[starts]], metres, len(geometry)).astype(np.float64)


def from_gcj02(lon: np.ndarray, lat: np.ndarray) -> Points:
    """Take off the offset of Chinese web maps, to a few centimetres. It is not applied outside China's bounding box."""
    shifted = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
    true_lon, true_lat = lon, lat
    for _ in range(2):  # The offset changes so slowly that each round gains two digits or more.
        east, north = _gcj02_offset(true_lon, true_lat)
        true_lon, true_lat = lon - east * shifted, lat - north * shifted
    return true_lon, true_lat


def _gcj02_offset(lon: np.ndarray, lat: np.ndarray) -> Points:
    """The published polynomial and waves, in metres on the Krasovsky ellipsoid, as degrees."""
    x, y = lon - 105, lat - 35

    def waves(at: np.ndarray, *terms: tuple[float, float]) -> np.ndarray:
        return 2 / 3 * np.add.reduce([height * np.sin(np.pi * rate * at) for height, rate in terms])

    ripple, root = waves(x, (20, 6), (20, 2)), np.sqrt(np.abs(x))
    east = (
        300
        + x
        + 2 * y
        + 0.1 * (x * x + x * y + root)
        + waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    )
    north = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y
    north += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    a, e2 = 6_378_245.0, 0.00669342162296594
    bend = 1 - e2 * np.sin(np.radians(lat)) ** 2
    parallel_m, meridian_m = a / np.sqrt(bend) * np.cos(np.radians(lat)), a * (1 - e2) / bend**1.5
    return np.degrees((east + ripple) / parallel_m), np.degrees((north + ripple) / meridian_m)
