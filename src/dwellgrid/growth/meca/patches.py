"""Patches: the squares of cells that the network learns from, and predicts for.

Nothing here needs torch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.layers.field import Field

# The cells along a patch's side, as in the paper.
_SIDE = 64
# Patches overlap by half when predicting, since side by side they would leave seams.
_STRIDE = _SIDE // 2
# The rows and columns from a square of half a side back to the four patches that cover it.
_COVERING_OFFSETS = _STRIDE * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

# At most this many patches are sampled, so that the time to train does not follow the grid's size.
_MOST_PATCHES = 640
# One patch in this many is held out of training, to measure the network's skill on.
_HELD_OUT_EVERY = 5

# A square's row and column are packed into one integer, each in this many bits, to sort them fast.
_COLUMN_BITS = 32

PatchPredictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Gives suitability and height in metres, for drivers shaped (patch, driver, row, column)."""


@dataclass(frozen=True)
class Patches:
    """Squares of a city. A value is NaN where it is unknown.

    Attributes
    ----------
    drivers : numpy.ndarray
        The layers that steer growth, shaped (patch, driver, row, column).
    urban : numpy.ndarray
        1 on urban land and 0 on open land, shaped (patch, row, column).
    height_m : numpy.ndarray
        Each cell's volume over its area, in the same shape.
    """

    drivers: np.ndarray
    urban: np.ndarray
    height_m: np.ndarray

    def __len__(self) -> int:
        return len(self.urban)

    def split(self) -> tuple["Patches", "Patches"]:
        """Give the patches to train on, and then those that are held out.

        The middle one of every five, in order of urban share, is held out, so that even a small
        city is tested on some of it.
        """
        urban_cells = np.nansum(self.urban, axis=(1, 2))
        most_urban_first = np.argsort(-urban_cells, kind="stable")
        position = np.argsort(most_urban_first)
        held_out = position % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2
        return self._take(~held_out), self._take(held_out)

    def _take(self, chosen: np.ndarray) -> "Patches":
        return Patches(self.drivers[chosen], self.urban[chosen], self.height_m[chosen])


def sample_patches(land: Land, sites: Sites, drivers: list[Field], seed: int) -> Patches:
    """Read a sample of the patches that hold sites, as they are in the start year.

    Parameters
    ----------
    land : Land
        Gives the urban land and the volume.
    sites : Sites
        The urban cells and the open land around them.
    drivers : list of Field
        The network's inputs in the start year.
    seed : int
        Decides which patches are taken, if there are too many.

    Returns
    -------
    Patches
        Patches that do not overlap, in the grid's order.
    """
    grid = sites.grid
    urban = land.urban(land.section.start)
    volume = land.volume(land.section.start)
    rows, cols = np.divmod(sites.ids, grid.width)
    corners = _corners(rows, cols, _SIDE)
    drawn = np.random.default_rng(seed).permutation(len(corners))[:_MOST_PATCHES]
    patches = [Tile(row, col, _SIDE, _SIDE) for row, col in corners[np.sort(drawn)].tolist()]

    def read(patch: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # A patch may reach past the grid, where there is nothing to learn.
        inside = patch & grid.whole
        is_urban = np.full(patch.shape, np.nan, np.float32)
        is_urban[inside.within(patch)] = urban.read(inside)
        height_m = np.full(patch.shape, np.nan, np.float32)
        height_m[inside.within(patch)] = volume.read(inside) / (grid.area_km2(inside) * 1e6)
        driver_values = np.stack([driver.read(patch) for driver in drivers])
        return driver_values, is_urban, height_m

    read_patches = land.stack.engine.map(read, patches, "Patches")
    driver_values, is_urban, height_m = zip(*read_patches, strict=True)
    return Patches(np.stack(driver_values), np.stack(is_urban), np.stack(height_m))


def predict_cells(
    predict: PatchPredictor, drivers: list[Field], tile: Tile, flat: np.ndarray
) -> np.ndarray:
    """Predict for some cells, by blending the four overlapping patches that cover each.

    The patches lie on one lattice whatever the tile, so the result does not depend on the tiling.

    Parameters
    ----------
    predict : callable
        Gives the suitability and the height of patches of drivers.
    drivers : list of Field
        The network's inputs.
    tile : Tile
        The part of the grid that holds the cells.
    flat : numpy.ndarray
        The cells' flat indexes in the tile.

    Returns
    -------
    numpy.ndarray
        Two rows, with a column for each cell: the suitability, and the height in metres.
    """
    rows_in_tile, cols_in_tile = np.divmod(flat, tile.width)
    rows = rows_in_tile + tile.row
    cols = cols_in_tile + tile.col
    squares = _corners(rows, cols, _STRIDE)
    covering = squares[:, None] - _COVERING_OFFSETS
    corners = np.unique(covering.reshape(-1, 2), axis=0)

    # The drivers are read once, in a window that holds all the patches.
    first = corners.min(axis=0)
    shape = corners.max(axis=0) - first + _SIDE
    window = Tile(*first.tolist(), *shape.tolist())
    values = np.stack([driver.read(window) for driver in drivers])
    places = [(..., *Tile(row, col, _SIDE, _SIDE).within(window)) for row, col in corners.tolist()]
    suitabilities, heights_m = predict(np.stack([values[place] for place in places]))

    weights = _tent_weights()
    blended = np.zeros((2, *window.shape), np.float32)
    for place, suitability, height_m in zip(places, suitabilities, heights_m, strict=True):
        blended[place] += np.stack([suitability, height_m]) * weights
    return blended[:, rows - window.row, cols - window.col]


def _corners(rows: np.ndarray, cols: np.ndarray, side: int) -> np.ndarray:
    """Find the first row and column of each square of a lattice that holds some of the cells."""
    packed = np.unique(((rows // side) << _COLUMN_BITS) + cols // side)
    square_rows, square_cols = np.divmod(packed, 1 << _COLUMN_BITS)
    return np.column_stack([square_rows, square_cols]) * side


def _tent_weights() -> np.ndarray:
    """Weigh a patch's cells from its middle down to its edges.

    The four patches over a cell have weights that add up to 1, so no seam shows.
    """
    centres = np.arange(_SIDE) + 0.5
    to_edge = np.minimum(centres, _SIDE - centres)
    ramp = to_edge.astype(np.float32) / _STRIDE
    return np.outer(ramp, ramp)
