"""Read the people of each row: a column or an expression, with its unit multiplied out."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, InputError, RecipeError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.read.multiple_words import factor_of
from dwellgrid.read.multiples import PERCENT, Unit, column_unit, table_unit
from dwellgrid.read.names import RATE_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.terms import year_of
from dwellgrid.read.years import ANY_FIGURE
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.zones.wildcards import refuse_intruders, wildcard_columns

# A text with these signs was meant as an expression, so a fault in it is told as that.
_MEANT_AS_EXPRESSION = re.compile(r"[`*]| \+ |^sum\(")
# These words name a rate only if its figures look like one: a "share" may be of whole people.
_MAY_NAME_RATE = re.compile(r"\b(share|per|ratio|average|mean|median|proportion|index|prop)\b")
# Over twice as many as the highest projection for the world, so that only a wrong unit gets here.
_MOST_PEOPLE = 5e10
# With fewer figures than this, their decimals may be chance.
_FIGURES_TO_JUDGE = 3
# Of figures that are rounded to three decimals, nine in ten need all three. This leaves room.
_SHARE_WITH_THREE_DECIMALS = 0.6
# A figure this close to a round one is that one, as floats store it.
_ROUNDING = 1e-6
_OR_SET_UNIT = "or set `unit = 1` if these are people"


class Figures(NamedTuple):
    """One count of each of a table's rows.

    Attributes
    ----------
    people : numpy.ndarray
        The count, or NaN.
    unread : numpy.ndarray of object
        For each row with a cell that cannot be read, what that holds. Otherwise None.
    ground : str
        How the count was made of the cells, for the user to check.
    factor : float
        The most that a unit has multiplied a cell by.
    """

    people: np.ndarray
    unread: np.ndarray
    ground: str
    factor: float = 1.0


def parsed(text: str, table: Table) -> Expression | None:
    """Read a key that may name a column or compute with several.

    Parameters
    ----------
    text : str
        The key's value.
    table : Table
        The table that it is for.

    Returns
    -------
    Expression or None
        None if the text is to be taken as a name: the table has such a column, or it computes
        nothing. Any wildcards are still as they were written.
    """
    if table.find(text):
        return None
    try:
        expression = Expression(text)
    except RecipeError:
        if _MEANT_AS_EXPRESSION.search(text):
            raise
        return None
    is_name = expression.names in ((), (text.strip(),))
    # The likes of "pop-2020" and "Population/Total" are far more often a mistyped column.
    is_mistyped = re.fullmatch(r"[\w./-]+", text) and not all(map(table.find, expression.names))
    return None if is_name or is_mistyped or re.fullmatch(r"\w+-[0-9]+", text) else expression


def columns_read(text: str, table: Table) -> tuple[str, ...]:
    """List the names that a count reads.

    Parameters
    ----------
    text : str
        A column or an expression.
    table : Table
        The table that it is for.

    Returns
    -------
    tuple of str
        The column, or the expression's names and wildcards.
    """
    expression = parsed(text, table)
    return expression.names if expression else (text,)


@dataclass(frozen=True)
class FigureReader:
    """Reads the count and the groups of one table, by the same rules.

    Attributes
    ----------
    table : Table
        The rows, filtered and with one for each year.
    block : CountsBlock
        The part of the recipe that may give their `unit`, and say what `empty` cells mean.
    """

    table: Table
    block: CountsBlock

    def read(self, text: str) -> Figures:
        """Read one count, and refuse one that cannot be of people.

        Parameters
        ----------
        text : str
            A column or an expression.

        Returns
        -------
        Figures
            The people of each row.
        """
        expression = parsed(text, self.table)
        figures = self._computed(expression) if expression else self._column(text)
        if self.block.unit is None:
            self._refuse_impossible(text, figures)
        return figures

    def read_group(self, text: str, count: Figures) -> Figures:
        """Read a group, and refuse one that seems not to be in the unit that it was read in.

        Parameters
        ----------
        text : str
            A column or an expression.
        count : Figures
            All the people of the same rows.

        Returns
        -------
        Figures
            The group's people in each row.
        """
        group = self.read(text)
        people = np.nansum(group.people)
        everybody = np.nansum(count.people)
        # A unit is often written only over the first of the columns that it is for.
        is_bare = self.table.find(text) and group.factor == 1 < count.factor
        if is_bare and 0 < people * count.factor <= everybody and not column_unit(self.table, text):
            raise InputError(
                f"{self.table.source}: the count has a unit, and {text!r} has none, but seems to "
                f"be in the same. Set `unit = {count.factor:.0f}` for both, or if it is in people, "
                f'write "`{text}` * 1".'
            )
        if group.factor > 1 and people > math.sqrt(group.factor) * everybody > 0:
            raise InputError(
                f"{self.table.source}: {group.ground}, gives far more people than the count. If "
                "the columns have different units, set `unit = 1`, and multiply out those that "
                'need it, as in "population * 1000".'
            )
        return group

    def _column(self, name: str) -> Figures:
        unit = self._given_unit() or column_unit(self.table, name) or self._shared_unit()
        written, unread = self._cells(name, unit)
        if self.block.unit is None:
            self._refuse_rates(name, written, has_unit=unit is not None)
        if unit is None and self.block.table and self.block.decimal is None:
            self._refuse_thousandths(name, written)
        return _in_people(written, unread, f"column {self.table.find(name)!r}", unit)

    def _computed(self, written: Expression) -> Figures:
        """A unit over a column is that column's. One of the whole table is that of the result."""
        matches = wildcard_columns(written, self.table)
        expression = written.expanded(matches)
        shared = self._given_unit() or self._shared_unit()
        own_units = {}
        if self.block.unit is None:
            own_units = {name: column_unit(self.table, name) for name in expression.names}
        grounds = {unit.ground for unit in own_units.values() if unit and unit.factor != 1}
        values = {}
        unread = np.full(len(self.table), None, object)
        for name in expression.names:
            if name not in expression.numeric_names:
                continue
            own = own_units.get(name)
            cells, unread_cells = self._cells(name, own or shared)
            values[name] = cells * (own.factor if own else 1)
            unread = np.where(pd.isna(unread), unread_cells, unread)
        if any(own_units.values()):
            if shared and not all(own_units[name] for name in values):
                raise InputError(
                    f'{self.table.source}: only some columns of "{written}" have a unit of their '
                    f"own, and {shared.ground}. Set `unit` to that of the result."
                )
            shared = None
        if self.block.unit is None and (grounds or shared):
            self._refuse_second_multiplication(written, [shared, *own_units.values()])
        refuse_intruders(matches, values, self.table.source)
        if self.block.unit is None and all(RATE_NAME.search(words(name)) for name in values):
            for name, cells in values.items():
                self._refuse_rates(name, cells, has_unit=False)
        result = expression.evaluate(self.table.values(expression, values))
        ground = f'"{written}"'
        if expression.names != written.names:
            ground += f" (the columns {listed(expression.names, MOST_CHOICES)})"
        ground += "".join(f", multiplied out as {text}" for text in sorted(grounds))
        figures = _in_people(np.broadcast_to(result, len(self.table)), unread, ground, shared)
        factors = [float(np.max(unit.factor)) for unit in own_units.values() if unit]
        return figures._replace(factor=max([figures.factor, *factors]))

    def _cells(self, name: str, unit: Unit | None) -> tuple[np.ndarray, np.ndarray]:
        """Read a column as it is written. In thousands, 1.234 may well be a fraction."""
        table = self.table
        is_scaled = unit is not None and bool(np.any(unit.factor != 1))
        allows_fractions = is_scaled and (table.delimiter != ";" or table.margins.decimal)
        values, is_unread = table.readable_numbers(name, not allows_fractions, flagged=True)
        unread = np.full(len(table), None, object)
        unread[is_unread] = [f"{cell!r} in {name!r}" for cell in table.take(is_unread).text(name)]
        if self.block.empty == "zero":
            values = np.where(np.isnan(values) & ~is_unread, 0, values)
        return values, unread

    def _given_unit(self) -> Unit | None:
        given = self.block.unit
        if given is None:
            return None
        factor = factor_of(given) if isinstance(given, str) else given
        if factor is None:
            raise RecipeError(f'`unit` is {given!r}. Give a number, or a word such as "thousand".')
        return Unit(factor, "`unit` says so")

    def _shared_unit(self) -> Unit | None:
        return table_unit(self.table, people=True)

    def _refuse_second_multiplication(self, written: Expression, units: list[Unit | None]) -> None:
        constants = re.findall(r"\* *([0-9][0-9_.e]*)|([0-9][0-9_.e]*) *\*", written.text)
        factors = {factor_of(f"{after}{before}".replace("_", "")) for after, before in constants}
        for unit in filter(None, units):
            if factors & (set(np.unique(unit.factor).tolist()) - {1}):
                raise InputError(
                    f'{self.table.source}: "{written}" multiplies figures that are multiplied out '
                    f"already, as {unit.ground}. Take that factor out, or set `unit = 1`."
                )

    def _refuse_rates(self, name: str, written: np.ndarray, *, has_unit: bool) -> None:
        """Judge by the name. A title or a heading may be about only some of the columns."""
        given = written[np.isfinite(written) & (written > 0)]
        is_fractional = bool(len(given)) and np.mean(given % 1 > 0) > 1 / 2
        headings = self.table.headings_of(name)
        texts = [headings[-1], *self.table.subjects()]
        if is_fractional:
            texts += headings
        if is_fractional and not has_unit and (year_of(name) or name == ANY_FIGURE):
            texts += self.table.margins.titles
        described = words(" ".join(texts))
        sign = RATE_NAME.search(described)
        if not sign and is_fractional and given.max() <= 100:
            sign = _MAY_NAME_RATE.search(described)
        if sign:
            raise InputError(
                f"{self.table.source}: {name!r} is named as a rate ({sign[0]!r}), and a rate "
                "cannot be spread as people. Name the column of people, multiply this one out, as "
                f'in "rate * population", {_OR_SET_UNIT}.'
            )

    def _refuse_thousandths(self, name: str, written: np.ndarray) -> None:
        """Counts with three decimals, as 7127.595, are thousands with no unit stated.

        So are those with fewer, under a title: its unit may be in words that are not known here.
        """
        given = written[np.isfinite(written) & (written > 1)]
        if len(given) < _FIGURES_TO_JUDGE or not _is_whole(1000 * given).all():
            return
        is_telling = ~_is_whole(given if self.table.margins.titles else 100 * given)
        if is_telling.mean() > _SHARE_WITH_THREE_DECIMALS:
            raise InputError(
                f"{self.table.source}: {name!r} has figures such as {given[is_telling][0]:.10g}, "
                "which seem to be in thousands, though no unit was found. Set `unit = 1000`, "
                f"{_OR_SET_UNIT}."
            )

    def _refuse_impossible(self, text: str, figures: Figures) -> None:
        given = figures.people[np.isfinite(figures.people) & (figures.people > 0)]
        if len(given) > 1 and given.max() <= 1 and given.min() < 1:
            raise InputError(
                f"{self.table.source}: no figure of {text!r} is over 1, so these are rates or "
                f"shares, and no counts. Name the column of people, {_OR_SET_UNIT}."
            )
        if len(given) and given.max() > _MOST_PEOPLE:
            raise InputError(
                f"{self.table.source}: {figures.ground} gives {given.max():,.0f} people in one "
                "row, more than the world holds. Correct `count`, or set `unit`."
            )


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.rint(values)) < _ROUNDING


def _in_people(written: np.ndarray, unread: np.ndarray, ground: str, unit: Unit | None) -> Figures:
    """Multiply a unit out. A row in percent holds no people, which matters only if it is used."""
    if unit is None or np.all(unit.factor == 1):
        return Figures(np.array(written), unread, f"{ground}, as it stands")
    is_rate = np.equal(unit.factor, PERCENT) & ~np.isnan(written)
    people = np.where(is_rate, np.nan, written * unit.factor)
    # 1.001 thousand is 1,001 people, and not a hair less.
    people = np.where(_is_whole(np.nan_to_num(people, posinf=0, neginf=0)), np.rint(people), people)
    unread = np.where(is_rate, "a figure in percent", unread)
    factors = " or ".join(f"{factor:,.10g}" for factor in np.unique(unit.factor))
    ground = f"{ground}, times {factors}, as {unit.ground}"
    return Figures(people, unread, ground, float(np.max(unit.factor)))
