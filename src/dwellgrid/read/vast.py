"""Cut vast shapes, such as an ocean, down to the ground near a grid before they are projected.

A regional projection cannot draw the whole globe. A transverse Mercator has no place for ground a
quarter turn away, and an azimuthal one turns inside out a polygon that holds its antipode. So the
globe is divided into *squares* of one degree, and a vast shape keeps only those near the grid.
A vast zone keeps all that the projection draws soundly.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely

from dwellgrid.crs import same_crs, unit_m
from dwellgrid.grid import Bounds
from dwellgrid.read import projection, seams
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.folds import Boxes, are_misplaced, draws_the_globe, folds_onto, own_places
from dwellgrid.read.projection import LON_LAT
from dwellgrid.read.shapes import collected, repair

# A smaller shape that meets a grid lies where the grid's projection is still nearly true to scale.
_VAST_M = 500_000
# A projection that draws a square's side this many times too long has torn it, or nearly.
_MOST_SCALE = 20
# A cut edge from -177 to 180 would pass for a jump over the antimeridian, but none this short does.
_LONGEST_CUT_EDGE_DEGREES = 10
_SQUARES = (180, 360)  # The rows, from the south, and the columns, from the antimeridian.
_REMEMBERED_BOUNDS = 16


class Wholes(NamedTuple):
    """What shapes were before any was cut. Each field has a value for each shape.

    Attributes
    ----------
    kept : numpy.ndarray
        The share of its area, length or points that it keeps.
    area_m2, length_m : numpy.ndarray
        Its true area and length, or NaN if it was not cut.
    """

    kept: np.ndarray
    area_m2: np.ndarray
    length_m: np.ndarray


def projected_near(
    shapes: FlatShapes, source: str, target: str, bounds: Bounds | None
) -> tuple[FlatShapes, Wholes | None]:
    """Project shapes, but not the parts of vast ones that lie far from some bounds.

    Parameters
    ----------
    shapes : FlatShapes
        Shapes as a file has them.
    source, target : str
        The CRS that they are in, and the one to carry them to.
    bounds : Bounds or None
        The ground that is wanted, in `target`, or None for everywhere.

    Returns
    -------
    shapes : FlatShapes
        As from `project_flat`. Within the bounds, nothing is missing.
    wholes : Wholes or None
        None if no shape was cut.
    """
    if bounds is None or _needs_no_cut(source, target):
        return projection.project_flat(shapes, source, target), None

    is_vast = _are_vast(shapes.measures.boxes, source)
    projected = projection.project_flat(_without(shapes, is_vast), source, target)
    is_vast |= _are_vast(projected.measures.boxes, target)
    if not is_vast.any():
        return projected, None

    near = _squares_near(bounds, target)
    is_cut, whole, kept = _cut(is_vast, shapes.take(is_vast).objects(), source, near)
    is_whole = is_vast & ~is_cut
    if is_whole.any():
        uncut = projection.project_flat(shapes.take(is_whole), source, target)
        projected = projected.patched(is_whole, uncut)
    if not is_cut.any():
        return projected, None
    parts = FlatShapes.of(_drawn(kept, target))
    return projected.patched(is_cut, parts), _wholes(is_cut, whole, kept)


def sound_parts(
    polygons: np.ndarray, projected: np.ndarray, source: str, target: str
) -> np.ndarray:
    """Take from projected polygons the ground that the projection cannot draw.

    Parameters
    ----------
    polygons, projected : numpy.ndarray
        Valid shapely polygons, and what `project_shapes` made of them.
    source, target : str
        The CRS of each.

    Returns
    -------
    numpy.ndarray
        The polygons in `target`. All the ground that can be drawn is kept, so that a zone is still
        seen to reach beyond a raster.
    """
    if _needs_no_cut(source, target):
        return projected
    boxes = shapely.bounds(polygons).T
    is_vast = _are_vast(boxes, source)
    is_vast |= _are_vast(shapely.bounds(projected).T, target)
    is_doubtful = is_vast | are_misplaced(boxes, source, target)
    if not is_doubtful.any():
        return projected
    is_cut, _, kept = _cut(is_doubtful, polygons[is_doubtful], source, _sound_squares(target))
    sound = projected.copy()
    sound[is_cut] = repair(_drawn(kept, target))
    return sound


def are_folded_in(boxes: Boxes, source: str, target: str, bounds: Bounds) -> np.ndarray:
    """Mark the far features that a projection might draw within some bounds.

    Parameters
    ----------
    boxes : Boxes
        Those of the features.
    source, target : str
        The CRS that they are in, and the one to carry them to.
    bounds : Bounds
        The ground that is wanted, in `target`.

    Returns
    -------
    numpy.ndarray of bool
        False for a vast shape, which is cut instead.
    """
    if _needs_no_cut(source, target) or not folds_onto(bounds, target):
        return np.zeros(len(boxes[0]), bool)
    return are_misplaced(boxes, source, target) & ~_are_vast(boxes, source)


def whole_areas_m2(polygons: np.ndarray, crs: str) -> np.ndarray:
    """Measure polygons of any size, whose long edges bend on the globe.

    Parameters
    ----------
    polygons : numpy.ndarray
        Valid shapely polygons.
    crs : str
        The CRS that they are in.

    Returns
    -------
    numpy.ndarray
        The true area of each, in square metres.
    """
    _, _, areas_m2 = _sizes(_in_degrees(polygons, crs))
    return areas_m2


def _are_vast(boxes: Boxes, crs: str) -> np.ndarray:
    """Mark the large boxes. A small shape gets one in a projection that tears or inverts it."""
    west, south, east, north = boxes
    with np.errstate(invalid="ignore"):
        return np.fmax(east - west, north - south) * unit_m(projection.standard(crs)) > _VAST_M


def _without(shapes: FlatShapes, chosen: np.ndarray) -> FlatShapes:
    """Take the vertices from some shapes."""
    if not chosen.any():
        return shapes
    return shapes.patched(chosen, FlatShapes.of(np.full(np.count_nonzero(chosen), None)))


def _in_degrees(geometry: np.ndarray, crs: str) -> np.ndarray:
    """Give valid shapes between the longitudes -180 and 180."""
    degrees = repair(projection.project_shapes(geometry, crs, LON_LAT))
    return seams.folded(projection.without_lost(degrees), -180, 360)


def _cut(
    is_chosen: np.ndarray, chosen: np.ndarray, crs: str, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the shapes that reach beyond some squares, and give them in degrees: whole, and cut."""
    degrees = _in_degrees(chosen, crs)
    reaches_far = np.array([_reaches_beyond(shape, squares) for shape in degrees])
    is_cut = is_chosen.copy()
    is_cut[is_chosen] = reaches_far
    whole = degrees[reaches_far]
    return is_cut, whole, np.array([_part_on(shape, squares) for shape in whole], object)


def _drawn(kept: np.ndarray, crs: str) -> np.ndarray:
    """Project what is left of cut shapes, from degrees."""
    divided = shapely.segmentize(kept, _LONGEST_CUT_EDGE_DEGREES)
    drawn = projection.without_lost(projection.project_shapes(divided, LON_LAT, crs))
    for index in np.flatnonzero(shapely.get_dimensions(drawn) == 2):
        drawn[index] = _right_side_out(drawn[index])
    return drawn


def _right_side_out(shape: shapely.Geometry) -> shapely.Geometry:
    """Make each polygon's largest ring its shell. A hole round the antipode is drawn outermost."""
    rings, polygon = shapely.get_rings(shapely.get_parts(shape), return_index=True)
    order = np.lexsort((-shapely.area(shapely.polygons(rings)), polygon))
    return shapely.multipolygons(shapely.polygons(rings[order], indices=polygon[order]))


def _needs_no_cut(source: str, target: str) -> bool:
    """Whether the shapes are on the target's plane already, or that can draw the whole globe."""
    return draws_the_globe(target) or same_crs(projection.standard(source), target)


@lru_cache(_REMEMBERED_BOUNDS)
def _squares_near(bounds: Bounds, crs: str) -> np.ndarray:
    """Mark the squares that a projection draws soundly, within a square's size of some bounds."""
    west, south, east, north, size = _squares_in(crs)
    left, bottom, right, top = bounds
    with np.errstate(invalid="ignore"):
        gap = np.maximum.reduce([left - east, west - right, bottom - north, south - top])
        return _sound_squares(crs) & (gap < size)


def _sound_squares(crs: str) -> np.ndarray:
    """Mark the squares that a projection draws in one piece, and in a place of their own."""
    *_, size = _squares_in(crs)
    return size * unit_m(crs) < _MOST_SCALE * unit_m(LON_LAT)


@lru_cache(_REMEMBERED_BOUNDS)
def _squares_in(crs: str) -> tuple[np.ndarray, ...]:
    """Give the west, south, east and north of each square's box, and the longer of its sides."""
    lon, lat = np.meshgrid(np.arange(-180.0, 181), np.arange(-90.0, 91))
    lattice = own_places(lon, lat, crs)
    corners = np.lib.stride_tricks.sliding_window_view(lattice, (2, 2), axis=(1, 2))
    west, south = corners.min(axis=(3, 4))
    east, north = corners.max(axis=(3, 4))
    return west, south, east, north, np.maximum(east - west, north - south)


def _square_at(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the row and the column of the square that holds each point."""
    rows, cols = _SQUARES
    return (lat + 90).clip(0, rows - 1).astype(int), (lon + 180).clip(0, cols - 1).astype(int)


def _reaches_beyond(shape: shapely.Geometry | None, near: np.ndarray) -> bool:
    """Whether a shape's box holds a square that is not marked."""
    if shape is None or shape.is_empty:
        return False
    lon, lat = np.reshape(shape.bounds, (2, 2)).T
    (first_row, last_row), (first_col, last_col) = _square_at(lon, lat)
    return not near[first_row : last_row + 1, first_col : last_col + 1].all()


def _part_on(shape: shapely.Geometry, near: np.ndarray) -> shapely.Geometry:
    """Give what lies on the marked squares.

    Only polygons are intersected, as GEOS would count once a line that doubles back on itself.
    """
    dimension = shapely.get_dimensions(shape)
    if dimension == 2:
        return collected(np.array([shapely.intersection(shape, _outline_of(near))]), dimension)

    flat = FlatShapes.of(np.array([shape])).densified(1 / 2)
    vertices = np.column_stack([flat.x, flat.y])
    is_near = near[_square_at(flat.x, flat.y)]
    if dimension == 0:
        return shapely.multipoints(vertices[is_near])
    starts = np.flatnonzero(flat.joined & is_near & np.roll(is_near, -1))
    edges = np.stack([vertices[starts], vertices[starts + 1]], axis=1)
    return shapely.multilinestrings(shapely.linestrings(edges))


def _outline_of(near: np.ndarray) -> shapely.Geometry:
    """Unite the marked squares, by way of their runs along each row."""
    rows, cols = np.nonzero(np.diff(near, axis=1, prepend=False, append=False))
    south = rows[::2] - 90
    return shapely.union_all(shapely.box(cols[::2] - 180, south, cols[1::2] - 180, south + 1))


def _wholes(is_cut: np.ndarray, whole: np.ndarray, kept: np.ndarray) -> Wholes:
    """Measure the cut shapes, which are given in degrees before and after."""
    before = _sizes(whole)
    after = _sizes(kept)
    own_size = (shapely.get_dimensions(whole), np.arange(len(whole)))
    wholes = Wholes(np.ones(len(is_cut)), *np.full((2, len(is_cut)), np.nan))
    wholes.kept[is_cut] = after[own_size] / before[own_size]
    _, wholes.length_m[is_cut], wholes.area_m2[is_cut] = before
    return wholes


def _sizes(degrees: np.ndarray) -> np.ndarray:
    """Give a row for each dimension: the shapes' points, their true lengths and their areas."""
    dense = FlatShapes.of(degrees).densified(projection.LONGEST_EDGE_M / unit_m(LON_LAT))
    points = shapely.get_num_geometries(degrees)
    return np.array(
        [points, projection.length_m(dense, LON_LAT), projection.area_m2(dense, LON_LAT)]
    )
