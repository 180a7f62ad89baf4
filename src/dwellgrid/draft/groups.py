"""Propose groups of sex and age, from a column for each. Their sums must bear their names out."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise, product

import numpy as np

from dwellgrid.draft.columns import described, distinct_names, numeric_columns
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import in_expression, year_in
from dwellgrid.read.names import RATE_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.terms import ALL_AGES, Ages, Sex, ages_in, sex_in
from dwellgrid.zones.bands import bands_that_make, with_open_end

SEX_GROUPS: dict[str, Sex] = {"women": "female", "men": "male"}
"""The name that is proposed for the group of each sex."""

# Children, people of working age and the old are parted at these ages, as is usual.
_USUAL_EDGES = (15, 65)
# Parts may miss their total by this share, since some people's age or sex is not stated.
_MOST_MISSING = 0.03


def group_lines(table: Table, count: str) -> list[Line]:
    """Propose the sexes and three bands of age, if columns of those add up to the count.

    Parameters
    ----------
    table : Table
        The rows that have a zone.
    count : str
        The column of all the people, or the sum that `sum_of_parts` gave.

    Returns
    -------
    list of Line
        A key under `groups` for each.
    """
    parts = _Parts(table, year_in(count))
    everybody = parts.everybody()
    if table.find(count):
        people = numeric_columns(table, [count]).get(count)
    else:
        people = parts.sum_of(everybody) if everybody else None
    if people is None:
        return []

    groups = {}
    for women, men in product(*(parts.whole_sex(sex) for sex in SEX_GROUPS.values())):
        if parts.make_up([*women, *men], people):
            groups = dict(zip(SEX_GROUPS, (women, men), strict=True))
            break
    for sexes in ([None], list(SEX_GROUPS.values())):
        bands = parts.wide_bands(sexes)
        if bands and parts.make_up([name for names in bands.values() for name in names], people):
            groups |= bands
            break
    settings = {name: _sum_text(columns) for name, columns in groups.items()}
    lines = as_group_lines(settings, "the table has columns for them, which add up to the count")
    # A group with an empty cell would stop the map, unless the user says that it means nobody.
    reason = "some of its cells are empty"
    advice = 'It needs `empty = "zero"`, if those are nobody.'
    for at, columns in enumerate(groups.values()):
        if np.isnan(parts.sum_of(columns)[people > 0]).any():
            lines[at] = Line(lines[at].key, lines[at].value, reason, advice, grounded=False)
    return lines


def sum_of_parts(table: Table) -> str | None:
    """Write a count for a table that has only columns for each sex or age.

    Parameters
    ----------
    table : Table
        A table with no column of everybody.

    Returns
    -------
    str or None
        A sum in which everybody is once, if there is just one.
    """
    years = [year for name in table.columns if (year := year_in(name))]
    everybody = _Parts(table, max(years, default=None)).everybody()
    return _sum_text(everybody) if everybody else None


def wide_ages(bands: Mapping[str, Ages]) -> dict[str, Ages]:
    """Choose bands of children, adults and the old that a table's own bands make up.

    Parameters
    ----------
    bands : mapping of str to Ages
        The ages of each label or column.

    Returns
    -------
    dict of str to Ages
        The bands by the names of their groups, or none.

    Examples
    --------
    >>> list(wide_ages({"a": Ages(0, 19), "b": Ages(19, 60), "c": Ages(60, math.inf)}))
    ['age_0_18', 'age_19_59', 'age_60_plus']
    """
    edges = [
        first
        for first in sorted({ages.first for ages in bands.values()} - {0})
        if bands_that_make(Ages(0, first), bands) and bands_that_make(Ages(first, math.inf), bands)
    ]
    if not edges:
        return {}
    nearest = sorted({min(edges, key=lambda edge: abs(edge - usual)) for usual in _USUAL_EDGES})
    wide = [Ages(int(first), stop) for first, stop in pairwise([0, *nearest, math.inf])]
    if not all(bands_that_make(ages, bands) for ages in wide):
        return {}
    return {f"age_{ages}".replace("-", "_").replace("+", "_plus"): ages for ages in wide}


def as_group_lines(groups: Mapping[str, object], reason: str) -> list[Line]:
    """Write groups as keys, with one review for them all.

    Parameters
    ----------
    groups : mapping of str to object
        Each group's value in the recipe.
    reason : str
        Why they are proposed.

    Returns
    -------
    list of Line
        A line for each.
    """
    review = f"the groups are {', '.join(groups)}, as {reason}"
    advice = "Each is mapped too, so take out those that you do not need."
    lines = [Line(f"groups.{name}", value) for name, value in groups.items()]
    return [Line(line.key, line.value, review, advice) for line in lines[:1]] + lines[1:]


def _sum_text(columns: list[str]) -> str:
    return columns[0] if len(columns) == 1 else f"sum({', '.join(map(in_expression, columns))})"


class _Parts:
    """The columns of one year that are named for a sex, an age or both."""

    def __init__(self, table: Table, year: int | None) -> None:
        labels = {}
        for name in distinct_names(table):
            text = described(table, name)
            if year_in(name) in (None, year) and not RATE_NAME.search(text):
                headings = (re.sub(r"\d{4,}", " ", heading) for heading in table.headings_of(name))
                ages = next(filter(None, map(ages_in, reversed(list(headings)))), None)
                is_ratio = re.search(r"\b(ratio|median|mean|margin)\b|比", words(name))
                if (sex_in(text) or ages) and not is_ratio:
                    labels[name] = (sex_in(text), ages)
        self.numbers = numeric_columns(table, list(labels), empty_too=True)
        self.labels = {name: labels[name] for name in self.numbers}

    def bands(self, sex: Sex | None) -> dict[str, Ages]:
        """Keep the finest series of ages. A column such as "Literate, 15+" is no part of it."""
        own = {name: ages for name, (of, ages) in self.labels.items() if of == sex and ages}
        own = with_open_end(own)
        return {name: own[name] for name in bands_that_make(ALL_AGES, own, finest=True) or ()}

    def whole_sex(self, sex: Sex) -> list[list[str]]:
        """List the ways to count all of one sex: each column with no age, then a sum of ages."""
        ways = [[name] for name, label in self.labels.items() if label == (sex, None)]
        return [*ways, *filter(None, [bands_that_make(ALL_AGES, self.bands(sex))])]

    def everybody(self) -> list[str]:
        """With no total to check against, a sex may have only one column of its own."""
        if by_age := bands_that_make(ALL_AGES, self.bands(None)):
            return by_age
        ways = [self.whole_sex(sex) for sex in SEX_GROUPS.values()]
        if not all(ways) or any(sum(len(way) == 1 for way in own) > 1 for own in ways):
            return []
        return [name for own in ways for name in own[0]]

    def wide_bands(self, sexes: list[Sex] | list[None]) -> dict[str, list[str]]:
        groups = {}
        for name, ages in wide_ages(self.bands(sexes[0])).items():
            made = [bands_that_make(ages, self.bands(sex)) for sex in sexes]
            if not all(made):
                return {}
            groups[name] = [column for columns in made for column in columns or ()]
        return groups

    def sum_of(self, columns: list[str]) -> np.ndarray:
        return np.sum([self.numbers[name] for name in columns], axis=0)

    def make_up(self, columns: list[str], people: np.ndarray) -> bool:
        """Whether they add up to the people, but for a few rows with empty cells."""
        counted = people > 0
        total = np.nansum(self.sum_of(columns)[counted])
        return math.isclose(total, people[counted].sum(), rel_tol=_MOST_MISSING)
