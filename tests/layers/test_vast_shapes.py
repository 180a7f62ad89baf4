"""Oceans and continents on regional grids, against the same shapes cut by hand near the grid."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

from dwellgrid.grid import Grid
from tests.features import layer, saved

LON_LAT = "EPSG:4326"
# Transverse Mercator, azimuthal, the Swiss oblique Mercator, polar, and across the antimeridian.
PLACES = {
    "EPSG:32633": (15, 45),
    "EPSG:3035": (10, 52),
    "EPSG:2056": (8, 47),
    "EPSG:3413": (-45, 72),
    "EPSG:32760": (179.95, -17),
}
GEOD = pyproj.Geod(ellps="WGS84")


def grid_in(crs):
    x, y = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(*PLACES[crs])
    return Grid(crs, round(x, -3) - 15_000, round(y, -3) + 15_000, 1000.0, 1000.0, 30, 30)


def near(crs):
    return shapely.Point(PLACES[crs]).buffer(2, quad_segs=1)


@pytest.mark.parametrize("crs", PLACES)
@pytest.mark.parametrize(
    ("family", "keys"), [("cover", {}), ("distance", {}), ("sum", {"value": "area"})]
)
def test_the_worlds_ocean_lies_round_an_island(tmp_path, crs, family, keys):
    island = shapely.Point(PLACES[crs]).buffer(0.08)
    islands = shapely.union(island, shapely.affinity.translate(island, -360))
    ocean = saved(tmp_path / "ocean.gpkg", [shapely.box(-180, -90, 180, 90) - islands], LON_LAT)
    sea = saved(tmp_path / "sea.gpkg", [near(crs) - island], LON_LAT)
    found = layer(tmp_path, {family: ocean} | keys, grid_in(crs))
    expected = layer(tmp_path, {family: sea} | keys, grid_in(crs))
    assert expected.min() == 0 < expected.max()
    # A plane's scale differs a little between the two grounds that are measured on it.
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("family", ["cover", "distance"])
@pytest.mark.parametrize(
    ("crs", "home", "far_side"),
    [("EPSG:3035", (10, 52), (-170, -52)), ("EPSG:32648", (105, 10), (-75, 0))],
)
def test_a_small_polygon_on_the_far_side_of_the_globe_stays_there(
    tmp_path, family, crs, home, far_side
):
    # The one projection would turn it inside out, and the other tear it from end to end.
    x, y = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(*home)
    grid = Grid(crs, x - 4.5e6, y + 4.5e6, 3e5, 3e5, 30, 30)
    lakes = shapely.buffer(shapely.points([home, far_side]), 1)
    both = saved(tmp_path / "both.gpkg", lakes, LON_LAT)
    one = saved(tmp_path / "one.gpkg", lakes[:1], LON_LAT)
    found, expected = (layer(tmp_path, {family: path}, grid) for path in (both, one))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("crs", "home"),
    [
        ("EPSG:2193", (173, -41)),
        ("EPSG:32633", (15, 45)),
        ("+proj=laea +lat_0=35 +lon_0=110 +datum=WGS84", (110, 35)),
    ],
)
def test_the_worlds_ocean_lies_round_an_island_on_a_continental_grid(tmp_path, crs, home):
    # Such a grid reads most of the globe, with both poles and the ground round the antipode.
    x, y = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(*home)
    grid = Grid(crs, x - 3.075e6, y + 3.075e6, 1.5e5, 1.5e5, 41, 41)
    island = shapely.Point(home).buffer(3)
    ocean = saved(tmp_path / "ocean.gpkg", [shapely.box(-180, -90, 180, 90) - island], LON_LAT)
    coast = gpd.GeoSeries([island.exterior], crs=LON_LAT).to_crs(crs)[0]

    distances_m = layer(tmp_path, {"distance": ocean}, grid)
    assert distances_m[20, 20] == pytest.approx(coast.distance(shapely.Point(x, y)), rel=1e-3)
    assert not distances_m[:10].any()
    areas_m2 = layer(tmp_path, {"sum": ocean, "value": "area"}, grid)
    assert areas_m2[20, 20] == 0
    cells_m2 = np.broadcast_to(1e6 * grid.area_km2(grid.whole), areas_m2.shape)
    np.testing.assert_allclose(areas_m2[:10], cells_m2[:10], rtol=2e-3)


def test_an_ocean_may_be_stored_on_a_world_map(tmp_path):
    crs = "EPSG:32633"
    island = shapely.Point(PLACES[crs]).buffer(0.08)
    ocean = gpd.GeoSeries([shapely.box(-180, -85, 180, 85) - island], crs=LON_LAT).to_crs(3857)
    file = saved(tmp_path / "ocean.gpkg", ocean, ocean.crs)
    sea = saved(tmp_path / "sea.gpkg", [near(crs) - island], LON_LAT)
    found, expected = (layer(tmp_path, {"cover": path}, grid_in(crs)) for path in (file, sea))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_value_is_shared_over_the_whole_of_a_continent(tmp_path):
    grid = grid_in("EPSG:32633")
    continent = shapely.box(-10, 0, 140, 70)
    file = saved(tmp_path / "f.gpkg", [continent], LON_LAT, people=[1e9])
    area_m2, _ = GEOD.geometry_area_perimeter(shapely.segmentize(continent, 0.01))
    found = layer(tmp_path, {"sum": file, "value": "people"}, grid)
    np.testing.assert_allclose(found, 1e9 * 1e6 / area_m2, rtol=2e-3)


def test_a_line_round_the_globe_keeps_its_length_where_it_doubles_back(tmp_path):
    grid = grid_in("EPSG:32633")
    path = [(105, 0), (60, 45), (0, 45), (60, 45)]
    file = saved(tmp_path / "f.gpkg", [shapely.LineString(path)], LON_LAT)
    found_m = layer(tmp_path, {"sum": file, "value": "length"}, grid)
    assert found_m.sum() == pytest.approx(2 * 30_000, rel=2e-3)
    assert layer(tmp_path, {"distance": file}, grid).min() < 500


def test_scattered_points_of_one_feature_keep_their_shares(tmp_path):
    points = shapely.MultiPoint([(15, 45), (15, 45), (105, 0), (-120, 40)])
    file = saved(tmp_path / "f.gpkg", [points], LON_LAT)
    assert layer(tmp_path, {"sum": file}, grid_in("EPSG:32633")).sum() == pytest.approx(0.5)


def test_a_vast_polygons_density_is_that_of_its_own_centroid(tmp_path):
    grid = grid_in("EPSG:32633")
    province = gpd.GeoSeries([shapely.box(8, 44, 22, 46)], crs=LON_LAT)
    centroid = province.segmentize(0.01).to_crs(grid.crs).centroid
    files = [saved(tmp_path / "a.gpkg", province, LON_LAT)]
    files.append(saved(tmp_path / "b.gpkg", centroid, grid.crs))
    found, expected = (
        layer(tmp_path, {"density": file, "bandwidth": 20_000}, grid) for file in files
    )
    assert expected.max() > 0
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


def assert_zero_distance_within(tmp_path, shape, crs, place):
    """Check `distance` on a coarse grid against the longitudes and latitudes of its cells."""
    to_grid = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True)
    x, y = to_grid.transform(*place)
    grid = Grid(crs, x - 300_000, y + 300_000, 20_000.0, 20_000.0, 30, 30)
    centres = grid.to_xy(*np.indices((30, 30)) + 0.5)
    is_inside = shapely.contains_xy(shape, *to_grid.transform(*centres, direction="INVERSE"))
    assert 0 < is_inside.sum() < is_inside.size
    file = saved(tmp_path / "vast.gpkg", [shape], LON_LAT)
    np.testing.assert_array_equal(layer(tmp_path, {"distance": file}, grid) == 0, is_inside)


@pytest.mark.parametrize(
    ("crs", "place", "south", "north"),
    [
        # Once cut, their edges are so long that they might pass for jumps over the antimeridian.
        ("EPSG:3034", (20, 66.5), 66.56, 90),
        ("EPSG:3034", (12, 58), 37.7, 57.7),
        ("EPSG:3035", (13, 57.6), 57.5, 90),
        # With x and y swapped, the middle of this one is nearer to the grid.
        ("EPSG:3035", (10.5, 46.3), -90, 46.8),
    ],
)
def test_a_band_of_latitude_keeps_its_side(tmp_path, crs, place, south, north):
    assert_zero_distance_within(tmp_path, shapely.box(-180, south, 180, north), crs, place)


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:3376", (116, 5)),  # Its tears slant, and look like the cuts of a world map.
        ("EPSG:6257", (-75.5, 6.2)),
        ("+proj=moll +lon_0=150", (140, 10)),  # The ocean crosses its cut only along the poles.
        ("EPSG:3002", (120, -4)),  # A world map on a datum with other poles.
    ],
)
def test_the_worlds_ocean_is_not_turned_inside_out(tmp_path, crs, place):
    ocean = shapely.box(-180, -90, 180, 90) - shapely.Point(place).buffer(1)
    assert_zero_distance_within(tmp_path, ocean, crs, place)
