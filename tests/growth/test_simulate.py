"""The laws of growth, through the whole job."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin

from dwellgrid.growth.sites import nearest
from tests.growth.city import URBAN_M3, City, boxes, read, write

WAYS = [("auto", "volume_m3"), ("auto", "area_km2"), ("meca", "volume_m3"), ("meca", "area_km2")]


@pytest.mark.parametrize(("method", "measure"), WAYS)
@settings(max_examples=2)
@given(
    seed=st.integers(0, 99),
    border=st.integers(22, 40),
    factors=st.lists(st.floats(0.7, 2.5), min_size=4, max_size=4),
)
def test_regions_meet_their_demand_on_allowed_land_and_nothing_is_demolished(
    tmp_path_factory, method, measure, seed, border, factors
):
    city = City(tmp_path_factory.mktemp("city"), seed)
    regions = gpd.GeoDataFrame(
        {"id": ["w", "e"]}, geometry=boxes(((4, 48), (0, border)), ((4, 48), (border, 64)))
    )
    parts = {"w": np.s_[4:, :border], "e": np.s_[4:, border:]}
    layer, base = (
        ("volume", city.base_m3)
        if measure == "volume_m3"
        else ("urban", (city.base_m3 >= URBAN_M3) / 100)
    )
    dates = [(region, year) for region in parts for year in (2030, 2045)]
    demand = {
        date: base[parts[date[0]]].sum() * factor
        for date, factor in zip(dates, factors, strict=True)
    }
    table = pd.DataFrame(
        [(*date, "a", stock) for date, stock in demand.items()],
        columns=["region", "year", "scenario", measure],
    )
    result = city.grow(
        method=method,
        epochs=1,
        demand=table,
        regions={"zones": regions, "id": "id"},
        layers=city.dated(2010, 2020),
    )
    before_m3, was_urban = city.base_m3, city.base_m3 >= URBAN_M3
    for year in (2030, 2045):
        volume_m3, urban = (
            read(result.folder / f"{name}_{year}_a.tif") for name in ("volume", "urban")
        )
        assert (volume_m3 >= before_m3).all() and (urban >= was_urban).all()
        assert ((volume_m3 >= URBAN_M3) == urban).all()
        assert (volume_m3[city.lake] == 0).all() and (volume_m3[:4] == city.base_m3[:4]).all()
        before, now = (
            (before_m3, volume_m3) if layer == "volume" else (was_urban / 100, urban / 100)
        )
        for region, part in parts.items():
            assert abs(now[part].sum() - max(demand[region, year], before[part].sum())) <= now.max()
        before_m3, was_urban = volume_m3, urban
    assert not any(row["shortfall"] for row in result.summary["growth"]["demand"])


@pytest.mark.parametrize("method", ["auto", "meca"])
def test_a_seed_repeats_for_any_workers_and_another_seed_differs(city, method):
    demand = pd.concat([city.demand(1.2, 1.5), city.demand(1.4, 2, scenario="b")])
    recipe = {"method": method, "epochs": 1, "runs": 5, "demand": demand}
    one, many = (city.grow(f"out{count}", {"workers": count}, **recipe) for count in (1, 3))
    names = [path.name for path in one.folder.glob("*.tif")]
    assert len(names) == 16
    for name in names:
        assert (read(one.folder / name) == read(many.folder / name)).all()
    other = city.grow("other", top={"seed": 1}, **recipe)
    assert (
        read(one.folder / "likelihood_2040_b.tif") != read(other.folder / "likelihood_2040_b.tif")
    ).any()


def test_the_map_is_the_same_for_any_tile_size_when_sites_are_scarce(city, monkeypatch):
    monkeypatch.setattr(nearest, "LEAST_SITES", 0)
    whole, tiled = (
        city.grow(f"out{size}", {"tile_size": size}, demand=city.demand(1.1, 1.3))
        for size in (512, 24)
    )
    assert (
        whole.summary["growth"]["sites"] == tiled.summary["growth"]["sites"] < city.base_m3.size / 2
    )
    ours = read(tiled.folder / "volume_2040_a.tif")
    np.testing.assert_allclose(ours, read(whole.folder / "volume_2040_a.tif"), rtol=1e-6)
    assert ours.sum() == pytest.approx(1.3 * city.base_m3.sum())


@pytest.mark.parametrize(("method", "measure"), WAYS)
def test_demand_that_cannot_be_met_ends_with_its_shortfall(city, method, measure):
    demand = pd.DataFrame({"scenario": ["a"], "year": 2030, measure: 1e15})
    result = city.grow(method=method, epochs=1, demand=demand, runs=2, layers=city.dated(2020))
    (row,) = result.summary["growth"]["demand"]
    assert row["shortfall"] == pytest.approx(1e15 - row["stock"], rel=1e-12)
    assert any("shortfall" in warning for warning in result.summary["warnings"])
    assert (read(result.folder / "urban_2030_a.tif") == ~city.lake).all()


@pytest.mark.parametrize("method", ["auto", "meca"])
def test_a_region_with_no_town_gets_one_and_one_with_no_land_falls_short(city, method):
    geometry = boxes(((0, 4), (0, 4)), ((20, 22), (42, 44)), ((10, 40), (20, 40)))
    regions = {
        "zones": gpd.GeoDataFrame({"id": ["far", "lake", "town"]}, geometry=geometry),
        "id": "id",
    }
    demand = pd.DataFrame(
        {"region": ["far", "lake", "town"], "year": 2030, "area_km2": [0.05, 0.02, 0]}
    )
    result = city.grow(method=method, epochs=1, demand=demand, regions=regions, volume=None)
    assert read(result.folder / "urban_2030_future.tif")[:4, :4].sum() == 5
    assert [row["shortfall"] for row in result.summary["growth"]["demand"]] == [0, 0.02, 0]


def test_the_likelihood_is_a_share_of_runs_that_each_meet_the_demand(city):
    urban = city.base_m3 >= URBAN_M3
    demand = pd.DataFrame(
        {
            "scenario": "a",
            "year": [2030, 2040],
            "area_km2": (urban.sum() + np.array([50, 120])) / 100,
        }
    )
    result = city.grow(demand=demand, runs=16, volume=None)
    early, late = (read(result.folder / f"likelihood_{year}_a.tif") for year in (2030, 2040))
    assert (early[urban] == 1).all() and (late[city.lake] == 0).all() and (late >= early).all()
    assert [early[~urban].sum(), late[~urban].sum()] == [50, 120]
    assert (late * 16 % 1 == 0).all() and ((late > 0) & (late < 1)).sum() > 50
    assert not list(result.folder.glob("volume_*"))


def test_cells_in_degrees_count_by_their_true_area(city):
    place = {"crs": "EPSG:4326", "transform": from_origin(0, 70, 0.5, 0.5)}
    path = write(city.folder / "degrees.tif", city.base_m3 >= URBAN_M3, **place)
    edges = np.radians(70 - 0.5 * np.arange(49))
    area_km2 = (
        6385**2 * np.radians(0.5) * -np.diff(np.sin(edges))[:, None]
    )  # The Earth's curvature at 58 degrees.
    wanted_km2 = 1.8 * (area_km2 * read(path)).sum()
    result = city.grow(
        layers={"urban": {"raster": path, "kind": "class"}},
        top={"grid": {"like": path}},
        demand=pd.DataFrame({"year": [2030], "area_km2": wanted_km2}),
        **dict.fromkeys(["volume", "drivers", "exclude"]),
    )
    assert (area_km2 * read(result.folder / "urban_2030_future.tif")).sum() == pytest.approx(
        wanted_km2, rel=0.005
    )


def test_maps_observed_after_the_start_never_reach_the_future(city):
    demand = pd.DataFrame(
        {
            "scenario": "a",
            "year": [2020, 2030],
            "volume_m3": city.base_m3.sum() * np.array([1, 1.3]),
        }
    )
    recipe = {"start": 2010, "demand": demand, "drivers": ["valley", "around"]}
    around = {"around": {"focal": "volume", "window": 5}}
    knowing = city.grow("knowing", layers=around, **recipe)
    blind = city.grow("blind", layers=around | city.dated(2000, 2010), **recipe)
    assert (
        read(knowing.folder / "volume_2030_a.tif") == read(blind.folder / "volume_2030_a.tif")
    ).all()
