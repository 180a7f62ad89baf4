"""Features in tables that were made for people: delimited text and spreadsheets."""

import codecs
import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.csv

from dwellgrid.errors import InputError
from dwellgrid.read import tables
from dwellgrid.read.formats.base import VectorFile, Window
from dwellgrid.read.layout.cells import Sheet, split_rows, text_sheet
from dwellgrid.read.table import Table
from dwellgrid.recipe.text import codec_of, decode_text
from dwellgrid.sources.files import open_bytes, short_name

# The first block goes through the slow, careful reader, so it is short. The others bound memory.
HEAD_BYTES = 2**18
BLOCK_CHARACTERS = 2**22
# A quote that is still open after this many lines is taken for a stray one.
_MOST_QUOTED_LINES = 1000
# The most that a character takes in UTF-8.
_BYTES_PER_CHARACTER = 4


class TextFile(VectorFile):
    """Delimited text of any size.

    Its two ends are read with care for titles and notes, and the rest at speed.

    Parameters
    ----------
    path : str
        One file, which may be gzipped or in a zip.
    encoding : str or None
        The encoding of its text, or None to detect it.
    expect : sequence of str
        Names of columns that tell the header from a title.
    """

    def __init__(self, path: str, encoding: str | None, expect: Sequence[str]) -> None:
        self.path = path
        self.name = short_name(path)
        self.expect = expect
        start = _first_lines(path)
        self.codec = codec_of(start, encoding, self.name)
        self.head = tables.with_shown_decimal(self._top(decode_text(start, self.codec, self.name)))
        self.columns = self.head.columns

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Read all the rows, a block of text at a time.

        Parameters
        ----------
        names : list of str
            The attribute columns that are needed.
        window : list of Bounds or None
            Not used, since text has no index.
        places : list of str
            The column of geometry, or the two of coordinates.

        Yields
        ------
        Table
            At least those columns, as text, with the delimiter and decimal mark of the head.
        """
        wanted = list(dict.fromkeys(names + places))
        with open_bytes(self.path) as file, io.TextIOWrapper(file, self.codec) as text:
            try:
                blocks = _blocks(text)
                first = next(blocks)
                table = self._top(first.lstrip("\ufeff"))
                yield replace(self.head, frame=table.frame)
                row = first.count("\n") + 1
                for block in blocks:
                    table = self._parse(block, wanted, row)
                    yield replace(self.head, frame=table.frame)
                    row += block.count("\n")
            except UnicodeError as error:
                message = f"{self.name} is not all {self.codec} text ({error}). Set `encoding`."
                raise InputError(message) from error

    def _top(self, text: str) -> Table:
        """Read the block that has the header."""
        return tables.plain_table(text_sheet(text, self.expect, self.name), self.expect, self.name)

    def _parse(self, block: str, names: list[str], row: int) -> Table:
        """Read a block that has no header. A short one is the last, and may end in notes."""
        delimiter = str(self.head.delimiter)
        if len(block) >= BLOCK_CHARACTERS:
            # Rows of uneven length are for the careful reader to judge.
            with contextlib.suppress(pa.ArrowInvalid):
                cells = self._parse_quickly(block, names, delimiter)
                return tables.from_arrow(cells, self.name, row)
        rows = [self.columns, *split_rows(block, delimiter, self.name)]
        return tables.plain_table(Sheet(rows, delimiter), self.columns, self.name, row - 1)

    def _parse_quickly(self, block: str, names: list[str], delimiter: str) -> pa.Table:
        most_bytes = _BYTES_PER_CHARACTER * len(block)
        read = pyarrow.csv.ReadOptions(
            column_names=self.columns, use_threads=False, block_size=most_bytes
        )
        parse = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
        convert = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            include_columns=names,
            null_values=[""],
            strings_can_be_null=True,
        )
        return pyarrow.csv.read_csv(pa.BufferReader(block.encode()), read, parse, convert)


def _first_lines(path: str) -> bytes:
    """Read the head of a file, up to the end of a line."""
    with open_bytes(path) as file:
        head = file.read(HEAD_BYTES)
        head += file.readline()
        if head.startswith(codecs.BOM_UTF16_LE) and len(head) % 2:
            # This is the other half of UTF-16's line feed.
            head += file.read(1)
    return head


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Cut text at the ends of rows: not at a line break inside quotes."""
    size = HEAD_BYTES
    while block := text.read(size):
        lines = [block + text.readline()]
        quotes = lines[0].count('"')
        while quotes % 2 and len(lines) < _MOST_QUOTED_LINES:
            lines.append(text.readline())
            quotes += lines[-1].count('"')
        yield "".join(lines)
        size = BLOCK_CHARACTERS


class SheetFile(VectorFile):
    """Points in a spreadsheet, whose sheets are its layers.

    Parameters
    ----------
    path : str
        The workbook.
    layer : str or None
        The sheet to read, or None for the one with most of the expected names.
    expect : sequence of str
        Names of columns that tell the header from a title.
    """

    def __init__(self, path: str, layer: str | None, expect: Sequence[str]) -> None:
        cells, source = tables.choose_sheet(path, layer, expect)
        self.table = tables.with_shown_decimal(tables.plain_table(cells, expect, source))
        self.columns = self.table.columns

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Give the whole sheet as one batch.

        Parameters
        ----------
        names, window, places : list
            Not used, since the sheet is already in memory.

        Yields
        ------
        Table
            Every row and column.
        """
        yield self.table
