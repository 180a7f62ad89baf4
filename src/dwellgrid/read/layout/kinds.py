"""Tell what a cell or a row holds: a figure, a date, words or nothing."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

from dwellgrid.read.table import cell_text, plain_name
from dwellgrid.read.terms import ages_in, year_of

Row = Sequence[Any]

# Only the start of a file is searched for its header and delimiter. This bounds the work, and is
# far more than any title takes.
HEAD_ROWS = 200

# A number in any style, perhaps with a flag after it.
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d\s.,'’]*(?:[eE][-+]?\d+)?(?:[*†%]+| [a-z]{1,3}| ?\(\w\))?")
# A number with an odd mark or a slip in it. It is still data, though perhaps not readable.
_MARRED = re.compile(r"\d[\d\s.,]*[^\d\s+<>/–-]{1,3}\d*")
# What stands in a figure's place where there is none.
_SIGN = re.compile(r"(?i)[-–—.…:*x/]+(?: [a-z])?|#?n/?a")
# A line that is drawn across a table in text.
_RULE = re.compile(r"[-–—=_+:| ]*[-–—=_]{2}[-–—=_+:| ]*")
# A unit that is written as a number.
_THOUSANDS = re.compile(r"(?:10?[ ,.]?|')?000")


def texts_of(row: Row) -> list[str]:
    """Read a row as text.

    Parameters
    ----------
    row : sequence
        Cells of any type.

    Returns
    -------
    list of str
        The text of each cell, which is empty for a blank one.
    """
    return [cell_text(cell) or "" for cell in row]


def filled_count(row: Row) -> int:
    """Count the cells of a row that are not blank.

    Parameters
    ----------
    row : sequence
        Cells of any type.

    Returns
    -------
    int
        How many hold anything but spaces.
    """
    return sum(bool(str(cell).strip()) for cell in row)


def is_figure(cell: Any) -> bool:
    """Tell whether a cell holds a number, or a sign in place of one.

    Parameters
    ----------
    cell : object
        A value of any type.

    Returns
    -------
    bool
        False for words and for a blank.

    Examples
    --------
    >>> [is_figure(cell) for cell in ("1 234,5", "1200 p", "-", "0-14", "Under 5", "")]
    [True, True, True, False, False, False]
    """
    text = str(cell).strip()
    if text.isdecimal() or isinstance(cell, Real):
        return True
    if _NUMBER.fullmatch(text) or _SIGN.fullmatch(text):
        return True
    return bool(_MARRED.fullmatch(text)) and ages_in(text) is None


def is_date(cell: Any) -> bool:
    """Tell whether a cell could be a year or a day.

    Parameters
    ----------
    cell : object
        A value of any type.

    Returns
    -------
    bool
        Whether it names a year, and nothing else.
    """
    return year_of(cell_text(cell) or "") is not None


def is_rule(row: Row) -> bool:
    """Tell whether a row is only a line of dashes.

    Parameters
    ----------
    row : sequence
        Cells of any type.

    Returns
    -------
    bool
        Whether its first cell is such a line, and no other has a letter or a digit.
    """
    return bool(_RULE.fullmatch(str(row[0]))) and not re.search(r"[^\W_]", "".join(map(str, row)))


def is_row_of_thousands(texts: Sequence[str]) -> bool:
    """Tell whether a row gives its columns' units as numbers, which look like data.

    Parameters
    ----------
    texts : sequence of str
        The row's cells.

    Returns
    -------
    bool
        Whether it has no label, and all its figures are the likes of 1000 and '000.

    Examples
    --------
    >>> is_row_of_thousands(["", "km2", "1 000"]), is_row_of_thousands(["Oslo", "1000"])
    (True, False)
    """
    figures = [text for text in texts if is_figure(text)]
    return bool(figures) and not texts[0] and all(map(_THOUSANDS.fullmatch, figures))


def count_expected_names(row: Row, expect: Sequence[str]) -> int:
    """Count the expected names in a row.

    Parameters
    ----------
    row : sequence
        The cells of a row that may be the header.
    expect : sequence of str
        Names that the header may hold.

    Returns
    -------
    int
        How many of them it has, in any case and spacing.
    """
    found = {plain_name(name) for text in texts_of(row) for name in packed_names(text)}
    expected = {plain_name(name) for name in expect if name}
    return len(found & expected)


def packed_names(heading: str) -> list[str]:
    r"""Split a heading that names several keys, and after a backslash what runs across the table.

    Parameters
    ----------
    heading : str
        A cell of the header.

    Returns
    -------
    list of str
        The names of the keys, or else just the heading.

    Examples
    --------
    >>> packed_names(r"sex,age,geo\TIME_PERIOD"), packed_names("Town, county")
    (['sex', 'age', 'geo'], ['Town, county'])
    """
    keys, _, across = heading.partition("\\")
    is_packed = across and re.fullmatch(r"\w+(,\w+)+\\\w+", heading)
    return keys.split(",") if is_packed else [heading]
