"""Weights that people are multiplied by before they are summed, by where in a cell they live.

To count the people in a band, the weight is the share of their ground that lies in it. To average a
raster, it is that raster's value.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from dwellgrid.grid import Grid, Tile

# The most subcells along a cell's side. It is a chosen limit: the work grows with its square.
MOST_SUBCELLS = 16


class Scale(NamedTuple):
    """How finely ground is weighed, and how much of it at once.

    Attributes
    ----------
    times : int
        The subcells along a cell's side.
    tile_side : int
        The cells along a tile's side.
    """

    times: int
    tile_side: int


@dataclass(frozen=True)
class Patch:
    """A tile of a map that is to be weighed.

    Attributes
    ----------
    grid, fine_grid : Grid
        The map's cells, and their subcells.
    tile : Tile
        The cells.
    times : int
        The subcells along a cell's side.
    known : numpy.ndarray
        Marks the cells that the map has data for. The others need no weight.
    cut : numpy.ndarray
        Marks those that polygons or homes divide, whose subcells need weights too.
    """

    grid: Grid
    fine_grid: Grid
    tile: Tile
    times: int
    known: np.ndarray
    cut: np.ndarray

    @property
    def fine_tile(self) -> Tile:
        """The same ground, as a tile of subcells."""
        return Tile(*(self.times * each for each in self.tile))

    def on_subcells(self, cells: np.ndarray) -> np.ndarray:
        """Repeat each cell's value over its subcells.

        Parameters
        ----------
        cells : numpy.ndarray
            Values in the tile's shape.

        Returns
        -------
        numpy.ndarray
            The values in the fine tile's shape.
        """
        return cells.repeat(self.times, axis=1).repeat(self.times, axis=0)


class Weights(NamedTuple):
    """The weights of one patch, under any number of keys.

    Attributes
    ----------
    cells : dict
        Each key's mean weight in each cell, in the tile's shape.
    refined : numpy.ndarray
        Marks the cut cells whose subcells may differ.
    subcells : dict
        Each key's weights by (refined cell, row, column). The cells are in the tile's order.
    """

    cells: dict[Any, np.ndarray]
    refined: np.ndarray
    subcells: dict[Any, np.ndarray]

    @classmethod
    def of_subcells(cls, patch: Patch, weights: Iterable[tuple[Any, np.ndarray]]) -> Self:
        """Keep what is needed of weights that are known for every subcell.

        Parameters
        ----------
        patch : Patch
            The ground.
        weights : iterable of (key, numpy.ndarray)
            Each key with its weights, in the fine tile's shape.

        Returns
        -------
        Weights
            The cells' means, and the subcells of the cut cells.
        """
        times = patch.times
        if times == 1:
            return cls(dict(weights), np.zeros_like(patch.cut), {})
        rows, cols = np.nonzero(patch.cut)
        cells = {}
        subcells = {}
        for key, values in weights:
            by_cell = values.reshape(patch.tile.height, times, patch.tile.width, times)
            cells[key] = by_cell.sum(axis=1).sum(axis=2) / times**2
            subcells[key] = by_cell[rows, :, cols, :]
        return cls(cells, patch.cut, subcells)


class Weigher(Protocol):
    """Whatever gives weights: a `Banding`, a `Nearness` or an `Averaging`."""

    def scale(self, grid: Grid) -> Scale:
        """Choose how finely to weigh a map.

        Parameters
        ----------
        grid : Grid
            The map's grid.

        Returns
        -------
        Scale
            The sizes of subcells and of tiles.
        """

    def weigh(self, patch: Patch) -> Weights:
        """Weigh some ground.

        Parameters
        ----------
        patch : Patch
            The ground.

        Returns
        -------
        Weights
            Its weights. A key that is left out weighs nothing there.
        """
