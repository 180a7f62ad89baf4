"""Find the patches of nodata that are inland: those that do not reach the outside of the zones."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.coverage import Zoning

_MOST_BLOCKS = 2048  # Along a side. A larger grid is traced in blocks of cells, so that memory does not follow it.


def inland_of(void: Callable[[Tile], np.ndarray], zoning: Zoning, engine: Engine) -> Field | None:
    """A field that is 1 on inland nodata and 0 on the rest of it, or None if no nodata is inland."""
    grid = zoning.grid
    step = -(-max(grid.whole.shape) // _MOST_BLOCKS)
    shape = (-(-grid.height // step), -(-grid.width // step))

    def marked_blocks(tile: Tile) -> list[np.ndarray]:
        inside = zoning.coverage(tile).spread() > 0
        rows, cols = _blocks(tile, step)
        numbers = rows * shape[1] + cols
        return [np.unique(numbers[marked]) for marked in (inside, inside & void(tile))]

    in_zones = np.zeros(shape, bool)
    unknown = np.zeros(shape, bool)
    for zone_blocks, void_blocks in engine.map(marked_blocks, zoning.tiles(engine)):
        in_zones.flat[zone_blocks] = True
        unknown.flat[void_blocks] = True
    outside = np.pad(~in_zones, 1, constant_values=True)
    reached = ndimage.binary_propagation(outside, np.ones((3, 3)), outside | np.pad(unknown, 1))
    inland = unknown & ~reached[1:-1, 1:-1]
    if not inland.any():
        return None

    def compute(tile: Tile) -> np.ndarray:
        rows, cols = _blocks(tile, step)
        return np.asarray(inland[rows.clip(0, shape[0] - 1), cols.clip(0, shape[1] - 1)])

    return Field(key_of(np.packbits(inland), grid, "inland"), grid, "class", compute)


def _blocks(tile: Tile, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The block's row for each row of a tile, and its column for each column."""
    rows = np.arange(tile.row, tile.row + tile.height)
    cols = np.arange(tile.col, tile.col + tile.width)
    return rows[:, None] // step, cols // step
