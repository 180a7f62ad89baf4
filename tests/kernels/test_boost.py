"""Boosting on sums recovers a cell's rule that no zone shows whole."""

import numpy as np
import pytest

from dwellgrid.kernels.boost import OFFERED, boost_sums

ZONES, CELLS = 200, 30


def learned_effects(regional, scale=1.0):
    """People triple where column 0 is on.

    Column 1 does nothing, but is commoner where `regional` is high.
    """
    rng, zone = np.random.default_rng(0), np.repeat(np.arange(ZONES), CELLS)
    chances = np.array(
        [rng.uniform(0.1, 0.9, ZONES), np.linspace(0.1, 0.7, ZONES) + rng.uniform(0, 0.3, ZONES)]
    )
    values = rng.random((2, len(zone))) < chances[:, zone]
    count = scale * np.bincount(zone, 3.0 ** values[0]) * regional
    neighbours = np.clip(np.arange(ZONES) - 2, 0, ZONES - 5)[:, None] + np.arange(5)
    column, threshold = rng.integers(0, 2, (300, OFFERED)), np.full((300, OFFERED), 0.5)
    trees = boost_sums(
        values, zone, np.ones(len(zone)), count, neighbours, column, threshold, ridge=1e-3
    )
    neither, first, second = trees(np.array([[0, 1, 0], [0, 0, 1]]))
    return np.exp(first - neither), np.exp(second - neither)


def test_the_rule_within_zones_is_recovered_from_their_sums():
    assert learned_effects(1.0) == pytest.approx((3, 1), rel=0.03)


def test_a_regional_trend_is_not_blamed_on_a_covariate_that_shares_it():
    assert learned_effects(np.geomspace(1, 5, ZONES)) == pytest.approx((3, 1), rel=0.1)


def test_the_unit_of_the_counts_does_not_matter():
    assert learned_effects(1.0, scale=1e7) == pytest.approx(learned_effects(1.0), rel=1e-4)
