"""Judge, from how some polygons lie on a map, whether their gaps hold anyone.

The thresholds are empirical. docs/totals.md states the rule as users see it.
"""

from typing import NamedTuple, Self

import numpy as np

from dwellgrid.zonal.division import Division, Gaps
from dwellgrid.zonal.polygons import Polygons

# Polygons tile a map if they miss no more than this share of its people: a few islands, say.
_MOST_MISSED = 0.001
# Their overlaps and inland gaps may each hold this share, as those of real boundary files do.
_MOST_IN_SLIVERS = 0.05
# Where the map's homes are known, a gap is on land for certain, so only true slivers are closed.
_MOST_ON_KNOWN_LAND = 0.005
# Polygons with more of their area on nodata do not follow the map's coast.
_MOST_AT_SEA = 0.02
# Polygons that leave more of their cells' people in coastal gaps are plots near a coast, and not a
# drawing of it.
_MOST_IN_COASTAL_GAPS = 1 / 3


class GapEvidence(NamedTuple):
    """How polygons lie on a map. People are counted without their sign, over all the bands.

    Attributes
    ----------
    people : float
        Everyone in the tiles that have been read.
    missed : float
        Those in cells, or parts of cells, that no polygon touches.
    in_overlaps : float
        Those whom polygons would count again, on ground that they share.
    in_inland_gaps : float
        Those in enclosed gaps that are neither coastal nor at the raster's edge.
    in_coastal_gaps : float
        Those in enclosed gaps beside nodata.
    in_edge_gaps : float
        Those in enclosed gaps where the raster ends, with no nodata to show a coast.
    area : float
        The polygons' area on the raster, in cells.
    area_on_nodata : float
        How much of that lies on nodata.
    """

    people: float = 0.0
    missed: float = 0.0
    in_overlaps: float = 0.0
    in_inland_gaps: float = 0.0
    in_coastal_gaps: float = 0.0
    in_edge_gaps: float = 0.0
    area: float = 0.0
    area_on_nodata: float = 0.0

    @classmethod
    def of(cls, division: Division) -> Self:
        """Gather the evidence in one tile.

        Parameters
        ----------
        division : Division
            The tile's people under the polygons.

        Returns
        -------
        GapEvidence
            That tile's share of the evidence.
        """
        people = np.abs(division.people).sum(axis=0)
        part_people = np.abs(division.part_people).sum(axis=0)
        taken = division.taken
        enclosed, coastal, _, open_ended = division.surroundings
        has_enclosed_gap = enclosed & (taken > 0)
        in_gaps = np.where(has_enclosed_gap, part_people * (1 - taken).clip(0), 0)
        in_missed_cells = people[division.covered == 0].sum(dtype=float)
        in_missed_parts = part_people[taken == 0].sum()
        return cls(
            people=people.sum(dtype=float),
            missed=in_missed_cells + in_missed_parts,
            in_overlaps=part_people @ (taken - 1).clip(0),
            in_inland_gaps=in_gaps[~coastal & ~open_ended].sum(),
            in_coastal_gaps=in_gaps[coastal].sum(),
            in_edge_gaps=in_gaps[open_ended & ~coastal].sum(),
            area=division.covered.sum(),
            area_on_nodata=division.covered[~division.known.any(axis=0)].sum(),
        )

    @property
    def many_missed(self) -> bool:
        """Whether the polygons miss too many people to tile the map."""
        return self.missed > _MOST_MISSED * self.people

    def plus(self, other: "GapEvidence") -> "GapEvidence":
        """Add the evidence of other tiles.

        Parameters
        ----------
        other : GapEvidence
            The evidence of tiles that this has not counted.

        Returns
        -------
        GapEvidence
            The sum of each field.

        Examples
        --------
        >>> GapEvidence(people=90.0).plus(GapEvidence(people=10.0, missed=10.0)).many_missed
        True
        """
        return GapEvidence(*np.add(self, other).tolist())

    def gaps(self, polygons: Polygons) -> Gaps:
        """Judge which gaps hold nobody.

        Parameters
        ----------
        polygons : Polygons
            The polygons that this is the evidence on.

        Returns
        -------
        Gaps
            The choice that suits them.
        """
        few_missed = self.missed <= _MOST_MISSED * self.people
        few_overlaps = self.in_overlaps <= _MOST_IN_SLIVERS * self.people
        # A raster may have been cropped to the polygons, so its edge alone is never a coast.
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
        fits_closely = few_missed and few_overlaps and few_gaps and few_at_sea
        if fits_closely and (ends_at_coast or fills_raster):
            return Gaps.ALL
        return Gaps.COAST if follows_coast else Gaps.NONE
