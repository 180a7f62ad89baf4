import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
from click.testing import CliRunner
from exactextract import exact_extract

from dwellgrid import map_population
from dwellgrid.cli import main
from dwellgrid.errors import InputError, LimitError, OutputError, RecipeError
from dwellgrid.jobs.totals import totals
from dwellgrid.zonal.totals.table import OUTSIDE, TWICE
from tests.features import saved
from tests.made import CRS, LEFT, TOP, box, counts, raster, town, voronoi


def frame(shapes, crs=CRS, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def people(*arguments, **options):
    return totals(*arguments, **options).table["people"].tolist()


@pytest.fixture
def city(tmp_path):
    """Ten people in each of 20 x 20 cells."""
    return raster(tmp_path / "city.tif", np.full((20, 20), 10, "float32"))


@pytest.fixture
def island(tmp_path):
    """A map of 1,000 people a km2, on land whose coast cuts cells."""
    census = counts(tmp_path / "land.parquet", [box(0.5, 0.5, 19, 18.75)], [19 * 18.75 * 10])
    like = raster(
        tmp_path / "like.tif", np.zeros((22, 22), "float32"), left=LEFT - 100, top=TOP + 100
    )
    map_population(
        {"grid": {"like": like}, "census": [census], "model": {"method": "area"}},
        out=tmp_path,
        report=False,
    )
    return tmp_path / "population_2020.tif"


def test_inland_polygons_get_exactextracts_sums_across_tiles_and_crss(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.gamma(1, 9, (600, 560)).astype("float32")
    path = raster(tmp_path / "p.tif", values)
    zones = frame(shapely.buffer(voronoi(rng, 40, box(3, 3, 590, 550)), -150))
    expected = exact_extract(path, zones, "sum", output="pandas")["sum"].tolist()
    expected.append(values.sum(dtype=float) - sum(expected))
    assert people(path, zones) == pytest.approx(expected, rel=1e-5)
    assert people(path, zones.segmentize(100).to_crs(4326), workers=1) == pytest.approx(
        expected, rel=1e-5
    )


def test_a_small_polygon_gets_only_its_share_of_a_cell(city):
    assert people(city, frame([box(5.25, 5.25, 0.5, 0.5), box(8.5, 8.5, 1, 2)])) == pytest.approx(
        [2.5, 20, 3977.5]
    )


def test_polygons_that_touch_every_cell_but_leave_much_bare_get_their_share(city):
    assert people(
        city, frame([shapely.union_all([box(row + 0.2, 0, 0.3, 20) for row in range(20)])])
    ) == [1200, 2800]


def test_scattered_inhabited_cells_among_nodata_are_no_coast(tmp_path):
    values = np.full((9, 9), np.nan, "float32")
    values[4, 4] = values[8, 8] = 100
    assert people(raster(tmp_path / "p.tif", values), frame([box(0, 0, 6, 4.25)])) == [25, 175]


@pytest.mark.parametrize("land_is_kept", [True, False])
def test_wards_keep_their_coastal_cells_together_and_alone(island, land_is_kept):
    if not land_is_kept:
        next(island.parent.glob("land_*.parquet")).unlink()
    west, east = box(0.5, 0.5, 19, 9.5), box(0.5, 10, 19, 9.25)
    assert people(island, frame([west, east])) == pytest.approx([1805, 1757.5, 0], rel=1e-6)
    # The raster alone cannot tell sea from neighbour in the two cells where their border
    # meets the coast.
    assert people(island, frame([west]))[0] == pytest.approx(
        1805 if land_is_kept else 1805 - 2 * 2.5, rel=1e-6
    )


def test_a_flood_from_the_sea_gets_its_share_of_each_cells_land(island):
    flood, offshore = box(-3, 4.5, 5.25, 3), box(19.6, 3, 5, 5)
    assert people(island, frame([flood, offshore]))[:2] == pytest.approx(
        [1.75 * 3 * 10, np.nan], nan_ok=True
    )


def test_overlapping_buffers_each_keep_their_people_and_the_rows_still_add_up(city):
    result = totals(city, frame([box(2.5, 2.5, 4, 4), box(2.5, 4.25, 4, 4)]))
    assert result.table["zone"].tolist() == ["1", "2", OUTSIDE, TWICE]
    assert result.table["people"].tolist() == pytest.approx([160, 160, 3770, -90])
    assert "overlap" in result.warnings[0]


def test_slivers_between_wards_count_nobody_twice(city):
    wards = frame([box(0, 0, 20, 10.1), box(0, 9.9, 10, 10.1), box(10.1, 10.1, 9.9, 9.9)])
    found = people(city, wards)
    assert len(found) == 4 and found[3] == 0 and sum(found) == pytest.approx(4000)


def test_depth_is_banded_on_its_own_pixels_with_a_row_for_no_data(tmp_path, city):
    depth = np.full((50, 50), -9999, "float32")  # Pixels of 10 m, over 25 cells.
    depth[:, 0::10], depth[:, 1::10], depth[:, 2::10] = 0.05, 0.1, 9
    by = raster(tmp_path / "depth.tif", depth, 10, LEFT + 30, TOP - 70, nodata=-9999)
    table = totals(city, by=by, bins=[0.1, 1, 2]).table
    assert table["band"].tolist() == ["< 0.1", "[0.1, 1)", "[1, 2)", ">= 2", "no data"]
    assert table["people"].tolist() == pytest.approx([25, 25, 0, 25, 3925], rel=1e-6)


def test_a_zone_gets_the_classes_of_its_own_side_of_a_cell(tmp_path, city):
    by = raster(
        tmp_path / "c.tif",
        np.tile(np.where(np.arange(80) < 22, 7, 11), (80, 1)).astype("uint8"),
        25,
    )
    table = totals(city, frame([box(0, 0, 20, 5.5)]), by=by).table
    assert table["class"].tolist() == ["7", "11", "no data"] * 2
    assert table["people"].tolist() == pytest.approx([1100, 0, 0, 0, 2900, 0])


def test_one_band_of_the_other_raster_can_be_picked(tmp_path, city):
    by = raster(tmp_path / "floods.tif", np.ones((2, 20, 20)) * [[[0.5]], [[3]]])
    assert people(city, by=by, band=2, bins=[1]) == [0, 4000, 0]


def test_nobody_is_put_in_the_seas_band(tmp_path, island):
    height = np.zeros((80, 80), "float32")
    height[2:78, 2:77] = 5
    assert people(island, by=raster(tmp_path / "h.tif", height, 25), bins=[1]) == pytest.approx(
        [0, 3562.5, 0], abs=1e-3
    )


@pytest.mark.parametrize("degrees", [0.0003, 0.004])
def test_bands_of_another_crs_add_up_to_each_zones_people(tmp_path, degrees):
    rng = np.random.default_rng(1)
    path = raster(tmp_path / "p.tif", rng.gamma(1, 9, (20, 20)).astype("float32"))
    side = round(0.016 / degrees)
    by = raster(
        tmp_path / "d.tif", rng.uniform(0, 3, (side, side)), degrees, 15.002, 45.152, "EPSG:4326"
    )
    zones = frame([*voronoi(rng, 5, box(1.3, 1.3, 15, 15)), box(3, 3, 4.5, 4.5)])
    banded = np.reshape(people(path, zones, by=by, bins=[1, 2]), (-1, 4))
    assert banded.sum(axis=1) == pytest.approx(people(path, zones), rel=1e-6)
    assert (banded[:-1] >= 0).all() and (banded.sum(axis=0) > 0).all()
    assert banded.sum(axis=0) == pytest.approx(people(path, by=by, bins=[1, 2]), rel=1e-3)


@pytest.mark.parametrize("left", [-180, 0])
def test_zones_across_the_seam_of_a_global_raster_stay_whole(tmp_path, left):
    world = raster(tmp_path / "w.tif", np.ones((180, 360), "float32"), 1, left, 90, "EPSG:4326")
    split = shapely.MultiPolygon(
        [shapely.box(178, -18, 180, -16), shapely.box(-180, -18, -179, -16)]
    )
    unsplit = shapely.Polygon([(179, 5), (-178, 5), (-178, 6), (179, 6)])
    assert people(world, frame([split, unsplit, shapely.box(-3, 50, 1.5, 52)], 4326))[
        :3
    ] == pytest.approx([6, 3, 9])


def test_each_band_gives_a_column_and_nodata_is_never_summed(tmp_path):
    values = np.full((2, 4, 4), 2**28, "uint32") // np.array([[[1]], [[2]]], "uint32")
    values[:, 0] = 2**32 - 1
    path = raster(tmp_path / "groups_2020.tif", values, nodata=2**32 - 1)
    with rasterio.open(path, "r+") as file:
        file.descriptions = "women", "zone"
    assert totals(path).table.to_dict("records") == [
        {"zone": "(all)", "women": 12 * 2**28, "zone_2": 6 * 2**28}
    ]


def test_an_xarray_serves_as_the_raster(city):
    assert people(rioxarray.open_rasterio(city)) == [4000]


def test_the_command_prints_or_writes_tables_in_which_names_stay_text(tmp_path, city):
    names = ["=1+1", "007", "<script>"]
    zones = saved(
        tmp_path / "z.gpkg", [box(row, 1, 1, 1) for row in (1, 3, 5)], kind=["a"] * 3, name=names
    )
    printed = CliRunner().invoke(
        main, ["totals", city, zones, "--by", city, "--bins", "-1", "5", "--workers", "1"]
    )
    assert '"\'=1+1",">= 5",10.0\n' in printed.stdout and '"007","[-1, 5)",0.0\n' in printed.stdout
    for out in ("folder", "t.gpkg"):
        assert (
            CliRunner()
            .invoke(main, ["totals", city, zones, "--out", str(tmp_path / out)])
            .exit_code
            == 0
        )
    assert pd.read_csv(tmp_path / "folder" / "totals.csv")["people"].sum() == 4000
    written = gpd.read_file(tmp_path / "t.gpkg")
    assert written["zone"].tolist() == [*names, OUTSIDE] and written.area[:3].tolist() == [1e4] * 3


def test_zones_that_share_an_id_are_one_and_where_picks_among_them(city):
    zones = frame([box(row, 1, 1, 1) for row in (1, 3, 5)], ward=[1, 1, 2])
    assert people(city, zones, id="ward") == [20, 10, 3970]
    assert people(city, zones, where="ward == 2") == [10, 3990]


def test_zones_beyond_the_raster_are_named_and_if_all_are_it_is_an_error(city):
    assert (
        "there: b."
        in totals(city, frame([box(1, 1, 2, 2), box(15, 15, 9, 9)], name=["a", "b"])).warnings[0]
    )
    with pytest.raises(InputError, match="No zone"):
        totals(city, frame([box(50, 50, 2, 2)]))


def test_mistakes_are_refused_with_their_remedy(tmp_path, city):
    with pytest.raises(RecipeError, match="--by"):
        totals(city, bins=[1])
    with pytest.raises(RecipeError, match="not a known CRS"):
        totals(city, frame([box(1, 1, 1, 1)]), crs="nope")
    with pytest.raises(RecipeError, match="rising"):
        totals(city, by=city, bins=[2, 1])
    with pytest.raises(LimitError, match="--bins"):
        totals(city, by=raster(tmp_path / "h.tif", np.arange(400.0).reshape(20, 20)))
    with pytest.raises(RecipeError, match=r"\.gpkg"):
        totals(city, out=tmp_path / "t.docx")
    with pytest.raises(OutputError, match="one of the inputs"):
        totals(city, zones := saved(tmp_path / "z.gpkg", [box(1, 1, 1, 1)]), out=zones)


def test_sums_have_intervals_when_the_map_has_and_densities_are_refused(tmp_path):
    recipe = town(tmp_path, zones=64) | {"model": {"method": "proportional", "intervals": True}}
    map_population(recipe, out=tmp_path, report=False, density=True)
    zones = frame([box(20.5, 3, 7, 7), box(23, 6, 9, 9)])
    for by in ({}, {"by": tmp_path / "hill.tif", "bins": [10]}):
        table = totals(tmp_path / "population_2020.tif", zones, **by).table.query(
            "zone != @TWICE and people > 0"
        )
        assert ((table["low"] <= table["people"]) & (table["people"] <= table["high"])).all()
        assert (table["low"] < table["high"]).all()
    for name in ("density", "interval"):
        with pytest.raises(InputError, match="cannot be added up"):
            totals(tmp_path / f"{name}_2020.tif")


def test_tokyos_wards_lose_nobody_even_from_the_raster_alone(tmp_path, cases):
    map_population(cases / "tokyo" / "wards.toml", out=tmp_path, model="area", report=False)
    alone = (tmp_path / "population_2015.tif").read_bytes()
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "p.tif").write_bytes(alone)
    for path in (tmp_path / "population_2015.tif", tmp_path / "copy" / "p.tif"):
        *wards, outside = people(path, cases / "tokyo" / "wards.gpkg")
        assert (len(wards), outside) == (23, 0) and sum(wards) == pytest.approx(9_272_271, rel=1e-6)


def test_zones_are_named_by_a_code_that_is_a_number(city):
    zones = frame([box(0, 0, 1, 1), box(2, 2, 1, 1)], households=[5, 6], ward_code=[13101, 13102])
    assert totals(city, zones).table["zone"].tolist() == ["13101", "13102", OUTSIDE]


def test_negative_cells_are_summed_and_reported(tmp_path):
    result = totals(raster(tmp_path / "p.tif", np.array([[500, -200]], "float32")))
    assert result.table["people"].tolist() == [300] and "take 200 off" in result.warnings[0]


def test_an_option_for_what_is_not_given_is_refused(city):
    with pytest.raises(RecipeError, match="--where is for ZONES"):
        totals(city, where="name == 'a'")
