"""Read a table of counts or of demand, whole.

It may be delimited text, a spreadsheet, Parquet, or a GIS file's attributes. The first two go
through the steps that `layout` lists.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read.layout.body import body_frame, body_rows, refuse_split_numbers
from dwellgrid.read.layout.cells import Sheet, read_sheets, text_sheet
from dwellgrid.read.layout.header import Header, one_row_header, read_header
from dwellgrid.read.layout.kinds import Row, count_expected_names, texts_of
from dwellgrid.read.layout.labels import with_own_labels
from dwellgrid.read.layout.start import find_header_row, find_start
from dwellgrid.read.numbers import shown_decimal
from dwellgrid.read.table import MOST_LISTED_NAMES, Margins, Table, find_name
from dwellgrid.recipe.text import decode_text
from dwellgrid.sources.files import (
    GIS_SUFFIXES,
    PARQUET_SUFFIXES,
    SHEET_SUFFIXES,
    TEXT_SUFFIXES,
    expand,
    has_suffix,
    open_bytes,
    short_name,
    unreadable,
)

PLAIN_TEXT_SUFFIXES = (".txt", ".txt.gz")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *PLAIN_TEXT_SUFFIXES, *SHEET_SUFFIXES, *PARQUET_SUFFIXES)

# The names of the files that come with a download to describe it.
_DOCUMENTATION = re.compile(r"(?i)read.?me|licen[cs]e|meta.?da(t|do)|(\b|_)(notes|meta)(\b|_)")
# Beside nulls, pandas would make floats or objects of these types.
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def read_table(
    path: str,
    expect: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table as it was saved, with its titles and notes set apart.

    Parameters
    ----------
    path : str
        The file, or a zip, a folder or a glob that holds just one table.
    expect : sequence of str
        Names of columns that it may hold, the id first. They tell the header from a title, and the
        sheet of data from the cover sheet.
    sheet : str or int, optional
        The sheet, or a GIS file's layer. A number counts from 1, unless it is a sheet's name.
    encoding : str, optional
        The encoding of its text. By default it is detected.
    decimal : {".", ","}, optional
        The decimal mark. By default it is the one that the file shows.

    Returns
    -------
    Table
        Its rows, of which there is at least one.
    """
    files = expand(path, TABLE_SUFFIXES)
    files = [file for file in files if not is_documentation(file)] or files
    files = [file for file in files if not has_suffix(file, PLAIN_TEXT_SUFFIXES)] or files
    if len(files) > 1:
        raise InputError(
            f"{path} stands for several tables: {short_name(files)}. "
            "Name one, as in data.zip/counts.csv."
        )
    file = files[0]
    if has_suffix(file, PARQUET_SUFFIXES):
        table = _read_parquet(file)
    elif has_suffix(file, (".dbf", *GIS_SUFFIXES)):
        table = _read_attributes(file, sheet, encoding)
    elif has_suffix(file, SHEET_SUFFIXES):
        cells, source = choose_sheet(file, sheet, expect)
        table = published_table(cells, expect, source)
    else:
        table = _read_text(file, encoding, expect)
    if not len(table):
        raise InputError(f"{table.source} has no rows under its header ({listed(table.columns)}).")
    return replace(with_shown_decimal(table, *expect[:1]), decimal=decimal)


def each_table(path: str, expect: Sequence[str]) -> Iterator[tuple[str | None, Table]]:
    """Read all the tables of a file, passing over the sheets that cannot be read.

    Parameters
    ----------
    path : str
        One file.
    expect : sequence of str
        Names of columns that they may hold.

    Yields
    ------
    tuple of (str or None, Table)
        The sheet's name, in a workbook that has several, and its table.
    """
    if not has_suffix(path, SHEET_SUFFIXES):
        yield None, read_table(path, expect)
        return
    sheets = read_sheets(path)
    for name, cells in sheets.items():
        table = published_table(cells, expect, _sheet_source(path, name, len(sheets)))
        yield name if len(sheets) > 1 else None, with_shown_decimal(table)


def is_documentation(path: str) -> bool:
    """Tell whether a file only describes the data that it came with.

    Parameters
    ----------
    path : str
        One file.

    Returns
    -------
    bool
        Whether it is a table or a text with a name such as README or Metadata.
    """
    return has_suffix(path, TABLE_SUFFIXES) and bool(_DOCUMENTATION.search(Path(path).stem))


def published_table(sheet: Sheet, expect: Sequence[str], source: str) -> Table:
    """Find a table of figures among the cells of a file, as a statistics office lays it out.

    Parameters
    ----------
    sheet : Sheet
        The cells.
    expect : sequence of str
        Names that the header may hold, the id first.
    source : str
        The file's name, for messages.

    Returns
    -------
    Table
        The rows of data, each with all its labels, under the whole names of their columns.

    Examples
    --------
    >>> rows = [["Census of 2020"], ["code", "people"], ["01", "350"], ["Source: the office"]]
    >>> table = published_table(Sheet(rows), ["code"], "counts.csv")
    >>> table.columns, table.rows.tolist(), table.margins.titles
    (['code', 'people'], [3], ('Census of 2020',))
    """
    start = find_start(sheet.rows, expect)
    header = start and read_header(sheet, start, expect)
    if start is None or header is None:
        return plain_table(sheet, expect, source)
    table = _table_under(header, sheet, start.stub, source)
    if sheet.delimiter == ",":
        refuse_split_numbers(table.frame, source)
    return with_own_labels(table, start.stub, sheet.merges, expect[0] if expect else "")


def plain_table(sheet: Sheet, expect: Sequence[str], source: str, first_row: int = 1) -> Table:
    """Find a table whose header is one row, and whose rows need have no figures, as of features.

    Parameters
    ----------
    sheet : Sheet
        The header and the data, with any titles, blank rows and notes.
    expect : sequence of str
        Names that the header may hold.
    source : str
        The file's name, for messages.
    first_row : int
        The number that the user sees for the first row of the sheet.

    Returns
    -------
    Table
        The rows of data, as they are.
    """
    if not sheet.rows:
        raise InputError(f"{source} is empty.")
    header = one_row_header(sheet, find_header_row(sheet.rows, expect))
    return _table_under(header, sheet, None, source, first_row)


def with_shown_decimal(table: Table, *id_names: str) -> Table:
    """Note in a table the decimal mark that its columns show.

    Parameters
    ----------
    table : Table
        The cells as they were stored.
    *id_names : str
        The columns of ids, which may look like 1.01 and have no say.

    Returns
    -------
    Table
        The same table, with the mark in its margins.
    """
    columns = (column for _, column in table.without(*id_names).frame.items())
    return replace(table, margins=replace(table.margins, decimal=shown_decimal(columns)))


def choose_sheet(path: str, sheet: str | int | None, expect: Sequence[str]) -> tuple[Sheet, str]:
    """Read one sheet of a workbook.

    Parameters
    ----------
    path : str
        The workbook.
    sheet : str, int or None
        Its name, or its number from 1. By default it is the one with most of the expected names.
    expect : sequence of str
        Names that its header may hold.

    Returns
    -------
    cells : Sheet
        The sheet.
    source : str
        What messages call it.
    """
    sheets = read_sheets(path)
    source = short_name(path)
    if not sheets:
        raise InputError(f"{source} is empty.")
    if sheet is None:
        name = _likeliest_sheet(sheets, expect, source)
    else:
        name = _named_sheet(sheet, list(sheets), source)
    return sheets[name], _sheet_source(path, name, len(sheets))


def from_arrow(batch: pa.Table | pa.RecordBatch, source: str, first_row: int = 1) -> Table:
    """Take typed columns as they are.

    Parameters
    ----------
    batch : pyarrow.Table or pyarrow.RecordBatch
        Rows of a file that has a schema.
    source : str
        The file's name, for messages.
    first_row : int
        The number that the user sees for the first of them.

    Returns
    -------
    Table
        The same rows. Whole numbers stay whole beside nulls, as ids must.
    """
    columns = {name: _series_of(batch[name]) for name in batch.schema.names}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(batch.num_rows), copy=False)
    return Table(source, frame.set_axis(pd.RangeIndex(first_row, first_row + batch.num_rows)))


def _table_under(
    header: Header, sheet: Sheet, stub: int | None, source: str, first_row: int = 1
) -> Table:
    """Take the rows under a header, and keep what stands around them."""
    body, foot = body_rows(sheet.rows, header, stub)
    titles = map(_line, sheet.rows[: header.rows.start])
    notes = enumerate(map(_line, sheet.rows[foot:]), start=foot + first_row)
    margins = Margins(
        titles=tuple(filter(None, titles)),
        header_rows=range(header.rows.start + first_row, header.rows.stop + first_row),
        headings=dict(zip(header.names, header.headings, strict=True)),
        notes={row: line for row, line in notes if line},
    )
    frame = body_frame(sheet, body, header.names, source, first_row)
    return Table(source, frame, delimiter=sheet.delimiter, margins=margins)


def _line(row: Row) -> str:
    return ", ".join(filter(None, texts_of(row)))


def _series_of(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or column.type in (pa.binary(), pa.large_binary()):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        column = _within_calendar(column)
    return column.to_pandas(types_mapper=_NULLABLE_TYPES.get)


def _within_calendar(dates: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Blank the dates that Python cannot hold, such as 0000-01-01, which stands for no date."""
    days = dates.to_numpy(zero_copy_only=False).astype("datetime64[D]")
    is_held = (days >= np.datetime64(date.min)) & (days <= np.datetime64(date.max))
    return pc.if_else(is_held, dates, None)


def _read_text(path: str, encoding: str | None, expect: Sequence[str]) -> Table:
    with open_bytes(path) as file:
        data = file.read()
    source = short_name(path)
    cells = text_sheet(decode_text(data, encoding, source), expect, source)
    return published_table(cells, expect, source)


def _read_parquet(path: str) -> Table:
    with open_bytes(path) as file:
        try:
            return from_arrow(pq.ParquetFile(file).read(), short_name(path))
        except pa.ArrowException as error:
            raise unreadable(path, error) from error


def _read_attributes(path: str, layer: str | int | None, encoding: str | None) -> Table:
    try:
        names = list(pyogrio.list_layers(path)[:, 0])
        name = names[0] if len(names) == 1 else find_name(str(layer), names)
        if name:
            _, attributes = pyogrio.read_arrow(path, name, encoding, read_geometry=False)
            return from_arrow(attributes, short_name(path))
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise unreadable(path, error) from error
    choices = listed(names, MOST_LISTED_NAMES)
    raise InputError(f"{short_name(path)} has several tables. Set `sheet` to one of: {choices}.")


def _sheet_source(path: str, name: str, sheet_count: int) -> str:
    return f"{short_name(path)} (sheet {name})" if sheet_count > 1 else short_name(path)


def _likeliest_sheet(sheets: dict[str, Sheet], expect: Sequence[str], source: str) -> str:
    """Name the one sheet whose header has most of the expected names, and figures under it."""
    merits = {}
    for name, sheet in sheets.items():
        start = find_start(sheet.rows, expect)
        header = start and read_header(sheet, start, expect)
        top = header or one_row_header(sheet, find_header_row(sheet.rows, expect))
        texts = [*top.names, *(text for headings in top.headings for text in headings)]
        merits[name] = (count_expected_names(texts, expect), header is not None)
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        raise InputError(
            f"{source} has several sheets that may hold the table: {listed(best)}. Set `sheet`."
        )
    return best[0]


def _named_sheet(sheet: str | int, names: list[str], source: str) -> str:
    if found := find_name(str(sheet), names):
        return found
    if isinstance(sheet, int) and 1 <= sheet <= len(names):
        return names[sheet - 1]
    hint = suggestion(str(sheet), names)
    raise InputError(f"{source} has no `sheet` {sheet!r} with any cells. {hint}")
