"""What can be wrong with the counts of a set of zones.

Each fault is a sentence that names the rows. It starts in lower case, since the file and the year
are put before it. One that the recipe can allow has no remedy here: `Findings.add` appends that.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dwellgrid.errors import listed
from dwellgrid.zones.rows import Rows

# How many things a message names. Each of the zones or rows that are at fault must be mended, so
# many are named. Repeats mostly share one cause, which a few of them show.
_MOST_NAMED = 50
_MOST_REPEATED_ROWS = 10
_MOST_REPEATED_FEATURES = 6
_MOST_DIFFERING_COLUMNS = 5


def several(number: int, noun: str) -> str:
    """Count things in words.

    Parameters
    ----------
    number : int
        How many there are.
    noun : str
        The word for one of them, whose plural must add an s.

    Returns
    -------
    str
        The number and the noun.

    Examples
    --------
    >>> several(1, "zone"), several(1200, "zone")
    ('1 zone', '1,200 zones')
    """
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def impossible(rows: Rows, ids: np.ndarray) -> Iterator[str]:
    """Find the figures that are negative or infinite.

    Parameters
    ----------
    rows : Rows
        The rows of one date.
    ids : numpy.ndarray
        What to call each row.

    Yields
    ------
    str
        A fault for the count, and for each group, that has any.
    """
    columns = {"count": rows.count}
    for name, figures in rows.groups.items():
        columns[f"group {name!r}"] = figures
    for name, figures in columns.items():
        wrong = (figures < 0) | np.isinf(figures)
        if wrong.any():
            yield (
                f"the {name} is negative or infinite for {_named_rows(rows, ids, wrong, figures)}. "
                "If that stands for no data, empty the cell."
            )


def unreadable_cells(rows: Rows) -> Iterator[str]:
    """Find the cells that have digits, but are no count.

    Parameters
    ----------
    rows : Rows
        Some rows of one date.

    Yields
    ------
    str
        One sentence, with no remedy, if there are any.
    """
    unread = np.flatnonzero(pd.notna(rows.unread))
    if len(unread):
        places = (f"{rows.unread[at]} in row {rows.table.rows[at]}" for at in unread)
        yield f"no count can be read from {listed(places, _MOST_REPEATED_ROWS)}."


def repeated_rows(rows: Rows, ids: np.ndarray, zones: np.ndarray) -> Iterator[str]:
    """Find the rows of a table that share a zone.

    Parameters
    ----------
    rows : Rows
        The rows of one date.
    ids : numpy.ndarray
        What to call each row.
    zones : numpy.ndarray
        The number of each row's zone.

    Yields
    ------
    str
        One fault, if there are any. It names the columns that could tell the rows apart.
    """
    repeats = _repeats(zones)
    if not len(repeats):
        return
    pair = rows.table.take(repeats[:2])
    columns = [name for name in pair.columns if name and pair.columns.count(name) == 1]
    differing = [repr(name) for name in columns if len(set(pair.text(name))) > 1]
    hint = ""
    if differing:
        hint = f" The first two differ in {listed(differing, _MOST_DIFFERING_COLUMNS)}."
    named = _named_rows(rows, ids, repeats, rows.count, _MOST_REPEATED_ROWS)
    yield (
        f"several rows are for the same place: {named}.{hint} Keep one of each with `table_where`, "
        'name the columns of `sex` and `age`, or add them up with `repeats = "sum"`.'
    )


def repeated_features(rows: Rows, ids: np.ndarray) -> Iterator[str]:
    """Find the features that share an id, in a boundary file that holds its own counts.

    Parameters
    ----------
    rows : Rows
        The features of one date.
    ids : numpy.ndarray
        The id of each.

    Yields
    ------
    str
        One fault, if there are any.
    """
    repeats = _repeats(ids)
    if not len(repeats):
        return
    named = _named_rows(rows, ids, repeats, rows.count, _MOST_REPEATED_FEATURES)
    yield (
        f"several features have the same id: {named}. Their counts may be repeats or parts. "
        'Set `repeats = "once"` if each has the whole count of its zone, or `repeats = "sum"` if '
        "each has its own people."
    )


def stray_rows(rows: Rows, ids: np.ndarray, stray: np.ndarray, heads: np.ndarray) -> str:
    """Describe the rows that have people and no zone.

    Parameters
    ----------
    rows : Rows
        The rows of one date.
    ids : numpy.ndarray
        What to call each row.
    stray : numpy.ndarray of bool
        The rows to describe.
    heads : numpy.ndarray of bool
        The rows that have zones under their code. They are told apart, as most of their people
        are in the rows under them.

    Returns
    -------
    str
        A sentence for each of the two kinds that is there.
    """
    kinds = {
        "no zone": stray & ~heads,
        "no zone, but zones under the code that do not add up to that": stray & heads,
    }
    sentences = []
    for kind, picked in kinds.items():
        if picked.any():
            how_many = several(int(picked.sum()), "row")
            people = rows.count[picked].sum()
            named = _named_rows(rows, ids, picked, rows.count)
            sentences.append(f"{how_many} with {people:,.0f} people and {kind}: {named}.")
    return " ".join(sentences)


def uncounted(labels: np.ndarray, what: str = "count") -> str:
    """Describe the zones that have no figure.

    Parameters
    ----------
    labels : numpy.ndarray
        What to call each of those zones.
    what : str
        The figure that they lack: the count, or a group's name.

    Returns
    -------
    str
        The sentence.

    Examples
    --------
    >>> uncounted(np.array(["D01", "D02"]))
    '2 zones with no row or no count: D01, D02.'
    """
    zones = several(len(labels), "zone")
    return f"{zones} with no row or no {what}: {listed(labels, _MOST_NAMED)}."


def other_years(ids: np.ndarray) -> str:
    """Describe the zones that are left uncounted because their features are of another year.

    Parameters
    ----------
    ids : numpy.ndarray
        The id of each of those zones.

    Returns
    -------
    str
        The sentence.
    """
    zones = several(len(ids), "zone")
    named = listed(ids, _MOST_NAMED)
    return f"{zones} whose `year` is another, on ground with no count for this one: {named}."


def shapeless(labels: np.ndarray, count: np.ndarray) -> str:
    """Describe the zones that have people and no polygon to put them in.

    Parameters
    ----------
    labels : numpy.ndarray
        What to call each of those zones.
    count : numpy.ndarray
        The people of each.

    Returns
    -------
    str
        The sentence.
    """
    zones = several(len(labels), "zone")
    names = [f"{label} ({people:,.0f} people)" for label, people in zip(labels, count, strict=True)]
    return f"{zones} with people and an empty geometry: {listed(names, _MOST_NAMED)}."


def nested(inner: np.ndarray, outer: np.ndarray) -> str:
    """Describe the zones that lie inside others, whose people would be counted twice.

    Parameters
    ----------
    inner, outer : numpy.ndarray
        For each pair, the id of the zone inside and of the zone around it.

    Returns
    -------
    str
        The sentence.
    """
    zones = several(len(set(inner)), "zone")
    pairs = listed(f"{one} in {other}" for one, other in zip(inner, outer, strict=True))
    return f"{zones} mostly inside another, as when levels are mixed: {pairs}."


def _named_rows(
    rows: Rows, ids: np.ndarray, picked: np.ndarray, figures: np.ndarray, most: int = _MOST_NAMED
) -> str:
    """Name the picked rows by their id, their number and their figure."""
    details = zip(ids[picked], rows.table.rows[picked], figures[picked], strict=True)
    names = [f"{name or 'no id'} (row {row}: {figure:,.12g})" for name, row, figure in details]
    return listed(names, most)


def _repeats(keys: np.ndarray) -> np.ndarray:
    """Give the positions of the keys that occur more than once, with equal ones side by side."""
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    return np.flatnonzero(repeated)[np.argsort(keys[repeated], kind="stable")]
