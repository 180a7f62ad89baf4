"""What a raster's cells hold, as far as it says. Only people are ever called people."""

import re
from collections.abc import Mapping
from pathlib import Path

from dwellgrid.errors import InputError

PEOPLE = "people"
PEOPLE_PER_CELL = "people per cell"
# The column of a raster that can be added up, but holds something that we have no name for.
OTHER_AMOUNT = "sum"

# These patterns are matched against units and names in lower case.
_PEOPLE = re.compile(r"people|person|popul|inhabit|residents?\b|(?<![a-z])(pop|ppp)(?![a-z])")
_COUNTS = re.compile(r"1|-|none|unitless|dimensionless|counts?|number")
_PER_AREA = re.compile(
    r"(per|/) ?(sq|km|m\b|m\^?[2²]|ha\b|hectare|acre|mi)|(km|m|ha)\^?-[12]|density"
)
_LEVELS = re.compile(
    r"([kc]?m|met(er|re)s?|ft|feet|deg(ree)?s?|%|percent|share|fraction)(?![\w^*²³])"
)
_AMOUNTS = {
    "volume_m3": re.compile(r"m(\^|\*\*)?[3³]|cubic met"),
    "area_m2": re.compile(r"m(\^|\*\*)?[2²]|square met"),
    "urban_cells": re.compile(r"1 on urban land"),
}
# A band may state its unit only in its name, as volume_m3 does.
_UNIT_IN_NAME = re.compile(r"_(m[23]?)$")
# Names of files and bands are weak evidence, so they only keep a sum from being called people.
_NAMED_FOR_BUILDINGS = re.compile(r"volume|height|footprint|elevation|built_[hsv](?![a-z])")


def quantity_of(path: str, band: str, units: str, tags: Mapping[str, str]) -> str:
    """Name what the sum of a band is.

    Its units decide, and then the names of the file and the band. A band that says nothing of
    itself is taken for people.

    Parameters
    ----------
    path : str
        The raster's file, of which only the name is looked at.
    band : str
        The band's description, or else its number.
    units : str
        The units that the band states, which may be empty.
    tags : mapping of str to str
        The raster's tags, in which our own outputs say what they are.

    Returns
    -------
    str
        `PEOPLE`, ``volume_m3``, ``area_m2``, ``urban_cells`` or `OTHER_AMOUNT`.

    Raises
    ------
    InputError
        If the cells cannot be added up, as those of a density or a height cannot.

    Examples
    --------
    >>> quantity_of("a.tif", "1", "", {})
    'people'
    >>> quantity_of("a.tif", "volume", "m3 per cell", {})
    'volume_m3'
    """
    name = Path(path).name
    plain_units = units.strip().casefold()
    if not plain_units and (suffix := _UNIT_IN_NAME.search(band.casefold())):
        plain_units = suffix[1]
    if reason := _reason_for_no_sum(plain_units, tags):
        raise InputError(
            f"The cells of {name} cannot be added up, as it holds {reason}. "
            "Give a raster of people a cell, such as population_YEAR.tif. "
            "To count people by its values, give it to `totals` as --by."
        )
    if _PEOPLE.search(plain_units):
        return PEOPLE
    for quantity, pattern in _AMOUNTS.items():
        if pattern.match(plain_units):
            return quantity
    names = f"{name} {band}".casefold()
    if _PEOPLE.search(names):
        return PEOPLE
    has_other_units = bool(plain_units) and not _COUNTS.fullmatch(plain_units)
    if has_other_units or _NAMED_FOR_BUILDINGS.search(names):
        return OTHER_AMOUNT
    return PEOPLE


def _reason_for_no_sum(units: str, tags: Mapping[str, str]) -> str | None:
    """Say what a raster holds, if that cannot be added up."""
    if "law" in tags:
        return "the bounds of each cell"
    if _PER_AREA.search(units):
        return "a density"
    if units.startswith("people per unit"):
        return "coefficients"
    if _LEVELS.match(units):
        return f"a level ({units})"
    if "recipe_hash" in tags and tags.get("kind") in ("level", "class"):
        return f"a {tags['kind']}"
    return None
