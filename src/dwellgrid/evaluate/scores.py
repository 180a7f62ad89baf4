"""Zones whose counts test a map, and a map's scores on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.evaluate.metrics import Agreement, metrics, on_counts_and_density
from dwellgrid.models.groups import of_median_person, split_groups
from dwellgrid.summary.errors import (
    BreakdownRecord,
    GroupErrorRecord,
    MeasuresRecord,
    MissRecord,
    PointsRecord,
)
from dwellgrid.zones.placed import Placed

# These limits keep a summary and its report small enough to open.
MOST_POINTS = 4000
_MOST_GROUPS = 100
_WORST_ZONES = 10
_FIGURES = 5
_PLACE_DECIMALS = 4  # In degrees this is about 10 m, which is enough to draw a zone's mark.


@dataclass(frozen=True)
class Answer:
    """Counted zones that a map is to match. Each attribute has a value for each zone.

    Attributes
    ----------
    ids : numpy.ndarray
        The zones' ids.
    counted : numpy.ndarray
        Their true people.
    area_km2 : numpy.ndarray
        Their areas.
    middles : numpy.ndarray
        The x and y of their middles, in the grid's CRS, by (zone, axis).
    baseline : numpy.ndarray or None
        The people that spreading by area gives them.
    by : numpy.ndarray or None
        The group of each, if errors are also wanted by group.
    """

    ids: np.ndarray
    counted: np.ndarray
    area_km2: np.ndarray
    middles: np.ndarray
    baseline: np.ndarray | None = None
    by: np.ndarray | None = None

    @classmethod
    def of(
        cls, zones: Placed, scored: np.ndarray, area_km2: np.ndarray, baseline: np.ndarray | None
    ) -> Self:
        """Take the answer from some counted zones.

        Parameters
        ----------
        zones : Placed
            The zones, on the map's grid.
        scored : numpy.ndarray
            The positions of those to score on.
        area_km2 : numpy.ndarray
            The area of each scored zone.
        baseline : numpy.ndarray or None
            The people that spreading by area gives each scored zone.

        Returns
        -------
        Answer
            The scored zones.
        """
        top, bottom, left, right = zones.zoning.boxes[scored].T
        middle_x, middle_y = zones.zoning.grid.to_xy((top + bottom) / 2, (left + right) / 2)
        middles = np.column_stack([middle_x, middle_y])
        by = None if zones.counts.by is None else zones.counts.by[zones.rows][scored]
        return cls(zones.ids[scored], zones.count[scored], area_km2, middles, baseline, by)

    def only(self, kept: np.ndarray) -> "Answer":
        """Keep some of the zones.

        Parameters
        ----------
        kept : numpy.ndarray
            True for each zone to keep.

        Returns
        -------
        Answer
            Those zones.
        """
        return Answer(
            ids=self.ids[kept],
            counted=self.counted[kept],
            area_km2=self.area_km2[kept],
            middles=self.middles[kept],
            baseline=None if self.baseline is None else self.baseline[kept],
            by=None if self.by is None else self.by[kept],
        )

    def agreement(self, mapped: np.ndarray) -> Agreement:
        """Score a map on all the zones.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.

        Returns
        -------
        Agreement
            Every measure, on counts and on density.
        """
        return on_counts_and_density(self.counted, mapped, self.area_km2)

    def relative_mae(self, mapped: np.ndarray) -> float:
        """Give a map's headline error.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.

        Returns
        -------
        float
            The sum of the zones' absolute errors over the people counted, of whom there must be
            some.
        """
        error = metrics(self.counted, mapped).relative_mae
        assert error is not None
        return error

    def breakdown(self, mapped: np.ndarray, column: str | None) -> BreakdownRecord | None:
        """Score a map on each of the largest groups of zones.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.
        column : str or None
            The name of the column that makes the groups.

        Returns
        -------
        BreakdownRecord or None
            The groups with the most people first; None if the zones have no groups.
        """
        if self.by is None:
            return None
        names, group = np.unique(self.by, return_inverse=True)
        people = np.bincount(group, self.counted)
        records = []
        for number in np.argsort(-people, kind="stable")[:_MOST_GROUPS]:
            members = group == number
            own = self.only(members)
            agreement = own.agreement(mapped[members])
            baseline_error = None
            if own.baseline is not None:
                baseline_error = metrics(own.counted, own.baseline).relative_mae
            record = GroupErrorRecord(
                name=names[number],
                people=people[number],
                baseline_relative_mae=baseline_error,
                counts=agreement.counts,
                density=agreement.density,
            )
            records.append(record)
        return BreakdownRecord(column=column, groups=records)

    def as_shares(
        self, mapped: np.ndarray, parent: np.ndarray
    ) -> tuple[float | None, MeasuresRecord]:
        """Compare each zone's share of its parent, which forgives a map made from other totals.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.
        parent : numpy.ndarray
            The larger zone that each lies in, or -1 to leave it out.

        Returns
        -------
        relative_mae : float or None
            The map's error once it is rescaled to each parent's people.
        shares : MeasuresRecord
            The measures on the shares themselves.
        """
        has_parent = parent >= 0
        counted = self.counted[has_parent]
        parent = parent[has_parent]
        rescaled = split_groups(counted, mapped[has_parent].clip(0), parent)
        parent_people = np.bincount(parent, counted)[parent]
        peopled = parent_people > 0
        counted_shares = counted[peopled] / parent_people[peopled]
        mapped_shares = rescaled[peopled] / parent_people[peopled]
        return metrics(counted, rescaled).relative_mae, metrics(counted_shares, mapped_shares)

    def points(self, mapped: np.ndarray, most: int = MOST_POINTS) -> PointsRecord:
        """List the zones one by one, for drawing.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.
        most : int
            More zones than this are thinned evenly.

        Returns
        -------
        PointsRecord
            Each zone's id, people, area and place.
        """
        zones = len(mapped)
        shown = np.linspace(0, zones - 1, min(zones, most)).round().astype(int)
        x, y = self.middles[shown].round(_PLACE_DECIMALS).T.tolist()
        return PointsRecord(
            id=self.ids[shown].tolist(),
            counted=brief(self.counted[shown]),
            mapped=brief(mapped[shown]),
            area_km2=brief(self.area_km2[shown]),
            x=x,
            y=y,
        )

    def worst(self, mapped: np.ndarray) -> list[MissRecord]:
        """Find a map's largest misses.

        Parameters
        ----------
        mapped : numpy.ndarray
            The map's people in each zone.

        Returns
        -------
        list of MissRecord
            The zones whose people it gets most wrong, the worst first.
        """
        order = np.argsort(-np.abs(mapped - self.counted), kind="stable")
        return [
            MissRecord(id=self.ids[zone], counted=self.counted[zone], mapped=round(mapped[zone], 1))
            for zone in order[:_WORST_ZONES]
        ]


def brief(values: np.ndarray) -> list[float]:
    """Round numbers so that a summary stays small.

    Parameters
    ----------
    values : numpy.ndarray
        Finite numbers.

    Returns
    -------
    list of float
        Each to five figures, or to a whole number if that has more.

    Examples
    --------
    >>> brief(np.array([0.123456789, 1234567.89]))
    [0.12346, 1234568]
    """
    whole_from = 10 ** (_FIGURES - 1)
    return [
        round(value) if abs(value) >= whole_from else float(f"{value:.{_FIGURES}g}")
        for value in values.tolist()
    ]


def typical_people(count: np.ndarray) -> float:
    """Give the size of some zones: the count of the zone that the median person lives in.

    Parameters
    ----------
    count : numpy.ndarray
        Each zone's people.

    Returns
    -------
    float
        The median of the counts, weighted by people.

    Examples
    --------
    >>> typical_people(np.array([0, 10, 10, 300, 500]))
    500.0
    """
    return of_median_person(count, count)
