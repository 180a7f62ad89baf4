"""From a recipe's ``[growth]`` table to its land."""

from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.stack import Stack
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.zones.polygons import read_zones
from dwellgrid.zones.zoning import Zoning


def land_of(stack: Stack, section: GrowthSection) -> Land:
    """Read the regions, and place them on the grid. No layer is computed.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    section : GrowthSection
        The ``[growth]`` table. If it has no `regions`, the whole grid is one.

    Returns
    -------
    Land
        The land that the cities grow on.
    """
    regions = section.regions
    if regions is None:
        return Land(stack, section)
    source = VectorSource(regions.zones, regions.where, regions.layer, regions.crs)
    zones = read_zones(source, regions.id)
    return Land(stack, section, tuple(zones.ids), Zoning.of(zones.geometry, stack.grid))
