"""A table whose columns are read as text or as numbers on demand, with errors that name the file and the row."""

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

_NO_VALUE = r"(?i)[\W_x]*|n/?a|#n/a|n\.[ad]\.|nan|null|none|unknown|\(.\)"


@dataclass(frozen=True)
class Table:
    """Cells as they were stored. The frame's index holds the row numbers that the user sees."""

    source: str
    frame: pd.DataFrame
    decimal: str | None = None
    """The decimal mark that the user gave, or that the file as a whole shows."""
    delimiter: str | None = None
    free_text: bool = False
    """Whether a few cells of a numeric column may hold anything, as OpenStreetMap's heights do."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def rows(self) -> np.ndarray:
        return self.frame.index.to_numpy()

    def find(self, name: str) -> str | None:
        """Give the table's own spelling of a column's name, if it has that column."""
        return find_name(name, self.columns)

    def cells(self, name: str) -> pd.Series:
        """Give a column as it was stored."""
        cells = self.frame[require_name(name, self.columns, self.source)]
        if isinstance(cells, pd.DataFrame):
            raise InputError(
                f"{self.source} has several columns named {name!r}. Rename all but one."
            )
        return cells

    def take(self, keep: np.ndarray) -> Self:
        """Keep the rows that a mask or an array of positions picks."""
        return replace(self, frame=self.frame.iloc[keep])

    def without(self, *names: str) -> Self:
        """Leave out those of the columns that it has."""
        return replace(
            self,
            frame=self.frame.drop(columns=[found for name in names if (found := self.find(name))]),
        )

    def text(self, name: str) -> np.ndarray:
        """Read a column as objects: texts without stray spaces, and None for empty cells. 1001.0 is "1001"."""
        codes, distinct = pd.factorize(self.cells(name))
        return np.array([*map(cell_text, distinct), None], object)[codes]

    def numbers(self, name: str, people: bool = False) -> np.ndarray:
        """Read a column as float64, with NaN for cells that are empty or hold a sign such as `-` or `x`.

        `people` says that whole numbers are expected, which bears on how 1.234 is read.
        """
        cells = self.cells(name)
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(np.float64, na_value=np.nan)
        if isinstance(cells.dtype, pd.StringDtype):
            return self._parse(cells, people)
        native = np.array(
            [isinstance(cell, Real) for cell in cells], bool
        )  # A spreadsheet mixes both in a column.
        values = np.empty(len(cells))
        values[native] = cells.to_numpy(object)[native]
        texts = pd.Series(self.text(name), cells.index, "str", cells.name)
        values[~native] = self._parse(
            texts[~native], people, beside_numbers=bool(np.isfinite(values[native]).any())
        )
        return values

    def values(
        self, expression: Expression, given: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """Read the columns that an expression needs, but for those `given`."""
        read = {
            name: self._operand(name, expression)
            for name in expression.names
            if name not in (given or {})
        }
        return {**read, **(given or {})}

    def where(self, expression: Expression | None) -> Self:
        """Keep the rows for which the expression holds. It is an error if there are none."""
        if expression is None:
            return self
        keep = np.broadcast_to(expression.holds(self.values(expression)), len(self))
        if not keep.any():
            raise self.no_match(expression)
        return self.take(keep)

    def no_match(self, expression: Expression) -> InputError:
        """Explain a filter that keeps nothing, by the commonest values of the columns that it tests."""
        counts = {
            name: pd.Series(self.text(name)).value_counts()
            for name in expression.names
            if self.find(name)
        }
        held = "".join(
            f" {name!r} holds: {listed(seen.index, 30) or 'nothing'}."
            for name, seen in counts.items()
        )
        return InputError(
            f'{self.source}: nothing matches "{expression}".{held} Change the filter.'
        )

    def _operand(self, name: str, expression: Expression) -> np.ndarray:
        if self.cells(name).dtype in (
            "float32",
            "Float32",
            "float32[pyarrow]",
        ):  # It is compared as it was stored.
            return self.numbers(name).astype(np.float32)
        numeric = name in expression.numeric_names or pd.api.types.is_numeric_dtype(
            self.cells(name)
        )
        return self.numbers(name) if numeric else self.text(name)

    def _parse(self, cells: pd.Series, people: bool, beside_numbers: bool = False) -> np.ndarray:
        if not people and self.decimal != ",":
            with contextlib.suppress(ValueError):
                return numbers.cast(cells)
        cells = numbers.tidy(cells)
        values = numbers.convert(cells, self._decimal_mark(cells, people)).copy()
        odd = np.isnan(values) & ~cells.fillna("").str.fullmatch(_NO_VALUE).to_numpy(bool)
        values[odd] = as_number(cells[odd].to_numpy(object))  # true and false
        odd &= ~np.isfinite(values)
        if odd.any():
            self._refuse_odd(cells[odd], np.isfinite(values).sum() + beside_numbers)
        return np.where(odd, np.nan, values)

    def _refuse_odd(self, odd: pd.Series, good: int) -> None:
        """Let a word stand for no value among numbers, but never drop a figure such as 1234* in silence."""
        figures = odd[odd.str.contains(r"\d")] if good else odd
        if len(figures) > (max(20, good // 10) if self.free_text and good else 0):
            found = listed((f"{cell!r} in row {row}" for row, cell in figures.items()), 5)
            raise InputError(
                f"{self.source}: column {odd.name!r} should hold numbers, but has {found}. "
                "Correct those cells, or name another column."
            )

    def _decimal_mark(self, cells: pd.Series, people: bool) -> str:
        proven = numbers.witnesses(cells)
        if len(proven) > 1 and not self.free_text:
            raise InputError(
                f"{self.source}: column {cells.name!r} mixes {proven['.']!r} and {proven[',']!r}. "
                "Write all its numbers with the same decimal mark."
            )
        if mark := next(iter(proven), self.decimal) or numbers.likely_mark(
            cells, self.delimiter, people
        ):
            return mark
        row, cell = next(iter(cells[numbers.two_faced(cells)].items()))
        raise InputError(
            f"{self.source}: {cell!r} in column {cells.name!r}, row {row}, is ambiguous: its {cell[-4]!r} may separate "
            "thousands or be the decimal mark. Save the file without thousands separators, or (for counts) set "
            '`decimal` to "." or ",".'
        )


def cell_text(cell: Any) -> str | None:
    """Write a cell as a spreadsheet shows it."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip()) or None


def plain_name(name: str) -> str:
    """Reduce a column's name to what does not change when a file is saved again."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_name(name: str, names: Iterable[str]) -> str | None:
    """Find a column: as it is written, or else by the one that differs only in case and spacing."""
    known = list(names)
    if name in known:
        return name
    alike = {other for other in known if plain_name(other) == plain_name(name)}
    return alike.pop() if len(alike) == 1 else None


def require_name(name: str, names: list[str], source: str) -> str:
    """Find a column, or raise an error that suggests the nearest."""
    if (found := find_name(name, names)) is None:
        raise InputError(
            f"{source} has no column {name!r}. {suggestion(name, filter(None, names))}"
        )
    return found
