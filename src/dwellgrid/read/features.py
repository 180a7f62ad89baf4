"""A batch of points, lines or polygons, with their attributes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import shapely

from dwellgrid.crs import unit_m
from dwellgrid.expression.expression import Expression
from dwellgrid.read import projection
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.shapes import Points, repair_flat
from dwellgrid.read.table import Table
from dwellgrid.read.vast import Wholes

# An expression may use these names though no column has them, since each feature can be measured.
MEASURES = ("length", "area")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Features:
    """Rows of a table, each with its place.

    Attributes
    ----------
    table : Table
        The attributes, with a row for each feature.
    places : tuple of numpy.ndarray, FlatShapes or numpy.ndarray
        The x and the y of plain points, or else a shape for each row: flat, or as shapely objects.
    crs : str
        The CRS that the places are in.
    stored : Features or None
        The same shapes as their file has them, if they were projected.
    wholes : Wholes or None
        What they were, if vast ones were cut. Areas and lengths are always those of whole shapes.
    wild_rows : tuple of int
        The rows of the file's batch that lost their shapes, for a vertex far off the globe.
    """

    table: Table
    places: Points | FlatShapes | np.ndarray
    crs: str
    stored: "Features | None" = None
    wholes: Wholes | None = None
    wild_rows: tuple[int, ...] = ()
    # Python's own `cached_property` makes all threads wait for each other, before version 3.12.
    _known: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def points(self) -> Points | None:
        """The x and y, if these are plain points."""
        return self.places if isinstance(self.places, tuple) else None

    @property
    def geometry(self) -> np.ndarray:
        """Shapely objects. Unless the places were given so, they are made now, which is slow."""
        places = self.places
        if isinstance(places, FlatShapes):
            return self.remembered("geometry", places.objects)
        if isinstance(places, tuple):
            return self.remembered("geometry", lambda: shapely.points(*places))
        return places

    @property
    def shapes(self) -> FlatShapes:
        """The places as flat shapes."""
        places = self.places
        if isinstance(places, tuple):
            return self.remembered("shapes", lambda: FlatShapes.of_points(*places))
        return self.remembered("shapes", lambda: FlatShapes.of(places))

    @property
    def area_m2(self) -> np.ndarray:
        """True areas, on the ellipsoid."""
        if self.points:
            return np.zeros(len(self))
        areas_m2 = self.remembered("area", lambda: projection.area_m2(self.shapes, self.crs))
        return _unless_cut(areas_m2, self.wholes.area_m2) if self.wholes else areas_m2

    @property
    def drawn_m2(self) -> np.ndarray:
        """Areas as a GIS shows them: on the file's plane or else this one, if true to scale."""
        areas_m2 = self.remembered("drawn", self._drawn_m2)
        return _unless_cut(areas_m2, self.wholes.area_m2) if self.wholes else areas_m2

    @property
    def length_m(self) -> np.ndarray:
        """True lengths; of a polygon, that of its outline."""
        if self.points:
            return np.zeros(len(self))
        lengths_m = self.remembered("length", lambda: projection.length_m(self.shapes, self.crs))
        return _unless_cut(lengths_m, self.wholes.length_m) if self.wholes else lengths_m

    @property
    def boxes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """West, south, east and north of each; NaN where there is no geometry."""
        places = self.places
        if isinstance(places, tuple):
            return *places, *places
        if isinstance(places, FlatShapes):
            west, south, east, north = places.measures.boxes
        else:
            west, south, east, north = self.remembered("boxes", lambda: shapely.bounds(places).T)
        return west, south, east, north

    @property
    def placed(self) -> np.ndarray:
        """Which of them have coordinates."""
        coordinates = self.points or self.boxes
        return self.remembered("placed", lambda: np.logical_and.reduce(np.isfinite(coordinates)))

    def remembered(self, name: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Compute something of this batch once, for all the layers that ask for it.

        Parameters
        ----------
        name : hashable
            Says all that the value rests on, apart from the batch.
        compute : callable
            Gives the value, which no caller may change.

        Returns
        -------
        object
            What `compute` gave the first time.
        """
        if name not in self._known:
            self._known[name] = compute()
        return self._known[name]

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
        places: Points | FlatShapes | np.ndarray
        if self.points:
            x, y = self.points
            places = (x[keep], y[keep])
        elif isinstance(self.places, FlatShapes):
            places = self.places.take(keep)
        else:
            places = self.geometry[keep]
        table = self.table.take(keep)
        stored = self.stored
        if stored and stored.places is self.places:
            stored = replace(stored, table=table, places=places)
        elif stored:
            stored = stored.take(keep)
        wholes = Wholes._make(values[keep] for values in self.wholes) if self.wholes else None
        return replace(self, table=table, places=places, stored=stored, wholes=wholes)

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
        values = self.remembered(expression, lambda: expression.evaluate(self._values(expression)))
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

    def _drawn_m2(self) -> np.ndarray:
        if self.stored and self.stored._is_true_to_scale():
            as_stored = self.stored.shapes
            valid = as_stored if as_stored is self.shapes else repair_flat(as_stored)
            return _plane_area_m2(valid, self.stored.crs)
        if self and self._is_true_to_scale():
            return _plane_area_m2(self.shapes, self.crs)
        return self.area_m2

    def _is_true_to_scale(self) -> bool:
        return not self.points and projection.true_to_scale(self.shapes, self.crs)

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


def _unless_cut(measured: np.ndarray, of_wholes: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(of_wholes), measured, of_wholes)


def _plane_area_m2(shapes: FlatShapes, crs: str) -> np.ndarray:
    return shapes.measures.area * unit_m(crs) ** 2
