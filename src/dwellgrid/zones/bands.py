"""Make up a wide band of ages from a table's own, which may overlap."""

import math
from collections.abc import Mapping

from dwellgrid.read.terms import Ages

# An office may write its last band as 100 or as 85-89, and mean all who are older too.
_OLD_AGE = 85


def with_open_end(bands: Mapping[str, Ages]) -> dict[str, Ages]:
    """Read a table's ages as its office means them.

    Parameters
    ----------
    bands : mapping of str to Ages
        The ages in each of its labels.

    Returns
    -------
    dict of str to Ages
        The same, but ages such as 0, 5 and 10 each run on to the next, and the oldest has no end.

    Examples
    --------
    >>> single = {str(age): Ages(age, age + 1) for age in range(0, 91, 5)}
    >>> [str(with_open_end(single)[label]) for label in ("5", "90")]
    ['5-9', '90+']
    """
    meant = dict(bands)
    firsts = sorted({ages.first for ages in bands.values()})
    are_starts = all(ages.stop - ages.first in (1, math.inf) for ages in bands.values())
    if are_starts and len(firsts) > 2 and firsts == list(range(0, firsts[-1] + 1, 5)):
        meant = {label: Ages(ages.first, ages.stop + 4) for label, ages in bands.items()}
    last_stop = max((ages.stop for ages in meant.values()), default=0)
    for label, ages in meant.items():
        if ages.stop == last_stop and ages.first >= _OLD_AGE:
            meant[label] = Ages(ages.first, math.inf)
    return meant


def bands_that_make(
    wanted: Ages, bands: Mapping[str, Ages], *, finest: bool = False
) -> list[str] | None:
    """Choose the fewest bands that hold each of some ages once, and no other age.

    Parameters
    ----------
    wanted : Ages
        The wide band.
    bands : mapping of str to Ages
        The ages of each label or column.
    finest : bool
        Whether to choose the most bands instead.

    Returns
    -------
    list of str or None
        Their labels, the youngest first, or None if no bands make it up.

    Examples
    --------
    >>> bands = {"0-4": Ages(0, 5), "5-9": Ages(5, 10), "0-9": Ages(0, 10), "10-14": Ages(10, 15)}
    >>> bands_that_make(Ages(0, 15), bands), bands_that_make(Ages(0, 7), bands)
    (['0-9', '10-14'], None)
    """
    choose = max if finest else min
    reaching: dict[float, list[str]] = {wanted.first: []}
    for label in sorted(bands, key=bands.__getitem__):
        first, stop = bands[label]
        if first in reaching and stop > first:
            labels = [*reaching[first], label]
            reaching[stop] = choose(reaching.get(stop, labels), labels, key=len)
    return reaching.get(wanted.stop)


def overlapping_bands(bands: Mapping[str, Ages]) -> list[str]:
    """List the bands that count again the people of others.

    Parameters
    ----------
    bands : mapping of str to Ages
        The ages of each label or column.

    Returns
    -------
    list of str
        Those that narrower ones make up, and the open ones in which another starts. Other overlaps
        are passed over, since codes such as P1_10 and P1_11 look like them.

    Examples
    --------
    >>> overlapping_bands({"60-64": Ages(60, 65), "65+": Ages(65, math.inf), "70": Ages(70, 71)})
    ['65+']
    """
    found = []
    for label, ages in bands.items():
        others = {name: other for name, other in bands.items() if other != ages}
        holds_another = any(other.first >= ages.first for other in others.values())
        if (math.isinf(ages.stop) and holds_another) or bands_that_make(ages, others):
            found.append(label)
    return found
