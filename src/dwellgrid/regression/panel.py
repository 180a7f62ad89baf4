"""Panel regression with a fixed effect for each group.

A *panel* observes the same groups, such as regions, several times. Its model is

    y = effect[group] + X @ coefficients + noise,

so the coefficients are learned only from how each group changes.
"""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dwellgrid.errors import InputError, listed

# What centring leaves of a covariate is only rounding, if it is less than this share of its size.
_RANK_TOLERANCE = 1e-10
# An exact fit has no error, and this keeps its t-values finite.
_TINY_ERROR = np.finfo(float).tiny ** 0.5


class Panel:
    """Least squares within groups.

    It equals a fit with one dummy variable a group, without building them.

    Attributes
    ----------
    coefficients, standard_errors : numpy.ndarray
        One of each for each covariate.
    covariance : numpy.ndarray
        That of the coefficients, as (covariates, covariates).
    effects : pandas.Series
        Each group's own intercept, by its label.
    r2 : float
        The share of all the variation that is explained, by the effects too.
    r2_within : float
        The share of the variation within groups that the covariates explain.
    degrees_of_freedom : int
        The rows less the effects and the coefficients.

    Examples
    --------
    Both groups rise by 2 for each unit, and "b" lies 10 above "a":

    >>> X = [[0], [1], [2], [0], [1], [2]]
    >>> panel = Panel().fit(X, [1, 3, 5, 11, 13, 15], groups=list("aaabbb"))
    >>> panel.predict([[3], [3]], ["a", "b"]).round(6).tolist()
    [7.0, 17.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Self:
        """Fit the coefficients and the effects.

        Parameters
        ----------
        X : array_like
            The covariates, as (rows, covariates). Each must change within some group.
        y : array_like
            The response in each row.
        groups : array_like
            The label of each row's group.

        Returns
        -------
        Panel
            This estimator, now fitted.
        """
        rows = _checked_rows(X, y, groups)
        by_group = rows.groupby(level=0)
        means = by_group.mean()
        within = (rows - by_group.transform("mean")).to_numpy()
        x_within = within[:, :-1]
        y_within = within[:, -1]
        covariates = x_within.shape[1]
        self.degrees_of_freedom = len(rows) - len(means) - covariates
        if self.degrees_of_freedom < 1:
            raise InputError(
                f"{len(rows)} rows cannot fit {len(means)} group effects and {covariates} "
                "coefficients. Add more years."
            )

        uncentred_sizes = np.linalg.norm(rows.to_numpy()[:, :-1], axis=0)
        solver = _pseudo_inverse(x_within, uncentred_sizes)
        self.coefficients = solver @ y_within
        self._centres = means.iloc[:, :-1]
        self._group_sizes = by_group.size()
        self.effects = means.iloc[:, -1] - self._centres @ self.coefficients

        residuals = y_within - x_within @ self.coefficients
        rss = float(np.sum(residuals**2))
        self._variance = rss / self.degrees_of_freedom
        self.covariance = self._variance * solver @ solver.T
        self.standard_errors = np.sqrt(np.diag(self.covariance))
        response = rows.iloc[:, -1]
        self.r2 = _explained(rss, (response - response.mean()).to_numpy())
        self.r2_within = _explained(rss, y_within)
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike) -> NDArray[np.float64]:
        """Predict the response of groups that the fit has seen.

        Parameters
        ----------
        X : array_like
            The covariates, as (rows, covariates).
        groups : array_like
            The label of each row's group.

        Returns
        -------
        numpy.ndarray
            The expected response in each row.
        """
        effects = self.effects.loc[self._known(groups)].to_numpy()
        return effects + np.asarray(X, float) @ self.coefficients

    def margin(self, X: ArrayLike, groups: ArrayLike, level: float = 0.95) -> NDArray[np.float64]:
        """Compute half the width of the confidence interval of `predict`.

        Parameters
        ----------
        X : array_like
            The covariates, as (rows, covariates).
        groups : array_like
            The label of each row's group.
        level : float
            The interval's confidence, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            The margin of each row, in the response's unit.
        """
        labels = self._known(groups)
        from_centre = np.asarray(X, float) - self._centres.loc[labels].to_numpy()
        of_slopes = self.change_margin(from_centre, level)
        group_sizes = self._group_sizes.loc[labels].to_numpy()
        of_means = self._quantile(level) * np.sqrt(self._variance / group_sizes)
        return np.hypot(of_slopes, of_means)

    def change_margin(self, change: ArrayLike, level: float = 0.95) -> NDArray[np.float64]:
        """Compute half the width of the confidence interval of ``change @ coefficients``.

        That is a change within one group, in which its effect cancels.

        Parameters
        ----------
        change : array_like
            How much the covariates change, as (rows, covariates).
        level : float
            The interval's confidence, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            The margin of each row, in the response's unit.
        """
        rows = np.asarray(change, float)
        variances = np.einsum("ij,jk,ik->i", rows, self.covariance, rows).clip(min=0)
        return self._quantile(level) * np.sqrt(variances)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float
            The confidence of their intervals, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for each covariate: its `coefficient`, `standard_error`, the interval from `low`
            to `high`, and the two-sided `p`.
        """
        from scipy.special import stdtr

        margin = self._quantile(level) * self.standard_errors
        t_values = np.abs(self.coefficients) / self.standard_errors.clip(min=_TINY_ERROR)
        columns = {
            "coefficient": self.coefficients,
            "standard_error": self.standard_errors,
            "low": self.coefficients - margin,
            "high": self.coefficients + margin,
            "p": 2 * stdtr(self.degrees_of_freedom, -t_values),
        }
        return pd.DataFrame(columns)

    def _quantile(self, level: float) -> float:
        """Give the number of standard errors in the margin of a two-sided interval."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def _known(self, groups: ArrayLike) -> pd.Index:
        """Give the labels as an index, and refuse any that the fit has not seen."""
        labels = pd.Index(np.asarray(groups))
        unseen = labels.difference(self.effects.index)
        if len(unseen):
            raise InputError(
                f"The panel has no effect for {listed(unseen)}. Fit it with rows of every group."
            )
        return labels


def _checked_rows(X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    """Give the covariates and, last, the response, indexed by group."""
    covariates = np.asarray(X, float)
    response = np.asarray(y, float).ravel()
    labels = np.asarray(groups)
    if covariates.ndim != 2 or not len(covariates) == len(response) == len(labels):
        raise InputError(
            f"X has shape {covariates.shape}, for {len(response)} responses and {len(labels)} "
            "groups. Match them."
        )
    values = np.column_stack([covariates, response])
    bad_rows = np.flatnonzero(~np.isfinite(values).all(axis=1) | pd.isna(labels))
    if len(bad_rows):
        raise InputError(
            f"Rows {listed(bad_rows)} have missing or infinite values. Drop or fill them."
        )
    return pd.DataFrame(values, index=labels)


def _pseudo_inverse(x: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give the matrix that takes a response to its coefficients, if `x` is of full rank.

    Columns are judged against their size before centring, so that units and rounding cannot hide a
    constant one.
    """
    scale = np.where(sizes > 0, sizes, 1)
    scaled = x / scale
    if np.linalg.matrix_rank(scaled, tol=_RANK_TOLERANCE) < x.shape[1]:
        raise InputError(
            "A covariate never changes within a group, or is a mix of the others. Leave it out."
        )
    return np.linalg.pinv(scaled) / scale[:, None]


def _explained(rss: float, deviations: NDArray[np.float64]) -> float:
    """Give R2, which is 1 if there are no deviations to explain."""
    total = float(deviations @ deviations)
    return 1 - rss / total if total else 1.0
