"""Distance in metres to the nearest feature of a file: zero inside a polygon."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.distance import GROUP, Targets
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.distance import distances_m, positions_m
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import Index, Writer, counted_from, gathered
from dwellgrid.layers.vector.pieces import covering, segments_of
from dwellgrid.layers.vector.reading import Reading, cell_sides_m
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.store import is_sealed, sealed
from dwellgrid.when import When
from dwellgrid.zones.coverage import in_cells, rings_of

FARTHEST_M = (
    3_000_000  # A file with nothing this near to the grid is for another place, or in another CRS.
)


class FileDistanceSpec(Vector):
    """Metres to the nearest feature of a file."""

    family = "distance"
    distance: PathsByYear
    """Points, lines or polygons."""


def file_distance(spec: FileDistanceSpec, context: BuildContext, when: When) -> Field:
    grid, near = context.grid, Reading.of(spec, context, when)
    key = near.index("distance").key
    reach_m = float(
        context.cache.arrays(key, lambda: {"reach_m": np.array(_reach_m(near))})["reach_m"]
    )
    inside, path = _gathered(near, reach_m)

    def compute(tile: Tile) -> np.ndarray:
        return np.where(inside.sums(tile) > 0, 0, distances_m(_targets(path), grid, tile))

    return Field(key, grid, "level", compute, context.store)


def _reach_m(near: Reading) -> float:
    """Find how far beyond the extent to read, so that no cell's nearest feature is missed."""
    grid, extent = near.grid, near.extent
    radius_m = math.hypot(*cell_sides_m(grid, extent).max(axis=0) * extent.shape) / 2
    reach_m = 2 * radius_m
    try:
        near.widened(reach_m).require()
    except InputError as error:  # The sea or the capital may be far from a town.
        if error.problem.code == Code.SWAPPED_AXES:
            raise
        near.widened(FARTHEST_M).require()
        while next(near.widened(reach_m).features(), None) is None:
            reach_m *= 4
    inside, path = _gathered(near, reach_m)
    middle = Tile(grid.height // 2, grid.width // 2, 1, 1)
    nearest_m = 0 if inside.sums(middle).any() else distances_m(_targets(path), grid, middle).item()
    return max(reach_m, nearest_m + radius_m)


def _gathered(near: Reading, reach_m: float) -> tuple[Index, Path]:
    """Give the index of the cells whose centres are in a polygon, and the file of all segments within reach."""
    inside = near.index(("inside", reach_m))
    path = inside.path.with_name("segments")
    if not (inside.is_whole() and is_sealed(path)):
        with inside.writer() as writer, sealed(path) as file:

            def segments() -> Iterator[np.ndarray]:
                for features in near.widened(reach_m).features():
                    if not features.points:
                        _mark_inside(features.geometry, near.grid, near.extent, writer)
                    yield _segments_m(features, near.grid)

            spheres = []
            for chunk in gathered(segments()):
                packed = _packed(chunk)
                targets = Targets.of(packed[:, :3], packed[:, 3:])
                file.write(packed.tobytes())
                spheres.append(np.column_stack([targets.centres, targets.radii]))
            file.write(np.concatenate(spheres).tobytes())
            file.write(np.float64(sum(map(len, spheres))).tobytes())
    return inside, path


def _targets(path: Path) -> Targets:
    """Map the file: its segments, their groups' spheres, and the number of those. Only the parts used are read."""
    file = np.asarray(np.memmap(path, np.float64, "r"))[:-1]  # The last word is the seal.
    end = len(file) - 1 - 4 * int(file[-1])
    segments, spheres = file[:end].reshape(-1, 6), file[end:-1].reshape(-1, 4)
    return Targets(segments[:, :3], segments[:, 3:], spheres[:, :3], spheres[:, 3])


def _segments_m(features: Features, grid: Grid) -> np.ndarray:
    """Give rows of start and end, as `positions_m`. A point is a segment with no length."""
    if features.points:
        return np.tile(positions_m(grid, *features.points).T, 2)
    shapes = features.geometry
    dimensions = shapely.get_dimensions(shapes)
    lines = np.concatenate([shapes[dimensions == 1], shapely.boundary(shapes[dimensions == 2])])
    points = shapely.get_coordinates(shapes[dimensions == 0])
    _, *ends = segments_of(lines, grid)
    return np.vstack([positions_m(grid, *np.concatenate([points, xy]).T) for xy in ends]).T


def _packed(segments: np.ndarray) -> np.ndarray:
    """Sort segments into compact groups: in strips along one axis, then along another. Repeats fill the last groups."""
    across, along = np.argsort(np.ptp(segments[:, :3], axis=0))[1:]
    order = np.argsort(segments[:, along])
    strips = np.array_split(order, math.ceil(math.sqrt(len(order) / GROUP)))
    order = np.concatenate(
        [strip[np.argsort(segments[strip, across])][:: (-1) ** n] for n, strip in enumerate(strips)]
    )
    return segments[np.pad(order, (0, -len(order) % GROUP), "edge")]


def _mark_inside(shapes: np.ndarray, grid: Grid, extent: Tile, writer: Writer) -> None:
    polygons = in_cells(shapes[shapely.get_dimensions(shapes) == 2], grid)
    shapely.prepare(polygons)
    for pieces in gathered(covering(rings_of(polygons), shapely.bounds(polygons), extent)):
        full = pieces[:, 4] == 1
        writer.add(*pieces[full, 1:].T)
        polygon, rows, cols, lengths = pieces[~full, :4].astype(np.int64).T
        polygon, rows, cols = (
            np.repeat(polygon, lengths),
            np.repeat(rows, lengths),
            counted_from(cols, lengths),
        )
        held = shapely.contains_xy(polygons[polygon], cols + 0.5, rows + 0.5)
        writer.add(rows[held], cols[held], 1, 1)


FILE_DISTANCE_FAMILY = Family(FileDistanceSpec, file_distance, units="m")
