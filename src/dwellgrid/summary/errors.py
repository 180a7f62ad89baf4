"""The summary's `errors`: how well each map matches zones whose counts are known."""

from typing import Literal

from dwellgrid.summary.record import DatedRecord, Number, OptionalNumber, Record

Verdict = Literal["better", "worse", "same", "too few to tell"]
"""What some zones show of a map, beside spreading the same people by area."""


class MeasuresRecord(Record):
    """The agreement of counted and mapped values, as docs/errors.md defines it.

    The values are the zones' counts, densities or shares. An undefined measure is None.

    Attributes
    ----------
    zones : int
        The number of zones compared.
    relative_mae : float or None
        The sum of the absolute errors over the sum of the counted values.
    mae, rmse : float or None
        The mean absolute error and the root mean square error, in the values' unit.
    relative_rmse, rmse_over_p95 : float or None
        The RMSE over the mean of the counted values, and over their 95th percentile.
    r, r2 : float or None
        Pearson's correlation, and its square.
    slope : float or None
        That of the least-squares line of mapped on counted values.
    re, ce : float or None
        One less the squared errors over the counted values' squares, about 0 and about their mean.
    within_50 : float or None
        The share of zones whose error is at most half of their counted value.
    """

    zones: int
    relative_mae: OptionalNumber
    mae: OptionalNumber
    rmse: OptionalNumber
    relative_rmse: OptionalNumber
    rmse_over_p95: OptionalNumber
    r: OptionalNumber
    r2: OptionalNumber
    slope: OptionalNumber
    re: OptionalNumber
    ce: OptionalNumber
    within_50: OptionalNumber


class BaselineRecord(Record):
    """The measures of spreading the same counts evenly by area.

    Attributes
    ----------
    counts, density : MeasuresRecord
        On the zones' people, and on their people per km².
    """

    counts: MeasuresRecord
    density: MeasuresRecord


class GroupErrorRecord(Record):
    """A map's error in one group of zones, such as a district.

    Attributes
    ----------
    name : str
        The value that the group's zones share.
    people : float
        The people counted in it.
    baseline_relative_mae : float or None
        The error of spreading by area there.
    counts, density : MeasuresRecord
        On the zones' people, and on their people per km².
    """

    name: str
    people: Number
    baseline_relative_mae: OptionalNumber
    counts: MeasuresRecord
    density: MeasuresRecord


class BreakdownRecord(Record):
    """A map's error by groups of zones.

    Attributes
    ----------
    column : str or None
        The validation's `by`: the column whose values name the groups.
    groups : list of GroupErrorRecord
        The groups with the most people, largest first.
    """

    column: str | None
    groups: list[GroupErrorRecord]


class MissRecord(Record):
    """One of the zones in which a map is most wrong.

    Attributes
    ----------
    id : str
        The zone's id.
    counted, mapped : float
        Its people in the count, and on the map.
    """

    id: str
    counted: Number
    mapped: Number


class PointsRecord(Record):
    """The scored zones one by one, evenly thinned and rounded, as lists of one length.

    Attributes
    ----------
    id : list of str
        Each zone's id.
    counted, mapped : list of float
        Its people in the count, and on the map.
    area_km2 : list of float
        Its area.
    x, y : list of float
        The middle of its box, in the grid's CRS.
    """

    id: list[str]
    counted: list[Number]
    mapped: list[Number]
    area_km2: list[Number]
    x: list[Number]
    y: list[Number]


class DirectRecord(Record):
    """The papers' test: held-out zones predicted with no rescaling to any total.

    Attributes
    ----------
    split : str
        How the zones were held out.
    counts, density, log_density : MeasuresRecord
        On the zones' people, their people per km², and the logarithm of one plus that.
    """

    split: str
    counts: MeasuresRecord
    density: MeasuresRecord
    log_density: MeasuresRecord


class SizeErrorRecord(Record):
    """A map's error in areas of one size.

    Attributes
    ----------
    people : int
        The people of such an area.
    relative_mae : float
        The error, as a share of them.
    measured : True, optional
        Given if validation zones of this size measured it. Without it, the error is an estimate.
    """

    people: int
    relative_mae: Number
    measured: Literal[True] | None = None


class ErrorRecord(DatedRecord):
    """One map's error on one set of counted zones.

    Attributes
    ----------
    measured : True
        Tells it from an `UnmeasuredRecord` in the file.
    statement : str
        The result and its caveats, in words.
    kind : str
        ``validation``, or the way in which census zones were held out.
    scale : str
        The zones' number and size, in words.
    seen : bool
        Whether the map or its model was given these counts, or area alone matches them. If so,
        they are no test.
    zones : int
        The number of zones.
    median_zone_km2 : float
        Their typical area.
    relative_mae : float
        The error, as a share of the people counted.
    counts, density : MeasuresRecord
        All the measures, on the zones' people and on their people per km².
    by : BreakdownRecord or None
        The error by groups of zones, if the validation names a column for them.
    baseline_relative_mae : float
        The error of spreading the counts by area.
    baseline : BaselineRecord
        All the measures of that.
    worst : list of MissRecord
        The largest misses, worst first.
    points : PointsRecord, optional
        The zones one by one. Only a run's first few errors have them, to keep the file small.
    direct : DirectRecord, optional
        The test with no rescaling, where one was made.
    against_area : {"better", "worse", "same", "too few to tell"}, optional
        What the zones show of the map beside the baseline. Zones that were `seen` show nothing.
    by_size : list of SizeErrorRecord, optional
        The error of small areas, the smallest first. Only a census year's first entry has it.
    """

    measured: Literal[True]
    statement: str
    kind: str
    scale: str
    seen: bool
    zones: int
    median_zone_km2: Number
    relative_mae: Number
    counts: MeasuresRecord
    density: MeasuresRecord
    by: BreakdownRecord | None
    baseline_relative_mae: Number
    baseline: BaselineRecord
    worst: list[MissRecord]
    points: PointsRecord | None = None
    direct: DirectRecord | None = None
    against_area: Verdict | None = None
    by_size: list[SizeErrorRecord] | None = None


class UnmeasuredRecord(DatedRecord):
    """Stands for the error of a map that has no unseen counts to be scored on.

    Attributes
    ----------
    measured : False
        Tells it from an `ErrorRecord` in the file.
    statement : str
        Why the error is not measured, and what is known of the nearest census.
    by_size : list of SizeErrorRecord, optional
        The estimated error of small areas, in a census year.
    """

    measured: Literal[False]
    statement: str
    by_size: list[SizeErrorRecord] | None = None
