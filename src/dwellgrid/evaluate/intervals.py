"""How far the people of a part of a zone may be from the map's figure, be it a cell or a town.

A zone's count is known, so error comes only from dividing it. Each finer division adds relative
variance, and adds more among fewer people, as in Taylor's law. For a part with `a` of a zone's `n`
people, that sums to::

    variance = scale * a^2 * (a^-1/3 - n^-1/3) + a (1 - a/n)

The last term is the least that dividing whole people can have. `scale` is calibrated on held-out
merged zones, and the bounds are those of a gamma distribution.

Those errors cancel from zone to zone, but a wrong model is wrong in the same way in all of them. So
each bound also reaches towards the figure that the furthest rival model gives the same sum.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries
from dwellgrid.zonal.homes import Homes

# An interval is to hold the true figure this share of the time.
LEVEL = 0.9

# Fewer held-out zones with people than this say too little of the scale. It is a judgement.
FEWEST_TO_CALIBRATE = 5

# A place's share of its region is assumed to wander by this much a year, as a random walk. The
# figure was chosen with China's counties of 2000 to 2020 in view.
DRIFT_A_YEAR = 0.05

# An interpolated total is assumed to drift by this share of what a place's share of it does.
_DRIFT_OF_TOTAL = 0.1

# This carries the calibration from zones down to cells. It is empirical: it has been checked on
# real blocks, small areas and counties, but on no counts of single cells.
_EXPONENT = 1 / 3

# Rivals account for about this share of the variance that held-out zones show, where any layer is
# among them. The scale never falls below the second number, as few zones can agree by luck. A bound
# reaches the third number times as far as a rival, since a rival that is right has errors too. All
# three are chosen for the coverage of real fine zones, and of sums of them.
_SHARE_OF_RIVALS = 0.5
_LEAST_REAL_SCALE = 2.0
_REACH = 1.1

# The scale is sought between these bounds. Halving its log this often finds it to six figures.
_LEAST_SCALE = 1e-6
_MOST_SCALE = 1e6
_BISECTIONS = 24

# Past this coefficient of variation, a gamma distribution's upper bound would fall again. The
# bounds are tabled up to it, in steps of 0.01.
_MOST_VARIATION = 2.8
_TABLED_VARIATIONS = 281

# This many people stand for nobody in a divisor, so that the result stays finite.
_TINY_PEOPLE = 1e-30

# A bound that passes a whole number by this little does so only in the last bits of a sum.
_ROUNDING_PEOPLE = 1e-6


@dataclass(frozen=True)
class Parts:
    """Some sums of a map, such as its cells or some towns, each made of parts of different zones.

    Attributes
    ----------
    sums : int
        The number of sums.
    of_sum : numpy.ndarray
        The sum that each part belongs to.
    people : numpy.ndarray
        The people of each part.
    whole : numpy.ndarray
        The people of each part's zone.
    """

    sums: int
    of_sum: np.ndarray
    people: np.ndarray
    whole: np.ndarray

    @classmethod
    def of_cells(cls, homes: Homes, tile: Tile, people: np.ndarray, by_polygon: np.ndarray) -> Self:
        """Divide each of a tile's cells among the zones that share it.

        Parameters
        ----------
        homes : Homes
            The zones' polygons, with the rates of one band.
        tile : Tile
            The cells to divide.
        people : numpy.ndarray
            The map's people in each flat cell.
        by_polygon : numpy.ndarray
            The people of each polygon's zone.

        Returns
        -------
        Parts
            One sum for each flat cell.
        """
        polygon, cell, share = homes.zoning.coverage(tile).entries()
        (fractions,) = homes.fractions(Entries(cell, polygon, share))
        return cls(people.size, cell, people[cell] * fractions, by_polygon[polygon])

    def added(self, by_part: np.ndarray) -> np.ndarray:
        """Add up a figure of the parts.

        Parameters
        ----------
        by_part : numpy.ndarray
            One value for each part.

        Returns
        -------
        numpy.ndarray
            One value for each sum.
        """
        return np.bincount(self.of_sum, by_part, self.sums).astype(np.float64)


@dataclass(frozen=True)
class Law:
    """The error of one year's map. Its fields are stored by name in a raster's tag.

    Attributes
    ----------
    scale : float
        The factor in the module's equation, which is larger for a worse model.
    years : int
        The time from the nearest census.
    carried : float
        How far that census's finer zones still pin the map down, from 0 to 1.
    counted : bool
        False where the total itself is interpolated.
    reach : float
        How far a bound goes towards the furthest rival, as a share of the way. With 0, the law
        has no rivals.

    Examples
    --------
    A small part is less sure for its size, and a whole zone has no error:

    >>> part = np.array([10.0, 100.0, 1000.0])
    >>> variance = Law(scale=1.0).dividing(part, whole=np.full(3, 1000.0))
    >>> (np.sqrt(variance) / part).round(2).tolist()
    [0.68, 0.35, 0.0]
    """

    scale: float
    years: int = 0
    carried: float = 0.0
    counted: bool = True
    reach: float = 0.0

    @classmethod
    def calibrated(cls, counted: np.ndarray, mapped: np.ndarray, group: np.ndarray) -> Self:
        """Find the least scale whose intervals hold enough of the held-out zones.

        Where the zones are few, it takes more than `LEVEL` of them, as in conformal prediction.

        Parameters
        ----------
        counted : numpy.ndarray
            The real people of each held-out zone.
        mapped : numpy.ndarray
            The people that the model gave it, out of those of its merged zone.
        group : numpy.ndarray
            The merged zone that each belongs to.

        Returns
        -------
        Law
            The law of the census year.
        """
        whole = np.bincount(group, counted)[group]

        def zones_held(scale: float) -> int:
            variance = cls(scale).dividing(mapped, whole)
            low, high = whole_people(*bounds(mapped, variance))
            return int(((low <= counted) & (counted <= high)).sum())

        # No scale reaches people who live where the model has no weight.
        reachable = zones_held(_MOST_SCALE)
        wanted = min(math.ceil(LEVEL * (len(counted) + 1)), reachable)

        too_small = _LEAST_SCALE
        enough = _MOST_SCALE
        for _ in range(_BISECTIONS):
            middle = math.sqrt(too_small * enough)
            if zones_held(middle) >= wanted:
                enough = middle
            else:
                too_small = middle
        return cls(enough)

    def with_rivals(self, has_layers: bool, hidden_scale: float) -> Self:
        """Add doubt about the model itself to a calibrated law.

        Parameters
        ----------
        has_layers : bool
            Whether any rival follows a layer, and so can stand for some of the held-out error.
        hidden_scale : float
            The least scale that allows for settlement that no layer shows.

        Returns
        -------
        Law
            A law whose bounds need the rivals' figures.
        """
        scale = self.scale * (1 - _SHARE_OF_RIVALS) if has_layers else self.scale
        return replace(self, scale=max(scale, _LEAST_REAL_SCALE, hidden_scale), reach=_REACH)

    def aged(self, years: int, carried: float, counted: bool) -> Self:
        """Take the same scale to a year that may have no census.

        Parameters
        ----------
        years : int
            The time from the nearest census.
        carried : float
            How much of that census's pattern the map keeps, from 0 to 1.
        counted : bool
            Whether the year has counts or totals of its own.

        Returns
        -------
        Law
            The law of that year.
        """
        return replace(self, years=years, carried=carried, counted=counted)

    def dividing(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Compute the variance of a part of a known whole, by the module's equation.

        Parameters
        ----------
        part, whole : numpy.ndarray
            The people of each part, and those of its zone.

        Returns
        -------
        numpy.ndarray
            Each part's variance, in people squared.
        """
        share_of_rest = (1 - part / np.maximum(whole, _TINY_PEOPLE)).clip(0)
        of_whole_people = part.clip(0) * share_of_rest
        return self.scale * unit_variance(part, whole) + of_whole_people

    def drifting(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Compute the variance that the years since the census add to that of `dividing`.

        Parameters
        ----------
        part, whole : numpy.ndarray
            The people of each part, and those of its zone.

        Returns
        -------
        numpy.ndarray
            Each part's added variance, in people squared.
        """
        share_of_rest = (1 - part / np.maximum(whole, _TINY_PEOPLE)).clip(0)
        return DRIFT_A_YEAR**2 * self.years * (part * share_of_rest) ** 2

    def variance(self, people: np.ndarray, kept: Parts, census: Parts | None) -> np.ndarray:
        """Compute the variance of some sums of the map. Parts of different zones are independent.

        Parameters
        ----------
        people : numpy.ndarray
            The map's figure for each sum.
        kept : Parts
            The sums, as parts of the zones whose counts the map keeps.
        census : Parts or None
            The same sums as parts of the zones of a carried census, if there is one.

        Returns
        -------
        numpy.ndarray
            Each sum's variance, in people squared.
        """
        variance = kept.added(self.dividing(kept.people, kept.whole))
        if census is not None:
            # The census pins down only those people who live in its zones.
            share_in_census = census.added(census.people) / np.maximum(people, _TINY_PEOPLE)
            pinned = self.carried * np.minimum(share_in_census, 1)
            within_census = census.added(self.dividing(census.people, census.whole))
            variance = (1 - pinned) * variance + self.carried * within_census
        if self.years:
            variance += kept.added(self.drifting(kept.people, kept.whole))
        if not self.counted:
            variance += (_DRIFT_OF_TOTAL * DRIFT_A_YEAR * people) ** 2 * self.years
        return variance

    def bounds(
        self, people: np.ndarray, kept: Parts, census: Parts | None, rivals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the interval of some sums of the map.

        Parameters
        ----------
        people : numpy.ndarray
            The map's figure for each sum.
        kept : Parts
            The sums, as parts of the zones whose counts the map keeps.
        census : Parts or None
            The same sums as parts of the zones of a carried census, if there is one.
        rivals : numpy.ndarray
            How many more people each rival has than the map, by (rival, sum). There may be none.

        Returns
        -------
        low, high : numpy.ndarray
            Bounds about the sums of the parts. They are stretched to hold the map's own figure,
            which slivers can move.
        """
        middle = kept.added(kept.people)
        low, high = bounds(middle, self.variance(people, kept, census))
        most_fewer = -rivals.min(axis=0, initial=0)
        most_more = rivals.max(axis=0, initial=0)
        # The two kinds of error are independent, so their squares add up.
        low = (middle - np.hypot(middle - low, self.reach * most_fewer)).clip(0)
        high = middle + np.hypot((high - middle).clip(0), self.reach * most_more)
        if self.counted:
            # A sum cannot hold more than all the people of the zones that it touches.
            high = np.minimum(high, kept.added(kept.whole))
        return np.minimum(low, people), np.maximum(high, people)


def with_estimates(
    people: np.ndarray,
    low_and_high: tuple[np.ndarray, np.ndarray],
    reach: tuple[np.ndarray, np.ndarray],
    kept: Parts,
    pinned: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Widen bounds that took every zone's people as known, where some zones had no count.

    Parameters
    ----------
    people : numpy.ndarray
        The map's figure for each sum.
    low_and_high : tuple of numpy.ndarray
        The bounds from `Law.bounds`.
    reach : tuple of numpy.ndarray
        How far the error of the estimates alone may move each sum, down and up.
    kept : Parts
        The sums, as parts of the zones whose people the map keeps.
    pinned : bool
        Whether those people are given totals, within which an error only moves people about.

    Returns
    -------
    low, high : numpy.ndarray
        The wider bounds.
    """
    low, high = low_and_high
    fewer, more = reach
    most = np.full(len(people), np.inf)
    if pinned:
        whole = kept.added(kept.whole)
        share_of_rest = (1 - people / np.maximum(whole, _TINY_PEOPLE)).clip(0)
        fewer = fewer * share_of_rest
        more = more * share_of_rest
        most = np.maximum(whole, high)
    # The two kinds of error are independent, so their squares add up.
    low = (people - np.hypot(people - low, fewer)).clip(0)
    high = np.minimum(people + np.hypot(high - people, more), most)
    return low, high


def unit_variance(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Compute the first term of the module's equation, for a scale of one.

    Parameters
    ----------
    part, whole : numpy.ndarray
        The people of each part, and those of its zone.

    Returns
    -------
    numpy.ndarray
        Each part's variance, in people squared.
    """
    whole = np.maximum(whole, _TINY_PEOPLE)
    # A part and the rest share one error, so the smaller decides.
    smaller = np.minimum(part, whole - part).clip(0)
    fineness = np.maximum(smaller, _TINY_PEOPLE) ** -_EXPONENT - whole**-_EXPONENT
    return smaller**2 * fineness


def bounds(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the central interval, at `LEVEL`, of gamma distributions.

    Parameters
    ----------
    mean, variance : numpy.ndarray
        Those of each distribution.

    Returns
    -------
    low, high : numpy.ndarray
        The bounds, in the unit of the mean.

    Examples
    --------
    >>> low, high = bounds(np.array([100.0]), np.array([400.0]))
    >>> low.round().tolist(), high.round().tolist()
    ([70.0], [135.0])
    """
    variation = np.sqrt(variance) / np.maximum(mean, _TINY_PEOPLE)
    tabled, low_over_mean, high_over_mean = _gamma_table()
    low = mean * np.interp(variation, tabled, low_over_mean)
    high = mean * np.interp(variation, tabled, high_over_mean)
    return low, high


def whole_people(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round an interval outwards, but not for the last bits of a sum.

    Parameters
    ----------
    low, high : numpy.ndarray
        The bounds, in people.

    Returns
    -------
    low, high : numpy.ndarray
        The bounds as whole numbers, still of a floating type.

    Examples
    --------
    >>> low, high = whole_people(np.array([2.7, 4.9999999]), np.array([3.2, 5.0000001]))
    >>> low.tolist(), high.tolist()
    ([2.0, 5.0], [4.0, 5.0])
    """
    return np.floor(low + _ROUNDING_PEOPLE), np.ceil(high - _ROUNDING_PEOPLE)


@cache
def _gamma_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give coefficients of variation, and for each the low and the high bound over the mean."""
    from scipy.special import gammaincinv

    variation = np.linspace(0, _MOST_VARIATION, _TABLED_VARIATIONS)
    shape = variation[1:] ** -2
    # With no variation, both bounds are the mean itself.
    low = np.append(1, gammaincinv(shape, (1 - LEVEL) / 2) / shape)
    high = np.append(1, gammaincinv(shape, (1 + LEVEL) / 2) / shape)
    return variation, low, high
