"""Geographically weighted regression: weighted least squares around each place."""

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.regression.design import Design
from dwellgrid.regression.estimator import Inference, LocalRegression
from dwellgrid.regression.kernels import solve
from dwellgrid.regression.neighbours import Neighbours
from dwellgrid.regression.search import best_bandwidth, judge


class LocalSystems:
    """The normal equations ``X'WX b = X'Wy`` around each place.

    They are solved for the departure from the global fit. That changes no coefficient which a
    neighbourhood determines, and leaves the global value to those which it does not.

    Parameters
    ----------
    design : Design
        The terms and the response.

    Attributes
    ----------
    departures : numpy.ndarray
        The residuals of the global fit.
    columns : numpy.ndarray
        The columns whose weighted sums are the lower triangle of ``X'WX``, and then ``X'Wy``.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.departures = design.y - design.X @ design.global_coefficients
        self.columns = np.column_stack([design.products, design.X * self.departures[:, None]])

    def coefficients(self, neighbours: Neighbours, bandwidth: float) -> np.ndarray:
        """Solve the equations around each target.

        Parameters
        ----------
        neighbours : Neighbours
            The points, and the targets at which to solve.
        bandwidth : float
            The reach of the weights.

        Returns
        -------
        numpy.ndarray
            The coefficients, as (targets, terms).
        """
        terms = len(self.design.names)
        sums = neighbours.sums(self.columns, bandwidth)
        sides = sums[:, None, -terms:].copy()
        return self.design.global_coefficients + solve(sums, sides)[:, 0]

    def score(self, neighbours: Neighbours, bandwidth: float, criterion: str) -> float:
        """Judge the fit that a bandwidth gives.

        Parameters
        ----------
        neighbours : Neighbours
            The points, as both sources and targets.
        bandwidth : float
            The reach of the weights.
        criterion : {"aicc", "cv"}
            What to judge it by.

        Returns
        -------
        float
            The criterion's value. Less is better.
        """
        X = self.design.X
        terms = X.shape[1]
        sums = neighbours.sums(self.columns, bandwidth)
        # One solve, for (X'WX)^-1 x, gives both the fitted value and the leverage.
        pull = solve(sums, X[:, None, :])[:, 0]
        fitted = np.einsum("pi,pi->p", pull, sums[:, -terms:])
        leverage = np.einsum("pi,pi->p", pull, X)
        return float(judge(criterion, self.departures - fitted, leverage))


class GWR(LocalRegression):
    """Geographically weighted regression: a linear model whose coefficients vary over space.

    An ordinary regression gives one coefficient to each *term*, which is the intercept or a
    covariate. GWR fits a regression of its own around every place, in which nearer points weigh
    more::

        b = (X'WX)^-1 X'Wy

    The *kernel* says how the weights ``W`` fall with distance, and the *bandwidth* how far they
    reach. A narrow bandwidth follows local detail, and noise with it. A very wide one gives the
    ordinary regression. All terms share one bandwidth; :class:`MGWR` gives each its own.

    Make the estimator, call :meth:`fit`, and then read the attributes or call :meth:`predict`.
    The statistics from `effective_parameters_` on are computed when one is first read.

    Parameters
    ----------
    bandwidth : int or float, optional
        A number of neighbours, or a distance if `fixed`. By default it is the best by `criterion`.
    kernel : {"bisquare", "gaussian", "exponential"}
        The weight at ``z`` radii from a place: ``(1 - z^2)^2`` up to 1, ``exp(-z^2 / 2)`` or
        ``exp(-z)``. The bisquare is the default, and several times quicker than the others.
    fixed : bool
        Whether the kernel has one radius everywhere. By default it adapts, to hold the same number
        of points where they are sparse as where they are dense.
    criterion : {"aicc", "cv"}
        What the search judges a bandwidth by: Akaike's corrected criterion, which is the default,
        or leave-one-out cross-validation.
    spherical : bool
        Whether coordinates are longitude and latitude, with great-circle distances in km. By
        default distances are straight lines, over any number of coordinates.
    intercept : bool
        Whether to add a local intercept as the first term, which is the default.
    workers : int, optional
        How many threads to use; by default one a processor. Results do not depend on it.

    Attributes
    ----------
    names_ : list of str
        The name of each term.
    coefficients_ : numpy.ndarray
        The local coefficients, as (points, terms).
    bandwidth_ : int or float
        The bandwidth that was given or found.
    bandwidths_ : numpy.ndarray
        That bandwidth once for each term, as :class:`MGWR` has it.
    fitted_, residuals_ : numpy.ndarray
        The fitted response at each point, and the observed one less that.
    rss_, r2_ : float
        The sum of the squared residuals, and the share of the variation that is explained.
    local_r2_ : numpy.ndarray
        That share around each point.
    effective_parameters_ : float
        How many parameters the fit has spent, in effect. A narrower bandwidth spends more.
    aicc_, adjusted_r2_ : float
        Measures of fit that allow for those parameters. Of two models, prefer the lower AICc.
    standard_errors_, t_values_ : numpy.ndarray
        Those of each local coefficient, as (points, terms). See :meth:`significant`.
    identified_ : numpy.ndarray
        False where a neighbourhood says nothing about a term, as (points, terms). The coefficient
        there is that of the ordinary regression.

    See Also
    --------
    MGWR : The same, with a bandwidth for each term.

    Examples
    --------
    Make data whose slope grows from 0 in the west to 4 in the east:

    >>> import numpy as np
    >>> from dwellgrid import GWR
    >>> rng = np.random.default_rng(0)
    >>> coords = rng.uniform(size=(300, 2))
    >>> x = rng.normal(size=300)
    >>> y = 4 * coords[:, 0] * x + rng.normal(0, 0.1, size=300)

    The fit finds its own bandwidth, and gives each point an intercept and a slope:

    >>> model = GWR().fit(x, y, coords)
    >>> model.coefficients_.shape
    (300, 2)

    The same value of the covariate then predicts more in the east than in the west:

    >>> model.predict([1, 1], coords=[[0.25, 0.5], [0.75, 0.5]]).round()
    array([1., 3.])
    """

    @property
    def bandwidth_(self) -> float:
        """The bandwidth of the fit."""
        return self.bandwidths_[0].item()

    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        self._systems = LocalSystems(self._design)
        if bandwidths is not None:
            if np.ptp(bandwidths):
                raise RecipeError("GWR has one bandwidth. For one a term, use MGWR.")
            return bandwidths
        terms = len(self._design.names)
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
        """Take the variances from the diagonal of ``(X'WX)^-1 X'WWX (X'WX)^-1``."""
        design = self._design
        bandwidth = self.bandwidth_
        points, terms = design.X.shape
        moments = self._neighbours.sums(design.products, bandwidth)
        twice_weighted = design.unpack(self._neighbours.sums(design.products, bandwidth, bandwidth))
        identities = np.tile(np.eye(terms), (points, 1, 1))
        inverse = solve(moments, identities)
        variances = np.einsum("pij,pij->pi", inverse @ twice_weighted, inverse)
        identified = np.einsum("pii->pi", inverse) > 0

        # Where part of a fit is borrowed from the global one, so is that part's variance.
        borrows = ~identified.all(axis=1)
        own_part = inverse[borrows] @ design.unpack(moments[borrows])
        global_covariance = design.projection @ design.projection.T
        not_borrowed = np.einsum("pij,pij->pi", own_part @ global_covariance, own_part)
        variances[borrows] += np.diag(global_covariance) - not_borrowed

        trace = np.einsum("pij,pi,pj->", inverse, design.X, design.X)
        return Inference(np.maximum(variances, 0), np.full(terms, trace / terms), identified)
