"""Find a point within each building, without a shapely object for each.

A polygon's *middle* is the point that GEOS gives as one on its surface. A level line is drawn
across the polygon, about half way up and between its vertices. The middle is the centre of the
widest stretch of that line within the polygon.
"""

import numpy as np
import shapely

from dwellgrid.compiling import kernel, kernel_part
from dwellgrid.kernels.wkb import HOLE
from dwellgrid.read.flat import FlatShapes


def middles(shapes: FlatShapes) -> tuple[np.ndarray, np.ndarray]:
    """Give a point within each shape.

    Parameters
    ----------
    shapes : FlatShapes
        Valid points, lines or polygons, of which none is empty.

    Returns
    -------
    x, y : numpy.ndarray
        A point of each. That of a multipolygon is in the part with the widest stretch.

    Examples
    --------
    >>> frame = shapely.box(0, 0, 9, 4) - shapely.box(1, 1, 5, 3)
    >>> np.ravel(middles(FlatShapes.of(np.array([frame])))).tolist()
    [7.0, 2.0]
    """
    xy = np.full((2, len(shapes)), np.nan)
    crossings = np.empty(np.diff(shapes.vertex_starts).max(initial=0))
    paths = (shapes.path_starts, shapes.roles, shapes.shape_starts)
    _fill_middles(shapes.x, shapes.y, *paths, shapes.dimensions == 2, crossings, xy)
    has_no_area = np.isnan(xy[0])
    if has_no_area.any():
        points = shapely.point_on_surface(shapes.take(has_no_area).objects())
        xy[:, has_no_area] = shapely.get_coordinates(points).T
    return xy[0], xy[1]


@kernel
def _fill_middles(
    x: np.ndarray,
    y: np.ndarray,
    path_starts: np.ndarray,
    roles: np.ndarray,
    shape_starts: np.ndarray,
    is_polygon: np.ndarray,
    crossings: np.ndarray,
    xy: np.ndarray,
) -> None:
    """Fill in `xy` for the polygons. `crossings` is room for where a line meets one's edges."""
    for shape in range(len(is_polygon)):
        widest = 0.0
        shell = shape_starts[shape]
        while is_polygon[shape] and shell < shape_starts[shape + 1]:
            next_shell = shell + 1
            while next_shell < len(roles) and roles[next_shell] == HOLE:
                next_shell += 1
            level = _level(y[path_starts[shell] : path_starts[next_shell]])
            count = 0
            for ring in range(shell, next_shell):
                for vertex in range(path_starts[ring], path_starts[ring + 1] - 1):
                    if (y[vertex] > level) != (y[vertex + 1] > level):
                        slope = (y[vertex + 1] - y[vertex]) / (x[vertex + 1] - x[vertex])
                        _insert(crossings, count, x[vertex] + (level - y[vertex]) / slope)
                        count += 1
            # From west to east, the line goes into the polygon and out of it by turns.
            for entry in range(0, count - 1, 2):
                width = crossings[entry + 1] - crossings[entry]
                if width > widest:
                    widest = width
                    xy[0, shape] = (crossings[entry] + crossings[entry + 1]) / 2
                    xy[1, shape] = level
            shell = next_shell


@kernel_part
def _level(y: np.ndarray) -> float:
    """Give the level between the two vertices that are nearest to half way up, on either side."""
    below = y[0]
    above = y[0]
    for vertex in range(len(y)):
        below = min(below, y[vertex])
        above = max(above, y[vertex])
    half_way = (below + above) / 2
    for vertex in range(len(y)):
        if y[vertex] <= half_way:
            below = max(below, y[vertex])
        else:
            above = min(above, y[vertex])
    return (below + above) / 2


@kernel_part
def _insert(ordered: np.ndarray, count: int, value: float) -> None:
    """Put a value in its place among so many that are in rising order."""
    place = count
    while place > 0 and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
