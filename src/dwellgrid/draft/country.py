"""Draft a recipe's grid and counts for a whole country, from public sources alone."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dwellgrid.catalogue.hdx import NoDataSetError
from dwellgrid.catalogue.hdx_files import NoCountsError
from dwellgrid.catalogue.source import UnpublishedError
from dwellgrid.catalogue.wpp import LAST_ESTIMATED_YEAR
from dwellgrid.draft.line import Line
from dwellgrid.draft.resolution import resolution_line
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.read.projection import area_m2
from dwellgrid.recipe.load import load_recipe
from dwellgrid.recipe.named import FINEST_LEVEL, country_code
from dwellgrid.recipe.schema import GridSection
from dwellgrid.recipe.vocabulary import Vocabulary
from dwellgrid.sources.reply import AbsentError, DownloadError
from dwellgrid.study.supplier import Supplier
from dwellgrid.zones.counts import Counts, read_counts
from dwellgrid.zones.faults import several
from dwellgrid.zones.place import choose_grid

# Until the resolution is guessed, a grid only has to say where the zones are, so it can be coarse.
_TRIAL_RESOLUTION_M = 1000
# Two levels of one census agree but for rounding, and their outlines but for lakes and coasts.
_LEAST_SHARE_OF_PEOPLE = 0.99
_LEAST_SHARE_OF_AREA = 0.9
_MAY_BE_PROJECTED = "Many of HDX's counts are projections: compare that total with one you trust."


class _Census(NamedTuple):
    """The lines of a block of counts that can be mapped, and its latest counts."""

    lines: list[Line]
    counts: Counts


def country_sections(
    country: str, year: int | None, vocabulary: Vocabulary
) -> dict[str, list[Line]]:
    """Find a country's finest counts that join their boundaries with nobody lost.

    Parameters
    ----------
    country : str
        Its three letters in ISO 3166.
    year : int or None
        The year to map. By default it is that of the counts. Any other follows the UN's growth.
    vocabulary : Vocabulary
        What a recipe may name.

    Returns
    -------
    dict of str to list of Line
        The lines under each TOML heading. There are no layers yet.
    """
    try:
        country = country_code(country)
    except ValueError as error:
        raise RecipeError(f"--country: {error}.") from None
    passed_over: list[str] = []
    census = _finest_level(country, vocabulary, passed_over)
    if census is None:
        census = _whole_country(country, year, vocabulary, passed_over)

    zones = census.counts.geometry
    assert zones is not None
    grid = choose_grid(GridSection(resolution=_TRIAL_RESOLUTION_M), [zones])
    zone_m2 = float(np.median(_areas_m2(census.counts)))
    sections = {"[grid]": [resolution_line(grid, zone_m2, [])], "[[census]]": census.lines}
    if year is None or year == census.counts.when.year:
        return sections
    reason = f"the counts of {census.counts.when} are scaled by the country's growth until {year}"
    totals = [Line("source", "un/wpp"), Line("country", country), Line("anchor", True, reason)]
    return {"": [Line("years", [year])], **sections, "[[totals]]": totals}


def _finest_level(country: str, vocabulary: Vocabulary, passed_over: list[str]) -> _Census | None:
    """Try HDX's levels from the finest up, and add to `passed_over` why each that exists fails."""
    read = cache(partial(_level_counts, country, vocabulary))
    for level in range(FINEST_LEVEL, -1, -1):
        counts = read(level)
        if isinstance(counts, NoCountsError):
            continue
        if isinstance(counts, NoDataSetError):
            passed_over.append(str(counts))
            return None
        if isinstance(counts, InputError):
            faults = " ".join(str(counts).splitlines())
            passed_over.append(f"Level {level} is passed over: {faults}")
            continue
        whole = next((each for each in map(read, range(level)) if isinstance(each, Counts)), None)
        if whole and _is_only_part(counts, whole):
            passed_over.append(
                f"Level {level} is passed over: it has only {_told(counts)}, and a coarser one has "
                f"{_told(whole)}."
            )
            continue
        reason = f"the finest whose counts join its boundaries with nobody lost: {_told(counts)}"
        advice = " ".join([_MAY_BE_PROJECTED, *passed_over])
        lines = [Line("source", "hdx"), Line("country", country)]
        return _Census([*lines, Line("level", level, reason, advice)], counts)
    return None


def _level_counts(country: str, vocabulary: Vocabulary, level: int) -> Counts | InputError:
    """Give one level's counts, or the reason why they cannot be mapped."""
    try:
        return _counts_of({"source": "hdx", "country": country, "level": level}, vocabulary)
    except InputError as error:
        # A network that is down says nothing of the level, and must not give a coarser map.
        if isinstance(error, DownloadError) and not isinstance(error, AbsentError):
            raise
        return error


def _is_only_part(counts: Counts, whole: Counts) -> bool:
    """A fine level may cover just the capital. Between two years, only the area can tell."""
    has_fewer = np.nansum(counts.count) < _LEAST_SHARE_OF_PEOPLE * np.nansum(whole.count)
    is_smaller = _areas_m2(counts).sum() < _LEAST_SHARE_OF_AREA * _areas_m2(whole).sum()
    return bool(has_fewer if counts.when == whole.when else is_smaller)


def _areas_m2(counts: Counts) -> np.ndarray:
    assert counts.geometry is not None
    return area_m2(np.array(counts.geometry.array), counts.geometry.crs.to_wkt())


def _whole_country(
    country: str, year: int | None, vocabulary: Vocabulary, passed_over: list[str]
) -> _Census:
    """Take the UN's one figure, within the outline from geoBoundaries."""
    block = {
        "source": "un/wpp",
        "country": country,
        "year": year or LAST_ESTIMATED_YEAR,
        "zones": {"source": "geoboundaries", "country": country, "level": 0},
        "id": "shapeGroup",
    }
    try:
        counts = _counts_of(block, vocabulary)
    except (UnpublishedError, AbsentError) as error:
        reasons = "\n".join([*passed_over, str(error)])
        raise InputError(
            f"No public counts of {country} can be mapped. With a census of your own, run "
            f"`dwellgrid init ZONES TABLE --fetch`.\n{reasons}"
        ) from error
    reason = f"HDX has no counts that join, so there is only the UN's total: {_told(counts)}"
    advice = " ".join(["A census of your own would give a far better map.", *passed_over])
    lines = [Line(key, value) for key, value in block.items() if key != "source"]
    return _Census([Line("source", "un/wpp", reason, advice), *lines], counts)


def _counts_of(block: dict[str, Any], vocabulary: Vocabulary) -> Counts:
    """Fetch and read a census just as a run would, so that whatever would stop one is found."""
    tables = {"grid": {"resolution": _TRIAL_RESOLUTION_M}, "census": [block]}
    loaded = Supplier().with_counts(load_recipe(tables, None, vocabulary))
    return read_counts(loaded.recipe.census[0], "census")[-1]


def _told(counts: Counts) -> str:
    zones = several(len(counts.ids), "zone")
    return f"{np.nansum(counts.count):,.0f} people in {zones}, in {counts.when}"
