"""Overviews: smaller copies of a raster, each half as wide as the last, from which a GIS draws."""

from functools import partial

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.shrinking import halved_means
from dwellgrid.tiles import Engine
from dwellgrid.write.cog.draft import BLOCK_SIDE, Draft


def with_overviews(draft: Draft, engine: Engine, *, classes: bool) -> list[Draft]:
    """Halve a raster until it fits in one block.

    Parameters
    ----------
    draft : Draft
        The raster. Its overviews are put beside it.
    engine : Engine
        Runs the blocks, on this machine.
    classes : bool
        Whether the values are codes, of which a pixel takes one. Other values are averaged.

    Returns
    -------
    list of Draft
        The raster, and then its overviews from the largest to the smallest.
    """
    levels = [draft]
    while max(levels[-1].whole.shape) > BLOCK_SIDE:
        larger = levels[-1]
        height, width = (max(side // 2, 1) for side in larger.whole.shape)
        folder = draft.folder.with_suffix(f".{len(levels)}")
        smaller = Draft(folder, Tile(0, 0, height, width), draft.bands)
        windows = [block & smaller.whole for block in smaller.blocks]
        windows = [window for window in windows if not larger.is_blank(_under(window))]
        list(engine.map(partial(_shrink, larger, smaller, classes=classes), windows))
        levels.append(smaller)
    return levels


def _under(window: Tile) -> Tile:
    """The cells that some pixels may cover: two each along a side, and one more if it is odd."""
    return Tile(2 * window.row, 2 * window.col, 2 * window.height + 1, 2 * window.width + 1)


def _shrink(larger: Draft, smaller: Draft, window: Tile, *, classes: bool) -> None:
    """Fill in some pixels of an overview."""
    cells = larger.read(_under(window))
    row_shifts = _shifts(window.row, window.height, larger.whole.height, smaller.whole.height)
    col_shifts = _shifts(window.col, window.width, larger.whole.width, smaller.whole.width)
    halved = _picked if classes else halved_means
    smaller.write(window, halved(cells, row_shifts, col_shifts))


def _picked(cells: np.ndarray, row_shifts: np.ndarray, col_shifts: np.ndarray) -> np.ndarray:
    """Give each pixel the first cell that lies mostly under it."""
    for axis, shifts in enumerate((row_shifts[:-1], col_shifts[:-1])):
        cells = cells.take(2 * np.arange(len(shifts)) + (shifts >= 0.5), axis)
    return cells


def _shifts(first: int, count: int, cells: int, pixels: int) -> np.ndarray:
    """Say how far past cell ``2 i`` the edge ``i`` between pixels lies, for some along one side.

    The pixels span all the cells, so they share out an odd one between them.
    """
    return np.arange(first, first + count + 1) * (cells % 2) / pixels
