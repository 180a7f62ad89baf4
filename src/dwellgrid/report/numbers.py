"""Numbers as a reader wants them. One that could not be computed is a dash."""

import math

_DASH = "–"
_SHORT_UNITS = ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k"))
_SPOKEN_UNITS = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"))

# Beyond this a float's last whole digits are noise, so it is written with an exponent.
_LARGEST_IN_FULL = 1e15

# From here on a length would be rounded to 1,000 m.
_LEAST_IN_KM_M = 999.5


def as_figure(value: float | None, digits: int = 3) -> str:
    """Write every whole digit, and enough decimals to reach some significant digits.

    Parameters
    ----------
    value : float or None
        The number.
    digits : int
        The fewest significant digits to keep.

    Returns
    -------
    str
        The number, with commas between thousands and a true minus sign.

    Examples
    --------
    >>> as_figure(1234567.8), as_figure(0.012345), as_figure(2.0)
    ('1,234,568', '0.0123', '2')
    """
    if value is None or not math.isfinite(value):
        return _DASH
    if 10**digits - 0.5 <= abs(value) < _LARGEST_IN_FULL:
        return _with_minus_sign(f"{value:,.0f}")
    # Adding zero turns a negative zero into a plain one.
    return _with_minus_sign(f"{value + 0.0:.{digits}g}")


def as_whole(value: float | None) -> str:
    """Write the nearest whole number.

    Parameters
    ----------
    value : float or None
        A number of things that have no parts, such as people.

    Returns
    -------
    str
        The number, with commas between thousands.

    Examples
    --------
    >>> as_whole(1234.6)
    '1,235'
    """
    if value is None or not math.isfinite(value):
        return _DASH
    return as_figure(round(value))


def as_percent(share: float | None, decimals: int = 1) -> str:
    """Write a share as a percentage.

    Parameters
    ----------
    share : float or None
        The share, of which 1 is the whole.
    decimals : int
        The number of digits after the percentage's point.

    Returns
    -------
    str
        The percentage, with its sign.

    Examples
    --------
    >>> as_percent(0.1234), as_percent(0.1234, decimals=0)
    ('12.3%', '12%')
    """
    if share is None or not math.isfinite(share):
        return _DASH
    return _with_minus_sign(f"{share:,.{decimals}%}")


def as_short(value: float) -> str:
    """Write a number in few characters, for an axis or a legend.

    Parameters
    ----------
    value : float
        The number.

    Returns
    -------
    str
        Three significant digits, with a letter for thousands and more.

    Examples
    --------
    >>> as_short(30_000), as_short(2.5e9)
    ('30k', '2.5bn')
    """
    return _in_largest_unit(value, _SHORT_UNITS)


def as_spoken(value: float) -> str:
    """Write a number for a sentence.

    Parameters
    ----------
    value : float
        The number.

    Returns
    -------
    str
        The number, with a word for millions and more.

    Examples
    --------
    >>> as_spoken(9_272_271), as_spoken(101_355)
    ('9.27 million', '101,355')
    """
    return _in_largest_unit(value, _SPOKEN_UNITS)


def as_length(length_m: float) -> str:
    """Write a length in metres, or in kilometres if it is long.

    Parameters
    ----------
    length_m : float
        The length, in metres.

    Returns
    -------
    str
        Three significant digits and the unit.

    Examples
    --------
    >>> as_length(100), as_length(1600)
    ('100 m', '1.6 km')
    """
    if length_m < _LEAST_IN_KM_M:
        return f"{as_figure(length_m)} m"
    return f"{as_figure(length_m / 1000)} km"


def as_count(number: int, noun: str) -> str:
    """Write a number of things.

    Parameters
    ----------
    number : int
        How many there are.
    noun : str
        What one of them is called. Its plural must end in a plain "s".

    Returns
    -------
    str
        The number and the noun.

    Examples
    --------
    >>> as_count(1, "zone"), as_count(1200, "zone")
    ('1 zone', '1,200 zones')
    """
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def _with_minus_sign(text: str) -> str:
    return text.replace("-", "−")


def _in_largest_unit(value: float, units: tuple[tuple[float, str], ...]) -> str:
    for size, name in units:
        if abs(value) >= size:
            return as_figure(value / size) + name
    return as_figure(value)
