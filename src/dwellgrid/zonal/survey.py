"""Sum a map over polygons. `totals`, `score`, validation and the audit all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from dwellgrid.grid import Tile
from dwellgrid.tiles import Engine
from dwellgrid.zonal.division import SLIVER, Division, Gaps
from dwellgrid.zonal.evidence import GapEvidence
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import TileOverlay
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.zoning import Zoning


@dataclass(frozen=True)
class Survey:
    """The people of a map in some polygons.

    Attributes
    ----------
    sums : numpy.ndarray
        The people by (choice of `Gaps`, polygon, map's band).
    known_area : numpy.ndarray
        The ground on which the people are known, in cells, by (polygon, map's band).
    solid_area : numpy.ndarray
        The same without slivers.
    area : numpy.ndarray
        Each polygon's area in cells, on the raster or beyond it.
    total : numpy.ndarray
        The sum of each band, in the tiles that were read.
    negative : float
        The sum of the cells below zero, in the same tiles.
    gaps : Gaps
        The choice that suits the polygons.
    """

    sums: np.ndarray
    known_area: np.ndarray
    solid_area: np.ndarray
    area: np.ndarray
    total: np.ndarray
    negative: float
    gaps: Gaps

    @property
    def unknown(self) -> np.ndarray:
        """Mark the polygons of which the map says nothing, by (polygon, map's band)."""
        return (self.solid_area == 0) & (self.known_area <= SLIVER * self.area[:, None])

    @property
    def people(self) -> np.ndarray:
        """The people by (polygon, map's band); NaN where they are unknown."""
        return np.where(self.unknown, np.nan, self.sums[self.gaps])


class _TileSurvey(NamedTuple):
    """What one tile adds to a survey, for the `polygons` that touch it."""

    polygons: np.ndarray
    sums: np.ndarray
    known_areas: np.ndarray
    total: np.ndarray
    negative: float
    evidence: GapEvidence


class _Tally:
    """The running sums of one map's tiles."""

    def __init__(self, polygon_count: int, band_count: int) -> None:
        self.sums = np.zeros((len(Gaps), polygon_count, band_count))
        self.known_areas = np.zeros((2, polygon_count, band_count))
        self.total = np.zeros(band_count)
        self.negative = 0.0
        self.evidence = GapEvidence()

    def add(self, found: _TileSurvey) -> None:
        self.sums[:, found.polygons] += found.sums
        self.known_areas[:, found.polygons] += found.known_areas
        self.total += found.total
        self.negative += found.negative
        self.evidence = self.evidence.plus(found.evidence)


def survey(
    engine: Engine, source: PeopleMap, polygons: Polygons, *, everywhere: bool = False
) -> Survey:
    """Sum a map over polygons in one pass.

    Which gaps hold nobody is known only once every tile has been seen. So the pass sums the
    polygons under each choice of `Gaps`, while it gathers the evidence on which to choose.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    source : PeopleMap
        The map to sum.
    polygons : Polygons
        The polygons, on the map's grid.
    everywhere : bool
        Whether to read the whole raster, for its total. The polygons' people are the same.

    Returns
    -------
    Survey
        The sums, and the choice among them.
    """
    return survey_maps(engine, [source], polygons, everywhere=everywhere)[0]


def survey_maps(
    engine: Engine, sources: Sequence[PeopleMap], polygons: Polygons, *, everywhere: bool = False
) -> list[Survey]:
    """Sum several maps in one pass, in which the polygons are laid over each tile once.

    Each map's gaps are judged on its own evidence, so its sums are just those that `survey` gives.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    sources : sequence of PeopleMap
        Maps on one grid, whose homes are the same polygons.
    polygons : Polygons
        The polygons to sum over, on that grid.
    everywhere : bool
        Whether to read the whole rasters, for their totals.

    Returns
    -------
    list of Survey
        The sums of each map.
    """

    def survey_tile(tile: Tile) -> list[_TileSurvey]:
        overlay = TileOverlay(polygons, tile)
        return [_tile_survey(Division.under(source, overlay)) for source in sources]

    tiles = engine.tiles(polygons.zoning.grid) if everywhere else polygons.zoning.tiles(engine)
    tallies = [_Tally(len(polygons), len(source.bands)) for source in sources]
    for in_tile in engine.map(survey_tile, tiles, "Summing"):
        for tally, found in zip(tallies, in_tile, strict=True):
            tally.add(found)

    area = shapely.area(polygons.zoning.shapes)
    surveys = []
    for source, tally in zip(sources, tallies, strict=True):
        gaps = Gaps.NONE
        if not polygons.all_homes:
            evidence = tally.evidence
            if tiles and not everywhere:
                evidence = _with_people_elsewhere(engine, source, tiles, evidence)
            gaps = evidence.gaps(polygons)
        known_area, solid_area = tally.known_areas
        surveys.append(
            Survey(tally.sums, known_area, solid_area, area, tally.total, tally.negative, gaps)
        )
    return surveys


def people_by_zone(engine: Engine, source: PeopleMap, zoning: Zoning) -> np.ndarray:
    """Sum a map of one band over zones.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    source : PeopleMap
        The map to sum.
    zoning : Zoning
        The zones on the map's grid. Each may be made of several polygons.

    Returns
    -------
    numpy.ndarray
        Each zone's people; NaN where the map says nothing of the zone.
    """
    polygons = Polygons.on(zoning, source.homes)
    people = survey(engine, source, polygons).people[:, 0]
    known = ~np.isnan(people)
    sums = np.bincount(zoning.labels[known], people[known], len(zoning))
    known_polygons = np.bincount(zoning.labels[known], minlength=len(zoning))
    return np.where(known_polygons > 0, sums, np.nan)


def _tile_survey(division: Division) -> _TileSurvey:
    people = division.people
    return _TileSurvey(
        polygons=division.coverage.zones,
        sums=division.sums(),
        known_areas=division.known_areas(),
        total=people.sum(axis=(1, 2), dtype=float),
        negative=people[people < 0].sum(dtype=float),
        # A map's own zones leave no gaps to judge.
        evidence=GapEvidence() if division.polygons.all_homes else GapEvidence.of(division),
    )


def _with_people_elsewhere(
    engine: Engine, source: PeopleMap, read: list[Tile], evidence: GapEvidence
) -> GapEvidence:
    """Count the people in the tiles not yet read, the nearest first, until too many are missed."""

    def people_in_tile(tile: Tile) -> float:
        return float(sum(np.nansum(np.abs(band.read(tile)), dtype=float) for band in source.bands))

    def nearest_first(tile: Tile) -> tuple[int, Tile]:
        distance = abs(tile.row - read[0].row) + abs(tile.col - read[0].col)
        return distance, tile

    if evidence.many_missed:
        return evidence
    unread = set(engine.tiles(source.grid)) - set(read)
    for people in engine.map(people_in_tile, sorted(unread, key=nearest_first)):
        evidence = evidence.plus(GapEvidence(people=people, missed=people))
        if evidence.many_missed:
            break
    return evidence
