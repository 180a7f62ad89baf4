"""Decode geometry as files store it, and repair it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from dwellgrid.errors import InputError

Points = tuple[np.ndarray, np.ndarray]

_WKB_POINT = np.dtype([("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
_COLLECT = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def decode(cells: pd.Series, source: str, encoding: str = "WKB") -> Points | np.ndarray:
    """Read WKB, WKT or a GeoArrow `encoding`. Plain points give x and y, and no objects are made for them."""
    try:
        array = pa.table({"geometry": cells})[0].combine_chunks()
        if pa.types.is_nested(array.type):
            return _from_geoarrow(array, encoding)
        if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
            return _from_text(array)
        return _plain_points(array) or shapely.from_wkb(
            array.to_numpy(zero_copy_only=False), on_invalid="fix"
        )
    except (
        shapely.errors.ShapelyError,
        NotImplementedError,
        TypeError,
        pa.ArrowException,
    ) as error:
        raise InputError(
            f"{source}: column {cells.name!r} holds geometry that cannot be read ({error}). "
            "Save it as plain points, lines or polygons."
        ) from error


def repair(geometry: np.ndarray) -> np.ndarray:
    """Make geometry flat and valid. A collection keeps its parts of the highest dimension."""
    repaired = geometry.copy()
    raised = shapely.has_z(repaired) | shapely.has_m(repaired)
    repaired[raised] = shapely.force_2d(repaired[raised])
    for at in np.flatnonzero(
        shapely.get_type_id(repaired) == shapely.GeometryType.GEOMETRYCOLLECTION
    ):
        repaired[at] = _highest_parts(repaired[at])
    broken = ~shapely.is_valid(repaired) & ~shapely.is_missing(repaired)
    repaired[broken] = shapely.make_valid(
        repaired[broken], method="structure", keep_collapsed=False
    )
    return repaired


def collected(shapes: np.ndarray, dimension: int) -> shapely.Geometry:
    """Make one valid shape of the parts that have a dimension. It is empty if there are none."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    parts = parts[(shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)]
    if not len(parts):
        return shapely.Polygon()
    return repair(np.array([_COLLECT[dimension](parts)]))[0]


def _highest_parts(collection: shapely.Geometry) -> shapely.Geometry | None:
    parts = shapely.get_parts(collection)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    parts = parts[~shapely.is_empty(parts)]
    dimensions = shapely.get_dimensions(parts)
    return _COLLECT[dimensions.max()](parts[dimensions == dimensions.max()]) if len(parts) else None


def _plain_points(wkb: pa.Array) -> Points | None:
    size = _WKB_POINT.itemsize
    if wkb.null_count or not pc.all(pc.equal(pc.binary_length(wkb), size)).as_py():
        return None
    packed = wkb.cast(pa.binary(size))
    records = np.frombuffer(packed.buffers()[1], _WKB_POINT, len(packed), packed.offset * size)
    plain = (records["order"] == 1).all() and (records["type"] == 1).all()
    return (records["x"].copy(), records["y"].copy()) if plain else None


def _from_text(texts: pa.Array) -> np.ndarray:
    plain = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^SRID=\d+;", "")
    cells = pc.if_else(pc.equal(plain, ""), None, plain).to_numpy(zero_copy_only=False)
    # PostGIS exports WKB in hexadecimal, which starts with its byte order.
    read = shapely.from_wkb if pc.all(pc.starts_with(plain, "0")).as_py() else shapely.from_wkt
    geometry = read(cells, on_invalid="fix")
    if len(lost := cells[shapely.is_missing(geometry) & pd.notna(cells)]):
        read(lost)  # Only now ask GEOS for its complaint.
    return geometry


def _from_geoarrow(array: pa.Array, encoding: str) -> np.ndarray:
    import geopandas

    field = pa.field(
        "geometry", array.type, metadata={"ARROW:extension:name": f"geoarrow.{encoding}"}
    )
    return geopandas.GeoDataFrame.from_arrow(
        pa.table([array], schema=pa.schema([field]))
    ).geometry.to_numpy()
