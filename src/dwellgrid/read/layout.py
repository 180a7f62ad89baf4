"""Find the table in a file that was made for people: its delimiter, its header row and its end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from dwellgrid.errors import InputError
from dwellgrid.read import numbers
from dwellgrid.read.table import cell_text, plain_name

# Only the start of a file is searched for its header, delimiter and decimal mark. These limits
# bound the work, and are far more than any title takes.
HEAD_ROWS = 200
_HEAD_CHARACTERS = 2**21
_DECIMAL_ROWS = 5 * HEAD_ROWS
# One cell may hold a country's outline. This is the most that `csv` takes on every platform.
_LONGEST_CELL = 2**31 - 1
_DELIMITERS = (",", ";", "\t", "|")
# How a footnote starts.
_NOTE = re.compile(
    r"[#*†©¹²³]|\(?\w\) |(sources?|notes?|quelle|fuente|fonte|注|..来源|出典) ?\d?[:：]",
    re.IGNORECASE,
)

Row = Sequence[Any]


def split_rows(text: str, delimiter: str, source: str) -> Iterator[list[str]]:
    """Split delimited text into rows of cells.

    Parameters
    ----------
    text : str
        The decoded file, or some whole rows of it.
    delimiter : str
        The character between cells.
    source : str
        The file's name, for messages.

    Yields
    ------
    list of str
        Each row, blank ones too, so that row numbers match a spreadsheet's.
    """
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline=None)
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        message = f"Cannot read {source} as delimited text: {error}. Save it again as CSV."
        raise InputError(message) from None


def detect_delimiter(text: str, expect: Sequence[str], source: str) -> str:
    r"""Choose the character that separates a text's cells.

    Parameters
    ----------
    text : str
        The decoded file.
    expect : sequence of str
        Names that the header may hold.
    source : str
        The file's name, for messages.

    Returns
    -------
    str
        The delimiter that shows most of the expected names. Of equals, it is the one that gives
        most rows the header's width.

    Examples
    --------
    >>> detect_delimiter("code;people\n01;1,5\n", ["code"], "counts.csv")
    ';'
    """

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows = list(islice(split_rows(text[:_HEAD_CHARACTERS], delimiter, source), HEAD_ROWS))
        header = rows[find_header(rows, expect)] if rows else []
        full_rows = sum(len(row) == len(header) > 1 for row in rows)
        return count_expected_names(header, expect), full_rows, len(header)

    return max(_DELIMITERS, key=merit)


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
    found = {plain_name(name) for name in header_names(row)}
    expected = {plain_name(name) for name in expect}
    return len(found & expected)


def header_names(row: Row) -> list[str]:
    """Read a row as the names of columns.

    Parameters
    ----------
    row : sequence
        The header's cells, which may be numbers.

    Returns
    -------
    list of str
        The text of each cell, which is empty for a blank one.
    """
    return [cell_text(cell) or "" for cell in row]


def find_header(rows: Sequence[Row], expect: Sequence[str]) -> int:
    """Find the header under any titles.

    Parameters
    ----------
    rows : sequence of rows
        The file's rows. There must be at least one.
    expect : sequence of str
        Names that the header may hold.

    Returns
    -------
    int
        The position of the row with most of the expected names, or else of the first that is
        about as wide as the data.

    Examples
    --------
    >>> find_header([["Census of 2020"], ["code", "people"], ["01", "350"]], [])
    1
    """
    head = rows[:HEAD_ROWS]
    # In an IAMC table the name of the figure is in every row but the header.
    expect = [*expect, "variable", "unit"]
    widths = [_filled(row) for row in head]
    usual_width = _commonest_width(widths)
    least_width = min(usual_width, 2 + usual_width // 2)

    def merit(position: int) -> tuple[int, bool]:
        return count_expected_names(head[position], expect), widths[position] >= least_width

    return max(range(len(head)), key=merit)


def body_rows(rows: Sequence[Row], header: int) -> list[int]:
    """Find the rows of data.

    Parameters
    ----------
    rows : sequence of rows
        The file's rows.
    header : int
        The position of the header among them.

    Returns
    -------
    list of int
        The positions under the header, but for blank rows, comments, repeats of the header and
        the notes at the foot.
    """
    names = list(rows[header])
    below = range(header + 1, len(rows))
    body = [index for index in below if _is_data(rows[index]) and list(rows[index]) != names]
    while body and _is_note(rows[body[-1]], _filled(names)):
        body.pop()
    return body


def shown_decimal(frame: pd.DataFrame, expect: Sequence[str]) -> str | None:
    """Find the decimal mark that a table as a whole shows.

    Parameters
    ----------
    frame : pandas.DataFrame
        The cells as they were stored.
    expect : sequence of str
        Names of columns. The first is that of the ids, which may look like 1.01 and have no say.

    Returns
    -------
    str or None
        The mark that the columns of numbers agree on, if any proves one.
    """
    id_names = {plain_name(name) for name in expect[:1]}
    marks: set[str] = set()
    for name, column in frame.head(_DECIMAL_ROWS).items():
        marked = [cell for cell in column.tolist() if _has_mark(cell)]
        if marked and plain_name(str(name)) not in id_names:
            cells = numbers.tidy(pd.Series(marked, dtype="str"))
            marks |= {mark for mark in numbers.witnesses(cells) if numbers.fits(cells, mark).all()}
    return marks.pop() if len(marks) == 1 else None


def _has_mark(cell: Any) -> bool:
    return isinstance(cell, str) and ("." in cell or "," in cell)


def _commonest_width(widths: list[int]) -> int:
    """Give the commonest width over 1, and the greatest of equally common ones."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _filled(row: Row) -> int:
    """Count the cells that are not blank."""
    return sum(bool(str(cell).strip()) for cell in row)


def _is_data(row: Row) -> bool:
    return any(str(cell).strip() for cell in row) and not str(row[0]).startswith("# ")


def _is_note(row: Row, width: int) -> bool:
    """Whether a row at the foot is a footnote. `width` is the number of the header's names."""
    first = str(row[0]).strip()
    filled = _filled(row)
    if width > 1 and filled == 1 and " " in first:
        return True
    # An id may look like anything, so a full row of it and figures is data.
    has_letters = any(re.search(r"[^\W\d]", str(cell)) for cell in row[1:])
    is_figures = filled == width and not has_letters and " " not in first
    return bool(_NOTE.match(first)) and not is_figures
