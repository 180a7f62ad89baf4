"""What the operators and functions of an expression do to arrays.

A value is an array of float64, in which NaN is unknown, or an array of objects that holds texts, in
which None is.
"""

import contextlib
import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# No code is nearly this long, so padding to a greater length is a slip.
_LONGEST_TEXT = 1000
_EQUALITIES = ("==", "!=")
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


def is_text(value: np.ndarray) -> bool:
    """Tell texts from numbers.

    Parameters
    ----------
    value : numpy.ndarray
        A layer's cells, or a table's column.

    Returns
    -------
    bool
        Whether its dtype is one of strings or of objects.
    """
    return value.dtype.kind in "OUT"


def as_number(value: np.ndarray) -> np.ndarray:
    """Read a value as numbers.

    Parameters
    ----------
    value : numpy.ndarray
        Numbers of any dtype, or texts. "true" and "yes" are 1, and "false" and "no" are 0.

    Returns
    -------
    numpy.ndarray
        float64 of the same shape, with NaN for a text that is no number.

    Examples
    --------
    >>> as_number(np.array(["2.5", "Yes", "tall", None])).tolist()
    [2.5, 1.0, nan, nan]
    """
    if not is_text(value):
        return value.astype(np.float64, copy=False)
    cells = value.ravel().tolist()
    number_of = {cell: _cell_as_number(cell) for cell in set(cells)}
    return np.array([number_of[cell] for cell in cells], np.float64).reshape(value.shape)


def _cell_as_number(cell: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        return float(cell)
    return _TRUTHS.get(str(cell).lower(), math.nan)


def as_single(value: np.ndarray) -> np.ndarray:
    """Round numbers as float32 would store them.

    Parameters
    ----------
    value : numpy.ndarray
        float64, or texts, which are left as they are.

    Returns
    -------
    numpy.ndarray
        Of the same dtype. Whole numbers may be codes, and stay apart however large.

    Examples
    --------
    >>> as_single(np.array([0.7, 110101001.0])).tolist()
    [0.699999988079071, 110101001.0]
    """
    if is_text(value):
        return value
    return np.where(value == np.rint(value), value, value.astype(np.float32))


def known(value: np.ndarray) -> np.ndarray:
    """Say where there is a value.

    Parameters
    ----------
    value : numpy.ndarray
        Numbers or texts.

    Returns
    -------
    numpy.ndarray of bool
        False for NaN and for None.
    """
    if is_text(value):
        not_none = value != None  # noqa: E711 (compared cell by cell)
        not_nan = value == value
        return np.asarray(not_none & not_nan)
    return ~np.isnan(value)


def compare_values(
    sign: str, left: np.ndarray, right: np.ndarray, *, decide_nulls: bool
) -> np.ndarray:
    """Compare two values: as texts if both are, and else as numbers.

    Parameters
    ----------
    sign : str
        One of ``==``, ``!=``, ``<=``, ``>=``, ``<`` and ``>``.
    left, right : numpy.ndarray
        Numbers or texts, which broadcast together.
    decide_nulls : bool
        Whether an unknown number simply differs from every number. A null text always differs
        from every text.

    Returns
    -------
    numpy.ndarray
        1 or 0, or NaN where an unknown operand leaves it open.

    Examples
    --------
    >>> compare_values("!=", np.array([1.0, np.nan]), np.array(1.0), decide_nulls=False).tolist()
    [0.0, nan]
    """
    if is_text(left) and is_text(right):
        return _compare_texts(sign, left, right)
    decided = sign in _EQUALITIES and (decide_nulls or is_text(left) or is_text(right))
    left = as_number(left)
    right = as_number(right)
    answer = np.asarray(_ORDERS[sign](left, right), np.float64)
    if not decided:
        answer[np.isnan(left) | np.isnan(right)] = np.nan
    return answer


def _compare_texts(sign: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if sign in _EQUALITIES:
        # Two nulls are not equal. It is quickest to look for them on the side that is a constant.
        smaller = min(left, right, key=np.size)
        same = (left == right) & known(smaller)
        return np.asarray(same if sign == "==" else ~same, np.float64)
    in_order = _ORDERS[sign](left.astype(str), right.astype(str))
    return np.where(known(left) & known(right), in_order, np.nan)


def _truth(value: np.ndarray) -> np.ndarray:
    """Make every true number 1, and keep 0 and NaN."""
    return np.abs(np.sign(value))


def both(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compute `and`, which is false if either side is, even if the other is unknown.

    Parameters
    ----------
    left, right : numpy.ndarray
        Numbers, of which 0 is false and NaN is unknown.

    Returns
    -------
    numpy.ndarray
        1, 0 or NaN.

    Examples
    --------
    >>> both(np.array([0.0, 1.0]), np.array(np.nan)).tolist()
    [0.0, nan]
    """
    return np.where((left == 0) | (right == 0), 0.0, _truth(left) * _truth(right))


def either(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compute `or`, which is true if either side is, even if the other is unknown.

    Parameters
    ----------
    left, right : numpy.ndarray
        Numbers, of which 0 is false and NaN is unknown.

    Returns
    -------
    numpy.ndarray
        1, 0 or NaN.

    Examples
    --------
    >>> either(np.array([0.0, 1.0]), np.array(np.nan)).tolist()
    [nan, 1.0]
    """
    return np.where((np.abs(left) > 0) | (np.abs(right) > 0), 1.0, np.abs(left + right))


def _not(value: np.ndarray) -> np.ndarray:
    return 1 - _truth(value)


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """Keep an unknown unknown, where numpy gives 1 for ``nan ** 0`` and ``1 ** nan``."""
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


def _where(condition: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, yes, no))


def _min(*values: np.ndarray) -> np.ndarray:
    return reduce(np.minimum, values)


def _max(*values: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, values)


def _sum(*values: np.ndarray) -> np.ndarray:
    return reduce(np.add, values)


def _mean(*values: np.ndarray) -> np.ndarray:
    """Average the values that are known."""
    total = sum(np.where(np.isnan(value), 0.0, value) for value in values)
    number_known = sum(~np.isnan(value) for value in values)
    return np.divide(total, number_known)


def _coalesce(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Take the first value that is known."""
    answer = first
    for other in others:
        answer = np.where(np.isnan(answer), other, answer)
    return answer


def as_text(value: np.ndarray) -> np.ndarray:
    """Write a value as texts.

    Parameters
    ----------
    value : numpy.ndarray
        Numbers or texts.

    Returns
    -------
    numpy.ndarray of object
        Texts of the same shape, with None for what is unknown. A whole number has no decimals.

    Examples
    --------
    >>> as_text(np.array([1001.0, 2.5, np.nan])).tolist()
    ['1001', '2.5', None]
    """
    if is_text(value):
        return value
    texts = [f"{cell:.16g}" if math.isfinite(cell) else None for cell in value.ravel().tolist()]
    return np.array(texts, object).reshape(value.shape)


def _on_texts(operation: Callable[[str, int], str]) -> Callable[..., np.ndarray]:
    """Make a function of a text and a length, which is unknown where either is."""

    def on_cell(text: str | None, length: float) -> str | None:
        if text is None or not 0 <= length <= _LONGEST_TEXT:
            return None
        return operation(text, int(length)) or None

    def apply(texts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.frompyfunc(on_cell, 2, 1)(as_text(texts), as_number(lengths))

    return apply


def _concat(*values: np.ndarray) -> np.ndarray:
    def on_cells(*texts: str) -> str | None:
        return None if None in texts else "".join(texts)

    return reduce(np.frompyfunc(on_cells, 2, 1), map(as_text, values))


class Function(NamedTuple):
    """A function that an expression may call.

    Attributes
    ----------
    apply : callable
        Computes it, from an array for each argument.
    arguments : int or None
        How many arguments it takes: None for one or more.
    of_texts : bool
        Whether it takes and gives texts, and not numbers.
    """

    apply: Callable[..., np.ndarray]
    arguments: int | None = 1
    of_texts: bool = False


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
    "where": Function(_where, arguments=3),
    "min": Function(_min, arguments=None),
    "max": Function(_max, arguments=None),
    "sum": Function(_sum, arguments=None),
    "mean": Function(_mean, arguments=None),
    "coalesce": Function(_coalesce, arguments=None),
    "clip": Function(np.clip, arguments=3),
    "known": Function(known),
    "not": Function(_not),
    "abs": Function(np.abs),
    "sqrt": Function(np.sqrt),
    "exp": Function(np.exp),
    "log": Function(np.log),
    "log10": Function(np.log10),
    "log1p": Function(np.log1p),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "round": Function(np.round),
    "left": Function(_on_texts(lambda text, length: text[:length]), 2, of_texts=True),
    "right": Function(_on_texts(lambda text, length: text[::-1][:length][::-1]), 2, of_texts=True),
    "pad": Function(_on_texts(str.zfill), 2, of_texts=True),
    "concat": Function(_concat, arguments=None, of_texts=True),
}
