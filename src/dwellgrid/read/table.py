"""A table whose columns are read as text or as numbers on demand.

Its errors name the file and the row.
"""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.expression.operations import as_number
from dwellgrid.read import numbers
from dwellgrid.read.terms import is_subject_name, is_total

# A message lists many names, since the user must choose one, but only a few faulty cells.
MOST_LISTED_NAMES = 30
MOST_LISTED_CELLS = 5

# The signs and words that stand for no value.
_NO_VALUE = r"(?i)[\W_x]*|n/?a|#n/a|n\.[ad]\.|nan|null|none|unknown|\(.\)"
# A column of free text may have this many unreadable figures, or one for each ten numbers if that
# is more. Both limits are rules of thumb.
_FREE_TEXT_FIGURES = 20
_NUMBERS_PER_FREE_TEXT_FIGURE = 10
# Each search for a column simplifies all their names, and the widest tables have some thousands.
_NAMES_REMEMBERED = 2**14
_FLOAT32_TYPES = ("float32", "Float32", "float32[pyarrow]")


@dataclass(frozen=True)
class Margins:
    """What stands around the data, in a table that was made for people.

    Attributes
    ----------
    titles : tuple of str
        The lines above the header.
    header_rows : range
        The numbers of the header's rows, as a spreadsheet shows them.
    headings : mapping of str to tuple of str
        All the texts that stand over a column, by its name.
    notes : mapping of int to str
        The lines under the data, by their numbers.
    decimal : str or None
        The decimal mark that the table as a whole shows.
    """

    titles: tuple[str, ...] = ()
    header_rows: range = range(0)
    headings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: Mapping[int, str] = field(default_factory=dict)
    decimal: str | None = None


@dataclass(frozen=True)
class Table:
    """Cells as they were stored.

    A column may be named in any case and spacing, as long as only one fits. Under a header of
    several rows, it may also be named by any heading that is its alone.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    frame : pandas.DataFrame
        The cells. Its index holds the row numbers that the user sees.
    decimal : str or None
        The decimal mark that the user gave.
    delimiter : str or None
        What separates the cells, if the file is delimited text.
    free_text : bool
        Whether a few cells of a numeric column may hold anything, as OpenStreetMap's heights do.
    margins : Margins
        Its titles, headings and notes.

    Examples
    --------
    >>> table = Table("counts.csv", pd.DataFrame({"People": ["1 234", "56,5", "-"]}))
    >>> table.numbers("people").tolist()
    [1234.0, 56.5, nan]
    """

    source: str
    frame: pd.DataFrame
    decimal: str | None = None
    delimiter: str | None = None
    free_text: bool = False
    margins: Margins = field(default_factory=Margins)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns, which no caller may change."""
        return self.frame.columns.tolist()

    @property
    def rows(self) -> np.ndarray:
        """The number of each row, as a spreadsheet shows it."""
        return self.frame.index.to_numpy()

    def find(self, name: str) -> str | None:
        """Look for a column.

        Parameters
        ----------
        name : str
            Its name, in any case and spacing.

        Returns
        -------
        str or None
            The table's own spelling of it, if the table has that column.
        """
        if name and name in self.frame.columns:
            return name
        if found := find_name(name, self.columns):
            return found
        under = self._under(name)
        if len(under) > 1:
            # A heading over Men, Women and Total stands for the total.
            shared = set.intersection(*(set(self.margins.headings[column]) for column in under))
            own = {column: set(self.margins.headings[column]) - shared for column in under}
            under = [column for column in under if all(map(is_total, own[column]))]
        return under[0] if len(under) == 1 else None

    def headings_of(self, name: str) -> tuple[str, ...]:
        """Give all that the header says of a column.

        Parameters
        ----------
        name : str
            The column.

        Returns
        -------
        tuple of str
            The texts that stand over it, from the top down, or else just its name.
        """
        column = self.find(name) or name
        return self.margins.headings.get(column) or (column,)

    def subjects(self) -> list[str]:
        """Give what a column such as `Indicator` says that every row measures, if it says one."""
        names = [name for name in self.columns if is_subject_name(name)]
        held = (set(self.text(name)) - {None} for name in names if self.columns.count(name) == 1)
        return [texts.pop() for texts in held if len(texts) == 1]

    def cells(self, name: str) -> pd.Series:
        """Give a column as it was stored.

        Parameters
        ----------
        name : str
            The column. It is an error if the table has none or several of that name.

        Returns
        -------
        pandas.Series
            Its cells, by row number.
        """
        column = self.find(name)
        if column is None and (under := self._under(name)):
            raise InputError(
                f"{self.source} has several columns under {name!r}: "
                f"{listed(map(repr, under), MOST_LISTED_NAMES)}. Give the whole name of one."
            )
        cells = self.frame[column or require_name(name, self.columns, self.source)]
        if isinstance(cells, pd.DataFrame):
            message = f"{self.source} has several columns named {name!r}. Rename all but one."
            raise InputError(message)
        return cells

    def take(self, keep: np.ndarray) -> Self:
        """Keep some of the rows.

        Parameters
        ----------
        keep : numpy.ndarray
            A mask, or an array of positions.

        Returns
        -------
        Table
            Those rows, with the numbers that they had.
        """
        return replace(self, frame=self.frame.iloc[keep])

    def without(self, *names: str) -> Self:
        """Leave out some columns.

        Parameters
        ----------
        *names : str
            The columns. Those that the table lacks are passed over.

        Returns
        -------
        Table
            The other columns.
        """
        present = list(filter(None, map(self.find, names)))
        return replace(self, frame=self.frame.drop(columns=present))

    def text(self, name: str) -> np.ndarray:
        """Read a column as text.

        Parameters
        ----------
        name : str
            The column, which may be of any type.

        Returns
        -------
        numpy.ndarray of object
            Texts without stray spaces, and None for empty cells. 1001.0 is "1001".
        """
        cells = self.cells(name)
        if isinstance(cells.dtype, pd.ArrowDtype):
            # Lists and structs cannot be compared as they are.
            cells = cells.astype(object).map(str, na_action="ignore")
        codes, distinct = pd.factorize(cells)
        # An empty cell has the code -1, and so takes the last text.
        texts = np.array([*map(cell_text, distinct.to_numpy(object)), None], object)
        return texts[codes]

    def numbers(self, name: str, people: bool = False, *, flagged: bool = False) -> np.ndarray:
        """Read a column as numbers. A figure that cannot be read is an error.

        Parameters
        ----------
        name : str
            The column, which may be of any type.
        people : bool
            Whether whole numbers are expected, which bears on how 1.234 is read.
        flagged : bool
            Whether a figure may have a flag or the mark of a footnote after it, as people may.

        Returns
        -------
        numpy.ndarray of float64
            The numbers, with NaN for cells that are empty or hold a sign such as `-` or `x`.
        """
        values, unread = self.readable_numbers(name, people, flagged=flagged)
        allowed = 0
        if self.free_text and unread.any():
            number_count = int(np.isfinite(values).sum())
            allowed = max(_FREE_TEXT_FIGURES, number_count // _NUMBERS_PER_FREE_TEXT_FIGURE)
        if np.count_nonzero(unread) > allowed:
            raise self._unreadable(name, unread)
        return values

    def readable_numbers(
        self, name: str, people: bool = False, *, flagged: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Read what can be read of a column, for a caller that will not use every row.

        Parameters
        ----------
        name, people, flagged : object
            As for `numbers`.

        Returns
        -------
        values : numpy.ndarray of float64
            The numbers, with NaN for every other cell. Words with no number at all are an error.
        unread : numpy.ndarray of bool
            The cells that have digits but are no number. A word among numbers means no value.
        """
        cells = self.cells(name)
        unread = np.zeros(len(cells), bool)
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(np.float64, na_value=np.nan), unread
        values = np.empty(len(cells))
        is_text = np.ones(len(cells), bool)
        if not isinstance(cells.dtype, pd.StringDtype):
            # A spreadsheet mixes numbers and texts in a column.
            stored = cells.to_numpy(object)
            is_text = np.array([not isinstance(cell, float | Real) for cell in stored], bool)
            values[~is_text] = stored[~is_text]
            cells = pd.Series(self.take(is_text).text(name), cells.index[is_text], "str", name)
        values[is_text], unread[is_text] = self._parse(cells, people, flagged=flagged or people)
        if unread.any():
            if not np.isfinite(values).any():
                raise self._unreadable(name, unread)
            unread[unread] = [bool(re.search(r"\d", text)) for text in self.take(unread).text(name)]
        return values, unread

    def values(
        self, expression: Expression, given: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """Read the columns that an expression needs.

        Parameters
        ----------
        expression : Expression
            A formula or a condition.
        given : mapping of str to numpy.ndarray, optional
            Values to take in place of the columns of their names.

        Returns
        -------
        dict of str to numpy.ndarray
            Numbers or texts for each name, as the expression uses it.
        """
        given = given or {}
        needed = [name for name in expression.names if name not in given]
        read = {name: self._operand(name, expression) for name in needed}
        return {**read, **given}

    def where(self, expression: Expression | None) -> Self:
        """Filter the rows. It is an error if none is left.

        Parameters
        ----------
        expression : Expression or None
            A condition on the columns, or None to keep every row.

        Returns
        -------
        Table
            The rows for which it holds.
        """
        if expression is None:
            return self
        keep = np.broadcast_to(expression.holds(self.values(expression)), len(self))
        if not keep.any():
            raise self.no_match(expression)
        return self.take(keep)

    def no_match(self, expression: Expression) -> InputError:
        """Explain a filter that keeps nothing.

        Parameters
        ----------
        expression : Expression
            The filter's condition.

        Returns
        -------
        InputError
            An error to raise, which lists the commonest values of the columns that it tests.
        """
        held = ""
        for name in expression.names:
            if self.find(name):
                commonest = pd.Series(self.text(name)).value_counts().index
                held += f" {name!r} holds: {listed(commonest, MOST_LISTED_NAMES) or 'nothing'}."
        message = f'{self.source}: nothing matches "{expression}".{held} Change the filter.'
        return InputError(message)

    def _operand(self, name: str, expression: Expression) -> np.ndarray:
        cells = self.cells(name)
        if cells.dtype in _FLOAT32_TYPES:
            # It is compared as it was stored.
            return self.numbers(name).astype(np.float32)
        if name in expression.numeric_names or pd.api.types.is_numeric_dtype(cells):
            return self.numbers(name, flagged=not self.free_text)
        return self.text(name)

    def _under(self, heading: str) -> list[str]:
        """List the columns that have a heading."""
        headings = self.margins.headings
        described = [name for name in self.columns if len(headings.get(name, ())) > 1]
        return [name for name in described if find_name(heading, headings[name])]

    def _parse(
        self, cells: pd.Series, people: bool, *, flagged: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Read texts as numbers, and say which are neither that nor a sign for no value."""
        if not people and (self.decimal or self.margins.decimal) != ",":
            with contextlib.suppress(ValueError):
                return numbers.cast(cells), np.zeros(len(cells), bool)
        if not cells.str.contains("[^0-9]|^$").any():
            return numbers.cast(cells), np.zeros(len(cells), bool)
        cells = numbers.tidy(cells, flagged=flagged, people=people)
        values = numbers.convert(cells, self._decimal_mark(cells, people=people)).copy()
        is_blank = cells.fillna("").str.fullmatch(_NO_VALUE).to_numpy(bool)
        unread = np.isnan(values) & ~is_blank
        # This reads true and false.
        values[unread] = as_number(cells[unread].to_numpy(object))
        unread &= ~np.isfinite(values)
        return np.where(unread, np.nan, values), unread

    def _unreadable(self, name: str, unread: np.ndarray) -> InputError:
        faulty = self.take(unread)
        cells = zip(faulty.rows, faulty.text(name), strict=True)
        places = (f"{cell!r} in row {row}" for row, cell in cells)
        return InputError(
            f"{self.source}: column {self.find(name)!r} should hold numbers, but has "
            f"{listed(places, MOST_LISTED_CELLS)}. Correct those cells, or name another column."
        )

    def _decimal_mark(self, cells: pd.Series, *, people: bool) -> str:
        """Take the mark that a cell proves, or else the table's, or else the likely one."""
        proven = numbers.witnesses(cells)
        if len(proven) > 1 and not self.free_text:
            raise InputError(
                f"{self.source}: column {cells.name!r} mixes {proven['.']!r} and {proven[',']!r}. "
                "Write all its numbers with the same decimal mark."
            )
        if proven:
            return next(iter(proven))
        doubtful = cells[numbers.has_two_readings(cells)]
        shown = self.margins.decimal
        if people and shown and doubtful.str.contains(shown, regex=False).any():
            # A latitude of 45.1234 in the next column does not make 1.937 a fraction of people.
            shown = None
        if (
            mark := self.decimal
            or shown
            or numbers.likely_mark(cells, self.delimiter, people=people)
        ):
            return mark
        row, cell = next(iter(doubtful.items()))
        raise InputError(
            f"{self.source}: {cell!r} in column {cells.name!r}, row {row}, is ambiguous: its "
            f"{cell[numbers.DOUBTFUL_MARK_AT]!r} may separate thousands or be the decimal mark. "
            'Save the file without thousands separators, or (for counts) set `decimal` to "." or '
            '",".'
        )


def cell_text(cell: Any) -> str | None:
    """Write a cell as a spreadsheet shows it.

    Parameters
    ----------
    cell : object
        A value of any type.

    Returns
    -------
    str or None
        Its text without stray spaces, or None if that is empty.

    Examples
    --------
    >>> cell_text(1001.0), cell_text(" Oslo "), cell_text("")
    ('1001', 'Oslo', None)
    """
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip()) or None


@lru_cache(_NAMES_REMEMBERED)
def plain_name(name: str) -> str:
    """Reduce a column's name to what does not change when a file is saved again.

    Parameters
    ----------
    name : str
        The name as it is written.

    Returns
    -------
    str
        The name in lower case, with single spaces and no underscores.

    Examples
    --------
    >>> plain_name(" Total_POP ")
    'total pop'
    """
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(folded.replace("_", " ").split())


def find_name(name: str, names: Iterable[str]) -> str | None:
    """Look for a name among those of columns, sheets or layers.

    Parameters
    ----------
    name : str
        The name that is asked for.
    names : iterable of str
        The names that there are.

    Returns
    -------
    str or None
        The name as it is written, or else the only one that differs just in case and spacing.

    Examples
    --------
    >>> find_name("total pop", ["CODE", "TOTAL_POP"])
    'TOTAL_POP'
    """
    known = list(names)
    if name in known:
        return name
    plain = plain_name(name)
    alike = {other for other in known if plain_name(other) == plain}
    return alike.pop() if len(alike) == 1 else None


def matching_names(pattern: str, names: Iterable[str]) -> list[str]:
    """List the names that a wildcard stands for.

    Parameters
    ----------
    pattern : str
        A name in which each ``*`` stands for any characters. Case and spacing need not match.
    names : iterable of str
        The names that there are.

    Returns
    -------
    list of str
        Those that fit, in their order. There are none if the pattern has no ``*``.

    Examples
    --------
    >>> matching_names("f_6*", ["F_05_09", "F_60_64", "F_65_69", "M_60_64"])
    ['F_60_64', 'F_65_69']
    """
    if "*" not in pattern:
        return []
    # A star is no part of a word, so the spaces beside it are kept.
    parts = plain_name(pattern).split("*")
    wildcard = re.compile(".*".join(map(re.escape, parts)))
    return [name for name in names if name and wildcard.fullmatch(plain_name(name))]


def require_name(name: str, names: list[str], source: str) -> str:
    """Find a column, or raise an error that suggests the nearest.

    Parameters
    ----------
    name : str
        The column that is asked for.
    names : list of str
        The columns that there are.
    source : str
        The file's name, for the message.

    Returns
    -------
    str
        The file's own spelling of the name.
    """
    found = find_name(name, names)
    if found is None:
        hint = suggestion(name, filter(None, names))
        raise InputError(f"{source} has no column {name!r}. {hint}")
    return found
