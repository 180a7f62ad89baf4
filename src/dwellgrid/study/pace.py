"""How far a place can change in some years. A figure beyond that is of another region, or in another unit."""

import math
from collections.abc import Iterable

from dwellgrid.when import bracket

SAME_YEAR = 1.5
"""Two sources for one place and year differ by less than this factor. A census misses a fifth at the worst."""

# With no figure for the same year there is no proof, so the bounds start wider. Too small a figure is mostly in
# thousands or millions, which leaves room for a still wider one.
_MOST_ABOVE = 2.0
_MOST_BELOW = 10.0

# Yearly factors. Few cities keep up 4% for long, which is fiftyfold in a century, and few lose 2% a year. A city that
# is known to have grown may have started from almost nothing, as Shenzhen and Dubai did.
_GROWTH = 1.04
_DECLINE = 1.02
_PAST_BOOM = 1.08
_MOST_YEARS = 1000  # Any change fits in this long, and longer would overflow.

# A place's rate of growth drifts by less than this in a year, which takes it from 3.5% to nothing in fifty years.
_DRIFT = 0.0007

CLOSE = 0.1
"""Estimates for a census year are usually within this share of the census."""


def telling_years(year: int, dates: Iterable[int]) -> list[int]:
    """The dates that say most about a year: itself, or the nearest on each side, or the two nearest on the only side.

    >>> telling_years(2020, [2000, 2010, 2050]), telling_years(2020, [2030, 2040, 2050])
    ([2010, 2050], [2030, 2040])
    """
    nearest = sorted(dates, key=lambda date: abs(date - year))
    if min(nearest) <= year <= max(nearest):
        return [date for date, _ in bracket(year, nearest)]
    return nearest[:2]


def beyond_growth(ratios: dict[int, float], year: int, leeway: float = 1.0) -> bool:
    """Whether figures cannot be of a place, given as multiples of what it held in a year.

    `ratios` has the figures of the `telling_years`. The bounds are widened by the factor `leeway`.

    >>> beyond_growth({2020: 50.0}, 2020), beyond_growth({2050: 50.0}, 2020), beyond_growth({2120: 50.0}, 2020)
    (True, True, False)
    >>> beyond_growth({1820: 0.001}, 2020), beyond_growth({2030: 0.001}, 2020)
    (False, True)
    >>> beyond_growth({2030: 2.4, 2040: 2.5}, 2020), beyond_growth({2030: 2.4, 2040: 5.0}, 2020)
    (True, False)
    """
    around = {date: ratios[date] for date, _ in bracket(year, ratios)}
    return _beyond_any_pace(around, year, leeway) or _beyond_own_pace(ratios, year, leeway)


def _beyond_own_pace(ratios: dict[int, float], year: int, leeway: float) -> bool:
    """Whether two figures imply one for the year that would be too far off if it were written down."""
    if len(ratios) < 2 or min(ratios.values()) <= 0:
        return False
    if min(ratios.values()) <= 1 + CLOSE and max(ratios.values()) >= 1 - CLOSE:
        return False  # The figures pass through the place's own size, and a boom may come at any time between them.
    near, far = sorted(ratios, key=lambda date: abs(date - year))
    # A curve leaves the line through two of its points by half its bend times the distances to both.
    allowed = math.log(leeway * SAME_YEAR) + _DRIFT * abs((near - year) * (far - year)) / 2
    if min(ratios) < year < max(ratios):
        implied = sum(share * ratios[date] for date, share in bracket(year, ratios))
        return abs(math.log(implied)) > allowed
    # Past its last figure a place may have boomed, so only too large a figure tells, and its trend can only excuse it.
    rate = math.log(ratios[far] / ratios[near]) / (far - near)
    return math.log(ratios[near]) + min(rate * (year - near), 0) > allowed


def _beyond_any_pace(ratios: dict[int, float], year: int, leeway: float) -> bool:
    """Whether no place changes fast enough to reach any of the figures."""
    reaches = min(ratios) <= year <= max(ratios)
    above = leeway * (SAME_YEAR if reaches else _MOST_ABOVE)
    below = leeway * (SAME_YEAR if reaches else _MOST_BELOW)
    too_large = []
    too_small = []
    for date, ratio in ratios.items():
        years = min(abs(date - year), _MOST_YEARS)
        more = _GROWTH if date > year else _DECLINE
        fewer = _DECLINE if date > year else _PAST_BOOM
        too_large.append(ratio > above * more**years)
        too_small.append(0 < ratio < 1 / (below * fewer**years))
    return all(too_large) or all(too_small)


def times(ratio: float) -> str:
    """Put a ratio in words, to stand before what it is compared with.

    >>> times(52.3), times(0.001), times(0.6)
    ('52 times', '1/1,000 of', '1/1.7 of')
    """
    factor = max(ratio, 1 / ratio)
    text = f"{factor:,.0f}" if factor >= 10 else f"{factor:.1f}"
    return f"{text} times" if ratio >= 1 else f"1/{text} of"
