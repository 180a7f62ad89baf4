"""Step 4: find the rows of data, without comments, repeated headers, notes and legends."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.read.layout.cells import Sheet
from dwellgrid.read.layout.header import Header
from dwellgrid.read.layout.kinds import Row, filled_count, is_figure, is_rule

# How a footnote starts.
_NOTE = re.compile(
    r"[#*†©¹²³]|\(?\w\) |(sources?|notes?|quelle|fuente|fonte|注|..来源|出典) ?\d?[:：]",
    re.IGNORECASE,
)
# A number such as 1,234 without quotes, in a row that is joined by commas.
_SPLIT_NUMBER = r",[0-9]{1,3},[0-9]{3}[.,]"
# The names of a column that should hold words, and so shows when half a number has landed in it.
_REMARKS = re.compile(r"(?i)(foot)?notes?|remarks?|comments?|flags?|status|")
_QUOTE_THEM = 'Put quotes round any value that holds the delimiter, such as "1,234".'


def body_rows(rows: Sequence[Row], header: Header, stub: int | None) -> tuple[list[int], int]:
    """Find the rows of data.

    Parameters
    ----------
    rows : sequence of rows
        The file's rows.
    header : Header
        The header among them.
    stub : int or None
        The position of the first column after the labels. With None, rows need have no figures,
        so a legend is not looked for.

    Returns
    -------
    body : list of int
        The positions under the header, but for blank rows, comments and repeats of the header.
    foot : int
        The position at which the notes under the table start.
    """
    first = header.rows.stop
    foot = len(rows) if stub is None else _foot(rows, first, stub)
    repeats = [rows[position] for position in header.rows]
    below = enumerate(rows[first:foot], first)
    body = [index for index, row in below if _is_data(row) and row not in repeats]
    while body and _is_note(rows[body[-1]], filled_count(header.names)):
        foot = body.pop()
    return body, foot


def body_frame(
    sheet: Sheet, body: list[int], names: list[str], source: str, first_row: int
) -> pd.DataFrame:
    """Put the rows of data under their names.

    Parameters
    ----------
    sheet : Sheet
        The file's cells.
    body : list of int
        The positions of the rows of data.
    names : list of str
        The names of the columns.
    source : str
        The file's name, for messages.
    first_row : int
        The number that the user sees for the first row of the sheet.

    Returns
    -------
    pandas.DataFrame
        The cells by row number, with nulls for empty ones. A short row is filled out, and a long
        one is refused.
    """
    width = len(names)
    rows = [sheet.rows[index] for index in body]
    row_numbers = np.array(body, np.int64) + first_row
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    ragged = bool((lengths <= width).any())
    longer = np.flatnonzero(lengths > width)
    too_long = [row_numbers[at] for at in longer if _spills(rows[at], width, ragged=ragged)]
    if too_long:
        raise InputError(
            f"{source}: row {listed(too_long)} has more cells than the header has names "
            f"({listed(names)}). {_QUOTE_THEM}"
        )
    for at in np.flatnonzero(lengths != width):
        rows[at] = [*rows[at], *[""] * width][:width]
    cells = np.array(rows, object).reshape(len(rows), width)
    cells[cells == ""] = None
    frame = pd.DataFrame(cells, index=row_numbers, dtype=object)
    if sheet.delimiter:
        frame = frame.astype("str")
    return frame.set_axis(names, axis="columns")


def refuse_split_numbers(frame: pd.DataFrame, source: str) -> None:
    """Refuse an unquoted 1,234 whose second half has landed in a last column of remarks.

    Parameters
    ----------
    frame : pandas.DataFrame
        The texts of a file that is separated by commas.
    source : str
        The file's name, for messages.
    """
    if len(frame.columns) < 2 or not _REMARKS.fullmatch(frame.columns[-1]):
        return
    pairs = frame.iloc[:, -2:].dropna()
    joined = pairs.iloc[:, 0] + "," + pairs.iloc[:, 1]
    if len(joined) and joined.str.fullmatch("[1-9][0-9]{0,2},[0-9]{3}").all():
        raise InputError(
            f"{source}: {joined.iloc[0]} in row {joined.index[0]} seems to be one number, split "
            f"between the columns {listed(map(repr, pairs.columns))}. {_QUOTE_THEM}"
        )


def _foot(rows: Sequence[Row], first: int, stub: int) -> int:
    """Find the first gap under the last row of figures. All that follows it is notes."""
    last = len(rows) - 1
    while last >= first and not _has_figures(rows[last], stub):
        last -= 1
    if last < first:
        return len(rows)
    below = range(last + 1, len(rows))
    gaps = (index for index in below if filled_count(rows[index]) <= 1)
    return next(gaps, len(rows))


def _has_figures(row: Row, stub: int) -> bool:
    """A line such as "Updated:, 2021" has a number, but is no data."""
    return any(map(is_figure, row[stub:])) and not str(row[0]).rstrip().endswith(":")


def _is_data(row: Row) -> bool:
    first = str(row[0]) if row else ""
    if first[:1].isalnum():
        return True  # No comment or rule starts so, and nearly every row of data does.
    if first.strip():
        return not first.startswith("# ") and not is_rule(row)
    return any(str(cell).strip() for cell in row)


def _is_note(row: Row, width: int) -> bool:
    """Whether a row at the foot is a footnote. `width` is the number of the header's names."""
    first = str(row[0]).strip()
    filled = filled_count(row)
    if width > 1 and filled == 1 and " " in first:
        return True
    # An id may look like anything, so a full row of it and figures is data.
    has_letters = any(re.search(r"[^\W\d]", str(cell)) for cell in row[1:])
    is_figures = filled == width and not has_letters and " " not in first
    return bool(_NOTE.match(first)) and not is_figures


def _spills(row: Row, width: int, *, ragged: bool) -> bool:
    """Whether an unquoted 1,234 has pushed the row's last cell past the header.

    If that cell is empty, only the length of other rows tells. `ragged` says that some are shorter.
    """
    if "".join(row[width:]).strip():
        return True
    return ragged and bool(re.search(_SPLIT_NUMBER, ",".join(row)))
