"""Public sources that a recipe names in place of files: their keys, and what each can stand for.

The sources themselves are in `dwellgrid.catalogue`, which the recipe does not import.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from dwellgrid.recipe.values import Section

Purpose = Literal["raster", "features", "published", "cells", "zones", "table", "economy"]
"""What a source can stand for: a layer's raster or its features, a grid of people for `[compare]`,
the cells of `[grid]`, the zones or the table of a block of counts, or the table of
`[growth.demand]`."""

# No source has finer divisions than these.
FINEST_LEVEL = 5


def country_code(text: str) -> str:
    """Refuse anything but three letters, since they become part of a URL.

    Parameters
    ----------
    text : str
        An ISO 3166 code, in either case.

    Returns
    -------
    str
        The code in capitals.

    Examples
    --------
    >>> country_code("caf")
    'CAF'
    """
    if not re.fullmatch("[A-Za-z]{3}", text.strip()):
        raise ValueError(
            f'{text!r} is no country\'s code. Give the three letters of ISO 3166, such as "CAF" '
            "for the Central African Republic"
        )
    return text.strip().upper()


Country = Annotated[str, AfterValidator(country_code)]
Level = Annotated[int, Field(strict=True, ge=0, le=FINEST_LEVEL)]


class SourceKeys(Section):
    """What every public source takes."""

    source: str
    """Its name, as `dwellgrid sources` lists it."""
    version: str | None = None
    """Pins the version that the report names, so that no other is ever used."""


class DivisionKeys(SourceKeys):
    """What a source of a country's divisions takes."""

    country: Country
    """The country's three letters in ISO 3166, such as `"CAF"`."""
    level: Level
    """How fine the divisions are: 0 is the whole country, 1 its provinces, 2 their districts."""


@dataclass(frozen=True)
class SourceTerms:
    """What a recipe must know of a source, to be checked without the network.

    Attributes
    ----------
    name : str
        What a recipe calls it, such as ``ghsl/volume``.
    keys : type
        The class of its own keys.
    gives : tuple of Purpose
        What it can stand for.
    family : str
        The kind of layer that it makes, where the recipe names none.
    defaults : mapping
        The keys that a user would have to write for its files, such as `kind`. Each is added
        wherever the table takes it and lacks it.
    """

    name: str
    keys: type[SourceKeys]
    gives: tuple[Purpose, ...]
    family: str = "raster"
    defaults: Mapping[str, Any] = field(default_factory=dict)
