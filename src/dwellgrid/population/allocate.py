"""The one allocator, from a field of weights to a field of people.

A cell's *weight* says how many people it should hold beside the other cells of its zone. With
`coverage` the share of a cell that a zone covers, the zone puts this many people in the cell::

    count * coverage * weight / (the zone's sum of coverage * weight)
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zonal.homes import Homes, PeopleMap
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.zoning import Zoning


@dataclass(frozen=True)
class Allocation:
    """Each zone's count, shared among its cells by coverage x weight.

    A zone that has no weight is shared by area instead, so that nobody is lost.

    Attributes
    ----------
    weights : Field
        Each cell's weight, which is finite and not negative.
    zoning : Zoning
        The zones, placed on the grid.
    count : numpy.ndarray
        The people of each zone.
    weight : numpy.ndarray
        Each zone's sum of coverage x weight.
    area_km2 : numpy.ndarray
        Each zone's area on the grid.
    """

    weights: Field
    zoning: Zoning
    count: np.ndarray
    weight: np.ndarray
    area_km2: np.ndarray

    @cached_property
    def per_weight(self) -> np.ndarray:
        """Each zone's people for a unit of weight; zero where it has no weight."""
        nobody = np.zeros(len(self.count))
        return np.divide(self.count, self.weight, out=nobody, where=self.weight > 0)

    @cached_property
    def per_km2(self) -> np.ndarray:
        """Each zone's people for a square kilometre; zero unless it is shared by area."""
        nobody = np.zeros(len(self.count))
        return np.divide(self.count, self.area_km2, out=nobody, where=self.by_area)

    @property
    def by_area(self) -> np.ndarray:
        """Whether each zone has people but no weight."""
        return (self.count > 0) & (self.weight == 0) & (self.area_km2 > 0)

    @property
    def homes(self) -> Homes:
        """Whose people each cell holds."""
        zone_of_polygon = self.zoning.labels
        per_weight = self.per_weight[None, zone_of_polygon]
        per_km2 = self.per_km2[None, zone_of_polygon]
        return Homes(self.zoning.unmerged(), per_weight, per_km2)

    @property
    def people(self) -> Field:
        """The people of each cell, NaN outside the zones."""

        def compute(tile: Tile) -> np.ndarray:
            return self.fill(self.zoning.coverage(tile))

        key = key_of(self.weights.key, self.zoning.key, self.count)
        return Field(key, self.zoning.grid, "amount", compute)

    @property
    def map(self) -> PeopleMap:
        """The people with their homes, as is needed to sum them over other polygons."""
        return PeopleMap([self.people], self.homes)

    def of(self, count: np.ndarray) -> "Allocation":
        """Share other counts, such as a group's, in the same way.

        Parameters
        ----------
        count : numpy.ndarray
            One figure for each zone.

        Returns
        -------
        Allocation
            Those counts, with the same weights and zones.
        """
        return replace(self, count=count)

    def fill(self, coverage: Coverage) -> np.ndarray:
        """Compute the people of one tile.

        Parameters
        ----------
        coverage : Coverage
            The zones' coverage of the tile.

        Returns
        -------
        numpy.ndarray
            People per cell, as float32 in the tile's shape; NaN outside the zones.
        """
        tile = coverage.tile
        if not len(coverage.runs):
            return np.full(tile.shape, np.nan, np.float32)
        people = coverage.spread(self.per_weight)
        people *= self.weights.peek(tile)
        if self.per_km2[coverage.zones].any():
            people += coverage.spread(self.per_km2) * self.zoning.grid.area_km2(tile)
        return np.where(coverage.reached(), people.astype(np.float32), np.float32(np.nan))

    def tiles(self, engine: Engine, label: str = "") -> Iterator[tuple[Tile, np.ndarray]]:
        """Compute the people of each tile that a zone reaches.

        Parameters
        ----------
        engine : Engine
            Runs the work on the tiles.
        label : str
            What the progress bar calls this pass.

        Returns
        -------
        iterator of (Tile, numpy.ndarray)
            Each tile, with its people as `fill` gives them.
        """

        def filled(tile: Tile) -> tuple[Tile, np.ndarray] | None:
            coverage = self.zoning.coverage(tile)
            if not len(coverage.runs):
                return None
            return tile, self.fill(coverage)

        return filter(None, engine.map(filled, self.zoning.tiles(engine), label))


def allocate(
    engine: Engine, weights: Field, zoning: Zoning, count: np.ndarray, label: str = ""
) -> Allocation:
    """Sum each zone's weight and area, in one pass over the tiles.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    weights : Field
        Each cell's weight, which must be finite and not negative.
    zoning : Zoning
        The zones, placed on the grid of the weights.
    count : numpy.ndarray
        The people of each zone.
    label : str
        What the progress bar calls this pass.

    Returns
    -------
    Allocation
        All that is needed to fill any tile with people.
    """

    def zone_sums(coverage: Coverage) -> np.ndarray:
        weight = coverage.aggregate(weights.peek(coverage.tile))
        area_km2 = coverage.aggregate(weights.grid.area_km2(coverage.tile))
        return np.column_stack([weight, area_km2])

    weight, area_km2 = zoning.total(engine, zone_sums, label).T
    return Allocation(weights, zoning, count, weight, area_km2)
