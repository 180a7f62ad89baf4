"""Fill the indexes of several tallies from one stream of features.

Threads turn each batch into parts with `tallied_parts`. A `Filler` for each tally then takes its
parts in the file's order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import LimitError
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.vector.index import MOST_GROUPS, IndexWriter, PackedRuns
from dwellgrid.layers.vector.pieces import pieces_of
from dwellgrid.layers.vector.tally import Tally
from dwellgrid.read.features import Features


class BatchCounts(NamedTuple):
    """What a tally has counted in one batch. It comes before that batch's runs.

    Attributes
    ----------
    numbers : collections.Counter
        How many "features" counted, and how many had each of the flags of `Tally.weigh`.
    features_by_group : dict of str to int
        How many were in each group. The batch's runs number the groups in this order.
    """

    numbers: Counter[str]
    features_by_group: dict[str, int]


class _Weighed(NamedTuple):
    """Each feature's value, which is zero if it does not count, and its group if there are any."""

    values: np.ndarray
    groups: np.ndarray | None
    counts: BatchCounts


def tallied_parts(
    tallies: Sequence[Tally],
    applied: Expression | None,
    grid: Grid,
    extent: Tile,
    features: Features,
) -> Iterator[Mapping[Tally, BatchCounts | PackedRuns]]:
    """Count a batch, and then cut it into cells once for all the tallies.

    Parameters
    ----------
    tallies : sequence of Tally
        Tallies of one class, which therefore place features alike.
    applied : Expression or None
        The filter that the reader has already applied.
    grid : Grid
        The cells to cut by.
    extent : Tile
        The cells that are kept.
    features : Features
        The batch, in the grid's CRS.

    Yields
    ------
    mapping of Tally to BatchCounts or PackedRuns
        First each tally's counts, and then its runs, a bounded number at a time.
    """
    weighed = {tally: _weigh(tally, applied, features) for tally in tallies}
    yield {tally: found.counts for tally, found in weighed.items()}
    first = tallies[0]
    for pieces in pieces_of(first.placed(features), grid, extent, by_edge=first.needs_places):
        places, order = PackedRuns.of(pieces.row, pieces.col, pieces.length)
        owner = pieces.feature.take(order)
        shares = pieces.share.take(order)
        runs = {}
        for tally, (values, groups, _) in weighed.items():
            group_of_run = None if groups is None else groups.take(owner)
            runs[tally] = places.holding(values.take(owner) * shares, group_of_run)
        yield runs


def _weigh(tally: Tally, applied: Expression | None, features: Features) -> _Weighed:
    matching: np.ndarray | slice = slice(None)
    counted = features
    if tally.where and tally.where != applied:
        matching = features.holds(tally.where)
        counted = features.take(matching)
    values = np.zeros(len(features))
    if not len(counted):
        return _Weighed(values, None, BatchCounts(Counter(), {}))

    values[matching], flags = tally.weigh(counted)
    values[np.isnan(values)] = 0
    numbers = Counter({name: int(np.count_nonzero(flagged)) for name, flagged in flags.items()})
    numbers["features"] = len(counted)
    grouped = tally.grouped(counted)
    if grouped is None:
        return _Weighed(values, None, BatchCounts(numbers, {}))

    codes, names = grouped
    groups = np.zeros(len(features), np.uint16)
    groups[matching] = codes
    features_by_group = dict(zip(names, np.bincount(codes).tolist(), strict=True))
    return _Weighed(values, groups, BatchCounts(numbers, features_by_group))


class Filler:
    """Takes one tally's parts, and numbers its groups as they first appear in the files.

    Parameters
    ----------
    writer : IndexWriter
        The tally's open index.
    source : str
        The files' names, for messages.

    Attributes
    ----------
    numbers : collections.Counter
        The sum of the batches' `BatchCounts.numbers`.
    features_by_group : collections.Counter
        The features in each group, in the order of the groups' numbers in the index.
    """

    def __init__(self, writer: IndexWriter, source: str) -> None:
        self.numbers: Counter[str] = Counter()
        self.features_by_group: Counter[str] = Counter()
        self._writer = writer
        self._source = source
        self._number_of_group: dict[str, int] = {}
        self._numbers_in_batch = np.empty(0, np.uint16)

    def add(self, part: BatchCounts | PackedRuns) -> None:
        """Take the next part.

        Parameters
        ----------
        part : BatchCounts or PackedRuns
            One of this tally's parts from `tallied_parts`.
        """
        if isinstance(part, BatchCounts):
            self._begin_batch(part)
            return
        if len(self._numbers_in_batch):
            part.runs["group"] = self._numbers_in_batch.take(part.runs["group"])
        self._writer.add(part)

    def _begin_batch(self, counts: BatchCounts) -> None:
        self.numbers.update(counts.numbers)
        self.features_by_group.update(counts.features_by_group)
        if len(self.features_by_group) > MOST_GROUPS:
            raise LimitError(
                f"The column of uses in {self._source} has over {MOST_GROUPS:,} different values, "
                "which is the limit. Set `use` to a column of classes, and not of names or ids."
            )
        known = self._number_of_group
        numbers = [known.setdefault(name, len(known)) for name in counts.features_by_group]
        self._numbers_in_batch = np.array(numbers, np.uint16)
