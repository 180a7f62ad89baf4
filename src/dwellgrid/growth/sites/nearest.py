"""Choose the sites: the urban cells, and the open cells that are nearest to them.

Growth keeps a row in memory for each site, so land far from any city is left out.
"""

from typing import NamedTuple, Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.growth.sites.sites import Sites, gather_sites
from dwellgrid.growth.sites.stocks import BuiltLand, RegionStocks
from dwellgrid.layers.distance import distance_to
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack

SPARE = 5
"""Open sites for each one that is expected to be built on, so that a method has a choice.

The figure is empirical.
"""
LEAST_SITES = 1_000_000
"""Up to this many cells of open land are all kept as sites, whatever the demand."""

# A cell further from urban land than the widest disc has none in its discs, so they are not summed.
# This factor is a margin on that distance, as cells differ in size.
_REACH_MARGIN = 1.1


class _Candidates(NamedTuple):
    """Cells that could be sites: the id of each, its region's number, and its nearness."""

    ids: np.ndarray
    regions: np.ndarray
    nearness: np.ndarray

    def where(self, keep: np.ndarray) -> "_Candidates":
        return _Candidates(self.ids[keep], self.regions[keep], self.nearness[keep])


def site_quotas(stocks: RegionStocks, needed: np.ndarray) -> np.ndarray:
    """Decide how many sites each region may keep.

    Parameters
    ----------
    stocks : RegionStocks
        The regions as they are before they grow.
    needed : numpy.ndarray
        The number of new urban cells that each region is expected to need.

    Returns
    -------
    numpy.ndarray
        Its urban cells, and `SPARE` open ones for each that is needed, or its part of
        `LEAST_SITES` if that is more.
    """
    least = LEAST_SITES * stocks.cells / stocks.cells.sum() + 1
    return stocks.urban_cells + np.maximum(SPARE * needed, least)


def nearest_sites(
    stack: Stack, built: BuiltLand, barred: Field, tiles: list[Tile], quotas: np.ndarray
) -> Sites:
    """Fill each region's quota of sites, with its urban cells first.

    Parameters
    ----------
    stack : Stack
        Gives the grid, the engine and the stores.
    built : BuiltLand
        The regions and their cities before they grow.
    barred : Field
        1 where nothing may be built.
    tiles : list of Tile
        The tiles that the regions lie in.
    quotas : numpy.ndarray
        The number of sites for each region. Cells that tie with its last are kept too.

    Returns
    -------
    Sites
        The chosen cells.
    """
    engine = stack.engine
    grid = stack.grid
    distance = distance_to(built.urban, engine, stack.cache).stored(stack.store)

    def rank_tile(tile: Tile) -> _Candidates:
        return _candidates(built, barred, distance, tile)

    def describe(tile: Tile, flat: np.ndarray) -> np.ndarray:
        area_km2 = grid.cell_areas_km2(tile, flat).astype(np.float32)
        fields = (built.urban, built.volume, barred, distance)
        values = [field.read(tile).take(flat) for field in fields]
        return np.stack([area_km2, *values])

    shortlist = engine.fold(rank_tile, tiles, _Shortlist.add, _Shortlist(quotas), "Choosing sites")
    ids, regions = shortlist.by_id()
    area_km2, urban, volume_m3, is_barred, distance_m = gather_sites(engine, grid, ids, describe)
    # The copies let go of the table that these columns are rows of.
    return Sites(
        grid=grid,
        ids=ids,
        region=regions,
        area_km2=area_km2.copy(),
        urban=urban == 1,
        volume_m3=np.nan_to_num(volume_m3),
        allowed=is_barred == 0,
        distance_m=distance_m.copy(),
    )


def _candidates(built: BuiltLand, barred: Field, distance: Field, tile: Tile) -> _Candidates:
    """Score a tile's urban cells and its open ones by their nearness to urban land.

    The score is the urban share of a cell's discs, and one more if it is urban itself. Where that
    is zero, it is minus the distance to urban land.
    """
    grid = built.urban.grid
    padded = built.urban.read(tile.padded(REACH))
    labels = built.region.read(tile)
    urban = padded[REACH:-REACH, REACH:-REACH]
    is_open = (urban == 0) & (barred.read(tile) == 0)
    flat = np.flatnonzero((labels >= 0) & ((urban == 1) | is_open))
    if not len(flat):
        return _Candidates(flat, flat.astype(np.int32), flat.astype(np.float32))

    distance_m = distance.read(tile).take(flat)
    longest_side_m = np.maximum(*grid.cell_size_m(tile)).max()
    is_near = distance_m <= REACH * longest_side_m * _REACH_MARGIN
    near_cells = flat[is_near]
    share = np.zeros(len(flat), np.float32)
    share[is_near] = nearby(padded, tile, near_cells).mean(axis=0) + urban.take(near_cells)
    return _Candidates(
        ids=grid.cell_ids(tile).take(flat),
        regions=labels.take(flat).astype(np.int32),
        nearness=np.where(share > 0, share, -distance_m),
    )


class _Shortlist:
    """Keeps each region's quota of the nearest cells, in memory that follows the quotas."""

    def __init__(self, quotas: np.ndarray) -> None:
        self.quotas = quotas
        self.cutoffs = np.full(len(quotas), -np.inf, np.float32)
        self.parts: list[_Candidates] = []
        self.held = 0

    def add(self, candidates: _Candidates) -> Self:
        """Take in one tile's cells."""
        self._keep(candidates)
        if self.held > 2 * self.quotas.sum():
            self._prune()
        return self

    def by_id(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the chosen cells in order, and their regions."""
        self._prune()
        chosen = self._joined()
        order = np.argsort(chosen.ids)
        return chosen.ids[order], chosen.regions[order]

    def _keep(self, candidates: _Candidates) -> None:
        """Hold those that reach their region's cutoff."""
        kept = candidates.where(candidates.nearness >= self.cutoffs[candidates.regions])
        self.parts.append(kept)
        self.held += len(kept.ids)

    def _joined(self) -> _Candidates:
        columns = zip(*self.parts, strict=True)
        return _Candidates(*map(np.concatenate, columns))

    def _prune(self) -> None:
        """Raise the cutoff of each region that is over its quota, and drop the cells below it.

        Cells that tie with a region's last are all kept, so that the order of tiles cannot matter.
        """
        candidates = self._joined()
        self.parts.clear()
        self.held = 0
        counts = np.bincount(candidates.regions, minlength=len(self.quotas))
        in_order = candidates.nearness[np.argsort(candidates.regions, kind="stable")]
        by_region = np.split(in_order, counts.cumsum()[:-1])
        for region in np.flatnonzero(counts > self.quotas):
            dropped = counts[region] - int(self.quotas[region])
            self.cutoffs[region] = np.partition(by_region[region], dropped)[dropped]
        self._keep(candidates)
