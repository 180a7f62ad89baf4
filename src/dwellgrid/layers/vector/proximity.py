"""The `distance` layer of a file: metres to the nearest feature, and zero inside a polygon.

Two files are prepared. An index marks the cells whose centres lie in a polygon. A file of segments
holds every point, line and outline within reach, in this order and as float64:

1. The segments, in compact groups of `GROUP`. Each is a start and an end, as `positions_m` gives.
2. A sphere around each group: its centre and its radius.
3. The number of spheres.
4. The store's seal.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.distance import GROUP, Targets
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.distance import distances_m, positions_m
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import Index, IndexWriter, in_chunks, joined_ranges
from dwellgrid.layers.vector.pieces import ROW, SHARE, covered_pieces, segments_of
from dwellgrid.layers.vector.reading import Reading, cell_sides_m
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.store import is_sealed, sealed
from dwellgrid.when import When
from dwellgrid.zones.zoning import in_cells, rings_of

# A file with nothing this near to the grid is for another place, or in another CRS.
FARTHEST_M = 3_000_000
_REACH_GROWTH = 4  # Each try reads the file again, so the search for a far feature widens fast.

_AXES = 3  # The coordinates of a position.
_SEGMENT_WORDS = 2 * _AXES
_SPHERE_WORDS = _AXES + 1


class FileDistanceSpec(Vector):
    """Metres to the nearest feature of a file."""

    family = "distance"
    distance: PathsByYear
    """Points, lines or polygons."""


def file_distance_layer(spec: FileDistanceSpec, context: BuildContext, when: When) -> Field:
    """Build a `distance` layer from a file of features.

    Parameters
    ----------
    spec : FileDistanceSpec
        The layer's definition.
    context : BuildContext
        The grid to build on, with its files and stores.
    when : When
        One of the layer's own dates.

    Returns
    -------
    Field
        Metres from each cell's centre to the nearest feature.
    """
    grid = context.grid
    reading = Reading.of(spec, context, when)
    key = reading.index("distance").key
    kept = context.cache.arrays(key, lambda: {"reach_m": np.array(_reach_m(reading))})
    inside, segments_path = _prepared(reading, float(kept["reach_m"]))

    def compute(tile: Tile) -> np.ndarray:
        is_inside = inside.sums(tile) > 0
        to_segments_m = distances_m(_mapped_targets(segments_path), grid, tile)
        return np.where(is_inside, 0, to_segments_m)

    return Field(key, grid, "level", compute, context.store)


def _reach_m(reading: Reading) -> float:
    """Find how far beyond the extent to read, so that no cell's nearest feature is missed."""
    grid = reading.grid
    extent_sides_m = cell_sides_m(grid, reading.extent).max(axis=0) * reading.extent.shape
    radius_m = math.hypot(*extent_sides_m) / 2
    reach_m = _reach_to_any_feature_m(reading, 2 * radius_m)

    # No cell is farther from the middle's nearest feature than the middle is, plus the radius.
    inside, segments_path = _prepared(reading, reach_m)
    middle = Tile(grid.height // 2, grid.width // 2, 1, 1)
    if inside.sums(middle).any():
        nearest_m = 0.0
    else:
        nearest_m = distances_m(_mapped_targets(segments_path), grid, middle).item()
    return max(reach_m, nearest_m + radius_m)


def _reach_to_any_feature_m(reading: Reading, reach_m: float) -> float:
    """Widen a reach until it holds a feature. The sea or the capital may be far from a town."""
    try:
        reading.widened(reach_m).require()
    except InputError as error:
        if error.problem.code == Code.SWAPPED_AXES:
            raise
        reading.widened(FARTHEST_M).require()
        while next(reading.widened(reach_m).features(), None) is None:
            reach_m *= _REACH_GROWTH
    return reach_m


def _prepared(reading: Reading, reach_m: float) -> tuple[Index, Path]:
    """Give the index of cells inside polygons and the file of segments, written if need be."""
    inside = reading.index(("inside", reach_m))
    segments_path = inside.path.with_name("segments")
    if inside.is_whole() and is_sealed(segments_path):
        return inside, segments_path

    def mark_and_segment(writer: IndexWriter) -> Iterator[np.ndarray]:
        """Serve both files from one pass over the features."""
        for features in reading.widened(reach_m).features():
            if not features.points:
                _mark_inside(features.geometry, reading.grid, reading.extent, writer)
            yield _segments_m(features, reading.grid)

    with inside.writer() as writer, sealed(segments_path) as file:
        _write_segments(mark_and_segment(writer), file)
    return inside, segments_path


def _write_segments(batches: Iterable[np.ndarray], file: IO[bytes]) -> None:
    spheres_by_chunk = []
    for chunk in in_chunks(batches):
        segments = _in_compact_groups(chunk)
        targets = Targets.of(segments[:, :_AXES], segments[:, _AXES:])
        file.write(segments.tobytes())
        spheres_by_chunk.append(np.column_stack([targets.centres, targets.radii]))
    spheres = np.concatenate(spheres_by_chunk)
    file.write(spheres.tobytes())
    file.write(np.float64(len(spheres)).tobytes())


def _mapped_targets(path: Path) -> Targets:
    """Map a file of segments into memory. Only the parts that are used are read."""
    words = np.asarray(np.memmap(path, np.float64, "r"))[:-1]  # The last word is the seal.
    spheres_start = len(words) - 1 - _SPHERE_WORDS * int(words[-1])
    segments = words[:spheres_start].reshape(-1, _SEGMENT_WORDS)
    spheres = words[spheres_start:-1].reshape(-1, _SPHERE_WORDS)
    return Targets(segments[:, :_AXES], segments[:, _AXES:], spheres[:, :_AXES], spheres[:, _AXES])


def _segments_m(features: Features, grid: Grid) -> np.ndarray:
    """Give rows of start and end, as `positions_m`. A point is a segment with no length."""
    if features.points:
        return np.tile(positions_m(grid, *features.points).T, 2)
    shapes = features.geometry
    dimensions = shapely.get_dimensions(shapes)
    outlines = shapely.boundary(shapes[dimensions == 2])
    lines = np.concatenate([shapes[dimensions == 1], outlines])
    points = shapely.get_coordinates(shapes[dimensions == 0])
    _, starts, ends = segments_of(lines, grid)
    starts_m = positions_m(grid, *np.concatenate([points, starts]).T)
    ends_m = positions_m(grid, *np.concatenate([points, ends]).T)
    return np.vstack([starts_m, ends_m]).T


def _in_compact_groups(segments: np.ndarray) -> np.ndarray:
    """Sort segments into strips along their longest axis, and each strip along the next longest."""
    spreads_m = np.ptp(segments[:, :_AXES], axis=0)
    _, across, along = np.argsort(spreads_m)
    strip_count = math.ceil(math.sqrt(len(segments) / GROUP))
    strips = np.array_split(np.argsort(segments[:, along]), strip_count)
    sorted_strips = []
    for number, strip in enumerate(strips):
        ordered = strip[np.argsort(segments[strip, across])]
        # Every other strip runs backwards, so that a group which spans two is still compact.
        sorted_strips.append(ordered[::-1] if number % 2 else ordered)
    order = np.concatenate(sorted_strips)
    # Repeats of the last segment fill the last group.
    return segments[np.pad(order, (0, -len(order) % GROUP), "edge")]


def _mark_inside(shapes: np.ndarray, grid: Grid, extent: Tile, writer: IndexWriter) -> None:
    """Add 1 to each cell whose centre lies in a polygon."""
    polygons = in_cells(shapes[shapely.get_dimensions(shapes) == 2], grid)
    shapely.prepare(polygons)
    for pieces in in_chunks(covered_pieces(rings_of(polygons), shapely.bounds(polygons), extent)):
        is_full = pieces[:, SHARE] == 1
        writer.add(*pieces[is_full, ROW:].T)

        # Only the cells that are partly covered need their centres tested.
        owner, run_rows, first_cols, lengths = pieces[~is_full, :SHARE].astype(np.int64).T
        polygon_of_cell = polygons[np.repeat(owner, lengths)]
        rows = np.repeat(run_rows, lengths)
        cols = joined_ranges(first_cols, lengths)
        is_inside = shapely.contains_xy(polygon_of_cell, cols + 0.5, rows + 0.5)
        writer.add(rows[is_inside], cols[is_inside], lengths=1, values=1)


FILE_DISTANCE_FAMILY = Family(FileDistanceSpec, file_distance_layer, units="m")
