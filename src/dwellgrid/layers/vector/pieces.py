"""Cut features into the cells that they lie in.

Pieces are rows of (feature, row, first column, length of the run, share of the feature in each cell of the run).
"""

from collections.abc import Iterator

import numpy as np
import shapely

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.overlap import Rings, covered_runs
from dwellgrid.kernels.scatter import cut_segments
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.index import BLOCK, chunked, counted_from, gathered, grouped
from dwellgrid.read.features import Features
from dwellgrid.read.projection import length_m
from dwellgrid.zones.coverage import in_cells, rings_of

_LONGEST_CHORD_M = (
    1000  # On the globe, a straight segment this long strays from its line by centimetres.
)
_SPECK = 1e-9  # A feature with less length or area than this, in cells, is a point.


def pieces_of(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    """Yield the pieces within the extent. A feature's shares follow true length or area, and in all make 1."""
    if features.points:
        yield _points(np.arange(len(features)), *features.points, 1.0, grid, extent)
        return
    shapes = features.geometry
    dimensions = shapely.get_dimensions(shapes)
    lines = (dimensions == 1) & (shapely.length(shapes) > _SPECK * grid.dx)
    polygons = (dimensions == 2) & (shapely.area(shapes) > _SPECK * grid.dx * grid.dy)
    if len(rest := np.flatnonzero(~lines & ~polygons)):
        xy, owner = shapely.get_coordinates(shapes[rest], return_index=True)
        yield _points(rest[owner], xy[:, 0], xy[:, 1], 1 / np.bincount(owner)[owner], grid, extent)
    for chosen, cut in ((lines, _lines), (polygons, _polygons)):
        for pieces in cut(features.take(chosen), grid, extent) if chosen.any() else ():
            pieces[:, 0] = np.flatnonzero(chosen)[pieces[:, 0].astype(np.int64)]
            yield pieces


def _points(
    owner: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    share: np.ndarray | float,
    grid: Grid,
    extent: Tile,
) -> np.ndarray:
    rows, cols = grid.to_cells(x, y)
    top, left, height, width = extent
    inside = (rows >= top) & (rows < top + height) & (cols >= left) & (cols < left + width)
    pieces = np.stack(np.broadcast_arrays(owner, rows, cols, 1.0, share))
    return (pieces if inside.all() else pieces[:, inside]).T


def segments_of(shapes: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the shape, start and end of each segment of lines, short enough to be straight on the ground."""
    if grid.curved or _distorts_lengths(grid):
        shapes = shapely.segmentize(shapes, _LONGEST_CHORD_M / grid.unit_m)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    firsts = np.flatnonzero(part[1:] == part[:-1])
    return owner[part[firsts]], xy[firsts], xy[firsts + 1]


def _distorts_lengths(grid: Grid) -> bool:
    """Whether lengths on the plane are far from true. A world map that keeps areas still shears the ground."""
    return not grid.curved and (
        grid.stretched or grid.globe.rim is not None or len(grid.globe.lobes) > 1
    )


def _lines(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    owner, starts, ends = segments_of(features.geometry, grid)
    metres = np.linalg.norm(positions_m(grid, *starts.T) - positions_m(grid, *ends.T), axis=0)
    if _distorts_lengths(grid):
        on_ground_m = length_m(shapely.linestrings(np.stack([starts, ends], axis=1)), grid.crs)
        metres = np.where(np.isfinite(on_ground_m), on_ground_m, metres)
    shares = metres / np.bincount(owner, metres)[owner]
    starts, ends = (np.column_stack(grid.to_cells(*xy.T)) for xy in (starts, ends))
    low = np.array(extent[:2], np.float64)
    most = np.minimum(np.abs(ends - starts), extent.shape).sum(axis=1).astype(np.int64) + 6
    for part in chunked(most):
        cut = cut_segments(starts[part], ends[part], low, low + extent.shape, most[part].sum())
        segment = cut[:, 0].astype(np.int64) + part.start
        yield np.column_stack(
            [owner[segment], cut[:, 1:3], np.ones(len(cut)), cut[:, 3] * shares[segment]]
        )


def _polygons(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    shapes = in_cells(features.geometry, grid)
    rings, boxes = rings_of(shapes), shapely.bounds(shapes)
    row_m2 = 1e6 * grid.area_km2(extent._replace(width=1))[:, 0]

    def areas_m2() -> Iterator[np.ndarray]:
        if grid.stretched:
            yield from gathered(
                _cell_by_cell_m2(pieces, grid) for pieces in covering(rings, boxes, extent)
            )
            return
        for pieces in gathered(covering(rings, boxes, extent)):
            pieces[:, 4] *= row_m2[pieces[:, 1].astype(np.int64) - extent.row]
            yield pieces

    whole_m2 = shapely.area(shapes) * row_m2[0]
    if (
        grid.curved or grid.stretched
    ):  # Cells differ, so a polygon is measured in its own pieces, which add up to it.
        whole_m2 = np.zeros(len(shapes))
        for pieces in areas_m2():
            whole_m2 += np.bincount(
                pieces[:, 0].astype(np.int64), pieces[:, 3] * pieces[:, 4], len(shapes)
            )
        top, left, height, width = extent
        if (
            cut := (
                (boxes[:, :2] < (left, top)) | (boxes[:, 2:] > (left + width, top + height))
            ).any(axis=1)
        ).any():
            whole_m2[cut] = features.take(cut).area_m2
    for pieces in areas_m2():
        pieces[:, 4] /= whole_m2[pieces[:, 0].astype(np.int64)].clip(1e-30)
        yield pieces


def _cell_by_cell_m2(pieces: np.ndarray, grid: Grid) -> np.ndarray:
    """Split the runs of one block into single cells, and turn their shares of a cell into true areas."""
    if not len(pieces):
        return pieces
    lengths = pieces[:, 3].astype(np.int64)
    cells = np.repeat(pieces, lengths, axis=0)
    rows = cells[:, 1].astype(np.int64)
    cols = counted_from(pieces[:, 2].astype(np.int64), lengths)
    window = Tile(int(rows.min()), int(cols.min()), int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1)
    cells[:, 2] = cols
    cells[:, 3] = 1
    cells[:, 4] *= 1e6 * grid.area_km2(window)[rows - window.row, cols - window.col]
    return cells


def covering(rings: Rings, boxes: np.ndarray, extent: Tile) -> Iterator[np.ndarray]:
    """Yield pieces whose last column is the share of each cell that the polygon covers. `boxes` are bounds in cells."""
    low, high = (extent.col, extent.row), (extent.col + extent.width, extent.row + extent.height)
    boxes = np.nan_to_num(boxes)
    firsts = (boxes[:, :2].clip(low, high) // BLOCK).astype(np.int64)
    across, down = (np.ceil(boxes[:, 2:].clip(low, high) / BLOCK).astype(np.int64) - firsts).T
    polygon = np.repeat(np.arange(len(boxes)), across * down)
    rows, cols = np.divmod(
        counted_from(np.zeros(len(boxes), np.int64), across * down), across[polygon]
    )
    rows, cols = rows + firsts[polygon, 1], cols + firsts[polygon, 0]
    order, starts = grouped(rows * 2**31 + cols)
    for pairs in np.split(order, starts)[1:]:
        window = (
            Tile(int(rows[pairs[0]]) * BLOCK, int(cols[pairs[0]]) * BLOCK, BLOCK, BLOCK) & extent
        )
        if window.size:
            runs, shares = covered_runs(rings, polygon[pairs], window)
            row, col = np.divmod(runs[:, 1], window.width)
            yield np.column_stack(
                [polygon[pairs][runs[:, 0]], row + window.row, col + window.col, runs[:, 2], shares]
            )
