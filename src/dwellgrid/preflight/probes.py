"""Probes: points spread evenly in each zone, at which a raster is tested in place of every cell."""

from typing import NamedTuple

import numpy as np
import shapely

from dwellgrid.grid import Tile
from dwellgrid.preflight.reach import PROBE_COUNT
from dwellgrid.zones.zoning import Zoning

# However many polygons there are, each gets a lattice of at least this many points a side.
_LEAST_LATTICE_SIDE = 2


class Probes(NamedTuple):
    """Points in zones.

    Attributes
    ----------
    zone : numpy.ndarray
        The index of each point's zone.
    rows, cols : numpy.ndarray
        Each point's fractional row and column on the grid.
    """

    zone: np.ndarray
    rows: np.ndarray
    cols: np.ndarray

    def take(self, kept: np.ndarray) -> "Probes":
        """Select some of the points.

        Parameters
        ----------
        kept : numpy.ndarray
            One boolean for each point.

        Returns
        -------
        Probes
            The points that are marked, in the same order.
        """
        return Probes(self.zone[kept], self.rows[kept], self.cols[kept])

    def zone_means(self, values: np.ndarray, zone_count: int) -> np.ndarray:
        """Average a value over each zone's points.

        Parameters
        ----------
        values : numpy.ndarray
            One number for each point. Booleans give the share of the points that are marked.
        zone_count : int
            The number of zones, including any that have no points.

        Returns
        -------
        numpy.ndarray
            One mean for each zone, which is 0 if it has no points.

        Examples
        --------
        >>> probes = Probes(np.array([0, 0, 1]), rows=np.zeros(3), cols=np.arange(3.0))
        >>> probes.zone_means(np.array([True, False, True]), zone_count=3).tolist()
        [0.5, 1.0, 0.0]
        """
        sums = np.bincount(self.zone, values, zone_count)
        point_counts = np.bincount(self.zone, minlength=zone_count)
        return sums / point_counts.clip(1)


def zone_probes(zoning: Zoning) -> Probes:
    """Lay a lattice over each polygon's bounds, and keep the points that fall inside it.

    Parameters
    ----------
    zoning : Zoning
        The zones, on their grid.

    Returns
    -------
    Probes
        At least one point in each polygon that is not empty.
    """
    shapes = zoning.shapes
    side = int(max(np.sqrt(PROBE_COUNT / len(shapes)), _LEAST_LATTICE_SIDE))
    row_steps, col_steps = np.indices((side, side))
    down = (row_steps.ravel() + 0.5) / side
    across = (col_steps.ravel() + 0.5) / side

    # From here on there is a row for each polygon, and a column for each point of its lattice.
    left, top, right, bottom = shapely.bounds(shapes).T[:, :, None]
    cols = left + across * (right - left)
    rows = top + down * (bottom - top)
    shapely.prepare(shapes)
    polygon, point = np.nonzero(shapely.contains_xy(shapes[:, None], cols, rows))

    # A thin polygon may slip between the points of its lattice.
    unprobed = np.setdiff1d(np.flatnonzero(~shapely.is_empty(shapes)), polygon)
    extra_points = shapely.point_on_surface(shapes[unprobed])
    extra_cols, extra_rows = shapely.get_coordinates(extra_points).T
    return Probes(
        zone=zoning.labels[np.concatenate([polygon, unprobed])],
        rows=np.concatenate([rows[polygon, point], extra_rows]),
        cols=np.concatenate([cols[polygon, point], extra_cols]),
    )


def evenly_by_people(people: np.ndarray, most: int) -> np.ndarray:
    """Choose points at even steps through their people.

    Parameters
    ----------
    people : numpy.ndarray
        The people that each point stands for.
    most : int
        The number of steps. A point that holds several of them is chosen once.

    Returns
    -------
    numpy.ndarray
        The indices of the chosen points, in order.

    Examples
    --------
    >>> evenly_by_people(np.array([1, 1, 90, 1, 30]), most=4).tolist()
    [2, 4]
    """
    steps = (np.arange(most) + 0.5) / most * people.sum()
    return np.unique(np.searchsorted(np.cumsum(people), steps))


def window_around(points: np.ndarray) -> Tile:
    """Find the smallest window that holds some pixels.

    Parameters
    ----------
    points : numpy.ndarray
        Of shape (points, 2): the row and column of each pixel, as whole numbers.

    Returns
    -------
    Tile
        The window, in the same rows and columns.

    Examples
    --------
    >>> window_around(np.array([[2, 7], [4, 3]]))
    Tile(row=2, col=3, height=3, width=5)
    """
    corner = points.min(axis=0)
    shape = points.max(axis=0) + 1 - corner
    return Tile(*corner.tolist(), *shape.tolist())
