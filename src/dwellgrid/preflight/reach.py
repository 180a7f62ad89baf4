"""What the checks of a raster's extent share, whether they go by people or by land."""

from collections.abc import Iterable, Iterator

import numpy as np

from dwellgrid.grid import Grid
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.warp import warps_between
from dwellgrid.when import When, bracket

AnyRasterSpec = RasterSpec | ClassCoverSpec

# A raster may miss this share of the people, or of the land that can grow. It is a chosen limit.
MOST_MISSED = 0.001
# About so many points are tested, so that forty lie in a gap of the largest size that is allowed.
PROBE_COUNT = 40_000
GAP_REMEDY = (
    'Add the missing tiles, or say what absence means with `fill` (a number, or "unknown").'
)


def unfilled_rasters(stack: Stack, name: str, when: When) -> Iterator[tuple[AnyRasterSpec, When]]:
    """Find the files of a layer that must have no gaps, if it is to be read at a date.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    name : str
        Any layer. Only a raster with no `fill` can have a gap, so others give nothing.
    when : When
        The date at which it is to be read.

    Yields
    ------
    spec : RasterSpec or ClassCoverSpec
        The layer's definition.
    date : When
        Each of its own dates that `when` is blended from. An undated source has the year 0.
    """
    spec = stack.graph.spec(name)
    if not isinstance(spec, AnyRasterSpec) or spec.fill is not None:
        return
    for year, _ in bracket(when.year, spec.dates(when.scenario) or [0]):
        yield spec, when._replace(year=year)


def points_reached(
    files: Iterable[Grid], grid: Grid, rows: np.ndarray, cols: np.ndarray, *, with_rim: bool
) -> np.ndarray:
    """Mark the points that lie within the extent of any of a raster's files.

    Parameters
    ----------
    files : iterable of Grid
        The pixels of each file.
    grid : Grid
        The cells that the points are measured in.
    rows, cols : numpy.ndarray
        Each point's fractional row and column on `grid`.
    with_rim : bool
        Whether to widen each file by a cell or a pixel, whichever is larger. A file that was
        clipped to the same outline as the points may stop so far short, which is no missing tile.

    Returns
    -------
    numpy.ndarray
        One boolean for each point.
    """
    reached = np.zeros(len(rows), bool)
    for file in files:
        rim_pixels = max(1.0, grid.resolution_m / file.resolution_m) if with_rim else 0.0
        remaining = np.flatnonzero(~reached)
        for warp in warps_between(file, grid):
            down, across = warp.pixels(rows[remaining], cols[remaining])
            within_rows = (down >= -rim_pixels) & (down <= file.height + rim_pixels)
            within_cols = (across >= -rim_pixels) & (across <= file.width + rim_pixels)
            reached[remaining] |= within_rows & within_cols
    return reached
