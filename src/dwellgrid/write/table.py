"""Tables as CSV or GeoPackage, in which users' text stays text."""

import csv
import re
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from dwellgrid.errors import OutputError
from dwellgrid.write.publish import require_free, staged

OUTPUT_SUFFIXES = (".csv", ".gpkg")

# A spreadsheet would run text that starts like this, even in quotes. A plain number is harmless.
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])")


def require_free_table(path: Path) -> None:
    """Refuse now, before the long work, a path that `write_table` would refuse.

    Parameters
    ----------
    path : Path
        Where the table is to be written.
    """
    require_free(path.parent, "totals", [path.name])


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table, whole or not at all.

    It replaces nothing but an earlier table of ours that nobody has edited.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with or without geometry. Its index is not written.
    path : Path
        The file, which is a GeoPackage if its suffix says so, and otherwise CSV.
    """
    with staged(path.parent, "totals", replaces=False) as folder:
        draft = folder / path.name
        if path.suffix.lower() != ".gpkg":
            draft.write_text(csv_text(frame), "utf-8", newline="")
            return
        try:
            pyogrio.write_dataframe(
                frame, draft, layer=path.stem, driver="GPKG", promote_to_multi=True
            )
        except (DataLayerError, DataSourceError, UnicodeEncodeError) as error:
            raise OutputError(
                f"Cannot write {path}: {error}. Free some space, or choose another --out."
            ) from error


def csv_text(frame: pd.DataFrame) -> str:
    """Put a table as CSV that a spreadsheet can safely open.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows. Any geometry is left out.

    Returns
    -------
    str
        The lines, with all text quoted, and an apostrophe before text that looks like a formula.

    Examples
    --------
    >>> print(csv_text(pd.DataFrame({"zone": ["01", "=1+1"], "people": [5, -2]})), end="")
    "zone","people"
    "01",5
    "'=1+1",-2
    """
    is_plain = [str(dtype) != "geometry" for dtype in frame.dtypes]
    plain = pd.DataFrame(frame.loc[:, is_plain])
    inert = plain.map(_inert).rename(columns=_inert)
    return inert.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _inert(value: object) -> object:
    """Keep a spreadsheet from running a value as a formula."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
