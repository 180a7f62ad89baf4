"""Walk the tree of an expression, and compute each step on arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from dwellgrid.expression.operations import (
    FUNCTIONS,
    OPERATORS,
    as_number,
    as_single,
    as_text,
    both,
    compare_values,
    either,
    is_text,
)
from dwellgrid.expression.syntax import COMPARISONS, Node


def evaluate_tree(
    tree: Node, values: Mapping[str, np.ndarray], *, decide_nulls: bool
) -> np.ndarray:
    """Compute a tree whose names and calls have been checked.

    Parameters
    ----------
    tree : Node
        The parsed expression.
    values : mapping of str to numpy.ndarray
        Numbers or texts for each name in the tree, in arrays that broadcast together.
    decide_nulls : bool
        Whether an unknown number differs from every number, as it does in a filter.

    Returns
    -------
    numpy.ndarray
        float64, with NaN wherever the answer is unknown.
    """
    with np.errstate(all="ignore"):
        return _Evaluation(values, decide_nulls).number(tree)


def evaluate_texts(tree: Node, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Compute a checked tree as texts, as for ids.

    Parameters
    ----------
    tree : Node
        The parsed expression.
    values : mapping of str to numpy.ndarray
        Numbers or texts for each name in the tree, in arrays that broadcast together.

    Returns
    -------
    numpy.ndarray of object
        Texts, with None wherever the answer is unknown.
    """
    with np.errstate(all="ignore"):
        return as_text(_Evaluation(values, decide_nulls=False).value(tree))


def takes_numbers(node: Node) -> bool:
    """Say whether a step reads its arguments as numbers.

    Parameters
    ----------
    node : Node
        One step of an expression.

    Returns
    -------
    bool
        False for the steps that can take texts: the functions of texts, `in`, `known`, `==`, `!=`,
        and any other comparison with a quoted text.
    """
    if node.kind == "call" and FUNCTIONS[str(node.value)].of_texts:
        return False
    signs = set(node.signs)
    if node.kind == "in" or node.value == "known" or signs & {"==", "!="}:
        return False
    if signs & set(COMPARISONS):
        return all(argument.kind != "text" for argument in node.arguments)
    return True


class _Side(NamedTuple):
    """One side of a comparison, and whether it rests on values that are stored as float32."""

    value: np.ndarray
    from_float32: bool
    is_name: bool

    def rounded(self) -> np.ndarray:
        """Its value as float32 would store it. A layer's own values need no rounding."""
        return self.value if self.from_float32 and self.is_name else as_single(self.value)


@dataclass(frozen=True)
class _Evaluation:
    """The arguments of `evaluate_tree`, with a method for each kind of step."""

    values: Mapping[str, np.ndarray]
    decide_nulls: bool

    def number(self, node: Node) -> np.ndarray:
        return as_number(self.value(node))

    def value(self, node: Node) -> np.ndarray:
        """Compute any step, as numbers or as texts."""
        if node.kind == "number":
            return np.array(node.value, np.float64)
        if node.kind == "text":
            return np.array(node.value, object)
        if node.kind == "name":
            array = np.asarray(self.values[str(node.value)])
            return array.astype(object, copy=False) if is_text(array) else as_number(array)
        if node.kind == "call":
            function = FUNCTIONS[str(node.value)]
            dtype = object if function.of_texts else np.float64
            return np.asarray(function.apply(*self.operands(node)), dtype)
        if node.kind == "in":
            return self.membership(node)
        if node.signs[0] in COMPARISONS:
            return self.comparison(node)
        return self.arithmetic(node)

    def operands(self, node: Node) -> Iterator[np.ndarray]:
        """Compute a step's arguments one at a time, so that a long sum holds few arrays."""
        compute = self.number if takes_numbers(node) else self.value
        return map(compute, node.arguments)

    def membership(self, node: Node) -> np.ndarray:
        sought, *items = self.sides(node)
        matches = (self.compared("==", sought, item) for item in items)
        return reduce(either, matches, np.array(0.0))

    def comparison(self, node: Node) -> np.ndarray:
        """Read ``a < b < c`` as ``a < b and b < c``."""
        sides = self.sides(node)
        pairs = zip(node.signs, sides, sides[1:], strict=False)
        answers = (self.compared(sign, left, right) for sign, left, right in pairs)
        return reduce(both, answers)

    def sides(self, node: Node) -> list[_Side]:
        operands = zip(self.operands(node), node.arguments, strict=True)
        return [
            _Side(value, self.reads_float32(argument), argument.kind == "name")
            for value, argument in operands
        ]

    def reads_float32(self, node: Node) -> bool:
        if node.kind == "name":
            return np.asarray(self.values[str(node.value)]).dtype == np.float32
        return any(map(self.reads_float32, node.arguments))

    def compared(self, sign: str, left: _Side, right: _Side) -> np.ndarray:
        """Compare no more finely than the values were stored.

        The float32 nearest to 0.7 is a little below 0.7, and must still equal it.
        """
        left_value = left.value
        right_value = right.value
        if left.from_float32 or right.from_float32:
            left_value = left.rounded()
            right_value = right.rounded()
        return compare_values(sign, left_value, right_value, decide_nulls=self.decide_nulls)

    def arithmetic(self, node: Node) -> np.ndarray:
        operands = self.operands(node)
        answer = next(operands)
        for sign, operand in zip(node.signs, operands, strict=True):
            answer = OPERATORS[sign](answer, operand)
        return np.asarray(answer)
