"""Find where a file keeps its places, and in which CRS."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pyproj.exceptions import CRSError

from dwellgrid.crs import parse_crs, unit_m
from dwellgrid.errors import InputError, listed
from dwellgrid.notes import Code
from dwellgrid.read import shapes, units
from dwellgrid.read.features import Features
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.formats.base import VectorFile
from dwellgrid.read.geodesics import STRAIGHT_DEGREES, along_geodesics
from dwellgrid.read.projection import GCJ02, LON_LAT, in_degrees
from dwellgrid.read.table import MOST_LISTED_NAMES, Table, find_name, require_name

UNSWAP = "In a table, set `x` to the column of longitudes and `y` to that of latitudes."

# The usual names of a column of geometry, and of columns of x and y, in order of preference.
_SHAPES = ("geometry", "geom", "wkt", "the_geom", "wkb_geometry", "geometry_wkt")
_PAIRS = (
    ("lon", "lat"),
    ("lng", "lat"),
    ("long", "lat"),
    ("longitude", "latitude"),
    ("经度", "纬度"),
    ("経度", "緯度"),
    ("longitud", "latitud"),
    ("x", "y"),
    ("easting", "northing"),
    ("point_x", "point_y"),
)
PLACE_NAMES = [*_SHAPES, *dict.fromkeys(name for pair in _PAIRS for name in pair)]

# The largest coordinates in degrees, with room for rounding. Longitudes may run from 0 to 360.
_MOST_LONGITUDE = 360.001
_MOST_LATITUDE = 90.001
# One feature in this many may be off the globe, as a total row is. More show a wrong CRS.
_FEATURES_PER_ODD_ONE = 100
# A shape may run a little past the globe's ends. One that goes this far has a code for a vertex.
_WILD_DEGREES = (720, 180)
# No map reaches this far from its origin, which is 25 times round the globe.
_WILD_M = 1e9


@dataclass(frozen=True)
class Locator:
    """Turns a file's rows into features.

    Attributes
    ----------
    columns : list of str
        One column of geometry, or the two of x and y.
    crs : str
        The CRS that they are in.
    encoding : str
        "WKB", or the GeoArrow type of the geometry.
    edges : str
        "planar", or the name of the geodesics that join the vertices.
    """

    columns: list[str]
    crs: str
    encoding: str
    edges: str

    def features(self, table: Table, *, flat: bool) -> Features:
        """Give each row its place, and refuse coordinates that cannot be in the CRS.

        Parameters
        ----------
        table : Table
            A batch of the file's rows, with the columns of places.
        flat : bool
            Whether the shapes are decoded into flat arrays, and not into shapely objects.

        Returns
        -------
        Features
            The rows, in the file's CRS. An odd point that is off the globe has no place. Nor has a
            shape with a vertex far off it, such as -3.4e38.
        """
        features = self._decoded(table, flat)
        if not in_degrees(self.crs):
            _require_not_degrees(features)
            most = _WILD_M / unit_m(self.crs)
            return _without_wild(features, most, most)
        off_globe = _off_the_globe(features)
        features = _without_wild(features, *_WILD_DEGREES)
        if self.edges != "planar" and not features.points:
            draw = partial(along_geodesics, edges=self.edges)
            if not flat:
                return replace(features, places=draw(features.geometry))
            is_long = features.shapes.measures.longest_edge > STRAIGHT_DEGREES
            return replace(features, places=features.shapes.redrawn(is_long, draw))
        if features.points and off_globe.any():
            x, y = features.points
            return replace(features, places=(np.where(off_globe, np.nan, x), y))
        return features

    def _decoded(self, table: Table, flat: bool) -> Features:
        if len(self.columns) == 2:
            x, y = (table.numbers(column) for column in self.columns)
            return Features(table, (x, y), self.crs)
        column = self.columns[0]
        places = shapes.decode(table.cells(column), table.source, self.encoding, flat=flat)
        return Features(table.without(column), places, self.crs)


def locator(file: VectorFile, name: str, crs: str | None, x: str | None, y: str | None) -> Locator:
    """Settle a file's columns of places and its CRS.

    Parameters
    ----------
    file : VectorFile
        The open file.
    name : str
        Its name, for messages.
    crs : str or None
        The recipe's CRS, which overrides the file's.
    x, y : str or None
        The recipe's columns of coordinates, which override the file's geometry.

    Returns
    -------
    Locator
        What turns that file's rows into features.
    """
    if (x is None) != (y is None):
        raise InputError(f"{name}: give both `x` and `y`, or neither.")
    if x and y:
        columns = [require_name(axis, file.columns, name) for axis in (x, y)]
    else:
        columns = _place_columns(file, name)
    # A table with no CRS is taken for degrees, and refused as it is read if it is not.
    own_crs = file.crs if file.geometry and not x else LON_LAT
    stated = crs or own_crs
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
    # Nearly always, one feature is enough to clear them all.
    if units.could_be_degrees((west, south, east, north)):
        boxes = np.column_stack(features.boxes)
        units.require_not_degrees(boxes, features.crs, features.table.source)


def _place_columns(file: VectorFile, name: str) -> list[str]:
    """Name the file's own geometry, or else the first columns that have the usual names."""
    if file.geometry is not None:
        axes = [f"{file.geometry}.x", f"{file.geometry}.y"]
        has_axes = file.encoding == "point" and set(axes) <= set(file.columns)
        return axes if has_axes else [file.geometry]
    for shape in _SHAPES:
        if column := find_name(shape, file.columns):
            return [column]
    for pair in _PAIRS:
        x, y = (find_name(axis, file.columns) for axis in pair)
        if x and y:
            return [x, y]
    raise InputError(
        f"{name} has no column of geometry, and none named lon and lat, longitude and latitude, "
        f"or x and y. It has: {listed(file.columns, MOST_LISTED_NAMES)}. Set `x` and `y`."
    )


def _farthest(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Give how far each feature reaches from zero, in x and in y."""
    west, south, east, north = features.boxes
    return np.maximum(-west, east), np.maximum(-south, north)


def _without_wild(features: Features, most_x: float, most_y: float) -> Features:
    """Take the place from each shape that has a vertex beyond all maps."""
    if features.points:
        return features
    x, y = _farthest(features)
    is_wild = (x > most_x) | (y > most_y)
    if not is_wild.any():
        return features
    features = replace(features, wild_rows=tuple(features.table.rows[is_wild]))
    if isinstance(features.places, FlatShapes):
        places = features.places.redrawn(is_wild, lambda wild: np.full(len(wild), None))
        return replace(features, places=places)
    return replace(features, places=np.where(is_wild, np.array(None), features.geometry))


def _off_the_globe(features: Features) -> np.ndarray:
    """Find the odd feature that cannot be in degrees. If there are more, say what is amiss."""
    west, south, _, _ = features.boxes
    x, y = _farthest(features)
    off_globe = (x > _MOST_LONGITUDE) | (y > _MOST_LATITUDE)
    placed = int(np.count_nonzero(np.isfinite(x + y)))
    most_odd = max(placed // _FEATURES_PER_ODD_ONE, 1) if placed > 2 else 0
    if np.count_nonzero(off_globe) <= most_odd:
        return off_globe

    first = off_globe.argmax()
    found = (
        f"{features.table.source}: row {features.table.rows[first]} is at "
        f"x = {west[first]:.8g}, y = {south[first]:.8g}"
    )
    off_globe_if_swapped = (x > 90) | (y > 180)
    if np.count_nonzero(off_globe_if_swapped) <= most_odd:
        message = f"{found}, so longitude and latitude are swapped. {UNSWAP}"
        raise InputError(message, Code.SWAPPED_AXES)
    raise InputError(
        f"{found}, which is not in degrees. "
        "Set `crs` to the CRS that it is in, or correct that row.",
        Code.UNSURE_CRS,
    )
