"""From a recipe's ``[growth]`` table to its demand."""

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.growth.demand.estimate import estimate_demand
from dwellgrid.growth.demand.given import read_demand
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.distance import positions_m


def demand_of(land: Land, seed: int) -> Demand:
    """Read or estimate the demand, and refuse land that has no city to grow from.

    Parameters
    ----------
    land : Land
        Its ``[growth]`` table names a table of demand, or says how to estimate it.
    seed : int
        The seed of the random forest that an estimate is compared with.

    Returns
    -------
    Demand
        The stock that each region must reach.
    """
    _require_city(land)
    wanted = land.section.demand
    if isinstance(wanted, str):
        return read_demand(wanted, land)
    return estimate_demand(wanted, land, _centres_m(land), seed)


def _require_city(land: Land) -> None:
    section = land.section
    stocks = land.survey(section.start)
    if not stocks.urban_cells.any():
        where = " of the regions" if land.zoning else ""
        raise InputError(
            f"[growth] urban: {section.urban!r} is 1 in no cell{where} in {section.start}, so "
            "there is no city to grow from. Check the layer, which `dwellgrid layers` writes."
        )
    if section.volume and not stocks.urban_m3.any():
        raise InputError(
            f"[growth] volume: {section.volume!r} is zero on all urban land in {section.start}. "
            "Check it."
        )


def _centres_m(land: Land) -> np.ndarray:
    """The Cartesian coordinates of the regions' centroids, with the shape (regions, 3)."""
    if land.zoning is None:
        return np.zeros((1, 3))
    grid = land.stack.grid
    centres = shapely.centroid(land.zoning.shapes)
    # A point's bounds are its coordinates, and an empty point has some too, which are NaN.
    cols, rows = np.nan_to_num(shapely.bounds(centres)[:, :2]).T
    return positions_m(grid, *grid.to_xy(rows, cols)).T
