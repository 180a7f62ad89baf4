import tracemalloc

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.grid import Grid
from dwellgrid.tiles import tiles_over
from dwellgrid.zones.zoning import Zoning
from tests import made

GRID = Grid(made.CRS, made.LEFT, made.TOP, 100, 100, 13, 17)


def ragged_zones(seed):
    """Polygons with holes and several parts, some reaching off the grid."""
    rng = np.random.default_rng(seed)
    zones = made.voronoi(rng, 5, made.box(-2.3, 0.4, 14, 19))
    holes = shapely.union_all(
        [made.box(*rng.uniform(0, 12, 2), *rng.uniform(0.1, 3, 2)) for _ in range(6)]
    )
    return [*shapely.difference(zones, holes), holes]


def matrix(zoning, tile_size):
    shares = np.zeros((len(zoning), *GRID.whole.shape))
    for tile in tiles_over(GRID, tile_size):
        zone, cell, share = zoning.coverage(tile).entries()
        shares[zone, tile.row + cell // tile.width, tile.col + cell % tile.width] = share
    return shares


@given(st.integers(0, 10_000), st.integers(1, 20))
def test_shares_are_exact_areas_and_the_same_bits_for_any_tiling(seed, tile_size):
    zones = ragged_zones(seed)
    zoning = Zoning.of(gpd.GeoSeries(zones, crs=made.CRS), GRID)
    cells = np.array(
        [[made.box(row, col, 1, 1) for col in range(GRID.width)] for row in range(GRID.height)]
    )
    exact = np.array([shapely.area(shapely.intersection(cells, zone)) / 100**2 for zone in zones])
    shares = matrix(zoning, tile_size)
    np.testing.assert_allclose(shares, exact, atol=1e-7)
    np.testing.assert_array_equal(shares, matrix(zoning, 64))


def test_a_border_on_the_cells_edges_leaves_no_sliver():
    grid = Grid("EPSG:4326", 0.1, 0.7, 0.1, 0.1, 6, 6)
    zoning = Zoning.of(gpd.GeoSeries([shapely.box(0.3, 0.3, 0.6, 0.6)], crs=4326), grid)
    assert zoning.coverage(grid.whole).entries()[2].tolist() == [1.0] * 9


def test_spreading_is_the_transpose_of_aggregating():
    rng = np.random.default_rng(0)
    coverage = Zoning.of(gpd.GeoSeries(ragged_zones(1), crs=made.CRS), GRID).coverage(GRID.whole)
    by_cell, by_zone = rng.random(GRID.whole.shape), rng.random(6)
    across = coverage.aggregate(by_cell) @ by_zone[coverage.zones]
    assert across == pytest.approx((coverage.spread(by_zone) * by_cell).sum())


def test_zones_of_scattered_parts_ask_for_little_memory():
    # Each box spans the tile. Room for the runs of so many solid zones would be a gigabyte.
    grid = Grid(made.CRS, made.LEFT, made.TOP, 100, 100, 512, 512)
    corners = shapely.MultiPolygon([made.box(0, 0, 1, 1), made.box(511, 511, 1, 1)])
    zoning = Zoning.of(gpd.GeoSeries([corners] * 4000, crs=made.CRS), grid)
    zoning.coverage(grid.whole._replace(height=1))  # Compiling is not to be measured.
    tracemalloc.start()
    coverage = zoning.coverage(grid.whole)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert coverage.aggregate(np.ones(grid.whole.shape)).tolist() == [2] * 4000
    assert peak_bytes < 300e6
