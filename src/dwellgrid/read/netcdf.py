"""Place a NetCDF variable on the ground by the CF conventions (chapters 4, 5 and 7).

GDAL takes a variable's last two dimensions for rows and columns, whatever they are, and makes a band of each step
through the others. So the axes are found here, and GDAL only fetches values in the order in which they are stored.
"""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyproj
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.windows import Window

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile, parse_crs, unit_m
from dwellgrid.read.projection import LON_LAT

_UNEVEN_CELLS = (
    0.1  # Rounded coordinates and Gaussian latitudes stray less than this from even steps.
)
_LENGTHS_M = {r"m|met(er|re)s?": 1.0, r"km|kilomet(er|re)s?": 1000.0}
_NAMING_ATTRIBUTES = (
    "bounds",
    "climatology",
    "coordinates",
    "ancillary_variables",
    "cell_measures",
)


class _Signs(NamedTuple):
    """What marks a coordinate variable as one of the two horizontal axes."""

    axis: str
    degree_units: str
    degree_name: str
    plane_names: tuple[str, ...]
    usual_names: tuple[str, ...]


_X = _Signs(
    "X",
    r"degrees?_?e(ast)?",
    "longitude",
    ("projection_x_coordinate", "grid_longitude"),
    ("lon", "x"),
)
_Y = _Signs(
    "Y",
    r"degrees?_?n(orth)?",
    "latitude",
    ("projection_y_coordinate", "grid_latitude"),
    ("lat", "y"),
)


@dataclass(frozen=True)
class Axis:
    """A horizontal coordinate variable, as the centres of its first and last cells."""

    name: str
    first: float
    last: float
    size: int
    even: bool
    degrees: bool
    unit_m: float | None

    @property
    def step(self) -> float:
        return abs(self.last - self.first) / (self.size - 1)

    @property
    def rising(self) -> bool:
        return self.last > self.first


@dataclass(frozen=True)
class Layout:
    """The sizes of a variable's dimensions, which two of them are horizontal, and the CRS that it states."""

    shape: tuple[int, ...]
    x: Axis
    y: Axis
    horizontal: tuple[int, int]  # The places of y and of x among the dimensions.
    crs: str | None

    @property
    def count(self) -> int:
        """The number of maps in the variable: one for each date or level."""
        return math.prod(self.shape) // (self.x.size * self.y.size)

    def grid(self, crs: str, path: str) -> Grid:
        for axis in (self.x, self.y):
            if not axis.even:
                raise InputError(
                    f"{path} is no raster, as its axis {axis.name!r} is unevenly spaced. Interpolate it to a grid."
                )
        geographic = parse_crs(crs).is_geographic
        scale = 1.0 if geographic or self.x.unit_m is None else self.x.unit_m / unit_m(crs)
        left = min(self.x.first, self.x.last) - self.x.step / 2
        top = max(self.y.first, self.y.last) + self.y.step / 2
        if geographic and left + self.x.step / 2 > 180:
            left -= 360
        steps = self.x.step * scale, self.y.step * scale
        return Grid(crs, left * scale, top * scale, *steps, self.y.size, self.x.size)

    def read(self, dataset: rasterio.DatasetReader, number: int, tile: Tile) -> np.ndarray:
        """Read a north-up window of one map, from a dataset that was opened `as_stored`."""
        y_at, x_at = self.horizontal
        others = [
            1 if dimension in self.horizontal else size for dimension, size in enumerate(self.shape)
        ]
        picks = [range(at, at + 1) for at in np.unravel_index(number - 1, others)]
        row = self.y.size - tile.row - tile.height if self.y.rising else tile.row
        col = tile.col if self.x.rising else self.x.size - tile.col - tile.width
        picks[y_at] = range(row, row + tile.height)
        picks[x_at] = range(col, col + tile.width)
        *leading, rows, cols = picks
        bands = np.arange(1, dataset.count + 1).reshape(self.shape[:-2])[np.ix_(*leading)]
        window = Window(cols.start, rows.start, len(cols), len(rows))
        stored = dataset.read(np.ravel(bands).tolist(), window=window).reshape(
            [len(pick) for pick in picks]
        )
        values = np.moveaxis(stored, self.horizontal, (0, 1)).reshape(tile.shape)
        return values[:: -1 if self.y.rising else 1, :: 1 if self.x.rising else -1]


def as_stored(address: str, **options: str) -> rasterio.DatasetReader:
    """Open a variable so that GDAL does not turn it over, shift its longitudes or apply its `valid_range`."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_NETCDF_BOTTOMUP="NO", GDAL_NETCDF_CENTERLONG_180="NO"),
    ):
        return rasterio.open(address, HONOUR_VALID_RANGE="NO", **options)


def layout_of(dataset: rasterio.DatasetReader, file: str) -> Layout | None:
    """Give None for a variable without two horizontal coordinate variables, and for any other format."""
    if dataset.driver != "netCDF":
        return None
    tags = dataset.tags()
    leading = re.findall(r"[^{},]+", tags.get("NETCDF_DIM_EXTRA", ""))
    sizes = [_leading_size(tags, name) for name in leading]
    if (
        sizes.count(None) == 1
    ):  # GDAL gives no size for a dimension that has no coordinate variable.
        sizes[sizes.index(None)] = dataset.count // math.prod(filter(None, sizes))
    shape = (*filter(None, sizes), dataset.height, dataset.width)
    x = next((axis for axis in _axes(_X, tags, file) if axis.size in shape), None)
    y = next((axis for axis in _axes(_Y, tags, file) if axis.size in shape), None)
    if x is None or y is None:
        return None
    if None in sizes:  # Several such dimensions are taken together, as one.
        if {_short(x.name), _short(y.name)} & set(leading):
            raise _unknown_order(x, y, file)
        leading = [""]
        shape = (dataset.count, dataset.height, dataset.width)
    x_at, y_at = _dimensions(x, y, leading, dataset, file)
    if (shape[x_at], shape[y_at]) != (x.size, y.size):
        return None
    return Layout(shape, x, y, (y_at, x_at), _stated_crs(dataset, x))


def auxiliary_names(dataset: rasterio.DatasetReader) -> set[str]:
    """The variables that only describe this one: its cells' bounds and areas, its coordinates and quality flags."""
    naming = [
        text for key, text in dataset.tags().items() if key.rpartition("#")[2] in _NAMING_ATTRIBUTES
    ]
    return {_short(word) for text in naming for word in text.split()}


def numbers_in(text: str) -> list[float]:
    """Read an attribute, which GDAL writes as `1` or as `{1,2}`. Words give no numbers.

    >>> numbers_in("{-999,1e+20}"), numbers_in("none")
    ([-999.0, 1e+20], [])
    """
    try:
        return [float(part) for part in text.strip("{}").split(",")]
    except ValueError:
        return []


def as_written(number: float) -> float:
    """Undo the rounding of a decimal number that was stored as float32.

    >>> as_written(float(np.float32(0.1)))
    0.1
    """
    single = np.float32(number)
    return float(str(single)) if float(single) == number else number


def _short(name: str) -> str:
    """A variable's name without its group."""
    return name.rpartition("/")[2]


def _attributes(tags: Mapping[str, str], variable: str) -> dict[str, str]:
    split = ((*key.rpartition("#"), text) for key, text in tags.items())
    return {
        attribute: text for owner, _, attribute, text in split if _short(owner) == _short(variable)
    }


def _leading_size(tags: Mapping[str, str], name: str) -> int | None:
    size_and_type = numbers_in(tags.get(f"NETCDF_DIM_{name}_DEF", ""))
    return int(size_and_type[0]) if size_and_type else None


def _axes(signs: _Signs, tags: Mapping[str, str], file: str) -> Iterator[Axis]:
    """Yield the variables that may be an axis: first those whose attributes say so, then those of the usual names."""
    described = sorted({key.rpartition("#")[0] for key in tags if "#" in key})
    marked = [name for name in described if _is_marked(_attributes(tags, name), signs)]
    for name in dict.fromkeys([*marked, signs.degree_name, *signs.usual_names]):
        values, attributes = _coordinates(file, name)
        # A geostationary satellite's axes are angles in radians, which GDAL knows how to place.
        if len(values) == 1 and values.size > 1 and "rad" not in attributes.get("units", ""):
            bounds = _coordinates(file, attributes["bounds"])[0] if "bounds" in attributes else None
            yield _axis(name, values[0], bounds, attributes, signs)


def _in_degrees(attributes: Mapping[str, str], signs: _Signs) -> bool:
    by_units = re.fullmatch(signs.degree_units, attributes.get("units", "").strip(), re.IGNORECASE)
    return bool(by_units) or attributes.get("standard_name") == signs.degree_name


def _is_marked(attributes: Mapping[str, str], signs: _Signs) -> bool:
    on_plane = attributes.get("standard_name") in signs.plane_names
    return (
        _in_degrees(attributes, signs)
        or on_plane
        or attributes.get("axis", "").upper() == signs.axis
    )


def _coordinates(file: str, name: str) -> tuple[np.ndarray, dict[str, str]]:
    """Read a coordinate variable as one row, or bounds as two columns, with its attributes. Any other has no rows."""
    with contextlib.suppress(RasterioIOError), as_stored(f'NETCDF:"{file}":{name}') as dataset:
        if dataset.count == 1 and (dataset.height == 1 or dataset.width == 2):
            values = dataset.read(1)
            if (dataset.scales[0], dataset.offsets[0]) != (1, 0):
                values = values * as_written(dataset.scales[0]) + dataset.offsets[0]
            return values, dataset.tags(1)
    return np.empty((0, 0)), {}


def _unrounded_ends(stored: np.ndarray) -> list[float]:
    """The first and last coordinates as they were meant. Float32 cannot hold those of cells of 1/120 degree, say."""
    ends = stored[[0, -1]].tolist()
    if stored.dtype == np.float32 and ends[0] != ends[1]:
        halves_a_unit = 2 * round((len(stored) - 1) / abs(ends[1] - ends[0]))
        snapped = [round(end * halves_a_unit) / (halves_a_unit or 1) for end in ends]
        if np.array(snapped, np.float32).tolist() == ends:
            return snapped
    return [as_written(end) for end in ends]


def _axis(
    name: str,
    stored: np.ndarray,
    bounds: np.ndarray | None,
    attributes: dict[str, str],
    signs: _Signs,
) -> Axis:
    degrees = _in_degrees(attributes, signs)
    rounding = float(np.spacing(np.abs(stored).max())) if stored.dtype.kind == "f" else 0.0
    centres = stored.astype(np.float64)
    centres[[0, -1]] = _unrounded_ends(stored)
    even_step = abs(np.median(np.diff(centres)))
    if bounds is not None and bounds.shape == (len(centres), 2):
        # A coordinate may lie anywhere in its cell. The median passes over cells that are cut short at the poles.
        shift = np.median(bounds.mean(axis=1) - centres)
        centres += shift if abs(shift) > _UNEVEN_CELLS * even_step else 0
    if degrees and signs is _X:
        centres = np.unwrap(centres, period=360)
    straying = np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))).max()
    even = bool(even_step > 0 and straying <= _UNEVEN_CELLS * even_step + rounding)
    units = attributes.get("units", "").strip().lower()
    length_m = next(
        (metres for spelling, metres in _LENGTHS_M.items() if re.fullmatch(spelling, units)), None
    )
    return Axis(name, float(centres[0]), float(centres[-1]), len(centres), even, degrees, length_m)


def _dimensions(
    x: Axis, y: Axis, leading: list[str], dataset: rasterio.DatasetReader, file: str
) -> tuple[int, int]:
    """The places of x and y among the dimensions. GDAL names all of those but the last two."""
    rows, columns = len(leading), len(leading) + 1
    x_at, y_at = (
        leading.index(_short(axis.name)) if _short(axis.name) in leading else None
        for axis in (x, y)
    )
    if x_at is None and y_at is None:
        return (columns, rows) if _x_is_last(x, y, dataset, file) else (rows, columns)

    def among_last(axis: Axis) -> int:
        is_last = _is_last(axis, dataset, file)
        if is_last is None:
            raise _unknown_order(x, y, file)
        return columns if is_last else rows

    return among_last(x) if x_at is None else x_at, among_last(y) if y_at is None else y_at


def _x_is_last(x: Axis, y: Axis, dataset: rasterio.DatasetReader, file: str) -> bool:
    if (is_last := _is_last(x, dataset, file)) is not None:
        return is_last
    if not (x.even and y.even):  # The variable will be refused, whichever way it lies.
        return True
    # Both dimensions have the same coordinates. In a CF file, GDAL turns rising rows over only if they are the Y axis.
    if x.rising and y.rising and not dataset.transform.is_identity:
        return bool(dataset.transform.e < 0)
    raise _unknown_order(x, y, file)


def _is_last(axis: Axis, dataset: rasterio.DatasetReader, file: str) -> bool | None:
    """Tell the last dimension from the one before by their sizes, names or coordinates; None if none of those can."""
    if dataset.height != dataset.width:
        return bool(axis.size == dataset.width)
    dimensions = _classic_dimensions(file, dataset.tags(1)["NETCDF_VARNAME"])
    if axis.name in dimensions:
        return axis.name == dimensions[-1]
    with (
        rasterio.Env(GDAL_NETCDF_IGNORE_EQUALLY_SPACED_XY_CHECK="YES"),
        as_stored(dataset.name, IGNORE_XY_AXIS_NAME_CHECKS="YES") as placed,
    ):
        transform = placed.transform
    as_columns = _misfit(axis, transform.c + transform.a / 2, transform.a, dataset.width)
    as_rows = _misfit(axis, transform.f + transform.e / 2, transform.e, dataset.height)
    if transform.is_identity or math.isclose(
        as_columns, as_rows, abs_tol=_UNEVEN_CELLS * axis.step
    ):
        return None
    return as_columns < as_rows


def _classic_dimensions(file: str, variable: str) -> tuple[str, ...]:
    return _classic_header(file, variable)[0]


def range_types(dataset: rasterio.DatasetReader) -> list[np.dtype]:
    """The types of a variable's `valid_` attributes. GDAL does not give them, so a NetCDF-4 file has none here."""
    return (
        _classic_header(dataset.files[0], dataset.tags(1).get("NETCDF_VARNAME", ""))[1]
        if dataset.files
        else []
    )


def _classic_header(file: str, variable: str) -> tuple[tuple[str, ...], list[np.dtype]]:
    """A variable's dimensions and the types of its range, if the file is on disk and in the classic format."""
    from scipy.io import netcdf_file

    try:
        with Path(file).open("rb") as opened:
            if opened.read(4) not in (b"CDF\x01", b"CDF\x02"):
                return (), []
        with netcdf_file(file, mmap=True) as classic:
            names = ("valid_range", "valid_min", "valid_max")
            limits = [getattr(classic.variables[variable], name, None) for name in names]
            types = [np.asarray(limit).dtype for limit in limits if limit is not None]
            return tuple(classic.variables[variable].dimensions), types
    except (OSError, ValueError, KeyError):
        return (), []


def _unknown_order(x: Axis, y: Axis, file: str) -> InputError:
    return InputError(
        f"The order of the dimensions of {file} cannot be told. Save it with {y.name!r} and then {x.name!r} last, as "
        "with xarray's `transpose`, and give its axes their `units` and `standard_name`."
    )


def _misfit(axis: Axis, start: float, step: float, size: int) -> float:
    """How far an axis is from a line of GDAL's, which may be reversed, turned by 360 degrees or put into metres."""
    ends = np.sort([start, start + step * (size - 1)])
    own = np.sort([axis.first, axis.last])
    versions = own, own - 360, own * (axis.unit_m or 1)
    return min(float(np.abs(version - ends).sum()) for version in versions)


def _stated_crs(dataset: rasterio.DatasetReader, x: Axis) -> str | None:
    """The grid mapping's CRS. Axes in degrees need none, and are in degrees even beside a projected one."""
    named = dataset.tags(1).get("grid_mapping", "").partition(":")[0]
    attributes = _attributes(dataset.tags(), named) if named else {}
    crs = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None
    # GDAL gives no CRS to a variable that it cannot place, and takes a false easting in kilometres for metres.
    if attributes and (crs is None or x.unit_m not in (None, 1)):
        crs = _mapping_crs(attributes, x.unit_m or 1) or crs
    if x.degrees and (crs is None or not parse_crs(crs).is_geographic):
        return parse_crs(LON_LAT).to_wkt()
    return crs


def _mapping_crs(attributes: Mapping[str, str], axis_unit_m: float) -> str | None:
    parameters: dict[str, object] = {}
    for name, text in attributes.items():
        numbers = numbers_in(text)
        if name in ("false_easting", "false_northing"):
            numbers = [number * axis_unit_m for number in numbers]
        parameters[name] = numbers[0] if len(numbers) == 1 else numbers or text
    try:
        return pyproj.CRS.from_cf(parameters).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError):
        return None
