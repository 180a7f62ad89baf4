"""The caller's arrays, checked: what a regression is fitted to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, listed

INTERCEPT = "intercept"

# The largest longitude and latitude. Longitudes may run from -180 or from 0.
_MOST_DEGREES = (360, 90)

# Others explain a column of length 1 if they leave no more than this of it, and those with more
# than `_LEAST_SHARE` in it are named as the cause. Both are empirical, and far above rounding.
_MOST_UNEXPLAINED = 1e-5
_LEAST_SHARE = 1e-4

# AICc divides by the points less the parameters less 2, which must be above zero.
_SPARE_POINTS = 3


def numbers(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """Check that an argument is a table of finite numbers.

    Parameters
    ----------
    values : array_like
        What the caller gave. A flat array is taken as one column.
    name : str
        What to call it in an error.
    rows : int, optional
        The number of rows that it must have.

    Returns
    -------
    numpy.ndarray
        A copy as floats, with the shape (rows, columns).

    Examples
    --------
    >>> numbers([1, 2], "y").tolist()
    [[1.0], [2.0]]
    """
    try:
        table: np.ndarray = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers only ({error}). Code categories as columns of 0 and 1."
        ) from None
    if table.ndim not in (1, 2):
        raise InputError(f"{name} has shape {table.shape}. Give it one row for each point.")
    if table.ndim == 1:
        table = table[:, None]
    table = np.array(table, order="C")

    if rows is not None and len(table) != rows:
        raise InputError(
            f"{name} has {len(table):,} rows for {rows:,} points. Give it one row for each point."
        )
    bad_rows = np.flatnonzero(~np.isfinite(table).all(axis=1))
    if len(bad_rows):
        raise InputError(
            f"{name} is missing or infinite in rows {listed(bad_rows)} (counted from 0). "
            "Drop or fill them."
        )
    return table


def coordinates(coords: Any, spherical: bool) -> np.ndarray:
    """Check the coordinates of points.

    Parameters
    ----------
    coords : array_like or geopandas.GeoSeries
        A row of numbers, or a point geometry, for each point.
    spherical : bool
        Whether they must be longitude and latitude in degrees.

    Returns
    -------
    numpy.ndarray
        The coordinates, as (points, axes).
    """
    if hasattr(coords, "geom_type"):
        if not (coords.geom_type == "Point").all():
            raise InputError("coords must be points. For polygons, pass their `centroid`.")
        if coords.crs is not None and coords.crs.is_geographic != spherical:
            raise InputError(
                f"coords are in {coords.crs.name}. "
                f"Set spherical={not spherical}, or reproject them."
            )
        coords = coords.get_coordinates()
    table = numbers(coords, "coords")
    axes = table.shape[1]
    if not axes:
        raise InputError("coords has no columns. Give it x and y.")
    if spherical and (axes != 2 or (np.abs(table) > _MOST_DEGREES).any()):
        raise InputError(
            "With spherical=True, coords must be longitude and latitude in degrees, in that order."
        )
    return table


def column_names(X: Any) -> list[str] | None:
    """Read the names that a data frame gives its columns.

    Parameters
    ----------
    X : array_like or pandas.DataFrame
        The covariates, as the caller gave them.

    Returns
    -------
    list of str or None
        The names, or None for a plain array.
    """
    if not hasattr(X, "columns"):
        return None
    return [str(name) for name in X.columns]


def with_intercept(X: np.ndarray, intercept: bool) -> np.ndarray:
    """Turn covariates into terms.

    Parameters
    ----------
    X : numpy.ndarray
        The covariates, as (points, covariates).
    intercept : bool
        Whether to put a column of ones before them.

    Returns
    -------
    numpy.ndarray
        The terms, as (points, terms).
    """
    if not intercept:
        return X
    return np.column_stack([np.ones(len(X)), X])


def dependencies(X: np.ndarray) -> dict[int, list[int]]:
    """Find the columns that are linear combinations of earlier ones.

    Parameters
    ----------
    X : numpy.ndarray
        The terms, as (points, terms), in any units.

    Returns
    -------
    dict of int to list of int
        For each such column, the earlier ones that explain it. A column of zeros needs none.

    Examples
    --------
    The third column is twice the first, and the last is empty:

    >>> dependencies(np.array([[1, 0, 2, 0], [0, 1, 0, 0], [3, 1, 6, 0]]))
    {2: [0], 3: []}
    """
    lengths = np.linalg.norm(X, axis=0)
    unit = X / np.where(lengths > 0, lengths, 1)
    independent: list[int] = []
    explained_by = {}
    for column, values in enumerate(unit.T):
        earlier = unit[:, independent]
        shares = np.linalg.lstsq(earlier, values)[0]
        if np.linalg.norm(values - earlier @ shares) > _MOST_UNEXPLAINED:
            independent.append(column)
        else:
            causes = np.flatnonzero(np.abs(shares) > _LEAST_SHARE)
            explained_by[column] = [independent[cause] for cause in causes]
    return explained_by


def _require_full_rank(X: np.ndarray, names: list[str]) -> None:
    """Refuse the first term that earlier ones explain."""
    for column, others in dependencies(X).items():
        if others:
            cause = f"is collinear with {listed(repr(names[other]) for other in others)}"
        else:
            cause = "is all zero"
        raise InputError(
            f"X: {names[column]!r} {cause}, so it has no coefficient of its own. Drop it."
        )


@dataclass(frozen=True)
class Design:
    """The terms of a regression, which are of full rank, and its response.

    Attributes
    ----------
    X : numpy.ndarray
        The terms, as (points, terms). The intercept is first, if there is one.
    y : numpy.ndarray
        The response at each point.
    names : list of str
        The name of each term.
    """

    X: np.ndarray
    y: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, X: Any, y: Any, points: int, intercept: bool) -> "Design":
        """Check a caller's data, and name the terms.

        Parameters
        ----------
        X : array_like or pandas.DataFrame
            The covariates, as (points, covariates). Unnamed ones become "x0", "x1" and so on.
        y : array_like
            The response at each point.
        points : int
            The number of rows that both must have.
        intercept : bool
            Whether to add an intercept.

        Returns
        -------
        Design
            Copies of the data, ready to be fitted.
        """
        covariates = numbers(X, "X", points)
        response = numbers(y, "y", points)
        names = column_names(X) or [f"x{i}" for i in range(covariates.shape[1])]
        if intercept:
            names = [INTERCEPT, *names]

        if response.shape[1] != 1:
            raise InputError(f"y has {response.shape[1]} columns. Fit one at a time.")
        if not names:
            raise InputError("X has no columns. Give it a covariate, or set intercept=True.")
        fewest_points = len(names) + _SPARE_POINTS
        if points < fewest_points:
            raise InputError(
                f"{len(names)} terms need at least {fewest_points} points, and there are {points}."
            )
        terms = with_intercept(covariates, intercept=intercept)
        _require_full_rank(terms, names)
        return cls(terms, response[:, 0], names)

    @cached_property
    def projection(self) -> np.ndarray:
        """``(X'X)^-1 X'``, found on columns of length 1 so that their units do not matter."""
        lengths = np.linalg.norm(self.X, axis=0)
        return np.linalg.pinv(self.X / lengths) / lengths[:, None]

    @cached_property
    def global_coefficients(self) -> np.ndarray:
        """The ordinary least-squares fit."""
        return self.projection @ self.y

    @property
    def products(self) -> np.ndarray:
        """The lower triangle of ``x x'`` for each point. Its weighted sums are ``X'WX``."""
        rows, columns = np.tril_indices(len(self.names))
        return np.take(self.X, rows, axis=1) * np.take(self.X, columns, axis=1)

    def unpack(self, triangles: np.ndarray) -> np.ndarray:
        """Turn lower triangles into symmetric matrices.

        Parameters
        ----------
        triangles : numpy.ndarray
            Sums of `products`, with a row for each place.

        Returns
        -------
        numpy.ndarray
            The matrices, as (places, terms, terms).
        """
        terms = len(self.names)
        rows, columns = np.tril_indices(terms)
        matrices = np.empty((len(triangles), terms, terms))
        matrices[:, rows, columns] = triangles
        matrices[:, columns, rows] = triangles
        return matrices
