"""The default method's prediction: what the trees have learned, blended with plain nearness.

A blend is the trees' share in a site's rank, from 0 to 1. Nearness to urban land has the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.auto.learner import Ensemble
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.tiles import Engine

EVEN_BLEND = 0.5
"""The blend that holds until a hindcast gives evidence for another."""

# The nearness of a cell with no urban land within reach. It keeps the logarithm finite.
_LEAST_NEARNESS = 1e-4

# When gaps are filled, a cell that is as tall as like cells has a log chance this much lower than
# an empty one, and a cell reaches their height in this many usual gains. Both are empirical, with
# no recorded derivation.
_CROWDING = 3.0
_STEPS_TO_FULL_HEIGHT = 4.0


class SiteForecast(NamedTuple):
    """The parts of a forecast, before they are blended. Each has a value for each site.

    Attributes
    ----------
    log_chance : numpy.ndarray
        The logarithm of the chance of growth that the trees give. Zero if there are none.
    nearness : numpy.ndarray
        The urban share around the site.
    log_room : numpy.ndarray
        The logarithm of the share of its chance that a site keeps for the room that it has left.
    gain_m : numpy.ndarray
        The height that the site would gain if it grew.
    """

    log_chance: np.ndarray
    nearness: np.ndarray
    log_room: np.ndarray
    gain_m: np.ndarray

    def rank(self, blend: float, remoteness: np.ndarray | float = 0.0) -> np.ndarray:
        """Blend the parts into each site's log chance of growth.

        Parameters
        ----------
        blend : float
            The trees' share, from 0 to 1.
        remoteness : numpy.ndarray or float, optional
            Each site's distance to urban land, over the radius of the widest disc. It orders the
            sites that have no urban land within reach.

        Returns
        -------
        numpy.ndarray
            Higher for a site that is likelier to grow.
        """
        log_nearness = np.log(self.nearness + _LEAST_NEARNESS / (1 + remoteness) ** 2)
        return blend * self.log_chance + (1 - blend) * log_nearness + self.log_room


@dataclass(frozen=True)
class Forecast:
    """Models of the chance and of the size of growth. Either may be absent, for want of examples.

    Attributes
    ----------
    chance : Ensemble or None
        The chance that a cell grows.
    size : Ensemble or None
        Its gain in metres. If that is learned from the present, it is the height of like cells, and
        not a gain.
    mean_height_m : float
        The size of every cell, if there is no model of it.
    fill_gaps : bool
        Whether a cell rises towards the size in a few steps, and is the less likely to rise the
        nearer it already is.
    """

    chance: Ensemble | None
    size: Ensemble | None
    mean_height_m: float = 0.0
    fill_gaps: bool = False

    def predict(self, engine: Engine, view: CityView, sites: Sites) -> SiteForecast:
        """Apply the models to a city.

        Parameters
        ----------
        engine : Engine
            Does the work, tile by tile.
        view : CityView
            The city before it grows.
        sites : Sites
            The cells to predict for.

        Returns
        -------
        SiteForecast
            The parts of each site's rank, and its gain.
        """

        def predict_tile(tile: Tile, flat: np.ndarray) -> np.ndarray:
            return np.stack(self._predict_cells(view, tile, flat))

        return SiteForecast(*sites.gather(engine, predict_tile, "Predicting growth"))

    def _predict_cells(self, view: CityView, tile: Tile, flat: np.ndarray) -> SiteForecast:
        features = view.features(tile, flat)
        table = features.learnable().T
        nearness = features.nearness[0]
        zeros = np.zeros(len(flat), np.float32)
        log_chance = self.chance.log_predict(table) if self.chance else zeros
        size_m = np.exp(self.size.log_predict(table)) if self.size else zeros + self.mean_height_m
        if not self.fill_gaps:
            return SiteForecast(log_chance, nearness, log_room=zeros, gain_m=size_m)

        log_room = -_CROWDING * features.height_m[0] / size_m
        return SiteForecast(log_chance, nearness, log_room, gain_m=size_m / _STEPS_TO_FULL_HEIGHT)
