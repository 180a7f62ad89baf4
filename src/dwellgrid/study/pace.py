"""How far a place can change in some years.

A figure beyond that is of another region, or in another unit.
"""

import math
from collections.abc import Iterable

from dwellgrid.when import bracket

# Two sources for one place and year differ by less than this factor. A census misses a fifth at
# the worst.
SAME_YEAR = 1.5

# Estimates for a census year are usually within this share of the census.
CLOSE = 0.1

# With no figure for the same year there is no proof, so the bounds start wider. Too small a figure
# is mostly in thousands or millions, which leaves room for a still wider one.
_MOST_ABOVE = 2.0
_MOST_BELOW = 10.0

# These are yearly factors. Few cities keep up 4% for long, which is fiftyfold in a century, and few
# lose 2% a year. A city that is known to have grown may have started from almost nothing, as
# Shenzhen and Dubai did.
_GROWTH = 1.04
_DECLINE = 1.02
_PAST_BOOM = 1.08

# Any change fits in this long, and longer would overflow.
_MOST_YEARS = 1000

# A place's rate of growth drifts by less than this in a year, which takes it from 3.5% to nothing
# in fifty years.
_DRIFT = 0.0007

# From here on a factor has two figures before the point, and a message needs none after it.
_WHOLE_FACTOR = 10


def telling_years(year: int, dates: Iterable[int]) -> list[int]:
    """Choose the dates that say most about a year.

    Parameters
    ----------
    year : int
        The year in which the place's size is known.
    dates : iterable of int
        The years that have a figure.

    Returns
    -------
    list of int
        The year itself, or the nearest on each side, or the two nearest on the only side.

    Examples
    --------
    >>> telling_years(2020, [2000, 2010, 2050])
    [2010, 2050]
    >>> telling_years(2020, [2030, 2040, 2050])
    [2030, 2040]
    """
    by_nearness = sorted(dates, key=lambda date: abs(date - year))
    if min(by_nearness) <= year <= max(by_nearness):
        return [date for date, _ in bracket(year, by_nearness)]
    return by_nearness[:2]


def beyond_growth(ratios: dict[int, float], year: int, leeway: float = 1.0) -> bool:
    """Judge whether some figures cannot be of a place whose size in one year is known.

    Parameters
    ----------
    ratios : dict of int to float
        The figures of the `telling_years`, as multiples of what the place held in `year`.
    year : int
        The year in which the place's size is known.
    leeway : float
        A factor by which the bounds are widened.

    Returns
    -------
    bool
        True if no place changes so fast, or if the figures' own trend misses the known size.

    Examples
    --------
    Fifty times the people takes about a century:

    >>> [beyond_growth({date: 50.0}, 2020) for date in (2020, 2050, 2120)]
    [True, True, False]

    A city may have started from almost nothing, but does not soon go back to it:

    >>> beyond_growth({1820: 0.001}, 2020), beyond_growth({2030: 0.001}, 2020)
    (False, True)

    A high figure is believed if the next one shows a boom:

    >>> beyond_growth({2030: 2.4, 2040: 2.5}, 2020), beyond_growth({2030: 2.4, 2040: 5.0}, 2020)
    (True, False)
    """
    nearest = {date: ratios[date] for date, _ in bracket(year, ratios)}
    return _beyond_any_pace(nearest, year, leeway) or _beyond_own_pace(ratios, year, leeway)


def ratio_in_words(ratio: float) -> str:
    """Put a ratio in words.

    Parameters
    ----------
    ratio : float
        One figure over another, above zero.

    Returns
    -------
    str
        Words to stand before the name of the other figure.

    Examples
    --------
    >>> ratio_in_words(52.3), ratio_in_words(0.001), ratio_in_words(0.6)
    ('52 times', '1/1,000 of', '1/1.7 of')
    """
    factor = max(ratio, 1 / ratio)
    text = f"{factor:,.0f}" if factor >= _WHOLE_FACTOR else f"{factor:.1f}"
    return f"{text} times" if ratio >= 1 else f"1/{text} of"


def _beyond_any_pace(ratios: dict[int, float], year: int, leeway: float) -> bool:
    """Whether no place changes fast enough to reach any of the figures."""
    reaches_year = min(ratios) <= year <= max(ratios)
    most_above = leeway * (SAME_YEAR if reaches_year else _MOST_ABOVE)
    most_below = leeway * (SAME_YEAR if reaches_year else _MOST_BELOW)
    too_large = []
    too_small = []
    for date, ratio in ratios.items():
        years = min(abs(date - year), _MOST_YEARS)
        yearly_more = _GROWTH if date > year else _DECLINE
        yearly_fewer = _DECLINE if date > year else _PAST_BOOM
        too_large.append(ratio > most_above * yearly_more**years)
        too_small.append(0 < ratio < 1 / (most_below * yearly_fewer**years))
    return all(too_large) or all(too_small)


def _beyond_own_pace(ratios: dict[int, float], year: int, leeway: float) -> bool:
    """Whether two figures imply one for the year that would be too far off if it were given."""
    if len(ratios) < 2 or min(ratios.values()) <= 0:
        return False
    if min(ratios.values()) <= 1 + CLOSE and max(ratios.values()) >= 1 - CLOSE:
        # The figures pass through the place's own size, and a boom may come at any time between.
        return False

    # A curve leaves the line through two of its points by half its bend times the distances to
    # both.
    near, far = sorted(ratios, key=lambda date: abs(date - year))
    curving = _DRIFT * abs((near - year) * (far - year)) / 2
    allowed_log_ratio = math.log(leeway * SAME_YEAR) + curving

    if min(ratios) < year < max(ratios):
        implied = sum(share * ratios[date] for date, share in bracket(year, ratios))
        return abs(math.log(implied)) > allowed_log_ratio

    # Past its last figure a place may have boomed, so only too large a figure tells, and its trend
    # can only excuse it.
    yearly_rate = math.log(ratios[far] / ratios[near]) / (far - near)
    excuse = min(yearly_rate * (year - near), 0)
    return math.log(ratios[near]) + excuse > allowed_log_ratio
