"""Find the columns that a count's wildcards stand for, and refuse those that count people twice."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from dwellgrid.errors import MOST_CHOICES, InputError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.read.names import RATE_NAME, words
from dwellgrid.read.table import Table, matching_names
from dwellgrid.read.terms import Ages, ages_in, is_total, sex_in
from dwellgrid.zones.bands import overlapping_bands
from dwellgrid.zones.subtotals import is_about


def wildcard_columns(expression: Expression, table: Table) -> dict[str, list[str]]:
    """Match an expression's wildcards. It is an error if one matches nothing.

    Parameters
    ----------
    expression : Expression
        A count or a group, as it was written.
    table : Table
        The table that it is for.

    Returns
    -------
    dict of str to list of str
        The columns of each wildcard.
    """
    matches = {}
    for name in expression.names:
        if "*" in name and not table.find(name):
            matches[name] = matching_names(name, table.columns)
            if not matches[name]:
                raise InputError(
                    f"{table.source} has no column that matches {name}. "
                    f"It has: {listed(table.columns, MOST_CHOICES)}."
                )
    return matches


def refuse_intruders(
    matches: Mapping[str, list[str]], values: Mapping[str, np.ndarray], source: str
) -> None:
    """Stop at a wildcard that takes in more than was meant, as F_* takes in the total F_TL.

    Parameters
    ----------
    matches : mapping of str to list of str
        The columns of each wildcard.
    values : mapping of str to numpy.ndarray
        The figures of those columns.
    source : str
        The file's name, for the message.
    """
    wider = _wider_ages([name for names in matches.values() for name in names])
    for pattern, names in matches.items():
        columns = {name: np.nan_to_num(values[name]) for name in names if name in values}
        for name, reason in _intruders(columns, wider):
            raise InputError(
                f"{source}: {pattern} takes in {name!r}, {reason}. "
                "Narrow the wildcard, or name the columns."
            )


def _intruders(columns: dict[str, np.ndarray], wider: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each column that does not belong with the others, and why."""
    if not columns:
        return
    total = sum(columns.values())
    most_people = max(cells.sum() for cells in columns.values())
    shared_words = set.intersection(*(set(words(name).split()) for name in columns))
    rates = [name for name in columns if RATE_NAME.search(words(name))]
    for name, cells in columns.items():
        own_words = set(words(name).split()) - shared_words
        if len(columns) > 2 and cells.any() and is_about(2 * cells, total).all():
            yield name, "which is the sum of its other columns"
        if any(map(is_total, own_words)) and cells.sum() == most_people:
            yield name, "which is named as a total"
        if name in rates and len(rates) < len(columns):
            yield name, "which is named as a rate"
        if name in wider:
            yield name, "whose ages are in other columns too"


def _wider_ages(names: list[str]) -> list[str]:
    """Find overlaps within each series of ages. One series has one sex, and starts alike."""
    series: dict[tuple[str | None, str], dict[str, Ages]] = defaultdict(dict)
    for name in names:
        if ages := ages_in(name):
            start = re.split("[0-9]", name)[0]
            series[sex_in(name), start][name] = ages
    return [name for bands in series.values() for name in overlapping_bands(bands)]
