"""Rasters of one grid as one xarray, which reads only the cells that are asked for."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rioxarray  # noqa: F401  It gives arrays their `rio` accessor.
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from dwellgrid.read.rasters import grid_of
from dwellgrid.tiles import TILE_SIZE

Locate = Callable[[str], Path]


def open_cube(
    names: np.ndarray, locate: Locate, coords: Mapping[str, Sequence[Any]], **attrs: str
) -> xr.DataArray:
    """Stack files along `coords`, given an array of their names. An empty name stands for a map of NaN."""
    grid = grid_of(str(locate(next(filter(None, names.flat)))))
    x, y = grid.centres(grid.whole)
    data = indexing.LazilyIndexedArray(_Files(names, locate, grid.whole.shape))
    variable = xr.Variable((*coords, "y", "x"), data, attrs)
    cube = xr.DataArray(
        variable, {**{dim: list(labels) for dim, labels in coords.items()}, "y": y, "x": x}
    )
    cube.rio.write_crs(grid.crs, inplace=True).rio.write_transform(grid.transform, inplace=True)
    return cube.rio.write_nodata(np.nan, inplace=True)


class _Files(BackendArray):
    def __init__(self, names: np.ndarray, locate: Locate, shape: tuple[int, int]) -> None:
        self.names, self.locate = names, locate
        self.shape, self.dtype = (*names.shape, *shape), np.dtype("float32")

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        picks = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        *dates, rows, cols = (np.atleast_1d(pick) for pick in picks)
        names = self.names[np.ix_(*dates)]
        values = np.full((*names.shape, len(rows), len(cols)), np.nan, np.float32)
        for index, name in np.ndenumerate(names):
            if name and values.size:
                with rasterio.open(self.locate(name)) as file:
                    _fill(values[index], file, rows, cols)
        return values.reshape([pick.size for pick in picks if pick.ndim])


def _fill(
    values: np.ndarray, file: rasterio.DatasetReader, rows: np.ndarray, cols: np.ndarray
) -> None:
    """Read a strip at a time, so that every hundredth cell of a country does not take the memory of all."""
    strips, left = rows // TILE_SIZE, cols.min()
    for strip in np.unique(strips):
        own = rows[strips == strip]
        window = file.read(1, window=((own.min(), own.max() + 1), (left, cols.max() + 1)))
        values[strips == strip] = window[np.ix_(own - own.min(), cols - left)]
