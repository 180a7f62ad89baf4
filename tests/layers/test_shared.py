"""Layers that share parts cost linear time, and absurd figures are refused at once."""

import pickle

import numpy as np
import pytest

import dwellgrid
from dwellgrid.errors import LimitError, RecipeError
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from tests import made

DEPTH = 30  # There are a billion paths through a ladder this deep.


def ladder(folder, **keys):
    """Each rung is made from both layers of the rung below. The last `a` is `built` + `DEPTH`."""
    recipe = made.town(folder)
    layers = recipe["layers"] | {
        "a0": {"formula": "built", **keys},
        "b0": {"formula": "built + 2", **keys},
    }
    for rung in range(DEPTH):
        layers[f"a{rung + 1}"] = {"formula": f"(a{rung} + b{rung}) / 2", **keys}
        layers[f"b{rung + 1}"] = {"formula": f"(a{rung} + b{rung}) / 2 + 2", **keys}
    return recipe | {"layers": layers}


@pytest.fixture
def evaluations(monkeypatch):
    calls, evaluate = [], Expression.evaluate

    def counted(self, values):
        calls.append(self.text)
        assert len(calls) < 100 * DEPTH
        return evaluate(self, values)

    monkeypatch.setattr(Expression, "evaluate", counted)
    return calls


def test_each_shared_formula_is_evaluated_once_a_tile(tmp_path, evaluations):
    result = dwellgrid.write_layers(ladder(tmp_path), [f"a{DEPTH}"], out=tmp_path / "out")
    assert len(evaluations) == len(set(evaluations)) == 2 * DEPTH + 1
    np.testing.assert_allclose(
        made.read(result.paths[f"a{DEPTH}"]), made.read(tmp_path / "built.tif") + DEPTH, 1e-5
    )


def test_a_model_that_reads_every_rung_evaluates_each_once_a_pass(tmp_path, evaluations):
    recipe = ladder(tmp_path)
    assert not dwellgrid.check(recipe, out=tmp_path / "out").problems
    dwellgrid.map_population(recipe, model="proportional", out=tmp_path / "out", report=False)
    assert evaluations.count("built") < 10


@pytest.mark.parametrize("keys", [{"resolution": 50}, {"kind": "amount"}])
def test_sharing_is_as_cheap_on_finer_cells(tmp_path, evaluations, keys):
    recipe = ladder(tmp_path, **keys) | {"grid": {"resolution": 200, "crs": made.CRS}}
    dwellgrid.write_layers(recipe, [f"a{DEPTH}"], out=tmp_path / "out", tile_size=32)
    assert 0 < len(evaluations) < 20 * DEPTH


def test_a_chain_of_windows_stores_no_tiles_far_from_the_grid(tmp_path):
    recipe = made.town(tmp_path)
    recipe["layers"]["f0"] = {"formula": "built"}
    recipe["layers"] |= {
        f"f{n + 1}": {"focal": f"f{n}", "window": 3, "statistic": "max"} for n in range(12)
    }
    recipe["layers"]["whole"] = {"focal": "built", "window": 25, "statistic": "max"}
    result = dwellgrid.write_layers(recipe, ["f12", "whole"], out=tmp_path / "out")
    np.testing.assert_array_equal(made.read(result.paths["f12"]), made.read(result.paths["whole"]))
    assert len(list(tmp_path.glob("out/.cache/*/*_*"))) <= 9 * 14


def test_a_remembered_window_survives_its_readers_edits_and_a_journey_to_a_cluster():
    grid = Grid(made.CRS, 0, 0, 1, 1, 4, 4)
    field = Field("key", grid, "level", grid.cell_ids).remembering()
    field.read()[:] = 0
    for each in (field, pickle.loads(pickle.dumps(field))):
        assert each.read(Tile(1, 1, 1, 2)).tolist() == [[5, 6]]


@pytest.mark.parametrize("resolution", [1e-300, 0.0083, 0.5, 1e6])
def test_an_absurd_resolution_is_refused_with_its_limits(tmp_path, resolution):
    recipe = made.town(tmp_path)
    recipe["layers"]["near"] = {"focal": "built", "window": 3, "resolution": resolution}
    with pytest.raises(LimitError, match=r"'near' .* 1 m to 40,000 m"):
        dwellgrid.write_layers(recipe, out=tmp_path / "out")
    (problem,) = dwellgrid.check(recipe, out=tmp_path / "out").problems
    assert problem.startswith("layers.near")


@pytest.mark.parametrize(
    "years", [{"from": 199, "to": 2020}, range(199, 2021), list(range(199, 2021))]
)
def test_an_absurd_number_of_years_is_refused_with_the_figure(tmp_path, years):
    with pytest.raises(RecipeError, match="has 1,822 years, and the limit is 1,000"):
        dwellgrid.map_population(made.town(tmp_path) | {"years": years}, out=tmp_path / "out")


def test_a_layer_of_scenarios_alone_has_no_past(tmp_path):
    recipe = made.town(tmp_path)
    recipe["layers"]["gdp"] = {"raster": {2030: "gdp_{scenario}.tif"}, "kind": "level"}
    with pytest.raises(RecipeError, match="needs a scenario"):
        dwellgrid.write_layers(recipe, out=tmp_path / "out")


def test_totals_of_the_whole_area_need_a_census(tmp_path):
    recipe = made.town(tmp_path) | {"census": [], "totals": [{"year": 2030, "count": 1200}]}
    with pytest.raises(RecipeError, match=r"\[\[census\]\], and there is none"):
        dwellgrid.map_population(recipe, out=tmp_path / "out")
    assert (
        "[[census]], and there is none" in dwellgrid.check(recipe, out=tmp_path / "out").problems[0]
    )
