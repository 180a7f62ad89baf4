"""The models that a recipe's `[compare]` table asks for."""

from dataclasses import dataclass

from dwellgrid.models.methods import BASELINE, METHODS
from dwellgrid.models.section import with_method
from dwellgrid.recipe.schema import ModelSection, Recipe


@dataclass(frozen=True)
class CandidateModel:
    """One method with one set of layers.

    Attributes
    ----------
    name : str
        Its name in the ranking.
    section : ModelSection
        The ``[model]`` table that would give it.
    layer_set : str or None
        The name of its set of layers, if the recipe has sets.
    """

    name: str
    section: ModelSection
    layer_set: str | None


def candidate_models(recipe: Recipe) -> list[CandidateModel]:
    """List each method with each set of layers.

    Parameters
    ----------
    recipe : Recipe
        Its ``[compare]`` table names the methods and the sets.

    Returns
    -------
    list of CandidateModel
        At least one. The first, which has the recipe's own method if that is listed, is the
        reference that the others are measured against.
    """
    layer_sets = recipe.compare.sets
    candidates = []
    for method in _methods(recipe):
        section = with_method(recipe.model, method)
        if not layer_sets:
            candidates.append(CandidateModel(method, section, None))
        for set_name, layers in layer_sets.items():
            # A prior from outside the set would bring back the very layer that the set leaves out.
            prior = section.prior if section.prior in layers else None
            with_set = section.model_copy(update={"covariates": layers, "prior": prior})
            candidates.append(CandidateModel(f"{method} ({set_name})", with_set, set_name))
    return candidates


def _methods(recipe: Recipe) -> list[str]:
    own = recipe.model.method
    listed: list[str] = list(recipe.compare.models or ())
    if not listed:
        usual = [name for name, spec in METHODS.items() if spec.compared_by_default]
        listed = [own] if recipe.compare.sets else [own, *usual]
    # The baseline is a row of every comparison, so it is no candidate unless it is the only one.
    learners = [method for method in dict.fromkeys(listed) if method != BASELINE.name]
    own_first = sorted(learners, key=lambda method: method != own)
    return own_first or [BASELINE.name]
