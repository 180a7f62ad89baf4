"""The simple rules in the default method's blend."""

import numpy as np
import pandas as pd
import pytest

from dwellgrid.growth.auto.blend import LAST_GROWTH, NEARNESS, PROPORTION, TREES, first_blend
from tests.growth.city import read, write
from tests.growth.test_auto import merit


def test_the_hindcast_states_each_rule_and_weighs_it_by_its_merit(city):
    growth = city.grow().summary["growth"]
    rules = growth["check"]["rules"]
    earlier_m3 = city.volume_m3[2010]
    real_m3 = city.base_m3 - earlier_m3
    in_proportion = merit(real_m3, earlier_m3 * real_m3.sum() / earlier_m3.sum())
    assert rules[PROPORTION] == pytest.approx(in_proportion, abs=0.01)
    assert growth["check"]["baseline_figure_of_merit"] == max(rules.values())

    weights = growth["model"]["weights"]
    assert set(weights) == {TREES, LAST_GROWTH, PROPORTION, NEARNESS}
    first = first_blend(3, by_volume=True)
    tilts = [weights[name] / first[name] / rules[name] for name in rules]
    np.testing.assert_allclose(tilts, tilts[0])


def test_a_cleared_site_is_built_on_again(city):
    cleared_m3 = city.base_m3.copy()
    cleared_m3[24, 30] -= 1e4
    write(city.folder / "volume_2020.tif", cleared_m3)
    result = city.grow(demand=city.demand(1.1), layers=city.dated(2010, 2020))
    gain_m3 = read(result.path("volume_2030_a.tif")) - cleared_m3
    assert gain_m3[24, 30] >= 1e4 > 2 * gain_m3[24, 34]


def test_a_boom_after_a_quiet_period_is_not_piled_on_the_cells_that_changed(city):
    earlier_m3 = city.base_m3.copy()
    earlier_m3[22:27, 10:15] = np.maximum(earlier_m3[22:27, 10:15] - 10, 0)
    write(city.folder / "volume_2010.tif", earlier_m3)
    result = city.grow(layers=city.dated(2010, 2020))
    gain_m3 = read(result.path("volume_2030_a.tif")) - city.base_m3
    assert gain_m3[20:29, 8:17].sum() < 0.25 * gain_m3.sum()


def test_writing_a_year_between_hardly_changes_the_decades_map(city):
    demand = pd.DataFrame({"year": [2030], "volume_m3": 1.3 * city.base_m3.sum()})
    gains = []
    for years in ([2030], [2023, 2026, 2030]):
        layers = city.dated(2010, 2020)
        result = city.grow(f"out{len(years)}", top={"years": years}, demand=demand, layers=layers)
        gains.append(read(result.path("volume_2030_future.tif")) - city.base_m3)
    assert merit(*gains) > 0.98
