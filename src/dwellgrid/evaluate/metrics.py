"""The papers' measures of agreement between counted and mapped people."""

from typing import NamedTuple

import numpy as np

from dwellgrid.summary.errors import MeasuresRecord

# The papers scale an RMSE by this percentile of the counts, which a few huge zones cannot move.
_HIGH_PERCENTILE = 95
# Values whose range is under this share of their size differ only by float32's rounding.
_ROUNDING = 1e-6


class Agreement(NamedTuple):
    """The measures of one map, taken in two ways.

    Attributes
    ----------
    counts : MeasuresRecord
        On people a zone.
    density : MeasuresRecord
        On people per km2.
    """

    counts: MeasuresRecord
    density: MeasuresRecord


def metrics(counted: np.ndarray, mapped: np.ndarray) -> MeasuresRecord:
    """Compare two values by zone: counts, densities or shares.

    With ``y`` counted and SSE the sum of squared errors, `ce` is ``1 - SSE / sum((y - mean)^2)``
    and `re` is ``1 - SSE / sum(y^2)``. `r2` is the square of Pearson's `r`, so unlike `ce` it
    forgives a wrong scale. `slope` is that of the least-squares line of mapped on counted.

    Parameters
    ----------
    counted, mapped : numpy.ndarray
        Each zone's true value, and the map's.

    Returns
    -------
    MeasuresRecord
        Every measure. One that is undefined is None.

    Examples
    --------
    >>> found = metrics(np.array([100.0, 200, 300]), np.array([110.0, 220, 330]))
    >>> [round(value, 3) for value in (found.relative_mae, found.r2, found.slope, found.ce)]
    [0.1, 1.0, 1.1, 0.93]
    """
    zones = len(counted)
    mean = counted.mean() if zones else 0.0
    high = np.percentile(counted, _HIGH_PERCENTILE) if zones else 0.0
    error = mapped - counted
    absolute_error = np.abs(error)
    squared_error = error @ error
    rmse = np.sqrt(squared_error / max(zones, 1))

    counted_deviation = _centred(counted)
    mapped_deviation = _centred(mapped)
    counted_spread = counted_deviation @ counted_deviation
    mapped_spread = mapped_deviation @ mapped_deviation
    shared_spread = counted_deviation @ mapped_deviation
    correlation = _ratio(shared_spread, np.sqrt(counted_spread * mapped_spread))
    counted_squares = counted @ counted
    return MeasuresRecord(
        zones=zones,
        relative_mae=_ratio(absolute_error.sum(), counted.sum()),
        mae=_ratio(absolute_error.sum(), zones),
        rmse=float(rmse) if zones else None,
        relative_rmse=_ratio(rmse, mean),
        rmse_over_p95=_ratio(rmse, high),
        r=correlation,
        r2=None if correlation is None else correlation**2,
        slope=_ratio(shared_spread, counted_spread),
        re=_ratio(counted_squares - squared_error, counted_squares),
        ce=_ratio(counted_spread - squared_error, counted_spread),
        within_50=_ratio((absolute_error <= 0.5 * counted).sum(), zones),
    )


def on_counts_and_density(
    counted: np.ndarray, mapped: np.ndarray, area_km2: np.ndarray
) -> Agreement:
    """Take the measures on people a zone, and on people per km2.

    Parameters
    ----------
    counted, mapped : numpy.ndarray
        Each zone's true people, and the map's.
    area_km2 : numpy.ndarray
        Each zone's area. A zone with none has no density, and is left out of those measures.

    Returns
    -------
    Agreement
        Both sets of measures.
    """
    has_area = area_km2 > 0
    counted_density = counted[has_area] / area_km2[has_area]
    mapped_density = mapped[has_area] / area_km2[has_area]
    return Agreement(metrics(counted, mapped), metrics(counted_density, mapped_density))


def _centred(values: np.ndarray) -> np.ndarray:
    """Take the mean off. Values that differ only by rounding do not vary."""
    if len(values) and np.ptp(values) > _ROUNDING * np.abs(values).max():
        return values - values.mean()
    return 0 * values


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None
