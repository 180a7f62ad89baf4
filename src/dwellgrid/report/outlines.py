"""Zone outlines, simplified until they fit a page."""

from typing import Any

import numpy as np
import shapely

from dwellgrid.zones.placed import Placed

_STEPS = 8000  # Along the grid's longer side.
_LONGEST_ID = 80


def outlines(placed: Placed, most_vertices: int) -> dict[str, Any]:
    """Give each zone's id and rings. A ring is a list of moves (column, row, ...) in whole `step`s of cells."""
    zoning = placed.zoning
    step = tolerance = max(zoning.grid.whole.shape) / _STEPS
    shapes = shapely.simplify(zoning.shapes, tolerance, preserve_topology=False)
    while shapely.get_num_coordinates(shapes).sum() > most_vertices:
        tolerance *= 2
        shapes = shapely.simplify(shapes, tolerance, preserve_topology=False)
    parts, shape = shapely.get_parts(shapes, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    places = np.rint(shapely.get_coordinates(rings) / step).astype(int)
    ends = shapely.get_num_coordinates(rings).cumsum()
    ids, zones = placed.ids[zoning.labels[shape[part]]], dict[str, list[list[int]]]()
    for zone, ring in zip(ids, np.split(places, ends[:-1]), strict=False):
        zones.setdefault(shortened(zone), []).append(
            np.diff(ring[:-1], axis=0, prepend=0).ravel().tolist()
        )
    return {"step": step, "zones": list(zones.items())}


def shortened(zone: object) -> str:
    """Keep both ends of a long id, as either may be what tells it from the others."""
    text, half = str(zone), _LONGEST_ID // 2
    return text if len(text) <= _LONGEST_ID else f"{text[:half]}…{text[-half:]}"
