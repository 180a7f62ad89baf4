"""From a recipe's `[growth]` table to its land."""

from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.stack import Stack
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.polygons import read_zones


def land_of(stack: Stack, section: GrowthSection) -> Land:
    """Place the regions on the grid. No layer is computed."""
    if (regions := section.regions) is None:
        land = Land(stack, section)
    else:
        zones = read_zones(
            VectorSource(regions.zones, regions.where, regions.layer, regions.crs), regions.id
        )
        land = Land(stack, section, tuple(zones.ids), Zoning.of(zones.geometry, stack.grid))
    return land
