"""Each format of vector file, as a stream of tables. Places are still as they were stored."""

from collections.abc import Sequence
from functools import lru_cache

from dwellgrid.errors import InputError
from dwellgrid.read.formats.base import VectorFile
from dwellgrid.read.formats.building_lines import building_lines
from dwellgrid.read.formats.geojson import GeoJsonFile, is_json
from dwellgrid.read.formats.gis import GisFile
from dwellgrid.read.formats.parquet import ParquetFile
from dwellgrid.read.formats.text import SheetFile, TextFile
from dwellgrid.sources.files import (
    PARQUET_SUFFIXES,
    RASTER_SUFFIXES,
    SHEET_SUFFIXES,
    TEXT_SUFFIXES,
    fingerprint,
    has_suffix,
    short_name,
)

STREAMED_SUFFIXES = (*TEXT_SUFFIXES, ".txt", ".txt.gz")
# These formats have no schema, so their header must be searched for.
_UNTYPED = (*STREAMED_SUFFIXES, *SHEET_SUFFIXES)
# A source is read several times, and GDAL parses all of a GeoJSON file to say anything of it.
_REMEMBERED_FILES = 16


def open_vector(
    path: str, layer: str | None, encoding: str | None, expect: list[str]
) -> VectorFile:
    """Open a file of features in the format that its suffix names.

    Parameters
    ----------
    path : str
        One file, which may be in a zip.
    layer : str or None
        The layer or sheet to read, if there are several.
    encoding : str or None
        The encoding of its text, or None to detect it.
    expect : list of str
        Names of columns that tell a header from a title.

    Returns
    -------
    VectorFile
        What the file says of itself, ready to give its rows.
    """
    if has_suffix(path, RASTER_SUFFIXES):
        raise InputError(
            f"{short_name(path)} is a raster, and points, lines or polygons are needed here. "
            "For a `distance`, make it a `raster` layer and name that; for `cover`, give `classes`."
        )
    header_names = tuple(expect) if has_suffix(path, _UNTYPED) else ()
    return _described(path, fingerprint(path), layer, encoding, header_names)


@lru_cache(_REMEMBERED_FILES)
def _described(
    path: str, stamp: str, layer: str | None, encoding: str | None, expect: Sequence[str]
) -> VectorFile:
    """Open a file. `stamp` only keys the cache, so that a changed file is opened again."""
    if has_suffix(path, PARQUET_SUFFIXES):
        return ParquetFile(path)
    if has_suffix(path, STREAMED_SUFFIXES):
        return building_lines(path) or TextFile(path, encoding, expect)
    if has_suffix(path, SHEET_SUFFIXES):
        return SheetFile(path, layer, expect)
    if is_json(path):
        return GeoJsonFile(path, layer, encoding)
    return GisFile(path, layer, encoding)
