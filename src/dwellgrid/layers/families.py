"""The registry of the kinds of layer.

To add one, write its definition, its builder and its `Family` in a file of their own, and give it
a line in `FAMILIES`. Recipes, messages and the manual's reference all follow from that line.
"""

from dwellgrid.layers import class_cover, distance, focal, formula, pca, raster, slope
from dwellgrid.layers.family import Family
from dwellgrid.layers.vector import buildings, cover, density, proximity, summed
from dwellgrid.recipe.layers import LayerSpec

# Messages and the manual list them in this order. Where several share a key, as three do `cover`,
# the first whose definition suits the user's table is taken.
FAMILIES: tuple[Family, ...] = (
    raster.RASTER_FAMILY,
    formula.FORMULA_FAMILY,
    focal.FOCAL_FAMILY,
    slope.SLOPE_FAMILY,
    distance.LAYER_DISTANCE_FAMILY,
    proximity.FILE_DISTANCE_FAMILY,
    density.DENSITY_FAMILY,
    summed.SUM_FAMILY,
    class_cover.CLASS_COVER_FAMILY,
    class_cover.LAYER_COVER_FAMILY,
    cover.COVER_FAMILY,
    buildings.BUILDINGS_FAMILY,
    pca.PCA_FAMILY,
)


def family_of(spec: LayerSpec) -> Family:
    """Find the family that builds a layer.

    Parameters
    ----------
    spec : LayerSpec
        The layer's definition.

    Returns
    -------
    Family
        The family of its class, or else of the nearest class that it extends.

    Examples
    --------
    >>> family_of(slope.SlopeSpec(slope="elevation")).units
    'degrees'
    """
    by_class: dict[type, Family] = {family.spec: family for family in FAMILIES}
    for spec_class in type(spec).__mro__:
        if spec_class in by_class:
            return by_class[spec_class]
    raise LookupError(f"{type(spec).__name__} has no line in FAMILIES.")
