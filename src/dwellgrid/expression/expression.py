"""The one expression language of `formula`, `where`, `value`, `mask` and `exclude`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from dwellgrid.errors import RecipeError, suggestion
from dwellgrid.expression.operations import (
    FUNCTIONS,
    OPERATORS,
    as_number,
    as_single,
    both,
    compare_values,
    either,
    is_text,
)
from dwellgrid.expression.syntax import COMPARISONS, Node, parse, quoted


@dataclass(frozen=True)
class Expression:
    """Arithmetic and tests over named arrays: the cells of layers, or the columns of a table.

    >>> height = Expression("where(footprint > 0, volume / footprint, 0)")
    >>> height.names
    ('footprint', 'volume')
    >>> height.evaluate({"footprint": np.array([0, 10, np.nan]), "volume": np.array([0, 90, 5])})
    array([ 0.,  9., nan])
    """

    text: str
    names: tuple[str, ...] = field(init=False, repr=False, compare=False)
    """The layers or columns that it reads, in the order written."""
    numeric_names: frozenset[str] = field(init=False, repr=False, compare=False)
    """Those of them that are only ever computed with, so that a table must read them as numbers."""
    _tree: Node = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        tree = parse(self.text)
        uses = list(self._uses(tree, numeric=True))
        names = tuple(dict.fromkeys(name for name, _ in uses))
        object.__setattr__(self, "_tree", tree)
        object.__setattr__(self, "names", names)
        object.__setattr__(
            self,
            "numeric_names",
            frozenset(names) - {name for name, numeric in uses if not numeric},
        )

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Expression, (self.text,)

    def evaluate(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Compute it as float64, with NaN wherever the answer is unknown or infinite. A test gives 1 or 0."""
        answer = self._run(values, decide_nulls=False)
        infinite = np.isinf(answer)
        return np.where(infinite, np.nan, answer) if infinite.any() else answer

    def holds(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Say where it is true. Unknown is not true, but `!=` and `not in` keep nulls."""
        return np.asarray(np.abs(self._run(values, decide_nulls=True)) > 0)

    def _run(self, values: Mapping[str, np.ndarray], decide_nulls: bool) -> np.ndarray:
        for name in self.names:
            if name not in values:
                raise RecipeError(
                    f"{quoted(self.text)} reads {name!r}, which is unknown. {suggestion(name, values)}"
                )
        with np.errstate(all="ignore"):
            return _Evaluation(values, decide_nulls).number(self._tree)

    def _uses(self, node: Node, numeric: bool) -> Iterator[tuple[str, bool]]:
        """Check the tree, and yield each name with whether a number is needed in its place."""
        if node.kind == "name":
            yield str(node.value), numeric
        elif (
            node.kind == "text" and numeric and math.isnan(as_number(np.array(node.value, object)))
        ):
            raise RecipeError(
                f"In {quoted(self.text)}, the text {node.value!r} stands where a number should. "
                "Compare it with a column, or put it in `backticks` if it is a name."
            )
        elif node.kind == "call":
            self._check_call(str(node.value), len(node.arguments))
        takes_numbers = _takes_numbers(node)
        for argument in node.arguments:
            yield from self._uses(argument, takes_numbers)

    def _check_call(self, name: str, given: int) -> None:
        if name not in FUNCTIONS:
            raise RecipeError(
                f"In {quoted(self.text)}, there is no function {name!r}. {suggestion(name, FUNCTIONS)}"
            )
        wanted = FUNCTIONS[name].arguments
        if given != (wanted or max(given, 1)):
            raise RecipeError(
                f"In {quoted(self.text)}, {name}() takes {wanted or '1 or more'} values, not {given}."
            )


def _signs(node: Node) -> tuple[str, ...]:
    return cast(tuple[str, ...], node.value) if node.kind == "chain" else ()


def _takes_numbers(node: Node) -> bool:
    signs = set(_signs(node))
    if node.kind == "in" or node.value == "known" or signs & {"==", "!="}:
        return False
    return not (
        signs & set(COMPARISONS) and any(argument.kind == "text" for argument in node.arguments)
    )


class _Side(NamedTuple):
    """One side of a comparison, and whether it rests on values that are stored as float32."""

    value: np.ndarray
    single: bool


@dataclass(frozen=True)
class _Evaluation:
    values: Mapping[str, np.ndarray]
    decide_nulls: bool

    def number(self, node: Node) -> np.ndarray:
        return as_number(self.value(node))

    def value(self, node: Node) -> np.ndarray:
        if node.kind in ("number", "text"):
            return np.array(node.value, object if node.kind == "text" else np.float64)
        if node.kind == "name":
            array = np.asarray(self.values[str(node.value)])
            return array.astype(object, copy=False) if is_text(array) else as_number(array)
        if node.kind == "call":
            return np.asarray(FUNCTIONS[str(node.value)].apply(*self.operands(node)), np.float64)
        if node.kind == "in":
            sought, *items = self.sides(node)
            return reduce(
                either, (self.compared("==", sought, item) for item in items), np.array(0.0)
            )
        return self.comparison(node) if _signs(node)[0] in COMPARISONS else self.arithmetic(node)

    def operands(self, node: Node) -> Iterator[np.ndarray]:
        return map(self.number if _takes_numbers(node) else self.value, node.arguments)

    def comparison(self, node: Node) -> np.ndarray:
        sides = self.sides(node)
        pairs = zip(_signs(node), sides, sides[1:], strict=False)
        return reduce(both, (self.compared(sign, left, right) for sign, left, right in pairs))

    def sides(self, node: Node) -> list[_Side]:
        return list(map(_Side, self.operands(node), map(self.reads_float32, node.arguments)))

    def reads_float32(self, node: Node) -> bool:
        if node.kind == "name":
            return np.asarray(self.values[str(node.value)]).dtype == np.float32
        return any(map(self.reads_float32, node.arguments))

    def compared(self, sign: str, left: _Side, right: _Side) -> np.ndarray:
        """Compare no more finely than the values were stored: the float32 nearest to 0.7 is a little below 0.7."""
        if left.single or right.single:
            return compare_values(
                sign, as_single(left.value), as_single(right.value), self.decide_nulls
            )
        return compare_values(sign, left.value, right.value, self.decide_nulls)

    def arithmetic(self, node: Node) -> np.ndarray:
        operands = self.operands(node)
        answer = next(operands)
        for sign, operand in zip(_signs(node), operands, strict=True):
            answer = OPERATORS[sign](answer, operand)
        return np.asarray(answer)
