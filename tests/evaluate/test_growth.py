import numpy as np
import pytest
from sklearn import metrics

from dwellgrid.evaluate.growth import Confusion, Errors, Overlap, roc

random = np.random.default_rng(0)
OBSERVED = random.random(500) < 0.3
SIMULATED = OBSERVED ^ (random.random(500) < 0.2)


def in_two_parts(tally, observed, simulated):
    return tally.of(observed[:123], simulated[:123]) + tally.of(observed[123:], simulated[123:])


def test_agreement_on_urban_land_is_scikit_learns():
    ours = in_two_parts(Confusion, OBSERVED, SIMULATED).measures()
    assert ours["overall_accuracy"] == pytest.approx(metrics.accuracy_score(OBSERVED, SIMULATED))
    assert ours["kappa"] == pytest.approx(metrics.cohen_kappa_score(OBSERVED, SIMULATED))
    assert ours["quantity_disagreement"] == pytest.approx(abs(OBSERVED.mean() - SIMULATED.mean()))
    assert ours["quantity_disagreement"] + ours["allocation_disagreement"] == pytest.approx(
        np.mean(OBSERVED != SIMULATED)
    )


def test_the_figure_of_merit_of_cells_is_the_jaccard_index():
    ours = in_two_parts(Overlap, OBSERVED, SIMULATED).figure_of_merit
    assert ours == pytest.approx(metrics.jaccard_score(OBSERVED, SIMULATED))


def test_demolition_is_no_growth():
    assert Overlap.of(np.array([-5.0, 4.0]), np.array([0.0, 1.0])).figure_of_merit == 0.25


def test_height_errors_are_scikit_learns():
    real = np.random.default_rng(1).gamma(2, 3, 500)
    made = real + np.random.default_rng(2).normal(1, 2, 500)
    oracles = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    ours = in_two_parts(Errors, real, made).measures("m")
    assert [ours["r2"], ours["rmse_m"], ours["mae_m"]] == pytest.approx(
        [oracle(real, made) for oracle in oracles]
    )


def test_the_area_under_the_curve_is_scikit_learns_with_ties():
    scores = (np.random.default_rng(3).normal(size=500) + OBSERVED).round(1)
    ours = roc(scores, OBSERVED)
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(OBSERVED, scores))
    assert np.trapezoid(
        ours["roc"]["true_positive"], ours["roc"]["false_positive"]
    ) == pytest.approx(ours["auc"], abs=0.01)


def test_scores_that_stand_for_many_cells_give_the_area_of_those_cells():
    scores = np.random.default_rng(4).integers(0, 8, 500) + 2 * OBSERVED
    events = np.bincount(scores[OBSERVED], minlength=12)
    others = np.bincount(scores[~OBSERVED], minlength=12)
    assert roc(np.arange(12), events, others)["auc"] == pytest.approx(roc(scores, OBSERVED)["auc"])


def test_scores_that_are_not_finite_are_ranked_too():
    # scikit-learn alone would refuse them, and so stop a run for the sake of its check.
    events = np.array([False, True, False, True])
    assert roc(np.array([np.nan, -np.inf, 0, np.inf]), events) == roc(np.arange(4), events)


def test_what_cannot_be_measured_is_none():
    nothing = np.zeros(4, bool)
    assert Overlap.of(nothing, nothing).figure_of_merit is None
    assert Confusion.of(nothing, nothing).measures()["kappa"] is None
    assert Errors.of(np.full(3, 0.1), np.ones(3)).measures("m")["r2"] is None
    assert roc(np.arange(4), nothing)["auc"] is None
