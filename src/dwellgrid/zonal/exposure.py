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
    """The people of a map in each zone, under each code of another raster.

    Attributes
    ----------
    source : PeopleMap
        The map that was summed.
    banding : Banding or None
        The raster that splits the sums. With none, everyone has the code `NO_DATA`.
    survey : Survey
        The sums before they are split, and how the zones lie on the map.
    people : numpy.ndarray
        By (row, code, map's band). The rows are the zones, then all that lies outside them.
    twice : numpy.ndarray or None
        If zones overlap, those whom they count more than once, by (code, map's band).
    codes : list of float
        The codes in rising order, of which the last is `NO_DATA`.
    """

    source: PeopleMap
    banding: Banding | None
    survey: Survey
    people: np.ndarray
    twice: np.ndarray | None
    codes: list[float]

    @classmethod
    def of(cls, engine: Engine, source: PeopleMap, zoning: Zoning, banding: Banding | None) -> Self:
        """Sum the whole of a map, inside some zones and outside them.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        source : PeopleMap
            The map to sum.
        zoning : Zoning
            The zones on the map's grid. They may overlap, and there may be none.
        banding : Banding or None
            Another raster, whose codes split the sums.

        Returns
        -------
        Exposure
            The sums.
        """
        polygons = Polygons.on(zoning, source.homes)
        surveyed = survey(engine, source, polygons, everywhere=True)
        gaps = surveyed.gaps
        sums = _sums_by_code(engine, source, polygons, banding, gaps, surveyed)
        # A band is listed even if nobody lives in it, while a class must be met.
        band_codes = [] if banding is None or banding.edges is None else banding.codes
        codes = sorted({*sums, *band_codes, NO_DATA})
        people = _stacked(sums, codes, len(polygons), source)
        if not _counts_anyone_twice(engine, polygons, gaps):
            return cls(source, banding, surveyed, people, None, codes)

        union = shapely.disjoint_subset_union_all(repair(polygons.zoning.shapes))
        united = Polygons.on(Zoning.of_cells(np.array([union]), source.grid), source.homes)
        united_sums = _sums_by_code(engine, source, united, banding, gaps)
        once, outside = _stacked(united_sums, codes, 1, source)
        people[-1] = outside
        twice = people[:-1].sum(axis=0) - once
        return cls(source, banding, surveyed, people, twice, codes)

    def of_others(self, engine: Engine, zoning: Zoning) -> np.ndarray:
        """Sum other zones, with the same gaps and codes.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        zoning : Zoning
            The other zones, on the map's grid.

        Returns
        -------
        numpy.ndarray
            The people by (zone, code, map's band).
        """
        polygons = Polygons.on(zoning, self.source.homes)
        sums = _sums_by_code(engine, self.source, polygons, self.banding, self.survey.gaps)
        return _stacked(sums, self.codes, len(polygons), self.source)[:-1]


def _counts_anyone_twice(engine: Engine, polygons: Polygons, gaps: Gaps) -> bool:
    """Whether the polygons overlap. Those that tile the map share their slivers instead."""
    if gaps == Gaps.ALL or polygons.all_homes or len(polygons) < 2:
        return False
    overlaps = engine.map(polygons.overlap_in, polygons.zoning.tiles(engine))
    return any(area > _TOUCHING for area in overlaps)


def _sums_by_code(
    engine: Engine,
    source: PeopleMap,
    polygons: Polygons,
    banding: Banding | None,
    gaps: Gaps,
    surveyed: Survey | None = None,
) -> dict[float, np.ndarray]:
    """Give each code's people by (polygon or outside, map's band), reusing any survey of them."""
    if banding is not None:
        return banded_sums(engine, source, polygons, gaps, banding)
    if surveyed is None:
        surveyed = survey(engine, source, polygons, everywhere=True)
    inside = surveyed.sums[gaps]
    outside = surveyed.total - inside.sum(axis=0)
    outside[np.abs(outside) <= _REMAINDER * np.abs(surveyed.total)] = 0
    return {NO_DATA: np.vstack([inside, outside])}


def _stacked(
    sums: dict[float, np.ndarray], codes: Sequence[float], zone_count: int, source: PeopleMap
) -> np.ndarray:
    """Lay the sums out by (row, code, map's band), with nobody under a code that they lack."""
    nobody = np.zeros((zone_count + 1, len(source.bands)))
    return np.stack([sums.get(code, nobody) for code in codes], axis=1)
