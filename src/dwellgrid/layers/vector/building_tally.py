"""Measure buildings one by one: their footprints, heights, volumes and uses."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dwellgrid.expression.expression import Expression
from dwellgrid.layers.vector.reading import Reading
from dwellgrid.layers.vector.tally import Tally, columns_in
from dwellgrid.read.features import Features
from dwellgrid.read.table import Table

STOREY_M = 3.0  # The customary height of one floor.
_LONGEST_USE = 30  # Characters. A use becomes part of the name of a layer, and of its file.


@dataclass(frozen=True)
class BuildingTally(Tally):
    """One measure of the buildings, which are grouped by their use.

    Attributes
    ----------
    where : Expression or None
        The condition that a building must meet to count.
    value : Expression or None
        A building's footprint in m2, by default that of its outline.
    measure : {"count", "footprint", "volume", "unmeasured"}
        What is added up. "volume" is the m3 of the buildings whose height or floors are known, and
        "unmeasured" is the footprint of the others.
    height, floors : Expression or None
        A building's height in metres, and its number of floors.
    use : str or None
        The column of uses.
    """

    measure: Literal["count", "footprint", "volume", "unmeasured"] = "count"
    height: Expression | None = None
    floors: Expression | None = None
    use: str | None = None

    @property
    def columns(self) -> list[str]:
        """The attributes that must be read from the file."""
        columns = super().columns + columns_in(self.height, self.floors)
        if self.use:
            columns.append(self.use)
        return columns

    def heights_m(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Find the buildings' heights. In the file, zero and less stand for unknown.

        Parameters
        ----------
        features : Features
            A batch of buildings.

        Returns
        -------
        given_m : numpy.ndarray
            The height that the file gives each building, or else zero.
        known_m : numpy.ndarray
            That height, or else the one that follows from its floors, or else zero.
        """
        given_m = _positive_or_zero(features, self.height)
        if not self.floors:
            return given_m, given_m
        floors = _positive_or_zero(features, self.floors)
        return given_m, np.where(given_m > 0, given_m, floors * STOREY_M)

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Measure each building.

        Parameters
        ----------
        features : Features
            A batch of buildings that all meet `where`.

        Returns
        -------
        values : numpy.ndarray
            Each building's `measure`.
        flags : dict of str to numpy.ndarray of bool
            Marks those "with footprint", and those whose height comes "by floors" or "by default",
            as far as the measure needs them.
        """
        if self.measure == "count":
            return np.ones(len(features)), {}

        if self.value:
            footprint_m2 = np.fmax(features.evaluate(self.value), 0)
        else:
            footprint_m2 = features.drawn_m2
        flags = {"with footprint": footprint_m2 > 0}

        if self.measure == "footprint":
            values = footprint_m2
        else:
            given_m, known_m = self.heights_m(features)
            is_unmeasured = known_m == 0
            flags["by floors"] = known_m > given_m
            flags["by default"] = is_unmeasured
            values = footprint_m2 * (known_m if self.measure == "volume" else is_unmeasured)
        return values, flags

    def grouped(self, features: Features) -> tuple[np.ndarray, list[str]] | None:
        """Sort the buildings by their use, if a column of uses is named.

        Parameters
        ----------
        features : Features
            A batch of buildings that all meet `where`.

        Returns
        -------
        tuple of (numpy.ndarray, list of str), or None
            Each building's position in a list of uses, and that list, spelled as names of layers.
        """
        column = self.use
        if not column:
            return None
        return features.remembered(("uses", column), lambda: _uses_of(features.table, column))


def any_has_height(reading: Reading, tally: BuildingTally) -> bool:
    """Look for a building with a height or floors, reading no more of the files than that takes.

    Parameters
    ----------
    reading : Reading
        One date of the buildings.
    tally : BuildingTally
        Names their `height` and `floors`.

    Returns
    -------
    bool
        The answer, which the cache keeps for later runs.
    """

    def survey() -> dict[str, np.ndarray]:
        reading.require()
        batches = reading.features(tally.columns) if tally.columns else ()
        is_found = any(tally.heights_m(features)[1].any() for features in batches)
        return {"has_heights": np.array(is_found)}

    key = reading.index(("survey", tally)).key
    return bool(reading.cache.arrays(key, survey)["has_heights"])


def _positive_or_zero(features: Features, expression: Expression | None) -> np.ndarray:
    return np.fmax(features.evaluate(expression), 0) if expression else np.zeros(len(features))


def _uses_of(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    """Give each row's position in a list of uses, and that list."""
    cells = table.cells(column)
    # Lists and structs can be compared only as text.
    comparable = table.text(column) if isinstance(cells.dtype, pd.ArrowDtype) else cells
    codes, distinct = pd.factorize(comparable, use_na_sentinel=False)
    row_of_code = np.empty(len(distinct), np.int64)
    row_of_code[codes] = np.arange(len(codes))
    texts = table.take(row_of_code).text(column)
    # Several texts may be spelled alike.
    spellings = np.array([_spelled_as_name(text or "") for text in texts], object)
    use_of_code, uses = pd.factorize(spellings)
    return use_of_code.take(codes), uses.tolist()


def _spelled_as_name(use: str) -> str:
    """Spell a use so that a formula can name its layer."""
    name = re.sub(r"\W+", "_", use.casefold()).strip("_")
    return name[:_LONGEST_USE] or "unknown"
