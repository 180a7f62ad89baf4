"""Counts regressed on zone sums, with coefficients that are global (`linear`) or local (`gwr` and `mgwr`)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, RecipeError, listed, suggestion
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.surfaces import Surfaces
from dwellgrid.models.terms import Terms, choose_terms
from dwellgrid.regression import hat
from dwellgrid.regression.design import Design
from dwellgrid.regression.diagnostics import adjusted_r2, r2
from dwellgrid.regression.estimator import LocalRegression
from dwellgrid.regression.gwr import GWR
from dwellgrid.regression.mgwr import MGWR
from dwellgrid.regression.search import aicc

ESTIMATORS: dict[str, type[LocalRegression]] = {"gwr": GWR, "mgwr": MGWR}
_LOCAL_PARAMS = ("bandwidth", "kernel", "fixed", "criterion", "inference")
# Clipped at zero, a coefficient that turns negative would empty part of a zone and crowd its people into the rest.
_FLOOR = 0.1


@dataclass(frozen=True)
class Linear(Model):
    """A cell's weight is its terms times one set of coefficients, or zero if that is negative."""

    params: Mapping[str, Any]
    terms: Terms
    design: Design
    notes: tuple[str, ...]

    def weights(self, cells: Cells) -> np.ndarray:
        return self._global_weights(self.terms.in_cells(cells))

    def _global_weights(self, values: np.ndarray) -> np.ndarray:
        return np.maximum((self.design.global_coefficients[:, None] * values).sum(axis=0), 0)

    def describe(self) -> dict[str, Any]:
        design = self.design
        (zones, terms), rss = (
            design.X.shape,
            ((design.y - design.X @ design.global_coefficients) ** 2).sum(),
        )
        fit = float(r2(rss, design.y.var() * zones))
        return {
            "method": "linear",
            "params": dict(self.params),
            "r2": fit,
            "adjusted_r2": adjusted_r2(fit, terms, zones),
            "aicc": float(aicc(rss, terms, zones)),
            "effective_parameters": terms,
            "terms": [
                {"name": name, "coefficient": float(coefficient)}
                for name, coefficient in zip(design.names, design.global_coefficients, strict=True)
            ],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Local(Linear):
    """Coefficients vary smoothly from cell to cell. A weight keeps at least a tenth of the global fit's."""

    method: str
    estimator: LocalRegression
    surfaces: Surfaces
    inference: bool

    def weights(self, cells: Cells) -> np.ndarray:
        values = self.terms.in_cells(cells)
        return np.maximum(
            (self.coefficients(cells) * values).sum(axis=0), _FLOOR * self._global_weights(values)
        )

    def coefficient_names(self) -> tuple[str, ...]:
        return tuple(self.design.names)

    def coefficients(self, cells: Cells) -> np.ndarray:
        return self.surfaces.at(cells)

    def describe(self) -> dict[str, Any]:
        """Each term's `coefficient` stays the global one; `min`, `median` and `max` are of the zones' local ones."""
        fit, statistics = self.estimator, ("adjusted_r2", "aicc", "effective_parameters")
        found: dict[str, Any] = super().describe() | {"method": self.method, "r2": fit.r2_}
        found |= {name: getattr(fit, f"{name}_") if self.inference else None for name in statistics}
        found["bandwidth_unit"] = "km" if fit.fixed else "zones"
        shares = (
            fit.significant().mean(axis=0).tolist() if self.inference else [None] * len(fit.names_)
        )
        spreads = np.percentile(fit.coefficients_, [0, 50, 100], axis=0).T.tolist()
        for term, bandwidth, spread, share in zip(
            found["terms"], fit.bandwidths_, spreads, shares, strict=True
        ):
            term |= dict(zip(("min", "median", "max"), spread, strict=True))
            term |= {"bandwidth": bandwidth.item(), "significant": share}
        return found


def fit_linear(method: str, sample: Sample, settings: Settings) -> Linear:
    params = _checked(method, settings.params)
    sample = sample.subset(sample.area_km2 > 0)
    terms, notes = choose_terms(sample, params.pop("screen", True))
    design = Design(terms.in_zones(sample), sample.count, terms.names.tolist())
    if method == "linear":
        return Linear(settings.params, terms, design, tuple(notes))
    inference = params.pop("inference", method == "gwr" or hat.affordable(design.X))
    if inference and method == "mgwr":
        hat.require_within_limit(design.X)
    if "bandwidth" in params:
        given = _by_name(params["bandwidth"], Terms.of(sample).names.tolist())
        widest = (
            np.inf if params.get("fixed") else len(sample)
        )  # A fit on part of the zones has fewer neighbours.
        params["bandwidth"] = [min(given[name], widest) for name in design.names]
    try:
        estimator = ESTIMATORS[method](**params, intercept=False, workers=settings.workers)
        estimator.fit(design.X, design.y, sample.centre_km)
    except (InputError, RecipeError) as error:
        raise RecipeError(f"[model] {method}: {error}") from None
    surfaces = Surfaces.of(estimator.coefficients_at, sample)
    return Local(
        settings.params, terms, design, tuple(notes), method, estimator, surfaces, inference
    )


def _by_name(bandwidth: Any, names: list[str]) -> Mapping[str, float]:
    table = bandwidth if isinstance(bandwidth, Mapping) else dict.fromkeys(names, bandwidth)
    if set(table) != set(names) or not all(type(value) in (int, float) for value in table.values()):
        raise RecipeError(
            f"[model.params] `bandwidth` must be a number, or a table of one each for {listed(names, 30)}."
        )
    return table


def _checked(method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    known = ("screen", *(() if method == "linear" else _LOCAL_PARAMS))
    for name, value in params.items():
        if name not in known:
            raise RecipeError(
                f"[model.params]: {method} takes no {name!r}. {suggestion(name, known)}"
            )
        if name in ("screen", "inference") and not isinstance(value, bool):
            raise RecipeError(f"[model.params] `{name}` is {value!r}. Give true or false.")
    return dict(params)
