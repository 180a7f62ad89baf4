"""Geographically weighted regression: a weighted least-squares fit around each place, with one bandwidth."""

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.regression.design import Design
from dwellgrid.regression.estimator import Inference, LocalRegression
from dwellgrid.regression.kernels import solve
from dwellgrid.regression.neighbours import Neighbours
from dwellgrid.regression.search import best_bandwidth, judge


class LocalSystems:
    """The normal equations X'WX b = X'Wy.

    They are solved for the departure from the global fit. That changes no coefficient which a neighbourhood
    determines, and leaves the global value to those which it does not.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.departures = design.y - design.X @ design.global_coefficients
        self.columns = np.column_stack([design.products, design.X * self.departures[:, None]])

    def coefficients(self, neighbours: Neighbours, bandwidth: float) -> np.ndarray:
        sums = neighbours.sums(self.columns, bandwidth)
        return (
            self.design.global_coefficients
            + solve(sums, sums[:, None, -len(self.design.names) :].copy())[:, 0]
        )

    def score(self, neighbours: Neighbours, bandwidth: float, criterion: str) -> float:
        X, sums = self.design.X, neighbours.sums(self.columns, bandwidth)
        pull = solve(sums, X[:, None, :])[
            :, 0
        ]  # (X'WX)^-1 x gives both the fitted value and the leverage.
        residuals = self.departures - np.einsum("pi,pi->p", pull, sums[:, -X.shape[1] :])
        return float(judge(criterion, residuals, np.einsum("pi,pi->p", pull, X)))


class GWR(LocalRegression):
    """Geographically weighted regression.

    :param bandwidth: A number of neighbours, or a distance if `fixed`. By default the best by `criterion`.
    :param kernel: "bisquare", "gaussian" or "exponential".
    :param fixed: Whether the kernel has one radius everywhere, or adapts to hold the same number of points.
    :param criterion: "aicc", or "cv" for leave-one-out cross-validation.
    :param spherical: Whether coords are longitude and latitude, with great-circle distances in km.
        Otherwise distances are straight lines, over any number of coordinates.
    :param intercept: Whether to add a local intercept, as the first term.
    :param workers: How many threads to use; by default one a processor. Results do not depend on it.

    >>> rng = np.random.default_rng(0)
    >>> coords, x = rng.uniform(size=(300, 2)), rng.normal(size=300)
    >>> model = GWR().fit(x, 4 * coords[:, 0] * x + rng.normal(0, 0.1, 300), coords)
    >>> model.predict([1, 1], [[0.25, 0.5], [0.75, 0.5]]).round()
    array([1., 3.])
    """

    @property
    def bandwidth_(self) -> float:
        """The bandwidth of the fit."""
        return self.bandwidths_[0].item()

    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        self._systems, terms = LocalSystems(self._design), len(self._design.names)
        if bandwidths is not None:
            if np.ptp(bandwidths):
                raise RecipeError("GWR has one bandwidth. For one a term, use MGWR.")
            return bandwidths
        best = best_bandwidth(self._score, self._neighbours, terms)
        if self.criterion == "cv" and np.isinf(self._score(best)):
            raise RecipeError(
                'Some term rests on a single point, which cannot be left out. Use criterion="aicc".'
            )
        return np.full(terms, best)

    def _score(self, bandwidth: float) -> float:
        return self._systems.score(self._neighbours, bandwidth, self.criterion)

    def _coefficients(self, neighbours: Neighbours) -> np.ndarray:
        return self._systems.coefficients(neighbours, self.bandwidth_)

    def _infer(self) -> Inference:
        design, bandwidth, terms = self._design, self.bandwidth_, len(self.names_)
        moments = self._neighbours.sums(design.products, bandwidth)
        squared = design.unpack(self._neighbours.sums(design.products, bandwidth, bandwidth))
        inverse = solve(moments, np.tile(np.eye(terms), (len(moments), 1, 1)))
        variances = np.einsum("pij,pij->pi", inverse @ squared, inverse)
        identified = np.einsum("pii->pi", inverse) > 0
        # Where part of a fit is borrowed from the global one, so is that part's variance.
        partly = ~identified.all(axis=1)
        own, covariance = (
            inverse[partly] @ design.unpack(moments[partly]),
            design.projection @ design.projection.T,
        )
        variances[partly] += np.diag(covariance) - np.einsum("pij,pij->pi", own @ covariance, own)
        trace = np.einsum("pij,pi,pj->", inverse, design.X, design.X)
        return Inference(np.maximum(variances, 0), np.full(terms, trace / terms), identified)
