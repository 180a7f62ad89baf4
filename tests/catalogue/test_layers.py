"""Layers by name: the right pieces are fetched, and give the values that were published."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely

import dwellgrid
from dwellgrid.catalogue import ghsl
from dwellgrid.catalogue.ground import Ground
from dwellgrid.catalogue.registry import CATALOGUE
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.grid import Grid
from dwellgrid.recipe.schema import GridSection
from dwellgrid.zones.place import choose_grid, project
from tests.catalogue import live, published

# It lies across the edge between GHSL's tiles R9_C19 and R9_C20.
TOWN = (9.55, 5.02, 9.63, 5.06)
AROUND = (9.5, 5.0, 9.7, 5.1)


def recipe_of(layers, box=TOWN, year=2020, resolution=500, **tables):
    zones = gpd.GeoDataFrame({"people": [100]}, geometry=[shapely.box(*box)], crs=4326)
    census = {"zones": zones, "count": "people", "year": year}
    return {"grid": {"resolution": resolution}, "census": [census], "layers": layers, **tables}


def written(folder, layer, **keys):
    """Each file's values, and the longitudes of its cells."""
    result = dwellgrid.write_layers(recipe_of({"x": layer}, **keys), out=folder / "out", workers=1)
    values = {"warnings": result.warnings}
    for name, path in result.paths.items():
        with rasterio.open(path) as file:
            values[name] = file.read(1, masked=True).filled(np.nan)
            x, y = file.xy(*np.indices(file.shape))
            lon, _ = pyproj.Transformer.from_crs(file.crs, 4326, always_xy=True).transform(x, y)
            values["lon"] = np.reshape(lon, file.shape)
    return values


def test_ghsl_joins_its_tiles_and_follows_the_maps_years(mirror, tmp_path):
    for year, volume in {2010: 100, 2015: 200}.items():
        published.ghsl(mirror.folder, "BUILT_V", year, AROUND, lambda x, y, v=volume: v)
    layer = written(tmp_path, {"source": "ghsl/volume"}, year=2012)
    # A cell of 500 m holds 25 pixels. Mollweide takes the Earth for a sphere, and so is 0.7% off.
    np.testing.assert_allclose(layer["x_2010"], 2500, rtol=0.01)
    np.testing.assert_allclose(layer["x_2015"], 5000, rtol=0.01)
    assert sorted(path[-10:] for path in mirror.paths()) == ["R9_C19.zip"] * 2 + ["R9_C20.zip"] * 2

    written(tmp_path / "another recipe", {"source": "ghsl/volume"}, year=2010)
    assert len(mirror.requests) == 4


GROWTH = {"start": 2020, "urban": "x", "demand": "d.csv"}
ESTIMATED = GROWTH | {"demand": {"history": "x", "table": "economy.csv"}}


@pytest.mark.parametrize(
    ("keys", "tables", "epochs"),
    [
        ({}, {"year": 2024}, {2020, 2025}),
        ({}, {"years": [2050]}, {2020, 2030}),
        ({"years": [2020]}, {"year": 2024}, {2020}),
        ({}, {"year": 1960, "years": [1960, 1987]}, {1975, 1985, 1990}),
        ({}, {"growth": GROWTH, "years": [2030]}, {2000, 2010, 2020}),
        ({}, {"growth": ESTIMATED}, set(range(1990, 2021, 5))),
    ],
)
def test_the_epochs_follow_the_maps_years(mirror, tmp_path, keys, tables, epochs):
    mirror.faults["GHS_"] = [(200, {}, b"PK\x03\x04")] * 99
    dwellgrid.check(recipe_of({"x": {"source": "ghsl/volume", **keys}}, **tables), out=tmp_path)
    assert {int(path.split("_E")[-1][:4]) for path in mirror.paths()} == epochs


def test_a_projection_that_a_mirror_lacks_is_done_without_but_never_half_of_one(mirror, tmp_path):
    published.ghsl(mirror.folder, "BUILT_S", 2020, AROUND, lambda x, y: 1)
    layer = written(tmp_path, {"source": "ghsl/surface"}, year=2028)
    assert "x_2020" in layer and "for 2025" in layer["warnings"][0]
    mirror.requests.clear()
    written(tmp_path, {"source": "ghsl/surface"}, year=2028)
    assert not mirror.requests

    published.ghsl(mirror.folder, "BUILT_S", 2025, AROUND, lambda x, y: 2)[0].unlink()
    recipe = recipe_of({"x": {"source": "ghsl/surface"}}, year=2028)
    with pytest.raises(InputError, match=r"E2025.*R9_C19\.zip"):
        dwellgrid.fetch(recipe, out=tmp_path, refresh=True)


@pytest.mark.parametrize(("value", "pixel_m"), [(9999, 100), (255, 100), (65535, 1000)])
def test_a_value_of_ghsl_that_looks_like_a_code_is_kept(mirror, tmp_path, value, pixel_m):
    published.ghsl(mirror.folder, "BUILT_V", 2020, AROUND, lambda x, y: value, pixel_m)
    layer = written(tmp_path, {"source": "ghsl/volume", "resolution": pixel_m})
    np.testing.assert_allclose(layer["x_2020"], value * (500 / pixel_m) ** 2, rtol=0.01)


def test_a_grid_like_ghsl_has_its_very_pixels(mirror, tmp_path):
    def stripes(x, y):
        return x // 100 % 7

    published.ghsl(mirror.folder, "BUILT_S", 2020, AROUND, stripes)
    source = {"source": "ghsl/surface"}
    recipe = recipe_of({"x": source}, grid={"like": source})
    with rasterio.open(dwellgrid.write_layers(recipe, out=tmp_path).paths["x_2020"]) as file:
        x, y = file.xy(*np.indices(file.shape))
        assert file.res == (100, 100)
        np.testing.assert_array_equal(file.read(1).ravel(), stripes(x, y))


@pytest.mark.parametrize("fault", [404, 500, (200, {}, b"<html>Sorry</html>")])
def test_a_tile_of_land_that_fails_is_named(mirror, tmp_path, fault):
    published.ghsl(mirror.folder, "BUILT_S", 2020, AROUND, lambda x, y: 1)
    mirror.faults["R9_C20"] = [fault] * 5
    with pytest.raises(InputError, match=r"R9_C20\.zip"):
        written(tmp_path, {"source": "ghsl/surface"})


def test_a_tile_that_ghsl_does_not_list_is_empty_sea(mirror, tmp_path):
    layer = written(tmp_path, {"source": "ghsl/surface"}, box=(-40, 30, -39.95, 30.05))
    assert (layer["x_2020"] == 0).all()
    assert not mirror.requests


def test_ghsl_lists_as_many_tiles_as_it_has():
    assert sum(ghsl._exists(row, col) for row in range(1, 19) for col in range(1, 37)) == 375


def ground_of(*boxes):
    zones = gpd.GeoSeries([shapely.box(*box) for box in boxes], crs=4326)
    grid = choose_grid(GridSection(resolution=1000), [zones])
    shapes = project(zones, grid)
    return Ground(grid, shapes, shapes, 1500)


def test_the_ground_follows_the_zones_even_across_the_antimeridian():
    fiji = ground_of((179.2, -16.8, 180, -16.5), (-180, -16.8, -179.5, -16.5))
    assert fiji.squares(1) == [(-180, -17), (179, -17)]
    assert ghsl._places_on(fiji) == [(12, 1), (12, 36)]
    assert ground_of((0.2, 0.2, 0.8, 0.8), (5.2, 3.2, 5.999, 3.8)).squares(1) == [
        (0, 0),
        (5, 3),
        (6, 3),
    ]


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 0, 90, 1, 1, 180, 360),
        Grid("ESRI:54009", -18_041_000, 9_000_000, 1e5, 1e5, 180, 361),
    ],
)
def test_a_global_grid_needs_every_square(grid):
    whole = np.array([shapely.box(*grid.bounds())])
    assert len(Ground(grid, whole, whole[:0], 1e5).squares(3)) == 120 * 60


def noisy_classes(lon, lat):
    noise = np.random.default_rng(0).choice([10, 20, 30], (len(lat), len(lon)))
    return np.where(lon > 9.6, 50, noise)


@pytest.mark.parametrize("how", ["ranges", "whole", "not optimised"])
def test_worldcover_is_read_by_window_where_it_can_be(mirror, tmp_path, how):
    driver = "GTiff" if how == "not optimised" else "COG"
    path = published.worldcover(mirror.folder, 9, 3, noisy_classes, 2400, driver=driver)
    mirror.sends_ranges = how != "whole"
    built = written(tmp_path, {"source": "esa/worldcover", "classes": [50]})
    assert (built["x"][built["lon"] > 9.604] == 1).all()
    assert (built["x"][built["lon"] < 9.596] == 0).all()
    if how == "ranges":
        assert mirror.sent_bytes < path.stat().st_size / 3


def test_a_missing_tile_of_worldcover_is_water_unless_people_live_in_it(mirror, tmp_path):
    published.worldcover(mirror.folder, 9, 3, lambda lon, lat: 10)
    coast = (8.98, 5.0, 9.04, 5.02)
    layer = written(tmp_path, {"source": "esa/worldcover"}, box=coast)
    assert set(layer["x"][layer["lon"] < 8.99]) == {80} and set(
        layer["x"][layer["lon"] > 9.01]
    ) == {10}
    assert "N03E006" in layer["warnings"][0]
    asked = len(mirror.requests)
    written(tmp_path, {"source": "esa/worldcover"}, box=coast)
    assert len(mirror.requests) == asked

    inland = (8.5, 5.0, 8.52, 5.02)
    with pytest.raises(InputError, match=r"N03E006.*zones with people"):
        written(tmp_path, {"source": "esa/worldcover"}, box=inland)
    published.worldcover(mirror.folder, 6, 3, lambda lon, lat: 40)
    assert (written(tmp_path, {"source": "esa/worldcover"}, box=inland)["x"] == 40).all()


def test_a_missing_tile_of_worldcover_is_no_sea_where_the_dem_lists_land(mirror, tmp_path):
    published.worldcover(mirror.folder, 9, 3, lambda lon, lat: 10)
    published.dem(mirror.folder, 90, 8, 5, lambda lon, lat: 200)
    recipe = recipe_of({"x": {"source": "esa/worldcover"}}, box=(8.98, 5.0, 9.04, 5.02))
    (problem,) = dwellgrid.check(recipe, out=tmp_path).problems
    assert "N03E006" in problem


@pytest.mark.parametrize("pixel_m", [30, 90])
def test_a_mirror_of_either_dem_needs_no_list_of_tiles(mirror, tmp_path, pixel_m):
    published.dem(mirror.folder, pixel_m, 9, 5, lambda lon, lat: 200)
    next(mirror.folder.rglob("tileList.txt")).unlink()
    coast = (8.96, 5.5, 9.04, 5.52)
    layer = written(tmp_path, {"source": "copernicus/dem"}, box=coast)
    assert set(layer["x"][layer["lon"] < 8.98]) == {0}
    assert set(layer["x"][layer["lon"] > 9.02]) == {200}
    mirror.requests.clear()
    written(tmp_path, {"source": "copernicus/dem"}, box=coast)
    assert not mirror.requests
    with pytest.raises(InputError, match=r"N05_00_E007.*zones with people"):
        written(tmp_path, {"source": "copernicus/dem"}, box=(7.5, 5.5, 7.52, 5.52))


def test_the_dem_falls_back_to_90_m_with_no_seam_and_its_sea_is_zero(mirror, tmp_path):
    published.dem(mirror.folder, 30, 10, 5, lambda lon, lat: 300, side=720)
    for west in (9, 10):
        published.dem(mirror.folder, 90, west, 5, lambda lon, lat: 200)
    fine = {"source": "copernicus/dem", "version": "GLO-30"}
    layer = written(tmp_path, fine, box=(9.99, 5.5, 10.01, 5.505), resolution=50)
    assert layer["x"].min() == pytest.approx(200) and layer["x"].max() == pytest.approx(300)
    assert "GLO-90" in layer["warnings"][0]

    layer = written(tmp_path, {"source": "copernicus/dem"}, box=(8.96, 5.5, 9.04, 5.52))
    assert set(layer["x"][layer["lon"] < 8.98]) == {0}
    assert set(layer["x"][layer["lon"] > 9.02]) == {200}


def test_a_false_list_of_tiles_does_not_make_the_world_sea(mirror, tmp_path):
    mirror.faults["tileList"] = [(200, {}, b"Please try later")] * 2
    with pytest.raises(InputError, match="tileList"):
        written(tmp_path, {"source": "copernicus/dem"})


def test_lights_take_the_nearest_year_and_need_a_country(mirror, tmp_path):
    published.lights(mirror.folder, "CMR", 2015, AROUND, lambda lon, lat: 7)
    layer = written(tmp_path, {"source": "worldpop/lights", "country": "cmr"}, year=2005)
    np.testing.assert_allclose(layer["x_2015"], 7)
    with pytest.raises(RecipeError, match="`country` is missing"):
        written(tmp_path, {"source": "worldpop/lights"})


def houses(count_in_town):
    """Ten to a row group. Those in the town come first, and 200 more lie far away."""
    lon = np.r_[np.linspace(9.56, 9.62, count_in_town), np.linspace(20, 21, 200)]
    columns = {
        "geometry": shapely.box(lon, 5.04, lon + 1e-4, 5.0401),
        "height": np.full(len(lon), 10.0),
        "num_floors": np.full(len(lon), 1),
        "is_underground": [True, None, *[False] * (len(lon) - 2)],
        "names": [np.random.default_rng(row).bytes(5000) for row in range(len(lon))],
    }
    return "buildings/building", columns


def test_overture_fetches_only_the_row_groups_and_columns_that_are_needed(mirror, tmp_path):
    elsewhere = "buildings/building", {"geometry": [shapely.box(50, 50, 51, 51)]}
    published.overture(mirror.folder, "2026-09-23.1", [houses(20), elsewhere])
    layer = written(tmp_path, {"source": "overture/buildings"})
    assert layer["x_count"].sum() == pytest.approx(19)
    assert layer["x_volume"].sum() == pytest.approx(10 * layer["x_footprint"].sum())
    assert not mirror.paths("part-00001")
    assert mirror.sent_bytes < next(mirror.folder.rglob("part-00000*")).stat().st_size / 10


def test_a_region_keeps_its_release_until_it_is_refreshed_or_pinned(mirror, tmp_path):
    def release(**keys):
        recipe = recipe_of({"x": {"sum": {"source": "overture/buildings", **keys.pop("pin", {})}}})
        return dwellgrid.fetch(recipe, out=tmp_path, **keys).sources[0]["version"]

    published.overture(mirror.folder, "2026-08-01.0", [houses(20)])
    assert release() == "2026-08-01.0"
    published.overture(mirror.folder, "2026-09-23.1", [houses(30)])
    mirror.requests.clear()
    assert release() == "2026-08-01.0" and not mirror.requests
    assert release(refresh=True) == "2026-09-23.1"
    assert release(refresh=True, pin={"version": "2026-08-01.0"}) == "2026-08-01.0"
    with pytest.raises(InputError, match="after 60 days"):
        release(pin={"version": "2025-01-01.0"})


def test_places_roads_and_water_are_tidied_and_none_is_zero(mirror, tmp_path):
    points = shapely.points([9.56, 9.57, 9.58], 5.04)
    places = {
        "geometry": points,
        "basic_category": ["school", None, "shop"],
        "taxonomy": [{"primary": "x"}, {"primary": "school"}, None],
    }
    lines = shapely.linestrings([[(lon, 4.9), (lon, 5.2)] for lon in (9.5, 9.6)])
    segments = {"geometry": lines, "subtype": ["road", "rail"]}
    water = {"geometry": shapely.points([0, 20], [0, 20])}
    files = [("places/place", places), ("transportation/segment", segments), ("base/water", water)]
    published.overture(mirror.folder, "2026-09-23.1", files)

    schools = {"sum": {"source": "overture/places"}, "where": "category == 'school'"}
    assert written(tmp_path, schools)["x"].sum() == 2
    to_road = written(tmp_path, {"source": "overture/roads"})
    np.testing.assert_allclose(to_road["x"], (to_road["lon"] - 9.5) * 110_890, rtol=0.002)
    lakes = written(tmp_path, {"source": "overture/water"})
    assert (lakes["x"] == 0).all() and "no features" in lakes["warnings"][0]
    with pytest.raises(InputError, match="no features"):
        written(tmp_path, {"distance": {"source": "overture/water"}})


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ({"source": "ghsl/volumes"}, "Did you mean 'ghsl/volume'"),
        ({"sorce": "ghsl/volume"}, "Did you mean 'source'"),
        ({"source": ["ghsl/volume"]}, "there is no source"),
        ({"source": "ghsl/volume", "kind": "level"}, "Take `kind` out"),
        ({"source": "ghsl/volume", "years": [2021]}, "`years` has 2021"),
        ({"source": "ghsl/volume", "version": "R2019A"}, "'R2023A'"),
        ({"source": "ghsl/volume", "raster": "a.tif"}, "has both"),
        ({"source": "ghsl/volume", "fil": 0}, "Did you mean 'fill'"),
        ({"source": "hdx", "country": "CAF", "level": 1}, "stands for `zones`"),
        ({"density": {"source": "ghsl/volume"}}, "stands for a raster"),
        ({"cover": {"source": "esa/worldcover"}}, "give `classes`"),
        ({"source": "overture/roads", "version": "../x"}, "version"),
    ],
)
def test_a_slip_is_one_problem_and_asks_no_server(mirror, tmp_path, layer, words):
    layers = {"x": layer, "near": {"focal": "x", "window": 3}}
    (problem,) = dwellgrid.check(recipe_of(layers), out=tmp_path).problems
    assert "layers.x" in problem and words in problem
    assert not mirror.requests


def test_the_check_of_the_live_services_covers_every_source():
    assert live.LARGEST_CELL.keys() | live.PEOPLE.keys() == CATALOGUE.keys()


def test_real_worldcover_gives_the_same_by_window_as_from_the_whole_file(samples, tmp_path):
    whole = {"cover": str(next(samples.rglob("*N00E006_Map.tif"))), "classes": [50], "fill": 80}
    box = (6.70, 0.31, 6.74, 0.35)
    expected = written(tmp_path, whole, box=box)["x"]
    by_name = written(tmp_path, {"source": "esa/worldcover", "classes": [50]}, box=box)["x"]
    assert expected.max() > 0.5
    np.testing.assert_allclose(by_name, expected, atol=1e-4)


def test_real_overture_buildings_are_all_counted(samples, tmp_path):
    box = (7.39, 50.34, 7.40, 50.35)
    layer = written(tmp_path, {"source": "overture/buildings"}, box=box, resolution=100)
    assert layer["x_count"].sum() == pytest.approx(100)
