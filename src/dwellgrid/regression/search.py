"""Choosing a bandwidth: the criteria, and searches for their least value."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from dwellgrid.regression.neighbours import Neighbours

Score = Callable[[float], float]
CRITERIA = ("aicc", "cv")
_EXHAUSTIVE = 400  # Up to so many points, every count of neighbours is tried.
_FINE, _COARSE = (
    1.02,
    1.5,
)  # The ratios between rungs, and between those rungs that are always tried.


def aicc(rss: np.ndarray | float, parameters: np.ndarray | float, points: int) -> np.ndarray:
    """n log(2 pi RSS / n) + n (n + k) / (n - k - 2), and infinity where the k parameters leave no freedom."""
    freedom = points - parameters - 2
    misfit = points * np.log(2 * np.pi * np.maximum(rss / points, np.finfo(float).tiny))
    return np.where(
        freedom > 0, misfit + points * (points + parameters) / np.maximum(freedom, 1e-12), np.inf
    )


def judge(
    criterion: str, residuals: np.ndarray, leverage: np.ndarray, spent: np.ndarray | float = 0
) -> np.ndarray:
    """Score fits, a column each, from their residuals and the diagonals of their hat matrices. Less is better.

    Parameters `spent` on other parts of the model add to those of AICc, and inflate the errors as in generalised CV.
    """
    if criterion == "aicc":
        return aicc((residuals**2).sum(axis=0), leverage.sum(axis=0) + spent, len(residuals))
    free = 1 - leverage
    errors = ((residuals / np.maximum(free, 1e-9)) ** 2).mean(axis=0)
    left = 1 - spent / np.maximum(free.sum(axis=0), 1e-9)
    return np.where(
        np.minimum(free.min(axis=0), left) > 1e-9, errors / np.maximum(left, 1e-9) ** 2, np.inf
    )


@dataclass(frozen=True)
class Ladder:
    """Candidate bandwidths, widest first, so that of equally good ones the smoothest wins."""

    rungs: list[float]
    coarse: list[float]

    @classmethod
    def of(cls, neighbours: Neighbours, fewest: int) -> "Ladder":
        """Span from about `fewest` neighbours to all of them."""
        points = len(neighbours.sources.points)
        low, high = float(fewest), float(points)
        if neighbours.fixed:
            neighbours.prepare([2, points])
            gaps, high = neighbours.distance_to(2), 2 * neighbours.distance_to(points).max()
            low = np.median(gaps[gaps > 0]) / 2 if gaps.any() else high / points
        elif points <= _EXHAUSTIVE:
            every = np.arange(high, low - 1, -1).tolist()
            neighbours.prepare(every)
            return cls(every, every)
        rungs = np.geomspace(high, low, math.ceil(math.log(high / low, _FINE)) + 1)
        if not neighbours.fixed:
            rungs = rungs.round()
            neighbours.prepare(rungs)
        coarse = rungs[:: round(math.log(_COARSE, _FINE))]
        return cls(list(dict.fromkeys(rungs.tolist())), list(dict.fromkeys(coarse.tolist())))

    def first_dip(self, score: Score) -> float:
        """A rough best: widen through the coarse rungs until three times the best so far, sparing the costly widest."""
        best = self.coarse[-1]
        for rung in reversed(self.coarse):
            if score(rung) <= score(best):
                best = rung
            elif rung > 3 * best:
                break
        return best

    def descend(self, score: Score, start: float, stride: int = 9) -> float:
        """Walk downhill from a rung, shortening the stride whenever neither side is lower."""
        score, here = cache(score), self.rungs.index(start)
        while stride:
            steps = (max(here - stride, 0), min(here + stride, len(self.rungs) - 1))
            lower = next(
                (step for step in steps if score(self.rungs[step]) < score(self.rungs[here])), None
            )
            here, stride = (here, stride // 3) if lower is None else (lower, stride)
        return self.rungs[here]


def golden_section(score: Score, low: float, high: float, whole: bool) -> float:
    """Narrow a bracket by the golden ratio, and return the best bandwidth met on the way."""
    share, met = 0.38197, {}
    left, right = low + share * (high - low), high - share * (high - low)
    for _ in range(60):
        if whole:
            left, right = round(left), round(right)
        met.update({right: score(right), left: score(left)})
        if abs(right - left) <= 1e-6 * right:
            break
        if met[left] <= met[right] and math.isfinite(met[left]):
            high, right = right, left
            left = low + share * (high - low)
        else:
            low, left = left, right
            right = high - share * (high - low)
    return min(met, key=met.__getitem__)


def usual_search(score: Score, neighbours: Neighbours, terms: int) -> float:
    """The golden section of mgwr and GWR4, over their bracket."""
    points = len(neighbours.sources.points)
    if neighbours.fixed:
        low, high = neighbours.distance_to(2).min() / 2, 2 * neighbours.distance_to(points).max()
        return golden_section(score, low, high, whole=False)
    if (
        points <= 4000
    ):  # The table of all distances, 128 MB at most, is cheaper than a sort for each trial.
        neighbours.prepare(range(2, points + 1))
    return golden_section(score, min(40 + 2 * terms, points), points, whole=True)


def best_bandwidth(score: Score, neighbours: Neighbours, terms: int) -> float:
    """Search as usual, so as never to do worse, and then wherever that search did not look.

    A golden section finds one local minimum, and the usual bracket leaves out the narrow bandwidths and the widest.
    """
    tried: dict[float, float] = {}

    def trial(bandwidth: float) -> float:
        if bandwidth not in tried:
            tried[bandwidth] = score(bandwidth)
        return tried[bandwidth]

    usual, ladder = usual_search(trial, neighbours, terms), Ladder.of(neighbours, terms + 2)
    widest, narrowest = ladder.rungs[0], ladder.rungs[-1]
    trial(widest)
    for rung in ladder.coarse:
        if ladder.coarse is ladder.rungs or all(
            abs(math.log(rung / other, _COARSE)) > 0.5 for other in tried
        ):
            trial(rung)
    best = min(tried, key=tried.__getitem__)
    if best != usual:
        golden_section(
            trial, max(best / _COARSE, narrowest), min(best * _COARSE, widest), not neighbours.fixed
        )
    return min(tried, key=lambda bandwidth: (tried[bandwidth], -bandwidth))
