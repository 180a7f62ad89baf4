import numpy as np
import pandas as pd
import pytest
import torch
from scipy import ndimage

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Grid, Tile
from dwellgrid.growth.meca import method as meca
from dwellgrid.growth.meca.network import SEResUNet
from dwellgrid.growth.meca.patches import predict_cells
from dwellgrid.growth.meca.training import train
from dwellgrid.layers.field import Field
from tests.growth.city import URBAN_M3, City, read, write


def test_the_network_learns_both_tasks_on_a_synthetic_city():
    """Towns are where one driver is high, and tall where the other is."""
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(24, 2, 16, 16)), (0, 0, 2, 2)
    )
    drivers = (noise / noise.std()).astype("f4")
    urban = (drivers[:, 0] > 0.5).astype("f4")
    height_m = urban * 6 * np.exp(0.4 * drivers[:, 1])
    network = train(drivers[:16], urban[:16], height_m[:16], epochs=20, seed=0)
    suitability, predicted_m = network.predict(drivers[16:])
    built = urban[16:] == 1
    assert ((suitability > 0.5) == built).mean() > 0.9
    assert np.std((predicted_m - height_m[16:])[built]) < 0.5 * np.std(height_m[16:][built])
    # Open land did not teach it that buildings have no height.
    assert predicted_m[~built].mean() > 3


def test_the_loss_weighs_each_task_by_its_learned_uncertainty():
    module, drivers = SEResUNet(1).eval(), torch.zeros(1, 1, 8, 8)
    urban, height = torch.ones(1, 8, 8), torch.full((1, 8, 8), 2.0)
    with torch.no_grad():
        module.log_sigma[:] = torch.tensor([2.0, 0.5]).log()
        logit, predicted = module(drivers)
        expected = -logit.sigmoid().log().mean() / 8 + 2 * ((predicted - 2) ** 2).mean()
        assert module.loss(drivers, urban, height).item() == pytest.approx(
            expected.item(), rel=1e-5
        )


def test_patches_blend_without_seams_in_any_tile():
    class Centred:
        """Each patch sees a slope about its own mean, so patches side by side would jump by 64."""

        def predict(self, patches):
            return patches[:, 0] - patches[:, 0].mean((1, 2), keepdims=True), patches[:, 0]

    grid = Grid("EPSG:32633", 0, 0, 100, 100, 100, 200)
    slope = Field(
        "slope",
        grid,
        "level",
        lambda tile: np.zeros(tile.shape) + np.arange(tile.col, tile.col + tile.width),
    )
    for tile in (grid.whole, Tile(37, 51, 20, 90)):
        centred, itself = predict_cells(Centred().predict, [slope], tile, np.arange(tile.size))
        np.testing.assert_allclose(itself, slope.read(tile).ravel(), atol=1e-3)
        np.testing.assert_allclose(centred, 0, atol=1e-3)


def test_it_builds_on_new_land_beside_the_city_and_reports_held_out_patches(tmp_path):
    city = City(tmp_path, shape=(100, 130))
    result = city.grow(method="meca", epochs=2, drivers=None)
    made, urban = read(result.folder / "volume_2030_a.tif") - city.base_m3, city.base_m3 >= URBAN_M3
    assert not made[urban].any()
    assert np.median(ndimage.distance_transform_edt(~urban)[made > 0]) < 3
    growth = result.summary["growth"]
    assert growth["check"]["kind"] == "held-out patches" and len(growth["model"]["losses"]) == 2


def test_its_drivers_change_by_scenario(city):
    for scenario, factor in {"same": 1, "other": -3}.items():
        write(city.folder / f"valley_{scenario}.tif", factor * city.valley)
    paths = {
        2020: str(city.folder / "valley.tif"),
        2030: str(city.folder / "valley_{scenario}.tif"),
    }
    demand = (
        city.demand(1.3)
        .drop(columns="scenario")
        .merge(pd.Series(["same", "other"], name="scenario"), how="cross")
    )
    static = city.grow("static", method="meca", epochs=2, demand=demand)
    moving = city.grow(
        method="meca",
        epochs=2,
        demand=demand,
        layers={"valley": {"raster": paths, "kind": "level"}},
    )
    for scenario, alike in {"same": True, "other": False}.items():
        maps = (read(result.folder / f"volume_2030_{scenario}.tif") for result in (static, moving))
        assert np.array_equal(*maps) == alike


def test_without_torch_it_names_the_extra(city, monkeypatch):
    monkeypatch.setattr(meca, "find_spec", lambda name: None)
    with pytest.raises(RecipeError, match="`deep` extra"):
        city.grow(method="meca")
