"""Step 2: find where the data start, and which of their columns hold labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from dwellgrid.read.layout.kinds import (
    HEAD_ROWS,
    Row,
    count_expected_names,
    filled_count,
    is_date,
    is_figure,
    is_row_of_thousands,
    texts_of,
)
from dwellgrid.read.terms import is_time_name

# Headings that are ages in years go no higher, and fewer numbers than this are no series.
_OLDEST_AGE = 125
_LEAST_SERIES = 3
# Counts may rise so evenly by chance, but hardly from 0, or for this many columns.
_LONG_SERIES = 10
# A flag beside a figure, such as "bep", is no longer than this.
_LONGEST_FLAG = 3


class DataStart(NamedTuple):
    """The first rows of data.

    Attributes
    ----------
    row : int
        The position of the first row that has figures.
    ceiling : int
        The position of the first row that could belong to its header.
    used : list of int
        The columns that hold anything in the first rows.
    stub : int
        The position of the first column after the labels.
    """

    row: int
    ceiling: int
    used: list[int]
    stub: int


def find_start(rows: Sequence[Row], expect: Sequence[str]) -> DataStart | None:
    """Find the first row of figures that stands under a header.

    Parameters
    ----------
    rows : sequence of rows
        The file's rows.
    expect : sequence of str
        Names that the header may hold, the id first.

    Returns
    -------
    DataStart or None
        Of the runs of rows with figures, the first that has most of the expected names above it,
        and is about as wide as the table. It is None if there are no figures under any words.

    Examples
    --------
    >>> rows = [["Census"], ["Town", "People", ""], ["", "2010", "2020"], ["Oslo", "5", "7"]]
    >>> find_start(rows, [])
    DataStart(row=3, ceiling=0, used=[0, 1, 2], stub=1)
    """
    head = [texts_of(row) for row in rows[:HEAD_ROWS]]
    words = [name for name in expect if not is_figure(name)]
    is_data = [_has_data(head, position) for position in range(len(head))]
    # A header may have numbers among its names. The row with most of the expected names is one.
    expected = [count_expected_names(row, words) for row in head]
    if max(expected, default=0) > 1:
        is_data[expected.index(max(expected))] = False
    for position, row in enumerate(head):
        if expected[position] and count_expected_names(row, words[:1]):
            is_data[position] = False
    least_width = _least_width(head)
    merits = {}
    ceiling = 0
    for has_data, run in groupby(range(len(head)), is_data.__getitem__):
        positions = list(run)
        if not has_data:
            ceiling = positions[0]
            continue
        above = [row for row in head[ceiling : positions[0]] if filled_count(row) > 1]
        names = count_expected_names([cell for row in above for cell in row], words)
        is_wide = any(filled_count(head[position]) >= least_width for position in positions)
        merits[positions[0], ceiling] = (names, is_wide)
    if not merits:
        return None
    first, ceiling = max(merits, key=merits.__getitem__)
    data = [head[position] for position in range(first, len(head)) if is_data[position]]
    used = sorted({column for row in data for column, text in enumerate(row) if text})
    return DataStart(first, ceiling, used, _stub(data, used))


def find_header_row(rows: Sequence[Row], expect: Sequence[str]) -> int:
    """Find a header that is known to be one row, whatever stands under it.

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
    >>> find_header_row([["Census of 2020"], ["code", "people"], ["01", "350"]], [])
    1
    """
    head = rows[:HEAD_ROWS]
    least_width = _least_width(head)

    def merit(position: int) -> tuple[int, bool]:
        row = head[position]
        return count_expected_names(row, expect), filled_count(row) >= least_width

    return max(range(len(head)), key=merit)


def numbers_the_columns(texts: Sequence[str]) -> bool:
    """Tell whether a row only numbers the columns, as yearbooks do under their headers.

    Parameters
    ----------
    texts : sequence of str
        The row's cells.

    Returns
    -------
    bool
        Whether they are 1, 2, 3, 4 and so on, perhaps in brackets, which Excel stores as a minus.
    """
    numbers = [text.strip("()-") for text in texts if text]
    in_order = [str(number) for number in range(1, len(numbers) + 1)]
    return len(numbers) > _LEAST_SERIES and numbers == in_order


def _least_width(head: Sequence[Row]) -> int:
    """Give the number of cells that a row must fill to be about as wide as most."""
    counts = Counter(width for width in map(filled_count, head) if width > 1)
    usual_width = max(counts, key=lambda width: (counts[width], width), default=1)
    return min(usual_width, 2 + usual_width // 2)


def _has_data(head: list[list[str]], position: int) -> bool:
    """Whether a row has figures, and these are not the years or the ages of a header."""
    row = head[position]
    figures = [column for column, text in enumerate(row) if is_figure(text)]
    above = next((other for other in reversed(head[:position]) if any(other)), None)
    if not figures or above is None or numbers_the_columns(row):
        return False
    if is_row_of_thousands(row) and not any(
        is_figure(text) and not is_date(text) for text in above
    ):
        return False
    if filled_count(row) == 1 and filled_count(above) > 1 and is_date(row[figures[0]]):
        return False
    texts = [row[column] for column in figures if any(map(str.isdigit, row[column]))]
    if not texts or not (all(map(is_date, texts)) or _are_ages(texts)):
        return True
    # A zone may well have 2010 people. It then has a label, and its columns have names already.
    names = [above[column] if column < len(above) else "" for column in figures]
    has_label = any(row[: max(figures[0], 1)]) or (len(names) > 1 and any(map(is_time_name, names)))
    are_named = all(names) and len(set(names)) == len(names)
    return has_label and are_named and not above[0].endswith(":")


def _are_ages(texts: list[str]) -> bool:
    """Whether some numbers mostly rise by one or by five, as ages across a header do."""
    if len(texts) < _LEAST_SERIES or not all(text.isdecimal() for text in texts):
        return False
    ages = [int(text) for text in texts]
    steps = [later - earlier for earlier, later in pairwise(ages)]
    regular = max(steps.count(1), steps.count(5))
    is_series = ages[0] == 0 or len(ages) >= _LONG_SERIES
    return is_series and max(ages) <= _OLDEST_AGE and regular > len(steps) / 2


def _stub(data: list[list[str]], used: list[int]) -> int:
    """Give the position after the last column of words that has figures to its right."""
    of_words = []
    of_figures = []
    for column in used:
        texts = [row[column] for row in data if column < len(row) and row[column]]
        if sum(map(is_figure, texts)) >= len(texts) / 2:
            of_figures.append(column)
        elif not all(text.islower() and len(text) <= _LONGEST_FLAG for text in texts):
            of_words.append(column)
    last_figure = max(of_figures, default=0)
    return 1 + max((column for column in of_words if column < last_figure), default=used[0])
