"""Explanations, against Shapley's formula and against towns whose people follow one layer."""

from itertools import permutations

import numpy as np
import pytest

import dwellgrid
from dwellgrid.evaluate.explain import sampled_shap
from dwellgrid.models.sample import Cells
from tests import made


def test_sampled_values_are_shapleys():
    rng = np.random.default_rng(0)
    cells = Cells(rng.normal(size=(4, 40)).astype("f4"), *np.ones((3, 40)))

    def model(values):
        return 2 * values[0] + values[1] * np.tanh(values[2])

    exact = np.zeros((4, 40))
    for order in permutations(range(4)):
        values = np.repeat(cells.values[:, None, :], 40, axis=1).astype(
            float
        )  # (columns, cell, background)
        for column in order:
            before = model(values).mean(axis=1)
            values[column] = cells.values[column][:, None]
            exact[column] += (model(values).mean(axis=1) - before) / 24
    found = sampled_shap(lambda each: model(each.values), cells, 40, rng)
    assert found == pytest.approx(exact - exact.mean(axis=1, keepdims=True), abs=1e-5)
    few = sampled_shap(lambda each: model(each.values), cells, 3, rng)
    assert few.sum(axis=0) == pytest.approx(
        model(cells.values) - model(cells.values).mean(), abs=1e-5
    )
    assert not few[3].any()


@pytest.mark.parametrize(
    ("model", "method"),
    [
        ("auto", "shap"),
        ("xgboost", "shap"),
        ("forest", "shap"),
        ("svr", "permutation"),
        ("linear", "permutation"),
    ],
)
def test_the_layer_that_people_follow_ranks_first(tmp_path, model, method):
    recipe = made.town(tmp_path, 48, 64)
    built = made.read(recipe["layers"]["built"]["raster"])
    recipe["census"] = [
        made.counts(
            tmp_path / "zones.parquet", made.squares(8, 6), made.square_sums(built, 6) // 50
        )
    ]
    recipe["layers"] = dict(reversed(recipe["layers"].items()))
    recipe["model"] = {"method": model, "params": {"n_estimators": 40} if model == "forest" else {}}
    summary = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False).summary
    explanation = summary["explanation"]
    first, second = explanation["ranking"]
    assert (explanation["method"], first["name"]) == (method, "built")
    assert first["importance"] > 3 * second["importance"]
    if method == "shap":
        assert (
            np.corrcoef(
                explanation["dependence"][0]["value"], explanation["dependence"][0]["effect"]
            )[0, 1]
            > 0.5
        )


def test_saturation_shows_people_rising_with_volume_only_if_the_map_follows_it(tmp_path):
    recipe = made.town(tmp_path, zones=1) | {"model": {"prior": "built"}}
    summaries = [
        dwellgrid.map_population(recipe, model=model, out=tmp_path / model, report=False).summary
        for model in ("proportional", "area")
    ]
    rising, flat = (summary["saturation"] for summary in summaries)
    rate = summaries[0]["years"][0]["people"] / made.read(tmp_path / "built.tif").sum()
    assert rising["people"] == pytest.approx(rate * np.array(rising["amount"]), rel=1e-3)
    assert np.ptp(flat["people"]) < 1e-3 and summaries[1]["explanation"] is None
