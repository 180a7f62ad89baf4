"""The size of each building, which its people follow: by default its volume."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.layers.vector.building_tally import STOREY_M, BuildingTally
from dwellgrid.layers.vector.buildings import USUAL_HEIGHT_COLUMNS
from dwellgrid.layers.vector.tally import columns_in
from dwellgrid.read.features import Features
from dwellgrid.read.names import words
from dwellgrid.read.table import find_name
from dwellgrid.zones.faults import several

# The columns that are taken unasked, each with the option that it stands in for. Of several for one
# option, the last that the file has is taken. `area_in_meters` is that of Open Buildings.
_USUAL_COLUMNS = {
    "area_in_meters": "footprint",
    "area_m2": "footprint",
    "footprint": "footprint",
    "footprint_m2": "footprint",
    "height_m": "height",
    "storeys": "floors",
    **USUAL_HEIGHT_COLUMNS,
    "volume": "size",
    "volume_m3": "size",
    "gross_floor_area": "size",
    "floor_area": "size",
    "floor_area_m2": "size",
}
# A column with such a word in its name may hold a size, and is offered if none was found.
_SIZE_WORDS = re.compile(r"area|footprint|volume|height|floor|level|stor(ey|ies)|dwelling|units")
# Two drawings are of one building if they agree to a ten-thousandth of a cell, and to 0.1 m2.
_PLACE_DECIMALS = 4
_AREA_DECIMALS = 1


class Measures(NamedTuple):
    """What is known of some buildings. Each field has a value for each, which is zero if unknown.

    Attributes
    ----------
    amount : numpy.ndarray
        The user's own size, or else the footprint in m2.
    height_m : numpy.ndarray
        The height that is given, or that follows from the floors.
    stated : numpy.ndarray
        The floor area or volume in a column of a usual name.
    """

    amount: np.ndarray
    height_m: np.ndarray
    stated: np.ndarray


@dataclass(frozen=True)
class Sizing:
    """How buildings are measured.

    Attributes
    ----------
    size : Expression or None
        The user's own measure, which takes the place of all the rest.
    tally : BuildingTally
        Gives the footprint and the height, as it does for a recipe's `buildings` layer.
    point_footprint : Expression or None
        The footprint of those that have no outline, if the user named none for all.
    stated_size : Expression or None
        A column of floor area or volume, if the user named no measure at all.
    default_height_m : float or None
        The user's height for buildings with none.
    offered : tuple of str
        The unused columns that may hold sizes.
    """

    size: Expression | None
    tally: BuildingTally
    point_footprint: Expression | None
    stated_size: Expression | None
    default_height_m: float | None
    offered: tuple[str, ...]

    @classmethod
    def of(
        cls,
        columns: list[str],
        *,
        size: str | None,
        footprint: str | None,
        height: str | None,
        floors: str | None,
        default_height: float | None,
    ) -> Self:
        """Settle how to measure a file's buildings.

        Parameters
        ----------
        columns : list of str
            The file's columns.
        size, footprint, height, floors : str or None
            The user's columns or formulas.
        default_height : float or None
            The user's height in metres for buildings with none.

        Returns
        -------
        Sizing
            Those, with columns of the usual names for any that the user left out.
        """
        names_a_measure = bool(footprint or height or floors or default_height is not None)
        if size is not None and names_a_measure:
            raise RecipeError(
                "--size takes the place of --footprint, --height, --floors and --default-height. "
                "Give either it or those."
            )
        is_height = isinstance(default_height, Real) and 0 < default_height < np.inf
        if default_height is not None and not is_height:
            raise RecipeError(f"--default-height is {default_height!r}. Give metres above zero.")
        usual = {
            option: f"`{found}`"
            for name, option in _USUAL_COLUMNS.items()
            if size is None and (found := find_name(name, columns))
        }
        if not (height or floors):
            height = usual.get("height")
            floors = usual.get("floors")
        tally = BuildingTally(
            value=_formula(footprint),
            measure="footprint",
            height=_formula(height),
            floors=_formula(floors),
        )
        point_footprint = None if footprint else _formula(usual.get("footprint"))
        stated_size = None if names_a_measure else _formula(usual.get("size"))
        needed = tally.columns + columns_in(point_footprint, stated_size)
        used = {find_name(name, columns) for name in needed}
        offered = [name for name in columns if name not in used and _SIZE_WORDS.search(words(name))]
        return cls(
            _formula(size), tally, point_footprint, stated_size, default_height, tuple(offered)
        )

    @property
    def columns(self) -> list[str]:
        """The attributes that must be read from the file."""
        return self.tally.columns + columns_in(self.size, self.point_footprint, self.stated_size)

    def measure(self, homes: Features) -> Measures:
        """Measure a batch of buildings.

        Parameters
        ----------
        homes : Features
            The buildings.

        Returns
        -------
        Measures
            What their file says of them.
        """
        unknown = np.zeros(len(homes))
        if self.size is not None:
            return Measures(_known(homes.evaluate(self.size)), unknown, unknown)
        footprint_m2, _ = self.tally.weigh(homes)
        if self.point_footprint is not None and not footprint_m2.all():
            stated_m2 = homes.evaluate(self.point_footprint)
            footprint_m2 = np.where(footprint_m2 > 0, footprint_m2, stated_m2)
        _, height_m = self.tally.heights_m(homes)
        stated = unknown
        if self.stated_size is not None:
            try:
                stated = _known(homes.evaluate(self.stated_size))
            except InputError as error:
                raise InputError(f"{error} If it is no size, give --size or --height.") from error
        return Measures(_known(footprint_m2), _known(height_m), stated)

    def sizes(
        self, measures: Measures, row: np.ndarray, col: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """Give every home its size, and fill in what is unknown.

        Parameters
        ----------
        measures : Measures
            What is known of all the homes.
        row, col : numpy.ndarray
            The place of each, in cells, by which repeats are found.

        Returns
        -------
        sizes : numpy.ndarray
            A size for each. It is zero for those that are to get nobody.
        notes : list of str
            What was filled in or left out.
        """
        if self.size is not None:
            return self._own_sizes(measures.amount, row, col)
        footprint_m2, footprint_notes = self._footprints_m2(measures.amount)
        height_m, height_notes = self._heights_m(measures.height_m)
        sizes = footprint_m2 * height_m
        notes = footprint_notes + height_notes
        if measures.stated.any():
            sizes, notes = self._stated_sizes(measures.stated, sizes)
        elif self.offered and not (measures.amount.any() and measures.height_m.any()):
            notes.append(f"These columns may hold sizes: {listed(map(repr, self.offered))}.")

        repeats = _repeats(row, col, measures.amount, preference=sizes)
        if len(repeats):
            sizes[repeats] = 0
            notes.append(
                f"{several(len(repeats), 'row')} with the place and the footprint of another "
                "building: each is taken for a repeat, and gets nobody."
            )
        return sizes, notes

    def _own_sizes(
        self, sizes: np.ndarray, row: np.ndarray, col: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        if not sizes.any():
            raise InputError(f'--size "{self.size}" is above zero for no building. Change it.')
        notes = []
        if sizeless := int(np.count_nonzero(sizes == 0)):
            notes.append(
                f"Of {several(len(sizes), 'building')}, {sizeless:,} have no --size above zero, "
                "and get nobody."
            )
        if repeats := len(_repeats(row, col, sizes, preference=sizes)):
            notes.append(
                f"{several(repeats, 'row')} with the place and the size of another: each gets its "
                "own people, as flats in one building should. If they are repeats, remove them."
            )
        return sizes, notes

    def _stated_sizes(
        self, stated: np.ndarray, estimates: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """Take the file's own sizes. Where it has none, estimates are brought to their scale."""
        known = stated > 0
        notes = [f"People follow the column {self.stated_size}. --size names another."]
        if not known.all():
            notes.append(
                f"{_share_of(~known)} have nothing in it, and are sized like the others, by any "
                "footprint and height."
            )
        scale = np.median(stated[known] / estimates[known])
        return np.where(known, stated, scale * estimates), notes

    def _footprints_m2(self, given_m2: np.ndarray) -> tuple[np.ndarray, list[str]]:
        known = given_m2 > 0
        if known.all():
            return given_m2, []
        if not known.any():
            note = "The buildings have no footprints, so all count as one size on the ground."
            return np.ones(len(given_m2)), [
                f"{note} Name their m2 with --footprint, or give --size."
            ]
        usual_m2 = np.median(given_m2[known])
        note = (
            f"{_share_of(~known)} have no footprint, and are given the median: {usual_m2:,.0f} m2."
        )
        return np.where(known, given_m2, usual_m2), [note]

    def _heights_m(self, given_m: np.ndarray) -> tuple[np.ndarray, list[str]]:
        known = given_m > 0
        default_m = self.default_height_m or STOREY_M
        heights_m = np.where(known, given_m, default_m)
        if known.all():
            return heights_m, []
        if not known.any():
            note = "The buildings have no heights, so all count as equally tall."
            return heights_m, [f"{note} Give --height, --floors or --size."]
        note = f"{_share_of(~known)} have no height, and are given {default_m:g} m."
        if self.default_height_m is None:
            median_m = np.median(given_m[known])
            note += f" The others' median is {median_m:.3g} m, and --default-height sets another."
        return heights_m, [note]


def _formula(text: str | None) -> Expression | None:
    return None if text is None else Expression(str(text))


def _known(values: np.ndarray) -> np.ndarray:
    """Put zero for all that stands for unknown: NaN, infinity and negative codes."""
    return np.where(np.isfinite(values) & (values > 0), values, 0.0).astype(np.float64)


def _share_of(marked: np.ndarray) -> str:
    number = np.count_nonzero(marked)
    return f"Of {several(len(marked), 'building')}, {number:,} ({100 * marked.mean():.3g}%)"


def _repeats(
    row: np.ndarray, col: np.ndarray, amount: np.ndarray, preference: np.ndarray
) -> np.ndarray:
    """Find the rows with the place and the known amount of another. The most preferred is none."""
    columns = {
        "row": row.round(_PLACE_DECIMALS),
        "col": col.round(_PLACE_DECIMALS),
        "amount": amount.round(_AREA_DECIMALS),
    }
    marks = pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False)
    alike = np.flatnonzero(marks.duplicated(keep=False).to_numpy() & (amount > 0))
    alike = alike[np.argsort(-preference[alike], kind="stable")]
    return alike[marks.iloc[alike].duplicated().to_numpy()]
