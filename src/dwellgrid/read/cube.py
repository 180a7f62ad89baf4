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
    """Stack rasters of one grid into a lazy array.

    Parameters
    ----------
    names : numpy.ndarray
        The files' names, with an axis for each of `coords`. An empty name stands for a map of NaN.
    locate : callable
        Gives the path of a name. It is asked again at each read.
    coords : mapping of str to sequence
        The labels along each axis of `names`, such as years and scenarios.
    **attrs : str
        Attributes to give the array, such as its units.

    Returns
    -------
    xarray.DataArray
        Float32 values with the dimensions of `coords`, and then y and x.
    """
    first_name = next(filter(None, names.flat))
    grid = grid_of(str(locate(first_name)))
    x, y = grid.centres(grid.whole)
    data = indexing.LazilyIndexedArray(_Files(names, locate, grid.whole.shape))
    variable = xr.Variable((*coords, "y", "x"), data, attrs)
    labels = {dimension: list(values) for dimension, values in coords.items()}
    cube = xr.DataArray(variable, {**labels, "y": y, "x": x})
    cube.rio.write_crs(grid.crs, inplace=True)
    cube.rio.write_transform(grid.transform, inplace=True)
    return cube.rio.write_nodata(np.nan, inplace=True)


class _Files(BackendArray):
    """An array of files, in the form that xarray asks of a lazy backend."""

    def __init__(self, names: np.ndarray, locate: Locate, shape: tuple[int, int]) -> None:
        self.names = names
        self.locate = locate
        self.shape = (*names.shape, *shape)
        self.dtype = np.dtype("float32")

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        picks = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        *dates, rows, cols = (np.atleast_1d(pick) for pick in picks)
        names = self.names[np.ix_(*dates)]
        values = np.full((*names.shape, len(rows), len(cols)), np.nan, np.float32)
        for index, name in np.ndenumerate(names):
            if name and values.size:
                with rasterio.open(self.locate(name)) as file:
                    _fill(values[index], file, rows, cols)
        # An axis that was indexed by a single number is dropped.
        return values.reshape([pick.size for pick in picks if pick.ndim])


def _fill(
    values: np.ndarray, file: rasterio.DatasetReader, rows: np.ndarray, cols: np.ndarray
) -> None:
    """Read by strips, so that every hundredth cell of a country does not take the memory of all."""
    strips = rows // TILE_SIZE
    left = cols.min()
    for strip in np.unique(strips):
        in_strip = strips == strip
        strip_rows = rows[in_strip]
        top = strip_rows.min()
        window = file.read(1, window=((top, strip_rows.max() + 1), (left, cols.max() + 1)))
        values[in_strip] = window[np.ix_(strip_rows - top, cols - left)]
