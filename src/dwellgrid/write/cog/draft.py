"""A raster's cells, held uncompressed on disk until its file can be laid out."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.tiles import TILE_SIZE

# A block is a square of the file that is compressed as one piece. Each is one of the usual tiles.
BLOCK_SIDE = TILE_SIZE
CELL = np.dtype("<f4")


@dataclass
class Draft:
    """Cells by (row, column, band), in whole blocks. A block with no known cell takes no room.

    One thread writes a draft. After that, any number may read it.

    Attributes
    ----------
    path : Path
        The file that holds the blocks, in the order in which they came.
    whole : Tile
        All the raster's cells. Those that were never written are NaN, as is all beyond them.
    bands : int
        The number of values in a cell.
    """

    path: Path
    whole: Tile
    bands: int
    _offsets: dict[Tile, int] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.path.touch()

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
        return self._offsets.keys().isdisjoint(_blocks_over(window))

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
            # Rows lie one after another in a block, so only whole ones are read and written.
            rows = _rows_of(block, shared)
            if block not in self._offsets:
                rows = block
            if shared != rows:
                around = self.read(rows)
                around[shared.within(rows)] = part
                part = around
            self._offsets.setdefault(block, len(self._offsets) * self.block_bytes)
            with self.path.open("r+b") as file:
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
        if window in self._offsets:
            return self._read_rows(window, window)
        values = np.full((*window.shape, self.bands), np.nan, CELL)
        for block in _blocks_over(window):
            if block in self._offsets:
                shared = block & window
                rows = _rows_of(block, shared)
                values[shared.within(window)] = self._read_rows(block, rows)[shared.within(rows)]
        return values

    def _read_rows(self, block: Tile, rows: Tile) -> np.ndarray:
        offset = self._offset_of(block, rows)
        values = np.fromfile(self.path, CELL, rows.size * self.bands, offset=offset)
        return values.reshape(*rows.shape, self.bands)

    def _offset_of(self, block: Tile, rows: Tile) -> int:
        row_bytes = self.block_bytes // BLOCK_SIDE
        return self._offsets[block] + (rows.row - block.row) * row_bytes


def _blocks_over(window: Tile) -> list[Tile]:
    first_row = window.row - window.row % BLOCK_SIDE
    first_col = window.col - window.col % BLOCK_SIDE
    rows = range(first_row, window.row + window.height, BLOCK_SIDE)
    cols = range(first_col, window.col + window.width, BLOCK_SIDE)
    return [Tile(row, col, BLOCK_SIDE, BLOCK_SIDE) for row in rows for col in cols]


def _rows_of(block: Tile, part: Tile) -> Tile:
    """Widen a part of a block to the block's whole rows."""
    return Tile(part.row, block.col, part.height, block.width)
