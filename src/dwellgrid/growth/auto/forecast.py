"""What the default method predicts for each site, before its candidates are blended."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.auto.learner import Ensemble
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.tiles import Engine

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
    gain_m : numpy.ndarray
        The height that the site would gain if it grew.
    height_m : numpy.ndarray
        The height that it has.
    nearness : numpy.ndarray
        The urban share around it.
    last_growth, wide_growth : numpy.ndarray
        The last period's growth around it, blurred a little and widely.
    cleared_m3 : numpy.ndarray
        The volume that it lost in that period.
    """

    log_chance: np.ndarray
    gain_m: np.ndarray
    height_m: np.ndarray
    nearness: np.ndarray
    last_growth: np.ndarray
    wide_growth: np.ndarray
    cleared_m3: np.ndarray

    def take(self, rows: np.ndarray) -> "SiteForecast":
        """Pick some of the sites.

        Parameters
        ----------
        rows : numpy.ndarray
            Their places in the table.

        Returns
        -------
        SiteForecast
            The forecast of those alone.
        """
        return SiteForecast(*(part[rows] for part in self))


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
    presence : Ensemble or None
        The chance that a cell is urban now. If it is given, it counts for as much as `chance`.
    """

    chance: Ensemble | None
    size: Ensemble | None
    mean_height_m: float = 0.0
    fill_gaps: bool = False
    presence: Ensemble | None = None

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
        table = features.learnable()
        height_m = features.height_m[0]
        zeros = np.zeros(len(flat), np.float32)
        log_chance = self.chance.log_predict(table) if self.chance else zeros
        if self.presence:
            log_chance = (log_chance + self.presence.log_predict(table)) / 2
        size_m = np.exp(self.size.log_predict(table)) if self.size else zeros + self.mean_height_m
        if self.fill_gaps:
            log_chance = log_chance - _CROWDING * height_m / size_m
            size_m = size_m / _STEPS_TO_FULL_HEIGHT
        return SiteForecast(
            log_chance, size_m, height_m, features.nearness[0], *features.last_growth
        )
