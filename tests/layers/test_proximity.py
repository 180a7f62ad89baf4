import numpy as np
import pyproj
import pytest
import shapely

from dwellgrid.grid import Grid
from tests.features import (
    DEGREES,
    FEET,
    FIJI,
    NOW,
    PLANE,
    blobs,
    layer,
    lines,
    saved,
    scattered,
    stack_of,
)
from tests.made import LEFT, TOP, box


def centres(grid):
    return shapely.points(*np.meshgrid(*grid.centres(grid.whole)))


@pytest.mark.parametrize("grid", [PLANE, FEET])
@pytest.mark.parametrize("make", [scattered, lines, blobs])
def test_distances_are_shapelys_across_tile_edges_and_zero_inside_polygons(tmp_path, make, grid):
    shapes = make(np.random.default_rng(0), 150 if make is scattered else 25, grid, -10)
    stack = stack_of(
        tmp_path,
        {"it": {"distance": saved(tmp_path / "f.gpkg", shapes, grid.crs)}},
        grid,
        tile_size=16,
    )
    expected = shapely.distance(centres(grid)[..., None], shapes).min(axis=2) * grid.unit_m
    found = stack.field("it", NOW).read()
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
    assert (expected == 0).any() == (make is blobs)


@pytest.mark.parametrize(
    "grid", [DEGREES, FIJI, Grid("EPSG:3857", 1e6, 9e6, 5000.0, 5000.0, 30, 40)]
)
def test_distances_on_curved_grids_are_geodesic(tmp_path, grid):
    lon, lat = grid.lon_lat(
        *shapely.get_coordinates(scattered(np.random.default_rng(1), 5, grid, -10)).T
    )
    file = saved(tmp_path / "p.parquet", shapely.points((lon + 180) % 360 - 180, lat), "EPSG:4326")
    x, y = grid.lon_lat(*np.meshgrid(*grid.centres(grid.whole)))
    expected = (
        pyproj.Geod(ellps="WGS84")
        .inv(*np.broadcast_arrays(x[..., None], y[..., None], lon, lat))[2]
        .min(axis=2)
    )
    np.testing.assert_allclose(layer(tmp_path, {"distance": file}, grid), expected, rtol=1e-5)


def test_a_border_along_a_parallel_follows_it(tmp_path):
    file = saved(tmp_path / "l.parquet", [shapely.LineString([(0, 61), (20, 61)])], "EPSG:4326")
    lat = DEGREES.centres(DEGREES.whole)[1]
    expected = pyproj.Geod(ellps="WGS84").inv(0 * lat, lat, 0 * lat, 0 * lat + 61)[2]
    np.testing.assert_allclose(
        layer(tmp_path, {"distance": file}, DEGREES)[:, 20], expected, rtol=1e-4
    )


def test_the_nearest_feature_is_found_however_far_it_is(tmp_path):
    # The coast's box holds the grid, but the town is nearer.
    coast = shapely.LineString(
        [(LEFT - 3e5, TOP + 3e5), (LEFT + 3e5, TOP + 3e5), (LEFT + 3e5, TOP - 3e5)]
    )
    town = shapely.Point(LEFT - 2e5, TOP)
    for shapes in ([town], [coast, town]):
        found = layer(tmp_path, {"distance": saved(tmp_path / "f.parquet", shapes)})
        np.testing.assert_allclose(found, shapely.distance(centres(PLANE), town), rtol=1e-6)


def test_a_polygon_that_holds_the_whole_grid_gives_zeros(tmp_path):
    assert not layer(
        tmp_path, {"distance": saved(tmp_path / "f.parquet", [box(-900, -900, 2000, 2000)])}
    ).any()


def test_a_sea_that_reaches_the_far_pole_is_measured_on_a_conic_plane(tmp_path):
    # This plane draws the south pole billions of kilometres away.
    grid = Grid("EPSG:2154", 700_000.0, 6_600_000.0, 1000.0, 1000.0, 30, 40)
    island = shapely.Point(720_000, 6_585_000).buffer(12_000, quad_segs=64)
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True).transform
    coast = shapely.transform(island, to_degrees, interleaved=False)
    sea = shapely.box(-5, -90, 10, 60).difference(coast)
    found = layer(tmp_path, {"distance": saved(tmp_path / "sea.parquet", [sea], 4326)}, grid)
    expected = shapely.distance(centres(grid), island.exterior) * island.contains(centres(grid))
    np.testing.assert_allclose(found, expected, atol=0.01)
