"""What the default method sees of a city at one date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.layers.field import Field

# The discs of 1.5 and 3 cells all but show whether the cell itself is built on.
_CLOSE_DISCS = 2

# In a cell's nearness, each disc counts half as much as the one inside it.
_DISC_WEIGHTS = (16 / 31, 8 / 31, 4 / 31, 2 / 31, 1 / 31)
# In the blur of gained volume the cell itself has this weight, and its eight neighbours the rest.
# A Gaussian blur of one cell gives it as much.
_OWN_WEIGHT = 1 / 6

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
        One row: the urban share around the cell, in which the smaller discs count for more.
    last_growth : numpy.ndarray
        Three rows: the growth since the date before, blurred a little; its mean over all the discs;
        and the volume that the cell has lost. They are zero if there is no such date.
    height_m : numpy.ndarray
        One row: the cell's volume over its area. For growth by area, whether it is urban.
    wide : numpy.ndarray
        The wider discs and the drivers, which do not give the cell's own state away.
    close : numpy.ndarray
        The smallest discs, the drivers next door and, for growth by volume, the cell's own height.
    trend : numpy.ndarray
        The growth a year since the date before. It is NaN if there is no such date.
    """

    nearness: np.ndarray
    last_growth: np.ndarray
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
        known_built = self.built.read(padded)
        built = np.nan_to_num(known_built)
        change = np.full(built.shape, np.nan, np.float32)
        if self.before is not None:
            change = known_built - self.before.read(padded)
        grown = np.maximum(change, 0)
        padded_drivers = [driver.read(tile.padded(1)) for driver in self.drivers]
        drivers = [values[1:-1, 1:-1].take(flat)[None] for values in padded_drivers]
        drivers_next_door = [_next_door(values, flat) for values in padded_drivers]

        urban = built if self.urban_from_m3 is None else built >= self.urban_from_m3
        urban_shares = nearby(urban, tile, flat)
        if self.before is None:
            grown_nearby = np.full(urban_shares.shape, np.nan, np.float32)
        else:
            grown_nearby = nearby(grown, tile, flat)
        grown_widely = np.atleast_2d(sum(grown_nearby)) / len(grown_nearby)
        nearness = _weighted_discs(urban_shares)
        close_shares = urban_shares[:_CLOSE_DISCS]
        wide_shares = urban_shares[_CLOSE_DISCS:]

        if self.urban_from_m3 is None:
            last_growth = [_weighted_discs(grown_nearby), grown_widely, np.zeros_like(nearness)]
            return SiteFeatures(
                nearness=nearness,
                last_growth=np.nan_to_num(np.concatenate(last_growth)),
                height_m=_own_values(built, flat),
                wide=np.concatenate([wide_shares, *drivers]),
                close=np.concatenate([close_shares, *drivers_next_door]),
                trend=grown_nearby / self.years_since,
            )

        area_m2 = (self.built.grid.cell_areas_km2(tile, flat) * 1e6).astype(np.float32)
        height_m = _own_values(built, flat) / area_m2
        disc_heights_m = nearby(built, tile, flat) / area_m2
        close_heights_m = disc_heights_m[:_CLOSE_DISCS]
        wide_heights_m = disc_heights_m[_CLOSE_DISCS:]
        height_over_neighbours = height_m / (disc_heights_m[:1] + _HEIGHT_OFFSET_M)
        close = [close_shares, close_heights_m, height_m, height_over_neighbours]

        own_growth_m3 = _own_values(grown, flat)
        cleared_m3 = np.maximum(-_own_values(change, flat), 0)
        growth_over_height = own_growth_m3 / (height_m + _HEIGHT_OFFSET_M)
        growth = np.concatenate([grown_nearby, own_growth_m3, growth_over_height, cleared_m3])
        blurred_m3 = _OWN_WEIGHT * own_growth_m3 + (1 - _OWN_WEIGHT) * grown_nearby[:1]
        return SiteFeatures(
            nearness=nearness,
            last_growth=np.nan_to_num(np.concatenate([blurred_m3, grown_widely, cleared_m3])),
            height_m=height_m,
            wide=np.concatenate([wide_shares, wide_heights_m, *drivers]),
            close=np.concatenate([*close, *drivers_next_door]),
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


def _weighted_discs(means: np.ndarray) -> np.ndarray:
    """Average the discs' means, as one row. Adding them in order keeps tiles alike."""
    return np.atleast_2d(
        sum(weight * mean for weight, mean in zip(_DISC_WEIGHTS, means, strict=True))
    )


def _next_door(padded: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Average the known values of each cell's eight neighbours, from a tile padded by one cell."""
    width = padded.shape[1]
    rows, cols = np.divmod(flat, width - 2)
    centres = (rows + 1) * width + cols + 1
    total = np.zeros(len(flat), np.float32)
    known = np.zeros(len(flat), np.float32)
    for offset in (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1):
        values = padded.take(centres + offset)
        is_known = np.isfinite(values)
        total += np.where(is_known, values, 0)
        known += is_known
    return np.divide(total, known, out=np.full_like(total, np.nan), where=known > 0)[None]


def _own_values(padded: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Pick some of a tile's cells, as one row, from the values of the padded tile."""
    return padded[REACH:-REACH, REACH:-REACH].take(flat)[None]
