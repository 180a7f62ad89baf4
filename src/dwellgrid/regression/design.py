"""The caller's arrays, checked: what a regression is fitted to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, listed

INTERCEPT = "intercept"


def numbers(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """Return a table of finite numbers, with a column if `values` is flat."""
    try:
        table: np.ndarray = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers only ({error}). Code categories as columns of 0 and 1."
        ) from None
    if table.ndim not in (1, 2):
        raise InputError(f"{name} has shape {table.shape}. Give it one row for each point.")
    table = np.array(table[:, None] if table.ndim == 1 else table, order="C")
    if rows is not None and len(table) != rows:
        raise InputError(
            f"{name} has {len(table):,} rows for {rows:,} points. Give it one row for each point."
        )
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise InputError(
            f"{name} is missing or infinite in rows {listed(bad)} (counted from 0). Drop or fill them."
        )
    return table


def coordinates(coords: Any, spherical: bool) -> np.ndarray:
    """Return points as rows of numbers, from those or from a GeoSeries of points."""
    if hasattr(coords, "geom_type"):
        if not (coords.geom_type == "Point").all():
            raise InputError("coords must be points. For polygons, pass their `centroid`.")
        if coords.crs is not None and coords.crs.is_geographic != spherical:
            raise InputError(
                f"coords are in {coords.crs.name}. Set spherical={not spherical}, or reproject them."
            )
        coords = coords.get_coordinates()
    table = numbers(coords, "coords")
    if not table.shape[1]:
        raise InputError("coords has no columns. Give it x and y.")
    if spherical and (table.shape[1] != 2 or (np.abs(table) > (360, 90)).any()):
        raise InputError(
            "With spherical=True, coords must be longitude and latitude in degrees, in that order."
        )
    return table


def column_names(X: Any) -> list[str] | None:
    """The names that a data frame gives its columns."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


def with_intercept(X: np.ndarray, intercept: bool) -> np.ndarray:
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


def dependencies(X: np.ndarray) -> dict[int, list[int]]:
    """For each column that earlier ones explain, those columns. A column of zeros needs none."""
    lengths = np.linalg.norm(X, axis=0)
    unit = X / np.where(lengths > 0, lengths, 1)
    kept: list[int] = []
    found = {}
    for column, values in enumerate(unit.T):
        shares = np.linalg.lstsq(unit[:, kept], values)[0]
        if np.linalg.norm(values - unit[:, kept] @ shares) > 1e-5:
            kept.append(column)
        else:
            found[column] = [
                other for other, share in zip(kept, shares, strict=True) if abs(share) > 1e-4
            ]
    return found


@dataclass(frozen=True)
class Design:
    """Terms (the intercept first, if there is one) of full rank, and the response."""

    X: np.ndarray
    y: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, X: Any, y: Any, points: int, intercept: bool) -> "Design":
        table, response = numbers(X, "X", points), numbers(y, "y", points)
        names = [INTERCEPT] * intercept + (
            column_names(X) or [f"x{i}" for i in range(table.shape[1])]
        )
        if response.shape[1] != 1:
            raise InputError(f"y has {response.shape[1]} columns. Fit one at a time.")
        if not names:
            raise InputError("X has no columns. Give it a covariate, or set intercept=True.")
        if points < len(names) + 3:
            raise InputError(
                f"{len(names)} terms need at least {len(names) + 3} points, and there are {points}."
            )
        table = with_intercept(table, intercept)
        for column, others in dependencies(table).items():
            cause = (
                f"is collinear with {listed(repr(names[other]) for other in others)}"
                if others
                else "is all zero"
            )
            raise InputError(
                f"X: {names[column]!r} {cause}, so it has no coefficient of its own. Drop it."
            )
        return cls(table, response[:, 0], names)

    @cached_property
    def projection(self) -> np.ndarray:
        """(X'X)^-1 X', found on columns of length 1 so that their units do not matter."""
        lengths = np.linalg.norm(self.X, axis=0)
        return np.linalg.pinv(self.X / lengths) / lengths[:, None]

    @cached_property
    def global_coefficients(self) -> np.ndarray:
        """The ordinary least-squares fit."""
        return self.projection @ self.y

    @property
    def products(self) -> np.ndarray:
        """The lower triangle of x x' for each point: its weighted sums are X'WX."""
        rows, columns = np.tril_indices(len(self.names))
        return np.take(self.X, rows, axis=1) * np.take(self.X, columns, axis=1)

    def unpack(self, triangles: np.ndarray) -> np.ndarray:
        """Symmetric matrices, from sums of `products`."""
        rows, columns = np.tril_indices(len(self.names))
        matrices = np.empty((len(triangles), len(self.names), len(self.names)))
        matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
        return matrices
