"""Find where a file keeps its places, and in which CRS."""

from dataclasses import dataclass, replace

import numpy as np
from pyproj.exceptions import CRSError

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import parse_crs
from dwellgrid.notes import Code
from dwellgrid.read import shapes, units
from dwellgrid.read.features import Features
from dwellgrid.read.formats.base import VectorFile
from dwellgrid.read.geodesics import along_geodesics
from dwellgrid.read.projection import GCJ02, LON_LAT, in_degrees
from dwellgrid.read.table import Table, find_name, require_name

_SHAPES = ("geometry", "geom", "wkt", "the_geom", "wkb_geometry", "geometry_wkt")
_PAIRS = (
    *((lon, "lat") for lon in ("lon", "lng", "long")),
    *(("longitude", "latitude"), ("经度", "纬度"), ("経度", "緯度"), ("longitud", "latitud")),
    *(("x", "y"), ("easting", "northing"), ("point_x", "point_y")),
)
PLACE_NAMES = [*_SHAPES, *dict.fromkeys(name for pair in _PAIRS for name in pair)]


@dataclass(frozen=True)
class Locator:
    """Turns a file's rows into features: by one column of geometry, or by two of coordinates."""

    columns: list[str]
    crs: str
    encoding: str
    edges: str

    def features(self, table: Table) -> Features:
        if len(self.columns) == 2:
            features = Features(
                table, (table.numbers(self.columns[0]), table.numbers(self.columns[1])), self.crs
            )
        else:
            places = shapes.decode(table.cells(self.columns[0]), table.source, self.encoding)
            features = Features(table.without(self.columns[0]), places, self.crs)
        if not in_degrees(self.crs):
            _require_not_degrees(features)
            return features
        wrong = _off_the_globe(features)
        if self.edges != "planar" and not features.points:
            return replace(features, places=along_geodesics(features.geometry, self.edges))
        if features.points and wrong.any():
            return replace(
                features, places=(np.where(wrong, np.nan, features.points[0]), features.points[1])
            )
        return features


def locator(file: VectorFile, name: str, crs: str | None, x: str | None, y: str | None) -> Locator:
    """Settle a file's columns of places and its CRS. The recipe's `crs`, `x` and `y` override what it says."""
    if (x is None) != (y is None):
        raise InputError(f"{name}: give both `x` and `y`, or neither.")
    columns = (
        [require_name(axis, file.columns, name) for axis in (x, y)]
        if x and y
        else _place_columns(file, name)
    )
    # A table with no CRS is taken for degrees, and refused as it is read if it is not.
    stated = crs or (file.crs if file.geometry and not x else LON_LAT)
    if stated is None or not _is_for_maps(stated):
        raise InputError(
            f'{name} does not say which CRS it is in. Set `crs`, such as "EPSG:4326" for degrees.',
            Code.UNSURE_CRS,
        )
    return Locator(columns, stated, file.encoding, file.edges)


def _is_for_maps(crs: str) -> bool:
    try:
        return crs == GCJ02 or parse_crs(crs).is_projected or parse_crs(crs).is_geographic
    except CRSError:
        return False


def _require_not_degrees(features: Features) -> None:
    first = features.placed.argmax()
    west, south, east, north = (side[first] for side in features.boxes)
    if units.could_be_degrees(
        (west, south, east, north)
    ):  # Nearly always, one feature is enough to clear them all.
        units.require_not_degrees(
            np.column_stack(features.boxes), features.crs, features.table.source
        )


def _place_columns(file: VectorFile, name: str) -> list[str]:
    if file.geometry is not None:
        axes = [f"{file.geometry}.x", f"{file.geometry}.y"]
        return (
            axes if file.encoding == "point" and set(axes) <= set(file.columns) else [file.geometry]
        )
    for names in (*((shape,) for shape in _SHAPES), *_PAIRS):
        found = [column for wanted in names if (column := find_name(wanted, file.columns))]
        if len(found) == len(names):
            return found
    raise InputError(
        f"{name} has no column of geometry, and none named lon and lat, longitude and latitude, or x and y. "
        f"It has: {listed(file.columns, 30)}. Set `x` and `y`."
    )


def _off_the_globe(features: Features) -> np.ndarray:
    """Find the odd feature that cannot be in degrees, such as a total row. If there are more, say what is amiss."""
    west, south, east, north = features.boxes
    x, y = np.maximum(np.abs(west), np.abs(east)), np.maximum(np.abs(south), np.abs(north))
    wrong, placed = (x > 360.001) | (y > 90.001), np.count_nonzero(np.isfinite(x + y))
    odd = max(int(placed) // 100, int(placed > 2))
    if np.count_nonzero(wrong) <= odd:
        return wrong
    at = wrong.argmax()
    found = f"{features.table.source}: row {features.table.rows[at]} is at x = {west[at]:.8g}, y = {south[at]:.8g}"
    if np.count_nonzero((x > 90) | (y > 180)) <= odd:
        raise InputError(
            f"{found}, so longitude and latitude are swapped. {UNSWAP}", Code.SWAPPED_AXES
        )
    raise InputError(
        f"{found}, which is not in degrees. Set `crs` to the CRS that it is in, or correct that row.",
        Code.UNSURE_CRS,
    )


UNSWAP = "In a table, set `x` to the column of longitudes and `y` to that of latitudes."
