"""An index on disk of values in cells, written from a stream in any order and read by window.

Its records are *runs*: rows of (row, first column, length, value in each cell). A point is a run
of length 1 at a fractional row and column. The lattice is divided into square *blocks*, and no run
crosses the edge of one. A run may belong to a numbered *group*, so that one index serves a total
and each of its parts.

The file holds, in this order:

1. Chunks of runs, each sorted by block. They are measured from their block's corner.
2. A directory, sorted by block, with an entry for each block of each chunk. Its three rows hold the
   block's number, the position of the entry's first run, and its number of runs.
3. The number of entries.
4. The store's seal.
"""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.ranges import joined_ranges, starts_of
from dwellgrid.kernels.scatter import RUN, add_runs
from dwellgrid.store import is_sealed, key_of, sealed

BLOCK = 256  # Cells a side. Larger blocks would place points less exactly: see `_STEPS_PER_CELL`.
CHUNK = 2**19  # The runs that are held at once, which bounds the memory for a file of any size.
MOST_GROUPS = 2**16  # A run holds its group's number in two bytes.

# Measured from a block's corner, float32 tells this many places apart.
_FLOAT32_BITS = 24
_STEPS_PER_BLOCK = 2**_FLOAT32_BITS
_STEPS_PER_CELL = _STEPS_PER_BLOCK // BLOCK

# Blocks are numbered row by row, from so far west of the grid that no row reaches the next.
_BLOCKS_TO_WEST = 2**30
_BLOCKS_PER_ROW = 2 * _BLOCKS_TO_WEST

_DIRECTORY_ROWS = 3


@dataclass(frozen=True)
class Index:
    """A file of runs. It holds a path, never a handle, so that a cluster can pickle it.

    Attributes
    ----------
    path : pathlib.Path
        Where the file lies or will lie, in the store's folder for its key.
    groups : tuple of int or None
        The groups that `sums` adds up. By default it adds all.
    """

    path: Path
    groups: tuple[int, ...] | None = None

    @property
    def key(self) -> str:
        """The key in the store of all that the sums rest on."""
        file_key = self.path.parent.name
        return file_key if self.groups is None else key_of(file_key, self.groups)

    def only(self, groups: Iterable[int]) -> Self:
        """Keep to some of the groups.

        Parameters
        ----------
        groups : iterable of int
            Their numbers.

        Returns
        -------
        Index
            The same file, whose `sums` leave out the other groups.
        """
        return replace(self, groups=tuple(groups))

    def is_whole(self) -> bool:
        """Whether the file has been written, and has not been damaged since."""
        return is_sealed(self.path)

    def runs(self, window: Tile) -> Iterator[np.ndarray]:
        """Read the runs of the blocks that meet a window: by block, then as they were added.

        Any two runs come in the same order for every window, so sums over them have the same bits.

        Parameters
        ----------
        window : Tile
            The cells that are wanted. Runs outside it come too, if they share a block with it.

        Yields
        ------
        numpy.ndarray
            Shape (runs, 4), about `CHUNK` at a time, in the grid's rows and columns.
        """
        stored_runs, spans = self._spans_meeting(window)
        firsts, lengths, tops, lefts = spans.T
        for chunk in chunk_slices(lengths):
            stored = stored_runs.take(joined_ranges(firsts[chunk], lengths[chunk]))
            runs = np.empty((len(stored), 4))
            runs[:, 0] = stored["row"] + np.repeat(tops[chunk], lengths[chunk])
            runs[:, 1] = stored["col"] + np.repeat(lefts[chunk], lengths[chunk])
            runs[:, 2] = stored["length"]
            runs[:, 3] = stored["value"]
            yield runs

    def sums(self, window: Tile) -> np.ndarray:
        """Add up the values in each cell of a window.

        Parameters
        ----------
        window : Tile
            The cells, which may reach past the grid.

        Returns
        -------
        numpy.ndarray
            The sums, in the window's shape, and zero where no run lies.
        """
        cells = np.zeros(window.shape)
        stored_runs, spans = self._spans_meeting(window)
        is_wanted = np.full(MOST_GROUPS, self.groups is None)
        is_wanted[list(self.groups or ())] = True
        add_runs(cells, stored_runs, spans - (0, 0, window.row, window.col), is_wanted)
        return cells

    @contextmanager
    def writer(self) -> Iterator["IndexWriter"]:
        """Open the index for writing. The file appears only if the `with` block ends well."""
        with sealed(self.path) as file:
            writer = IndexWriter(file)
            yield writer
            writer.finish()

    def _spans_meeting(self, window: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Give all the runs, and rows of (first run, number, top, left) for a window's blocks."""
        stored_runs, directory = self._mapped()
        blocks, firsts, lengths = directory[:, _entries_meeting(window, directory[0])]
        block_rows, block_cols = np.divmod(blocks, _BLOCKS_PER_ROW)
        tops = block_rows * BLOCK
        lefts = (block_cols - _BLOCKS_TO_WEST) * BLOCK
        return stored_runs, np.column_stack([firsts, lengths, tops, lefts])

    def _mapped(self) -> tuple[np.ndarray, np.ndarray]:
        """Map the file's runs and its directory into memory, without reading them."""
        with self.path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        words = np.frombuffer(content, np.int64)[:-1]  # The last word is the seal.
        entries = words[-1]
        directory_start = len(words) - 1 - _DIRECTORY_ROWS * entries
        runs = words[:directory_start].view(RUN)
        directory = words[directory_start:-1].reshape(_DIRECTORY_ROWS, -1)
        return runs, directory


class PackedRuns(NamedTuple):
    """Runs as an index holds them. Any thread may pack them, which leaves the writer little to do.

    Attributes
    ----------
    blocks : numpy.ndarray of int
        The numbers of the blocks, in rising order.
    starts : numpy.ndarray of int
        The position of each block's first run, and then the number of runs.
    runs : numpy.ndarray
        Records of the type `RUN`, measured from the blocks' corners.
    """

    blocks: np.ndarray
    starts: np.ndarray
    runs: np.ndarray

    @classmethod
    def of(
        cls, rows: np.ndarray, cols: np.ndarray, lengths: np.ndarray | float
    ) -> tuple[Self, np.ndarray]:
        """Pack the places of runs, none of which may cross the edge of a block.

        Parameters
        ----------
        rows, cols : numpy.ndarray
            Where each run starts, in the grid's cells. A point's may be fractional.
        lengths : numpy.ndarray or float
            The number of cells that each run covers along its row.

        Returns
        -------
        packed : PackedRuns
            The runs by block, and then as they came, with no values yet.
        order : numpy.ndarray of int
            The position that each of those had.
        """
        runs = np.zeros(len(rows), RUN)
        block_rows, runs["row"] = _block_and_offset(rows)
        block_cols, runs["col"] = _block_and_offset(cols)
        runs["length"] = lengths
        blocks_across = np.ptp(block_cols) + 1 if len(rows) else 0
        ranks = block_rows * blocks_across + block_cols
        order = stable_order(ranks)
        starts = _starts_of_equals(ranks.take(order))
        firsts = order[starts[:-1]]
        blocks = _block_numbers(block_rows[firsts], block_cols[firsts])
        return cls(blocks, starts, runs.take(order)), order

    def holding(self, values: np.ndarray, groups: np.ndarray | None = None) -> "PackedRuns":
        """Give the runs their values.

        Parameters
        ----------
        values : numpy.ndarray
            What each run adds to every one of its cells, in the packed order.
        groups : numpy.ndarray of int, optional
            The number of each one's group, in the same order. By default it is 0.

        Returns
        -------
        PackedRuns
            A copy, without the runs that add nothing.
        """
        kept = np.flatnonzero(values != 0)
        runs = self.runs.take(kept)
        runs["value"] = values.take(kept)
        if groups is not None:
            runs["group"] = groups.take(kept)
        return PackedRuns(self.blocks, np.searchsorted(kept, self.starts), runs)


def pack_long_runs(
    rows: np.ndarray, cols: np.ndarray, lengths: np.ndarray, values: np.ndarray
) -> Iterator[PackedRuns]:
    """Cut runs of whole cells at the edges of blocks, and pack them.

    Parameters
    ----------
    rows, cols, lengths : numpy.ndarray
        Where each run starts, and how many cells it covers, which is at least one.
    values : numpy.ndarray
        What each adds to every one of its cells.

    Yields
    ------
    PackedRuns
        About `CHUNK` of them at a time.
    """
    firsts = cols.astype(np.int64)
    stops = firsts + lengths.astype(np.int64)
    counts = (stops - 1) // BLOCK - firsts // BLOCK + 1
    for chunk in chunk_slices(counts):
        run = np.repeat(np.arange(chunk.start, chunk.stop), counts[chunk])
        block_lefts = BLOCK * joined_ranges(firsts[chunk] // BLOCK, counts[chunk])
        lefts = np.maximum(firsts[run], block_lefts)
        rights = np.minimum(stops[run], block_lefts + BLOCK)
        packed, order = PackedRuns.of(rows[run], lefts, rights - lefts)
        yield packed.holding(values[run[order]])


class IndexWriter:
    """Takes runs in any order, and writes them out a chunk at a time.

    Parameters
    ----------
    file : file object
        An empty binary file, open for writing.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._held: list[PackedRuns] = []
        self._directory = [np.empty((_DIRECTORY_ROWS, 0), np.int64)]
        self._runs_waiting = 0
        self._runs_written = 0

    def add(self, packed: PackedRuns) -> None:
        """Add runs.

        Parameters
        ----------
        packed : PackedRuns
            Runs that hold their values.
        """
        if len(packed.runs):
            self._held.append(packed)
        self._runs_waiting += len(packed.runs)
        if self._runs_waiting >= CHUNK:
            self._flush()

    def finish(self) -> None:
        """Write the runs that are still held, and then the directory."""
        self._flush()
        directory = np.concatenate(self._directory, axis=1)
        by_block = np.argsort(directory[0], kind="stable")
        self._file.write(directory[:, by_block].tobytes())
        self._file.write(np.int64(directory.shape[1]).tobytes())

    def _flush(self) -> None:
        """Write the held runs as one chunk, and list its blocks in the directory."""
        if not self._held:
            return
        # A span is the runs that one of the held parts has in one block.
        blocks = np.concatenate([packed.blocks for packed in self._held])
        lengths = np.concatenate([np.diff(packed.starts) for packed in self._held])
        firsts = starts_of(lengths)[:-1]
        filled = np.flatnonzero(lengths)
        spans = filled[np.argsort(blocks[filled], kind="stable")]

        # numpy would copy records field by field, which is far slower than copying bytes.
        runs = np.concatenate([packed.runs.view(np.uint8) for packed in self._held]).view(RUN)
        self._file.write(runs.take(joined_ranges(firsts[spans], lengths[spans])).data)

        first_spans = _starts_of_equals(blocks[spans])
        starts = self._runs_written + starts_of(lengths[spans])[first_spans]
        entries = np.stack([blocks[spans[first_spans[:-1]]], starts[:-1], np.diff(starts)])
        self._directory.append(entries)
        self._held = []
        self._runs_written += self._runs_waiting
        self._runs_waiting = 0


def _starts_of_equals(numbers: np.ndarray) -> np.ndarray:
    """Give the position at which each of some sorted numbers first stands, and then their end."""
    is_start = np.ones(len(numbers) + 1, bool)
    is_start[1:-1] = numbers[1:] != numbers[:-1]
    return np.flatnonzero(is_start)


def _block_numbers(block_rows: np.ndarray, block_cols: np.ndarray | int) -> np.ndarray:
    return block_rows * _BLOCKS_PER_ROW + block_cols + _BLOCKS_TO_WEST


def _block_and_offset(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split rows or columns into their block, and a distance into it that float32 holds exactly."""
    # Rounding down keeps a point in its cell.
    steps = np.floor(places * _STEPS_PER_CELL).astype(np.int64)
    blocks = steps >> _FLOAT32_BITS
    offsets = (steps & (_STEPS_PER_BLOCK - 1)) / _STEPS_PER_CELL
    return blocks, offsets


def _entries_meeting(window: Tile, listed_blocks: np.ndarray) -> np.ndarray:
    """Find the positions of a window's blocks among the directory's sorted block numbers."""
    first_row = window.row // BLOCK
    last_row = (window.row + window.height - 1) // BLOCK
    first_col = window.col // BLOCK
    last_col = (window.col + window.width - 1) // BLOCK
    block_rows = np.arange(first_row, last_row + 1)
    starts = np.searchsorted(listed_blocks, _block_numbers(block_rows, first_col))
    stops = np.searchsorted(listed_blocks, _block_numbers(block_rows, last_col + 1))
    return joined_ranges(starts, stops - starts)


def chunk_slices(sizes: np.ndarray) -> list[slice]:
    """Group neighbouring items, so that the sizes in a group add up to about `CHUNK`.

    Parameters
    ----------
    sizes : numpy.ndarray of int
        The number of rows that each item stands for.

    Returns
    -------
    list of slice
        The items of each group. An item is never split.

    Examples
    --------
    >>> chunk_slices(np.array([1, CHUNK, 1]))
    [slice(0, 2, None), slice(2, 3, None)]
    """
    chunk_of_item = (sizes.cumsum() - sizes) // CHUNK
    starts = np.flatnonzero(np.diff(chunk_of_item, prepend=-1)).tolist()
    stops = [*starts[1:], len(sizes)]
    # With no items there is a stop but no start.
    return [slice(start, stop) for start, stop in zip(starts, stops, strict=False)]


def stable_order(numbers: np.ndarray) -> np.ndarray:
    """Sort whole numbers, in linear time if they span fewer than 65,536.

    Parameters
    ----------
    numbers : numpy.ndarray of int
        The group of each item.

    Returns
    -------
    numpy.ndarray of int
        The items by group, and within a group as they came.

    Examples
    --------
    >>> stable_order(np.array([7, -3, 7]))
    array([1, 0, 2])
    """
    if not len(numbers):
        return np.arange(0)
    above_least = numbers - numbers.min()
    # numpy sorts types of up to 16 bits by their digits.
    return np.argsort(above_least.astype(np.min_scalar_type(above_least.max())), kind="stable")
