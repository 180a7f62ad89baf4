"""Give each place one row: gather its rows of each sex and age, or the rows that repeat it."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dwellgrid.errors import MOST_CHOICES, InputError, listed
from dwellgrid.read.table import find_name
from dwellgrid.read.terms import ALL_AGES, SEX_WORDS, Ages, ages_in, is_not_stated, is_total, sex_in
from dwellgrid.recipe.schema import CountsBlock, GroupRows
from dwellgrid.zones import faults
from dwellgrid.zones.bands import bands_that_make, overlapping_bands, with_open_end
from dwellgrid.zones.rows import Rows
from dwellgrid.zones.subtotals import is_about

# The label of every row, in a table that has no column of sexes, or none of ages.
_EVERYBODY = "Total"
_NOT_STATED = "Not stated"
# A total may be under the sum of its parts by rounding, but by no more than this.
_LEAST_TOTAL = 0.97
# An unnamed total is about twice the larger sex. A label that is over this share of it is its peer.
_MOST_PART = 0.9
# These rows among the ages hold no people.
_STATISTIC = re.compile(r"(?i)\b(median|mean|average|ratio)\b")
_COUNTED_TWICE = (
    'so `repeats = "sum"` would count those people twice. Keep either the totals or their parts '
    "with `table_where`."
)


def gather_sexes_and_ages(
    rows: Rows, ids: np.ndarray, block: CountsBlock
) -> tuple[Rows, np.ndarray]:
    """Make one row of each place's rows, with nobody counted twice.

    Parameters
    ----------
    rows : Rows
        The rows of one date, with one for each place, sex and age. Some may be totals of others.
    ids : numpy.ndarray
        The place of each row.
    block : CountsBlock
        The part of the recipe that names the columns of sexes and ages, and the groups.

    Returns
    -------
    rows : Rows
        The first row of each place, with the people of all of them.
    ids : numpy.ndarray
        Those places. Without `sex` and `age`, both are as they were given.
    """
    if not (block.sex or block.age):
        return rows, ids
    place, _ = pd.factorize(ids, use_na_sentinel=False)
    long = _Long(rows, place, _labels(rows, block.sex), _labels(rows, block.age))
    _, first_rows = np.unique(place, return_index=True)
    unread = np.full(len(first_rows), None, object)
    has_id = pd.notna(ids)
    has_unread = pd.notna(rows.unread)

    def gathered(figures: np.ndarray, group: GroupRows) -> np.ndarray:
        cells = long.cells_of(group)
        used = long.rows_in(cells)
        if block.repeats == "sum":
            _refuse_totals_among(rows.take(used), pd.factorize(long.keys[used])[0])
        else:
            long.refuse_repeats(used & has_id, ids)
        unread[place[used & has_unread]] = rows.unread[used & has_unread]
        return long.sums(figures, used, cells)

    count = gathered(rows.count, GroupRows())
    groups = {}
    for name, group in block.groups.items():
        groups[name] = gathered(rows.groups[name], GroupRows() if isinstance(group, str) else group)
    everybody = long.cells_of(GroupRows())
    ground = f"{rows.ground}; everybody is the rows of {_described(everybody, block)}"
    first = rows.take(first_rows)
    return replace(first, count=count, groups=groups, unread=unread, ground=ground), ids[first_rows]


def merge_repeats(rows: Rows, zones: np.ndarray, how: str) -> tuple[Rows, np.ndarray]:
    """Make one row of those that are for one zone, as the recipe's `repeats` says.

    Parameters
    ----------
    rows : Rows
        The rows of one date.
    zones : numpy.ndarray
        The zone of each.
    how : {"error", "sum", "once"}
        What to do. Rows that "once" finds to differ all stay, as they do for "error".

    Returns
    -------
    rows : Rows
        The rows that stay, with their new figures.
    positions : numpy.ndarray of int
        Where those were.
    """
    if how == "error":
        return rows, np.arange(len(zones))
    zone, _ = pd.factorize(zones)
    if how == "once":
        figures = pd.DataFrame(np.column_stack([zone, rows.count, *rows.groups.values()]))
        positions = np.flatnonzero(~figures.duplicated())
        return rows.take(positions), positions
    _refuse_totals_among(rows, zone)
    _, positions = np.unique(zone, return_index=True)
    groups = {name: np.bincount(zone, figures) for name, figures in rows.groups.items()}
    return replace(
        rows.take(positions), count=np.bincount(zone, rows.count), groups=groups
    ), positions


def _refuse_totals_among(rows: Rows, zone: np.ndarray) -> None:
    """If most zones have a row that is half of their sum, that row is the total of the others."""
    by_zone = pd.Series(rows.count).groupby(zone).agg(["max", "sum", "size"])
    judged = by_zone[(by_zone["size"] > 2) & (by_zone["sum"] > 0)]
    is_doubled = is_about(2 * judged["max"].to_numpy(), judged["sum"].to_numpy())
    if len(judged) > 1 and is_doubled.mean() > 1 / 2:
        doubled = judged.index[is_doubled][0]
        at = np.flatnonzero((zone == doubled) & (rows.count == judged["max"][doubled]))[0]
        raise InputError(
            f"{rows.table.source}: row {rows.table.rows[at]} is the total of its zone's other "
            f"rows, {_COUNTED_TWICE}"
        )
    for name in set(rows.table.columns) if len(by_zone) < len(zone) else ():
        if rows.table.columns.count(name) == 1 and name:
            _refuse_total_label(rows, zone, name)


def _refuse_total_label(rows: Rows, zone: np.ndarray, column: str) -> None:
    """A row that is labelled as a total, or with ages that others repeat, is not to be added."""
    codes, labels = pd.factorize(rows.table.cells(column))
    if pd.api.types.is_numeric_dtype(labels) or len(labels) > len(codes) / 2:
        return
    bands = _bands(list(map(str, labels)))
    # Blocks numbered 1-1 and 1-2 look like ages too, but do not make up a whole life.
    wider = overlapping_bands(bands) if bands_that_make(ALL_AGES, bands) else []
    totals = [code for code, label in enumerate(labels) if is_total(str(label)) or label in wider]
    is_labelled = np.isin(codes, totals)
    if np.isin(zone[is_labelled], zone[~is_labelled]).any():
        raise InputError(
            f"{rows.table.source}: {column!r} is {labels[totals[0]]!r} in some of a zone's rows, "
            f"{_COUNTED_TWICE}"
        )


def _labels(rows: Rows, column: str | None) -> np.ndarray:
    """A blank among sexes or ages is the total if the largest row has one, and else unknown."""
    if column is None:
        return np.full(len(rows.count), _EVERYBODY, object)
    texts = rows.table.text(column)
    is_blank = pd.isna(texts)
    people = np.nan_to_num(rows.count)
    are_totals = people[is_blank].max(initial=0) >= people.max()
    return np.where(is_blank, _EVERYBODY if are_totals else _NOT_STATED, texts)


def _described(cells: list[tuple[str, str]], block: CountsBlock) -> str:
    parts = []
    for column, labels in zip((block.sex, block.age), zip(*cells, strict=True), strict=True):
        if column:
            parts.append(f"{column} {listed(map(repr, dict.fromkeys(labels)), 4)}")
    return " and ".join(parts)


@dataclass
class _Long:
    """The rows of a long table. A *cell* is one pair of a label of sex and a label of age."""

    rows: Rows
    place: np.ndarray
    sexes: np.ndarray
    ages: np.ndarray

    def __post_init__(self) -> None:
        labels = pd.MultiIndex.from_arrays([self.sexes, self.ages])
        by_cell = pd.Series(self.rows.count, labels).groupby(level=[0, 1])
        self.people = by_cell.sum()
        self._cell = by_cell.ngroup().to_numpy()
        self.keys = self.place * len(self.people) + self._cell
        self.source = self.rows.table.source

    def cells_of(self, group: GroupRows) -> list[tuple[str, str]]:
        """Choose the cells that hold each of a group's people once."""
        choices = self._sex_choices(group.sex)
        for sexes in choices:
            ages_by_sex = {sex: self._age_labels(sex, group.age) for sex in sexes}
            if all(ages_by_sex.values()):
                return [(sex, age) for sex, ages in ages_by_sex.items() for age in ages]
        labels = listed(pd.unique(self.ages), MOST_CHOICES)
        if group.age:
            raise InputError(
                f"{self.source}: its ages do not make up {group.age!r}. Give a band such as "
                f'"15-64" or "65+" whose ends are among theirs: {labels}.'
            )
        raise InputError(
            f"{self.source}: its ages have no total, and do not make up everybody: {labels}. "
            "Correct `age` or `table_where`. To add up just these, leave out `age`, and set "
            '`repeats = "sum"`.'
        )

    def rows_in(self, cells: list[tuple[str, str]]) -> np.ndarray:
        """Mark the rows of some cells."""
        return self.people.index.isin(cells)[self._cell]

    def sums(
        self, figures: np.ndarray, used: np.ndarray, cells: list[tuple[str, str]]
    ) -> np.ndarray:
        """Add up each place's rows. Offices leave out rows of nobody, so those count as zero.

        But a place that lacks a row of totals may have other rows in its stead, and is unknown.
        """
        place_count = self.place.max() + 1
        sums = np.bincount(self.place[used], figures[used], place_count).astype(float)
        if self._has_overlaps():
            stated = [cell for cell in cells if not any(map(is_not_stated, cell))]
            found = np.bincount(self.place[self.rows_in(stated)], minlength=place_count)
            sums[found < len(stated)] = np.nan
        return sums

    def refuse_repeats(self, used: np.ndarray, ids: np.ndarray) -> None:
        """Stop at rows that only a further column tells apart."""
        for fault in faults.repeated_rows(self.rows.take(used), ids[used], self.keys[used]):
            raise InputError(f"{self.source}{self.rows.when.after(', ')}: {fault}")

    def _has_overlaps(self) -> bool:
        """Whether the table has more cells than it takes to count everybody."""
        return len(self.cells_of(GroupRows())) < len(self.people)

    def _sex_choices(self, wanted: str | None) -> list[list[str]]:
        """List the sets of labels that would each give the wanted sex, the best first."""
        people = self.people.groupby(level=0).sum()
        labels = list(people.index)
        if wanted is not None and not is_total(wanted):
            sex = sex_in(wanted)
            found = [label for label in labels if sex and sex_in(label) == sex]
            written = find_name(wanted, labels)
            # Beside H for hombres, M is for mujeres.
            is_spanish = {"h", "m"} <= set(map(str.casefold, labels))
            if written or (len(found) == 1 and not is_spanish):
                return [[written or found[0]]]
            raise InputError(
                f"{self.source} has no rows of the sex {wanted!r}. "
                f"Choose from: {listed(labels, MOST_CHOICES)}."
            )
        total = _total_label(people)
        parts = [label for label in labels if label != total]
        named = [sex_in(label) for label in parts]
        # Other labels beside women and men, such as a ratio, are not more people.
        if set(SEX_WORDS) <= set(named):
            parts = [label for label in parts if sex_in(label) or _is_other_sex(label)]
        are_whole = _are_all_sexes(parts)
        if total is None and not are_whole:
            raise InputError(
                f"{self.source}: its sexes have no total, and do not make up everybody: "
                f"{listed(labels, MOST_CHOICES)}. Correct `sex` or `table_where`."
            )
        choices = [] if total is None else [[total]]
        return [*choices, parts] if are_whole else choices

    def _age_labels(self, sex: str, wanted: str | None) -> list[str]:
        """Choose among the ages that one sex has rows for. There are none if they do not fit."""
        people = self.people[sex]
        labels = list(people.index)
        bands = _bands(labels)
        if wanted is not None and not is_total(wanted):
            ages = ages_in(wanted)
            made = bands_that_make(ages, bands) if ages else None
            return made or list(filter(None, [find_name(wanted, labels)]))
        made = bands_that_make(ALL_AGES, bands) or []
        total = _total_label(people)
        # A label such as "Total, working age" has fewer people than the ages do.
        if total and people[total] >= _LEAST_TOTAL * people[made].sum():
            return [total]
        others = [label for label in labels if label not in bands and not is_total(label)]
        others = [label for label in others if not _STATISTIC.search(label)]
        return made + others if made and all(map(is_not_stated, others)) else []


def _bands(labels: list[str]) -> dict[str, Ages]:
    """Read the labels that are ages. Eurostat's Y_OPEN is all who are older than the rest."""
    bands = {label: ages for label in labels if (ages := ages_in(label))}
    oldest = max((ages.stop for ages in bands.values()), default=math.inf)
    if "Y_OPEN" in labels and math.isfinite(oldest):
        bands["Y_OPEN"] = Ages(int(oldest), math.inf)
    return with_open_end(bands)


def _are_all_sexes(labels: list[str]) -> bool:
    """Beside just one known sex, a word may be an unknown language's for the total."""
    stated = [label for label in labels if not _is_other_sex(label)]
    known = list(filter(None, map(sex_in, stated)))
    if len(stated) < 2 or len(known) > len(set(known)):
        return False
    return len(known) != 1 or all(len(label) == 1 for label in stated)


def _is_other_sex(label: str) -> bool:
    return is_not_stated(label) or label.casefold().startswith(("other", "divers", "x", "non"))


def _total_label(people: pd.Series) -> str | None:
    """Find the label of a total by its words, or else as the one that equals all the others."""
    if totals := [label for label in people.index if is_total(label)]:
        return str(people[totals].idxmax())
    if len(people) < 3 or not people.any():
        return None
    largest = str(people.idxmax())
    is_sum = is_about(2 * people.max(), people.sum())
    has_peer = people.drop(largest).max() > _MOST_PART * people.max()
    names_a_part = sex_in(largest) or (ages_in(largest) and not largest.isdecimal())
    return largest if is_sum and not has_peer and not names_a_part else None
