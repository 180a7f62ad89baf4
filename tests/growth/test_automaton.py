import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dwellgrid.growth.automaton import LEAST_URBAN_SHARE, build, choose_cells, roulette

laws = settings(max_examples=100, deadline=None, derandomize=True)
tables = given(seed=st.integers(0, 2**32), rows=st.integers(1, 200), share=st.floats(1e-6, 1.5))


def spin(cells, width, suitability, cost, neighbours, need, random):
    floats = (np.asarray(values, np.float32) for values in (suitability, cost))
    return roulette(
        np.arange(len(cells)), np.asarray(cells), width, *floats, neighbours, float(need), random
    )


@laws
@tables
def test_conversion_meets_the_need_to_half_a_cell_or_takes_every_cell(seed, rows, share):
    random = np.random.default_rng(seed)
    rank, cost = random.normal(size=rows), random.lognormal(size=rows)
    chosen = choose_cells(rank, cost, share * cost.sum())
    assert abs(cost[chosen].sum() - min(share, 1) * cost.sum()) <= cost.max() / 2
    assert rank[chosen].min(initial=np.inf) >= np.delete(rank, chosen).max(initial=-np.inf)


@laws
@tables
def test_building_meets_the_need_within_the_room(seed, rows, share):
    random = np.random.default_rng(seed)
    room = random.lognormal(8, 2, rows) * (random.random(rows) > 0.2)
    added = build(random.normal(0, 5, rows), random.lognormal(5, 3, rows), room, share * room.sum())
    assert ((added >= 0) & (added <= room)).all()
    assert added.sum() == pytest.approx(min(share, 1) * room.sum(), rel=1e-6)


@laws
@tables
def test_the_roulette_meets_the_need_with_no_urban_neighbour_anywhere(seed, rows, share):
    random = np.random.default_rng(seed)
    cells, cost = np.sort(random.choice(300, rows, replace=False)), random.lognormal(size=rows)
    neighbours = np.zeros(rows, np.int8)
    chosen = spin(
        cells, 20, random.uniform(1e-6, 1, rows), cost, neighbours, share * cost.sum(), random
    )
    assert len(set(chosen)) == len(chosen)
    assert abs(cost[chosen].sum() - min(share, 1) * cost.sum()) <= cost.max() * 0.501
    urban = np.isin(np.arange(300), cells[chosen]).reshape(15, 20).astype(int)
    around = ndimage.convolve(urban, np.ones((3, 3), int), mode="constant") - urban
    assert (neighbours == around.ravel()[cells]).all()


def test_the_roulette_draws_as_a_wheel_that_is_rebuilt_after_each_spin():
    suitability, before = np.array([0.9, 0.5, 0.2]), np.array([1, 1, 3])
    random, drawn = np.random.default_rng(0), np.zeros((3, 3))
    for _ in range(8000):
        first, second = spin(
            [0, 1, 2], 3, suitability, np.ones(3), before.astype(np.int8), 2, random
        )
        drawn[first, second] += 1 / 8000
    wheel = suitability * (before / 8 + LEAST_URBAN_SHARE)
    next_wheel = (wheel + suitability * (np.eye(3, k=1) + np.eye(3, k=-1)) / 8) * (1 - np.eye(3))
    expected = (wheel / wheel.sum())[:, None] * next_wheel / next_wheel.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(drawn, expected, atol=0.015)
