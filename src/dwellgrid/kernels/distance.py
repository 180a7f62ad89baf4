"""The exact distance from every cell of a tile to the nearest of many chains, however far away.

A *chain* is a few vertices that are joined by segments, or a single point. Chains are sorted along
a Hilbert curve, and neighbours are gathered into a binary tree of boxes. For a square *part* of
the tile, the tree gives the *contenders*: the segments that could be nearest to a cell in it. If
they are many, the part is quartered. Otherwise each of its cells is measured against each of them.
Positions have three coordinates, so that one kernel serves the plane and the globe.

A tree is written as float64, in this order:

1. The chains' vertices.
2. The lowest and the highest corner of each box, level by level from the leaves to the root.
3. The number of chains, and of the vertices in each.
"""

import math
import os
from collections.abc import Iterable
from functools import lru_cache
from typing import IO, NamedTuple, Self

import numpy as np

from dwellgrid.compiling import kernel, kernel_part
from dwellgrid.kernels.ranges import starts_of

_Vector = tuple[float, float, float]

_AXES = 3
_POSITION_BYTES = 8 * _AXES

# These are empirical, and change only the speed. A part is quartered if its cells times its
# contenders are more than the last.
_LEAF_VERTICES = 10
_LARGEST_SIDE = 32
_FEWEST_CELLS = 16
_MOST_PAIRS = 32768

# The boxes that are made at once, which bounds the memory that writing a tree takes.
_BOXES_AT_ONCE = 2**15
# A part's radius is widened by more than any rounding, so that no result depends on the parts.
_RADIUS_MARGIN_M = 1e-6
_REMEMBERED_SHAPES = 8  # Nearly all tiles have one of a few shapes.
# This keeps a distance that will be divided by above zero.
_TINY = 1e-300
# The search keeps one waiting box for each level of the tree, and no tree is this deep.
_MOST_LEVELS = 64

# The curve has 2**26 steps a side, so that float64 holds a place on it exactly. At this many steps
# a cell it spans 8 million cells, and the few places beyond those are moved to its edge.
_CURVE_BITS = 26
_CURVE_STEPS_PER_CELL = 8


class Targets(NamedTuple):
    """A tree of chains, which all have as many vertices.

    Attributes
    ----------
    chains : numpy.ndarray
        The positions, by (chain, vertex, axis).
    boxes : numpy.ndarray
        By (box, lowest or highest corner, axis). A box holds two of the level below it.
    level_starts : numpy.ndarray of int
        The first box of each level, and then the number of boxes.
    """

    chains: np.ndarray
    boxes: np.ndarray
    level_starts: np.ndarray

    @classmethod
    def of(cls, words: np.ndarray) -> Self:
        """Find the parts of a tree, without reading them.

        Parameters
        ----------
        words : numpy.ndarray
            All that `write_tree` wrote, as read-only float64.

        Returns
        -------
        Targets
            Views of those words.
        """
        count, vertices = map(int, words[-2:])
        chain_words = count * vertices * _AXES
        chains = words[:chain_words].reshape(count, vertices, _AXES)
        boxes = words[chain_words:-2].reshape(-1, 2, _AXES)
        return cls(chains, boxes, starts_of(np.array(_level_sizes(count, vertices), np.int64)))


def write_tree(portions: Iterable[np.ndarray], vertices: int, file: IO[bytes]) -> None:
    """Write a tree of any size, holding little of it in memory.

    Parameters
    ----------
    portions : iterable of numpy.ndarray
        Chains as (chain, vertex, axis). Searches are quickest if they follow `curve_places`.
    vertices : int
        How many each chain has.
    file : file object
        An empty binary file, open for writing and reading.
    """
    count = 0
    for chains in portions:
        file.write(np.ascontiguousarray(chains).data)
        count += len(chains)

    # Each level bounds the positions of the one before: first vertices, and then corners.
    read_so_far = 0
    positions = count * vertices
    per_box = _LEAF_VERTICES // vertices * vertices
    for size in _level_sizes(count, vertices):
        for first in range(0, positions, per_box * _BOXES_AT_ONCE):
            file.seek((read_so_far + first) * _POSITION_BYTES)
            data = file.read(min(per_box * _BOXES_AT_ONCE, positions - first) * _POSITION_BYTES)
            below = np.frombuffer(data).reshape(-1, _AXES)
            boxes = np.empty((math.ceil(len(below) / per_box), 2, _AXES))
            _bound(below, per_box, boxes)
            file.seek(0, os.SEEK_END)
            file.write(boxes.data)
        read_so_far += positions
        positions = 2 * size
        per_box = 4
    file.write(np.array([count, vertices], np.float64).data)


def _level_sizes(count: int, vertices: int) -> list[int]:
    """Count the boxes of each level. A tree of no chains has none."""
    sizes = [math.ceil(count / (_LEAF_VERTICES // vertices))] if count else []
    while sizes and sizes[-1] > 1:
        sizes.append(math.ceil(sizes[-1] / 2))
    return sizes


def nearest(trees: Iterable[Targets], positions: np.ndarray) -> np.ndarray:
    """Measure the straight distance from each cell to the nearest target.

    Parameters
    ----------
    trees : iterable of Targets
        The chains to measure to.
    positions : numpy.ndarray
        The centres of a tile's cells, as (3, rows, columns), in metres.

    Returns
    -------
    numpy.ndarray
        The distances, as (rows, columns).
    """
    _, height, width = positions.shape
    order = _quartered_order(height, width)
    x, y, z = positions.reshape(_AXES, -1).take(order, axis=1)
    squared = np.full(len(order), np.inf)
    waiting = np.empty((_MOST_LEVELS, 2), np.int64)
    contenders = np.empty((_MOST_PAIRS // _FEWEST_CELLS + _LEAF_VERTICES, 2), np.int64)
    for tree in trees:
        if len(tree.chains):
            _approach(squared, x, y, z, *tree, waiting, contenders)
    distances = np.empty(height * width)
    distances[order] = np.sqrt(squared)
    return distances.reshape(height, width)


@lru_cache(_REMEMBERED_SHAPES)
def _quartered_order(height: int, width: int) -> np.ndarray:
    """List a tile's flat cells so that each part is one stretch, and so is each of its quarters.

    The parts at the edges are filled up with repeats.
    """
    rows, cols = np.mgrid[:height:_LARGEST_SIDE, :width:_LARGEST_SIDE]
    side = _LARGEST_SIDE // 2
    while side:
        rows = rows.reshape(-1, 1) + side * np.array([0, 0, 1, 1])
        cols = cols.reshape(-1, 1) + side * np.array([0, 1, 0, 1])
        side //= 2
    return (rows.clip(max=height - 1) * width + cols.clip(max=width - 1)).ravel()


def curve_places(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Find how far along a Hilbert curve some places lie. Those near on it are near on the map.

    Parameters
    ----------
    rows, cols : numpy.ndarray
        Fractional rows and columns.

    Returns
    -------
    numpy.ndarray of int64
        Numbers to sort them by.

    Examples
    --------
    >>> curve_places(np.array([0, 90, 1]), np.array([0, 90, 1])).argsort().tolist()
    [0, 2, 1]
    """
    side = 2**_CURVE_BITS
    steps = np.array([rows, cols]) * _CURVE_STEPS_PER_CELL + side // 2
    along, across = steps.clip(0, side - 1).astype(np.int64)
    places = np.zeros(len(along), np.int64)
    _follow_curve(along, across, places)
    return places


@kernel
def _follow_curve(xs: np.ndarray, ys: np.ndarray, places: np.ndarray) -> None:
    """At each scale, add the quadrant to the place, and turn the rest as the curve turns there."""
    for bit in range(_CURVE_BITS - 1, -1, -1):
        for index in range(len(places)):
            x = xs[index]
            y = ys[index]
            is_right = (x >> bit) & 1
            is_up = (y >> bit) & 1
            places[index] = 4 * places[index] + ((3 * is_right) ^ is_up)
            xs[index] = x if is_up else y ^ -is_right
            ys[index] = y if is_up else x ^ -is_right


@kernel
def _bound(positions: np.ndarray, per_box: int, boxes: np.ndarray) -> None:
    """Fill each box with the bounds of its share of the positions."""
    for box in range(len(boxes)):
        for axis in range(_AXES):
            low = math.inf
            high = -math.inf
            for index in range(box * per_box, min((box + 1) * per_box, len(positions))):
                low = min(low, positions[index, axis])
                high = max(high, positions[index, axis])
            boxes[box, 0, axis] = low
            boxes[box, 1, axis] = high


@kernel_part
def _segment(chains: np.ndarray, chain: int, start: int) -> tuple[float, ...]:
    """Give a segment's start, the vector along it, and 1 over its length squared, or else 0."""
    end = min(start + 1, chains.shape[1] - 1)
    x = chains[chain, start, 0]
    y = chains[chain, start, 1]
    z = chains[chain, start, 2]
    dx = chains[chain, end, 0] - x
    dy = chains[chain, end, 1] - y
    dz = chains[chain, end, 2] - z
    length_2 = dx * dx + dy * dy + dz * dz
    return x, y, z, dx, dy, dz, 1 / length_2 if length_2 else 0.0


@kernel_part
def _from_segment(segment: tuple[float, ...], x: float, y: float, z: float) -> _Vector:
    """Give the vector to a position from the segment's nearest point.

    For a position ``p`` from the start of a segment ``d``, that is ``p - t d``, where
    ``t = p.d / d.d`` is held between 0 and 1.
    """
    start_x, start_y, start_z, dx, dy, dz, inverse = segment
    px = x - start_x
    py = y - start_y
    pz = z - start_z
    t = min(max((px * dx + py * dy + pz * dz) * inverse, 0.0), 1.0)
    return px - t * dx, py - t * dy, pz - t * dz


@kernel_part
def _from_box(boxes: np.ndarray, box: int, x: float, y: float, z: float) -> _Vector:
    """Give the vector to a position from the box's nearest point."""
    return (
        x - min(max(x, boxes[box, 0, 0]), boxes[box, 1, 0]),
        y - min(max(y, boxes[box, 0, 1]), boxes[box, 1, 1]),
        z - min(max(z, boxes[box, 0, 2]), boxes[box, 1, 2]),
    )


@kernel_part
def _squared(vector: _Vector) -> float:
    x, y, z = vector
    return x * x + y * y + z * z


@kernel_part
def _contends(way: _Vector, closest: _Vector, least: float, radius: float) -> bool:
    """Whether a segment or a box could be as near as the closest segment, within a radius.

    `way` is the vector from it to the middle. The closest lies `least` from the middle, and its
    vector has length 1. Distance is convex, so within the radius the other gains on it by no more
    than the radius times the difference of their directions, plus the closest's curvature.
    """
    squared = _squared(way)
    if squared > (least + 2 * radius) * (least + 2 * radius):
        return False
    if 4 * least < radius:  # The curvature alone is then more than the diameter.
        return True
    distance = math.sqrt(squared) + _TINY
    behind = (distance - least - radius * radius / (2 * least) - _RADIUS_MARGIN_M) * distance
    turn = (
        way[0] - distance * closest[0],
        way[1] - distance * closest[1],
        way[2] - distance * closest[2],
    )
    return not behind > 0 or behind * behind <= radius * radius * _squared(turn)


@kernel
def _approach(
    squared: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    chains: np.ndarray,
    boxes: np.ndarray,
    level_starts: np.ndarray,
    waiting: np.ndarray,
    contenders: np.ndarray,
) -> None:
    """Lower each cell's squared distance to that of the nearest chain.

    A row of `waiting` is a level and a box's number in it. One of `contenders` is a chain and the
    vertex at which a segment of it starts.
    """
    vertices = chains.shape[1]
    per_leaf = _LEAF_VERTICES // vertices
    closest_segment = _segment(chains, 0, 0)  # A part starts from that of the part before.
    first = 0
    size = _LARGEST_SIDE**2
    while first < len(xs):
        # Unsigned indices let the loops over a part's cells vectorise.
        cells = range(np.uint64(first), np.uint64(first + size))
        last = first + size - 1
        x = (xs[first] + xs[last]) / 2
        y = (ys[first] + ys[last]) / 2
        z = (zs[first] + zs[last]) / 2
        radius = 0.0
        for cell in cells:
            radius = max(radius, _squared((xs[cell] - x, ys[cell] - y, zs[cell] - z)))
        radius = math.sqrt(radius) + _RADIUS_MARGIN_M
        way = _from_segment(closest_segment, x, y, z)
        least = math.sqrt(_squared(way)) + _TINY
        closest = (way[0] / least, way[1] / least, way[2] / least)

        waiting[0, 0] = len(level_starts) - 2
        waiting[0, 1] = 0
        boxes_waiting = 1
        count = 0
        while boxes_waiting or count:
            if not boxes_waiting or count * size > _MOST_PAIRS:
                if boxes_waiting and size > _FEWEST_CELLS:
                    break
                for index in range(count):
                    segment = _segment(chains, contenders[index, 0], contenders[index, 1])
                    if _contends(_from_segment(segment, x, y, z), closest, least, radius):
                        for cell in cells:
                            way = _from_segment(segment, xs[cell], ys[cell], zs[cell])
                            squared[cell] = min(squared[cell], _squared(way))
                count = 0
                continue

            boxes_waiting -= 1
            level = waiting[boxes_waiting, 0]
            number = waiting[boxes_waiting, 1]
            way = _from_box(boxes, level_starts[level] + number, x, y, z)
            if not _contends(way, closest, least, radius):
                continue
            if level:
                # The nearer of the two boxes in it goes on top, so that it is opened first.
                box = level_starts[level - 1] + 2 * number
                nearer = 2 * number
                if box + 1 < level_starts[level]:
                    to_first = _squared(_from_box(boxes, box, x, y, z))
                    nearer += _squared(_from_box(boxes, box + 1, x, y, z)) < to_first
                    waiting[boxes_waiting, 0] = level - 1
                    waiting[boxes_waiting, 1] = nearer ^ 1
                    boxes_waiting += 1
                waiting[boxes_waiting, 0] = level - 1
                waiting[boxes_waiting, 1] = nearer
                boxes_waiting += 1
                continue

            for chain in range(number * per_leaf, min((number + 1) * per_leaf, len(chains))):
                for start in range(max(vertices - 1, 1)):
                    segment = _segment(chains, chain, start)
                    if start and not segment[-1]:  # A short chain repeats its last vertex.
                        continue
                    way = _from_segment(segment, x, y, z)
                    if _squared(way) < least * least:
                        closest_segment = segment
                        least = math.sqrt(_squared(way)) + _TINY
                        closest = (way[0] / least, way[1] / least, way[2] / least)
                    contenders[count, 0] = chain
                    contenders[count, 1] = start
                    count += _contends(way, closest, least, radius)

        if boxes_waiting:
            size //= 4
        else:
            first += size
            while size < _LARGEST_SIDE**2 and first % (4 * size) == 0:
                size *= 4
