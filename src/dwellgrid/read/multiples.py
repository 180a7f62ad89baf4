"""Find the unit that a table gives its figures in, such as thousands of people.

`multiple_words` judges the words. This file says where in a table they are looked for.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.read.multiple_words import UnitWords, factor_of, first_factor, mentions, plain_text
from dwellgrid.read.table import Table
from dwellgrid.read.terms import is_subject_name

PERCENT = 0.01
"""The factor of a figure in percent."""

_SHARE = re.compile(r"%|percent\w*|per cent|pc|pct|prozent|porcentaje|percentual|pourcentage")
_UNIT_COLUMNS = re.compile(
    r"(?:value )?units?|unit (?:of )?measure|uom|scalar factor|power ?code|multiplier|scale"
    r"|magnitude|einheit|unidad(?:e de medida)?|unité|単位|单位"
)
# A note is about all the figures if nothing but one of these stands before its unit.
_ALL_FIGURES = re.compile(r"\b(notes?|nota|units?|figures|numbers|data|values)\b|単位|单位|^$")
_FOOTNOTE_MARK = re.compile(r"\W*\w?\)|[*¹²³]")
# IAMC tables are not only of people, so these pass there as units that need no multiplying.
_OTHER_PLAIN_UNITS = re.compile(r"share|fraction|us ?[d$].*")
# The UN's files of World Population Prospects have these columns. They are all in thousands, which
# only the UN's website says.
_UN_COLUMNS = ("LocID", "VarID", "Variant")
_SET_UNIT = "Set `unit` to the number of people that a figure of 1 stands for."


class Unit(NamedTuple):
    """What a table's figures must be multiplied by.

    Attributes
    ----------
    factor : float or numpy.ndarray
        One factor, or one for each row.
    ground : str
        Where that is written, as a clause such as "the title says 'thousands'".
    """

    factor: float | np.ndarray
    ground: str


def column_unit(table: Table, column: str) -> Unit | None:
    """Find the unit in a column's name or headings.

    Parameters
    ----------
    table : Table
        A table of figures.
    column : str
        The column.

    Returns
    -------
    Unit or None
        None if they state none.
    """
    headings = table.headings_of(column)
    found = [mention for text in headings for mention in mentions(text, measures=True)]
    return _only_unit(found, f"the heading of {column!r}", table.source)


def table_unit(table: Table, *, people: bool, titled: bool = True) -> Unit | None:
    """Find the unit of the figures that have none in their own headings.

    Parameters
    ----------
    table : Table
        A table of figures.
    people : bool
        Whether the figures are people, so that a title's "thousand km2" is not their unit.
    titled : bool
        Whether a title's unit could be theirs at all.

    Returns
    -------
    Unit or None
        That of a column of units, or else of a title or a note. None if they state no multiple.
    """
    of_rows = _rows_unit(table, people=people)
    return of_rows or (_title_unit(table, people=people) if titled else None)


def _rows_unit(table: Table, *, people: bool) -> Unit | None:
    """Find the unit of each row, in columns such as `unit`, `SCALAR_FACTOR` and `UNIT_MULT`."""
    found = {}
    for name in table.columns:
        is_of_units = _UNIT_COLUMNS.fullmatch(plain_text(name))
        if table.columns.count(name) > 1 or not (is_of_units or is_subject_name(name)):
            continue
        codes, texts = pd.factorize(table.text(name))
        if table.find("variable") and name == table.find("unit"):
            factors = [_iamc_factor(text, table.source) for text in texts]
        elif is_of_units:
            factors = _unit_factors(list(texts), name, table.source, people=people)
        else:
            factors = [_sure_factor(text, people=people) for text in texts]
        # An empty cell has the code -1, and so takes the last factor.
        found[name] = np.array([*factors, 1.0])[codes]
    if power := table.find("unit mult"):
        # SDMX gives the power of ten.
        written = pd.Series(table.text(power), dtype="str").str.extract("^([0-9]+)")[0]
        found[power] = 10 ** written.astype(float).fillna(0).to_numpy()
    multiples = {name: values for name, values in found.items() if (values != 1).any()}
    if not multiples:
        return None
    # A table may give one unit twice, as a code and in words, so the factors are not multiplied.
    product = np.ones(len(table))
    for values in multiples.values():
        product = np.where(values == 1, product, values)
    return Unit(product, f"the column {listed(map(repr, multiples))} says so")


def _title_unit(table: Table, *, people: bool) -> Unit | None:
    """Find the unit in a table's titles, or in a note under it that is about all its figures."""
    found: list[UnitWords] = []
    for title in table.margins.titles:
        found += mentions(title, measures=not people)
    for note in table.margins.notes.values():
        found += _note_mentions(note, people=people)
    found = [
        mention._replace(is_sure=False) if people and mention.may_be_of_other_things else mention
        for mention in found
        if mention.factor != 1
    ]
    if not found and people and all(name in table.columns for name in _UN_COLUMNS):
        return Unit(1e3, "the UN gives World Population Prospects in thousands")
    return _only_unit(found, "the title or a note", table.source)


def _note_mentions(note: str, *, people: bool) -> Iterable[UnitWords]:
    """Notes are prose, and are mostly about something else. A footnote may be about one column."""
    for mention in mentions(note, measures=not people):
        if not mention.is_sure or re.fullmatch(r"[\d\W]+", mention.phrase):
            continue
        is_of_all = _ALL_FIGURES.search(mention.subject)
        is_stated = mention.phrase.startswith("in ")
        if _FOOTNOTE_MARK.match(note) and (is_stated or is_of_all):
            yield mention._replace(is_sure=False)
        elif is_of_all or (is_stated and mention.names_people):
            yield mention


def _only_unit(found: list[UnitWords], place: str, source: str) -> Unit | None:
    """A word such as "Persons" beside "thousands" says who is counted, and is no second unit."""
    found = [mention for mention in found if mention.factor != 1] or found
    phrases = {mention.factor: mention.phrase for mention in found}
    if len(phrases) > 1:
        several = listed(map(repr, phrases.values()))
        raise InputError(f"{source}: {place} names several units ({several}). {_SET_UNIT}")
    for mention in found:
        if mention.is_sure:
            return Unit(mention.factor, f"{place} says {mention.phrase!r}")
    if found:
        raise InputError(
            f"{source}: {place} has a unit, in {found[0].text.strip()!r}, that may not be that of "
            f"the people. {_SET_UNIT}"
        )
    return None


def _sure_factor(text: str, *, people: bool) -> float:
    found = mentions(text, measures=not people)
    return max((mention.factor for mention in found if mention.is_sure), default=1.0)


def _unit_factors(units: list[str], column: str, source: str, *, people: bool) -> list[float]:
    """Read the texts of a column that is named for units, but may hold places or dwellings."""
    numbers = [factor_of(unit) for unit in units if unit.isdecimal()]
    if any(number is None or 1 < number < 1e3 for number in numbers):
        return [1.0] * len(units)
    are_most_known = sum(factor_of(unit) is not None for unit in units) >= len(units) / 2
    factors = []
    for unit in units:
        if _SHARE.fullmatch(plain_text(unit)):
            factors.append(PERCENT)
        elif factor_of(unit) and are_most_known and not (people and re.search("m[23²³]", unit)):
            factors.append(factor_of(unit) or 1.0)
        elif len(units) == 1:
            found = list(mentions(f"({unit})", measures=not people))
            only = _only_unit(found, f"the column {column!r}", source)
            factors.append(float(only.factor) if only else 1.0)
        else:
            factors.append(_sure_factor(unit, people=people))
    return factors


def _iamc_factor(unit: str, source: str) -> float:
    """An IAMC table always states its unit, so one that is unknown is an error."""
    plain = plain_text(unit)
    if _SHARE.fullmatch(plain):
        return PERCENT
    if factor := factor_of(plain) or first_factor(plain):
        return factor
    if re.search("%|percent", plain):
        return PERCENT
    if _OTHER_PLAIN_UNITS.fullmatch(plain):
        return 1.0
    raise InputError(
        f"{source}: the unit {unit!r} is unknown. "
        'Write "people", "thousand", "million", "billion" or "%", or for counts set `unit`.'
    )
