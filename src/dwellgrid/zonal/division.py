"""Divide one tile's people among polygons.

A polygon gets the people of each part of a cell by its share of that part's ground. A *gap* is
ground of a part that the polygons leave bare. Its people lie outside them, unless the polygons show
that it is only water or a sliver: see `Gaps`.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import Pieces, cut_parts, parts_of
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.coverage import Coverage

# Shares that differ by less than this are equal. It is far above the rounding error of coverage.
ROUNDING = 1e-9
# A piece of up to this share of a cell is a sliver, as rounded coordinates leave along a border.
SLIVER = 0.01


class Gaps(IntEnum):
    """Which gaps hold nobody, so that the polygons around them get all of the part's people.

    A gap next to an inhabited cell that no polygon touches is always inhabited itself.
    """

    NONE = 0
    COAST = 1  # Those between a polygon's hinterland and nodata, which is then the sea.
    ALL = (
        2  # The polygons tile the map. Ground under two is then a sliver, whose people they share.
    )


class Surroundings(NamedTuple):
    """What lies around the cell of each part."""

    enclosed: np.ndarray  # No inhabited cell beside it lies outside the polygons.
    coastal: (
        np.ndarray
    )  # It borders on nodata within the raster, and no homes say where the land is.
    backed: np.ndarray  # The polygons cover the whole of a known cell beside it.
    open_ended: np.ndarray  # The raster ends there, and its gap lies between no two polygons.


@dataclass(frozen=True)
class Division:
    """A tile's people under some polygons. Only its *cut* cells need to be divided into parts."""

    source: PeopleMap
    polygons: Polygons
    coverage: Coverage
    people: np.ndarray  # (map's band, row, column), with zero for nodata.
    known: np.ndarray  # The same shape: False on nodata.
    covered: np.ndarray  # The sum of the polygons' shares of each cell.
    cut: np.ndarray
    parts: Entries
    part_people: np.ndarray  # (map's band, part)
    pieces: Pieces

    @classmethod
    def of(
        cls, source: PeopleMap, polygons: Polygons, tile: Tile, cut_outside: bool = False
    ) -> Self:
        """With `cut_outside`, cells that no polygon touches are divided into their parts too."""
        people = np.stack([band.read(tile) for band in source.bands])
        known = ~np.isnan(people)
        people[~known] = 0
        coverage = polygons.zoning.coverage(tile)
        covered = coverage.spread()
        touched = covered > 0
        cut = touched & (np.abs(covered - 1) > ROUNDING)
        homes = None
        if polygons.homes is not None:
            homes = coverage if polygons.homes is polygons.zoning else polygons.homes.coverage(tile)
            cut |= homes.shared_cells() & (touched | cut_outside)
        cut &= known.any(axis=0)

        parts = parts_of(homes, cut)
        part_people = people.reshape(len(people), -1)[:, parts.cell].astype(np.float64)
        if source.homes is not None:
            part_people *= source.homes.fractions(parts)
        pieces = cut_parts(polygons, coverage, parts, cut)
        return cls(
            source, polygons, coverage, people, known, covered, cut, parts, part_people, pieces
        )

    @cached_property
    def taken(self) -> np.ndarray:
        """The share of each part's ground that the polygons have, which overlaps can take past 1."""
        area = np.bincount(self.pieces.part, self.pieces.area, len(self.parts.cell))
        taken = area / self.parts.share
        return np.where(np.abs(taken - 1) < ROUNDING, 1, taken)

    @cached_property
    def surroundings(self) -> Surroundings:
        """They matter only for gaps, so the cells beyond the tile are read only if it has any."""
        tile = self.coverage.tile
        nowhere = np.zeros(len(self.parts.cell), bool)
        if not ((self.taken > 0) & (self.taken < 1)).any():
            return Surroundings(nowhere, nowhere, nowhere, nowhere)
        rimmed = tile.padded(1)
        rows, cols = np.divmod(self.parts.cell, tile.width)
        steps = (np.arange(3)[:, None] * rimmed.width + np.arange(3)).reshape(-1, 1)
        around = rows * rimmed.width + cols + steps
        values = np.stack([band.read(rimmed).take(around) for band in self.source.bands])
        on_raster = np.zeros(rimmed.shape, bool)
        on_raster[(rimmed & self.source.grid.whole).within(rimmed)] = True
        on_raster = on_raster.take(around)

        inhabited = (np.nan_to_num(values) != 0).any(axis=0)
        covered = self.polygons.zoning.coverage(rimmed).spread().take(around)
        enclosed = ~(inhabited & (covered == 0)).any(axis=0)
        nodata = np.isnan(values).all(axis=0)
        backed = (~nodata & (covered > 1 - ROUNDING)).any(axis=0)
        coastal = nowhere
        if self.source.homes is None:
            coastal = (nodata & on_raster).any(axis=0)
        between_polygons = np.bincount(self.pieces.part, minlength=len(nowhere)) > 1
        open_ended = ~on_raster.all(axis=0) & ~between_polygons
        return Surroundings(enclosed, coastal, backed, open_ended)

    def gains(self, gaps: Gaps) -> np.ndarray:
        """What the polygons' shares of each part are multiplied by, to close gaps and share slivers."""
        taken = self.taken
        gains = np.ones(len(taken))
        if gaps == Gaps.NONE:
            return gains
        enclosed, coastal, backed, open_ended = self.surroundings
        closed = enclosed & (taken > 0) & (taken < 1)
        if gaps == Gaps.COAST:
            closed &= coastal & backed & ~open_ended
        else:
            closed |= taken > 1
        gains[closed] = 1 / taken[closed]
        if gaps == Gaps.ALL:
            # A part's own zone has all its people, so a sliver of another polygon there has none.
            gains[self.pieces.part[self.pieces.own]] = 0
        return gains

    def piece_shares(self, gaps: Gaps) -> np.ndarray:
        """The share of its part's people that each piece gets."""
        part = self.pieces.part
        shares = self.pieces.area / self.parts.share[part] * self.gains(gaps)[part]
        return np.where(self.pieces.own, 1, shares)

    def sums(self) -> np.ndarray:
        """Give the people of the coverage's polygons by (choice of `Gaps`, polygon, map's band)."""
        polygons = len(self.coverage.zones)
        row = np.searchsorted(self.coverage.zones, self.pieces.polygon)
        piece_shares = [self.piece_shares(gaps) for gaps in Gaps]
        sums = np.empty((len(Gaps), polygons, len(self.people)))
        for band, people in enumerate(self.people):
            in_whole_cells = self.coverage.aggregate(np.where(self.cut, np.float32(0), people))
            part_people = self.part_people[band, self.pieces.part]
            for gaps, shares in zip(Gaps, piece_shares, strict=True):
                sums[gaps, :, band] = in_whole_cells + np.bincount(
                    row, part_people * shares, polygons
                )
        return sums

    def known_areas(self) -> np.ndarray:
        """Give the ground, in cells, on which each polygon's people are known, with and without its slivers.

        It is by (with or without, polygon, map's band).
        """
        polygons = len(self.coverage.zones)
        row = np.searchsorted(self.coverage.zones, self.pieces.polygon)
        piece_cells = self.parts.cell[self.pieces.part]
        areas = np.empty((2, polygons, len(self.known)))
        for band, known in enumerate(self.known):
            in_whole_cells = self.coverage.aggregate((known & ~self.cut).astype(np.float32))
            piece_areas = self.pieces.area * known.take(piece_cells)
            areas[0, :, band] = in_whole_cells + np.bincount(row, piece_areas, polygons)
            areas[1, :, band] = in_whole_cells + np.bincount(
                row, piece_areas * (piece_areas > SLIVER), polygons
            )
        return areas
