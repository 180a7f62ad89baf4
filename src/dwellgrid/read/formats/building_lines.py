"""Two open sets of buildings whose `.csv.gz` files have a building on each line and no header.

Microsoft's lines are GeoJSON features. Those of Google's Open Buildings, in its small files of
level 6, are the rows of a table whose columns are only documented.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import shapely

from dwellgrid.read import tables
from dwellgrid.read.formats.base import SHAPE_ROWS, VectorFile, Window
from dwellgrid.read.projection import LON_LAT
from dwellgrid.read.shapes import flat_geoarrow
from dwellgrid.read.table import Table
from dwellgrid.sources.files import open_bytes, short_name, unreadable

# This much of a file shows its form.
_HEAD_BYTES = 2**12
# The lines whose properties are taken for the file's columns.
_SAMPLED_LINES = 1000
_FEATURE = re.compile(rb'\s*\{\s*"(type|properties|geometry)"\s*:')
_OPEN_BUILDINGS_ROW = re.compile(
    rb'(-?[\d.]+,){4}"(MULTI)?POLYGON ?\(\([^"]*("|$)(,\w+\+\w*\s|,?\w*\+?\w*$)'
)
_OPEN_BUILDINGS_TYPES = {
    "latitude": pa.float64(),
    "longitude": pa.float64(),
    "area_in_meters": pa.float64(),
    "confidence": pa.float64(),
    "geometry": pa.string(),
    "full_plus_code": pa.string(),
}
# Microsoft writes this for a height or a confidence that it has not estimated.
_UNKNOWN = -1
_MAY_BE_UNKNOWN = ("height", "confidence")
# The form of nearly all of Microsoft's lines, which Arrow reads ten times as fast as Python.
_PLAIN_FEATURE = pa.schema(
    {
        "type": pa.string(),
        "properties": pa.struct(dict.fromkeys(_MAY_BE_UNKNOWN, pa.float64())),
        "geometry": pa.struct(
            {"type": pa.string(), "coordinates": pa.list_(pa.list_(pa.list_(pa.float64())))}
        ),
    }
)
_RINGS_OF_PAIRS = pa.list_(pa.list_(pa.list_(pa.float64(), 2)))


def building_lines(path: str) -> VectorFile | None:
    """Open a text file, if it is in one of the two forms.

    Parameters
    ----------
    path : str
        One file, which may be gzipped or in a zip.

    Returns
    -------
    VectorFile or None
        None for an ordinary table.
    """
    with open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    if _FEATURE.match(head):
        return _FeatureLines(path)
    if _OPEN_BUILDINGS_ROW.match(head):
        return _OpenBuildings(path)
    return None


class _FeatureLines(VectorFile):
    """A GeoJSON feature on each line."""

    geometry = "geometry"
    encoding = "polygon"
    crs = LON_LAT

    def __init__(self, path: str) -> None:
        self.path = path
        with open_bytes(path) as file:
            first_lines = [line for line in itertools.islice(file, _SAMPLED_LINES) if line.strip()]
        names = (name for line in first_lines for name in self._properties(line))
        self.columns = [*dict.fromkeys(name for name in names if name != "geometry"), "geometry"]

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        names = [name for name in names if name != "geometry"]
        row = 1
        with open_bytes(self.path) as file:
            filled = (line for line in file if line.strip())
            while lines := list(itertools.islice(filled, SHAPE_ROWS)):
                cells = _plain_polygons(lines, names) or self._any_features(lines, names)
                yield tables.from_arrow(cells, short_name(self.path), row)
                row += len(lines)

    def _any_features(self, lines: list[bytes], names: list[str]) -> pa.Table:
        """Read lines one by one, with their shapes as WKB."""
        properties = [self._properties(line) for line in lines] if names else []
        try:
            columns = {name: _column(name, properties) for name in names}
            shapes = shapely.from_geojson(lines)
        except (pa.ArrowException, shapely.errors.GEOSException) as error:
            raise unreadable(self.path, error) from error
        return pa.table({**columns, "geometry": pa.array(shapely.to_wkb(shapes))})

    def _properties(self, line: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(line).get("properties") or {})
        except (ValueError, TypeError, AttributeError) as error:
            raise unreadable(self.path, error) from error


def _plain_polygons(lines: list[bytes], names: list[str]) -> pa.Table | None:
    """Read lines at once, with their shapes as GeoArrow. Give None unless all are plain."""
    if not set(names) <= set(_MAY_BE_UNKNOWN):
        return None
    text = b"".join(lines)
    read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text))
    parse = pyarrow.json.ParseOptions(_PLAIN_FEATURE, unexpected_field_behavior="ignore")
    with contextlib.suppress(pa.ArrowException):
        found = pyarrow.json.read_json(pa.BufferReader(text), read, parse).flatten()
        polygons = found["geometry.coordinates"].combine_chunks().cast(_RINGS_OF_PAIRS)
        is_feature = pc.equal(found["type"], "Feature")
        is_polygon = pc.equal(found["geometry.type"], "Polygon")
        has_rings = pc.greater(pc.list_value_length(polygons), 0)
        plain_count = pc.sum(pc.and_(pc.and_(is_feature, is_polygon), has_rings)).as_py()
        is_plain = plain_count == len(found) == len(lines)
        if is_plain and flat_geoarrow(polygons, "polygon"):
            columns = {name: _known(found[f"properties.{name}"]) for name in names}
            return pa.table({**columns, "geometry": polygons})
    return None


def _column(name: str, properties: list[dict[str, Any]]) -> pa.Array:
    values = [each.get(name) for each in properties]
    return _known(pa.array(values, pa.float64())) if name in _MAY_BE_UNKNOWN else pa.array(values)


def _known(estimates: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(estimates, _UNKNOWN), None, estimates)


class _OpenBuildings(VectorFile):
    """The table of Open Buildings, without its header."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.columns = list(_OPEN_BUILDINGS_TYPES)

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        read = pyarrow.csv.ReadOptions(column_names=self.columns, use_threads=False)
        wanted = list(dict.fromkeys(names + places))
        convert = pyarrow.csv.ConvertOptions(
            column_types=_OPEN_BUILDINGS_TYPES, include_columns=wanted
        )
        row = 1
        with open_bytes(self.path) as file:
            while block := b"".join(itertools.islice(file, SHAPE_ROWS)):
                try:
                    cells = pyarrow.csv.read_csv(pa.BufferReader(block), read, None, convert)
                except pa.ArrowInvalid as error:
                    raise unreadable(self.path, error) from error
                yield tables.from_arrow(cells, short_name(self.path), row)
                row += len(cells)
