"""`assign`, against a brute-force sum in Shapely and against the census itself."""

import tracemalloc

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rasterio
import shapely
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import dwellgrid
from dwellgrid import DwellgridError, assign
from dwellgrid.cli import main
from dwellgrid.transfer.whole import rounded_by_zone
from tests import made
from tests.made import CRS, box

pytestmark = pytest.mark.filterwarnings("ignore::dwellgrid.jobs.delivery.NoteWarning")


def frame(shapes, crs=CRS, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def hut(row, col, side=0.1):
    return box(row, col, side, side)


def notes(result):
    return " ".join(result.attrs["warnings"])


@pytest.fixture
def people(tmp_path):
    """Write a published raster of one or more rows of people."""
    return lambda *rows: made.raster(tmp_path / "people.tif", np.array(rows, "float32"))


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Our own map of eight zones, those zones, and buildings that span cells and zones."""
    rng = np.random.default_rng(0)
    folder = tmp_path_factory.mktemp("town")
    zones = frame(made.voronoi(rng, 8, box(0, 0, 12, 12)), people=rng.integers(50, 900, 8))
    built = made.raster(folder / "built.tif", rng.exponential(5, (12, 12)).astype("float32"))
    recipe = {
        "grid": {"like": built},
        "census": [{"year": 2020, "zones": zones, "count": "people"}],
        "layers": {"built": {"raster": built, "kind": "amount"}},
        "model": {"method": "proportional"},
    }
    dwellgrid.map_population(recipe, out=folder / "out", report=False)
    outlines = [hut(*rng.uniform(0, 11.3, 2), side) for side in rng.uniform(0.1, 0.7, 150)]
    buildings = frame(outlines, height=rng.uniform(3, 30, 150))
    return folder / "out" / "population_2020.tif", zones, buildings


def test_people_follow_each_buildings_volume_in_each_cell(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.exponential(20, (6, 6)).astype("float32")
    centres = shapely.centroid([hut(*place) for place in rng.uniform(0.5, 5.4, (60, 2))])
    outlines = shapely.buffer(centres, rng.uniform(10, 45, 60), quad_segs=2)
    heights = rng.uniform(3, 30, 60)
    cells = np.array(made.squares(6, 1))
    volume = shapely.area(shapely.intersection(outlines[:, None], cells)) * heights[:, None]

    # The people of an empty cell go to the nearest cells with buildings.
    room = volume.sum(axis=0)
    distance = shapely.distance(shapely.centroid(cells)[:, None], shapely.centroid(cells))
    distance[:, room == 0] = np.inf
    pull = room * np.isclose(distance, distance.min(axis=1, keepdims=True))
    by_cell = values.ravel() @ (pull / pull.sum(axis=1, keepdims=True))
    expected = volume[:, room > 0] @ (by_cell[room > 0] / room[room > 0])

    found = assign(made.raster(tmp_path / "people.tif", values), frame(outlines, height=heights))
    assert np.allclose(found["people"], expected, rtol=1e-6)
    assert found.attrs["moved"] == pytest.approx(values.ravel()[room == 0].sum())
    assert found.attrs["moved"] > 0
    assert "no record of its zones" in notes(found)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "+proj=utm +zone=33 +datum=WGS84 +units=ft"])
def test_the_buildings_of_each_census_zone_hold_its_count(town, crs):
    raster, zones, buildings = town
    zone = buildings.set_geometry(buildings.centroid).sjoin(zones)["index_right"]
    parts = assign(raster, buildings.to_crs(crs))["people"]
    whole = assign(raster, buildings.to_crs(crs), integer=True)["people"]
    assert np.allclose(parts.groupby(zone).sum(), zones["people"], rtol=1e-6)
    assert whole.groupby(zone).sum().tolist() == zones["people"].tolist()
    assert whole.dtype == np.int64 and (whole - parts).abs().max() < 1


def test_the_order_of_the_rows_and_naming_the_maps_own_zones_change_nothing(town):
    raster, zones, buildings = town
    expected = assign(raster, buildings, integer=True)["people"]
    shuffled = buildings.sample(frac=1, random_state=0)
    found = assign(raster, shuffled, integer=True, zones=zones, workers=1)["people"]
    assert found.sort_index().tolist() == expected.tolist()


@given(st.integers(0, 10_000))
def test_whole_people_keep_every_zone_and_the_total(seed):
    rng = np.random.default_rng(seed)
    zone = rng.integers(0, 6, 200)
    counts = rng.integers(0, 90, 6) + np.array([0, 0.5, 0, 0.3, 0, 0.2])
    people = rng.exponential(1, 200) * rng.integers(0, 2, 200)
    people *= (counts / np.bincount(zone, people))[zone]
    whole = rounded_by_zone(people, zone, *rng.uniform(0, 9, (2, 200)))
    assert (np.abs(whole - people) < 1).all()
    assert (np.abs(np.bincount(zone, whole) - counts) < 1 - 1e-9).all()
    assert whole.sum() == round(counts.sum())


def test_people_pass_a_nearer_building_to_stay_in_their_zone(people):
    zones = frame([box(0, 0, 1, 3), box(0, 3, 1, 1)])
    buildings = frame([hut(0.5, 0.5), hut(0.5, 3.5)])
    assert assign(people([1, 0, 10, 5]), buildings)["people"].tolist() == [1, 15]
    found = assign(people([1, 0, 10, 5]), buildings, zones=zones)
    assert found["people"].tolist() == [11, 5]
    assert "10 people (62.5%) live in cells with no building" in notes(found)


def test_zones_of_scattered_parts_take_little_more_memory_than_compact_ones(people):
    # Each zone has two cells. If they are at opposite corners, its box holds most buildings.
    raster = people(*np.ones((20, 20)))
    cells = np.array(made.squares(20, 1))
    huts = frame(np.repeat(shapely.centroid(cells), 25))
    compact = shapely.union(cells[::2], cells[1::2])
    scattered = shapely.union(cells[:200], cells[:199:-1])
    assign(raster, huts, zones=frame(compact))  # This loads the kernels.
    peaks = []
    for zones in (compact, scattered):
        tracemalloc.start()
        found = assign(raster, huts, zones=frame(zones), workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        np.testing.assert_allclose(found["people"], 1 / 25)
    assert peaks[1] < 3 * peaks[0]


def test_a_zone_with_people_and_no_building_needs_a_choice(people):
    zones = frame([box(0, 0, 1, 1), box(0, 1, 1, 1)], name=["town", "island"])
    arguments = (people([30, 10, 7]), frame([hut(0.5, 0.5)]))
    with pytest.raises(DwellgridError, match=r"10 people \(25%\) .*island \(10, 100%\).*--unbuilt"):
        assign(*arguments, zones=zones)
    assert assign(*arguments, zones=zones, unbuilt="nearest")["people"].tolist() == [40]
    found = assign(*arguments, zones=zones, unbuilt="skip")
    assert found["people"].tolist() == pytest.approx([30])
    assert [found.attrs[key] for key in ("moved", "skipped", "outside")] == [0, 10, 7]
    # A very few go to the nearest building unasked.
    few = assign(people([2999, 1, 0]), arguments[1], zones=zones)
    assert few["people"].tolist() == [3000] and "island (1, 100%)" in notes(few)


def test_a_country_is_not_put_into_the_buildings_of_one_town(people):
    with pytest.raises(DwellgridError, match="over 5 km from any building"):
        assign(people([1] * 200), frame([hut(0.5, 0.5)]))


TWO = [hut(0.1, 0.1), hut(0.5, 0.5)]
POINTS = shapely.centroid(TWO)


@pytest.mark.parametrize(
    ("shapes", "columns", "arguments", "expected", "note"),
    [
        (TWO, {"use": ["home", "shop"]}, {"where": "use == 'home'"}, [12, 0], ""),
        (TWO, {"height": [9, None]}, {}, [9, 3], "1 (50%) have no height, and are given 3 m"),
        (TWO, {"height": [9, -9999]}, {"default_height": 27}, [3, 9], "given 27 m"),
        (TWO, {"height": [3, None], "num_floors": [5, 2]}, {}, [4, 8], ""),
        (TWO, {"height": [3, 30], "levels": [2, 1]}, {"floors": "levels"}, [8, 4], ""),
        (TWO, {"roof_height": [3, 30]}, {}, [6, 6], "may hold sizes: 'roof_height'"),
        (TWO, {"flats": [3, None]}, {"size": "flats"}, [12, 0], "1 have no --size"),
        (POINTS, {}, {}, [6, 6], "no footprints"),
        (POINTS, {"footprint_m2": [10, 20], "height_m": [4, 10]}, {}, [2, 10], ""),
        ([TWO[0], POINTS[1]], {}, {}, [6, 6], "are given the median"),
        ([*TWO, TWO[0].reverse()], {"height": [None, 3, 6]}, {}, [0, 4, 8], "taken for a repeat"),
        ([*POINTS, POINTS[0]], {}, {}, [4, 4, 4], ""),
        (TWO, {"is_underground": [False, True]}, {}, [12, 0], ""),
        ([TWO[0], hut(5, 5), None], {}, {}, [12, np.nan, np.nan], "2 lie off the map"),
        ([TWO[0], box(0, 0.9, 0.1, 0.4)], {}, {}, [6, 6], ""),
        (TWO, {"people": [1, 2]}, {}, [6, 6], "kept as 'people_original'"),
    ],
)
def test_sizes_and_odd_buildings(people, shapes, columns, arguments, expected, note):
    found = assign(people([12]), frame(shapes, **columns), **arguments)
    assert np.allclose(found["people"], expected, equal_nan=True)
    assert note in notes(found)


@pytest.mark.parametrize(
    ("value", "arguments", "message"),
    [
        (5, {"where": "use == 'house'"}, "'use' holds: home, shop"),
        (5, {"height": "hieght"}, "has no column 'hieght'"),
        (5, {"size": "area", "floors": "2"}, "takes the place of"),
        (5, {"size": "0 * area"}, "for no building"),
        (5, {"default_height": -1}, "above zero"),
        (5, {"crs": "EPSG:32634"}, "no feature on or near"),
        (5, {"zones": frame([box(0, 0, 1, 1)] * 2)}, "housed twice"),
        (5, {"zones": frame([box(0.8, 0.8, 0.2, 0.2)])}, "No building"),
        (-5, {}, "negative cells"),
    ],
)
def test_bad_input_is_refused_with_its_cause(people, value, arguments, message):
    with pytest.raises(DwellgridError, match=message):
        assign(people([value]), frame(TWO, use=["home", "shop"]), **arguments)


def test_a_raster_of_volume_is_not_taken_for_people(tmp_path):
    raster = made.raster(tmp_path / "volume.tif", np.array([[12]], "float32"))
    with pytest.raises(DwellgridError, match="does not hold people"):
        assign(raster, frame(TWO))
    with rasterio.open(raster, "r+") as file:
        file.update_tags(units="people")
    assert assign(raster, frame(TWO))["people"].sum() == pytest.approx(12)


def test_a_raster_in_degrees_across_the_antimeridian(tmp_path):
    values = np.array([[3, 5]], "float32")
    raster = made.raster(tmp_path / "fiji.tif", values, 0.01, 179.99, -17, "EPSG:4326")
    (tmp_path / "huts.csv").write_text("lon,lat\n-179.995,-17.005\n179.995,-17.005\n")
    found = assign(raster, tmp_path / "huts.csv")
    assert found["people"].tolist() == [5, 3]
    assert found.geometry.x.tolist() == [-179.995, 179.995]


@pytest.mark.parametrize("out", ["homes.gpkg", "homes.parquet"])
def test_the_command_writes_tiles_of_buildings_as_they_were(people, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    sources = pd.arrays.ArrowExtensionArray(pa.array([[{"dataset": "survey"}]]))
    first = frame(TWO[:1], name=["007"], fid=[1], sources=sources, nothing=[None])
    first.to_parquet("tile_1.parquet")
    second = frame([shapely.MultiPolygon(TWO[1:]), hut(9, 9)], name=["a", "b"], fid=[1, 2])
    second.to_crs(4326).to_parquet("tile_2.parquet")
    command = ["assign", people([12]), "tile_*.parquet", "--integer", "--out", out]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert "12 people in 2 of 3 buildings" in result.output
    written = gpd.read_file(out) if out.endswith("gpkg") else gpd.read_parquet(out)
    assert np.allclose(written["people"], [6, 6, np.nan], equal_nan=True)
    assert written["name"].tolist() == ["007", "a", "b"]
    assert written.crs == CRS and np.allclose(written.area, 100)


def test_a_column_of_floor_area_is_followed_unasked(people):
    huts = [hut(0.1, 0.1), hut(0.4, 0.4), hut(0.7, 0.7, side=0.2)]
    buildings = frame(huts, floor_area=[100, 300, None])
    # The last has four times the footprint of the others, whose median is 200.
    assert assign(people([120]), buildings)["people"].tolist() == pytest.approx([10, 30, 80])
    by_footprint = assign(people([120]), buildings, default_height=3)
    assert by_footprint["people"].tolist() == pytest.approx([20, 20, 80])


def test_a_zone_with_some_buildings_missing_is_named_with_its_number(people):
    zones = frame([box(0, 0, 1, 2), box(0, 2, 1, 2)], name=["whole", "patchy"])
    buildings = frame([hut(0.4, col + 0.4) for col in range(3)])
    housed = assign(people([50, 50, 80, 20]), buildings, zones=zones)
    assert "1 zone: patchy (20, 20%)" in notes(housed)


def test_a_run_with_one_map_stands_for_that_map(town):
    raster, zones, buildings = town
    assert assign(raster.parent, buildings, integer=True)["people"].sum() == zones["people"].sum()


def test_an_output_that_a_glob_of_inputs_takes_in_is_refused(people, tmp_path):
    frame([hut(0.4, 0.4)]).to_file(tmp_path / "b1.gpkg")
    arguments = (people([5]), str(tmp_path / "b*.gpkg"))
    assign(*arguments, out=tmp_path / "b2.gpkg")
    with pytest.raises(DwellgridError, match="one of the inputs"):
        assign(*arguments, out=tmp_path / "b2.gpkg")
