"""Which function builds which kind of layer.

A builder takes the layer's definition, the stack and a date. It reduces whatever is global to a small frozen value,
and gives a field whose tiles are then pure.
"""

from collections.abc import Callable
from typing import Any

from dwellgrid.layers import derived, distance, pca, raster
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector import buildings, cover, density, proximity, reading
from dwellgrid.recipe import layers as specs

BUILDERS: dict[type[specs.LayerSpec], Callable[..., Field]] = {
    specs.RasterSpec: raster.raster,
    specs.ClassCoverSpec: raster.class_cover,
    specs.LayerCoverSpec: raster.layer_cover,
    specs.FormulaSpec: derived.formula,
    specs.FocalSpec: derived.focal_layer,
    specs.SlopeSpec: derived.slope,
    specs.LayerDistanceSpec: distance.layer_distance,
    specs.FileDistanceSpec: proximity.file_distance,
    specs.SumSpec: reading.summed,
    specs.CoverSpec: cover.cover,
    specs.DensitySpec: density.density,
    specs.PcaSpec: pca.pca,
    buildings.BuildingsPart: buildings.buildings_part,
}

# For a definition that gives several layers: (name, definition, stack) to a definition for each of their names.
EXPANDERS: dict[type[specs.LayerSpec], Callable[[str, Any, Any], dict[str, specs.LayerSpec]]] = {
    specs.BuildingsSpec: buildings.building_parts,
}
