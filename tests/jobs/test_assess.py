"""Every map states its error, on counts that its model has not seen."""

import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from exactextract import exact_extract

import dwellgrid
from tests import made


def mapped(recipe, folder, model="proportional", **options):
    return dwellgrid.map_population(
        recipe, model=model, out=folder / "out", report=False, **options
    ).summary


def by_exactextract(path, shapes):
    """Divide each cell's people among the shapes over it."""
    with rasterio.open(path) as file:
        ones = made.raster(
            path.with_name("ones.tif"), np.ones(file.shape, "f4"), transform=file.transform
        )
    frame = gpd.GeoDataFrame(geometry=shapes, crs=made.CRS)
    pieces = exact_extract(ones, frame, ["cell_id", "coverage"], output="pandas")
    zone = np.repeat(np.arange(len(shapes)), pieces.cell_id.map(len))
    cell, share = np.concatenate(pieces.cell_id).astype(int), np.concatenate(pieces.coverage)
    return np.bincount(zone, np.nan_to_num(made.read(path)).ravel()[cell] * share)


def test_validation_scores_the_written_file_and_the_area_map_as_exactextract_does(tmp_path):
    rng, recipe = np.random.default_rng(1), made.town(tmp_path)
    shapes, people = made.voronoi(rng, 60, made.box(0.4, 0.3, 30.2, 39.5)), rng.uniform(0, 300, 60)
    people[::7] = np.nan
    side = np.where(np.arange(60) < 20, "<east>", "west")
    recipe["validation"] = [
        made.counts(tmp_path / "fine.parquet", shapes, people, side=side) | {"by": "side"}
    ]
    (error,) = mapped(recipe | {"model": {"mask": "built > 0"}}, tmp_path, tile_size=16)["errors"]
    mapped(recipe, tmp_path / "area", "area")
    own, area = (
        by_exactextract(each / "out/population_2020.tif", shapes)
        for each in (tmp_path, tmp_path / "area")
    )

    def relative_mae(sums, zones=slice(None)):
        return pytest.approx(
            np.nansum(np.abs(sums - people)[zones]) / np.nansum(people[zones]), rel=1e-5
        )

    assert (error["relative_mae"], error["baseline_relative_mae"]) == (
        relative_mae(own),
        relative_mae(area),
    )
    assert (error["kind"], error["zones"], error["seen"], error["by"]["column"]) == (
        "validation",
        51,
        False,
        "side",
    )
    for group in error["by"]["groups"]:
        assert group["counts"]["relative_mae"] == relative_mae(own, side == group["name"])
        assert group["baseline_relative_mae"] == relative_mae(area, side == group["name"])
    assert error["points"]["mapped"] == pytest.approx(own[~np.isnan(people)], rel=1e-4)
    assert error["points"]["area_km2"] == pytest.approx(
        shapely.area(shapes)[~np.isnan(people)] / 1e6, rel=1e-4
    )
    assert error["worst"][0]["id"] == f"z{np.nanargmax(np.abs(own - people))}"
    assert all(
        text in error["statement"]
        for text in ("2020", "51 validation zones", f"{error['relative_mae']:.1%}")
    )


@pytest.mark.parametrize("model", ["auto", "xgboost"])
def test_validation_counts_and_zones_change_neither_the_map_nor_its_intervals(tmp_path, model):
    rng = np.random.default_rng(2)
    recipe = made.town(tmp_path) | {"grid": {"resolution": 100}, "model": {"intervals": True}}
    zones = (
        made.squares(8, 5),
        made.squares(8, 5),
        made.voronoi(rng, 64, made.box(-20, -20, 90, 90)),
    )
    blocks = [
        [made.counts(tmp_path / f"{k}.parquet", each, rng.integers(0, 900, 64))]
        for k, each in enumerate(zones)
    ]
    errors, rasters = set(), set()
    for validation in ([], *blocks):
        errors.add(
            mapped(recipe | {"validation": validation}, tmp_path, model)["errors"][0][
                "relative_mae"
            ]
        )
        files = ("population", 1), ("interval", 1), ("interval", 2)
        rasters.add(
            b"".join(
                made.read(tmp_path / f"out/{name}_2020.tif", band).tobytes() for name, band in files
            )
        )
    assert (len(errors), len(rasters)) == (4, 1)


def test_without_validation_merged_zones_are_split_again(tmp_path):
    recipe = made.town(tmp_path, zones=4) | {"model": {"prior": "built", "mask": "built > 0"}}
    (error,) = mapped(recipe, tmp_path)["errors"]
    counted = gpd.read_parquet(tmp_path / "zones.parquet").people.to_numpy()
    built = made.square_sums(made.read(tmp_path / "built.tif"), 20)

    def split_errors(weight):
        """For either way of pairing four squares."""
        pairs = [
            (counted.reshape(2, 2), weight.reshape(2, 2)),
            (counted.reshape(2, 2).T, weight.reshape(2, 2).T),
        ]
        return [
            pytest.approx(np.abs(w / w.sum(0) * c.sum(0) - c).sum() / c.sum(), rel=1e-5)
            for c, w in pairs
        ]

    expected = zip(split_errors(built), split_errors(np.ones(4)), strict=True)
    assert (error["relative_mae"], error["baseline_relative_mae"]) in expected
    assert error["kind"] == "held-out" and "4 census zones of typically 4 km²" in error["statement"]


@pytest.mark.parametrize(("zones", "measured"), [(1, False), (2, True), (3, True), (5, True)])
def test_a_few_zones_give_a_measure_and_one_zone_gives_none(tmp_path, zones, measured):
    shapes = [made.box(0, 8 * k, 40, 8) for k in range(zones)]
    recipe = made.town(tmp_path) | {
        "census": [made.counts(tmp_path / "few.parquet", shapes, np.arange(zones) * 90 + 50)]
    }
    (error,) = mapped(recipe, tmp_path, "auto")["errors"]
    assert error["measured"] == measured and ("not measured" in error["statement"]) != measured


def test_a_year_with_no_counts_to_spare_is_not_measured(tmp_path):
    recipe = made.town(tmp_path) | {"years": [1820, 2020], "totals": [{"year": 1820, "count": 900}]}
    recipe["validation"] = [
        made.counts(tmp_path / "fine.parquet", made.squares(8, 5), np.ones(64), year=1990)
    ]
    summary = mapped(recipe, tmp_path)
    old, new = summary["errors"]
    assert (old["measured"], "relative_mae" in old, new["measured"]) == (False, False, True)
    assert old["statement"].startswith("In 1820, the error is not measured")
    assert any("validation of 1990 is not used" in warning for warning in summary["warnings"])


def test_validating_on_the_census_itself_is_called_what_it_is(tmp_path):
    recipe = made.town(tmp_path)
    held_out, own = mapped(recipe | {"validation": recipe["census"]}, tmp_path)["errors"]
    assert (held_out["kind"], held_out["seen"], own["seen"]) == ("held-out", False, True)
    assert own["relative_mae"] < 1e-6 and "no measure of its accuracy" in own["statement"]


def test_a_census_that_is_not_kept_is_tested_within_the_totals_that_are(tmp_path):
    recipe = made.town(tmp_path, 40, 64) | {"model": {"prior": "built"}}
    towns = gpd.read_parquet(tmp_path / "zones.parquet").people.to_numpy().reshape(8, 8)
    recipe["validation"] = [dict(recipe["census"][0])]
    recipe["census"][0]["keep"] = False
    recipe["totals"] = [
        made.counts(tmp_path / "coarse.parquet", made.squares(2, 20), made.square_sums(towns, 4))
    ]
    held_out, own = mapped(recipe, tmp_path)["errors"]
    assert own["seen"] and "learned from these very zones" in own["statement"]
    assert "merged into 4 " in held_out["scale"]
    assert held_out["baseline_relative_mae"] == pytest.approx(
        own["baseline_relative_mae"], rel=1e-5
    )


def test_validation_that_cannot_score_the_map_gives_way_to_held_out_zones(tmp_path):
    far = made.counts(tmp_path / "far.parquet", [made.box(900, 900, 5, 5)], [70])
    empty = made.counts(tmp_path / "empty.parquet", made.squares(2, 20), np.zeros(4))
    summary = mapped(made.town(tmp_path) | {"validation": [far, empty]}, tmp_path)
    assert [error["kind"] for error in summary["errors"]] == ["held-out"]
    assert sum("is not used" in warning for warning in summary["warnings"]) == 2


def test_a_split_adds_the_papers_test_and_workers_do_not_change_it(tmp_path):
    recipe = made.town(tmp_path, 50, 100) | {"model": {"split": "holdout"}}
    one, two = (mapped(recipe, tmp_path, "xgboost", workers=workers) for workers in (1, 2))
    (error,) = one["errors"]
    assert error["direct"]["counts"]["zones"] == error["zones"] == pytest.approx(30, abs=2)
    assert error["direct"]["density"]["r"] > 0.7
    assert json.dumps([one["errors"], one["explanation"]]) == json.dumps(
        [two["errors"], two["explanation"]]
    )


@pytest.mark.parametrize(
    ("zones", "model"), [(3, {}), (8, {"split": "leave-one-out", "tune": True})]
)
def test_a_map_by_area_scores_as_the_baseline_does_when_zones_are_left_out_singly(
    tmp_path, zones, model
):
    shapes = [made.box(0, 4 * k, 8 + k, 4) for k in range(zones)]
    census = made.counts(tmp_path / "few.parquet", shapes, 10 * 3 ** np.arange(zones))
    (error,) = mapped(made.town(tmp_path) | {"census": [census], "model": model}, tmp_path, "area")[
        "errors"
    ]
    assert error["relative_mae"] == pytest.approx(error["baseline_relative_mae"], rel=1e-5)
    assert "left out one at a time, merged" in error["scale"]


def test_validation_that_is_coarser_than_the_census_does_not_pass_for_the_error(tmp_path):
    recipe = made.town(tmp_path)
    people = gpd.read_parquet(tmp_path / "zones.parquet").people.to_numpy().reshape(4, 4)
    recipe["validation"] = [
        made.counts(tmp_path / "coarse.parquet", made.squares(2, 20), made.square_sums(people, 2))
    ]
    result = dwellgrid.map_population(
        recipe, model="proportional", out=tmp_path / "out", report=False
    )
    held_out, own = result.summary["errors"]
    assert (held_out["kind"], own["seen"]) == ("held-out", True)
    assert held_out["statement"] in str(result) and "0.0%" not in str(result)


def test_the_statement_names_the_people_that_a_mask_keeps_from_the_test(tmp_path):
    census = made.counts(tmp_path / "even.parquet", made.squares(4, 10), np.full(16, 100))
    recipe = made.town(tmp_path) | {"census": [census], "model": {"mask": "hill > 18"}}
    (error,) = mapped(recipe, tmp_path)["errors"]
    assert error["zones"] == 12 and "leaves out 25.0% of the people" in error["statement"]


def test_a_held_out_miss_is_not_called_mapped_as_the_map_keeps_that_count(tmp_path):
    result = dwellgrid.map_population(
        made.town(tmp_path), model="proportional", out=tmp_path / "out"
    )
    assert "miss of the held-out test" in str(result) and " mapped," not in str(result)
    assert "census zones of typically 1 km²" in result.path("report.html").read_text("utf-8")


def test_a_census_that_teaches_another_region_is_not_said_to_lack_zones(tmp_path):
    shapes = made.squares(4, 5)
    census = made.counts(tmp_path / "taught.parquet", shapes[:12], np.arange(12) * 300 + 1000) | {
        "keep": False
    }
    totals = made.counts(tmp_path / "mapped.parquet", shapes[12:], [900, 800, 700, 600])
    recipe = {"grid": {"resolution": 250}, "census": [census], "totals": [totals]}
    (error,) = mapped(recipe, tmp_path, "area")["errors"]
    assert (
        not error["measured"] and "none of the zones that it maps holds two" in error["statement"]
    )
