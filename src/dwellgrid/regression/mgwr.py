"""Multiscale geographically weighted regression: one bandwidth for each term."""

from functools import cache

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.regression import hat
from dwellgrid.regression.backfit import Backfit, smooth
from dwellgrid.regression.estimator import Inference, LocalRegression
from dwellgrid.regression.gwr import LocalSystems
from dwellgrid.regression.neighbours import Neighbours
from dwellgrid.regression.search import Ladder, usual_search

# The neighbours in the narrowest bandwidth that is tried. It is empirical.
_FEWEST_NEIGHBOURS = 10

# The final fit is settled this closely since, with similar terms, the residuals stall long before
# the coefficients do.
_TOLERANCE = 1e-10
# Settling usually takes tens of sweeps, so a run of this many is taken to have failed.
_MOST_SWEEPS = 2000
# A second run makes good what rounding cost a long first one.
_MOST_RUNS = 2


class MGWR(LocalRegression):
    """Multiscale geographically weighted regression: each term varies at a scale of its own.

    :class:`GWR` lets coefficients vary over space, but smooths them all alike. If one effect is
    the same everywhere and another changes from street to street, no one bandwidth suits both.
    MGWR gives one to each *term*, which is the intercept or a covariate. The bandwidths are then a
    result in themselves: a wide one says that an effect is global, and a narrow one that it is
    local.

    It is fitted by *backfitting*: each term in turn is regressed locally on what the others leave
    unexplained, until none changes. The covariates' units do not matter, but their origin does.
    Centre one whose values lie far from zero, or it will compete with the intercept.

    The statistics from `effective_parameters_` on are computed when one is first read. They need a
    matrix of points by points for each term, and are refused past 4 GB, which is 5,270 points with
    14 terms. Fitting and predicting have no such limit.

    Parameters
    ----------
    bandwidth : int or float or sequence, optional
        A number of neighbours, or a distance if `fixed`. Give one for all the terms, or a list with
        one for each, the intercept's first. By default they are the best found by `criterion`.
    kernel : {"bisquare", "gaussian", "exponential"}
        How weights fall with distance, as in :class:`GWR`. The default is the bisquare.
    fixed : bool
        Whether each kernel has one radius everywhere. By default it adapts, to hold the same number
        of points.
    criterion : {"aicc", "cv"}
        What the search judges bandwidths by: Akaike's corrected criterion, which is the default,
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
    bandwidths_ : numpy.ndarray
        The bandwidth that was given or found for each term.
    fitted_, residuals_ : numpy.ndarray
        The fitted response at each point, and the observed one less that.
    rss_, r2_ : float
        The sum of the squared residuals, and the share of the variation that is explained.
    local_r2_ : numpy.ndarray
        That share around each point, under the median bandwidth.
    effective_parameters_ : float
        How many parameters the fit has spent, in effect. Narrower bandwidths spend more.
    aicc_, adjusted_r2_ : float
        Measures of fit that allow for those parameters. Of two models, prefer the lower AICc.
    standard_errors_, t_values_ : numpy.ndarray
        Those of each local coefficient, as (points, terms). See :meth:`significant`.
    identified_ : numpy.ndarray
        False where a term is zero throughout a neighbourhood, as (points, terms). The coefficient
        there is the global one.

    See Also
    --------
    GWR : The same with one bandwidth, which is quicker and has no limit on its statistics.

    Examples
    --------
    Make data whose intercept is 2 everywhere, and whose slope grows from west to east:

    >>> import numpy as np
    >>> from dwellgrid import MGWR
    >>> rng = np.random.default_rng(0)
    >>> coords = rng.uniform(size=(100, 2))
    >>> x = rng.normal(size=100)
    >>> y = 2 + 4 * coords[:, 0] * x + rng.normal(0, 0.1, size=100)

    The search finds that the intercept is the more global of the two:

    >>> model = MGWR().fit(x, y, coords)
    >>> of_intercept, of_slope = model.bandwidths_.tolist()
    >>> of_intercept > 3 * of_slope
    True

    These are the intercept and the slope at a place in the west, and at one in the east:

    >>> model.coefficients_at([[0.25, 0.5], [0.75, 0.5]]).round()
    array([[2., 1.],
           [2., 3.]])
    """

    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        systems = LocalSystems(self._design)
        # Every smoother keeps a constant coefficient, so the global fit is set aside. Tolerances
        # apply to the rest.
        backfit = Backfit(self._neighbours, self._design.X, systems.departures, self.criterion)
        if bandwidths is None:
            bandwidths = self._search(systems, backfit)
        for _ in range(_MOST_RUNS):
            has_settled = backfit.settle(bandwidths, _TOLERANCE, _MOST_SWEEPS)
            if has_settled:
                self._partial_residuals = backfit.partial_residuals
                return bandwidths
        raise RecipeError(
            "Backfitting does not converge: at these bandwidths, some terms can stand in for each "
            "other. Give wider bandwidths, centre the covariates, or drop one of those that are "
            "most alike."
        )

    def _search(self, systems: LocalSystems, backfit: Backfit) -> np.ndarray:
        """Backfit from GWR, choosing bandwidths on the way.

        A search that judges one term at a time can end at a worse model than another such search.
        So where the whole model can be judged cheaply, the usual search runs too, and the better
        model is kept.
        """
        neighbours = self._neighbours
        X = self._design.X
        points, terms = X.shape

        @cache
        def score_gwr(bandwidth: float) -> float:
            return systems.score(neighbours, bandwidth, self.criterion)

        def start_from_gwr(bandwidth: float) -> None:
            coefficients = systems.coefficients(neighbours, bandwidth)
            backfit.parts = X * (coefficients - self._design.global_coefficients)

        def score_whole_model(bandwidths: np.ndarray) -> float:
            return hat.score(neighbours, X, backfit.y, bandwidths, self.criterion)

        ladder = Ladder.of(neighbours, min(_FEWEST_NEIGHBOURS, points))
        start = ladder.first_dip(score_gwr)
        start_from_gwr(start)
        ours = backfit.search(ladder, start)
        if not hat.affordable(X):
            return ours

        start_from_gwr(usual_search(score_gwr, neighbours, terms))
        usual = backfit.search_as_usual(self._design.y)
        return min(ours, usual, key=score_whole_model)

    def _coefficients(self, neighbours: Neighbours) -> np.ndarray:
        departures = []
        for term, bandwidth in enumerate(self.bandwidths_):
            x = self._design.X[:, term]
            unexplained = self._partial_residuals[:, term]
            departures.append(smooth(neighbours, bandwidth, x, unexplained))
        return self._design.global_coefficients + np.column_stack(departures)

    def _infer(self) -> Inference:
        return hat.infer(self._neighbours, self._design.X, self.bandwidths_)
