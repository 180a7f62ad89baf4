"""The ground that two sets of polygons share, measured exactly.

No polygon is ever cut. Both sets are laid on a grid that is chosen for speed alone, and the kernels
give what they share of each cell. The answer on a plane does not depend on that grid.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.crs import unit_m
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.intersect import shared_areas
from dwellgrid.read.projection import period_of
from dwellgrid.read.seams import narrowest_span
from dwellgrid.tiles import Engine
from dwellgrid.zonal.division import ROUNDING
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.place import project
from dwellgrid.zones.rings import rings_of
from dwellgrid.zones.zoning import Zoning

# Larger cells hold more pairs of edges, and smaller ones are more. The time is least near these.
_CELLS_PER_POLYGON = 0.5
_VERTICES_PER_CELL = 16
_LEAST_CELLS = 2**12
# Where ground is measured cell by cell, a cell's two sides must be stretched nearly alike.
_LEAST_CELLS_IF_STRETCHED = 2**20
# Neither a few tiny targets nor zones on scattered islands must give endless empty tiles.
_MOST_CELLS = 2**22
_MOST_CELLS_A_SIDE = 2**14
# These cells hold far more work than a map's. So that threads can share it, a small grid is still
# cut into this many tiles, unless they would have fewer cells a side than the second number.
_LEAST_TILES = 16
_LEAST_TILE_SIZE = 64
# The grid starts this share of a cell before the zones, so no regular pattern lines up with it.
_MARGIN_CELLS = 0.381966

# A plane whose areas are stretched alike to this share, all over the zones, is measured as a GIS
# measures it. UTM zones and national grids are within it.
_EVEN_STRETCH = 0.01
_STRETCH_PROBES = 9

# Polygons that share more than this of the smaller one overlap. Less is a sliver along a border.
_LEAST_OVERLAP = 0.01
# Boundary files that were simplified zone by zone have far wider slivers. So where polygons tile
# the ground, and share under this much of it in all, they overlap only if one is mostly in another.
_MOST_IN_SLIVERS = 0.05
_LEAST_OVERLAP_IN_TILING = 0.5
# Polygons that cover a cell this many times over surely overlap, and their pairs would be many.
_DEEP_COVER = 3


class ZonePairs(NamedTuple):
    """The pairs of polygons that share ground. Each field has one value for each pair.

    Attributes
    ----------
    source, target : numpy.ndarray of int
        The positions of the two polygons.
    cells : numpy.ndarray
        The area that they share on the plane, in cells.
    ground : numpy.ndarray
        The same in a unit that is equal all over the ground.
    """

    source: np.ndarray
    target: np.ndarray
    cells: np.ndarray
    ground: np.ndarray


@dataclass(frozen=True)
class Lattice:
    """A grid on the sources' own plane, on which polygons are overlaid.

    Attributes
    ----------
    engine : Engine
        Runs the work on tiles.
    grid : Grid
        It covers the sources.
    uneven : bool
        Whether the plane stretches the ground unevenly, as degrees do. Each cell then counts for
        its true area.
    """

    engine: Engine
    grid: Grid
    uneven: bool

    @classmethod
    def under(cls, engine: Engine, sources: gpd.GeoSeries, targets: gpd.GeoSeries) -> Self:
        """Choose the grid for an overlay.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        sources, targets : geopandas.GeoSeries
            Valid polygons in any two CRSs. At least one source is not empty.

        Returns
        -------
        Lattice
            A grid with about as many cells on the sources as the polygons need.
        """
        crs = sources.crs.to_wkt()
        shapes = np.asarray(sources.array)
        west, south, east, north = shapely.total_bounds(shapes).tolist()
        if period := period_of(crs):
            west, east = narrowest_span(shapes, period)
        extent = Grid(crs, west, north, east - west, north - south, height=1, width=1)
        uneven = _is_uneven(extent)

        vertices = shapely.get_num_coordinates(shapes).sum() + targets.count_coordinates().sum()
        cells = _CELLS_PER_POLYGON * (len(sources) + len(targets)) + vertices / _VERTICES_PER_CELL
        cells = max(cells, _LEAST_CELLS_IF_STRETCHED if uneven else _LEAST_CELLS)
        # Small targets in a corner of large sources need cells of their own size.
        target_area = shapely.area(np.asarray(targets.array)).sum()
        target_area *= (unit_m(targets.crs.to_wkt()) / unit_m(crs)) ** 2
        source_area = shapely.area(shapes).sum()
        cell_area = max(min(source_area, target_area) / cells, source_area / _MOST_CELLS)
        size = max(math.sqrt(cell_area), max(extent.dx, extent.dy) / _MOST_CELLS_A_SIDE)

        margin = _MARGIN_CELLS * size
        height = math.ceil((extent.dy + margin) / size)
        # Shapes are folded about the grid's middle, so that is kept at the sources' middle.
        width = math.ceil((extent.dx + 2 * margin) / size)
        left = (west + east - width * size) / 2
        tile_size = max(math.ceil(math.sqrt(height * width / _LEAST_TILES)), _LEAST_TILE_SIZE)
        engine = replace(engine, tile_size=min(tile_size, engine.tile_size))
        return cls(engine, Grid(crs, left, north + margin, size, size, height, width), uneven)

    def lay(self, polygons: gpd.GeoSeries) -> Zoning:
        """Lay polygons on the grid.

        Parameters
        ----------
        polygons : geopandas.GeoSeries
            Valid polygons in any CRS.

        Returns
        -------
        Zoning
            The polygons, for this class's methods. To spare a copy of each, its `shapes` stay in
            the grid's CRS. It has no key, as nothing that rests on it is stored.
        """
        shapes = project(polygons, self.grid)
        west, south, east, north = shapely.bounds(shapes).T
        top, left = self.grid.to_cells(west, north)
        bottom, right = self.grid.to_cells(east, south)
        boxes = np.array([top, bottom, left, right]).T
        rings = rings_of(shapes, self.grid)
        return Zoning("", self.grid, shapes, rings, boxes, np.arange(len(shapes)))

    def cells_of(self, zoning: Zoning) -> np.ndarray:
        """Measure polygons on the plane.

        Parameters
        ----------
        zoning : Zoning
            The polygons, from `lay`.

        Returns
        -------
        numpy.ndarray
            Each one's area in cells.
        """
        return shapely.area(zoning.shapes) / (self.grid.dx * self.grid.dy)

    def ground_of(self, zoning: Zoning) -> np.ndarray:
        """Measure the sources.

        Parameters
        ----------
        zoning : Zoning
            The sources, from `lay`.

        Returns
        -------
        numpy.ndarray
            Each one's area, in the unit of `ZonePairs.ground`.
        """
        if self.uneven:
            return zoning.sums(self.engine, self.grid.area_km2)
        return self.cells_of(zoning)

    def shared(self, sources: Zoning, targets: Zoning) -> ZonePairs:
        """Overlay two sets of polygons.

        Parameters
        ----------
        sources, targets : Zoning
            The polygons, from `lay`.

        Returns
        -------
        ZonePairs
            The pairs, by source and then by target. Polygons that only touch are no pair.
        """

        def shared_in(tile: Tile) -> tuple[np.ndarray, ...]:
            source_coverage = sources.coverage(tile)
            target_coverage = targets.coverage(tile)
            in_both = source_coverage.reached() & target_coverage.reached()
            one = source_coverage.entries_in(in_both)
            other = target_coverage.entries_in(in_both)
            in_one, in_other, cells = shared_areas(one, sources.rings, other, targets.rings, tile)
            ground = cells
            if self.uneven:
                ground = cells * self.grid.cell_areas_km2(tile, one.cell[in_one])
            return _by_pair(one.polygon[in_one], other.polygon[in_other], cells, ground)

        tiles = sorted(set(sources.tiles(self.engine)) & set(targets.tiles(self.engine)))
        found = self.engine.map(shared_in, tiles or [Tile(0, 0, 1, 1)], "Overlaying")
        pairs = ZonePairs(*_by_pair(*map(np.concatenate, zip(*found, strict=True))))
        source_cells = self.cells_of(sources)[pairs.source]
        target_cells = self.cells_of(targets)[pairs.target]
        is_real = pairs.cells > ROUNDING * np.minimum(source_cells, target_cells)
        return ZonePairs(*(values[is_real] for values in pairs))

    def overlapping(self, zoning: Zoning, *, tiling: bool = True) -> np.ndarray:
        """Find the polygons that overlap another of their set by more than a sliver.

        Parameters
        ----------
        zoning : Zoning
            The polygons, from `lay`.
        tiling : bool
            Whether they may be meant to tile the ground, as census zones are.

        Returns
        -------
        numpy.ndarray of bool
            True for each of them, and for any that shares a cell with a deep pile of them.
        """

        def overlaps_in(tile: Tile) -> tuple[np.ndarray, ...]:
            return _overlaps(zoning.coverage(tile), zoning)

        tiles = zoning.tiles(self.engine) or [Tile(0, 0, 1, 1)]
        found = self.engine.map(overlaps_in, tiles)
        piled, *in_tiles = map(np.concatenate, zip(*found, strict=True))
        one, other, cells = _by_pair(*in_tiles)
        area = self.cells_of(zoning)
        only_slivers = tiling and cells.sum() < _MOST_IN_SLIVERS * area.sum()
        least_overlap = _LEAST_OVERLAP_IN_TILING if only_slivers else _LEAST_OVERLAP
        is_overlap = cells > least_overlap * np.minimum(area[one], area[other])
        overlapping = np.zeros(len(area), bool)
        overlapping[np.concatenate([piled, one[is_overlap], other[is_overlap]])] = True
        return overlapping


def _is_uneven(extent: Grid) -> bool:
    """Whether a plane stretches the ground unevenly within a grid of one cell."""
    if extent.geographic:
        return True
    if extent.globe.equal_area:
        return False
    probes = np.linspace(0, 1, _STRETCH_PROBES)
    x, y = extent.to_xy(*np.meshgrid(probes, probes))
    factors = extent.globe.ground_per_plane(x, y)
    return bool(factors.max() > (1 + _EVEN_STRETCH) * factors.min())


def _overlaps(coverage: Coverage, zoning: Zoning) -> tuple[np.ndarray, ...]:
    """Give a tile's polygons in deep piles, and then the two polygons and the area of each overlap.

    A cell that is covered exactly once is passed over. To hide an overlap, it would need a gap of
    just the same area.
    """
    covered = coverage.spread()
    deep = covered > _DEEP_COVER
    doubtful = (np.abs(covered - 1) > ROUNDING) & (coverage.polygons_over() > 1) & ~deep
    entries = coverage.entries_in(doubtful)
    one, other, cells = shared_areas(entries, zoning.rings, entries, zoning.rings, coverage.tile)
    once = one < other
    pairs = _by_pair(entries.polygon[one[once]], entries.polygon[other[once]], cells[once])
    return np.unique(coverage.entries_in(deep).polygon), *pairs


def _by_pair(one: np.ndarray, other: np.ndarray, *amounts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Add up amounts for each distinct pair. Give the pairs in order, and then each sum."""
    stride = other.max(initial=0) + 1
    pair, keys = pd.factorize(one * stride + other, sort=True)
    sums = [np.bincount(pair, amount, len(keys)) for amount in amounts]
    return *np.divmod(keys, stride), *sums
