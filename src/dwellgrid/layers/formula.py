"""The `formula` layer: an expression over other layers, cell by cell."""

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field, sources_of
from dwellgrid.recipe.layers import Derived
from dwellgrid.recipe.values import Formula, Kind
from dwellgrid.store import key_of
from dwellgrid.when import When


class FormulaSpec(Derived):
    """A layer that is calculated from other layers, cell by cell."""

    family = "formula"
    formula: Formula
    """An expression that uses other layers by name, such as `volume / footprint`."""
    kind: Kind = "level"
    """Whether the result adds up (`amount`), can only be averaged (`level`) or is a code (`class`).
    An amount that is made from rasters finer than the grid is calculated on their own pixels, and
    then added up."""

    @property
    def parents(self) -> tuple[str, ...]:
        """The layers that the expression names."""
        return self.formula.names

    @property
    def needs_finest_cells(self) -> bool:
        """True for an amount, since a product of means is not the mean of the products."""
        return self.kind == "amount"


def evaluated(
    expression: Expression, context: BuildContext, when: When, kind: Kind | None = None
) -> Field:
    """Evaluate an expression over the layers in each cell.

    Parameters
    ----------
    expression : Expression
        Its names are those of layers.
    context : BuildContext
        Gives the grid and the layers.
    when : When
        The date at which the layers are taken.
    kind : {"amount", "level", "class"}, optional
        What the values are. With no kind, the expression is a condition.

    Returns
    -------
    Field
        The values, unknown where they are infinite. For a condition, 1 where it holds and 0
        elsewhere.
    """
    parents = {name: context.field(name, when) for name in expression.names}

    def compute(tile: Tile) -> np.ndarray:
        values = {name: parent.peek(tile) for name, parent in parents.items()}
        with np.errstate(over="ignore"):
            result = expression.evaluate(values) if kind else expression.holds(values)
            result = np.broadcast_to(result, tile.shape).astype(np.float32)
        result[np.isinf(result)] = np.nan
        return result

    parent_keys = [parent.key for parent in parents.values()]
    key = key_of(str(expression), context.grid, kind, parent_keys)
    sources = sources_of(list(parents.values()))
    return Field(key, context.grid, kind or "class", compute, sources=sources)


def _build(spec: FormulaSpec, context: BuildContext, when: When) -> Field:
    return evaluated(spec.formula, context, when, spec.kind)


FORMULA_FAMILY = Family(FormulaSpec, _build)
