import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner
from exactextract import exact_extract

from dwellgrid.cli import main
from dwellgrid.errors import OutputError
from dwellgrid.jobs.demo import write_inputs
from tests import made


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(parent := tmp_path_factory.mktemp("demo"))
        result = CliRunner().invoke(main, ["demo"], catch_exceptions=False)
    assert result.exit_code == 0 and "synthetic" in result.output and "boom" in result.output
    return parent / "dwellgrid-demo"


def test_the_past_and_present_are_near_the_truth(folder):
    for year in (2000, 2010, 2020):
        truth, mapped = (
            made.read(folder / f"truth_{year}.tif"),
            made.read(folder / f"out/population_{year}.tif"),
        )
        assert np.nansum(mapped) == pytest.approx(truth.sum(), rel=1e-6)
        assert np.nansum(np.abs(mapped - truth)) / truth.sum() < 0.35
    error = json.loads((folder / "out/summary.json").read_text("utf-8"))["errors"][-1]
    assert (
        error["kind"] == "validation" and error["relative_mae"] < error["baseline_relative_mae"] / 3
    )


def test_both_futures_hold_their_totals(folder):
    for row in pd.read_csv(folder / "totals.csv").itertuples():
        people = made.read(folder / f"out/future/population_{row.year}_{row.scenario}.tif")
        assert np.nansum(people) == pytest.approx(row.population, rel=1e-6)


def test_the_counts_are_the_truths(folder):
    blocks, districts = (gpd.read_file(folder / f"{name}.gpkg") for name in ("blocks", "districts"))
    assert blocks.groupby("district").population.sum().tolist() == districts.population.tolist()
    sums = exact_extract(str(folder / "truth_2020.tif"), districts, "sum", output="pandas")["sum"]
    np.testing.assert_allclose(districts.population, sums, rtol=0.02, atol=10)


def test_few_live_in_the_tall_offices(folder):
    buildings = gpd.read_file(folder / "buildings.gpkg")
    with rasterio.open(folder / "truth_2020.tif") as truth:
        people = truth.read(1)[
            rasterio.transform.rowcol(truth.transform, buildings.centroid.x, buildings.centroid.y)
        ]
    uses = buildings.assign(people=people).groupby("use")[["height", "people"]].mean()
    assert uses.height.office > 3 * uses.height.home and uses.people.office < uses.people.home


def test_everything_is_labelled_synthetic_and_listed(folder):
    for report in ("out/report.html", "out/future/report.html"):
        assert "<strong>Synthetic data" in (folder / report).read_text("utf-8")
    with rasterio.open(folder / "lights.tif") as lights:
        assert "Synthetic" in lights.tags()["DESCRIPTION"]
    listed = (folder / "README.txt").read_text()
    assert all(path.stem.split("_")[0] in listed for path in folder.glob("[a-z]*"))


def test_a_second_demo_writes_the_same_but_spares_an_edited_file(folder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_inputs(tmp_path)
    write_inputs(tmp_path)
    assert all(
        (tmp_path / name).read_bytes() == (folder / name).read_bytes()
        for name in ("census.csv", "lights.tif")
    )
    (tmp_path / "recipe.toml").write_text("mine")
    with pytest.raises(OutputError, match=r"overwrite your recipe\.toml in"):
        write_inputs(tmp_path)
    assert (tmp_path / "recipe.toml").read_text() == (tmp_path / "notes.txt").read_text() == "mine"


def test_a_users_own_outputs_are_spared(tmp_path):
    (tmp_path / "out").mkdir()
    result = CliRunner().invoke(main, ["demo", str(tmp_path)])
    assert result.exit_code == 2 and "your out in" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
