"""A building's middle is the point that GEOS finds on its surface."""

import numpy as np
import pytest
import shapely

from dwellgrid.read.flat import FlatShapes
from dwellgrid.transfer.middles import middles


@pytest.mark.parametrize("step", [1, 1e-6])
def test_middles_are_those_of_geos(step):
    # Tangled rings are mended into parts with holes. Whole steps give upright edges and ties.
    random = np.random.default_rng(0)
    corners = (random.uniform(0, 8, (500, 12, 2)) / step).round() * step
    polygons = shapely.make_valid(shapely.polygons(corners), method="structure")
    yards = shapely.buffer(shapely.centroid(polygons), 0.5, quad_segs=1)
    others = [shapely.linestrings(corners[0]), shapely.multipoints(corners[1])]
    shapes = np.concatenate([polygons, others, shapely.difference(polygons, yards)])

    found = np.column_stack(middles(FlatShapes.of(shapes)))

    expected = shapely.get_coordinates(shapely.point_on_surface(shapes))
    np.testing.assert_allclose(found, expected, atol=1e-12)
