"""Add up many decision trees over many cells.

Walking every tree for every cell repeats itself, as similar cells take the same turns. So the
cells are sorted until like ones lie together, and each *batch* of them walks a tree at once, as the
bits of a *mask*. Most questions send a whole batch one way, and the others divide its mask.

Leaves are added as integers, so a cell's sum does not depend on its company.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dwellgrid.compiling import kernel, kernel_part
from dwellgrid.kernels.questions import Questions

NODE = np.dtype([("column", "i4"), ("threshold", "f4"), ("left", "i4"), ("right", "i4")])
# For walking, a node holds the number of its question in place of the threshold.
_NUMBERED_NODE = np.dtype([("column", "i4"), ("question", "i4"), ("left", "i4"), ("right", "i4")])

# A mask is a row of int64 words, with a bit for each cell.
_WORD_CELLS = 64
# Larger batches share more of their walk, but their masks take longer to divide. It is empirical.
_BATCH_WORDS = 32
_BATCH_CELLS = _BATCH_WORDS * _WORD_CELLS
# The largest possible sum is this many steps, which leaves room to spare in an int64.
_MOST_STEPS = 2**60


class Tree(NamedTuple):
    """A decision tree, as arrays with an element for each node. Node 0 is the root.

    Attributes
    ----------
    column, threshold : numpy.ndarray
        The node's question: a cell goes left if ``values[column] <= threshold``.
    left, right : numpy.ndarray
        The node's children. A leaf has a negative `left`.
    value : numpy.ndarray
        What the node adds to the sum, if it is a leaf.
    """

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Trees:
    """Many trees packed into one array of nodes. Call them to add them up.

    Attributes
    ----------
    nodes : numpy.ndarray
        Records of (column, threshold, left, right). A leaf has a negative column.
    roots : numpy.ndarray
        The first node of each tree.
    steps : numpy.ndarray
        Each leaf's value, in whole units of `step`. Other nodes have 0.
    step : float
        The unit in which leaves are added.
    """

    nodes: np.ndarray
    roots: np.ndarray
    steps: np.ndarray
    step: float

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> "Trees":
        """Pack trees together.

        Parameters
        ----------
        trees : iterable of Tree
            One tree or more.

        Returns
        -------
        Trees
            Their sum, ready to be evaluated.
        """
        trees = list(trees)
        sizes = np.array([len(tree.left) for tree in trees])
        roots = sizes.cumsum() - sizes
        joined = Tree(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
        is_leaf = joined.left < 0
        own_root = roots.repeat(sizes)

        nodes = np.zeros(len(is_leaf), NODE)
        nodes["column"] = np.where(is_leaf, -1, joined.column)
        nodes["threshold"] = _rounded_down(joined.threshold)
        nodes["left"] = joined.left + own_root
        nodes["right"] = joined.right + own_root

        largest_leaf = float(np.abs(joined.value[is_leaf]).max()) or 1.0
        step = largest_leaf * len(trees) / _MOST_STEPS
        steps = np.where(is_leaf, joined.value / step, 0).round().astype(np.int64)
        return cls(nodes, roots.astype(np.int32), steps, step)

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """Add up the trees for each cell.

        Parameters
        ----------
        table : numpy.ndarray
            The covariates, as (cells, columns), with no unknown values.

        Returns
        -------
        numpy.ndarray
            The sum for each cell.
        """
        questions, nodes = self._numbered
        ranks = questions.ranks(table)
        order = questions.like_together(ranks)
        batch = _Batch.empty(len(ranks), len(questions))
        in_order = np.zeros(len(table) + _WORD_CELLS, np.int64)  # The last word may reach past.
        _add_trees(ranks.take(order, axis=1), nodes, self.roots, self.steps, batch, in_order)
        sums = np.empty(len(table))
        sums[order] = in_order[: len(table)] * self.step
        return sums

    @cached_property
    def _numbered(self) -> tuple[Questions, np.ndarray]:
        """The questions that the trees ask, and the nodes with their questions' numbers."""
        nodes = self.nodes
        is_fork = nodes["column"] >= 0

        # A node weighs half as much as its parent, since about half as many cells come to it.
        weights = np.zeros(len(nodes))
        level = self.roots
        weight = 1.0
        while len(level):
            weights[level] = weight
            forks = nodes[level[is_fork[level]]]
            level = np.union1d(forks["left"], forks["right"])
            weight /= 2

        forks = nodes[is_fork]
        questions, numbers = Questions.of(forks["column"], forks["threshold"], weights[is_fork])
        numbered = nodes.copy().view(_NUMBERED_NODE)
        numbered["question"][is_fork] = numbers
        return questions, numbered


def _rounded_down(threshold: np.ndarray) -> np.ndarray:
    """Round to float32. Rounding up would send a value just above the threshold left."""
    rounded = threshold.astype(np.float32)
    next_below = np.nextafter(rounded, np.float32(-np.inf))
    return np.where(rounded > threshold, next_below, rounded)


class _Batch(NamedTuple):
    """The room in which one batch after another walks the trees.

    Attributes
    ----------
    low, high : numpy.ndarray
        Each column's least and greatest rank. Only the questions between them divide the batch.
    answers : numpy.ndarray
        Masks of the cells that go right. Questions with no cell between them share one.
    answer_of : numpy.ndarray
        The row of `answers` for each question that divides the batch.
    masks, waiting : numpy.ndarray
        A stack of the batch's parts: the cells of each, and the node at which they stand.
    used_words : numpy.ndarray
        The words of a leaf's mask that hold some cell.
    """

    low: np.ndarray
    high: np.ndarray
    answers: np.ndarray
    answer_of: np.ndarray
    masks: np.ndarray
    waiting: np.ndarray
    used_words: np.ndarray

    @classmethod
    def empty(cls, columns: int, questions: int) -> "_Batch":
        """Make room for the worst case, in which every cell has a part and answers of its own."""
        return cls(
            low=np.empty(columns, np.int32),
            high=np.empty(columns, np.int32),
            answers=np.empty((columns * _BATCH_CELLS, _BATCH_WORDS), np.int64),
            answer_of=np.empty(questions, np.uint32),
            masks=np.empty((_BATCH_CELLS, _BATCH_WORDS), np.int64),
            waiting=np.empty(_BATCH_CELLS, np.int32),
            used_words=np.empty(_BATCH_WORDS, np.uint32),
        )


@kernel
def _add_trees(
    ranks: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    steps: np.ndarray,
    batch: _Batch,
    sums: np.ndarray,
) -> None:
    """Add each cell's steps to `sums`, given its ranks as (columns, cells)."""
    for first in range(0, ranks.shape[1], _BATCH_CELLS):
        stop = min(first + _BATCH_CELLS, ranks.shape[1])
        for column in range(len(ranks)):
            _answer(ranks[column, first:stop], column, batch)
        shared = 0
        for root in roots:
            node = _skip(nodes, root, batch)
            if nodes[node].column < 0:
                shared += steps[node]
            else:
                _walk(nodes, steps, node, batch, stop - first, sums[first:])
        for cell in range(first, stop):
            sums[np.uint64(cell)] += shared


@kernel_part
def _answer(ranks: np.ndarray, column: int, batch: _Batch) -> None:
    """Answer those of one column's questions that divide a batch."""
    answers = batch.answers
    answer_of = batch.answer_of
    low = ranks[0]
    high = ranks[0]
    for cell in range(len(ranks)):
        low = min(low, ranks[cell])
        high = max(high, ranks[cell])
    batch.low[column] = low
    batch.high[column] = high

    # Each rank that some cell has starts a new row.
    for question in range(low, high + 1):
        answer_of[np.uint32(question)] = 0
    for cell in range(len(ranks)):
        answer_of[ranks[cell]] = 1
    first_row = column * _BATCH_CELLS
    last_row = first_row - 1
    for question in range(low, high + 1):
        last_row += answer_of[np.uint32(question)]
        answer_of[np.uint32(question)] = last_row

    # A cell goes right in the row before that of its own rank, and so in every row before that.
    for row in range(first_row, last_row + 1):
        for word in range(answers.shape[1]):
            answers[np.uint64(row), word] = 0
    for cell in range(len(ranks)):
        if ranks[cell] > low:
            row_before = answer_of[ranks[cell] - 1]
            answers[row_before, cell // _WORD_CELLS] |= 1 << (cell % _WORD_CELLS)
    for row in range(last_row - 1, first_row, -1):
        earlier = answers[row - 1]
        later = answers[row]
        for word in range(len(later)):
            earlier[word] |= later[word]


@kernel_part
def _skip(nodes: np.ndarray, node: int, batch: _Batch) -> int:
    """Walk on to a leaf, or to a question that divides the batch."""
    while True:
        here = nodes[np.uint32(node)]
        if here.column < 0:
            return node
        all_go_right = here.question < batch.low[np.uint32(here.column)]
        all_go_left = here.question >= batch.high[np.uint32(here.column)]
        if all_go_right == all_go_left:
            return node
        node = here.right if all_go_right else here.left


@kernel_part
def _walk(
    nodes: np.ndarray, steps: np.ndarray, node: int, batch: _Batch, cells: int, sums: np.ndarray
) -> None:
    """Take a batch of so many cells from a node down to their leaves, and add those to `sums`."""
    masks = batch.masks
    words = masks.shape[1]
    for word in range(words):
        remaining = max(cells - word * _WORD_CELLS, 0)
        masks[0, word] = -1 if remaining >= _WORD_CELLS else (1 << remaining) - 1

    top = 0
    while top >= 0:
        node = _skip(nodes, node, batch)
        here = nodes[np.uint32(node)]
        mask = masks[np.uint32(top)]
        if here.column < 0:
            _add_leaf(steps[node], mask, batch.used_words, sums)
            top -= 1
            node = batch.waiting[top]
            continue

        answer = batch.answers[batch.answer_of[np.uint32(here.question)]]
        going_left = 0
        going_right = 0
        for word in range(words):
            going_left |= mask[word] & ~answer[word]
            going_right |= mask[word] & answer[word]
        if going_left and going_right:
            # Those that go left wait in the mask's own place.
            batch.waiting[top] = here.left
            top += 1
            right_mask = masks[np.uint32(top)]
            for word in range(words):
                right_mask[word] = mask[word] & answer[word]
                mask[word] &= ~answer[word]
        node = here.right if going_right else here.left


@kernel_part
def _add_leaf(step: int, mask: np.ndarray, used_words: np.ndarray, sums: np.ndarray) -> None:
    """Add a leaf to the cells of a mask. The inner loop compiles to vector instructions."""
    # A branch for each word would often be mispredicted, so the words with cells are listed first.
    count = 0
    for word in range(_BATCH_WORDS):
        used_words[np.uint64(count)] = word
        count += mask[word] != 0
    for index in range(count):
        bits = mask[used_words[index]]
        first = np.uint64(used_words[index] * _WORD_CELLS)
        for i in range(_WORD_CELLS):
            sums[first + np.uint64(i)] += step if bits & (1 << i) else 0
