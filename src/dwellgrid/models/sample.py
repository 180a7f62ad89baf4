"""What a model sees: zones with their exact sums and means, and a weighted sample of cells."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

# These two keep a divisor from zero. The first is far below any real area, sum or norm, and leaves
# room for a large dividend. The second is near the least float, and suits a dividend that is 0 too.
SMALL_DIVISOR = 1e-12
LEAST_DIVISOR = 1e-300


class Column(NamedTuple):
    """One covariate: a layer, or the share of one of a class layer's codes.

    Attributes
    ----------
    name : str
        The layer's name, or ``layer=code``.
    layer : str
        The layer that it is read from.
    amount : bool
        Whether it adds up over cells, as volume does. If not it is a level, such as a height.
    code : float or None
        The class whose share it is, if the layer is of classes.
    learn : bool
        False for a prior that is not among the covariates.
    """

    name: str
    layer: str
    amount: bool
    code: float | None = None
    learn: bool = True


@dataclass(frozen=True)
class Cells:
    """Habitable cells. A model gives each a weight.

    Attributes
    ----------
    values : numpy.ndarray
        (columns, cells) float32, with NaN for unknown.
    area_km2 : numpy.ndarray
        Each cell's whole area.
    x_km, y_km : numpy.ndarray
        How far each cell is east, and north, of the grid's middle.
    """

    values: np.ndarray
    area_km2: np.ndarray
    x_km: np.ndarray
    y_km: np.ndarray

    def __len__(self) -> int:
        return len(self.area_km2)

    def take(self, index: np.ndarray) -> "Cells":
        """Select some of the cells.

        Parameters
        ----------
        index : numpy.ndarray
            Their positions, which may repeat.

        Returns
        -------
        Cells
            Those cells, in that order.
        """
        values = self.values[:, index]
        return Cells(values, self.area_km2[index], self.x_km[index], self.y_km[index])


@dataclass(frozen=True)
class Sample:
    """A census and its covariates. All but the counts are over the habitable part of each zone.

    Attributes
    ----------
    columns : tuple of Column
        The covariates.
    count : numpy.ndarray
        Each zone's people.
    area_km2 : numpy.ndarray
        Each zone's habitable area.
    centre_km : numpy.ndarray
        (zones, 2): how far each zone's middle is east and north of the grid's.
    sums : numpy.ndarray
        (zones, columns): an amount's sum, or a level's integral over km2.
    known : numpy.ndarray
        (zones, columns): the cells, for an amount, or the km2, for a level, that the sum is over.
    lowest, highest : numpy.ndarray
        Each column's least and greatest value in any zone's cells.
    cells : Cells
        The sampled cells. A cell appears once for each zone that shares it.
    zone : numpy.ndarray
        Each sampled cell's zone, ascending.
    weight : numpy.ndarray
        Each sampled cell's coverage over its chance of being sampled, so that ``sum(weight * f)``
        estimates a zone's sum of ``f``.
    """

    columns: tuple[Column, ...]
    count: np.ndarray
    area_km2: np.ndarray
    centre_km: np.ndarray
    sums: np.ndarray
    known: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    cells: Cells
    zone: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.count)

    @property
    def means(self) -> np.ndarray:
        """Each column's mean value a cell, by zone; NaN where it is unknown throughout."""
        unknown = np.full(self.sums.shape, np.nan)
        return np.divide(self.sums, self.known, out=unknown, where=self.known > 0)

    @property
    def overall_means(self) -> np.ndarray:
        """Each column's mean value a cell, over all the zones; 0 if it is unknown throughout."""
        return self.sums.sum(axis=0) / np.maximum(self.known.sum(axis=0), LEAST_DIVISOR)

    @property
    def log_density(self) -> np.ndarray:
        """Each zone's ``log(1 + people per km2)``. Every zone must have some habitable area."""
        return np.log1p(self.count / self.area_km2)

    def learnable(self) -> list[int]:
        """The indices of the columns that a model may learn from."""
        return [index for index, column in enumerate(self.columns) if column.learn]

    def non_negative(self) -> list[int]:
        """The indices of the columns that people could be proportional to."""
        totals = self.sums.sum(axis=0)
        found = []
        for index, column in enumerate(self.columns):
            # An amount may have a few faulty cells below zero, so it is judged by its zones' sums.
            signed = np.any(self.sums[:, index] < 0) if column.amount else self.lowest[index] < 0
            if totals[index] > 0 and not signed:
                found.append(index)
        return found

    def totals(self, by_cell: np.ndarray) -> np.ndarray:
        """Estimate each zone's sum of a value.

        Parameters
        ----------
        by_cell : numpy.ndarray
            The value in each sampled cell.

        Returns
        -------
        numpy.ndarray
            Its estimated sum over all the habitable cells of each zone.
        """
        return np.bincount(self.zone, self.weight * by_cell, len(self))

    def subset(self, zones: np.ndarray) -> Self:
        """Keep some zones.

        Parameters
        ----------
        zones : numpy.ndarray
            A boolean for each zone, or ascending indices.

        Returns
        -------
        Sample
            Those zones, numbered from 0, with their cells.
        """
        labels = np.full(len(self), -1)
        labels[zones] = np.arange(len(labels[zones]))
        return self.merged(labels)

    def merged(self, labels: np.ndarray) -> Self:
        """Join zones into larger ones.

        Parameters
        ----------
        labels : numpy.ndarray
            The new zone of each zone, or a negative number to drop it. Labels run from 0 with no
            gaps.

        Returns
        -------
        Sample
            The new zones, with their cells.
        """
        kept = labels >= 0
        new_zones = labels.max(initial=-1) + 1

        def added(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((new_zones, *values.shape[1:]))
            np.add.at(sums, labels[kept], values[kept])
            return sums

        cells = np.flatnonzero(kept[self.zone])
        cells = cells[np.argsort(labels[self.zone[cells]], kind="stable")]
        pull_on_centre = self.area_km2[:, None] + SMALL_DIVISOR
        return replace(
            self,
            count=added(self.count),
            area_km2=added(self.area_km2),
            centre_km=added(self.centre_km * pull_on_centre) / added(pull_on_centre),
            sums=added(self.sums),
            known=added(self.known),
            cells=self.cells.take(cells),
            zone=labels[self.zone[cells]],
            weight=self.weight[cells],
        )
