"""Overviews: smaller copies of a raster, each half as wide as the last, from which a GIS draws."""

from functools import partial

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.halving import halved_means
from dwellgrid.tiles import Engine
from dwellgrid.write.cog.draft import BLOCK_SIDE, Draft


def with_overviews(draft: Draft, engine: Engine, *, classes: bool) -> list[Draft]:
    """Halve a raster until it fits in one block.

    Parameters
    ----------
    draft : Draft
        The raster. Its overviews are put in the same folder.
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
        path = draft.path.with_suffix(f".{len(levels)}")
        smaller = Draft(path, Tile(0, 0, height, width), draft.bands)
        windows = [block & smaller.whole for block in smaller.blocks]
        windows = [window for window in windows if not larger.is_blank(_under(window))]
        shrink = partial(_picked if classes else _averaged, larger, smaller.whole)
        for window, values in zip(windows, engine.map(shrink, windows), strict=True):
            smaller.write(window, values)
        levels.append(smaller)
    return levels


def _under(window: Tile) -> Tile:
    """The cells that some pixels may cover: two each along a side, and one more if it is odd."""
    return Tile(2 * window.row, 2 * window.col, 2 * window.height + 1, 2 * window.width + 1)


def _averaged(larger: Draft, pixels: Tile, window: Tile) -> np.ndarray:
    row_shifts = _shifts(window.row, window.height, larger.whole.height, pixels.height)
    col_shifts = _shifts(window.col, window.width, larger.whole.width, pixels.width)
    return halved_means(larger.read(_under(window)), row_shifts, col_shifts)


def _picked(larger: Draft, pixels: Tile, window: Tile) -> np.ndarray:
    """Give each pixel the first cell that lies mostly under it."""
    row_shifts = _shifts(window.row, window.height, larger.whole.height, pixels.height)
    col_shifts = _shifts(window.col, window.width, larger.whole.width, pixels.width)
    rows = 2 * np.arange(window.height) + (row_shifts[:-1] >= 0.5)
    cols = 2 * np.arange(window.width) + (col_shifts[:-1] >= 0.5)
    return larger.read(_under(window)).take(rows, axis=0).take(cols, axis=1)


def _shifts(first: int, count: int, cells: int, pixels: int) -> np.ndarray:
    """Say how far past cell ``2 i`` the edge ``i`` between pixels lies, for some along one side.

    The pixels span all the cells, so they share out an odd one between them.
    """
    return np.arange(first, first + count + 1) * (cells % 2) / pixels
