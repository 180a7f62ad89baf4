"""What a raster file says of its stored numbers: how they are packed, and which of them stand for no data."""

import math
from dataclasses import dataclass

import numpy as np
import rasterio

from dwellgrid.read.netcdf import as_written, numbers_in

_LARGEST = 1e36  # NetCDF's default fill is 9.97e36.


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
        return _by_cf(plain, dataset.tags(number)) if dataset.driver == "netCDF" else plain

    @property
    def packed(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def missing(self, stored: np.ndarray) -> np.ndarray:
        """Where the file itself says that there is no data."""
        missing = ~(np.abs(stored) <= _LARGEST) if stored.dtype.kind == "f" else np.zeros(stored.shape, bool)
        low, high = self.valid_range
        with np.errstate(over="ignore"):
            for code in self.codes:
                missing |= stored == code
            if math.isfinite(low) or math.isfinite(high):
                missing |= (stored < low) | (stored > high)
        return missing

    def values(self, stored: np.ndarray, unknown: np.ndarray, precision: type[np.floating]) -> np.ndarray:
        with np.errstate(over="ignore"):
            unpacked = stored.astype(np.float64) * self.scale + self.offset if self.packed else stored
            values = unpacked.astype(precision, order="C")
        values[unknown] = np.nan
        return values


def _by_cf(plain: Encoding, attributes: dict[str, str]) -> Encoding:
    """Follow CF 2.5.1 and 8.1. GDAL gives only one code, and leaves some unsigned numbers signed."""
    dtype = np.dtype(plain.dtype)
    unsigned = attributes.get("_Unsigned", "").lower() == "true" and dtype.kind != "f"

    def as_stored(numbers: list[float]) -> list[float]:
        return [number + 256**dtype.itemsize if unsigned and number < 0 else number for number in numbers]

    def attribute(name: str) -> list[float]:
        return as_stored(numbers_in(attributes.get(name, "")))

    scale = as_written(plain.scale)
    offset = as_written(plain.offset)
    limits = attribute("valid_range")
    if len(limits) != 2:
        limits = [*(attribute("valid_min") or [-math.inf])[:1], *(attribute("valid_max") or [math.inf])[:1]]
    # Some producers give the range after unpacking, which shows in fractions that no stored number has.
    if dtype.kind != "f" and scale and any(math.isfinite(limit) and limit % 1 for limit in limits):
        limits = sorted(round((limit - offset) / scale, 6) for limit in limits)
    codes = (*as_stored(list(plain.codes)), *attribute("missing_value"))
    stored_type = f"uint{8 * dtype.itemsize}" if unsigned else plain.dtype
    return Encoding(stored_type, scale, offset, codes, (limits[0], limits[1]))
