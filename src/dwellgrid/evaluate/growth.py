"""How well a simulated city matches the observed one. Every measure comes from sums, so that tiles can be added."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

ROC_POINTS = 101


@dataclass(frozen=True)
class _Sums:
    """Sums over some cells, which add field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True))
        )


@dataclass(frozen=True)
class Overlap(_Sums):
    """The sums of the smaller and of the larger of observed and simulated growth, cell by cell."""

    shared: float = 0.0
    either: float = 0.0

    @classmethod
    def of(cls, observed: np.ndarray, simulated: np.ndarray) -> "Overlap":
        """Compare two gains. A loss counts as no gain."""
        real, made = (np.maximum(gain, 0, dtype=float) for gain in (observed, simulated))
        return cls(float(np.minimum(real, made).sum()), float(np.maximum(real, made).sum()))

    @property
    def figure_of_merit(self) -> float | None:
        """Hits over hits, misses and false alarms: of cells for 0/1 maps, of volume for volumes.

        >>> Overlap.of(np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])).figure_of_merit
        0.3333333333333333
        """
        return _ratio(self.shared, self.either)


@dataclass(frozen=True)
class Confusion(_Sums):
    """Cells by whether they are urban in the observed and in the simulated map."""

    both: int = 0
    missed: int = 0
    false: int = 0
    neither: int = 0

    @classmethod
    def of(cls, observed: np.ndarray, simulated: np.ndarray) -> "Confusion":
        neither, false, missed, both = np.bincount(
            (2 * observed + simulated).ravel(), minlength=4
        ).tolist()
        return cls(both, missed, false, neither)

    def measures(self) -> dict[str, float | None]:
        """The disagreements are shares of all cells, and add up to one less the overall accuracy."""
        cells, observed, simulated = (
            sum(astuple(self)),
            self.both + self.missed,
            self.both + self.false,
        )
        by_chance = observed * simulated + (cells - observed) * (cells - simulated)
        return {
            "overall_accuracy": _ratio(self.both + self.neither, cells),
            "kappa": _ratio(cells * (self.both + self.neither) - by_chance, cells**2 - by_chance),
            "quantity_disagreement": _ratio(abs(self.false - self.missed), cells),
            "allocation_disagreement": _ratio(2 * min(self.false, self.missed), cells),
        }


@dataclass(frozen=True)
class Errors(_Sums):
    """Sums of observed values and of the errors in them."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    absolute_errors: float = 0.0
    squared_errors: float = 0.0

    @classmethod
    def of(cls, observed: np.ndarray, predicted: np.ndarray) -> "Errors":
        real = np.asarray(observed, float)
        error = predicted - real
        return cls(
            real.size, *(float(values.sum()) for values in (real, real**2, abs(error), error**2))
        )

    def measures(self, unit: str) -> dict[str, float | None] | None:
        """R2, and RMSE and MAE named with their unit. R2 is None where the observed values do not vary."""
        if not self.count:
            return None
        spread = self.squares - self.total**2 / self.count
        return {
            "r2": 1 - self.squared_errors / spread if spread > 1e-12 * self.squares else None,
            f"rmse_{unit}": (self.squared_errors / self.count) ** 0.5,
            f"mae_{unit}": self.absolute_errors / self.count,
        }


def roc(scores: np.ndarray, events: np.ndarray, others: np.ndarray | None = None) -> dict[str, Any]:
    """The area under the ROC curve, and the curve thinned for drawing; None for both without both outcomes.

    Each score stands for a number of `events` and of `others`; by default for one cell, which is one or the other.

    >>> roc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))["auc"]
    0.875
    """
    others = 1 - events if others is None else others
    if not (events.any() and others.any()):
        return {"auc": None, "roc": None}
    step = np.unique(-scores, return_inverse=True)[1] + 1
    true, false = (np.bincount(step, counts).cumsum() / counts.sum() for counts in (events, others))
    drawn = np.unique(
        np.searchsorted(true + false, np.linspace(0, 2, ROC_POINTS)).clip(max=len(true) - 1)
    )
    curve = {
        "false_positive": false[drawn].round(4).tolist(),
        "true_positive": true[drawn].round(4).tolist(),
    }
    return {"auc": float(np.trapezoid(true, false)), "roc": curve}


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
