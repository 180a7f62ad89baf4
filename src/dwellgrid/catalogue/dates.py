"""Which of a source's years a map needs."""

from collections.abc import Sequence
from typing import Any

from dwellgrid.catalogue.source import Order
from dwellgrid.errors import listed
from dwellgrid.when import bracket

# A list of a source's years is short enough to show whole.
_MOST_LISTED_YEARS = 20


def years_to_fetch(order: Order[Any], known: Sequence[int], default: int) -> list[int]:
    """Choose the years of a dated source.

    Parameters
    ----------
    order : Order
        Its keys have `years`, which come first if the user has given them.
    known : sequence of int
        The years that the source has.
    default : int
        The year for a map that has none.

    Returns
    -------
    list of int
        The years that the map's own lie on or between. A published grid is not interpolated, so
        for that it is only the nearest.
    """
    years = order.keys.years
    mapped = order.years or (default,)
    if years is None:
        brackets = [bracket(year, known) for year in mapped]
        years = sorted({year for shares in brackets for year, _ in shares})
    if "published" in order.purposes:
        return [min(years, key=lambda year: abs(year - max(mapped)))]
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
