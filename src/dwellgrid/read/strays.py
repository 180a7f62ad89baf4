"""Find strays: codes for no data that have no usual form.

They need far stronger evidence than a 255 does.
"""

from collections import Counter

import numpy as np

from dwellgrid.read.nodata import is_suspect, suspect_codes

# Even the largest town of a desert does not lead the next by this factor.
_FAR = 1000
# A stray of any size marks ground, where a freak measurement has a pixel or a few.
_REPEATS = 20
# With fewer distinct values, a raster may be a table of weights, in which any gap is meant.
_VARIED = 10
# The distinct values that are tallied at each end: all of a byte's flags, and the values below.
_KEPT = 128
_PERCENT = 100
# Bytes of percentages mark water, cloud and the like from here up, as in MODIS and Copernicus.
_FIRST_FLAG = 200
_FILLS = (253, 254, 255)


def may_hold_strays(values: np.ndarray) -> bool:
    """Test quickly whether a window is worth a search for strays.

    Parameters
    ----------
    values : numpy.ndarray
        The stored numbers of its known pixels. There must be some.

    Returns
    -------
    bool
        True for every window with a stray that is no usual code, and for few others.
    """
    if values.dtype == np.uint8:
        first_usual_code = suspect_codes(values.dtype)[0]
        high = values[(values > _PERCENT) & (values < first_usual_code)]
        return bool(high.size and high.min() >= _FIRST_FLAG)
    return _far_value(values) is not None


def tally(values: np.ndarray) -> Counter[float]:
    """Count the pixels of the least and the greatest values.

    Parameters
    ----------
    values : numpy.ndarray
        The stored numbers of known pixels.

    Returns
    -------
    collections.Counter
        The pixels of each of the 128 distinct values at either end.
    """
    distinct, counts = np.unique(values, return_counts=True)
    at_ends = np.ones(distinct.size, bool)
    at_ends[_KEPT:-_KEPT] = False
    return Counter(dict(zip(distinct[at_ends].tolist(), counts[at_ends].tolist(), strict=True)))


def strays_in(counts: Counter[float], dtype: np.dtype) -> tuple[float, ...]:
    """Pick out the strays among a raster's values.

    Parameters
    ----------
    counts : collections.Counter
        The `tally` of its pixels.
    dtype : numpy.dtype
        The type of the stored numbers.

    Returns
    -------
    tuple of float
        The flags above a byte's percentages, or one repeated value that dwarfs the rest, or none.

    Examples
    --------
    >>> values = np.array([*range(20), *[123456] * 50])
    >>> strays_in(tally(values), values.dtype)
    (123456,)
    """
    if len(counts) <= _VARIED:
        return ()
    if dtype == np.uint8:
        return _flags(counts)
    far = _far_value(np.array(list(counts), dtype))
    if far is None or counts[far] < _REPEATS:
        return ()
    has_lesser_values = any(0 < abs(value) < abs(far) for value in counts)
    return (far,) if has_lesser_values else ()


def _flags(counts: Counter[float]) -> tuple[float, ...]:
    """Find the flags above a byte's percentages.

    The percentages run right up to 100, or else a usual fill is among the flags.
    """
    flags = sorted(value for value in counts if value > _PERCENT)
    if not flags or flags[0] < _FIRST_FLAG or len(counts) - len(flags) < _VARIED:
        return ()
    runs_to_the_end = all(_PERCENT - below in counts for below in range(_VARIED))
    has_fill = any(counts[fill] >= _REPEATS for fill in _FILLS)
    return tuple(flags) if runs_to_the_end or has_fill else ()


def _far_value(values: np.ndarray) -> float | None:
    """Give the value of the greatest size, the usual codes aside, if it dwarfs every lesser one."""
    ends = np.array([values.min(), values.max()])
    if is_suspect(ends).any():
        ordinary = values[~is_suspect(values)]
        ends = np.array([ordinary.min(initial=0), ordinary.max(initial=0)])
    far: float = max(ends.tolist(), key=abs)
    size = abs(far)
    if size < _FAR:
        return None
    dwarfed_size = size / _FAR
    if ((values > dwarfed_size) & (values < size)).any():
        return None
    if ((values < -dwarfed_size) & (values > -size)).any():
        return None
    return far
