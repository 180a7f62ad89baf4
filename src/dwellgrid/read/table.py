"""A table whose columns are read as text or as numbers on demand.

Its errors name the file and the row.
"""

import contextlib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.expression.operations import as_number
from dwellgrid.read import numbers

# A message lists many names, since the user must choose one, but only a few faulty cells.
MOST_LISTED_NAMES = 30
MOST_LISTED_CELLS = 5

# The signs and words that stand for no value.
_NO_VALUE = r"(?i)[\W_x]*|n/?a|#n/a|n\.[ad]\.|nan|null|none|unknown|\(.\)"
# A column of free text may have this many unreadable figures, or one for each ten numbers if that
# is more. Both limits are rules of thumb.
_FREE_TEXT_FIGURES = 20
_NUMBERS_PER_FREE_TEXT_FIGURE = 10
_FLOAT32_TYPES = ("float32", "Float32", "float32[pyarrow]")


@dataclass(frozen=True)
class Table:
    """Cells as they were stored.

    A column may be named in any case and spacing, as long as only one fits.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    frame : pandas.DataFrame
        The cells. Its index holds the row numbers that the user sees.
    decimal : str or None
        The decimal mark that the user gave, or that the file as a whole shows.
    delimiter : str or None
        What separates the cells, if the file is delimited text.
    free_text : bool
        Whether a few cells of a numeric column may hold anything, as OpenStreetMap's heights do.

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

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.frame.columns)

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
        return find_name(name, self.columns)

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
        cells = self.frame[require_name(name, self.columns, self.source)]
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
        codes, distinct = pd.factorize(self.cells(name))
        # An empty cell has the code -1, and so takes the last text.
        texts = np.array([*map(cell_text, distinct), None], object)
        return texts[codes]

    def numbers(self, name: str, people: bool = False) -> np.ndarray:
        """Read a column as numbers.

        Parameters
        ----------
        name : str
            The column, which may be of any type.
        people : bool
            Whether whole numbers are expected, which bears on how 1.234 is read.

        Returns
        -------
        numpy.ndarray of float64
            The numbers, with NaN for cells that are empty or hold a sign such as `-` or `x`.
        """
        cells = self.cells(name)
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(np.float64, na_value=np.nan)
        if isinstance(cells.dtype, pd.StringDtype):
            return self._parse(cells, people=people)
        # A spreadsheet mixes numbers and texts in a column.
        is_number = np.array([isinstance(cell, Real) for cell in cells], bool)
        values = np.empty(len(cells))
        values[is_number] = cells.to_numpy(object)[is_number]
        has_numbers = bool(np.isfinite(values[is_number]).any())
        texts = pd.Series(self.text(name), cells.index, "str", cells.name)[~is_number]
        values[~is_number] = self._parse(texts, people=people, beside_numbers=has_numbers)
        return values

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
            return self.numbers(name)
        return self.text(name)

    def _parse(self, cells: pd.Series, *, people: bool, beside_numbers: bool = False) -> np.ndarray:
        """Read texts as numbers. `beside_numbers` says that their column has real numbers too."""
        if not people and self.decimal != ",":
            with contextlib.suppress(ValueError):
                return numbers.cast(cells)
        cells = numbers.tidy(cells)
        values = numbers.convert(cells, self._decimal_mark(cells, people=people)).copy()
        is_blank = cells.fillna("").str.fullmatch(_NO_VALUE).to_numpy(bool)
        unread = np.isnan(values) & ~is_blank
        # This reads true and false.
        values[unread] = as_number(cells[unread].to_numpy(object))
        unread &= ~np.isfinite(values)
        if unread.any():
            number_count = np.isfinite(values).sum()
            if beside_numbers:
                number_count += 1
            self._refuse_unread(cells[unread], number_count)
        return np.where(unread, np.nan, values)

    def _refuse_unread(self, unread: pd.Series, number_count: int) -> None:
        """Let a word mean no value among numbers, but never drop a figure like 1234* in silence."""
        faulty = unread[unread.str.contains(r"\d")] if number_count else unread
        allowed = 0
        if self.free_text and number_count:
            allowed = max(_FREE_TEXT_FIGURES, number_count // _NUMBERS_PER_FREE_TEXT_FIGURE)
        if len(faulty) > allowed:
            places = (f"{cell!r} in row {row}" for row, cell in faulty.items())
            raise InputError(
                f"{self.source}: column {unread.name!r} should hold numbers, but has "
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
        if mark := self.decimal or numbers.likely_mark(cells, self.delimiter, people=people):
            return mark
        doubtful = cells[numbers.has_two_readings(cells)]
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
    alike = {other for other in known if plain_name(other) == plain_name(name)}
    return alike.pop() if len(alike) == 1 else None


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
