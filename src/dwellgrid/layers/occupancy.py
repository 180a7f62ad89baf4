"""Ask the counts whether people live on a raster's nodata.

They do if the zones with nodata hold more people than their known part explains.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

# A zone with less nodata than this share is whole, and a yardstick for those near it. Like the
# other shares here, it is empirical.
_WHOLE_UNDER_SHARE = 0.02
# Densities vary from place to place, so a zone is compared only with this many of its nearest.
_YARDSTICKS = 4
# Past this share of nodata, a zone's known part is too small to go by.
_MOST_UNKNOWN_SHARE = 0.9
# The counts follow a raster's values if those leave at most this share of the scatter that area
# does.
_FOLLOWED_UNDER_SHARE = 0.8
# The occupancy halfway between empty and ordinary land.
_HALFWAY = 0.5
# The usual margin for being about 95% sure.
_SURE_STANDARD_ERRORS = 2


class Occupancy(NamedTuple):
    """How peopled some nodata is.

    Attributes
    ----------
    estimate : float
        0 if it is empty, 1 if it is like the land near it, and NaN if the counts cannot say.
    error : float
        The estimate's standard error.
    by_values : bool
        Whether the known part was judged by the raster's values, and not by its area alone.
    """

    estimate: float
    error: float
    by_values: bool

    @property
    def seems_empty(self) -> bool:
        """Whether it is nearer to empty than to ordinary land."""
        return self.estimate < _HALFWAY

    @property
    def surely_peopled(self) -> bool:
        """Whether it is nearer to ordinary land, by more than chance explains."""
        return self.estimate - _SURE_STANDARD_ERRORS * self.error > _HALFWAY


class CountsOnNodata(NamedTuple):
    """What each zone of a census holds, and what a raster knows of it.

    Attributes
    ----------
    people : numpy.ndarray
        Each zone's count.
    centre : numpy.ndarray
        A row of coordinates for each zone, by which its neighbours are found.
    area : numpy.ndarray
        Each zone's area, in any unit.
    known_area : numpy.ndarray
        The part of that area where the raster has data.
    sums : numpy.ndarray
        The sum of the raster's values over that part.

    Examples
    --------
    Half of the last zone is nodata, and it holds half as many people as the others.

    >>> counts = CountsOnNodata(
    ...     people=np.array([100.0, 100.0, 50.0]),
    ...     centre=np.array([[0, 0], [1, 0], [2, 0]]),
    ...     area=np.ones(3),
    ...     known_area=np.array([1, 1, 0.5]),
    ...     sums=np.zeros(3),
    ... )
    >>> counts.occupancy(np.array([0, 0, 0.5])).seems_empty
    True
    """

    people: np.ndarray
    centre: np.ndarray
    area: np.ndarray
    known_area: np.ndarray
    sums: np.ndarray

    def occupancy(self, asked_area: np.ndarray) -> Occupancy:
        """Judge how peopled a part of the nodata is.

        A zone's rate is the log of its people for each unit of its known part, and its excess is
        that rate less the mean of the nearest whole zones'. If a share s of the zone were unseen
        but ordinary land, the excess would be -log(1 - s). The estimate is the slope of the one
        on the other, in a regression through the origin.

        Parameters
        ----------
        asked_area : numpy.ndarray
            The area of that part in each zone, in the unit of `area`.

        Returns
        -------
        Occupancy
            NaN if no zone is whole, or none has enough of that part.
        """
        is_usable = (self.people > 0) & (self.known_area > 0)
        is_whole = is_usable & (self.known_area > (1 - _WHOLE_UNDER_SHARE) * self.area)
        is_asked = is_usable & (asked_area > _WHOLE_UNDER_SHARE * self.area) & ~is_whole
        if not is_whole.any() or not is_asked.any():
            return Occupancy(np.nan, np.nan, by_values=False)

        by_values = self._follows_values(is_whole)
        weight = self.sums if by_values else self.known_area
        is_whole &= weight > 0
        is_asked &= weight > 0
        if not is_asked.any():
            return Occupancy(np.nan, np.nan, by_values)

        whole_rates = self._log_rates(is_whole, weight)
        yardsticks = self._nearest(is_whole, is_asked)
        excess = self._log_rates(is_asked, weight) - whole_rates[yardsticks].mean(axis=1)
        share = asked_area[is_asked] / (asked_area[is_asked] + self.known_area[is_asked])
        excess_if_land = -np.log1p(-share.clip(max=_MOST_UNKNOWN_SHARE))

        leverage = excess_if_land @ excess_if_land
        scatter = whole_rates.std() if len(whole_rates) > 1 else np.inf
        estimate = float(excess @ excess_if_land / leverage)
        error = float(scatter / np.sqrt(leverage))
        return Occupancy(estimate, error, by_values)

    def _log_rates(self, is_chosen: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The log of the chosen zones' people for each unit of a weight."""
        return np.log(self.people[is_chosen] / weight[is_chosen])

    def _nearest(self, is_whole: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
        """A row for each asked zone, of its nearest whole zones' positions among the whole ones."""
        whole_centres = self.centre[is_whole]
        ranks = np.arange(min(_YARDSTICKS, len(whole_centres))) + 1
        _, nearest = KDTree(whole_centres).query(self.centre[is_asked], ranks)
        return nearest

    def _follows_values(self, is_whole: np.ndarray) -> bool:
        """Whether the raster's values explain the whole zones' counts clearly better than area."""
        has_values = is_whole & (self.sums > 0)
        if has_values.sum() < _YARDSTICKS or (self.sums < 0).any():
            return False
        scatter_by_values = self._log_rates(has_values, self.sums).std()
        scatter_by_area = self._log_rates(has_values, self.known_area).std()
        return bool(scatter_by_values < _FOLLOWED_UNDER_SHARE * scatter_by_area)
