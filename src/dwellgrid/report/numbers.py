"""Numbers as a reader wants them. One that could not be computed is a dash."""

import math

_SHORT = ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k"))
_SPOKEN = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"))


def figure(value: float | None, digits: int = 3) -> str:
    """Keep every whole digit, and enough decimals for that many significant ones.

    >>> figure(1234567.8), figure(0.012345), figure(2.0)
    ('1,234,568', '0.0123', '2')
    """
    if value is None or not math.isfinite(value):
        return "–"
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def whole(value: float | None) -> str:
    return figure(None if value is None else round(value))


def percent(share: float | None, decimals: int = 1) -> str:
    return "–" if share is None else f"{share:,.{decimals}%}".replace("-", "−")


def short(value: float) -> str:
    """For an axis or a legend.

    >>> short(30_000), short(2.5e9)
    ('30k', '2.5bn')
    """
    return _scaled(value, _SHORT)


def spoken(value: float) -> str:
    """For a sentence.

    >>> spoken(9_272_271), spoken(101_355)
    ('9.27 million', '101,355')
    """
    return _scaled(value, _SPOKEN)


def _scaled(value: float, units: tuple[tuple[float, str], ...]) -> str:
    return next(
        (figure(value / size) + name for size, name in units if abs(value) >= size), figure(value)
    )


def length(metres: float) -> str:
    return f"{figure(metres)} m" if metres < 999.5 else f"{figure(metres / 1000)} km"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
