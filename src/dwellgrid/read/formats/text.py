"""Features in tables that were made for people: delimited text and spreadsheets."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.csv

from dwellgrid.errors import InputError
from dwellgrid.read import layout, tables
from dwellgrid.read.formats.base import VectorFile, Window
from dwellgrid.read.table import Table
from dwellgrid.recipe.text import codec_of, decode_text
from dwellgrid.sources.files import open_bytes, short_name

HEAD_BYTES = 2**18
BLOCK_CHARACTERS = 2**22


class TextFile(VectorFile):
    """Delimited text of any size. Its two ends are read with care for titles and notes, and the rest at speed."""

    def __init__(self, path: str, encoding: str | None, expect: Sequence[str]) -> None:
        self.path, self.name, self.expect = path, short_name(path), expect
        with open_bytes(path) as file:
            head = file.read(HEAD_BYTES)
            head += file.readline()
            head += file.read(
                len(head) % 2 * head.startswith(b"\xff\xfe")
            )  # The other half of UTF-16's line feed.
        self.codec = codec_of(head, encoding, self.name)
        self.head = tables.from_text(decode_text(head, self.codec, self.name), expect, self.name)
        self.head = replace(self.head, decimal=layout.shown_decimal(self.head.frame, ()))
        self.columns = self.head.columns

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        with open_bytes(self.path) as file, io.TextIOWrapper(file, self.codec) as text:
            try:
                blocks = _blocks(text)
                first = next(blocks)
                yield replace(
                    self.head,
                    frame=tables.from_text(first.lstrip("\ufeff"), self.expect, self.name).frame,
                )
                row = first.count("\n") + 1
                for block in blocks:
                    yield replace(
                        self.head,
                        frame=self._parse(block, list(dict.fromkeys(names + places)), row).frame,
                    )
                    row += block.count("\n")
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not all {self.codec} text ({error}). Set `encoding`."
                ) from error

    def _parse(self, block: str, names: list[str], row: int) -> Table:
        delimiter = str(self.head.delimiter)
        if len(block) >= BLOCK_CHARACTERS:
            with contextlib.suppress(
                pa.ArrowInvalid
            ):  # Rows of uneven length are for the careful reader to judge.
                read = pyarrow.csv.ReadOptions(
                    column_names=self.columns, use_threads=False, block_size=4 * len(block)
                )
                parse = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
                convert = pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    include_columns=names,
                    null_values=[""],
                    strings_can_be_null=True,
                )
                cells = pyarrow.csv.read_csv(pa.BufferReader(block.encode()), read, parse, convert)
                return tables.from_arrow(cells, self.name, row)
        rows = [self.columns, *layout.split_rows(block, delimiter, self.name)]
        return tables.from_rows(rows, self.columns, self.name, "str", first_row=row - 1)


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Cut text at the ends of rows: not at a line break inside quotes."""
    size = HEAD_BYTES
    while block := text.read(size):
        lines = [block + text.readline()]
        quotes = lines[0].count('"')
        while quotes % 2 and len(lines) < 1000:
            lines.append(text.readline())
            quotes += lines[-1].count('"')
        yield "".join(lines)
        size = BLOCK_CHARACTERS


class SheetFile(VectorFile):
    """Points in a spreadsheet, whose sheets are its layers."""

    def __init__(self, path: str, layer: str | None, expect: Sequence[str]) -> None:
        self.table = tables.read_table(path, expect, layer)
        self.columns = self.table.columns

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        yield self.table
