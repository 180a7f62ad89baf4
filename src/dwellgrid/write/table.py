"""Tables as CSV, xlsx, GeoPackage or Parquet, in which users' text stays text."""

import csv
import re
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from dwellgrid.errors import OutputError, RecipeError
from dwellgrid.transfer.frames import with_index_columns
from dwellgrid.transfer.rows import PackedShapes
from dwellgrid.write.packed import write_packed_package, write_packed_parquet
from dwellgrid.write.publish import require_free, staged
from dwellgrid.write.workbook import write_workbook

OUTPUT_SUFFIXES = (".csv", ".xlsx", ".gpkg", ".parquet")

# A spreadsheet would run text that starts like this, even in quotes. A plain number is harmless.
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])")


def require_free_table(path: Path, command: str = "totals") -> None:
    """Refuse now, before the long work, a path that `write_table` would refuse.

    Parameters
    ----------
    path : Path
        Where the table is to be written.
    command : str
        The command that would write it.
    """
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        suffixes = ", ".join(OUTPUT_SUFFIXES)
        raise RecipeError(f"Cannot write {path}. Give a file that ends in one of {suffixes}.")
    require_free(path.parent, command, [path.name])


def write_table(
    frame: pd.DataFrame, path: Path, command: str = "totals", shapes: PackedShapes | None = None
) -> None:
    """Write a table, whole or not at all.

    It replaces nothing but an earlier table of the same command that nobody has edited, as the
    ledger of its folder shows.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with or without geometry. Its index is written only if that has a name.
    path : Path
        The file, whose suffix is one of `OUTPUT_SUFFIXES`. CSV and xlsx leave the geometry out.
    command : str
        The command that writes it.
    shapes : PackedShapes, optional
        The geometry of a frame that has none of its own, as there are too many shapes for that.
    """
    require_free_table(path, command)
    suffix = path.suffix.lower()
    frame = with_index_columns(frame)
    with staged(path.parent, command, replaces=False) as folder:
        draft = folder / path.name
        try:
            if suffix == ".csv":
                draft.write_text(csv_text(frame), "utf-8", newline="")
            elif suffix == ".xlsx":
                write_workbook(_without_geometry(frame), draft)
            elif suffix == ".gpkg":
                _write_package(_typed(frame), draft, layer=path.stem, shapes=shapes)
            elif shapes is not None:
                write_packed_parquet(_typed(frame), shapes, draft)
            else:
                _typed(frame).to_parquet(draft, index=False, compression="zstd")
        except (DataLayerError, DataSourceError, pa.ArrowException, UnicodeEncodeError) as error:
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
    inert = _without_geometry(frame).apply(_inert_column).rename(columns=_inert)
    return inert.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _without_geometry(frame: pd.DataFrame) -> pd.DataFrame:
    is_plain = [str(dtype) != "geometry" for dtype in frame.dtypes]
    return pd.DataFrame(frame.loc[:, is_plain])


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """A file's column has one type and a name of text, so turn any others into text."""
    untyped = [name for name, column in frame.items() if _is_untyped(column)]
    return frame.astype(dict.fromkeys(untyped, "str")).rename(columns=str)


def _is_untyped(column: pd.Series) -> bool:
    if str(column.dtype) != "object":
        return False
    return pd.api.types.infer_dtype(column).startswith(("mixed", "empty"))


def _write_package(
    frame: pd.DataFrame, path: Path, layer: str, shapes: PackedShapes | None
) -> None:
    """A GeoPackage has two columns of its own, which must not take the place of the user's."""
    taken = {str(name).casefold() for name in _without_geometry(frame).columns}
    own_columns = {"FID": "fid", "GEOMETRY_NAME": "geom"}
    for option in own_columns:
        while own_columns[option] in taken:
            own_columns[option] += "_"
    if shapes is not None:
        write_packed_package(frame, shapes, path, layer, own_columns)
        return
    kinds: set[str] = set()
    if isinstance(frame, gpd.GeoDataFrame):
        kinds = set(frame.geom_type.dropna().unique())
        frame = _with_one_geometry(frame)
    # Polygons among multipolygons become those, so that the layer has one type.
    promote = len(kinds) == 2 and any(f"Multi{kind}" in kinds for kind in kinds)
    pyogrio.write_dataframe(
        frame, path, layer=layer, driver="GPKG", promote_to_multi=promote, layer_options=own_columns
    )


def _with_one_geometry(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A layer has one column of shapes, so any other, such as of centroids, becomes WKT."""
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("geometry").columns.drop(frame.geometry.name):
        frame[name] = frame[name].to_wkt(rounding_precision=-1)
    return frame


def _inert_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    # No formula starts with a letter, a digit or a bracket, as all the cells of most columns do.
    if isinstance(column.dtype, pd.StringDtype) and column.dropna().str.match("[0-9A-Za-z(]").all():
        return column
    return column.astype(object).map(_inert)


def _inert(value: object) -> object:
    """Keep a spreadsheet from running a value as a formula."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
