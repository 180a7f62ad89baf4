"""Single runs: their files, their laws, and the sizes of what they build."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.errors import OutputError
from dwellgrid.growth.automaton import projects, share_out
from tests.growth.city import URBAN_M3, boxes, read, write
from tests.growth.test_future_people import census_of


@settings(max_examples=40)
@given(seed=st.integers(0, 999), fullness=st.floats(0.01, 1.5))
def test_a_shared_volume_follows_its_pattern_until_cells_are_full(seed, fullness):
    pattern, room_m3 = np.random.default_rng(seed).lognormal(0, 2, (2, 30))
    added_m3 = share_out(pattern, room_m3, fullness * room_m3.sum())
    assert added_m3.sum() == pytest.approx(min(fullness, 1) * room_m3.sum())
    level = (added_m3 / pattern).max()
    np.testing.assert_allclose(added_m3, np.minimum(level * pattern, room_m3))


@settings(max_examples=40)
@given(seed=st.integers(0, 999), stop_m3=st.floats(1, 499))
def test_a_stop_does_not_change_which_projects_are_built(seed, stop_m3):
    chance = np.arange(100.0) % 3
    sizes_m3 = np.array([1.0, 2.0, 40.0])

    def built(first_m3, last_m3):
        random = np.random.default_rng(seed)
        return projects(chance, sizes_m3, sizes_m3.mean(), (first_m3, last_m3), random)

    whole_m3 = built(0, 500)
    assert whole_m3.sum() == pytest.approx(500)
    assert not whole_m3[chance == 0].any()
    np.testing.assert_allclose(built(0, stop_m3) + built(stop_m3, 500), whole_m3, atol=1e-9)


def test_each_kept_run_meets_the_demand_and_keeps_the_laws_for_any_tiles(city):
    recipe = {"keep_runs": 2, "demand": city.demand(1.3, 1.5), "layers": city.dated(2010, 2020)}
    result = city.grow(**recipe)
    tiled = city.grow("tiled", {"tile_size": 24, "workers": 2}, **recipe)
    finals = []
    for number in (1, 2):
        before_m3 = city.base_m3
        for year, factor in {2030: 1.3, 2040: 1.5}.items():
            name = f"runs/volume_{year}_a_{number}.tif"
            volume_m3 = read(result.path(name))
            assert volume_m3.sum() == pytest.approx(factor * city.base_m3.sum())
            assert (volume_m3 >= before_m3).all()
            assert not volume_m3[city.lake].any()
            assert volume_m3.max() <= city.base_m3.max() * (1 + 1e-6)
            urban = read(result.path(f"runs/urban_{year}_a_{number}.tif"))
            assert (urban == (volume_m3 >= URBAN_M3)).all()
            assert (volume_m3 == read(tiled.path(name))).all()
            before_m3 = volume_m3
        finals.append(before_m3)
    assert (finals[0] != finals[1]).any()


def test_runs_have_as_many_towers_as_the_last_period_and_the_map_spreads_them(city):
    random = np.random.default_rng(0)
    earlier_m3 = random.uniform(1e4, 2e4, city.base_m3.shape)
    earlier_m3[0, 0] = 3e5
    gain_m3 = np.where(random.random(earlier_m3.shape) < 0.03, 6e4, 500)
    write(city.folder / "volume_2010.tif", earlier_m3)
    write(city.folder / "volume_2020.tif", earlier_m3 + gain_m3)
    base_m3 = read(city.folder / "volume_2020.tif")
    demand = pd.DataFrame({"year": [2030], "volume_m3": base_m3.sum() + gain_m3.sum()})
    result = city.grow(keep_runs=1, demand=demand, layers=city.dated(2010, 2020))

    def towers(name):
        return np.count_nonzero(read(result.path(name)) - base_m3 >= 5e4)

    assert towers("runs/volume_2030_future_1.tif") == pytest.approx((gain_m3 > 5e4).sum(), rel=0.3)
    assert towers("volume_2030_future.tif") == 0


def test_runs_are_replaced_as_one_set_and_never_cost_a_user_a_file(city):
    layers = city.dated(2020)
    runs = city.grow(keep_runs=2, layers=layers).folder / "runs"
    (runs / "notes.txt").write_text("mine")
    city.grow(keep_runs=1, layers=layers)
    names = sorted(path.name for path in runs.iterdir() if not path.is_symlink())
    kept = [f"{name}_2030_a_1.{end}" for name in ("urban", "volume") for end in ("qml", "tif")]
    assert names == ["notes.txt", *kept]
    assert (runs.parent / "earlier/runs/volume_2030_a_2.tif").is_file()

    (runs / "volume_2030_a_2.tif").write_text("mine")
    with pytest.raises(OutputError, match=r"runs/volume_2030_a_2\.tif"):
        city.grow(keep_runs=2, layers=layers)
    for name in ("notes.txt", "volume_2030_a_2.tif"):
        (runs / name).unlink()
    city.grow(layers=layers)
    assert not runs.exists()

    (city.folder / "other").mkdir()
    (city.folder / "other/runs").write_text("mine")
    with pytest.raises(OutputError, match="must be a folder"):
        city.grow("other", keep_runs=1, layers=layers)


def test_the_people_of_the_runs_follow_their_buildings_and_widen_the_intervals(city):
    total = 1.6 * city.base_m3.sum() / 200
    top = {
        "census": [census_of(2020, city.base_m3 / 200)],
        "totals": [{"year": 2030, "count": total}],
        "model": {"method": "proportional", "prior": "volume"},
    }
    result = city.grow(top=top, keep_runs=2, demand=city.demand(1.6), layers=city.dated(2010, 2020))
    with rasterio.open(result.path("interval_2030_a.tif")) as file:
        low, high = file.read()
    square = gpd.GeoDataFrame(geometry=boxes(((20, 28), (8, 16))))
    bounds = dwellgrid.totals(result.path("population_2030_a.tif"), square).table.iloc[0]
    for number in (1, 2):
        people = read(result.path(f"runs/population_2030_a_{number}.tif"))
        volume_m3 = read(result.path(f"runs/volume_2030_a_{number}.tif"))
        np.testing.assert_allclose(people, volume_m3 / 200, rtol=1e-4)
        assert ((low <= people + 1e-3) & (people <= high + 1e-3)).all()
        assert bounds["low"] <= people[20:28, 8:16].sum() <= bounds["high"]
    assert "2 of the runs" in result.summary["intervals"][0]["statement"]
