"""Zones placed on a grid, which give their coverage of any tile.

Shapes here are "in cells": their x is a fractional column, and their y a fractional row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from geopandas import GeoSeries

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.overlap import Rings, covered_runs
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine, tiles_over
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.place import project
from dwellgrid.zones.rings import rings_of

_SPECK_CELLS = 1e-4  # The side of the square that stands for a zone too small to measure.

# A vertex this close to a cell's edge is moved onto it. A border that was drawn on the edge must
# not leave a sliver of rounding error in the next cell.
_SNAP_CELLS = 1e-7

# The room for a polygon's runs, for each row and column of its box. A convex one needs 3 at most.
_RUNS_GUESSED = 8
# A zone of scattered parts has a large box and few runs, so a guess asks for 256 MB at most.
_MOST_RUNS_GUESSED = 2**23


@dataclass(frozen=True)
class Zoning:
    """Polygons placed on a grid. Their coverage of a tile is quicker to compute than to store.

    Attributes
    ----------
    key : str
        A hash of the grid, the polygons and their zones, for the keys of what rests on them.
    grid : Grid
        The cells that they cover.
    shapes : numpy.ndarray
        The polygons, as `in_cells` gives them.
    rings : Rings
        The same, as flat arrays for the kernels.
    boxes : numpy.ndarray
        Each polygon's first and last row, and first and last column. NaN for an empty one.
    labels : numpy.ndarray of int
        Each polygon's zone.

    Examples
    --------
    >>> grid = Grid("EPSG:32633", 500_000, 100, dx=100, dy=100, height=1, width=3)
    >>> zone = GeoSeries([shapely.box(500_000, 0, 500_150, 100)], crs=grid.crs)
    >>> coverage = Zoning.of(zone, grid).coverage(grid.whole)
    >>> coverage.spread().tolist()
    [[1.0, 0.5, 0.0]]
    >>> coverage.aggregate(np.array([[10.0, 20.0, 40.0]])).tolist()
    [20.0]
    """

    key: str
    grid: Grid
    shapes: np.ndarray
    rings: Rings
    boxes: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, geometry: GeoSeries, grid: Grid) -> Self:
        """Place polygons on a grid. One that is too small to measure becomes a speck in its cell.

        Parameters
        ----------
        geometry : geopandas.GeoSeries
            Valid polygons in any CRS.
        grid : Grid
            The cells to place them on.

        Returns
        -------
        Zoning
            Zone i is polygon i.
        """
        shapes = in_cells(project(geometry, grid), grid)
        specks = (shapely.area(shapes) < _SPECK_CELLS**2) & ~shapely.is_empty(shapes)
        centroids = shapely.get_coordinates(shapely.centroid(shapes[specks]))
        col, row = (np.floor(centroids) + 0.5).T
        shapes[specks] = shapely.box(col, row, col + _SPECK_CELLS, row + _SPECK_CELLS)
        return cls.of_cells(shapes, grid)

    @classmethod
    def of_cells(cls, shapes: np.ndarray, grid: Grid) -> Self:
        """Place polygons that are already in cells, taken as they are.

        Parameters
        ----------
        shapes : numpy.ndarray
            Valid polygons, as `in_cells` gives them.
        grid : Grid
            The grid whose cells they are in.

        Returns
        -------
        Zoning
            Zone i is polygon i.
        """
        rings = rings_of(shapes)
        left, top, right, bottom = shapely.bounds(shapes).T
        boxes = np.array([top, bottom, left, right]).T
        return cls(key_of(grid, *rings), grid, shapes, rings, boxes, np.arange(len(shapes)))

    def __len__(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def merged(self, labels: np.ndarray) -> Self:
        """Join zones into larger ones.

        Parameters
        ----------
        labels : numpy.ndarray of int
            Zone i becomes part of zone ``labels[i]``.

        Returns
        -------
        Zoning
            The same polygons, in the new zones.
        """
        return replace(self, key=key_of(self.key, labels), labels=labels[self.labels])

    def unmerged(self) -> Self:
        """Make each polygon a zone of its own."""
        labels = np.arange(len(self.shapes))
        if np.array_equal(labels, self.labels):
            return self
        return replace(self, key=key_of(self.key, "unmerged"), labels=labels)

    def subdivided(self, times: int) -> Self:
        """Put the same polygons on smaller cells, for their coverage of those.

        Parameters
        ----------
        times : int
            How many of the new cells lie along the side of an old one.

        Returns
        -------
        Zoning
            On the finer grid. Only its `shapes` are still in the old cells.
        """
        grid = self.grid
        height = grid.height * times
        width = grid.width * times
        fine = replace(grid, dx=grid.dx / times, dy=grid.dy / times, height=height, width=width)
        rings = self.rings._replace(rows=self.rings.rows * times, cols=self.rings.cols * times)
        key = key_of(self.key, times)
        return replace(self, key=key, grid=fine, rings=rings, boxes=self.boxes * times)

    def _near(self, tile: Tile) -> np.ndarray:
        """Give the positions of the polygons whose boxes meet a tile."""
        top, bottom, left, right = self.boxes.T
        meets_rows = (bottom > tile.row) & (top < tile.row + tile.height)
        meets_cols = (right > tile.col) & (left < tile.col + tile.width)
        return np.flatnonzero(meets_rows & meets_cols)

    def coverage(self, tile: Tile) -> Coverage:
        """Measure how the zones cover a tile.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        Coverage
            The matrix, with a row for each polygon whose box meets the tile.
        """
        near = self._near(tile)
        runs, shares = covered_runs(self.rings, near, tile, _guess_runs(self.boxes[near], tile))
        return Coverage(tile, self.labels[near], runs, shares)

    def tiles(self, engine: Engine) -> list[Tile]:
        """List the grid's tiles that a zone may reach.

        Parameters
        ----------
        engine : Engine
            It gives the tiles' size.

        Returns
        -------
        list of Tile
            The tiles that meet a polygon's box, row by row.
        """
        top, bottom, left, right = self.boxes[~np.isnan(self.boxes[:, 0])].T
        if not len(top):
            return []
        row = math.floor(top.min())
        col = math.floor(left.min())
        extent = Tile(row, col, math.ceil(bottom.max()) - row, math.ceil(right.max()) - col)
        candidates = tiles_over(self.grid, engine.tile_size, extent & self.grid.whole)
        return [tile for tile in candidates if len(self._near(tile))]

    def total(
        self, engine: Engine, part: Callable[[Coverage], np.ndarray], label: str = ""
    ) -> np.ndarray:
        """Add up, by zone, what a function gives for each covered tile.

        Parameters
        ----------
        engine : Engine
            It runs the function.
        part : callable
            Takes a tile's coverage, and gives an array with a row for each of its `zones`.
        label : str
            The words beside a terminal's progress bar. Without them there is no bar.

        Returns
        -------
        numpy.ndarray
            The sums, with a row for each zone.
        """

        def of_tile(tile: Tile) -> tuple[np.ndarray, np.ndarray] | None:
            coverage = self.coverage(tile)
            return (coverage.zones, part(coverage)) if len(coverage.runs) else None

        totals = None
        for zones, sums in filter(None, engine.map(of_tile, self.tiles(engine), label)):
            if totals is None:
                totals = np.zeros((len(self), *sums.shape[1:]))
            np.add.at(totals, zones, sums)
        if totals is None:  # No zone is on the grid, and an empty coverage shows the shape.
            return np.zeros((len(self), *part(_empty_coverage()).shape[1:]))
        return totals

    def sums(
        self, engine: Engine, read: Callable[[Tile], np.ndarray], label: str = ""
    ) -> np.ndarray:
        """Sum share x value over each zone.

        Parameters
        ----------
        engine : Engine
            It passes over the tiles.
        read : callable
            Gives a tile's values, as `Coverage.aggregate` takes them.
        label : str
            The words beside a terminal's progress bar. Without them there is no bar.

        Returns
        -------
        numpy.ndarray
            A sum for each zone.
        """

        def aggregate(coverage: Coverage) -> np.ndarray:
            return coverage.aggregate(read(coverage.tile))

        return self.total(engine, aggregate, label)


def _empty_coverage() -> Coverage:
    zones = np.empty(0, np.int64)
    runs = np.empty((0, 3), np.int64)
    return Coverage(Tile(0, 0, 1, 1), zones, runs, shares=np.empty(0))


def in_cells(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Measure shapes in a grid's cells.

    Parameters
    ----------
    shapes : numpy.ndarray
        Shapes of any kind, in the grid's CRS.
    grid : Grid
        The grid whose rows and columns they are to be in.

    Returns
    -------
    numpy.ndarray
        Shapes whose x is a fractional column, and whose y is a fractional row.
    """

    def convert(xy: np.ndarray) -> np.ndarray:
        row, col = grid.to_cells(xy[:, 0], xy[:, 1])
        return snapped(np.column_stack([col, row]))

    return shapely.transform(shapes, convert)


def snapped(places: np.ndarray) -> np.ndarray:
    """Move the places that only rounding keeps off a cell's edge onto it.

    Parameters
    ----------
    places : numpy.ndarray
        Fractional rows or columns.

    Returns
    -------
    numpy.ndarray
        The same, or the whole numbers that they nearly are.
    """
    edges = places.round()
    return np.where(np.abs(places - edges) < _SNAP_CELLS, edges, places)


def _guess_runs(boxes: np.ndarray, tile: Tile) -> int:
    """Guess how many runs the polygons with these boxes have in a tile."""
    top, bottom, left, right = boxes.T
    rows = np.minimum(bottom - top, tile.height) + 1
    cols = np.minimum(right - left, tile.width) + 1
    guess = int(_RUNS_GUESSED * (rows + cols).sum())
    return min(guess, _MOST_RUNS_GUESSED)
