"""The terms of a regression on zone sums. Each adds up over cells, so a zone's coefficients hold for its cells too."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from dwellgrid.models.sample import Cells, Sample
from dwellgrid.regression.design import dependencies

AREA = "area_km2"
_ZONES_A_TERM = 3


@dataclass(frozen=True)
class Terms:
    """An amount as it is, a level times the cell's area, and the area itself.

    The area stands for the intercept, which would be people a zone and so could not be given to a cell.
    """

    names: np.ndarray
    columns: np.ndarray  # In the sample; -1 for the area.
    amount: np.ndarray
    fill: np.ndarray  # An unknown value counts as the mean of the known ones.

    @classmethod
    def of(cls, sample: Sample) -> "Terms":
        columns = [k for k, column in enumerate(sample.columns) if column.learn]
        names, amount = (
            [getattr(sample.columns[k], key) for k in columns] for key in ("name", "amount")
        )
        means = sample.sums.sum(axis=0) / np.maximum(sample.known.sum(axis=0), 1e-300)
        return cls(
            *map(np.array, ([*names, AREA], [*columns, -1], [*amount, False], [*means[columns], 1]))
        )

    def take(self, kept: np.ndarray) -> "Terms":
        return replace(self, **{name: values[kept] for name, values in vars(self).items()})

    def in_cells(self, cells: Cells) -> np.ndarray:
        """(terms, cells)."""
        values = np.ones((len(self.columns), len(cells)))
        for row, column, amount, fill in zip(
            values, self.columns, self.amount, self.fill, strict=True
        ):
            if column >= 0:
                row[:] = np.where(np.isnan(cells.values[column]), fill, cells.values[column])
            if not amount:
                row *= cells.area_km2
        return values

    def in_zones(self, sample: Sample) -> np.ndarray:
        """(zones, terms): the exact sums of known values, with the sample's estimate of what is filled in."""
        sums = np.column_stack([sample.sums, sample.area_km2])[:, self.columns]
        for term, (column, values) in enumerate(
            zip(self.columns, self.in_cells(sample.cells), strict=True)
        ):
            if column >= 0:
                sums[:, term] += sample.totals(values * np.isnan(sample.cells.values[column]))
        return sums


def choose_terms(sample: Sample, screen: bool) -> tuple[Terms, list[str]]:
    """Give the terms that can be fitted, and a sentence for each reason that others were left out.

    Layers that are alike over zones get large coefficients of opposite signs, which cancel in zones but not in cells.
    So `screen` keeps only the terms to which a non-negative fit gives people.
    """
    terms, notes = Terms.of(sample), []
    X = terms.in_zones(sample)
    X = X / np.maximum(np.linalg.norm(X, axis=0), 1e-300)

    def keep(kept: np.ndarray, reason: str) -> None:
        nonlocal terms, X
        if left := [str(name) for name in terms.names[~kept] if name != AREA]:
            notes.append(f"The regression leaves out {', '.join(left)}: {reason}.")
        terms, X = terms.take(kept), X[:, kept]

    if screen:
        reason = (
            "a fit with no negative coefficient has no use for them (`screen = false` keeps them)"
        )
        keep(nnls(X, sample.count, maxiter=100 * X.shape[1])[0] > 0, reason)
    keep(
        ~np.isin(np.arange(X.shape[1]), list(dependencies(X))),
        "their zone sums are zero, or follow from the others'",
    )
    most = max(len(sample) // _ZONES_A_TERM, 1)
    if X.shape[1] > most:
        keep(
            _strongest(X, sample.count, most),
            f"{len(sample)} zones cannot support more than {most} of its terms",
        )
    return terms, notes


def _strongest(X: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Forward selection: each step takes the column that explains most of what is left."""
    chosen = np.zeros(X.shape[1], bool)
    for _ in range(count):
        unit = X / np.maximum(np.linalg.norm(X, axis=0), 1e-12)
        best = np.argmax(np.where(chosen, -1, np.abs(y @ unit)))
        chosen[best], X = True, X - np.outer(unit[:, best], unit[:, best] @ X)
    return chosen
