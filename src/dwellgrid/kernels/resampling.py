"""Resample pixels to cells by their exact overlaps.

*Pixels* belong to the raster that is read, and *cells* to the grid. Neighbouring cells share their
corners, so every pixel is shared out exactly once, however the cells are tiled.

A cell is a quadrilateral, whose corners are given in fractional pixel rows and columns. Its *box*
is the pixels around it. Within one row of pixels, its area west of a line ``x`` is a sum over the
pieces of its four edges that lie in that row. A piece that descends by ``d`` between the columns
``w`` and ``e`` adds the integral of ``max(x - column, 0)`` along its descent, which is::

    d * (clip(x, w, e) - w) ** 2 / (2 * (e - w)) + d * max(x - e, 0)

That takes no branch, so a batch of cells goes through it together, in vector instructions. Loops
over a batch repeat its greatest size in their range, from which the compiler makes faster code.
"""

import math
from typing import Any

import numpy as np

from dwellgrid.compiling import kernel, kernel_part

# What a cell can keep of the pixels that it overlaps.
SUM, MEAN, MAJORITY = range(3)

# A rounding error along a shared edge must not leak a neighbour's value, so an overlap counts only
# above this share of the cell or of the pixel, whichever is smaller. Nor may it decide a vote.
_LEAST_OVERLAP = 1e-8
# An edge that moves by fewer pixels along an axis has no slope that is worth dividing by.
_LEAST_MOVE = 1e-30
# The room for classes in one cell's vote, far more than a legend has. Any after these get no votes.
_MOST_CLASSES = 1024
# The cells taken at once: few enough for all that is known of them to stay in the fastest cache.
_BATCH_CELLS = 64
_EDGES = 4

_BOX = np.dtype(
    [
        ("cell_row", "i4"),
        ("cell_col", "i4"),
        ("north", "i4"),  # The raster's row and column of the first pixel.
        ("west", "i4"),
        ("height", "i4"),
        ("width", "i4"),
        ("first_pixel", "i8"),  # Its flat index in the window.
        ("least_share", "f8"),  # A smaller share of a pixel is a rounding error.
    ]
)

# A batch is one record, since the compiler can then see that its arrays do not overlap.
_Batch = Any
_BY_CELL = (_BATCH_CELLS,)
_BY_EDGE = (_EDGES, _BATCH_CELLS)
_BATCH = np.dtype(
    [
        ("first_pixel", "u8", _BY_CELL),  # These four are as in the cell's box.
        ("height", "i8", _BY_CELL),
        ("width", "i8", _BY_CELL),
        ("least_share", "f8", _BY_CELL),
        # The corners, measured from that of the box. The last repeats the first.
        ("row", "f8", (_EDGES + 1, _BATCH_CELLS)),
        ("col", "f8", (_EDGES + 1, _BATCH_CELLS)),
        ("slope", "f8", _BY_EDGE),  # An edge's columns for each row.
        ("bend", "f8", _BY_EDGE),  # The d / (2 (e - w)) of all its pieces.
        ("descent", "f8", _BY_EDGE),  # The d, w and e of its piece in the present row of pixels.
        ("west", "f8", _BY_EDGE),
        ("east", "f8", _BY_EDGE),
        ("area_west", "f8", _BY_CELL),  # The cell's area in that row, up to the present line.
        ("share", "f8", _BY_CELL),  # Its share of the pixel before that line.
        ("value", "f8", _BY_CELL),  # That pixel's value.
        ("total", "f8", _BY_CELL),  # The sums so far of share times value, and of share.
        ("known", "f8", _BY_CELL),
        ("classes_seen", "i8", _BY_CELL),  # The number of its votes, and the last one added to.
        ("latest_vote", "i8", _BY_CELL),
        ("latest_class", "f8", _BY_CELL),  # That vote's class, and its share as it now stands.
        ("latest_share", "f8", _BY_CELL),
        ("is_turning", "i8", _BY_CELL),  # Whether the present pixel is of another class.
        ("turning", "u8", _BY_CELL),  # The cells for which it is.
    ]
)
_VOTE = np.dtype([("value", "f8"), ("share", "f8")])


def by_overlap(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray, keep: int
) -> np.ndarray:
    """Resample the known pixels by their exact overlap with each cell.

    Let ``s`` be the share of a pixel that lies in the cell, and ``v`` its value. `SUM` keeps
    ``sum(s v)``, `MEAN` keeps ``sum(s v) / sum(s)``, and `MAJORITY` the ``v`` with most ``s``.

    Parameters
    ----------
    pixels : numpy.ndarray
        A window of the raster, with NaN where it is unknown. All beyond it is unknown too.
    top, left : int
        The raster's row and column of the window's first pixel.
    rows, cols : numpy.ndarray
        Where the cells' corners lie on the raster, both as (height + 1, width + 1).
    keep : int
        `SUM`, `MEAN` or `MAJORITY`.

    Returns
    -------
    numpy.ndarray
        The cells, as (height, width) float32. One that overlaps no known pixel is NaN.
    """
    cells, _ = _resample(pixels, top, left, rows, cols, keep, np.empty(0, np.float32))
    return cells


def class_shares(
    pixels: np.ndarray, top: int, left: int, rows: np.ndarray, cols: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Measure the share of each cell's known ground that each of some classes has.

    Parameters
    ----------
    pixels : numpy.ndarray
        A window of a raster of codes, with NaN where it is unknown.
    top, left : int
        The raster's row and column of the window's first pixel.
    rows, cols : numpy.ndarray
        Where the cells' corners lie on the raster, both as (height + 1, width + 1).
    classes : numpy.ndarray
        The codes, as float32.

    Returns
    -------
    numpy.ndarray
        float32 as (classes, height, width). Each is, to the bit, the `MEAN` of pixels that are 1 in
        that class and 0 in the others.
    """
    majority, shares = _resample(pixels, top, left, rows, cols, MAJORITY, classes)
    np.copyto(shares, np.nan, where=np.isnan(majority))
    return shares


def _resample(
    pixels: np.ndarray,
    top: int,
    left: int,
    rows: np.ndarray,
    cols: np.ndarray,
    keep: int,
    classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the cells, and in a vote also the shares of some classes."""
    shape = (rows.shape[0] - 1, rows.shape[1] - 1)
    cells = np.full(math.prod(shape), np.nan, np.float32)
    flat_pixels = pixels.ravel()
    boxes = np.empty(len(cells), _BOX)
    count = _find_boxes(flat_pixels, (top, left, *pixels.shape), rows, cols, keep, cells, boxes)
    # A cell that needs no measuring is all of one class.
    shares = (cells == classes[:, None]).astype(np.float32)

    # The odd length keeps the cells' first votes from contending for one place in the cache.
    votes = np.empty((_BATCH_CELLS, _MOST_CLASSES + 5), _VOTE)
    room = (np.empty(1, _BATCH), votes)
    results = (cells, classes, shares)
    _measure(flat_pixels, pixels.shape[1], rows, cols, keep, boxes[:count], *room, *results)
    return cells.reshape(shape), shares.reshape(len(classes), *shape)


@kernel
def _find_boxes(
    pixels: np.ndarray,
    window: tuple[int, int, int, int],
    rows: np.ndarray,
    cols: np.ndarray,
    keep: int,
    cells: np.ndarray,
    boxes: np.ndarray,
) -> int:
    """Fill in the cells that need no measuring, and list and count the boxes of the others."""
    top, left, window_height, window_width = window
    count = 0
    cells_across = rows.shape[1] - 1
    for i in range(rows.shape[0] - 1):
        for j in range(cells_across):
            r0, r1, r2, r3 = _corners(rows, i, j)
            c0, c1, c2, c3 = _corners(cols, i, j)
            # The cell's area, in pixels, is half the cross product of its diagonals.
            area = abs(((r2 - r0) * (c3 - c1) - (r3 - r1) * (c2 - c0)) / 2)
            if not math.isfinite(area):
                continue

            # Find the box of pixels around the cell, and clip it to the window.
            north = math.floor(min(min(r0, r1), min(r2, r3)))
            south = math.ceil(max(max(r0, r1), max(r2, r3)))
            west = math.floor(min(min(c0, c1), min(c2, c3)))
            east = math.ceil(max(max(c0, c1), max(c2, c3)))
            box_pixels = (south - north) * (east - west)
            north = max(north, top)
            west = max(west, left)
            height = min(south, top + window_height) - north
            width = min(east, left + window_width) - west
            if height <= 0 or width <= 0:
                continue
            first_pixel = (north - top) * window_width + west - left
            first = pixels[np.uint64(first_pixel)]
            if box_pixels == 1:
                cells[i * cells_across + j] = first * (area if keep == SUM else 1.0)
                continue

            # Most of the world has nothing built on it, and classes come in patches. Where the
            # pixels agree, no overlap need be measured, unless to take a part of an amount.
            is_inside = area > 0 and height * width == box_pixels
            is_plain = is_inside and (keep != SUM or first == 0 or first != first)
            if is_plain and _are_alike(pixels, window_width, first_pixel, height, width):
                cells[i * cells_across + j] = first
                continue

            box = boxes[np.uint64(count)]
            box.cell_row = i
            box.cell_col = j
            box.north = north
            box.west = west
            box.height = height
            box.width = width
            box.first_pixel = first_pixel
            box.least_share = _LEAST_OVERLAP * min(area, 1.0)
            count += 1
    return count


@kernel_part
def _corners(places: np.ndarray, i: int, j: int) -> tuple[float, float, float, float]:
    """Give one coordinate of a cell's corners, which run anticlockwise from the upper left."""
    return places[i, j], places[i + 1, j], places[i + 1, j + 1], places[i, j + 1]


@kernel_part
def _are_alike(pixels: np.ndarray, across: int, first_pixel: int, height: int, width: int) -> bool:
    """Say whether a box of pixels holds one value throughout, or is unknown throughout."""
    first = pixels[np.uint64(first_pixel)]
    for row in range(height):
        for col in range(width):
            value = pixels[np.uint64(first_pixel + row * across + col)]
            if value != first and (value == value or first == first):
                return False
    return True


@kernel
def _measure(
    pixels: np.ndarray,
    across: int,
    rows: np.ndarray,
    cols: np.ndarray,
    keep: int,
    all_boxes: np.ndarray,
    room: np.ndarray,
    votes: np.ndarray,
    cells: np.ndarray,
    classes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Take one batch of cells after another over all the pixels of their boxes."""
    batch = room[0]
    for start in range(0, len(all_boxes), _BATCH_CELLS):
        boxes = all_boxes[start : start + _BATCH_CELLS]
        count = len(boxes)
        most_rows, most_cols = _load(batch, boxes, rows, cols)
        _find_slopes(batch, count)
        for row in range(most_rows):
            _cut_pieces(batch, count, float(row))
            for line in range(most_cols + 1):
                _advance(batch, count, float(line))
                if line > 0:
                    _add_pixel(batch, count, pixels, across, row, line - 1)
                    if keep == MAJORITY:
                        _vote(batch, count, votes)

        for k in range(count):
            cell = boxes[k].cell_row * (rows.shape[1] - 1) + boxes[k].cell_col
            if batch.known[k] > 0:
                if keep == SUM:
                    cells[cell] = batch.total[k]
                elif keep == MEAN:
                    cells[cell] = batch.total[k] / batch.known[k]
                else:
                    votes[k, batch.latest_vote[k]].share = batch.latest_share[k]
                    cells[cell] = _winner(votes[k], batch.classes_seen[k], batch.least_share[k])
                    for vote in range(batch.classes_seen[k]):
                        for index in range(len(classes)):
                            if classes[index] == votes[k, vote].value:
                                shares[index, cell] = votes[k, vote].share / batch.known[k]


@kernel_part
def _load(batch: _Batch, boxes: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> tuple[int, int]:
    """Start a batch with some cells, and give the greatest height and width of their boxes."""
    most_rows = 0
    most_cols = 0
    for k in range(len(boxes)):
        box = boxes[k]
        corner_rows = _corners(rows, box.cell_row, box.cell_col)
        corner_cols = _corners(cols, box.cell_row, box.cell_col)
        for corner in range(_EDGES + 1):
            batch.row[corner, k] = corner_rows[corner % _EDGES] - box.north
            batch.col[corner, k] = corner_cols[corner % _EDGES] - box.west
        batch.first_pixel[k] = box.first_pixel
        batch.height[k] = box.height
        batch.width[k] = box.width
        batch.least_share[k] = box.least_share
        batch.total[k] = 0.0
        batch.known[k] = 0.0
        batch.classes_seen[k] = 0
        batch.latest_vote[k] = 0
        batch.latest_class[k] = np.nan
        batch.latest_share[k] = 0.0
        most_rows = max(most_rows, box.height)
        most_cols = max(most_cols, box.width)
    return most_rows, most_cols


@kernel_part
def _find_slopes(batch: _Batch, count: int) -> None:
    for edge in range(_EDGES):
        for k in range(min(count, _BATCH_CELLS)):
            down = batch.row[edge + 1, k] - batch.row[edge, k]
            across = batch.col[edge + 1, k] - batch.col[edge, k]
            batch.slope[edge, k] = across / down if abs(down) > _LEAST_MOVE else 0.0
            batch.bend[edge, k] = down / (2 * abs(across)) if abs(across) > _LEAST_MOVE else 0.0


@kernel_part
def _cut_pieces(batch: _Batch, count: int, row: float) -> None:
    """Clip each edge to one row of pixels. If it misses the row, its piece has no length."""
    for edge in range(_EDGES):
        for k in range(min(count, _BATCH_CELLS)):
            corner_row = batch.row[edge, k]
            start_row = min(max(corner_row, row), row + 1.0)
            end_row = min(max(batch.row[edge + 1, k], row), row + 1.0)
            start_col = batch.col[edge, k] + (start_row - corner_row) * batch.slope[edge, k]
            end_col = batch.col[edge, k] + (end_row - corner_row) * batch.slope[edge, k]
            batch.descent[edge, k] = end_row - start_row
            batch.west[edge, k] = min(start_col, end_col)
            batch.east[edge, k] = max(start_col, end_col)


@kernel_part
def _advance(batch: _Batch, count: int, line: float) -> None:
    """Move on to a line between pixels. What each cell's area gains is its share of that pixel."""
    for k in range(min(count, _BATCH_CELLS)):
        area = 0.0
        for edge in range(_EDGES):
            west = batch.west[edge, k]
            east = batch.east[edge, k]
            within = min(max(line, west), east) - west
            beyond = max(line - east, 0.0)
            area += batch.bend[edge, k] * within * within + batch.descent[edge, k] * beyond
        batch.share[k] = abs(area - batch.area_west[k])
        batch.area_west[k] = area


@kernel_part
def _add_pixel(
    batch: _Batch, count: int, pixels: np.ndarray, across: int, row: int, col: int
) -> None:
    """Add one pixel of each cell's box to its sums. A pixel that does not count loses its share."""
    offset = np.uint64(row * across + col)
    last_pixel = np.uint64(len(pixels) - 1)
    for k in range(min(count, _BATCH_CELLS)):
        batch.value[k] = pixels[min(batch.first_pixel[k] + offset, last_pixel)]
    for k in range(min(count, _BATCH_CELLS)):
        value = batch.value[k]
        is_in_box = (row < batch.height[k]) & (col < batch.width[k])
        counts = is_in_box & (value == value) & (batch.share[k] > batch.least_share[k])
        share = batch.share[k] if counts else 0.0
        batch.total[k] += share * (value if counts else 0.0)
        batch.known[k] += share
        batch.share[k] = share


@kernel_part
def _vote(batch: _Batch, count: int, votes: np.ndarray) -> None:
    """Add each cell's share of the latest pixel to its votes for that pixel's class.

    Most pixels are of the same class as the one before, so only a few cells look up another vote.
    """
    for k in range(min(count, _BATCH_CELLS)):
        batch.is_turning[k] = (batch.share[k] > 0) & (batch.value[k] != batch.latest_class[k])
    # A branch for each cell would often be mispredicted, so those few are listed first.
    turns = 0
    for k in range(min(count, _BATCH_CELLS)):
        batch.turning[np.uint64(turns)] = k
        turns += batch.is_turning[k]
    for turn in range(turns):
        _turn(batch, batch.turning[turn], votes)
    for k in range(min(count, _BATCH_CELLS)):
        batch.latest_share[k] += batch.share[k]


@kernel_part
def _turn(batch: _Batch, k: int, votes: np.ndarray) -> None:
    """Put a cell's latest vote back, and take up that for the class of its latest pixel."""
    value = batch.value[k]
    votes[k, np.uint64(batch.latest_vote[k])].share = batch.latest_share[k]
    # The search ends at the latest on a spare vote, which then starts a new class.
    seen = np.uint64(batch.classes_seen[k])
    votes[k, seen].value = value
    votes[k, seen].share = 0.0
    index = 0
    while votes[k, np.uint64(index)].value != value:
        index += 1
    batch.classes_seen[k] += (index == batch.classes_seen[k]) & (index < _MOST_CLASSES)
    batch.latest_vote[k] = index
    batch.latest_class[k] = value
    batch.latest_share[k] = votes[k, np.uint64(index)].share


@kernel_part
def _winner(votes: np.ndarray, seen: int, margin: float) -> float:
    """Give the class with the most votes. In a tie, the one that was seen first wins."""
    best = 0
    for index in range(seen):
        if votes[index].share > votes[best].share + margin:
            best = index
    return votes[best].value
