"""Find the patches of nodata that are inland: those that do not reach the outside of the zones."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.zoning import Zoning

# A larger grid is traced in blocks of cells, so that memory does not follow it.
_MOST_BLOCKS_A_SIDE = 2048
# Water passes between blocks that touch at a side or at a corner.
_TOUCHING = np.ones((3, 3))


def inland_of(void: Callable[[Tile], np.ndarray], zoning: Zoning, engine: Engine) -> Field | None:
    """Trace nodata inwards from the outside of the zones, and mark what is not reached.

    Parameters
    ----------
    void : callable
        It gives a tile's nodata, as booleans of the tile's shape.
    zoning : Zoning
        The zones.
    engine : Engine
        What runs the pass over their tiles.

    Returns
    -------
    Field or None
        It is 1 on inland nodata and 0 on the rest of it. None if no nodata is inland.
    """
    grid = zoning.grid
    block_side = math.ceil(max(grid.whole.shape) / _MOST_BLOCKS_A_SIDE)
    height = math.ceil(grid.height / block_side)
    width = math.ceil(grid.width / block_side)

    def marked_blocks(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the blocks that have cells in the zones, and nodata in those."""
        inside = zoning.coverage(tile).spread() > 0
        rows, cols = _blocks(tile, block_side)
        blocks = rows * width + cols
        return np.unique(blocks[inside]), np.unique(blocks[inside & void(tile)])

    in_zones = np.zeros((height, width), bool)
    unknown = np.zeros((height, width), bool)
    for zone_blocks, void_blocks in engine.map(marked_blocks, zoning.tiles(engine)):
        in_zones.flat[zone_blocks] = True
        unknown.flat[void_blocks] = True

    outside = np.pad(~in_zones, 1, constant_values=True)
    reached = ndimage.binary_propagation(outside, _TOUCHING, outside | np.pad(unknown, 1))
    inland = unknown & ~reached[1:-1, 1:-1]
    if not inland.any():
        return None

    def compute(tile: Tile) -> np.ndarray:
        rows, cols = _blocks(tile, block_side)
        return np.asarray(inland[rows.clip(0, height - 1), cols.clip(0, width - 1)])

    return Field(key_of(np.packbits(inland), grid, "inland"), grid, "class", compute)


def _blocks(tile: Tile, block_side: int) -> tuple[np.ndarray, np.ndarray]:
    """The block's row for each row of a tile, and its column for each column."""
    rows = np.arange(tile.row, tile.row + tile.height)
    cols = np.arange(tile.col, tile.col + tile.width)
    return rows[:, None] // block_side, cols // block_side
