"""The steps of `init` that draw on public sources: `--country` and `--fetch`."""

import tempfile
from dataclasses import replace
from pathlib import Path

from dwellgrid.draft.country import country_sections
from dwellgrid.draft.public import public_layer_lines
from dwellgrid.draft.recipe import DraftRecipe
from dwellgrid.errors import RecipeError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.preflight.availability import Availability, availability_of
from dwellgrid.recipe.load import salvage_recipe


def country_draft(country: str | None, year: int | None, own: list[object]) -> DraftRecipe:
    """Draft the grid and the counts of a whole country.

    Parameters
    ----------
    country : str or None
        Its three letters in ISO 3166. None is refused, as there is then nothing to draft.
    year : int or None
        The year to map, by default that of the counts.
    own : list
        The arguments of `init` that describe a user's own files, none of which may be given.

    Returns
    -------
    DraftRecipe
        It has no layers yet.
    """
    if country is None:
        raise RecipeError(
            "Give ZONES, the boundary file, or a country's code, as in --country CAF."
        )
    if any(value is not None for value in own):
        raise RecipeError(
            "--country finds its own zones and counts. To add public layers to your own files, "
            "leave it out and give --fetch."
        )
    return DraftRecipe(country_sections(country, year, VOCABULARY))


def with_public_layers(draft: DraftRecipe) -> DraftRecipe:
    """Add the public layers that exist for a draft's zones, each with the size of its download.

    Parameters
    ----------
    draft : DraftRecipe
        The grid, the counts, and any layers of the user's own.

    Returns
    -------
    DraftRecipe
        The same with more layers. None has been downloaded.
    """
    found = Availability()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        _with_lines(draft, found).write(folder / "recipe.toml", folder)
        loaded, _ = salvage_recipe(folder / "recipe.toml", None, VOCABULARY)
        if loaded is not None:
            found = availability_of(loaded)
    return _with_lines(draft, found)


def _with_lines(draft: DraftRecipe, found: Availability) -> DraftRecipe:
    own = draft.sections.get("[layers]", [])
    layers, model = public_layer_lines(own, found.sizes, found.lacking, found.epochs)
    sections = draft.sections | {"[layers]": [*own, *layers]}
    if model:
        sections["[model]"] = model
    return replace(draft, sections=sections)
