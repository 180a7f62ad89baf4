"""Make each row's id: of one column, of several, or by an expression."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from dwellgrid.read.table import Table
from dwellgrid.zones.figures import columns_read, parsed
from dwellgrid.zones.join import id_key

IdKey = str | tuple[str, ...]
"""A recipe's `id` or `table_id`: a column, an expression, or several columns."""

# A spreadsheet drops a code's leading zeros. A part that has lost more than this in every row is
# rare, and each more is tried with all the others.
_MOST_LOST_ZEROS = 3
# These many rows, from all over a table, show how its ids are to be put together.
_TRIED_ROWS = 200
# Beyond this many parts, trying every padding of each would be slow.
_MOST_PADDED_PARTS = 4
_SEPARATORS = ("-", "_", ".", ",", "/")


def id_columns(key: IdKey, table: Table) -> tuple[str, ...]:
    """List the columns that ids are made of.

    Parameters
    ----------
    key : str or tuple of str
        The recipe's key.
    table : Table
        The table that it is for.

    Returns
    -------
    tuple of str
        Their names, as the key writes them.
    """
    return key if isinstance(key, tuple) else columns_read(key, table)


def written_ids(table: Table, key: IdKey, zone_ids: Collection[str] = ()) -> np.ndarray:
    """Give each row's id.

    Parameters
    ----------
    table : Table
        Counts, or the attributes of zones.
    key : str or tuple of str
        A column, an expression, or the columns to put side by side. A column of numbers is then
        padded with zeros to its longest, so that 1 and 11 differ from 11 and 1.
    zone_ids : collection of str
        The ids that these are to match. Parts get the further zeros, or the sign between them,
        that make most of them do so.

    Returns
    -------
    numpy.ndarray of object
        Texts, with None for a row that has no id.

    Examples
    --------
    >>> table = Table("counts.csv", pd.DataFrame({"state": [6, 6], "county": [1, 37]}))
    >>> written_ids(table, ("state", "county"), ["06001", "06037"]).tolist()
    ['6001', '6037']
    """
    if isinstance(key, tuple):
        return _side_by_side([table.text(name) for name in key], zone_ids)
    expression = parsed(key, table)
    if expression is None:
        return table.text(key)
    # Codes are read as text, so that they keep their zeros unless they are computed with.
    texts = {name: table.text(name) for name in expression.names}
    return np.array(np.broadcast_to(expression.texts(texts), len(table)))


def _side_by_side(parts: list[np.ndarray], zone_ids: Collection[str]) -> np.ndarray:
    place, _ = pd.MultiIndex.from_arrays(
        [np.where(pd.isna(part), "", part) for part in parts]
    ).factorize()
    _, first_rows = np.unique(place, return_index=True)
    places = [[part[row] or "" for part in parts] for row in first_rows]
    widths = [_width(part[first_rows]) for part in parts]
    tried = places[:: len(places) // _TRIED_ROWS + 1]
    wanted = set(map(id_key, zone_ids))

    def matches(way: tuple[Sequence[int], str]) -> int:
        return sum(id_key(_joined(texts, *way)) in wanted for texts in tried)

    ways = _ways(widths)
    way = next(ways)
    if wanted and matches(way) < min(len(tried), len(wanted)):
        way = max([way, *ways], key=matches)
    return np.array([_joined(texts, *way) or None for texts in places], object)[place]


def _width(texts: np.ndarray) -> int:
    """Give the length of a column's longest number, or 0 if it has none."""
    return max((len(text) for text in texts if text and text.isdecimal()), default=0)


def _ways(widths: list[int]) -> Iterator[tuple[Sequence[int], str]]:
    """Yield the widths and the separator of each way to write the parts, the plainest first."""
    yield widths, "" if all(widths[1:]) else " "
    first, *later = widths
    if len(later) <= _MOST_PADDED_PARTS:
        choices = [range(width, width + _MOST_LOST_ZEROS + 1) if width else [0] for width in later]
        yield from (((first, *padded), "") for padded in product(*choices))
    for separator in _SEPARATORS:
        yield widths, separator
        yield [0] * len(widths), separator


def _joined(texts: Sequence[str], widths: Sequence[int], separator: str) -> str:
    padded = zip(texts, widths, strict=True)
    return separator.join(
        text.zfill(width) if text.isdecimal() else text for text, width in padded if text
    )
