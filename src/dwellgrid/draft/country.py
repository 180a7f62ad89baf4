"""Draft a recipe's grid and counts for a whole country, from public sources alone."""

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
    zone_m2 = float(np.median(area_m2(np.array(zones.array), zones.crs.to_wkt())))
    sections = {"[grid]": [resolution_line(grid, zone_m2, [])], "[[census]]": census.lines}
    if year is None or year == census.counts.when.year:
        return sections
    reason = f"the counts of {census.counts.when} are scaled by the country's growth until {year}"
    totals = [Line("source", "un/wpp"), Line("country", country), Line("anchor", True, reason)]
    return {"": [Line("years", [year])], **sections, "[[totals]]": totals}


def _finest_level(country: str, vocabulary: Vocabulary, passed_over: list[str]) -> _Census | None:
    """Try HDX's levels from the finest up, and add to `passed_over` why each that exists fails."""
    for level in range(FINEST_LEVEL, -1, -1):
        block = {"source": "hdx", "country": country, "level": level}
        try:
            counts = _counts_of(block, vocabulary)
        except NoCountsError:
            continue
        except NoDataSetError as error:
            passed_over.append(str(error))
            return None
        except InputError as error:
            # A network that is down says nothing of the level, and must not give a coarser map.
            if isinstance(error, DownloadError) and not isinstance(error, AbsentError):
                raise
            faults = " ".join(str(error).splitlines())
            passed_over.append(f"Level {level} is passed over: {faults}")
            continue
        reason = f"the finest whose counts join its boundaries with nobody lost: {_told(counts)}"
        advice = " ".join([_MAY_BE_PROJECTED, *passed_over])
        lines = [Line("source", "hdx"), Line("country", country)]
        return _Census([*lines, Line("level", level, reason, advice)], counts)
    return None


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
