"""Tell a code for no data that a file does not declare from a measurement that happens to have its value."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from dwellgrid.grid import Tile

# No measurement takes these. Whole numbers may be packed to fill their type's range, so there they count only in a file
# that declares no nodata.
_CERTAIN_UNSIGNED = {"uint16": [65535], "uint32": [4294967295]}
_CERTAIN_SIGNED = [-9999, -32767, -32768, -99999, -2147483648]

# The usual codes, which count only where they stand apart. They outlive a change of type, so each is looked for in
# every type. The few numbers below a limit are flags for water, cloud and so on, as in MODIS.
_LIMITS = [
    sign * (2**bits - below)
    for sign in (1, -1)
    for bits in (15, 16, 31, 32, 63, 64)
    for below in range(8)
]
# Runs such as 999, 9999.99 and 9.99e8. Float32 would round more than seven nines up to an everyday 1,000 or 10,000.
_RUNS_OF_NINES = [
    float(f"0.{'9' * nines}e{digits}")
    for nines in range(3, 10)
    for digits in range(3, 36)
    if digits == nines or digits < nines <= 7 or digits >= 9
]
_POWERS_OF_TEN = [float(f"1e{power}") for power in range(9, 36)]
_DECIMAL = [sign * code for sign in (1, -1) for code in (*_RUNS_OF_NINES, *_POWERS_OF_TEN)]
_SUSPECTS = [*_LIMITS, *_DECIMAL, 255, 256, -128, -99, -99.9, -99.99, -8888, -9998]
# These are everyday numbers in any wider type.
_BYTE_SUSPECTS = {"uint8": [251, 252, 253, 254], "int8": [127, -127]}
_GREYS = [127, 128]  # A mask of 0 and 255 may have a third tone.
_LONGEST_CLASS = 1e15  # No classification has codes of so many digits.

_SMALL = 1000  # A lone pixel may well hold a code below this by chance, and a mask may be drawn with one.
_CLOSE = 0.05  # Values within this share of a code run up to it.
_NEAREST = 10  # The distinct values next to a code, whose spacing shows whether the gap up to it is out of line.
_GAP = 2  # Values that were cut off at the code leave a gap of over twice that spread once in 20,000 rasters.
_HEAP = 20  # Even a very long tail that is cut off heaps up fewer pixels than this for each in its upper half.

MOST_SAMPLED = 2048**2
_PATCHES = 8  # Along each side of a window that is too large to be read whole.
_PATCH = 256


def certain_codes(dtype: np.dtype, declares_nodata: bool) -> list[int]:
    if dtype.kind != "f" and declares_nodata:
        return []
    return _CERTAIN_UNSIGNED.get(dtype.name, []) if dtype.kind == "u" else _CERTAIN_SIGNED


@cache
def suspect_codes(dtype: np.dtype) -> np.ndarray:
    """The usual codes that a type can hold, as it holds them."""
    codes = [*_SUSPECTS, *_BYTE_SUSPECTS.get(dtype.name, [])]
    if dtype.kind == "f":
        return np.unique(np.array(codes, np.float64).astype(dtype))
    limits = np.iinfo(dtype)
    return np.unique(
        np.array(
            [int(code) for code in codes if not code % 1 and limits.min <= code <= limits.max],
            dtype,
        )
    )


def is_suspect(values: np.ndarray) -> np.ndarray:
    """Mark the usual codes. Only the values of a code's size are looked up, which most are not."""
    codes = suspect_codes(values.dtype)
    marked = values >= codes[codes > 0][0]
    if codes[0] < 0:
        marked |= values <= codes[codes < 0][-1]
    large = values[marked]
    marked[marked] = codes.take(np.searchsorted(codes, large), mode="clip") == large
    return marked


def may_be_class(code: float, dtype: np.dtype) -> bool:
    """Whether a usual code may as well name a class, as 253 and 999 may, however far from the other classes it is."""
    return 0 < code < _LONGEST_CLASS and not _is_limit(code, dtype) and code not in _LIMITS


def _is_limit(code: float, dtype: np.dtype) -> bool:
    return dtype.kind != "f" and code in (np.iinfo(dtype).min, np.iinfo(dtype).max)


def outermost_codes(values: np.ndarray) -> list[float]:
    """The usual codes that lie beyond all the other known values. In most windows there is none.

    >>> outermost_codes(np.array([-999, 3, 255, 400, 9999]))
    [-999, 9999]
    """
    codes = suspect_codes(values.dtype)
    if not values.size or (
        values.max() not in codes[codes > 0] and values.min() not in codes[codes < 0]
    ):
        return []
    is_code = is_suspect(values)
    ordinary = values[~is_code]
    present = np.unique(values[is_code])
    return present[
        (present > ordinary.max(initial=0)) | (present < ordinary.min(initial=0))
    ].tolist()


@dataclass(frozen=True)
class CodeEvidence:
    """What some known pixels say of one code. Ordinary values are those that are no usual code."""

    count: int = 0
    upper_count: int = (
        0  # The pixels with ordinary values that are over half way from zero to the code.
    )
    nearest: tuple[float, ...] = ()  # The greatest distinct magnitudes among those, rising.
    varied: bool = False  # Whether any ordinary value is neither zero nor a mask's grey.

    @classmethod
    def of(cls, values: np.ndarray, code: float) -> "CodeEvidence":
        ordinary = values[~is_suspect(values)]
        upper = ordinary[ordinary > code / 2] if code > 0 else ordinary[ordinary < code / 2]
        nearest = np.unique(np.abs(upper.astype(np.float64)))[-_NEAREST:]
        count = int(np.count_nonzero(values == code))
        varied = not np.isin(ordinary, [0, *_GREYS]).all()
        return cls(count, upper.size, tuple(nearest.tolist()), varied)

    @classmethod
    def joined(cls, parts: Iterable["CodeEvidence"]) -> "CodeEvidence":
        parts = list(parts)
        nearest = sorted({value for part in parts for value in part.nearest})
        return cls(
            count=sum(part.count for part in parts),
            upper_count=sum(part.upper_count for part in parts),
            nearest=tuple(nearest[-_NEAREST:]),
            varied=any(part.varied for part in parts),
        )

    def may_be_mask(self, code: float) -> bool:
        """Whether there is nothing but zeros and a small code, as in a mask of 0 and 255."""
        return 0 < code < _SMALL and not self.varied

    def stands_apart(self, code: float, dtype: np.dtype) -> bool:
        if self.may_be_mask(code) or (
            self.count < 2 and abs(code) < _SMALL and not _is_limit(code, dtype)
        ):
            return False
        if not self.nearest:
            return True
        gap = abs(code) - self.nearest[-1]
        if gap <= _CLOSE * abs(code):
            return False
        ends_abruptly = len(self.nearest) == _NEAREST and gap > _GAP * (
            self.nearest[-1] - self.nearest[0]
        )
        return ends_abruptly or self.count > _HEAP * self.upper_count


def sample_of(window: Tile, most_pixels: int = MOST_SAMPLED) -> list[Tile]:
    """The window itself, or fixed patches across it if it is large."""
    if window.size <= most_pixels:
        return [window]
    patches = int(np.clip(most_pixels**0.5 // _PATCH, 1, _PATCHES))
    steps = (np.arange(patches) + 0.5) / patches
    rows = (window.row + steps * window.height).astype(int).tolist()
    cols = (window.col + steps * window.width).astype(int).tolist()
    return [Tile(row, col, 0, 0).padded(_PATCH // 2) & window for row in rows for col in cols]
