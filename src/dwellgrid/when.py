"""Time: a year, and in the future a scenario too."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Counts always have a year. A job that needs none gives them this one, which no message shows.
NO_YEAR = -9999

# A user's name is cut to this many characters. It leaves room for a year and a suffix, well within
# what any system allows a file's name.
_LONGEST_NAME = 60


class When(NamedTuple):
    """A year of the past (no scenario) or of one future.

    Attributes
    ----------
    year : int
        The calendar year, or `NO_YEAR`.
    scenario : str, optional
        The future's name, such as ``SSP2``.

    Examples
    --------
    >>> print(When(2050, "SSP2"))
    2050 (SSP2)
    """

    year: int
    scenario: str | None = None

    def __str__(self) -> str:
        return str(self.year) if self.scenario is None else f"{self.year} ({self.scenario})"

    def after(self, words: str) -> str:
        """Name the date within a message, unless there is none.

        Parameters
        ----------
        words : str
            What leads up to the date, with its spaces.

        Returns
        -------
        str
            The words and the date, or nothing at all for `NO_YEAR`.

        Examples
        --------
        >>> When(2020).after(" of "), When(NO_YEAR).after(" of ")
        (' of 2020', '')
        """
        return "" if self.year == NO_YEAR else f"{words}{self}"

    def sentence(self, clause: str) -> str:
        """Open a sentence with the date, unless there is none.

        Parameters
        ----------
        clause : str
            The rest of the sentence, starting in lower case.

        Returns
        -------
        str
            The whole sentence.

        Examples
        --------
        >>> When(2020).sentence("it rains."), When(NO_YEAR).sentence("it rains.")
        ('In 2020, it rains.', 'It rains.')
        """
        if self.year == NO_YEAR:
            return clause[0].upper() + clause[1:]
        return f"In {self}, {clause}"

    @property
    def label(self) -> str:
        """The end of a file name: ``2020`` or ``2050_SSP2``."""
        if self.scenario is None:
            return str(self.year)
        return f"{self.year}_{file_safe(self.scenario)}"

    @property
    def tags(self) -> dict[str, str]:
        """How a raster states its date."""
        tags = {"year": str(self.year)}
        if self.scenario:
            tags["scenario"] = self.scenario
        return tags


def file_safe(name: str) -> str:
    """Make a user's name safe as part of a file name, on every system.

    Parameters
    ----------
    name : str
        Any text, such as the name of a scenario or a layer.

    Returns
    -------
    str
        A short text that is never empty, and has no separator and no leading dot.

    Examples
    --------
    >>> file_safe("../SSP2 4.5")
    '_SSP2_4.5'
    """
    plain = re.sub(r"[^\w.+-]+", "_", name).lstrip(".")
    return plain[:_LONGEST_NAME] or "_"


def bracket(year: int, dates: Iterable[int]) -> list[tuple[int, float]]:
    """Give the dates that a year is interpolated from. Outside them the nearest is held.

    Parameters
    ----------
    year : int
        The year that a value is wanted for.
    dates : iterable of int
        The years that have a value: at least one, in any order.

    Returns
    -------
    list of (int, float)
        One or two of the dates, each with its share. The shares sum to 1.

    Examples
    --------
    >>> bracket(2005, [2000, 2020]), bracket(1990, [2000, 2020])
    ([(2000, 0.75), (2020, 0.25)], [(2000, 1.0)])
    """
    known = sorted(dates)
    before = max((date for date in known if date <= year), default=known[0])
    after = min((date for date in known if date >= year), default=known[-1])
    if before == after:
        return [(before, 1.0)]
    share = (year - before) / (after - before)
    return [(before, 1 - share), (after, share)]
