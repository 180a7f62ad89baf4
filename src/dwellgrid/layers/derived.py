"""Layers computed from the cells of other layers: `formula`, `focal` and `slope`."""

from typing import TYPE_CHECKING

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.kernels import focal as kernels
from dwellgrid.layers.field import Field, sources_of
from dwellgrid.recipe.layers import FocalSpec, FormulaSpec, SlopeSpec
from dwellgrid.recipe.values import Kind
from dwellgrid.store import key_of
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.layers.stack import Stack


def formula(spec: FormulaSpec, stack: "Stack", when: When) -> Field:
    return evaluated(spec.formula, stack, when, spec.kind)


def evaluated(
    expression: Expression, stack: "Stack", when: When, kind: Kind | None = None
) -> Field:
    """An expression's value in each cell; with no kind, 1 where it holds and 0 elsewhere."""
    parents = {name: stack.field(name, when) for name in expression.names}
    grid = stack.grid

    def compute(tile: Tile) -> np.ndarray:
        values = {name: parent.read(tile) for name, parent in parents.items()}
        with np.errstate(over="ignore"):
            result = expression.evaluate(values) if kind else expression.holds(values)
            result = np.broadcast_to(result, tile.shape).astype(np.float32)
        result[np.isinf(result)] = np.nan
        return result

    key = key_of(str(expression), grid, kind, [parent.key for parent in parents.values()])
    return Field(key, grid, kind or "class", compute, sources=sources_of(list(parents.values())))


def focal_layer(spec: FocalSpec, stack: "Stack", when: When) -> Field:
    return focal_of(stack.field(spec.focal, when), spec.window, spec.statistic).stored(stack.store)


def focal_of(parent: Field, window: int, statistic: str = "mean") -> Field:
    def compute(tile: Tile) -> np.ndarray:
        halo = tile.padded(window // 2)
        return kernels.focal(parent.read(halo), window, statistic, halo.row, halo.col)

    return Field(key_of(parent.key, window, statistic), parent.grid, "level", compute)


def slope(spec: SlopeSpec, stack: "Stack", when: When) -> Field:
    elevation = stack.field(spec.slope, when)

    def compute(tile: Tile) -> np.ndarray:
        return kernels.slope_degrees(
            elevation.read(tile.padded(1)), *elevation.grid.cell_size_m(tile)
        )

    return Field(key_of(elevation.key, "slope"), stack.grid, "level", compute, stack.store)
