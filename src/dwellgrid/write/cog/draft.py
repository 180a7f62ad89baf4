"""A raster's cells, held uncompressed on disk until its file can be laid out."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.tiles import TILE_SIZE

# A block is a square of the file that is compressed as one piece. Each is one of the usual tiles.
BLOCK_SIDE = TILE_SIZE
CELL = np.dtype("<f4")


@dataclass
class Draft:
    """Cells by (row, column, band), in whole blocks. A block with no known cell takes no room.

    Several threads may write a draft at once. After that, any number may read it.

    Attributes
    ----------
    folder : Path
        The folder that holds the blocks, each in a file of its own.
    whole : Tile
        All the raster's cells. Those that were never written are NaN, as is all beyond them.
    bands : int
        The number of values in a cell.
    """

    folder: Path
    whole: Tile
    bands: int
    _written: dict[Tile, Lock] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.folder.mkdir()

    @property
    def blocks(self) -> list[Tile]:
        """All the blocks, row by row. The last ones reach beyond the raster."""
        return _blocks_over(self.whole)

    @property
    def block_bytes(self) -> int:
        """The size of one block."""
        return BLOCK_SIDE**2 * self.bands * CELL.itemsize

    def is_blank(self, window: Tile) -> bool:
        """Say whether a window can be seen to have no known cell, without reading it.

        Parameters
        ----------
        window : Tile
            Any cells.

        Returns
        -------
        bool
            True if nothing known was written to any of its blocks.
        """
        return self._written.keys().isdisjoint(_blocks_over(window))

    def write(self, window: Tile, values: np.ndarray) -> None:
        """Give some cells their values. No cell may be given twice.

        Parameters
        ----------
        window : Tile
            Cells of the raster.
        values : numpy.ndarray
            Their values, by (row, column, band).
        """
        for block in _blocks_over(window):
            shared = block & window
            part = values[shared.within(window)]
            if np.isnan(part).all():
                continue
            with self._written.setdefault(block, Lock()):
                self._write_part(block, shared, part)

    def _write_part(self, block: Tile, shared: Tile, part: np.ndarray) -> None:
        # Rows lie one after another in a block, so only whole ones are read and written.
        path = self._path_of(block)
        is_new = not path.exists()
        rows = block if is_new else _rows_of(block, shared)
        if shared != rows:
            around = self._unknown(rows) if is_new else self._read_rows(block, rows)
            around[shared.within(rows)] = part
            part = around
        with path.open("wb" if is_new else "r+b") as file:
            file.seek(self._offset_of(block, rows))
            file.write(np.ascontiguousarray(part, CELL).data)

    def read(self, window: Tile) -> np.ndarray:
        """Give the values of some cells.

        Parameters
        ----------
        window : Tile
            Any cells.

        Returns
        -------
        numpy.ndarray
            float32 by (row, column, band).
        """
        values = self._unknown(window)
        for block in _blocks_over(window):
            if block in self._written:
                shared = block & window
                rows = _rows_of(block, shared)
                values[shared.within(window)] = self._read_rows(block, rows)[shared.within(rows)]
        return values

    def take(self, block: Tile) -> np.ndarray:
        """Give a block's values for the last time, and free its room on disk.

        Parameters
        ----------
        block : Tile
            One of `blocks` that is not blank.

        Returns
        -------
        numpy.ndarray
            float32 by (row, column, band).
        """
        values = self._read_rows(block, block)
        self._path_of(block).unlink()
        return values

    def _unknown(self, window: Tile) -> np.ndarray:
        return np.full((*window.shape, self.bands), np.nan, CELL)

    def _read_rows(self, block: Tile, rows: Tile) -> np.ndarray:
        offset = self._offset_of(block, rows)
        values = np.fromfile(self._path_of(block), CELL, rows.size * self.bands, offset=offset)
        return values.reshape(*rows.shape, self.bands)

    def _path_of(self, block: Tile) -> Path:
        return self.folder / f"{block.row}_{block.col}"

    def _offset_of(self, block: Tile, rows: Tile) -> int:
        return (rows.row - block.row) * (self.block_bytes // BLOCK_SIDE)


def _blocks_over(window: Tile) -> list[Tile]:
    first_row = window.row - window.row % BLOCK_SIDE
    first_col = window.col - window.col % BLOCK_SIDE
    rows = range(first_row, window.row + window.height, BLOCK_SIDE)
    cols = range(first_col, window.col + window.width, BLOCK_SIDE)
    return [Tile(row, col, BLOCK_SIDE, BLOCK_SIDE) for row in rows for col in cols]


def _rows_of(block: Tile, part: Tile) -> Tile:
    """Widen a part of a block to the block's whole rows."""
    return Tile(part.row, block.col, part.height, block.width)
