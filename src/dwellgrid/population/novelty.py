"""How far a model is used beyond what it saw."""

import operator

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.fitting import inhabitable
from dwellgrid.models.sample import Sample
from dwellgrid.tiles import Engine
from dwellgrid.zones.zoning import Zoning


def share_unseen(engine: Engine, sample: Sample, covariates: Covariates, zoning: Zoning) -> float:
    """Measure how much of a year's land is unlike any that the model learned from.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    sample : Sample
        What the model was fitted to, which holds each covariate's range at the census.
    covariates : Covariates
        The same covariates, at the date of the map.
    zoning : Zoning
        The zones that are mapped.

    Returns
    -------
    float
        The share of the zones' habitable cells in which some covariate lies outside its range.
    """
    lowest = sample.lowest[:, None]
    highest = sample.highest[:, None]

    def count_cells(tile: Tile) -> np.ndarray:
        cells = inhabitable(covariates, [zoning], tile)
        if not len(cells):
            return np.zeros(2)
        values = covariates.cells(tile, cells).values
        is_unseen = ((values < lowest) | (values > highest)).any(axis=0)
        return np.array([is_unseen.sum(), len(cells)])

    unseen, habitable = engine.fold(count_cells, zoning.tiles(engine), operator.add, np.zeros(2))
    return float(unseen / max(habitable, 1))
