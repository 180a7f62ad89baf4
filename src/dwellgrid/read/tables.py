"""Read a table of counts or of demand, whole: delimited text, a spreadsheet, Parquet, or a GIS file's attributes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from python_calamine import CalamineError

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.read import layout
from dwellgrid.read.table import Table, find_name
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


def read_table(
    path: str,
    expect: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table as it was saved, leaving out titles, blank rows and footnotes.

    `expect` has names of columns that it may hold, the id first. They tell the header from a title, and the sheet of
    data from the cover sheet. A `sheet` that is a number counts from 1, unless it is a sheet's name.
    """
    files = expand(path, TABLE_SUFFIXES)
    if len(files) > 1:
        raise InputError(
            f"{path} stands for several tables: {short_name(files)}. Name one, as in data.zip/counts.csv."
        )
    file = files[0]
    if has_suffix(file, PARQUET_SUFFIXES):
        table = _read_parquet(file)
    elif has_suffix(file, (".dbf", *GIS_SUFFIXES)):
        table = _read_attributes(file, sheet, encoding)
    elif has_suffix(file, SHEET_SUFFIXES):
        table = _pick_sheet(read_sheets(file), sheet, expect, short_name(file))
    else:
        with open_bytes(file) as stream:
            data = stream.read()
        source = short_name(file)
        table = from_text(decode_text(data, encoding, source), expect, source)
    if not len(table):
        raise InputError(f"{table.source} has no rows under its header ({listed(table.columns)}).")
    return replace(table, decimal=decimal or layout.shown_decimal(table.frame, expect))


def read_sheets(path: str) -> dict[str, list[layout.Row]]:
    """Give the rows of each sheet that has any."""
    with open_bytes(path) as file:
        try:
            sheets = pd.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
        except (CalamineError, ValueError) as error:
            raise unreadable(path, error) from error
    return {
        name: frame.fillna("").to_numpy().tolist() for name, frame in sheets.items() if frame.size
    }


def from_text(text: str, expect: Sequence[str], source: str) -> Table:
    delimiter = layout.detect_delimiter(text, expect, source)
    table = from_rows(list(layout.split_rows(text, delimiter, source)), expect, source, "str")
    return replace(table, delimiter=delimiter)


def from_rows(
    rows: Sequence[layout.Row],
    expect: Sequence[str],
    source: str,
    dtype: str = "object",
    first_row: int = 1,
) -> Table:
    if not rows:
        raise InputError(f"{source} is empty.")
    header = layout.find_header(rows, expect)
    names, body = layout.header_names(rows[header]), layout.body_rows(rows, header)
    width = len(names)
    ragged = any(len(rows[at]) <= width for at in body)
    if long := [at + first_row for at in body if _spills(rows[at], width, ragged)]:
        raise InputError(
            f"{source}: row {listed(long)} has more cells than the header has names ({listed(names)}). "
            'Put quotes round any value that holds the delimiter, such as "1,234".'
        )
    cells = [
        [cell if cell != "" else None for cell in (*rows[at], *[""] * width)[:width]] for at in body
    ]
    frame = pd.DataFrame(
        cells, index=[at + first_row for at in body], columns=range(width), dtype=object
    )
    return Table(source, frame.astype(dtype).set_axis(names, axis="columns"))


def _spills(row: layout.Row, width: int, ragged: bool) -> bool:
    """An unquoted 1,234 pushes the row's last cell past the header. If that is empty, only other rows' length tells."""
    if len(row) <= width:
        return False
    return bool(
        "".join(row[width:]).strip()
        or (ragged and re.search(r",[0-9]{1,3},[0-9]{3}[.,]", ",".join(row)))
    )


def from_arrow(batch: pa.Table | pa.RecordBatch, source: str, first_row: int = 1) -> Table:
    """Take typed columns as they are. Whole numbers stay whole beside nulls, as ids must."""
    columns = {name: _from_arrow(batch[name]) for name in batch.schema.names}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(batch.num_rows), copy=False)
    return Table(source, frame.set_axis(pd.RangeIndex(first_row, first_row + batch.num_rows)))


def _from_arrow(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or column.type in (pa.binary(), pa.large_binary()):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get
    )


def _read_parquet(path: str) -> Table:
    with open_bytes(path) as file:
        try:
            return from_arrow(pq.ParquetFile(file).read(), short_name(path))
        except pa.ArrowException as error:
            raise unreadable(path, error) from error


def _read_attributes(path: str, layer: str | int | None, encoding: str | None) -> Table:
    try:
        names = list(pyogrio.list_layers(path)[:, 0])
        if name := names[0] if len(names) == 1 else find_name(str(layer), names):
            return from_arrow(
                pyogrio.read_arrow(path, name, encoding, read_geometry=False)[1], short_name(path)
            )
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise unreadable(path, error) from error
    raise InputError(
        f"{short_name(path)} has several tables. Set `sheet` to one of: {listed(names, 30)}."
    )


def _pick_sheet(
    sheets: dict[str, list[layout.Row]], sheet: str | int | None, expect: Sequence[str], source: str
) -> Table:
    if not sheets:
        raise InputError(f"{source} is empty.")
    names = list(sheets)
    if sheet is None:
        merit = {
            name: layout.named(rows[layout.find_header(rows, expect)], expect)
            for name, rows in sheets.items()
        }
        names = [name for name in names if merit[name] == max(merit.values())]
        if len(names) > 1:
            raise InputError(
                f"{source} has several sheets that may hold the table: {listed(names)}. Set `sheet`."
            )
        name = names[0]
    elif found := find_name(str(sheet), names):
        name = found
    elif isinstance(sheet, int) and 1 <= sheet <= len(names):
        name = names[sheet - 1]
    else:
        raise InputError(
            f"{source} has no `sheet` {sheet!r} with any cells. {suggestion(str(sheet), names)}"
        )
    return from_rows(
        sheets[name], expect, source if len(sheets) == 1 else f"{source} (sheet {name})"
    )
