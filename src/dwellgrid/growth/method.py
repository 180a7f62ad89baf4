"""One possible future of the sites, and what a growth method is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dwellgrid.growth.sites.sites import Sites
from dwellgrid.layers.stack import Stack
from dwellgrid.when import When


class Period(NamedTuple):
    """The years of a scenario that share one prediction."""

    began: When
    ends: When
    before: When | None  # When the period before it began; none for the first.


class Offer(NamedTuple):
    """One period's prediction: how each site ranks, what it would gain, and what the map's run had added."""

    rank: np.ndarray
    gain_m3: np.ndarray
    added_m3: np.ndarray


@dataclass
class Realisation:
    """The sites' state. Run 0 is the map; the others only make the likelihood."""

    number: int
    urban: np.ndarray
    added_m3: np.ndarray
    gained: np.ndarray  # By region, in the demand's unit.
    neighbours: np.ndarray | None = None  # Urban ones of the eight, for a method that counts them.

    @classmethod
    def start(cls, number: int, sites: Sites, regions: int) -> "Realisation":
        return cls(number, sites.urban.copy(), np.zeros(len(sites), np.float32), np.zeros(regions))

    def turn_urban(self, rows: np.ndarray, offer: Offer) -> None:
        self.urban[rows] = True
        self.added_m3[rows] = offer.gain_m3[rows]


class GrowthMethod(ABC):
    """A fitted way to grow. Prediction is tile work; the steps that follow are work on the table of sites."""

    sites: Sites
    model: dict[str, Any]
    """What was fitted, for the summary."""
    check: dict[str, Any] | None
    """Its skill on what it has not seen, if that could be measured."""

    @abstractmethod
    def predict(self, stack: Stack, period: Period) -> tuple[np.ndarray, np.ndarray]:
        """Each site's rank and gain in cubic metres, given a stack with what has grown until the period began."""

    @abstractmethod
    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Build until each region has gained its `need` or is full, and give what each gained."""
