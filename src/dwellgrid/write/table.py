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
_FORMULA = re.compile(
    r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])"
)  # What a spreadsheet would run, even in quotes.


def require_free_table(path: Path) -> None:
    """Refuse now, before the long work, a path that `write_table` would refuse."""
    require_free(path.parent, "totals", [path.name])


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a GeoPackage if the suffix says so, and otherwise CSV.

    The file is whole or absent, and it replaces nothing but an earlier table of ours that nobody has edited.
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
    """Leave out any geometry, quote all text, and put an apostrophe before text that looks like a formula.

    >>> print(csv_text(pd.DataFrame({"zone": ["01", "=1+1"], "people": [5, -2]})), end="")
    "zone","people"
    "01",5
    "'=1+1",-2
    """
    plain = pd.DataFrame(frame.loc[:, [str(dtype) != "geometry" for dtype in frame.dtypes]])
    return (
        plain.map(_inert)
        .rename(columns=_inert)
        .to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    )


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
