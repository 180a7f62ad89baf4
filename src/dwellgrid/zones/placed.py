"""Counts whose zones have been placed on a grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Grid
from dwellgrid.when import When
from dwellgrid.zones.counts import Base, Counts
from dwellgrid.zones.coverage import Zoning


@dataclass(frozen=True)
class Placed:
    """The zones of one date that have a count. Zone i of `zoning` is row `rows[i]` of `counts`."""

    counts: Counts
    rows: np.ndarray
    zoning: Zoning

    @property
    def when(self) -> When:
        return self.counts.when

    @property
    def ids(self) -> np.ndarray:
        return self.counts.ids[self.rows]

    @property
    def count(self) -> np.ndarray:
        return self.counts.count[self.rows]

    @property
    def groups(self) -> dict[str, np.ndarray]:
        return {name: counts[self.rows] for name, counts in self.counts.groups.items()}

    @property
    def bases(self) -> list[Base]:
        bases = []
        for base in self.counts.bases:
            groups = {name: counts[self.rows] for name, counts in base.groups.items()}
            bases.append(replace(base, count=base.count[self.rows], groups=groups))
        return bases


def place(dated: Sequence[Counts], grid: Grid, censuses: Sequence[Placed] = ()) -> list[Placed]:
    """Place each set of polygons once, however many years share it.

    A total of the whole area takes the nearest of the `censuses` as its one zone.
    """
    zonings: dict[tuple[int, bytes], Zoning] = {}
    placed = []
    for counts in dated:
        rows = np.flatnonzero(~np.isnan(counts.count))
        if counts.geometry is None:
            if not censuses:
                raise RecipeError(
                    "[[totals]] with no `zones` are spread over the zones of a [[census]], and there is none. "
                    "Add one, or leave out the [[totals]]."
                )
            whole = nearest_census(censuses, counts.when.year).zoning
            placed.append(Placed(counts, rows, whole.merged(np.zeros(len(whole), np.int64))))
            continue
        key = id(counts.geometry), rows.tobytes()
        if key not in zonings:
            zonings[key] = Zoning.of(counts.geometry.iloc[rows], grid)
        placed.append(Placed(counts, rows, zonings[key]))
    return placed


def nearest_census(censuses: Sequence[Placed], year: int) -> Placed:
    """The census nearest to a year; the earlier on a tie."""
    return min(censuses, key=lambda census: (abs(census.when.year - year), census.when.year))
