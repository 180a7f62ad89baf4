"""Gather a census's sample in one pass over the tiles: exact zone sums, and some cells.

Each cell has a *lot*, a number from 0 to 1 that is a hash of its id, and is taken if that is below
its chance. A cell's chance follows its share of its zone's area and layers, since people live in
the peaks. Those shares are not known until the last tile. But a zone's sums only grow, so the sums
so far overstate every chance: cells are kept by those, and thinned as the sums grow. The sample is
the same for any tile size, and its memory is bounded.

A *table* here has a row of ones, rows of x and of y, and then a row for each column.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Tile
from dwellgrid.kernels.sampling import draw_cells, summarise_runs
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import LEAST_DIVISOR, Cells, Sample
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning

# About so many cells are drawn, or so many a zone if that is more. A fit's memory and time follow
# them. Both numbers are empirical.
SAMPLED_CELLS = 120_000
_FEWEST_CELLS_A_ZONE = 20
# A quota so large that every cell is drawn. It is finite, as it is multiplied by zeros.
_EVERY_CELL = 1e30
# Rounding must not drop a cell that the final sums would keep.
_SLACK = 1.001
# The salt is added to a cell's id, so the seed is shifted above any id: no two seeds share a lot.
_SEED_SHIFT_BITS = 40
# Centres are rounded to a millimetre, as their last bits mean nothing.
_CENTRE_DECIMALS = 6

# The rows of a table.
_ONES, _X, _Y = range(3)
_PLACE_ROWS = 3
# The sums that `summarise_runs` gives for each zone and row: of the values, of their positive
# parts, and of one for each known value.
_KINDS_OF_SUM = 3
_TOTAL, _POSITIVE, _KNOWN = range(_KINDS_OF_SUM)


class _Drawn(NamedTuple):
    """Cells that may yet be in the sample.

    Attributes
    ----------
    zone, id, lot, area_km2 : numpy.ndarray
        Each cell's zone, flat index in the grid, lot and area.
    share : numpy.ndarray
        The part of the cell that its zone covers.
    table : numpy.ndarray
        (cells, rows): its column of the tile's table.
    """

    zone: np.ndarray
    id: np.ndarray
    lot: np.ndarray
    share: np.ndarray
    area_km2: np.ndarray
    table: np.ndarray

    @classmethod
    def joined(cls, parts: list["_Drawn"]) -> "_Drawn":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, index: np.ndarray) -> "_Drawn":
        return _Drawn(*(array[index] for array in self))


class _Gathered(NamedTuple):
    """What a tile, or all of them, gave.

    Attributes
    ----------
    sums : numpy.ndarray
        (zones, kinds of sum, rows).
    lowest, highest : numpy.ndarray
        Each row's extremes, which are infinite if it has no known value.
    drawn : list of _Drawn
        The cells that those sums would keep, and perhaps more, in parts.
    """

    sums: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    drawn: list[_Drawn]


@dataclass(frozen=True)
class _Sampler:
    """The function of a tile, and the rule by which cells are kept.

    Attributes
    ----------
    covariates : Covariates
        The columns and the mask.
    zoning : Zoning
        The census's zones.
    amount : numpy.ndarray
        For each row of a table, whether it is summed over cells and not over km2.
    quota : numpy.ndarray
        The cells that each zone draws in proportion to that row.
    seed : int
        The seed of the lots.
    """

    covariates: Covariates
    zoning: Zoning
    amount: np.ndarray
    quota: np.ndarray
    seed: int

    @classmethod
    def of(cls, covariates: Covariates, zoning: Zoning, seed: int) -> "_Sampler":
        """Area, the amounts and the levels each have an equal say. A small grid is taken whole."""
        is_amount = np.array([column.amount for column in covariates.columns], bool)
        of_its_kind = np.where(is_amount, is_amount.sum(), (~is_amount).sum())
        say = np.concatenate([[1, 0, 0], 1 / of_its_kind])
        if shapely.area(zoning.shapes).sum() <= SAMPLED_CELLS:
            cells_a_zone = _EVERY_CELL
        else:
            cells_a_zone = max(SAMPLED_CELLS / len(zoning), _FEWEST_CELLS_A_ZONE)
        amount = np.append([False] * _PLACE_ROWS, is_amount)
        return cls(covariates, zoning, amount, cells_a_zone * say / say.sum(), seed)

    def units(self, share: np.ndarray, area_km2: np.ndarray) -> np.ndarray:
        """(cells, rows): what a value is multiplied by as it is added to its zone's sum."""
        return share[:, None] * np.where(self.amount, 1, area_km2[:, None])

    def rates(self, sums: np.ndarray) -> np.ndarray:
        """(zones, rows): the chance that a cell earns for each unit that it adds to a sum."""
        positive = sums[:, _POSITIVE]
        return np.divide(self.quota, positive, out=np.zeros(positive.shape), where=positive > 0)

    def thinned(
        self, drawn: _Drawn, zone_rates: np.ndarray, slack: float
    ) -> tuple[_Drawn, np.ndarray]:
        """The cells that these `rates` keep, and each one's chance of being kept."""
        positive = np.where(np.isfinite(drawn.table), drawn.table, 0).clip(0)
        rates = zone_rates[drawn.zone] * self.units(drawn.share, drawn.area_km2)
        chance = (rates * positive).sum(axis=1)
        kept = drawn.lot < slack * chance
        return drawn.take(kept), np.minimum(chance[kept], 1)

    def table(self, tile: Tile) -> np.ndarray:
        """(rows, cells), with every row unknown outside the mask."""
        table = np.empty((len(self.amount), *tile.shape), np.float32)
        x_km, y_km = self.covariates.places_km(tile)
        table[_ONES] = 1
        table[_X] = x_km
        table[_Y] = y_km[:, None]
        for row, field in zip(table[_PLACE_ROWS:], self.covariates.fields, strict=True):
            row[:] = field.peek(tile)
        if self.covariates.mask is not None:
            np.copyto(table, np.nan, where=~self.covariates.habitable(tile))
        return table.reshape(len(table), -1)

    def __call__(self, tile: Tile) -> tuple[np.ndarray, _Gathered] | None:
        """Give a tile's zones and what it holds of them, or None if it has none."""
        coverage = self.zoning.coverage(tile)
        runs = coverage.runs
        if not len(runs):
            return None
        grid = self.covariates.grid
        zone_in_tile = runs[:, 0]
        first_cell = runs[:, 1]
        rows, cols = np.divmod(first_cell, tile.width)
        table = self.table(tile)

        # Where areas differ along a run, the kernels apply them cell by cell. Elsewhere they are
        # in the run's units.
        areas_km2 = grid.area_km2(tile)
        flat_km2 = areas_km2.ravel()
        by_area = ~self.amount & grid.stretched
        run_km2 = np.ones(len(runs)) if grid.stretched else areas_km2[rows, 0]
        units = self.units(coverage.shares, run_km2)
        sums, extremes = summarise_runs(table, runs, units, len(coverage.zones), flat_km2, by_area)

        first_ids = (tile.row + rows) * grid.width + tile.col + cols
        salt = np.uint64(((self.seed << _SEED_SHIFT_BITS) + self.seed + 1) % 2**64)
        rates = _SLACK * self.rates(sums)[zone_in_tile] * units
        run, cell, lot = draw_cells(table, runs, rates, first_ids, salt, flat_km2, by_area)
        drawn = _Drawn(
            zone=coverage.zones[zone_in_tile[run]],
            id=first_ids[run] + cell - first_cell[run],
            lot=lot.copy(),
            share=coverage.shares[run],
            area_km2=np.broadcast_to(areas_km2, tile.shape)[np.divmod(cell, tile.width)],
            table=table[:, cell].T,
        )
        lowest, highest = extremes
        return coverage.zones, _Gathered(sums, lowest, highest, [drawn])


def gather(engine: Engine, covariates: Covariates, census: Placed, seed: int) -> Sample:
    """Gather what a model sees of a census.

    Parameters
    ----------
    engine : Engine
        What runs the pass over the tiles, which also computes and caches the layers.
    covariates : Covariates
        The columns and the mask, at the census's date.
    census : Placed
        The counts, with their zones on the grid.
    seed : int
        The seed of the cells' lots.

    Returns
    -------
    Sample
        The same to the last bit for any tiles and workers.
    """
    sampler = _Sampler.of(covariates, census.zoning, seed)
    gathered = _over_tiles(engine, sampler)
    if not gathered.sums[:, _TOTAL, _ONES].any():
        raise RecipeError(
            f"[model] `mask` holds nowhere in the zones of {census.counts.source}"
            f"{census.when.after(' in ')}, so nobody could live there. Check it against the "
            "layers' values, which `dwellgrid layers` writes."
        )
    # Tiles add up in an order that depends on their size. Rounding removes the last bits, which
    # boosting would amplify.
    sums = gathered.sums.astype(np.float32).astype(np.float64)
    drawn, chance = _thinned(engine, sampler, gathered.drawn, sums, slack=1)
    order = np.lexsort((drawn.id, drawn.zone))
    drawn = drawn.take(order)
    chance = chance[order]

    area_km2 = sums[:, _TOTAL, _ONES]
    centre_km = sums[:, _TOTAL, _X:_PLACE_ROWS] / np.maximum(area_km2, LEAST_DIVISOR)[:, None]
    table = np.ascontiguousarray(drawn.table.T)
    x_km = table[_X].astype(np.float64)
    y_km = table[_Y].astype(np.float64)
    return Sample(
        columns=covariates.columns,
        count=census.count,
        area_km2=area_km2,
        centre_km=centre_km.round(_CENTRE_DECIMALS),
        sums=sums[:, _TOTAL, _PLACE_ROWS:],
        known=sums[:, _KNOWN, _PLACE_ROWS:],
        lowest=_finite_or_nan(gathered.lowest[_PLACE_ROWS:]),
        highest=_finite_or_nan(gathered.highest[_PLACE_ROWS:]),
        cells=Cells(table[_PLACE_ROWS:], drawn.area_km2, x_km, y_km),
        zone=drawn.zone,
        weight=drawn.share.astype(np.float32) / chance,
    )


def _over_tiles(engine: Engine, sampler: _Sampler) -> _Gathered:
    """Add up the tiles, and thin their cells whenever two samples' worth have come in."""
    rows = len(sampler.amount)
    sums = np.zeros((len(sampler.zoning), _KINDS_OF_SUM, rows))
    lowest = np.full(rows, np.inf)
    highest = np.full(rows, -np.inf)
    parts: list[_Drawn] = []
    for found in engine.map(sampler, sampler.zoning.tiles(engine), "Computing layers"):
        if found is None:
            continue
        zones, in_tile = found
        np.add.at(sums, zones, in_tile.sums)
        lowest = np.minimum(lowest, in_tile.lowest)
        highest = np.maximum(highest, in_tile.highest)
        parts += in_tile.drawn
        if sum(len(part.lot) for part in parts[1:]) > 2 * SAMPLED_CELLS:
            thinned, _ = _thinned(engine, sampler, parts, sums, _SLACK)
            parts = [thinned]
    return _Gathered(sums, lowest, highest, parts)


def _thinned(
    engine: Engine, sampler: _Sampler, parts: list[_Drawn], sums: np.ndarray, slack: float
) -> tuple[_Drawn, np.ndarray]:
    """Join the cells of some parts that these sums keep, and give each one's chance."""
    thin = partial(sampler.thinned, zone_rates=sampler.rates(sums), slack=slack)
    kept, chances = zip(*engine.local.map(thin, parts), strict=True)
    return _Drawn.joined(list(kept)), np.concatenate(chances)


def _finite_or_nan(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
