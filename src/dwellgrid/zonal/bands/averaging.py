"""The weights whose sums give another raster's mean, weighted by people."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, partial

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.regrid import regridded
from dwellgrid.zonal.bands.banding import NO_DATA, Banding
from dwellgrid.zonal.bands.nearness import Nearness
from dwellgrid.zonal.bands.pixels import pixels_in_subcells, scale_for, share_of_subcells
from dwellgrid.zonal.bands.weights import Patch, Scale, Weights

# Whatever splits people into bands or classes.
Splitter = Banding | Nearness


class Moment(IntEnum):
    """The three sums that a mean is made of. It is `VALUE` over `KNOWN`.

    Attributes
    ----------
    EVERYONE
        All the people.
    KNOWN
        Those who live where the raster has data.
    VALUE
        Those people, each times the value where they live.
    """

    EVERYONE = 0
    KNOWN = 1
    VALUE = 2


@dataclass(frozen=True, eq=False)
class Averaging:
    """A raster to be averaged within each band. A value holds on all of its pixel.

    Attributes
    ----------
    values : Field
        The raster, on its own pixels.
    splitter : Banding, Nearness or None
        The bands. With none, everyone has the code `NO_DATA`.
    """

    values: Field
    splitter: Splitter | None

    def scale(self, grid: Grid) -> Scale:
        """Choose subcells of about a pixel of this raster, or of a finer one that splits it.

        Parameters
        ----------
        grid : Grid
            The map's grid.

        Returns
        -------
        Scale
            The sizes of subcells and of tiles.
        """
        rasters = [self.values.grid]
        if isinstance(self.splitter, Banding):
            rasters.append(self.splitter.pixels.grid)
        return scale_for(rasters, grid)

    def weigh(self, patch: Patch) -> Weights:
        """Weigh some ground for each moment of each band.

        Parameters
        ----------
        patch : Patch
            The ground.

        Returns
        -------
        Weights
            The weights, under keys of a code and a `Moment`.
        """
        return Weights.of_subcells(patch, self._moments(patch))

    def _moments(self, patch: Patch) -> Iterator[tuple[tuple[float, Moment], np.ndarray]]:
        shares = {NO_DATA: np.ones(patch.fine_tile.shape)}
        if self.splitter is not None:
            shares = self.splitter.shares(patch)
        read_values = cache(self.values.read)
        read_codes = self._codes_of_pixels()
        of_all_bands = cache(partial(self._known_and_value, read_values, patch))

        def values_under(code: float, window: Tile) -> np.ndarray:
            assert read_codes is not None
            return np.where(read_codes(window) == code, read_values(window), np.nan)

        for code, share in shares.items():
            if read_codes is None:
                known, value = (share * weight for weight in of_all_bands())
            else:
                known, value = self._known_and_value(partial(values_under, code), patch)
            yield (code, Moment.EVERYONE), share
            yield (code, Moment.KNOWN), known
            yield (code, Moment.VALUE), value

    def _codes_of_pixels(self) -> Callable[[Tile], np.ndarray] | None:
        """Give a reader of each pixel's code, if the bands are on these very pixels.

        The mean depth of those in deep water then takes in no shallow pixel from their subcells.
        """
        banding = self.splitter
        if not isinstance(banding, Banding):
            return None
        if self.values.grid.offset_in(banding.pixels.grid) is None:
            return None
        numbers = regridded(banding.pixels, self.values.grid)

        def read_codes(window: Tile) -> np.ndarray:
            positions = np.nan_to_num(numbers.read(window), nan=-1).astype(np.int64)
            return np.array([*banding.codes, NO_DATA])[positions]

        return cache(read_codes)

    def _known_and_value(
        self, read: Callable[[Tile], np.ndarray], patch: Patch
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the share of each subcell that has data, and that times its mean."""
        pixels = self.values.grid
        counts = pixels_in_subcells(pixels, lambda window: ~np.isnan(read(window)), patch)
        sums = pixels_in_subcells(pixels, read, patch)
        means = np.divide(sums, counts, out=np.zeros(counts.shape), where=counts > 0, dtype=float)
        known = share_of_subcells(pixels, counts, patch)
        return known, known * means
