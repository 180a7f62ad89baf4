"""Intervals of cells, and of the sums that `totals` gives."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio

import dwellgrid
from benchmarks.cases import REAL
from benchmarks.intervals import coverage
from tests import made


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Two censuses of one town, a year between them, and two years with only a total."""
    folder = tmp_path_factory.mktemp("series")
    recipe = made.town(folder, 48, 64)
    people = gpd.read_parquet(folder / "zones.parquet").people
    recipe["census"].append(
        made.counts(folder / "earlier.parquet", made.squares(8, 6), people, year=2010)
    )
    recipe["totals"] = [{"year": year, "count": float(people.sum())} for year in (1850, 2000)]
    recipe |= {
        "years": [1850, 2000, 2010, 2011, 2020],
        "model": {"method": "proportional", "intervals": True},
    }
    dwellgrid.map_population(recipe, out=folder / "out", report=False, tile_size=20)
    return folder / "out", people.to_numpy()


def summed(folder, year, shapes, crs=made.CRS, **options):
    zones = None if shapes is None else gpd.GeoDataFrame(geometry=shapes, crs=made.CRS).to_crs(crs)
    return dwellgrid.totals(folder / f"population_{year}.tif", zones, **options).table


def test_every_cell_lies_in_its_interval_which_stays_under_its_zones_count(series):
    folder, counts = series
    people = made.read(folder / "population_2020.tif")
    low, high = (made.read(folder / "interval_2020.tif", band) for band in (1, 2))
    assert (
        (low >= 0).all() and (low[people > 0] < people[people > 0]).all() and (people <= high).all()
    )
    assert (high <= np.kron(counts.reshape(8, 8), np.ones((6, 6))) + 1e-3).all()


def test_whole_census_zones_have_no_error_in_their_year(series):
    folder, counts = series
    table = summed(folder, 2020, [made.box(0, 0, 6, 6), made.box(6, 0, 12, 48)])
    expected = [counts[0], counts[8:24].sum(), counts.sum() - counts[0] - counts[8:24].sum()]
    assert table.low.tolist() == table.high.tolist() == expected
    assert summed(folder, 2020, None)[["low", "high"]].to_numpy().tolist() == [[counts.sum()] * 2]
    redrawn = summed(folder, 2020, made.squares(8, 6), crs=4326)[:64]
    assert (
        (redrawn.low <= counts).all()
        and (counts <= redrawn.high).all()
        and (redrawn.high - redrawn.low <= 1).all()
    )


def test_a_sum_is_far_surer_than_its_cells_and_as_sure_as_the_rest(series):
    folder, _ = series
    inside, rest = (row for _, row in summed(folder, 2020, [made.box(27, 0, 21, 48)]).iterrows())
    cells = (made.read(folder / "interval_2020.tif", 2) - made.read(folder / "interval_2020.tif"))[
        27:
    ].sum()
    assert inside.low < inside.people < inside.high and inside.high - inside.low < 0.05 * cells
    assert inside.high - inside.low == pytest.approx(rest.high - rest.low, abs=2)


def test_bands_of_another_raster_get_intervals_of_their_own(series, tmp_path):
    folder, _ = series
    depth = made.raster(tmp_path / "depth.tif", (np.indices((48, 48))[0] >= 27).astype("f4"))
    wet = summed(folder, 2020, None, by=depth, bins=[0.5]).set_index("band").loc[">= 0.5"]
    same = summed(folder, 2020, [made.box(27, 0, 21, 48)]).iloc[0]
    assert [wet.people, wet.low, wet.high] == pytest.approx(
        [same.people, same.low, same.high], abs=1
    )


def test_intervals_widen_with_the_years_from_a_census(series):
    folder, _ = series
    years = 2010, 2011, 2000, 1850
    zones = [summed(folder, year, [made.box(42, 42, 6, 6)]).iloc[0] for year in years]
    assert (np.diff([zone.high - zone.low for zone in zones]) > 0).all()
    cells = [
        (made.read(folder / f"interval_{y}.tif", 2) - made.read(folder / f"interval_{y}.tif")).sum()
        for y in years
    ]
    assert (np.diff(cells) > 0).all()
    given, interpolated = (summed(folder, year, None).iloc[0] for year in (2000, 2011))
    assert given.low == given.high and interpolated.low < interpolated.people < interpolated.high


def test_another_runs_intervals_are_not_used(series, tmp_path):
    dwellgrid.map_population(made.town(tmp_path), model="area", out=tmp_path / "out", report=False)
    for suffix in ("tif", "parquet"):
        shutil.copy(series[0] / f"interval_2020.{suffix}", tmp_path / "out")
    assert "low" not in summed(tmp_path / "out", 2020, None)


def test_rivals_keep_every_years_counts(series):
    folder, counts = series
    with rasterio.open(folder / "rivals_2020.tif") as file:
        assert file.descriptions == ("area", "layer built")
    even = made.read(folder / "rivals_2020.tif")
    assert even == pytest.approx(np.kron(counts.reshape(8, 8), np.ones((6, 6))) / 36, rel=1e-4)
    # A year with one total is not spread over the whole town, which its census has ruled out.
    by_zone = made.square_sums(made.read(folder / "population_1850.tif"), 6)
    for band in (1, 2):
        rival = made.read(folder / "rivals_1850.tif", band)
        assert made.square_sums(rival, 6) == pytest.approx(by_zone, rel=1e-4)


@pytest.fixture(scope="module")
def wells(tmp_path_factory):
    """A map that puts everyone at the wells, which predict every zone's count exactly.

    The people really live evenly over the land. The northern row of cells is a lake.
    """
    folder = tmp_path_factory.mktemp("wells")
    rows, cols = np.indices((40, 40))
    per_zone = np.kron(np.arange(16).reshape(4, 4) % 5 + 1, np.ones((10, 10)))
    has_well = (rows % 10 == 5) & (cols % 10 < per_zone)
    counts = 9000 * made.square_sums(has_well, 10)
    land = made.raster(folder / "land.tif", (rows > 0).astype("f4"))
    layer = made.raster(folder / "wells.tif", has_well.astype("f4"))
    recipe = {
        "grid": {"like": layer},
        "census": [made.counts(folder / "zones.parquet", made.squares(4, 10), counts)],
        "layers": {
            "wells": {"raster": layer, "kind": "amount"},
            "land": {"raster": land, "kind": "level", "covariate": False},
        },
        "model": {"method": "proportional", "mask": "land > 0", "intervals": True},
    }
    dwellgrid.map_population(recipe, out=folder / "out", report=False)
    truth = 9000 * per_zone * (rows > 0) / np.where(rows < 10, 90, 100)
    return folder / "out", layer, truth


def test_an_interval_holds_people_whom_the_model_cannot_see(wells):
    folder, layer, truth = wells
    has_well = made.read(layer) > 0
    away, near = (summed(folder, 2020, None, by=layer, bins=[0.5]).iloc[row] for row in (0, 1))
    assert away.people == 0
    assert away.low <= truth[~has_well].sum() <= away.high <= truth.sum()
    assert near.low <= truth[has_well].sum() <= near.high


@pytest.mark.parametrize("copies", [1, 2])
def test_the_rest_of_the_map_shares_that_doubt_even_if_polygons_overlap(wells, copies):
    folder, _, truth = wells
    table = summed(folder, 2020, [made.box(15, 0, 1, 40)] * copies).set_index("zone")
    rest = table.loc["(outside the zones)"]
    assert table.low.iloc[0] <= truth[15].sum()
    assert rest.people < truth.sum() - truth[15].sum() <= rest.high <= truth.sum()


def test_only_the_mask_makes_a_cell_surely_empty(wells):
    folder, _, _ = wells
    high = made.read(folder / "interval_2020.tif", 2)
    assert not high[0].any()
    assert high[1:].all()
    assert summed(folder, 2020, [made.box(0, 0, 1, 40)]).high[0] == 0


def test_a_map_that_has_lost_its_rivals_gives_no_narrow_interval(wells, tmp_path):
    shutil.copytree(wells[0], tmp_path / "out")
    (tmp_path / "out/rivals_2020.tif").unlink()
    assert "low" not in summed(tmp_path / "out", 2020, None)


def test_files_from_before_there_were_rivals_still_give_intervals(wells, tmp_path):
    shutil.copytree(wells[0], tmp_path / "out")
    (tmp_path / "out/rivals_2020.tif").unlink()
    law = {"scale": 1.0, "years": 0, "carried": 0.0, "counted": True}
    path = tmp_path / "out/interval_2020.tif"
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK=True) as file:
        file.update_tags(law=json.dumps(law))
    # This well has 9,000 of its zone's 18,000 people, and so a deviation of 900.
    well = summed(tmp_path / "out", 2020, [made.box(5, 10, 1, 1)]).iloc[0]
    assert [well.low, well.high] == pytest.approx([7575, 10525], rel=0.002)


def test_too_few_zones_give_no_interval_and_say_so(tmp_path):
    recipe = made.town(tmp_path, zones=4) | {"model": {"intervals": True}}
    summary = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False).summary
    assert summary["intervals"][0]["file"] is None and "interval_2020.tif" not in summary["outputs"]
    assert any("No interval" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("recipe", ["tokyo/wards.toml", "saomiguel/map.toml"])
def test_a_real_map_knows_the_error_of_its_small_areas(cases, tmp_path, recipe):
    (found,) = coverage(next(case for case in REAL if case.recipe_file == recipe), tmp_path)
    assert 0.8 <= found.covered <= 0.97
    assert 1 / 1.5 < found.estimate / found.error < 1.5
