"""The plots that homes stand on, and the search for the nearest of them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from dwellgrid.grid import Grid
from dwellgrid.layers.distance import positions_m
from dwellgrid.transfer.stock import BuildingStock

# A search keeps to one zone by a fourth coordinate, in which zones lie farther apart than any two
# places on a map.
_ZONES_APART_M = 1e9
# On a square grid, seldom more than this many cells are equally near to one.
_MOST_TIED = 12
_TIE_TOLERANCE = 1e-6


class Residents(NamedTuple):
    """The people of some plots. Each field has one value for each entry.

    Attributes
    ----------
    cell : numpy.ndarray of int
        The plot's cell, counted row by row across the whole grid.
    zone : numpy.ndarray of int
        Its zone.
    people : numpy.ndarray
        The people.
    """

    cell: np.ndarray
    zone: np.ndarray
    people: np.ndarray

    def take(self, keep: np.ndarray) -> "Residents":
        """Keep some of the entries.

        Parameters
        ----------
        keep : numpy.ndarray of bool
            True for each that stays.

        Returns
        -------
        Residents
            Those entries.
        """
        return Residents(self.cell[keep], self.zone[keep], self.people[keep])


class Arrivals(NamedTuple):
    """People who come to built plots. A plot may be listed several times.

    Attributes
    ----------
    plot : numpy.ndarray of int
        The plot's position among the built ones.
    people : numpy.ndarray
        Those who come to it.
    """

    plot: np.ndarray
    people: np.ndarray


@dataclass(frozen=True)
class BuiltPlots:
    """The plots on which some home stands. A home stands only on plots of its own zone.

    Attributes
    ----------
    grid : Grid
        The map's cells.
    zone_count : int
        The number of its zones.
    keys : numpy.ndarray of int
        Each plot's ``cell * zone_count + zone``, in rising order.
    room : numpy.ndarray
        The sum of the homes' sizes on each.
    home, plot, size : numpy.ndarray
        For each home on each plot: the two positions, and the part of its size that is there.
    """

    grid: Grid
    zone_count: int
    keys: np.ndarray
    room: np.ndarray
    home: np.ndarray
    plot: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, stock: BuildingStock, grid: Grid, zone_count: int) -> Self:
        """Gather homes into their plots.

        Parameters
        ----------
        stock : BuildingStock
            The homes.
        grid : Grid
            The map's cells.
        zone_count : int
            The number of its zones.

        Returns
        -------
        BuiltPlots
            The plots with any room.
        """
        home, cell, share = stock.footings
        size = stock.size[home] * share
        has_room = size > 0
        home = home[has_room]
        size = size[has_room]
        keys, plot = np.unique(cell[has_room] * zone_count + stock.zone[home], return_inverse=True)
        return cls(grid, zone_count, keys, np.bincount(plot, size), home, plot, size)

    def admit(self, residents: Residents) -> tuple[Arrivals, Residents]:
        """House those whose own plot is built.

        Parameters
        ----------
        residents : Residents
            The people of any plots.

        Returns
        -------
        housed : Arrivals
            Those on built plots.
        others : Residents
            The rest.
        """
        keys = residents.cell * self.zone_count + residents.zone
        plot = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_built = self.keys[plot] == keys
        return Arrivals(plot[is_built], residents.people[is_built]), residents.take(~is_built)

    def people_by_home(self, people: np.ndarray, home_count: int) -> np.ndarray:
        """Share each plot's people among its homes, by their sizes there.

        Parameters
        ----------
        people : numpy.ndarray
            The people of each built plot.
        home_count : int
            The number of homes.

        Returns
        -------
        numpy.ndarray
            The people of each home.
        """
        return np.bincount(self.home, self.size * (people / self.room)[self.plot], home_count)


class PlotSearch:
    """Sends people to the nearest built plot, from one cell's centre to another's.

    Parameters
    ----------
    plots : BuiltPlots
        The plots to choose from.
    own_zone : bool
        Whether people stay in their zone.
    reach_m : float, optional
        How far they may go. By default it is any distance.
    """

    def __init__(self, plots: BuiltPlots, *, own_zone: bool, reach_m: float | None = None) -> None:
        self._plots = plots
        self._zones_apart_m = _ZONES_APART_M if own_zone else 0.0
        self._reach_m = reach_m or _ZONES_APART_M / 2
        self._tree = KDTree(self._places_m(*np.divmod(plots.keys, plots.zone_count)))

    def send(self, residents: Residents) -> tuple[Arrivals, Residents, float]:
        """Find each entry's nearest plots. Those that are equally near share by their room.

        Parameters
        ----------
        residents : Residents
            People whose own plots are not built.

        Returns
        -------
        arrivals : Arrivals
            Those who found a plot.
        others : Residents
            The rest.
        travelled_m : float
            The sum of people times distance, over those who found one.
        """
        places_m = self._places_m(residents.cell, residents.zone)
        distance_m, plot = self._tree.query(
            places_m, _MOST_TIED, distance_upper_bound=self._reach_m
        )
        found = np.isfinite(distance_m[:, 0])
        distance_m = distance_m[found]
        people = residents.people[found]
        entry, rank = np.nonzero(distance_m <= distance_m[:, :1] * (1 + _TIE_TOLERANCE))
        nearest = plot[found][entry, rank]
        room = self._plots.room[nearest]
        shares = room / np.bincount(entry, room)[entry]
        travelled_m = float(people @ distance_m[:, 0])
        return Arrivals(nearest, people[entry] * shares), residents.take(~found), travelled_m

    def _places_m(self, cell: np.ndarray, zone: np.ndarray) -> np.ndarray:
        grid = self._plots.grid
        row, col = np.divmod(cell, grid.width)
        x, y = grid.to_xy(row + 0.5, col + 0.5)
        return np.column_stack([*positions_m(grid, x, y), zone * self._zones_apart_m])
