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

_FEWEST = 10  # Neighbours in the narrowest bandwidth that is tried.


class MGWR(LocalRegression):
    """Multiscale geographically weighted regression. It takes the arguments of :class:`GWR`.

    `bandwidth` may also be a list with one for each term, the intercept's first.

    >>> rng = np.random.default_rng(0)
    >>> coords, x = rng.uniform(size=(300, 2)), rng.normal(size=300)
    >>> model = MGWR().fit(x, 2 + 4 * coords[:, 0] * x + rng.normal(0, 0.1, 300), coords)
    >>> model.coefficients_at([[0.25, 0.5], [0.75, 0.5]]).round()
    array([[2., 1.],
           [2., 3.]])
    """

    def _fit(self, bandwidths: np.ndarray | None) -> np.ndarray:
        systems, X = LocalSystems(self._design), self._design.X
        # Every smoother keeps a constant coefficient, so the global fit is set aside. Tolerances apply to the rest.
        backfit = Backfit(self._neighbours, X, systems.departures, self.criterion)
        if bandwidths is None:
            bandwidths = self._search(systems, backfit)
        # A second run makes good what rounding cost a long first one.
        if not any(backfit.settle(bandwidths, 1e-10, most_sweeps=2000) for _ in range(2)):
            raise RecipeError(
                "Backfitting does not converge: at these bandwidths, some terms can stand in for each other. "
                "Give wider bandwidths, centre the covariates, or drop one of those that are most alike."
            )
        self._partial_residuals = backfit.partial_residuals
        return bandwidths

    def _search(self, systems: LocalSystems, backfit: Backfit) -> np.ndarray:
        """Backfit from GWR, choosing bandwidths on the way.

        A search that judges one term at a time can end at a worse model than another such search. So where the whole
        model can be judged cheaply, the usual search runs too, and the better model is kept.
        """
        neighbours, X = self._neighbours, self._design.X
        points, terms = X.shape
        score = cache(lambda bandwidth: systems.score(neighbours, bandwidth, self.criterion))

        def start_from(bandwidth: float) -> None:
            backfit.parts = X * (
                systems.coefficients(neighbours, bandwidth) - self._design.global_coefficients
            )

        ladder = Ladder.of(neighbours, min(_FEWEST, points))
        start = ladder.first_dip(score)
        start_from(start)
        found = backfit.search(ladder, start)
        if not hat.affordable(X):
            return found
        start_from(usual_search(score, neighbours, terms))
        usual = backfit.search_as_usual(self._design.y)
        return min(
            found,
            usual,
            key=lambda choice: hat.score(neighbours, X, backfit.y, choice, self.criterion),
        )

    def _coefficients(self, neighbours: Neighbours) -> np.ndarray:
        terms = zip(self.bandwidths_, self._design.X.T, self._partial_residuals.T, strict=True)
        return self._design.global_coefficients + np.column_stack(
            [smooth(neighbours, *term) for term in terms]
        )

    def _infer(self) -> Inference:
        return hat.infer(self._neighbours, self._design.X, self.bandwidths_)
