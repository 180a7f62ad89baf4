"""The bands or classes of another raster, which is banded on its own pixels."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Self

import numpy as np

from dwellgrid.errors import LimitError, RecipeError, listed
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.mosaic import as_tiles, mosaic_of, open_bands
from dwellgrid.read.rasters import Band
from dwellgrid.zonal.bands.pixels import pixels_in_subcells, scale_for, share_of_subcells
from dwellgrid.zonal.bands.weights import Patch, Scale, Weights

# Each class costs a pass over a tile's pixels. The limit is a chosen one, which any byte fits.
MAX_CLASSES = 256
# The code of ground that the raster says nothing of. It is infinite so that it sorts last.
NO_DATA = math.inf
# This stands in for a count of no pixels, so that it can be divided by.
_FEWEST_PIXELS = 1e-300


def band_edges(bins: Sequence[float] | None) -> np.ndarray | None:
    """Check the edges of bands that a user has given.

    Parameters
    ----------
    bins : sequence of float or None
        Rising numbers, or None if each of the raster's values is a class.

    Returns
    -------
    numpy.ndarray or None
        The finite edges. The first and the last band are open anyway.

    Examples
    --------
    >>> band_edges([0, 0.5, np.inf]).tolist()
    [0.0, 0.5]
    """
    if bins is None:
        return None
    try:
        edges = np.array(bins, np.float64).ravel()
    except (TypeError, ValueError):
        raise RecipeError(
            f"`bins` must be a list of numbers, such as [0, 0.5, 2]; not {bins!r}."
        ) from None
    out_of_order = np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any()
    if not 0 < len(edges) < MAX_CLASSES or out_of_order:
        raise RecipeError(
            f"--bins must be 1 to {MAX_CLASSES - 1} rising numbers, such as 0,0.5,2; "
            f"not {listed(edges)}."
        )
    return edges[np.isfinite(edges)]


def open_banding_files(
    path: str | None, band: int | str | None, edges: np.ndarray | None
) -> list[Band]:
    """Open the raster that is to split the sums.

    Parameters
    ----------
    path : str or None
        A local file, glob or zip, if there is such a raster.
    band : int, str or None
        The number or description of the band to take, in a file that has several.
    edges : numpy.ndarray or None
        With edges, the raster is read as a level, and otherwise as classes.

    Returns
    -------
    list of Band
        That band in each of the raster's files. With no path, there are none.
    """
    if path is None:
        return []
    return as_tiles(open_bands([path], band), "class" if edges is None else "level")


@dataclass
class _Classes:
    """Numbers the classes as they are met: a field's float32 cannot hold a code of nine figures."""

    codes: list[float] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        """Give each value's position in `codes`, adding those that are new."""
        met = np.unique(values)
        with self.lock:
            new_codes = set(met[: MAX_CLASSES + 1].tolist()) - set(self.codes)
            self.codes += sorted(new_codes)
            if len(self.codes) > MAX_CLASSES:
                raise LimitError(
                    f"The --by raster has over {MAX_CLASSES} different values. "
                    "Give the bands' edges with --bins."
                )
            numbers = np.array([self.codes.index(code) for code in met])
        return numbers[np.searchsorted(met, values)]


@dataclass(frozen=True, eq=False)
class Banding:
    """A raster's classes, or the bands that its values fall in.

    Attributes
    ----------
    pixels : Field
        The number of each pixel's class or band.
    edges : numpy.ndarray or None
        For bands, code ``i`` runs from edge ``i - 1`` up to edge ``i``. Classes have no edges.
    codes : sequence of float
        The code that each number stands for. That of classes grows as pixels are read.
    """

    pixels: Field
    edges: np.ndarray | None
    codes: Sequence[float]

    @classmethod
    def of(cls, files: Sequence[Band], edges: np.ndarray | None) -> Self:
        """Prepare to band a raster, without reading its pixels yet.

        Parameters
        ----------
        files : sequence of Band
            The tiles of the raster.
        edges : numpy.ndarray or None
            The rising edges of the bands. With None, each value is a class.

        Returns
        -------
        Banding
            The raster's codes, on its own grid.
        """
        numbers_of: Callable[[np.ndarray], Any]
        if edges is None:
            classes = _Classes()
            numbers_of = classes.numbers
            codes = classes.codes
        else:
            numbers_of = partial(np.searchsorted, _at_stored_precision(edges), side="right")
            codes = [float(code) for code in range(len(edges) + 1)]

        def read(band: Band, window: Tile) -> np.ndarray:
            values = band.read_exact(window)
            known = ~np.isnan(values)
            numbers = np.full(window.shape, np.nan, np.float32)
            numbers[known] = numbers_of(_at_stored_precision(values[known]))
            return numbers

        return cls(mosaic_of(files, "class", read, "numbers"), edges, codes)

    def scale(self, grid: Grid) -> Scale:
        """Choose subcells of about a pixel.

        Parameters
        ----------
        grid : Grid
            The map's grid.

        Returns
        -------
        Scale
            The sizes of subcells and of tiles.
        """
        return scale_for([self.pixels.grid], grid)

    def weigh(self, patch: Patch) -> Weights:
        """Measure the share of some ground that lies under each code.

        Parameters
        ----------
        patch : Patch
            The ground.

        Returns
        -------
        Weights
            The shares, under their codes.
        """
        return Weights.of_subcells(patch, self.shares(patch).items())

    def shares(self, patch: Patch) -> dict[float, np.ndarray]:
        """Measure the share of each subcell that lies under each code.

        Parameters
        ----------
        patch : Patch
            The ground, on a grid in any CRS.

        Returns
        -------
        dict of float to numpy.ndarray
            The shares, in the fine tile's shape, of each code that occurs and of `NO_DATA`.
            Ground beyond the raster has `NO_DATA` too.
        """
        read_numbers = cache(self.pixels.read)
        present: set[int] = set()

        def is_known(window: Tile) -> np.ndarray:
            """Mark the known pixels, and note in passing which numbers they have."""
            numbers = read_numbers(window)
            known = ~np.isnan(numbers)
            pixels_by_number = np.bincount(numbers[known].astype(np.int64))
            present.update(np.flatnonzero(pixels_by_number).tolist())
            return known

        def has_number(number: int, window: Tile) -> np.ndarray:
            return read_numbers(window) == number

        pixel_grid = self.pixels.grid
        known = share_of_subcells(
            pixel_grid, pixels_in_subcells(pixel_grid, is_known, patch), patch
        )
        counts = {}
        for number in sorted(present, key=self.codes.__getitem__):
            is_marked = partial(has_number, number)
            counts[self.codes[number]] = pixels_in_subcells(pixel_grid, is_marked, patch)
        all_pixels = sum(count.astype(np.float64) for count in counts.values())
        share_a_pixel = known / np.maximum(all_pixels, _FEWEST_PIXELS)
        shares = {code: count * share_a_pixel for code, count in counts.items() if count.any()}
        return shares | {NO_DATA: 1 - known}


def _at_stored_precision(values: np.ndarray) -> np.ndarray:
    """Keep whole numbers exact, and round the others to float32.

    Large codes then stay apart, while a pixel of 0.1 is in the band that starts at 0.1.
    """
    with np.errstate(over="ignore"):
        return np.where(values == np.round(values), values, values.astype(np.float32))
