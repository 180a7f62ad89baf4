"""The share of each cell under polygons. Ground under several of them counts once."""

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
from dwellgrid.layers.vector.pieces import covering
from dwellgrid.layers.vector.reading import Reading
from dwellgrid.read.shapes import repair
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.when import When
from dwellgrid.zones.coverage import in_cells, rings_of

_PATCH = BLOCK // 4  # Polygons are united in squares of this many cells a side.


class CoverSpec(Vector):
    """The share of the cell under polygons."""

    family = "cover"
    cover: PathsByYear
    """Polygons."""


def cover(spec: CoverSpec, context: BuildContext, when: When) -> Field:
    reading = Reading.of(spec, context, when)
    index = reading.index("cover")
    if not index.path.exists():
        reading.require()
        _fill(index, reading)
    return Field(
        index.key, context.grid, "level", lambda tile: index.sums(tile).clip(max=1), context.store
    )


def _fill(index: Index, reading: Reading) -> None:
    """Unite each patch's polygons. Two that overlap may lie anywhere in the files, so a temporary file sorts them."""
    with closing(sqlite3.connect("")) as sorter, index.writer() as writer:
        sorter.execute("create table parts (col integer, row integer, wkb blob)")
        for features in reading.features():
            shapes = (
                np.empty(0, object)
                if features.points
                else repair(in_cells(features.geometry, reading.grid))
            )
            for patches, parts in _by_patch(shapes, reading.extent):
                rows = zip(*patches.T.tolist(), shapely.to_wkb(parts), strict=True)
                sorter.executemany("insert into parts values (?, ?, ?)", rows)
        if not sorter.total_changes:
            raise InputError(
                f"{reading.source.name} has no polygons on or near the zones, and `cover` needs them. "
                "For points and lines, use `density` or `distance`."
            )
        for _, patch in groupby(
            sorter.execute("select * from parts order by row, col, rowid"), lambda row: row[:2]
        ):
            united = shapely.get_parts(
                shapely.disjoint_subset_union_all(shapely.from_wkb([row[2] for row in patch]))
            )
            whole = np.array([shapely.multipolygons(united)])
            for pieces in covering(rings_of(whole), shapely.bounds(whole), reading.extent):
                writer.add(*pieces[:, 1:].T)


def _by_patch(shapes: np.ndarray, extent: Tile) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield polygons that each lie in one patch, with its column and row. Large ones are halved again and again."""
    corners = (
        np.array([extent.col, extent.row, extent.col + extent.width, extent.row + extent.height])
        / _PATCH
    )
    limits = np.tile(_outwards(corners[None]), (len(shapes), 1))
    while True:
        shapes, owner = shapely.get_parts(shapes, return_index=True)
        polygonal = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
        shapes, limits = shapes[polygonal], limits[owner[polygonal]]
        if not len(shapes):
            return
        boxes = _outwards(shapely.bounds(shapes) / _PATCH).clip(
            np.tile(limits[:, :2], 2), np.tile(limits[:, 2:], 2)
        )
        spans = boxes[:, 2:] - boxes[:, :2]
        single = (spans == 1).all(axis=1)
        yield boxes[single, :2], shapes[single]
        large = np.flatnonzero((spans.min(axis=1) > 0) & ~single)
        axis, each = spans[large].argmax(axis=1), np.arange(len(large))
        first, second = boxes[large], boxes[large]
        first[each, axis + 2] = second[each, axis] = boxes[large, axis] + spans[large, axis] // 2
        limits = np.concatenate([first, second])
        shapes = shapely.intersection(np.tile(shapes[large], 2), shapely.box(*(limits * _PATCH).T))


def _outwards(bounds: np.ndarray) -> np.ndarray:
    return np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])]).astype(np.int64)


COVER_FAMILY = Family(CoverSpec, cover, units="share of the cell")
