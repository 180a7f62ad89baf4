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
from dwellgrid.zonal.overlay import ROUNDING, Pieces, TileOverlay, rim_strips
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.coverage import Coverage

# A piece of up to this share of a cell is a sliver, as rounded coordinates leave along a border.
SLIVER = 0.01


class Gaps(IntEnum):
    """Which gaps hold nobody, so that the polygons around them get all of the part's people.

    A gap next to an inhabited cell that no polygon touches is always inhabited itself.

    Attributes
    ----------
    NONE
        Every gap is inhabited.
    COAST
        Those between a polygon's hinterland and nodata hold nobody, as the nodata is the sea.
    ALL
        The polygons tile the map. Ground under two is then a sliver, whose people they share.
    """

    NONE = 0
    COAST = 1
    ALL = 2


class Surroundings(NamedTuple):
    """What lies around the cell of each part. Each field has one boolean for each part.

    They hold only for parts that have a gap, and `backed` only for those that are `coastal`.

    Attributes
    ----------
    enclosed : numpy.ndarray
        No inhabited cell beside it lies outside the polygons.
    coastal : numpy.ndarray
        It borders on nodata within the raster, and no homes say where the land is.
    backed : numpy.ndarray
        The polygons cover the whole of a known cell beside it.
    open_ended : numpy.ndarray
        The raster ends there, and its gap lies between no two polygons.
    """

    enclosed: np.ndarray
    coastal: np.ndarray
    backed: np.ndarray
    open_ended: np.ndarray


@dataclass(frozen=True)
class Division:
    """A tile's people under some polygons.

    Attributes
    ----------
    source : PeopleMap
        The map that is divided.
    overlay : TileOverlay
        The polygons that it is divided among, laid over the tile.
    people : numpy.ndarray
        The people by (map's band, row, column), with zero for nodata.
    known : numpy.ndarray
        The same shape, and False on nodata.
    cut : numpy.ndarray
        Marks the cells that must be divided into parts: those that the polygons cover more or less
        than once, and those that homes share.
    parts : Entries
        The parts of the cut cells.
    part_people : numpy.ndarray
        The people by (map's band, part).
    pieces : Pieces
        The ground that the polygons have of those parts.
    """

    source: PeopleMap
    overlay: TileOverlay
    people: np.ndarray
    known: np.ndarray
    cut: np.ndarray
    parts: Entries
    part_people: np.ndarray
    pieces: Pieces

    @classmethod
    def of(
        cls, source: PeopleMap, polygons: Polygons, tile: Tile, *, cut_outside: bool = False
    ) -> Self:
        """Read a tile of a map, and lay the polygons over it.

        Parameters
        ----------
        source : PeopleMap
            The map to read.
        polygons : Polygons
            The polygons, on the map's grid.
        tile : Tile
            The cells to divide.
        cut_outside : bool
            Whether cells that no polygon touches are divided into their parts too.

        Returns
        -------
        Division
            The tile's people, parts and pieces.
        """
        return cls.under(source, TileOverlay(polygons, tile, cut_outside=cut_outside))

    @classmethod
    def under(cls, source: PeopleMap, overlay: TileOverlay) -> Self:
        """Read a tile of a map, over which the polygons are already laid.

        Parameters
        ----------
        source : PeopleMap
            The map to read.
        overlay : TileOverlay
            The polygons on that tile, matched to the map's homes.

        Returns
        -------
        Division
            The tile's people, parts and pieces.
        """
        people = np.stack([band.read(overlay.tile) for band in source.bands])
        known = ~np.isnan(people)
        people[~known] = 0
        cut, parts, pieces = overlay.cutting(known.any(axis=0))
        part_people = people.reshape(len(people), -1)[:, parts.cell].astype(np.float64)
        if source.homes is not None:
            part_people *= source.homes.fractions(parts)
        return cls(source, overlay, people, known, cut, parts, part_people, pieces)

    @property
    def polygons(self) -> Polygons:
        """The polygons that the people are divided among."""
        return self.overlay.polygons

    @property
    def coverage(self) -> Coverage:
        """The polygons' shares of the tile's cells."""
        return self.overlay.coverage

    @property
    def covered(self) -> np.ndarray:
        """The sum of the polygons' shares of each cell."""
        return self.overlay.covered

    @cached_property
    def taken(self) -> np.ndarray:
        """The share of each part's ground that the polygons have. Overlaps can take it past 1."""
        area = np.bincount(self.pieces.part, self.pieces.area, len(self.parts.cell))
        taken = area / self.parts.share
        return np.where(np.abs(taken - 1) < ROUNDING, 1, taken)

    @cached_property
    def surroundings(self) -> Surroundings:
        """What lies around each part."""
        part_count = len(self.parts.cell)
        found = Surroundings(*np.zeros((len(Surroundings._fields), part_count), bool))
        has_gap = (self.taken > 0) & (self.taken < 1)
        if not has_gap.any():
            return found

        padded = self.coverage.tile.padded(1)
        around = _neighbourhoods(self.parts.cell[has_gap], self.coverage.tile)
        covered = self.overlay.covered_around(around)
        on_raster = np.zeros(padded.shape, bool)
        on_raster[(padded & self.source.grid.whole).within(padded)] = True
        on_raster = on_raster.take(around)
        # Homes show the coast, so with them only the cells that no polygon touches matter.
        matters = on_raster & ((covered == 0) | (self.source.homes is None))
        inhabited, nodata = (marks.take(around) for marks in self._with_rim(around[matters]))

        between_polygons = np.bincount(self.pieces.part, minlength=part_count)[has_gap] > 1
        found.enclosed[has_gap] = ~(inhabited & (covered == 0)).any(axis=0)
        if self.source.homes is None:
            found.coastal[has_gap] = (nodata & on_raster).any(axis=0)
        found.backed[has_gap] = (~nodata & (covered > 1 - ROUNDING)).any(axis=0)
        found.open_ended[has_gap] = ~on_raster.all(axis=0) & ~between_polygons
        return found

    def _with_rim(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark the inhabited cells, and those with no data, on the tile padded by one cell.

        The rim lies in other blocks of the file, so only the stretch of each side that holds some
        `wanted` flat cells is read. The rest of it is given as nodata.
        """
        padded = self.coverage.tile.padded(1)
        inhabited = np.pad(self.people.any(axis=0), 1)
        nodata = np.pad(~self.known.any(axis=0), 1, constant_values=True)
        for strip in rim_strips(padded, wanted):
            values = np.stack([band.read(strip) for band in self.source.bands])
            inhabited[strip.within(padded)] = np.nan_to_num(values).any(axis=0)
            nodata[strip.within(padded)] = np.isnan(values).all(axis=0)
        return inhabited, nodata

    def gains(self, gaps: Gaps) -> np.ndarray:
        """Find the factors that close gaps and share out slivers.

        Parameters
        ----------
        gaps : Gaps
            Which gaps hold nobody.

        Returns
        -------
        numpy.ndarray
            For each part, what the polygons' shares of it are multiplied by.
        """
        taken = self.taken
        gains = np.ones(len(taken))
        if gaps == Gaps.NONE:
            return gains
        around = self.surroundings
        closed = around.enclosed & (taken > 0) & (taken < 1)
        if gaps == Gaps.COAST:
            closed &= around.coastal & around.backed & ~around.open_ended
        else:
            closed |= taken > 1
        gains[closed] = 1 / taken[closed]
        if gaps == Gaps.ALL:
            # A part's own zone has all its people, so a sliver of another polygon there has none.
            gains[self.pieces.part[self.pieces.own]] = 0
        return gains

    def piece_shares(self, gaps: Gaps) -> np.ndarray:
        """Divide each part's people among its pieces.

        Parameters
        ----------
        gaps : Gaps
            Which gaps hold nobody.

        Returns
        -------
        numpy.ndarray
            The share of its part's people that each piece gets.
        """
        part = self.pieces.part
        shares = self.pieces.area / self.parts.share[part] * self.gains(gaps)[part]
        return np.where(self.pieces.own, 1, shares)

    def sums(self) -> np.ndarray:
        """Give the people of the coverage's polygons by (choice of `Gaps`, polygon, map's band)."""
        polygon_count = len(self.coverage.zones)
        piece_row = np.searchsorted(self.coverage.zones, self.pieces.polygon)
        piece_shares = [self.piece_shares(gaps) for gaps in Gaps]
        sums = np.empty((len(Gaps), polygon_count, len(self.people)))
        for band, people in enumerate(self.people):
            in_whole_cells = self.coverage.aggregate(np.where(self.cut, np.float32(0), people))
            part_people = self.part_people[band, self.pieces.part]
            for gaps, shares in zip(Gaps, piece_shares, strict=True):
                in_pieces = np.bincount(piece_row, part_people * shares, polygon_count)
                sums[gaps, :, band] = in_whole_cells + in_pieces
        return sums

    def known_areas(self) -> np.ndarray:
        """Measure the ground on which each polygon's people are known.

        Returns
        -------
        numpy.ndarray
            Areas in cells, by (with or without slivers, polygon, map's band).
        """
        polygon_count = len(self.coverage.zones)
        piece_row = np.searchsorted(self.coverage.zones, self.pieces.polygon)
        piece_cells = self.parts.cell[self.pieces.part]
        areas = np.empty((2, polygon_count, len(self.known)))
        for band, known in enumerate(self.known):
            in_whole_cells = self.coverage.aggregate((known & ~self.cut).astype(np.float32))
            piece_areas = self.pieces.area * known.take(piece_cells)
            solid_areas = np.where(piece_areas > SLIVER, piece_areas, 0)
            areas[0, :, band] = in_whole_cells + np.bincount(piece_row, piece_areas, polygon_count)
            areas[1, :, band] = in_whole_cells + np.bincount(piece_row, solid_areas, polygon_count)
        return areas


def _neighbourhoods(cells: np.ndarray, tile: Tile) -> np.ndarray:
    """Give the nine cells at and around each of a tile's `cells`, by (neighbour, cell).

    They are flat indices in the tile padded by one cell.
    """
    padded_width = tile.padded(1).width
    rows, cols = np.divmod(cells, tile.width)
    offsets = np.array([0, 1, 2])
    steps = offsets[:, None] * padded_width + offsets
    return rows * padded_width + cols + steps.reshape(-1, 1)
