"""From a recipe's `[growth]` table to its demand."""

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.growth.demand.demand import Demand, read_demand
from dwellgrid.growth.demand.estimate import estimate_demand
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.distance import positions_m


def demand_of(land: Land, seed: int) -> Demand:
    """Read or estimate the demand, on land that has a city to grow from."""
    section = land.section
    survey = land.survey(section.start)
    if not survey.urban_cells.any():
        raise InputError(
            f"[growth] urban: {section.urban!r} is 1 in no cell{' of the regions' if land.zoning else ''} in "
            f"{section.start}, so there is no city to grow from. Check the layer, which `dwellgrid layers` writes."
        )
    if section.volume and not survey.urban_m3.any():
        raise InputError(
            f"[growth] volume: {section.volume!r} is zero on all urban land in {section.start}. Check it."
        )
    if isinstance(section.demand, str):
        return read_demand(section.demand, land)
    return estimate_demand(section.demand, land, _centres_m(land), seed)


def _centres_m(land: Land) -> np.ndarray:
    if land.zoning is None:
        return np.zeros((1, 3))
    grid, centres = land.stack.grid, shapely.centroid(land.zoning.shapes)
    cols, rows = np.nan_to_num(shapely.bounds(centres)[:, :2]).T
    return positions_m(grid, *grid.to_xy(rows, cols)).T
