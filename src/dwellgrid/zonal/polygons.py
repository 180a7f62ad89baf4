"""The polygons that a map is summed over, and which of them are the map's own zones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import shared_areas
from dwellgrid.kernels.overlap import Rings
from dwellgrid.read.shapes import repair
from dwellgrid.zonal.homes import NO_HOME, Homes
from dwellgrid.zones.zoning import Zoning

# Two drawings are of one polygon if their outlines agree to this share of a cell, or of the
# polygon's width if that is less. It allows for rounded coordinates, and for long edges that bend
# in another projection.
_SAME_WITHIN = 0.02
# Corners that agree to this share of that tolerance are the same corners.
_SAME_CORNERS = 0.01
# Corners are compared along this slanting direction, which no regular pattern lines up with.
_SLANT = 0.618034


@dataclass(frozen=True)
class Polygons:
    """Polygons on a map's grid, matched to the map's homes.

    A polygon that is one of the map's own zones gets that zone's people and nobody else, even where
    the map's zones overlap one another by slivers.

    Attributes
    ----------
    zoning : Zoning
        The polygons, each as a zone of its own.
    homes : Zoning or None
        The map's own zones, if it has them.
    home : numpy.ndarray
        The home that each polygon is, or `NO_HOME`.
    """

    zoning: Zoning
    homes: Zoning | None
    home: np.ndarray

    @classmethod
    def on(cls, zoning: Zoning, homes: Homes | None) -> Self:
        """Find which of some zones' polygons are a map's homes.

        Parameters
        ----------
        zoning : Zoning
            The zones to sum over, on the map's grid.
        homes : Homes or None
            The map's homes, if it has them.

        Returns
        -------
        Polygons
            The polygons in their order. One that is a home is drawn exactly as that home is.
        """
        zoning = zoning.unmerged()
        if homes is None:
            return cls(zoning, None, np.full(len(zoning), NO_HOME))
        own = homes.zoning
        if _same_rings(zoning.rings, own.rings):
            return cls(own, own, np.arange(len(own)))
        home = _matching_homes(zoning, own)
        matched = home != NO_HOME
        if matched.any():
            shapes = np.where(matched, own.shapes[home], zoning.shapes)
            zoning = Zoning.of_cells(shapes, zoning.grid)
        return cls(zoning, own, home)

    def __len__(self) -> int:
        return len(self.home)

    @property
    def all_homes(self) -> bool:
        """Whether each polygon is one of the map's own zones."""
        return bool((self.home != NO_HOME).all())

    def subdivided(self, times: int) -> Self:
        """Place the same polygons and homes on a finer grid.

        Parameters
        ----------
        times : int
            How many of its cells lie along the side of one of the map's.

        Returns
        -------
        Polygons
            The polygons on that grid.
        """
        homes = None if self.homes is None else self.homes.subdivided(times)
        return replace(self, zoning=self.zoning.subdivided(times), homes=homes)

    def overlap_in(self, tile: Tile) -> float:
        """Measure the ground that pairs of the polygons share.

        Parameters
        ----------
        tile : Tile
            The cells to look in.

        Returns
        -------
        float
            The area in cells, summed over all the pairs.
        """
        coverage = self.zoning.coverage(tile)
        entries = coverage.entries_in(coverage.polygons_over() > 1)
        rings = self.zoning.rings
        one, other, areas = shared_areas(entries, rings, entries, rings, tile)
        return float(areas[one < other].sum())


def _same_rings(one: Rings, other: Rings) -> bool:
    return all(np.array_equal(own, others) for own, others in zip(one, other, strict=True))


def _matching_homes(zoning: Zoning, homes: Zoning) -> np.ndarray:
    """Find the home that each polygon is. Where several of either are drawn alike, none matches."""
    area = shapely.area(zoning.shapes)
    tolerance = _SAME_WITHIN * np.minimum(np.sqrt(area), 1)
    polygons, candidates = _likely_pairs(zoning, homes, area, tolerance)

    home = np.full(len(zoning), NO_HOME)
    matches = np.zeros(len(zoning), np.int64)
    for polygon, candidate in zip(polygons, candidates, strict=True):
        within = tolerance[polygon]
        corners = _corners(zoning.rings, polygon)
        home_corners = _corners(homes.rings, candidate)
        same_corners = _same_corners(corners, home_corners, within)
        if same_corners or _same_outline(zoning.shapes[polygon], homes.shapes[candidate], within):
            home[polygon] = candidate
            matches[polygon] += 1
    claims = np.bincount(home[home != NO_HOME], minlength=len(homes))
    return np.where((matches == 1) & (claims[home] == 1), home, NO_HOME)


def _likely_pairs(
    zoning: Zoning, homes: Zoning, area: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair polygons with the homes that have much the same box and area: a quick first test."""
    drawn = np.flatnonzero(area > 0)
    drawn_homes = np.flatnonzero(~shapely.is_empty(homes.shapes))
    home_box_corners = shapely.points(homes.boxes[drawn_homes][:, [0, 2]])
    box_corners = shapely.points(zoning.boxes[drawn][:, [0, 2]])
    tree = shapely.STRtree(home_box_corners)
    near, near_home = tree.query(box_corners, "dwithin", 2 * tolerance[drawn])
    polygons = drawn[near]
    candidates = drawn_homes[near_home]

    box_gap = np.abs(zoning.boxes[polygons] - homes.boxes[candidates]).max(axis=1, initial=0)
    area_gap = np.abs(area[polygons] - shapely.area(homes.shapes[candidates]))
    area_tolerance = tolerance[polygons] * shapely.length(zoning.shapes[polygons])
    alike = (box_gap <= tolerance[polygons]) & (area_gap <= area_tolerance)
    return polygons[alike], candidates[alike]


def _corners(rings: Rings, polygon: int) -> np.ndarray:
    """A polygon's corners in an order that does not depend on where its outline starts."""
    own = slice(rings.starts[polygon], rings.starts[polygon + 1])
    places = rings.rows[own] + _SLANT * rings.cols[own]
    return np.sort(places[rings.joined[own]])


def _same_corners(one: np.ndarray, other: np.ndarray, within: float) -> bool:
    return len(one) == len(other) and np.abs(one - other).max() <= _SAME_CORNERS * within


def _same_outline(one: shapely.Geometry, other: shapely.Geometry, within: float) -> bool:
    """Whether each one's corners lie on the other's outline, and they differ by no more."""
    for shape, partner in ((one, other), (other, one)):
        outline = shapely.boundary(partner)
        shapely.prepare(outline)
        corners = shapely.points(shapely.get_coordinates(shape))
        if not shapely.dwithin(outline, corners, within).all():
            return False
    one, other = repair(np.array([one, other]))
    differing_area = shapely.area(shapely.symmetric_difference(one, other))
    return bool(differing_area <= within * shapely.length(one))
