"""What the default method sees of a city at one date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.layers.field import Field

# The discs of 1.5 and 3 cells all but show whether the cell itself is built on.
_CLOSE_DISCS = 2

# A centimetre is added to a height that is divided by, so that the ratio is finite on empty land.
_HEIGHT_OFFSET_M = 0.01


class FeatureWidths(NamedTuple):
    """How many of the first features a model sees, for three kinds of model.

    Attributes
    ----------
    wide : int
        For one that must not see the cell's own state.
    state : int
        For one that sees all of the city as it is.
    with_trend : int
        For one that also sees how the city has grown of late. This is all the features.
    """

    wide: int
    state: int
    with_trend: int


class SiteFeatures(NamedTuple):
    """What is known of some cells. Each group has a row for each feature, and a column a cell.

    Attributes
    ----------
    nearness : numpy.ndarray
        One row: the urban share around the cell, averaged over all the discs.
    height_m : numpy.ndarray
        One row: the cell's volume over its area. For growth by area, whether it is urban.
    wide : numpy.ndarray
        The wider discs and the drivers, which do not give the cell's own state away.
    close : numpy.ndarray
        The smallest discs and, for growth by volume, the cell's own height.
    trend : numpy.ndarray
        The growth a year since the date before. It is NaN if there is no such date.
    """

    nearness: np.ndarray
    height_m: np.ndarray
    wide: np.ndarray
    close: np.ndarray
    trend: np.ndarray

    def learnable(self) -> np.ndarray:
        """All that can be learned from: the rows of `wide`, then of `close`, then of `trend`."""
        return np.concatenate([self.wide, self.close, self.trend])


@dataclass(frozen=True)
class CityView:
    """A city at one date, as the layers that its features are made from.

    Attributes
    ----------
    built : Field
        Cubic metres a cell if `urban_from_m3` is given, and otherwise 1 on urban land.
    drivers : tuple of Field
        The other layers that may steer growth, such as slope.
    urban_from_m3 : float or None
        The volume from which a cell is urban. None for growth by area.
    before : Field or None
        The same layer as `built` at the date before, if there is one.
    years_since : int
        The years from that date to this one.
    """

    built: Field
    drivers: tuple[Field, ...]
    urban_from_m3: float | None
    before: Field | None = None
    years_since: int = 1

    def features(self, tile: Tile, flat: np.ndarray) -> SiteFeatures:
        """Describe some cells by what is built in discs around them, and by their drivers.

        Parameters
        ----------
        tile : Tile
            The part of the grid that holds the cells.
        flat : numpy.ndarray
            The cells' flat indexes in the tile.

        Returns
        -------
        SiteFeatures
            The features, in groups.
        """
        padded = tile.padded(REACH)
        built = np.nan_to_num(self.built.read(padded))
        grown = None
        if self.before is not None:
            grown = np.maximum(built - self.before.read(padded), 0)
        drivers = [driver.read(tile).take(flat)[None] for driver in self.drivers]

        urban = built if self.urban_from_m3 is None else built >= self.urban_from_m3
        urban_shares = nearby(urban, tile, flat)
        if grown is None:
            grown_nearby = np.full(urban_shares.shape, np.nan, np.float32)
        else:
            grown_nearby = nearby(grown, tile, flat)
        nearness = urban_shares.mean(axis=0, keepdims=True)
        close_shares = urban_shares[:_CLOSE_DISCS]
        wide_shares = urban_shares[_CLOSE_DISCS:]

        if self.urban_from_m3 is None:
            return SiteFeatures(
                nearness=nearness,
                height_m=_own_values(built, flat),
                wide=np.concatenate([wide_shares, *drivers]),
                close=close_shares,
                trend=grown_nearby / self.years_since,
            )

        area_m2 = (self.built.grid.cell_areas_km2(tile, flat) * 1e6).astype(np.float32)
        height_m = _own_values(built, flat) / area_m2
        disc_heights_m = nearby(built, tile, flat) / area_m2
        close_heights_m = disc_heights_m[:_CLOSE_DISCS]
        wide_heights_m = disc_heights_m[_CLOSE_DISCS:]
        height_over_neighbours = height_m / (disc_heights_m[:1] + _HEIGHT_OFFSET_M)

        # With no date before, the cell's own growth is a row of NaN like those of the discs.
        own_growth_m3 = grown_nearby[:1] if grown is None else _own_values(grown, flat)
        growth_over_height = own_growth_m3 / (height_m + _HEIGHT_OFFSET_M)
        growth = np.concatenate([grown_nearby, own_growth_m3, growth_over_height])
        return SiteFeatures(
            nearness=nearness,
            height_m=height_m,
            wide=np.concatenate([wide_shares, wide_heights_m, *drivers]),
            close=np.concatenate([close_shares, close_heights_m, height_m, height_over_neighbours]),
            trend=growth / (area_m2 * self.years_since),
        )

    def table(self, tile: Tile, flat: np.ndarray) -> np.ndarray:
        """Compute all that can be learned from, for some cells.

        Parameters
        ----------
        tile : Tile
            The part of the grid that holds the cells.
        flat : numpy.ndarray
            The cells' flat indexes in the tile.

        Returns
        -------
        numpy.ndarray
            A row for each feature, and a column for each cell.
        """
        return self.features(tile, flat).learnable()

    def widths(self) -> FeatureWidths:
        """Count the features that each kind of model sees, by describing one cell."""
        features = self.features(Tile(0, 0, 1, 1), np.zeros(1, np.int64))
        wide = len(features.wide)
        state = wide + len(features.close)
        return FeatureWidths(wide, state, with_trend=state + len(features.trend))


def _own_values(padded: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Pick some of a tile's cells, as one row, from the values of the padded tile."""
    return padded[REACH:-REACH, REACH:-REACH].take(flat)[None]
