"""Place a NetCDF variable on the ground by the CF conventions (chapters 4, 5 and 7).

GDAL takes a variable's last two dimensions for rows and columns, whatever they are, and makes a
band of each step through the others. So the axes are found here, and GDAL only fetches values in
the order in which they are stored.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from rasterio.windows import Window

from dwellgrid.crs import parse_crs, unit_m
from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.read.netcdf_axes import (
    UNEVEN_CELLS,
    Axis,
    as_stored,
    candidate_axes,
    numbers_in,
    variable_attributes,
    without_group,
)
from dwellgrid.read.projection import LON_LAT

# The attributes by which one variable names others that only describe it.
_NAMING_ATTRIBUTES = (
    "bounds",
    "climatology",
    "coordinates",
    "ancillary_variables",
    "cell_measures",
)
# The first bytes of the two formats that scipy reads.
_CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02")


@dataclass(frozen=True)
class Layout:
    """How a variable is stored.

    Attributes
    ----------
    shape : tuple of int
        The sizes of its dimensions.
    x, y : Axis
        Its horizontal axes.
    horizontal : tuple of int
        The places of y and of x among the dimensions.
    crs : str or None
        The CRS that it states.
    """

    shape: tuple[int, ...]
    x: Axis
    y: Axis
    horizontal: tuple[int, int]
    crs: str | None

    @property
    def count(self) -> int:
        """The number of maps in the variable: one for each date or level."""
        return math.prod(self.shape) // (self.x.size * self.y.size)

    def grid(self, crs: str, path: str) -> Grid:
        """Lay out the variable's cells, or refuse axes that are unevenly spaced.

        Parameters
        ----------
        crs : str
            The CRS that the axes are in.
        path : str
            The file, for messages.

        Returns
        -------
        Grid
            The cells, north-up and in the unit of the CRS.
        """
        for axis in (self.x, self.y):
            if not axis.even:
                raise InputError(
                    f"{path} is no raster, as its axis {axis.name!r} is unevenly spaced. "
                    "Interpolate it to a grid."
                )
        geographic = parse_crs(crs).is_geographic
        scale = 1.0 if geographic or self.x.unit_m is None else self.x.unit_m / unit_m(crs)
        left = min(self.x.first, self.x.last) - self.x.step / 2
        top = max(self.y.first, self.y.last) + self.y.step / 2
        if geographic and left + self.x.step / 2 > 180:
            left -= 360
        dx = self.x.step * scale
        dy = self.y.step * scale
        return Grid(crs, left * scale, top * scale, dx, dy, self.y.size, self.x.size)

    def read(self, dataset: rasterio.DatasetReader, number: int, tile: Tile) -> np.ndarray:
        """Read a window of one map.

        Parameters
        ----------
        dataset : rasterio.DatasetReader
            The variable, opened by `as_stored`.
        number : int
            The map, counted from 1.
        tile : Tile
            Cells within the variable's grid.

        Returns
        -------
        numpy.ndarray
            The stored numbers, north-up, in the tile's shape.
        """
        picks = self._picks(number, tile)
        *leading, rows, cols = picks
        all_bands = np.arange(1, dataset.count + 1).reshape(self.shape[:-2])
        bands = np.ravel(all_bands[np.ix_(*leading)]).tolist()
        window = Window(cols.start, rows.start, len(cols), len(rows))
        stored = dataset.read(bands, window=window).reshape([len(pick) for pick in picks])
        values = np.moveaxis(stored, self.horizontal, (0, 1)).reshape(tile.shape)
        row_step = -1 if self.y.rising else 1
        col_step = 1 if self.x.rising else -1
        return values[::row_step, ::col_step]

    def _picks(self, number: int, tile: Tile) -> list[range]:
        """Give the stored positions, along each dimension, of a window of one map."""
        y_at, x_at = self.horizontal
        maps_shape = list(self.shape)
        maps_shape[y_at] = 1
        maps_shape[x_at] = 1
        picks = [range(index, index + 1) for index in np.unravel_index(number - 1, maps_shape)]
        row = self.y.size - tile.row - tile.height if self.y.rising else tile.row
        col = tile.col if self.x.rising else self.x.size - tile.col - tile.width
        picks[y_at] = range(row, row + tile.height)
        picks[x_at] = range(col, col + tile.width)
        return picks


def layout_of(dataset: rasterio.DatasetReader, file: str) -> Layout | None:
    """Find how a variable is stored.

    Parameters
    ----------
    dataset : rasterio.DatasetReader
        One variable, or any other raster.
    file : str
        The file that holds it, from which its coordinates are read.

    Returns
    -------
    Layout or None
        None for a variable without two horizontal coordinate variables, and for any other format.
    """
    if dataset.driver != "netCDF":
        return None
    tags = dataset.tags()
    leading = re.findall(r"[^{},]+", tags.get("NETCDF_DIM_EXTRA", ""))
    sizes = [_leading_size(tags, name) for name in leading]
    if sizes.count(None) == 1:
        # GDAL gives no size for a dimension that has no coordinate variable.
        sizes[sizes.index(None)] = dataset.count // math.prod(filter(None, sizes))
    shape = (*filter(None, sizes), dataset.height, dataset.width)
    x = next((axis for axis in candidate_axes("X", tags, file) if axis.size in shape), None)
    y = next((axis for axis in candidate_axes("Y", tags, file) if axis.size in shape), None)
    if x is None or y is None:
        return None
    if None in sizes:
        # Several dimensions of unknown size are taken together, as one.
        if without_group(x.name) in leading or without_group(y.name) in leading:
            raise _unknown_order(x, y, file)
        leading = [""]
        shape = (dataset.count, dataset.height, dataset.width)
    x_at, y_at = _dimensions(x, y, leading, dataset, file)
    if (shape[x_at], shape[y_at]) != (x.size, y.size):
        return None
    return Layout(shape, x, y, (y_at, x_at), _stated_crs(dataset, x))


def auxiliary_names(dataset: rasterio.DatasetReader) -> set[str]:
    """Name the variables that only describe this one.

    Parameters
    ----------
    dataset : rasterio.DatasetReader
        One variable.

    Returns
    -------
    set of str
        The names of its cells' bounds and areas, its coordinates and its quality flags.
    """
    names: set[str] = set()
    for key, text in dataset.tags().items():
        if key.rpartition("#")[2] in _NAMING_ATTRIBUTES:
            names.update(map(without_group, text.split()))
    return names


def range_types(dataset: rasterio.DatasetReader) -> list[np.dtype]:
    """Find the types of a variable's `valid_` attributes.

    Parameters
    ----------
    dataset : rasterio.DatasetReader
        One variable.

    Returns
    -------
    list of numpy.dtype
        A type for each such attribute. GDAL does not give them, so a NetCDF-4 file has none here.
    """
    if not dataset.files:
        return []
    _, types = _classic_header(dataset.files[0], dataset.tags(1).get("NETCDF_VARNAME", ""))
    return types


def _leading_size(tags: Mapping[str, str], name: str) -> int | None:
    size_and_type = numbers_in(tags.get(f"NETCDF_DIM_{name}_DEF", ""))
    return int(size_and_type[0]) if size_and_type else None


def _dimensions(
    x: Axis, y: Axis, leading: list[str], dataset: rasterio.DatasetReader, file: str
) -> tuple[int, int]:
    """Give the places of x and y among the dimensions. GDAL names all but the last two."""
    rows_at = len(leading)
    columns_at = rows_at + 1
    if without_group(x.name) not in leading and without_group(y.name) not in leading:
        return (columns_at, rows_at) if _x_is_last(x, y, dataset, file) else (rows_at, columns_at)

    def place_of(axis: Axis) -> int:
        name = without_group(axis.name)
        if name in leading:
            return leading.index(name)
        is_last = _is_last(axis, dataset, file)
        if is_last is None:
            raise _unknown_order(x, y, file)
        return columns_at if is_last else rows_at

    return place_of(x), place_of(y)


def _x_is_last(x: Axis, y: Axis, dataset: rasterio.DatasetReader, file: str) -> bool:
    is_last = _is_last(x, dataset, file)
    if is_last is not None:
        return is_last
    if not (x.even and y.even):
        # The variable will be refused, whichever way it lies.
        return True
    # Both dimensions have the same coordinates. In a CF file, GDAL turns rising rows over only if
    # they are the Y axis.
    if x.rising and y.rising and not dataset.transform.is_identity:
        return bool(dataset.transform.e < 0)
    raise _unknown_order(x, y, file)


def _is_last(axis: Axis, dataset: rasterio.DatasetReader, file: str) -> bool | None:
    """Tell the last dimension from the one before by size, name or coordinates, if any can."""
    if dataset.height != dataset.width:
        return bool(axis.size == dataset.width)
    dimensions, _ = _classic_header(file, dataset.tags(1)["NETCDF_VARNAME"])
    if axis.name in dimensions:
        return axis.name == dimensions[-1]
    with (
        rasterio.Env(GDAL_NETCDF_IGNORE_EQUALLY_SPACED_XY_CHECK="YES"),
        as_stored(dataset.name, IGNORE_XY_AXIS_NAME_CHECKS="YES") as placed,
    ):
        transform = placed.transform
    as_columns = _misfit(axis, transform.c + transform.a / 2, transform.a, dataset.width)
    as_rows = _misfit(axis, transform.f + transform.e / 2, transform.e, dataset.height)
    fits_both = math.isclose(as_columns, as_rows, abs_tol=UNEVEN_CELLS * axis.step)
    if transform.is_identity or fits_both:
        return None
    return as_columns < as_rows


def _misfit(axis: Axis, start: float, step: float, size: int) -> float:
    """Measure how far an axis is from a line of GDAL's.

    That line may be reversed, turned by 360 degrees or put into metres.
    """
    line_ends = np.sort([start, start + step * (size - 1)])
    axis_ends = np.sort([axis.first, axis.last])
    versions = [axis_ends, axis_ends - 360, axis_ends * (axis.unit_m or 1)]
    return min(float(np.abs(version - line_ends).sum()) for version in versions)


def _classic_header(file: str, variable: str) -> tuple[tuple[str, ...], list[np.dtype]]:
    """Give a variable's dimensions and the types of its range, from a classic file on disk."""
    from scipy.io import netcdf_file

    try:
        with Path(file).open("rb") as opened:
            if opened.read(len(_CLASSIC_SIGNATURES[0])) not in _CLASSIC_SIGNATURES:
                return (), []
        with netcdf_file(file, mmap=True) as classic:
            # The variable gets no name here, since scipy warns if one outlives its mapped file.
            names = ("valid_range", "valid_min", "valid_max")
            limits = [getattr(classic.variables[variable], name, None) for name in names]
            types = [np.asarray(limit).dtype for limit in limits if limit is not None]
            return tuple(classic.variables[variable].dimensions), types
    except (OSError, ValueError, KeyError):
        return (), []


def _unknown_order(x: Axis, y: Axis, file: str) -> InputError:
    return InputError(
        f"The order of the dimensions of {file} cannot be told. Save it with {y.name!r} and then "
        f"{x.name!r} last, as with xarray's `transpose`, and give its axes their `units` and "
        "`standard_name`."
    )


def _stated_crs(dataset: rasterio.DatasetReader, x: Axis) -> str | None:
    """Give the grid mapping's CRS. Axes in degrees need none, and outrank a projected one."""
    mapping = dataset.tags(1).get("grid_mapping", "").partition(":")[0]
    attributes = variable_attributes(dataset.tags(), mapping) if mapping else {}
    crs = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None
    # GDAL gives no CRS to a variable that it cannot place, and takes a false easting in kilometres
    # for metres.
    if attributes and (crs is None or x.unit_m not in (None, 1)):
        crs = _mapping_crs(attributes, x.unit_m or 1) or crs
    if x.degrees and (crs is None or not parse_crs(crs).is_geographic):
        return parse_crs(LON_LAT).to_wkt()
    return crs


def _mapping_crs(attributes: Mapping[str, str], axis_unit_m: float) -> str | None:
    """Build a CRS from the attributes of a grid mapping, if PROJ understands them."""
    parameters: dict[str, object] = {}
    for name, text in attributes.items():
        numbers = numbers_in(text)
        if name in ("false_easting", "false_northing"):
            numbers = [number * axis_unit_m for number in numbers]
        parameters[name] = numbers[0] if len(numbers) == 1 else (numbers or text)
    try:
        return pyproj.CRS.from_cf(parameters).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError):
        return None
