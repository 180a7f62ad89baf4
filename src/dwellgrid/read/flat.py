"""Points, lines and polygons as flat arrays, which numpy and the kernels take as they are.

A shapely object for each of millions of outlines would cost more than all the work that is done on
them. So objects are made only for the few shapes that need GEOS.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from dwellgrid.kernels.paths import MOST_PROVED_VERTICES, measure_shapes, prove_valid
from dwellgrid.kernels.ranges import joined_ranges, starts_of
from dwellgrid.kernels.wkb import (
    COLLECTION,
    HOLE,
    LINE,
    MULTI,
    NO_SHAPE,
    POINT,
    POLYGON,
    SHELL,
    UNREAD,
    VERTEX_BYTES,
    flatten_wkb,
)

_DIMENSION_OF_KIND = np.array([-1, 0, 1, 2, 0, 1, 2, -1], np.int8)
_GATHER_KIND = {
    MULTI + POINT: shapely.multipoints,
    MULTI + LINE: shapely.multilinestrings,
    MULTI + POLYGON: shapely.multipolygons,
    COLLECTION: shapely.geometrycollections,
}


class PlaneMeasures(NamedTuple):
    """What is known of each shape on its plane, in the unit of its coordinates.

    Attributes
    ----------
    boxes : numpy.ndarray
        Rows of west, south, east and north, with NaN for a shape that has no vertices.
    area, length, longest_edge : numpy.ndarray
        A polygon's length is that of all its rings.
    centroids : numpy.ndarray
        Rows of x and y, which hold only for polygons.
    senses : numpy.ndarray of int8
        For each *path*: 1 if the polygon lies to its left, -1 if to its right, and 0 for no ring.
    """

    boxes: np.ndarray
    area: np.ndarray
    length: np.ndarray
    longest_edge: np.ndarray
    centroids: np.ndarray
    senses: np.ndarray


@dataclass(frozen=True)
class FlatShapes:
    """Shapes in two dimensions. Each is a list of *paths*: points, lines, or closed rings.

    Attributes
    ----------
    x, y : numpy.ndarray
        The vertices.
    path_starts : numpy.ndarray of int64
        Each path's first vertex, and then the number of vertices. No path is empty.
    roles : numpy.ndarray of int8
        Whether each path is a `POINT`, a `LINE`, a `SHELL`, or a `HOLE` in the last shell.
    shape_starts : numpy.ndarray of int64
        Each shape's first path, and then the number of paths. A missing or empty shape has none.
    kinds : numpy.ndarray of int8
        Each shape's type, as WKB numbers it.

    Examples
    --------
    >>> shapes = FlatShapes.of(np.array([shapely.box(0, 0, 2, 3), None]))
    >>> shapes.measures.area.tolist()
    [6.0, 0.0]
    """

    x: np.ndarray
    y: np.ndarray
    path_starts: np.ndarray
    roles: np.ndarray
    shape_starts: np.ndarray
    kinds: np.ndarray
    _measured: list[PlaneMeasures] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(cls, geometry: "np.ndarray | Self") -> Self:
        """Flatten shapes, unless they are flat already.

        Parameters
        ----------
        geometry : numpy.ndarray or FlatShapes
            Shapely objects, with None for a missing one.

        Returns
        -------
        FlatShapes
            The same shapes, without Z and M.
        """
        if not isinstance(geometry, np.ndarray):
            return geometry
        return cls.from_wkb(pa.array(shapely.to_wkb(geometry), pa.large_binary()))

    @classmethod
    def of_points(cls, x: np.ndarray, y: np.ndarray) -> Self:
        """Make a shape of each point.

        Parameters
        ----------
        x, y : numpy.ndarray
            The coordinates.

        Returns
        -------
        FlatShapes
            As many shapes, of one vertex each.
        """
        starts = np.arange(len(x) + 1)
        kinds = np.full(len(x), POINT, np.int8)
        return cls(np.array(x, np.float64), np.array(y, np.float64), starts, kinds, starts, kinds)

    @classmethod
    def from_wkb(cls, cells: pa.Array) -> Self:
        """Read well-known binary straight from Arrow's buffers.

        Parameters
        ----------
        cells : pyarrow.Array
            A binary column. GEOS mends what it can of a faulty cell, and raises its own errors.

        Returns
        -------
        FlatShapes
            A shape for each cell.
        """
        cells = cells.cast(pa.large_binary())
        shapes = cls._decoded(pc.fill_null(cells, b"") if cells.null_count else cells)
        is_unread = shapes.kinds == UNREAD
        if not is_unread.any():
            return shapes
        faulty = cells.filter(is_unread).to_numpy(zero_copy_only=False)
        mended = shapely.to_wkb(shapely.from_wkb(faulty, on_invalid="fix"))
        again = cls._decoded(pc.fill_null(pa.array(mended, pa.large_binary()), b""))
        again.kinds[again.kinds == UNREAD] = NO_SHAPE
        return shapes.patched(is_unread, again)

    @classmethod
    def _decoded(cls, cells: pa.Array) -> Self:
        """Run the kernel on a column of large binary that has no nulls."""
        cells.validate(full=True)  # The kernel trusts the offsets.
        _, offset_buffer, data_buffer = cells.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(cells) + 1, 8 * cells.offset).copy()
        data = np.frombuffer(data_buffer or b"", np.uint8)
        data.flags.writeable = False  # Otherwise the kernel would be compiled for both sorts.
        room = (offsets[-1] - offsets[0]) // VERTEX_BYTES + 1
        xy = np.empty((2, room))
        path_starts = np.empty(room, np.int64)
        roles = np.empty(room, np.int8)
        shape_starts = np.empty(len(cells) + 1, np.int64)
        kinds = np.empty(len(cells), np.int8)
        flatten_wkb(data, offsets, xy, xy.view(np.int64), path_starts, roles, shape_starts, kinds)
        paths = shape_starts[-1]
        x, y = xy[:, : path_starts[paths]]
        return cls(x, y, path_starts[: paths + 1].copy(), roles[:paths].copy(), shape_starts, kinds)

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def dimensions(self) -> np.ndarray:
        """0 for points, 1 for lines and 2 for polygons; -1 for a collection or a missing shape."""
        return _DIMENSION_OF_KIND[self.kinds]

    @property
    def vertex_starts(self) -> np.ndarray:
        """Each shape's first vertex, and then the number of vertices."""
        return self.path_starts[self.shape_starts]

    @property
    def owners(self) -> np.ndarray:
        """The shape that each vertex belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.vertex_starts))

    @property
    def joined(self) -> np.ndarray:
        """Whether an edge runs from each vertex to the next."""
        joined = np.ones(len(self.x), bool)
        joined[self.path_starts[1:] - 1] = False
        return joined

    @property
    def measures(self) -> PlaneMeasures:
        """The shapes' bounds and sizes, which are measured once."""
        if not self._measured:
            table = np.empty((9, len(self)))
            senses = np.empty(len(self.roles), np.int8)
            measure_shapes(*self._arrays, table, senses)
            area, length, longest_edge = table[4:7]
            measures = PlaneMeasures(table[:4], area, length, longest_edge, table[7:], senses)
            self._measured.append(measures)
        return self._measured[0]

    def has_whole_paths(self) -> bool:
        """Whether every line has two vertices or more, and every ring is closed and has three."""
        # A role's number is also the fewest vertices that it needs, but for that of a hole.
        if (np.diff(self.path_starts) < np.minimum(self.roles, SHELL)).any():
            return False
        is_ring = self.roles >= SHELL
        firsts = self.path_starts[:-1][is_ring]
        lasts = self.path_starts[1:][is_ring] - 1
        return bool(((self.x[firsts] == self.x[lasts]) & (self.y[firsts] == self.y[lasts])).all())

    def plainly_valid(self) -> np.ndarray:
        """Mark the shapes that are valid beyond doubt, and are no collections."""
        proved = np.empty(len(self), bool)
        prove_valid(*self._arrays, np.empty((MOST_PROVED_VERTICES, 5)), proved)
        return proved & np.isfinite(self.measures.length) & (self.kinds != COLLECTION)

    def moved(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Put the vertices in other places.

        Parameters
        ----------
        x, y : numpy.ndarray
            The new place of each.

        Returns
        -------
        FlatShapes
            The same paths through those places.
        """
        return replace(self, x=np.ascontiguousarray(x), y=np.ascontiguousarray(y))

    def take(self, keep: np.ndarray) -> Self:
        """Keep some of the shapes.

        Parameters
        ----------
        keep : numpy.ndarray of bool
            True for each that stays.

        Returns
        -------
        FlatShapes
            Those shapes, in order. It is this very value if all stay.
        """
        return self if keep.all() else self._at(np.flatnonzero(keep))

    def patched(self, chosen: np.ndarray, others: "FlatShapes") -> Self:
        """Put other shapes in the place of some.

        Parameters
        ----------
        chosen : numpy.ndarray of bool
            True for each shape to replace.
        others : FlatShapes
            One for each of those, in order.

        Returns
        -------
        FlatShapes
            As many shapes as before.
        """
        both = type(self)(
            np.concatenate([self.x, others.x]),
            np.concatenate([self.y, others.y]),
            np.concatenate([self.path_starts[:-1], others.path_starts + len(self.x)]),
            np.concatenate([self.roles, others.roles]),
            np.concatenate([self.shape_starts[:-1], others.shape_starts + len(self.roles)]),
            np.concatenate([self.kinds, others.kinds]),
        )
        positions = np.arange(len(self))
        positions[chosen] = len(self) + np.arange(len(others))
        return both._at(positions)

    def redrawn(self, chosen: np.ndarray, draw: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Have GEOS change a few of the shapes.

        Parameters
        ----------
        chosen : numpy.ndarray of bool
            True for each shape that may need it.
        draw : callable
            Takes an array of those as shapely objects, and gives a new one. Where it gives back
            the same object, nothing changes.

        Returns
        -------
        FlatShapes
            As many shapes as before.
        """
        if not chosen.any():
            return self
        before = self.take(chosen).objects()
        after = draw(before)
        is_new = np.array([new is not old for new, old in zip(after, before, strict=True)])
        if not is_new.any():
            return self
        changed = chosen.copy()
        changed[chosen] = is_new
        return self.patched(changed, FlatShapes.of(after[is_new]))

    def densified(self, step: float) -> Self:
        """Divide long edges into equal parts.

        Parameters
        ----------
        step : float
            The greatest length that an edge may keep.

        Returns
        -------
        FlatShapes
            The same outlines, with more vertices.
        """
        if not (self.measures.longest_edge > step).any():
            return self
        joined = self.joined
        dx = np.diff(self.x, append=0) * joined
        dy = np.diff(self.y, append=0) * joined
        parts = np.ceil(np.hypot(dx, dy) / step).clip(1).astype(np.int64)
        source = np.repeat(np.arange(len(parts)), parts)
        shares = joined_ranges(np.zeros_like(parts), parts) / parts[source]
        x = self.x[source] + shares * dx[source]
        y = self.y[source] + shares * dy[source]
        return replace(self, x=x, y=y, path_starts=starts_of(parts)[self.path_starts])

    def objects(self) -> np.ndarray:
        """Make shapely objects, which is slow. A shape with no vertices gives None."""
        starts_part = self.roles != HOLE
        parts = self._parts()
        owner = np.repeat(np.arange(len(self)), np.diff(self.shape_starts))[starts_part]
        kinds = self.kinds[owner]
        shapes = np.full(len(self), None)
        shapes[owner[kinds <= POLYGON]] = parts[kinds <= POLYGON]
        for kind, gather in _GATHER_KIND.items():
            if (kinds == kind).any():
                gather(parts[kinds == kind], indices=owner[kinds == kind], out=shapes)
        return shapes

    def _parts(self) -> np.ndarray:
        """Make an object of each point, line and polygon."""
        xy = np.column_stack([self.x, self.y])
        vertex_counts = np.diff(self.path_starts)
        path = np.repeat(np.arange(len(self.roles)), vertex_counts)
        paths = np.full(len(self.roles), None)
        for is_of_sort, make in (
            (self.roles == POINT, shapely.points),
            (self.roles == LINE, shapely.linestrings),
            (self.roles >= SHELL, shapely.linearrings),
        ):
            if is_of_sort.any():
                chosen = slice(None) if is_of_sort.all() else np.repeat(is_of_sort, vertex_counts)
                with np.errstate(invalid="ignore"):
                    make(xy[chosen], indices=path[chosen], out=paths)
        starts_part = self.roles != HOLE
        parts = paths[starts_part]
        is_ring = self.roles >= SHELL
        if is_ring.any():
            part_of_path = starts_part.cumsum() - 1
            shapely.polygons(paths[is_ring], indices=part_of_path[is_ring], out=parts)
        return parts

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.x, self.y, self.path_starts, self.roles, self.shape_starts

    def _at(self, positions: np.ndarray) -> Self:
        """Gather the shapes at some positions."""
        path_counts = np.diff(self.shape_starts)[positions]
        paths = joined_ranges(self.shape_starts[positions], path_counts)
        vertex_counts = np.diff(self.path_starts)[paths]
        vertices = joined_ranges(self.path_starts[paths], vertex_counts)
        return type(self)(
            self.x[vertices],
            self.y[vertices],
            starts_of(vertex_counts),
            self.roles[paths],
            starts_of(path_counts),
            self.kinds[positions],
        )
