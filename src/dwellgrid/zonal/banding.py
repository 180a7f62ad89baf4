"""The bands or classes of another raster, which is banded on its own pixels."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Self

import numpy as np

from dwellgrid.errors import LimitError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.mosaic import mosaic_of
from dwellgrid.layers.regrid import regridded
from dwellgrid.layers.warp import warps_between
from dwellgrid.read.rasters import Band

MAX_CLASSES = 256
NO_DATA = math.inf  # As a code, it sorts last.
# A cell that the raster covers to within this share is covered: rounding must not leave no data.
_ALL_BUT = 1e-5


def at_stored_precision(values: np.ndarray) -> np.ndarray:
    """Keep whole numbers exact, and round the others to float32.

    Large codes then stay apart, while a pixel of 0.1 is in the band that starts at 0.1.
    """
    with np.errstate(over="ignore"):
        return np.where(values == np.round(values), values, values.astype(np.float32))


@dataclass
class _Classes:
    """Numbers the classes as they are met, since a field's float32 cannot hold a code of nine figures."""

    codes: list[float] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        met = np.unique(values)
        with self.lock:
            self.codes += sorted(set(met[: MAX_CLASSES + 1].tolist()) - set(self.codes))
            if len(self.codes) > MAX_CLASSES:
                raise LimitError(
                    f"The --by raster has over {MAX_CLASSES} different values. Give the bands' edges with --bins."
                )
            numbers = np.array([self.codes.index(code) for code in met])
        return numbers[np.searchsorted(met, values)]


@dataclass(frozen=True)
class Banding:
    """A raster's classes; or with `edges`, its bands, of which code i runs from edge i - 1 up to edge i."""

    pixels: Field  # The number of each pixel's class or band.
    edges: np.ndarray | None
    codes: Sequence[float]  # The code that each number stands for.

    @classmethod
    def of(cls, files: Sequence[Band], edges: np.ndarray | None) -> Self:
        classes = _Classes()
        number = (
            classes.numbers
            if edges is None
            else partial(np.searchsorted, at_stored_precision(edges), side="right")
        )

        def read(band: Band, window: Tile) -> np.ndarray:
            values = band.read_exact(window)
            known = ~np.isnan(values)
            numbers = np.full(window.shape, np.nan, np.float32)
            numbers[known] = number(at_stored_precision(values[known]))
            return numbers

        codes = classes.codes if edges is None else [float(code) for code in range(len(edges) + 1)]
        return cls(mosaic_of(files, "class", read, "numbers"), edges, codes)

    def shares(self, grid: Grid, tile: Tile) -> dict[float, np.ndarray]:
        """The share of each cell under each code that occurs. Ground beyond the raster has `NO_DATA` too."""
        numbers = cache(self.pixels.read)
        present: set[int] = set()

        def is_known(window: Tile) -> np.ndarray:
            known = ~np.isnan(numbers(window))
            present.update(
                np.flatnonzero(np.bincount(numbers(window)[known].astype(np.int64))).tolist()
            )
            return known

        def has_number(number: int, window: Tile) -> np.ndarray:
            return numbers(window) == number

        def pixels_in_cells(marked: partial[np.ndarray]) -> np.ndarray:
            marks = Field("", self.pixels.grid, "amount", marked)
            return np.nan_to_num(regridded(marks, grid).read(tile))

        with np.errstate(invalid="ignore"):  # A cell just off the rim of a world map has no area.
            known = pixels_in_cells(partial(is_known)) / _areas_in_pixels(
                self.pixels.grid, grid, tile
            )
        known = np.where(known > 1 - _ALL_BUT, 1, np.nan_to_num(known))
        by_code = sorted(present, key=self.codes.__getitem__)
        counts = {
            self.codes[number]: pixels_in_cells(partial(has_number, number)) for number in by_code
        }
        scale = known / np.maximum(
            sum(count.astype(np.float64) for count in counts.values()), 1e-300
        )
        shares = {code: count * scale for code, count in counts.items() if count.any()}
        return shares | {NO_DATA: 1 - known}


def _areas_in_pixels(pixels: Grid, grid: Grid, tile: Tile) -> np.ndarray:
    """Each cell's area in pixels, be they in the file or beyond it."""
    if grid.offset_in(pixels) is not None:
        return np.ones(tile.shape)
    areas = []
    for warp in warps_between(pixels, grid):
        rows, cols = warp.corners(tile)
        # A quadrilateral's area is half the cross product of its diagonals.
        falling = (rows[1:, 1:] - rows[:-1, :-1]) * (cols[:-1, 1:] - cols[1:, :-1])
        rising = (rows[:-1, 1:] - rows[1:, :-1]) * (cols[1:, 1:] - cols[:-1, :-1])
        areas.append(np.abs(falling - rising) / 2)
    return np.fmax.reduce(areas)
