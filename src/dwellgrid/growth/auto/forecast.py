"""The default method's prediction for a cell: what the trees have learned, blended with plain nearness."""

from dataclasses import dataclass

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.auto.learner import Ensemble
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.tiles import Engine

EVEN = 0.5
_LONELY = 1e-4  # The nearness of a cell with no urban land within reach.
_CROWDING = 3.0
_STEPS = 4.0


@dataclass(frozen=True)
class Forecast:
    """Models of the chance and of the size of growth in metres. Either may be absent, for want of examples.

    A size that is learned from the present is the height of like cells, not a gain. With `fill_gaps` a cell then rises
    towards it in a few steps, and is the less likely to rise the nearer it already is.
    """

    chance: Ensemble | None
    size: Ensemble | None
    mean_height_m: float = 0.0
    fill_gaps: bool = False

    def parts(self, engine: Engine, view: CityView, sites: Sites) -> np.ndarray:
        """Four rows: the learned log chance, the nearness, the log share of room, and the gain in metres."""

        def values(tile: Tile, flat: np.ndarray) -> np.ndarray:
            features = view.features(tile, flat)
            table, zeros = features.learned(3), np.zeros(len(flat), np.float32)
            chance = self.chance.log_predict(table) if self.chance else zeros
            size_m = (
                np.exp(self.size.log_predict(table)) if self.size else zeros + self.mean_height_m
            )
            room = -_CROWDING * features.height_m[0] / size_m if self.fill_gaps else zeros
            return np.stack(
                [chance, features.nearness[0], room, size_m / _STEPS if self.fill_gaps else size_m]
            )

        return sites.gather(engine, values, "Predicting growth")


def blended(parts: np.ndarray, blend: float, remoteness: np.ndarray | float = 0.0) -> np.ndarray:
    """The log chance of growth, of which `blend` is the learner's share. `remoteness` orders cells beyond reach."""
    chance, nearness, room, _ = parts
    return blend * chance + (1 - blend) * np.log(nearness + _LONELY / (1 + remoteness) ** 2) + room
