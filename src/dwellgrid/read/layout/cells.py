"""Step 1: from delimited text or a workbook to rows of cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from dwellgrid.errors import InputError
from dwellgrid.read.layout.kinds import HEAD_ROWS, Row, count_expected_names, is_figure
from dwellgrid.sources.files import open_bytes, unreadable

# This much text holds the rows that show the delimiter, unless they are whole outlines.
_HEAD_CHARACTERS = 2**21
# One cell may hold a country's outline. This is the most that `csv` takes on every platform.
_LONGEST_CELL = 2**31 - 1
# Of two that fit a file equally, the first is taken. The comma is last, as cells often hold one.
_DELIMITERS = ("\t", ";", "|", ",")
_ODS_CONTENT = "content.xml"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """A block of merged cells, by the positions of its first and last row and column."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Sheet:
    """Every cell of a file, or of one sheet of a workbook.

    Attributes
    ----------
    rows : sequence of rows
        All of them, so that their positions match a spreadsheet's. An empty cell is an empty text.
    delimiter : str or None
        What separated the cells, if they are delimited text.
    merges : sequence of Merge
        The merged cells, where the format tells them. Only the first cell of each has a value.
    """

    rows: Sequence[Row]
    delimiter: str | None = None
    merges: Sequence[Merge] = ()


def text_sheet(text: str, expect: Sequence[str], source: str) -> Sheet:
    r"""Split delimited text at the character that separates its cells.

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
    Sheet
        The cells under the delimiter that shows most of the expected names. Of equals, it is the
        one that gives most rows with a figure, and then most rows of one width.

    Examples
    --------
    >>> text_sheet("code;people\n01;1,5\n", ["code"], "counts.csv").rows
    [('code', 'people'), ('01', '1,5')]
    """

    def merit(delimiter: str) -> tuple[int, int, int, bool]:
        head = islice(split_rows(text[:_HEAD_CHARACTERS], delimiter, source), HEAD_ROWS)
        rows = [row for row in head if len(row) > 1]
        names = max((count_expected_names(row, expect) for row in rows), default=0)
        with_figure = sum(any(map(is_figure, row)) for row in rows)
        of_one_width = max(Counter(map(len, rows)).values(), default=0)
        # A single column counts as separated by commas, so that an unquoted 1,234 is noticed.
        return names, with_figure, of_one_width, not rows and delimiter == ","

    delimiter = max(_DELIMITERS, key=merit)
    # Python's collector of garbage stops watching a tuple of texts, but searches lists again and
    # again, which takes longer than splitting them.
    return Sheet(list(map(tuple, split_rows(text, delimiter, source))), delimiter)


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


def read_sheets(path: str) -> dict[str, Sheet]:
    """Read every cell of a workbook.

    Parameters
    ----------
    path : str
        One spreadsheet file.

    Returns
    -------
    dict of str to Sheet
        Each sheet that has any cells, by its name.
    """
    sheets = {}
    with open_bytes(path) as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
            # Calamine does not read the merged cells of OpenDocument files, whatever their suffix.
            is_ods = is_zipfile(file) and _ODS_CONTENT in ZipFile(file).namelist()
            ods_merges = _ods_merges(file) if is_ods else {}
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                merges = ods_merges.get(name, []) if is_ods else _merges(sheet)
                sheets[name] = Sheet(sheet.to_python(skip_empty_area=False), merges=merges)
        except (CalamineError, ValueError, BadZipFile, ParseError) as error:
            raise unreadable(path, error) from error
    return {name: sheet for name, sheet in sheets.items() if sheet.rows}


def _merges(sheet: CalamineSheet) -> list[Merge]:
    return [Merge(*first, *last) for first, last in sheet.merged_cell_ranges]


def _ods_merges(file: IO[bytes]) -> dict[str, list[Merge]]:
    """Read each sheet's merged cells. A row or a cell may stand for several equal ones."""
    by_sheet = {}
    merges: list[Merge] = []
    top = 0
    with ZipFile(file) as archive, archive.open(_ODS_CONTENT) as content:
        for _, element in iterparse(content):
            if element.tag == f"{_ODS}table-row":
                merges += _ods_row_merges(element, top)
                top += _ods_number(element, "rows-repeated")
                element.clear()
            elif element.tag == f"{_ODS}table":
                by_sheet[element.get(f"{_ODS}name", "")] = merges
                merges = []
                top = 0
    return by_sheet


def _ods_row_merges(row: Element, top: int) -> Iterator[Merge]:
    left = 0
    for cell in row:
        height = _ods_number(cell, "rows-spanned")
        width = _ods_number(cell, "columns-spanned")
        if height * width > 1:
            yield Merge(top, left, top + height - 1, left + width - 1)
        left += _ods_number(cell, "columns-repeated")


def _ods_number(element: Element, name: str) -> int:
    return int(element.get(f"{_ODS}number-{name}", "1"))
