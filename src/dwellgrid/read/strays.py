"""Find strays: codes for no data that have no usual form, and so need far stronger evidence than a 255 does."""

from collections import Counter

import numpy as np

from dwellgrid.read.nodata import is_suspect, suspect_codes

_FAR = 1000  # Even the largest town of a desert does not lead the next by this factor.
_REPEATS = 20  # A stray of any size marks ground, where a freak measurement has a pixel or a few.
_VARIED = 10  # With fewer distinct values than this, a raster may be a table of weights, in which any gap is meant.
_KEPT = 128  # The distinct values that are tallied at each end: all of a byte's flags, and the values below them.
_PERCENT = 100
_FIRST_FLAG = 200  # Bytes of percentages mark water, cloud and the like from here up, as in MODIS and Copernicus.
_FILLS = (253, 254, 255)


def may_hold_strays(values: np.ndarray) -> bool:
    """A quick test, which every window with a stray that is no usual code passes, and few others do."""
    if values.dtype == np.uint8:
        high = values[(values > _PERCENT) & (values < suspect_codes(values.dtype)[0])]
        return bool(high.size and high.min() >= _FIRST_FLAG)
    return _far_value(values) is not None


def tally(values: np.ndarray) -> Counter[float]:
    """Count the pixels of the least and the greatest values."""
    distinct, counts = np.unique(values, return_counts=True)
    ends = np.ones(distinct.size, bool)
    ends[_KEPT:-_KEPT] = False
    return Counter(dict(zip(distinct[ends].tolist(), counts[ends].tolist(), strict=True)))


def strays_in(counts: Counter[float], dtype: np.dtype) -> tuple[float, ...]:
    if len(counts) <= _VARIED:
        return ()
    if dtype == np.uint8:
        return _flags(counts)
    far = _far_value(np.array(list(counts), dtype))
    if far is None or counts[far] < _REPEATS:
        return ()
    return (far,) if any(0 < abs(value) < abs(far) for value in counts) else ()


def _flags(counts: Counter[float]) -> tuple[float, ...]:
    """The flags above a byte's percentages. Those run right up to 100, or else a usual fill is among the flags."""
    flags = sorted(value for value in counts if value > _PERCENT)
    if not flags or flags[0] < _FIRST_FLAG or len(counts) - len(flags) < _VARIED:
        return ()
    runs_to_the_end = all(_PERCENT - below in counts for below in range(_VARIED))
    has_fill = any(counts[fill] >= _REPEATS for fill in _FILLS)
    return tuple(flags) if runs_to_the_end or has_fill else ()


def _far_value(values: np.ndarray) -> float | None:
    """The value of the greatest size, the usual codes aside, if it dwarfs every lesser one."""
    ends = np.array([values.min(), values.max()])
    if is_suspect(ends).any():
        ordinary = values[~is_suspect(values)]
        ends = np.array([ordinary.min(initial=0), ordinary.max(initial=0)])
    far: float = max(ends.tolist(), key=abs)
    size = abs(far)
    if size < _FAR:
        return None
    if ((values > size / _FAR) & (values < size)).any() or (
        (values < -size / _FAR) & (values > -size)
    ).any():
        return None
    return far
