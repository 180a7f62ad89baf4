"""The exact distance from every cell of a tile to the nearest of many segments, however far away.

The tile is halved again and again, and each part keeps only the segments that could be nearest to
a cell in it. Positions have three coordinates, so that one kernel serves the plane and the globe.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

# The segments that share a bounding sphere, and so are ruled out together. It is empirical.
GROUP = 128
# This bounds the memory that the table of segments takes.
_GROUPS_AT_ONCE = 4096

# A part with no more segments, or no more cells, than these is not halved again: each of its cells
# is measured against each segment. Both are empirical, and change only the speed.
_FEW_SEGMENTS = 4
_FEW_CELLS = 64

# A tile's diameter and a part's radius are measured to the corners. These factors leave a little
# to spare, so that no cell lies outside them.
_DIAMETER_IN_RADII = 2.01
_RADIUS_MARGIN = 1.001

# This keeps a distance that will be divided by above zero.
_TINY = 1e-300


class Targets(NamedTuple):
    """Segments, in groups of `GROUP` that each have a bounding sphere.

    A point is a segment with no length.

    Attributes
    ----------
    starts, ends : numpy.ndarray
        The positions of each segment's two ends, as (segments, 3).
    centres : numpy.ndarray
        The centre of each group's sphere, as (groups, 3).
    radii : numpy.ndarray
        The radius of each group's sphere.
    """

    starts: np.ndarray
    ends: np.ndarray
    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray) -> Self:
        """Group segments in the order given.

        Searches are quickest if neighbours in the arrays are neighbours on the ground.

        Parameters
        ----------
        starts, ends : numpy.ndarray
            The two ends of one segment or more, as (segments, 3).

        Returns
        -------
        Targets
            The segments, with their groups' spheres.
        """
        firsts = np.arange(0, len(starts), GROUP)
        low = np.minimum(np.minimum.reduceat(starts, firsts), np.minimum.reduceat(ends, firsts))
        high = np.maximum(np.maximum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts))
        centres = (low + high) / 2
        radii = np.linalg.norm(high - low, axis=1) / 2
        return cls(starts, ends, centres, radii)


def nearest(targets: Targets, positions: np.ndarray) -> np.ndarray:
    """Measure the straight distance from each cell to the nearest target.

    Parameters
    ----------
    targets : Targets
        The segments to measure to.
    positions : numpy.ndarray
        The centres of a tile's cells, as (3, rows, columns), in the targets' unit.

    Returns
    -------
    numpy.ndarray
        The distances, as (rows, columns).
    """
    groups = _groups_in_reach(targets, positions)
    squared = np.full(positions.shape[1:], np.inf)
    for first in range(0, len(groups), _GROUPS_AT_ONCE):
        segments = _segment_table(targets, groups[first : first + _GROUPS_AT_ONCE])
        _approach(squared, segments, *positions)
    return np.sqrt(squared, out=squared)


def _groups_in_reach(targets: Targets, positions: np.ndarray) -> np.ndarray:
    """Find the groups that could hold the nearest segment to some cell of the tile."""
    _, height, width = positions.shape
    middle = positions[:, height // 2, width // 2]
    corners = positions[:, [0, 0, -1, -1], [0, -1, 0, -1]].T
    diameter = _DIAMETER_IN_RADII * np.linalg.norm(corners - middle, axis=1).max()
    to_centres = np.linalg.norm(targets.centres - middle, axis=1)
    at_least = to_centres - targets.radii
    at_most = to_centres + targets.radii
    return np.flatnonzero(at_least <= at_most.min() + diameter)


def _segment_table(targets: Targets, groups: np.ndarray) -> np.ndarray:
    """Give each segment a row: its start, the vector along it, and 1 over its length squared."""
    members = (groups[:, None] * GROUP + np.arange(GROUP)).ravel()
    members = members[members < len(targets.starts)]
    starts = targets.starts[members]
    along = targets.ends[members] - starts
    squared = (along**2).sum(axis=1)
    inverse = np.divide(1, squared, out=np.zeros_like(squared), where=squared > 0)
    return np.column_stack([starts, along, inverse])


@njit(cache=True, nogil=True)
def _segment(table: np.ndarray, k: int) -> tuple[float, ...]:
    """Read a row of `_segment_table` as a tuple, which can stay in the processor's registers."""
    return table[k, 0], table[k, 1], table[k, 2], table[k, 3], table[k, 4], table[k, 5], table[k, 6]


@njit(cache=True, nogil=True)
def _offset(segment: tuple[float, ...], x: float, y: float, z: float) -> tuple[float, float, float]:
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


@njit(cache=True, nogil=True, error_model="numpy")
def _approach(
    squared: np.ndarray, segments: np.ndarray, xs: np.ndarray, ys: np.ndarray, zs: np.ndarray
) -> None:
    """Lower each cell's squared distance to that of the nearest segment.

    A part of the tile is (top, bottom, left, right, first, stop), and `candidates[first:stop]` are
    the segments that it has kept. Those of its quarters are written just after them.
    """
    candidates = np.arange(2 * len(segments))
    sightings = np.empty((len(segments), 4))
    parts = [(0, xs.shape[0], 0, xs.shape[1], 0, len(segments))]
    while parts:
        top, bottom, left, right, first, stop = parts.pop()
        if stop - first <= _FEW_SEGMENTS or (bottom - top) * (right - left) <= _FEW_CELLS:
            for index in range(first, stop):
                segment = _segment(segments, candidates[index])
                # Unsigned indices let the loop vectorise.
                for i in range(np.uint64(top), np.uint64(bottom)):
                    for j in range(np.uint64(left), np.uint64(right)):
                        dx, dy, dz = _offset(segment, xs[i, j], ys[i, j], zs[i, j])
                        squared[i, j] = min(squared[i, j], dx * dx + dy * dy + dz * dz)
            continue

        # Find a sphere around the part's middle cell that holds all its cells.
        row = (top + bottom) // 2
        col = (left + right) // 2
        x = xs[row, col]
        y = ys[row, col]
        z = zs[row, col]
        radius = 0.0
        for i in (top, bottom - 1):
            for j in (left, right - 1):
                to_corner = (xs[i, j] - x) ** 2 + (ys[i, j] - y) ** 2 + (zs[i, j] - z) ** 2
                radius = max(radius, _RADIUS_MARGIN * math.sqrt(to_corner))

        if len(candidates) < 2 * stop - first:
            candidates = np.concatenate((candidates, candidates))
        closest = _sight(segments, candidates[first:stop], x, y, z, sightings)
        end = _keep_contenders(candidates, first, stop, sightings, closest, radius)
        for upper, lower in ((top, row), (row, bottom)):
            for west, east in ((left, col), (col, right)):
                if upper < lower and west < east:
                    parts.append((upper, lower, west, east, stop, end))


@njit(cache=True, nogil=True, error_model="numpy")
def _sight(
    segments: np.ndarray, chosen: np.ndarray, x: float, y: float, z: float, sightings: np.ndarray
) -> int:
    """Write a position's distance and direction from each chosen segment, and give the closest.

    A row of `sightings` is the distance, and then a vector of length 1.
    """
    closest = 0
    for n in range(len(chosen)):
        dx, dy, dz = _offset(_segment(segments, chosen[n]), x, y, z)
        distance = math.sqrt(dx * dx + dy * dy + dz * dz) + _TINY
        sightings[n, 0] = distance
        sightings[n, 1] = dx / distance
        sightings[n, 2] = dy / distance
        sightings[n, 3] = dz / distance
        if distance < sightings[closest, 0]:
            closest = n
    return closest


@njit(cache=True, nogil=True, error_model="numpy")
def _keep_contenders(
    candidates: np.ndarray,
    first: int,
    stop: int,
    sightings: np.ndarray,
    closest: int,
    radius: float,
) -> int:
    """Copy the candidates that could be nearest within the radius to `stop` on, and give their end.

    Distance is convex, so within the radius a segment gains on the closest by no more than the
    radius times the difference of their directions, plus the closest's curvature.
    """
    least = sightings[closest, 0]
    x = sightings[closest, 1]
    y = sightings[closest, 2]
    z = sightings[closest, 3]
    bend = radius * radius / (2 * least)
    end = stop
    for n in range(stop - first):
        dx = sightings[n, 1] - x
        dy = sightings[n, 2] - y
        dz = sightings[n, 3] - z
        turn = math.sqrt(dx**2 + dy**2 + dz**2)
        if sightings[n, 0] - least <= min(2 * radius, radius * turn + bend):
            candidates[end] = candidates[first + n]
            end += 1
    return end
