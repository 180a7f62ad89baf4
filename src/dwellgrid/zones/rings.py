"""Flatten polygons into the arrays of vertices that the kernels take.

Most polygons are a single ring. Those are flattened without making any shapely object, which would
take ten times as long.
"""

import numpy as np
import shapely

from dwellgrid.grid import Grid
from dwellgrid.kernels.overlap import Rings

_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def rings_of(shapes: np.ndarray, grid: Grid | None = None) -> Rings:
    """Flatten polygons for the kernels.

    Parameters
    ----------
    shapes : numpy.ndarray
        Polygons and multipolygons, as `in_cells` gives them.
    grid : Grid, optional
        If it is given, the shapes are in its CRS instead, and their vertices are put in its cells.

    Returns
    -------
    Rings
        The vertices of all their shells and holes.

    Examples
    --------
    >>> frame = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    >>> rings = rings_of(np.array([frame, shapely.box(4, 0, 5, 1)]))
    >>> rings.starts.tolist(), np.flatnonzero(~rings.joined).tolist()
    ([0, 10, 15], [4, 9, 14])
    """
    xy, owner, lengths, is_shell = _unordered_rings(shapes)
    cols, rows = xy.T
    if grid is not None:
        rows, cols = grid.to_cells(cols, rows)
    firsts = lengths.cumsum() - lengths
    backward = (_twice_signed_areas(rows, cols, firsts, lengths) > 0) == is_shell

    # Gather the vertices polygon by polygon, and those of a ring that runs backward from its end.
    order = np.argsort(owner, kind="stable")
    begins = np.where(backward, firsts + lengths - 1, firsts)[order]
    steps = np.where(backward, -1, 1)[order]
    lengths = lengths[order]
    edges = np.concatenate([[0], lengths.cumsum()])
    offsets = np.repeat(begins - steps * edges[:-1], lengths)
    vertex = offsets + np.repeat(steps, lengths) * np.arange(len(xy))

    joined = np.ones(len(xy), bool)
    joined[edges[1:] - 1] = False
    starts = edges[np.searchsorted(owner[order], np.arange(len(shapes) + 1))]
    return Rings(rows[vertex], cols[vertex], joined, starts)


def _unordered_rings(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Give all the vertices, and each ring's polygon, its length and whether it is a shell."""
    xy = shapely.get_coordinates(shapes)
    counts = shapely.get_num_coordinates(shapes).astype(np.int64)
    is_single = _is_single_ring(xy, counts) & np.isin(shapely.get_type_id(shapes), _POLYGONAL)
    singles = np.flatnonzero(is_single)
    others = np.flatnonzero(~is_single & (counts > 0))
    if not len(others):
        return xy, singles, counts[singles], np.ones(len(singles), bool)

    parts, other_of_part = shapely.get_parts(shapes[others], return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    xy = np.concatenate([xy[np.repeat(is_single, counts)], shapely.get_coordinates(rings)])
    owner = np.concatenate([singles, others[other_of_part[part_of_ring]]])
    lengths = np.concatenate([counts[singles], shapely.get_num_coordinates(rings)])
    starts_part = np.diff(part_of_ring, prepend=-1) != 0
    is_shell = np.concatenate([np.ones(len(singles), bool), starts_part])
    return xy, owner[lengths > 0], lengths[lengths > 0], is_shell[lengths > 0]


def _is_single_ring(xy: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Find the shapes whose first vertex comes again at their end, and not before."""
    drawn = counts > 0
    lasts = counts.cumsum()[drawn] - 1
    firsts = lasts - counts[drawn] + 1
    x, y = xy.T
    is_first = (x == np.repeat(x[firsts], counts[drawn])) & (
        y == np.repeat(y[firsts], counts[drawn])
    )
    is_single = np.zeros(len(counts), bool)
    is_single[drawn] = is_first[lasts] & (np.add.reduceat(is_first, firsts, dtype=np.int64) == 2)
    return is_single


def _twice_signed_areas(
    rows: np.ndarray, cols: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Apply the shoelace formula to each ring, about its first vertex so that no digits are lost.

    A ring ends at that vertex, so the step from there to the next ring adds nothing.
    """
    x = cols - np.repeat(cols[firsts], lengths)
    y = rows - np.repeat(rows[firsts], lengths)
    return np.add.reduceat(x * np.roll(y, -1) - y * np.roll(x, -1), firsts)
