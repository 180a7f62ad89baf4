"""Symmetric trees of depth three. Each level asks all cells one question, so they are evaluated with no branches."""

from dataclasses import dataclass

import numpy as np
from numba import njit

_BLOCK = 1024


@dataclass(frozen=True)
class SymmetricTrees:
    """A sum of trees. Level `d` asks whether `values[column] > threshold`, and its answer is bit `d` of the leaf."""

    column: np.ndarray  # (trees, 3) int64
    threshold: np.ndarray  # (trees, 3) float32
    leaf: np.ndarray  # (trees, 8) float32

    def __len__(self) -> int:
        return len(self.leaf)

    def __getitem__(self, index: slice | np.ndarray) -> "SymmetricTrees":
        return SymmetricTrees(self.column[index], self.threshold[index], self.leaf[index])

    def scaled(self, factor: np.ndarray) -> "SymmetricTrees":
        """Multiply each tree by its own factor."""
        return SymmetricTrees(
            self.column, self.threshold, (self.leaf * factor[:, None]).astype(np.float32)
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Add up the trees for each cell of a (columns, cells) table."""
        values = np.ascontiguousarray(values, np.float32)
        # On a map most cells answer every question as the cell before them does, and need no evaluation of their own.
        differs = np.zeros(values.shape[1], bool)
        differs[:1] = True
        for column in np.unique(self.column):
            _mark_changes(values[column], np.unique(self.threshold[self.column == column]), differs)
        first = np.flatnonzero(differs)
        sums = _add_trees(values.take(first, axis=1), self.column, self.threshold, self.leaf)
        return np.repeat(sums, np.diff(first, append=len(differs)))


@njit(cache=True, nogil=True)
def _mark_changes(values: np.ndarray, thresholds: np.ndarray, differs: np.ndarray) -> None:
    for start in range(1, len(values), _BLOCK):
        now, before, marks = (
            values[start : start + _BLOCK],
            values[start - 1 :],
            differs[start : start + _BLOCK],
        )
        for threshold in thresholds:
            for i in range(len(now)):
                marks[i] |= (now[i] > threshold) ^ (before[i] > threshold)


@njit(cache=True, nogil=True)
def _add_trees(
    values: np.ndarray, column: np.ndarray, threshold: np.ndarray, leaf: np.ndarray
) -> np.ndarray:
    total = np.zeros(values.shape[1], np.float32)
    for start in range(0, len(total), _BLOCK):
        sums = total[start : start + _BLOCK]
        for t in range(len(leaf)):
            xs, ys, zs = (
                values[column[t, 0]][start:],
                values[column[t, 1]][start:],
                values[column[t, 2]][start:],
            )
            x0, y0, z0 = threshold[t, 0], threshold[t, 1], threshold[t, 2]
            a, b, c, d = leaf[t, 0], leaf[t, 1], leaf[t, 2], leaf[t, 3]
            e, f, g, h = leaf[t, 4], leaf[t, 5], leaf[t, 6], leaf[t, 7]
            for i in range(
                len(sums)
            ):  # Choices among scalars compile to vector blends; `leaf[t, index]` would not.
                x, y, z = xs[i] > x0, ys[i] > y0, zs[i] > z0
                ab, cd, ef, gh = b if x else a, d if x else c, f if x else e, h if x else g
                low, high = cd if y else ab, gh if y else ef
                sums[i] += high if z else low
    return total
