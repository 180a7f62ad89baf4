"""The trees of growth predict what XGBoost itself does."""

import numpy as np
import pytest
import xgboost

from dwellgrid.growth.auto.shallow import ShallowTrees


@pytest.mark.parametrize("objective", ["binary:logistic", "count:poisson"])
@pytest.mark.parametrize("depth", [1, 4])
def test_predictions_are_xgboosts_on_thresholds_and_unknown_values(objective, depth):
    random = np.random.default_rng(depth)
    # Whole numbers put many sites exactly on a threshold. There are several blocks of sites.
    features = random.integers(-4, 5, (5, 2500)).astype(np.float32)
    grew = features[0] + features[1] * features[2] > random.normal(3, 2, 2500)
    features[random.random(features.shape) < 0.1] = np.nan
    settings = {"objective": objective, "max_depth": depth, "nthread": 1}
    # The last feature is one that the model has not seen.
    seen = features[:4].T
    booster = xgboost.train(settings, xgboost.DMatrix(seen, grew, nthread=1), 20)

    predicted = ShallowTrees.of(booster).predict(features)

    np.testing.assert_allclose(predicted, booster.inplace_predict(seen), rtol=1e-5)


@pytest.mark.parametrize("mean", [1e-8, 1 - 1e-7])
def test_an_outcome_that_is_very_rare_or_all_but_certain_has_xgboosts_chance(mean):
    features = np.arange(100, dtype=np.float32)[None]
    grew = features[0] >= 50
    weight = 1e8 * np.where(grew, mean, 1 - mean)
    data = xgboost.DMatrix(features.T, grew, weight=weight, nthread=1)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 10)

    predicted = ShallowTrees.of(booster).predict(features)

    np.testing.assert_allclose(predicted, booster.inplace_predict(features.T), rtol=1e-5)
