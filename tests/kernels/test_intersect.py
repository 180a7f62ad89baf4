"""The area that polygons share in each cell, against Shapely."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.intersect import shared_areas
from dwellgrid.zones.zoning import Zoning

GRID = Grid("EPSG:32633", 0, 0, 1, 1, 6, 6)
WINDOW = Tile(1, 1, 4, 4)


def jagged(rng, step):
    """A valid polygon, often with holes and islands.

    A coarse `step` puts corners on the cells' sides.
    """
    corners = np.round(rng.uniform(-0.5, 6.5, (9, 2)) / step) * step
    return shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)


@given(st.integers(0, 10_000), st.sampled_from([1e-12, 0.25, 0.5, 1.0]))
def test_shared_areas_are_shapelys_even_where_borders_coincide(seed, step):
    rng = np.random.default_rng(seed)
    speck = shapely.Point(rng.uniform(1, 5, 2)).buffer(0.1)
    one = np.array([jagged(rng, step), jagged(rng, step), speck])
    other = np.array([one[0], shapely.box(0, 0, 6, 6) - one[1], jagged(rng, step), speck.envelope])
    zonings = [Zoning.of_cells(shapes, GRID) for shapes in (one, other)]
    first, second = (
        zoning.coverage(WINDOW).entries_in(np.ones(WINDOW.shape, bool)) for zoning in zonings
    )
    i, j, areas = shared_areas(first, zonings[0].rings, second, zonings[1].rings, WINDOW)
    found = np.zeros((3, 4, WINDOW.size))
    found[first.polygon[i], second.polygon[j], first.cell[i]] = areas

    rows, cols = np.indices(WINDOW.shape).reshape(2, -1) + 1
    cells = shapely.box(cols, rows, cols + 1, rows + 1)
    both = shapely.intersection(one[:, None], other).ravel()
    both = shapely.buffer(both, 0)  # Shared borders give lines beside the areas.
    expected = shapely.area(shapely.intersection(both[:, None], cells))
    assert np.allclose(found.reshape(12, -1), expected, atol=1e-9)
