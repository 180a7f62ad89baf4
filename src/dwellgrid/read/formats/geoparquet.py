"""What a Parquet file says of its geometry: by GeoParquet's `geo` key, by Parquet's own types, or by GeoArrow's."""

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
    """A file's primary geometry. A `crs` of None is unknown."""

    name: str
    encoding: str
    crs: str | None
    edges: str = "planar"
    covering: tuple[str, ...] = ()
    """The columns that are declared to hold each row's box."""
    extent: Bounds | None = None
    native: bool = False
    """Whether it has Parquet's GEOMETRY or GEOGRAPHY type, whose row groups may state their boxes."""
    states_crs: bool = True


def geometry_column(file: pq.ParquetFile, path: str) -> GeometryColumn | None:
    """Describe the primary geometry, or give None for a plain table."""
    try:
        native = _native_columns(file)
        typed = native or _geoarrow_columns(file)
        declared = _declared_column(file)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} describes its geometry in a way that is not GeoParquet's ({type(error).__name__}: {error}). "
            "Save it again, as with GeoPandas or ogr2ogr."
        ) from error
    if declared is None:
        return typed.get("geometry") or next(iter(typed.values()), None)
    own = native.get(declared.name)
    if own is None:
        return declared
    crs = declared.crs if declared.states_crs else own.crs or declared.crs
    edges = own.edges if declared.edges == "planar" else declared.edges
    return replace(declared, crs=crs, edges=edges, native=True)


def _declared_column(file: pq.ParquetFile) -> GeometryColumn | None:
    geo = json.loads((file.metadata.metadata or {}).get(b"geo", "null"))
    # The key outlives its column when a tool that knows nothing of it picks other columns.
    if geo is None or geo["primary_column"] not in file.schema_arrow.names:
        return None
    described = geo["columns"][geo["primary_column"]]
    covering = (described.get("covering") or {}).get("bbox")
    box = described.get("bbox") or []
    half = len(box) // 2  # The lowest of each axis come first, and there may be up to four axes.
    return GeometryColumn(
        name=geo["primary_column"],
        encoding=described["encoding"],
        crs=_crs_text(described.get("crs", LON_LAT)),
        edges=described.get("edges") or "planar",
        covering=tuple(".".join(covering[side]) for side in SIDES) if covering else (),
        extent=(box[0], box[1], box[half], box[half + 1]) if half >= 2 else None,
        states_crs="crs" in described,
    )


def _native_columns(file: pq.ParquetFile) -> dict[str, GeometryColumn]:
    found = {}
    for at in range(len(file.schema)):
        column = file.schema.column(at)
        described = json.loads(column.logical_type.to_json())
        if (
            described["Type"] in ("Geometry", "Geography")
            and column.path in file.schema_arrow.names
        ):
            crs = _native_crs(described.get("crs") or LON_LAT, file.metadata.metadata or {})
            edges = (
                described.get("algorithm", "spherical")
                if described["Type"] == "Geography"
                else "planar"
            )
            found[column.path] = GeometryColumn(column.path, "WKB", crs, edges, native=True)
    return found


def _native_crs(written: str, metadata: dict[bytes, bytes]) -> str | None:
    """It is a CRS as it stands, `srid:` and a number (0 if it is unknown), or `projjson:` and a key of the file."""
    kind, _, identifier = written.partition(":")
    if kind == "projjson":
        return metadata.get(identifier.encode(), b"").decode() or None
    if kind == "srid":
        return None if identifier == "0" else f"EPSG:{identifier}"
    return written


def _geoarrow_columns(file: pq.ParquetFile) -> dict[str, GeometryColumn]:
    found = {}
    for field in file.schema_arrow:
        metadata = field.metadata or {}
        family, _, encoding = metadata.get(b"ARROW:extension:name", b"").decode().partition(".")
        if family == "geoarrow" and encoding != "box":
            described = json.loads(metadata.get(b"ARROW:extension:metadata") or "{}")
            edges = described.get("edges") or "planar"
            found[field.name] = GeometryColumn(
                field.name, encoding, _crs_text(described.get("crs")), edges
            )
    return found


def _crs_text(crs: Any) -> str | None:
    return None if crs is None else json.dumps(crs) if isinstance(crs, dict) else str(crs)
