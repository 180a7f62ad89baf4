"""A batch of points, lines or polygons, with their attributes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely

from dwellgrid.crs import unit_m
from dwellgrid.expression.expression import Expression
from dwellgrid.read import projection, shapes
from dwellgrid.read.shapes import Points
from dwellgrid.read.table import Table

# An expression may use these names though no column has them, since each feature can be measured.
MEASURES = ("length", "area")


@dataclass(frozen=True)
class Features:
    """Rows of a table, each with its place.

    Attributes
    ----------
    table : Table
        The attributes, with a row for each feature.
    places : tuple of numpy.ndarray, or numpy.ndarray
        The x and the y of plain points, or else a shapely object for each row.
    crs : str
        The CRS that the places are in.
    stored : Features or None
        The same shapes as their file has them, if they were projected.
    """

    table: Table
    places: Points | np.ndarray
    crs: str
    stored: "Features | None" = None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def points(self) -> Points | None:
        """The x and y, if these are plain points."""
        return self.places if isinstance(self.places, tuple) else None

    @cached_property
    def geometry(self) -> np.ndarray:
        """Shapely objects. For plain points they are made only now, which is slow."""
        return shapely.points(*self.places) if isinstance(self.places, tuple) else self.places

    @cached_property
    def area_m2(self) -> np.ndarray:
        """True areas, on the ellipsoid."""
        return np.zeros(len(self)) if self.points else projection.area_m2(self.geometry, self.crs)

    @cached_property
    def drawn_m2(self) -> np.ndarray:
        """Areas as a GIS shows them: on the file's plane or else this one, if true to scale."""
        if self.stored and self.stored._is_true_to_scale():
            return _plane_area_m2(shapes.repair(self.stored.geometry), self.stored.crs)
        if self and self._is_true_to_scale():
            return _plane_area_m2(self.geometry, self.crs)
        return self.area_m2

    @cached_property
    def length_m(self) -> np.ndarray:
        """True lengths; of a polygon, that of its outline."""
        return np.zeros(len(self)) if self.points else projection.length_m(self.geometry, self.crs)

    @cached_property
    def boxes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """West, south, east and north of each; NaN where there is no geometry."""
        if self.points:
            x, y = self.points
            return x, y, x, y
        west, south, east, north = shapely.bounds(self.geometry).T
        return west, south, east, north

    @cached_property
    def placed(self) -> np.ndarray:
        """Which of them have coordinates."""
        coordinates = self.points or self.boxes
        return np.logical_and.reduce([np.isfinite(side) for side in coordinates])

    def take(self, keep: np.ndarray) -> Self:
        """Keep some of the features.

        Parameters
        ----------
        keep : numpy.ndarray of bool
            True for each feature that stays.

        Returns
        -------
        Features
            Those features, in order. It is this very batch if all stay.
        """
        if keep.all():
            return self
        places: Points | np.ndarray
        if self.points:
            x, y = self.points
            places = (x[keep], y[keep])
        else:
            places = self.geometry[keep]
        stored = self.stored and self.stored.take(keep)
        return replace(self, table=self.table.take(keep), places=places, stored=stored)

    def evaluate(self, expression: Expression) -> np.ndarray:
        """Compute an expression for each feature.

        Parameters
        ----------
        expression : Expression
            A formula of the columns, and of `length` in metres and `area` in square metres.

        Returns
        -------
        numpy.ndarray
            A value for each feature, NaN where it is unknown.
        """
        values = expression.evaluate(self._values(expression))
        return np.broadcast_to(values, len(self)).copy()

    def holds(self, expression: Expression) -> np.ndarray:
        """Test a condition on each feature.

        Parameters
        ----------
        expression : Expression
            A condition, of the same names as `evaluate` takes.

        Returns
        -------
        numpy.ndarray of bool
            A read-only mask of the features that meet it.
        """
        return np.broadcast_to(expression.holds(self._values(expression)), len(self))

    def _is_true_to_scale(self) -> bool:
        return not self.points and projection.true_to_scale(self.geometry, self.crs)

    def _values(self, expression: Expression) -> dict[str, np.ndarray]:
        measures = {}
        for name in expression.names:
            if name in MEASURES and self._is_measured(name, expression):
                measures[name] = self.area_m2 if name == "area" else self.length_m
        return self.table.values(expression, measures)

    def _is_measured(self, name: str, expression: Expression) -> bool:
        """A measure hides a column of its name, unless these are points or that holds words."""
        if not self.table.find(name):
            return True
        if name in expression.numeric_names:
            return not self.points
        return pd.api.types.is_numeric_dtype(self.table.cells(name)) and not self.points


def _plane_area_m2(geometry: np.ndarray, crs: str) -> np.ndarray:
    return shapely.area(geometry) * unit_m(crs) ** 2
