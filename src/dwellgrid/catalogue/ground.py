"""The ground that a map needs layers for, which decides the tiles, windows and row groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from dwellgrid.crs import unit_m
from dwellgrid.grid import Bounds, Grid
from dwellgrid.read.projection import LON_LAT, project_shapes
from dwellgrid.read.seams import folded
from dwellgrid.store import digest_of

# With more polygons than this, each is small beside a tile, and its hull is much quicker to widen.
_MOST_EXACT_OUTLINES = 500
# Outlines are simplified by up to this share of the margin, and then widened by as much more.
_SLACK = 0.25
# A margin in degrees must be wider towards the poles, but no wider than at this latitude.
_FARTHEST_LATITUDE = 85
_WHOLE_GLOBE = shapely.box(-180, -90, 180, 90)


@dataclass(frozen=True)
class Ground:
    """Some polygons, and a margin around them.

    It follows the zones and not their bounding box, so that a long or scattered country needs no
    tile of its neighbours.

    Attributes
    ----------
    grid : Grid
        The map's cells.
    shapes : numpy.ndarray
        The polygons, in the grid's CRS.
    inhabited : numpy.ndarray
        The zones that have people, in the same CRS.
    margin_m : float
        How far beyond the polygons a layer is read.
    """

    grid: Grid
    shapes: np.ndarray
    inhabited: np.ndarray
    margin_m: float
    _by_crs: dict[str, shapely.STRtree] = field(default_factory=dict, init=False, repr=False)

    @property
    def key(self) -> str:
        """Text that is the same for the same place, whatever the margin."""
        return digest_of(self.grid.crs, shapely.total_bounds(self.shapes).round(3))

    def widened(self, metres: float) -> Self:
        """Add to the margin.

        Parameters
        ----------
        metres : float
            How much.

        Returns
        -------
        Ground
            The same polygons with a wider margin.
        """
        return replace(self, margin_m=self.margin_m + metres)

    def meets(self, boxes: Sequence[Bounds] | np.ndarray, crs: str = LON_LAT) -> np.ndarray:
        """Say which boxes hold any of the ground.

        Parameters
        ----------
        boxes : sequence of Bounds
            Left, bottom, right and top. Longitudes run from -180 to 180.
        crs : str
            The CRS that they are in.

        Returns
        -------
        numpy.ndarray
            One boolean for each box.
        """
        rectangles = shapely.box(*np.reshape(boxes, (-1, 4)).T)
        # A box with no area is no valid polygon, but its hull is a point or a line.
        rectangles = shapely.convex_hull(rectangles)
        meeting, _ = self._outlines(crs).query(rectangles, "intersects")
        return np.isin(np.arange(len(rectangles)), meeting)

    def bounds_within(self, box: Bounds) -> Bounds:
        """Bound the ground that lies in a box of degrees.

        Parameters
        ----------
        box : Bounds
            West, south, east and north. It must meet the ground.

        Returns
        -------
        Bounds
            A box within that one.
        """
        outlines = self._outlines(LON_LAT)
        rectangle = shapely.box(*box)
        near = outlines.geometries[outlines.query(rectangle, "intersects")]
        west, south, east, north = shapely.total_bounds(shapely.intersection(near, rectangle))
        return west, south, east, north

    def squares(self, side_degrees: int) -> list[tuple[int, int]]:
        """List the squares of whole degrees that hold any of the ground.

        Parameters
        ----------
        side_degrees : int
            The side of a square, which divides 90.

        Returns
        -------
        list of (int, int)
            The longitude and the latitude of each square's south-west corner.
        """
        wests, souths = np.mgrid[-180:180:side_degrees, -90:90:side_degrees].reshape(2, -1)
        boxes = np.column_stack([wests, souths, wests + side_degrees, souths + side_degrees])
        left, bottom, right, top = shapely.total_bounds(self._outlines(LON_LAT).geometries)
        near = (boxes[:, 2:] > (left, bottom)).all(axis=1) & (boxes[:, :2] < (right, top)).all(1)
        corners = boxes[near][self.meets(boxes[near]), :2]
        return [(west, south) for west, south in corners.tolist()]

    def inhabited_in_degrees(self) -> np.ndarray:
        """Give the zones that have people, with longitudes from -180 to 180."""
        return shapely.make_valid(self._in_degrees(self.inhabited))

    @cached_property
    def _widened_degrees(self) -> np.ndarray:
        """The polygons with their margin. It is added in degrees, where any place has room."""
        parts = shapely.get_parts(self.shapes)
        if len(parts) > _MOST_EXACT_OUTLINES:
            parts = shapely.convex_hull(parts)
        parts = shapely.simplify(parts, _SLACK * self.margin_m / self.grid.unit_m)
        parts = self._in_degrees(parts)
        if not np.isfinite(shapely.bounds(parts)).all():
            return np.array([_WHOLE_GLOBE])  # The grid reaches off the edge of its projection.
        _, south, _, north = shapely.bounds(parts).T
        latitude = np.minimum(np.maximum(-south, north), _FARTHEST_LATITUDE)
        degree_m = unit_m(LON_LAT) * np.cos(np.radians(latitude))
        widened = shapely.buffer(parts, (1 + 2 * _SLACK) * self.margin_m / degree_m, quad_segs=4)
        on_globe = shapely.intersection(folded(widened, -180, 360), _WHOLE_GLOBE)
        return on_globe[~shapely.is_empty(on_globe)]

    def _in_degrees(self, shapes: np.ndarray) -> np.ndarray:
        degrees = project_shapes(shapes[~shapely.is_empty(shapes)], self.grid.crs, LON_LAT)
        return folded(degrees, -180, 360)

    def _outlines(self, crs: str) -> shapely.STRtree:
        if crs not in self._by_crs:
            outlines = project_shapes(self._widened_degrees, LON_LAT, crs)
            self._by_crs[crs] = shapely.STRtree(outlines)
        return self._by_crs[crs]
