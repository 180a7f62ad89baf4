"""Step 3: give each column its whole name, from a header of one row or several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

from dwellgrid.read.layout.cells import Merge, Sheet
from dwellgrid.read.layout.kinds import (
    count_expected_names,
    filled_count,
    is_date,
    is_figure,
    is_row_of_thousands,
    texts_of,
)
from dwellgrid.read.layout.start import DataStart, numbers_the_columns
from dwellgrid.read.multiple_words import factor_of, without_unit
from dwellgrid.read.terms import ages_in, is_time_name, is_total, sex_in

UNNAMED_COLUMN = "column"
"""With its letter, this is the name of a column that has no heading."""

# A lone text above a complete header is a title if it is longer than this, and else a heading.
_LONGEST_LONE_HEADING = 40


@dataclass(frozen=True)
class Header:
    """The top of a table.

    Attributes
    ----------
    rows : range
        The positions of the header's rows, with any rows of labels. The data follow them.
    names : list of str
        Each column's name. That of an empty column with no heading is empty.
    headings : list of tuple of str
        All the texts that stand over each column, from the top down.
    """

    rows: range
    names: list[str]
    headings: list[tuple[str, ...]]


def one_row_header(sheet: Sheet, position: int) -> Header:
    """Take one row as the header.

    Parameters
    ----------
    sheet : Sheet
        The file's cells.
    position : int
        Which row.

    Returns
    -------
    Header
        Its cells as names.
    """
    names = texts_of(sheet.rows[position])
    return Header(range(position, position + 1), names, [(name,) for name in names])


def read_header(sheet: Sheet, start: DataStart, expect: Sequence[str]) -> Header | None:
    """Read the rows between the titles and the data.

    If one of them gives every column a name of its own, the rows under it only describe the
    columns. Otherwise a column's name is all that stands over it. One with nothing over it is
    named by its letter, as ``column A``.

    Parameters
    ----------
    sheet : Sheet
        The file's cells.
    start : DataStart
        Where its data start.
    expect : sequence of str
        Names that the header may hold.

    Returns
    -------
    Header or None
        None if nothing stands over the figures.

    Examples
    --------
    >>> from dwellgrid.read.layout.start import find_start
    >>> rows = [["", "2020", ""], ["", "Men", "Women"], ["Oslo", "5", "7"]]
    >>> read_header(Sheet(rows), find_start(rows, []), []).names
    ['column A', '2020 Men', '2020 Women']
    """
    cells = _cells_above(sheet, start)
    block = _block(cells, start)
    if not block:
        return None
    _blank_time_names(cells, block, start.stub)
    last = _last_row(cells, block[-1], start, expect)
    rows = [position for position in range(block[0], last + 1) if any(cells[position])]
    described = [position for position in rows if not _only_describes(cells[position])] or rows
    naming = _naming_rows(cells, described, start, expect)
    first_data = texts_of(sheet.rows[start.row])
    while last > naming[-1] and _is_uncounted_place(cells[last], first_data, start.stub):
        last -= 1
    rows = [position for position in rows if naming[0] <= position <= last]
    told = [position for position in rows if not numbers_the_columns(cells[position])]
    spread = _spread(cells, rows, sheet.merges, start.stub)

    names = []
    headings = []
    width = max(len(sheet.rows[position]) for position in rows)
    if len(rows) > 1:
        width = max(width, start.used[-1] + 1)
    for column in range(width):
        own = _distinct([spread[position][column] for position in naming])
        every = _distinct([spread[position][column] for position in told])
        name = " ".join(own) or " ".join(every)
        if not name and column in start.used and _may_be_unnamed(column, cells, rows):
            name = f"{UNNAMED_COLUMN} {_letters(column)}"
        names.append(name)
        short_name = without_unit(name)
        headings.append(_distinct([*every, short_name if short_name != name else ""]))
    return Header(range(rows[0], last + 1), names, headings)


def _cells_above(sheet: Sheet, start: DataStart) -> list[list[str]]:
    """Give the rows above the data as texts, all of one width."""
    rows = [texts_of(row) for row in sheet.rows[: start.row]]
    for row in filter(is_row_of_thousands, rows[1:]):
        # The brackets tell the unit 1000 from the year.
        row[:] = [f"({text})" if is_figure(text) else text for text in row]
    width = max(start.used[-1] + 1, *map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _block(cells: list[list[str]], start: DataStart) -> list[int]:
    """List the last unbroken rows that have something over the figures."""
    block: list[int] = []
    for position in reversed(range(start.ceiling, start.row)):
        row = cells[position]
        # A code may be among the figures, so only a lone first cell is surely not over them.
        reaches = any(row[start.stub :]) or (filled_count(row) > 1 and not block)
        if reaches:
            block.insert(0, position)
        elif any(any(cells[below][start.stub :]) for below in block):
            break
    return block


def _blank_time_names(cells: list[list[str]], block: list[int], stub: int) -> None:
    """Take out a word such as "Year" that only introduces the years beside it or under it."""
    for position in block:
        row = cells[position]
        figures = list(filter(None, row[stub:]))
        if not figures or not all(map(is_date, figures)):
            continue
        row[:stub] = ["" if is_time_name(text) else text for text in row[:stub]]
        if position > block[0]:
            above = cells[position - 1]
            above[stub:] = ["" if is_time_name(text) else text for text in above[stub:]]


def _last_row(cells: list[list[str]], last: int, start: DataStart, expect: Sequence[str]) -> int:
    """Take in one more row if it names the stub, and is not the first of the data."""
    if last + 1 == start.row or not any(cells[last + 1]):
        return last
    is_unnamed = not any(cells[last][: start.stub]) and not any(map(is_date, cells[last + 1]))
    return last + 1 if is_unnamed or count_expected_names(cells[last + 1], expect) else last


def _is_uncounted_place(row: list[str], first_data: list[str], stub: int) -> bool:
    """Whether a row under the names is a place with no figure, and no row of labels.

    It then has nothing over the figures, or a code that is written like the next.
    """
    digits = [character.isdecimal() for character in row[0]]
    next_digits = [character.isdecimal() for character in first_data[0]]
    return not any(row[stub:]) or (any(digits) and digits == next_digits)


def _only_describes(row: list[str]) -> bool:
    """Whether a row holds the columns' numbers, or HXL's hashtags, such as #population."""
    is_tags = all(re.match(r"#[A-Za-z]", text) for text in row if text)
    return is_tags or numbers_the_columns(row)


def _naming_rows(
    cells: list[list[str]], rows: list[int], start: DataStart, expect: Sequence[str]
) -> list[int]:
    """Choose the rows that the names are made of. Those above them are titles."""
    complete = [position for position in rows if _names_all([cells[position]], start.used)]
    last = rows[-1]
    if complete:
        last = max(complete, key=lambda position: count_expected_names(cells[position], expect))
    naming = [last]
    for position in reversed(rows[: rows.index(last)]):
        row = cells[position]
        is_needed = not _names_all([cells[below] for below in naming], start.used)
        if _is_title(row, start, is_needed=is_needed):
            break
        naming.insert(0, position)
    return naming


def _names_all(rows: list[list[str]], used: list[int]) -> bool:
    """Whether some rows give each column that is used a name of its own."""
    names = [" ".join(row[column] for row in rows).strip() for column in used]
    return all(names) and len(set(names)) == len(names)


def _is_title(row: list[str], start: DataStart, *, is_needed: bool) -> bool:
    """Whether a row above the header is no part of it. `is_needed` says that names are lacking."""
    texts = list(filter(None, row))
    if texts[0].endswith((":", "：")) or (len(texts) == 1 and re.search("[:：]", texts[0])):
        return True
    if is_needed:
        return False
    if len(texts) == 1 and row[start.used[-1]] and _is_unit(texts[0]):
        # Yearbooks put the unit of a whole table over its right-hand corner.
        return True
    if row[start.used[0]]:
        return not all(map(is_date, filter(None, row[start.stub :])))
    return len(texts) == 1 and len(texts[0]) > _LONGEST_LONE_HEADING


def _spread(
    cells: list[list[str]], rows: list[int], merges: Sequence[Merge], stub: int
) -> dict[int, list[str]]:
    """Repeat each heading over all the columns that it stands for."""
    spread = {}
    # No heading runs on past a column at which a higher one starts.
    edges = {stub}
    for order, position in enumerate(rows):
        row = list(cells[position])
        below = [cells[lower] for lower in rows[order + 1 :]]
        is_parted = [any(lower[column] for lower in below) for column in range(len(row))]
        own_merges = [merge for merge in merges if merge.top == position]
        is_merged = any(merge.right > merge.left for merge in own_merges)
        if is_merged:
            spans = [(merge.left, merge.right + 1) for merge in own_merges]
        else:
            spans = _repeating_spans(row, below, stub) or _spans_to_next(row, edges, is_parted)
        for left, stop in spans:
            heading = next(filter(None, cells[position][left:stop]), "")
            for column in range(left, min(stop, len(row))):
                if is_merged or is_parted[column]:
                    row[column] = heading
        if order and _is_unit_of_all(row[stub:], cells[rows[order - 1]][stub:]):
            row[stub:] = [row[stub]] * len(row[stub:])
        changes = enumerate(pairwise(row), start=1)
        edges |= {column for column, (before, text) in changes if text != before}
        spread[position] = row
    return spread


def _is_unit_of_all(row: list[str], above: list[str]) -> bool:
    """Whether a row's one text is meant for all of a row of dates, or of sexes and ages."""
    if filled_count(row) != 1 or not row[0]:
        return False
    are_parts = all(is_total(text) or sex_in(text) or ages_in(text) for text in above)
    are_series = len({re.sub("[0-9]+", "0", text) for text in above}) == 1
    return all(map(is_date, above)) or ((are_parts or are_series) and _is_unit(row[0]))


def _is_unit(text: str) -> bool:
    return (factor_of(text.strip("()[]（）")) or 1) > 1 and not is_date(text)


def _repeating_spans(row: list[str], below: list[list[str]], stub: int) -> list[tuple[int, int]]:
    """Find the rounds of a row such as Men, Women, Men, Women, if each has just one heading.

    That heading need not be over the first column of its round: it may be centred.
    """
    if not below or not any(below[0][stub:]):
        return []
    lower = below[0]
    first = next(filter(None, lower[stub:]))
    lefts = [column for column in range(stub, len(row)) if lower[column] == first]
    if len(lefts) < 2:
        return []
    period = lefts[1] - lefts[0]
    spans = [(left, left + period) for left in lefts]
    rounds = {tuple(lower[left:stop]) for left, stop in spans}
    has_one_each = all(filled_count(row[left:stop]) == 1 for left, stop in spans)
    return spans if len(rounds) == 1 and has_one_each and period > 1 else []


def _spans_to_next(row: list[str], edges: set[int], is_parted: list[bool]) -> list[tuple[int, int]]:
    """Let each heading run on over the blanks to its right, as a merged cell is saved in text."""
    lefts = sorted({column for column, text in enumerate(row) if text} | edges)
    spans = pairwise([*lefts, len(row)])
    return [(left, stop) for left, stop in spans if left < len(row) and is_parted[left]]


def _may_be_unnamed(column: int, cells: list[list[str]], rows: list[int]) -> bool:
    """Cells past the last heading are no column: an unquoted 1,234 may have pushed them there."""
    return any(any(cells[position][column:]) for position in rows)


def _distinct(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))


def _letters(column: int) -> str:
    """Name a column as a spreadsheet does: A to Z, and then AA."""
    higher, last = divmod(column, len(ascii_uppercase))
    return (_letters(higher - 1) if higher else "") + ascii_uppercase[last]
