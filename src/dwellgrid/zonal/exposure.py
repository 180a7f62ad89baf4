"""The people of a finished map in any polygons and bands, in rows that add up to the whole map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from dwellgrid.read.shapes import repair
from dwellgrid.tiles import Engine
from dwellgrid.zonal.banded import banded_sums
from dwellgrid.zonal.banding import NO_DATA, Banding
from dwellgrid.zonal.division import ROUNDING, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.survey import Survey, survey
from dwellgrid.zones.zoning import Zoning

# A remainder under this share of the map is what float64 leaves of a sum, and not people.
_REMAINDER = 1e-9
# Polygons that share less ground than this, in cells, only touch.
_TOUCHING = 1000 * ROUNDING


@dataclass(frozen=True)
class Exposure:
    """People as (row, code, map's band). The rows are the zones, then all that lies outside them."""

    source: PeopleMap
    banding: Banding | None
    survey: Survey
    people: np.ndarray
    twice: (
        np.ndarray | None
    )  # Those whom overlapping zones count more than once, as (code, map's band).
    codes: list[float]

    @classmethod
    def of(cls, engine: Engine, source: PeopleMap, zoning: Zoning, banding: Banding | None) -> Self:
        polygons = Polygons.on(zoning, source.homes)
        found = survey(engine, source, polygons, everywhere=True)
        sums = _sums(engine, source, polygons, banding, found.gaps, found)
        bands = [] if banding is None or banding.edges is None else banding.codes
        codes = sorted({*sums, *bands, NO_DATA})
        people = _stacked(sums, codes, len(polygons), source)
        if not _overlap(engine, polygons, found.gaps):
            return cls(source, banding, found, people, None, codes)

        union = shapely.disjoint_subset_union_all(repair(polygons.zoning.shapes))
        united = Polygons.on(Zoning.of_cells(np.array([union]), source.grid), source.homes)
        once, outside = _stacked(
            _sums(engine, source, united, banding, found.gaps), codes, 1, source
        )
        people[-1] = outside
        return cls(source, banding, found, people, people[:-1].sum(axis=0) - once, codes)

    def of_others(self, engine: Engine, zoning: Zoning) -> np.ndarray:
        """Sum other zones, with the same gaps and codes, as (zone, code, map's band)."""
        polygons = Polygons.on(zoning, self.source.homes)
        sums = _sums(engine, self.source, polygons, self.banding, self.survey.gaps)
        return _stacked(sums, self.codes, len(polygons), self.source)[:-1]


def _overlap(engine: Engine, polygons: Polygons, gaps: Gaps) -> bool:
    """Whether the polygons count anyone twice. Those that tile the map share their slivers instead."""
    if gaps == Gaps.ALL or polygons.all_homes or len(polygons) < 2:
        return False
    return any(
        area > _TOUCHING for area in engine.map(polygons.overlap_in, polygons.zoning.tiles(engine))
    )


def _sums(
    engine: Engine,
    source: PeopleMap,
    polygons: Polygons,
    banding: Banding | None,
    gaps: Gaps,
    found: Survey | None = None,
) -> dict[float, np.ndarray]:
    if banding is not None:
        return banded_sums(engine, source, polygons, gaps, banding)
    found = found or survey(engine, source, polygons, everywhere=True)
    outside = found.total - found.sums[gaps].sum(axis=0)
    outside[np.abs(outside) <= _REMAINDER * np.abs(found.total)] = 0
    return {NO_DATA: np.vstack([found.sums[gaps], outside])}


def _stacked(
    sums: dict[float, np.ndarray], codes: Sequence[float], zones: int, source: PeopleMap
) -> np.ndarray:
    nobody = np.zeros((zones + 1, len(source.bands)))
    return np.stack([sums.get(code, nobody) for code in codes], axis=1)
