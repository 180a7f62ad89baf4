"""Carry coordinates and geometry from a file's CRS to another, and measure them on the ellipsoid.

The *rim* of a world map is its outline, and a *lobe* is a part of the globe that it draws uncut.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pyproj
import shapely

from dwellgrid.crs import globe_of, parse_crs, same_crs, transformer, unit_m, wrapped
from dwellgrid.globe import HAIR_DEGREES, POLE_DEGREES, Globe, Lobe, geocentric_m
from dwellgrid.read import seams
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.gcj02 import from_gcj02
from dwellgrid.read.patches import Patched, PlaneFunction
from dwellgrid.read.shapes import Points, collected, repair

LON_LAT = "EPSG:4326"
GCJ02 = "GCJ-02"
# A shape that a GIS has torn across a world map is wider than this, even near a pole.
TORN_WIDTH_M = 2_000_000
# Rounding puts a vertex on the antimeridian this far off a world map, at most.
ON_THE_RIM_M = 1
# An edge this long bends by well under a metre in another projection.
LONGEST_EDGE_M = 2000

# An outline of more such edges would go 50 times round the globe, and is left as it is.
_MOST_EDGES = 1e6
# No projection in use draws such an edge this long, unless it is torn across a cut.
_TORN_EDGE_M = 50_000
# A rectangle has the area of its box, but for rounding.
_RECTANGLE_TOLERANCE = 1e-9
# A plane is true to scale if 3 by 3 small squares across the shapes have their areas to 0.1%.
_PROBES_A_SIDE = 3
_PROBE_SIDE = 100
_SCALE_TOLERANCE = 1e-3
# An edge shorter than this is measured straight through the ground, which is true to 5e-9.
_LONGEST_STRAIGHT_M = 2000
_WGS84 = pyproj.Geod(ellps="WGS84")
_EQUATOR_M = 2 * math.pi * _WGS84.a


def standard(crs: str) -> str:
    """Give the CRS that PROJ knows for this one.

    Parameters
    ----------
    crs : str
        Any CRS that a recipe may name.

    Returns
    -------
    str
        The same, but for GCJ-02, which is degrees once its offset is taken off.
    """
    return LON_LAT if crs == GCJ02 else crs


def in_degrees(crs: str) -> bool:
    """Say whether coordinates are longitudes and latitudes.

    Parameters
    ----------
    crs : str
        Any CRS that a recipe may name.

    Returns
    -------
    bool
        Whether it is geographic, as GCJ-02 is.
    """
    return parse_crs(standard(crs)).is_geographic


def period_of(crs: str) -> float | None:
    """Find how far apart a plane repeats the globe.

    Parameters
    ----------
    crs : str
        Any CRS that a recipe may name.

    Returns
    -------
    float or None
        The x of one turn of the globe, or None if the plane does not repeat.
    """
    return globe_of(standard(crs)).period


def turns_to(lon: np.ndarray, middle: float | np.ndarray) -> np.ndarray:
    """Find the whole turns that bring longitudes nearest to another.

    Parameters
    ----------
    lon : numpy.ndarray
        Longitudes in degrees.
    middle : float or numpy.ndarray
        The longitude that they are to be near.

    Returns
    -------
    numpy.ndarray
        The multiple of 360 to add to each.

    Examples
    --------
    >>> turns_to(np.array([-179.0, 170.0]), 180).tolist()
    [360.0, 0.0]
    """
    return 360 * np.round((middle - lon) / 360)


def project_points(x: np.ndarray, y: np.ndarray, source: str, target: str) -> Points:
    """Project coordinates.

    Parameters
    ----------
    x, y : numpy.ndarray
        The coordinates, with longitude as x.
    source, target : str
        The CRS that they are in, which may be GCJ-02, and the one to carry them to.

    Returns
    -------
    tuple of numpy.ndarray
        Their x and y in `target`, which are infinite where they have no place.
    """
    if source == GCJ02:
        x, y = from_gcj02(x, y)
    if same_crs(standard(source), target):
        return x, y
    return transformer(standard(source), target).transform(x, y)


def project_shapes(geometry: np.ndarray, source: str, target: str) -> np.ndarray:
    """Project geometry, adding vertices to long edges so that they bend as they should.

    Parameters
    ----------
    geometry : numpy.ndarray
        Shapely objects.
    source, target : str
        The CRS that they are in, which may be GCJ-02, and the one to carry them to.

    Returns
    -------
    numpy.ndarray
        The shapes in `target`. One across the meridian at which that is cut gets a part on each
        side. In degrees it runs on past 180.
    """
    geometry = mended(geometry, standard(source))
    if source != GCJ02 and same_crs(source, target):
        return geometry
    dense = _densified(geometry, unit_m(standard(source)))
    if in_degrees(source):
        dense = _halved_at_the_equator(dense, source, target)
    projected = _carried(dense, source, target)
    globe = globe_of(target)
    if in_degrees(target):
        return seams.rejoined(projected, 360 / globe.unit_degrees, dense=True)
    if not globe.lobes:
        return projected
    torn = np.union1d(_torn(projected, unit_m(target)), _cut_at_a_pole(dense, source, globe))
    if len(torn):
        angles = _carried(dense[torn], source, _geodetic_of(target))
        degrees = _moved(angles, lambda x, y: (x * globe.unit_degrees, y * globe.unit_degrees))
        projected[torn] = _drawn(seams.rejoined(degrees, 360, dense=True), globe)
    return projected


def project_flat(shapes: FlatShapes, source: str, target: str) -> FlatShapes:
    """Project flat shapes as `project_shapes` would, to within a ten-thousandth of a millimetre.

    Most need only their vertices moved. That function gets those with a long edge, and those that
    may meet a seam or the rim of either map.

    Parameters
    ----------
    shapes : FlatShapes
        Shapes as a file has them.
    source, target : str
        The CRS that they are in, which may be GCJ-02, and the one to carry them to.

    Returns
    -------
    FlatShapes
        The shapes in `target`. One that has no place there is left with no vertices.
    """
    source_m = unit_m(standard(source))
    west, _, east, _ = shapes.measures.boxes
    with np.errstate(invalid="ignore"):
        is_odd = ~np.isfinite(shapes.measures.length) | (east - west > TORN_WIDTH_M / source_m)
    projected = shapes
    if source == GCJ02 or not same_crs(source, target):
        step = LONGEST_EDGE_M / source_m
        is_odd |= shapes.measures.longest_edge > step
        # A long outline is repaired on its own plane, where its edges cross as they were drawn.
        is_long = (shapes.measures.length > step) & ~is_odd
        if is_long.any():
            shapes = shapes.redrawn(is_long & ~shapes.plainly_valid(), repair)
        projected = shapes.moved(*_projection(source, target)(shapes.x, shapes.y))
        is_odd |= ~np.isfinite(projected.measures.length)
        is_odd |= projected.measures.longest_edge > _TORN_EDGE_M / unit_m(target)
    if not is_odd.any():
        return projected
    drawn = without_lost(project_shapes(shapes.take(is_odd).objects(), source, target))
    return projected.patched(is_odd, FlatShapes.of(drawn))


def without_lost(geometry: np.ndarray) -> np.ndarray:
    """Drop the shapes to which a projection gave no place.

    Parameters
    ----------
    geometry : numpy.ndarray
        Shapely objects, from `project_shapes`.

    Returns
    -------
    numpy.ndarray
        The same, with None for each that is empty or has no finite bounds.
    """
    has_place = np.isfinite(shapely.bounds(geometry)).all(axis=1)
    return np.where(has_place, geometry, np.array(None))


def mended(geometry: np.ndarray, crs: str = LON_LAT) -> np.ndarray:
    """Mend shapes that are stored with a jump from one side of the world to the other.

    Parameters
    ----------
    geometry : numpy.ndarray
        Shapely objects.
    crs : str
        The CRS that they are in.

    Returns
    -------
    numpy.ndarray
        The shapes. One that jumped runs on past 180 in degrees, and is cut in two on a plane.
    """
    globe = globe_of(crs)
    if in_degrees(crs):
        return seams.rejoined(geometry, 360 / globe.unit_degrees)
    west, south, east, north = shapely.bounds(geometry).T
    wide = np.flatnonzero(east - west > TORN_WIDTH_M / unit_m(crs))
    if not len(wide) or globe.rim is None:
        return geometry
    # A rectangle was drawn on this plane, and is meant as it looks.
    box_areas = (east - west) * (north - south)
    areas = shapely.area(geometry[wide])
    wide = wide[~np.isclose(areas, box_areas[wide], rtol=_RECTANGLE_TOLERANCE)]
    middle = globe.lobes[0].west + 180

    def from_middle(x: np.ndarray, y: np.ndarray) -> Points:
        lon, lat = globe.to_degrees(x, y)
        return np.where(globe.beyond_rim(x, y), np.inf, wrapped(lon - middle, 0)), lat

    degrees = _moved(geometry[wide], from_middle)
    whole = seams.rejoined(degrees, 360)
    jumped = np.array([new is not old for new, old in zip(whole, degrees, strict=True)], bool)
    joined = _moved(whole[jumped], lambda lon, lat: (lon + middle, lat))
    repaired = geometry.copy()
    repaired[wide[jumped]] = _drawn(joined, globe)
    return repaired


def area_m2(geometry: FlatShapes | np.ndarray, crs: str) -> np.ndarray:
    """Measure areas in the cylindrical equal-area projection of WGS 84, cut far from each shape.

    Parameters
    ----------
    geometry : FlatShapes or numpy.ndarray
        Flat shapes, or shapely objects.
    crs : str
        The CRS that they are in.

    Returns
    -------
    numpy.ndarray
        The true area of each, in square metres.
    """
    shapes = FlatShapes.of(geometry)
    on_cylinder = shapes.moved(*_to_cylinder(crs)(shapes.x, shapes.y))
    areas_m2 = on_cylinder.measures.area
    west_m, _, east_m, _ = on_cylinder.measures.boxes
    with np.errstate(invalid="ignore"):
        may_be_cut = east_m - west_m > _EQUATOR_M / 4
    if crs == LON_LAT or not may_be_cut.any():
        return areas_m2

    wide = on_cylinder.take(may_be_cut)
    from_first_m = wide.x - wide.x[wide.vertex_starts[wide.owners]]
    from_first_m -= _EQUATOR_M * np.round(from_first_m / _EQUATOR_M)
    areas_m2[may_be_cut] = wide.moved(from_first_m, wide.y).measures.area

    # A shape round a pole or most of the globe has no far side, and is measured in degrees.
    is_far = np.abs(from_first_m) > _EQUATOR_M / 4
    is_vast = np.zeros(len(shapes), bool)
    is_vast[may_be_cut] = np.bincount(wide.owners[is_far], minlength=len(wide)) > 0
    if is_vast.any():
        in_lon_lat = project_shapes(shapes.take(is_vast).objects(), crs, LON_LAT)
        areas_m2[is_vast] = area_m2(in_lon_lat, LON_LAT)
    return areas_m2


def length_m(geometry: FlatShapes | np.ndarray, crs: str) -> np.ndarray:
    """Measure lines, and the outlines of polygons, along geodesics.

    Parameters
    ----------
    geometry : FlatShapes or numpy.ndarray
        Flat shapes, or shapely objects.
    crs : str
        The CRS that they are in.

    Returns
    -------
    numpy.ndarray
        The true length of each, in metres.

    Examples
    --------
    >>> degree_of_equator = np.array([shapely.LineString([(0, 0), (1, 0)])])
    >>> length_m(degree_of_equator, "EPSG:4326").round().tolist()
    [111319.0]
    """
    shapes = FlatShapes.of(geometry)
    edges_m = edge_lengths_m(shapes, crs)
    return np.bincount(shapes.owners, edges_m, len(shapes)).astype(np.float64, copy=False)


def edge_lengths_m(shapes: FlatShapes, crs: str) -> np.ndarray:
    """Measure edges along geodesics.

    A short edge is the straight line between its ends in space. Solving for the geodesic would take
    ten times as long.

    Parameters
    ----------
    shapes : FlatShapes
        Lines or polygons.
    crs : str
        The CRS that they are in.

    Returns
    -------
    numpy.ndarray
        The metres from each vertex to the next, and zero for the last of a path.
    """
    squares_m2 = np.zeros(len(shapes.x))
    with np.errstate(invalid="ignore"):
        for axis_m in _to_space(crs)(shapes.x, shapes.y):
            squares_m2[:-1] += np.diff(axis_m) ** 2
    squares_m2[shapes.path_starts[1:] - 1] = 0
    lengths_m = np.sqrt(squares_m2)
    long = np.flatnonzero(lengths_m > _LONGEST_STRAIGHT_M)
    if len(long):
        starts = project_points(shapes.x[long], shapes.y[long], crs, LON_LAT)
        ends = project_points(shapes.x[long + 1], shapes.y[long + 1], crs, LON_LAT)
        _, _, lengths_m[long] = _WGS84.inv(*starts, *ends)
    return lengths_m


def true_to_scale(geometry: FlatShapes | np.ndarray, crs: str) -> bool:
    """Say whether areas on a plane can stand for true ones.

    Parameters
    ----------
    geometry : FlatShapes or numpy.ndarray
        Flat shapes, or shapely objects.
    crs : str
        The CRS that they are in.

    Returns
    -------
    bool
        Whether areas on its plane are within 0.1% of the truth all over the shapes' bounds.
    """
    if in_degrees(crs):
        return False
    boxes = FlatShapes.of(geometry).measures.boxes
    west, south = np.fmin.reduce(boxes[:2], axis=1)
    east, north = np.fmax.reduce(boxes[2:], axis=1)
    probe_x = np.linspace(west, east, _PROBES_A_SIDE)
    probe_y = np.linspace(south, north, _PROBES_A_SIDE)
    x, y = np.meshgrid(probe_x, probe_y)
    lon, _ = project_points(x.ravel(), y.ravel(), crs, LON_LAT)
    if not np.isfinite(lon).all():  # The bounds reach off the rim of a world map.
        return False
    with np.errstate(invalid="ignore"):
        squares = shapely.box(x, y, x + _PROBE_SIDE, y + _PROBE_SIDE)
        true_m2 = area_m2(squares.ravel(), crs)
    drawn_m2 = (_PROBE_SIDE * unit_m(crs)) ** 2
    return np.allclose(true_m2, drawn_m2, rtol=_SCALE_TOLERANCE, atol=0)


@cache
def _projection(source: str, target: str) -> PlaneFunction:
    """Give the function that projects a batch's vertices."""
    exact = partial(project_points, source=source, target=target)
    if in_degrees(source) and in_degrees(target):
        # That costs little, and often changes no digit, so that vertices stay on the cells' edges.
        return exact
    return Patched(exact, unit_m(standard(source)), unit_m(target))


@cache
def _to_cylinder(crs: str) -> Patched:
    """Give the function from a CRS to the cylindrical equal-area projection of WGS 84."""

    def exact(x: np.ndarray, y: np.ndarray) -> Points:
        lon, lat = project_points(x, y, crs, LON_LAT)
        return _WGS84.a * np.radians(lon), _equal_area_northing_m(lat)

    return Patched(exact, unit_m(standard(crs)), output_unit_m=1)


@cache
def _to_space(crs: str) -> Patched:
    """Give the function from a CRS to three coordinates from the centre of WGS 84."""

    def exact(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        return geocentric_m(*project_points(x, y, crs, LON_LAT))

    return Patched(exact, unit_m(standard(crs)), output_unit_m=1)


def _equal_area_northing_m(lat: np.ndarray) -> np.ndarray:
    """Give the y of latitudes in the cylindrical equal-area projection of WGS 84."""
    sine = np.sin(np.radians(lat))
    e = math.sqrt(_WGS84.es)
    half_radius_m = _WGS84.a * (1 - _WGS84.es) / 2
    return half_radius_m * (sine / (1 - _WGS84.es * sine**2) + np.arctanh(e * sine) / e)


def _paths(geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give every line and ring, with the position of the shape that it is of."""
    outlines = geometry.copy()
    polygonal = shapely.get_dimensions(outlines) == 2
    outlines[polygonal] = shapely.boundary(outlines[polygonal])
    return shapely.get_parts(outlines, return_index=True)


def _geodetic_of(crs: str) -> str:
    """Give the CRS of a projection's own longitudes and latitudes, with any bound datum shift."""
    parsed = parse_crs(crs)
    geodetic = globe_of(crs).geodetic
    if parsed.is_bound:
        geodetic = pyproj.crs.BoundCRS(geodetic, parsed.target_crs, parsed.coordinate_operation)
    return geodetic.to_wkt()


def _moved(geometry: np.ndarray, move: Callable[[np.ndarray, np.ndarray], Points]) -> np.ndarray:
    """Apply a function of x and y to every vertex."""
    return shapely.transform(geometry, move, interleaved=False)


def _densified(geometry: np.ndarray, metres_per_unit: float) -> np.ndarray:
    step = LONGEST_EDGE_M / metres_per_unit
    lengths = shapely.length(geometry)
    is_long = (lengths > step) & (lengths < step * _MOST_EDGES)
    dense = geometry.copy()
    # GEOS would drop a lobe of an invalid polygon.
    dense[is_long] = shapely.segmentize(repair(geometry[is_long]), step)
    return dense


def _halved_at_the_equator(geometry: np.ndarray, source: str, target: str) -> np.ndarray:
    """Give a part in each hemisphere to polygons from pole to pole, if the datums' poles differ.

    The shell of a world's ocean only runs up and down one meridian. On such another datum that ring
    would enclose nothing, whereas each half goes round its pole.
    """
    west, south, east, north = shapely.bounds(geometry).T
    pole = (POLE_DEGREES - HAIR_DEGREES) / globe_of(standard(source)).unit_degrees
    is_halved = (south < -pole) & (north > pole) & np.isfinite(east) & np.isfinite(west)
    is_halved &= shapely.get_dimensions(geometry) == 2
    if not is_halved.any() or not _moves_the_pole(source, target):
        return geometry
    halved = geometry.copy()
    for index in np.flatnonzero(is_halved):
        frames = shapely.box(west[index], [south[index], 0], east[index], [0, north[index]])
        halves = repair(shapely.intersection(geometry[index], frames))
        parts = shapely.get_parts(_densified(halves, unit_m(standard(source))))
        # To repair the whole would unite the halves again.
        halved[index] = shapely.multipolygons(parts[shapely.get_dimensions(parts) == 2])
    return halved


def _moves_the_pole(source: str, target: str) -> bool:
    """Say whether the north pole of some degrees is another place on a target's datum."""
    pole = np.array([POLE_DEGREES / globe_of(standard(source)).unit_degrees])
    _, lat = project_points(np.zeros(1), pole, source, _geodetic_of(target))
    return bool(lat[0] * globe_of(target).unit_degrees < POLE_DEGREES - HAIR_DEGREES)


def _carried(geometry: np.ndarray, source: str, target: str) -> np.ndarray:
    """Project each vertex. One on the very rim, which PROJ may refuse, is taken from inside."""

    def move(x: np.ndarray, y: np.ndarray) -> Points:
        new_x, new_y = project_points(x, y, source, target)
        lost = np.flatnonzero(~np.isfinite(new_x))
        if len(lost):
            globe = globe_of(standard(source))
            inside_x, inside_y = globe.within_rim(x[lost], y[lost], ON_THE_RIM_M)
            distances = np.hypot(inside_x - x[lost], inside_y - y[lost])
            near = distances * unit_m(standard(source)) < _TORN_EDGE_M
            saved = lost[near]
            new_x[saved], new_y[saved] = project_points(
                inside_x[near], inside_y[near], source, target
            )
        return new_x, new_y

    return _moved(geometry, move)


def _torn(projected: np.ndarray, metres_per_unit: float) -> np.ndarray:
    """Find the shapes that had only short edges, and now have a long or an endless one."""
    longest = _TORN_EDGE_M / metres_per_unit
    with np.errstate(invalid="ignore"):
        lengths = shapely.length(projected)
    large = np.flatnonzero((lengths > longest) & np.isfinite(lengths))
    paths, owner = _paths(projected[large])
    xy, path = shapely.get_coordinates(paths, return_index=True)
    steps = np.hypot(*np.diff(xy, axis=0).T)
    is_jump = (steps > longest) & (path[1:] == path[:-1])
    jumping_paths = path[1:][is_jump]
    endless = np.flatnonzero(~np.isfinite(lengths) & ~shapely.is_missing(projected))
    return np.union1d(large[owner[jumping_paths]], endless)


def _cut_at_a_pole(geometry: np.ndarray, crs: str, globe: Globe) -> np.ndarray:
    """Find the shapes that may cross a cut along a pole. If that is a point, they show no tear."""
    if not in_degrees(crs):
        return np.empty(0, np.int64)
    west, south, east, north = shapely.bounds(geometry).T * globe_of(standard(crs)).unit_degrees
    at_pole = np.flatnonzero(np.fmax(north, -south) > POLE_DEGREES - HAIR_DEGREES)
    cuts = np.array([[lobe.west] for lobe in globe.lobes])
    to_next_cut = 360 - (west[at_pole] - cuts) % 360
    return at_pole[(to_next_cut < east[at_pole] - west[at_pole]).any(axis=0)]


def _drawn(degrees: np.ndarray, globe: Globe) -> np.ndarray:
    """Project shapes that are whole in a projection's own degrees, one lobe of it at a time."""
    drawn = degrees.copy()
    is_finite = np.isfinite(shapely.bounds(degrees)).all(axis=1)
    for index in np.flatnonzero(is_finite):
        shape = degrees[index]
        pieces = np.array([_drawn_in(lobe, shape, globe) for lobe in globe.lobes])
        if np.isfinite(shapely.get_coordinates(pieces)).all():
            drawn[index] = collected(pieces, shapely.get_dimensions(shape))
        else:
            # It keeps its infinite coordinates, by which callers know that it has no place.
            drawn[index] = shapely.geometrycollections(pieces)
    return drawn


def _drawn_in(lobe: Lobe, shape: shapely.Geometry, globe: Globe) -> shapely.Geometry:
    def to_plane(lon: np.ndarray, lat: np.ndarray) -> Points:
        lon = lon.clip(lobe.west + HAIR_DEGREES, lobe.east - HAIR_DEGREES)
        lat = lat.clip(lobe.south + HAIR_DEGREES, lobe.north - HAIR_DEGREES)
        return globe.to_plane(lon, lat)

    piece = np.array([seams.clipped(shape, lobe, 360)])
    return _moved(_densified(piece, unit_m(LON_LAT)), to_plane)[0]
