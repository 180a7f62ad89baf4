"""How well a simulated city matches the observed one.

Every measure comes from sums, so that tiles can be added.
"""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

# An ROC curve is thinned to this many points and decimals, which is all that a chart can show.
_ROC_POINTS = 101
_ROC_DECIMALS = 4

# A spread below this share of the sum of squares is only the rounding of the sums that it is from.
_LEAST_SPREAD = 1e-12


@dataclass(frozen=True)
class _Sums:
    """Sums over some cells, which add field by field."""

    def __add__(self, other: Self) -> Self:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return type(self)(*(mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class Overlap(_Sums):
    """How far observed and simulated growth lie in the same cells.

    Attributes
    ----------
    shared : float
        The sum over cells of the smaller of the two gains: the hits.
    either : float
        The sum of the larger: the hits, the misses and the false alarms.

    Examples
    --------
    >>> Overlap.of(np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])).figure_of_merit
    0.3333333333333333
    """

    shared: float = 0.0
    either: float = 0.0

    @classmethod
    def of(cls, observed: np.ndarray, simulated: np.ndarray) -> "Overlap":
        """Compare two gains, cell by cell.

        Parameters
        ----------
        observed, simulated : numpy.ndarray
            What each cell gained, as 0/1 or as volume. A loss counts as no gain.

        Returns
        -------
        Overlap
            The sums over those cells.
        """
        observed_gain = np.maximum(observed, 0, dtype=float)
        simulated_gain = np.maximum(simulated, 0, dtype=float)
        shared = np.minimum(observed_gain, simulated_gain).sum()
        either = np.maximum(observed_gain, simulated_gain).sum()
        return cls(float(shared), float(either))

    @property
    def figure_of_merit(self) -> float | None:
        """Hits over hits, misses and false alarms: of cells for 0/1 maps, of volume for volumes."""
        return _ratio(self.shared, self.either)


@dataclass(frozen=True)
class Confusion(_Sums):
    """Cells, counted by whether they are urban in the observed and in the simulated map.

    Attributes
    ----------
    both : int
        Those that are urban in both maps.
    missed : int
        Those that are urban only in the observed map.
    false_alarms : int
        Those that are urban only in the simulated map.
    neither : int
        Those that are open in both.

    Examples
    --------
    >>> confusion = Confusion.of(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]))
    >>> confusion
    Confusion(both=1, missed=1, false_alarms=0, neither=2)
    >>> confusion.measures()["kappa"]
    0.5
    """

    both: int = 0
    missed: int = 0
    false_alarms: int = 0
    neither: int = 0

    @classmethod
    def of(cls, observed: np.ndarray, simulated: np.ndarray) -> "Confusion":
        """Count the cells of two maps.

        Parameters
        ----------
        observed, simulated : numpy.ndarray
            Whether each cell is urban, in one shape.

        Returns
        -------
        Confusion
            The number of cells of each of the four kinds.
        """
        kind = (2 * observed + simulated).ravel()
        neither, false_alarms, missed, both = np.bincount(kind, minlength=2 * 2).tolist()
        return cls(both, missed, false_alarms, neither)

    def measures(self) -> dict[str, float | None]:
        """Give the overall accuracy, Cohen's kappa, and the two disagreements.

        Quantity disagreement comes from too much or too little urban land, and allocation
        disagreement from having it in the wrong place. They are shares of all cells, and add up to
        one less the overall accuracy.
        """
        cells = sum(astuple(self))
        agreeing = self.both + self.neither
        observed = self.both + self.missed
        simulated = self.both + self.false_alarms
        by_chance = observed * simulated + (cells - observed) * (cells - simulated)
        return {
            "overall_accuracy": _ratio(agreeing, cells),
            "kappa": _ratio(cells * agreeing - by_chance, cells**2 - by_chance),
            "quantity_disagreement": _ratio(abs(self.false_alarms - self.missed), cells),
            "allocation_disagreement": _ratio(2 * min(self.false_alarms, self.missed), cells),
        }


@dataclass(frozen=True)
class Errors(_Sums):
    """Sums of observed values and of the errors in them.

    Attributes
    ----------
    count : int
        The number of values.
    total, squares : float
        The sum of the observed values, and that of their squares.
    absolute_errors, squared_errors : float
        The sum of the errors' sizes, and that of their squares.

    Examples
    --------
    >>> Errors.of(np.array([2.0, 6.0]), np.array([3.0, 5.0])).measures("m")
    {'r2': 0.75, 'rmse_m': 1.0, 'mae_m': 1.0}
    """

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    absolute_errors: float = 0.0
    squared_errors: float = 0.0

    @classmethod
    def of(cls, observed: np.ndarray, predicted: np.ndarray) -> "Errors":
        """Compare predictions with what was observed.

        Parameters
        ----------
        observed, predicted : numpy.ndarray
            Known values, in one shape and one unit.

        Returns
        -------
        Errors
            The sums over those values.
        """
        observed = np.asarray(observed, float)
        error = predicted - observed
        return cls(
            count=observed.size,
            total=float(observed.sum()),
            squares=float((observed**2).sum()),
            absolute_errors=float(abs(error).sum()),
            squared_errors=float((error**2).sum()),
        )

    def measures(self, unit: str) -> dict[str, float | None] | None:
        """Compute R2, and the root mean square and mean absolute errors.

        Parameters
        ----------
        unit : str
            The values' unit, which ends the names of the two errors.

        Returns
        -------
        dict or None
            The measures by name; None if there are no values. R2 is None where the observed values
            do not vary.
        """
        if not self.count:
            return None
        spread = self.squares - self.total**2 / self.count
        varies = spread > _LEAST_SPREAD * self.squares
        return {
            "r2": 1 - self.squared_errors / spread if varies else None,
            f"rmse_{unit}": (self.squared_errors / self.count) ** 0.5,
            f"mae_{unit}": self.absolute_errors / self.count,
        }


def roc(scores: np.ndarray, events: np.ndarray, others: np.ndarray | None = None) -> dict[str, Any]:
    """Measure how well scores rank the cells where an event happened above the others.

    The ROC curve gives the share of the events that pass a threshold, against the share of the
    others that do. The area under it is 1 for a perfect ranking, and 0.5 for a random one.

    Parameters
    ----------
    scores : numpy.ndarray
        Higher where the event is thought likelier. Only their order matters.
    events : numpy.ndarray
        Whether the event happened in each score's cell. With `others`, each score stands for many
        cells, and this is the number of them in which it happened.
    others : numpy.ndarray, optional
        The number of each score's cells in which it did not.

    Returns
    -------
    dict
        The area as ``auc``, and as ``roc`` the curve's ``false_positive`` and ``true_positive``
        rates, thinned for drawing. Both are None unless both outcomes occur.

    Examples
    --------
    >>> roc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))["auc"]
    0.875
    """
    has_others = not events.all() if others is None else others.any()
    if not (events.any() and has_others):
        return {"auc": None, "roc": None}

    from sklearn.metrics import auc, roc_curve

    if not np.isfinite(scores).all():
        # scikit-learn refuses these, so they are replaced by their ranks, with NaN the lowest.
        scores = -np.unique(-scores, return_inverse=True)[1]
    if others is None:
        happened = events
        cells = None
    else:
        happened = np.repeat([True, False], len(scores))
        cells = np.concatenate([events, others])
        scores = np.tile(scores, 2)
    false_positive, true_positive, _ = roc_curve(
        happened, scores, sample_weight=cells, drop_intermediate=False
    )
    return {
        "auc": float(auc(false_positive, true_positive)),
        "roc": _thinned(false_positive, true_positive),
    }


def _thinned(false_positive: np.ndarray, true_positive: np.ndarray) -> dict[str, list[float]]:
    """Keep points at even steps along the curve, on which the two rates' sum runs from 0 to 2."""
    along = true_positive + false_positive
    steps = np.searchsorted(along, np.linspace(0, 2, _ROC_POINTS))
    drawn = np.unique(steps.clip(max=len(along) - 1))
    return {
        "false_positive": false_positive[drawn].round(_ROC_DECIMALS).tolist(),
        "true_positive": true_positive[drawn].round(_ROC_DECIMALS).tolist(),
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
