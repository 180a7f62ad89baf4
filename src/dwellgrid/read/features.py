"""A batch of points, lines or polygons, with their attributes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import unit_m
from dwellgrid.read import projection, shapes
from dwellgrid.read.shapes import Points
from dwellgrid.read.table import Table

MEASURES = ("length", "area")


@dataclass(frozen=True)
class Features:
    """Rows of a table, each with its place in `crs`."""

    table: Table
    places: Points | np.ndarray
    crs: str
    stored: "Features | None" = (
        None  # The same shapes as their file has them, if they were projected.
    )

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
        """Areas as a GIS shows them: on the file's plane, or else this one, if it is true to scale."""
        for features in filter(None, (self.stored, self)):
            if not features.points and projection.true_to_scale(features.geometry, features.crs):
                valid = features.geometry if features is self else shapes.repair(features.geometry)
                return shapely.area(valid) * unit_m(features.crs) ** 2
        return self.area_m2

    @cached_property
    def length_m(self) -> np.ndarray:
        """True lengths; of a polygon, that of its outline."""
        return np.zeros(len(self)) if self.points else projection.length_m(self.geometry, self.crs)

    @cached_property
    def boxes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """West, south, east and north of each; NaN where there is no geometry."""
        west, south, east, north = (
            self.points * 2 if self.points else shapely.bounds(self.geometry).T
        )
        return west, south, east, north

    @cached_property
    def placed(self) -> np.ndarray:
        """Which of them have coordinates."""
        return np.logical_and.reduce(
            [np.isfinite(side) for side in self.boxes[: 2 if self.points else 4]]
        )

    def take(self, keep: np.ndarray) -> Self:
        """Keep the features that a mask picks."""
        if keep.all():
            return self
        places = (
            (self.points[0][keep], self.points[1][keep]) if self.points else self.geometry[keep]
        )
        return replace(
            self,
            table=self.table.take(keep),
            places=places,
            stored=self.stored and self.stored.take(keep),
        )

    def evaluate(self, expression: Expression) -> np.ndarray:
        """Give each feature's value of the expression, NaN where it is unknown."""
        return np.broadcast_to(expression.evaluate(self._values(expression)), len(self)).copy()

    def holds(self, expression: Expression) -> np.ndarray:
        return np.broadcast_to(expression.holds(self._values(expression)), len(self))

    def _values(self, expression: Expression) -> dict[str, np.ndarray]:
        measured = [
            name
            for name in expression.names
            if name in MEASURES and self._is_measured(name, expression)
        ]
        return self.table.values(
            expression,
            {name: self.area_m2 if name == "area" else self.length_m for name in measured},
        )

    def _is_measured(self, name: str, expression: Expression) -> bool:
        """`length` and `area` are the feature's own, unless it is a point or the column of that name holds words."""
        if not self.table.find(name):
            return True
        words = name not in expression.numeric_names and not pd.api.types.is_numeric_dtype(
            self.table.cells(name)
        )
        return not (self.points or words)
