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
