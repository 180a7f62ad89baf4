"""Zones on a grid, and the sparse zones-by-cells matrix of each tile."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from geopandas import GeoSeries

from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.intersect import Entries, marked_entries
from dwellgrid.kernels.overlap import Rings, covered_runs, spread_runs, sum_runs
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine, tiles_over
from dwellgrid.zones.place import project

_SPECK = 1e-4  # The side, in cells, of the square that stands for a zone too small to measure.


@dataclass(frozen=True)
class Coverage:
    """The share of each of a tile's cells that each zone covers, as runs of cells with one share.

    Aggregating is a product with this matrix, and spreading a product with its transpose.
    """

    tile: Tile
    zones: np.ndarray  # The zone of each of the matrix's rows.
    runs: np.ndarray  # (matrix row, first flat cell, length)
    shares: np.ndarray

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        """Sum share x value for each of `zones`. Unknown values count for nothing."""
        if values.shape != self.tile.shape and values.shape[1:] == (
            1,
        ):  # One value a row, as areas come.
            lengths = self.shares * self.runs[:, 2] * values[self.runs[:, 1] // self.tile.width, 0]
            return np.bincount(self.runs[:, 0], lengths, len(self.zones)).astype(np.float64)
        flat = np.ascontiguousarray(np.broadcast_to(values, self.tile.shape)).reshape(-1)
        flat.flags.writeable = False  # One compiled kernel then serves both kinds of array.
        return sum_runs(self.runs, self.shares, flat, len(self.zones))

    def spread(self, by_zone: np.ndarray | None = None) -> np.ndarray:
        """Sum share x the zone's value in each cell, given a value for every zone; by default, sum the shares."""
        values = (
            np.ones(len(self.zones)) if by_zone is None else by_zone[self.zones].astype(np.float64)
        )
        return spread_runs(self.runs, self.shares, values, self.tile.size).reshape(self.tile.shape)

    def mean(self, by_zone: np.ndarray, outside: float) -> np.ndarray:
        """Average the zones' values in each cell by their shares of it."""
        covered = self.spread()
        return np.divide(
            self.spread(by_zone), covered, out=np.full(covered.shape, outside), where=covered > 0
        )

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The zone, flat cell and share of every non-zero entry."""
        row, first, length = self.runs.T
        cells = np.arange(length.sum()) + np.repeat(first - (length.cumsum() - length), length)
        return np.repeat(self.zones[row], length), cells, np.repeat(self.shares, length)

    def entries_in(self, marked: np.ndarray) -> Entries:
        """The non-zero entries of the marked cells, by cell and then by zone."""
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
        return replace(self, shares=np.where(self.shares == 1, 1.0, 2.0)).spread() > 1


@dataclass(frozen=True)
class Zoning:
    """Polygons placed on a grid. Their coverage of a tile is quicker to compute than to store."""

    key: str
    grid: Grid
    shapes: np.ndarray  # As `in_cells` gives them.
    rings: Rings
    boxes: np.ndarray  # Each polygon's first and last row and column.
    labels: np.ndarray  # Each polygon's zone.

    @classmethod
    def of(cls, geometry: GeoSeries, grid: Grid) -> Self:
        """Place valid polygons of any CRS; zone i is polygon i."""
        shapes = in_cells(project(geometry, grid), grid)
        specks = (shapely.area(shapes) < _SPECK**2) & ~shapely.is_empty(shapes)
        middles = np.floor(shapely.get_coordinates(shapely.centroid(shapes[specks]))) + 0.5
        shapes[specks] = shapely.box(*middles.T, *(middles + _SPECK).T)
        return cls.of_cells(shapes, grid)

    @classmethod
    def of_cells(cls, shapes: np.ndarray, grid: Grid) -> Self:
        """The same for shapes that are already `in_cells`, taken as they are."""
        rings = rings_of(shapes)
        boxes = shapely.bounds(shapes)[:, [1, 3, 0, 2]]
        return cls(key_of(grid, *rings), grid, shapes, rings, boxes, np.arange(len(shapes)))

    def __len__(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def merged(self, labels: np.ndarray) -> Self:
        """Join zones: zone i becomes part of zone `labels[i]`."""
        return replace(self, key=key_of(self.key, labels), labels=labels[self.labels])

    def unmerged(self) -> Self:
        """Make each polygon a zone of its own."""
        labels = np.arange(len(self.shapes))
        if np.array_equal(labels, self.labels):
            return self
        return replace(self, key=key_of(self.key, "unmerged"), labels=labels)

    def subdivided(self, times: int) -> Self:
        """The same polygons, for their coverage of cells that are `times` smaller a side."""
        grid = self.grid
        height = grid.height * times
        width = grid.width * times
        fine = replace(grid, dx=grid.dx / times, dy=grid.dy / times, height=height, width=width)
        rings = self.rings._replace(rows=self.rings.rows * times, cols=self.rings.cols * times)
        return replace(
            self, key=key_of(self.key, times), grid=fine, rings=rings, boxes=self.boxes * times
        )

    def _near(self, tile: Tile) -> np.ndarray:
        top, bottom, left, right = self.boxes.T
        rows = (bottom > tile.row) & (top < tile.row + tile.height)
        return np.flatnonzero(rows & (right > tile.col) & (left < tile.col + tile.width))

    def coverage(self, tile: Tile) -> Coverage:
        near = self._near(tile)
        return Coverage(tile, self.labels[near], *covered_runs(self.rings, near, tile))

    def tiles(self, engine: Engine) -> list[Tile]:
        """The grid's tiles that a zone may reach."""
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
        """Add up, by zone, what `part` gives for each covered tile: an array with a row for each of its `zones`."""

        def chunk(tile: Tile) -> tuple[np.ndarray, np.ndarray] | None:
            coverage = self.coverage(tile)
            return (coverage.zones, part(coverage)) if len(coverage.runs) else None

        totals = None
        for zones, sums in filter(None, engine.map(chunk, self.tiles(engine), label)):
            totals = np.zeros((len(self), *sums.shape[1:])) if totals is None else totals
            np.add.at(totals, zones, sums)
        if totals is None:  # No zone is on the grid, and an empty coverage shows the shape.
            empty = Coverage(
                Tile(0, 0, 1, 1), np.empty(0, np.int64), np.empty((0, 3), np.int64), np.empty(0)
            )
            return np.zeros((len(self), *part(empty).shape[1:]))
        return totals

    def sums(
        self, engine: Engine, read: Callable[[Tile], np.ndarray], label: str = ""
    ) -> np.ndarray:
        """Sum share x value over each zone."""
        return self.total(engine, lambda coverage: coverage.aggregate(read(coverage.tile)), label)


def in_cells(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn shapes in the grid's CRS into shapes whose x is a fractional column and whose y is a fractional row."""

    def convert(xy: np.ndarray) -> np.ndarray:
        cells = np.column_stack(grid.to_cells(xy[:, 0], xy[:, 1])[::-1])
        # A border drawn on a cell's edge must not leave a sliver of rounding error in the next cell.
        return np.where(np.abs(cells - cells.round()) < 1e-7, cells.round(), cells)

    return shapely.transform(shapes, convert)


def rings_of(shapes: np.ndarray) -> Rings:
    """Flatten polygons and multipolygons that are `in_cells`."""
    parts, shape = shapely.get_parts(
        shapely.orient_polygons(shapes, exterior_cw=True), return_index=True
    )
    rings, part = shapely.get_rings(parts, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.searchsorted(shape[part][ring], np.arange(len(shapes) + 1))
    return Rings(xy[:, 1].copy(), xy[:, 0].copy(), np.diff(ring, append=-1) == 0, starts)
