"""Guess what tells apart the several rows that a table has for each zone."""

import re

import numpy as np
import pandas as pd

from dwellgrid.draft.columns import PEOPLE_NAME, distinct_names, may_be_everybody
from dwellgrid.draft.groups import SEX_GROUPS, as_group_lines, wide_ages
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import in_expression
from dwellgrid.errors import listed
from dwellgrid.read.layout.kinds import is_figure
from dwellgrid.read.names import words
from dwellgrid.read.table import Table
from dwellgrid.read.terms import ages_in, is_time_name, is_total, sex_in
from dwellgrid.zones.bands import with_open_end

# These patterns are for the `words` of a column's name.
_SEX_NAME = re.compile(r"\b(sex[eo]?|gender|geschlecht|sesso|k[jø]+nn?|kön|geslacht)\b|性别|男女")
_AGE_NAME = re.compile(r"\b(age\w*|âge|alter\w*|[ei]dade?|età|[aå]lder|leeftijd)\b|年[龄齢]")
# The label of all the people among those of other statistics.
_PEOPLE_LABEL = re.compile(r"(total )?(population|persons|people|nr|number)( total)?( [0-9]{4})?")
_NOT_PEOPLE_LABEL = re.compile(r"\b(change|growth|per|ratio)\b")
# A review lists this many of a column's labels.
_MOST_LABELS_LISTED = 8


def long_lines(table: Table, ids: np.ndarray, count: str) -> list[Line]:
    """Give the keys that bring a table down to one row for each zone and year.

    Parameters
    ----------
    table : Table
        The rows that have a zone, with a `year` column if they are of several years.
    ids : numpy.ndarray
        The zone of each.
    count : str
        The column of people.

    Returns
    -------
    list of Line
        Any of `sex`, `age`, `table_where` and `groups`. What only the user can choose is offered.
    """
    labels = _label_columns(table, count)
    found = {"sex": _sex_column(labels), "age": _age_column(labels)}
    keys = pd.DataFrame({"id": ids})
    if table.find("year"):
        keys["year"] = table.text("year")
    lines = []
    for key, column in found.items():
        if column:
            keys[key] = labels[column]
            held = listed(labels[column].dropna().unique(), _MOST_LABELS_LISTED)
            lines.append(Line(key, column, f"each zone has rows for {held}"))
    is_iamc = table.find("variable") and not table.find(count)
    kept = labels[str(table.find("variable"))].eq(count) if is_iamc else keys["id"].notna()
    filter_lines, kept = _filter_lines(keys, labels, kept)
    groups = _groups(keys[kept])
    return [*lines, *filter_lines, *as_group_lines(groups, "the table has rows for them")]


def _label_columns(table: Table, count: str) -> pd.DataFrame:
    """Read the columns of words, and those of numbers that are named for a sex or an age."""
    columns = {}
    for name in distinct_names(table):
        if name == table.find(count) or is_time_name(name):
            continue
        first = next(iter(table.cells(name).dropna()), None)
        is_named = _SEX_NAME.search(words(name)) or _AGE_NAME.fullmatch(words(name))
        if first is not None and (is_named or not is_figure(first)):
            columns[name] = table.text(name)
    return pd.DataFrame(columns, index=range(len(table)), dtype=object)


def _sex_column(labels: pd.DataFrame) -> str | None:
    """A column that is named for the sexes counts even with just one, who are not everybody."""
    for name, cells in labels.items():
        texts = cells.dropna().unique()
        if len(texts) > 2 * len(SEX_GROUPS) + 1:
            continue
        sexes = set(filter(None, map(sex_in, texts)))
        is_named = _SEX_NAME.search(words(str(name)))
        if len(sexes) == len(SEX_GROUPS) or (sexes and is_named):
            return str(name)
    # Codes such as 1 and 2 can be added up, though nothing tells which are the women.
    coded = [name for name in labels if _SEX_NAME.fullmatch(words(name))]
    return next((name for name in coded if labels[name].nunique() > 1), None)


def _age_column(labels: pd.DataFrame) -> str | None:
    """Of a column of codes and one of their labels, take that in which more ages can be read."""
    read = {}
    for name, cells in labels.items():
        texts = cells.dropna().unique()
        bands = [text for text in texts if ages_in(text)]
        is_named = _AGE_NAME.search(words(str(name)))
        has_open_end = any(str(ages_in(text)).endswith("+") for text in bands)
        if len(bands) >= len(texts) / 2 and bands and (is_named or has_open_end):
            read[str(name)] = (sum(not text.isdecimal() for text in bands), len(bands))
    return max(read, key=read.__getitem__, default=None)


def _filter_lines(
    keys: pd.DataFrame, labels: pd.DataFrame, kept: pd.Series
) -> tuple[list[Line], pd.Series]:
    """Keep the total of each other column that tells rows apart, or else ask which rows to keep."""
    tests: list[str] = []
    years = set(keys["year"].unique() if "year" in keys else ())
    while keys[kept].duplicated().any():
        row_count = len(keys[kept].drop_duplicates())
        varying = [
            str(name)
            for name, cells in labels[kept].items()
            if len(keys[kept].assign(label=cells).drop_duplicates()) > row_count
        ]
        wholes = {name: _whole_label(labels[name][kept], years) for name in varying}
        column = next((name for name in varying if wholes[name]), None)
        if column is None:
            return _ask_for_filter(tests, varying, labels[kept]), kept
        tests.append(_test(column, str(wholes[column])))
        kept = kept & labels[column].eq(wholes[column])
    reason = "each zone has other rows too, and these are of all the people"
    return [Line("table_where", " and ".join(tests), reason)] if tests else [], kept


def _whole_label(cells: pd.Series, years: set[str]) -> str | None:
    """Find the one label that stands for all the people."""
    texts = list(cells.dropna().unique())
    plain = [text for text in texts if may_be_everybody(text)]
    of_people = [
        text
        for text in plain
        if PEOPLE_NAME.search(words(text)) and not _NOT_PEOPLE_LABEL.search(words(text))
    ]
    for fitting in (
        [text for text in of_people if {words(text).removeprefix("population ")} == years],
        [text for text in plain if _PEOPLE_LABEL.fullmatch(words(text))],
        of_people,
        [text for text in plain if is_total(text)],
    ):
        if len(fitting) == 1:
            return str(fitting[0])
    return None


def _ask_for_filter(tests: list[str], varying: list[str], labels: pd.DataFrame) -> list[Line]:
    summed = Line(
        "repeats",
        "sum",
        "some zones have several rows",
        "This would add them up, if each row has people of its own.",
        grounded=False,
    )
    if not varying:
        return [summed]
    column = min(varying, key=lambda name: labels[name].nunique())
    texts = labels[column].dropna().unique()
    reason = f"a zone's rows differ in {column!r}, which holds {listed(texts, _MOST_LABELS_LISTED)}"
    example = " and ".join([*tests, _test(column, texts[0])])
    return [Line("table_where", example, reason, "Choose which to map.", grounded=False), summed]


def _test(column: str, label: str) -> str:
    quote = '"' if "'" in label else "'"
    return f"{in_expression(column)} == {quote}{label}{quote}"


def _groups(keys: pd.DataFrame) -> dict[str, dict[str, str]]:
    groups = {}
    if "sex" in keys and set(SEX_GROUPS.values()) <= set(
        map(sex_in, keys["sex"].dropna().unique())
    ):
        groups = {name: {"sex": str(sex)} for name, sex in SEX_GROUPS.items()}
    if "age" in keys:
        bands = {text: ages for text in keys["age"].dropna().unique() if (ages := ages_in(text))}
        for name, ages in wide_ages(with_open_end(bands)).items():
            groups[name] = {"age": str(ages)}
    return groups
