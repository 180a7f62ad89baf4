"""What GWR and MGWR share: fitting, prediction, and the statistics of a fit."""

import os
from abc import ABC, abstractmethod
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import ThreadpoolController

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.regression import diagnostics
from dwellgrid.regression.design import Design, column_names, coordinates, numbers, with_intercept
from dwellgrid.regression.neighbours import Neighbours, Places
from dwellgrid.regression.search import aicc
from dwellgrid.regression.settings import MOST_TERMS_LISTED, LocalRegressionSettings

# An exact fit has no error, and this keeps its t-values finite.
_TINY_ERROR = 1e-150

_thread_pools = cache(ThreadpoolController)


def _serial_blas() -> Any:
    """Hold BLAS to one thread within a `with` block.

    We thread over points. BLAS's own threads would fight ours, and change the last bits of results.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


class Inference(NamedTuple):
    """What the standard errors, the tests and AICc of a fit rest on.

    Attributes
    ----------
    variances : numpy.ndarray
        The variance of each local coefficient for noise of variance 1, as (points, terms).
    parameters : numpy.ndarray
        The effective number of parameters of each term.
    identified : numpy.ndarray
        Whether each point's neighbourhood says anything about each term, as (points, terms).
    """

    variances: np.ndarray
    parameters: np.ndarray
    identified: np.ndarray


class LocalRegression(LocalRegressionSettings, ABC):
    """A regression whose coefficients vary over space.

    Results end in an underscore, as in scikit-learn. :class:`GWR` lists them.
    """

    @abstractmethod
    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        """Fit with a bandwidth for each term, chosen here if there are none, and return them."""

    @abstractmethod
    def _coefficients(self, neighbours: Neighbours) -> np.ndarray:
        """Compute the coefficients at the neighbours' targets."""

    @abstractmethod
    def _infer(self) -> Inference:
        """Compute what is too costly to compute before it is asked for."""

    def fit(self, X: Any, y: Any, coords: Any) -> Self:
        """Fit the regression, searching for any bandwidth that was not given.

        The results of an earlier fit are forgotten.

        Parameters
        ----------
        X : array_like or pandas.DataFrame
            The covariates, as (points, covariates), or flat if there is one. A frame's columns
            name the terms. No value may be missing, and no column may follow from the others.
        y : array_like
            The response at each point.
        coords : array_like or geopandas.GeoSeries
            Where each point was observed, as (points, axes) or as point geometries.

        Returns
        -------
        GWR or MGWR
            This estimator, now fitted.

        Examples
        --------
        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=100)
        >>> model = GWR(30).fit(x, 1 + 2 * x, coords=rng.uniform(size=(100, 2)))
        >>> model.names_
        ['intercept', 'x0']
        >>> model.coefficients_[0].round(6)
        array([1., 2.])
        """
        self._forget_fit()
        self._check_settings()
        points = coordinates(coords, spherical=self.spherical)
        design = Design.of(X, y, len(points), intercept=self.intercept)
        self._design = design
        self._neighbours = self._neighbours_among(points)
        self._axes = points.shape[1]
        self._columns = column_names(X)

        with _serial_blas():
            bandwidths = self._fit(self._given_bandwidths(design))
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
        """Run the local regression at any places. Its coefficients are continuous over space.

        Parameters
        ----------
        coords : array_like or geopandas.GeoSeries
            The places, in the coordinates of the fit.

        Returns
        -------
        numpy.ndarray
            The coefficients, as (places, terms), in the order of `names_`.

        Examples
        --------
        The intercept is 2 everywhere, and the slope grows to the east:

        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> coords = rng.uniform(size=(100, 2))
        >>> x = rng.normal(size=100)
        >>> model = GWR(20).fit(x, 2 + 4 * coords[:, 0] * x, coords)
        >>> model.coefficients_at([[0.25, 0.5], [0.75, 0.5]]).round()
        array([[2., 1.],
               [2., 3.]])
        """
        self._check_fitted()
        points = coordinates(coords, spherical=self.spherical)
        if points.shape[1] != self._axes:
            raise InputError(
                f"coords has {points.shape[1]} columns, and the model was fitted with {self._axes}."
            )
        if not len(points):
            return np.empty((0, len(self.names_)))
        neighbours = self._neighbours.at(points)
        if not self.fixed:
            neighbours.prepare(self.bandwidths_)
        with _serial_blas():
            return self._coefficients(neighbours)

    def predict(self, X: Any, coords: Any) -> np.ndarray:
        """Predict the response at any places, from their covariates and the coefficients there.

        Parameters
        ----------
        X : array_like or pandas.DataFrame
            The covariates, as (places, covariates), with the columns of the fit in their order.
        coords : array_like or geopandas.GeoSeries
            The places, in the coordinates of the fit.

        Returns
        -------
        numpy.ndarray
            The response at each place.

        Examples
        --------
        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=100)
        >>> model = GWR(30).fit(x, 1 + 2 * x, coords=rng.uniform(size=(100, 2)))
        >>> model.predict([[10]], coords=[[0.5, 0.5]]).round(6)
        array([21.])
        """
        coefficients = self.coefficients_at(coords)
        covariates = numbers(X, "X", len(coefficients))
        names = column_names(X)
        expected = self.names_[1:] if self.intercept else self.names_
        is_misnamed = names and self._columns and names != expected
        if covariates.shape[1] != len(expected) or is_misnamed:
            raise InputError(
                "X must have the columns that were fitted, in their order: "
                f"{listed(expected, MOST_TERMS_LISTED)}."
            )
        terms = with_intercept(covariates, intercept=self.intercept)
        return (terms * coefficients).sum(axis=1)

    @cached_property
    def _inference(self) -> Inference:
        self._check_fitted()
        with _serial_blas():
            return self._infer()

    @property
    def identified_(self) -> np.ndarray:
        """False where a neighbourhood says nothing of a term, whose coefficient is then global."""
        return self._inference.identified

    @property
    def effective_parameters_(self) -> float:
        """How many parameters the fit has spent, in effect: the trace of its hat matrix."""
        return float(self._inference.parameters.sum())

    @property
    def aicc_(self) -> float:
        """Akaike's criterion, corrected for small samples. Less is better."""
        parameters = self.effective_parameters_
        return float(aicc(self.rss_, parameters, len(self.fitted_)))

    @property
    def adjusted_r2_(self) -> float:
        """R2, discounted for the effective number of parameters."""
        return diagnostics.adjusted_r2(self.r2_, self._parameters_with_freedom(), len(self.fitted_))

    @property
    def standard_errors_(self) -> np.ndarray:
        """The standard error of each local coefficient, as (points, terms)."""
        parameters = self._parameters_with_freedom()
        freedom = len(self.fitted_) - parameters
        return np.sqrt(self._inference.variances * self.rss_ / freedom)

    @property
    def t_values_(self) -> np.ndarray:
        """Each local coefficient over its standard error, as (points, terms)."""
        return self.coefficients_ / np.maximum(self.standard_errors_, _TINY_ERROR)

    @property
    def local_r2_(self) -> np.ndarray:
        """R2 around each point, under the kernel of the median bandwidth."""
        self._check_fitted()
        bandwidth = np.sort(self.bandwidths_)[len(self.names_) // 2]
        return diagnostics.local_r2(self._neighbours, bandwidth, self._design.y, self.residuals_)

    def critical_t(self, alpha: float = 0.05) -> np.ndarray:
        """Compute the t-value that each term's coefficients must reach to be significant.

        A term is tested at every point, so some of its tests would pass by chance. The level is
        therefore shared among its effective number of tests, which is that of its parameters.

        Parameters
        ----------
        alpha : float
            The level of significance, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            The two-sided critical value of each term.

        Examples
        --------
        The bar is higher than the 1.98 of a single test:

        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> x, noise = rng.normal(size=(2, 100))
        >>> model = GWR(30).fit(x, 5 * x + noise, coords=rng.uniform(size=(100, 2)))
        >>> model.critical_t().round(1)
        array([2.8, 2.8])
        """
        if not 0 < alpha < 1:
            raise RecipeError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")
        tests = np.maximum(self._inference.parameters, alpha)
        return stdtrit(len(self.fitted_) - 1, 1 - alpha / tests / 2)

    def significant(self, alpha: float = 0.05) -> np.ndarray:
        """Find the local coefficients that differ from zero, by the t-test of `critical_t`.

        Parameters
        ----------
        alpha : float
            The level of significance, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            Booleans, as (points, terms). A column's mean is the share of the points at which that
            term is significant. A coefficient that is not `identified_` never is.

        Examples
        --------
        There is no intercept to find here, and a slope everywhere:

        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> x, noise = rng.normal(size=(2, 100))
        >>> model = GWR(30).fit(x, 5 * x + noise, coords=rng.uniform(size=(100, 2)))
        >>> model.significant().mean(axis=0)
        array([0., 1.])
        """
        return (np.abs(self.t_values_) >= self.critical_t(alpha)) & self.identified_

    def collinearity(self) -> diagnostics.Collinearity:
        """Measure how alike the terms are around each point.

        Terms that differ over the whole map can still move together within a neighbourhood. Their
        coefficients there are then unreliable, even though the fit is good.

        Returns
        -------
        Collinearity
            The local `condition_number`, `variance_inflation` factors and `variance_decomposition`
            proportions.

        Examples
        --------
        These two covariates are independent, so no point comes near the usual warning of 30:

        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(100, 2))
        >>> model = GWR(30).fit(X, X.sum(axis=1), coords=rng.uniform(size=(100, 2)))
        >>> print(model.collinearity().condition_number.max() < 30)
        True
        """
        self._check_fitted()
        return diagnostics.collinearity(
            self._neighbours, self.bandwidths_, self._design, intercept=self.intercept
        )

    def summary(self, inference: bool = True) -> str:
        """Describe the fit, and the range of each term's coefficients.

        Parameters
        ----------
        inference : bool
            Whether to add adjusted R2, AICc and the tests, which are costly for a large MGWR.
            Without them, the summary holds only what is already computed.

        Returns
        -------
        str
            A few lines on the whole fit, and a table with a row for each term.

        Examples
        --------
        >>> import numpy as np
        >>> from dwellgrid import GWR
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=100)
        >>> model = GWR(30).fit(x, 1 + 2 * x, coords=rng.uniform(size=(100, 2)))
        >>> print(model.summary(inference=False))
        GWR of 100 points, adaptive bisquare kernel
        R2 1.0000
        <BLANKLINE>
                   bandwidth  min  median  max
        intercept         30    1       1    1
        x0                30    2       2    2
        """
        import pandas as pd

        self._check_fitted()
        reach = "fixed" if self.fixed else "adaptive"
        kernel = f"{reach} {self.kernel} kernel"
        title = f"{type(self).__name__} of {len(self.fitted_):,} points, {kernel}"
        scores = f"R2 {self.r2_:.4f}"
        low, median, high = np.percentile(self.coefficients_, [0, 50, 100], axis=0)
        columns = {"bandwidth": self.bandwidths_, "min": low, "median": median, "max": high}
        terms = pd.DataFrame(columns, index=self.names_)
        if inference:
            scores += f", adjusted {self.adjusted_r2_:.4f}; AICc {self.aicc_:.3f}"
            scores += f"; effective parameters {self.effective_parameters_:.2f}"
            terms["parameters"] = self._inference.parameters
            terms["critical t"] = self.critical_t()
            terms["significant"] = [f"{share:.0%}" for share in self.significant().mean(axis=0)]
            if not self.identified_.all():
                terms["unidentified"] = (~self.identified_).sum(axis=0)
        table = terms.to_string(float_format="{:.4g}".format)
        return f"{title}\n{scores}\n\n{table}"

    def _forget_fit(self) -> None:
        """Delete every attribute but the settings."""
        for name in list(vars(self)):
            if name.startswith("_") or name.endswith("_"):
                delattr(self, name)

    def _neighbours_among(self, points: np.ndarray) -> Neighbours:
        if not np.ptp(points, axis=0).any():
            raise InputError(
                "All coords are the same place, so nothing can vary over space. "
                "Fit a linear regression."
            )
        places = Places.of(points, spherical=self.spherical)
        workers = self.workers or os.cpu_count() or 1
        return Neighbours(
            places, places, self.kernel, fixed=self.fixed, spherical=self.spherical, workers=workers
        )

    def _parameters_with_freedom(self) -> float:
        """Give the effective parameters, if they leave enough points to measure the noise by."""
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
