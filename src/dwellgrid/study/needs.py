"""Where and when a study needs the layers that it takes from public sources."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from dwellgrid.catalogue.ground import Ground
from dwellgrid.layers.distance import LayerDistanceSpec
from dwellgrid.layers.pca import PcaSpec
from dwellgrid.layers.vector.bandwidth import candidates_m
from dwellgrid.layers.vector.density import DensitySpec
from dwellgrid.layers.vector.proximity import FileDistanceSpec
from dwellgrid.recipe.growth import EstimatedDemand
from dwellgrid.recipe.layers import Derived, LayerSpec
from dwellgrid.recipe.mentions import Mention
from dwellgrid.recipe.schema import Recipe
from dwellgrid.study.study import Study, distinct_zones
from dwellgrid.tiles import MARGIN
from dwellgrid.when import NO_YEAR
from dwellgrid.zones.counts import read_counts
from dwellgrid.zones.place import project

# A cell on a zone's border reaches beyond it by up to its diagonal.
_BORDER_CELLS = 1.5
# A distance is exact up to this far. Few people live farther from a road or from water, and a
# wider margin would soon fetch the neighbouring countries.
_DISTANCE_REACH_M = 20_000
# Growth is learned from two steps of a decade before its start.
_GROWTH_YEARS_BEFORE = (0, 10, 20)
# The panel of demand has three coefficients, which three dates of one region cannot test. GDP at
# purchasing power goes back to 1990, so earlier dates would seldom be used.
_HISTORY_YEARS_BEFORE = range(0, 31, 5)


@dataclass(frozen=True)
class Needs:
    """The ground and the years that a recipe's layers must cover.

    Attributes
    ----------
    recipe : Recipe
        The recipe, with all its layers.
    study : Study
        Its counts on their grid. It need have no layers yet.
    """

    recipe: Recipe
    study: Study

    def ground(self, mention: Mention) -> Ground:
        """Give the ground that a source is needed on.

        Parameters
        ----------
        mention : Mention
            A layer, or a raster under ``[compare]``.

        Returns
        -------
        Ground
            The zones, with as wide a margin as any layer looks beyond a cell.
        """
        spec = None if mention.is_published else self.recipe.layers[str(mention.place[1])]
        if isinstance(spec, FileDistanceSpec):
            return self._ground.widened(_DISTANCE_REACH_M)
        if isinstance(spec, DensitySpec):
            tried_m = candidates_m(self.study.grid.resolution_m)
            return self._ground.widened(tried_m[-1] if spec.bandwidth == "auto" else spec.bandwidth)
        return self._ground

    def years(self, mention: Mention) -> tuple[int, ...]:
        """List the years that a source is needed in.

        Parameters
        ----------
        mention : Mention
            A layer, or a raster under ``[compare]``.

        Returns
        -------
        tuple of int
            Those that are learned from or mapped; for ``[compare]``, the one that is compared.
        """
        recipe = self.recipe
        years = {census.when.year for census in self.study.calendar.censuses}
        if not mention.is_published:
            mapped = recipe.years or ()
            if growth := recipe.growth:
                # What comes after the start is grown, and a source's own future must not guide it.
                mapped = tuple(min(year, growth.start) for year in mapped)
                years.update(growth.start - before for before in _GROWTH_YEARS_BEFORE)
                if mention.place[1] in self._history_layers():
                    years.update(growth.start - before for before in _HISTORY_YEARS_BEFORE)
            years.update(mapped)
        elif recipe.validation:
            years = {read_counts(recipe.validation[0], "validation")[0].when.year}
        return tuple(sorted(years - {NO_YEAR}))

    def _history_layers(self) -> list[str]:
        """Name the layer that the demand is estimated from, and all that it is made from."""
        demand = self.recipe.growth.demand if self.recipe.growth else None
        names = [demand.history] if isinstance(demand, EstimatedDemand) else []
        for name in names:
            if spec := self.recipe.layers.get(name):
                names += [parent for parent in spec.parents if parent not in names]
        return names

    @cached_property
    def _ground(self) -> Ground:
        grid = self.study.grid
        calendar = self.study.calendar
        specs = self.recipe.layers.values()
        margin_m = _BORDER_CELLS * grid.resolution_m
        margin_m += sum(_reach_m(spec, grid.resolution_m) for spec in specs)

        zones = distinct_zones([placed.counts for placed in (*calendar.censuses, *calendar.totals)])
        reads_all_cells = any(isinstance(spec, LayerDistanceSpec | PcaSpec) for spec in specs)
        if reads_all_cells or self.recipe.growth or not zones:
            shapes = np.array([shapely.box(*grid.bounds())])
        else:
            shapes = np.concatenate([project(geometry, grid) for geometry in zones])

        inhabited = np.array([], object)
        if latest := self.study.stack.census:
            inhabited = project(latest.counts.geometry, grid)[latest.counts.count > 0]
        return Ground(grid, shapes, inhabited, margin_m)


def _reach_m(spec: LayerSpec, cell_m: float) -> float:
    """Measure how far around a cell a layer reads its parents."""
    own_cell_m = spec.resolution if isinstance(spec, Derived) else None
    cells = MARGIN if isinstance(spec, LayerDistanceSpec) else spec.halo_cells
    if own_cell_m is None:
        return cells * cell_m
    return (cells + _BORDER_CELLS) * own_cell_m
