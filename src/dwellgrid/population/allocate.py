"""The one allocator, from a field of weights to a field of people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zonal.homes import Homes, PeopleMap
from dwellgrid.zones.coverage import Coverage, Zoning


@dataclass(frozen=True)
class Allocation:
    """Each zone's count, shared among its cells by coverage x weight, or by area if it has no weight."""

    weights: Field
    zoning: Zoning
    count: np.ndarray
    weight: np.ndarray  # Each zone's sum of coverage x weight.
    area_km2: np.ndarray

    @cached_property
    def per_weight(self) -> np.ndarray:
        return np.divide(
            self.count, self.weight, out=np.zeros(len(self.count)), where=self.weight > 0
        )

    @cached_property
    def per_km2(self) -> np.ndarray:
        return np.divide(
            self.count, self.area_km2, out=np.zeros(len(self.count)), where=self.by_area
        )

    @property
    def by_area(self) -> np.ndarray:
        """The zones that have people but no weight."""
        return (self.count > 0) & (self.weight == 0) & (self.area_km2 > 0)

    def of(self, count: np.ndarray) -> "Allocation":
        """Share other counts, such as a group's, in the same way."""
        return replace(self, count=count)

    @property
    def homes(self) -> Homes:
        """Whose people each cell holds."""
        labels = self.zoning.labels
        return Homes(
            self.zoning.unmerged(), self.per_weight[None, labels], self.per_km2[None, labels]
        )

    def fill(self, coverage: Coverage) -> np.ndarray:
        """Give a tile's people, NaN outside the zones."""
        tile = coverage.tile
        if not len(coverage.runs):
            return np.full(tile.shape, np.nan, np.float32)
        people = coverage.spread(self.per_weight) * self.weights.read(tile)
        if self.per_km2[coverage.zones].any():
            people += coverage.spread(self.per_km2) * self.zoning.grid.area_km2(tile)
        people[coverage.spread() == 0] = np.nan
        return people.astype(np.float32)

    def tiles(self, engine: Engine, label: str = "") -> Iterator[tuple[Tile, np.ndarray]]:
        """Give the people of each tile that a zone reaches."""

        def filled(tile: Tile) -> tuple[Tile, np.ndarray] | None:
            coverage = self.zoning.coverage(tile)
            return (tile, self.fill(coverage)) if len(coverage.runs) else None

        return filter(None, engine.map(filled, self.zoning.tiles(engine), label))

    @property
    def people(self) -> Field:
        key = key_of(self.weights.key, self.zoning.key, self.count)
        return Field(
            key, self.zoning.grid, "amount", lambda tile: self.fill(self.zoning.coverage(tile))
        )

    @property
    def map(self) -> PeopleMap:
        return PeopleMap([self.people], self.homes)


def allocate(
    engine: Engine, weights: Field, zoning: Zoning, count: np.ndarray, label: str = ""
) -> Allocation:
    """Weights must be finite and not negative."""

    def sums(coverage: Coverage) -> np.ndarray:
        parts = weights.read(coverage.tile), weights.grid.area_km2(coverage.tile)
        return np.column_stack([coverage.aggregate(part) for part in parts])

    return Allocation(weights, zoning, count, *zoning.total(engine, sums, label).T)
