"""Bands of distance to the nearest feature, and the share of each cell that lies in each.

No place in a square is nearer or further than its centre by more than the square's *radius*, which
is the way to its furthest corner. So most squares lie wholly in one band. One that an edge may
cross is quartered, until it is so small that the edge runs straight through it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Grid
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.zonal.bands.banding import NO_DATA
from dwellgrid.zonal.bands.landmarks import Landmarks, degrees_at
from dwellgrid.zonal.bands.squares import Squares
from dwellgrid.zonal.bands.weights import MOST_SUBCELLS, Patch, Scale, Weights

# Cells are first tried in blocks of this many a side. It is empirical, and bears only on speed.
_BLOCK_CELLS = 8
# Quartering ends at this share of an edge's distance, where a circle's area is right to 0.1%.
_SIDE_PER_EDGE = 1 / 12
# It goes at least down to the first of these shares of a cell, and never below the second.
_COARSEST_SIDE = 1 / 4
_FINEST_SIDE = 1 / 256
# Subcells are at most this share of the narrowest band, and there are at least this many a side.
_SUBCELL_PER_BAND = 1 / 16
_FEWEST_SUBCELLS = 4
# The most subcells along a tile's side, and the most squares measured at once. Both bound memory.
_MOST_TILE_SUBCELLS = 2048
_MOST_SQUARES = 2**16
# No square is put further from its true place than this share of the narrowest band.
_TOLERANCE_PER_BAND = 0.001
# A quarter's centre is within this many of its radii of an outline that crosses its parent.
_PARENT_IN_RADII = 3.1


def distance_edges(edges: np.ndarray | None) -> np.ndarray:
    """Check the edges of bands of distance.

    Parameters
    ----------
    edges : numpy.ndarray or None
        Rising numbers, from `band_edges`.

    Returns
    -------
    numpy.ndarray
        The edges in metres. One at zero is left out, as nobody is nearer than that.

    Examples
    --------
    >>> distance_edges(np.array([0.0, 1000.0])).tolist()
    [1000.0]
    """
    if edges is None:
        raise RecipeError("--near needs --bins: distances in metres, such as 1000,5000.")
    if (edges < 0).any() or not (edges > 0).any():
        raise RecipeError("With --near, --bins must be metres above zero, such as 1000,5000.")
    return edges[edges > 0]


@dataclass(frozen=True, eq=False)
class Nearness:
    """Bands of true distance to the nearest feature, which is zero inside a polygon.

    Attributes
    ----------
    landmarks : Landmarks
        The features.
    edges : numpy.ndarray
        Rising metres above zero. Code ``i`` runs from edge ``i - 1`` up to edge ``i``.
    """

    landmarks: Landmarks
    edges: np.ndarray

    @property
    def codes(self) -> Sequence[float]:
        """The code of each band, from the nearest."""
        return [float(code) for code in range(len(self.edges) + 1)]

    @property
    def narrowest_m(self) -> float:
        """The width of the narrowest band."""
        return float(np.diff(self.edges, prepend=0).min())

    def scale(self, grid: Grid) -> Scale:
        """Choose subcells that are small beside the bands.

        Parameters
        ----------
        grid : Grid
            The map's grid.

        Returns
        -------
        Scale
            The sizes of subcells and of tiles.
        """
        wanted = grid.resolution_m / (_SUBCELL_PER_BAND * self.narrowest_m)
        times = 2 ** math.ceil(math.log2(np.clip(wanted, _FEWEST_SUBCELLS, MOST_SUBCELLS)))
        return Scale(times, min(TILE_SIZE, _MOST_TILE_SUBCELLS // times))

    def weigh(self, patch: Patch) -> Weights:
        """Measure the share of some ground that lies in each band.

        Parameters
        ----------
        patch : Patch
            The ground.

        Returns
        -------
        Weights
            The shares, under their codes. Only cut cells that an edge crosses have subcells.
        """
        tile = patch.tile
        times = patch.times
        rows, cols = np.nonzero(patch.known)
        shares = self._shares_of(patch.grid, rows + tile.row, cols + tile.col, times=1)
        cells = self._by_code(shares, patch.known)

        refined = np.zeros(tile.shape, bool)
        refined[patch.known] = shares.max(axis=0) < 1
        refined &= patch.cut
        rows, cols = np.nonzero(refined)
        steps = np.arange(times)
        fine_rows = ((rows + tile.row) * times)[:, None, None] + steps[:, None]
        fine_cols = ((cols + tile.col) * times)[:, None, None] + steps
        fine_rows, fine_cols = np.broadcast_arrays(fine_rows, fine_cols)
        fine_shares = self._shares_of(patch.fine_grid, fine_rows.ravel(), fine_cols.ravel(), times)
        subcells = self._by_code(fine_shares, np.ones(fine_rows.shape, bool))

        # A band that only one of the two has met still needs weights in both.
        for code in subcells.keys() - cells.keys():
            cells[code] = np.zeros(tile.shape)
        for code in cells.keys() - subcells.keys():
            subcells[code] = np.zeros(fine_rows.shape)
        return Weights(cells, refined, subcells)

    def shares(self, patch: Patch) -> dict[float, np.ndarray]:
        """Measure the share of every known subcell that lies in each band.

        Parameters
        ----------
        patch : Patch
            The ground.

        Returns
        -------
        dict of float to numpy.ndarray
            The shares of each code that occurs, in the fine tile's shape.
        """
        tile = patch.fine_tile
        known = patch.on_subcells(patch.known)
        rows, cols = np.nonzero(known)
        shares = self._shares_of(patch.fine_grid, rows + tile.row, cols + tile.col, patch.times)
        return self._by_code(shares, known)

    def _by_code(self, shares: np.ndarray, marked: np.ndarray) -> dict[float, np.ndarray]:
        """Put shares in the places that `marked` has for them, and leave out the empty bands."""
        by_code = {}
        for code, band_shares in zip([*self.codes, NO_DATA], shares, strict=True):
            if band_shares.any():
                by_code[code] = np.zeros(marked.shape)
                by_code[code][marked] = band_shares
        return by_code

    def _shares_of(self, grid: Grid, rows: np.ndarray, cols: np.ndarray, times: int) -> np.ndarray:
        """Give the shares of some cells by (band, cell). A last band is for ground off the globe.

        A cell of the map has `times` of this grid's cells a side.
        """
        shares = np.zeros((len(self.edges) + 2, len(rows)))
        if not len(rows):
            return shares
        blocks, block_of_cell = _blocks_of(grid, rows, cols)
        first, last = self._bands_met(self._signed_m(blocks), blocks.radius_m)
        is_settled = (first == last)[block_of_cell]
        settled = np.flatnonzero(is_settled)
        shares[first[block_of_cell[settled]], settled] = 1

        left = np.flatnonzero(~is_settled)
        cells = blocks.taken(block_of_cell[left])
        waiting = [replace(cells, side=1, rows=rows[left] + 0.5, cols=cols[left] + 0.5, owner=left)]
        while waiting:
            squares = waiting.pop()
            if len(squares) > _MOST_SQUARES:
                waiting.append(squares.taken(slice(_MOST_SQUARES, None)))
                squares = squares.taken(slice(_MOST_SQUARES))
            if len(squares):
                placed = squares.true_to(_TOLERANCE_PER_BAND * self.narrowest_m)
                signed_m = self._signed_m(
                    placed, are_quarters=placed is squares and placed.side < 1
                )
                waiting.append(self._settle(placed, signed_m, times, shares).quartered())
        return shares

    def _settle(
        self, squares: Squares, signed_m: np.ndarray, times: int, shares: np.ndarray
    ) -> Squares:
        """Add to `shares` the squares that need no quartering, and give the others."""
        area = squares.side**2
        radius_m = squares.radius_m
        first, last = self._bands_met(signed_m, radius_m)
        is_whole = first == last
        # Adding at one flat index is many times quicker than at a pair of them.
        flat = first[is_whole] * shares.shape[1] + squares.owner[is_whole]
        np.add.at(shares.reshape(-1), flat, float(area))

        side_m = radius_m * math.sqrt(2)
        nearest_edge_m = self.edges[first.clip(max=len(self.edges) - 1)]
        is_small = side_m <= _SIDE_PER_EDGE * nearest_edge_m
        is_small &= squares.side <= _COARSEST_SIDE * times
        is_small |= squares.side <= _FINEST_SIDE * times
        # Ground off the globe has no distance at any size.
        is_lost = np.isnan(signed_m) & (squares.side <= _COARSEST_SIDE * times)
        np.add.at(shares[-1], squares.owner[is_lost], area)

        crossed = ~is_whole & is_small & ~is_lost
        # The share that is nearer than a straight edge rises evenly across the square.
        ahead = (self.edges[:, None] - signed_m[crossed]) / side_m[crossed]
        in_bands = np.diff(np.clip(0.5 + ahead, 0, 1), axis=0, prepend=0, append=1)
        for band, in_band in enumerate(in_bands):
            np.add.at(shares[band], squares.owner[crossed], area * in_band)
        return squares.taken(~is_whole & ~is_small & ~is_lost)

    def _bands_met(
        self, signed_m: np.ndarray, radius_m: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the nearest and the furthest band that each square may reach."""
        first = np.searchsorted(self.edges, signed_m - radius_m, side="right")
        last = np.searchsorted(self.edges, signed_m + radius_m, side="right")
        # NaN sorts last, and a square with no place may reach any band.
        first[np.isnan(signed_m)] = 0
        return first, last

    def _signed_m(self, squares: Squares, *, are_quarters: bool = False) -> np.ndarray:
        """Measure from each centre to the nearest outline, with a minus sign inside a polygon.

        A square that lies wholly in a polygon is never quartered. So if these `are_quarters`, only
        those near an outline can be inside.
        """
        signed_m = self.landmarks.to_outlines_m(squares.centres_m)
        if not len(self.landmarks.areas):
            return signed_m
        radius_m = squares.radius_m
        # The side of an outline does not matter to a square that is in the first band either way.
        unsure = signed_m + radius_m >= self.edges[0]
        if are_quarters:
            unsure &= signed_m < _PARENT_IN_RADII * radius_m
        tested = np.flatnonzero(unsure)
        lon, lat = degrees_at(squares.grid, squares.rows[tested], squares.cols[tested])
        signed_m[tested[self.landmarks.contain(lon, lat)]] *= -1
        return signed_m


def _blocks_of(grid: Grid, rows: np.ndarray, cols: np.ndarray) -> tuple[Squares, np.ndarray]:
    """Give the blocks that some cells lie in, and the position among them of each cell's."""
    top = rows.min() // _BLOCK_CELLS
    left = cols.min() // _BLOCK_CELLS
    width = cols.max() // _BLOCK_CELLS - left + 1
    flat = (rows // _BLOCK_CELLS - top) * width + cols // _BLOCK_CELLS - left
    block_of_cell, used = pd.factorize(flat)
    block_rows, block_cols = np.divmod(used, width)
    centre_rows = (top + block_rows + 0.5) * _BLOCK_CELLS
    centre_cols = (left + block_cols + 0.5) * _BLOCK_CELLS
    numbers = np.arange(len(centre_rows))
    blocks = Squares.projected(grid, _BLOCK_CELLS, centre_rows, centre_cols, numbers)
    return blocks, block_of_cell
