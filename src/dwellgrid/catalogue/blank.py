"""A raster with no data, for ground where a source has no tile at all."""

from pathlib import Path

import numpy as np
import rasterio

from dwellgrid.grid import Grid
from dwellgrid.sources.cache import Entry

# Its entry needs a URL, and this one is never asked for.
_URL = "https://blank"


def blank_raster(grid: Grid) -> str:
    """Give a raster of one unknown cell, so that a layer is its `fill` everywhere.

    Parameters
    ----------
    grid : Grid
        The map's cells, of which it has the first.

    Returns
    -------
    str
        The path of a file in the cache.
    """

    def write(path: Path) -> None:
        with rasterio.open(
            path, "w", "GTiff", 1, 1, 1, grid.crs, grid.transform, "float32", nodata=np.nan
        ) as file:
            file.write(np.full((1, 1, 1), np.nan, np.float32))

    return str(Entry.of(_URL, grid).made("blank.tif", write).path)
