"""How far a place can change in some years. A figure beyond that is of another region, or in another unit."""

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


def beyond_growth(ratios: dict[int, float], year: int, leeway: float = 1.0) -> bool:
    """Whether figures cannot be of a place, given as multiples of what it held in a year.

    `ratios` has the figure of that year, or the nearest on each side of it, or the nearest on the only side.
    The bounds are widened by the factor `leeway`.

    >>> beyond_growth({2020: 50.0}, 2020), beyond_growth({2050: 50.0}, 2020), beyond_growth({2120: 50.0}, 2020)
    (True, True, False)
    >>> beyond_growth({1820: 0.001}, 2020), beyond_growth({2030: 0.001}, 2020)
    (False, True)
    """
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
