"""Which of a source's years a map needs."""

from collections.abc import Sequence
from typing import Any

from dwellgrid.catalogue.source import Order
from dwellgrid.errors import listed
from dwellgrid.when import bracket

# A list of a source's years is short enough to show whole.
_MOST_LISTED_YEARS = 20


def years_to_fetch(order: Order[Any], observed: Sequence[int]) -> list[int]:
    """Choose the years of a dated source.

    Parameters
    ----------
    order : Order
        Its keys have `years`, which come first if the user has given them.
    observed : sequence of int
        The years that the source has measured. Its projections are fetched only by name.

    Returns
    -------
    list of int
        The years that the map's own lie on or between. A published grid is not interpolated, so
        for that it is only the nearest.
    """
    years = order.keys.years
    if years is None:
        brackets = [bracket(year, observed) for year in order.years or [max(observed)]]
        years = sorted({year for shares in brackets for year, _ in shares})
    if "published" in order.purposes:
        wanted = max(order.years or years)
        return [min(years, key=lambda year: abs(year - wanted))]
    return list(years)


def require_years(years: Sequence[int] | None, known: Sequence[int]) -> None:
    """Refuse years that a source does not have.

    Parameters
    ----------
    years : sequence of int or None
        The `years` that the user has given, if any.
    known : sequence of int
        Those that the source has.
    """
    if unknown := sorted(set(years or ()) - set(known)):
        raise ValueError(
            f"`years` has {listed(unknown)}, and the source has only "
            f"{listed(known, _MOST_LISTED_YEARS)}. Leave `years` out to follow the map's"
        )
