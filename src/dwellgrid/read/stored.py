"""Read the numbers that a raster file stores, without decoding any of them many times.

Many files are stored in *strips*, which are as wide as the raster. To read a tile, GDAL must decode
every strip that crosses it, and then again for the tile beside it. So such a file is read in wide
*slabs*, of which the latest are kept for all threads to share.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from dwellgrid.crews import holdings
from dwellgrid.grid import Tile
from dwellgrid.read.netcdf import Layout
from dwellgrid.read.netcdf_axes import as_stored

# GDAL's own cache holds all the blocks under a tile, if they are no wider than this.
_WIDEST_BLOCK = 1024
# A slab has at most a megabyte. Wider ones would decode a strip fewer times, but the slabs under a
# tile must stay among those that are kept, for each of a dozen layers.
_SLAB_ROWS = 32
_SLAB_ROW_BYTES = 2**15
# These sizes of caches bound the open files and the memory. No result depends on them.
_REMEMBERED_SLABS = 256
_OPEN_FILES_A_THREAD = 32


class StoredPixels(NamedTuple):
    """A window of one band, north-up.

    Attributes
    ----------
    numbers : numpy.ndarray
        The numbers as the file holds them.
    masked : numpy.ndarray or None
        True for the pixels that the file's mask hides, if it has one.
    """

    numbers: np.ndarray
    masked: np.ndarray | None = None


class StoredBand(NamedTuple):
    """Where one band's numbers are stored.

    Attributes
    ----------
    path : str
        The file, as GDAL names it.
    stamp : str
        Its fingerprint. Nothing that was read of a file is used once it has changed.
    number : int
        The band, counted from 1.
    layout : Layout or None
        How it is stored, if it is a NetCDF variable.
    """

    path: str
    stamp: str
    number: int
    layout: Layout | None

    def read(self, tile: Tile) -> StoredPixels:
        """Read a window.

        Parameters
        ----------
        tile : Tile
            Some of the band's pixels, counted from the north-west.

        Returns
        -------
        StoredPixels
            New arrays, in the tile's shape.
        """
        if not _is_in_strips(self):
            return _decoded(self, tile)
        joined: list[np.ndarray] = []
        for slab in _slabs_under(self, tile):
            parts = [part for part in slab.pixels() if part is not None]
            if not joined:
                joined = [np.empty(tile.shape, part.dtype) for part in parts]
            shared = slab.window & tile
            for whole, part in zip(joined, parts, strict=True):
                whole[shared.within(tile)] = part[shared.within(slab.window)]
        return StoredPixels(*joined)


class _Slab:
    """A wide window of a band, which is decoded by the first thread that wants its pixels."""

    def __init__(self, band: StoredBand, window: Tile) -> None:
        self.band = band
        self.window = window
        self.lock = threading.Lock()
        self._pixels: StoredPixels | None = None

    def pixels(self) -> StoredPixels:
        with self.lock:
            if self._pixels is None:
                self._pixels = _decoded(self.band, self.window)
            return self._pixels


_shared_slab = lru_cache(_REMEMBERED_SLABS)(_Slab)


def _dataset(band: StoredBand) -> rasterio.DatasetReader:
    """Keep a few files open in each thread, so that GDAL decodes a block once for all its tiles."""
    held = holdings()
    if _opened not in held:
        held[_opened] = lru_cache(_OPEN_FILES_A_THREAD)(_opened)
    return held[_opened](as_stored if band.layout else rasterio.open, band.path, band.stamp)


def _opened(opener: Callable[[str], Any], path: str, _stamp: str) -> rasterio.DatasetReader:
    return opener(path)


def _is_in_strips(band: StoredBand) -> bool:
    if band.layout:
        dimensions = len(band.layout.shape)
        if band.layout.horizontal != (dimensions - 2, dimensions - 1):
            return False  # GDAL's rows and columns are then not the map's.
    dataset = _dataset(band)
    _, block_width = dataset.block_shapes[0]
    return block_width >= dataset.width > _WIDEST_BLOCK


def _slabs_under(band: StoredBand, tile: Tile) -> Iterator[_Slab]:
    """Give a tile's slabs from the top down, but leave until last any that another thread has.

    So threads share out the work, and none has to decode upward. In a PNG, or a TIFF of one strip,
    each step back would decode the file again from its start.
    """
    taken = []
    for window in _slab_windows(tile, _dataset(band)):
        slab = _shared_slab(band, window)
        if slab.lock.locked():
            taken.append(slab)
        else:
            yield slab
    yield from taken


def _slab_windows(tile: Tile, dataset: rasterio.DatasetReader) -> list[Tile]:
    row_bytes = dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    width = math.ceil(dataset.width / math.ceil(row_bytes / _SLAB_ROW_BYTES))
    rows = range(tile.row - tile.row % _SLAB_ROWS, tile.row + tile.height, _SLAB_ROWS)
    cols = range(tile.col - tile.col % width, tile.col + tile.width, width)
    whole = Tile(0, 0, dataset.height, dataset.width)
    return [Tile(row, col, _SLAB_ROWS, width) & whole for row in rows for col in cols]


def _decoded(band: StoredBand, tile: Tile) -> StoredPixels:
    dataset = _dataset(band)
    if band.layout:
        return StoredPixels(band.layout.read(dataset, band.number, tile))
    south_up = dataset.transform.e > 0
    row = dataset.height - tile.row - tile.height if south_up else tile.row
    row_step = -1 if south_up else 1
    window = Window(tile.col, row, tile.width, tile.height)
    numbers = dataset.read(band.number, window=window)[::row_step]
    if MaskFlags.per_dataset not in dataset.mask_flag_enums[band.number - 1]:
        return StoredPixels(numbers)
    return StoredPixels(numbers, dataset.read_masks(band.number, window=window)[::row_step] == 0)
