"""What a recipe may name, gathered from the registries of layers and of methods."""

from dwellgrid.layers.families import FAMILIES
from dwellgrid.models.methods import METHODS
from dwellgrid.recipe.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    families=tuple(family.spec for family in FAMILIES),
    methods=tuple(METHODS),
)
