"""Find the table in a file that was made for people: its encoding, its delimiter, its header row and its end."""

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

HEAD_ROWS = 200
_DELIMITERS = (",", ";", "\t", "|")
_NOTE = re.compile(
    r"[#*†©¹²³]|\(?\w\) |(sources?|notes?|quelle|fuente|fonte|注|..来源|出典) ?\d?[:：]",
    re.IGNORECASE,
)

Row = Sequence[Any]


def split_rows(text: str, delimiter: str, source: str) -> Iterator[list[str]]:
    """Split delimited text into rows of cells, blank ones too, so that row numbers match a spreadsheet's."""
    csv.field_size_limit(2**31 - 1)  # One cell may hold a country's outline.
    try:
        yield from csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
    except csv.Error as error:
        raise InputError(
            f"Cannot read {source} as delimited text: {error}. Save it again as CSV."
        ) from None


def detect_delimiter(text: str, expect: Sequence[str], source: str) -> str:
    """Choose the delimiter that shows the expected names, and then that which gives most rows the header's width."""

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows = list(islice(split_rows(text[: 2**21], delimiter, source), HEAD_ROWS))
        header = rows[find_header(rows, expect)] if rows else []
        return named(header, expect), sum(len(row) == len(header) > 1 for row in rows), len(header)

    return max(_DELIMITERS, key=merit)


def named(row: Row, expect: Sequence[str]) -> int:
    """Count the expected names in a row."""
    return len(
        {plain_name(name) for name in header_names(row)} & {plain_name(name) for name in expect}
    )


def header_names(row: Row) -> list[str]:
    return [cell_text(cell) or "" for cell in row]


def find_header(rows: Sequence[Row], expect: Sequence[str]) -> int:
    """Give the position of the header: the row with most of the expected names, else the first as wide as the data."""
    head = rows[:HEAD_ROWS]
    expect = [
        *expect,
        "variable",
        "unit",
    ]  # In an IAMC table the name of the figure is in every row but the header.
    widths = [_filled(row) for row in head]
    usual = max(
        Counter(width for width in widths if width > 1).items(),
        key=lambda pair: pair[::-1],
        default=(1,),
    )[0]
    return max(
        range(len(head)),
        key=lambda at: (named(head[at], expect), widths[at] >= min(usual, 2 + usual // 2)),
    )


def body_rows(rows: Sequence[Row], header: int) -> list[int]:
    """Give the positions of the data: not blank rows, comments, repeats of the header, or the notes at the foot."""
    names = list(rows[header])
    body = [
        at for at in range(header + 1, len(rows)) if _is_data(rows[at]) and list(rows[at]) != names
    ]
    while body and _is_note(rows[body[-1]], _filled(names)):
        body.pop()
    return body


def shown_decimal(frame: pd.DataFrame, expect: Sequence[str]) -> str | None:
    """Give the decimal mark that the columns of numbers agree on, if any proves one. Ids like 1.01 have no say."""
    ids = {plain_name(name) for name in expect[:1]}
    marks: set[str] = set()
    for name, column in frame.head(5 * HEAD_ROWS).items():
        marked = [
            cell
            for cell in column.tolist()
            if isinstance(cell, str) and ("." in cell or "," in cell)
        ]
        if marked and plain_name(str(name)) not in ids:
            cells = numbers.tidy(pd.Series(marked, dtype="str"))
            marks |= {mark for mark in numbers.witnesses(cells) if numbers.fits(cells, mark).all()}
    return marks.pop() if len(marks) == 1 else None


def _filled(row: Row) -> int:
    return sum(bool(str(cell).strip()) for cell in row)


def _is_data(row: Row) -> bool:
    return any(str(cell).strip() for cell in row) and not str(row[0]).startswith("# ")


def _is_note(row: Row, width: int) -> bool:
    first = str(row[0]).strip()
    # An id may look like anything, so a full row of it and figures is data.
    figures = (
        _filled(row) == width
        and all(not re.search(r"[^\W\d]", str(cell)) for cell in row[1:])
        and " " not in first
    )
    return (bool(_NOTE.match(first)) and not figures) or (
        width > 1 and _filled(row) == 1 and " " in first
    )
