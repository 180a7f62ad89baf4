"""Zone outlines, simplified until they fit a page."""

from typing import TypedDict

import numpy as np
import shapely

from dwellgrid.zones.placed import Placed

# Vertices are rounded to this many steps along the grid's longer side. That is finer than a screen
# shows the whole map, and keeps the numbers short.
_STEPS = 8000

# An id can be any text of a user's, and is repeated in each view of the errors.
_LONGEST_ID = 80


class PageOutlines(TypedDict):
    """One set of zones, as the page's script reads it.

    Attributes
    ----------
    step : float
        The unit of the rings' moves, in cells.
    zones : list of (str, list of list of int)
        Each zone's id and rings. A ring is a list of moves (column, row, column, ...) in whole
        steps, of which the first is from the grid's corner.
    """

    step: float
    zones: list[tuple[str, list[list[int]]]]


def page_outlines(placed: Placed, most_vertices: int) -> PageOutlines:
    """Simplify and encode a set of zones.

    Parameters
    ----------
    placed : Placed
        The zones, on the map's grid.
    most_vertices : int
        The number of vertices that all their outlines may have together.

    Returns
    -------
    PageOutlines
        The outlines of the zones that are large enough to keep one.
    """
    zoning = placed.zoning
    step = max(zoning.grid.whole.shape) / _STEPS
    shapes = _simplified(zoning.shapes, step, most_vertices)
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    ids = placed.ids[zoning.labels[shape_of_part[part_of_ring]]]
    vertices = np.rint(shapely.get_coordinates(rings) / step).astype(int)
    ring_ends = shapely.get_num_coordinates(rings).cumsum()

    zones: dict[str, list[list[int]]] = {}
    # With no rings at all, `split` still gives one empty piece.
    for zone_id, ring in zip(ids, np.split(vertices, ring_ends[:-1]), strict=False):
        # A ring's last vertex only repeats its first.
        moves = np.diff(ring[:-1], axis=0, prepend=0)
        zones.setdefault(shortened_id(zone_id), []).append(moves.ravel().tolist())
    return {"step": step, "zones": list(zones.items())}


def _simplified(shapes: np.ndarray, tolerance: float, most_vertices: int) -> np.ndarray:
    """Simplify by a tolerance in cells, which is doubled until few enough vertices are left."""
    shapes = shapely.simplify(shapes, tolerance, preserve_topology=False)
    while shapely.get_num_coordinates(shapes).sum() > most_vertices:
        tolerance *= 2
        shapes = shapely.simplify(shapes, tolerance, preserve_topology=False)
    return shapes


def shortened_id(zone_id: object) -> str:
    """Keep both ends of a long id, as either may be what tells it from the others.

    Parameters
    ----------
    zone_id : object
        A zone's id, of any length.

    Returns
    -------
    str
        The id, with an ellipsis for its middle if it is long.

    Examples
    --------
    >>> shortened_id("Centro"), len(shortened_id("x" * 500))
    ('Centro', 81)
    """
    text = str(zone_id)
    if len(text) <= _LONGEST_ID:
        return text
    half = _LONGEST_ID // 2
    return f"{text[:half]}…{text[-half:]}"
