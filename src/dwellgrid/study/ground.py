"""How the zones of some totals lie over those of a census, told from one point in each zone. It needs no grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.read.projection import mended, project_shapes
from dwellgrid.zones.counts import Counts

_ALIKE = 1.25  # Two drawings of one territory differ in area by less, though one may take in lakes and inshore water.
_MOST_STRAY = (
    0.1  # The share of a census's people that a roughly drawn coast or border may leave outside.
)


@dataclass(frozen=True)
class SharedGround:
    """The ground that a census shares with the zones of some totals."""

    census: Counts
    holder: np.ndarray  # For each zone of the census, the zone of the totals that holds it, or -1.
    inside: np.ndarray  # The zones of the totals that lie on counted ground.
    people: float  # In the census's zones that those meet.
    reach: float  # The area of the former, over that of the latter.

    @classmethod
    def of(cls, zones: gpd.GeoSeries, census: Counts) -> Self:
        assert census.geometry is not None
        counted = np.flatnonzero(~np.isnan(census.count))
        people = census.count[counted]
        theirs = np.array(zones.array)
        ours = np.array(census.geometry.array)[counted]
        ours = project_shapes(ours, census.geometry.crs.to_wkt(), zones.crs.to_wkt())
        ours[~np.isfinite(shapely.bounds(ours)).all(axis=1)] = shapely.Polygon()
        points = shapely.point_on_surface(ours)

        holder = np.full(len(ours), -1)
        outer, inner = shapely.STRtree(points).query(theirs, "intersects")
        holder[inner] = outer
        stray = np.flatnonzero(holder < 0)
        if people[stray].sum() < _MOST_STRAY * people.sum():
            found, closest = shapely.STRtree(theirs).query_nearest(points[stray], all_matches=False)
            holder[stray[found]] = closest

        # The totals' zones may also be the smaller ones.
        met = holder >= 0
        inside = np.isin(np.arange(len(theirs)), holder)
        outer, inner = shapely.STRtree(shapely.point_on_surface(theirs)).query(ours, "intersects")
        met[outer] = True
        inside[inner] = True

        if zones.crs.is_geographic:
            theirs = mended(theirs)
            ours = mended(ours)
        area = shapely.area(ours[met]).sum()
        reach = shapely.area(theirs[inside]).sum() / area if area else 0.0
        holders = np.full(len(census.count), -1)
        holders[counted] = holder
        return cls(census, holders, inside, float(people[met].sum()), float(reach))

    @property
    def reaches_beyond(self) -> bool:
        """Whether the totals' zones take in much land that the census did not count."""
        return self.reach > _ALIKE

    @property
    def alike(self) -> bool:
        """Whether the two cover one territory."""
        whole = self.people >= (1 - _MOST_STRAY) * np.nansum(self.census.count)
        return bool(whole and self.inside.all() and 1 / _ALIKE <= self.reach <= _ALIKE)

    def ratio(self, totals: Counts) -> float:
        """The totals as a multiple of the census on this ground; 1 if that cannot be told."""
        if not self.people:
            return 1.0
        ratio = float(np.nansum(totals.count[self.inside]) / self.people)
        # A city that lies within one zone of the census rightly has fewer people than that zone.
        return max(ratio, 1.0) if self.reach < 1 / _ALIKE else ratio

    def cut(self, totals: Counts) -> Counts:
        """Redraw each zone of the totals as the census's zones that it holds, and leave out those that hold none."""
        kept = self._holders
        groups = {name: count[kept] for name, count in totals.groups.items()}
        return replace(
            totals,
            ids=totals.ids[kept],
            geometry=self._held,
            count=totals.count[kept],
            groups=groups,
        )

    @cached_property
    def _holders(self) -> np.ndarray:
        return np.unique(self.holder[self.holder >= 0])

    @cached_property
    def _held(self) -> gpd.GeoSeries:
        zones = self.census.geometry
        assert zones is not None
        shapes = np.array(zones.array)
        return gpd.GeoSeries(
            [shapely.union_all(shapes[self.holder == zone]) for zone in self._holders],
            crs=zones.crs,
        )
