import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.models.groups import (
    effective_zones,
    held_out_groups,
    misplaced,
    nearby_groups,
    split_groups,
)


@given(zones=st.integers(4, 200), seed=st.integers(0, 99))
def test_groups_have_several_zones_and_are_held_out_whole(zones, seed):
    group, fold = held_out_groups(
        np.random.default_rng(seed).integers(0, 9, (zones, 2)).astype(float), seed
    )
    assert 2 <= np.bincount(group).min() <= np.bincount(group).max() <= 5
    assert len(set(zip(group, fold, strict=True))) == group.max() + 1
    assert np.bincount(fold).all() and fold.max() >= 1


def test_groups_are_neighbours():
    clusters = np.random.default_rng(0).permutation(np.repeat(np.arange(8), 3))
    group = nearby_groups(np.column_stack([clusters % 4, clusters // 4]) * 10.0, 3)
    assert len(set(zip(group, clusters, strict=True))) == 8


def test_a_split_keeps_each_groups_people_even_with_no_weight():
    count, predicted, group = (
        np.array([10.0, 30, 5, 1]),
        np.array([1.0, 1, 0, 0]),
        np.array([0, 0, 1, 1]),
    )
    assert split_groups(count, predicted, group).tolist() == [20, 20, 3, 3]
    assert misplaced(count, predicted, group) == 24 / 46


def test_empty_and_tiny_zones_are_little_evidence():
    assert effective_zones(np.array([7.0] * 10 + [0] * 500)) == pytest.approx(10)
    assert 10 < effective_zones(np.array([7.0] * 10 + [0.01] * 50)) < 11
