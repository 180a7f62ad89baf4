"""What the operators and functions of an expression do to arrays.

A value is an array of float64, in which NaN is unknown, or an array of objects that holds texts, in which None is.
"""

import contextlib
import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


def is_text(value: np.ndarray) -> bool:
    return value.dtype.kind in "OUT"


def as_number(value: np.ndarray) -> np.ndarray:
    """Read texts as numbers. Those that are none become unknown."""
    if not is_text(value):
        return value.astype(np.float64, copy=False)
    cells = value.ravel().tolist()
    numbers = {cell: _number(cell) for cell in set(cells)}
    return np.array([numbers[cell] for cell in cells], np.float64).reshape(value.shape)


def as_single(value: np.ndarray) -> np.ndarray:
    """Round numbers as float32 would store them. Whole numbers may be codes, and stay apart however large.

    >>> as_single(np.array([0.7, 110101001.0])).tolist()
    [0.699999988079071, 110101001.0]
    """
    if is_text(value):
        return value
    return np.where(value == np.rint(value), value, value.astype(np.float32))


def _number(cell: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        return float(cell)
    return _TRUTHS.get(str(cell).lower(), math.nan)


def known(value: np.ndarray) -> np.ndarray:
    """Where there is a value."""
    if is_text(value):
        return np.asarray((value != None) & (value == value))  # noqa: E711 (compared cell by cell)
    return ~np.isnan(value)


def compare_values(
    sign: str, left: np.ndarray, right: np.ndarray, decide_nulls: bool
) -> np.ndarray:
    """Give 1 or 0, or NaN for an unknown operand.

    A null text simply differs from every text. With `decide_nulls`, so does an unknown number from every number.
    """
    equality = sign in ("==", "!=")
    if is_text(left) and is_text(right):
        if equality:  # Two nulls are not equal. It is quickest to look for them on the side that is a constant.
            same = (left == right) & known(min(left, right, key=np.size))
            return np.asarray(same if sign == "==" else ~same, np.float64)
        return np.where(
            known(left) & known(right), _ORDERS[sign](left.astype(str), right.astype(str)), np.nan
        )
    decided = equality and (decide_nulls or is_text(left) or is_text(right))
    left, right = as_number(left), as_number(right)
    answer = np.asarray(_ORDERS[sign](left, right), np.float64)
    if not decided:
        answer[np.isnan(left) | np.isnan(right)] = np.nan
    return answer


def _truth(value: np.ndarray) -> np.ndarray:
    return np.abs(np.sign(value))


def both(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """False if either is false, even if the other is unknown."""
    return np.where((left == 0) | (right == 0), 0.0, _truth(left) * _truth(right))


def either(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """True if either is true, even if the other is unknown."""
    return np.where((np.abs(left) > 0) | (np.abs(right) > 0), 1.0, np.abs(left + right))


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


def _where(condition: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, yes, no))


def _mean(*values: np.ndarray) -> np.ndarray:
    return np.divide(
        sum(np.where(np.isnan(v), 0.0, v) for v in values), sum(~np.isnan(v) for v in values)
    )


def _coalesce(*values: np.ndarray) -> np.ndarray:
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), values)


class Function(NamedTuple):
    """A function of numbers, and how many arguments it takes: None for one or more."""

    apply: Callable[..., np.ndarray]
    arguments: int | None = 1


OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": _power,
    "and": both,
    "or": either,
}

FUNCTIONS = {
    "where": Function(_where, 3),
    "min": Function(lambda *values: reduce(np.minimum, values), None),
    "max": Function(lambda *values: reduce(np.maximum, values), None),
    "mean": Function(_mean, None),
    "coalesce": Function(_coalesce, None),
    "clip": Function(np.clip, 3),
    "known": Function(known),
    "not": Function(lambda value: 1 - _truth(value)),
    "abs": Function(np.abs),
    "sqrt": Function(np.sqrt),
    "exp": Function(np.exp),
    "log": Function(np.log),
    "log10": Function(np.log10),
    "log1p": Function(np.log1p),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "round": Function(np.round),
}
