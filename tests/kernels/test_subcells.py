"""Shares of subcells, against the coverage of the whole finer grid."""

import numpy as np
import shapely
from geopandas import GeoSeries
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.subcells import subdivided
from dwellgrid.zones.zoning import Zoning
from tests import made

GRID = Grid(made.CRS, 500_000, 2000, dx=100, dy=100, height=20, width=20)
TILE = Tile(3, 5, 12, 9)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), times=st.sampled_from([1, 3, 16]))
def test_a_few_cells_divide_as_they_do_on_the_finer_grid(seed, times):
    rng = np.random.default_rng(seed)
    centres = shapely.points(rng.uniform(0, 2000, (6, 2)) + np.array([500_000, 0]))
    radii = rng.uniform(50, 900, 6)
    rings = shapely.difference(shapely.buffer(centres, radii), shapely.buffer(centres, radii / 3))
    zoning = Zoning.of(GeoSeries(rings, crs=made.CRS), GRID)
    fine = zoning.subdivided(times)
    marked = rng.random(TILE.shape) < 0.3

    found = subdivided(zoning.coverage(TILE).entries_in(marked), fine.rings, TILE, times)

    fine_tile = Tile(*(times * each for each in TILE))
    expected = fine.coverage(fine_tile).entries_in(marked.repeat(times, 0).repeat(times, 1))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
