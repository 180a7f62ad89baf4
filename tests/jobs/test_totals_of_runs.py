"""`totals` of a whole run: one long table, in which each map has the sums that it has alone."""

import shutil
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from click.testing import CliRunner

from dwellgrid import map_population, totals
from dwellgrid.cli import main
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.when import When
from dwellgrid.zonal import overlay
from dwellgrid.zonal.totals.dated import dated_paths
from dwellgrid.zonal.totals.table import OUTSIDE, TWICE
from tests import made

DATES = {
    "2020": (2020, ""),
    "2050_high": (2050, "high"),
    "2050_low_road": (2050, "low road"),
}
MAP = ["year", "scenario", "group"]
SIDE = 40


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A census with groups and intervals, and two futures. Group "1" is named like a bare band."""
    folder = tmp_path_factory.mktemp("run")
    recipe = made.town(folder, cells=SIDE)
    rng = np.random.default_rng(0)
    shapes = made.voronoi(rng, 40, made.box(0, 0, SIDE, SIDE))
    people = rng.integers(200, 2000, len(shapes))
    young = (people * rng.uniform(0.1, 0.6, len(shapes))).round()
    groups = {"1": young, "older": people - young}
    census = made.counts(folder / "zones.parquet", shapes, people, **groups)
    (folder / "futures.csv").write_text(
        "scenario,year,people\nhigh,2050,90000\nlow road,2050,30000\n"
    )
    recipe |= {
        "census": [census | {"groups": list(groups)}],
        "totals": [{"table": str(folder / "futures.csv"), "count": "people"}],
        "years": [2020, 2050],
        "model": {"method": "proportional", "intervals": True},
    }
    return map_population(recipe, out=folder / "out", report=False, workers=1)


@pytest.fixture(scope="module")
def wards():
    """Two wards on the cells' edges, which leave the south of the map out."""
    shapes = [made.box(0, 0, 30, 15), made.box(0, 15, 30, 25)]
    return gpd.GeoDataFrame({"name": ["01001", "=1+1"]}, geometry=shapes, crs=made.CRS)


@pytest.fixture
def floods(tmp_path):
    """Each date has a flood of its own."""
    depths = {}
    for seed, label in enumerate(DATES):
        depths[label] = np.random.default_rng(seed).uniform(0, 3, (SIDE, SIDE)).astype("float32")
        made.raster(tmp_path / f"flood_{label}.tif", depths[label])
    return str(tmp_path / "flood_{year}_{scenario}.tif"), depths


def rows_of(table, label, group="(all)"):
    year, scenario = DATES[label]
    of_date = (table["year"] == year) & (table["scenario"] == scenario)
    return table[of_date & (table["group"] == group)]


def test_a_run_gives_its_census_back_for_everyone_and_for_each_group(run):
    census = gpd.read_parquet(run.folder.parent / "zones.parquet")
    result = totals(run.folder, census, id="code")
    table = result.table
    assert list(table.columns) == ["zone", *MAP, "people", "low", "high", "geometry"]
    assert not table.duplicated(["zone", *MAP]).any()
    for group, column in {"(all)": "people", "1": "1", "older": "older"}.items():
        found = rows_of(table, "2020", group)["people"]
        assert found.tolist() == pytest.approx([*census[column], 0], rel=1e-5, abs=1e-3)
    assert rows_of(table, "2050_high")["people"].sum() == pytest.approx(90_000)
    assert table.loc[table["group"] != "(all)", ["low", "high"]].isna().all(axis=None)
    assert len(result.warnings) == 1
    assert "the same people again" in result.warnings[0]


def test_each_map_has_the_sums_and_intervals_that_it_has_alone(run):
    buffers = [shapely.Point(made.LEFT + x, made.TOP - 2000).buffer(900) for x in (1500, 2500)]
    zones = gpd.GeoDataFrame(geometry=buffers, crs=made.CRS)
    hill = run.folder.parent / "hill.tif"
    options = {"by": hill, "bins": [50], "mean": hill}
    table = totals(run, zones, **options).table
    assert TWICE in set(table["zone"])
    for label in DATES:
        alone = totals(run.folder / f"population_{label}.tif", zones, **options).table
        found = rows_of(table, label).reset_index(drop=True)
        pd.testing.assert_frame_equal(found[alone.columns], alone)
    alone = totals(run.folder / "groups_2020.tif", zones, **options).table
    older = rows_of(table, "2020", "older")
    np.testing.assert_array_equal(older[["people", "mean"]], alone[["older", "mean_older"]])


def test_bands_of_distance_have_intervals_and_shares(run, wards):
    clinic = gpd.GeoSeries([made.box(20, 20, 1, 1).centroid], crs=made.CRS)
    table = totals(run, wards, near=clinic, bins=[1200], year=2020, group="all").table
    assert table["band"].tolist() == ["< 1200", ">= 1200"] * 3
    assert (table["low"] < table["people"]).all()
    assert (table["people"] < table["high"]).all()
    assert table.groupby("zone")["share"].sum().tolist() == pytest.approx([1, 1, 1])


def test_each_dates_people_meet_their_own_flood(run, floods):
    pattern, depths = floods
    table = totals(run, by=pattern, bins=[1], mean=pattern, group="all").table
    for label, depth in depths.items():
        people = np.nan_to_num(made.read(run.folder / f"population_{label}.tif"))
        deep = depth >= 1
        found = rows_of(table, label).set_index("band")
        assert found["people"].tolist() == pytest.approx(
            [people[~deep].sum(), people[deep].sum(), 0]
        )
        assert found.at[">= 1", "share"] == pytest.approx(people[deep].sum() / people.sum())
        assert found.at[">= 1", "mean"] == pytest.approx(
            np.average(depth[deep], weights=people[deep])
        )
        alone = totals(run.folder / f"population_{label}.tif", by=pattern, bins=[1]).table
        assert alone["people"].tolist() == found["people"].tolist()


def test_a_date_with_no_flood_is_refused_until_it_is_left_out(run, floods, tmp_path):
    pattern, _ = floods
    (tmp_path / "flood_2020.tif").unlink()
    with pytest.raises(InputError, match=r"no file for 2020\..*--year.*flood_2020\.tif"):
        totals(run, by=pattern, bins=[1])
    table = totals(run, by=pattern, bins=[1], year=2050, scenario="high", group="older").table
    assert table[MAP].drop_duplicates().to_numpy().tolist() == [[2050, "high", "older"]]
    with pytest.raises(RecipeError, match="does not state one year"):
        totals(run.population, by=pattern, bins=[1])


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("{scenario}/flood_{year}.tif", "flood_2020.tif"),
        ("a/{scenario}_{year}.tif", "a/2020.tif"),
        ("a/flood.{scenario}.{year}.tif", "a/flood.2020.tif"),
    ],
)
def test_a_year_with_no_scenario_leaves_it_out_of_the_path(pattern, path):
    assert dated_paths(pattern, When(2020)) == [path]


def test_a_class_that_only_one_year_has_is_listed_for_every_year(run, tmp_path):
    for year in (2020, 2050):
        made.raster(tmp_path / f"cover_{year}.tif", np.full((SIDE, SIDE), year, "int16"))
    table = totals(run, by=tmp_path / "cover_{year}.tif", group="all").table
    assert rows_of(table, "2020")["class"].tolist() == ["2020", "2050", "no data"]
    assert rows_of(table, "2020")["share"].tolist() == [1, 0, 0]
    assert rows_of(table, "2050_high")["share"].tolist() == [0, 1, 0]


def test_the_polygons_are_cut_once_however_many_maps_there_are(run, wards, monkeypatch, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "out", ignore=shutil.ignore_patterns("inter*"))
    cuts = []
    cut_parts = overlay.cut_parts
    monkeypatch.setattr(overlay, "cut_parts", lambda *given: cuts.append(1) or cut_parts(*given))
    assert len(totals(folder, wards).table[MAP].drop_duplicates()) == 9
    assert len(cuts) == 1

    # Intervals need further overlays, of which two futures need no more than one does.
    counts = []
    for scenarios in (["high"], ["high", "low road"]):
        cuts.clear()
        assert totals(run, wards, scenario=scenarios, group="all").table["low"].notna().all()
        counts.append(len(cuts))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".gpkg", ".parquet"])
def test_the_command_writes_each_format_and_only_a_ledger_beside_it(run, wards, tmp_path, suffix):
    wards.to_file(tmp_path / "wards.gpkg")
    out = tmp_path / "tables" / f"people{suffix}"
    words = ["totals", run.folder, tmp_path / "wards.gpkg", "--out", out]
    words += ["--year", "2020,2050", "--group", "1", "--group", "older"]
    assert CliRunner().invoke(main, list(map(str, words))).exit_code == 0
    assert set(out.parent.iterdir()) == {out, out.parent / ".runs"}
    readers = {".csv": pd.read_csv, ".xlsx": partial(pd.read_excel, engine="openpyxl")}
    readers |= {".gpkg": gpd.read_file, ".parquet": gpd.read_parquet}
    table = readers[suffix](out)
    formula = "'=1+1" if suffix == ".csv" else "=1+1"
    assert table["zone"].unique().tolist() == ["01001", formula, OUTSIDE]
    assert table["people"].sum() == pytest.approx(sum(y["people"] for y in run.summary["years"]))


def test_a_folder_of_the_first_release_is_summed_with_one_note(run, wards, tmp_path):
    """It had no files of shares, and no tags for them."""
    folder = shutil.copytree(run.folder, tmp_path / "out", ignore=shutil.ignore_patterns("*.tif"))
    for label in DATES:
        with rasterio.open(run.folder / f"population_{label}.tif") as file:
            tags = {key: tag for key, tag in file.tags().items() if "shares" not in key}
            path = made.raster(folder / f"population_{label}.tif", file.read(), nodata=np.nan)
        with rasterio.open(path, "r+") as file:
            file.update_tags(**tags)
    result = totals(folder, wards)
    people = made.read(run.folder / "population_2050_high.tif")
    assert rows_of(result.table, "2050_high")["people"].iloc[0] == pytest.approx(
        np.nansum(people[:30, :15])
    )
    assert len(result.warnings) == 1
    assert "Make it again" in result.warnings[0]


def test_a_users_copy_is_no_second_map_and_a_folder_of_tiles_is_one_raster(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "out")
    shutil.copy(folder / "population_2020.tif", folder / "population_2020_copy.tif")
    result = totals(folder, group="all")
    assert len(result.table) == len(DATES)
    assert "population_2020_copy.tif" in result.warnings[0]

    (tmp_path / "tiles").mkdir()
    for number in (0, 1):
        path = tmp_path / "tiles" / f"population_{number}.tif"
        made.raster(path, np.ones((2, 2), "float32"), left=made.LEFT + 200 * number)
    assert totals(tmp_path / "tiles").table.to_dict("list") == {"zone": ["(all)"], "people": [8]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year": 2030}, "Choose from: 2020, 2050"),
        ({"scenario": "hihg"}, "Did you mean 'high'"),
        ({"group": ["older", "women"]}, "--group is 'women'"),
        ({"year": []}, "empty"),
    ],
)
def test_a_map_that_the_run_lacks_is_refused(run, options, message):
    with pytest.raises(RecipeError, match=message):
        totals(run, **options)


def test_one_raster_has_no_years_to_pick_and_a_run_may_have_no_people(run, tmp_path):
    with pytest.raises(RecipeError, match="--year is for a run"):
        totals(run.folder / "population_2020.tif", year=2020)
    without = shutil.ignore_patterns("population_*")
    with pytest.raises(InputError, match="no maps of people"):
        totals(shutil.copytree(run.folder, tmp_path / "out", ignore=without))
