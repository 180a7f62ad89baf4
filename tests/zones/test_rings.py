"""Polygons flattened for the kernels, against Shapely's own rings."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.grid import Grid
from dwellgrid.zones.rings import rings_of
from dwellgrid.zones.zoning import in_cells

ODD = [
    shapely.Polygon(),
    None,
    shapely.MultiPolygon([shapely.box(0, 0, 1, 1)]),
    # A hole starts at the shell's first corner, and a corner is repeated.
    shapely.Polygon([(0, 0), (4, 0), (4, 4), (0, 4)], [[(0, 0), (2, 1), (1, 2)]]),
    shapely.Polygon([(0, 0), (0, 0), (1, 0), (1, 1)]),
    shapely.LinearRing([(0, 0), (1, 0), (1, 1)]),
]


@given(st.integers(0, 10_000))
def test_rings_are_shapelys_to_the_last_bit(seed):
    # The names of stored land files are hashes of these arrays.
    rng = np.random.default_rng(seed)
    tangles = [shapely.Polygon(rng.uniform(0, 9, (corners, 2))) for corners in (3, 3, 4, 9, 15)]
    valid = shapely.make_valid(tangles, method="structure", keep_collapsed=False)
    shapes = rng.permutation(np.array([*valid, *shapely.reverse(valid), *ODD], object))

    oriented = shapely.orient_polygons(shapes, exterior_cw=True)
    by_shape = [shapely.get_rings(shapely.get_parts(shape)) for shape in oriented]
    expected = [shapely.get_coordinates(ring) for rings in by_shape for ring in rings]
    lengths = [shapely.get_num_coordinates(rings).sum() for rings in by_shape]

    found = rings_of(shapes)
    assert np.array_equal(np.c_[found.cols, found.rows], np.concatenate(expected))
    assert np.array_equal(np.flatnonzero(~found.joined) + 1, np.cumsum([*map(len, expected)]))
    assert np.array_equal(np.diff(found.starts), lengths)


def test_shapes_in_a_crs_give_the_rings_that_they_have_in_cells():
    grid = Grid("EPSG:32633", -3, 7, 2, 2, 4, 4)
    shapes = np.array(ODD, object)
    for one, other in zip(rings_of(shapes, grid), rings_of(in_cells(shapes, grid)), strict=True):
        assert np.array_equal(one, other)


def test_no_polygons_give_no_rings():
    assert rings_of(np.array([], object)).starts.tolist() == [0]
    assert rings_of(np.array([shapely.Polygon()])).starts.tolist() == [0, 0]
