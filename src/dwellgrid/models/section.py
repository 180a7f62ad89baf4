"""Change the method of a recipe's `[model]` table."""

from dwellgrid.errors import RecipeError, suggestion
from dwellgrid.models.methods import METHODS
from dwellgrid.recipe.schema import ModelSection


def with_method(section: ModelSection, method: str | None) -> ModelSection:
    """Put another method in place of the recipe's.

    Parameters
    ----------
    section : ModelSection
        The recipe's ``[model]`` table. Its `params` were meant for its own method, and go with it.
    method : str or None
        The name of the method to use, or None to keep the recipe's.

    Returns
    -------
    ModelSection
        The table, with that method.
    """
    if method is None or method == section.method:
        return section
    if method not in METHODS:
        raise RecipeError(f"There is no model {method!r}. {suggestion(method, METHODS)}")
    return section.model_copy(update={"method": method, "params": {}})
