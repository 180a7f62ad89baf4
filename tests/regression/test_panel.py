import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from dwellgrid.errors import InputError
from dwellgrid.regression.panel import Panel


def assert_agrees_with_dummy_variables(X, y, groups):
    panel = Panel().fit(X, y, groups)
    oracle = sm.OLS(y, np.column_stack([X, pd.get_dummies(groups, dtype=float)])).fit()
    k, table = X.shape[1], panel.summary()
    np.testing.assert_allclose(table.coefficient, oracle.params[:k], rtol=1e-7)
    np.testing.assert_allclose(panel.effects, oracle.params[k:], rtol=1e-7)
    np.testing.assert_allclose(table.standard_error, oracle.bse[:k], rtol=1e-7)
    np.testing.assert_allclose(table[["low", "high"]], oracle.conf_int()[:k], rtol=1e-7)
    np.testing.assert_allclose(table.p, oracle.pvalues[:k], rtol=1e-5, atol=1e-300)
    assert panel.r2 == pytest.approx(oracle.rsquared)
    expected, margin = panel.predict(X, groups), panel.margin(X, groups)
    np.testing.assert_allclose(
        np.column_stack([expected - margin, expected + margin]),
        oracle.get_prediction().conf_int(),
        atol=1e-6,
    )


def test_an_unbalanced_panel_agrees_with_statsmodels():
    random = np.random.default_rng(0)
    groups = random.integers(0, 7, 60)
    X = random.normal(size=(60, 2)) * [1e4, 0.1] + groups[:, None]
    assert_agrees_with_dummy_variables(X, X @ [1e-4, 5] + groups + random.normal(size=60), groups)


def test_floor_space_agrees_with_statsmodels(cases):
    rows = pd.read_csv(cases / "panel/floor_space.csv").dropna()
    X = np.column_stack([rows.gdp_per_capita, 1 - rows.rural_fraction])
    assert_agrees_with_dummy_variables(
        X, rows.urban_m2_per_capita.to_numpy(), rows.image_region.to_numpy()
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0.1], [0.1], [0.1], [0.7], [0.7], [0.7]], "never changes"),
        ([[1, 2], [2, 4], [4, 8], [1, 2], [3, 6], [5, 10]], "mix of the others"),
        ([[1], [2], [np.nan], [1], [2], [3]], "Rows 2"),
        (np.eye(6)[:, :4], "more years"),
        ([[1], [2]], "shape"),
    ],
)
def test_covariates_that_cannot_be_fitted_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        Panel().fit(X, [1, 2, 3, 4, 5, 7], list("aaabbb"))


def test_a_new_group_has_no_prediction():
    with pytest.raises(InputError, match="no effect for b"):
        Panel().fit([[0], [1], [2]], [1, 2, 4], list("aaa")).predict([[1]], ["b"])
