"""Split the people of polygons by the bands or classes of another raster.

Cells are divided into subcells of about a pixel, so that a polygon gets the bands of its own side
of a cell. The people that it has of each part of a cell are those that `Division` gives it.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries
from dwellgrid.tiles import TILE_SIZE, Engine, tiles_over
from dwellgrid.zonal.banding import Banding
from dwellgrid.zonal.division import ROUNDING, Division, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import cut_parts, parts_of, position_of
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.coverage import Coverage

# The most subcells along a cell's side. It is a chosen limit: the work grows with its square.
_MOST_SUBCELLS = 16
# The most pixels along a tile's side, which bounds the memory.
_MOST_PIXELS = 1500
# A pixel this much smaller than a cell is taken for the same size, as projections differ a little.
_ALMOST_ONE = 0.05


def banded_sums(
    engine: Engine, source: PeopleMap, polygons: Polygons, gaps: Gaps, banding: Banding
) -> dict[float, np.ndarray]:
    """Sum the people of each polygon under each code of another raster.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    source : PeopleMap
        The map to sum.
    polygons : Polygons
        The polygons, on the map's grid.
    gaps : Gaps
        Which gaps hold nobody, as a survey has judged.
    banding : Banding
        The raster whose codes split the sums.

    Returns
    -------
    dict of float to numpy.ndarray
        Each code's people by (polygon, map's band), with a last row for those outside them all.
    """
    pixels_a_side = source.grid.resolution_m / banding.pixels.grid.resolution_m
    subcells_a_side = 1
    if len(polygons) or source.homes:
        subcells_a_side = int(np.clip(math.ceil(pixels_a_side - _ALMOST_ONE), 1, _MOST_SUBCELLS))
    fine = polygons.subdivided(subcells_a_side)

    def tile_sums(tile: Tile) -> tuple[np.ndarray, dict[float, np.ndarray]]:
        division = Division.of(source, polygons, tile, cut_outside=True)
        if not division.people.any():
            return np.empty(0, np.int64), {}
        subcells = _Subcells.of(division, fine, subcells_a_side, gaps)
        shares = banding.shares(fine.zoning.grid, subcells.coverage.tile)
        rows = np.append(subcells.coverage.zones, len(polygons))
        return rows, {code: subcells.people_under(share) for code, share in shares.items()}

    shape = (len(polygons) + 1, len(source.bands))
    sums: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(shape))
    tile_side = min(TILE_SIZE // subcells_a_side, int(_MOST_PIXELS / pixels_a_side))
    tiles = tiles_over(source.grid, max(tile_side, 1))
    for rows, by_code in engine.map(tile_sums, tiles, "Banding"):
        for code, people in by_code.items():
            sums[code][rows] += people
    return sums


@dataclass(frozen=True)
class _Subcells:
    """A tile's people on subcells, inside each polygon and outside them all.

    Attributes
    ----------
    coverage : Coverage
        The polygons' shares of the subcells.
    inside : numpy.ndarray
        The people of cells that are not cut, by (map's band, row, column).
    outside : numpy.ndarray
        The people whom no polygon gets, with the same shape.
    piece_row, piece_subcell : numpy.ndarray
        The coverage's row, and the flat subcell, of each piece of a cut cell.
    piece_people : numpy.ndarray
        The people by (map's band, piece).
    """

    coverage: Coverage
    inside: np.ndarray
    outside: np.ndarray
    piece_row: np.ndarray
    piece_subcell: np.ndarray
    piece_people: np.ndarray

    @classmethod
    def of(cls, division: Division, fine: Polygons, times: int, gaps: Gaps) -> Self:
        """Spread a division over cells that are `times` smaller a side, on which `fine` lies."""
        fine_tile = Tile(*(times * each for each in division.coverage.tile))
        coverage = fine.zoning.coverage(fine_tile)

        uncut = np.where(division.cut, 0, division.people.astype(np.float64)) / times**2
        inside = _on_subcells(uncut, times)
        outside = _on_subcells(uncut * (division.covered == 0), times)

        cut = _on_subcells(division.cut, times)
        homes = None if fine.homes is None else fine.homes.coverage(fine_tile)
        subparts = parts_of(homes, cut)
        pieces = cut_parts(fine, coverage, subparts, cut)

        # The sea in a coastal cell has no part, and so is given an extra, last one with nobody.
        part = _parent_parts(division, subparts, times)
        part[part < 0] = len(division.parts.cell)
        part_people = np.pad(division.part_people, ((0, 0), (0, 1)))
        part_area = np.append(division.parts.share, 1) * times**2
        gains = np.append(division.gains(gaps), 0)

        piece_part = part[pieces.part]
        piece_gains = np.where(pieces.own, 1, gains[piece_part])
        piece_shares = pieces.area / part_area[piece_part] * piece_gains

        # Those whom the polygons leave live on the bare ground of their part.
        left = 1 - np.bincount(division.pieces.part, division.piece_shares(gaps), len(part_area))
        left[np.abs(left) < ROUNDING] = 0
        bare = subparts.share - np.bincount(pieces.part, pieces.area, len(part))
        bare = np.maximum(bare, ROUNDING * subparts.share)
        bare_shares = bare / np.bincount(part, bare)[part]
        for band_outside, people in zip(outside, part_people, strict=True):
            on_bare_ground = people[part] * left[part] * bare_shares
            np.add.at(band_outside.reshape(-1), subparts.cell, on_bare_ground)

        return cls(
            coverage=coverage,
            inside=inside,
            outside=outside,
            piece_row=np.searchsorted(coverage.zones, pieces.polygon),
            piece_subcell=subparts.cell[pieces.part],
            piece_people=part_people[:, piece_part] * piece_shares,
        )

    def people_under(self, share: np.ndarray) -> np.ndarray:
        """Sum the people on a share of each subcell, by (polygon or outside, map's band)."""
        polygon_count = len(self.coverage.zones)
        piece_share = share.take(self.piece_subcell)
        sums = np.empty((polygon_count + 1, len(self.inside)))
        for band, inside in enumerate(self.inside):
            piece_people = self.piece_people[band] * piece_share
            in_pieces = np.bincount(self.piece_row, piece_people, polygon_count)
            sums[:-1, band] = self.coverage.aggregate(inside * share) + in_pieces
            sums[-1, band] = (self.outside[band] * share).sum()
        return sums


def _on_subcells(cells: np.ndarray, times: int) -> np.ndarray:
    """Repeat each cell's value over its subcells."""
    return cells.repeat(times, axis=-2).repeat(times, axis=-1)


def _parent_parts(division: Division, subparts: Entries, times: int) -> np.ndarray:
    """Find the part of a whole cell that each part of a subcell lies in; -1 where there is none."""
    width = division.coverage.tile.width
    rows, cols = np.divmod(subparts.cell, times * width)
    cell = rows // times * width + cols // times
    return position_of(division.parts, cell, subparts.polygon)
