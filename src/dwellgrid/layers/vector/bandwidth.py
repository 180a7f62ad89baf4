"""Choose the bandwidth whose density, summed over each zone's habitable cells, correlates best with the census."""

from collections.abc import Sequence

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.pca import first_component, moments_of
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.kernel import Kernel
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

FEWEST_TO_CHOOSE = 5
_LADDER_M = np.outer(10.0 ** np.arange(-1, 8), [1, 1.5, 2, 3, 4, 6, 8]).ravel()


def candidates_m(cell_m: float) -> list[float]:
    """400 to 8,000 m for cells of 100 m. Finer cells also try less, and coarser ones more.

    >>> candidates_m(100)
    [400.0, 600.0, 800.0, 1000.0, 1500.0, 2000.0, 3000.0, 4000.0, 6000.0, 8000.0]
    """
    least, most = np.clip(400, cell_m, 4 * cell_m), np.clip(8000, 8 * cell_m, 400 * cell_m)
    return _LADDER_M[(0.95 * least <= _LADDER_M) & (1.05 * most >= _LADDER_M)].tolist()


def correlations(
    indexes: Sequence[Index],
    kernels: Sequence[Kernel],
    census: Placed,
    mask: Field | None,
    engine: Engine,
) -> np.ndarray:
    """Give Pearson's r for each kernel, NaN if there is none. Several indexes are judged by their first component."""
    zoning, layers = census.zoning, len(indexes)

    def chunk(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coverage = zoning.coverage(tile)
        habitable = (coverage.spread() > 0) & (True if mask is None else mask.read(tile) > 0)
        area_km2 = zoning.grid.area_km2(tile) * habitable
        sums = np.zeros((len(coverage.zones), len(kernels), layers))
        moments = np.zeros((len(kernels), layers + 1, layers + 1))
        for at, kernel in enumerate(kernels if habitable.any() else ()):
            densities = [kernel.density(index, tile) for index in indexes]
            sums[:, at] = np.column_stack(
                [coverage.aggregate(density * area_km2) for density in densities]
            )
            if layers > 1:
                moments[at] = moments_of(np.stack([density[habitable] for density in densities]))
        return coverage.zones, sums, moments

    sums, moments = (
        np.zeros((len(zoning), len(kernels), layers)),
        np.zeros((len(kernels), layers + 1, layers + 1)),
    )
    for zones, tile_sums, tile_moments in engine.map(
        chunk, zoning.tiles(engine), "Choosing a bandwidth"
    ):
        np.add.at(sums, zones, tile_sums)
        moments += tile_moments
    factors = np.array([first_component(each)[0] if layers > 1 else [1.0] for each in moments])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.corrcoef(census.count, (sums * factors).sum(axis=2).T)[0, 1:].round(9)
