"""The models that regress on zone sums, and the local forest."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from dwellgrid.errors import RecipeError
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Cells, Column, Sample
from tests.models.samples import described

SIDE, ZONE = 48, 4
ROWS, COLS = np.indices((SIDE, SIDE)).reshape(2, -1)
RNG = np.random.default_rng(0)
HOMES, GLOW, NOISE = (
    RNG.gamma(0.7, 100, SIDE**2),
    RNG.gamma(1, 5, SIDE**2),
    RNG.normal(0, 0.3, SIDE**2),
)
AREA = 0.5 + ROWS / SIDE
RATE = 0.5 + COLS / SIDE
regressions = pytest.mark.parametrize("method", ["linear", "gwr", "mgwr"])


def sample_of(people, amounts, levels=None, size=ZONE):
    """Every cell of a synthetic grid, in square zones."""
    layers = amounts | (levels or {})
    zone, values = (
        ROWS // size * (SIDE // size) + COLS // size,
        np.array(list(layers.values()), np.float32),
    )
    units = np.array([np.ones_like(AREA) if name in amounts else AREA for name in layers])

    def sums(*rows):
        return np.column_stack([np.bincount(zone, row) for row in rows])

    order, area = np.argsort(zone, kind="stable"), np.bincount(zone, AREA)
    cells = Cells(values, AREA, COLS * 1.0, ROWS * 1.0)
    return cells, Sample(
        tuple(Column(name, name, name in amounts) for name in layers),
        *(np.bincount(zone, people), area, sums(AREA * COLS, AREA * ROWS) / area[:, None]),
        *(sums(*np.nan_to_num(values) * units), sums(*~np.isnan(values) * units)),
        *(
            np.nanmin(values, axis=1),
            np.nanmax(values, axis=1),
            cells.take(order),
            zone[order],
            np.ones(SIDE**2),
        ),
    )


@regressions
def test_amounts_levels_and_area_carry_from_zones_to_cells(method):
    people = 2 * HOMES + (3 * GLOW + 7) * AREA
    cells, sample = sample_of(people, {"homes": HOMES}, {"glow": GLOW})
    assert_allclose(fit(method, sample, Settings()).weights(cells), people, rtol=1e-4)


def test_linear_statistics_agree_with_statsmodels():
    _, sample = sample_of(RATE * HOMES + 20 * AREA, {"homes": HOMES})
    found = described(fit("linear", sample, Settings()))
    theirs = sm.OLS(sample.count, np.column_stack([sample.sums, sample.area_km2])).fit()
    assert_allclose([term.coefficient for term in found.terms], theirs.params)
    assert found.aicc == pytest.approx(theirs.info_criteria("aicc", dk_params=1))


@pytest.mark.parametrize("method", ["gwr", "mgwr"])
def test_coefficients_follow_the_truth_with_no_step_at_zone_borders(method):
    cells, sample = sample_of(RATE * HOMES + NOISE, {"homes": HOMES})
    model = fit(method, sample, Settings())
    rate = model.coefficients(cells)[model.coefficient_names().index("homes")]
    assert np.abs(rate - RATE).mean() < 0.03
    assert np.abs(np.diff(rate.reshape(SIDE, SIDE))).max() < 2.5 / SIDE
    assert described(model).as_dict()["terms"][0]["significant"] == 1


@regressions
def test_weights_are_never_negative_though_coefficients_are(method):
    cells, sample = sample_of(
        np.maximum(HOMES - 4 * RATE * GLOW * AREA, 0), {"homes": HOMES}, {"glow": GLOW}
    )
    model = fit(method, sample, Settings(params={"screen": False}))
    assert described(model).terms[1].coefficient < 0
    assert model.weights(cells).min() == 0


def test_a_negative_local_coefficient_does_not_empty_built_cells():
    shops = HOMES[::-1]
    cells, sample = sample_of(
        np.maximum(HOMES + (3 * RATE - 2.4) * shops, 0), {"homes": HOMES, "shops": shops}
    )
    model = fit("gwr", sample, Settings(params={"bandwidth": 20}))
    assert (model.coefficients(cells)[:2] * cells.values).sum(axis=0).min() < 0
    assert model.weights(cells).min() > 0


def test_screening_drops_a_layer_that_only_subtracts_and_says_so():
    _, sample = sample_of(HOMES - GLOW * AREA + 30 * AREA, {"homes": HOMES}, {"glow": GLOW})
    found = described(fit("linear", sample, Settings()))
    assert [term.name for term in found.terms] == ["homes", "area_km2"]
    assert "leaves out glow" in found.notes[0]


@regressions
def test_empty_repeated_and_partly_unknown_layers_are_harmless(method):
    layers = {
        "homes": HOMES,
        "twice": 2 * HOMES,
        "none": 0 * HOMES,
        "east": np.where(COLS > 40, HOMES[::-1], 0),
    }
    glow = np.where(ROWS % 7 == 0, np.nan, GLOW)
    people = HOMES + layers["east"] + np.nan_to_num(glow, nan=np.nanmean(glow)) * AREA
    cells, sample = sample_of(people, layers, {"glow": glow})
    model = fit(method, sample, Settings(params={"screen": False}))
    assert_allclose(model.weights(cells), people, rtol=0.02, atol=0.3)
    assert "leaves out twice, none" in described(model).notes[0]


@regressions
def test_few_zones_keep_the_strongest_terms(method):
    decoys = {f"decoy{k}": np.roll(HOMES, 311 * k) for k in range(1, 12)}
    cells, sample = sample_of(HOMES + NOISE, decoys | {"homes": HOMES}, size=16)
    for params in ({}, {"screen": False}):
        model = fit(method, sample, Settings(params=params))
        assert len(described(model).terms) <= 3
    assert np.corrcoef(fit(method, sample, Settings()).weights(cells), HOMES)[0, 1] > 0.99


def test_bandwidths_can_be_given_by_name_and_inference_left_out():
    _, sample = sample_of(RATE * HOMES + 50 * AREA, {"homes": HOMES})
    params = {"bandwidth": {"homes": 20, "area_km2": 5000}, "inference": False}
    found = described(fit("mgwr", sample, Settings(params=params)))
    assert [term.bandwidth for term in found.terms] == [20, 144]
    assert found.aicc is None


def test_local_forests_learn_what_differs_by_place():
    glow = np.random.default_rng(1).uniform(0, 10, (SIDE // ZONE, SIDE // ZONE))[
        ROWS // ZONE, COLS // ZONE
    ]
    people = np.where(COLS < SIDE / 2, 1 + glow, 11 - glow) * AREA
    cells, sample = sample_of(people, {}, {"glow": glow})

    def error(share):
        settings = Settings(
            params={
                "local_share": share,
                "neighbours": 24,
                "n_estimators": 10,
                "min_samples_leaf": 3,
            }
        )
        return np.abs(fit("local-forest", sample, settings).weights(cells) - people).mean()

    assert error(1) < 0.5 * error(0)


@pytest.mark.parametrize(
    ("method", "params"), [("mgwr", {}), ("local-forest", {"n_estimators": 5})]
)
def test_a_cell_has_one_weight_for_any_workers_and_any_company(method, params):
    cells, sample = sample_of(RATE * HOMES, {"homes": HOMES})
    settings, some = Settings(params=params), np.arange(5, SIDE**2, 37)
    other = pickle.loads(pickle.dumps(fit(method, sample, replace(settings, workers=3))))
    assert_array_equal(
        fit(method, sample, settings).weights(cells)[some], other.weights(cells.take(some))
    )


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("gwr", {"kernal": "gaussian"}, "Did you mean 'kernel'"),
        ("gwr", {"kernel": "box"}, "no kernel 'box'"),
        ("linear", {"bandwidth": 9}, "linear takes no 'bandwidth'"),
        ("linear", {"screen": "no"}, "true or false"),
        ("mgwr", {"bandwidth": {"house": 9}}, "one each for homes, area_km2"),
        ("local-forest", {"local_share": 2}, "from 0 to 1"),
        ("local-forest", {"neighbours": 1}, "5 or more"),
    ],
)
def test_wrong_params_are_explained(method, params, message):
    with pytest.raises(RecipeError, match=message):
        fit(method, sample_of(HOMES, {"homes": HOMES})[1], Settings(params=params))
