"""Panel regression with a fixed effect for each group: ``y = effect[group] + X @ coefficients + noise``."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dwellgrid.errors import InputError, listed


class Panel:
    """Least squares within groups. It equals a fit with one dummy variable a group, without building them.

    After ``fit``: ``coefficients``, their ``covariance`` and ``standard_errors``, ``effects`` by group,
    ``r2`` (effects included), ``r2_within`` and the residual ``degrees_of_freedom``.

    >>> panel = Panel().fit([[0], [1], [2], [0], [1], [2]], [1, 3, 5, 11, 13, 15], list("aaabbb"))
    >>> panel.predict([[3], [3]], ["a", "b"]).round(6).tolist()
    [7.0, 17.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Self:
        """Fit to rows of covariates `X`, responses `y` and group labels."""
        rows = _checked(X, y, groups)
        by_group = rows.groupby(level=0)
        means = by_group.mean()
        within = (rows - by_group.transform("mean")).to_numpy()
        x, response = within[:, :-1], within[:, -1]
        self.degrees_of_freedom = len(rows) - len(means) - x.shape[1]
        if self.degrees_of_freedom < 1:
            raise InputError(
                f"{len(rows)} rows cannot fit {len(means)} group effects and {x.shape[1]} coefficients. Add more years."
            )
        solver = _pseudo_inverse(x, np.linalg.norm(rows.to_numpy()[:, :-1], axis=0))
        self.coefficients = solver @ response
        squares = float(np.sum((response - x @ self.coefficients) ** 2))
        self._variance = squares / self.degrees_of_freedom
        self.covariance = self._variance * solver @ solver.T
        self.standard_errors = np.sqrt(np.diag(self.covariance))
        self.effects = means.iloc[:, -1] - means.iloc[:, :-1] @ self.coefficients
        self.r2 = _explained(squares, (rows.iloc[:, -1] - rows.iloc[:, -1].mean()).to_numpy())
        self.r2_within = _explained(squares, response)
        self._centres, self._sizes = means.iloc[:, :-1], by_group.size()
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike) -> NDArray[np.float64]:
        """The expected response of groups that the fit has seen."""
        return (
            self.effects.loc[self._known(groups)].to_numpy()
            + np.asarray(X, float) @ self.coefficients
        )

    def margin(self, X: ArrayLike, groups: ArrayLike, level: float = 0.95) -> NDArray[np.float64]:
        """Half the width of the confidence interval of `predict`."""
        labels = self._known(groups)
        of_slopes = self.change_margin(
            np.asarray(X, float) - self._centres.loc[labels].to_numpy(), level
        )
        return np.hypot(
            of_slopes,
            self._quantile(level) * np.sqrt(self._variance / self._sizes.loc[labels].to_numpy()),
        )

    def change_margin(self, change: ArrayLike, level: float = 0.95) -> NDArray[np.float64]:
        """Half the width of the confidence interval of ``change @ coefficients``, in which the effects cancel."""
        rows = np.asarray(change, float)
        return self._quantile(level) * np.sqrt(
            np.einsum("ij,jk,ik->i", rows, self.covariance, rows).clip(min=0)
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient with its standard error, confidence interval and two-sided p-value."""
        from scipy.special import stdtr

        margin = self._quantile(level) * self.standard_errors
        t = np.abs(self.coefficients) / self.standard_errors.clip(min=np.finfo(float).tiny ** 0.5)
        return pd.DataFrame(
            {
                "coefficient": self.coefficients,
                "standard_error": self.standard_errors,
                "low": self.coefficients - margin,
                "high": self.coefficients + margin,
                "p": 2 * stdtr(self.degrees_of_freedom, -t),
            }
        )

    def _quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def _known(self, groups: ArrayLike) -> pd.Index:
        labels = pd.Index(np.asarray(groups))
        if len(unseen := labels.difference(self.effects.index)):
            raise InputError(
                f"The panel has no effect for {listed(unseen)}. Fit it with rows of every group."
            )
        return labels


def _checked(X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    """The covariates and, last, the response, indexed by group."""
    x, response, labels = np.asarray(X, float), np.asarray(y, float).ravel(), np.asarray(groups)
    if x.ndim != 2 or not len(x) == len(response) == len(labels):
        raise InputError(
            f"X has shape {x.shape}, for {len(response)} responses and {len(labels)} groups. Match them."
        )
    values = np.column_stack([x, response])
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1) | pd.isna(labels))):
        raise InputError(f"Rows {listed(bad)} have missing or infinite values. Drop or fill them.")
    return pd.DataFrame(values, index=labels)


def _pseudo_inverse(x: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Columns are judged against their size before centring, so that units and rounding cannot hide a constant one."""
    scale = np.where(sizes > 0, sizes, 1)
    if np.linalg.matrix_rank(x / scale, tol=1e-10) < x.shape[1]:
        raise InputError(
            "A covariate never changes within a group, or is a mix of the others. Leave it out."
        )
    return np.linalg.pinv(x / scale) / scale[:, None]


def _explained(squares: float, deviations: NDArray[np.float64]) -> float:
    total = float(deviations @ deviations)
    return 1 - squares / total if total else 1.0
