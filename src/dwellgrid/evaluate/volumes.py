"""Tell a map of built volume from maps that are taken for one: class codes, heights and people."""

import re
from dataclasses import dataclass

import numpy as np

_MOST_CLASSES = 64  # CORINE, the longest legend in common use, has 44.
_CELLS_A_CLASS = 10  # Measured volumes hardly repeat, and a class recurs in more cells than this.
_ROUND_M3 = 500  # A plan states volumes no more finely than this.
_VOLUME = re.compile(r"m\^?[3³]|cubic met")
_PEOPLE = re.compile(r"people|person|inhabitant|population")
_HEIGHT = re.compile(r"(m|met(er|re)s?|ft|feet|floors|storeys)(:.*)?")
_NODATA_CODES = {
    2**15 - 1,
    2**16 - 1,
}  # Some masks are written as zero and the largest number of their type.

# The fullest cell of a town holds more cubic metres than any cell holds people, or any building is tall.
_STOREY_M = 3.0  # On cells smaller than a house, one is built over.
_HOUSES_M3 = 1000.0  # On cells up to a hectare, one has a few houses.
_SPREAD_M = 0.1  # On larger cells, that many for each hectare,
_HAMLET_M3 = 10_000.0  # up to a hamlet.


@dataclass(frozen=True)
class Values:
    """What some cells of a map hold. Tiles add up."""

    greatest: float = 0.0
    distinct: frozenset[float] | None = frozenset()  # None if there are more than a legend has.
    cells: int = 0  # Those that are not zero.

    @classmethod
    def of(cls, cells: np.ndarray) -> "Values":
        known = cells[~np.isnan(cells)]
        others = known[known != 0]
        greatest = float(others.max(initial=0))
        # A few cells are enough to show that most maps have no legend, which saves sorting them all.
        if len(np.unique(others[: 10 * _MOST_CLASSES])) > _MOST_CLASSES:
            return cls(greatest, None)
        distinct = np.unique(others).tolist() + ([0.0] if len(others) < len(known) else [])
        return cls(greatest, frozenset(distinct[: _MOST_CLASSES + 1]), len(others)) + cls()

    def __add__(self, other: "Values") -> "Values":
        greatest = max(self.greatest, other.greatest)
        if (
            self.distinct is None
            or other.distinct is None
            or len(self.distinct | other.distinct) > _MOST_CLASSES
        ):
            return Values(greatest, None)
        return Values(greatest, self.distinct | other.distinct, self.cells + other.cells)

    @property
    def binary(self) -> bool:
        return self.distinct is not None and self.distinct <= {0, 1}

    def instead_of_volume(self, cell_m2: float) -> str | None:
        """What the map seems to hold, in words that follow "holds", if that cannot be cubic metres a cell."""
        least_m3 = max(min(_STOREY_M * cell_m2, _HOUSES_M3), min(_SPREAD_M * cell_m2, _HAMLET_M3))
        codes = sorted(self.distinct or ())
        if codes and all(code.is_integer() for code in codes):
            # A few whole values on all the land are a legend, such as the Urban Atlas's 11100 to 50000, or years.
            # Only round figures that run to a large building may be volumes, as a plan would state them.
            planned = not any(code % _ROUND_M3 for code in codes) and self.greatest >= _HAMLET_M3
            classes = np.count_nonzero(codes)
            legend = (
                classes > 2
                and not planned
                and (codes[0] > 0 or self.cells > _CELLS_A_CLASS * classes)
            )
            if (
                self.greatest < max(least_m3, _HOUSES_M3)
                or legend
                or self.greatest in _NODATA_CODES
            ):
                shown = ", ".join(f"{code:.0f}" for code in codes[:6])
                return f"only the values {shown}{' and a few more' if codes[6:] else ''}, which look like class codes"
        if self.greatest < least_m3:
            return f"at most {self.greatest:g} in a cell of {cell_m2:,.0f} m2, which looks like heights, people or shares"
        return None


def states_volume(units: str) -> bool:
    """Whether a file's `units` say cubic metres."""
    return bool(_VOLUME.match(units.strip().casefold()))


def stated_instead_of_volume(units: str) -> str | None:
    """What a file's `units` say that it holds, if that is heights or people.

    >>> [stated_instead_of_volume(units) for units in ("people per cell", "m", "m3 per cell", "")]
    ['people', 'heights', None, None]
    """
    text = units.strip().casefold()
    if _PEOPLE.search(text):
        return "people"
    return "heights" if _HEIGHT.fullmatch(text) else None
