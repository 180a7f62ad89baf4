"""Tell a map of built volume from maps that are taken for one: class codes, heights and people."""

import re
from dataclasses import dataclass

import numpy as np

# A legend has no more classes than this. CORINE, the longest in common use, has 44.
_MOST_CLASSES = 64

# Fewer values than this, beside zero, are too few to show a legend by their recurring.
_FEWEST_CLASSES = 3

# Measured volumes hardly repeat, and a class recurs in more cells than this.
_CELLS_A_CLASS = 10

# These few cells are enough to show that most maps have no legend, which saves sorting them all.
_GLANCE_CELLS = 10 * _MOST_CLASSES

# A plan states volumes no more finely than this.
_ROUND_M3 = 500

# Some masks are written as zero and the largest number of their type.
_NODATA_CODES = {2**15 - 1, 2**16 - 1}

# A message shows this many codes, which is enough to know a legend by.
_CODES_SHOWN = 6

# The fullest cell of a town holds more cubic metres than any cell holds people, or any building is
# tall. Of cells smaller than a house, one is built over to the height of a storey. Of cells up to a
# hectare, one has a few houses. Of larger cells, one has that many for each hectare, up to a
# hamlet.
_STOREY_M = 3.0
_HOUSES_M3 = 1000.0
_SPREAD_M = 0.1
_HAMLET_M3 = 10_000.0

_VOLUME_UNITS = re.compile(r"m\^?[3³]|cubic met")
_PEOPLE_UNITS = re.compile(r"people|person|inhabitant|population")
_HEIGHT_UNITS = re.compile(r"(m|met(er|re)s?|ft|feet|floors|storeys)(:.*)?")


@dataclass(frozen=True)
class Values:
    """What some cells of a map hold. Those of tiles add up with ``+``.

    Attributes
    ----------
    greatest : float
        The greatest value, or zero if none is above it.
    distinct : frozenset of float, or None
        The different values; None if there are more than a legend has.
    cells : int
        The number of cells that are not zero. It is counted only while `distinct` is.

    Examples
    --------
    >>> Values.of(np.array([0.0, 1.0, np.nan])).binary
    True
    >>> Values.of(np.array([1.0, 2.0, 2.0])).instead_of_volume(cell_m2=10_000)
    'only the values 1, 2, which look like class codes'
    """

    greatest: float = 0.0
    distinct: frozenset[float] | None = frozenset()
    cells: int = 0

    @classmethod
    def of(cls, cells: np.ndarray) -> "Values":
        """Look at some cells.

        Parameters
        ----------
        cells : numpy.ndarray
            Their values, in any shape, with NaN for unknown.

        Returns
        -------
        Values
            What the known ones hold.
        """
        known = cells[~np.isnan(cells)]
        nonzero = known[known != 0]
        greatest = float(nonzero.max(initial=0))
        if len(np.unique(nonzero[:_GLANCE_CELLS])) > _MOST_CLASSES:
            return cls(greatest, None)
        distinct = np.unique(nonzero).tolist()
        if len(nonzero) < len(known):
            distinct.append(0.0)
        if len(distinct) > _MOST_CLASSES:
            return cls(greatest, None)
        return cls(greatest, frozenset(distinct), len(nonzero))

    def __add__(self, other: "Values") -> "Values":
        greatest = max(self.greatest, other.greatest)
        if self.distinct is None or other.distinct is None:
            return Values(greatest, None)
        distinct = self.distinct | other.distinct
        if len(distinct) > _MOST_CLASSES:
            return Values(greatest, None)
        return Values(greatest, distinct, self.cells + other.cells)

    @property
    def binary(self) -> bool:
        """Whether there is nothing but 0 and 1."""
        return self.distinct is not None and self.distinct <= {0, 1}

    def instead_of_volume(self, cell_m2: float) -> str | None:
        """Say what the map seems to hold, if that cannot be cubic metres a cell.

        Parameters
        ----------
        cell_m2 : float
            The area of one cell.

        Returns
        -------
        str or None
            Words that follow "holds" in a message; None if the values may be volumes.
        """
        least_m3 = _least_in_fullest_cell_m3(cell_m2)
        codes = sorted(self.distinct or ())
        if self._are_class_codes(codes, least_m3):
            shown = ", ".join(f"{code:.0f}" for code in codes[:_CODES_SHOWN])
            more = " and a few more" if len(codes) > _CODES_SHOWN else ""
            return f"only the values {shown}{more}, which look like class codes"
        if self.greatest < least_m3:
            return (
                f"at most {self.greatest:g} in a cell of {cell_m2:,.0f} m2, "
                "which looks like heights, people or shares"
            )
        return None

    def _are_class_codes(self, codes: list[float], least_m3: float) -> bool:
        """Judge the distinct values, which are given in order."""
        if not codes or not all(code.is_integer() for code in codes):
            return False
        if self.greatest < max(least_m3, _HOUSES_M3) or self.greatest in _NODATA_CODES:
            return True

        # Only round figures that run to a large building may be volumes, as a plan would state
        # them.
        are_round = not any(code % _ROUND_M3 for code in codes)
        if are_round and self.greatest >= _HAMLET_M3:
            return False

        # A few whole values on all the land are a legend, such as the Urban Atlas's 11100 to 50000,
        # or years.
        classes = int(np.count_nonzero(codes))
        cover_all_land = codes[0] > 0
        recur = self.cells > _CELLS_A_CLASS * classes
        return classes >= _FEWEST_CLASSES and (cover_all_land or recur)


def states_volume(units: str) -> bool:
    """Say whether a file's units are cubic metres.

    Parameters
    ----------
    units : str
        The file's ``units`` tag, which may be empty.

    Returns
    -------
    bool
        True if the tag starts with any usual spelling of them.

    Examples
    --------
    >>> states_volume("m3 per cell"), states_volume("m")
    (True, False)
    """
    return bool(_VOLUME_UNITS.match(units.strip().casefold()))


def stated_instead_of_volume(units: str) -> str | None:
    """Say what a file's units show it to hold, if that is heights or people.

    Parameters
    ----------
    units : str
        The file's ``units`` tag, which may be empty.

    Returns
    -------
    str or None
        ``"people"`` or ``"heights"``; None for any other units.

    Examples
    --------
    >>> [stated_instead_of_volume(units) for units in ("people per cell", "m", "m3 per cell", "")]
    ['people', 'heights', None, None]
    """
    text = units.strip().casefold()
    if _PEOPLE_UNITS.search(text):
        return "people"
    if _HEIGHT_UNITS.fullmatch(text):
        return "heights"
    return None


def _least_in_fullest_cell_m3(cell_m2: float) -> float:
    """Give the volume that the fullest cell of any town has at the least."""
    in_small_cell = min(_STOREY_M * cell_m2, _HOUSES_M3)
    in_large_cell = min(_SPREAD_M * cell_m2, _HAMLET_M3)
    return max(in_small_cell, in_large_cell)
