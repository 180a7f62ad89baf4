"""Read a table of counts or of demand, whole.

It may be delimited text, a spreadsheet, Parquet, or a GIS file's attributes.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from python_calamine import CalamineError

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read import layout
from dwellgrid.read.table import MOST_LISTED_NAMES, Table, find_name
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

TABLE_SUFFIXES = (*TEXT_SUFFIXES, *SHEET_SUFFIXES, *PARQUET_SUFFIXES)

# A number such as 1,234 without quotes, in a row that is joined by commas.
_SPLIT_NUMBER = r",[0-9]{1,3},[0-9]{3}[.,]"
# Beside nulls, pandas would make floats or objects of these types.
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def read_table(
    path: str,
    expect: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table as it was saved, leaving out titles, blank rows and footnotes.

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
        table = _read_sheet(file, sheet, expect)
    else:
        table = _read_text(file, encoding, expect)
    if not len(table):
        raise InputError(f"{table.source} has no rows under its header ({listed(table.columns)}).")
    return replace(table, decimal=decimal or layout.shown_decimal(table.frame, expect))


def read_sheets(path: str) -> dict[str, list[layout.Row]]:
    """Read every cell of a workbook.

    Parameters
    ----------
    path : str
        One spreadsheet file.

    Returns
    -------
    dict of str to list
        The rows of each sheet that has any, by its name. An empty cell is an empty text.
    """
    with open_bytes(path) as file:
        try:
            frames = pd.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
        except (CalamineError, ValueError) as error:
            raise unreadable(path, error) from error
    filled = {name: frame for name, frame in frames.items() if frame.size}
    return {name: frame.fillna("").to_numpy().tolist() for name, frame in filled.items()}


def from_text(text: str, expect: Sequence[str], source: str) -> Table:
    r"""Find the table in delimited text.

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
    Table
        The cells as texts, with the delimiter that was found.

    Examples
    --------
    >>> table = from_text("Census of 2020\ncode;people\n01;350\n", ["code"], "counts.csv")
    >>> table.columns, table.rows.tolist()
    (['code', 'people'], [3])
    """
    delimiter = layout.detect_delimiter(text, expect, source)
    rows = list(layout.split_rows(text, delimiter, source))
    return replace(from_rows(rows, expect, source, "str"), delimiter=delimiter)


def from_rows(
    rows: Sequence[layout.Row],
    expect: Sequence[str],
    source: str,
    dtype: str = "object",
    first_row: int = 1,
) -> Table:
    """Find the table among rows of cells.

    Parameters
    ----------
    rows : sequence of rows
        The header and the data, with any titles, blank rows and notes.
    expect : sequence of str
        Names that the header may hold.
    source : str
        The file's name, for messages.
    dtype : str
        The pandas type to give every column.
    first_row : int
        The number that the user sees for the first of `rows`.

    Returns
    -------
    Table
        The rows of data. A short one is filled out with empty cells, and a long one is refused.
    """
    if not rows:
        raise InputError(f"{source} is empty.")
    header = layout.find_header(rows, expect)
    names = layout.header_names(rows[header])
    body = layout.body_rows(rows, header)
    width = len(names)
    ragged = any(len(rows[index]) <= width for index in body)
    too_long = [index + first_row for index in body if _spills(rows[index], width, ragged=ragged)]
    if too_long:
        raise InputError(
            f"{source}: row {listed(too_long)} has more cells than the header has names "
            f"({listed(names)}). "
            'Put quotes round any value that holds the delimiter, such as "1,234".'
        )
    cells = [_fitted(rows[index], width) for index in body]
    row_numbers = [index + first_row for index in body]
    frame = pd.DataFrame(cells, index=row_numbers, columns=range(width), dtype=object)
    return Table(source, frame.astype(dtype).set_axis(names, axis="columns"))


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


def _fitted(row: layout.Row, width: int) -> list[Any]:
    """Cut or fill out a row to the header's width, with None for its empty cells."""
    cells = [cell if cell != "" else None for cell in row[:width]]
    return cells + [None] * (width - len(cells))


def _spills(row: layout.Row, width: int, *, ragged: bool) -> bool:
    """Whether an unquoted 1,234 has pushed the row's last cell past the header.

    If that cell is empty, only the length of other rows tells. `ragged` says that some are shorter.
    """
    if len(row) <= width:
        return False
    if "".join(row[width:]).strip():
        return True
    return ragged and bool(re.search(_SPLIT_NUMBER, ",".join(row)))


def _series_of(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or column.type in (pa.binary(), pa.large_binary()):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas(types_mapper=_NULLABLE_TYPES.get)


def _read_text(path: str, encoding: str | None, expect: Sequence[str]) -> Table:
    with open_bytes(path) as file:
        data = file.read()
    source = short_name(path)
    return from_text(decode_text(data, encoding, source), expect, source)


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


def _read_sheet(path: str, sheet: str | int | None, expect: Sequence[str]) -> Table:
    sheets = read_sheets(path)
    source = short_name(path)
    if not sheets:
        raise InputError(f"{source} is empty.")
    if sheet is None:
        name = _likeliest_sheet(sheets, expect, source)
    else:
        name = _named_sheet(sheet, list(sheets), source)
    if len(sheets) > 1:
        source = f"{source} (sheet {name})"
    return from_rows(sheets[name], expect, source)


def _likeliest_sheet(
    sheets: dict[str, list[layout.Row]], expect: Sequence[str], source: str
) -> str:
    """Name the one sheet whose header has most of the expected names."""
    merits = {}
    for name, rows in sheets.items():
        header = rows[layout.find_header(rows, expect)]
        merits[name] = layout.count_expected_names(header, expect)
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
