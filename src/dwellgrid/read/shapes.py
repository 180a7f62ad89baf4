"""Decode geometry as files store it, and repair it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from dwellgrid.errors import InputError
from dwellgrid.kernels.ranges import starts_of
from dwellgrid.kernels.wkb import HOLE, LINE, MULTI, POINT, POLYGON, SHELL
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.wkt import flat_from_wkt

# The x and the y of plain points.
Points = tuple[np.ndarray, np.ndarray]

_WKB_POINT = np.dtype([("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
# What gathers parts of each dimension into one shape.
_COLLECT = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)
_DECODING_ERRORS = (shapely.errors.ShapelyError, NotImplementedError, TypeError, pa.ArrowException)
_KIND_OF_ENCODING = {
    "linestring": LINE,
    "polygon": POLYGON,
    "multipoint": MULTI + POINT,
    "multilinestring": MULTI + LINE,
    "multipolygon": MULTI + POLYGON,
}
# How deep GeoArrow nests the lists of each kind.
_DEPTH_OF_KIND = {LINE: 1, POLYGON: 2, MULTI + POINT: 1, MULTI + LINE: 2, MULTI + POLYGON: 3}


def decode(
    cells: pd.Series, source: str, encoding: str = "WKB", *, flat: bool = False
) -> Points | FlatShapes | np.ndarray:
    """Read a column of WKB, WKT or GeoArrow.

    Parameters
    ----------
    cells : pandas.Series
        The column as it was stored.
    source : str
        The file's name, for messages.
    encoding : str
        The GeoArrow type of a nested column, such as "polygon".
    flat : bool
        Whether flat arrays are wanted, as for work in the kernels, and not objects for GEOS.

    Returns
    -------
    tuple of numpy.ndarray, FlatShapes or numpy.ndarray
        The x and y of plain points in WKB, or else the shapes.
    """
    try:
        column = pa.table({"geometry": cells})[0]
        # Combining would copy even a single chunk.
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if pa.types.is_nested(array.type):
            flattened = flat_geoarrow(array, encoding) if flat else None
            return flattened or _from_geoarrow(array, encoding)
        if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
            plain = _without_srid(array)
            if not flat:
                return _from_text(plain)
            return flat_from_wkt(plain) or FlatShapes.of(_from_text(plain))
        if points := _plain_points(array):
            return points
        if flat:
            return FlatShapes.from_wkb(array)
        return shapely.from_wkb(array.to_numpy(zero_copy_only=False), on_invalid="fix")
    except _DECODING_ERRORS as error:
        raise InputError(
            f"{source}: column {cells.name!r} holds geometry that cannot be read ({error}). "
            "Save it as plain points, lines or polygons."
        ) from error


def repair(geometry: np.ndarray) -> np.ndarray:
    """Make geometry flat and valid.

    Parameters
    ----------
    geometry : numpy.ndarray
        Shapely objects, or None for a missing one.

    Returns
    -------
    numpy.ndarray
        A new array of them. A collection keeps only its parts of the highest dimension.

    Examples
    --------
    >>> bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    >>> repair(np.array([bow_tie]))[0].area
    2.0
    """
    repaired = geometry.copy()
    has_more_axes = shapely.has_z(repaired) | shapely.has_m(repaired)
    repaired[has_more_axes] = shapely.force_2d(repaired[has_more_axes])
    is_collection = shapely.get_type_id(repaired) == shapely.GeometryType.GEOMETRYCOLLECTION
    for index in np.flatnonzero(is_collection):
        repaired[index] = _highest_parts(repaired[index])
    invalid = ~shapely.is_valid(repaired) & ~shapely.is_missing(repaired)
    valid = shapely.make_valid(repaired[invalid], method="structure", keep_collapsed=False)
    repaired[invalid] = valid
    return repaired


def repair_flat(shapes: FlatShapes) -> FlatShapes:
    """Make flat shapes valid. Only those in doubt are shown to GEOS.

    Parameters
    ----------
    shapes : FlatShapes
        Shapes as a file has them, or as they were projected.

    Returns
    -------
    FlatShapes
        What `repair` makes of them.
    """
    return shapes.redrawn(~shapes.plainly_valid(), repair)


def collected(shapes: np.ndarray, dimension: int) -> shapely.Geometry:
    """Make one valid shape of the parts that have a dimension.

    Parameters
    ----------
    shapes : numpy.ndarray
        Shapely objects, which may be collections.
    dimension : int
        0 to keep the points, 1 the lines, or 2 the polygons.

    Returns
    -------
    shapely.Geometry
        Those parts as one shape. It is empty if there are none.
    """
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
    if not len(parts):
        return None
    dimensions = shapely.get_dimensions(parts)
    highest = dimensions.max()
    return _COLLECT[highest](parts[dimensions == highest])


def _plain_points(wkb: pa.Array) -> Points | None:
    """Read x and y straight from the bytes, if every cell is a flat, little-endian point."""
    size = _WKB_POINT.itemsize
    if wkb.null_count or not pc.all(pc.equal(pc.binary_length(wkb), size)).as_py():
        return None
    packed = wkb.cast(pa.binary(size))
    records = np.frombuffer(packed.buffers()[1], _WKB_POINT, len(packed), packed.offset * size)
    if (records["order"] == 1).all() and (records["type"] == 1).all():
        return records["x"].copy(), records["y"].copy()
    return None


def _without_srid(texts: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(texts)
    if not pc.any(pc.starts_with(trimmed, "SRID=")).as_py():
        return trimmed
    return pc.replace_substring_regex(trimmed, r"^SRID=\d+;", "")


def _from_text(plain: pa.Array) -> np.ndarray:
    cells = pc.if_else(pc.equal(plain, ""), None, plain).to_numpy(zero_copy_only=False)
    # PostGIS exports WKB in hexadecimal, which starts with its byte order.
    is_hexadecimal = pc.all(pc.starts_with(plain, "0")).as_py()
    read = shapely.from_wkb if is_hexadecimal else shapely.from_wkt
    geometry = read(cells, on_invalid="fix")
    unread = cells[shapely.is_missing(geometry) & pd.notna(cells)]
    if len(unread):
        # Without `on_invalid`, GEOS raises its complaint.
        read(unread)
    return geometry


def flat_geoarrow(array: pa.Array, encoding: str) -> FlatShapes | None:
    """Take GeoArrow's own arrays as flat shapes.

    Parameters
    ----------
    array : pyarrow.Array
        Nested lists of vertices.
    encoding : str
        Their GeoArrow type, such as "polygon".

    Returns
    -------
    FlatShapes or None
        None if any path is empty, short or open, or if the lists are not of that type.
    """
    kind = _KIND_OF_ENCODING.get(encoding)
    levels = []  # For each depth of lists, where each list starts.
    items = array
    while pa.types.is_list(items.type) or pa.types.is_large_list(items.type):
        lengths = pc.list_value_length(items).fill_null(0).to_numpy()
        levels.append(starts_of(lengths))
        items = items.flatten()
    if kind is None or len(levels) != _DEPTH_OF_KIND[kind] or items.null_count:
        return None
    if pa.types.is_struct(items.type):
        axes = [axis.to_numpy(zero_copy_only=False) for axis in items.flatten()]
    else:
        axes = items.flatten().to_numpy(zero_copy_only=False).reshape(-1, items.type.list_size).T
    x, y = (np.array(axis, np.float64) for axis in axes[:2])

    role = kind - MULTI if kind > MULTI else kind
    if role == POINT:
        levels.append(np.arange(len(x) + 1))
    if kind == LINE:
        # A missing line has no path.
        levels = [starts_of(np.diff(levels[0]) > 0), np.unique(levels[0])]
    path_starts = levels[-1]
    roles = np.full(len(path_starts) - 1, HOLE if role == POLYGON else role, np.int8)
    if role == POLYGON:
        first_rings = levels[-2]
        roles[first_rings[first_rings < len(roles)]] = SHELL
    shape_starts = levels[1][levels[0]] if kind == MULTI + POLYGON else levels[0]
    flat = FlatShapes(x, y, path_starts, roles, shape_starts, np.full(len(array), kind, np.int8))
    lacks_coordinates = np.isnan(x).any() or np.isnan(y).any()
    return flat if flat.has_whole_paths() and not lacks_coordinates else None


def _from_geoarrow(array: pa.Array, encoding: str) -> np.ndarray:
    import geopandas

    metadata = {"ARROW:extension:name": f"geoarrow.{encoding}"}
    field = pa.field("geometry", array.type, metadata=metadata)
    table = pa.table([array], schema=pa.schema([field]))
    return geopandas.GeoDataFrame.from_arrow(table).geometry.to_numpy()
