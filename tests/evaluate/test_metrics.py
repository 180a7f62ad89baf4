"""The measures, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import linregress
from sklearn import metrics as oracle

from dwellgrid.evaluate.metrics import metrics, on_counts_and_density


def test_measures_agree_with_their_textbook_forms():
    rng = np.random.default_rng(0)
    counted = rng.gamma(1, 1000, 200)
    mapped = 0.8 * counted * rng.lognormal(0, 0.4, 200)
    line, rmse = linregress(counted, mapped), oracle.root_mean_squared_error(counted, mapped)
    assert metrics(counted, mapped).as_dict() == pytest.approx(
        {
            "zones": 200,
            "relative_mae": oracle.mean_absolute_error(counted, mapped) / counted.mean(),
            "mae": oracle.mean_absolute_error(counted, mapped),
            "rmse": rmse,
            "relative_rmse": rmse / counted.mean(),
            "rmse_over_p95": rmse / np.quantile(counted, 0.95),
            "r": line.rvalue,
            "r2": line.rvalue**2,
            "slope": line.slope,
            "re": 1 - rmse**2 / np.mean(counted**2),
            "ce": oracle.r2_score(counted, mapped),
            "within_50": np.mean(np.abs(mapped / counted - 1) <= 0.5),
        }
    )


@pytest.mark.parametrize("counted", [[], [5.0], [0.0, 0.0], [0.1 + 0.2, 0.3]])
def test_measures_of_counts_that_do_not_vary_are_undefined_and_never_nan(counted):
    found = metrics(np.array(counted), np.arange(len(counted), dtype=float)).as_dict()
    assert found["r"] is found["slope"] is found["ce"] is None
    assert all(value is None or np.isfinite(value) for value in found.values())


def test_density_divides_by_area_and_leaves_out_zones_with_none():
    found = on_counts_and_density(
        np.array([10.0, 40, 5]), np.array([20.0, 40, 0]), np.array([2.0, 10, 0])
    )
    assert (found.counts.zones, found.density.zones, found.density.mae) == (3, 2, 2.5)
