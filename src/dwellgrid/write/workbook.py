"""Write a table as an Excel workbook, in which no text is taken for a number or a formula."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dwellgrid.errors import LimitError

if TYPE_CHECKING:
    import xlsxwriter

# These are the limits of the format. The header takes one row.
_MOST_ROWS = 2**20 - 1
_MOST_COLUMNS = 2**14
# A spreadsheet keeps 15 figures of a number, so a longer code is written as text.
_LEAST_INEXACT = 10**15
# A column is as wide as its longest text, between these many characters. Numbers fit the first.
_NARROWEST = 14
_WIDEST = 50


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    """Write one sheet, whose header stays in view and can filter the rows.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with no geometry. A missing value gives an empty cell.
    path : Path
        The ``.xlsx`` file.

    Raises
    ------
    LimitError
        If the table is larger than a sheet.
    OSError
        If the file cannot be written.
    """
    # Every command that may write a table would otherwise wait for this import.
    import xlsxwriter
    from xlsxwriter.exceptions import XlsxFileError

    row_count, column_count = frame.shape
    if row_count > _MOST_ROWS or column_count > _MOST_COLUMNS:
        raise LimitError(
            f"The table has {row_count:,} rows and {column_count:,} columns, and a sheet holds "
            f"{_MOST_ROWS:,} and {_MOST_COLUMNS:,}. Give an --out that ends in .csv or .parquet."
        )
    try:
        # Rows go to disk as they are written, so memory does not grow with the table.
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
            _write_sheet(workbook, frame)
    except XlsxFileError as error:
        raise OSError(str(error)) from error


def _write_sheet(workbook: "xlsxwriter.Workbook", frame: pd.DataFrame) -> None:
    sheet = workbook.add_worksheet()
    # With the format "@", text stays text even after someone has edited its cell.
    as_text = workbook.add_format({"num_format": "@"})
    as_header = workbook.add_format({"num_format": "@", "bold": True})
    columns = []
    for number, (name, column) in enumerate(frame.items()):
        cells = [_cell(value) for value in column.astype(object).where(column.notna(), None)]
        lengths = [len(cell) for cell in cells if isinstance(cell, str)]
        width = max(_NARROWEST, len(str(name)), *lengths)
        sheet.set_column(number, number, min(width, _WIDEST) + 1)
        sheet.write_string(0, number, str(name), as_header)
        columns.append(cells)
    for row, cells_in_row in enumerate(zip(*columns, strict=True), 1):
        for number, cell in enumerate(cells_in_row):
            if isinstance(cell, str):
                sheet.write_string(row, number, cell, as_text)
            elif isinstance(cell, bool):
                sheet.write_boolean(row, number, cell)
            elif cell is not None:
                sheet.write_number(row, number, cell)
    sheet.freeze_panes(1, 0)
    if columns:
        sheet.autofilter(0, 0, len(frame), len(columns) - 1)


def _cell(value: object) -> str | float | None:
    """Keep the numbers that a sheet can hold, and turn everything else into text."""
    if value is None:
        return None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int) and abs(value) < _LEAST_INEXACT:
        return value
    return str(value)
