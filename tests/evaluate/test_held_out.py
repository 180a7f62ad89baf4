"""No held-out zone's count reaches its prediction."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from dwellgrid.evaluate.held_out import hold_out
from dwellgrid.evaluate.splits import MOST_LEFT_OUT, split_zones
from dwellgrid.jobs.run import start
from dwellgrid.models import methods
from dwellgrid.population.series import Series
from tests import made

PLACES = np.random.default_rng(0).uniform(0, 100, (600, 2))


def fitted(folder, **model):
    with start("map", made.town(folder, 42, 36) | {"model": model}, folder / "out", 1) as (
        study,
        outputs,
        _,
    ):
        return Series.of(study, study.recipe.model, outputs.scratch).fit(study.calendar.censuses[0])


@pytest.mark.parametrize("split", ["holdout", "folds", "blocks"])
def test_merged_neighbours_are_held_out_together(split):
    group, fold = split_zones(PLACES, split, 0)
    assert all(len(set(fold[group == number])) == 1 for number in set(group))
    assert np.mean(fold >= 0) == pytest.approx(0.3 if split == "holdout" else 1, abs=0.01)


def test_blocks_are_compact_and_folds_are_not():
    def spread(split):
        fold = split_zones(PLACES, split, 0)[1]
        return np.mean([PLACES[fold == number].var(axis=0).sum() for number in set(fold)])

    assert spread("blocks") < 0.3 * spread("folds")


def test_leave_one_out_takes_one_zone_a_fold_up_to_its_limit():
    assert sorted(split_zones(PLACES[:50], "leave-one-out", 0)[1]) == list(range(50))
    fold = split_zones(PLACES, "leave-one-out", 0)[1]
    assert MOST_LEFT_OUT - 5 < len(set(fold[fold >= 0])) == np.sum(fold >= 0) <= MOST_LEFT_OUT


@pytest.mark.parametrize(
    "model",
    [
        {"method": "linear"},
        {"method": "forest", "params": {"n_estimators": 40}},
        {"method": "forest", "params": {"n_estimators": 5, "bootstrap": False}},
        {"method": "xgboost", "params": {"n_estimators": 10}, "split": "holdout"},
        {"method": "svr", "split": "blocks"},
        {"method": "svr", "split": "holdout", "tune": True},
        {"method": "proportional", "split": "leave-one-out"},
    ],
    ids=str,
)
def test_a_zones_own_count_never_reaches_its_prediction(tmp_path, model):
    fit = fitted(tmp_path, **model)
    before = hold_out(fit)
    sample = replace(
        fit.sample, count=fit.sample.count * np.where(np.arange(36) == before.zones[3], 5, 1)
    )
    after = hold_out(
        replace(fit, sample=sample, model=methods.fit(model["method"], sample, fit.settings))
    )
    assert after.counted[3] == 5 * before.counted[3]
    assert after.predicted[3] == pytest.approx(before.predicted[3], rel=1e-9)
    assert np.bincount(after.group, after.split()) == pytest.approx(
        np.bincount(after.group, after.counted)
    )


def test_out_of_bag_measures_are_scikit_learns(tmp_path):
    fit = fitted(tmp_path, method="forest", params={"n_estimators": 60})
    sample, params = fit.sample, fit.model.learner.get_params() | {"oob_score": True}
    table, target = fit.model.scaling(sample.means.T), np.log1p(sample.count / sample.area_km2)
    held = hold_out(fit)
    assert held.kind == "out-of-bag"
    assert held.direct.log_density.ce == pytest.approx(
        RandomForestRegressor(**params).fit(table, target).oob_score_
    )


def test_a_comparison_gives_every_method_the_same_groups(tmp_path):
    models = {"method": "auto"}, {"method": "forest", "params": {"n_estimators": 10}}
    auto, forest = (hold_out(fitted(tmp_path, **model), thorough=True) for model in models)
    assert forest.kind == "held-out"
    assert (
        auto.zones.tolist() == forest.zones.tolist()
        and auto.group.tolist() == forest.group.tolist()
    )
