"""Coverage: the sparse zones-by-cells matrix of one tile.

A flat cell is a cell's position in its tile, counted row by row.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries, marked_entries
from dwellgrid.kernels.overlap import mark_runs, spread_runs, sum_runs


@dataclass(frozen=True)
class Coverage:
    """The share of each of a tile's cells that each zone covers, as runs of cells with one share.

    Aggregating is a product with this matrix, and spreading a product with its transpose.

    Attributes
    ----------
    tile : Tile
        The cells, which are the matrix's columns.
    zones : numpy.ndarray of int
        The zone of each of the matrix's rows. A row is one polygon, so a zone may have several.
    runs : numpy.ndarray of int
        For each run, its row of the matrix, its first flat cell and its length: shape (runs, 3).
    shares : numpy.ndarray
        For each run, the share of each of its cells that the polygon covers.
    """

    tile: Tile
    zones: np.ndarray
    runs: np.ndarray
    shares: np.ndarray

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        """Sum share x value over each zone's cells.

        Parameters
        ----------
        values : numpy.ndarray
            Of the tile's shape, or one that broadcasts to it. Unknown values count for nothing.

        Returns
        -------
        numpy.ndarray
            A sum for each of `zones`.
        """
        # Areas come as one value for each row of cells, and a whole run is then one product.
        if values.shape != self.tile.shape and values.shape[1:] == (1,):
            polygon, first, length = self.runs.T
            run_sums = self.shares * length * values[first // self.tile.width, 0]
            return np.bincount(polygon, run_sums, minlength=len(self.zones)).astype(np.float64)
        flat = np.ascontiguousarray(np.broadcast_to(values, self.tile.shape)).reshape(-1)
        flat.flags.writeable = False  # One compiled kernel then serves both kinds of array.
        return sum_runs(self.runs, self.shares, flat, len(self.zones))

    def spread(self, by_zone: np.ndarray | None = None) -> np.ndarray:
        """Sum share x the zone's value in each cell.

        Parameters
        ----------
        by_zone : numpy.ndarray, optional
            A value for every zone of the `Zoning`. By default each is 1, which sums the shares.

        Returns
        -------
        numpy.ndarray
            Of the tile's shape.
        """
        if by_zone is None:
            values = np.ones(len(self.zones))
        else:
            values = by_zone[self.zones].astype(np.float64)
        return spread_runs(self.runs, self.shares, values, self.tile.size).reshape(self.tile.shape)

    def reached(self) -> np.ndarray:
        """Mark the cells of which some zone covers a part, in the tile's shape."""
        return mark_runs(self.runs, self.tile.size).reshape(self.tile.shape)

    def mean(self, by_zone: np.ndarray, outside: float) -> np.ndarray:
        """Average the zones' values in each cell by their shares of it.

        Parameters
        ----------
        by_zone : numpy.ndarray
            A value for every zone of the `Zoning`.
        outside : float
            The value of a cell that no zone reaches.

        Returns
        -------
        numpy.ndarray
            Of the tile's shape.
        """
        covered = self.spread()
        means = np.full(covered.shape, outside)
        return np.divide(self.spread(by_zone), covered, out=means, where=covered > 0)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The zone, flat cell and share of every non-zero entry."""
        polygon, first, length = self.runs.T
        entries_before = length.cumsum() - length
        cells = np.arange(length.sum()) + np.repeat(first - entries_before, length)
        return np.repeat(self.zones[polygon], length), cells, np.repeat(self.shares, length)

    def entries_in(self, marked: np.ndarray) -> Entries:
        """List the non-zero entries of some cells.

        Parameters
        ----------
        marked : numpy.ndarray of bool
            The cells, as a mask of the tile.

        Returns
        -------
        Entries
            The entries, by cell and then by zone.
        """
        run, cell = marked_entries(self.runs, marked.ravel())
        order = np.argsort(cell, kind="stable")
        run = run[order]
        return Entries(cell[order], self.zones[self.runs[run, 0]], self.shares[run])

    def polygons_over(self) -> np.ndarray:
        """The number of polygons that reach into each cell."""
        return replace(self, shares=np.ones(len(self.shares))).spread()

    def shared_cells(self) -> np.ndarray:
        """Mark the cells that are not simply all of one polygon's, or outside them all."""
        # A partial share counts twice, so that only one whole polygon gives a sum of 1.
        marks = np.where(self.shares == 1, 1.0, 2.0)
        return replace(self, shares=marks).spread() > 1
