"""The `sum` layer: features counted, or a value summed, in each cell."""

from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.definition import siblings
from dwellgrid.layers.vector.reading import Reading, note_odd_features
from dwellgrid.layers.vector.tally import Tally
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.recipe.values import Formula
from dwellgrid.when import When


class SumSpec(Vector):
    """Features counted, or a value summed.

    Lines and polygons are split by their share of each cell.
    """

    family = "sum"
    sum: PathsByYear
    """Points, lines or polygons."""
    value: Formula | None = None
    """What to sum; by default 1 a feature."""


def sum_layer(spec: SumSpec, context: BuildContext, when: When) -> Field:
    """Build a `sum` layer.

    Parameters
    ----------
    spec : SumSpec
        The layer's definition.
    context : BuildContext
        The grid to build on, with its files and stores.
    when : When
        One of the layer's own dates.

    Returns
    -------
    Field
        The amount in each cell.
    """
    others = [Tally(other.where, other.value) for other in siblings(spec, context)]
    reading = Reading.of(spec, context, when)
    index, numbers = reading.tallied(Tally(spec.where, spec.value), others)
    note_odd_features(spec, context, reading, numbers)
    return Field(index.key, context.grid, "amount", index.sums, context.store)


SUM_FAMILY = Family(SumSpec, sum_layer)
