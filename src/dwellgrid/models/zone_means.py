"""What the published learners share: they are fitted to zone means, then applied to cells.

A learner's own `predict` would take minutes or hours on a country, so each method also gives a
predictor: a faster equal of it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dwellgrid.errors import RecipeError, suggestion
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec

Predictor = Callable[[np.ndarray], np.ndarray]
"""It turns a table of (rows, covariates) into each row's log density."""

# The published scaling (docs/methods/annual-series.md). Outliers would sway the maximum.
_SCALE_PERCENTILE = 95
# About 500 million people a km2. No real density comes near it, and a wild one stays finite.
_MOST_LOG_DENSITY = 20


@dataclass(frozen=True)
class Scaling:
    """A signed log, over its 95th percentile among the zones.

    Attributes
    ----------
    columns : list of int
        The sample's columns that are learned from, and known in some zone.
    divisor : numpy.ndarray
        What each one's signed log is divided by.
    median : numpy.ndarray
        Each one's scaled median among the zones, which an unknown value takes.
    """

    columns: list[int]
    divisor: np.ndarray
    median: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Scaling":
        """Find the scaling that suits some zones.

        Parameters
        ----------
        sample : Sample
            The zones, whose means are read.

        Returns
        -------
        Scaling
            One that brings most of those means between -1 and 1.
        """
        means = sample.means
        columns = [index for index in sample.learnable() if not np.isnan(means[:, index]).all()]
        logs = _signed_log(means[:, columns])
        high = np.nanpercentile(np.abs(logs), _SCALE_PERCENTILE, axis=0) if columns else np.empty(0)
        divisor = np.where(high > 0, high, 1)
        return cls(columns, divisor, np.nanmedian(logs, axis=0) / divisor)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Turn (columns, rows) values into the learner's table of (rows, covariates)."""
        divisor = self.divisor.astype(np.float32)[:, None]
        scaled = _signed_log(values[self.columns].astype(np.float32)) / divisor
        np.copyto(scaled, self.median[:, None], where=~np.isfinite(scaled))
        return scaled.T


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


@dataclass(frozen=True)
class ZoneMeans(Model):
    """A learner of the zones' log density from their mean covariates.

    Attributes
    ----------
    method : str
        The name of its method.
    params : mapping
        The learner's settings, with the method's defaults.
    scaling : Scaling
        What turns values into the learner's table.
    learner : object
        The fitted regressor, which has scikit-learn's interface.
    predict : Predictor
        An equal of ``learner.predict``.
    """

    method: str
    params: Mapping[str, Any]
    scaling: Scaling
    learner: Any
    predict: Predictor

    @classmethod
    def of(cls, learner: Any, spec: MethodSpec, sample: Sample, settings: Settings) -> Self:
        """Fit a learner to the zones that have some habitable area.

        Parameters
        ----------
        learner : object
            An unfitted regressor with scikit-learn's interface. It is fitted in place.
        spec : MethodSpec
            The method's name and defaults.
        sample : Sample
            The zones to learn from.
        settings : Settings
            Its `params` override the defaults.

        Returns
        -------
        ZoneMeans
            The fitted model.
        """
        sample = sample.subset(sample.area_km2 > 0)
        scaling = Scaling.of(sample)
        table = scaling(sample.means.T)
        params = {**spec.defaults, **settings.params}
        known = learner.get_params()
        for name in params.keys() - known.keys():
            hint = suggestion(name, known)
            raise RecipeError(f"[model.params]: {spec.name} takes no {name!r}. {hint}")
        try:
            learner.set_params(**params).fit(table, sample.log_density)
        except (ValueError, TypeError) as error:
            raise RecipeError(f"[model.params]: {str(error).splitlines()[0]}") from None
        return cls(spec.name, params, scaling, learner, cls._predictor(learner, table))

    @staticmethod
    def _predictor(learner: Any, table: np.ndarray) -> Predictor:
        """The fastest way to predict as a learner does. `table` is what it was fitted to."""
        return learner.predict

    def weights(self, cells: Cells) -> np.ndarray:
        """Weigh each cell by its area times the density of a zone with such means.

        Parameters
        ----------
        cells : Cells
            Any habitable cells.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        log_density = self.predict(self.scaling(cells.values))
        return np.expm1(log_density.clip(0, _MOST_LOG_DENSITY)) * cells.area_km2

    def zone_log_density(self, sample: Sample) -> np.ndarray:
        """Predict whole zones from their means, as the papers do.

        Parameters
        ----------
        sample : Sample
            The zones to predict.

        Returns
        -------
        numpy.ndarray
            Each zone's ``log(1 + people per km2)``.
        """
        return self.learner.predict(self.scaling(sample.means.T))

    def describe(self) -> dict[str, Any]:
        """Give the method's name and the learner's settings."""
        return {"method": self.method, "params": dict(self.params)}
