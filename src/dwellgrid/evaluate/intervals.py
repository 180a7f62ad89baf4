"""How far the people of a part of a zone may be from the map's figure, be that part a cell or a town.

A zone's count is known, so error comes only from dividing it. Each finer division adds relative variance, and adds more
among fewer people, as in Taylor's law. For a part with `a` of a zone's `n` people, that sums to

    variance = scale * a^2 * (a^-1/3 - n^-1/3) + a (1 - a/n)

The last term is the least that dividing whole people can have. `scale` is calibrated on held-out merged zones, and the
bounds are those of a gamma distribution.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries
from dwellgrid.zonal.homes import Homes

LEVEL = 0.9
FEWEST_TO_CALIBRATE = 5
EXPONENT = 1 / 3
DRIFT_A_YEAR = (
    0.05  # Assumed: a place's share of its region wanders by this much a year, as a random walk.
)
_DRIFT_OF_TOTAL = 0.1  # An interpolated total is this much less sure than a place's share of it.
_WIDEST = (
    2.8  # Past this coefficient of variation, a gamma distribution's upper bound would fall again.
)


@dataclass(frozen=True)
class Law:
    """The error of one year's map."""

    scale: float
    years: int = 0  # From the nearest census.
    carried: float = 0.0  # How far that census's finer zones still pin the map down.
    counted: bool = True  # False where the total itself is interpolated.

    @classmethod
    def calibrated(cls, counted: np.ndarray, mapped: np.ndarray, group: np.ndarray) -> Self:
        """The least scale whose intervals hold enough held-out zones, with the conformal allowance for few."""
        whole = np.bincount(group, counted)[group]
        wanted, least, most = min(math.ceil(LEVEL * (len(counted) + 1)), len(counted)), 1e-6, 1e6

        def held(scale: float) -> int:
            low, high = whole_people(*bounds(mapped, cls(scale).dividing(mapped, whole)))
            return int(((low <= counted) & (counted <= high)).sum())

        wanted = min(
            wanted, held(most)
        )  # No scale reaches people who live where the model has no weight.
        for _ in range(24):
            middle = math.sqrt(least * most)
            least, most = (least, middle) if held(middle) >= wanted else (middle, most)
        return cls(most)

    def aged(self, years: int, carried: float, counted: bool) -> Self:
        return replace(self, years=years, carried=carried, counted=counted)

    def dividing(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """The variance of a part of a known whole. A part and the rest share one error, so the smaller decides."""
        whole = np.maximum(whole, 1e-30)
        part = np.minimum(part, whole - part).clip(0)
        return self.scale * part**2 * (
            np.maximum(part, 1e-30) ** -EXPONENT - whole**-EXPONENT
        ) + part * (1 - part / whole)

    def drifting(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """The variance that the years since the census add to it."""
        rest = (1 - part / np.maximum(whole, 1e-30)).clip(0)
        return DRIFT_A_YEAR**2 * self.years * (part * rest) ** 2

    def variance(self, people: np.ndarray, kept: "Parts", census: "Parts | None") -> np.ndarray:
        """Of sums that are made of parts of the zones whose counts the map keeps, and of a carried census's."""
        variance = kept.added(self.dividing(kept.people, kept.whole))
        if census is not None:
            carried = self.carried * np.minimum(
                census.added(census.people) / np.maximum(people, 1e-30), 1
            )
            variance = (1 - carried) * variance + self.carried * census.added(
                self.dividing(census.people, census.whole)
            )
        variance += kept.added(self.drifting(kept.people, kept.whole))
        return (
            variance
            if self.counted
            else variance + (_DRIFT_OF_TOTAL * DRIFT_A_YEAR * people) ** 2 * self.years
        )

    def bounds(
        self, people: np.ndarray, kept: "Parts", census: "Parts | None"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bounds about the parts' sums, stretched to hold the map's own figure, which slivers can move."""
        low, high = bounds(kept.added(kept.people), self.variance(people, kept, census))
        high = np.minimum(high, kept.added(kept.whole)) if self.counted else high
        return np.minimum(low, people), np.maximum(high, people)


@dataclass(frozen=True)
class Parts:
    """Some sums, each made of parts of different zones."""

    sums: int
    of_sum: np.ndarray
    people: np.ndarray
    whole: np.ndarray  # The people of the part's zone.

    @classmethod
    def of_cells(cls, homes: Homes, tile: Tile, people: np.ndarray, by_polygon: np.ndarray) -> Self:
        """The parts of each of a tile's cells, whose `people` are flat. `by_polygon` has its zone's people."""
        polygon, cell, share = homes.zoning.coverage(tile).entries()
        (fractions,) = homes.fractions(Entries(cell, polygon, share))
        return cls(people.size, cell, people[cell] * fractions, by_polygon[polygon])

    def added(self, by_part: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_sum, by_part, self.sums).astype(np.float64)


def bounds(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The central interval of the gamma distribution with that mean and variance."""
    variation, (known, low, high) = np.sqrt(variance) / np.maximum(mean, 1e-30), _gamma_bounds()
    return mean * np.interp(variation, known, low), mean * np.interp(variation, known, high)


def whole_people(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round outwards, but not for the last bits of a sum."""
    return np.floor(low + 1e-6), np.ceil(high - 1e-6)


@cache
def _gamma_bounds() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bounds over the mean, by coefficient of variation."""
    from scipy.special import gammaincinv

    variation = np.linspace(0, _WIDEST, 281)
    shape = variation[1:] ** -2
    low, high = (
        np.append(1, gammaincinv(shape, tail) / shape)
        for tail in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
    )
    return variation, low, high
