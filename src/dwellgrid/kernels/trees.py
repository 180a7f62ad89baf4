"""Add up many decision trees over many cells.

Walking every tree for every cell repeats itself, as similar cells take the same turns. Here a whole box of cells walks
each tree until the tree's question divides the box. The box is then halved, and each half walks on from there, leaving
behind the trees that have reached a leaf. The last 64 cells walk as the bits of one mask.

Leaves are added as integers, so a cell's sum does not depend on its company.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

_NODE = np.dtype([("column", "i4"), ("threshold", "f4"), ("left", "i4"), ("right", "i4")])
_LANES = 64
_DEEPEST = 64  # The smaller half goes first, so no more boxes than this ever wait.


class Tree(NamedTuple):
    """Node 0 is the root. A cell goes left if `values[column] <= threshold`; a leaf has a negative `left`."""

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Trees:
    nodes: np.ndarray
    roots: np.ndarray
    steps: np.ndarray  # Each leaf's value, in units of `step`.
    step: float

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> "Trees":
        trees = list(trees)
        sizes = np.array([len(tree.left) for tree in trees])
        column, threshold, left, right, value = (
            np.concatenate(each) for each in zip(*trees, strict=True)
        )
        roots, leaf, nodes = sizes.cumsum() - sizes, left < 0, np.zeros(len(left), _NODE)
        nodes["column"] = np.where(leaf, -1, column)
        nodes["left"], nodes["right"] = left + roots.repeat(sizes), right + roots.repeat(sizes)
        rounded = threshold.astype(
            np.float32
        )  # Rounding up would send a value just above the threshold left.
        nodes["threshold"] = np.where(
            rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded
        )
        step = (float(np.abs(value[leaf]).max()) or 1.0) * len(trees) / 2**60
        return cls(
            nodes,
            roots.astype(np.int32),
            np.where(leaf, value / step, 0).round().astype(np.int64),
            step,
        )

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """The sum of the trees for each row of a (cells, columns) table that has no unknown values."""
        return (
            _add_trees(np.array(table, np.float32, order="C"), self.nodes, self.roots, self.steps)
            * self.step
        )


@njit(cache=True, nogil=True)
def _add_trees(
    table: np.ndarray, nodes: np.ndarray, roots: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    sums, cell = np.zeros(len(table), np.int64), np.arange(len(table))
    # Each waiting box has its rows, its unfinished trees' nodes, and the sum of its finished trees.
    boxes, waiting = np.zeros((_DEEPEST, 4), np.int64), np.zeros((_DEEPEST, len(roots)), np.int32)
    boxes[0, 1], boxes[0, 2], top = len(table), len(roots), 0 if len(table) else -1
    for t in range(len(roots)):
        waiting[0, t] = roots[t]
    low, high = np.zeros(table.shape[1], np.float32), np.zeros(table.shape[1], np.float32)
    while top >= 0:
        first, last = boxes[top, 0], boxes[top, 1]
        _bound(table[first:last], low, high)
        unfinished, finished = _advance(nodes, steps, waiting[top, : boxes[top, 2]], low, high)
        total = boxes[top, 3] + finished
        if last - first <= _LANES or unfinished == 0:
            rest = _walk_together(
                table[first:last][:_LANES], nodes, steps, waiting[top, :unfinished], low, high
            )
            for row in range(first, last):
                sums[cell[row]] = total + (rest[row - first] if unfinished else 0)
            top -= 1
            continue
        question = nodes[_typical(nodes, waiting[top, :unfinished], len(low))]
        middle = first + _partition(
            table[first:last], cell[first:last], question.column, question.threshold
        )
        halves = (
            (first, middle, middle, last)
            if middle - first > last - middle
            else (middle, last, first, middle)
        )
        boxes[top, 0], boxes[top, 1], boxes[top + 1, 0], boxes[top + 1, 1] = halves
        boxes[top, 2] = boxes[top + 1, 2] = unfinished
        boxes[top, 3] = boxes[top + 1, 3] = total
        for t in range(unfinished):
            waiting[top + 1, t] = waiting[top, t]
        top += 1
    return sums


@njit(cache=True, nogil=True)
def _walk_together(
    table: np.ndarray,
    nodes: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Add up the trees for a few cells, each a bit of a mask. The loops over them compile to vector instructions."""
    values, sums, everyone = (
        np.zeros((table.shape[1], _LANES), np.float32),
        np.zeros(_LANES, np.int64),
        0,
    )
    for i in range(len(table)):
        everyone |= 1 << i
        for k in range(table.shape[1]):
            values[k, i] = table[i, k]
    later = np.zeros((_LANES, 2), np.int64)
    for start in starts:
        later[0, 0], later[0, 1], top = start, everyone, 1
        while top:
            top -= 1
            at, mask = later[top, 0], later[top, 1]
            while nodes[at].column >= 0:
                column, threshold, right = nodes[at].column, nodes[at].threshold, 0
                if low[column] > threshold:
                    right = mask
                elif high[column] > threshold:
                    for i in range(_LANES):
                        right |= int(values[np.uint32(column), i] > threshold) << i
                    right &= mask
                if right != 0 and right != mask:
                    later[top, 0], later[top, 1], top, mask = (
                        nodes[at].right,
                        right,
                        top + 1,
                        mask ^ right,
                    )
                at = nodes[at].right if right == mask else nodes[at].left
            step = steps[at]
            for i in range(_LANES):
                sums[i] += step if mask >> i & 1 else 0
    return sums


@njit(cache=True, nogil=True)
def _bound(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for k in range(table.shape[1]):
        least = most = table[0, k]
        for row in range(len(table)):
            least, most = min(least, table[row, k]), max(most, table[row, k])
        low[k], high[k] = least, most


@njit(cache=True, nogil=True)
def _advance(
    nodes: np.ndarray, steps: np.ndarray, waiting: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[int, int]:
    """Walk each tree as far as the whole box goes.

    Give how many stop short, which now lead `waiting`, and the sum of the rest: only leaves have steps.
    """
    unfinished = total = 0
    for at in waiting:
        while nodes[at].column >= 0:
            if high[nodes[at].column] <= nodes[at].threshold:
                at = nodes[at].left
            elif low[nodes[at].column] > nodes[at].threshold:
                at = nodes[at].right
            else:
                waiting[unfinished] = at
                unfinished += 1
                break
        total += steps[at]
    return unfinished, total


@njit(cache=True, nogil=True)
def _typical(nodes: np.ndarray, waiting: np.ndarray, columns: int) -> int:
    """The node that asks about the commonest column, at the threshold nearest the mean of those asked of it."""
    votes, sums, column = np.zeros(columns), np.zeros(columns), 0
    for at in waiting[:32]:
        votes[nodes[at].column] += 1
        sums[nodes[at].column] += nodes[at].threshold
        column = nodes[at].column if votes[nodes[at].column] > votes[column] else column
    best, nearest = waiting[0], np.inf
    for at in waiting[:32]:
        gap = abs(nodes[at].threshold - sums[column] / votes[column])
        if nodes[at].column == column and gap < nearest:
            best, nearest = at, gap
    return best


@njit(cache=True, nogil=True)
def _partition(table: np.ndarray, cell: np.ndarray, column: int, threshold: float) -> int:
    """Move the rows that go left to the front, and count them."""
    left, right = 0, len(table) - 1
    while left <= right:
        if table[left, column] <= threshold:
            left += 1
        elif table[right, column] > threshold:
            right -= 1
        else:
            cell[left], cell[right] = cell[right], cell[left]
            for k in range(table.shape[1]):
                table[left, k], table[right, k] = table[right, k], table[left, k]
            left, right = left + 1, right - 1
    return left
