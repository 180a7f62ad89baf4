"""Backfitting: each term in turn is a one-term local regression of what the other terms leave unexplained."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from dwellgrid.regression.neighbours import Neighbours
from dwellgrid.regression.search import Ladder, Score, judge, usual_search

_MOST_ROUNDS = 20
_KRYLOV_BYTES = 2**30  # GMRES keeps every sweep's result, up to this much.
# Judged alone, a term takes too narrow a bandwidth once the model has many parameters. Charged for the whole traces of
# the other terms, which overlap with its own and with each other, it takes too wide a one.
_OTHERS = 1 / 3


def smooth(neighbours: Neighbours, bandwidth: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """sum(w x y) / sum(w x x) around each target. Where x is zero throughout, all points weigh the same."""
    products, squares = neighbours.sums(np.column_stack([x * y, x * x]), bandwidth).T
    return np.divide(
        products, squares, out=np.full(len(squares), x @ y / (x @ x)), where=squares > 0
    )


class Backfit:
    """The parts of y = sum of parts + residual, a column for each term: its covariate times its local coefficient."""

    def __init__(
        self, neighbours: Neighbours, X: np.ndarray, y: np.ndarray, criterion: str
    ) -> None:
        self.neighbours, self.X, self.y, self.criterion = neighbours, X, y, criterion
        self.parts = np.zeros_like(X)

    @property
    def partial_residuals(self) -> np.ndarray:
        """For each term, y less the other terms' parts."""
        return self.parts + (self.y - self.parts.sum(axis=1))[:, None]

    def settle(self, bandwidths: np.ndarray, tolerance: float, most_sweeps: int) -> bool:
        """Move the parts to where a sweep leaves them as they are, and say whether they got there.

        A sweep is affine in the parts, so GMRES finds that place in tens of sweeps where repetition can take thousands.
        """
        shape, size = self.parts.shape, self.parts.size

        def moved(parts: np.ndarray) -> np.ndarray:
            return (
                parts - self._sweep(parts.reshape(shape), np.zeros_like(self.y), bandwidths).ravel()
            )

        operator = LinearOperator((size, size), moved, dtype=float)
        first = self._sweep(np.zeros(shape), self.y, bandwidths).ravel()
        kept = min(most_sweeps, _KRYLOV_BYTES // self.parts.nbytes + 1)
        cycles = -(-most_sweeps // kept)
        parts, failed = gmres(
            operator, first, self.parts.ravel(), rtol=tolerance, restart=kept, maxiter=cycles
        )
        self.parts = parts.reshape(shape)
        return not failed

    def search(self, ladder: Ladder, start: float) -> np.ndarray:
        """Choose each term's bandwidth in turn, settle, and repeat until the choices repeat."""
        bandwidths = np.full(self.X.shape[1], start)
        seen: set[tuple[float, ...]] = set()
        traces = self._trial(self.X, self.parts, start)[1].sum(axis=0)
        while tuple(bandwidths) not in seen and len(seen) < _MOST_ROUNDS:
            seen.add(tuple(bandwidths))
            # One pass over the weights scores a rung for all terms, so each can leave a local minimum cheaply.
            left, spent = self.partial_residuals, _OTHERS * (traces.sum() - traces)
            scan = [self._scores(self.X, left, rung, spent) for rung in ladder.coarse]
            for term, best in enumerate(np.argmin(scan, axis=0)):
                score = self._score_of(term, _OTHERS * (traces.sum() - traces[term]))
                bandwidths[term] = ladder.descend(
                    score, min(bandwidths[term], ladder.coarse[best], key=score)
                )
                traces[term] = self._refit(term, bandwidths[term])
            # Settled fully at passing bandwidths, similar terms grow large parts that cancel and mislead the search.
            self.settle(bandwidths, 1e-3, most_sweeps=10)
        return bandwidths

    def search_as_usual(self, response: np.ndarray) -> np.ndarray:
        """The search of Fotheringham and others (2017), with the limits and the stopping rules of mgwr."""
        history: list[tuple[float, ...]] = []
        bandwidths = np.empty(self.X.shape[1])
        while len(history) < 200 and (len(history) < 6 or len(set(history[-6:])) > 1):
            before = self.parts.copy()
            for term in range(len(bandwidths)):
                bandwidths[term] = usual_search(self._score_of(term, 0), self.neighbours, 1)
                self._refit(term, bandwidths[term])
            history.append(tuple(bandwidths))
            fitted = response - self.y + self.parts.sum(axis=1)
            if ((self.parts - before) ** 2).sum() / len(fitted) <= 1e-10 * (fitted @ fitted):
                break
        return bandwidths

    def _sweep(self, parts: np.ndarray, y: np.ndarray, bandwidths: np.ndarray) -> np.ndarray:
        parts, residuals = parts.copy(), y - parts.sum(axis=1)
        for term, x in enumerate(self.X.T):
            left = residuals + parts[:, term]
            parts[:, term] = x * smooth(self.neighbours, bandwidths[term], x, left)
            residuals = left - parts[:, term]
        return parts

    def _refit(self, term: int, bandwidth: float) -> float:
        """Update a term's part, and return the trace of its smoother."""
        self.parts[:, [term]], leverage = self._trial(
            self.X[:, [term]], self.partial_residuals[:, [term]], bandwidth
        )
        return leverage.sum()

    def _score_of(self, term: int, spent: float) -> Score:
        x, left = self.X[:, [term]], self.partial_residuals[:, [term]]
        return cache(lambda bandwidth: self._scores(x, left, bandwidth, spent)[0])

    def _scores(
        self, X: np.ndarray, left: np.ndarray, bandwidth: float, spent: np.ndarray | float
    ) -> np.ndarray:
        parts, leverage = self._trial(X, left, bandwidth)
        return judge(self.criterion, left - parts, leverage, spent)

    def _trial(
        self, X: np.ndarray, left: np.ndarray, bandwidth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fitted values and leverages of each column of `left` on the same column of X."""
        sums, terms = self.neighbours.sums(np.hstack([X * left, X * X]), bandwidth), X.shape[1]
        pull = X / np.where(sums[:, terms:] > 0, sums[:, terms:], 1)
        return pull * sums[:, :terms], pull * X
