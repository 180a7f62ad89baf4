"""Sum a map over polygons. `totals`, `score`, validation and the audit all come through `survey`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely

from dwellgrid.grid import Tile
from dwellgrid.tiles import Engine
from dwellgrid.zonal.division import SLIVER, Division, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.zoning import Zoning

# Polygons tile a map if they miss no more than this share of its people: a few islands, say.
_MOST_MISSED = 0.001
# Their overlaps and inland gaps may each hold this share, as those of real boundary files do.
_MOST_IN_SLIVERS = 0.05
# Where the map's homes are known, a gap is on land for certain, so only true slivers are closed.
_MOST_ON_KNOWN_LAND = 0.005
# Polygons with more of their area on nodata do not follow the map's coast.
_MOST_AT_SEA = 0.02
# Polygons that leave more of their cells' people in coastal gaps are plots near a coast, and not its drawing.
_MOST_IN_COASTAL_GAPS = 1 / 3


class GapEvidence(NamedTuple):
    """How polygons lie on a map. People are counted without their sign, over all the bands."""

    people: float = 0.0
    missed: float = 0.0  # In cells, or parts of cells, that no polygon touches.
    in_overlaps: float = 0.0
    in_inland_gaps: float = 0.0
    in_coastal_gaps: float = 0.0
    in_edge_gaps: float = 0.0  # Where the raster ends, with no nodata to show a coast.
    area: float = 0.0  # Of the polygons on the raster, in cells.
    area_on_nodata: float = 0.0

    @classmethod
    def of(cls, division: Division) -> Self:
        people = np.abs(division.people).sum(axis=0)
        part_people = np.abs(division.part_people).sum(axis=0)
        taken = division.taken
        enclosed, coastal, _, open_ended = division.surroundings
        in_gaps = part_people * (1 - taken).clip(0) * (taken > 0) * enclosed
        return cls(
            people=people.sum(dtype=float),
            missed=people[division.covered == 0].sum(dtype=float) + part_people[taken == 0].sum(),
            in_overlaps=part_people @ (taken - 1).clip(0),
            in_inland_gaps=in_gaps[~coastal & ~open_ended].sum(),
            in_coastal_gaps=in_gaps[coastal].sum(),
            in_edge_gaps=in_gaps[open_ended & ~coastal].sum(),
            area=division.covered.sum(),
            area_on_nodata=division.covered[~division.known.any(axis=0)].sum(),
        )

    def plus(self, other: "GapEvidence") -> "GapEvidence":
        return GapEvidence(*np.add(self, other).tolist())

    def gaps(self, polygons: Polygons) -> Gaps:
        """Judge which gaps hold nobody."""
        few_missed = self.missed <= _MOST_MISSED * self.people
        few_overlaps = self.in_overlaps <= _MOST_IN_SLIVERS * self.people
        # A raster may have been cropped to the polygons, so its edge alone is never taken for a coast.
        few_cropped = self.missed + self.in_edge_gaps <= _MOST_MISSED * self.people
        if polygons.homes is not None:
            few_gaps = self.in_inland_gaps <= _MOST_ON_KNOWN_LAND * self.people
            return Gaps.ALL if few_cropped and few_overlaps and few_gaps else Gaps.NONE

        # Nodata that lies under the polygons is no sea, but unsettled land between inhabited cells.
        nodata_is_sea = self.area_on_nodata <= _MOST_AT_SEA * self.area
        in_gaps = self.in_inland_gaps + (0 if nodata_is_sea else self.in_coastal_gaps)
        few_gaps = in_gaps <= _MOST_IN_SLIVERS * (self.people - self.missed)
        follows_coast = few_gaps and nodata_is_sea
        ends_at_coast = follows_coast and self.in_coastal_gaps > self.in_edge_gaps
        # With no coast in sight, one polygon that touches every cell shows only a tight crop.
        fills_raster = few_cropped and len(polygons) > 1
        few_at_sea = self.in_coastal_gaps <= _MOST_IN_COASTAL_GAPS * self.people
        if (
            few_missed
            and few_overlaps
            and few_gaps
            and few_at_sea
            and (ends_at_coast or fills_raster)
        ):
            return Gaps.ALL
        return Gaps.COAST if follows_coast else Gaps.NONE


@dataclass(frozen=True)
class Survey:
    """The people of a map in some polygons."""

    sums: np.ndarray  # (choice of `Gaps`, polygon, map's band)
    known_area: np.ndarray  # (polygon, map's band), in cells.
    solid_area: np.ndarray  # The same without slivers.
    area: np.ndarray  # Of each polygon, in cells, on the raster or beyond it.
    total: np.ndarray  # Of each band, in the tiles that were read.
    negative: float  # The sum of the cells below zero, in the same tiles.
    gaps: Gaps  # The choice that suits the polygons.

    @property
    def unknown(self) -> np.ndarray:
        """Mark the polygons of which the map says nothing, by (polygon, map's band)."""
        return (self.solid_area == 0) & (self.known_area <= SLIVER * self.area[:, None])

    @property
    def people(self) -> np.ndarray:
        """The people by (polygon, map's band); NaN where they are unknown."""
        return np.where(self.unknown, np.nan, self.sums[self.gaps])


class _TileSurvey(NamedTuple):
    polygons: np.ndarray
    sums: np.ndarray
    known_areas: np.ndarray
    total: np.ndarray
    negative: float
    evidence: GapEvidence


def survey(
    engine: Engine, source: PeopleMap, polygons: Polygons, everywhere: bool = False
) -> Survey:
    """Sum a map in one pass, which also gathers the evidence on the polygons' gaps.

    With `everywhere`, the whole raster is read, for its total. The polygons' people are the same.
    """

    all_homes = polygons.all_homes  # Those leave no gaps to judge.

    def survey_tile(tile: Tile) -> _TileSurvey:
        division = Division.of(source, polygons, tile)
        people = division.people
        return _TileSurvey(
            polygons=division.coverage.zones,
            sums=division.sums(),
            known_areas=division.known_areas(),
            total=people.sum(axis=(1, 2), dtype=float),
            negative=people[people < 0].sum(dtype=float),
            evidence=GapEvidence() if all_homes else GapEvidence.of(division),
        )

    tiles = engine.tiles(source.grid) if everywhere else polygons.zoning.tiles(engine)
    sums = np.zeros((len(Gaps), len(polygons), len(source.bands)))
    known_areas = np.zeros((2, *sums.shape[1:]))
    total = np.zeros(len(source.bands))
    negative = 0.0
    evidence = GapEvidence()
    for found in engine.map(survey_tile, tiles, "Summing"):
        sums[:, found.polygons] += found.sums
        known_areas[:, found.polygons] += found.known_areas
        total += found.total
        negative += found.negative
        evidence = evidence.plus(found.evidence)

    known_area, solid_area = known_areas
    area = shapely.area(polygons.zoning.shapes)
    if all_homes:
        return Survey(sums, known_area, solid_area, area, total, negative, Gaps.NONE)
    if tiles and not everywhere:
        evidence = _with_people_elsewhere(engine, source, polygons, tiles, evidence)
    return Survey(sums, known_area, solid_area, area, total, negative, evidence.gaps(polygons))


def _with_people_elsewhere(
    engine: Engine, source: PeopleMap, polygons: Polygons, read: list[Tile], evidence: GapEvidence
) -> GapEvidence:
    """Count the people in the other tiles, the nearest first, until they are too many to be missed."""

    def people_in_tile(tile: Tile) -> float:
        return float(sum(np.nansum(np.abs(band.read(tile)), dtype=float) for band in source.bands))

    def distance(tile: Tile) -> tuple[int, Tile]:
        return abs(tile.row - read[0].row) + abs(tile.col - read[0].col), tile

    if evidence.missed > _MOST_MISSED * evidence.people:
        return evidence
    others = sorted(set(engine.tiles(source.grid)) - set(read), key=distance)
    for people in engine.map(people_in_tile, others):
        evidence = evidence.plus(GapEvidence(people=people, missed=people))
        if evidence.missed > _MOST_MISSED * evidence.people:
            break
    return evidence


def people_by_zone(engine: Engine, source: PeopleMap, zoning: Zoning) -> np.ndarray:
    """Give each zone's people in a map of one band; NaN where the map says nothing of the zone."""
    people = survey(engine, source, Polygons.on(zoning, source.homes)).people[:, 0]
    known = ~np.isnan(people)
    sums = np.bincount(zoning.labels[known], people[known], len(zoning))
    known_polygons = np.bincount(zoning.labels[known], minlength=len(zoning))
    return np.where(known_polygons > 0, sums, np.nan)
