import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.crs import transformer, unit_m
from dwellgrid.grid import Grid, Tile
from dwellgrid.report.pictures import per_km2
from tests import made
from tests.features import layer, saved

GEOD = pyproj.Geod(ellps="WGS84")
BOUND_MERCATOR = "+proj=merc +ellps=intl +towgs84=-87,-98,-121 +units=m"
CRSS = [
    BOUND_MERCATOR,
    "EPSG:3857+5773",
    "EPSG:3832",
    "EPSG:4087",
    "ESRI:54003",
    "EPSG:4807",
    "EPSG:4326",
    "EPSG:3034",
    "EPSG:3413",
    "EPSG:32633",
    "EPSG:27572",
    "EPSG:7415",
    "ESRI:54030",
    "ESRI:54042",
    "EPSG:3035",
    "EPSG:6933",
    "EPSG:8857",
    "+proj=lcc +lat_1=20 +lat_2=60 +datum=NAD83 +units=us-ft",
]
ROBINSON = Grid("ESRI:54030", 9e6, 7.5e6, 30_000.0, 30_000.0, 30, 40)


def grid_at(crs, lon, lat, metres, cells=24):
    x, y = transformer("EPSG:4326", crs).transform(lon, lat)
    size = metres / unit_m(crs)
    return Grid(crs, x - size * cells / 2, y + size * cells / 2, size, size, cells, cells)


def true_km2(grid, row, col):
    outline = shapely.segmentize(shapely.box(*grid.bounds(Tile(row, col, 1, 1))), grid.dx / 20)
    to_degrees = transformer(grid.crs, "EPSG:4326")
    return (
        abs(
            GEOD.polygon_area_perimeter(*to_degrees.transform(*shapely.get_coordinates(outline).T))[
                0
            ]
        )
        / 1e6
    )


def areas(grid, tile=None):
    tile = tile or grid.whole
    return np.broadcast_to(grid.area_km2(tile), tile.shape)


places = st.tuples(st.floats(-10, 45), st.floats(15, 68), st.sampled_from([30, 1000, 9000, 40_000]))


@pytest.mark.parametrize("crs", CRSS)
@settings(max_examples=6)
@given(places, st.integers(0, 23), st.integers(0, 23))
def test_a_cell_has_its_area_on_the_ellipsoid(crs, place, row, col):
    grid = grid_at(crs, *place)
    # PROJ's Robinson is a table, whose pieces meet a little apart.
    tolerance = 5e-3 if crs == "ESRI:54030" else 1.2e-3
    assert areas(grid)[row, col] == pytest.approx(true_km2(grid, row, col), rel=tolerance)


@given(
    st.sampled_from(CRSS),
    places,
    st.builds(Tile, *[st.integers(0, 11)] * 2, *[st.integers(1, 12)] * 2),
)
def test_a_cell_has_one_area_whichever_tile_or_grid_asks(crs, place, tile):
    grid = grid_at(crs, *place)
    expected = areas(grid)[tile.within(grid.whole)]
    np.testing.assert_array_equal(areas(grid, tile), expected)
    np.testing.assert_allclose(areas(grid.cut(tile)), expected, rtol=1e-8)


@pytest.mark.parametrize(
    "crs", ["EPSG:32633", "EPSG:3035", "ESRI:54009", "ESRI:54008", "EPSG:6933", "ESRI:54052"]
)
def test_a_true_plane_keeps_its_plain_area(crs):
    grid = grid_at(crs, 15, 47, 1000)
    np.testing.assert_array_equal(grid.area_km2(grid.whole), np.ones((24, 1)))


@pytest.mark.parametrize(
    "crs", ["ESRI:54030", "ESRI:54042", "EPSG:3413", "EPSG:3034", "+proj=ortho", "EPSG:32633"]
)
def test_cells_off_the_globe_have_an_area(crs):
    found = areas(Grid(crs, -2.1e7, 1.2e7, 3e5, 3e5, 80, 140))
    assert np.isfinite(found).all()
    assert (found > 0).all()


def test_a_projection_that_proj_cannot_compute_keeps_its_plain_area():
    assert areas(Grid("ESRI:54099", 1e6, 1e6, 1000, 1000, 1, 1)).item() == 1


def test_the_cell_on_a_pole_has_its_area():
    grid = Grid("EPSG:3413", -1500, 1500, 1000, 1000, 3, 3)
    assert areas(grid)[1, 1] == pytest.approx(true_km2(grid, 1, 1), rel=1e-4)


@pytest.mark.parametrize("crs", [BOUND_MERCATOR, "ESRI:54003", "ESRI:54030", "EPSG:3413"])
def test_people_spread_by_area_have_the_density_of_their_zone(tmp_path, crs):
    zone = shapely.segmentize(shapely.box(60, 40, 75, 62), 0.05)
    census = made.counts(tmp_path / "z.parquet", [zone], [1e6], crs=4326)
    recipe = {
        "grid": {"crs": crs, "resolution": 50_000},
        "census": [census],
        "model": {"method": "area"},
    }
    dwellgrid.map_population(recipe, out=tmp_path / "out", density=True, report=False, workers=1)
    density = made.read(tmp_path / "out/density_2020.tif")
    expected = 1e6 / (abs(GEOD.geometry_area_perimeter(zone)[0]) / 1e6)
    assert np.nanmax(density) == pytest.approx(expected, rel=1e-3)
    assert np.nanmedian(density) == pytest.approx(expected, rel=1e-3)


def test_features_are_shared_out_by_true_area_and_length(tmp_path):
    file = saved(tmp_path / "p.parquet", [shapely.box(*ROBINSON.bounds())], ROBINSON.crs)
    found = layer(tmp_path, {"sum": file, "value": "1"}, ROBINSON)
    np.testing.assert_allclose(found, areas(ROBINSON) / areas(ROBINSON).sum(), rtol=1e-5)
    bend = [ROBINSON.to_xy(20, 3.5), ROBINSON.to_xy(2.5, 3.5), ROBINSON.to_xy(2.5, 30)]
    file = saved(
        tmp_path / "l.parquet", [shapely.segmentize(shapely.LineString(bend), 5000)], ROBINSON.crs
    )
    found = layer(tmp_path, {"sum": file, "value": "length"}, ROBINSON)
    across_cell = ROBINSON.lon_lat(*ROBINSON.to_xy(np.array([2.5, 2.5]), np.array([10, 11])))
    assert found[2, 10] == pytest.approx(GEOD.line_length(*across_cell), rel=1e-3)


def test_a_kernel_density_is_per_true_km2(tmp_path):
    file = saved(tmp_path / "p.parquet", [shapely.Point(ROBINSON.to_xy(15, 20))], ROBINSON.crs)
    found = layer(tmp_path, {"density": file, "bandwidth": 100_000}, ROBINSON)
    total = sum(
        found[row, col] * true_km2(ROBINSON, row, col) for row, col in np.argwhere(found).tolist()
    )
    assert total == pytest.approx(1, rel=2e-3)


def test_a_picture_of_even_density_is_even():
    per_cell = areas(ROBINSON).reshape(15, 2, 20, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(per_km2(per_cell, ROBINSON), 1, rtol=5e-3)
