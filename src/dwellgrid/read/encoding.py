"""What a raster file says of its stored numbers: how they are packed, and which mean no data."""

import math
from dataclasses import dataclass, replace

import numpy as np
import rasterio
from rasterio.windows import Window

from dwellgrid.grid import Tile
from dwellgrid.read import netcdf
from dwellgrid.read.netcdf_axes import as_stored, as_written, numbers_in
from dwellgrid.read.nodata import sample_of

# A float of a greater size is no data. NetCDF's default fill is 9.97e36.
_LARGEST = 1e36
# This many pixels are enough to show which units a range is in.
_SAMPLED_PIXELS = 1024**2
# A limit that is packed again is rounded, so that the division does not move it off a whole number.
_LIMIT_DECIMALS = 6


@dataclass(frozen=True)
class Encoding:
    """How a band's values are stored. A value is its stored number times `scale`, plus `offset`.

    Attributes
    ----------
    dtype : str
        The numpy type of the stored numbers.
    scale, offset : float
        What a stored number is multiplied by, and what is then added.
    codes : tuple of float
        The stored numbers that stand for no data.
    valid_range : tuple of float
        The least and the greatest stored numbers that are data.

    Examples
    --------
    >>> encoding = Encoding("int16", scale=0.5, offset=10, codes=(-1,))
    >>> stored = np.array([4, -1])
    >>> encoding.values(stored, encoding.missing(stored), np.float32).tolist()
    [12.0, nan]
    """

    dtype: str
    scale: float
    offset: float
    codes: tuple[float, ...]
    valid_range: tuple[float, float] = (-math.inf, math.inf)

    @classmethod
    def of(cls, dataset: rasterio.DatasetReader, number: int) -> "Encoding":
        """Read what a file declares of one band.

        Parameters
        ----------
        dataset : rasterio.DatasetReader
            The open file.
        number : int
            The band, counted from 1.

        Returns
        -------
        Encoding
            The band's encoding. That of a NetCDF variable follows the CF conventions.
        """
        index = number - 1
        declared = dataset.nodatavals[index]
        codes = () if declared is None else (declared,)
        plain = cls(dataset.dtypes[index], dataset.scales[index], dataset.offsets[index], codes)
        return _by_cf(plain, dataset, number) if dataset.driver == "netCDF" else plain

    @property
    def packed(self) -> bool:
        """Whether the values differ from the stored numbers."""
        return (self.scale, self.offset) != (1, 0)

    def missing(self, stored: np.ndarray) -> np.ndarray:
        """Find where the file itself says that there is no data.

        Parameters
        ----------
        stored : numpy.ndarray
            Numbers as the file holds them.

        Returns
        -------
        numpy.ndarray of bool
            True for a code, a number out of range, NaN or an absurdly large float.
        """
        if stored.dtype.kind == "f":
            missing = ~(np.abs(stored) <= _LARGEST)
        else:
            missing = np.zeros(stored.shape, bool)
        low, high = self.valid_range
        with np.errstate(over="ignore"):
            for code in self.codes:
                if not math.isnan(code):
                    missing |= stored == _comparable(code, stored.dtype)
            if math.isfinite(low) or math.isfinite(high):
                missing |= (stored < low) | (stored > high)
        return missing

    def values(
        self, stored: np.ndarray, unknown: np.ndarray, precision: type[np.floating]
    ) -> np.ndarray:
        """Unpack stored numbers.

        Parameters
        ----------
        stored : numpy.ndarray
            Numbers as the file holds them.
        unknown : numpy.ndarray of bool
            Which of them are no data.
        precision : type
            The type of float to give.

        Returns
        -------
        numpy.ndarray
            A new array of the values, with NaN where they are unknown.
        """
        unpacked = stored
        with np.errstate(over="ignore"):
            if self.packed:
                unpacked = stored.astype(np.float64) * self.scale + self.offset
            values = unpacked.astype(precision, order="C")
        np.copyto(values, np.nan, where=unknown)
        return values


def _comparable(code: float, dtype: np.dtype) -> float:
    """Give a whole code as an integer, or numpy would turn every pixel into a float to compare it.

    GDAL rounds the code of a 64-bit raster, which is therefore found only as a float.
    """
    is_narrow_integer = dtype.kind in "iu" and dtype.itemsize < np.dtype(np.int64).itemsize
    return int(code) if is_narrow_integer and float(code).is_integer() else code


def _by_cf(plain: Encoding, dataset: rasterio.DatasetReader, number: int) -> Encoding:
    """Follow CF 2.5.1 and 8.1. GDAL gives only one code, and leaves some unsigned types signed."""
    attributes = dataset.tags(number)
    dtype = np.dtype(plain.dtype)
    unsigned = attributes.get("_Unsigned", "").lower() == "true" and dtype.kind != "f"
    bits = 8 * dtype.itemsize

    def in_stored_type(value: float) -> float:
        return value + 2**bits if unsigned and value < 0 else value

    limits = _valid_limits(attributes)
    low, high = map(in_stored_type, limits)
    codes = [*plain.codes, *numbers_in(attributes.get("missing_value", ""))]
    encoding = Encoding(
        dtype=f"uint{bits}" if unsigned else plain.dtype,
        scale=as_written(plain.scale),
        offset=as_written(plain.offset),
        codes=tuple(map(in_stored_type, codes)),
        valid_range=(low, high),
    )
    packs_integers = dtype.kind != "f" and encoding.packed and encoding.scale != 0
    if packs_integers and any(map(math.isfinite, limits)):
        return _with_range_settled(encoding, limits, dataset, number)
    return encoding


def _valid_limits(attributes: dict[str, str]) -> list[float]:
    """Give the two ends of the valid range as they are written. An absent one is infinite."""
    limits = numbers_in(attributes.get("valid_range", ""))
    if len(limits) == 2:
        return limits
    lows = numbers_in(attributes.get("valid_min", "")) or [-math.inf]
    highs = numbers_in(attributes.get("valid_max", "")) or [math.inf]
    return [lows[0], highs[0]]


def _with_range_settled(
    usual: Encoding, limits: list[float], dataset: rasterio.DatasetReader, number: int
) -> Encoding:
    """Allow for producers who give the range after unpacking, in the unpacked values' type."""
    packed_limits = [(limit - usual.offset) / usual.scale for limit in limits]
    low, high = sorted(round(limit, _LIMIT_DECIMALS) for limit in packed_limits)
    other = replace(usual, valid_range=(low, high))
    if types := netcdf.range_types(dataset):
        is_unpacked = any(dtype.kind == "f" for dtype in types)
    else:
        has_fraction = any(limit % 1 for limit in limits if math.isfinite(limit))
        is_unpacked = has_fraction or _fits_better(other, usual, dataset, number)
    return other if is_unpacked else usual


def _fits_better(
    other: Encoding, usual: Encoding, dataset: rasterio.DatasetReader, number: int
) -> bool:
    """Whether most of a sample's distinct values are out of the usual range, and in the other."""
    patches = sample_of(Tile(0, 0, dataset.height, dataset.width), _SAMPLED_PIXELS)
    windows = [Window(patch.col, patch.row, patch.width, patch.height) for patch in patches]
    with as_stored(dataset.name) as raw:
        sample = np.concatenate([raw.read(number, window=window).ravel() for window in windows])
    distinct = np.unique(sample).astype(usual.dtype)
    return bool(usual.missing(distinct).mean() > 0.5 > other.missing(distinct).mean())
