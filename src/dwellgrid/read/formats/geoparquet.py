"""What a Parquet file says of its geometry.

It can say so in three ways: by GeoParquet's `geo` key, by Parquet's own types, or by GeoArrow's.
"""

import json
from dataclasses import dataclass, replace
from typing import Any

import pyarrow.parquet as pq

from dwellgrid.errors import InputError
from dwellgrid.grid import Bounds
from dwellgrid.read.projection import LON_LAT

SIDES = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class GeometryColumn:
    """A file's primary geometry.

    Attributes
    ----------
    name : str
        The column that holds it.
    encoding : str
        "WKB", or a GeoArrow type such as "point".
    crs : str or None
        Its CRS, or None if that is unknown.
    edges : str
        "planar", or the name of the geodesics that join the vertices.
    covering : tuple of str
        The columns that are declared to hold each row's box.
    extent : Bounds or None
        The bounds of all the rows, if they are stated.
    native : bool
        Whether it has Parquet's GEOMETRY or GEOGRAPHY type, whose row groups may state their boxes.
    states_crs : bool
        False if the `geo` key leaves the CRS to its default.
    """

    name: str
    encoding: str
    crs: str | None
    edges: str = "planar"
    covering: tuple[str, ...] = ()
    extent: Bounds | None = None
    native: bool = False
    states_crs: bool = True


def geometry_column(file: pq.ParquetFile, path: str) -> GeometryColumn | None:
    """Describe a file's primary geometry.

    Parameters
    ----------
    file : pyarrow.parquet.ParquetFile
        The open file.
    path : str
        Its path, for messages.

    Returns
    -------
    GeometryColumn or None
        What the `geo` key says, filled in from the column's type. A plain table gives None.
    """
    try:
        native = _native_columns(file)
        typed = native or _geoarrow_columns(file)
        declared = _declared_column(file)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} describes its geometry in a way that is not GeoParquet's "
            f"({type(error).__name__}: {error}). Save it again, as with GeoPandas or ogr2ogr."
        ) from error
    if declared is None:
        return typed.get("geometry") or next(iter(typed.values()), None)
    by_type = native.get(declared.name)
    if by_type is None:
        return declared
    crs = declared.crs if declared.states_crs else (by_type.crs or declared.crs)
    edges = by_type.edges if declared.edges == "planar" else declared.edges
    return replace(declared, crs=crs, edges=edges, native=True)


def _declared_column(file: pq.ParquetFile) -> GeometryColumn | None:
    """Read the `geo` key."""
    metadata = file.metadata.metadata or {}
    geo = json.loads(metadata.get(b"geo", "null"))
    # The key outlives its column when a tool that knows nothing of it picks other columns.
    if geo is None or geo["primary_column"] not in file.schema_arrow.names:
        return None
    described = geo["columns"][geo["primary_column"]]
    covering = (described.get("covering") or {}).get("bbox")
    box = described.get("bbox") or []
    # The lowest of each axis come first, and there may be up to four axes.
    axes = len(box) // 2
    return GeometryColumn(
        name=geo["primary_column"],
        encoding=described["encoding"],
        crs=_crs_text(described.get("crs", LON_LAT)),
        edges=described.get("edges") or "planar",
        covering=tuple(".".join(covering[side]) for side in SIDES) if covering else (),
        extent=(box[0], box[1], box[axes], box[axes + 1]) if axes >= 2 else None,
        states_crs="crs" in described,
    )


def _native_columns(file: pq.ParquetFile) -> dict[str, GeometryColumn]:
    """Find the top-level columns of Parquet's own GEOMETRY and GEOGRAPHY types."""
    found = {}
    for index in range(len(file.schema)):
        column = file.schema.column(index)
        described = json.loads(column.logical_type.to_json())
        kind = described["Type"]
        if kind in ("Geometry", "Geography") and column.path in file.schema_arrow.names:
            crs = _native_crs(described.get("crs") or LON_LAT, file.metadata.metadata or {})
            edges = described.get("algorithm", "spherical") if kind == "Geography" else "planar"
            found[column.path] = GeometryColumn(column.path, "WKB", crs, edges, native=True)
    return found


def _native_crs(written: str, metadata: dict[bytes, bytes]) -> str | None:
    """Read a CRS as it stands, `srid:` and a number (0 if unknown), or `projjson:` and a key."""
    kind, _, identifier = written.partition(":")
    if kind == "projjson":
        return metadata.get(identifier.encode(), b"").decode() or None
    if kind == "srid":
        return None if identifier == "0" else f"EPSG:{identifier}"
    return written


def _geoarrow_columns(file: pq.ParquetFile) -> dict[str, GeometryColumn]:
    """Find the columns of GeoArrow's extension types."""
    found = {}
    for field in file.schema_arrow:
        metadata = field.metadata or {}
        extension = metadata.get(b"ARROW:extension:name", b"").decode()
        family, _, encoding = extension.partition(".")
        if family == "geoarrow" and encoding != "box":
            described = json.loads(metadata.get(b"ARROW:extension:metadata") or "{}")
            edges = described.get("edges") or "planar"
            crs = _crs_text(described.get("crs"))
            found[field.name] = GeometryColumn(field.name, encoding, crs, edges)
    return found


def _crs_text(crs: Any) -> str | None:
    if crs is None:
        return None
    return json.dumps(crs) if isinstance(crs, dict) else str(crs)
