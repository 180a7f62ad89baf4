"""The `distance` layer of a file: metres to the nearest feature, and zero inside a polygon.

Three files are prepared. An index marks the cells whose centres lie in a polygon. Two trees, as
`kernels/distance.py` writes them, hold all that is within reach: one the points, and the other the
lines and outlines, in chains of a few vertices.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.distance import Targets, curve_places, write_tree
from dwellgrid.kernels.ranges import joined_ranges
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.distance import distances_m, positions_m
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import Index, PackedRuns, pack_long_runs
from dwellgrid.layers.vector.outlines import edges_by_row, flat_in_cells
from dwellgrid.layers.vector.pieces import straight_on_ground
from dwellgrid.layers.vector.reading import Reading, cell_sides_m, note_odd_features
from dwellgrid.layers.vector.sorter import Sorter
from dwellgrid.notes import Code
from dwellgrid.read.features import Features
from dwellgrid.read.flat import FlatShapes
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.store import is_sealed, sealed
from dwellgrid.when import When

# A file with nothing this near to the grid is for another place, or in another CRS.
FARTHEST_M = 3_000_000
_REACH_GROWTH = 4  # Each try reads the file again, so the search for a far feature widens fast.

_CHAIN_VERTICES = 5  # The commonest outline, a rectangle, is then one chain.
_TREES = (1, _CHAIN_VERTICES)  # Each is known by the vertices in its chains.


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
    inside = _prepared(reading, float(kept["reach_m"]))
    unplaced = int(context.cache.arrays(inside.key, dict)["unplaced"])
    note_odd_features(spec, context, reading, Counter(unplaced=unplaced))

    def compute(tile: Tile) -> np.ndarray:
        is_inside = inside.sums(tile) > 0
        to_outlines_m = distances_m(_mapped_trees(inside), grid, tile)
        return np.where(is_inside, 0, to_outlines_m)

    return Field(key, grid, "level", compute, context.store)


def _reach_m(reading: Reading) -> float:
    """Find how far beyond the extent to read, so that no cell's nearest feature is missed."""
    grid = reading.grid
    extent_sides_m = cell_sides_m(grid, reading.extent).max(axis=0) * reading.extent.shape
    radius_m = math.hypot(*extent_sides_m) / 2
    reach_m = _reach_to_any_feature_m(reading, 2 * radius_m)

    # No cell is farther from the middle's nearest feature than the middle is, plus the radius.
    inside = _prepared(reading, reach_m)
    middle = Tile(grid.height // 2, grid.width // 2, 1, 1)
    if inside.sums(middle).any():
        nearest_m = 0.0
    else:
        nearest_m = distances_m(_mapped_trees(inside), grid, middle).item()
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
            reach_m = min(_REACH_GROWTH * reach_m, FARTHEST_M)
    return reach_m


def _prepared(reading: Reading, reach_m: float) -> Index:
    """Give the index of cells inside polygons, with the trees beside it, written if need be."""
    inside = reading.index(("inside", reach_m))
    has_trees = all(is_sealed(_tree_path(inside, size)) for size in _TREES)
    if has_trees and inside.is_whole() and reading.cache.has_arrays(inside.key):
        return inside
    grid = reading.grid
    parts_of = partial(_parts_of, grid, reading.extent)
    unplaced: list[int] = []
    with ExitStack() as files:
        writer = files.enter_context(inside.writer())
        sorters = {
            size: files.enter_context(Sorter(inside.path.parent, 1 + 2 * size)) for size in _TREES
        }
        for part in reading.widened(reach_m).map(parts_of, unplaced=unplaced):
            if isinstance(part, PackedRuns):
                writer.add(part)
            else:
                sorters[part.shape[1] // 2].add(part)
        for size, sorter in sorters.items():
            with sealed(_tree_path(inside, size)) as file:
                write_tree(sorter.map(partial(_chains_m, grid), reading.workers), size, file)
    reading.cache.arrays(inside.key, lambda: {"unplaced": np.array(sum(unplaced))})
    return inside


def _tree_path(inside: Index, vertices: int) -> Path:
    return inside.path.with_name(f"chains_of_{vertices}")


def _mapped_trees(inside: Index) -> list[Targets]:
    """Map the trees into memory. Only the parts that are used are read."""
    files = [np.memmap(_tree_path(inside, size), np.float64, "r") for size in _TREES]
    return [Targets.of(np.asarray(words)[:-1]) for words in files]  # The last word is the seal.


def _parts_of(grid: Grid, extent: Tile, features: Features) -> Iterator[np.ndarray | PackedRuns]:
    """Give a batch's points and chains as `_sorted_chains`, and the cells inside its polygons."""
    shapes = features.shapes
    dimensions = shapes.dimensions
    if (dimensions == 0).any():
        points = shapes.take(dimensions == 0)
        yield _sorted_chains(points, np.arange(len(points.x))[:, None], grid)
    if (dimensions > 0).any():
        for outlines in _straight_outlines(shapes.take(dimensions > 0), grid):
            yield _sorted_chains(outlines, _chain_vertices(outlines), grid)
    if (dimensions == 2).any():
        yield from _cells_inside(flat_in_cells(shapes.take(dimensions == 2), grid), extent)


def _straight_outlines(shapes: FlatShapes, grid: Grid) -> Iterator[FlatShapes]:
    """Divide edges where distances follow the globe, for a few shapes at a time.

    On a plane an edge is straight already. It may also be far too long to divide, as where a conic
    projection draws the opposite pole.
    """
    if not grid.curved:
        yield shapes
        return
    for _, outlines in straight_on_ground(shapes, grid):
        yield outlines


def _chain_vertices(outlines: FlatShapes) -> np.ndarray:
    """Cut paths into chains, as rows of vertices. A short one repeats its last vertex."""
    edges_per_chain = _CHAIN_VERTICES - 1
    firsts = outlines.path_starts[:-1]
    lasts = outlines.path_starts[1:] - 1
    counts = (lasts - firsts + edges_per_chain - 1) // edges_per_chain
    path = np.repeat(np.arange(len(counts)), counts)
    starts = firsts[path] + edges_per_chain * joined_ranges(np.zeros_like(counts), counts)
    return np.minimum(starts[:, None] + np.arange(_CHAIN_VERTICES), lasts[path, None])


def _sorted_chains(shapes: FlatShapes, vertices: np.ndarray, grid: Grid) -> np.ndarray:
    """Make a record of each chain: its place on the curve, its every x, and its every y."""
    middles = vertices[:, vertices.shape[1] // 2]
    places = curve_places(*grid.to_cells(shapes.x[middles], shapes.y[middles]))
    order = np.argsort(places)
    vertices = vertices.take(order, axis=0)
    return np.column_stack([places[order], shapes.x[vertices], shapes.y[vertices]])


def _chains_m(grid: Grid, records: np.ndarray) -> list[np.ndarray]:
    """Turn a portion of records into positions, by (chain, vertex, axis)."""
    x, y = np.split(records[:, 1:], 2, axis=1)
    return [np.stack(list(positions_m(grid, x, y)), axis=-1)]


def _cells_inside(polygons: FlatShapes, extent: Tile) -> Iterator[PackedRuns]:
    """Add 1 to each cell whose centre lies in a polygon.

    A polygon's outline crosses the line through a row's centres an even number of times. From the
    west, each odd crossing starts a run and the next one ends it.
    """
    rows = polygons.y
    cols = polygons.x
    for row, start, end, owner in edges_by_row(polygons, extent, centres=True):
        along = (row + 0.5 - rows[start]) / (rows[end] - rows[start])
        crossings = cols[start] + along * (cols[end] - cols[start])
        next_cols = np.ceil(crossings - 0.5).clip(extent.col, extent.col + extent.width)
        order = np.lexsort((next_cols, row, owner))
        firsts = next_cols[order[::2]]
        lengths = next_cols[order[1::2]] - firsts
        is_run = lengths > 0
        ones = np.ones(np.count_nonzero(is_run))
        yield from pack_long_runs(row[order[::2]][is_run], firsts[is_run], lengths[is_run], ones)


FILE_DISTANCE_FAMILY = Family(FileDistanceSpec, file_distance_layer, units="m")
