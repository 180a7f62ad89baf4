"""Raster files, read by window as north-up float32 with NaN for nodata."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.grid import Grid, Tile, parse_crs
from dwellgrid.read.files import (
    GIS_SUFFIXES,
    PARQUET_SUFFIXES,
    RASTER_SUFFIXES,
    expand,
    fingerprint,
    has_suffix,
    unreadable,
)
from dwellgrid.read.projection import LON_LAT

# What producers use for nodata, and no measurement takes. Whole numbers may be packed to fill their type's range, so
# there they count only in a file that declares no nodata.
_SENTINELS = {"uint8": [], "uint16": [65535], "uint32": [4294967295]}
_SIGNED_SENTINELS = [-9999, -32767, -32768, -99999, -2147483648]
_LARGEST = 1e36  # NetCDF's default fill is 9.97e36.
_THREAD = threading.local()


@dataclass(frozen=True)
class Band:
    """One band of one file. It holds a path, never a handle."""

    path: str
    """As GDAL names it, be it gzipped, in a zip, or one variable of a NetCDF file."""
    stamp: str
    number: int
    grid: Grid
    dtype: str
    """The type of the values after any scale and offset, such as "int32". Packed values are "float64"."""
    nodata: float | None = None
    """A value that stands for no data, besides any that the file declares."""

    def read(self, tile: Tile) -> np.ndarray:
        """Read the band's cells with scale and offset applied; nodata and ground beyond the file are NaN."""
        return self._read_as(np.float32, tile)

    def read_exact(self, tile: Tile) -> np.ndarray:
        """Read the same in float64, which keeps every code of a 32-bit raster apart."""
        return self._read_as(np.float64, tile)

    def _read_as(self, precision: type[np.floating], tile: Tile) -> np.ndarray:
        values = np.full(tile.shape, np.nan, precision)
        if (inside := tile & self.grid.whole).size:
            with _named(self.path):
                values[inside.within(tile)] = _read(_dataset(self.path, self.stamp), self, inside, precision)
        return values


def open_band(path: str, band: int | str | None = None, crs: str | None = None, nodata: float | None = None) -> Band:
    """Find a band by number or name; a file with one band needs neither. `crs` overrides the file's."""
    bands = _bands(path)
    _, address, number = bands[_position([name for name, _, _ in bands], band, path)]
    with _named(path), _open(address) as dataset:
        packed = (dataset.scales[number - 1], dataset.offsets[number - 1]) != (1, 0)
        dtype = "float64" if packed else dataset.dtypes[number - 1]
        return Band(address, fingerprint(path), number, _grid(dataset, path, crs), dtype, nodata)


def band_names(path: str) -> list[str]:
    """Each band's description, or else its number."""
    return [name for name, _, _ in _bands(path)]


def grid_of(path: str) -> Grid:
    """The cells of a raster, or of the first in a zip or a glob."""
    return open_band(expand(path, RASTER_SUFFIXES)[0], 1).grid


def tags_of(path: str) -> dict[str, str]:
    with _named(path), _open(_address(path)) as dataset:
        return dataset.tags()


@contextmanager
def _named(path: str) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        if has_suffix(path, (*GIS_SUFFIXES, *PARQUET_SUFFIXES)):
            raise InputError(f"{path} is a file of points, lines or polygons, and a raster is needed here.") from error
        raise unreadable(path, error.__cause__ if isinstance(error.__cause__, Exception) else error) from error


def _address(path: str) -> str:
    """VIIRS's annual lights come gzipped."""
    return f"/vsigzip/{path}" if has_suffix(path, [".gz"]) and not path.startswith("/vsigzip/") else path


def _open(path: str) -> rasterio.DatasetReader:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path)


def _dataset(path: str, stamp: str) -> rasterio.DatasetReader:
    """Keep a few files open in each thread, so that GDAL decodes a block once for all the tiles that share it."""
    if not hasattr(_THREAD, "open"):
        _THREAD.open = lru_cache(32)(lambda path, stamp: rasterio.open(path))
    return _THREAD.open(path, stamp)


def _grid(dataset: rasterio.DatasetReader, path: str, crs: str | None) -> Grid:
    dx, shear_x, left, shear_y, dy, top = dataset.transform[:6]
    if dataset.transform.is_identity:
        raise InputError(f"{path} is a plain image, with no coordinates. Fetch it again as a GeoTIFF.")
    if crs is None and not dataset.crs:
        # By the CF conventions, the units of a NetCDF file's axes say that it is in degrees.
        if not any(key.endswith("#units") and units == "degrees_east" for key, units in dataset.tags().items()):
            raise InputError(
                f'{path} does not say which CRS it is in. Set its layer\'s `crs`, such as "EPSG:4326" for degrees, '
                "or store one in the file with `rio edit-info --crs`."
            )
        crs = LON_LAT
    if shear_x or shear_y or dx < 0:
        raise InputError(f"{path} is rotated or mirrored. Warp it to north-up, as with `rio warp`.")
    top = top + dy * dataset.height if dy > 0 else top
    wkt = parse_crs(crs).to_wkt() if crs else dataset.crs.to_wkt(version="WKT2_2019")
    return Grid(wkt, left, top, dx, abs(dy), dataset.height, dataset.width)


def _bands(path: str) -> list[tuple[str, str, int]]:
    """Give each band's name, dataset and number. Each variable of a NetCDF file is a dataset, with a band a date."""
    address = _address(path)
    with _named(path), _open(address) as dataset:
        if not dataset.count:
            return [band for variable in dataset.subdatasets for band in _bands(variable)]
        names = dataset.descriptions
        if variable := dataset.tags(1).get("NETCDF_VARNAME"):
            names = [f"{variable}_{number}" for number in dataset.indexes] if dataset.count > 1 else [variable]
        return [(name or str(number), address, number) for number, name in enumerate(names, 1)]


def _position(names: list[str], band: int | str | None, path: str) -> int:
    if band is None and len(names) > 1:
        raise InputError(f"{path} has {len(names)} bands: {listed(names)}. Pick one with `band`.")
    if isinstance(band, str) and band in names:
        return names.index(band)
    if isinstance(band, str) or (band or 1) > len(names):
        raise InputError(f"{path} has no `band` {band!r}. {suggestion(str(band), names)}")
    return (band or 1) - 1


def _read(dataset: rasterio.DatasetReader, band: Band, tile: Tile, precision: type[np.floating]) -> np.ndarray:
    number, south_up = band.number, dataset.transform.e > 0
    window = Window(
        tile.col, dataset.height - tile.row - tile.height if south_up else tile.row, tile.width, tile.height
    )
    raw = dataset.read(number, window=window)
    with np.errstate(over="ignore"):
        values, unknown = raw.astype(precision), _is_nodata(raw, dataset.nodatavals[number - 1], band.nodata)
    if MaskFlags.per_dataset in dataset.mask_flag_enums[number - 1]:
        unknown |= dataset.read_masks(number, window=window) == 0
    if (scale := dataset.scales[number - 1], offset := dataset.offsets[number - 1]) != (1, 0):
        values = (np.where(unknown, 0, raw.astype(np.float64)) * scale + offset).astype(precision)
    values[unknown] = np.nan
    return values[::-1] if south_up else values


def _is_nodata(raw: np.ndarray, declared: float | None, given: float | None) -> np.ndarray:
    floating = raw.dtype.kind == "f"
    unknown = np.abs(raw) > _LARGEST if floating else np.zeros(raw.shape, bool)
    codes = [code for code in (declared, given) if code is not None]
    if (floating or declared is None) and (raw.dtype.kind == "u" or (raw <= max(_SIGNED_SENTINELS)).any()):
        codes += _SENTINELS.get(raw.dtype.name, _SIGNED_SENTINELS)
    for code in codes:
        unknown |= raw == code
    return unknown
