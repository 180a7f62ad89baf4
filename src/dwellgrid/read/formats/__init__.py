"""Each format of vector file, as a stream of tables. Places are still as they were stored."""

from collections.abc import Sequence
from functools import lru_cache

from dwellgrid.errors import InputError
from dwellgrid.read.formats.base import VectorFile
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
_UNTYPED = (*STREAMED_SUFFIXES, *SHEET_SUFFIXES)


def open_vector(
    path: str, layer: str | None, encoding: str | None, expect: list[str]
) -> VectorFile:
    """Open a file by its suffix. `expect` has names that tell a header from a title."""
    if has_suffix(path, RASTER_SUFFIXES):
        raise InputError(
            f"{short_name(path)} is a raster, and points, lines or polygons are needed here. For a `distance`, make it "
            "a `raster` layer and name that; for `cover`, give `classes`."
        )
    return _described(
        path,
        fingerprint(path),
        layer,
        encoding,
        tuple(expect) if has_suffix(path, _UNTYPED) else (),
    )


@lru_cache(
    16
)  # A source is read several times, and GDAL parses all of a GeoJSON file to say anything of it.
def _described(
    path: str, stamp: str, layer: str | None, encoding: str | None, expect: Sequence[str]
) -> VectorFile:
    if has_suffix(path, PARQUET_SUFFIXES):
        return ParquetFile(path)
    if has_suffix(path, STREAMED_SUFFIXES):
        return TextFile(path, encoding, expect)
    return (
        SheetFile(path, layer, expect)
        if has_suffix(path, SHEET_SUFFIXES)
        else GisFile(path, layer, encoding)
    )
