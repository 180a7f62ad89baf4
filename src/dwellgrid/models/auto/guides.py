"""The guides: simple densities that people may follow, of which the start is a sum.

A layer that is never negative gives two guides: itself, and its square root for when people thin
out where it is highest. A level also gives its *lows*, since people favour flat land and short
distances. Area is always a guide, so no layer's zeros can empty a cell.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from dwellgrid.models.sample import Cells, Sample

# A level's lows are measured from this quantile over the land, so that one pit cannot set them.
_BOTTOM_QUANTILE = 0.02
# They fall by a factor of e within this share of the level's mean height above that bottom. The
# size is empirical.
_LOWS_REACH = 2 / 3


class Shape(Enum):
    """How a guide follows from its column.

    Attributes
    ----------
    AREA
        It is the same everywhere, and has no column.
    LAYER
        It is the column itself, as a density.
    ROOT
        It is the square root of that density.
    LOWS
        It is 1 at the column's bottom, and falls exponentially as the column rises.
    """

    AREA = auto()
    LAYER = auto()
    ROOT = auto()
    LOWS = auto()


@dataclass(frozen=True)
class Guide:
    """One density that people may follow.

    Attributes
    ----------
    shape : Shape
        How it follows from its column.
    column : int or None
        The index of that column in the sample.
    amount : bool
        Whether the column is an amount, which is divided by the cell's area.
    bottom, reach : float
        For lows: the value up to which they are 1, and the rise over which they fall by e.
    """

    shape: Shape
    column: int | None = None
    amount: bool = False
    bottom: float = 0.0
    reach: float = 1.0

    @property
    def follows_column(self) -> bool:
        """Whether it rises with its column, as the layer itself and its root do."""
        return self.shape in (Shape.LAYER, Shape.ROOT)

    def density(self, cells: Cells) -> np.ndarray:
        """Give the guide's density, on a scale of its own.

        Parameters
        ----------
        cells : Cells
            Cells with no unknown values.

        Returns
        -------
        numpy.ndarray
            A non-negative float32 for each cell.
        """
        if self.column is None:
            return np.ones(len(cells), np.float32)
        above = np.maximum(cells.values[self.column] - np.float32(self.bottom), 0)
        if self.shape is Shape.LOWS:
            return np.exp(above / np.float32(-self.reach))
        if self.amount:
            above /= cells.area_km2.astype(np.float32)
        return np.sqrt(above) if self.shape is Shape.ROOT else above


def guides_of(sample: Sample, prior: int | None) -> list[Guide]:
    """List the guides that a sample's columns give.

    Parameters
    ----------
    sample : Sample
        Zones that each have sampled cells, with no unknown values.
    prior : int or None
        The column that the recipe names as the prior. It is a guide even if it has negatives.

    Returns
    -------
    list of Guide
        Area first. Each is positive in some sampled cell.
    """
    followable = [*sample.non_negative(), prior]
    area_km2 = sample.weight * sample.cells.area_km2
    guides = [Guide(Shape.AREA)]
    for index, column in enumerate(sample.columns):
        values = sample.cells.values[index]
        if index in followable and values.max() > 0:
            guides.append(Guide(Shape.LAYER, index, column.amount))
            guides.append(Guide(Shape.ROOT, index, column.amount))
        if column.learn and not column.amount:
            guides += _lows(index, values, area_km2)
    return guides


def _lows(column: int, values: np.ndarray, area_km2: np.ndarray) -> list[Guide]:
    """A level's lows, or nothing if the level is flat."""
    bottom = np.quantile(values, _BOTTOM_QUANTILE, weights=area_km2, method="inverted_cdf")
    mean_rise = np.average(np.maximum(values - bottom, 0), weights=area_km2)
    if not np.float32(mean_rise) > 0:
        return []
    return [Guide(Shape.LOWS, column, bottom=float(bottom), reach=_LOWS_REACH * float(mean_rise))]
