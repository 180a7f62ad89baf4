"""What a recipe may name, gathered from the registries of layers and of methods."""

from dwellgrid.layers.families import FAMILIES
from dwellgrid.recipe.vocabulary import Vocabulary

_METHODS = (
    "auto",
    "area",
    "proportional",
    "forest",
    "xgboost",
    "svr",
    "linear",
    "gwr",
    "mgwr",
    "local-forest",
)

VOCABULARY = Vocabulary(
    families=tuple(family.spec for family in FAMILIES),
    methods=_METHODS,
)
