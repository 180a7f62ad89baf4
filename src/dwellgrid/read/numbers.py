"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5 or 1,23,456.

Whether a comma or a point is the decimal mark is decided for a whole column, never cell by cell.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

# In a cell such as 1,234, the doubtful mark is the fourth character from the end.
DOUBTFUL_MARK_AT = -4
# Only this many rows are searched for a table's decimal mark, which bounds the work.
_DECIMAL_ROWS = 1000
_OTHER = {".": ",", ",": "."}
# What offices put after a figure: Eurostat's letters, such as p for provisional, and the marks of
# footnotes. No letter that could mean a multiple, such as k or m, is among them.
_FLAG = r"(?: (?:[bcdefprsuz]{1,3}|n)| ?[EPRepr]| ?[*†‡]+| ?\([0-9a-z]\)| ?\[[0-9a-z ]+\])$"
# Zones are hardly ever so small that this many of them have a median of under ten people, each
# counted to the thousandth. Their mark then separates thousands.
_ZONES_TO_JUDGE = 5
_FEWEST_PEOPLE = 10


def tidy(cells: pd.Series, *, flagged: bool = False, people: bool = False) -> pd.Series:
    """Undo typography, and drop a flag after a count or the "m" after a length.

    Parameters
    ----------
    cells : pandas.Series of str
        Texts that may have full-width digits, no-break spaces, true minus signs or curly
        apostrophes.
    flagged : bool
        Whether they are an office's figures, which may have flags.
    people : bool
        Whether they are people, after whom an "m" could only mean millions.

    Returns
    -------
    pandas.Series of str
        The same in plain characters, as the other functions here need them.
    """
    # The raised number of a footnote would otherwise become the figure's last digit.
    plain = cells.str.replace("[¹²³⁰⁴-⁹]+[)⁾]?", "", regex=True)
    if not plain.str.isascii().all():
        # This alone takes a call of Python for each cell, and it changes no plain character.
        plain = plain.str.normalize("NFKC")
    plain = plain.str.replace("−", "-")
    plain = plain.str.replace("’", "'")
    plain = plain.str.strip()
    if flagged:
        plain = plain.str.replace(rf"([0-9:]){_FLAG}", r"\1", regex=True)
    return plain if people else plain.str.replace(r"(\d) m$", r"\1", regex=True)


def fits(cells: pd.Series, decimal: str) -> np.ndarray:
    """Say which cells are numbers under one decimal mark.

    Parameters
    ----------
    cells : pandas.Series of str
        Tidied texts.
    decimal : {".", ","}
        The decimal mark. The other may separate thousands.

    Returns
    -------
    numpy.ndarray of bool
        True for each cell that is a number.
    """
    gap = f"[{_OTHER[decimal]} ']"
    mark = f"[{decimal}]"
    in_thousands = rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+"
    in_lakhs = rf"[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
    whole = rf"[0-9]+|{in_thousands}|{in_lakhs}"
    pattern = rf"[-+]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return cells.str.fullmatch(pattern).to_numpy(bool, na_value=False)


def witnesses(cells: pd.Series) -> dict[str, str]:
    """Find the decimal marks that some cell proves: 1,5 proves a comma, and 1,234 nothing.

    Parameters
    ----------
    cells : pandas.Series of str
        Tidied texts.

    Returns
    -------
    dict of str to str
        Each proven mark, with the first cell that proves it.

    Examples
    --------
    >>> witnesses(pd.Series(["1,234", "1,5"]))
    {',': '1,5'}
    """
    is_number = {mark: fits(cells, mark) for mark in _OTHER}
    proven = {}
    for mark, other in _OTHER.items():
        proofs = cells[is_number[mark] & ~is_number[other]]
        if len(proofs):
            proven[mark] = proofs.iloc[0]
    return proven


def shown_decimal(columns: Iterable[pd.Series]) -> str | None:
    """Find the decimal mark that a table as a whole shows.

    Parameters
    ----------
    columns : iterable of pandas.Series
        The cells as they were stored, but not the ids, which may look like 1.01.

    Returns
    -------
    str or None
        The mark that the columns of numbers agree on, if any proves one.
    """
    marks: set[str] = set()
    for column in columns:
        texts = [cell for cell in column.head(_DECIMAL_ROWS).tolist() if isinstance(cell, str)]
        if marked := [text for text in texts if "." in text or "," in text]:
            cells = tidy(pd.Series(marked, dtype="str"))
            marks |= {mark for mark in witnesses(cells) if fits(cells, mark).all()}
    return marks.pop() if len(marks) == 1 else None


def has_two_readings(cells: pd.Series) -> np.ndarray:
    """Say which cells, like 1,234, have two readings a thousand times apart.

    Parameters
    ----------
    cells : pandas.Series of str
        Tidied texts.

    Returns
    -------
    numpy.ndarray of bool
        True for each such cell.
    """
    return cells.str.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}").to_numpy(bool, na_value=False)


def likely_mark(cells: pd.Series, delimiter: str | None, *, people: bool) -> str | None:
    """Choose the decimal mark of a column in which no cell proves one.

    Parameters
    ----------
    cells : pandas.Series of str
        Tidied texts.
    delimiter : str or None
        What separates the file's cells, if it is delimited text.
    people : bool
        Whether whole numbers are expected.

    Returns
    -------
    str or None
        The mark, or None if it is a toss-up.
    """
    doubtful = cells[has_two_readings(cells)]
    marks = set(doubtful.str.slice(DOUBTFUL_MARK_AT, DOUBTFUL_MARK_AT + 1).unique())
    if not marks:
        return "."
    if len(marks) > 1:
        return None
    mark = marks.pop()
    # Beside 567, a count of 1,234 looks grouped. One of 1,230 surely is: no format drops all zeros
    # but that one.
    grouped = people and cells.str.fullmatch("[1-9][0-9]{0,2}").any()
    if grouped and doubtful.str.endswith("0").any():
        return _OTHER[mark]
    whole_parts = doubtful.str[:DOUBTFUL_MARK_AT].astype(float)
    # In a file of semicolons, the decimal mark is seldom a point.
    is_implausible = whole_parts.median() < _FEWEST_PEOPLE or (mark, delimiter) == (".", ";")
    if people and len(doubtful) >= _ZONES_TO_JUDGE and is_implausible:
        return _OTHER[mark]
    if mark == ".":
        return None if people else "."
    # Where the comma is the decimal mark, files are separated by semicolons.
    is_point = delimiter == "," or (grouped and delimiter != ";")
    return "." if is_point else None


def convert(cells: pd.Series, decimal: str) -> np.ndarray:
    """Read numbers as people write them.

    Parameters
    ----------
    cells : pandas.Series of str
        Tidied texts.
    decimal : {".", ","}
        The decimal mark.

    Returns
    -------
    numpy.ndarray of float64
        The numbers, with NaN for what is no number.

    Examples
    --------
    >>> convert(pd.Series(["1.234,5", "none"]), ",").tolist()
    [1234.5, nan]
    """
    written = cells.where(fits(cells, decimal))
    digits = written.str.replace(f"[{_OTHER[decimal]} '+]", "", regex=True)
    return cast(digits.str.replace(",", "."))


def cast(cells: pd.Series) -> np.ndarray:
    """Read numbers as programs write them, quickly.

    Parameters
    ----------
    cells : pandas.Series of str
        Plain numbers, or nulls. Anything else raises a ValueError.

    Returns
    -------
    numpy.ndarray of float64
        The numbers, which may be read-only.
    """
    return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
