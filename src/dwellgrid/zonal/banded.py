"""Split the people of polygons by the bands or classes of another raster.

Cells are divided into subcells of about a pixel, so that a polygon gets the bands of its own side of
a cell. The people that it has of each part of a cell are those that `Division` gives it.
"""

import math
from collections import defaultdict

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.tiles import TILE_SIZE, Engine, tiles_over
from dwellgrid.zonal.banding import Banding
from dwellgrid.zonal.division import ROUNDING, Division, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import cut_parts, parts_of, position_of
from dwellgrid.zonal.polygons import Polygons

_MOST_SUBCELLS = 16  # Along a cell's side.
_MOST_PIXELS = 1500  # Along a tile's side, which bounds the memory.
# A pixel this much smaller than a cell is taken for the same size, as projections differ a little.
_ALMOST_ONE = 0.05


def banded_sums(
    engine: Engine, source: PeopleMap, polygons: Polygons, gaps: Gaps, banding: Banding
) -> dict[float, np.ndarray]:
    """Give each code's people as (polygon, map's band), with a last row for those outside the polygons."""
    pixels_a_side = source.grid.resolution_m / banding.pixels.grid.resolution_m
    times = 1
    if len(polygons) or source.homes:
        times = int(np.clip(math.ceil(pixels_a_side - _ALMOST_ONE), 1, _MOST_SUBCELLS))
    fine = polygons.subdivided(times)

    def tile_sums(tile: Tile) -> tuple[np.ndarray, dict[float, np.ndarray]]:
        division = Division.of(source, polygons, tile, cut_outside=True)
        if not division.people.any():
            return np.empty(0, np.int64), {}
        subcells = _Subcells(division, fine, times, gaps)
        shares = banding.shares(fine.zoning.grid, subcells.coverage.tile)
        rows = np.append(subcells.coverage.zones, len(polygons))
        return rows, {code: subcells.people_under(share) for code, share in shares.items()}

    shape = (len(polygons) + 1, len(source.bands))
    sums: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(shape))
    side = max(min(TILE_SIZE // times, int(_MOST_PIXELS / pixels_a_side)), 1)
    for rows, found in engine.map(tile_sums, tiles_over(source.grid, side), "Banding"):
        for code, people in found.items():
            sums[code][rows] += people
    return sums


class _Subcells:
    """A tile's people, inside each polygon and outside them all, on cells `times` smaller a side."""

    def __init__(self, division: Division, fine: Polygons, times: int, gaps: Gaps) -> None:
        tile = division.coverage.tile
        fine_tile = Tile(*(times * each for each in tile))
        self.coverage = fine.zoning.coverage(fine_tile)

        def on_subcells(cells: np.ndarray) -> np.ndarray:
            return cells.repeat(times, axis=-2).repeat(times, axis=-1)

        uncut = np.where(division.cut, 0, division.people.astype(np.float64)) / times**2
        self.inside = on_subcells(uncut)
        self.outside = on_subcells(uncut * (division.covered == 0))

        cut = on_subcells(division.cut)
        homes = None if fine.homes is None else fine.homes.coverage(fine_tile)
        subparts = parts_of(homes, cut)
        pieces = cut_parts(fine, self.coverage, subparts, cut)
        rows, cols = np.divmod(subparts.cell, fine_tile.width)
        cell = rows // times * tile.width + cols // times
        # The sea in a coastal cell has no part, and so takes the position of a last one with nobody.
        part = position_of(division.parts, cell, subparts.polygon)
        part[part < 0] = len(division.parts.cell)
        part_people = np.pad(division.part_people, ((0, 0), (0, 1)))
        ground = np.append(division.parts.share, 1) * times**2
        gains = np.append(division.gains(gaps), 0)

        piece_part = part[pieces.part]
        piece_shares = pieces.area / ground[piece_part] * np.where(pieces.own, 1, gains[piece_part])
        self.piece_row = np.searchsorted(self.coverage.zones, pieces.polygon)
        self.piece_subcell = subparts.cell[pieces.part]
        self.piece_people = part_people[:, piece_part] * piece_shares

        # Those whom the polygons leave live on the bare ground of their part.
        left = 1 - np.bincount(division.pieces.part, division.piece_shares(gaps), len(ground))
        left[np.abs(left) < ROUNDING] = 0
        bare = subparts.share - np.bincount(pieces.part, pieces.area, len(part))
        bare = np.maximum(bare, ROUNDING * subparts.share)
        bare_shares = bare / np.bincount(part, bare)[part]
        for outside, people in zip(self.outside, part_people, strict=True):
            np.add.at(outside.reshape(-1), subparts.cell, people[part] * left[part] * bare_shares)

    def people_under(self, share: np.ndarray) -> np.ndarray:
        """Sum the people on a share of each subcell, by (polygon or outside, map's band)."""
        polygons = len(self.coverage.zones)
        piece_share = share.take(self.piece_subcell)
        sums = np.empty((polygons + 1, len(self.inside)))
        for band, inside in enumerate(self.inside):
            in_pieces = np.bincount(self.piece_row, self.piece_people[band] * piece_share, polygons)
            sums[:-1, band] = self.coverage.aggregate(inside * share) + in_pieces
            sums[-1, band] = (self.outside[band] * share).sum()
        return sums
