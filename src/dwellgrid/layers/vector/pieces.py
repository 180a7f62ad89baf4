"""Cut features into the cells that they lie in.

A *piece* is a run of cells along a row, which each hold the same share of one feature. Pieces are
rows of (feature, row, first column, length of the run, share of the feature in each cell).
"""

from collections.abc import Iterator

import numpy as np
import shapely

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.overlap import Rings, covered_runs
from dwellgrid.kernels.scatter import cut_segments
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.index import (
    BLOCK,
    BLOCKS_PER_ROW,
    chunk_slices,
    in_chunks,
    joined_ranges,
    sort_into_groups,
)
from dwellgrid.read.features import Features
from dwellgrid.read.projection import length_m
from dwellgrid.zones.zoning import in_cells, rings_of

# The columns of an array of pieces. Those from `ROW` on are a run, as an index takes it.
FEATURE, ROW, COL, LENGTH, SHARE = range(5)

# On the globe, a straight segment this long strays from its line by centimetres.
_LONGEST_CHORD_M = 1000
_SPECK = 1e-9  # A feature with less length or area than this, in cells, is a point.
# A segment has about one piece for each row and column that it spans. This is room for its ends.
_SPARE_PIECES = 6
_LEAST_AREA_M2 = 1e-30  # It only guards against a division by zero.
_M2_PER_KM2 = 1e6


def pieces_of(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    """Cut points, lines and polygons into pieces.

    A feature's shares follow true length or area, and in all make 1. The points of a multipoint
    have equal shares.

    Parameters
    ----------
    features : Features
        A batch, in the grid's CRS.
    grid : Grid
        The cells to cut by.
    extent : Tile
        Pieces outside these cells are left out, and their shares with them.

    Yields
    ------
    numpy.ndarray
        Shape (pieces, 5): first those of points, then of lines, then of polygons.
    """
    if features.points:
        x, y = features.points
        yield _point_pieces(np.arange(len(features)), x, y, 1.0, grid, extent)
        return

    shapes = features.geometry
    dimensions = shapely.get_dimensions(shapes)
    is_line = (dimensions == 1) & (shapely.length(shapes) > _SPECK * grid.dx)
    is_polygon = (dimensions == 2) & (shapely.area(shapes) > _SPECK * grid.dx * grid.dy)

    points = np.flatnonzero(~is_line & ~is_polygon)
    if len(points):
        xy, owner = shapely.get_coordinates(shapes[points], return_index=True)
        shares = 1 / np.bincount(owner)[owner]
        yield _point_pieces(points[owner], xy[:, 0], xy[:, 1], shares, grid, extent)

    for chosen, cut in ((is_line, _line_pieces), (is_polygon, _polygon_pieces)):
        if not chosen.any():
            continue
        place_in_batch = np.flatnonzero(chosen)
        for pieces in cut(features.take(chosen), grid, extent):
            pieces[:, FEATURE] = place_in_batch[pieces[:, FEATURE].astype(np.int64)]
            yield pieces


def segments_of(shapes: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Break lines into segments that are short enough to be straight on the ground.

    Parameters
    ----------
    shapes : numpy.ndarray
        Shapely lines and multilines, in the grid's CRS.
    grid : Grid
        Tells how that CRS bends the ground.

    Returns
    -------
    owner : numpy.ndarray of int
        The position in `shapes` of each segment's line.
    starts, ends : numpy.ndarray
        Shape (segments, 2): x and y in the grid's CRS.
    """
    if grid.curved or _distorts_lengths(grid):
        shapes = shapely.segmentize(shapes, _LONGEST_CHORD_M / grid.unit_m)
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    xy, part_of_vertex = shapely.get_coordinates(parts, return_index=True)
    firsts = np.flatnonzero(part_of_vertex[1:] == part_of_vertex[:-1])
    owner = shape_of_part[part_of_vertex[firsts]]
    return owner, xy[firsts], xy[firsts + 1]


def covered_pieces(rings: Rings, boxes: np.ndarray, extent: Tile) -> Iterator[np.ndarray]:
    """Find how much of each cell each polygon covers.

    Parameters
    ----------
    rings : Rings
        The polygons, with coordinates in cells.
    boxes : numpy.ndarray
        Shape (polygons, 4): their bounds in cells, as (left, top, right, bottom).
    extent : Tile
        The cells to look at.

    Yields
    ------
    numpy.ndarray
        The pieces in one block of an index. Their last column is the share of the *cell* that is
        covered, and not the share of the polygon.
    """
    polygon, block_rows, block_cols = _blocks_under(boxes, extent)
    order, starts = sort_into_groups(block_rows * BLOCKS_PER_ROW + block_cols)
    for pairs in np.split(order, starts)[1:]:
        top = int(block_rows[pairs[0]]) * BLOCK
        left = int(block_cols[pairs[0]]) * BLOCK
        window = Tile(top, left, BLOCK, BLOCK) & extent
        if not window.size:
            continue
        in_block = polygon[pairs]
        runs, shares = covered_runs(rings, in_block, window)
        rows, cols = np.divmod(runs[:, 1], window.width)
        owner = in_block[runs[:, 0]]
        yield np.column_stack([owner, rows + window.row, cols + window.col, runs[:, 2], shares])


def _blocks_under(boxes: np.ndarray, extent: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each box with the blocks that it meets, as arrays of box, block row and block column."""
    low = (extent.col, extent.row)
    high = (extent.col + extent.width, extent.row + extent.height)
    boxes = np.nan_to_num(boxes)
    firsts = (boxes[:, :2].clip(low, high) // BLOCK).astype(np.int64)
    stops = np.ceil(boxes[:, 2:].clip(low, high) / BLOCK).astype(np.int64)
    across, down = (stops - firsts).T
    blocks_per_box = across * down
    box = np.repeat(np.arange(len(boxes)), blocks_per_box)
    place_in_box = joined_ranges(np.zeros(len(boxes), np.int64), blocks_per_box)
    rows, cols = np.divmod(place_in_box, across[box])
    return box, rows + firsts[box, 1], cols + firsts[box, 0]


def _point_pieces(
    owner: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray | float,
    grid: Grid,
    extent: Tile,
) -> np.ndarray:
    """Make a piece of each point within the extent, at its fractional row and column."""
    rows, cols = grid.to_cells(x, y)
    top, left, height, width = extent
    inside = (rows >= top) & (rows < top + height) & (cols >= left) & (cols < left + width)
    columns = np.stack(np.broadcast_arrays(owner, rows, cols, 1.0, shares))
    if not inside.all():
        columns = columns[:, inside]
    return columns.T


def _distorts_lengths(grid: Grid) -> bool:
    """Whether lengths on a flat grid's plane are far from true."""
    if grid.curved:
        return False
    # A world map that keeps areas still shears the ground.
    return grid.stretched or grid.globe.rim is not None or len(grid.globe.lobes) > 1


def _line_pieces(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    """Cut lines at the cells' edges. Each piece is placed at its middle."""
    owner, starts_xy, ends_xy = segments_of(features.geometry, grid)
    lengths_m = _segment_lengths_m(starts_xy, ends_xy, grid)
    share_of_line = lengths_m / np.bincount(owner, lengths_m)[owner]

    starts = np.column_stack(grid.to_cells(*starts_xy.T))
    ends = np.column_stack(grid.to_cells(*ends_xy.T))
    low = np.array([extent.row, extent.col], np.float64)
    high = low + extent.shape
    spans = np.minimum(np.abs(ends - starts), extent.shape)
    most_pieces = spans.sum(axis=1).astype(np.int64) + _SPARE_PIECES
    for chunk in chunk_slices(most_pieces):
        cut = cut_segments(starts[chunk], ends[chunk], low, high, most_pieces[chunk].sum())
        segment_in_chunk, rows, cols, share_of_segment = cut.T
        segment = segment_in_chunk.astype(np.int64) + chunk.start
        shares = share_of_segment * share_of_line[segment]
        yield np.column_stack([owner[segment], rows, cols, np.ones(len(cut)), shares])


def _segment_lengths_m(starts: np.ndarray, ends: np.ndarray, grid: Grid) -> np.ndarray:
    """Measure segments, on the ellipsoid if the grid's plane will not do."""
    steps_m = positions_m(grid, *starts.T) - positions_m(grid, *ends.T)
    straight_m = np.linalg.norm(steps_m, axis=0)
    if not _distorts_lengths(grid):
        return straight_m
    segments = shapely.linestrings(np.stack([starts, ends], axis=1))
    on_ground_m = length_m(segments, grid.crs)
    return np.where(np.isfinite(on_ground_m), on_ground_m, straight_m)


def _polygon_pieces(features: Features, grid: Grid, extent: Tile) -> Iterator[np.ndarray]:
    """Share polygons among cells by true area."""
    shapes = in_cells(features.geometry, grid)
    rings = rings_of(shapes)
    boxes = shapely.bounds(shapes)
    cell_m2_by_row = _M2_PER_KM2 * grid.area_km2(extent._replace(width=1))[:, 0]

    def pieces_in_m2() -> Iterator[np.ndarray]:
        """Yield pieces whose last column is the area that they cover of each cell."""
        blocks = covered_pieces(rings, boxes, extent)
        if grid.stretched:
            yield from in_chunks(_cell_by_cell_m2(pieces, grid) for pieces in blocks)
            return
        for pieces in in_chunks(blocks):
            pieces[:, SHARE] *= cell_m2_by_row[pieces[:, ROW].astype(np.int64) - extent.row]
            yield pieces

    if grid.curved or grid.stretched:
        # Cells differ, so a polygon is measured in its own pieces, which add up to it.
        whole_m2 = np.zeros(len(shapes))
        for pieces in pieces_in_m2():
            owner = pieces[:, FEATURE].astype(np.int64)
            whole_m2 += np.bincount(owner, pieces[:, LENGTH] * pieces[:, SHARE], len(shapes))
        lacks_pieces = _reaches_beyond(boxes, extent)
        if lacks_pieces.any():
            whole_m2[lacks_pieces] = features.take(lacks_pieces).area_m2
    else:
        whole_m2 = shapely.area(shapes) * cell_m2_by_row[0]

    for pieces in pieces_in_m2():
        owner = pieces[:, FEATURE].astype(np.int64)
        pieces[:, SHARE] /= whole_m2[owner].clip(_LEAST_AREA_M2)
        yield pieces


def _reaches_beyond(boxes: np.ndarray, extent: Tile) -> np.ndarray:
    """Tell which bounds, in cells, lie partly outside the extent."""
    top, left, height, width = extent
    starts_before = boxes[:, :2] < (left, top)
    ends_after = boxes[:, 2:] > (left + width, top + height)
    return np.asarray((starts_before | ends_after).any(axis=1))


def _cell_by_cell_m2(pieces: np.ndarray, grid: Grid) -> np.ndarray:
    """Split one block's runs into single cells, and turn their shares of a cell into true areas."""
    if not len(pieces):
        return pieces
    lengths = pieces[:, LENGTH].astype(np.int64)
    cells = np.repeat(pieces, lengths, axis=0)
    rows = cells[:, ROW].astype(np.int64)
    cols = joined_ranges(pieces[:, COL].astype(np.int64), lengths)
    window = Tile(int(rows.min()), int(cols.min()), int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1)
    cells[:, COL] = cols
    cells[:, LENGTH] = 1
    cells[:, SHARE] *= _M2_PER_KM2 * grid.area_km2(window)[rows - window.row, cols - window.col]
    return cells
