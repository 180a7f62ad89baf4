"""How unevenly a model fills its zones, in areas of a given number of people.

A model's *contrast* is the error that spreading by area would have in such areas, if the model were
the truth. It is found from the sample alone. Each zone's sampled cells are put in a row in which
neighbours stay close, so that any stretch of the row is a compact area.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.models.sample import LEAST_DIVISOR, Sample

# So many areas are tried, which finds a mean of shares to about a hundredth.
_AREAS = 4000

# Places are numbered in two bytes along each axis.
_BYTE = 256
_PLACES = _BYTE**2
# A byte's binary digits, read in base four, have a gap after each for those of another number.
_SPACED_BITS = np.array([int(f"{byte:b}", 4) for byte in range(_BYTE)])


@dataclass(frozen=True)
class CellRow:
    """The sampled cells, zone after zone, and along a Z-order curve within each.

    Attributes
    ----------
    sample : Sample
        Zones that each have sampled cells, and some of which have people.
    order : numpy.ndarray
        The cells' positions in the sample, in the row's order.
    """

    sample: Sample
    order: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Put a sample's cells in a row.

        Parameters
        ----------
        sample : Sample
            Zones that each have sampled cells, and some of which have people.

        Returns
        -------
        CellRow
            The row.
        """
        cells = sample.cells
        side_km = max(np.ptp(cells.x_km), np.ptp(cells.y_km), LEAST_DIVISOR)
        along_curve = _spaced(cells.x_km, side_km) + 2 * _spaced(cells.y_km, side_km)
        return cls(sample, np.argsort(sample.zone * _PLACES**2 + along_curve, kind="stable"))

    def contrast(self, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Measure a model's contrast.

        Parameters
        ----------
        weights : numpy.ndarray
            The model's weight for each sampled cell.
        sizes : numpy.ndarray
            The people that it puts in an area.

        Returns
        -------
        numpy.ndarray
            A relative mean absolute difference for each size, from 0 to 2.
        """
        by_model = self._running_people(weights)
        by_area = self._running_people(self.sample.cells.area_km2)
        count = self.sample.count
        zone_end = count.cumsum()
        start = (np.arange(_AREAS) + 0.5) / _AREAS * zone_end[-1]
        zone = np.searchsorted(zone_end, start)

        part, averaging = part_of_zone(sizes[:, None], count[zone])
        # An area that runs off the end of its zone goes on from the zone's start.
        wrapped = np.where(start + part > zone_end[zone], count[zone], 0)
        before_end = np.interp(start + part - wrapped, by_model, by_area) + wrapped
        if_even = before_end - np.interp(start, by_model, by_area)
        # What area leaves out of some places it puts in others, which may be where the model has
        # nobody and no area starts. So the shortfalls are counted twice, and the excesses not.
        shortfall = (1 - if_even / part).clip(0, 1)
        return 2 * (shortfall * averaging).mean(axis=1)

    def _running_people(self, weights: np.ndarray) -> np.ndarray:
        """Share out each zone's count by some weights, and add the people up along the row."""
        sample = self.sample
        has_weight = sample.totals(weights) > 0
        weights = np.where(has_weight[sample.zone], weights, sample.cells.area_km2)
        per_weight = sample.count / sample.totals(weights)
        people = per_weight[sample.zone] * sample.weight * weights
        return np.append(0, people[self.order].cumsum())


def part_of_zone(size: np.ndarray, zone_people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the part of a zone whose error stands for that of an area.

    Half of a zone has the largest error. A larger area is taken to be made of several halves, whose
    errors are independent: it does not follow the census's borders, or it would have none.

    Parameters
    ----------
    size : numpy.ndarray
        The area's people.
    zone_people : numpy.ndarray
        Those of the zone that it lies in.

    Returns
    -------
    part : numpy.ndarray
        The part's people.
    averaging : numpy.ndarray
        The area's relative error over the part's.

    Examples
    --------
    >>> part, averaging = part_of_zone(np.array([100.0, 2000.0]), np.array([1000.0]))
    >>> part.tolist(), averaging.tolist()
    ([100.0, 500.0], [1.0, 0.5])
    """
    part = np.minimum(size, zone_people / 2)
    return part, np.sqrt(part / size)


def _spaced(place_km: np.ndarray, side_km: float) -> np.ndarray:
    """Number the places along one axis, with a gap after each binary digit."""
    place = ((place_km - place_km.min()) / side_km * (_PLACES - 1)).astype(np.int64)
    return _SPACED_BITS[place // _BYTE] * _BYTE**2 + _SPACED_BITS[place % _BYTE]
