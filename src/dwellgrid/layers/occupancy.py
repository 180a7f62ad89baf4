"""Ask the counts whether people live on a raster's nodata: do zones hold more than their known part explains?"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

_WHOLE = 0.02  # A zone with less nodata than this share is a yardstick for those near it.
_YARDSTICKS = 4  # Densities vary from place to place, so a zone is compared only with its nearest.
_MOST_UNKNOWN = 0.9  # Past this share, a zone's known part is too small to go by.
_FOLLOWED = 0.8  # The counts follow a raster's values if those leave at most this share of the scatter that area does.
_HALFWAY = 0.5  # Between empty and ordinary land.
_SURE = 2  # Standard errors.


class Occupancy(NamedTuple):
    """How peopled the nodata is: 0 if empty, 1 if like the land near it, and NaN if the counts cannot say."""

    estimate: float
    error: float
    by_values: (
        bool  # Whether the known part was judged by the raster's values, and not by its area alone.
    )

    @property
    def seems_empty(self) -> bool:
        return self.estimate < _HALFWAY

    @property
    def surely_peopled(self) -> bool:
        return self.estimate - _SURE * self.error > _HALFWAY


class CountsOnNodata(NamedTuple):
    """Each zone's people and place, and its area and the sum of a raster's values where that is known."""

    people: np.ndarray
    centre: np.ndarray
    area: np.ndarray
    known_area: np.ndarray
    sums: np.ndarray

    def occupancy(self, asked_area: np.ndarray) -> Occupancy:
        """Judge a part of the nodata, given by its area in each zone, by a regression through the origin."""
        usable = (self.people > 0) & (self.known_area > 0)
        whole = usable & (self.known_area > (1 - _WHOLE) * self.area)
        asked = usable & (asked_area > _WHOLE * self.area) & ~whole
        if not whole.any() or not asked.any():
            return Occupancy(np.nan, np.nan, False)
        by_values = self._follows_values(whole)
        weight = self.sums if by_values else self.known_area
        whole &= weight > 0
        asked &= weight > 0
        if not asked.any():
            return Occupancy(np.nan, np.nan, by_values)
        rates = np.log(self.people[whole] / weight[whole])
        ranks = np.arange(min(_YARDSTICKS, len(rates))) + 1
        _, nearest = KDTree(self.centre[whole]).query(self.centre[asked], ranks)
        excess = np.log(self.people[asked] / weight[asked]) - rates[nearest].mean(axis=1)
        share = asked_area[asked] / (asked_area[asked] + self.known_area[asked])
        excess_if_land = -np.log1p(-share.clip(max=_MOST_UNKNOWN))
        leverage = excess_if_land @ excess_if_land
        scatter = rates.std() if len(rates) > 1 else np.inf
        return Occupancy(
            float(excess @ excess_if_land / leverage), float(scatter / np.sqrt(leverage)), by_values
        )

    def _follows_values(self, whole: np.ndarray) -> bool:
        lit = whole & (self.sums > 0)
        if lit.sum() < _YARDSTICKS or (self.sums < 0).any():
            return False
        scatter_by_values = np.log(self.people[lit] / self.sums[lit]).std()
        scatter_by_area = np.log(self.people[lit] / self.known_area[lit]).std()
        return bool(scatter_by_values < _FOLLOWED * scatter_by_area)
