"""Raster files, read by window as north-up float32 with NaN for nodata."""

import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.grid import Grid, Tile, parse_crs
from dwellgrid.read.encoding import Encoding
from dwellgrid.read.netcdf import Layout, as_stored, auxiliary_names, layout_of
from dwellgrid.read.nodata import (
    MOST_SAMPLED,
    CodeEvidence,
    certain_codes,
    may_be_class,
    outermost_codes,
    sample_of,
)
from dwellgrid.read.strays import may_hold_strays, strays_in, tally
from dwellgrid.read.units import require_grid_units
from dwellgrid.sources.files import (
    GIS_SUFFIXES,
    PARQUET_SUFFIXES,
    RASTER_SUFFIXES,
    expand,
    fingerprint,
    has_suffix,
    unreadable,
)
from dwellgrid.tiles import tiles_over

HOW_TO_KEEP = 'set its layer\'s `nodata = "declared"`, or tag the file with `rio edit-info --tag nodata=declared`'
_BLOCK = 2048  # A large file's codes are judged block by block, so that a read never needs the whole of it.
_BLOCK_MARGIN = 256  # The slopes around a saturated peak may lie in the next block.
_THREAD = threading.local()


@dataclass(frozen=True)
class Band:
    """One band of one file. It holds a path, never a handle."""

    path: str
    """As GDAL names it, be it gzipped, in a zip, or one variable of a NetCDF file."""
    stamp: str
    number: int
    grid: Grid
    encoding: Encoding
    layout: Layout | None = None
    """How a NetCDF variable is stored."""
    nodata: float | None = None
    """A value that stands for no data, besides any that the file declares."""
    finds_codes: bool = True
    """Whether to look for nodata codes that nobody has declared."""
    kind: Literal["amount", "level", "class"] | None = None
    """What its values are, once that is known. A mask is no amount, and distance means nothing among classes."""
    classes: tuple[float, ...] = ()
    """The codes that the user asks for by name, which are therefore real."""
    peers: tuple["Band", ...] = field(default=(), repr=False, compare=False)
    """Other tiles of the same raster, which settle what a tile of nothing but zeros and a code means."""

    @property
    def dtype(self) -> str:
        """The type of the values after any scale and offset, such as "int32". Packed values are "float64"."""
        return "float64" if self.encoding.packed else self.encoding.dtype

    def read(self, tile: Tile) -> np.ndarray:
        """Read the band's cells with scale and offset applied; nodata and ground beyond the file are NaN."""
        return self._read_as(np.float32, tile)

    def read_exact(self, tile: Tile) -> np.ndarray:
        """Read the same in float64, which keeps every code of a 32-bit raster apart."""
        return self._read_as(np.float64, tile)

    def undeclared_codes(self, tile: Tile) -> list[float]:
        """The stored values in a window that are taken for no data, though nobody has said so."""
        if not (inside := tile & self.grid.whole).size:
            return []
        stored, missing = _read(self, inside)
        return np.unique(stored[_undeclared(self, inside, stored, missing)]).tolist()

    def _read_as(self, precision: type[np.floating], tile: Tile) -> np.ndarray:
        values = np.full(tile.shape, np.nan, precision)
        if (inside := tile & self.grid.whole).size:
            stored, missing = _read(self, inside)
            unknown = missing | _undeclared(self, inside, stored, missing)
            values[inside.within(tile)] = self.encoding.values(stored, unknown, precision)
        return values


class _Entry(NamedTuple):
    """A band in a file's table of contents. An auxiliary one is found by its name alone."""

    name: str
    address: str
    number: int
    layout: Layout | None
    auxiliary: bool = False


def open_band(
    path: str,
    band: int | str | None = None,
    crs: str | None = None,
    nodata: float | Literal["declared"] | None = None,
) -> Band:
    """Find a band by number or name; a file with one band needs neither. `crs` overrides the file's.

    `nodata` is one more code for no data, or "declared" to take no value for one unless the file says so.
    """
    entry = _chosen(_entries(path), band, path)
    with _named(path), _open(entry.address) as dataset:
        tags = dataset.tags()
        as_declared = "declared" in (nodata, tags.get("nodata")) or "recipe_hash" in tags
        return Band(
            path=entry.address,
            stamp=fingerprint(path),
            number=entry.number,
            grid=_grid(dataset, entry.layout, path, crs),
            encoding=Encoding.of(dataset, 1 if entry.layout else entry.number),
            layout=entry.layout,
            nodata=None if isinstance(nodata, str) else nodata,
            finds_codes=not as_declared,
        )


def band_names(path: str) -> list[str]:
    """Each band's description, or else its number."""
    return [entry.name for entry in _entries(path) if not entry.auxiliary]


def grid_of(path: str) -> Grid:
    """The cells of a raster, or of the first in a zip or a glob."""
    return open_band(expand(path, RASTER_SUFFIXES)[0], 1).grid


def tags_of(path: str) -> dict[str, str]:
    with _named(path), _open(_address(path)) as dataset:
        return dataset.tags()


def units_of(band: Band) -> str:
    """The unit that a band or its file states, if any."""
    number = 1 if band.layout else band.number  # All the bands of a NetCDF variable have its unit.
    with _named(band.path), _open(band.path) as dataset:
        tags = {
            key.casefold(): value for key, value in (dataset.tags() | dataset.tags(number)).items()
        }
        return dataset.units[number - 1] or tags.get("units") or tags.get("unit", "")


@contextmanager
def _named(path: str) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        if has_suffix(path, (*GIS_SUFFIXES, *PARQUET_SUFFIXES)):
            raise InputError(
                f"{path} is a file of points, lines or polygons, and a raster is needed here."
            ) from error
        raise unreadable(
            path, error.__cause__ if isinstance(error.__cause__, Exception) else error
        ) from error


def _address(path: str) -> str:
    """VIIRS's annual lights come gzipped."""
    return (
        f"/vsigzip/{path}"
        if has_suffix(path, [".gz"]) and not path.startswith("/vsigzip/")
        else path
    )


def _open(path: str) -> rasterio.DatasetReader:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path)


def _dataset(band: Band) -> rasterio.DatasetReader:
    """Keep a few files open in each thread, so that GDAL decodes a block once for all the tiles that share it."""
    if not hasattr(_THREAD, "open"):
        _THREAD.open = lru_cache(32)(lambda opener, path, stamp: opener(path))
    return _THREAD.open(as_stored if band.layout else rasterio.open, band.path, band.stamp)


def _grid(
    dataset: rasterio.DatasetReader, layout: Layout | None, path: str, crs: str | None
) -> Grid:
    if layout is None and dataset.transform.is_identity:
        if dataset.driver == "netCDF":
            raise InputError(
                f"{path} is no raster, as it has no axes of longitude and latitude, or of x and y. "
                "Interpolate it to a grid."
            )
        raise InputError(
            f"{path} is a plain image, with no coordinates. Fetch it again as a GeoTIFF."
        )
    stated = layout.crs if layout else dataset.crs and dataset.crs.to_wkt(version="WKT2_2019")
    wkt = parse_crs(crs).to_wkt() if crs else stated
    if not wkt:
        raise InputError(
            f'{path} does not say which CRS it is in. Set its layer\'s `crs`, such as "EPSG:4326" for degrees, '
            "or store one in the file with `rio edit-info --crs`."
        )
    grid = layout.grid(wkt, path) if layout else _grid_of_transform(dataset, path, wkt)
    require_grid_units(grid, path)
    return grid


def _grid_of_transform(dataset: rasterio.DatasetReader, path: str, wkt: str) -> Grid:
    dx, shear_x, left, shear_y, dy, top = dataset.transform[:6]
    if shear_x or shear_y or dx < 0:
        raise InputError(f"{path} is rotated or mirrored. Warp it to north-up, as with `rio warp`.")
    top = top + dy * dataset.height if dy > 0 else top
    return Grid(wkt, left, top, dx, abs(dy), dataset.height, dataset.width)


def _entries(path: str) -> list[_Entry]:
    """List a file's bands. Each variable of a NetCDF file is a dataset, with a band a date."""
    file = _address(path)
    with _named(path), _open(file) as dataset:
        if dataset.count:
            return _entries_of(dataset, file, file)
        addresses = dataset.subdatasets
    variables: list[tuple[str, list[_Entry]]] = []
    describing: set[str] = set()
    for address in addresses:
        with _named(path), _open(address) as dataset:
            if dataset.count:
                variables.append(
                    (dataset.tags(1).get("NETCDF_VARNAME", ""), _entries_of(dataset, address, file))
                )
                describing |= auxiliary_names(dataset)
    any_placed = any(entries[0].layout for name, entries in variables if name not in describing)
    return [
        entry._replace(auxiliary=name in describing or (any_placed and entry.layout is None))
        for name, entries in variables
        for entry in entries
    ]


def _entries_of(dataset: rasterio.DatasetReader, address: str, file: str) -> list[_Entry]:
    layout = layout_of(dataset, file)
    count = layout.count if layout else dataset.count
    names = dataset.descriptions
    if variable := dataset.tags(1).get("NETCDF_VARNAME"):
        names = (
            [f"{variable}_{number}" for number in range(1, count + 1)] if count > 1 else [variable]
        )
    return [
        _Entry(name or str(number), address, number, layout) for number, name in enumerate(names, 1)
    ]


def _chosen(entries: list[_Entry], band: int | str | None, path: str) -> _Entry:
    if named := [entry for entry in entries if entry.name == band]:
        return named[0]
    entries = [entry for entry in entries if not entry.auxiliary]
    names = [entry.name for entry in entries]
    if not entries:
        raise InputError(f"{path} holds no raster.")
    if band is None and len(names) > 1:
        raise InputError(f"{path} has {len(names)} bands: {listed(names)}. Pick one with `band`.")
    if isinstance(band, str) or (band or 1) > len(names):
        raise InputError(f"{path} has no `band` {band!r}. {suggestion(str(band), names)}")
    return entries[(band or 1) - 1]


def _read(band: Band, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Give a window's stored numbers, north-up, and where the file or the user says that they are no data."""
    masked = None
    with _named(band.path):
        dataset = _dataset(band)
        if band.layout:
            stored = band.layout.read(dataset, band.number, tile)
        else:
            south_up = dataset.transform.e > 0
            row = dataset.height - tile.row - tile.height if south_up else tile.row
            window = Window(tile.col, row, tile.width, tile.height)
            northward = slice(None, None, -1 if south_up else 1)
            stored = dataset.read(band.number, window=window)[northward]
            if MaskFlags.per_dataset in dataset.mask_flag_enums[band.number - 1]:
                masked = dataset.read_masks(band.number, window=window)[northward] == 0
    stored = stored.astype(band.encoding.dtype, copy=False)
    given = () if band.nodata is None else (band.nodata,)
    missing = replace(band.encoding, codes=(*band.encoding.codes, *given)).missing(stored)
    return stored, missing if masked is None else missing | masked


def _undeclared(band: Band, tile: Tile, stored: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Mark the pixels that hold a code for no data which nobody has declared."""
    found = np.zeros(stored.shape, bool)
    if not band.finds_codes:
        return found
    for block in tiles_over(band.grid, _BLOCK, tile):
        part = (block & tile).within(tile)
        known = stored[part][~missing[part]] if missing[part].any() else stored[part]
        if not known.size:
            continue
        low, high = known.min(), known.max()
        certain = [
            code
            for code in certain_codes(stored.dtype, bool(band.encoding.codes))
            if low <= code <= high
        ]
        strays = _strays(band, block) if band.kind != "class" and may_hold_strays(known) else ()
        for code in {*certain, *strays, *outermost_codes(_without(known, strays))}.difference(
            band.classes
        ):
            if code in certain or code in strays or _is_code(band, block, code):
                found[part] |= (stored[part] == code) & ~missing[part]
    return found


def _without(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    return values[~np.isin(values, codes)] if codes else values


def _witnesses(band: Band, block: Tile) -> list[tuple[Band, Tile, int]]:
    """The windows that judge a block, each with the most pixels to read of it.

    They are fixed to the file, so that the verdict is the same whichever tile asks.
    """
    pixels = replace(band, classes=(), kind=None)  # Every use of the band shares its evidence.
    witnesses = [(pixels, band.grid.whole, MOST_SAMPLED)]
    if band.grid.whole.size > MOST_SAMPLED:
        around = block.padded(_BLOCK_MARGIN) & band.grid.whole
        witnesses.append((pixels, around, around.size))
    return witnesses


def _strays(band: Band, block: Tile) -> tuple[float, ...]:
    tallies = [_tally(*witness) for witness in _witnesses(band, block)]
    # The sample may hold a block's pixels again, so the greater of the counts is taken, and not their sum.
    return strays_in(tallies[0] | tallies[-1], np.dtype(band.encoding.dtype))


def _is_code(band: Band, block: Tile, code: float) -> bool:
    dtype = np.dtype(band.encoding.dtype)
    if band.kind == "class" and may_be_class(code, dtype):
        return False
    witnesses = _witnesses(band, block)
    evidence = CodeEvidence.joined(_evidence(*witness, code) for witness in witnesses)
    if (
        evidence.nearest and band.kind != "class" and (strays := _strays(band, block))
    ):  # One code may hide another.
        if code in strays:
            return True
        evidence = CodeEvidence.joined(_evidence(*witness, code, strays) for witness in witnesses)
    for peer in band.peers:
        if evidence.may_be_mask(code):
            evidence = CodeEvidence.joined(
                [evidence, _evidence(peer, peer.grid.whole, MOST_SAMPLED, code)]
            )
    fills_a_byte = code == 255 or (code, dtype) == (127, np.int8)
    if band.kind == "amount" and fills_a_byte and evidence.may_be_mask(code):
        raise InputError(
            f"{band.path} holds nothing but 0 and {code:g}, which may be a mask or a code for no data, and would be "
            f"added up. If it is no data, set `nodata = {code:g}` or declare it in the file. "
            f'The `kind` of a mask is "class". If it is an amount, {HOW_TO_KEEP}.'
        )
    return evidence.stands_apart(code, dtype)


@lru_cache(4096)
def _evidence(
    band: Band, window: Tile, most_pixels: int, code: float, strays: tuple[float, ...] = ()
) -> CodeEvidence:
    return CodeEvidence.joined(
        CodeEvidence.of(_without(known, strays), code)
        for known in _sampled(band, window, most_pixels)
    )


@lru_cache(512)
def _tally(band: Band, window: Tile, most_pixels: int) -> Counter[float]:
    return tally(np.concatenate(list(_sampled(band, window, most_pixels))))


def _sampled(band: Band, window: Tile, most_pixels: int) -> Iterator[np.ndarray]:
    for patch in sample_of(window, most_pixels):
        stored, missing = _read(band, patch)
        yield stored[~missing]
