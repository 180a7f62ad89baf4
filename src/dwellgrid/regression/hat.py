"""The linear maps from y to the local coefficients of a converged MGWR, and what inference needs of them.

Backfitting ends where b = S (r + x b) for each term, with S its smoother and r the residual. With T = S diag(x),

    (I - T) b = S r.

The rows of T sum to 1, so this leaves the level of b open: b = G r + c, with the gain G = (I - T + 1 1' / n)^-1 S, on
the condition that G r has mean 0. Together with y = r + sum of x b, that is one system for r and the levels c. Solving
it gives the limit that backfitting n right-hand sides only approaches, for one factorisation a term.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from dwellgrid.errors import LimitError
from dwellgrid.regression.estimator import Inference
from dwellgrid.regression.neighbours import Neighbours
from dwellgrid.regression.search import judge

MOST_BYTES = 4e9
_BAND = 512  # Rows or columns that a thread takes at once.
_LEAK = 1e-12  # Islands of points that weigh none but each other would each leave a level open, and G singular.


def affordable(X: np.ndarray) -> bool:
    """Whether these maps take about a second at most."""
    return X.shape[1] * len(X) ** 3 <= 1e10


def require_within_limit(X: np.ndarray) -> None:
    points, terms = X.shape
    if points > (most := math.isqrt(int(MOST_BYTES) // (8 * (terms + 4)))):
        raise LimitError(
            f"Inference for MGWR holds an n by n matrix for each term, so it is limited to {most:,} points with "
            f"{terms} terms, and there are {points:,}. Do without it (inference=False), or use GWR, which has no limit."
        )


def infer(neighbours: Neighbours, X: np.ndarray, bandwidths: np.ndarray) -> Inference:
    require_within_limit(X)
    points, scales = len(X), np.abs(X).max(axis=0)
    X = X / scales
    gains = [_gain(neighbours, x, bandwidth) for x, bandwidth in zip(X.T, bandwidths, strict=True)]
    maps = _residual_and_level_maps(neighbours, X, gains)
    variances, diagonals = np.empty(X.shape), np.empty(X.shape)

    def band(start: int) -> None:
        rows = slice(start, start + _BAND)
        for term, gain in enumerate(gains):
            coefficient_map = gain[rows] @ maps[:points] + maps[points + term]
            variances[rows, term] = np.einsum("ij,ij->i", coefficient_map, coefficient_map)
            diagonals[rows, term] = coefficient_map.diagonal(start)

    neighbours.map(band, range(0, points, _BAND))
    informed = [
        neighbours.sums(X[:, [term]] ** 2, bandwidth) > 0
        for term, bandwidth in enumerate(bandwidths)
    ]
    return Inference(variances / scales**2, (X * diagonals).sum(axis=0), np.hstack(informed))


def score(
    neighbours: Neighbours, X: np.ndarray, y: np.ndarray, bandwidths: np.ndarray, criterion: str
) -> float:
    """The criterion of the whole model, exactly."""
    X = X / np.abs(X).max(axis=0)
    gains = (_gain(neighbours, x, bandwidth) for x, bandwidth in zip(X.T, bandwidths, strict=True))
    residual_map = _residual_and_level_maps(neighbours, X, gains)[: len(y)]
    return float(judge(criterion, residual_map @ y, 1 - residual_map.diagonal()))


def _gain(neighbours: Neighbours, x: np.ndarray, bandwidth: float) -> np.ndarray:
    smoother = neighbours.matrix(bandwidth)
    smoother[smoother @ x**2 == 0] = 1
    smoother *= x
    smoother /= (smoother @ x)[:, None]
    deflated = smoother * -x
    deflated += 1 / len(x)
    deflated[np.diag_indices(len(x))] += 1 + _LEAK
    return _solved_in_place(neighbours, deflated, smoother)


def _residual_and_level_maps(
    neighbours: Neighbours, X: np.ndarray, gains: Iterable[np.ndarray]
) -> np.ndarray:
    """The matrix that takes y to r, above the one that takes y to c."""
    points, terms = X.shape
    system = np.eye(points + terms)
    system[:points, points:], system[points:, points:] = X, 0
    for term, gain in enumerate(gains):
        system[points + term, :points] = gain.mean(axis=0)
        system[:points, :points] += X[:, [term]] * gain
    return _solved_in_place(neighbours, system, np.eye(points + terms, points))


def _solved_in_place(neighbours: Neighbours, matrix: np.ndarray, sides: np.ndarray) -> np.ndarray:
    factors, pivots = lu_factor(matrix.T, overwrite_a=True, check_finite=False)

    def band(start: int) -> None:
        columns = slice(start, start + _BAND)
        # SciPy renumbers the pivots in place while it solves, so each thread needs its own.
        sides[:, columns] = lu_solve(
            (factors, pivots.copy()), sides[:, columns], trans=1, check_finite=False
        )

    neighbours.map(band, range(0, sides.shape[1], _BAND))
    return sides
