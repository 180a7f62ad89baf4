"""The two formats with geometry, for `write_table` to call when the shapes are packed as WKB."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio

from dwellgrid.crs import parse_crs
from dwellgrid.transfer.rows import PackedShapes

# The rows of a row group, which bounds the memory that writing and reading it take.
_GROUP_ROWS = 2**17


def write_packed_package(
    frame: pd.DataFrame, shapes: PackedShapes, path: Path, layer: str, options: dict[str, str]
) -> None:
    """Write a GeoPackage.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with no geometry.
    shapes : PackedShapes
        The shape of each.
    path : Path
        The file.
    layer : str
        The name of its layer.
    options : dict of str to str
        GDAL's options for that layer.
    """
    pyogrio.write_arrow(
        _arrow_table(frame, shapes),
        path,
        layer=layer,
        driver="GPKG",
        geometry_name="geometry",
        geometry_type=shapes.kind,
        crs=parse_crs(shapes.crs).to_wkt(),
        layer_options=options,
    )


def write_packed_parquet(frame: pd.DataFrame, shapes: PackedShapes, path: Path) -> None:
    """Write GeoParquet 1.0.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with no geometry.
    shapes : PackedShapes
        The shape of each.
    path : Path
        The file.
    """
    column = {
        "encoding": "WKB",
        "geometry_types": [] if shapes.kind == "Unknown" else [shapes.kind],
        "crs": parse_crs(shapes.crs).to_json_dict(),
    }
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": column}}
    table = _arrow_table(frame, shapes).replace_schema_metadata({"geo": json.dumps(geo)})
    pq.write_table(table, path, _GROUP_ROWS, compression="zstd")


def _arrow_table(frame: pd.DataFrame, shapes: PackedShapes) -> pa.Table:
    """Join the columns and the shapes. A column of mixed or of no type becomes text."""
    untyped = [name for name, column in frame.items() if _is_untyped(column)]
    table = pa.Table.from_pandas(frame.astype(dict.fromkeys(untyped, "str")), preserve_index=False)
    return table.append_column("geometry", pa.chunked_array(shapes.batches))


def _is_untyped(column: pd.Series) -> bool:
    if str(column.dtype) != "object":
        return False
    return pd.api.types.infer_dtype(column).startswith(("mixed", "empty"))
