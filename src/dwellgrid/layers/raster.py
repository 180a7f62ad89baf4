"""Layers read from rasters: the `raster` layer, and `cover` of a raster's classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.regrid import joined, lattice_over, much_coarser, regridded, warps_between
from dwellgrid.layers.undeclared import note_undeclared
from dwellgrid.read.rasters import Band, open_band
from dwellgrid.recipe.layers import ClassCoverSpec, Gridded, LayerCoverSpec, RasterSpec
from dwellgrid.recipe.values import Kind
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, is_zipped, short_name
from dwellgrid.store import key_of
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.layers.stack import Stack

Fill = float | str | None
_PATCHES = np.array([0.1, 0.5, 0.9])  # Across the grid.
_EXACT_CODES = 2**24  # Cells are float32, which holds every whole number up to this.
_PEERS = (
    16  # The tiles of a raster that are asked what a code means, when one tile alone cannot tell.
)


def raster(spec: RasterSpec, stack: "Stack", when: When) -> Field:
    bands = bands_of(spec, stack, when)
    note_undeclared(as_tiles(bands, spec.kind), stack)
    if spec.kind == "class":
        pixels = mosaic_of(bands, "class", partial(_read_classes, stack.name_of(spec)), "classes")
    else:
        pixels = mosaic(bands, spec.kind)
    if spec.kind == "amount":
        _note_negatives(spec, pixels, stack)
        pixels = never_negative(pixels)
    return aligned(pixels, stack.grid, spec.fill).stored(stack.store)


def never_negative(pixels: Field) -> Field:
    return pixels.mapped("never negative", lambda values: np.where(values < 0, np.nan, values))


def _read_classes(layer: str, band: Band, tile: Tile) -> np.ndarray:
    """Refuse a code that would be rounded, and so merged with its neighbours."""
    codes = band.read(tile)
    if (large := np.abs(codes) >= _EXACT_CODES).any():
        exact = band.read_exact(tile)
        if (rounded := exact[large & (exact != codes)]).size:
            raise InputError(
                f"The layer {layer!r} ({short_name(band.path)}) has the class {rounded[0]:.0f}, and a layer keeps "
                f"codes apart only up to {_EXACT_CODES:,}. Pick its classes with a `cover` of the file, which takes "
                "any code, or number them from 1."
            )
    return codes


def _sampled_least(pixels: Field, grid: Grid) -> dict[str, np.ndarray]:
    """Look at a few patches across the grid: a code for the sea, or a signed quantity, shows in some of them."""
    places = np.meshgrid(_PATCHES * grid.height, _PATCHES * grid.width)
    centres = np.column_stack(warps_between(pixels.grid, grid)[0].pixels(*map(np.ravel, places)))
    patches = [
        Tile(int(row), int(col), 1, 1).padded(32) for row, col in centres if np.isfinite(row + col)
    ]
    return {
        "least": np.min(
            [0, *(np.nanmin(pixels.read(patch), initial=0) for patch in patches)], keepdims=True
        )
    }


def _note_negatives(spec: RasterSpec, pixels: Field, stack: "Stack") -> None:
    grid = stack.home.grid
    least = stack.cache.arrays(
        key_of(pixels.key, grid, "least"), lambda: _sampled_least(pixels, grid)
    )["least"].item()
    if least < 0:
        stack.note(
            f"The layer {stack.name_of(spec)!r} has negative values, such as {least:g}. An amount cannot, so they are "
            'taken for no data. If they are real, set `kind = "level"`.'
        )


def layer_cover(spec: LayerCoverSpec, stack: "Stack", when: When) -> Field:
    return stack.share(spec.cover, spec.classes, when)


def class_cover(
    spec: ClassCoverSpec | RasterSpec, stack: "Stack", when: When, codes: Sequence[float] = ()
) -> Field:
    """The share of each cell's known ground that has one of the classes."""
    classes = tuple(spec.classes if isinstance(spec, ClassCoverSpec) else codes)
    bands = [replace(band, classes=classes) for band in bands_of(spec, stack, when)]
    note_undeclared(as_tiles(bands, "class"), stack)
    pixels = mosaic_of(bands, "class", _read_membership, "membership")
    fill = float(spec.fill in classes) if isinstance(spec.fill, float) else None
    return shares_on(pixels, stack.grid, fill).stored(stack.store)


def _read_membership(band: Band, tile: Tile) -> np.ndarray:
    """1 in the band's chosen classes, 0 in the others, and unknown where the class is."""
    codes = band.read_exact(tile) if np.abs(band.classes).max() >= _EXACT_CODES else band.read(tile)
    return (np.isin(codes, np.array(band.classes, codes.dtype)) + 0 * codes).astype(
        np.float32, copy=False
    )


def shares_on(pixels: Field, grid: Grid, fill: Fill = None) -> Field:
    """Turn pixels of 0 and 1 into each cell's share of ones."""
    # Shares of finer pixels are means. Coarser pixels must not be interpolated into their neighbours.
    kind: Kind = "class" if much_coarser(pixels.grid, grid) else "level"
    pixels = replace(pixels, key=key_of(pixels.key, kind), kind=kind)
    return replace(aligned(pixels, grid, fill), kind="level")


def share_of(field: Field, classes: np.ndarray) -> Field:
    """1 in the classes, 0 in the others, and unknown where the class is."""
    return field.mapped(
        classes.tolist(), lambda codes: np.isin(codes, classes) + 0 * codes, "level"
    )


def bands_of(spec: Gridded, stack: "Stack", when: When) -> list[Band]:
    files = expand(stack.paths(spec, when), RASTER_SUFFIXES)
    return [open_band(file, spec.band, spec.crs, spec.nodata) for file in files]


def open_bands(paths: Sequence[str], band: int | str | None = None) -> list[Band]:
    return [open_band(path, band) for path in expand(paths, RASTER_SUFFIXES)]


def require_tiles(bands: Sequence[Band]) -> None:
    """Refuse files with the same cells, of which all but one would be hidden. A zip's unpacked copy is let be."""
    seen: dict[Grid, str] = {}
    for band in bands:
        one, other = seen.setdefault(band.grid, band.path), band.path
        if one != other and (
            short_name(one) != short_name(other) or is_zipped(one) == is_zipped(other)
        ):
            raise InputError(
                f"{one} and {other} have the same cells, so they are not tiles of one raster. "
                "Name one of them; or, if they are a layer's years, date it with `{year}` and `years`."
            )


def as_tiles(bands: Sequence[Band], kind: Kind) -> list[Band]:
    """Tell each band of its kind and of the other tiles, both of which bear on what is a code for no data.

    A band keeps the kind that it was told first, as levels do that are then sorted into classes.
    """
    peers = tuple(bands[:: -(-len(bands) // _PEERS)]) if len(bands) > 1 else ()
    return [replace(band, kind=band.kind or kind, peers=peers) for band in bands]


def mosaic(bands: Sequence[Band], kind: Kind) -> Field:
    """Join files on the cells of the finest. Where they overlap, the first that knows a cell gives its value."""
    return mosaic_of(bands, kind, Band.read, "values")


def mosaic_of(
    bands: Sequence[Band], kind: Kind, read: Callable[[Band, Tile], np.ndarray], definition: str
) -> Field:
    """A mosaic of what `read` makes of each band; `definition` says what that is, for the key."""
    require_tiles(bands)
    bands = as_tiles(bands, kind)
    finest = min(
        (band.grid for band in bands),
        key=lambda grid: round(grid.resolution_m / bands[0].grid.resolution_m, 1),
    )
    grid = lattice_over(finest, [band.grid for band in bands]) if len(bands) > 1 else finest
    members = []
    for band in bands:
        offset = band.grid.offset_in(grid)
        extent = grid.whole if offset is None else Tile(*offset, band.grid.height, band.grid.width)
        own = Field(key_of(band, kind, definition), band.grid, kind, partial(read, band))
        members.append(
            (extent, offset is not None, regridded(own, grid) if offset is None else own)
        )

    def compute(tile: Tile) -> np.ndarray:
        values = np.full(tile.shape, np.nan, np.float32)
        for extent, on_lattice, member in members:
            if (shared := tile & extent).size:
                part = member.read(
                    shared._replace(row=shared.row - extent.row, col=shared.col - extent.col)
                )
                # Files on other lattices each hold a part of the cells along their seams.
                add = kind == "amount" and not on_lattice
                values[shared.within(tile)] = joined(values[shared.within(tile)], part, add)
        return values

    key = key_of(bands, kind, definition)
    return Field(
        key, grid, kind, compute if len(bands) > 1 else partial(read, bands[0]), sources=(grid,)
    )


def aligned(pixels: Field, grid: Grid, fill: Fill = None) -> Field:
    """Regrid a field, with `fill` for its unknown pixels and for the ground beyond it."""
    fill = 0.0 if fill is None and pixels.kind == "amount" else fill
    if not isinstance(fill, float):
        return regridded(pixels, grid)
    own = pixels.grid

    def fill_pixels(tile: Tile) -> np.ndarray:
        values = pixels.read(tile)
        inside = values[(tile & own.whole).within(tile)]
        inside[np.isnan(inside)] = fill
        return values

    cells = regridded(replace(pixels, key=key_of(pixels.key, fill), compute=fill_pixels), grid)
    pixel_km2 = own.area_km2(Tile(own.height // 2, own.width // 2, 1, 1))

    def fill_cells(tile: Tile) -> np.ndarray:
        values = cells.read(tile)
        beyond = (
            fill * grid.area_km2(tile) / pixel_km2
            if pixels.kind == "amount" and fill
            else np.float32(fill)
        )
        return np.where(np.isnan(values), beyond, values)

    return replace(cells, compute=fill_cells)
