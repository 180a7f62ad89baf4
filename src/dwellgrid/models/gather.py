"""Gather a census's sample in one pass over the tiles: exact zone sums, and cells chosen by a hash of their ids.

A cell's chance follows its share of its zone's area and layers, since people live in the peaks. Those shares are not
known until the last tile. But a zone's sums only grow, so the sums so far overstate every chance: cells are kept by
those, and thinned as the sums grow. The sample is the same for any tile size, and its memory is bounded.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Tile
from dwellgrid.kernels.sampling import draw_cells, summarise_runs
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.tiles import Engine
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.placed import Placed

SAMPLED_CELLS = 120_000
LEAST_A_ZONE = 20
_PLACE_ROWS = 3  # A table has rows of ones, of x and of y, and then the columns.
_SLACK = 1.001  # Rounding must not drop a cell that the final sums would keep.


class _Drawn(NamedTuple):
    """Cells that may yet be in the sample, a row each."""

    zone: np.ndarray
    id: np.ndarray
    lot: np.ndarray
    share: np.ndarray
    area_km2: np.ndarray
    table: np.ndarray

    @classmethod
    def joined(cls, parts: list["_Drawn"]) -> "_Drawn":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))

    def take(self, index: np.ndarray) -> "_Drawn":
        return _Drawn(*(each[index] for each in self))


@dataclass(frozen=True)
class _Sampler:
    covariates: Covariates
    zoning: Zoning
    amount: np.ndarray  # For each row of a table.
    quota: np.ndarray  # The cells that each zone draws in proportion to that row.
    seed: int

    @classmethod
    def of(cls, covariates: Covariates, zoning: Zoning, seed: int) -> "_Sampler":
        """Area, the amounts and the levels each have an equal say. A small grid is taken whole."""
        amount = np.array([column.amount for column in covariates.columns], bool)
        say = np.concatenate([[1, 0, 0], 1 / np.where(amount, amount.sum(), (~amount).sum())])
        small = shapely.area(zoning.shapes).sum() <= SAMPLED_CELLS
        per_zone = 1e30 if small else max(SAMPLED_CELLS / len(zoning), LEAST_A_ZONE)
        return cls(
            covariates,
            zoning,
            np.append([False] * _PLACE_ROWS, amount),
            per_zone * say / say.sum(),
            seed,
        )

    def units(self, share: np.ndarray, area_km2: np.ndarray) -> np.ndarray:
        return share[:, None] * np.where(self.amount, 1, area_km2[:, None])

    def rates(self, sums: np.ndarray) -> np.ndarray:
        return np.divide(
            self.quota, sums[:, 1], out=np.zeros(sums[:, 1].shape), where=sums[:, 1] > 0
        )

    def thinned(self, drawn: _Drawn, sums: np.ndarray, slack: float) -> tuple[_Drawn, np.ndarray]:
        positive = np.where(np.isfinite(drawn.table), drawn.table, 0).clip(0)
        chance = (
            self.rates(sums)[drawn.zone] * self.units(drawn.share, drawn.area_km2) * positive
        ).sum(axis=1)
        kept = drawn.lot < slack * chance
        return drawn.take(kept), np.minimum(chance[kept], 1)

    def table(self, tile: Tile) -> np.ndarray:
        table = np.empty((len(self.amount), *tile.shape), np.float32)
        x_km, y_km = self.covariates.places_km(tile)
        table[0], table[1], table[2] = 1, x_km, y_km[:, None]
        for row, field in zip(table[_PLACE_ROWS:], self.covariates.fields, strict=True):
            row[:] = field.read(tile)
        if self.covariates.mask is not None:
            np.copyto(table, np.nan, where=~self.covariates.habitable(tile))
        return table.reshape(len(table), -1)

    def __call__(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray, _Drawn] | None:
        """A tile's zones, their sums, the extremes, and the cells that its own sums would keep."""
        coverage, grid = self.zoning.coverage(tile), self.covariates.grid
        if not len(runs := coverage.runs):
            return None
        rows, cols = np.divmod(runs[:, 1], tile.width)
        table = self.table(tile)
        areas = grid.area_km2(tile)
        # Where areas differ along a run, the kernels apply them cell by cell. Elsewhere they are in the run's units.
        by_area = ~self.amount & grid.stretched
        units = self.units(
            coverage.shares, np.ones(len(runs)) if grid.stretched else areas[rows, 0]
        )
        first_ids = (tile.row + rows) * grid.width + tile.col + cols
        sums, extremes = summarise_runs(
            table, runs, units, len(coverage.zones), areas.ravel(), by_area
        )
        salt = np.uint64(((self.seed << 40) + self.seed + 1) % 2**64)
        rates = _SLACK * self.rates(sums)[runs[:, 0]] * units
        run, cell, lot = draw_cells(table, runs, rates, first_ids, salt, areas.ravel(), by_area)
        area_km2 = np.broadcast_to(areas, tile.shape)[np.divmod(cell, tile.width)]
        zone, ids = coverage.zones[runs[run, 0]], first_ids[run] + cell - runs[run, 1]
        drawn = _Drawn(zone, ids, lot.copy(), coverage.shares[run], area_km2, table[:, cell].T)
        return coverage.zones, sums, extremes, drawn


def gather(engine: Engine, covariates: Covariates, census: Placed, seed: int) -> Sample:
    sampler = _Sampler.of(covariates, census.zoning, seed)
    sums = np.zeros((len(census.zoning), 3, len(sampler.amount)))
    lowest, highest = np.full(len(sampler.amount), np.inf), np.full(len(sampler.amount), -np.inf)
    parts: list[_Drawn] = []
    for found in engine.map(sampler, census.zoning.tiles(engine), "Computing layers"):
        if found is not None:
            zones, more, (low, high), drawn = found
            np.add.at(sums, zones, more)
            lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
            parts.append(drawn)
        if sum(len(part.lot) for part in parts[1:]) > 2 * SAMPLED_CELLS:
            parts = [sampler.thinned(_Drawn.joined(parts), sums, _SLACK)[0]]
    if not sums[:, 0, 0].any():
        raise RecipeError(
            f"[model] `mask` holds nowhere in the zones of {census.counts.source}{census.when.after(' in ')}, so nobody could "
            "live there. Check it against the layers' values, which `dwellgrid layers` writes."
        )
    # Tiles add up in an order that depends on their size. Rounding removes the last bits, which boosting would amplify.
    sums, drawn = sums.astype(np.float32).astype(np.float64), _Drawn.joined(parts)
    drawn, chance = sampler.thinned(drawn.take(np.lexsort((drawn.id, drawn.zone))), sums, 1)
    area, table, columns = (
        sums[:, 0, 0],
        np.ascontiguousarray(drawn.table.T),
        slice(_PLACE_ROWS, None),
    )
    lowest, highest = (
        np.where(np.isfinite(each), each, np.nan)[columns] for each in (lowest, highest)
    )
    return Sample(
        columns=covariates.columns,
        count=census.count,
        area_km2=area,
        centre_km=(sums[:, 0, 1:_PLACE_ROWS] / np.maximum(area, 1e-300)[:, None]).round(6),
        sums=sums[:, 0, columns],
        known=sums[:, 2, columns],
        lowest=lowest,
        highest=highest,
        cells=Cells(
            table[columns], drawn.area_km2, table[1].astype(np.float64), table[2].astype(np.float64)
        ),
        zone=drawn.zone,
        weight=drawn.share.astype(np.float32) / chance,
    )
