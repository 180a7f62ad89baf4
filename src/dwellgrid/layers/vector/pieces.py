"""Cut features into the cells that they lie in.

A *piece* is a run of cells along a row, which each hold the same share of one feature.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.overlap import runs_in_windows
from dwellgrid.kernels.ranges import joined_ranges
from dwellgrid.kernels.scatter import cut_segments
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.index import BLOCK, chunk_slices
from dwellgrid.layers.vector.outlines import flat_in_cells, flat_rings
from dwellgrid.read.features import Features
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.projection import area_m2, edge_lengths_m
from dwellgrid.stretch import scattered_area_factors

# On the globe, a straight segment this long strays from its line by centimetres.
_LONGEST_CHORD_M = 1000
_SPECK = 1e-9  # A feature with less length or area than this, in cells, is a point.
# First guesses at the pieces: for each cell of a line's length, and for each row and column of a
# polygon's window. Too small a one costs a second pass.
_PIECES_PER_CELL = 1.5
_RUNS_PER_SIDE = 4
_LEAST_AREA_M2 = 1e-30  # It only guards against a division by zero.


class CellPieces(NamedTuple):
    """Pieces, none of which crosses the edge of an index's block. Each field has a value for each.

    Attributes
    ----------
    feature : numpy.ndarray of int
        The feature's position in its batch.
    row, col : numpy.ndarray
        Where the run starts. They are fractional for a point, for the middle of a piece of line,
        and for a polygon that lies within one cell.
    length : numpy.ndarray of int
        The cells in the run.
    share : numpy.ndarray
        The share of the feature in each of them.
    """

    feature: np.ndarray
    row: np.ndarray
    col: np.ndarray
    length: np.ndarray
    share: np.ndarray


def pieces_of(
    features: Features, grid: Grid, extent: Tile, *, by_edge: bool = False
) -> Iterator[CellPieces]:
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
    by_edge : bool
        Whether each edge of a line has pieces of its own, for a caller that needs their places
        within the cells. Otherwise a line has one piece each time that it passes through a cell.

    Yields
    ------
    CellPieces
        First those of points, then of lines, then of polygons.
    """
    for pieces in _pieces_of_places(features, grid, extent, by_edge=by_edge):
        if features.wholes:
            yield pieces._replace(share=pieces.share * features.wholes.kept[pieces.feature])
        else:
            yield pieces


def _pieces_of_places(
    features: Features, grid: Grid, extent: Tile, *, by_edge: bool
) -> Iterator[CellPieces]:
    """Cut features into shares of the places that they have here, which may not be all of them."""
    if features.points:
        x, y = features.points
        yield _point_pieces(np.arange(len(x)), x, y, np.ones(len(x)), grid, extent)
        return

    shapes = features.shapes
    is_line = (shapes.dimensions == 1) & (shapes.measures.length > _SPECK * grid.dx)
    is_polygon = (shapes.dimensions == 2) & (shapes.measures.area > _SPECK * grid.dx * grid.dy)

    is_point = ~is_line & ~is_polygon
    if is_point.any():
        points = shapes.take(is_point)
        owner = np.flatnonzero(is_point)[points.owners]
        shares = 1 / np.bincount(owner)[owner]
        yield _point_pieces(owner, points.x, points.y, shares, grid, extent)

    # Most houses lie in a single cell, and need no cutting.
    is_whole = is_polygon & _within_one_cell(shapes.measures.boxes, grid)
    if is_whole.any():
        owner = np.flatnonzero(is_whole)
        west, _, _, north = (side[owner] for side in shapes.measures.boxes)
        yield _point_pieces(owner, west, north, np.ones(len(owner)), grid, extent)

    is_cut = is_polygon & ~is_whole
    cut_lines = partial(_line_pieces, by_edge=by_edge)
    wholes = features.wholes
    kept_m2 = (wholes.area_m2 * wholes.kept)[is_cut] if wholes else None
    cut_polygons = partial(_polygon_pieces, kept_m2=kept_m2)
    for chosen, cut in ((is_line, cut_lines), (is_cut, cut_polygons)):
        if not chosen.any():
            continue
        place_in_batch = np.flatnonzero(chosen)
        for pieces in cut(shapes.take(chosen), grid, extent):
            yield pieces._replace(feature=place_in_batch[pieces.feature])


def straight_on_ground(shapes: FlatShapes, grid: Grid) -> Iterator[tuple[int, FlatShapes]]:
    """Divide edges until they are short enough to be straight on the ground.

    A long edge gains thousands of vertices, so this is done for a few shapes at a time.

    Parameters
    ----------
    shapes : FlatShapes
        Shapes in the grid's CRS.
    grid : Grid
        Tells how that CRS bends the ground.

    Yields
    ------
    first : int
        The position of the first of some shapes that follow each other.
    outlines : FlatShapes
        Those shapes, with the same outlines.
    """
    if not (grid.curved or _distorts_lengths(grid)):
        yield 0, shapes
        return
    step = _LONGEST_CHORD_M / grid.unit_m
    chord_counts = (shapes.measures.length / step).astype(np.int64)
    for chunk in chunk_slices(chord_counts):
        is_chosen = np.zeros(len(shapes), bool)
        is_chosen[chunk] = True
        yield chunk.start, shapes.take(is_chosen).densified(step)


def _point_pieces(
    owner: np.ndarray, x: np.ndarray, y: np.ndarray, shares: np.ndarray, grid: Grid, extent: Tile
) -> CellPieces:
    """Make a piece of each point within the extent, at its fractional row and column."""
    rows, cols = grid.to_cells(x, y)
    top, left, height, width = extent
    inside = (rows >= top) & (rows < top + height) & (cols >= left) & (cols < left + width)
    pieces = CellPieces(owner, rows, cols, np.ones(len(owner), np.int64), shares)
    return pieces if inside.all() else CellPieces._make(field[inside] for field in pieces)


def _within_one_cell(boxes: np.ndarray, grid: Grid) -> np.ndarray:
    """Tell which bounds have their opposite corners in the same cell."""
    west, south, east, north = boxes
    top, left = map(np.floor, grid.to_cells(west, north))
    bottom, right = map(np.floor, grid.to_cells(east, south))
    return (top == bottom) & (left == right)


def _distorts_lengths(grid: Grid) -> bool:
    """Whether lengths on a flat grid's plane are far from true."""
    if grid.curved:
        return False
    # A world map that keeps areas still shears the ground.
    return grid.stretched or grid.globe.is_world_map


def _line_pieces(
    shapes: FlatShapes, grid: Grid, extent: Tile, *, by_edge: bool
) -> Iterator[CellPieces]:
    """Share lines among cells by true length."""
    for first, lines in straight_on_ground(shapes, grid):
        for pieces in _straight_pieces(lines, grid, extent, by_edge=by_edge):
            yield pieces._replace(feature=first + pieces.feature)


def _straight_pieces(
    lines: FlatShapes, grid: Grid, extent: Tile, *, by_edge: bool
) -> Iterator[CellPieces]:
    """Cut lines at the cells' edges. Each piece is placed at its middle."""
    owner = lines.owners
    starts = lines.vertex_starts
    lengths = _segment_lengths(lines, grid)
    share_of_line = lengths / np.add.reduceat(lengths, starts[:-1])[owner]
    rows, cols = grid.to_cells(lines.x, lines.y)
    # The kernel joins pieces that have the same label: that of their edge, or of its line's first.
    labels = np.arange(len(owner)) if by_edge else starts.take(owner)

    top, left, height, width = map(int, extent)
    segment_counts = np.diff(starts)
    length_cells = lines.measures.length / min(grid.dx, grid.dy)
    crossings = np.minimum(_PIECES_PER_CELL * length_cells, segment_counts * (height + width))
    guesses = segment_counts + crossings.astype(np.int64)
    for chunk in chunk_slices(guesses):
        vertices = slice(starts[chunk.start], starts[chunk.stop])
        in_chunk = (rows[vertices], cols[vertices], share_of_line[vertices], labels[vertices])
        count = guesses[chunk].sum()
        room = -1
        while count > room:
            room = count
            label = np.empty(room, np.int64)
            cut = np.empty((3, room))
            count = cut_segments(*in_chunk, (top, left, height, width), label, cut)
        middle_rows, middle_cols, shares = cut[:, :count]
        line = owner.take(label[:count])
        yield CellPieces(line, middle_rows, middle_cols, np.ones(count, np.int64), shares)


def _segment_lengths(lines: FlatShapes, grid: Grid) -> np.ndarray:
    """Measure from each vertex to the next in any unit, on the ellipsoid if a plane will not do."""
    axes = positions_m(grid, lines.x, lines.y) if grid.curved else (lines.x, lines.y)
    straight = np.zeros(len(lines.x))
    for axis in axes:
        straight[:-1] += np.diff(axis) ** 2
    straight = np.sqrt(straight) * lines.joined
    if not _distorts_lengths(grid):
        return straight
    on_ground_m = edge_lengths_m(lines, grid.crs)
    # An edge may lie off the map, or be too short for its ends to differ on the ground.
    is_measured = np.isfinite(on_ground_m) & (on_ground_m > 0)
    return np.where(is_measured, on_ground_m, straight * grid.unit_m)


def _polygon_pieces(
    shapes: FlatShapes, grid: Grid, extent: Tile, *, kept_m2: np.ndarray | None
) -> Iterator[CellPieces]:
    """Share polygons among cells by true area. `kept_m2` has that of any cut one, or else NaN."""
    polygons = flat_in_cells(shapes, grid)
    polygon, windows = _windows_under(polygons.measures.boxes, extent)
    guesses = np.minimum(windows[:, 2] * windows[:, 3], _RUNS_PER_SIDE * windows[:, 2:].sum(axis=1))
    chunks = chunk_slices(guesses)
    rings = flat_rings(polygons)

    def covered() -> Iterator[CellPieces]:
        """Yield pieces whose share is that of the *cell* which is covered."""
        for chunk in chunks:
            room = guesses[chunk].sum()
            runs, shares = runs_in_windows(rings, polygon[chunk], windows[chunk], room)
            pair, flat, lengths = runs.T
            tops, lefts, _, widths = windows[chunk].take(pair, axis=0).T
            rows, cols = np.divmod(flat, widths)
            yield CellPieces(polygon[chunk][pair], rows + tops, cols + lefts, lengths, shares)

    sized: Iterable[CellPieces]
    if grid.curved or grid.stretched:
        # Cells differ, so a polygon is measured in its own pieces, which add up to it. A few pieces
        # are kept meanwhile, and many are cut a second time.
        kept = list(_in_m2(covered(), grid, extent)) if _are_few(windows) else None
        whole = np.zeros(len(polygons))
        for pieces in kept or _in_m2(covered(), grid, extent):
            whole += np.bincount(pieces.feature, pieces.length * pieces.share, len(polygons))
        lacks_pieces = _reaches_beyond(polygons.measures.boxes, extent)
        if lacks_pieces.any():
            whole[lacks_pieces] = area_m2(shapes.take(lacks_pieces), grid.crs)
        if kept_m2 is not None:
            # From a plane, an outline that holds both poles cannot be measured.
            whole = np.where(np.isnan(kept_m2), whole, kept_m2)
        sized = kept or _in_m2(covered(), grid, extent)
    else:
        whole = polygons.measures.area
        sized = covered()
    whole = whole.clip(_LEAST_AREA_M2)
    for pieces in sized:
        yield pieces._replace(share=pieces.share / whole[pieces.feature])


def _windows_under(boxes: np.ndarray, extent: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Cut the cells under each box at the edges of blocks. Give each window's box, and windows."""
    low = np.array([[extent.col], [extent.row]])
    high = low + np.array([[extent.width], [extent.height]])
    firsts = np.floor(boxes[:2]).clip(low, high).astype(np.int64)
    stops = np.ceil(boxes[2:]).clip(low, high).astype(np.int64)
    first_blocks = firsts // BLOCK
    across, down = np.where(stops > firsts, (stops - 1) // BLOCK - first_blocks + 1, 0)
    counts = across * down
    box = np.repeat(np.arange(len(counts)), counts)
    block_rows, block_cols = np.divmod(joined_ranges(np.zeros_like(counts), counts), across[box])
    corners = BLOCK * (first_blocks.take(box, axis=1) + np.array([block_cols, block_rows]))
    lefts, tops = np.maximum(firsts.take(box, axis=1), corners)
    rights, bottoms = np.minimum(stops.take(box, axis=1), corners + BLOCK)
    return box, np.column_stack([tops, lefts, bottoms - tops, rights - lefts])


def _are_few(windows: np.ndarray) -> bool:
    """Whether a piece for every cell of the windows would fit in one chunk."""
    return len(chunk_slices(windows[:, 2] * windows[:, 3])) <= 1


def _reaches_beyond(boxes: np.ndarray, extent: Tile) -> np.ndarray:
    """Tell which bounds, in cells, lie partly outside the extent."""
    top, left, height, width = extent
    lefts, tops, rights, bottoms = boxes
    return (lefts < left) | (tops < top) | (rights > left + width) | (bottoms > top + height)


def _in_m2(covered: Iterable[CellPieces], grid: Grid, extent: Tile) -> Iterator[CellPieces]:
    """Turn shares of a cell into true areas. Where cells differ along a row, split the runs."""
    widths_m, heights_m = grid.cell_size_m(extent._replace(width=1))
    cell_m2_by_row = (widths_m * heights_m)[:, 0]
    for pieces in covered:
        areas_m2 = pieces.share * cell_m2_by_row[pieces.row - extent.row]
        if not grid.stretched:
            yield pieces._replace(share=areas_m2)
            continue
        for chunk in chunk_slices(pieces.length):
            run = np.repeat(np.arange(chunk.start, chunk.stop), pieces.length[chunk])
            rows = pieces.row[run]
            cols = joined_ranges(pieces.col[chunk], pieces.length[chunk])
            x, y = grid.to_xy(rows + 0.5, cols + 0.5)
            factors = scattered_area_factors(grid.globe, x, y, grid.dx, grid.dy, grid.unit_m)
            lengths = np.ones(len(run), np.int64)
            yield CellPieces(pieces.feature[run], rows, cols, lengths, areas_m2[run] * factors)
