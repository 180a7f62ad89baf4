"""The sources' counts and rates: read them, check them, and carry them to the targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.read.table import plain_name
from dwellgrid.transfer.crosswalk import Crosswalk, Intersections
from dwellgrid.transfer.frames import ZoneFrame
from dwellgrid.zones import faults
from dwellgrid.zones.polygons import nested_pairs

MISSING_CHOICES = ("skip", "zero")

# Censuses write codes such as -9999 and -666666666 for no data. No real rate is one of these.
_NO_DATA_CODE = re.compile(r"-(\d)\1{2,}")
_HIGHEST_CODE = -999
# A source with no figure leaves a target unknown if it covers more than this sliver of it.
_MOST_UNKNOWN = 0.01
# A target with less of its ground on the sources is named, as its count may be of a small part.
_MOSTLY_COVERED = 0.9


@dataclass(frozen=True)
class SourceFigures:
    """The figures that are to be moved. Each array has a value for each source, or NaN.

    Attributes
    ----------
    zones : ZoneFrame
        The sources.
    counts : dict of str to numpy.ndarray
        The columns that add up, such as people.
    rates : dict of str to numpy.ndarray
        The columns that are averaged, such as income.
    """

    zones: ZoneFrame
    counts: dict[str, np.ndarray]
    rates: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, zones: ZoneFrame, counts: Sequence[str], rates: Sequence[str], missing: str | None
    ) -> Self:
        """Read the sources' columns, and refuse those that would give a wrong answer.

        Parameters
        ----------
        zones : ZoneFrame
            The sources.
        counts, rates : sequence of str
            The columns of each kind.
        missing : {"skip", "zero"} or None
            What an empty count stands for: an unknown one, or nobody. By default it is refused.

        Returns
        -------
        SourceFigures
            The figures, under the names that were asked for.
        """
        names = pd.Series([*counts, *rates], dtype=object)
        repeated = names[names.map(plain_name).duplicated()]
        if len(repeated):
            raise RecipeError(
                f"{listed(map(repr, repeated))} is named twice. Give each column once: as a "
                "--count if it adds up, or else as a --rate."
            )
        figures = cls(
            zones,
            {name: zones.table.numbers(name, people=True).copy() for name in counts},
            {name: zones.table.numbers(name) for name in rates},
        )
        figures._check_ids()
        for name in counts:
            figures._check_count(name, missing)
        for name in rates:
            figures._check_rate(name)
        if missing == "zero":
            for count in figures.counts.values():
                count[np.isnan(count)] = 0
        return figures

    @cached_property
    def populated(self) -> np.ndarray:
        """Mark the sources that have anything to give: a count above zero, or a rate."""
        marks = [count > 0 for count in self.counts.values()]
        marks += [~np.isnan(rate) for rate in self.rates.values()]
        return np.any(marks, axis=0) if marks else np.ones(len(self.zones), bool)

    def named(self, marked: np.ndarray) -> str:
        """Name some sources in a message.

        Parameters
        ----------
        marked : numpy.ndarray of bool
            True for each of them.

        Returns
        -------
        str
            Their number, their file and their ids.
        """
        return _named(self.zones, marked)

    def overlap_notes(self, intersections: Intersections) -> list[str]:
        """Name the sources that overlap. Each keeps its count.

        Parameters
        ----------
        intersections : Intersections
            How the zones lie.

        Returns
        -------
        list of str
            One note, or none.

        Raises
        ------
        InputError
            If a source lies mostly inside another, so that its people would be counted twice.
        """
        overlapping = intersections.overlapping_sources & self.populated
        if np.count_nonzero(overlapping) < 2:
            return []
        inner, outer = nested_pairs(np.asarray(self.zones.polygons.array)[overlapping])
        if len(inner):
            ids = self.zones.ids[overlapping]
            raise self._refusal(
                f"{faults.nested(ids[inner], ids[outer])} "
                "Keep one level, or one year, with --source-where."
            )
        return [f"These overlap, and each keeps its count: {self.named(overlapping)}."]

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"{self.zones.table.source}: {fault}")

    def _check_ids(self) -> None:
        if self.zones.id_column is None:
            return
        ids = pd.Series(self.zones.ids)
        repeated = ids[ids.duplicated()].unique()
        if len(repeated):
            raise self._refusal(
                f"several features have the same id: {listed(repeated)}. Their counts may be "
                "repeats or parts. Join each zone's features into one; or, if each feature has its "
                "own people, leave out --source-id."
            )

    def _check_count(self, name: str, missing: str | None) -> None:
        count = self.counts[name]
        self._refuse_figures(name, count, (count < 0) | np.isinf(count), "negative or infinite")
        present = ~shapely.is_empty(np.asarray(self.zones.polygons.array))
        if (shapeless := ~present & (count > 0)).any():
            raise self._refusal(
                f"{faults.shapeless(self.zones.ids[shapeless], count[shapeless])} "
                "Give them their polygons, or leave them out with --source-where."
            )
        if missing is None and (lacking := present & np.isnan(count)).any():
            raise self._refusal(
                f"{faults.uncounted(self.zones.ids[lacking], repr(name))} Add them, or give "
                "--missing skip to leave the targets there empty, or --missing zero if nobody "
                "lives there."
            )

    def _check_rate(self, name: str) -> None:
        rate = self.rates[name]
        low_values = np.unique(rate[rate <= _HIGHEST_CODE])
        codes = [value for value in low_values if _NO_DATA_CODE.fullmatch(f"{value:.15g}")]
        wrong = np.isinf(rate) | np.isin(rate, codes)
        self._refuse_figures(name, rate, wrong, "infinite or looks like a code")

    def _refuse_figures(self, name: str, figures: np.ndarray, wrong: np.ndarray, how: str) -> None:
        if wrong.any():
            pairs = zip(self.zones.ids[wrong], figures[wrong], strict=True)
            named = listed(f"{zone} ({figure:,.12g})" for zone, figure in pairs)
            raise self._refusal(
                f"{name!r} is {how} for {named}. If that stands for no data, empty the cell."
            )


@dataclass(frozen=True)
class TargetFigures:
    """The figures that the targets get.

    For each count, the column's sum, with `outside` and `skipped` and less `counted_twice`, is the
    sources' total.

    Attributes
    ----------
    columns : dict of str to numpy.ndarray
        A value for each target, or NaN where it is unknown.
    outside : dict of str to float
        How much of each count lies in no target.
    counted_twice : dict of str to float
        How much of each the targets that overlap repeat.
    skipped : dict of str to float
        How much of each lies in targets that are left empty, as another of their sources has none.
    notes : list of str
        What the user should know of them.
    """

    columns: dict[str, np.ndarray]
    outside: dict[str, float]
    counted_twice: dict[str, float]
    skipped: dict[str, float]
    notes: list[str]

    @classmethod
    def of(cls, figures: SourceFigures, crosswalk: Crosswalk, targets: ZoneFrame) -> Self:
        """Carry figures across.

        Parameters
        ----------
        figures : SourceFigures
            The sources' figures.
        crosswalk : Crosswalk
            The shares.
        targets : ZoneFrame
            The targets, for the notes.

        Returns
        -------
        TargetFigures
            A column for each count, and then for each rate.
        """
        moved = cls({}, {}, {}, {}, _target_notes(crosswalk, targets))
        for name in figures.counts:
            moved._add_count(name, figures, crosswalk, targets)
        for name in figures.rates:
            moved._add_rate(name, figures, crosswalk, targets)
        return moved

    def _add_count(
        self, name: str, figures: SourceFigures, crosswalk: Crosswalk, targets: ZoneFrame
    ) -> None:
        intersections = crosswalk.intersections
        count = np.nan_to_num(figures.counts[name])
        sums = crosswalk.summed(crosswalk.share * count[intersections.pairs.source])
        left_out = count * crosswalk.outside
        self.outside[name] = float(left_out.sum())
        if left_out.any():
            largest_first = np.argsort(-left_out, kind="stable")[: np.count_nonzero(left_out)]
            self.notes.append(
                f"Of {count.sum():,.10g} in {name!r}, {_amount(left_out.sum())} "
                f"({100 * left_out.sum() / count.sum():.3g}%) lie outside every target. They are "
                f"from {listed(figures.zones.ids[largest_first])}."
            )

        self.counted_twice[name] = 0.0
        if intersections.overlapping_targets.any():
            repeats = max(float(sums.sum() + left_out.sum() - count.sum()), 0.0)
            self.counted_twice[name] = repeats
            self.notes.append(f"The targets count {_amount(repeats)} of {name!r} more than once.")

        unknown = _rests_on(np.isnan(figures.counts[name]), crosswalk)
        self.skipped[name] = float(sums[unknown].sum())
        if unknown.any():
            self.notes.append(
                f"{name!r} is left empty where a source has none, in {_named(targets, unknown)}. "
                f"Their other sources give them {_amount(self.skipped[name])}."
            )
        self.columns[name] = np.where(unknown, np.nan, sums)

    def _add_rate(
        self, name: str, figures: SourceFigures, crosswalk: Crosswalk, targets: ZoneFrame
    ) -> None:
        pairs = crosswalk.intersections.pairs
        rate = figures.rates[name][pairs.source]
        known = ~np.isnan(rate)
        means = _means(crosswalk, rate, crosswalk.weight * known)
        # Sources with no weight are spread by area, and so are their rates.
        by_area = _means(crosswalk, rate, pairs.ground * (known & crosswalk.by_area[pairs.source]))
        means = np.where(np.isnan(means), by_area, means)

        # A sliver of a neighbour must not lend its rate to a target whose own source has none.
        known_cells = crosswalk.summed(pairs.cells * known)
        means[known_cells < _MOST_UNKNOWN * crosswalk.summed(pairs.cells)] = np.nan
        self.columns[name] = means
        lacking = _rests_on(np.isnan(figures.rates[name]), crosswalk)
        if lacking.any():
            self.notes.append(
                f"Some sources have no {name!r}. It is the mean of the others, or else empty, in "
                f"{_named(targets, lacking)}."
            )


def _means(crosswalk: Crosswalk, rate: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Average the pairs' rates in each target. One with no weight has no mean."""
    weights = crosswalk.summed(weight)
    sums = crosswalk.summed(weight * np.nan_to_num(rate))
    return np.divide(sums, weights, out=np.full(len(sums), np.nan), where=weights > 0)


def _rests_on(sources: np.ndarray, crosswalk: Crosswalk) -> np.ndarray:
    """Mark the targets that have more than a sliver of the marked sources, or they of them."""
    intersections = crosswalk.intersections
    pairs = intersections.pairs
    is_marked = sources[pairs.source]
    covers_target = crosswalk.summed(pairs.cells * is_marked) > (
        _MOST_UNKNOWN * intersections.target_cells
    )
    gives_to_target = crosswalk.summed(is_marked & (crosswalk.share > _MOST_UNKNOWN)) > 0
    return covers_target | gives_to_target


def _target_notes(crosswalk: Crosswalk, targets: ZoneFrame) -> list[str]:
    intersections = crosswalk.intersections
    covered = crosswalk.summed(intersections.pairs.cells)
    apart = covered == 0
    partly_covered = ~apart & (covered < _MOSTLY_COVERED * intersections.target_cells)
    notes = []
    if apart.any():
        notes.append(
            f"No source reaches {_named(targets, apart)}. Their counts are 0, and their rates are "
            "empty."
        )
    if partly_covered.any():
        notes.append(
            f"The sources cover under {_MOSTLY_COVERED:.0%} of {_named(targets, partly_covered)}. "
            "Nobody is counted on the rest of their ground."
        )
    if intersections.overlapping_targets.any():
        overlapping = _named(targets, intersections.overlapping_targets)
        notes.append(f"These overlap, and each has all that is on its ground: {overlapping}.")
    return notes


def _named(zones: ZoneFrame, marked: np.ndarray) -> str:
    how_many = faults.several(int(np.count_nonzero(marked)), "zone")
    return f"{how_many} of {zones.table.source} ({listed(zones.ids[marked])})"


def _amount(amount: float) -> str:
    """Give a large amount whole, and a small one to three digits."""
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
