"""Tell a code for no data that a file does not declare from a measurement of the same value.

A *certain* code is one that no measurement takes. A *usual* or *suspect* code, such as 255, counts
only where it stands apart from the *ordinary* values, which are those that are no usual code.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from dwellgrid.grid import Tile

# No measurement takes these. Whole numbers may be packed to fill their type's range, so there they
# count only in a file that declares no nodata.
_CERTAIN_UNSIGNED = {"uint16": [65535], "uint32": [4294967295]}
_CERTAIN_SIGNED = [-9999, -32767, -32768, -99999, -2147483648]

# The limits of the types of integer, and the few numbers below each, which are flags for water,
# cloud and so on, as in MODIS.
_LIMIT_BITS = (15, 16, 31, 32, 63, 64)
_FLAGS_AT_A_LIMIT = 8
# The usual decimal codes have from 3 to 35 digits, and runs of up to 9 nines. Anything longer is
# too large to be data in any case.
_CODE_DIGITS = range(3, 36)
_RUN_LENGTHS = range(3, 10)
# Float32 would round more than seven nines up to an everyday 1,000 or 10,000.
_MOST_FLOAT32_NINES = 7
# From 1e9 up, a power of ten or a rounded run of nines is no everyday number.
_HUGE_POWER = 9


def _type_limits() -> Iterator[int]:
    for bits in _LIMIT_BITS:
        for below in range(_FLAGS_AT_A_LIMIT):
            yield 2**bits - below


def _decimal_codes() -> Iterator[float]:
    """Give huge powers of ten, and runs of nines such as 999, 9999.99 and 9.99e8."""
    for digits in _CODE_DIGITS:
        is_huge = digits >= _HUGE_POWER
        if is_huge:
            yield float(f"1e{digits}")
        for nines in _RUN_LENGTHS:
            if is_huge or digits == nines or digits < nines <= _MOST_FLOAT32_NINES:
                yield float(f"0.{'9' * nines}e{digits}")


# The usual codes outlive a change of type, so each is looked for in every type.
_LIMITS = [sign * code for sign in (1, -1) for code in _type_limits()]
_DECIMAL = [sign * code for sign in (1, -1) for code in _decimal_codes()]
_SUSPECTS = [*_LIMITS, *_DECIMAL, 255, 256, -128, -99, -99.9, -99.99, -8888, -9998]
# These are everyday numbers in any wider type.
_BYTE_SUSPECTS = {"uint8": [251, 252, 253, 254], "int8": [127, -127]}
# A mask of 0 and 255 may have a third tone.
_GREYS = [127, 128]
# No classification has codes of so many digits.
_LONGEST_CLASS = 1e15

# A lone pixel may well hold a code below this by chance, and a mask may be drawn with one.
_SMALL = 1000
# Values within this share of a code run up to it.
_CLOSE = 0.05
# The spacing of this many distinct values next to a code shows if the gap up to it is out of line.
_NEAREST = 10
# Values that were cut off at the code leave a gap of over twice that spread once in 20,000 rasters.
_GAP = 2
# Even a very long tail that is cut off heaps up fewer pixels than this for each in its upper half.
_HEAP = 20

# A larger window is judged from patches. These hold as many pixels: 8 by 8 patches, 256 on a side.
MOST_SAMPLED = 2048**2
_PATCHES_A_SIDE = 8
_PATCH_SIDE = 256


def certain_codes(dtype: np.dtype, *, declares_nodata: bool) -> list[int]:
    """List the codes that are no data wherever they are found.

    Parameters
    ----------
    dtype : numpy.dtype
        The type of the stored numbers.
    declares_nodata : bool
        Whether the file has a code of its own.

    Returns
    -------
    list of int
        The codes. Whole numbers with a declared code have none.
    """
    if dtype.kind != "f" and declares_nodata:
        return []
    return _CERTAIN_UNSIGNED.get(dtype.name, []) if dtype.kind == "u" else _CERTAIN_SIGNED


@cache
def suspect_codes(dtype: np.dtype) -> np.ndarray:
    """List the usual codes that a type can hold.

    Parameters
    ----------
    dtype : numpy.dtype
        The type of the stored numbers.

    Returns
    -------
    numpy.ndarray
        The codes as that type holds them, rising.

    Examples
    --------
    >>> suspect_codes(np.dtype("uint8")).tolist()
    [251, 252, 253, 254, 255]
    """
    codes = [*_SUSPECTS, *_BYTE_SUSPECTS.get(dtype.name, [])]
    if dtype.kind == "f":
        return np.unique(np.array(codes, np.float64).astype(dtype))
    limits = np.iinfo(dtype)
    whole = [int(code) for code in codes if code % 1 == 0 and limits.min <= code <= limits.max]
    return np.unique(np.array(whole, dtype))


def is_suspect(values: np.ndarray) -> np.ndarray:
    """Mark the usual codes.

    Parameters
    ----------
    values : numpy.ndarray
        Stored numbers.

    Returns
    -------
    numpy.ndarray of bool
        True for each that is a usual code.
    """
    codes = suspect_codes(values.dtype)
    # Only the values of a code's size are looked up, which most are not.
    marked = values >= codes[codes > 0][0]
    if codes[0] < 0:
        marked |= values <= codes[codes < 0][-1]
    large = values[marked]
    marked[marked] = codes.take(np.searchsorted(codes, large), mode="clip") == large
    return marked


def may_be_class(code: float, dtype: np.dtype) -> bool:
    """Say whether a usual code may as well name a class, however far it is from the others.

    Parameters
    ----------
    code : float
        A usual code.
    dtype : numpy.dtype
        The type of the stored numbers.

    Returns
    -------
    bool
        True for codes such as 253 and 999, and false for a type's limit or a negative code.
    """
    return 0 < code < _LONGEST_CLASS and not _is_limit(code, dtype) and code not in _LIMITS


def _is_limit(code: float, dtype: np.dtype) -> bool:
    return dtype.kind != "f" and code in (np.iinfo(dtype).min, np.iinfo(dtype).max)


def outermost_codes(values: np.ndarray) -> list[float]:
    """Find the usual codes that lie beyond all the ordinary values.

    Parameters
    ----------
    values : numpy.ndarray
        The stored numbers of known pixels.

    Returns
    -------
    list of float
        Those codes, rising. In most windows there is none.

    Examples
    --------
    >>> outermost_codes(np.array([-999, 3, 255, 400, 9999]))
    [-999, 9999]
    """
    if not values.size:
        return []
    codes = suspect_codes(values.dtype)
    if values.max() not in codes[codes > 0] and values.min() not in codes[codes < 0]:
        return []
    is_code = is_suspect(values)
    ordinary = values[~is_code]
    present = np.unique(values[is_code])
    is_beyond = (present > ordinary.max(initial=0)) | (present < ordinary.min(initial=0))
    return present[is_beyond].tolist()


@dataclass(frozen=True)
class CodeEvidence:
    """What some known pixels say of one usual code.

    Attributes
    ----------
    count : int
        The pixels that hold the code.
    upper_count : int
        The pixels with ordinary values that are over half way from zero to the code.
    nearest : tuple of float
        The greatest distinct magnitudes among those, rising.
    varied : bool
        Whether any ordinary value is neither zero nor a mask's grey.

    Examples
    --------
    >>> values = np.array([3, 8, 20, 255, 255], np.uint8)
    >>> CodeEvidence.of(values, 255).stands_apart(255, values.dtype)
    True
    """

    count: int = 0
    upper_count: int = 0
    nearest: tuple[float, ...] = ()
    varied: bool = False

    @classmethod
    def of(cls, values: np.ndarray, code: float) -> "CodeEvidence":
        """Gather the evidence of one window.

        Parameters
        ----------
        values : numpy.ndarray
            The stored numbers of its known pixels.
        code : float
            The usual code that is in question.

        Returns
        -------
        CodeEvidence
            What those pixels say of it.
        """
        ordinary = values[~is_suspect(values)]
        upper = ordinary[ordinary > code / 2] if code > 0 else ordinary[ordinary < code / 2]
        magnitudes = np.unique(np.abs(upper.astype(np.float64)))
        return cls(
            count=int(np.count_nonzero(values == code)),
            upper_count=upper.size,
            nearest=tuple(magnitudes[-_NEAREST:].tolist()),
            varied=not np.isin(ordinary, [0, *_GREYS]).all(),
        )

    @classmethod
    def joined(cls, parts: Iterable["CodeEvidence"]) -> "CodeEvidence":
        """Pool the evidence of several windows.

        Parameters
        ----------
        parts : iterable of CodeEvidence
            What each says of the same code.

        Returns
        -------
        CodeEvidence
            What they say together.
        """
        parts = list(parts)
        nearest = sorted({value for part in parts for value in part.nearest})
        return cls(
            count=sum(part.count for part in parts),
            upper_count=sum(part.upper_count for part in parts),
            nearest=tuple(nearest[-_NEAREST:]),
            varied=any(part.varied for part in parts),
        )

    def may_be_mask(self, code: float) -> bool:
        """Say whether the pixels may be a mask, like one of 0 and 255.

        Parameters
        ----------
        code : float
            The code that this evidence is of.

        Returns
        -------
        bool
            Whether there is nothing but zeros and a small code.
        """
        return 0 < code < _SMALL and not self.varied

    def stands_apart(self, code: float, dtype: np.dtype) -> bool:
        """Judge whether the code is no data.

        Parameters
        ----------
        code : float
            The code that this evidence is of.
        dtype : numpy.dtype
            The type of the stored numbers.

        Returns
        -------
        bool
            Whether the ordinary values end well short of it, or it has too many pixels to be
            their tail.
        """
        may_be_chance = self.count < 2 and abs(code) < _SMALL and not _is_limit(code, dtype)
        if self.may_be_mask(code) or may_be_chance:
            return False
        if not self.nearest:
            return True
        gap = abs(code) - self.nearest[-1]
        if gap <= _CLOSE * abs(code):
            return False
        spread = self.nearest[-1] - self.nearest[0]
        ends_abruptly = len(self.nearest) == _NEAREST and gap > _GAP * spread
        return ends_abruptly or self.count > _HEAP * self.upper_count


def sample_of(window: Tile, most_pixels: int = MOST_SAMPLED) -> list[Tile]:
    """Choose the parts of a window that stand for it.

    Parameters
    ----------
    window : Tile
        Pixels of a raster.
    most_pixels : int
        About the most that are to be read.

    Returns
    -------
    list of Tile
        The window itself, or fixed patches across it if it is larger than that.
    """
    if window.size <= most_pixels:
        return [window]
    patches = int(np.clip(most_pixels**0.5 // _PATCH_SIDE, 1, _PATCHES_A_SIDE))
    steps = (np.arange(patches) + 0.5) / patches
    rows = (window.row + steps * window.height).astype(int).tolist()
    cols = (window.col + steps * window.width).astype(int).tolist()
    centres = [Tile(row, col, 0, 0) for row in rows for col in cols]
    return [centre.padded(_PATCH_SIDE // 2) & window for centre in centres]
