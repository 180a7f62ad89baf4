"""What `totals` and `score` make of a raster: its quantity, its nodata, and the files beside it."""

import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rioxarray

import dwellgrid
from dwellgrid.errors import InputError
from tests import made

ONES = np.ones((10, 10), "f4")


def frame(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=made.CRS)


def tagged(path, **tags):
    with rasterio.open(made.raster(path, ONES), "r+") as file:
        file.update_tags(**tags)
    return path


@pytest.mark.parametrize(
    ("name", "units", "column"),
    [
        ("a", "", "people"),
        ("a", "Number of persons", "people"),
        ("a", "m3 per cell", "volume_m3"),
        ("a", "1 on urban land", "urban_cells"),
        ("a", "tonnes", "sum"),
        ("GHS_BUILT_V_E2020", "", "sum"),
        ("building_height", "", "sum"),
        ("residential_volume", "", "sum"),
        ("a", "m**3", "volume_m3"),
        ("pop_by_volume", "", "people"),
    ],
)
def test_only_people_are_called_people(tmp_path, name, units, column):
    table = dwellgrid.totals(tagged(tmp_path / f"{name}.tif", units=units)).table
    assert table.to_dict("records") == [{"zone": "(all)", column: 100}]


@pytest.mark.parametrize(
    "units",
    [
        "m",
        "m: volume over the cell's area",
        "share of 20 runs that are urban",
        "persons/km2",
        "people km-2",
    ],
)
def test_heights_shares_and_densities_are_not_added_up(tmp_path, units):
    with pytest.raises(InputError, match="cannot be added up"):
        dwellgrid.totals(tagged(tmp_path / "a.tif", units=units))


def test_a_volume_is_not_scored_as_people(tmp_path):
    zones = frame([made.box(0, 0, 5, 5)], people=[25])
    with pytest.raises(InputError, match="not people"):
        dwellgrid.score_map(tagged(tmp_path / "a.tif", units="m3 per cell"), zones, "people")


def test_a_zone_on_nodata_or_beyond_the_raster_has_an_unknown_count(tmp_path):
    path = made.raster(tmp_path / "p.tif", np.where(np.arange(10) < 5, ONES, -1), nodata=-1)
    shapes = [
        made.box(1, 1, 2, 2),
        made.box(1, 6, 2, 2),
        made.box(20, 1, 2, 2),
        made.box(5, 4, 2, 5),
    ]
    zones = frame(shapes, name=["home", "abroad", "beyond", "border"])
    result = dwellgrid.totals(path, zones)
    assert result.table.people.tolist() == pytest.approx([4, np.nan, np.nan, 2, 44], nan_ok=True)
    assert "empty: abroad, beyond." in result.warnings[0] and "there: border." in result.warnings[1]
    assert (
        dwellgrid.totals(path, zones, by=path, bins=[1])
        .table.query("zone == 'abroad'")
        .people.isna()
        .all()
    )


def test_a_zone_that_the_census_skips_is_unknown_though_it_shares_cells_with_others(tmp_path):
    zones = frame([made.box(0, 0, 4, 2.5), made.box(0, 2.5, 4, 2.5)], people=[100, np.nan])
    census = {"year": 2020, "zones": zones, "count": "people", "missing": "skip"}
    recipe = {
        "grid": {"like": made.raster(tmp_path / "like.tif", ONES[:4, :5])},
        "census": [census],
    }
    result = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False)
    found = dwellgrid.totals(result.path("population_2020.tif"), zones).table.people
    assert found.tolist() == pytest.approx([100, np.nan, 0], nan_ok=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float64"])
def test_large_class_codes_stay_apart(tmp_path, dtype):
    codes = np.tile(110_101_001 + np.arange(10) // 4, (10, 1)).astype(dtype)
    people, by = made.raster(tmp_path / "p.tif", ONES), made.raster(tmp_path / "codes.tif", codes)
    table = dwellgrid.totals(people, by=by).table
    assert table["class"].tolist() == ["110101001", "110101002", "110101003", "no data"]
    assert table.people.tolist() == [40, 40, 20, 0]
    assert dwellgrid.totals(people, by=by, bins=[110_101_002]).table.people.tolist() == [40, 60, 0]


@pytest.fixture
def town(tmp_path):
    """A dense zone and a sparse one that share a column of cells."""
    zones = frame([made.box(0, 0, 4, 2.5), made.box(0, 2.5, 4, 2.5)], people=[1000, 10])
    like = made.raster(tmp_path / "like.tif", ONES[:4, :5])
    recipe = {"grid": {"like": like}, "census": [{"year": 2020, "zones": zones, "count": "people"}]}
    return dwellgrid.map_population(recipe, out=tmp_path / "out", report=False).path(
        "population_2020.tif"
    ), zones


def test_a_file_opened_by_rioxarray_finds_its_homes(town):
    raster, zones = town
    with rioxarray.open_rasterio(raster) as array:
        assert dwellgrid.totals(array, zones).table.people.tolist() == pytest.approx([1000, 10, 0])


def test_a_map_of_the_first_release_opens_with_its_land_and_says_what_it_lacks(town, tmp_path):
    raster, zones = town
    zones[["geometry"]].to_parquet(tmp_path / "land_0a1b2c3d.parquet")
    with rasterio.open(
        made.raster(tmp_path / "old.tif", made.read(raster).astype("f4")), "r+"
    ) as file:
        file.update_tags(
            units="people per cell", recipe_hash="0", land="land_0a1b2c3d.parquet", year="2020"
        )
    result = dwellgrid.totals(tmp_path / "old.tif", zones)
    assert (
        result.table.people.tolist() == pytest.approx([901, 109, 0])
        and "Make it again" in result.warnings[0]
    )


def test_another_runs_shares_are_not_used_and_damaged_ones_are_named(town, tmp_path):
    raster, zones = town
    kept = shutil.copy(raster, raster.with_name("kept.tif"))
    census = {"year": 2020, "zones": zones.assign(people=[10, 1000]), "count": "people"}
    dwellgrid.map_population(
        {"grid": {"like": tmp_path / "like.tif"}, "census": [census]}, out=raster.parent
    )
    result = dwellgrid.totals(kept, zones)
    assert (
        result.table.people.tolist() == pytest.approx([901, 109, 0])
        and "not all beside it" in result.warnings[0]
    )
    raster.with_name("shares_population_2020.parquet").write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        dwellgrid.totals(raster, zones)


def test_compare_scores_every_map_on_the_zones_that_all_of_them_know(tmp_path):
    recipe = made.town(tmp_path)
    truth = made.read(tmp_path / "built.tif") / 50
    recipe["validation"] = [
        made.counts(tmp_path / "fine.parquet", made.squares(8, 5), made.square_sums(truth, 5))
    ]
    half = made.raster(tmp_path / "half.tif", truth[:, :20].astype("f4"))
    recipe["compare"] = {"models": ["proportional"], "rasters": {"half": half}}
    result = dwellgrid.compare(recipe, out=tmp_path / "out", report=False)
    comparison = result.summary["comparison"]
    assert comparison["rows"][0]["name"] == "half" and comparison["rows"][0]["relative_mae"] < 1e-6
    assert comparison["zones"] == 32 and any(
        "no data in half" in note for note in result.summary["warnings"]
    )


def test_a_plot_in_a_lone_cell_or_near_a_coast_gets_only_its_share(tmp_path):
    values = np.full((12, 12), np.nan, "f4")
    values[1, 1] = 100
    assert (
        dwellgrid.totals(
            made.raster(tmp_path / "a.tif", values), frame([made.box(1.4, 1.4, 0.2, 0.2)])
        ).table.people[0]
        == 4
    )
    values[4:, :] = 100
    strip = frame([made.box(4.6, 0, 0.8, 12)])
    assert dwellgrid.totals(made.raster(tmp_path / "b.tif", values), strip).table.people[
        0
    ] == pytest.approx(960)


def test_zones_saved_with_rounded_degrees_are_still_the_maps_own(town):
    raster, zones = town
    beside = frame([*zones.geometry, made.box(0, 5, 4, 3)]).to_crs(4326)
    beside = beside.set_geometry(beside.set_precision(1e-6))
    found = dwellgrid.totals(raster, beside).table.people
    assert found.tolist() == pytest.approx([1000, 10, np.nan, 0], nan_ok=True, abs=0.1)
