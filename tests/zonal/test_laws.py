"""The laws of the rule that divides a cell's people, over random grids, projections and zones."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.zonal.totals.table import TWICE
from tests import made

seeds = st.integers(0, 10_000)
few = settings(max_examples=8)


def frame(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=made.CRS)


def summed(raster, zones, column="people", **options):
    return dwellgrid.totals(raster, zones, workers=1, **options).table[column].to_numpy()


def census(rng, overlap_m=0):
    """Zones that differ ten thousand times in their people, of which the first is empty."""
    shapes = shapely.buffer(
        made.voronoi(rng, 12, made.box(0.3, 0.6, 18.5, 19.1)), overlap_m, join_style="mitre"
    )
    people = np.append(0, np.round(10 ** rng.uniform(1, 5, 11)))
    return frame(shapes, people=people, old=np.round(people * rng.random(12)))


def mapped(folder, rng, zones, grid=None, **more):
    """A third of the land is built on, and one corner not at all: some zones are spread by area."""
    built = rng.gamma(1, 9, (20, 20)) * (rng.random((20, 20)) < 0.3)
    built[:9, :9] = 0
    layer = {
        "raster": made.raster(Path(folder, "built.tif"), built.astype("f4")),
        "kind": "amount",
        "fill": 0,
    }
    recipe = {
        "grid": grid or {"like": layer["raster"]},
        "census": [{"year": 2020, "zones": zones, "count": "people", "groups": ["old"]}],
        "layers": {"built": layer},
        "model": {"method": "proportional", "prior": "built"},
    }
    return dwellgrid.map_population(
        recipe | more, out=Path(folder, "out"), report=False, workers=1, tile_size=11
    )


@few
@given(
    seeds,
    st.sampled_from([None, "EPSG:4326", "ESRI:54009"]),
    st.sampled_from([70, 400, 3000]),
    st.booleans(),
)
def test_a_maps_own_zones_get_the_census_back_in_any_order_together_or_alone(
    seed, crs, resolution, overlapping
):
    rng = np.random.default_rng(seed)
    zones = census(rng, overlap_m=8 * overlapping)
    with tempfile.TemporaryDirectory() as folder:
        result = mapped(
            folder, rng, zones, {"resolution": resolution} | ({"crs": crs} if crs else {})
        )
        raster = result.path("population_2020.tif")
        shuffled = zones.sample(frac=1, random_state=seed)
        assert summed(raster, shuffled) == pytest.approx([*shuffled.people, 0], rel=1e-6, abs=0.01)
        assert summed(raster, zones[:2])[:2] == pytest.approx(zones.people[:2].to_numpy(), rel=1e-6)
        assert summed(result.population.sel(year=2020), zones)[:12] == pytest.approx(
            zones.people.to_numpy(), rel=1e-6
        )
        assert summed(result.path("groups_2020.tif"), zones, "old")[:12] == pytest.approx(
            zones.old.to_numpy(), rel=1e-6
        )
        assert dwellgrid.score_map(raster, zones, "people").relative_mae < 1e-6


def by_shapely(zones, weights, polygons):
    """Spread each zone's people by weight, or else by area, and overlay the polygons."""
    rows, cols = np.indices(weights.shape).reshape(2, -1)
    cells = np.array([made.box(row, col, 1, 1) for row, col in zip(rows, cols, strict=True)])
    found = np.zeros(len(polygons))
    for zone, people in zip(zones.geometry, zones.people, strict=True):
        parts = shapely.intersection(zone, cells)
        density = weights.ravel() if shapely.area(parts) @ weights.ravel() else np.ones(len(cells))
        pieces = shapely.area(shapely.intersection(np.array(polygons)[:, None], parts))
        found += people * (pieces @ density) / (shapely.area(parts) @ density)
    return found


@few
@given(seeds)
def test_any_polygon_gets_the_people_on_its_ground_by_totals_score_and_validation_alike(seed):
    rng = np.random.default_rng(seed)
    zones = census(rng)
    middles = shapely.points(
        made.LEFT + rng.uniform(200, 1800, 6), made.TOP - rng.uniform(200, 1800, 6)
    )
    buffers = shapely.buffer(middles, [20, 60, 90, 150, 300, 400], quad_segs=3)
    with tempfile.TemporaryDirectory() as folder:
        fine = frame(buffers, people=np.full(6, 50.0))
        result = mapped(
            folder, rng, zones, validation=[{"year": 2020, "zones": fine, "count": "people"}]
        )
        raster = result.path("population_2020.tif")
        expected = by_shapely(zones, made.read(Path(folder, "built.tif")), buffers)
        found = summed(raster, fine)
        assert found[:6] == pytest.approx(expected, rel=1e-6, abs=1e-5)
        assert found.sum() == pytest.approx(zones.people.sum(), rel=1e-6)
        assert dwellgrid.score_map(raster, fine, "people").table.mapped.to_numpy() == pytest.approx(
            found[:6], abs=1e-5
        )
        stated = next(error for error in result.summary["errors"] if error["kind"] == "validation")
        assert stated["relative_mae"] == pytest.approx(np.abs(expected - 50).sum() / 300, rel=1e-5)

        depth = made.raster(
            Path(folder, "depth.tif"), (np.indices((80, 80))[1] >= 37).astype("u1"), 25
        )
        east = shapely.intersection(buffers, made.box(0, 9.25, 20, 20))
        banded = summed(raster, fine, by=depth, bins=[1]).reshape(-1, 3)
        assert banded[:6, 1] == pytest.approx(
            by_shapely(zones, made.read(Path(folder, "built.tif")), east), abs=0.01
        )
        assert banded.sum(axis=1) == pytest.approx(found, rel=1e-6, abs=1e-4)


@given(seeds, st.sampled_from([0.4, 2, 9, 60]), st.sampled_from([1, 16]))
def test_a_polygon_holds_the_same_people_however_tightly_the_raster_is_cropped(
    seed, radius, corners
):
    rng = np.random.default_rng(seed)
    values = rng.gamma(1, 9, (130, 130)).astype("f4")
    row, col = rng.uniform(63, 67, 2)
    middle = shapely.Point(made.LEFT + 100 * col, made.TOP - 100 * row)
    zone = frame(
        [middle.buffer(100 * radius, cap_style="square" if corners == 1 else "round")], people=[1]
    )
    top, left = int(row - radius), int(col - radius)
    window = values[top : int(row + radius) + 1, left : int(col + radius) + 1]
    with tempfile.TemporaryDirectory() as folder:
        whole = made.raster(Path(folder, "whole.tif"), values)
        crop = made.raster(
            Path(folder, "crop.tif"), window, left=made.LEFT + 100 * left, top=made.TOP - 100 * top
        )
        expected = summed(whole, zone)[0]
        assert summed(crop, zone)[0] == pytest.approx(expected, rel=1e-6)
        assert dwellgrid.score_map(crop, zone, "people").table.mapped[0] == pytest.approx(
            expected, rel=1e-6
        )


def test_a_perfect_map_has_no_error_on_scattered_validation_zones(tmp_path):
    like = made.raster(tmp_path / "like.tif", np.ones((20, 20), "f4"))
    scattered = frame(
        [made.box(2.5 + 4 * k, 2.5 + 3 * k, 1, 1) for k in range(4)], people=[100] * 4
    )
    recipe = {
        "grid": {"like": like},
        "census": [made.counts(tmp_path / "zones.parquet", made.squares(2, 10), [10_000] * 4)],
        "validation": [{"year": 2020, "zones": scattered, "count": "people"}],
    }
    summary = dwellgrid.map_population(
        recipe, model="area", out=tmp_path / "out", report=False
    ).summary
    assert max(error["relative_mae"] for error in summary["errors"]) < 1e-6
    assert (
        dwellgrid.score_map(tmp_path / "out/population_2020.tif", scattered, "people").relative_mae
        < 1e-6
    )


def test_score_and_totals_agree_on_a_raster_with_people_far_beyond_the_zones(tmp_path):
    """The zones tile their own island.

    Only tiles that `score` has no other need of show that they miss people.
    """
    values = np.zeros((20, 1100), "f4")
    values[1:19, 1:19] = 10
    zones = frame([made.box(1.1, 1.1, 17.8, 8), made.box(1.1, 9.1, 17.8, 9.8)], people=[1, 1])
    for elsewhere in (0, 5000):
        values[5, 1090] = elsewhere
        path = made.raster(tmp_path / f"{elsewhere}.tif", values)
        found = summed(path, zones)[:2]
        assert found.sum() == pytest.approx(17.8**2 * 10 if elsewhere else 18**2 * 10)
        assert dwellgrid.score_map(path, zones, "people").table.mapped.to_numpy() == pytest.approx(
            found
        )


def test_polygons_that_overlap_within_one_cell_are_not_counted_twice(tmp_path):
    path = made.raster(tmp_path / "p.tif", np.full((3, 3), 100, "f4"))
    table = dwellgrid.totals(
        path, frame([made.box(1.1, 1.1, 0.4, 0.5), made.box(1.3, 1.1, 0.4, 0.5)])
    ).table
    assert table.zone.iloc[-1] == TWICE and table.people.tolist() == pytest.approx(
        [20, 20, 870, -10]
    )


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """A census, and two futures in which every zone grows alike."""
    rng = np.random.default_rng(3)
    zones = census(rng)
    total = zones.people.sum()
    table = pd.DataFrame(
        {"scenario": ["SSP5", "SSP2"], "year": 2030, "people": [1.5 * total, 1.2 * total]}
    )
    totals = [{"table": table, "count": "people"}]
    return zones, mapped(
        tmp_path_factory.mktemp("series"), rng, zones, years=[2020, 2030], totals=totals
    )


def test_other_years_and_their_change_keep_the_zones_apart_too(series):
    zones, result = series
    people = zones.people.to_numpy()
    assert summed(result.path("population_2030_SSP5.tif"), zones)[:12] == pytest.approx(
        1.5 * people, rel=1e-5
    )
    old = summed(result.path("groups_2030_SSP5.tif"), zones, "old")
    assert old[:12] == pytest.approx(1.5 * zones.old.to_numpy(), rel=1e-5)
    assert summed(result.path("change_2020_2030_SSP2.tif"), zones)[:12] == pytest.approx(
        0.2 * people, rel=1e-4
    )


def test_a_cubes_columns_are_named_for_their_scenarios_and_years(series):
    zones, result = series
    people = zones.people.to_numpy()
    table = dwellgrid.totals(result.population, zones).table[:12]
    assert table[["SSP2_2020", "SSP2_2030", "SSP5_2030"]].to_numpy() == pytest.approx(
        np.outer(people, [1, 1.2, 1.5])
    )
    table = dwellgrid.totals(result.population.sel(year=2030)).table
    assert table[["SSP5", "SSP2"]].iloc[0].tolist() == pytest.approx(
        [1.5 * people.sum(), 1.2 * people.sum()]
    )


def test_a_cropped_or_scaled_copy_that_keeps_its_tags_keeps_its_zones_apart(series):
    zones, result = series
    with rasterio.open(result.path("population_2020.tif")) as file:
        values, tags = file.read(1), file.tags()
    copy = made.raster(
        result.folder / "copy.tif", 2 * values[3:], top=made.TOP - 300, nodata=np.nan
    )
    with rasterio.open(copy, "r+") as file:
        file.update_tags(**tags)
    inside = zones[zones.bounds.maxy < made.TOP - 300]
    assert summed(copy, inside)[:-1] == pytest.approx(2 * inside.people.to_numpy(), rel=1e-6)


def test_the_array_of_disaggregate_gives_the_census_back():
    zones = census(np.random.default_rng(5))
    people = dwellgrid.disaggregate(zones, "people", resolution=400, model="area")
    assert summed(people, zones)[:12] == pytest.approx(zones.people.to_numpy(), rel=1e-6)


def test_an_array_keeps_its_homes_through_selections_and_masks_until_it_is_saved(series, tmp_path):
    zones, result = series
    people = zones.people.to_numpy()
    future = result.population.sel(year=2030, scenario="SSP5", drop=True).fillna(0).astype(float)
    assert summed(future, zones)[:12] == pytest.approx(1.5 * people, rel=1e-5)
    assert summed(result.change(2020, 2030), zones, "SSP2")[:12] == pytest.approx(
        0.2 * people, rel=1e-4
    )
    future.rio.to_raster(tmp_path / "copy.tif")
    future.to_netcdf(tmp_path / "copy.nc")
    assert "has lost its zones" in dwellgrid.totals(tmp_path / "copy.tif", zones).warnings[0]


def test_the_difference_of_two_maps_of_one_census_is_nobody_in_each_zone(tmp_path):
    rng = np.random.default_rng(4)
    zones = census(rng)
    recipe = made.town(tmp_path, cells=20) | {
        "compare": {"models": ["proportional"]},
        "model": {"prior": "built"},
    }
    recipe["census"] = [{"year": 2020, "zones": zones, "count": "people"}]
    result = dwellgrid.compare(recipe, out=tmp_path / "out", report=False)
    assert summed(result.path("difference_area.tif"), zones) == pytest.approx(0, abs=0.05)
