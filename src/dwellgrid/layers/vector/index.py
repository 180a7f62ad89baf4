"""An index on disk of values in cells, written from a stream in any order and read by window.

Its records are runs: rows of (row, first column, length, value a cell). A point is a run of length 1 at a fractional
row and column. The file holds chunks of runs sorted by block, then a directory of them, the directory's length, and
the store's seal.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.scatter import add_runs
from dwellgrid.store import is_sealed, sealed

BLOCK = 256  # No run crosses the edge of a block of this many cells a side.
CHUNK = 2**19  # The runs in memory at once.
_STEPS = (
    2**24 // BLOCK
)  # The places within a cell that float32 tells apart, measured from a block's corner.
_HALF_ROW = 2**30  # Block numbers count from this far west.


def _block_numbers(block_rows: np.ndarray, block_cols: np.ndarray | int) -> np.ndarray:
    return block_rows * (2 * _HALF_ROW) + block_cols + _HALF_ROW


def counted_from(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the ranges that have these firsts and lengths.

    >>> counted_from(np.array([5, 1]), np.array([2, 3]))
    array([5, 6, 1, 2, 3])
    """
    return np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)


def chunked(sizes: np.ndarray) -> list[slice]:
    """Group neighbouring items, so that the sizes in a group add up to about `CHUNK`."""
    cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // CHUNK, prepend=-1)).tolist()
    return [slice(first, stop) for first, stop in zip(cuts, [*cuts[1:], len(sizes)], strict=False)]


def gathered(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join a stream of arrays into fewer, of about `CHUNK` rows."""
    held: list[np.ndarray] = []
    rows = 0
    for part in parts:
        held.append(part)
        if (rows := rows + len(part)) >= CHUNK:
            yield np.concatenate(held)
            held, rows = [], 0
    if rows:
        yield np.concatenate(held)


@dataclass(frozen=True)
class Index:
    """A finished file. It holds a path, never a handle."""

    path: Path

    @property
    def key(self) -> str:
        return self.path.parent.name

    def is_whole(self) -> bool:
        """Whether the file has been written, and has not been damaged since."""
        return is_sealed(self.path)

    def runs(self, window: Tile) -> Iterator[np.ndarray]:
        """Yield the runs of the blocks that meet a window: by block, then as they were added.

        Any two runs come in the same order for every window, so sums over them have the same bits.
        """
        file = np.asarray(np.memmap(self.path, np.int64, "r"))[:-1]  # The last word is the seal.
        end = len(file) - 1 - 3 * file[-1]
        stored, directory = file[:end].view(np.float32).reshape(-1, 4), file[end:-1].reshape(3, -1)
        rows = np.arange(window.row // BLOCK, (window.row + window.height - 1) // BLOCK + 1)
        cols = window.col // BLOCK, (window.col + window.width - 1) // BLOCK + 1
        west, east = (np.searchsorted(directory[0], _block_numbers(rows, col)) for col in cols)
        numbers, firsts, lengths = directory[:, counted_from(west, east - west)]
        block_rows, block_cols = np.divmod(numbers, 2 * _HALF_ROW)
        for part in chunked(lengths):
            runs = stored.take(counted_from(firsts[part], lengths[part]), axis=0).astype(np.float64)
            runs[:, 0] += np.repeat(block_rows[part] * BLOCK, lengths[part])
            runs[:, 1] += np.repeat((block_cols[part] - _HALF_ROW) * BLOCK, lengths[part])
            yield runs

    def sums(self, window: Tile) -> np.ndarray:
        """Add up the values in each cell of a window."""
        cells = np.zeros(window.shape)
        for runs in self.runs(window):
            add_runs(cells, window.row, window.col, runs)
        return cells

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        """The file appears only if the block ends well."""
        with sealed(self.path) as file:
            writer = Writer(file)
            yield writer
            writer.finish()


@dataclass
class Writer:
    file: IO[bytes]
    _held: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    _directory: list[np.ndarray] = field(default_factory=lambda: [np.empty((3, 0), np.int64)])
    _waiting: int = 0
    _written: int = 0

    def add(
        self,
        rows: np.ndarray,
        cols: np.ndarray,
        lengths: np.ndarray | float,
        values: np.ndarray | float,
    ) -> None:
        runs, blocks = np.empty((len(rows), 4), np.float32), []
        for axis, places in enumerate((rows, cols)):
            steps = np.floor(places * _STEPS).astype(
                np.int64
            )  # Rounding down keeps a point in its cell.
            blocks.append(steps >> 24)
            runs[:, axis] = (steps & (2**24 - 1)) / _STEPS
        runs[:, 2], runs[:, 3] = lengths, values
        self._held.append((_block_numbers(*blocks), runs))
        self._waiting += len(runs)
        if self._waiting >= CHUNK:
            self._flush()

    def finish(self) -> None:
        self._flush()
        directory = np.concatenate(self._directory, axis=1)
        self.file.write(directory[:, np.argsort(directory[0], kind="stable")].tobytes())
        self.file.write(np.int64(directory.shape[1]).tobytes())

    def _flush(self) -> None:
        if self._waiting:
            numbers, runs = map(np.concatenate, zip(*self._held, strict=True))
            order, firsts = grouped(numbers)
            self.file.write(runs.take(order, axis=0).tobytes())
            lengths = np.diff(firsts, append=len(order))
            self._directory.append(
                np.stack([numbers[order[firsts]], firsts + self._written, lengths])
            )
        self._held, self._waiting, self._written = [], 0, self._written + self._waiting


def grouped(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the stable order of the numbers, and where in it each new number starts."""
    order = np.argsort(numbers, kind="stable")
    ordered = numbers[order]
    return order, np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))
