"""The summary's `by_size`: the estimated error of small areas, with any that was measured."""

import math
from collections.abc import Sequence

import numpy as np

from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.scores import typical_people
from dwellgrid.evaluate.small_areas import ErrorParts, area_sizes
from dwellgrid.evaluate.trials import Trial, keeping_zones
from dwellgrid.population.series import Series
from dwellgrid.summary.errors import SizeErrorRecord
from dwellgrid.zones.placed import Placed

# An estimate is good to a factor of about 1.5, so further decimals would only be noise.
_DECIMALS = 3
# Listed sizes are about half a decade apart, so any size is within this ratio of one of them.
_SAME_SCALE = math.sqrt(10 / 3)


def estimated_by_size(series: Series, census: Placed, held: HeldOut) -> list[SizeErrorRecord]:
    """Estimate the error of the small areas of a census year's map.

    Parameters
    ----------
    series : Series
        The series that made the map.
    census : Placed
        The census.
    held : HeldOut
        Its held-out zones.

    Returns
    -------
    list of SizeErrorRecord
        The smallest areas first. It is empty if none of the census's people live on the map's
        habitable land.
    """
    fit = series.fit(census)
    sample = fit.sample
    kept = keeping_zones(series, census)
    if kept is None:
        kept = np.arange(len(sample))
    if not sample.count[sample.zone][kept[sample.zone] >= 0].any():
        return []
    on_map = kept >= 0
    sizes = area_sizes(typical_people(np.bincount(kept[on_map], sample.count[on_map])))
    errors = ErrorParts.of(fit.model, sample, held, kept, sizes).estimate
    # The parts need not all shrink at every step, but larger areas are never less sure.
    errors = np.minimum.accumulate(errors).round(_DECIMALS)
    return [
        SizeErrorRecord(people=people, relative_mae=error)
        for people, error in zip(sizes, errors, strict=True)
    ]


def with_measured(
    estimates: Sequence[SizeErrorRecord], validations: Sequence[Trial]
) -> list[SizeErrorRecord]:
    """Put measured errors in the place of the estimates at their scale.

    The other estimates stay, except that smaller areas are no surer than measured ones, and larger
    areas no less sure.

    Parameters
    ----------
    estimates : sequence of SizeErrorRecord
        What `estimated_by_size` gave.
    validations : sequence of Trial
        The map's trials on unseen counts. Of several with one size, the first is taken.

    Returns
    -------
    list of SizeErrorRecord
        The smallest areas first.
    """
    measured: dict[int, float] = {}
    for trial in validations:
        people = max(round(typical_people(trial.answer.counted)), 1)
        measured.setdefault(people, trial.error)
    records = [
        SizeErrorRecord(people=people, relative_mae=error, measured=True)
        for people, error in measured.items()
    ]
    for estimate in estimates:
        size = estimate.people
        if any(1 / _SAME_SCALE < size / people < _SAME_SCALE for people in measured):
            continue
        of_larger = [error for people, error in measured.items() if people > size]
        of_smaller = [error for people, error in measured.items() if people < size]
        error = min([max([estimate.relative_mae, *of_larger]), *of_smaller])
        records.append(SizeErrorRecord(people=size, relative_mae=error))
    return sorted(records, key=lambda record: record.people)
