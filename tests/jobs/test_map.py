"""The promises that every map keeps."""

import json
import tempfile
import tracemalloc
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.errors import AuditError, LimitError, OutputError, RecipeError
from dwellgrid.population.allocate import Allocation
from dwellgrid.read import rasters
from tests import made


def mapped(recipe, folder, model="proportional", **options):
    result = dwellgrid.map_population(
        recipe, model=model, out=folder / "out", report=False, **options
    )
    return made.read(folder / "out/population_2020.tif"), result.summary


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    crs=st.sampled_from([None, "EPSG:4326", "EPSG:3857", "ESRI:54009", made.CRS]),
    resolution=st.sampled_from([70, 250, 3000]),
    tile_size=st.integers(9, 40),
    workers=st.integers(2, 4),
)
def test_nobody_is_lost_and_the_map_is_the_same_for_any_tiles_and_workers(
    seed, crs, resolution, tile_size, workers
):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recipe = made.town(folder, seed=seed)
        speck = made.box(*rng.uniform(5, 30, 2), 0.01, 0.01)
        shapes = [
            *shapely.difference(made.voronoi(rng, 9, made.box(1.3, 2.7, 35.1, 33.3)), speck),
            speck,
        ]
        people = rng.integers(0, 5000, 10)
        recipe["census"] = [made.counts(folder / "zones.parquet", shapes, people)]
        recipe["grid"] = {"resolution": resolution} | ({"crs": crs} if crs else {})
        recipe["model"] = {"prior": "built", "mask": "hill < 150"}
        whole, _ = mapped(recipe, folder / "a", workers=1)
        tiled, summary = mapped(recipe, folder / "b", workers=workers, tile_size=tile_size)
    assert np.nansum(tiled) == pytest.approx(people.sum(), rel=1e-6)
    assert summary["years"][0]["audit"]["worst_zone_gap"] < 1e-7
    np.testing.assert_allclose(tiled, whole, rtol=1e-6)


@pytest.mark.parametrize("model", ["auto", "xgboost"])
def test_a_learned_map_is_identical_for_any_workers_and_close_for_any_tiles(tmp_path, model):
    recipe = made.town(tmp_path, zones=64)
    recipe["layers"] |= {
        "near": {"focal": "built", "window": 7},
        "far": {"distance": "built"},
        "s": {"slope": "hill"},
    }
    recipe["grid"] = {"resolution": 130}
    one, _ = mapped(recipe, tmp_path / "a", model, workers=1, tile_size=11)
    np.testing.assert_array_equal(
        mapped(recipe, tmp_path / "b", model, workers=3, tile_size=11)[0], one
    )
    np.testing.assert_allclose(mapped(recipe, tmp_path / "c", model)[0], one, rtol=1e-6)


def test_zones_are_polygons_not_pixels(tmp_path):
    built = made.raster(tmp_path / "built.tif", np.array([[2, 4, 0, 0, 9, 9]], "float32"))
    shapes = [
        made.box(0, 0, 1, 1.5),
        made.box(0, 1.5, 1, 0.5),
        made.box(0, 2, 1, 1.25),
        made.box(0.5, 4.5, 1e-7, 1e-7),
    ]
    recipe = {
        "grid": {"like": built},
        "census": [made.counts(tmp_path / "zones.parquet", shapes, [100, 7, 10, 3])],
        "layers": {"built": {"raster": built, "kind": "amount"}},
        "model": {"prior": "built"},
    }
    people, summary = mapped(recipe, tmp_path)
    np.testing.assert_allclose(people, [[50, 50 + 7, 8, 2, 3, np.nan]], rtol=1e-6)
    assert summary["years"][0]["spread_by_area"] == ["z2"]


def test_the_audit_fails_a_run_that_loses_people_and_nothing_is_published(tmp_path, monkeypatch):
    recipe, fill = made.town(tmp_path), Allocation.fill
    leaks = [
        lambda people: people * 0.99999,
        lambda people: np.roll(people, 1, axis=0),
    ]  # Lost, and misplaced.
    for leak in leaks:
        monkeypatch.setattr(Allocation, "fill", lambda *given, leak=leak: leak(fill(*given)))
        with pytest.raises(AuditError):
            mapped(recipe, tmp_path)
        assert not list((tmp_path / "out").glob("[!.]*"))


def test_memory_follows_the_tile_not_the_grid(tmp_path):
    recipe, peaks = made.town(tmp_path), []
    recipe["layers"] = {"built": recipe["layers"]["built"]}
    for resolution in (100, 4, 1.6):
        tracemalloc.start()
        finer = recipe | {"grid": {"resolution": resolution}}
        options = {"model": "proportional", "report": False, "tile_size": 128, "workers": 1}
        dwellgrid.map_population(finer, out=tmp_path / "out", **options)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_rerun_reuses_finished_layers(tmp_path, monkeypatch):
    recipe = made.town(tmp_path)
    first, _ = mapped(recipe, tmp_path)
    paths, read = [], rasters.Band.read
    monkeypatch.setattr(
        rasters.Band,
        "read",
        lambda band, tile: paths.append(Path(band.path).name) or read(band, tile),
    )
    np.testing.assert_array_equal(mapped(recipe, tmp_path)[0], first)
    assert not {"built.tif", "hill.tif"} & set(paths)


def test_outputs_are_tagged_cloud_optimised_geotiffs_with_a_summary(tmp_path):
    people, summary = mapped(made.town(tmp_path), tmp_path, density=True)
    with rasterio.open(tmp_path / "out/population_2020.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.dtypes == ("float32",)
        assert np.isnan(file.nodata)
        assert (file.tags()["units"], file.tags()["recipe_hash"]) == (
            "people per cell",
            summary["recipe"]["hash"],
        )
    np.testing.assert_allclose(
        made.read(tmp_path / "out/density_2020.tif"), people * 100, rtol=1e-6
    )
    assert json.loads((tmp_path / "out/summary.json").read_text("utf-8")) == summary
    assert summary["format"] == 1
    assert {Path(entry["path"]).name for entry in summary["inputs"]} == {
        "zones.parquet",
        "built.tif",
        "hill.tif",
    }


@pytest.mark.parametrize("people", [[0], [40], [0, 0, 0, 0], [3e9, 4e9, 1, 0]])
def test_few_zones_no_people_and_billions_all_give_a_right_map(tmp_path, people):
    recipe, side = made.town(tmp_path), int(len(people) ** 0.5)
    recipe["census"] = [
        made.counts(tmp_path / "zones.parquet", made.squares(side, 40 // side), people)
    ]
    found, summary = mapped(recipe, tmp_path, None)
    np.testing.assert_allclose(made.square_sums(found, 40 // side), people, rtol=1e-6)
    assert any("No model was learned" in warning for warning in summary["warnings"])


def test_a_class_covariate_becomes_a_share_for_each_code(tmp_path):
    recipe = made.town(tmp_path)
    use = np.random.default_rng(0).choice(np.array([3, 7], "uint8"), (80, 80))
    recipe["layers"]["use"] = {
        "raster": made.raster(tmp_path / "use.tif", use, 50.0),
        "kind": "class",
    }
    recipe["layers"]["hill"]["covariate"] = False
    assert mapped(recipe, tmp_path)[1]["models"][0]["covariates"] == ["built", "use=3", "use=7"]


@pytest.mark.parametrize("like", [False, True])
def test_a_country_on_the_antimeridian_gets_a_compact_grid(tmp_path, like):
    islands = [shapely.box(178, -18, 180, -16), shapely.box(-180, -18, -179, -16)]
    world = made.raster(
        tmp_path / "world.tif", np.zeros((1800, 3600), "uint8"), 0.1, -180, 90, "EPSG:4326"
    )
    recipe = {"grid": {"like": world} if like else {"resolution": 10_000}}
    recipe["census"] = [made.counts(tmp_path / "fiji.parquet", islands, [200, 100], crs=4326)]
    people, _ = mapped(recipe, tmp_path, "area")
    assert people.shape[1] < 40
    assert np.nansum(people) == pytest.approx(300)
    assert np.nanmax(people) < 1.02 * np.nanmedian(people)


def test_a_crs_in_feet_gives_cells_and_densities_in_metres(tmp_path):
    square = gpd.GeoSeries([shapely.box(0, 0, 1000, 1000)]).scale(*[3937 / 1200] * 2, origin=(0, 0))
    recipe = {"grid": {"resolution": 100, "crs": "EPSG:2263"}}
    recipe["census"] = [made.counts(tmp_path / "zones.parquet", square, [500], crs=2263)]
    assert mapped(recipe, tmp_path, "area", density=True)[0].shape == (10, 10)
    np.testing.assert_allclose(made.read(tmp_path / "out/density_2020.tif"), 500, rtol=1e-6)


def test_a_resolution_meant_as_degrees_is_refused_at_once(tmp_path):
    with pytest.raises(LimitError, match="metres, not degrees"):
        mapped(made.town(tmp_path) | {"grid": {"resolution": 0.001}}, tmp_path)


def test_a_mask_that_holds_nowhere_is_refused(tmp_path):
    with pytest.raises(RecipeError, match="holds nowhere"):
        mapped(made.town(tmp_path) | {"model": {"mask": "built < 0"}}, tmp_path)


def test_an_output_never_replaces_an_input(tmp_path):
    recipe = made.town(tmp_path) | {"grid": {"resolution": 500}}
    with pytest.raises(OutputError, match="one of the inputs"):
        dwellgrid.write_layers(recipe, out=tmp_path)
    assert made.read(tmp_path / "built.tif").shape == (40, 40)


@pytest.mark.parametrize("left", [-180, 0])
def test_no_zone_is_torn_at_the_edge_of_a_world_grid(tmp_path, left):
    fiji = shapely.MultiPolygon([shapely.box(178, -1, 180, 1), shapely.box(-180, -1, -179, 1)])
    shapes = [
        fiji,
        shapely.box(-2, -1, 1, 1),
        shapely.box(-100, -80, -20, 80),
        shapely.box(20, -80, 100, 80),
    ]
    recipe = {
        "grid": {
            "like": made.raster(
                tmp_path / "w.tif", np.zeros((180, 360), "uint8"), 1.0, left, 90, "EPSG:4326"
            )
        }
    }
    recipe["census"] = [made.counts(tmp_path / "zones.parquet", shapes, [60, 600, 0, 0], crs=4326)]
    row = np.roll(np.nan_to_num(mapped(recipe, tmp_path, "area")[0][89]), left + 180)
    assert {int(col) - 180: round(row[col]) for col in np.flatnonzero(row)} == {
        -180: 10,
        -2: 100,
        -1: 100,
        0: 100,
        178: 10,
        179: 10,
    }
