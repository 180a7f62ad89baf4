"""The people of finished maps in any polygons and bands, in rows that add up to each whole map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely

from dwellgrid.read.shapes import repair
from dwellgrid.tiles import Engine
from dwellgrid.zonal.bands.averaging import Averaging, Moment, Splitter
from dwellgrid.zonal.bands.banded import SumsByKey, Weighing, weigh_maps
from dwellgrid.zonal.bands.banding import NO_DATA
from dwellgrid.zonal.bands.weights import Weigher
from dwellgrid.zonal.division import Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import ROUNDING
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.survey import Survey, survey_maps
from dwellgrid.zones.zoning import Zoning

# A remainder under this share of the map is what float64 leaves of a sum, and not people.
_REMAINDER = 1e-9
# Polygons that share less ground than this, in cells, only touch.
_TOUCHING = 1000 * ROUNDING


class Question(NamedTuple):
    """What is asked of one map.

    Attributes
    ----------
    source : PeopleMap
        The map to sum.
    banding : Banding, Nearness or None
        Its codes split the sums.
    averaging : Averaging or None
        A raster to average under the same codes.
    """

    source: PeopleMap
    banding: Splitter | None = None
    averaging: Averaging | None = None


@dataclass(frozen=True)
class Exposure:
    """The people of a map in each zone, under each code.

    Attributes
    ----------
    source : PeopleMap
        The map that was summed.
    banding : Banding, Nearness or None
        What splits the sums. With none, everyone has the code `NO_DATA`.
    survey : Survey
        The sums before they are split, and how the zones lie on the map.
    people : numpy.ndarray
        By (row, code, map's band). The rows are the zones, then all that lies outside them.
    twice : numpy.ndarray or None
        If zones overlap, those whom they count more than once, by (code, map's band).
    codes : list of float
        The codes in rising order, of which the last is `NO_DATA`.
    moments : numpy.ndarray or None
        If a raster was averaged, the sums that give its means, by (`Moment`, row, code, band).
    """

    source: PeopleMap
    banding: Splitter | None
    survey: Survey
    people: np.ndarray
    twice: np.ndarray | None
    codes: list[float]
    moments: np.ndarray | None = None


def exposures_of(engine: Engine, zoning: Zoning, questions: Sequence[Question]) -> list[Exposure]:
    """Sum the whole of several maps, inside some zones and outside them.

    The maps share each pass, and the zones' overlay. Each gets the sums that it would get alone.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    zoning : Zoning
        The zones on the maps' grid. They may overlap, and there may be none.
    questions : sequence of Question
        Maps on that grid, whose homes are the same polygons.

    Returns
    -------
    list of Exposure
        The sums of each map.
    """
    homes = questions[0].source.homes
    polygons = Polygons.on(zoning, homes)
    sources = [question.source for question in questions]
    surveys = survey_maps(engine, sources, polygons, everywhere=True)
    gaps = [surveyed.gaps for surveyed in surveys]
    answers = _answers(engine, polygons, questions, gaps, surveys)

    # Polygons that tile a map share their slivers, and so count nobody twice.
    repeating = [position for position, choice in enumerate(gaps) if choice != Gaps.ALL]
    in_union = {}
    if repeating and _overlap(engine, polygons):
        union = shapely.disjoint_subset_union_all(repair(polygons.zoning.shapes))
        united = Polygons.on(Zoning.of_cells(np.array([union]), zoning.grid), homes)
        asked_again = [questions[position] for position in repeating]
        their_gaps = [gaps[position] for position in repeating]
        united_answers = _answers(engine, united, asked_again, their_gaps)
        in_union = dict(zip(repeating, united_answers, strict=True))
    return [
        _exposure(question, surveys[position], answers[position], in_union.get(position))
        for position, question in enumerate(questions)
    ]


def sums_over_others(
    engine: Engine, zoning: Zoning, exposures: Sequence[Exposure]
) -> list[np.ndarray]:
    """Sum maps over other zones, each with the gaps and the codes of its exposure.

    The zones are overlaid once for all the maps that have the same homes.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    zoning : Zoning
        The other zones, on the maps' grid.
    exposures : sequence of Exposure
        The maps' sums over the first zones.

    Returns
    -------
    list of numpy.ndarray
        The people of each map, by (zone, code, map's band).
    """
    by_land: dict[str | None, dict[int, Exposure]] = defaultdict(dict)
    for position, exposure in enumerate(exposures):
        homes = exposure.source.homes
        by_land[None if homes is None else homes.zoning.key][position] = exposure
    people = {}
    for alike in by_land.values():
        polygons = Polygons.on(zoning, alike[min(alike)].source.homes)
        questions = [Question(each.source, each.banding) for each in alike.values()]
        gaps = [each.survey.gaps for each in alike.values()]
        answers = _answers(engine, polygons, questions, gaps)
        for (position, each), sums in zip(alike.items(), answers, strict=True):
            people[position] = _stacked(sums, each.codes, len(polygons), each.source)[:-1]
    return [people[position] for position in range(len(exposures))]


def _exposure(
    question: Question, surveyed: Survey, sums: SumsByKey, in_union: SumsByKey | None
) -> Exposure:
    """Lay out one map's sums. If zones overlap, their union shows who is outside them all."""
    source, banding, averaging = question
    zone_count = len(surveyed.area)
    # A band is listed even if nobody lives in it, while a class must be met.
    band_codes = [] if banding is None or banding.edges is None else banding.codes
    met_codes = [key for key in sums if not isinstance(key, tuple)]
    codes = sorted({*met_codes, *band_codes, NO_DATA})

    def rows_of(keys: Sequence[Any]) -> np.ndarray:
        rows = _stacked(sums, keys, zone_count, source)
        if in_union is not None:
            rows[-1] = _stacked(in_union, keys, 1, source)[-1]
        return rows

    people = rows_of(codes)
    twice = None
    if in_union is not None:
        twice = people[:-1].sum(axis=0) - _stacked(in_union, codes, 1, source)[0]
    moments = None
    if averaging is not None:
        moments = np.stack([rows_of([(code, moment) for code in codes]) for moment in Moment])
    return Exposure(source, banding, surveyed, people, twice, codes, moments)


def _overlap(engine: Engine, polygons: Polygons) -> bool:
    """Whether the polygons overlap. A map's own zones each get only their own people."""
    if polygons.all_homes or len(polygons) < 2:
        return False
    overlaps = engine.map(polygons.overlap_in, polygons.zoning.tiles(engine))
    return any(area > _TOUCHING for area in overlaps)


def _answers(
    engine: Engine,
    polygons: Polygons,
    questions: Sequence[Question],
    gaps: Sequence[Gaps],
    surveys: Sequence[Survey] | None = None,
) -> list[SumsByKey]:
    """Give each map's people under each code, and any moments under (code, `Moment`).

    Any surveys of these polygons are reused.
    """
    answers: list[SumsByKey] = [{} for _ in questions]
    unsplit = [position for position, question in enumerate(questions) if question.banding is None]
    if surveys is None and unsplit:
        sources = [question.source for question in questions]
        surveys = survey_maps(engine, sources, polygons, everywhere=True)
    for position in unsplit:
        assert surveys is not None
        answers[position][NO_DATA] = _inside_and_outside(surveys[position], gaps[position])

    # All the bandings come before all the averagings, so that maps can share a weigher's work.
    weighers: list[Weigher | None] = [question.banding for question in questions]
    weighers += [question.averaging for question in questions]
    positions = []
    weighings = []
    for position, weigher in zip([*range(len(questions))] * 2, weighers, strict=True):
        if weigher is not None:
            positions.append(position)
            weighings.append(Weighing(questions[position].source, gaps[position], weigher))
    for position, sums in zip(positions, weigh_maps(engine, polygons, weighings), strict=True):
        answers[position] |= sums
    return answers


def _inside_and_outside(surveyed: Survey, gaps: Gaps) -> np.ndarray:
    inside = surveyed.sums[gaps]
    outside = surveyed.total - inside.sum(axis=0)
    outside[np.abs(outside) <= _REMAINDER * np.abs(surveyed.total)] = 0
    return np.vstack([inside, outside])


def _stacked(
    sums: SumsByKey, keys: Sequence[Any], zone_count: int, source: PeopleMap
) -> np.ndarray:
    """Lay the sums out by (row, key, map's band), with nobody under a key that they lack."""
    nobody = np.zeros((zone_count + 1, len(source.bands)))
    return np.stack([sums.get(key, nobody) for key in keys], axis=1)
