"""Open a raster file with GDAL, find a band in it, and place its pixels on the ground."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from dwellgrid.crs import parse_crs
from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.grid import Grid
from dwellgrid.read.netcdf import Layout, auxiliary_names, layout_of
from dwellgrid.read.units import require_grid_units
from dwellgrid.sources.files import GIS_SUFFIXES, PARQUET_SUFFIXES, has_suffix, unreadable


class BandEntry(NamedTuple):
    """A band in a file's table of contents.

    Attributes
    ----------
    name : str
        Its description, its NetCDF variable, or else its number.
    address : str
        The dataset that holds it, as GDAL names that.
    number : int
        Its place in that dataset, from 1.
    layout : Layout or None
        How a NetCDF variable is stored.
    auxiliary : bool
        Whether it only describes other bands, and so is found by its name alone.
    """

    name: str
    address: str
    number: int
    layout: Layout | None
    auxiliary: bool = False


@contextmanager
def raster_errors(path: str) -> Iterator[None]:
    """Turn GDAL's errors into ones that name the file.

    Parameters
    ----------
    path : str
        The file that is read within the context.

    Yields
    ------
    None
    """
    try:
        yield
    except RasterioError as error:
        if has_suffix(path, (*GIS_SUFFIXES, *PARQUET_SUFFIXES)):
            message = f"{path} is a file of points, lines or polygons, and a raster is needed here."
            raise InputError(message) from error
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        raise unreadable(path, cause) from error


@contextmanager
def open_dataset(path: str, address: str | None = None) -> Iterator[rasterio.DatasetReader]:
    """Open a raster, with errors that name its file.

    Parameters
    ----------
    path : str
        The file, which may be gzipped.
    address : str, optional
        One of its datasets, as GDAL names it. By default the file itself is opened.

    Yields
    ------
    rasterio.DatasetReader
        The dataset, which may have no coordinates.
    """
    with raster_errors(path):
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(address or _address(path))
        with dataset:
            yield dataset


def band_entries(path: str) -> list[BandEntry]:
    """List a file's bands. Each variable of a NetCDF file is a dataset, with a band a date.

    Parameters
    ----------
    path : str
        One raster file.

    Returns
    -------
    list of BandEntry
        The bands of all its datasets, in order.
    """
    file = _address(path)
    with open_dataset(path) as dataset:
        if dataset.count:
            return _entries_of(dataset, file, file)
        addresses = dataset.subdatasets

    variables: list[tuple[str, list[BandEntry]]] = []
    describing: set[str] = set()
    for address in addresses:
        with open_dataset(path, address) as dataset:
            if dataset.count:
                name = dataset.tags(1).get("NETCDF_VARNAME", "")
                variables.append((name, _entries_of(dataset, address, file)))
                describing |= auxiliary_names(dataset)

    any_placed = any(entries[0].layout for name, entries in variables if name not in describing)
    contents = []
    for name, entries in variables:
        for entry in entries:
            auxiliary = name in describing or (any_placed and entry.layout is None)
            contents.append(entry._replace(auxiliary=auxiliary))
    return contents


def find_band(path: str, band: int | str | None) -> BandEntry:
    """Find one band of a file, or raise an error that lists the choices.

    Parameters
    ----------
    path : str
        One raster file.
    band : int, str or None
        The band's name, its number from 1, or None for the only one.

    Returns
    -------
    BandEntry
        Where that band is kept.
    """
    entries = band_entries(path)
    for entry in entries:
        if entry.name == band:
            return entry
    entries = [entry for entry in entries if not entry.auxiliary]
    names = [entry.name for entry in entries]
    if not entries:
        raise InputError(f"{path} holds no raster.")
    if band is None and len(names) > 1:
        raise InputError(f"{path} has {len(names)} bands: {listed(names)}. Pick one with `band`.")
    if isinstance(band, str) or (band or 1) > len(names):
        raise InputError(f"{path} has no `band` {band!r}. {suggestion(str(band), names)}")
    return entries[(band or 1) - 1]


def dataset_grid(
    dataset: rasterio.DatasetReader, layout: Layout | None, path: str, crs: str | None
) -> Grid:
    """Place a dataset's pixels on the ground, or refuse one that cannot be placed.

    Parameters
    ----------
    dataset : rasterio.DatasetReader
        The open dataset.
    layout : Layout or None
        How it is stored, if it is a NetCDF variable.
    path : str
        Its file, for messages.
    crs : str or None
        A CRS that overrides the file's.

    Returns
    -------
    Grid
        Its pixels, north-up.
    """
    if layout is None and dataset.transform.is_identity:
        if dataset.driver == "netCDF":
            raise InputError(
                f"{path} is no raster, as it has no axes of longitude and latitude, or of x and y. "
                "Interpolate it to a grid."
            )
        message = f"{path} is a plain image, with no coordinates. Fetch it again as a GeoTIFF."
        raise InputError(message)
    stated = layout.crs if layout else (dataset.crs and dataset.crs.to_wkt(version="WKT2_2019"))
    wkt = parse_crs(crs).to_wkt() if crs else stated
    if not wkt:
        raise InputError(
            f"{path} does not say which CRS it is in. Set its layer's `crs`, such as "
            '"EPSG:4326" for degrees, or store one in the file with `rio edit-info --crs`.'
        )
    grid = layout.grid(wkt, path) if layout else _grid_of_transform(dataset, path, wkt)
    require_grid_units(grid, path)
    return grid


def _grid_of_transform(dataset: rasterio.DatasetReader, path: str, wkt: str) -> Grid:
    dx, shear_x, left, shear_y, dy, top, *_ = dataset.transform
    if shear_x or shear_y or dx < 0:
        raise InputError(f"{path} is rotated or mirrored. Warp it to north-up, as with `rio warp`.")
    if dy > 0:
        # A south-up file starts at its bottom.
        top += dy * dataset.height
    return Grid(wkt, left, top, dx, abs(dy), dataset.height, dataset.width)


def _address(path: str) -> str:
    """Name a file as GDAL does. VIIRS's annual lights come gzipped."""
    if has_suffix(path, [".gz"]) and not path.startswith("/vsigzip/"):
        return f"/vsigzip/{path}"
    return path


def _entries_of(dataset: rasterio.DatasetReader, address: str, file: str) -> list[BandEntry]:
    layout = layout_of(dataset, file)
    count = layout.count if layout else dataset.count
    variable = dataset.tags(1).get("NETCDF_VARNAME")
    if not variable:
        names = dataset.descriptions
    elif count > 1:
        names = [f"{variable}_{number}" for number in range(1, count + 1)]
    else:
        names = [variable]
    numbered = enumerate(names, 1)
    return [BandEntry(name or str(number), address, number, layout) for number, name in numbered]
