"""What a raster file says of its stored numbers: how they are packed, and which of them stand for no data."""

import math
from dataclasses import dataclass, replace

import numpy as np
import rasterio
from rasterio.windows import Window

from dwellgrid.grid import Tile
from dwellgrid.read import netcdf
from dwellgrid.read.netcdf import as_written, numbers_in
from dwellgrid.read.nodata import sample_of

_LARGEST = 1e36  # NetCDF's default fill is 9.97e36.
_SAMPLED = 1024**2  # Enough pixels to show which units a range is in.


@dataclass(frozen=True)
class Encoding:
    """A value is its stored number times `scale`, plus `offset`. The codes and the range are of stored numbers."""

    dtype: str
    scale: float
    offset: float
    codes: tuple[float, ...]
    valid_range: tuple[float, float] = (-math.inf, math.inf)

    @classmethod
    def of(cls, dataset: rasterio.DatasetReader, number: int) -> "Encoding":
        index = number - 1
        declared = dataset.nodatavals[index]
        codes = () if declared is None else (declared,)
        plain = cls(dataset.dtypes[index], dataset.scales[index], dataset.offsets[index], codes)
        return _by_cf(plain, dataset, number) if dataset.driver == "netCDF" else plain

    @property
    def packed(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def missing(self, stored: np.ndarray) -> np.ndarray:
        """Where the file itself says that there is no data."""
        missing = (
            ~(np.abs(stored) <= _LARGEST)
            if stored.dtype.kind == "f"
            else np.zeros(stored.shape, bool)
        )
        low, high = self.valid_range
        with np.errstate(over="ignore"):
            for code in self.codes:
                missing |= stored == code
            if math.isfinite(low) or math.isfinite(high):
                missing |= (stored < low) | (stored > high)
        return missing

    def values(
        self, stored: np.ndarray, unknown: np.ndarray, precision: type[np.floating]
    ) -> np.ndarray:
        with np.errstate(over="ignore"):
            unpacked = (
                stored.astype(np.float64) * self.scale + self.offset if self.packed else stored
            )
            values = unpacked.astype(precision, order="C")
        values[unknown] = np.nan
        return values


def _by_cf(plain: Encoding, dataset: rasterio.DatasetReader, number: int) -> Encoding:
    """Follow CF 2.5.1 and 8.1. GDAL gives only one code, and leaves some unsigned numbers signed."""
    attributes = dataset.tags(number)
    dtype = np.dtype(plain.dtype)
    unsigned = attributes.get("_Unsigned", "").lower() == "true" and dtype.kind != "f"

    def as_stored(numbers: list[float]) -> list[float]:
        return [
            number + 256**dtype.itemsize if unsigned and number < 0 else number
            for number in numbers
        ]

    def attribute(name: str) -> list[float]:
        return numbers_in(attributes.get(name, ""))

    scale = as_written(plain.scale)
    offset = as_written(plain.offset)
    limits = attribute("valid_range")
    if len(limits) != 2:
        limits = [
            *(attribute("valid_min") or [-math.inf])[:1],
            *(attribute("valid_max") or [math.inf])[:1],
        ]
    codes = tuple(as_stored([*plain.codes, *attribute("missing_value")]))
    stored_type = f"uint{8 * dtype.itemsize}" if unsigned else plain.dtype
    low, high = (as_stored([limit])[0] for limit in limits)
    encoding = Encoding(stored_type, scale, offset, codes, (low, high))
    finite = [limit for limit in limits if math.isfinite(limit)]
    if dtype.kind == "f" or not (encoding.packed and scale and finite):
        return encoding

    # Some producers give the range after unpacking. It then has the type of the unpacked values.
    low, high = sorted(round((limit - offset) / scale, 6) for limit in limits)
    unpacked = replace(encoding, valid_range=(low, high))
    if types := netcdf.range_types(dataset):
        is_unpacked = any(each.kind == "f" for each in types)
    else:
        is_unpacked = any(limit % 1 for limit in finite) or _fits_better(
            unpacked, encoding, dataset, number
        )
    return unpacked if is_unpacked else encoding


def _fits_better(
    other: Encoding, usual: Encoding, dataset: rasterio.DatasetReader, number: int
) -> bool:
    """Whether the usual range leaves out most of a sample's distinct values, and the other takes in most of them."""
    patches = sample_of(Tile(0, 0, dataset.height, dataset.width), _SAMPLED)
    windows = [Window(patch.col, patch.row, patch.width, patch.height) for patch in patches]
    with netcdf.as_stored(dataset.name) as raw:
        sample = np.concatenate([raw.read(number, window=window).ravel() for window in windows])
    distinct = np.unique(sample).astype(usual.dtype)
    return bool(usual.missing(distinct).mean() > 0.5 > other.missing(distinct).mean())
