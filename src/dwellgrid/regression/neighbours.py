"""Who is near whom. Every local statistic is a sum under kernel weights, and `Neighbours.sums` gives them all."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from dwellgrid.regression.kernels import EARTH_RADIUS_KM, KERNELS, LEAF, weigh, weighted_sums

T = TypeVar("T")
_PAST = 1.0000001  # An adaptive kernel ends just past its last neighbour, as in mgwr and GWR4.


@dataclass(frozen=True)
class Places:
    """Points sorted into leaves of close ones."""

    points: np.ndarray
    boxes: np.ndarray
    order: np.ndarray  # points[i] is row order[i] of the caller's.
    rank: np.ndarray  # The caller's row i is points[rank[i]].

    @classmethod
    def of(cls, coords: np.ndarray, spherical: bool) -> "Places":
        points = _on_globe(coords) if spherical else coords
        order = _leaf_order(points, np.arange(len(points)))
        points, starts = points[order], np.arange(0, len(points), LEAF)
        boxes = np.stack(
            [np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)], axis=1
        )
        return cls(points, boxes, order, np.argsort(order))


def _on_globe(coords: np.ndarray) -> np.ndarray:
    lon, lat = np.radians(coords).T
    return EARTH_RADIUS_KM * np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )


def _leaf_order(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Halve the rows along their longest side, at a whole number of leaves, until each part is one leaf."""
    if len(rows) <= LEAF:
        return rows
    part = points[rows]
    rows = rows[np.argsort(part[:, np.ptp(part, axis=0).argmax()], kind="stable")]
    half = (len(rows) + LEAF) // (2 * LEAF) * LEAF
    return np.concatenate([_leaf_order(points, rows[:half]), _leaf_order(points, rows[half:])])


@dataclass(frozen=True)
class Neighbours:
    """The kernel weights of observed points (sources) at the places where a regression is centred (targets).

    A bandwidth is a distance if `fixed`, and otherwise a number of nearest sources.
    """

    sources: Places
    targets: Places
    kernel: str
    fixed: bool
    spherical: bool
    workers: int
    _ranked: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def at(self, coords: np.ndarray) -> "Neighbours":
        """The same sources, seen from other places."""
        return replace(self, targets=Places.of(coords, self.spherical))

    def sums(self, values: np.ndarray, *bandwidths: float) -> np.ndarray:
        """Sum the columns of `values` around each target, under the product of the bandwidths' weights."""
        sources, targets = self.sources, self.targets
        radii = np.array([self._radii(bandwidth) for bandwidth in sorted(bandwidths)])
        values, kernel = np.take(values, sources.order, axis=0), KERNELS.index(self.kernel)
        leaves = len(targets.boxes)
        step = max(-(-leaves // self.workers), 16)

        def part(leaf: int) -> np.ndarray:
            rows = slice(leaf * LEAF, (leaf + step) * LEAF)
            ends = (
                targets.points[rows],
                targets.boxes[leaf : leaf + step],
                sources.points,
                sources.boxes,
            )
            return weighted_sums(*ends, radii[:, rows].copy(), kernel, self.spherical, values)

        return np.take(np.concatenate(self.map(part, range(0, leaves, step))), targets.rank, axis=0)

    def matrix(self, bandwidth: float) -> np.ndarray:
        """All the weights, as targets by sources."""
        rank, sources = self.targets.rank, self.sources.points[self.sources.rank].T.copy()
        radii, kernel = self._radii(bandwidth)[rank], KERNELS.index(self.kernel)
        return weigh(self.targets.points[rank], sources, radii, kernel, self.spherical)

    def map(self, function: Callable[[int], T], items: range) -> list[T]:
        """Apply a function that releases the GIL on the workers' threads."""
        if self.workers == 1 or len(items) == 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(self.workers) as pool:
            return list(pool.map(function, items))

    def distance_to(self, count: int) -> np.ndarray:
        """The distance from each target, in leaf order, to its count-th nearest source."""
        self.prepare([count])
        return self._ranked[count]

    def prepare(self, counts: Iterable[float]) -> None:
        """Find the distances to many counts of neighbours at once: one sort gives them all."""
        missing = np.array(sorted({int(count) for count in counts} - self._ranked.keys()))
        if not len(missing):
            return
        sources, targets = self.sources.points, self.targets.points
        table = np.empty((len(missing), len(targets)))
        tree = KDTree(sources) if missing[-1] < len(sources) / 40 else None

        def fill(start: int) -> None:
            rows = slice(start, start + LEAF)
            if tree:
                found = tree.query(targets[rows], missing.tolist())[0]
            else:
                squares = cdist(targets[rows], sources, "sqeuclidean")
                squares.sort() if len(missing) > 1 else squares.partition(missing[0] - 1)
                found = np.sqrt(np.take(squares, missing - 1, axis=1))
            if self.spherical:
                found = (
                    2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(found / (2 * EARTH_RADIUS_KM), 1))
                )
            table[:, rows] = found.T

        self.map(fill, range(0, len(targets), LEAF))
        self._ranked.update(zip(missing.tolist(), table, strict=True))

    def forget(self, keep: Iterable[float]) -> None:
        """Free the distances that a search needed."""
        kept = {
            int(count): self._ranked[int(count)].copy() for count in keep if count in self._ranked
        }
        self._ranked.clear()
        self._ranked.update(kept)

    @cached_property
    def _least_radius(self) -> float:
        # Where all of a point's neighbours share its place, the radius is 0. Its limit weighs those alone, equally.
        return 1e-12 * float(np.ptp(self.sources.points, axis=0).max())

    def _radii(self, bandwidth: float) -> np.ndarray:
        radii = (
            np.full(len(self.targets.points), bandwidth)
            if self.fixed
            else self.distance_to(int(bandwidth)) * _PAST
        )
        return np.maximum(radii, self._least_radius)
