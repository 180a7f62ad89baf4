import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.crs import globe_of
from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field
from dwellgrid.layers.regrid import regridded
from dwellgrid.zones.place import project
from dwellgrid.zones.zoning import Zoning
from tests import made
from tests.features import layer, saved

GEOD = pyproj.Geod(ellps="WGS84")
CUTS = {
    **dict.fromkeys(
        ["ESRI:54009", "EPSG:8857", "ESRI:54030", "EPSG:3857", "ESRI:54008", "ESRI:54042"], 180
    ),
    **dict.fromkeys(["EPSG:4326", "EPSG:6933", "EPSG:3857+5773", "ESRI:54052"], 180),
    **dict.fromkeys(["EPSG:8859", "EPSG:3832"], -30),
    "+proj=moll +lon_0=180 +x_0=1000000 +datum=WGS84": 0,
    "+proj=eqearth +lon_0=11 +ellps=intl +towgs84=-87,-98,-121": -169,
}


def world(crs, cells=180):
    if crs == "EPSG:4326":
        return Grid(crs, -180, 90, 360 / cells, 360 / cells, cells // 2, cells)
    rim = globe_of(crs).rim
    half = rim.half_width.max() if rim else 2.004e7
    size = 2 * half / cells
    return Grid(
        crs, globe_of(crs).middle_x - half, size * cells * 0.35, size, size, int(cells * 0.7), cells
    )


def true_km2(shape):
    return abs(GEOD.geometry_area_perimeter(shapely.segmentize(shape, 0.1))[0]) / 1e6


def covered_km2(shape, grid, crs=4326):
    zoning = Zoning.of(gpd.GeoSeries([shape], crs=crs), grid)
    return (zoning.coverage(grid.whole).spread() * grid.area_km2(grid.whole)).sum()


def with_jumps(shape):
    return shapely.transform(shape, lambda x, y: ((x + 180) % 360 - 180, y), interleaved=False)


def ring_at(lat):
    return shapely.points(np.arange(-175, 180, 5.0), lat)


@pytest.mark.parametrize(("crs", "cut"), CUTS.items())
@settings(max_examples=5)
@given(
    st.integers(0, 6),
    st.integers(0, 6),
    st.integers(-60, 55),
    st.sampled_from(["on", "jump", "split"]),
)
def test_a_zone_on_the_cut_of_a_world_map_keeps_its_area(crs, cut, west, east, south, stored):
    outline = shapely.box(cut - west - (not east), south, cut + east, south + 5)
    zone = outline.difference(outline.centroid.buffer(0.4, quad_segs=2))
    halves = shapely.intersection(zone, shapely.box([-360, 180], -90, [180, 360], 90))
    halves[1] = shapely.affinity.translate(halves[1], -360)
    split = shapely.union_all(halves[shapely.area(halves) > 0])
    shape = {"on": zone, "jump": with_jumps(zone), "split": split}[stored]
    expected = true_km2(outline) - true_km2(outline.difference(zone))
    assert covered_km2(shape, world(crs)) == pytest.approx(expected, rel=0.012)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:8857", "EPSG:8859", "ESRI:54009", "EPSG:6933"])
@pytest.mark.parametrize(
    "bounds", [(-180, -90, 180, 90), (-180, 10, 180, 20), (-180, 0, 30, 9), (-170, -60, 170, 70)]
)
def test_a_zone_as_wide_as_the_world_is_taken_as_drawn(crs, bounds):
    west, south, east, north = bounds
    expected = true_km2(shapely.box(0, south, 1, north)) * (east - west)
    assert covered_km2(shapely.box(*bounds), world(crs)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:8859", "ESRI:54009", "EPSG:3031"])
@pytest.mark.parametrize("stored", ["ring", "box", "polar", "holed"])
def test_a_zone_round_a_pole_holds_the_pole(crs, stored):
    grid = Grid(crs, -3e6, 3e6, 1e5, 1e5, 60, 60) if crs == "EPSG:3031" else world(crs)
    ring, hole = (shapely.get_coordinates(ring_at(lat)) for lat in (-70, -80))
    shapes = {"ring": shapely.Polygon(ring), "box": shapely.box(-180, -90, 180, -70)}
    shapes["polar"] = gpd.GeoSeries([shapes["ring"]], crs=4326).to_crs(3031)[0]
    shapes["holed"] = shapely.Polygon(ring, [hole])
    expected = 360 * true_km2(shapely.box(0, -80 if stored == "holed" else -90, 1, -70))
    found = covered_km2(shapes[stored], grid, 3031 if stored == "polar" else 4326)
    assert found == pytest.approx(expected, rel=0.01)


def test_a_zone_is_cut_where_a_map_is_interrupted():
    greenland = shapely.box(-50, 62, -30, 75)
    assert covered_km2(greenland, world("ESRI:54052")) == pytest.approx(
        true_km2(greenland), rel=0.01
    )


@pytest.mark.parametrize("stored", ["ESRI:54009", "EPSG:3857", "ESRI:54030"])
@pytest.mark.parametrize("crs", ["ESRI:54009", "EPSG:4326"])
def test_a_zone_that_was_saved_torn_or_cut_in_a_world_projection_is_whole(stored, crs):
    zone = shapely.Point(179.5, -17).buffer(3)
    torn = gpd.GeoSeries([with_jumps(zone)], crs=4326).to_crs(stored)[0]
    cut = project(gpd.GeoSeries([zone], crs=4326), world(stored))[0]
    for shape in (torn, cut):
        assert covered_km2(shape, world(crs), stored) == pytest.approx(true_km2(zone), rel=0.01)


@pytest.mark.parametrize("crs", ["ESRI:54009", "EPSG:8857", "EPSG:3857", "EPSG:4326"])
def test_map_totals_and_score_agree_across_the_antimeridian(tmp_path, crs):
    shapes = [with_jumps(shapely.box(177, -20, 184, -14)), shapely.box(170, -20, 177, -14)]
    census = made.counts(tmp_path / "z.parquet", shapes, [700, 700], crs=4326)
    recipe = {
        "grid": {"crs": crs, "resolution": 25_000},
        "census": [census],
        "model": {"method": "area"},
    }
    dwellgrid.map_population(recipe, out=tmp_path / "out", report=False, workers=1)
    raster = str(tmp_path / "out/population_2020.tif")
    people = made.read(raster)
    assert np.nansum(people) == pytest.approx(1400)
    assert np.count_nonzero(people > 0) < 2200
    assert people.shape[1] < 70 or globe_of(crs).period is None
    inner = [with_jumps(shapely.box(179, -19, 182, -15)), shapely.box(-178, -19, -177, -15)]
    zones = made.counts(tmp_path / "inner.parquet", inner, [200, 67], crs=4326)["zones"]
    totals = dwellgrid.totals(raster, zones, workers=1)
    assert totals.table["people"][:2].tolist() == pytest.approx([200, 66.7], rel=0.03)
    assert dwellgrid.score_map(raster, census["zones"], "people", workers=1).relative_mae < 0.03


@pytest.mark.parametrize(("crs", "cut"), [each for each in CUTS.items() if each[0] != "ESRI:54052"])
def test_features_across_the_cut_lie_on_its_two_sides(tmp_path, crs, cut):
    grid = world(crs)
    road = shapely.LineString([(cut - 1, 10), (cut + 1, 10)])
    shapes = with_jumps(np.array([shapely.box(cut - 1, -12, cut + 1, -10), road]))
    found = layer(tmp_path, {"sum": saved(tmp_path / "f.parquet", shapes, 4326)}, grid).sum(axis=0)
    assert [found[:10].sum(), found[-10:].sum()] == pytest.approx([1, 1], rel=0.02)
    density = layer(
        tmp_path, {"density": saved(tmp_path / "p.parquet", shapes[:1], 4326), "bandwidth": 1}, grid
    )
    assert density.any()
    assert not density[:, 10:-10].any()


def field_of(values, grid):
    def compute(tile):
        part = np.full(tile.shape, np.nan)
        inside = tile & grid.whole
        part[inside.within(tile)] = values[inside.within(grid.whole)]
        return part

    return Field("values", grid, "amount", compute)


@pytest.mark.parametrize(("crs", "cut"), [each for each in CUTS.items() if each[0] != "ESRI:54052"])
@pytest.mark.parametrize("left", [-180, 0])
def test_a_raster_across_the_cut_keeps_its_sum_and_its_place(crs, cut, left):
    source = Grid("EPSG:4326", left, 70, 1, 1, 140, 360)
    lon, _ = source.centres(source.whole)
    values = np.broadcast_to(np.abs((lon - cut + 180) % 360 - 180) < 3, source.whole.shape).astype(
        float
    )
    grid = world(crs)
    found = np.nan_to_num(regridded(field_of(values, source), grid).read())
    assert found.sum() == pytest.approx(values.sum(), rel=1e-4)
    assert not found[:, 60:120].any()


def test_a_tile_on_the_rim_of_a_world_map_reaches_a_local_grid():
    tile = Grid(
        "ESRI:54009", -18.04e6, -1.5e6, 20_000, 20_000, 50, 45
    )  # Its middle is off the globe.
    values = np.zeros(tile.whole.shape)
    values[20, 30] = 7
    fiji = Grid("+proj=laea +lat_0=-17 +lon_0=179 +datum=WGS84", -6e5, 6e5, 3e4, 3e4, 40, 40)
    assert np.nansum(regridded(field_of(values, tile), fiji).read()) == pytest.approx(7, rel=1e-4)


def test_a_mercator_grid_runs_on_past_the_edge_of_a_mercator_raster():
    source = world("EPSG:3857")
    values = np.indices(source.whole.shape)[1].astype(float)
    past = source.cut(source.whole._replace(col=178, width=4))
    np.testing.assert_allclose(
        regridded(field_of(values, source), past).read()[9], [178, 179, 0, 1], atol=1e-3
    )


@pytest.mark.parametrize("left", [-180, 0])
def test_a_raster_is_whole_round_a_pole(left):
    source = Grid("EPSG:4326", left, 90, 1, 0.1, 400, 360)
    grid = Grid("EPSG:3413", -2.01e6, 2.02e6, 5e4, 5e4, 80, 80)
    found = regridded(field_of(source.area_km2(source.whole) * np.ones(360), source), grid).read()
    far = np.hypot(*np.meshgrid(*grid.centres(grid.whole))) > 2e5
    np.testing.assert_allclose(found[far], grid.area_km2(grid.whole)[far], rtol=0.02)
