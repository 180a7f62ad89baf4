"""What a model sees: zones with their exact sums and means, and a weighted sample of their cells."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np


class Column(NamedTuple):
    """One covariate: a layer, or the share of one of a class layer's codes."""

    name: str
    layer: str
    amount: bool
    code: float | None = None
    learn: bool = True  # False for a prior that is not among the covariates.


@dataclass(frozen=True)
class Cells:
    """Habitable cells. A model gives each a weight."""

    values: np.ndarray  # (columns, cells) float32, NaN for unknown.
    area_km2: np.ndarray
    x_km: np.ndarray  # East and north of the grid's middle.
    y_km: np.ndarray

    def __len__(self) -> int:
        return len(self.area_km2)

    def take(self, index: np.ndarray) -> "Cells":
        return Cells(
            self.values[:, index], self.area_km2[index], self.x_km[index], self.y_km[index]
        )


@dataclass(frozen=True)
class Sample:
    """A census and its covariates. Everything but the counts is over the habitable part of each zone."""

    columns: tuple[Column, ...]
    count: np.ndarray
    area_km2: np.ndarray
    centre_km: np.ndarray  # (zones, 2)
    sums: np.ndarray  # (zones, columns): an amount's sum, or a level's integral over km2.
    known: (
        np.ndarray
    )  # (zones, columns): the cells, for an amount, or the km2, for a level, that the sum is over.
    lowest: np.ndarray  # Each column's least and greatest value in any zone's cells.
    highest: np.ndarray
    cells: Cells
    zone: (
        np.ndarray
    )  # Each sampled cell's zone, ascending. A cell appears once for each zone that shares it.
    weight: (
        np.ndarray
    )  # Its coverage over its chance of being sampled: sum(weight x f) estimates a zone's sum of f.

    def __len__(self) -> int:
        return len(self.count)

    @property
    def means(self) -> np.ndarray:
        """Each column's mean value a cell, by zone; NaN where it is unknown throughout."""
        return np.divide(
            self.sums, self.known, out=np.full(self.sums.shape, np.nan), where=self.known > 0
        )

    def non_negative(self) -> list[int]:
        """The columns that people could be proportional to. An amount may have a few faulty cells below zero."""
        sums = self.sums.sum(axis=0)
        signed = [
            np.any(self.sums[:, k] < 0) if c.amount else self.lowest[k] < 0
            for k, c in enumerate(self.columns)
        ]
        return [k for k in range(len(self.columns)) if sums[k] > 0 and not signed[k]]

    def totals(self, by_cell: np.ndarray) -> np.ndarray:
        """Estimate each zone's sum of a value that is given for the sampled cells."""
        return np.bincount(self.zone, self.weight * by_cell, len(self))

    def subset(self, zones: np.ndarray) -> Self:
        """Keep some zones, given as a boolean array or ascending indices."""
        labels = np.full(len(self), -1)
        labels[zones] = np.arange(len(labels[zones]))
        return self.merged(labels)

    def merged(self, labels: np.ndarray) -> Self:
        """Join zone i into zone `labels[i]`, or drop it if that is negative. Labels run from 0 with no gaps."""
        kept = labels >= 0

        def added(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((labels.max(initial=-1) + 1, *values.shape[1:]))
            np.add.at(sums, labels[kept], values[kept])
            return sums

        cells = np.flatnonzero(kept[self.zone])
        cells = cells[np.argsort(labels[self.zone[cells]], kind="stable")]
        pull = self.area_km2[:, None] + 1e-12
        return replace(
            self,
            count=added(self.count),
            area_km2=added(self.area_km2),
            centre_km=added(self.centre_km * pull) / added(pull),
            sums=added(self.sums),
            known=added(self.known),
            cells=self.cells.take(cells),
            zone=labels[self.zone[cells]],
            weight=self.weight[cells],
        )
