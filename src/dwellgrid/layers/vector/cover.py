"""The `cover` layer: the share of each cell under polygons.

Ground under several polygons counts once, so they are united first. That is done in *patches*,
which are squares of cells, so that a file of any size fits in memory.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.grid import Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import BLOCK, Index
from dwellgrid.layers.vector.pieces import ROW, covered_pieces
from dwellgrid.layers.vector.reading import Reading
from dwellgrid.read.shapes import repair
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.when import When
from dwellgrid.zones.zoning import in_cells, rings_of

_PATCH = BLOCK // 4  # Cells a side. It divides a block, so that each patch lies in just one.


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
    if not index.is_whole():
        reading.require()
        _fill(index, reading)

    def compute(tile: Tile) -> np.ndarray:
        return index.sums(tile).clip(max=1)

    return Field(index.key, context.grid, "level", compute, context.store)


def _fill(index: Index, reading: Reading) -> None:
    """Write the share of each cell that is covered."""
    # Two polygons that overlap may lie anywhere in the files, so a temporary database sorts them.
    with closing(sqlite3.connect("")) as sorter, index.writer() as writer:
        _store_parts(reading, sorter)
        if not sorter.total_changes:
            raise InputError(
                f"{reading.source.name} has no polygons on or near the zones, and `cover` needs "
                "them. For points and lines, use `density` or `distance`."
            )
        for united in _united_patches(sorter):
            for pieces in covered_pieces(rings_of(united), shapely.bounds(united), reading.extent):
                writer.add(*pieces[:, ROW:].T)


def _store_parts(reading: Reading, sorter: sqlite3.Connection) -> None:
    """Cut the polygons at the patches' edges, and store each part under its patch."""
    sorter.execute("create table parts (col integer, row integer, wkb blob)")
    for features in reading.features():
        if features.points:
            continue
        shapes = repair(in_cells(features.geometry, reading.grid))
        for patches, parts in _cut_into_patches(shapes, reading.extent):
            cols, rows = patches.T.tolist()
            records = zip(cols, rows, shapely.to_wkb(parts), strict=True)
            sorter.executemany("insert into parts values (?, ?, ?)", records)


def _united_patches(sorter: sqlite3.Connection) -> Iterator[np.ndarray]:
    """Yield the union of each patch's parts, as an array of one multipolygon."""
    records = sorter.execute("select * from parts order by row, col, rowid")
    for _, of_patch in groupby(records, key=lambda record: record[:2]):
        parts = shapely.from_wkb([wkb for _col, _row, wkb in of_patch])
        polygons = shapely.get_parts(shapely.disjoint_subset_union_all(parts))
        yield np.array([shapely.multipolygons(polygons)])


def _cut_into_patches(shapes: np.ndarray, extent: Tile) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield patches as (column, row), each with a polygon that lies wholly in it.

    Large polygons are halved again and again. Boxes here are (left, top, right, bottom) in patches,
    and a shape's limit is the box that it has been cut to so far.
    """
    top, left, height, width = extent
    extent_bounds = np.array([[left, top, left + width, top + height]])
    limits = np.tile(_in_whole_patches(extent_bounds), (len(shapes), 1))
    while True:
        shapes, owner = shapely.get_parts(shapes, return_index=True)
        is_polygon = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
        shapes = shapes[is_polygon]
        limits = limits[owner[is_polygon]]
        if not len(shapes):
            return

        lowest = np.tile(limits[:, :2], 2)
        highest = np.tile(limits[:, 2:], 2)
        boxes = _in_whole_patches(shapely.bounds(shapes)).clip(lowest, highest)
        spans = boxes[:, 2:] - boxes[:, :2]
        in_one_patch = (spans == 1).all(axis=1)
        yield boxes[in_one_patch, :2], shapes[in_one_patch]

        is_large = (spans.min(axis=1) > 0) & ~in_one_patch
        limits = _halves(boxes[is_large])
        cutters = shapely.box(*(limits * _PATCH).T)
        shapes = shapely.intersection(np.tile(shapes[is_large], 2), cutters)


def _in_whole_patches(bounds: np.ndarray) -> np.ndarray:
    """Turn bounds in cells into the boxes of patches that hold them."""
    patches = bounds / _PATCH
    return np.hstack([np.floor(patches[:, :2]), np.ceil(patches[:, 2:])]).astype(np.int64)


def _halves(boxes: np.ndarray) -> np.ndarray:
    """Cut each box across its longer side. All the first halves come before the second ones."""
    spans = boxes[:, 2:] - boxes[:, :2]
    box = np.arange(len(boxes))
    axis = spans.argmax(axis=1)
    middles = boxes[box, axis] + spans[box, axis] // 2
    first_halves = boxes.copy()
    first_halves[box, axis + 2] = middles
    second_halves = boxes.copy()
    second_halves[box, axis] = middles
    return np.concatenate([first_halves, second_halves])


COVER_FAMILY = Family(CoverSpec, polygon_cover_layer, units="share of the cell")
