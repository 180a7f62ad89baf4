"""Raster files, read by window as north-up float32 with NaN for nodata."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.read.datasets import (
    band_entries,
    dataset_grid,
    find_band,
    open_dataset,
    raster_errors,
)
from dwellgrid.read.encoding import Encoding
from dwellgrid.read.netcdf import Layout
from dwellgrid.read.nodata import (
    MOST_SAMPLED,
    CodeEvidence,
    certain_codes,
    may_be_class,
    outermost_codes,
    sample_of,
)
from dwellgrid.read.stored import StoredBand
from dwellgrid.read.strays import may_hold_strays, strays_in, tally
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, fingerprint
from dwellgrid.tiles import tiles_over

HOW_TO_KEEP = (
    'set its layer\'s `nodata = "declared"`, '
    "or tag the file with `rio edit-info --tag nodata=declared`"
)
# A large file's codes are judged block by block, so that a read never needs the whole of it.
_BLOCK_SIDE = 2048
# The slopes around a saturated peak may lie in the next block.
_BLOCK_MARGIN = 256
# These sizes of caches bound the memory. No result depends on them.
_REMEMBERED_BANDS = 1024
_REMEMBERED_EVIDENCE = 4096
_REMEMBERED_TALLIES = 512


@dataclass(frozen=True)
class Band:
    """One band of one file. It holds a path, never a handle.

    Attributes
    ----------
    path : str
        As GDAL names it, be it gzipped, in a zip, or one variable of a NetCDF file.
    stamp : str
        The file's fingerprint, which changes when the file does.
    number : int
        Its place among the bands, from 1.
    grid : Grid
        Its pixels, north-up.
    encoding : Encoding
        What the file says of its stored numbers.
    layout : Layout or None
        How a NetCDF variable is stored.
    nodata : float or None
        A value that stands for no data, besides any that the file declares.
    finds_codes : bool
        Whether to look for nodata codes that nobody has declared.
    kind : {"amount", "level", "class"} or None
        What its values are, once that is known. A mask is no amount, and distance means nothing
        among classes.
    classes : tuple of float
        The codes that the user asks for by name, which are therefore real.
    peers : tuple of Band
        Other tiles of the same raster, which settle what a tile of only zeros and a code means.
    """

    path: str
    stamp: str
    number: int
    grid: Grid
    encoding: Encoding
    layout: Layout | None = None
    nodata: float | None = None
    finds_codes: bool = True
    kind: Literal["amount", "level", "class"] | None = None
    classes: tuple[float, ...] = ()
    peers: tuple["Band", ...] = field(default=(), repr=False, compare=False)

    @property
    def dtype(self) -> str:
        """The type of the values, such as "int32". With a scale or an offset it is "float64"."""
        return "float64" if self.encoding.packed else self.encoding.dtype

    def read(self, tile: Tile) -> np.ndarray:
        """Read a window, with scale and offset applied.

        Parameters
        ----------
        tile : Tile
            Pixels of the band's grid. It may reach beyond the file.

        Returns
        -------
        numpy.ndarray of float32
            The values, in the tile's shape. Nodata and ground beyond the file are NaN.
        """
        return self._read_as(np.float32, tile)

    def read_exact(self, tile: Tile) -> np.ndarray:
        """Read a window so that every code of a 32-bit raster stays apart.

        Parameters
        ----------
        tile : Tile
            Pixels of the band's grid. It may reach beyond the file.

        Returns
        -------
        numpy.ndarray of float64
            What `read` gives, without its rounding.
        """
        return self._read_as(np.float64, tile)

    def undeclared_codes(self, tile: Tile) -> list[float]:
        """Find what is taken for no data in a window, though nobody has said so.

        Parameters
        ----------
        tile : Tile
            Pixels of the band's grid. It may reach beyond the file.

        Returns
        -------
        list of float
            Those stored numbers, rising.
        """
        inside = tile & self.grid.whole
        if not inside.size:
            return []
        stored, missing = _read(self, inside)
        return np.unique(stored[_undeclared(self, inside, stored, missing)]).tolist()

    def _read_as(self, precision: type[np.floating], tile: Tile) -> np.ndarray:
        inside = tile & self.grid.whole
        if tile.size and inside == tile:
            stored, missing = _read(self, tile)
            unknown = missing | _undeclared(self, tile, stored, missing)
            return self.encoding.values(stored, unknown, precision)
        values = np.full(tile.shape, np.nan, precision)
        if inside.size:
            values[inside.within(tile)] = self._read_as(precision, inside)
        return values


def open_band(
    path: str,
    band: int | str | None = None,
    crs: str | None = None,
    nodata: float | Literal["declared"] | None = None,
) -> Band:
    """Describe one band of a raster, without reading its pixels.

    Parameters
    ----------
    path : str
        One raster file.
    band : int or str, optional
        The band's number from 1, or its name. A file with one band needs neither.
    crs : str, optional
        A CRS that overrides the file's.
    nodata : float or "declared", optional
        One more code for no data, or "declared" to take no value for one unless the file says so.

    Returns
    -------
    Band
        A value that reads windows, and that can be pickled.
    """
    return _described(path, fingerprint(path), band, crs, nodata)


@lru_cache(_REMEMBERED_BANDS, typed=True)
def _described(
    path: str,
    stamp: str,
    band: int | str | None,
    crs: str | None,
    nodata: float | Literal["declared"] | None,
) -> Band:
    """Open a file once while it stays unchanged. GDAL can be slow to recognise its CRS."""
    entry = find_band(path, band)
    with open_dataset(path, entry.address) as dataset:
        tags = dataset.tags()
        is_own_output = "recipe_hash" in tags
        as_declared = "declared" in (nodata, tags.get("nodata")) or is_own_output
        return Band(
            path=entry.address,
            stamp=stamp,
            number=entry.number,
            grid=dataset_grid(dataset, entry.layout, path, crs),
            encoding=Encoding.of(dataset, 1 if entry.layout else entry.number),
            layout=entry.layout,
            nodata=None if isinstance(nodata, str) else nodata,
            finds_codes=not as_declared,
        )


def band_names(path: str) -> list[str]:
    """List the bands that a user can choose from.

    Parameters
    ----------
    path : str
        One raster file.

    Returns
    -------
    list of str
        Each band's description, or else its number.
    """
    return [entry.name for entry in band_entries(path) if not entry.auxiliary]


def grid_of(path: str) -> Grid:
    """Find the cells of a raster.

    Parameters
    ----------
    path : str
        A raster file, or a zip or a glob of several.

    Returns
    -------
    Grid
        The cells of the first file, north-up.
    """
    return open_band(expand(path, RASTER_SUFFIXES)[0], 1).grid


def tags_of(path: str) -> dict[str, str]:
    """Read a raster's metadata.

    Parameters
    ----------
    path : str
        One raster file.

    Returns
    -------
    dict of str to str
        The tags of the file as a whole.
    """
    with open_dataset(path) as dataset:
        return dataset.tags()


def units_of(band: Band) -> str:
    """Find the unit of a band's values.

    Parameters
    ----------
    band : Band
        A band from `open_band`.

    Returns
    -------
    str
        The unit that it or its file states, or an empty text.
    """
    # All the bands of a NetCDF variable have its unit.
    number = 1 if band.layout else band.number
    with open_dataset(band.path, band.path) as dataset:
        written = dataset.tags() | dataset.tags(number)
        tags = {key.casefold(): value for key, value in written.items()}
        return dataset.units[number - 1] or tags.get("units") or tags.get("unit", "")


def _read(band: Band, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Give a window's stored numbers, and where the file or the user says that they are no data."""
    with raster_errors(band.path):
        stored, masked = StoredBand(band.path, band.stamp, band.number, band.layout).read(tile)
    stored = stored.astype(band.encoding.dtype, copy=False)
    given = () if band.nodata is None else (band.nodata,)
    encoding = replace(band.encoding, codes=(*band.encoding.codes, *given))
    missing = encoding.missing(stored)
    if masked is not None:
        missing |= masked
    return stored, missing


def _undeclared(band: Band, tile: Tile, stored: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Mark the pixels that hold a code for no data which nobody has declared."""
    found = np.zeros(stored.shape, bool)
    if not band.finds_codes:
        return found
    for block in tiles_over(band.grid, _BLOCK_SIDE, tile):
        part = (block & tile).within(tile)
        known = stored[part][~missing[part]] if missing[part].any() else stored[part]
        if known.size:
            for code in _codes_among(known, band, block):
                found[part] |= (stored[part] == code) & ~missing[part]
    return found


def _codes_among(known: np.ndarray, band: Band, block: Tile) -> Iterator[float]:
    """Give the codes for no data that some known pixels of one block may hold."""
    low = known.min()
    high = known.max()
    possible = certain_codes(known.dtype, declares_nodata=bool(band.encoding.codes))
    certain = [code for code in possible if low <= code <= high]
    strays = _strays(band, block) if band.kind != "class" and may_hold_strays(known) else ()
    candidates = {*certain, *strays, *outermost_codes(_without(known, strays))}
    for code in candidates.difference(band.classes):
        if code in certain or code in strays or _is_code(band, block, code):
            yield code


def _without(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    return values[~np.isin(values, codes)] if codes else values


class _Witness(NamedTuple):
    """A window that is read to judge a code, with the most pixels to read of it."""

    band: Band
    window: Tile
    most_pixels: int

    def known_values(self) -> Iterator[np.ndarray]:
        """Read the stored numbers that are not declared to be no data, a patch at a time."""
        for patch in sample_of(self.window, self.most_pixels):
            stored, missing = _read(self.band, patch)
            yield stored[~missing]


def _witnesses(band: Band, block: Tile) -> list[_Witness]:
    """Choose the windows that judge a block.

    They are fixed to the file, so that the verdict is the same whichever tile asks.
    """
    # Every use of the band shares its evidence.
    plain_band = replace(band, classes=(), kind=None)
    witnesses = [_Witness(plain_band, band.grid.whole, MOST_SAMPLED)]
    if band.grid.whole.size > MOST_SAMPLED:
        around = block.padded(_BLOCK_MARGIN) & band.grid.whole
        witnesses.append(_Witness(plain_band, around, around.size))
    return witnesses


def _strays(band: Band, block: Tile) -> tuple[float, ...]:
    tallies = [_tally(witness) for witness in _witnesses(band, block)]
    # The sample may hold a block's pixels again, so the greater count is taken, and not the sum.
    return strays_in(tallies[0] | tallies[-1], np.dtype(band.encoding.dtype))


def _is_code(band: Band, block: Tile, code: float) -> bool:
    """Judge whether one of the usual codes is no data in a block."""
    dtype = np.dtype(band.encoding.dtype)
    if band.kind == "class" and may_be_class(code, dtype):
        return False
    witnesses = _witnesses(band, block)
    evidence = CodeEvidence.joined(_evidence(witness, code) for witness in witnesses)
    if evidence.nearest and band.kind != "class":
        # One code may hide another.
        strays = _strays(band, block)
        if code in strays:
            return True
        if strays:
            evidence = CodeEvidence.joined(_evidence(each, code, strays) for each in witnesses)
    for peer in band.peers:
        if evidence.may_be_mask(code):
            peer_evidence = _evidence(_Witness(peer, peer.grid.whole, MOST_SAMPLED), code)
            evidence = CodeEvidence.joined([evidence, peer_evidence])
    if band.kind == "amount" and _fills_a_byte(code, dtype) and evidence.may_be_mask(code):
        raise InputError(
            f"{band.path} holds nothing but 0 and {code:g}, which may be a mask or a code for no "
            f"data, and would be added up. If it is no data, set `nodata = {code:g}` or declare it "
            f'in the file. The `kind` of a mask is "class". If it is an amount, {HOW_TO_KEEP}.'
        )
    return evidence.stands_apart(code, dtype)


def _fills_a_byte(code: float, dtype: np.dtype) -> bool:
    return code == np.iinfo(np.uint8).max or (dtype == np.int8 and code == np.iinfo(np.int8).max)


@lru_cache(_REMEMBERED_EVIDENCE)
def _evidence(witness: _Witness, code: float, strays: tuple[float, ...] = ()) -> CodeEvidence:
    patches = (_without(known, strays) for known in witness.known_values())
    return CodeEvidence.joined(CodeEvidence.of(values, code) for values in patches)


@lru_cache(_REMEMBERED_TALLIES)
def _tally(witness: _Witness) -> Counter[float]:
    return tally(np.concatenate(list(witness.known_values())))
