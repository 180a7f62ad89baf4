"""Guess what a table's columns hold: ids, numbers, or neither."""

import contextlib
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError
from dwellgrid.read.names import ID_NAME, RATE_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.terms import ages_in, sex_in
from dwellgrid.zones.join import id_key

PEOPLE_NAME = re.compile(
    r"\b(tot|t|c)?pop(ul\w*|tot\w*|estimate|\d*)\b"
    r"|\b(people|persons?|inhabitants|residents|einwohner\w*|ewz|bev[öo]lkerung\w*|habitant\w*"
    r"|poblaci[óo]n|pobtot|pessoas|personas|moradores|popolazione|inwoners|bevolking|befolkning"
    r"|folkemengde|folkmängd|ludność|osoba|penduduk|население|pmun|erp|t tl)\b|人口|인구"
)
"""This is found in the `words` of a column that is named for people."""

SOME_PEOPLE = re.compile(
    r"\b(urban\w*|rural\w*|child\w*|adults?|youth|elderly|foreign\w*|born|employed|working|active"
    r"|voters|electors|students|pupils|ausländ\w*|étrang\w*|extranjer\w*|estrangeir\w*|stranier\w*)\b"
)
"""This is found in the `words` of a text that is about only some of the people."""

OTHER_THINGS = re.compile(
    r"\b(households?|hh|dwellings?|housing|births?|deaths?|haushalte|wohnungen|ménages|logements"
    r"|hogares|viviendas|domicílios|famiglie|huishoudens)\b"
)
"""This is found in the `words` of a text that is about homes or events, and no people."""

# The names that programs and typists give to a column that only counts the rows.
_ROW_NUMBER = re.compile(
    r"(ogc )?fid( \d+)?|o(bject)? ?id( \d+)?|row( ?(id|no|number))?|index|(s[lr]? )?no|nr|序号"
    r"|sort order|unnamed 0"
)
# A value with three decimals or more is a measurement, and no id.
_MEASUREMENT = re.compile(r"-?\d+\.\d{3,}")


def described(table: Table, name: str) -> str:
    """Give all that the header says of a column, to search for words in.

    Parameters
    ----------
    table : Table
        A table of counts, or the attributes of some features.
    name : str
        The column.

    Returns
    -------
    str
        The `words` of its headings, and of any row of labels.
    """
    return words(" ".join(table.headings_of(name)))


def may_be_everybody(label: str) -> bool:
    """Tell whether the label of some rows, such as an indicator's name, could mean all the people.

    Parameters
    ----------
    label : str
        A cell.

    Returns
    -------
    bool
        False if it names a sex, some ages, another part of the people, other things or a rate.

    Examples
    --------
    >>> [may_be_everybody(label) for label in ("Population", "Foreign population", "Households")]
    [True, False, False]
    """
    text = words(label)
    is_other = any(pattern.search(text) for pattern in (RATE_NAME, SOME_PEOPLE, OTHER_THINGS))
    return not (is_other or sex_in(label) or ages_in(label))


def numeric_columns(
    table: Table, names: list[str], *, empty_too: bool = False
) -> dict[str, np.ndarray]:
    """Read those of some columns that could be counts.

    A doubt about separators is for `check` to raise, so a point is then assumed.

    Parameters
    ----------
    table : Table
        The table to read.
    names : list of str
        The columns to try.
    empty_too : bool
        Whether to give a column that counts nobody, as that of the oldest ages may.

    Returns
    -------
    dict of str to numpy.ndarray
        The values of each that holds numbers with a positive sum; NaN where a cell has none.
    """
    found = {}
    for name in names:
        for reading in (table, replace(table, decimal=".", free_text=True)):
            with contextlib.suppress(InputError):
                values, unread = reading.readable_numbers(name, people=True)
                if (empty_too or np.nansum(values) > 0) and unread.sum() < np.isfinite(
                    values
                ).sum():
                    found[name] = np.where(np.isinf(values), np.nan, values)
                break
    return found


def possible_ids(table: Table) -> dict[str, set[str]]:
    """Give the ids that each column would hold.

    Parameters
    ----------
    table : Table
        A table of counts, or the zones' attributes.

    Returns
    -------
    dict of str to set of str
        Each column's values, as ids are compared. Columns that are named for people, or that have
        fractions, are left out.
    """
    found = {}
    for name in distinct_names(table):
        texts = set(table.text(name)) - {None}
        if _holds_people(name) or any(map(_MEASUREMENT.fullmatch, texts)):
            continue
        found[name] = set(map(id_key, texts))
    return found


def is_numbering(ids: set[str]) -> bool:
    """Tell whether some ids merely number their rows.

    Parameters
    ----------
    ids : set of str
        A column's distinct values.

    Returns
    -------
    bool
        Whether they run from 0 or from 1 without a gap.

    Examples
    --------
    >>> is_numbering({"1", "2", "3"})
    True
    >>> is_numbering({"101", "102", "103"})
    False
    """
    for first in (0, 1):
        numbers = range(first, first + len(ids))
        if ids == set(map(str, numbers)):
            return True
    return False


def is_named_like_id(column: str) -> bool:
    """Tell whether a column's name says that it holds ids.

    Parameters
    ----------
    column : str
        The name as the file spells it.

    Returns
    -------
    bool
        Whether it has a word such as "id" or "code".
    """
    return ID_NAME.search(words(column)) is not None


def is_row_number(column: str) -> bool:
    """Tell whether a column's name says that it only counts the rows of its own file.

    Parameters
    ----------
    column : str
        The name as the file spells it.

    Returns
    -------
    bool
        Whether it is a name such as "fid", "OBJECTID" or "No".
    """
    return _ROW_NUMBER.fullmatch(words(column)) is not None


def distinct_names(table: Table) -> list[str]:
    """List the columns that a recipe could name.

    Parameters
    ----------
    table : Table
        Any table.

    Returns
    -------
    list of str
        Those with a name that no other has, and which hold no lists, structs or bytes.
    """
    uses = Counter(table.columns)
    types = zip(table.columns, table.frame.dtypes, strict=True)
    plain = [name for name, dtype in types if not isinstance(dtype, pd.ArrowDtype)]
    return [name for name in plain if name and uses[name] == 1]


def _is_group(column: str) -> bool:
    """Whether a column is named for just a sex or an age. F_NAME and M49 are of neither."""
    is_sex = column.isalpha() and sex_in(column) is not None
    return is_sex or (len(words(column).split()) == 1 and ages_in(column) is not None)


def _holds_people(column: str) -> bool:
    is_count = PEOPLE_NAME.search(words(column)) or _is_group(column)
    return bool(is_count) and not is_named_like_id(column)
