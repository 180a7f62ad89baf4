"""The default model, on synthetic land with known truth and on the real cases."""

import pickle
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks.cases import REAL, errors
from benchmarks.variations import rural
from dwellgrid.errors import RecipeError
from dwellgrid.models.auto import model as auto
from dwellgrid.models.auto.drift import fit_drift
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Settings
from tests.models.samples import described, in_squares, misplaced_cells

SIDE = 8


def smooth(rng, blur, cells=64):
    noise = ndimage.gaussian_filter(rng.normal(size=(cells, cells)), blur)
    return noise / noise.std()


@pytest.fixture(scope="module")
def city():
    """Tall buildings are offices, where few live."""
    rng = np.random.default_rng(0)
    height = np.exp(2 + 0.5 * smooth(rng, 2))
    volume = height * rng.gamma(2, 500, height.shape) * (smooth(rng, 1) > -0.5)
    people = volume / 200 * np.where(height > 12, 0.15, 1)
    return people, *in_squares(
        people, SIDE, {"volume": volume}, {"height": height, "useless": smooth(rng, 5)}
    )


def test_it_learns_what_the_prior_and_zone_means_cannot(city):
    people, sample, cells = city
    ours, *others = (
        misplaced_cells(fit(method, sample, Settings(prior="volume")).weights(cells), people, SIDE)
        for method in ("auto", "proportional", "xgboost")
    )
    assert ours < 0.7 * min(others)


def test_a_layer_unrelated_to_the_prior_is_learned_among_useless_ones():
    rng = np.random.default_rng(3)
    volume, crowding = rng.gamma(2, 500, (64, 64)), smooth(rng, 2)
    people = volume / 200 * np.exp(0.5 * crowding)
    useless = {f"useless{blur}": smooth(rng, blur) for blur in range(6)}
    sample, cells = in_squares(people, SIDE, {"volume": volume}, {"crowding": crowding} | useless)
    weights = fit("auto", sample, Settings()).weights(cells)
    assert misplaced_cells(weights, people, SIDE) < 0.6 * misplaced_cells(volume, people, SIDE)


def test_weights_are_people_a_cell(city):
    people, sample, cells = city
    assert fit("auto", sample, Settings()).weights(cells).sum() == pytest.approx(
        people.sum(), rel=1e-4
    )


def test_people_who_follow_one_layer_are_left_with_it_and_so_are_its_new_cells():
    rng = np.random.default_rng(1)
    volume = rng.lognormal(8, 1, (64, 64)) * (smooth(rng, 3) > 0.5)
    blurred = ndimage.uniform_filter(volume, 3).clip(0)
    sample, cells = in_squares(volume / 200, SIDE, {"volume": volume}, {"blurred": blurred})
    model = fit("auto", sample, Settings())
    assert described(model).prior == "volume"
    assert misplaced_cells(model.weights(cells), volume / 200, SIDE) < 0.01
    grown = replace(cells, values=np.array([np.full(len(cells), 4000), cells.values[1]], "float32"))
    assert model.weights(grown) == pytest.approx(20, rel=0.1)


def test_noisy_counts_earn_fewer_trees(city):
    _, sample, _ = city
    noisy = replace(
        sample, count=sample.count * np.random.default_rng(0).lognormal(0, 0.5, len(sample))
    )
    clear, unclear = (
        described(fit("auto", each, Settings(prior="volume"))) for each in (sample, noisy)
    )
    assert unclear.trees < clear.trees / 3


def test_a_misleading_prior_gives_way_to_area():
    rng = np.random.default_rng(2)
    people = np.ones((64, 64))
    sample, cells = in_squares(people, SIDE, {"wrong": np.exp(smooth(rng, 4))})
    assert (
        misplaced_cells(fit("auto", sample, Settings(prior="wrong")).weights(cells), people, SIDE)
        < 0.02
    )


def test_a_layer_that_is_missing_from_a_district_does_not_empty_it():
    rng = np.random.default_rng(4)
    people = np.exp(smooth(rng, 2))
    streets = people * rng.lognormal(0, 0.2, people.shape)
    buildings = people * (smooth(rng, 3) > -0.3)
    sample, cells = in_squares(people, SIDE, {"buildings": buildings, "streets": streets})
    weights = fit("auto", sample, Settings(prior="buildings")).weights(cells)
    assert misplaced_cells(weights, people, SIDE) < 1.05 * misplaced_cells(streets, people, SIDE)


def test_a_few_zones_do_not_overrule_the_recipes_prior():
    """A campus has people but no homes, so all floor space fits the nine zones' sums better."""
    rng = np.random.default_rng(7)
    homes = rng.gamma(0.5, 2, (48, 48))
    homes[:16, :16] *= 0.01
    others = rng.gamma(0.5, 0.5, homes.shape)
    others[:16, :16] *= 4
    people = homes.copy()
    people[:16, :16] = others[:16, :16]
    sample, _ = in_squares(people, 3, {"homes": homes, "floors": homes + others})
    assert described(fit("auto", sample, Settings(prior="homes"))).prior_share > 0.25


def test_people_without_lights_are_put_on_the_flat_land():
    rng = np.random.default_rng(5)
    slope = np.exp(smooth(rng, 2))
    towns = 30 * np.maximum(smooth(rng, 1) - 1.5, 0)
    villages = 3 * np.exp(-2 * slope)
    sample, cells = in_squares(towns + villages, SIDE, {}, {"lights": towns, "slope": slope})
    weights = fit("auto", sample, Settings(prior="lights")).weights(cells)
    dark = towns.ravel() == 0
    assert weights[dark].sum() == pytest.approx(villages.ravel()[dark].sum(), rel=0.15)
    assert np.corrcoef(weights[dark], villages.ravel()[dark])[0, 1] > 0.9


def test_a_trend_that_no_layer_shows_is_followed_within_zones():
    flat = np.ones((64, 64))
    people = flat * np.exp(np.linspace(-0.4, 0.4, 64))
    sample, cells = in_squares(people, 4, {"flat": flat})
    (drift,) = fit_drift(sample, np.full(len(sample.cells), people.mean())).at(cells)
    assert misplaced_cells(np.exp(drift), people, 4) < 0.6 * misplaced_cells(flat, people, 4)


def test_the_fit_is_the_same_for_any_workers_and_survives_pickling(city):
    _, sample, cells = city
    weights = fit("auto", sample, Settings(workers=1)).weights(cells)
    again = pickle.loads(pickle.dumps(fit("auto", sample, Settings(workers=4))))
    np.testing.assert_array_equal(again.weights(cells), weights)
    np.testing.assert_array_equal(again.weights(cells.take(np.arange(5, 999, 7))), weights[5:999:7])
    assert not np.array_equal(fit("auto", sample, Settings(seed=1)).weights(cells), weights)


def test_held_out_predictions_come_from_fits_that_do_not_know_their_counts(city, monkeypatch):
    monkeypatch.setattr(
        auto, "candidate_shares", lambda errors, zones: np.full(len(errors), 1 / len(errors))
    )
    _, sample, _ = city
    held = fit("auto", sample, Settings()).held_out
    own, count = held.fold == 0, sample.count.copy()
    count[own] = count[own][::-1]
    changed = fit("auto", replace(sample, count=count), Settings()).held_out.predicted
    np.testing.assert_array_equal(changed[own], held.predicted[own])
    assert not np.allclose(changed[~own], held.predicted[~own], rtol=1e-2)
    assert held.predicted.sum() == pytest.approx(sample.count.sum(), rel=0.05)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    side=st.sampled_from([3, 4, 12]),
    amounts=st.integers(0, 2),
    empty=st.sampled_from([0, 0.4]),
    unknown=st.sampled_from([0, 0.3]),
    masked=st.sampled_from([0, 0.6]),
    scale=st.sampled_from([1e-6, 1, 1e12]),
)
def test_any_layers_and_counts_give_positive_finite_weights(
    seed, side, amounts, empty, unknown, masked, scale
):
    rng, shape = np.random.default_rng(seed), (24, 24)

    def layer(values):
        return np.where(rng.random(shape) < unknown, np.nan, values * scale)

    sparse = {
        f"a{k}": layer(rng.lognormal(0, 2, shape) * (rng.random(shape) < 0.3 ** (1 + 3 * k)))
        for k in range(amounts)
    }
    levels = {
        "signed": layer(rng.normal(size=shape)),
        "flat": np.ones(shape),
        "void": np.full(shape, np.nan),
    }
    sample, cells = in_squares(np.ones(shape), side, sparse, levels, rng.random(shape) >= masked)
    sample = replace(
        sample, count=rng.lognormal(5, 2, len(sample)) * (rng.random(len(sample)) >= empty)
    )
    weights = fit("auto", sample, Settings()).weights(cells)
    assert np.isfinite(weights).all() and (weights >= 0).all() and weights.any()


def test_five_zones_are_enough(city):
    _, sample, cells = city
    model = fit("auto", sample.subset(np.arange(5)), Settings())
    assert described(model).method == "auto" and (model.weights(cells) > 0).all()


def test_settings_are_refused(city):
    with pytest.raises(RecipeError, match="max_depth"):
        fit("auto", city[1], Settings(params={"max_depth": 3}))


def test_a_sparse_rural_region_is_mapped_as_well_as_by_its_prior(tmp_path):
    recipe = rural(tmp_path, seed=0)
    ours, prior, area = errors(recipe, ["auto", "proportional", "area"], tmp_path / "out")
    assert ours < 1.1 * prior and ours < area / 4


# Each bound is a few percent above the measured error. China is left to the benchmark.
@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("Tokyo's wards", 0.233),
        ("Tokyo's towns", 0.136),
        ("Cambridge", 0.540),
        ("Belarus", 0.253),
        ("Las Palmas", 0.290),
    ],
)
def test_real_cases_keep_their_accuracy(cases, tmp_path, name, most):
    (case,) = [case for case in REAL if case.name == name]
    with chdir(case.folder):
        assert errors(case.recipe(), ["auto"], tmp_path)[0] <= most
