"""Local fit and local collinearity."""

from typing import NamedTuple

import numpy as np

from dwellgrid.regression.design import Design
from dwellgrid.regression.kernels import solve
from dwellgrid.regression.neighbours import Neighbours


class Collinearity(NamedTuple):
    """Diagnostics at each point. They are infinite where a term cannot be told from the others at all."""

    condition_number: np.ndarray
    """(points,). Above 30 is the usual warning."""
    variance_inflation: np.ndarray
    """(points, covariates). Above 10 is the usual warning."""
    variance_decomposition: np.ndarray
    """(points, terms): the share of each coefficient's variance that is due to the weakest direction."""


def adjusted_r2(fit: float, parameters: float, points: int) -> float:
    return 1 - (1 - fit) * (points - 1) / (points - parameters - 1)


def r2(rss: np.ndarray | float, spread: np.ndarray | float) -> np.ndarray:
    """1 - RSS / TSS, and 0 where the response does not vary."""
    return 1 - np.divide(rss, spread, out=np.ones_like(spread), where=spread > 0)


def local_r2(
    neighbours: Neighbours, bandwidth: float, y: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    y = y - y.mean()
    columns = np.column_stack([np.ones_like(y), y, y**2, residuals**2])
    weight, total, squares, rss = neighbours.sums(columns, bandwidth).T
    spread = squares - total**2 / weight
    return r2(rss, np.where(spread > 1e-12 * squares, spread, 0))


def collinearity(
    neighbours: Neighbours, bandwidths: np.ndarray, design: Design, intercept: bool
) -> Collinearity:
    """Belsley's diagnostics of the terms, each weighted by its own kernel, and variance inflation factors."""
    triangles = design.products
    pairs = np.sort(bandwidths[np.column_stack(np.tril_indices(len(bandwidths)))], axis=1)
    for pair in np.unique(pairs, axis=0):
        chosen = (pairs == pair).all(axis=1)
        triangles[:, chosen] = neighbours.sums(triangles[:, chosen], *pair)
    moments = design.unpack(triangles)
    lengths = np.sqrt(np.einsum("pii->pi", moments))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(moments / lengths[:, :, None] / lengths[:, None, :])
    values = np.maximum(values, 1e-30)
    condition = np.where(values[:, 0] > 1e-14, np.sqrt(values[:, -1] / values[:, 0]), np.inf)
    variances = vectors**2 / values[:, None, :]
    inflation = _variance_inflation(neighbours, bandwidths[intercept:], design.X[:, intercept:])
    return Collinearity(condition, inflation, variances[:, :, 0] / variances.sum(axis=2))


def _variance_inflation(
    neighbours: Neighbours, bandwidths: np.ndarray, X: np.ndarray
) -> np.ndarray:
    """Each covariate's local variance, over what is left of it once a constant and the others have explained it."""
    inflation = np.empty_like(X)
    centred = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    rows, columns = np.tril_indices(centred.shape[1])
    last = np.zeros((len(X), 1, centred.shape[1]))
    last[:, :, -1] = 1
    for covariate, bandwidth in enumerate(bandwidths):
        terms = np.column_stack(
            [np.delete(centred, covariate + 1, axis=1), centred[:, covariate + 1]]
        )
        moments = neighbours.sums(terms[:, rows] * terms[:, columns], bandwidth)
        precision = solve(moments, last)[:, 0, -1]
        spread = moments[:, -1] - moments[:, -centred.shape[1]] ** 2 / moments[:, 0]
        inflation[:, covariate] = np.where(precision > 0, spread * precision, np.inf)
    return inflation
