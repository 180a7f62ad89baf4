"""Open the files of one raster, and join them into one field on their own pixels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from dwellgrid.crs import same_crs, transformer, unit_m
from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.field import Field
from dwellgrid.layers.regrid import joined, lattice_over, regridded
from dwellgrid.read.folds import are_far_from
from dwellgrid.read.projection import LON_LAT
from dwellgrid.read.rasters import Band, open_band
from dwellgrid.recipe.layers import Gridded
from dwellgrid.recipe.values import Kind
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, is_zipped, short_name
from dwellgrid.store import key_of
from dwellgrid.when import When

# How many of a raster's files are asked what a code means, when one file alone cannot tell. The
# number is empirical: each one asked must be read.
_MOST_PEERS = 16


class _Member(NamedTuple):
    """One file of a mosaic: its values, and the window of the mosaic's grid that they fill."""

    pixels: Field
    extent: Tile
    on_lattice: bool


def bands_of(spec: Gridded, context: BuildContext, when: When) -> list[Band]:
    """Open the files of a layer at one of its dates.

    Parameters
    ----------
    spec : Gridded
        Names the files and the band, and may correct their CRS and nodata.
    context : BuildContext
        Fetches the files and records them.
    when : When
        One of the layer's own dates.

    Returns
    -------
    list of Band
        The band in each file.
    """
    files = spec.local_files(context.sources, when, RASTER_SUFFIXES)
    return [open_band(file, spec.band, spec.crs, spec.nodata) for file in files]


def open_bands(paths: Sequence[str], band: int | str | None = None) -> list[Band]:
    """Open the files of a raster that no recipe defines.

    Parameters
    ----------
    paths : sequence of str
        Local paths, globs, folders or zips.
    band : int or str, optional
        The band's number or description, in files that have several.

    Returns
    -------
    list of Band
        The band in each file.
    """
    return [open_band(path, band) for path in expand(paths, RASTER_SUFFIXES)]


def require_tiles(bands: Sequence[Band]) -> None:
    """Refuse files with the same cells, of which all but one would be hidden.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster. A zip's unpacked copy is let be.
    """
    first_paths: dict[Grid, str] = {}
    for band in bands:
        first = first_paths.setdefault(band.grid, band.path)
        if first != band.path and not _is_unpacked_copy(first, band.path):
            raise InputError(
                f"{first} and {band.path} have the same cells, so they are not tiles of one "
                "raster. Name one of them; or, if they are a layer's years, date it with `{year}` "
                "and `years`."
            )


def as_tiles(bands: Sequence[Band], kind: Kind) -> list[Band]:
    """Tell each band of its kind and of the other files, which bear on its codes for no data.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster.
    kind : {"amount", "level", "class"}
        What the values are. A band keeps the kind that it was told first, as levels do that are
        then sorted into classes.

    Returns
    -------
    list of Band
        The same bands, so informed.
    """
    peers: tuple[Band, ...] = ()
    if len(bands) > 1:
        step = ceil(len(bands) / _MOST_PEERS)
        peers = tuple(bands[::step])
    return [replace(band, kind=band.kind or kind, peers=peers) for band in bands]


def mosaic(bands: Sequence[Band], kind: Kind) -> Field:
    """Join files on the pixels of the finest.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster. Where they overlap, the first that knows a pixel gives its value.
    kind : {"amount", "level", "class"}
        What the values are, which says how a file with other pixels is resampled.

    Returns
    -------
    Field
        The values, on a grid that covers all the files.
    """
    return mosaic_of(bands, kind, Band.read, "values")


def mosaic_of(
    bands: Sequence[Band], kind: Kind, read: Callable[[Band, Tile], np.ndarray], definition: str
) -> Field:
    """Join what a function makes of each file, as `mosaic` joins their values.

    Parameters
    ----------
    bands : sequence of Band
        The files of one raster.
    kind : {"amount", "level", "class"}
        What the function's values are.
    read : callable
        ``read(band, window)`` gives the values of a window of one file's own pixels.
    definition : str
        Says what `read` does, for the field's key.

    Returns
    -------
    Field
        The values, on a grid that covers all the files.
    """
    require_tiles(bands)
    bands = as_tiles(bands, kind)
    key = key_of(bands, kind, definition)
    if len(bands) == 1:
        (band,) = bands
        return Field(key, band.grid, kind, partial(read, band), sources=(band.grid,))
    grids = [band.grid for band in bands]
    grid = lattice_over(_lattice_for(grids), grids)
    members = []
    for band in bands:
        pixels = Field(key_of(band, kind, definition), band.grid, kind, partial(read, band))
        members.append(_member(pixels, grid))
    return Field(key, grid, kind, partial(_read_members, members, kind), sources=(grid,))


def _is_unpacked_copy(one: str, other: str) -> bool:
    return short_name(one) == short_name(other) and is_zipped(one) != is_zipped(other)


def _lattice_for(grids: Sequence[Grid]) -> Grid:
    """Choose the pixels to join files on: the finest file's, if its projection can draw them all.

    One UTM zone cannot draw another a quarter of the globe away. Such files are joined in degrees.
    """
    finest = _finest(grids)
    others = [grid for grid in grids if not same_crs(grid.crs, finest.crs)]
    middles = np.array([_middle_in_degrees(grid) for grid in others]).reshape(-1, 2)
    if not are_far_from(finest.bounds(), finest.crs, *middles.T).any():
        return finest
    lon, lat = _middle_in_degrees(finest)
    side_degrees = finest.resolution_m / unit_m(LON_LAT)
    return Grid(LON_LAT, lon, lat, side_degrees, side_degrees, 1, 1)


def _middle_in_degrees(grid: Grid) -> tuple[float, float]:
    return transformer(grid.crs, LON_LAT).transform(*grid.to_xy(grid.height / 2, grid.width / 2))


def _finest(grids: Sequence[Grid]) -> Grid:
    """The first of the grids with the smallest pixels. Sizes that agree to a tenth are equal."""
    first_m = grids[0].resolution_m
    return min(grids, key=lambda grid: round(grid.resolution_m / first_m, 1))


def _member(pixels: Field, grid: Grid) -> _Member:
    own = pixels.grid
    offset = own.offset_in(grid)
    if offset is None:
        return _Member(regridded(pixels, grid), grid.whole, on_lattice=False)
    return _Member(pixels, Tile(*offset, own.height, own.width), on_lattice=True)


def _read_members(members: Sequence[_Member], kind: Kind, tile: Tile) -> np.ndarray:
    values = np.full(tile.shape, np.nan, np.float32)
    for pixels, extent, on_lattice in members:
        shared = tile & extent
        if not shared.size:
            continue
        window = shared._replace(row=shared.row - extent.row, col=shared.col - extent.col)
        in_tile = shared.within(tile)
        # Files on other lattices each hold a part of the cells along their seams.
        add = kind == "amount" and not on_lattice
        values[in_tile] = joined(values[in_tile], pixels.read(window), add=add)
    return values
