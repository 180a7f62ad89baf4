"""Judge bandwidths by how well their densities, summed over zones, correlate with the census."""

from collections.abc import Sequence

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.pca import first_component, moments_of
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.kernel import Kernel
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

FEWEST_TO_CHOOSE = 5  # Zones. A rule of thumb: over fewer, a correlation is mostly chance.

# Round numbers from 0.1 m to 80,000 km, each at most one and a half times the last.
_LADDER_M = np.outer(10.0 ** np.arange(-1, 8), [1, 1.5, 2, 3, 4, 6, 8]).ravel()

# The range that the MGWR paper tried, on cells of 100 m.
_USUAL_NARROWEST_M = 400
_USUAL_WIDEST_M = 8000
# On other cells, each end of that range moves until it is within these numbers of cells. They are
# a matter of judgement.
_NARROWEST_CELLS = (1, 4)
_WIDEST_CELLS = (8, 400)
# A rung just beyond an end is tried too, since cells seldom have a round size in metres.
_BELOW_NARROWEST = 0.95
_ABOVE_WIDEST = 1.05

_CORRELATION_DECIMALS = 9  # The last bits of zone sums depend on the tiles, and must not decide.


def candidates_m(cell_m: float) -> list[float]:
    """List the bandwidths to choose from.

    Parameters
    ----------
    cell_m : float
        The side of a cell.

    Returns
    -------
    list of float
        Rising radii in metres: 400 to 8,000 for cells of 100 m. Finer cells also try less, and
        coarser ones more.

    Examples
    --------
    >>> candidates_m(100)
    [400.0, 600.0, 800.0, 1000.0, 1500.0, 2000.0, 3000.0, 4000.0, 6000.0, 8000.0]
    """
    narrowest_m = np.clip(_USUAL_NARROWEST_M, *np.multiply(_NARROWEST_CELLS, cell_m))
    widest_m = np.clip(_USUAL_WIDEST_M, *np.multiply(_WIDEST_CELLS, cell_m))
    wide_enough = _BELOW_NARROWEST * narrowest_m <= _LADDER_M
    narrow_enough = _ABOVE_WIDEST * widest_m >= _LADDER_M
    return _LADDER_M[wide_enough & narrow_enough].tolist()


def census_correlations(
    indexes: Sequence[Index],
    kernels: Sequence[Kernel],
    census: Placed,
    mask: Field | None,
    engine: Engine,
) -> np.ndarray:
    """Correlate the zones' counts with densities, summed over each zone's habitable cells.

    Parameters
    ----------
    indexes : sequence of Index
        The points of each layer. Several layers are judged by their first principal component.
    kernels : sequence of Kernel
        The bandwidths to judge.
    census : Placed
        The zones and their counts.
    mask : Field or None
        Positive where people can live. With None they can anywhere in the zones.
    engine : Engine
        Runs the pass over the tiles.

    Returns
    -------
    numpy.ndarray
        Pearson's r for each kernel, or NaN if there is none.
    """
    sums, moments = _zone_sums_and_moments(indexes, kernels, census, mask, engine)
    if len(indexes) > 1:
        factors = np.array([first_component(of_kernel)[0] for of_kernel in moments])
    else:
        factors = np.ones((len(kernels), 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        component_sums = (sums * factors).sum(axis=2)
        with_counts = np.corrcoef(census.count, component_sums.T)[0, 1:]
        return with_counts.round(_CORRELATION_DECIMALS)


def _zone_sums_and_moments(
    indexes: Sequence[Index],
    kernels: Sequence[Kernel],
    census: Placed,
    mask: Field | None,
    engine: Engine,
) -> tuple[np.ndarray, np.ndarray]:
    """Give sums of shape (zones, kernels, layers), and for each kernel its layers' `moments_of`."""
    zoning = census.zoning
    layers = len(indexes)
    moments_shape = (len(kernels), layers + 1, layers + 1)

    def sum_tile(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coverage = zoning.coverage(tile)
        habitable = coverage.reached()
        if mask is not None:
            habitable &= mask.read(tile) > 0
        habitable_km2 = zoning.grid.area_km2(tile) * habitable
        sums = np.zeros((len(coverage.zones), len(kernels), layers))
        moments = np.zeros(moments_shape)
        if not habitable.any():
            return coverage.zones, sums, moments
        for position, kernel in enumerate(kernels):
            densities = [kernel.density(index, tile) for index in indexes]
            for layer, density in enumerate(densities):
                sums[:, position, layer] = coverage.aggregate(density * habitable_km2)
            if layers > 1:
                habitable_densities = np.stack([density[habitable] for density in densities])
                moments[position] = moments_of(habitable_densities)
        return coverage.zones, sums, moments

    sums = np.zeros((len(zoning), len(kernels), layers))
    moments = np.zeros(moments_shape)
    results = engine.map(sum_tile, zoning.tiles(engine), "Choosing a bandwidth")
    for zones, tile_sums, tile_moments in results:
        np.add.at(sums, zones, tile_sums)
        moments += tile_moments
    return sums, moments
