import json

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner

from dwellgrid.cli import main
from tests.growth.city import City, read

RECIPE = """
[grid]
like = "volume_2020.tif"
[layers]
volume = { raster = "volume_2020.tif", kind = "amount" }
urban = { formula = "volume >= 10000" }
"""
GROWTH = '[growth]\nstart = 2020\nurban = "urban"\nvolume = "volume"\ndemand = "demand.csv"\n'


def command(folder, recipe):
    City(folder).demand(1.2, scenario="SSP2").to_csv(folder / "demand.csv", index=False)
    (folder / "recipe.toml").write_text(recipe)
    return CliRunner().invoke(main, ["grow", str(folder / "recipe.toml"), "--no-report"])


def test_the_command_writes_four_rasters_with_their_units(tmp_path):
    assert command(tmp_path, RECIPE + GROWTH).exit_code == 0
    out, names = (
        tmp_path / "out",
        [f"{name}_2030_SSP2.tif" for name in ("height", "likelihood", "urban", "volume")],
    )
    assert sorted(path.name for path in out.glob("*.tif")) == names
    np.testing.assert_allclose(read(out / names[0]), read(out / names[3]) / 1e4, rtol=1e-6)
    with rasterio.open(out / names[0]) as height:
        assert "not over footprint" in height.tags()["units"]
    inputs = json.loads((out / "summary.json").read_text())["inputs"]
    assert str(tmp_path / "demand.csv") in [file["path"] for file in inputs]


def test_a_recipe_without_growth_is_a_users_mistake(tmp_path):
    result = command(tmp_path, RECIPE)
    assert result.exit_code == 2 and "no [growth] table" in result.output


@pytest.mark.parametrize("method", ["auto", "meca"])
def test_a_cluster_grows_the_same_city_as_threads(tmp_path, method):
    distributed, city = pytest.importorskip("distributed"), City(tmp_path)
    recipe = {"method": method, "epochs": 1, "layers": city.dated(2010, 2020)}
    with distributed.LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None
    ) as cluster:
        ours = city.grow("cluster", {"scheduler": cluster.scheduler_address}, **recipe)
    assert (
        read(ours.folder / "volume_2030_a.tif")
        == read(city.grow(**recipe).folder / "volume_2030_a.tif")
    ).all()
