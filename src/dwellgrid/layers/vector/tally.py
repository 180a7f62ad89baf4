"""A tally: what a layer adds up for each feature."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.read.features import Features


@dataclass(frozen=True)
class Tally:
    """A value for each feature that meets a condition.

    A subclass may weigh or place features in another way. The `repr` is part of the key of the
    tally's index, so the fields must hold all that the values rest on.

    Attributes
    ----------
    where : Expression or None
        The condition that a feature must meet to count. By default all do.
    value : Expression or None
        What a feature counts for, by default 1.
    needs_places : bool
        Whether it matters where in a cell the values lie. That is the same for a whole class.
    """

    needs_places: ClassVar[bool] = False
    where: Expression | None = None
    value: Expression | None = None

    @property
    def columns(self) -> list[str]:
        """The attributes that must be read from the file."""
        return columns_in(self.where, self.value)

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Give each feature its value.

        Parameters
        ----------
        features : Features
            A batch of features that all meet `where`.

        Returns
        -------
        values : numpy.ndarray
            One for each feature, and NaN where it is unknown.
        flags : dict of str to numpy.ndarray of bool
            Marks the features of each kind whose number a user should be told.
        """
        values = features.evaluate(self.value) if self.value else np.ones(len(features))
        return values, {"unknown": np.isnan(values), "negative": values < 0}

    def grouped(self, features: Features) -> tuple[np.ndarray, list[str]] | None:
        """Sort the features into groups, whose sums can then be had apart.

        Parameters
        ----------
        features : Features
            A batch of features that all meet `where`.

        Returns
        -------
        tuple of (numpy.ndarray, list of str), or None
            Each feature's position in a list of names, and that list, in which each name stands
            once and has some feature. Here there are no groups.
        """
        return None

    def placed(self, features: Features) -> Features:
        """Give the shapes over which the values are spread.

        Parameters
        ----------
        features : Features
            A batch as it was read.

        Returns
        -------
        Features
            The same features in the same order. Here they keep their own shapes.
        """
        return features


def columns_in(*expressions: Expression | None) -> list[str]:
    """List the attributes that some expressions use.

    Parameters
    ----------
    *expressions : Expression or None
        Values of a definition's keys, with None for a key that was not given.

    Returns
    -------
    list of str
        The names in each expression in turn.

    Examples
    --------
    >>> columns_in(Expression("floors * 3"), None, Expression("height"))
    ['floors', 'height']
    """
    columns: list[str] = []
    for expression in expressions:
        if expression:
            columns.extend(expression.names)
    return columns
