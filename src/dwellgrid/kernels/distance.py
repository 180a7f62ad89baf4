"""The exact distance from every cell of a tile to the nearest of many segments, however far away it is.

The tile is halved again and again, and each part keeps only the segments that could be nearest to a cell in it.
Positions have three coordinates, so that one kernel serves the plane and the globe.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

GROUP = 128
_GROUPS_AT_ONCE = 4096


class Targets(NamedTuple):
    """Segments, in groups that each have a bounding sphere. A point is a segment with no length."""

    starts: np.ndarray
    ends: np.ndarray
    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray) -> Self:
        """Group (n, 3) arrays, n > 0. It is quickest if neighbours in the arrays are neighbours on the ground."""
        firsts = np.arange(0, len(starts), GROUP)
        low = np.minimum(np.minimum.reduceat(starts, firsts), np.minimum.reduceat(ends, firsts))
        high = np.maximum(np.maximum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts))
        return cls(starts, ends, (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2)


def nearest(targets: Targets, positions: np.ndarray) -> np.ndarray:
    """Give the straight distance to the nearest target, for positions of shape (3, rows, columns)."""
    middle = positions[:, positions.shape[1] // 2, positions.shape[2] // 2]
    corners = positions[:, [0, 0, -1, -1], [0, -1, 0, -1]].T
    across = 2.01 * np.linalg.norm(corners - middle, axis=1).max()
    away = np.linalg.norm(targets.centres - middle, axis=1)
    groups = np.flatnonzero(away - targets.radii <= (away + targets.radii).min() + across)
    squared = np.full(positions.shape[1:], np.inf)
    for first in range(0, len(groups), _GROUPS_AT_ONCE):
        _approach(squared, _segments(targets, groups[first : first + _GROUPS_AT_ONCE]), *positions)
    return np.sqrt(squared, out=squared)


def _segments(targets: Targets, groups: np.ndarray) -> np.ndarray:
    """A row for each segment of the groups: its start, the vector along it, and 1 over that vector's square."""
    near = (groups[:, None] * GROUP + np.arange(GROUP)).ravel()
    near = near[near < len(targets.starts)]
    starts = targets.starts[near]
    along = targets.ends[near] - starts
    squared = (along**2).sum(axis=1)
    return np.column_stack(
        [starts, along, np.divide(1, squared, out=np.zeros_like(squared), where=squared > 0)]
    )


@njit(cache=True, nogil=True)
def _segment(s: np.ndarray, k: int) -> tuple[float, ...]:
    return s[k, 0], s[k, 1], s[k, 2], s[k, 3], s[k, 4], s[k, 5], s[k, 6]


@njit(cache=True, nogil=True)
def _offset(segment: tuple[float, ...], x: float, y: float, z: float) -> tuple[float, float, float]:
    """The vector to a position from the segment's nearest point."""
    x0, y0, z0, dx, dy, dz, inverse = segment
    x, y, z = x - x0, y - y0, z - z0
    t = min(max((x * dx + y * dy + z * dz) * inverse, 0.0), 1.0)
    return x - t * dx, y - t * dy, z - t * dz


@njit(cache=True, nogil=True, error_model="numpy")
def _approach(
    best: np.ndarray, segments: np.ndarray, xs: np.ndarray, ys: np.ndarray, zs: np.ndarray
) -> None:
    """Lower each cell's squared distance to that of the nearest segment."""
    kept, seen = np.arange(2 * len(segments)), np.empty((len(segments), 4))
    parts = [(0, xs.shape[0], 0, xs.shape[1], 0, len(segments))]
    while parts:
        top, bottom, left, right, first, stop = parts.pop()
        if stop - first <= 4 or (bottom - top) * (right - left) <= 64:
            for index in range(first, stop):
                segment = _segment(segments, kept[index])
                for i in range(
                    np.uint64(top), np.uint64(bottom)
                ):  # Unsigned indices let the loop use SIMD.
                    for j in range(np.uint64(left), np.uint64(right)):
                        a, b, c = _offset(segment, xs[i, j], ys[i, j], zs[i, j])
                        best[i, j] = min(best[i, j], a * a + b * b + c * c)
            continue
        row, col = (top + bottom) // 2, (left + right) // 2
        x, y, z, radius = xs[row, col], ys[row, col], zs[row, col], 0.0
        for i in (top, bottom - 1):
            for j in (left, right - 1):
                radius = max(
                    radius,
                    1.001
                    * math.sqrt((xs[i, j] - x) ** 2 + (ys[i, j] - y) ** 2 + (zs[i, j] - z) ** 2),
                )
        closest = 0
        for n in range(stop - first):
            a, b, c = _offset(_segment(segments, kept[first + n]), x, y, z)
            d = math.sqrt(a * a + b * b + c * c) + 1e-300
            seen[n, 0], seen[n, 1], seen[n, 2], seen[n, 3] = d, a / d, b / d, c / d
            closest = n if d < seen[closest, 0] else closest
        if len(kept) < 2 * stop - first:
            kept = np.concatenate((kept, kept))
        # Distance is convex, so within the radius a segment gains on the closest by no more than
        # radius x the difference of their directions, plus the closest's curvature.
        d, a, b, c = seen[closest, 0], seen[closest, 1], seen[closest, 2], seen[closest, 3]
        end, bend = stop, radius * radius / (2 * d)
        for n in range(stop - first):
            turn = math.sqrt((seen[n, 1] - a) ** 2 + (seen[n, 2] - b) ** 2 + (seen[n, 3] - c) ** 2)
            if seen[n, 0] - d <= min(2 * radius, radius * turn + bend):
                kept[end] = kept[first + n]
                end += 1
        for upper, lower in ((top, row), (row, bottom)):
            for west, east in ((left, col), (col, right)):
                if upper < lower and west < east:
                    parts.append((upper, lower, west, east, stop, end))
