"""What GWR and MGWR share: their settings, prediction, and the statistics of a fit."""

import os
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import ThreadpoolController

from dwellgrid.errors import InputError, RecipeError, listed, suggestion
from dwellgrid.regression import diagnostics
from dwellgrid.regression.design import Design, column_names, coordinates, numbers, with_intercept
from dwellgrid.regression.kernels import KERNELS
from dwellgrid.regression.neighbours import Neighbours, Places
from dwellgrid.regression.search import CRITERIA, aicc

_libraries = cache(ThreadpoolController)


def serial_blas() -> Any:
    """We thread over points. BLAS's own threads would fight ours, and change the last bits of results."""
    return _libraries().limit(limits=1, user_api="blas")


class Inference(NamedTuple):
    variances: np.ndarray  # Of each local coefficient, for noise of variance 1.
    parameters: np.ndarray  # The effective number, for each term.
    identified: np.ndarray


@dataclass(eq=False)
class LocalRegression(ABC):
    """A regression whose coefficients vary over space. Results end in an underscore, as in scikit-learn."""

    bandwidth: Any = None
    _: KW_ONLY
    kernel: str = "bisquare"
    fixed: bool = False
    criterion: str = "aicc"
    spherical: bool = False
    intercept: bool = True
    workers: int | None = None

    @abstractmethod
    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        """Fit with a bandwidth for each term, chosen here if there are none, and return them."""

    @abstractmethod
    def _coefficients(self, neighbours: Neighbours) -> np.ndarray:
        """The coefficients at the neighbours' targets."""

    @abstractmethod
    def _infer(self) -> Inference: ...

    def fit(self, X: Any, y: Any, coords: Any) -> Self:
        """Fit to covariates `X` (points, covariates) and a response `y` (points,) observed at `coords`."""
        for name in [name for name in vars(self) if name.startswith("_") or name.endswith("_")]:
            delattr(self, name)
        self._check_settings()
        points = coordinates(coords, self.spherical)
        self._design = design = Design.of(X, y, len(points), self.intercept)
        if not np.ptp(points, axis=0).any():
            raise InputError(
                "All coords are the same place, so nothing can vary over space. Fit a linear regression."
            )
        places, workers = Places.of(points, self.spherical), self.workers or os.cpu_count() or 1
        self._neighbours = Neighbours(
            places, places, self.kernel, self.fixed, self.spherical, workers
        )
        self._axes, self._columns = points.shape[1], column_names(X)
        with serial_blas():
            bandwidths = self._fit(self._given_bandwidths())
            self.bandwidths_ = bandwidths.astype(float if self.fixed else int)
            self.coefficients_ = self._coefficients(self._neighbours)
        self._neighbours.forget(keep=bandwidths)
        self.names_ = design.names
        self.fitted_ = (design.X * self.coefficients_).sum(axis=1)
        self.residuals_ = design.y - self.fitted_
        self.rss_ = float((self.residuals_**2).sum())
        self.r2_ = float(diagnostics.r2(self.rss_, design.y.var() * len(points)))
        return self

    def coefficients_at(self, coords: Any) -> np.ndarray:
        """The local coefficients (places, terms) at any places. They are continuous over space."""
        self._check_fitted()
        points = coordinates(coords, self.spherical)
        if points.shape[1] != self._axes:
            raise InputError(
                f"coords has {points.shape[1]} columns, and the model was fitted with {self._axes}."
            )
        if not len(points):
            return np.empty((0, len(self.names_)))
        neighbours = self._neighbours.at(points)
        if not self.fixed:
            neighbours.prepare(self.bandwidths_)
        with serial_blas():
            return self._coefficients(neighbours)

    def predict(self, X: Any, coords: Any) -> np.ndarray:
        """The response at any places, from their covariates."""
        coefficients = self.coefficients_at(coords)
        table, names = numbers(X, "X", len(coefficients)), column_names(X)
        expected = self.names_[self.intercept :]
        if table.shape[1] != len(expected) or (names and self._columns and names != expected):
            raise InputError(
                f"X must have the columns that were fitted, in their order: {listed(expected, 30)}."
            )
        return (with_intercept(table, self.intercept) * coefficients).sum(axis=1)

    @cached_property
    def _inference(self) -> Inference:
        self._check_fitted()
        with serial_blas():
            return self._infer()

    @property
    def identified_(self) -> np.ndarray:
        """False where a neighbourhood says nothing about a term, so that its coefficient is the global one."""
        return self._inference.identified

    @property
    def effective_parameters_(self) -> float:
        """The trace of the hat matrix."""
        return float(self._inference.parameters.sum())

    @property
    def aicc_(self) -> float:
        """Akaike's criterion, corrected for small samples."""
        parameters = self.effective_parameters_
        return float(aicc(self.rss_, parameters, len(self.fitted_)))

    @property
    def adjusted_r2_(self) -> float:
        return diagnostics.adjusted_r2(self.r2_, self._parameters_with_freedom(), len(self.fitted_))

    @property
    def standard_errors_(self) -> np.ndarray:
        parameters = self._parameters_with_freedom()
        return np.sqrt(self._inference.variances * self.rss_ / (len(self.fitted_) - parameters))

    @property
    def t_values_(self) -> np.ndarray:
        return self.coefficients_ / np.maximum(self.standard_errors_, 1e-150)

    @property
    def local_r2_(self) -> np.ndarray:
        """R2 around each point, under the kernel of the median bandwidth."""
        self._check_fitted()
        bandwidth = np.sort(self.bandwidths_)[len(self.names_) // 2]
        return diagnostics.local_r2(self._neighbours, bandwidth, self._design.y, self.residuals_)

    def critical_t(self, alpha: float = 0.05) -> np.ndarray:
        """Each term's two-sided critical value, with `alpha` shared among its effective number of tests."""
        if not 0 < alpha < 1:
            raise RecipeError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")
        tests = np.maximum(self._inference.parameters, alpha)
        return stdtrit(len(self.fitted_) - 1, 1 - alpha / tests / 2)

    def significant(self, alpha: float = 0.05) -> np.ndarray:
        """Which local coefficients differ from zero by the corrected t-test. Its column means are the shares."""
        return (np.abs(self.t_values_) >= self.critical_t(alpha)) & self.identified_

    def collinearity(self) -> diagnostics.Collinearity:
        """Local condition numbers, variance inflation factors and variance decomposition proportions."""
        self._check_fitted()
        return diagnostics.collinearity(
            self._neighbours, self.bandwidths_, self._design, self.intercept
        )

    def summary(self, inference: bool = True) -> str:
        """The fit and each term's coefficients, as text. Without `inference`, only what is already computed."""
        import pandas as pd

        self._check_fitted()
        low, median, high = np.percentile(self.coefficients_, [0, 50, 100], axis=0)
        terms = pd.DataFrame(
            {"bandwidth": self.bandwidths_, "min": low, "median": median, "max": high}, self.names_
        )
        kind = f"{'fixed' if self.fixed else 'adaptive'} {self.kernel} kernel"
        lines = [
            f"{type(self).__name__} of {len(self.fitted_):,} points, {kind}",
            f"R2 {self.r2_:.4f}",
        ]
        if inference:
            lines[1] += f", adjusted {self.adjusted_r2_:.4f}; AICc {self.aicc_:.3f}"
            lines[1] += f"; effective parameters {self.effective_parameters_:.2f}"
            terms["parameters"], terms["critical t"] = self._inference.parameters, self.critical_t()
            terms["significant"] = [f"{share:.0%}" for share in self.significant().mean(axis=0)]
            if not self.identified_.all():
                terms["unidentified"] = (~self.identified_).sum(axis=0)
        return "\n".join([*lines, "", terms.to_string(float_format="{:.4g}".format)])

    def _parameters_with_freedom(self) -> float:
        if self.effective_parameters_ >= len(self.fitted_) - 1:
            raise RecipeError(
                "The bandwidth is so narrow that the fit passes through every point. Widen it."
            )
        return self.effective_parameters_

    def _check_fitted(self) -> None:
        if not hasattr(self, "coefficients_"):
            raise RecipeError(
                f"This {type(self).__name__} has not been fitted. Call fit(X, y, coords) first."
            )

    def _check_settings(self) -> None:
        for key, known in (("kernel", KERNELS), ("criterion", CRITERIA)):
            if (value := getattr(self, key)) not in known:
                raise RecipeError(
                    f"There is no {key} {value!r}. {suggestion(str(value).lower(), known)}"
                )
        for key in ("fixed", "spherical", "intercept"):
            if not isinstance(value := getattr(self, key), bool):
                raise RecipeError(f"{key} is {value!r}. Give true or false.")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers > 0):
            raise RecipeError(
                f"workers is {self.workers!r}. Give a count of threads, or None for all processors."
            )

    def _given_bandwidths(self) -> np.ndarray | None:
        if self.bandwidth is None:
            return None
        (points, terms), given = (
            self._design.X.shape,
            numbers(np.ravel(self.bandwidth), "bandwidth")[:, 0],
        )
        if len(given) not in (1, terms):
            raise RecipeError(
                f"bandwidth has {len(given)} values for {terms} terms: {listed(self._design.names, 30)}."
            )
        if self.fixed and (given <= 0).any():
            raise RecipeError(
                f"bandwidth is {self.bandwidth}. A fixed bandwidth is a distance above 0."
            )
        if not self.fixed and ((given % 1 != 0) | (given < 2) | (given > points)).any():
            raise RecipeError(
                f"bandwidth is {self.bandwidth}. An adaptive bandwidth is a whole number of neighbours, "
                f"from 2 to {points:,}. For a distance, set fixed=True."
            )
        return np.resize(given, terms)
