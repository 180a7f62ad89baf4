"""The published learners: fitted to the log density and mean covariates of zones, then applied to cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellgrid.errors import RecipeError, suggestion
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.predictors import Predictor, predictor
from dwellgrid.models.sample import Cells, Sample

DEFAULTS: dict[str, dict[str, Any]] = {
    "forest": {"n_estimators": 500, "max_features": 1 / 3},
    "xgboost": {"n_estimators": 120, "learning_rate": 0.05, "max_depth": 5, "subsample": 0.7},
    "svr": {"C": 10.0, "epsilon": 0.1},
}


@dataclass(frozen=True)
class Scaling:
    """A signed log, over its 95th percentile among the zones; unknown values take the zones' median."""

    columns: list[int]
    divisor: np.ndarray
    median: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Scaling":
        means = sample.means
        columns = [
            k
            for k, column in enumerate(sample.columns)
            if column.learn and not np.isnan(means[:, k]).all()
        ]
        logs = _signed_log(means[:, columns])
        divisor = np.nanpercentile(np.abs(logs), 95, axis=0) if columns else np.empty(0)
        divisor = np.where(divisor > 0, divisor, 1)
        return cls(columns, divisor, np.nanmedian(logs, axis=0) / divisor)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Turn (columns, n) values into the learner's (n, covariates) table."""
        scaled = (
            _signed_log(values[self.columns].astype(np.float32))
            / self.divisor.astype(np.float32)[:, None]
        )
        np.copyto(scaled, self.median[:, None], where=~np.isfinite(scaled))
        return scaled.T


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


@dataclass(frozen=True)
class ZoneMeans(Model):
    method: str
    params: Mapping[str, Any]
    scaling: Scaling
    learner: Any
    predict: Predictor

    def weights(self, cells: Cells) -> np.ndarray:
        return np.expm1(self.predict(self.scaling(cells.values)).clip(0, 20)) * cells.area_km2

    def describe(self) -> dict[str, Any]:
        return {"method": self.method, "params": dict(self.params)}


def fit_zone_means(method: str, sample: Sample, settings: Settings) -> ZoneMeans:
    sample = sample.subset(sample.area_km2 > 0)
    scaling, params = Scaling.of(sample), DEFAULTS[method] | dict(settings.params)
    learner, table = _learner(method, settings.seed), scaling(sample.means.T)
    for name in params.keys() - learner.get_params().keys():
        raise RecipeError(
            f"[model.params]: {method} takes no {name!r}. {suggestion(name, learner.get_params())}"
        )
    try:
        learner.set_params(**params).fit(table, np.log1p(sample.count / sample.area_km2))
    except (ValueError, TypeError) as error:
        raise RecipeError(f"[model.params]: {str(error).splitlines()[0]}") from None
    return ZoneMeans(method, params, scaling, learner, predictor(method, learner, table))


def _learner(method: str, seed: int) -> Any:
    if method == "xgboost":
        from xgboost import XGBRegressor

        return XGBRegressor(random_state=seed, n_jobs=1)
    if method == "forest":
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(random_state=seed)
    from sklearn.svm import SVR

    return SVR()
