"""Show a table as it was understood, so that one look reveals a misreading."""

import textwrap
from collections.abc import Sequence

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.read.table import Table
from dwellgrid.zones.faults import several
from dwellgrid.zones.rows import Rows

# These keep a look to about a dozen lines of a terminal.
_SHOWN_ROWS = 3
_SHOWN_COLUMNS = 12
_SHOWN_CHARACTERS = 110
_SHOWN_LEFT_OUT = 5


def layout_lines(table: Table) -> list[str]:
    """Say where a table's header was found, and what was set apart from its data.

    Parameters
    ----------
    table : Table
        The table as it was read.

    Returns
    -------
    list of str
        A line for the titles, the header and the notes, as far as it has them.
    """
    margins = table.margins
    lines = []
    if margins.titles:
        lines.append(f"Title: {_short(' / '.join(margins.titles))}")
    names = listed(map(repr, filter(None, table.columns)), _SHOWN_COLUMNS)
    where = f" ({_span(margins.header_rows)})" if margins.header_rows else ""
    lines.append(f"Header{where}: {names}")
    if margins.notes:
        text = _short(" / ".join(margins.notes.values()))
        lines.append(f"Notes, left out ({_span(list(margins.notes))}): {text}")
    return lines


def first_cells_lines(table: Table) -> list[str]:
    """Show the first rows of a table whose counts cannot be read.

    Parameters
    ----------
    table : Table
        The table as it was read.

    Returns
    -------
    list of str
        A line for each of a few rows.
    """
    first = table.frame.iloc[:_SHOWN_ROWS, :_SHOWN_COLUMNS].astype(object)
    cells = first.where(first.notna(), "").astype(str)
    return [f"Row {row}: {_short(' | '.join(texts))}" for row, texts in cells.iterrows()]


def counts_lines(rows: Rows, ids: np.ndarray) -> list[str]:
    """Show what was made of the rows that are used.

    Parameters
    ----------
    rows : Rows
        The rows of one date that have a zone.
    ids : numpy.ndarray
        What to call each.

    Returns
    -------
    list of str
        How the people were read, the first rows, and the sums of the count and of each group.
    """
    lines = [f"People: {rows.ground}"]
    for at in range(min(_SHOWN_ROWS, len(ids))):
        lines.append(f"Row {rows.table.rows[at]}: {ids[at]} has {_people(rows.count[at])}")
    total = f"Total{rows.when.after(' of ')}: {_people(np.nansum(rows.count))}"
    lines.append(f"{total} in {several(len(ids), 'row')}")
    if rows.groups:
        sums = (f"{name} {np.nansum(figures):,.0f}" for name, figures in rows.groups.items())
        lines.append(f"Groups: {'; '.join(sums)}")
    return lines


def left_out_lines(rows: Rows, ids: np.ndarray, reasons: dict[str, np.ndarray]) -> list[str]:
    """Name the rows that are not used.

    Parameters
    ----------
    rows : Rows
        All the rows of one date.
    ids : numpy.ndarray
        What to call each.
    reasons : dict of str to numpy.ndarray
        A mask of the rows that are left out for each reason, such as "as totals".

    Returns
    -------
    list of str
        A line for each reason that has any.
    """
    lines = []
    for reason, picked in reasons.items():
        positions = np.flatnonzero(picked)
        named = [
            f"{ids[at] or 'no id'} (row {rows.table.rows[at]}: {_people(rows.count[at])})"
            for at in positions[:_SHOWN_LEFT_OUT]
        ]
        if len(positions) > len(named):
            named.append(f"and {len(positions) - len(named):,} more")
        if named:
            lines.append(f"Left out {reason}: {', '.join(named)}")
    return lines


def _people(count: float) -> str:
    if np.isnan(count):
        return "no figure"
    return "1 person" if count == 1 else f"{round(count, 3):,.15g} people"


def _span(rows: Sequence[int]) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"rows {rows[0]} to {rows[-1]}"


def _short(text: str) -> str:
    """Cut a line between its words if it can be, and else anywhere, as in Chinese."""
    first, *rest = textwrap.wrap(text, _SHOWN_CHARACTERS) or [""]
    return f"{first} ..." if rest else first
