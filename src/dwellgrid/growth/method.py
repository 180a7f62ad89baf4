"""What a growth method is, and the values that it works on.

A site is a cell that can change. Arrays here have a row for each site, unless they are by region.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.growth.sites.sites import Sites
from dwellgrid.layers.stack import Stack
from dwellgrid.summary.growth import GrowthModelRecord, SkillRecord
from dwellgrid.when import When


class Period(NamedTuple):
    """The years of a scenario that share one prediction.

    Attributes
    ----------
    began : When
        The date of the city that the prediction is made from.
    ends : When
        The last date that it serves, whose drivers it uses.
    before : When or None
        When the period before this one began. None for the first period.
    """

    began: When
    ends: When
    before: When | None


class Offer(NamedTuple):
    """One period's prediction, which all the runs share.

    Attributes
    ----------
    rank : numpy.ndarray
        Higher for a site that is likelier to grow, on the method's own scale.
    gain_m3 : numpy.ndarray
        The volume that each site would gain if it grew, or is expected to gain in the period.
    added_m3 : numpy.ndarray
        The volume that the map's run had added to each site when the prediction was made.
    """

    rank: np.ndarray
    gain_m3: np.ndarray
    added_m3: np.ndarray


@dataclass
class Realisation:
    """One possible future of the sites, also called a run. A method's steps change it in place.

    Attributes
    ----------
    number : int
        Run 0 is the map. The others make the likelihood, and some may be kept.
    urban : numpy.ndarray
        Whether each site is urban by now.
    added_m3 : numpy.ndarray
        The volume that each site has gained since the start.
    gained : numpy.ndarray
        What each region has gained since the start, in the demand's unit.
    neighbours : numpy.ndarray or None
        How many of each site's eight neighbours are urban, for a method that counts them.
    """

    number: int
    urban: np.ndarray
    added_m3: np.ndarray
    gained: np.ndarray
    neighbours: np.ndarray | None = None

    @classmethod
    def start(cls, number: int, sites: Sites, regions: int) -> "Realisation":
        """Begin a run in which nothing has grown yet.

        Parameters
        ----------
        number : int
            0 for the map, and a number of its own for each other run.
        sites : Sites
            The cells that can change, as they are at the start.
        regions : int
            How many regions there are.

        Returns
        -------
        Realisation
            A state that shares no array with `sites`.
        """
        return cls(
            number=number,
            urban=sites.urban.copy(),
            added_m3=np.zeros(len(sites), np.float32),
            gained=np.zeros(regions),
        )

    def turn_urban(self, rows: np.ndarray, offer: Offer) -> None:
        """Make some open sites urban, and build on each what was predicted for it.

        Parameters
        ----------
        rows : numpy.ndarray
            Their positions in the table of sites.
        offer : Offer
            The period's prediction.
        """
        self.urban[rows] = True
        self.added_m3[rows] = offer.gain_m3[rows]


class GrowthMethod(ABC):
    """A fitted way to grow.

    Prediction is done tile by tile. The steps that follow it work on the table of sites alone.

    Attributes
    ----------
    sites : Sites
        The cells that can change, as they are at the start.
    model : GrowthModelRecord
        What was fitted, for the summary.
    check : SkillRecord or None
        The method's skill on what it has not seen, if that could be measured.
    """

    sites: Sites
    model: GrowthModelRecord
    check: SkillRecord | None

    @abstractmethod
    def predict(
        self, stack: Stack, period: Period, need: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict where the city grows in one period, and by how much.

        Parameters
        ----------
        stack : Stack
            The layers, with what has grown until the period began.
        period : Period
            The years to predict for.
        need : numpy.ndarray
            What each region must gain in the period, in the demand's unit.

        Returns
        -------
        rank : numpy.ndarray
            Higher for a site that is likelier to grow.
        gain_m3 : numpy.ndarray
            The volume that each site would gain if it grew.
        """

    @abstractmethod
    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Build until each region has gained what it needs, or is full.

        Parameters
        ----------
        run : Realisation
            The state to build on. Its sites are changed, but the caller updates its `gained`.
        offer : Offer
            The period's prediction.
        need : numpy.ndarray
            What each region has yet to gain, in the demand's unit.
        random : numpy.random.Generator
            The source of all the step's draws.

        Returns
        -------
        numpy.ndarray
            What each region gained in this step, in the demand's unit.
        """
