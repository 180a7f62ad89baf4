"""`totals --near`, against geodesics from pyproj and against areas from geometry."""

import math

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid import totals
from dwellgrid.cli import main
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.kernels.segment_tree import SegmentTree
from tests.made import LEFT, TOP, box, raster

GEOD = pyproj.Geod(ellps="WGS84")
# This is true to scale within a millionth, so that areas on its plane are an oracle.
TRUE = f"+proj=tmerc +lat_0=45 +lon_0=15 +x_0={LEFT} +y_0={TOP} +datum=WGS84"


def frame(shapes, crs=TRUE, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def people(*arguments, **options):
    return totals(*arguments, workers=1, **options).table["people"].to_numpy()


@pytest.fixture
def plain(tmp_path):
    """A person in each hectare of a square of 4 km."""
    return raster(tmp_path / "plain.tif", np.ones((40, 40), "float32"), crs=TRUE)


def by_geodesics(values, place, clinics, bins, samples=24):
    """Spread each cell's people over a lattice of points, and measure from each of them."""
    size, left, top, crs = place
    rows, cols = (np.indices(np.multiply(values.shape, samples)) + 0.5) / samples
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    lon, lat = to_degrees(left + cols * size, top - rows * size)
    each = [GEOD.inv(lon, lat, lon * 0 + x, lat * 0 + y)[2] for x, y in clinics]
    bands = np.searchsorted(bins, np.min(each, axis=0), side="right")
    weights = np.kron(values, np.ones((samples, samples))) / samples**2
    return np.bincount(bands.ravel(), weights.ravel(), len(bins) + 1)


@pytest.mark.parametrize(
    ("place", "clinics", "bins"),
    [
        # Web Mercator doubles distances at 60 degrees.
        ((500, 1_190_000, 8_400_000, "EPSG:3857"), [(10.71, 59.99), (10.74, 59.98)], [600, 1500]),
        # One clinic lies across the antimeridian, and off the map.
        ((0.01, 179.9, -16.5, "EPSG:4326"), [(-179.99, -16.55), (179.92, -16.52)], [3000, 6000]),
        ((0.01, 179.95, -16.5, "EPSG:4326"), [(-179.98, -16.55)], [2000, 5000]),
        # Mollweide shears the ground far from its middle.
        ((1000, 12_050_000, 4_300_000, "ESRI:54009"), [(136.78, 35.63)], [2000, 4000]),
        ((1000, 980_000, 200_000, "EPSG:2263"), [(-74.0, 40.7)], [500, 1200]),  # In feet.
        ((20_000, -100_000, 100_000, "EPSG:3413"), [(0, 89.7), (170, 89.2)], [40_000, 70_000]),
        ((2, 100, 70, "EPSG:4326"), [(105, 61), (90, 50)], [400_000, 1_000_000]),
    ],
)
def test_distances_are_true_in_any_crs(tmp_path, place, clinics, bins):
    values = np.random.default_rng(0).gamma(1, 10, (10, 10)).astype("float32")
    path = raster(tmp_path / "people.tif", values, *place)
    expected = by_geodesics(values, place, clinics, bins)
    assert expected.min() > 0.03 * values.sum()
    found = people(path, near=frame(shapely.points(clinics), 4326), bins=bins)
    assert found == pytest.approx(expected, abs=0.001 * expected.sum())
    assert found.sum() == pytest.approx(values.sum(dtype=float))


ROAD = shapely.LineString([(LEFT - 900, TOP - 300), (LEFT + 2000, TOP - 1700), (LEFT, TOP - 9000)])
PARK = box(5.3, 7.1, 25, 27).difference(box(12.5, 12.2, 11, 13))


@pytest.mark.parametrize(
    "features",
    [
        [ROAD],
        [PARK],
        [PARK, box(3, 3, 9, 9)],
        [shapely.GeometryCollection([ROAD, box(30, 30, 3, 3)]), box(5, 30, 1, 1).centroid],
    ],
    ids=["line", "polygon", "overlapping", "mixed"],
)
def test_each_zone_has_the_ground_that_buffers_cover(plain, features):
    zones = [box(0, 0, 40, 17.37), box(0, 17.37, 21.6, 22.63)]
    outside = box(0, 0, 40, 40).difference(shapely.union_all(zones))
    bins = [30, 250]
    buffers = [shapely.union_all(shapely.buffer(features, edge, quad_segs=64)) for edge in bins]
    within = shapely.area(shapely.intersection(np.array([*zones, outside])[:, None], buffers))
    ground = shapely.area([*zones, outside])[:, None]
    expected = np.diff(np.hstack([within, ground]), prepend=0) / 1e4
    found = people(plain, frame(zones), near=frame(features).to_crs(4326), bins=bins)
    assert found == pytest.approx(expected.ravel(), rel=0.002, abs=0.02)


def test_a_zone_gets_only_its_own_side_of_a_cell(plain):
    """The edge and the border run through the same cells, a quarter of a cell apart."""
    road = shapely.LineString([(LEFT - 25, TOP + 9000), (LEFT - 25, TOP - 9000)])
    east = box(0, 10.5, 40, 29.5)
    expected = [0, 29.5 * 40, 10.25 * 40, 0.25 * 40]
    # The west gets the same whether it is a zone or lies outside them.
    for zones in ([east], [east, box(0, 0, 40, 10.5)]):
        found = people(plain, frame(zones), near=frame([road]), bins=[1050])
        assert found[:4] == pytest.approx(expected, abs=0.01)


def test_cells_far_coarser_than_the_bands_give_their_share_and_a_note(tmp_path):
    path = raster(tmp_path / "coarse.tif", np.full((2, 2), 1e6, "float32"), size=10_000, crs=TRUE)
    well = frame([shapely.Point(LEFT + 3217, TOP - 6543)])
    result = totals(path, near=well, bins=[0, 500, 2000])
    assert result.table["band"].tolist() == ["< 500", "[500, 2000)", ">= 2000"]
    circles = math.pi * np.array([500, 2000]) ** 2 / 100
    assert result.table["people"].cumsum()[:2].tolist() == pytest.approx(circles, rel=0.003)
    assert "rough guide" in result.warnings[0]


def test_a_polygon_may_hold_the_whole_map_or_cross_the_antimeridian(plain, tmp_path):
    country = frame([shapely.box(5, 35, 25, 55)], 4326)
    assert people(plain, near=country, bins=[100]).tolist() == [1600, 0]
    fiji = raster(
        tmp_path / "fiji.tif", np.ones((10, 20), "float32"), 0.01, 179.9, -16.5, "EPSG:4326"
    )
    reef = shapely.Polygon([(179.95, -17), (-179.97, -17), (-179.97, -16), (179.95, -16)])
    assert people(fiji, near=frame([reef], 4326), bins=[10]) == pytest.approx([80, 120], abs=0.3)


def test_a_world_map_measures_across_its_own_edge(tmp_path):
    values = np.zeros((18, 36), "float32")
    values[8, 35] = 100
    world = raster(tmp_path / "world.tif", values, 10, -180, 90, "EPSG:4326")
    expected = by_geodesics(values[8:9, 35:], (10, 170, 10, 4326), [(-178, 5)], [700_000], 200)
    found = people(world, near=frame([shapely.Point(-178, 5)], 4326), bins=[700_000])
    assert found == pytest.approx(expected, rel=0.004)


def test_features_beyond_the_last_band_give_a_note_and_those_of_another_place_an_error(plain):
    result = totals(plain, near=frame([shapely.Point(16, 45)], 4326), bins=[1000])
    assert result.table["people"].tolist() == [0, 1600]
    assert "within 1,000 m of the map" in result.warnings[0]
    with pytest.raises(InputError, match="no feature on or near"):
        totals(plain, near=frame([shapely.Point(-100, -40)], 4326), bins=[1000])
    with pytest.raises(InputError, match="swapped"):
        totals(plain, near=frame([shapely.Point(44.98, 15.02)], 4326), bins=[1000])


def test_the_command_picks_features_from_a_table(plain, tmp_path):
    table = tmp_path / "places.csv"
    table.write_text("lon,lat,kind\n15.025,44.982,clinic\n15.01,44.99,shop\n,,clinic\n")
    words = ["totals", plain, "--near", str(table), "--bins", "1000"]
    printed = CliRunner().invoke(main, [*words, "--near-where", "kind == 'clinic'"])
    within = float(printed.stdout.splitlines()[1].removeprefix('"(all)","< 1000",'))
    assert within == pytest.approx(100 * math.pi, rel=0.001)
    assert "no place" in printed.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs --bins"),
        ({"bins": [-1, 5]}, "above zero"),
        ({"bins": [0]}, "above zero"),
        ({"bins": [5], "by": "a.tif"}, "only one"),
        ({"near": None, "near_where": "a"}, "--near-where is for --near"),
    ],
)
def test_options_that_do_not_fit_are_refused(plain, options, message):
    with pytest.raises(RecipeError, match=message):
        totals(plain, **{"near": frame([ROAD])} | options)


@given(st.integers(1, 300), st.integers(0, 99))
def test_the_tree_finds_the_nearest_of_any_segments(count, seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 30, (count, 2)).astype(float)
    flat = np.stack([starts, starts + rng.integers(-2, 3, (count, 2))], axis=1)
    places = rng.uniform(-10, 40, (40, 2))
    expected = shapely.distance(shapely.points(places)[:, None], shapely.linestrings(flat))
    tree = SegmentTree.of(np.pad(flat, ((0, 0), (0, 0), (0, 1))))
    assert tree.distances(np.pad(places, ((0, 0), (0, 1)))) == pytest.approx(expected.min(axis=1))
