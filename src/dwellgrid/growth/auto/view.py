"""What the default method sees of a city at one date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.layers.field import Field


class SiteFeatures(NamedTuple):
    """Groups of rows, with a column for each cell."""

    nearness: np.ndarray  # One row: the urban share around the cell, averaged over all the discs.
    height_m: np.ndarray  # One row; for flat growth, whether it is urban.
    wide: (
        np.ndarray
    )  # The drivers and the wider discs, which do not give the cell's own state away.
    close: np.ndarray
    trend: np.ndarray  # Growth a year since the date before; unknown if there is none.

    def learned(self, groups: int) -> np.ndarray:
        """The first of `wide`, `close` and `trend`, with a row for each cell."""
        return np.concatenate(self[2 : 2 + groups]).T


@dataclass(frozen=True)
class CityView:
    """A city's `built` layer and drivers. It is volume if `urban_from_m3` is given, and otherwise 0/1 urban land."""

    built: Field
    drivers: tuple[Field, ...]
    urban_from_m3: float | None
    before: Field | None = None
    years_since: int = 1

    def features(self, tile: Tile, flat: np.ndarray) -> SiteFeatures:
        built = np.nan_to_num(self.built.read(tile.padded(REACH)))
        grown = (
            None
            if self.before is None
            else np.maximum(built - self.before.read(tile.padded(REACH)), 0)
        )
        drivers = [driver.read(tile).take(flat)[None] for driver in self.drivers]
        urban = nearby(
            built if self.urban_from_m3 is None else built >= self.urban_from_m3, tile, flat
        )
        nearness, own = urban.mean(axis=0, keepdims=True), _inner(built, flat)
        trend = (
            np.full((len(urban), len(flat)), np.nan, np.float32)
            if grown is None
            else nearby(grown, tile, flat)
        )
        if self.urban_from_m3 is None:
            return SiteFeatures(
                nearness,
                own,
                np.concatenate([urban[2:], *drivers]),
                urban[:2],
                trend / self.years_since,
            )
        area_m2 = (self.built.grid.cell_areas_km2(tile, flat) * 1e6).astype(np.float32)
        heights, own = nearby(built, tile, flat) / area_m2, own / area_m2
        own_trend = trend[:1] if grown is None else _inner(grown, flat)
        trend = np.concatenate([trend, own_trend, own_trend / (own + 0.01)]) / (
            area_m2 * self.years_since
        )
        close = np.concatenate([urban[:2], heights[:2], own, own / (heights[:1] + 0.01)])
        return SiteFeatures(
            nearness, own, np.concatenate([urban[2:], heights[2:], *drivers]), close, trend
        )

    def table(self, tile: Tile, flat: np.ndarray) -> np.ndarray:
        """All that can be learned from, with a row for each feature."""
        return self.features(tile, flat).learned(3).T

    def widths(self) -> list[int]:
        """How many features there are in the first one, two and three groups."""
        features = self.features(Tile(0, 0, 1, 1), np.zeros(1, np.int64))
        return [features.learned(groups).shape[1] for groups in (1, 2, 3)]


def _inner(padded: np.ndarray, flat: np.ndarray) -> np.ndarray:
    return padded[REACH:-REACH, REACH:-REACH].take(flat)[None]
