"""The papers' searches."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVR

import dwellgrid
from dwellgrid.jobs.run import start
from dwellgrid.models.methods import METHODS
from dwellgrid.models.model import Settings
from dwellgrid.models.tune import tuned
from dwellgrid.models.zone_means import Scaling
from dwellgrid.population.series import Series
from tests import made


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    with start(
        "map", made.town(folder, 60, 100) | {"model": {"method": "proportional"}}, folder / "out", 1
    ) as (study, outputs, _):
        return (
            Series.of(study, study.recipe.model, outputs.scratch)
            .fit(study.calendar.censuses[0])
            .sample
        )


def test_the_grid_search_chooses_as_scikit_learns_does(sample):
    folds = PredefinedSplit(np.random.default_rng(0).permutation(100) % 5)
    search = GridSearchCV(
        SVR(), METHODS["svr"].search[0], scoring="neg_mean_squared_error", cv=folds
    )
    search.fit(Scaling.of(sample)(sample.means.T), np.log1p(sample.count / sample.area_km2))
    assert tuned("svr", sample, Settings(workers=2)).params == search.best_params_


def test_a_forests_features_are_chosen_out_of_bag_and_given_settings_stay(sample):
    assert 30 not in METHODS["forest"].search[1]["n_estimators"]
    params = tuned("forest", sample, Settings(params={"n_estimators": 30})).params
    assert params in (
        {"n_estimators": 30, "max_features": 1},
        {"n_estimators": 30, "max_features": 2},
    )


def test_there_is_no_search_for_auto_or_on_a_few_zones(sample):
    assert (
        tuned("auto", sample, Settings())
        == tuned("xgboost", sample.subset(np.arange(6)), Settings())
        == Settings()
    )


def test_a_map_reports_the_settings_that_were_chosen(tmp_path):
    given = {"n_estimators": 5, "max_depth": 2, "subsample": 1.0}
    recipe = made.town(tmp_path) | {
        "model": {"method": "xgboost", "tune": True, "params": given, "split": "holdout"}
    }
    summary = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False).summary
    assert summary["models"][0]["params"] == given | {
        "learning_rate": 0.1
    }  # Five trees need the faster rate.
