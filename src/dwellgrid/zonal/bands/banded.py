"""Sum the people of polygons under weights, such as the share of their ground in each band.

Cut cells are divided into subcells, so that a polygon gets the weights of its own side of a cell.
The people that it has of each part of a cell are those that `Division` gives it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.subcells import subdivided
from dwellgrid.tiles import Engine, tiles_over
from dwellgrid.zonal.bands.weights import Patch, Scale, Weigher, Weights
from dwellgrid.zonal.division import Division, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.overlay import ROUNDING, TileOverlay, cut_parts, parts_of, position_of
from dwellgrid.zonal.polygons import Polygons

# People under each of a weigher's keys, by (polygon, map's band). A last row is for those outside.
SumsByKey = dict[Any, np.ndarray]


class Weighing(NamedTuple):
    """One map that is to be summed under weights.

    Attributes
    ----------
    source : PeopleMap
        The map.
    gaps : Gaps
        Which gaps hold nobody, as a survey has judged.
    weigher : Weigher
        Gives the weights. Maps that follow one another with the same one share its work.
    """

    source: PeopleMap
    gaps: Gaps
    weigher: Weigher


def weigh_maps(
    engine: Engine, polygons: Polygons, weighings: Sequence[Weighing]
) -> list[SumsByKey]:
    """Sum the people of each polygon under each key's weights, for several maps at once.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    polygons : Polygons
        The polygons, on the maps' grid.
    weighings : sequence of Weighing
        Maps whose homes are the same polygons.

    Returns
    -------
    list of dict
        For each map, each key's sums by (polygon, map's band), with a last row for those outside.
    """
    positions_by_scale = defaultdict(list)
    for position, weighing in enumerate(weighings):
        positions_by_scale[weighing.weigher.scale(polygons.zoning.grid)].append(position)
    sums: dict[int, SumsByKey] = {}
    for scale, positions in positions_by_scale.items():
        alike = [weighings[position] for position in positions]
        sums |= zip(positions, _one_pass(engine, polygons, alike, scale), strict=True)
    return [sums[position] for position in range(len(weighings))]


def _one_pass(
    engine: Engine, polygons: Polygons, weighings: Sequence[Weighing], scale: Scale
) -> list[SumsByKey]:
    fine = polygons.subdivided(scale.times)

    def tile_sums(tile: Tile) -> tuple[np.ndarray, list[SumsByKey]]:
        overlay = TileOverlay(polygons, tile, cut_outside=True, cut_borders=scale.times > 1)
        weighed = _WeighedTile(overlay, fine, scale.times)
        rows = np.append(overlay.coverage.zones, len(polygons))
        return rows, [weighed.sums(weighing) for weighing in weighings]

    sums: list[SumsByKey] = [{} for _ in weighings]
    tiles = tiles_over(polygons.zoning.grid, scale.tile_side)
    for rows, in_tile in engine.map(tile_sums, tiles, "Weighing"):
        for total, by_key in zip(sums, in_tile, strict=True):
            for key, people in by_key.items():
                if key not in total:
                    total[key] = np.zeros((len(polygons) + 1, people.shape[1]))
                total[key][rows] += people
    return sums


class _WeighedTile:
    """One tile, which keeps its latest weights and subcells for the next map.

    A *plot* is a piece of a cut cell, or the ground of a part that the polygons leave bare. The
    pieces come first, and then one bare plot for each part.
    """

    def __init__(self, overlay: TileOverlay, fine: Polygons, times: int) -> None:
        self._overlay = overlay
        self._fine = fine
        self._times = times
        self._weigher: Weigher | None = None
        self._known: np.ndarray = np.empty(0, bool)
        self._subplots: _Subplots | None = None
        self._cell_weights: dict[Any, np.ndarray] = {}
        self._plot_weights: dict[Any, np.ndarray] = {}

    def sums(self, weighing: Weighing) -> SumsByKey:
        """Sum one map by (polygon of the coverage or outside, map's band)."""
        division = Division.under(weighing.source, self._overlay)
        if not division.people.any():
            return {}
        self._weigh(division, weighing.weigher)
        coverage = division.coverage
        row_count = len(coverage.zones) + 1
        plot_row, plot_people = _people_of_plots(division, weighing.gaps)
        in_whole_cells = np.where(division.cut, np.float32(0), division.people)
        outside = division.covered == 0

        sums = {}
        for key, cell_weights in self._cell_weights.items():
            sums[key] = np.zeros((row_count, len(in_whole_cells)))
            for band, people in enumerate(in_whole_cells):
                weighted = people * cell_weights
                in_plots = plot_people[band] * self._plot_weights[key]
                sums[key][:-1, band] = coverage.aggregate(weighted)
                sums[key][-1, band] = weighted[outside].sum()
                sums[key][:, band] += np.bincount(plot_row, in_plots, row_count)
        return sums

    def _weigh(self, division: Division, weigher: Weigher) -> None:
        """Find the weights of cells and plots, unless those of the last map still hold."""
        known = np.logical_or.reduce(division.known)
        if not np.array_equal(known, self._known):
            self._subplots = None
        elif weigher is self._weigher:
            return
        self._known = known
        self._weigher = weigher
        fine_grid = self._fine.zoning.grid
        tile = self._overlay.tile
        patch = Patch(division.source.grid, fine_grid, tile, self._times, known, division.cut)
        weights = weigher.weigh(patch)
        self._cell_weights = weights.cells

        part_cells = division.parts.cell
        plot_cells = np.concatenate([part_cells[division.pieces.part], part_cells])
        self._plot_weights = {key: cells.take(plot_cells) for key, cells in weights.cells.items()}
        if not weights.refined.any():
            return
        if self._subplots is None or not np.array_equal(weights.refined, self._subplots.refined):
            self._subplots = _Subplots.of(
                division, self._overlay, self._fine, patch, weights.refined
            )
        self._subplots.refine(self._plot_weights, weights)


def _people_of_plots(division: Division, gaps: Gaps) -> tuple[np.ndarray, np.ndarray]:
    """Give each plot's row, of which the last is outside, and its people by (map's band, plot)."""
    pieces = division.pieces
    zones = division.coverage.zones
    part_count = len(division.parts.cell)
    piece_shares = division.piece_shares(gaps)
    # Those whom the polygons leave live on the bare ground of their part.
    left = 1.0 - np.bincount(pieces.part, piece_shares, part_count)
    left[np.abs(left) < ROUNDING] = 0
    rows = np.concatenate([np.searchsorted(zones, pieces.polygon), np.full(part_count, len(zones))])
    in_pieces = division.part_people[:, pieces.part] * piece_shares
    return rows, np.hstack([in_pieces, division.part_people * left])


@dataclass(frozen=True)
class _Subplots:
    """The ground that plots have of subcells. Each array but `refined` has a value a subplot.

    Attributes
    ----------
    refined : numpy.ndarray
        Marks the cells that were divided.
    plot : numpy.ndarray
        The plot that it belongs to.
    subcell : numpy.ndarray
        Its flat position among the subcells of `Weights`.
    share : numpy.ndarray
        Its share of the plot's ground.
    """

    refined: np.ndarray
    plot: np.ndarray
    subcell: np.ndarray
    share: np.ndarray

    @classmethod
    def of(
        cls,
        division: Division,
        overlay: TileOverlay,
        fine: Polygons,
        patch: Patch,
        refined: np.ndarray,
    ) -> Self:
        """Lay the polygons over the subcells of some cut cells."""
        times = patch.times
        in_homes = None
        if overlay.homes is not None and fine.homes is not None:
            in_cells = overlay.homes.entries_in(refined)
            in_homes = subdivided(in_cells, fine.homes.rings, patch.tile, times)
        subparts = parts_of(in_homes, np.flatnonzero(patch.on_subcells(refined)))
        in_cells = overlay.coverage.entries_in(refined)
        in_polygons = subdivided(in_cells, fine.zoning.rings, patch.tile, times)
        subpieces = cut_parts(fine, in_polygons, subparts, patch.fine_tile)

        fine_rows, fine_cols = np.divmod(subparts.cell, patch.fine_tile.width)
        cell = fine_rows // times * patch.tile.width + fine_cols // times
        among_refined = np.searchsorted(np.flatnonzero(refined), cell)
        subcell = (among_refined * times + fine_rows % times) * times + fine_cols % times

        # The sea in a coastal cell lies in no part, and so in no plot.
        part = position_of(division.parts, cell, subparts.polygon)
        piece = _piece_of(division, part[subpieces.part], subpieces.polygon)
        bare_plot = np.where(part < 0, -1, len(division.pieces.part) + part)
        bare_area = subparts.share - np.bincount(subpieces.part, subpieces.area, len(part))
        bare_area = np.maximum(bare_area, ROUNDING * subparts.share)

        plot = np.concatenate([piece, bare_plot])
        area = np.concatenate([subpieces.area, bare_area])
        subcell = np.concatenate([subcell[subpieces.part], subcell])
        kept = (plot >= 0) & (area > 0)
        plot = plot[kept]
        area = area[kept]
        return cls(refined, plot, subcell[kept], area / np.bincount(plot, area)[plot])

    def refine(self, plot_weights: dict[Any, np.ndarray], weights: Weights) -> None:
        """Give these plots the mean weight of their own ground, in place of their cells'."""
        plots = np.flatnonzero(np.bincount(self.plot))
        for key, subcell_weights in weights.subcells.items():
            means = np.bincount(self.plot, self.share * subcell_weights.take(self.subcell))
            plot_weights[key][plots] = means[plots]


def _piece_of(division: Division, part: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """Find the piece that each polygon has of each part; -1 where it has none."""
    pieces = division.pieces
    if not len(pieces.part):
        return np.full(len(part), -1)
    polygon_count = len(division.polygons)
    keys = pieces.part * polygon_count + pieces.polygon
    wanted = part * polygon_count + polygon
    order = np.argsort(keys)
    piece = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[piece] == wanted, piece, -1)
