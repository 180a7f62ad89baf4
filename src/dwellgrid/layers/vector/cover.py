"""The `cover` layer: the share of each cell under polygons.

Ground under several polygons counts once, and two that overlap may lie anywhere in the files. So
their edges are sorted on disk by the rows of cells that they enter, and united a row at a time.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Tile
from dwellgrid.kernels.union import EDGE_COLUMNS, EDGE_OWNER, united_runs
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import Index, PackedRuns, pack_long_runs, stable_order
from dwellgrid.layers.vector.outlines import edges_by_row, flat_in_cells
from dwellgrid.layers.vector.reading import Reading, note_odd_features
from dwellgrid.layers.vector.sorter import Sorter
from dwellgrid.read.features import Features
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.when import When


class CoverSpec(Vector):
    """The share of the cell under polygons."""

    family = "cover"
    cover: PathsByYear
    """Polygons."""


def polygon_cover_layer(spec: CoverSpec, context: BuildContext, when: When) -> Field:
    """Build a `cover` layer from a file of polygons.

    Parameters
    ----------
    spec : CoverSpec
        The layer's definition.
    context : BuildContext
        The grid to build on, with its files and stores.
    when : When
        One of the layer's own dates.

    Returns
    -------
    Field
        Shares from 0 to 1.
    """
    reading = Reading.of(spec, context, when)
    index = reading.index("cover")
    if not (index.is_whole() and context.cache.has_arrays(index.key)):
        reading.require()
        _fill(index, reading)
    unplaced = int(context.cache.arrays(index.key, dict)["unplaced"])
    note_odd_features(spec, context, reading, Counter(unplaced=unplaced))

    def compute(tile: Tile) -> np.ndarray:
        return index.sums(tile).clip(max=1)

    return Field(index.key, context.grid, "level", compute, context.store)


def _fill(index: Index, reading: Reading) -> None:
    """Write the share of each cell that is covered, and keep the number of rows with no place."""
    extent = reading.extent
    unplaced: list[int] = []

    def edges_of(features: Features) -> Iterator[np.ndarray]:
        if features.points:
            return
        shapes = features.shapes
        polygons = flat_in_cells(shapes.take(shapes.dimensions == 2), reading.grid)
        for edges in edges_by_row(polygons, extent, centres=False):
            order = stable_order(edges.row)
            row, start, end, owner = (column[order] for column in edges)
            ends = (polygons.y[start], polygons.x[start], polygons.y[end], polygons.x[end])
            yield np.column_stack([row, *ends, owner])

    def unite(edges: np.ndarray) -> Iterator[PackedRuns]:
        return pack_long_runs(*united_runs(edges, extent.col, extent.width).T)

    with Sorter(index.path.parent, EDGE_COLUMNS) as sorter, index.writer() as writer:
        numbered = 0
        for edges in reading.map(edges_of, unplaced=unplaced):
            # Each batch numbers its polygons from zero.
            edges[:, EDGE_OWNER] += numbered
            numbered = edges[:, EDGE_OWNER].max(initial=numbered) + 1
            sorter.add(edges)
        if not numbered:
            raise InputError(
                f"{reading.source.name} has no polygons on or near the zones, and `cover` needs "
                "them. For points and lines, use `density` or `distance`."
            )
        for runs in sorter.map(unite, reading.workers):
            writer.add(runs)
    reading.cache.arrays(index.key, lambda: {"unplaced": np.array(sum(unplaced))})


COVER_FAMILY = Family(CoverSpec, polygon_cover_layer, units="share of the cell")
