"""`interpolate`, against tobler, exactextract, Shapely and the ellipsoid."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from click.testing import CliRunner
from exactextract import exact_extract
from hypothesis import given, settings
from hypothesis import strategies as st
from tobler.area_weighted import area_interpolate

import dwellgrid
from dwellgrid import DwellgridError, interpolate
from dwellgrid.cli import main
from tests import made
from tests.made import CRS, box

pytestmark = pytest.mark.filterwarnings("ignore::dwellgrid.jobs.delivery.NoteWarning")

WHOLE = box(0, 0, 20, 20)


def zones(shapes, crs=CRS, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def census(rng, number=12, outline=WHOLE):
    shapes = made.voronoi(rng, number, outline)
    people = rng.integers(1, 1000, number)
    return zones(shapes, people=people, income=rng.uniform(10, 90, number))


def halves(**columns):
    return zones([box(0, 0, 20, 10), box(0, 10, 20, 10)], name=["west", "east"], **columns)


def quarters():
    return zones(made.squares(2, 10), name=["nw", "ne", "sw", "se"])


def notes(frame):
    return " ".join(frame.attrs["warnings"])


@pytest.mark.parametrize(("sources", "targets"), [(12, 300), (300, 12)])
def test_an_overlay_agrees_with_tobler(sources, targets):
    rng = np.random.default_rng(0)
    source = census(rng, sources)
    target = zones(made.voronoi(rng, targets, WHOLE))
    found = interpolate(source, target, counts=["people"], rates=["income"])
    expected = area_interpolate(source, target, ["people"], ["income"])
    assert np.allclose(found[["people", "income"]], expected[["people", "income"]], 1e-6, 0)
    assert found.attrs["outside"] == {"people": 0} and not found.attrs["warnings"]


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_buffers_each_get_their_own_people_and_the_accounts_balance(seed):
    rng = np.random.default_rng(seed)
    source = census(rng)
    centres = shapely.points(rng.uniform(WHOLE.bounds[:2], WHOLE.bounds[2:], (8, 2)))
    rings = shapely.buffer(centres, rng.uniform(300, 900, 8)) - shapely.buffer(centres, 100)
    found = interpolate(source, zones(rings), "people")

    def people_in(shape):
        return source.intersection(shape).area @ (source["people"] / source.area)

    total = source["people"].sum()
    outside = found.attrs["outside"]["people"]
    assert np.allclose(found["people"], [people_in(ring) for ring in rings], rtol=1e-3)
    assert outside == pytest.approx(total - people_in(shapely.union_all(rings)), abs=1e-3 * total)
    repeats = found.attrs["counted_twice"]["people"]
    assert found["people"].sum() + outside - repeats == pytest.approx(total, rel=1e-9)


def test_a_tiling_with_slivers_of_overlap_counts_nobody_twice():
    rng = np.random.default_rng(0)
    source = census(rng)
    target = zones(shapely.buffer(made.voronoi(rng, 30, WHOLE), 3))
    found = interpolate(source, target, "people")
    assert found["people"].sum() == pytest.approx(source["people"].sum(), rel=1e-12)
    assert "overlap" not in notes(found)


def test_a_repeated_target_takes_nothing_from_the_others():
    target = zones([*made.squares(10, 2), box(0, 0, 2, 2)])
    found = interpolate(zones([WHOLE], people=[1000]), target, "people")
    assert np.allclose(found["people"], 10)
    assert found.attrs["counted_twice"]["people"] == pytest.approx(10)


def test_what_falls_outside_is_reported_and_not_given_to_the_neighbours():
    target = zones([box(0, 0, 20, 5), box(30, 0, 5, 5)], name=["strip", "abroad"])
    with pytest.warns(UserWarning) as caught:
        found = interpolate(halves(people=[100, 60], age=[30, 40]), target, "people", "age")
    assert np.allclose(found["people"], [50, 0])
    assert np.allclose(found["age"], [30, np.nan], equal_nan=True)
    assert found.attrs["outside"]["people"] == pytest.approx(110)
    assert "Of 160 in 'people', 110 (68." in notes(found) and "(abroad)" in notes(found)
    assert [str(each.message) for each in caught] == found.attrs["warnings"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_counts_follow_true_area_where_the_plane_stretches_it(crs):
    bands = zones([shapely.box(0, 0, 10, 40), shapely.box(0, 40, 10, 75)], "EPSG:4326")
    source = zones([shapely.box(0, 0, 10, 75)], "EPSG:4326", people=[1.0]).to_crs(crs)
    geod = pyproj.Geod(ellps="WGS84")
    areas = np.array([geod.geometry_area_perimeter(band)[0] for band in bands.segmentize(0.1)])
    assert np.allclose(interpolate(source, bands, "people")["people"], areas / areas.sum(), 1e-5)


def test_zones_across_the_antimeridian_meet():
    source = zones([shapely.box(179, -17, 181, -16)], "EPSG:4326", people=[100])
    target = zones([shapely.box(179, -17, 180, -16), shapely.box(-180, -17, -179, -16)], 4326)
    assert np.allclose(interpolate(source, target, "people")["people"], 50)


def test_the_target_comes_back_as_it_was_in_its_own_crs_of_feet():
    feet = "+proj=utm +zone=33 +datum=WGS84 +units=us-ft"
    target = quarters().to_crs(feet).assign(People=list("abcd")).set_axis([7, 7, 3, 1])
    before = target.copy()
    found = interpolate(halves(people=[100, 60]), target, "people")
    assert np.allclose(found["people"], [50, 30, 50, 30])
    pd.testing.assert_frame_equal(target, before)
    restored = found.drop(columns="people").rename(columns={"People_original": "People"})
    pd.testing.assert_frame_equal(restored, before)


def test_a_bow_tie_and_a_speck_keep_their_people():
    left, bottom, right, top = WHOLE.bounds
    bow_tie = shapely.Polygon([(left, bottom), (right, top), (right, bottom), (left, top)])
    source = zones([bow_tie, box(1, 9, 0.001, 0.001)], people=[100, 7])
    assert np.allclose(interpolate(source, halves(), "people")["people"], [57, 50])


def test_a_missing_count_is_refused_or_skipped_or_zero():
    source = halves(people=[100, np.nan])
    target = zones([box(0, 0, 20, 5), box(0, 5, 20, 15)])
    with pytest.raises(DwellgridError, match=r"no 'people': east\. .*--missing"):
        interpolate(source, target, "people")
    skipped = interpolate(source, target, "people", missing="skip")
    assert np.allclose(skipped["people"], [50, np.nan], equal_nan=True)
    assert skipped.attrs["skipped"]["people"] == pytest.approx(50)
    assert np.allclose(interpolate(source, target, "people", missing="zero")["people"], 50)
    assert source["people"].isna().any()


def test_a_missing_rate_is_left_out_of_the_mean_and_a_sliver_lends_none():
    target = zones([box(0, 5, 10, 10), box(10, 9.99, 10, 10)])
    found = interpolate(halves(income=[40, None]), target, rates="income")
    assert np.allclose(found["income"], [40, np.nan], equal_nan=True)
    assert "Some sources have no 'income'" in notes(found)


NESTED = zones([WHOLE, box(0, 0, 5, 5)], name=["county", "town"], people=[90, 10])
SHAPELESS = zones([WHOLE, None], name=["town", "lost"], people=[90, 10])
IN_DEGREES = halves(people=[1, 2]).to_crs(4326)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (halves(people=[5, -9999]), {}, r"negative or infinite for east \(-9,999\)"),
        (halves(people=[5, 6]), {"rates": "People"}, "named twice"),
        (halves(people=[5, 6], pay=[9, -666666666]), {"rates": "pay"}, "looks like a code"),
        (halves(peple=[5, 6]), {}, "Did you mean 'peple'"),
        (halves(people=["5", "about 6"]), {}, "should hold numbers"),
        (halves(people=[5, 6], code=[1, 1]), {"source_id": "code"}, "the same id: 1"),
        (halves(people=[5, 6]), {"missing": "drop"}, "Choose from: skip, zero"),
        (halves(people=[5, 6]), {"band": 1}, "is for --weights"),
        (halves(people=[5, 6]), {"out": "new.shp"}, "ends in one of"),
        (NESTED, {}, "town in county"),
        (SHAPELESS, {}, r"empty geometry: lost \(10 people\)"),
        (zones([box(50, 50, 1, 1)], people=[1]), {}, "lies on a zone of"),
        (zones([WHOLE], None, people=[1]), {}, "which CRS"),
        (zones([WHOLE], 4326, people=[1]), {}, "not in degrees"),
        (zones([WHOLE.centroid], people=[1]), {}, "no polygons"),
        (IN_DEGREES.set_crs(CRS, allow_override=True), {}, "seems to be in degrees"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, arguments, message):
    with pytest.raises(DwellgridError, match=message):
        interpolate(source, quarters(), "people", **arguments)


def test_filters_and_a_missing_crs_work_on_frames():
    target = quarters().set_crs(None, allow_override=True).set_axis(list("abcd"))
    found = interpolate(
        NESTED,
        target,
        "people",
        source_where="name == 'county'",
        target_where="name != 'ne'",
        target_crs=CRS,
    )
    assert found["people"].round(6).to_dict() == {"a": 22.5, "c": 22.5, "d": 22.5}
    assert found.crs == CRS


def test_weights_agree_with_exactextract(tmp_path):
    rng = np.random.default_rng(0)
    weights = made.raster(tmp_path / "weights.tif", rng.exponential(5, (20, 20)).astype("float32"))
    source = census(rng)
    target = zones(made.voronoi(rng, 40, box(0, 0, 20, 13.3)), number=range(40))
    found = interpolate(source, target, "people", "income", weights)

    def weight_of(frame):
        return exact_extract(weights, frame[["geometry"]], "sum", output="pandas")["sum"]

    pieces = source.assign(whole=weight_of(source)).overlay(target, keep_geom_type=True)
    weight = weight_of(pieces)
    people = (pieces["people"] * weight / pieces["whole"]).groupby(pieces["number"]).sum()
    earned = (pieces["income"] * weight).groupby(pieces["number"]).sum()
    assert np.allclose(found["people"], people, rtol=1e-5)
    assert np.allclose(found["income"], earned / weight.groupby(pieces["number"]).sum(), rtol=1e-5)
    outside = found.attrs["outside"]["people"]
    assert found["people"].sum() + outside == pytest.approx(source["people"].sum(), rel=1e-9)


def test_with_our_own_map_as_weights_it_gives_what_totals_does(tmp_path):
    rng = np.random.default_rng(1)
    built = made.raster(tmp_path / "built.tif", rng.exponential(5, (20, 20)).astype("float32"))
    source = census(rng)
    sums = exact_extract(built, source[["geometry"]], "sum", output="pandas")["sum"]
    source["people"] = sums * rng.uniform(0.98, 1.02, len(source))
    people = dwellgrid.disaggregate(
        source, "people", amounts={"built": built}, like=built, model="proportional"
    )
    target = zones(made.voronoi(rng, 60, WHOLE))
    expected = dwellgrid.totals(people, target).table["people"][:-1]
    assert np.allclose(interpolate(source, target, "people", weights=people)["people"], expected)


def test_a_source_with_no_weight_is_spread_by_area_and_empty_land_has_no_rate(tmp_path):
    values = np.zeros((20, 20), "float32")
    values[:10, :10] = 1
    weights = made.raster(tmp_path / "weights.tif", values)
    found = interpolate(
        halves(people=[100, 60], age=[30, 40]), quarters(), "people", "age", weights
    )
    assert np.allclose(found["people"], [100, 30, 0, 30])
    assert np.allclose(found["age"], [30, 40, np.nan, 40], equal_nan=True)
    assert "(east). They are spread by area" in notes(found)


def test_weights_that_miss_part_of_a_source_do_not_pile_its_people_up(tmp_path):
    north = made.raster(tmp_path / "north.tif", np.ones((10, 20), "float32"))
    source = halves(people=[100, 60])
    with pytest.raises(DwellgridError, match=r"west \(50%\), east \(50%\).*--unweighted"):
        interpolate(source, quarters(), "people", weights=north)
    for choice, expected in {"area": [50, 30, 50, 30], "zero": [100, 60, 0, 0]}.items():
        found = interpolate(source, quarters(), "people", weights=north, unweighted=choice)
        assert np.allclose(found["people"], expected)
    # Sources that are not divided need no weights.
    assert np.allclose(interpolate(source, zones([WHOLE]), "people", weights=north)["people"], 160)


def test_nodata_in_the_weights_is_named_and_negative_weights_are_refused(tmp_path):
    values = np.ones((20, 20), "float32")
    values[10:, :10] = -1
    source = halves(people=[100, 60])
    holed = made.raster(tmp_path / "holed.tif", values, nodata=-1)
    found = interpolate(source, quarters(), "people", weights=holed)
    assert np.allclose(found["people"], [100, 30, 0, 30])
    assert "(west). Nobody is put there" in notes(found)
    change = made.raster(tmp_path / "change.tif", values * 0.5)
    with pytest.raises(DwellgridError, match="negative cells"):
        interpolate(source, quarters(), "people", weights=change)


def test_the_command_writes_the_target_and_the_crosswalk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    halves(people=[100, 60], homes=[40, 20], age=[30, 40]).to_file("old.gpkg")
    zones([box(0, 0, 20, 15), box(0, 15, 20, 5)], name=["=1+1", "007"]).to_parquet("new.parquet")
    start = ["interpolate", "old.gpkg", "new.parquet", "--count", "people,homes", "--rate", "age"]
    result = CliRunner().invoke(main, [*start, "--out", "a.gpkg", "--crosswalk", "b.csv"])
    assert result.exit_code == 0, result.output
    written = gpd.read_file("a.gpkg")
    assert np.allclose(written[["people", "homes", "age"]], [[130, 50, 100 / 3], [30, 10, 40]])
    crosswalk = pd.read_csv("b.csv", dtype={"target": str}).round(9).to_numpy().tolist()
    assert crosswalk == [["west", "'=1+1", 1], ["east", "'=1+1", 0.5], ["east", "007", 0.5]]

    assert CliRunner().invoke(main, start).stdout.startswith('"name","people","homes","age"\n')
    refused = CliRunner().invoke(main, [*start, "--out", "old.gpkg"])
    assert refused.exit_code == 2 and "would be overwritten" in refused.output


def test_a_sketch_of_unit_boxes_is_overlaid_and_gives_round_figures():
    source = zones([shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)], 3857, people=[100, 200])
    target = zones([shapely.box(0, 0, 1.3, 1), shapely.box(1.3, 0, 2, 1)], 3857)
    assert interpolate(source, target, counts=["people"])["people"].tolist() == [160, 140]


def test_degrees_labelled_as_metres_are_refused_where_that_would_change_the_shares():
    source = zones([shapely.box(10, 55, 19, 64)], people=[100])
    with pytest.raises(DwellgridError, match=r"seems to be in degrees.*--source-crs"):
        interpolate(source, zones([shapely.box(10, 55, 19, 60)]), ["people"])


def test_a_geopackage_gives_back_only_its_own_columns(tmp_path):
    quarters().to_file(tmp_path / "target.gpkg")
    moved = interpolate(halves(people=[10, 20]), tmp_path / "target.gpkg", ["people"])
    assert list(moved.columns) == ["name", "people", "geometry"]
