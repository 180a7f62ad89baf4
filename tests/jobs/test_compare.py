"""One table, on one validation."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dwellgrid
from dwellgrid.cli import main
from dwellgrid.errors import InputError, RecipeError
from tests import made


@pytest.fixture
def recipe(tmp_path):
    """A town with validation zones, and a published map of its true pattern, doubled."""
    town = made.town(tmp_path)
    truth = made.read(tmp_path / "built.tif") * (0.01 + 0.02 * np.arange(40) / 40)
    town["census"] = [
        made.counts(tmp_path / "zones.parquet", made.squares(4, 10), made.square_sums(truth, 10))
    ]
    town["validation"] = [
        made.counts(tmp_path / "fine.parquet", made.squares(10, 4), made.square_sums(truth, 4))
    ]
    doubled = made.raster(
        tmp_path / "published.tif", np.kron(truth / 2, np.ones((2, 2))).astype("f4"), size=50
    )
    return town | {
        "compare": {"models": ["proportional", "xgboost"], "rasters": {"=Doubled": doubled}}
    }


def compared(recipe, folder):
    comparison = dwellgrid.compare(recipe, out=folder / "out", report=False).summary["comparison"]
    return comparison, {row["name"]: row for row in comparison["rows"]}


def test_models_score_as_their_maps_do_and_rasters_both_as_they_are_and_rescaled(recipe, tmp_path):
    comparison, rows = compared(recipe, tmp_path)
    assert set(rows) == {"area", "proportional", "xgboost", "=Doubled", "=Doubled (rescaled)"}
    assert (rows["=Doubled (rescaled)"]["rank"], rows["=Doubled"]["rank"]) == (1, 5)
    assert rows["=Doubled"]["relative_mae"] == pytest.approx(1, abs=1e-5)
    assert (
        rows["=Doubled (rescaled)"]["relative_mae"] < 1e-5
        and rows["=Doubled"]["share_relative_mae"] < 1e-5
    )
    for model in ("area", "proportional", "xgboost"):
        summary = dwellgrid.map_population(
            recipe, model=model, out=tmp_path / model, report=False
        ).summary
        assert rows[model]["relative_mae"] == pytest.approx(
            summary["errors"][0]["relative_mae"], rel=1e-6
        )
    maps = {
        model: made.read(tmp_path / model / "population_2020.tif")
        for model in ("proportional", "xgboost")
    }
    assert comparison["reference"] == "proportional"
    difference = made.read(tmp_path / "out" / rows["xgboost"]["difference"])
    assert difference == pytest.approx(maps["xgboost"] - maps["proportional"], abs=1e-4)
    table = pd.read_csv(tmp_path / "out/compare.csv")
    assert table["relative_mae"].tolist() == pytest.approx(
        [row["relative_mae"] for row in comparison["rows"]], abs=1e-4
    )
    assert not table["name"].str.startswith("=").any()


def test_without_validation_nothing_is_rescaled_to_the_counts_that_it_is_scored_on(
    recipe, tmp_path
):
    flat = made.raster(tmp_path / "flat.tif", np.ones((40, 40), "f4"))
    recipe["compare"]["rasters"] |= {"flat": flat, "Flat": flat}
    comparison, rows = compared(recipe | {"validation": []}, tmp_path)
    assert (comparison["kind"], comparison["zones"]) == ("held-out", 16)
    assert rows["flat (rescaled)"]["relative_mae"] == pytest.approx(rows["area"]["relative_mae"])
    assert rows["area"]["relative_mae"] > 0.1 and rows["=Doubled (rescaled)"]["relative_mae"] < 1e-5
    assert rows["flat"]["difference"].casefold() != rows["Flat"]["difference"].casefold()


def test_a_set_does_without_the_layers_that_it_leaves_out_even_the_prior(recipe, tmp_path):
    sets = {"3D": ["built", "hill"], "../2D": ["hill"]}
    _, rows = compared(recipe | {"model": {"prior": "built"}, "compare": {"sets": sets}}, tmp_path)
    assert set(rows) == {"auto (3D)", "auto (../2D)", "area"}
    assert rows["auto (3D)"]["relative_mae"] < 0.5 * rows["auto (../2D)"]["relative_mae"]
    assert (tmp_path / "out" / rows["auto (../2D)"]["difference"]).parent == tmp_path / "out"


def test_mistakes_are_named(recipe, tmp_path):
    with pytest.raises(RecipeError, match="Did you mean 'built'"):
        compared(recipe | {"compare": {"sets": {"a": ["biult"]}}}, tmp_path)
    with pytest.raises(RecipeError, match="Rename"):
        compared(
            recipe | {"compare": {"models": ["area"], "rasters": {"area": tmp_path / "built.tif"}}},
            tmp_path,
        )
    with pytest.raises(InputError, match="nothing to compare on"):
        compared(made.town(tmp_path, zones=1), tmp_path)


def test_the_command_prints_the_ranking_and_writes_a_report(recipe, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'grid = { like = "built.tif" }\n'
        'census = { year = 2020, zones = "zones.parquet", count = "people" }\n'
        'layers = { built = { raster = "built.tif", kind = "amount" } }\n'
        'compare = { models = ["proportional"] }\n'
    )
    result = CliRunner().invoke(main, ["compare", str(tmp_path / "recipe.toml")])
    assert result.exit_code == 0 and "proportional has the least error" in " ".join(
        result.output.split()
    )
    assert (tmp_path / "out/report.html").exists()


def test_a_validation_that_every_map_must_match_gives_way_to_held_out_zones(recipe, tmp_path):
    comparison, rows = compared(recipe | {"validation": recipe["census"]}, tmp_path)
    assert comparison["kind"] == "held-out" and rows["area"]["relative_mae"] > 0.1
