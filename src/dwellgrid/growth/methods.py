"""The methods of growth, by the names that a recipe gives them."""

from collections.abc import Callable
from typing import Any

from dwellgrid.growth.auto.method import AutoGrowth
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.growth.meca.method import Meca
from dwellgrid.growth.method import GrowthMethod
from dwellgrid.growth.sites.land import Land

_METHODS: dict[str, Callable[[Land, bool, Any, int], GrowthMethod]] = {
    "auto": AutoGrowth,
    "meca": Meca,
}


def learn_growth(land: Land, demand: Demand, seed: int) -> GrowthMethod:
    """Fit the recipe's method of growth to the cities as they are, and as they were.

    Parameters
    ----------
    land : Land
        Where cities can grow. Its ``[growth]`` table names the method.
    demand : Demand
        How much they are to grow, which decides how many cells must be able to change.
    seed : int
        The seed of everything random.

    Returns
    -------
    GrowthMethod
        The fitted method.
    """
    method = _METHODS[land.section.method]
    return method(land, demand.by_volume, demand.most_needed, seed)
