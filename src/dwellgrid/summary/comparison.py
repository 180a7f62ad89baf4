"""The summary's `comparison`: models and published rasters, ranked on one set of zones."""

from dwellgrid.summary.errors import BreakdownRecord, MeasuresRecord, PointsRecord
from dwellgrid.summary.explanation import SaturationRecord
from dwellgrid.summary.record import Number, OptionalNumber, Record


class RankedRecord(Record):
    """One map's row in a ranking.

    Attributes
    ----------
    rank : int
        1 for the least error.
    name : str
        What the map is called in the ranking.
    kind : str
        ``model``, ``raster`` or ``rescaled raster``.
    model, set : str or None
        A model's method, and the name of its set of layers.
    seconds : float or None
        The time that a model took to fit and to score.
    relative_mae : float
        The error, as a share of the people counted.
    counts, density : MeasuresRecord
        All the measures, on the zones' people and on their people per km².
    by : BreakdownRecord or None
        The error by groups of zones, if the validation names a column for them.
    share_relative_mae : float or None
        The error once each census zone's total is taken as given.
    shares : MeasuresRecord
        The measures on each zone's share of its census zone.
    difference : str or None
        The name of the raster of this map minus the reference. None for the reference.
    points : PointsRecord
        The zones one by one.
    saturation : SaturationRecord or None
        The map's people against building volume, if there is such a layer.
    """

    rank: int
    name: str
    kind: str
    model: str | None
    set: str | None
    seconds: OptionalNumber
    relative_mae: Number
    counts: MeasuresRecord
    density: MeasuresRecord
    by: BreakdownRecord | None
    share_relative_mae: OptionalNumber
    shares: MeasuresRecord
    difference: str | None
    points: PointsRecord
    saturation: SaturationRecord | None


class SkippedRecord(Record):
    """A model that was left out of a ranking, because it is past one of its limits.

    Attributes
    ----------
    name : str
        What it would have been called.
    reason : str
        The limit's message.
    """

    name: str
    reason: str


class ComparisonRecord(Record):
    """A ranking of maps.

    Attributes
    ----------
    year : int
        The year of the maps and of the counts.
    kind : str
        ``validation``, or the way in which census zones were held out.
    scale : str
        The zones' number and size, in words.
    zones : int
        The number of zones.
    statement : str
        Which map won, and the caveats.
    reference : str
        The name of the map that is written, and that is subtracted from the others.
    rows : list of RankedRecord
        The maps, best first.
    skipped : list of SkippedRecord
        The models that could not be fitted.
    """

    year: int
    kind: str
    scale: str
    zones: int
    statement: str
    reference: str
    rows: list[RankedRecord]
    skipped: list[SkippedRecord]
