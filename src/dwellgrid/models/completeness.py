"""Find the zones in which a layer seems incomplete, from the counts alone.

A zone is *short* of a layer if it has far less of it for each person than is usual. That only
means something of a layer that people follow: few zones have a university, and none lacks one.
"""

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.models.sample import Sample
from dwellgrid.summary.models import IncompleteRecord

# A zone is short at under this part of the usual. Homes differ by less. It is a rule of thumb, by
# which a zone that lacks only half of a layer is not found.
_SHORT = 1 / 5
# Zones with a smaller share of all the people are mostly slivers, which are short by chance.
_LEAST_SHARE_SHORT = 0.01
# People follow a layer if, in the zones that are not short, its misfit is under this part of
# area's. It takes so many of those zones to tell. Both are rules of thumb.
_FOLLOWED = 2 / 3
_FEWEST_FULL_ZONES = 4


def incomplete_layers(sample: Sample, ids: np.ndarray, prior: str | None) -> list[IncompleteRecord]:
    """Judge the prior, and each amount that people follow.

    Parameters
    ----------
    sample : Sample
        The zones, with their counts and sums.
    ids : numpy.ndarray
        Each zone's id.
    prior : str or None
        The layer that the model follows most, if it names one.

    Returns
    -------
    list of IncompleteRecord
        The prior first, then by the people affected. A layer that is short only where an earlier
        one is, as the volume of the same buildings would be, is left out.
    """
    peopled = (sample.count > 0) & (sample.area_km2 > 0)
    count = sample.count[peopled]
    if not len(count):
        return []
    suspects = {}
    for index in sample.non_negative():
        column = sample.columns[index]
        sums = sample.sums[peopled, index]
        short = _short_zones(sums, count)
        area_km2 = sample.area_km2[peopled]
        if column.name == prior or (column.amount and _followed(sums, area_km2, count, ~short)):
            suspects[column.name] = short

    records = []
    named = np.zeros(len(count), bool)
    for name in sorted(suspects, key=lambda name: (name != prior, -count @ suspects[name])):
        short = suspects[name]
        if count @ (short & ~named) >= _LEAST_SHARE_SHORT * count.sum():
            named |= short
            by_people = np.argsort(-count[short], kind="stable")
            zones = [str(zone) for zone in ids[peopled][short][by_people]]
            records.append(IncompleteRecord(layer=name, zones=zones, people=count[short].sum()))
    return records


def _short_zones(sums: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Compare each zone with the median person's. A zone with none of the layer is always short."""
    per_person = sums / count
    usual = np.quantile(per_person, 0.5, weights=count, method="inverted_cdf")
    return per_person <= _SHORT * usual


def _followed(sums: np.ndarray, area_km2: np.ndarray, count: np.ndarray, full: np.ndarray) -> bool:
    """Whether a layer fits the counts of the `full` zones much better than area does."""
    if full.sum() < _FEWEST_FULL_ZONES:
        return False

    def misfit(weight: np.ndarray) -> float:
        log_ratio = np.log(count[full] / weight[full])
        return float(np.abs(log_ratio - np.median(log_ratio)).mean())

    return misfit(sums) < _FOLLOWED * misfit(area_km2)


def incomplete_note(record: IncompleteRecord, year: int, zones: int) -> str:
    """Tell a user where a layer seems incomplete.

    Parameters
    ----------
    record : IncompleteRecord
        The layer and its short zones.
    year, zones : int
        The census's year, and the number of all its zones.

    Returns
    -------
    str
        The note's sentences.
    """
    return (
        f"The layer {record.layer!r} seems incomplete in {len(record.zones):,} of the {zones:,} "
        f"zones of {year} ({record.people:,.0f} people), which have at most {_SHORT:.0%} of the "
        f"usual for each person: {listed(record.zones)}. Their counts are kept, but less is known "
        "of where in them people live."
    )
