"""The papers' measures of agreement between counted and mapped people. One that is undefined is None."""

import numpy as np

Metrics = dict[str, float | None]


def metrics(counted: np.ndarray, mapped: np.ndarray) -> Metrics:
    """Compare two values by zone: counts, densities or shares.

    `r2` is the square of Pearson's `r`, so it forgives a wrong scale. `ce` does not: it is 1 - SSE / sum((y - mean)^2).
    `re` is 1 - SSE / sum(y^2), and `slope` is that of the least-squares line of mapped on counted.

    >>> found = metrics(np.array([100.0, 200, 300]), np.array([110.0, 220, 330]))
    >>> [round(found[name], 3) for name in ("relative_mae", "r2", "slope", "ce")]
    [0.1, 1.0, 1.1, 0.93]
    """
    zones, error = len(counted), mapped - counted
    mean, high = (counted.mean(), np.percentile(counted, 95)) if zones else (0.0, 0.0)
    squares, rmse = error @ error, np.sqrt(error @ error / max(zones, 1))
    y, p = _centred(counted), _centred(mapped)
    r = _ratio(y @ p, np.sqrt((y @ y) * (p @ p)))
    return {
        "zones": zones,
        "relative_mae": _ratio(np.abs(error).sum(), counted.sum()),
        "mae": _ratio(np.abs(error).sum(), zones),
        "rmse": float(rmse) if zones else None,
        "relative_rmse": _ratio(rmse, mean),
        "rmse_over_p95": _ratio(rmse, high),
        "r": r,
        "r2": None if r is None else r**2,
        "slope": _ratio(y @ p, y @ y),
        "re": _ratio(counted @ counted - squares, counted @ counted),
        "ce": _ratio(y @ y - squares, y @ y),
        "within_50": _ratio((np.abs(error) <= 0.5 * counted).sum(), zones),
    }


def on_counts_and_density(
    counted: np.ndarray, mapped: np.ndarray, area_km2: np.ndarray
) -> dict[str, Metrics]:
    land = area_km2 > 0
    density = metrics(counted[land] / area_km2[land], mapped[land] / area_km2[land])
    return {"counts": metrics(counted, mapped), "density": density}


def _centred(values: np.ndarray) -> np.ndarray:
    """Values that differ only by rounding do not vary."""
    return (
        values - values.mean()
        if len(values) and np.ptp(values) > 1e-6 * np.abs(values).max()
        else 0 * values
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None
