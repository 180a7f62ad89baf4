"""Geographically and temporally weighted regression: GWR with time as one more coordinate."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwellgrid.errors import InputError, RecipeError
from dwellgrid.regression.design import coordinates, numbers
from dwellgrid.regression.gwr import GWR

RATIOS = (0.01, 0.1, 0.3, 1.0, 3.0)
"""The spreads in time that are tried, as multiples of the spread in space."""


class GTWR:
    """GWR on the distance ``sqrt(dx^2 + dy^2 + (time_scale * dt)^2)``.

    :param time_scale: The distance that one unit of time is worth. By default the best of a few by AICc.
    :param settings: Those of :class:`GWR`. Coordinates are Cartesian: for the globe, give geocentric x, y and z.

    After ``fit``, ``time_scale_`` is the scale in use and ``gwr_`` the fit, with all its statistics.
    """

    def __init__(self, time_scale: float | None = None, **settings: Any) -> None:
        if time_scale is not None and not 0 <= time_scale < np.inf:
            raise RecipeError(
                f"time_scale is {time_scale}. Give the distance that one unit of time is worth."
            )
        self.time_scale, self.settings = time_scale, settings

    def fit(self, X: ArrayLike, y: ArrayLike, coords: ArrayLike, times: ArrayLike) -> Self:
        """Fit to covariates `X` and a response `y`, observed at `coords` and `times`."""
        points = _points(coords, times, 1.0)
        space, time = np.sqrt(points[:, :-1].var(axis=0).sum()), points[:, -1].std()
        if not time:
            raise InputError("All times are the same. Use GWR.")
        scales = (
            [ratio * (space or 1) / time for ratio in RATIOS]
            if self.time_scale is None
            else [self.time_scale]
        )
        fits = {
            float(scale): GWR(**self.settings).fit(X, y, _points(coords, times, scale))
            for scale in scales
        }
        self.time_scale_, self.gwr_ = min(fits.items(), key=lambda fit: fit[1].aicc_)
        return self

    def predict(self, X: ArrayLike, coords: ArrayLike, times: ArrayLike) -> NDArray[np.float64]:
        """The response at any places and times."""
        return self.gwr_.predict(X, _points(coords, times, self.time_scale_))


def _points(coords: ArrayLike, times: ArrayLike, scale: float) -> NDArray[np.float64]:
    places = coordinates(coords, spherical=False)
    return np.column_stack([places, numbers(times, "times", len(places)) * scale])
