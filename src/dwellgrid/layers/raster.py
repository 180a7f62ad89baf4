"""The `raster` layer: a raster's values, aligned to the grid."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.class_shares import covers_of_groups
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import EXACT_CODES, Field
from dwellgrid.layers.mosaic import as_tiles, bands_of, mosaic, mosaic_of
from dwellgrid.layers.regrid import aligned
from dwellgrid.layers.undeclared import note_undeclared
from dwellgrid.layers.warp import warps_between
from dwellgrid.read.rasters import Band
from dwellgrid.recipe.layers import Gridded, PathsByYear
from dwellgrid.recipe.values import Kind
from dwellgrid.sources.files import short_name
from dwellgrid.store import key_of
from dwellgrid.when import When

# Negative amounts are looked for in nine patches, at these shares of the grid's height and width.
# A code for the sea, or a signed quantity, shows in some of them. The places are empirical.
_PATCH_PLACES = np.array([0.1, 0.5, 0.9])
# Each patch reaches this far from its middle, which is little enough to cost nothing beside a map.
_PATCH_REACH_PIXELS = 32


class RasterSpec(Gridded):
    """A layer that is read from a raster, which may have any projection and resolution."""

    family = "raster"
    raster: PathsByYear
    """The path or URL of the raster. It may be a zip, or a pattern such as `tiles/*.tif`."""
    kind: Kind
    """How pixels become cells. An `amount`, such as building volume, is added up. A `level`, such
    as elevation, is averaged. For a `class`, such as land cover, a cell takes the code that covers
    most of it."""
    fill: float | Literal["unknown"] | None = None
    """The value to assume where the raster is nodata, and beyond its edge: a number, or
    `"unknown"`. By default that is zero for an amount, and unknown for the other kinds."""


def never_negative(pixels: Field) -> Field:
    """Take negative values for no data, as an amount cannot have them.

    Parameters
    ----------
    pixels : Field
        An amount, as its files hold it.

    Returns
    -------
    Field
        The same, but unknown where it was negative.
    """
    return pixels.mapped("never negative", _without_negatives)


def _without_negatives(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0, np.nan, values)


def _build(spec: RasterSpec, context: BuildContext, when: When) -> Field:
    bands = bands_of(spec, context, when)
    note_undeclared(as_tiles(bands, spec.kind), context)
    if spec.kind == "class":
        read_classes = partial(_read_classes, context.graph.name_of(spec))
        pixels = mosaic_of(bands, "class", read_classes, "classes")
    else:
        pixels = mosaic(bands, spec.kind)
    if spec.kind == "amount":
        _note_negatives(spec, pixels, context)
        pixels = never_negative(pixels)
    return aligned(pixels, context.grid, spec.fill).stored(context.store)


def _class_shares(
    spec: RasterSpec, context: BuildContext, when: When, groups: Sequence[Sequence[float]]
) -> list[Field]:
    return covers_of_groups(spec, context, when, groups, spec.fill)


def _read_classes(layer: str, band: Band, tile: Tile) -> np.ndarray:
    """Read class codes, and refuse one that would be rounded and so merged with its neighbours."""
    codes = band.read(tile)
    if np.can_cast(band.dtype, codes.dtype):  # No number of this type is rounded.
        return codes
    is_large = np.abs(codes) >= EXACT_CODES
    if not is_large.any():
        return codes
    exact_codes = band.read_exact(tile)
    lost_codes = exact_codes[is_large & (exact_codes != codes)]
    if lost_codes.size:
        raise InputError(
            f"The layer {layer!r} ({short_name(band.path)}) has the class {lost_codes[0]:.0f}, "
            f"and a layer keeps codes apart only up to {EXACT_CODES:,}. Pick its classes with a "
            "`cover` of the file, which takes any code, or number them from 1."
        )
    return codes


def _note_negatives(spec: RasterSpec, pixels: Field, context: BuildContext) -> None:
    grid = context.home.grid
    key = key_of(pixels.key, grid, "least")
    sampled = context.cache.arrays(key, lambda: {"least": _sampled_least(pixels, grid)})
    least = sampled["least"].item()
    if least < 0:
        context.notes.add(
            f"The layer {context.graph.name_of(spec)!r} has negative values, such as {least:g}. "
            "An amount cannot, so they are taken for no data. If they are real, set "
            '`kind = "level"`.'
        )


def _sampled_least(pixels: Field, grid: Grid) -> np.ndarray:
    """The least value in a few patches of pixels across the grid, or zero if none is below it."""
    rows, cols = np.meshgrid(_PATCH_PLACES * grid.height, _PATCH_PLACES * grid.width)
    warp = warps_between(pixels.grid, grid)[0]
    centres = np.column_stack(warp.pixels(rows.ravel(), cols.ravel()))
    minima = [0]
    for row, col in centres:
        if np.isfinite(row + col):
            patch = Tile(int(row), int(col), 1, 1).padded(_PATCH_REACH_PIXELS)
            minima.append(np.nanmin(pixels.read(patch), initial=0))
    return np.min(minima, keepdims=True)


RASTER_FAMILY = Family(RasterSpec, _build, class_shares=_class_shares)
