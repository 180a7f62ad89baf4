import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearby import RADII, REACH, nearby
from dwellgrid.jobs.grow import grow
from dwellgrid.jobs.score_growth import score_growth
from tests.growth.city import URBAN_M3, read, write


def merit(real, made):
    return np.minimum(real, made).sum() / np.maximum(real, made).sum()


def test_disc_means_are_those_of_a_convolution():
    values, tile = (
        np.random.default_rng(0).integers(0, 10**6, (58, 60)).astype("f4"),
        Tile(0, 0, 10, 12),
    )
    away = np.hypot(*np.ogrid[-REACH : REACH + 1, -REACH : REACH + 1])
    for radius, ours in zip(RADII, nearby(values, tile, np.arange(tile.size)), strict=True):
        disc = (away > 0) & (away <= radius)
        expected = ndimage.correlate(values.astype(float), disc / disc.sum())[
            REACH:-REACH, REACH:-REACH
        ]
        np.testing.assert_allclose(ours, expected.ravel(), rtol=1e-6)


def test_a_cells_discs_do_not_depend_on_the_cells_beside_it():
    random = np.random.default_rng(0)
    values = random.integers(0, 10**6, (58, 60)).astype("f4")
    tile = Tile(0, 0, 10, 12)
    some = np.flatnonzero(random.random(tile.size) < 0.7)
    of_all = nearby(values, tile, np.arange(tile.size))
    np.testing.assert_array_equal(nearby(values, tile, some), of_all[:, some])


def test_it_learns_the_rule_of_a_city_and_builds_upward_as_well_as_outward(city):
    real = city.volume_m3[2030] - city.base_m3
    result = city.grow(demand=city.demand(city.volume_m3[2030].sum() / city.base_m3.sum()))
    made, urban = read(result.folder / "volume_2030_a.tif") - city.base_m3, city.base_m3 >= URBAN_M3
    assert merit(real, made) > 2 * merit(real, city.base_m3 * real.sum() / city.base_m3.sum())
    assert made[urban].sum() / made.sum() == pytest.approx(real[urban].sum() / real.sum(), abs=0.3)
    growth = result.summary["growth"]
    assert growth["model"]["learned_from"] == "change"
    check = growth["check"]
    assert (check["from"], check["to"]) == (2010, 2020)
    assert check["figure_of_merit"] > check["baseline_figure_of_merit"] and check["auc"] > 0.9


def test_the_hindcast_is_the_score_of_a_real_run_from_the_date_before(city):
    check = city.grow().summary["growth"]["check"]
    demand = pd.DataFrame({"scenario": ["a"], "year": 2020, "volume_m3": city.base_m3.sum()})
    replay = city.grow("replay", start=2010, demand=demand, layers=city.dated(2000, 2010))
    made = read(replay.folder / "volume_2020_a.tif") - city.volume_m3[2010]
    assert check["figure_of_merit"] == pytest.approx(
        merit(city.base_m3 - city.volume_m3[2010], made), abs=0.02
    )


@pytest.mark.parametrize(("dates", "source"), [((2010, 2020), "change"), ((2020,), "present")])
def test_with_fewer_dates_it_still_learns_and_claims_no_skill(city, dates, source):
    result = city.grow(layers=city.dated(*dates))
    growth = result.summary["growth"]
    assert (growth["model"]["learned_from"], growth["check"]) == (source, None)
    made, urban = read(result.folder / "volume_2030_a.tif") - city.base_m3, city.base_m3 >= URBAN_M3
    assert 0.05 < made[urban].sum() / made.sum() < 0.95
    assert np.average(city.valley, weights=made) > 2 * city.valley.mean()


def test_a_village_too_small_to_learn_from_grows_at_its_edge(city):
    village = np.zeros(city.base_m3.shape)
    village[10:13, 10:13] = 1
    layers = {"urban": {"raster": write(city.folder / "village.tif", village), "kind": "class"}}
    result = city.grow(
        layers=layers, volume=None, demand=pd.DataFrame({"year": [2030], "area_km2": 0.21})
    )
    assert result.summary["growth"]["model"]["learned_from"] == "nearness"
    assert (read(result.folder / "urban_2030_future.tif") == ndimage.binary_dilation(village)).all()


def test_a_driver_that_differs_by_scenario_steers_each(city):
    for scenario, rows in {"north": -9, "south": 9}.items():
        write(city.folder / f"valley_{scenario}.tif", np.roll(city.valley, rows, axis=0))
    paths = {
        2020: str(city.folder / "valley.tif"),
        2030: str(city.folder / "valley_{scenario}.tif"),
    }
    demand = pd.concat(city.demand(1.3, scenario=name) for name in ("north", "south"))
    result = city.grow(layers={"valley": {"raster": paths, "kind": "level"}}, demand=demand)
    north, south = (
        read(result.folder / f"volume_2030_{name}.tif") - city.base_m3
        for name in ("north", "south")
    )
    assert ndimage.center_of_mass(north)[0] + 2 < ndimage.center_of_mass(south)[0]


def test_new_land_gets_no_less_than_real_cells_hold(city):
    masked = np.where(city.base_m3 >= URBAN_M3, city.base_m3, 0)
    layers = {"volume": {"raster": write(city.folder / "masked.tif", masked), "kind": "amount"}}
    layers["urban"] = {"raster": write(city.folder / "urban.tif", masked > 0), "kind": "class"}
    result = city.grow(layers=layers)
    volume_m3, urban = (read(result.folder / f"{name}_2030_a.tif") for name in ("volume", "urban"))
    assert urban.sum() > (masked > 0).sum() and ((volume_m3 > 0) == urban).all()
    assert (
        volume_m3[urban == 1].min() >= masked[masked > 0].min() and volume_m3.max() <= masked.max()
    )


def test_the_default_does_not_import_torch():
    script = "import sys, dwellgrid.jobs.grow; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("case", "layer", "years", "least"),
    [("changsha", "volume", (2010, 2020), 0.47), ("valledupar", "urban", (2000, 2015), 0.47)],
)
def test_real_hindcasts_reach_their_figure_of_merit(cases, tmp_path, case, layer, years, least):
    grow(cases / case / "hindcast.toml", out=tmp_path, report=False)
    maps = (
        cases / case / f"{layer}_{years[0]}.tif",
        cases / case / f"observed/{layer}_{years[1]}.tif",
    )
    assert (
        score_growth(*maps, tmp_path / f"{layer}_{years[1]}_observed.tif").measures[
            "figure_of_merit"
        ]
        >= least
    )
