"""A new kind of layer is one file and one line in the registry."""

from dataclasses import replace

import numpy as np
import pytest

from dwellgrid.errors import RecipeError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.layers import families
from dwellgrid.layers.family import Family
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.layers import Derived
from dwellgrid.recipe.load import load_recipe
from dwellgrid.store import Store
from dwellgrid.tiles import Engine
from tests.features import NOW, PLANE


class CappedSpec(Derived):
    family = "capped"
    capped: str
    most: float

    @property
    def parents(self):
        return (self.capped,)


def build_capped(spec, context, when):
    parent = context.field(spec.capped, when)
    return parent.mapped(("capped", spec.most), lambda values: np.minimum(values, spec.most))


RECIPE = {
    "grid": {"resolution": 100},
    "layers": {"five": {"formula": "5"}, "two": {"capped": "five", "most": 2}},
}


def test_a_registered_family_is_loaded_and_built(tmp_path, monkeypatch):
    family = Family(CappedSpec, build_capped)
    monkeypatch.setattr(families, "FAMILIES", (*families.FAMILIES, family))
    vocabulary = replace(VOCABULARY, families=(*VOCABULARY.families, CappedSpec))
    recipe = load_recipe(RECIPE, tmp_path, vocabulary).recipe
    stack = Stack(recipe.layers, PLANE, Engine(1, 512), Store(tmp_path, 512))
    assert (stack.field("two", NOW).read() == 2).all()


def test_a_family_that_is_not_registered_is_refused(tmp_path):
    with pytest.raises(RecipeError, match="two: does not say what the layer is"):
        load_recipe(RECIPE, tmp_path, VOCABULARY)


@pytest.mark.parametrize("table", [{"model": {"method": "new"}}, {"compare": {"models": ["new"]}}])
def test_a_recipe_may_name_just_the_methods_of_its_vocabulary(tmp_path, table):
    recipe = {"grid": {"resolution": 100}} | table
    load_recipe(recipe, tmp_path, replace(VOCABULARY, methods=("auto", "new")))
    with pytest.raises(RecipeError, match="should be 'auto' or 'area', not 'new'"):
        load_recipe(recipe, tmp_path, replace(VOCABULARY, methods=("auto", "area")))
