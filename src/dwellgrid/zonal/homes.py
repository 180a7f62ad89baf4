"""Where within a cell a map's people live.

A raster gives one figure a cell. A map of ours also knows its *homes*: the zones that it was made
from. A cell that zones share has a *part* for each, with that zone's own people on that zone's own
ground. Any other raster has one part a cell, which is the whole cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.grid import Grid
from dwellgrid.kernels.intersect import Entries
from dwellgrid.layers.field import Field
from dwellgrid.zones.zoning import Zoning

# The polygon of a part that lies in no zone, and so is its whole cell.
NO_HOME = -1


@dataclass(frozen=True)
class Homes:
    """The polygons that a map was made from, and the rates at which the allocator filled them.

    The rates only say how a cell's people divide among its polygons. The people themselves are
    always read from the map.

    Attributes
    ----------
    zoning : Zoning
        The polygons, each as a zone of its own.
    per_weight : numpy.ndarray
        The people for each unit of a cell's weight, by (map's band, polygon).
    per_km2 : numpy.ndarray
        The people for each square kilometre, with the same shape. It is zero except in zones that
        had no weight, and were spread by area.
    """

    zoning: Zoning
    per_weight: np.ndarray
    per_km2: np.ndarray

    @classmethod
    def evenly_peopled(cls, zoning: Zoning) -> Self:
        """Make the homes of a map of which only the land is known.

        Parameters
        ----------
        zoning : Zoning
            The polygons of the land.

        Returns
        -------
        Homes
            Homes of one band, in which a cell's people are even over its land.
        """
        shape = (1, len(zoning.shapes))
        return cls(zoning.unmerged(), np.ones(shape), np.zeros(shape))

    @classmethod
    def stacked(cls, bands: Sequence["Homes"]) -> Self:
        """Join the homes of several bands.

        Parameters
        ----------
        bands : sequence of Homes
            Homes that all have the same polygons.

        Returns
        -------
        Homes
            Those polygons, with the rates of all the bands in order.
        """
        per_weight = np.vstack([band.per_weight for band in bands])
        per_km2 = np.vstack([band.per_km2 for band in bands])
        return cls(bands[0].zoning, per_weight, per_km2)

    def fractions(self, parts: Entries) -> np.ndarray:
        """Divide cells' people among their parts, in proportion to ground times rate.

        Parameters
        ----------
        parts : Entries
            All the parts of some cells.

        Returns
        -------
        numpy.ndarray
            Each part's fraction of its cell's people, by (map's band, part). In a cell that no
            home has a claim on, that is its fraction of the ground.
        """
        cell = parts.cell
        by_ground = parts.share / np.bincount(cell, parts.share)[cell]
        ground = np.where(parts.polygon == NO_HOME, 0, parts.share)
        fractions = np.tile(by_ground, (len(self.per_weight), 1))
        # A zone with no weight leaves its cells with none, so there `per_km2` alone has put people.
        for rates in (self.per_weight, self.per_km2):
            for band in np.flatnonzero(rates.any(axis=1)):
                claims = ground * rates[band][parts.polygon]
                all_claims = np.bincount(cell, claims)[cell]
                np.divide(claims, all_claims, out=fractions[band], where=all_claims > 0)
        return fractions


@dataclass(frozen=True)
class PeopleMap:
    """A raster of people per cell.

    Attributes
    ----------
    bands : sequence of Field
        One or more maps on one grid, such as one for each group of people.
    homes : Homes or None
        The zones that they were made from, if those are known.
    """

    bands: Sequence[Field]
    homes: Homes | None = None

    @property
    def grid(self) -> Grid:
        """The grid that all the bands share."""
        return self.bands[0].grid
