"""The law of error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from dwellgrid.evaluate.intervals import Law, bounds


@given(st.floats(0, 1), st.floats(1, 1e9), st.floats(0, 100))
def test_a_part_and_the_rest_share_one_error_and_the_whole_has_none(share, whole, scale):
    part, rest, entire = Law(scale).dividing(
        np.array([share, 1 - share, 1]) * whole, np.full(3, whole)
    )
    assert part == pytest.approx(rest, rel=1e-4, abs=1e-3) and part >= 0 and entire == 0


def test_smaller_parts_are_less_sure():
    parts = np.geomspace(1, 9e5, 50)
    assert (np.diff(Law(1.0).dividing(parts, np.full(50, 1e6)) / parts**2) < 0).all()


def test_bounds_are_a_gamma_distributions():
    mean, deviation = np.array([1000.0, 50, 3]), np.array([33.0, 41, 5])
    expected = gamma((mean / deviation) ** 2, scale=deviation**2 / mean).interval(0.9)
    assert np.array(bounds(mean, deviation**2)) == pytest.approx(np.array(expected), rel=0.01)


def test_calibration_finds_the_scale_that_counts_were_drawn_with():
    rng = np.random.default_rng(0)
    whole = rng.uniform(1e4, 1e6, 2000)
    first = whole * rng.uniform(0.3, 0.5, 2000)
    counted = rng.normal(first, np.sqrt(Law(2.0).dividing(first, whole)))
    pairs = (
        np.append(counted, whole - counted),
        np.append(first, whole - first),
        np.tile(np.arange(2000), 2),
    )
    assert Law.calibrated(*pairs).scale == pytest.approx(2, rel=0.12)
