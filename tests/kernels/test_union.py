import numpy as np
import pytest
import shapely

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels import union
from dwellgrid.layers.vector.outlines import edges_by_row, flat_in_cells
from dwellgrid.read.flat import FlatShapes
from tests.features import cell_boxes
from tests.made import CRS

GRID = Grid(CRS, 0.0, 8.0, 1.0, 1.0, 8, 8)
# Two parcels that share a slanting wall.
PARCELS = np.array([[(1, 1), (4, 0.5), (3, 7), (0.5, 6)], [(4, 0.5), (7, 2), (7.5, 6), (3, 7)]])


def shares(shapes, window=GRID.whole):
    polygons = flat_in_cells(FlatShapes.of(shapes), GRID)
    ((row, start, end, owner),) = edges_by_row(polygons, window, centres=False)
    ends = (polygons.y[start], polygons.x[start], polygons.y[end], polygons.x[end])
    edges = np.column_stack([row, *ends, owner])[np.argsort(row, kind="stable")]
    cells = np.zeros(GRID.whole.shape)
    for row, col, length, share in union.united_runs(edges, window.col, window.width):
        cells[int(row), int(col) : int(col + length)] = share
    return cells


def rough_copies(seed, copies, noise):
    corners = np.tile(PARCELS, (copies, 1, 1))
    return shapely.polygons(corners + np.random.default_rng(seed).normal(0, noise, corners.shape))


@pytest.mark.parametrize("noise", [1e-5, 0.02, 0.4])
@pytest.mark.parametrize("copies", [2, 3, 8, 60])
def test_rough_copies_of_a_shared_wall_leave_just_the_gaps_that_geos_finds(copies, noise):
    for seed in range(4):
        shapes = rough_copies(seed, copies, noise)
        expected = shapely.area(shapely.intersection(cell_boxes(GRID), shapely.union_all(shapes)))
        np.testing.assert_allclose(shares(shapes), expected, atol=1e-9)


def test_a_row_is_not_halved_for_each_pair_of_buried_edges_that_cross(monkeypatch):
    # As plain Python, the kernel's bands can be counted. Thousands of pairs cross in this row.
    bands = []
    wait = union._wait
    monkeypatch.setattr(union, "_BAND", np.dtype((np.record, union._BAND)))
    monkeypatch.setattr(union, "_unite", union._unite.py_func)
    monkeypatch.setattr(union, "_wait", lambda *band: bands.append(band) or wait(*band))
    shares(rough_copies(0, 100, 1e-4), Tile(3, 0, 1, 8))
    assert 1 < len(bands) < 50
