"""A verdict on a map beside spreading by area needs enough zones."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from dwellgrid.evaluate.verdict import against_area


@pytest.mark.parametrize("zones", [5, 12, 200])
def test_the_verdict_is_that_of_a_paired_t_test(zones):
    rng = np.random.default_rng(zones)
    counted = np.full(zones, 1000.0)
    verdicts = set()
    for spread in np.geomspace(10, 1000, 40):
        mapped = rng.normal(counted, spread)
        by_area = rng.normal(counted, 100)
        test = ttest_rel(np.abs(mapped - counted), np.abs(by_area - counted))
        expected = "worse" if test.statistic > 0 else "better"
        if test.pvalue > 0.1:
            expected = "too few to tell"
        assert against_area(counted, mapped, by_area) == expected
        verdicts.add(expected)
    assert len(verdicts) == 3


def test_zones_that_share_one_error_count_once():
    counted = np.full(8, 100.0)
    mapped = counted + np.array([30, -30, 31, -31, 32, -32, 33, -33])
    assert against_area(counted, mapped, counted) == "worse"
    assert against_area(counted, mapped, counted, np.arange(8) // 2) == "too few to tell"


def test_empty_zones_add_no_evidence():
    counted = np.append(np.full(4, 100.0), np.zeros(50))
    assert against_area(counted, 1.3 * counted, counted) == "too few to tell"


def test_a_map_by_area_does_not_lose_by_rounding():
    by_area = np.linspace(50, 150, 100)
    counted = by_area / 2
    assert against_area(counted, by_area * (1 + 1e-6), by_area) == "same"
