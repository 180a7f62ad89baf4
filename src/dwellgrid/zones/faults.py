"""What can be wrong with the counts of a set of zones. Each fault is a sentence that names the rows and the remedy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dwellgrid.errors import listed
from dwellgrid.zones.rows import Rows

NAMED = 50
"""How many zones or rows a message names."""


def several(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def named_rows(
    rows: Rows,
    ids: np.ndarray,
    picked: np.ndarray,
    values: np.ndarray | None = None,
    most: int = NAMED,
) -> str:
    """Name rows by their id, their number and their figure."""
    figures = (rows.count if values is None else values)[picked]
    named = zip(ids[picked], rows.table.rows[picked], figures, strict=True)
    return listed(
        (f"{name or 'no id'} (row {row}: {figure:,.12g})" for name, row, figure in named), most
    )


def impossible(rows: Rows, ids: np.ndarray) -> Iterator[str]:
    for name, values in (
        ("count", rows.count),
        *((f"group {name!r}", v) for name, v in rows.groups.items()),
    ):
        if (wrong := (values < 0) | np.isinf(values)).any():
            yield (
                f"the {name} is negative or infinite for {named_rows(rows, ids, wrong, values)}. "
                "If that stands for no data, empty the cell."
            )


def _side_by_side(picked: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(picked)[np.argsort(keys[picked], kind="stable")]


def repeated_rows(rows: Rows, ids: np.ndarray, zones: np.ndarray) -> Iterator[str]:
    if (again := pd.Series(zones).duplicated(keep=False).to_numpy()).any():
        order = _side_by_side(again, zones)
        pair = rows.table.take(order[:2])
        names = [name for name in pair.columns if name and pair.columns.count(name) == 1]
        differing = [name for name in names if len(set(pair.text(name))) > 1]
        hint = f" The first two differ in {listed(map(repr, differing), 5)}." if differing else ""
        named = named_rows(rows, ids, order, most=10)
        yield f"several rows are for the same place: {named}.{hint} Keep one of each with `table_where`."


def repeated_features(rows: Rows, ids: np.ndarray) -> Iterator[str]:
    if (again := pd.Series(ids).duplicated(keep=False).to_numpy()).any():
        named = named_rows(rows, ids, _side_by_side(again, ids), most=6)
        yield (
            f"several features have the same id: {named}. Their counts may be repeats or parts. "
            "Put the counts in a `table`, one row for each id; or, if each feature has its own people, leave out `id`."
        )


def stray_rows(rows: Rows, ids: np.ndarray, stray: np.ndarray, heads: np.ndarray) -> str:
    """Rows that head others are told apart, as most of their people are in the rows under them."""
    kinds = {
        "no zone": stray & ~heads,
        "no zone, but zones under the code that do not add up to that": stray & heads,
    }
    return " ".join(
        f"{several(int(picked.sum()), 'row')} with {rows.count[picked].sum():,.0f} people and {kind}: "
        f"{named_rows(rows, ids, picked)}."
        for kind, picked in kinds.items()
        if picked.any()
    )


def uncounted(labels: np.ndarray, what: str = "count") -> str:
    return f"{several(len(labels), 'zone')} with no row or no {what}: {listed(labels, NAMED)}."


def other_years(ids: np.ndarray) -> str:
    zones = several(len(ids), "zone")
    return f"{zones} whose `year` is another, on ground with no count for this one: {listed(ids, NAMED)}."


def shapeless(labels: np.ndarray, count: np.ndarray) -> str:
    named = listed(
        (f"{label} ({people:,.0f} people)" for label, people in zip(labels, count, strict=True)),
        NAMED,
    )
    return f"{several(len(labels), 'zone')} with people and an empty geometry: {named}."


def nested(inner: np.ndarray, outer: np.ndarray) -> str:
    pairs = listed(f"{one} in {other}" for one, other in zip(inner, outer, strict=True))
    return f"{several(len(set(inner)), 'zone')} mostly inside another, as when levels are mixed: {pairs}."
