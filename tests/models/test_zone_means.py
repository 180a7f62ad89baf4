"""The published learners, against their own libraries' predictions."""

import pickle

import numpy as np
import pytest

from dwellgrid.errors import RecipeError
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Settings
from tests.models.samples import in_squares


@pytest.fixture(scope="module")
def land():
    rng, (rows, cols) = np.random.default_rng(0), np.indices((60, 60))
    built, depth = rng.gamma(2, 1 + rows), np.where(rng.random((60, 60)) < 0.1, np.nan, cols - 30.0)
    return in_squares(
        built * (1 + cols / 30), 10, {"built": built}, {"depth": depth, "void": depth * np.nan}
    )


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("forest", {"n_estimators": 30}),
        ("xgboost", {}),
        ("xgboost", {"objective": "count:poisson"}),
        ("xgboost", {"missing": 0.0}),
        (
            "xgboost",
            {"gamma": 3.0, "tree_method": "exact", "base_score": 2.0, "num_parallel_tree": 2},
        ),
        ("svr", {}),
        ("svr", {"gamma": 0.3}),
        ("svr", {"epsilon": 50.0}),
        ("svr", {"kernel": "linear"}),
    ],
)
def test_weights_are_the_learners_own_density_times_area(land, method, params):
    sample, cells = land
    model = pickle.loads(pickle.dumps(fit(method, sample, Settings(params=params))))
    expected = np.expm1(model.learner.predict(model.scaling(cells.values))) * cells.area_km2
    np.testing.assert_allclose(model.weights(cells), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("params", "words"), [({"n_estimator": 5}, "n_estimators"), ({"max_depth": -1}, "max_depth")]
)
def test_a_wrong_setting_is_named(land, params, words):
    with pytest.raises(RecipeError, match=words):
        fit("forest", land[0], Settings(params=params))
