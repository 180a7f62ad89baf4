"""The true areas of cells, in projections that stretch the ground differently along a row."""

import numpy as np

from dwellgrid.globe import TRUE_TO, Globe

_MESH_M = 10_000  # The stretch changes so slowly that it is linear, to about 1e-6, between nodes this far apart.
_WIDE_CELL_M = (
    100_000  # Across a cell this wide the stretch bends enough to be measured at four points.
)
_GAUSS_POINTS = (-(12**-0.5), 12**-0.5)  # In cells from the centre.


def area_factors(
    globe: Globe, x: np.ndarray, y: np.ndarray, dx: float, dy: float, unit_m: float
) -> np.ndarray:
    """Give true area over plane area, for the cells whose centres are at each `x` and each `y`.

    It is exactly 1 where the plane is nearly true. That is judged cell by cell, and the mesh is fixed to the plane, so
    a cell's area does not depend on the tile or the grid that it is part of.
    """
    side_m = max(dx, dy) * unit_m
    if side_m < _MESH_M:
        factors = _from_mesh(globe, x, y, _MESH_M / unit_m)
    else:
        offsets = _GAUSS_POINTS if side_m > _WIDE_CELL_M else (0.0,)
        points = [np.meshgrid(x + across * dx, y + up * dy) for across in offsets for up in offsets]
        factors = np.mean([globe.ground_per_plane(*each) for each in points], axis=0)
    return np.where(nearly_true(factors), 1.0, factors)


def nearly_true(factors: np.ndarray) -> np.ndarray:
    return np.abs(factors - 1) < TRUE_TO


def _from_mesh(globe: Globe, x: np.ndarray, y: np.ndarray, spacing: float) -> np.ndarray:
    node_x, col, across = _nodes_around(x, spacing)
    node_y, row, up = _nodes_around(y, spacing)
    nodes = globe.ground_per_plane(*np.meshgrid(node_x, node_y))
    lines = nodes[:, col] + across * (nodes[:, col + 1] - nodes[:, col])
    return lines[row] + up[:, None] * np.diff(lines, axis=0)[row]


def _nodes_around(places: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the nodes along one axis, the index of the node before each place, and the share of the way to the next."""
    before = np.floor(places / spacing)
    numbers = np.union1d(before, before + 1)
    return numbers * spacing, np.searchsorted(numbers, before), places / spacing - before
