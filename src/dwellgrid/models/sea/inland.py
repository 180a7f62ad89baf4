"""Find the patches of nodata that are inland: those that do not reach the outside of the zones."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.zoning import Zoning

# A larger grid is traced in blocks of cells, so that memory does not follow it.
_MOST_BLOCKS_A_SIDE = 2048
# Water passes between blocks that touch at a side or at a corner.
_TOUCHING = np.ones((3, 3))


def inland_of(
    voids: Sequence[Callable[[Tile], np.ndarray]], zoning: Zoning, engine: Engine
) -> list[Field | None]:
    """Trace each raster's nodata inwards from the outside of the zones, in one pass for all.

    Parameters
    ----------
    voids : sequence of callable
        Each gives a tile's nodata in one raster, as booleans of the tile's shape.
    zoning : Zoning
        The zones.
    engine : Engine
        What runs the pass over their tiles.

    Returns
    -------
    list of Field or None
        For each raster, a field that is 1 on inland nodata and 0 on the rest of it. None if no
        nodata is inland.
    """
    grid = zoning.grid
    block_side = math.ceil(max(grid.whole.shape) / _MOST_BLOCKS_A_SIDE)
    height = math.ceil(grid.height / block_side)
    width = math.ceil(grid.width / block_side)

    def marked_blocks(tile: Tile) -> list[np.ndarray]:
        """The flat indices of the blocks with cells in the zones, then with each one's nodata."""
        inside = zoning.coverage(tile).reached()
        if not inside.any():
            return []
        rows, cols = _blocks(tile, block_side)
        blocks = (rows * width).astype(np.int32) + cols.astype(np.int32)
        return [blocks[inside], *(blocks[inside & void(tile)] for void in voids)]

    marks = np.zeros((1 + len(voids), height * width), bool)
    for marked in filter(None, engine.map(marked_blocks, zoning.tiles(engine))):
        for mark, blocks in zip(marks, marked, strict=True):
            mark[blocks] = True
    in_zones, *unknowns = marks.reshape(-1, height, width)

    def traced(unknown: np.ndarray) -> Field | None:
        return _field(_unreached(unknown, in_zones), grid, block_side)

    return list(engine.local.map(traced, unknowns))


def _unreached(unknown: np.ndarray, in_zones: np.ndarray) -> np.ndarray:
    """Mark the unknown blocks that no chain of them joins to a block outside the zones."""
    # A chain leaves the zones from a block at their edge, so only unknown blocks need labels.
    patch, patches = ndimage.label(unknown, _TOUCHING)
    rows, cols = np.nonzero(unknown)
    patch_of_block = patch[rows, cols]
    outside = np.pad(~in_zones, 1, constant_values=True)
    reached = np.zeros(patches + 1, bool)
    for down, across in np.argwhere(_TOUCHING):
        reached[patch_of_block[outside[rows + down, cols + across]]] = True
    unreached = np.zeros(unknown.shape, bool)
    unreached[rows, cols] = ~reached[patch_of_block]
    return unreached


def _field(inland: np.ndarray, grid: Grid, block_side: int) -> Field | None:
    """Give each cell its block's mark."""
    if not inland.any():
        return None

    def compute(tile: Tile) -> np.ndarray:
        rows, cols = _blocks(tile, block_side)
        in_rows = inland.take(rows[:, 0], axis=0, mode="clip")
        return in_rows.take(cols, axis=1, mode="clip")

    return Field(key_of(np.packbits(inland), grid, "inland"), grid, "class", compute)


def _blocks(tile: Tile, block_side: int) -> tuple[np.ndarray, np.ndarray]:
    """The block's row for each row of a tile, and its column for each column."""
    rows = np.arange(tile.row, tile.row + tile.height)
    cols = np.arange(tile.col, tile.col + tile.width)
    return rows[:, None] // block_side, cols // block_side
