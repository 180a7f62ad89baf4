"""How far future people follow building, their trends, their hindcast and their groups."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellgrid.population.fitted_mix import fit_mix
from dwellgrid.population.response import CONSTANT_SHARES, ONE_FOR_ONE
from tests.growth.city import boxes, read

SQUARES = [((row, row + 8), (col, col + 8)) for row in range(0, 48, 8) for col in range(0, 64, 8)]


def by_square(cells):
    return np.array([cells[slice(*rows), slice(*cols)].sum() for rows, cols in SQUARES])


def census_of(year, people, **groups):
    columns = {name: by_square(cells) for name, cells in ({"people": people} | groups).items()}
    zones = gpd.GeoDataFrame(columns, geometry=boxes(*SQUARES))
    census = {"year": year, "zones": zones, "count": "people"}
    return census | {"groups": list(groups)} if groups else census


def housed(city, censuses, totals, growth=1.05, **top):
    model = {"method": "proportional", "prior": "volume"}
    top = {"census": censuses, "totals": totals, "model": model} | top
    return city.grow(top=top, demand=city.demand(growth), layers=city.dated(2010, 2020))


@pytest.mark.parametrize("real_response", [0.0, 1.0])
def test_two_censuses_show_how_people_answered_to_building(city, real_response):
    earlier = city.volume_m3[2010] / 200
    later = earlier + real_response * (city.base_m3 / 200 - earlier)
    totals = [{"year": 2030, "count": later.sum()}]
    result = housed(city, [census_of(2010, earlier), census_of(2020, later)], totals)
    record = result.summary["growth"]["people"]
    assert record["response"] == pytest.approx((0.5 + real_response) / 2)

    # The oracle is the rules themselves, on the zones' sums.
    before = by_square(earlier)
    after = by_square(later)
    built = by_square(city.base_m3 / 200) - before

    def error(response):
        people = before + response * built
        return np.abs(people * after.sum() / people.sum() - after).sum() / after.sum()

    check = record["check"]
    # As in a forecast, growth that nears a half raises the response to what houses the newcomers.
    greatness = min(built.sum() / before.sum() / 0.5, 1)
    response = max(0.5, real_response * greatness**2)
    assert check["relative_mae"] == pytest.approx(error(response), abs=1e-5)
    rules = {CONSTANT_SHARES: error(0), ONE_FOR_ONE: error(1)}
    assert check["rules"] == pytest.approx(rules, abs=1e-5)
    assert "census of 2020 from that of 2010" in str(result)


def test_with_one_census_a_little_building_moves_few_people(city):
    people = city.base_m3 / 200
    result = housed(city, [census_of(2020, people)], [{"year": 2030, "count": people.sum()}])
    record = result.summary["growth"]["people"]
    assert record == {"censuses": [2020], "response": 0.5, "placed": 0.5, "check": None}
    expected = people + 0.25 * (read(result.path("volume_2030_a.tif")) - city.base_m3) / 200
    expected *= people.sum() / expected.sum()
    np.testing.assert_allclose(read(result.path("population_2030_a.tif")), expected, rtol=1e-4)


def test_layers_of_one_date_teach_no_response(city):
    censuses = [census_of(year, city.volume_m3[year] / 200) for year in (2010, 2020)]
    top = {"census": censuses, "totals": [{"year": 2030, "count": 1e5}]}
    record = city.grow(top=top, layers=city.dated(2020)).summary["growth"]["people"]
    assert record["response"] == 0.5
    assert not record["check"]["saw_building"]
    assert list(record["check"]["rules"]) == [CONSTANT_SHARES]


def test_a_zones_trend_goes_on_but_is_damped(city):
    later = city.base_m3 / 200
    earlier = later.copy()
    earlier[:, :32] *= 0.9
    censuses = [census_of(2010, earlier), census_of(2020, later)]
    result = housed(city, censuses, [{"year": 2030, "count": later.sum()}], growth=1)
    people = read(result.path("population_2030_a.tif"))
    west_share = [cells[:, :32].sum() / cells.sum() for cells in (earlier, later, people)]
    past_gain, future_gain = np.diff(west_share)
    assert 0.1 * past_gain < future_gain < 0.5 * past_gain


@pytest.mark.parametrize("years", [[2030], [2020, 2030], [2040]])
def test_future_groups_keep_each_zones_mix_and_meet_their_totals(city, years):
    people = city.base_m3 / 200
    old = people * np.where(np.indices(people.shape)[1] < 32, 0.4, 0.1)
    census = census_of(2020, people, old=old, young=people - old)
    table = pd.DataFrame({"year": years, "people": people.sum(), "old": old.sum()})
    table.loc[table["year"] > 2020, ["people", "old"]] = [1.1 * people.sum(), 0.55 * people.sum()]
    table["young"] = table["people"] - table["old"]
    totals = [{"table": table, "count": "people", "groups": ["old", "young"]}]
    result = housed(city, [census], totals, growth=1.1)

    with rasterio.open(result.path("groups_2030_a.tif")) as file:
        future_old, future_young = file.read().astype(float)
    everyone = read(result.path("population_2030_a.tif"))
    np.testing.assert_allclose(future_old + future_young, everyone, rtol=1e-5)
    progress = 10 / (years[-1] - 2020)
    wanted = progress * 0.55 * people.sum() + (1 - progress) * old.sum()
    assert future_old.sum() == pytest.approx(wanted, rel=1e-5)
    west, east = np.s_[:, :32], np.s_[:, 32:]
    odds = [future_old[side].sum() / future_young[side].sum() for side in (west, east)]
    assert odds[0] / odds[1] == pytest.approx((0.4 / 0.6) / (0.1 / 0.9), rel=1e-4)


@settings(max_examples=25)
@given(seed=st.integers(0, 999))
def test_a_fitted_mix_meets_every_zones_totals_and_every_places_people(seed):
    random = np.random.default_rng(seed)
    zone = np.arange(12) % 3
    people = random.uniform(1, 100, 12)

    def random_mix(size):
        ages = dict(zip("abc", random.dirichlet([2, 2, 2], size).T, strict=True))
        return ages | {"pupils": random.uniform(0.05, 0.95, size)}

    wanted = random_mix(3)
    fitted = fit_mix(random_mix(12), wanted, [("a", "b", "c")], zone, people)
    np.testing.assert_allclose(fitted["a"] + fitted["b"] + fitted["c"], 1)
    assert (fitted["pupils"] <= 1).all()
    for name, fraction in fitted.items():
        overall = np.bincount(zone, people * fraction) / np.bincount(zone, people)
        np.testing.assert_allclose(overall, wanted[name], rtol=1e-6)


def test_a_redrawn_census_of_the_same_people_shows_no_trend(city):
    # The model cannot see this crowding, which only the later census's finer zones show.
    crowding = np.random.default_rng(0).uniform(0.5, 1.5, (6, 8))
    people = city.base_m3 / 200 * np.kron(crowding, np.ones((8, 8)))
    halves = gpd.GeoDataFrame(
        {"people": [people[:, :32].sum(), people[:, 32:].sum()]},
        geometry=boxes(((0, 48), (0, 32)), ((0, 48), (32, 64))),
    )
    censuses = [{"year": 2010, "zones": halves, "count": "people"}, census_of(2020, people)]
    result = housed(city, censuses, [{"year": 2030, "count": people.sum()}], growth=1)
    assert result.summary["growth"]["people"]["censuses"] == [2010, 2020]
    np.testing.assert_allclose(read(result.path("population_2030_a.tif")), people, rtol=1e-4)


@pytest.mark.parametrize("counted", [["old", "young", "men", "women"], ["old", "young"]])
def test_totals_that_add_up_by_chance_do_not_tie_ages_to_sexes(city, counted):
    # The old and the men make up everyone in these totals, but they do so in no zone.
    people = city.base_m3 / 200
    old = people * np.where(np.indices(people.shape)[1] < 32, 0.4, 0.1)
    cells = {"old": old, "young": people - old, "men": people / 2, "women": people / 2}
    census = census_of(2020, people, **{name: cells[name] for name in counted})
    table = pd.DataFrame({"year": [2030], "people": 1e5} | dict.fromkeys(cells, 5e4))
    result = housed(city, [census], [{"table": table, "count": "people", "groups": list(cells)}])

    with rasterio.open(result.path("groups_2030_a.tif")) as file:
        future_old, future_young, men, women = file.read().astype(float)
    west, east = np.s_[:, :32], np.s_[:, 32:]
    odds = [future_old[side].sum() / future_young[side].sum() for side in (west, east)]
    assert odds[0] / odds[1] == pytest.approx((0.4 / 0.6) / (0.1 / 0.9), rel=1e-4)
    np.testing.assert_allclose(men, women, rtol=1e-5)
    np.testing.assert_allclose(men + women, future_old + future_young, rtol=1e-5)
