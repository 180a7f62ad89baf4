"""The bytes of a Cloud-Optimised GeoTIFF, as the page of GDAL's COG driver describes them.

In order, they are: the TIFF header; a notice of the layout; a *directory* of tags for the raster
and for each overview; the offsets and sizes of their blocks; and the blocks, those of the smallest
overview first. A *level* is the raster or one of its overviews.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from struct import Struct
from typing import IO, NamedTuple

import numpy as np
from isal import isal_zlib

from dwellgrid.grid import Tile
from dwellgrid.tiles import Engine
from dwellgrid.write.cog.draft import CELL, Draft

# ISA-L compresses five times as fast as GDAL at this level, to files of nearly the same size.
_DEFLATE_LEVEL = 2
# A classic TIFF ends at 4 GiB. Cells of half as many bytes fit, however badly they compress.
_MOST_CLASSIC_BYTES = 2**31

# GDAL knows the layout by this notice. The space is room to change NO to YES.
_NOTICE = (
    b"GDAL_STRUCTURAL_METADATA_SIZE=000140 bytes\n"
    b"LAYOUT=IFDS_BEFORE_DATA\n"
    b"BLOCK_ORDER=ROW_MAJOR\n"
    b"BLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\n"
    b"KNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_LEADER = Struct("<I")
_TRAILER_BYTES = 4

# The numbers of TIFF's tags.
_IS_OVERVIEW = 254
_WIDTH = 256
_HEIGHT = 257
_BLOCK_OFFSETS = 324
_BLOCK_SIZES = 325
_NODATA = 42113
# Tags from here on are not TIFF's own. They place and describe the raster, and not its overviews.
_FIRST_PRIVATE_TAG = 32768

# The numbers of TIFF's types, and the bytes of a value of each that GDAL writes.
_UINT32 = 4
_UINT64 = 16
_BYTES_OF_TYPE = {1: 1, 2: 1, 3: 2, _UINT32: 4, 5: 8, 12: 8, _UINT64: 8}


class _Flavour(NamedTuple):
    """A classic TIFF or a BigTIFF, which differ in the size of their offsets and counts.

    Attributes
    ----------
    signature : bytes
        How the file starts. The offset of the first directory follows.
    tag_count, offset : Struct
        What starts a directory, and any offset.
    entry : Struct
        A tag's number, type and count, and then its values, or their offset if they do not fit.
    offset_type : int
        The TIFF type of an offset.
    """

    signature: bytes
    tag_count: Struct
    offset: Struct
    entry: Struct
    offset_type: int


_CLASSIC = _Flavour(b"II*\0", Struct("<H"), Struct("<I"), Struct("<HHI4s"), _UINT32)
_BIG = _Flavour(b"II+\0\x08\0\0\0", Struct("<Q"), Struct("<Q"), Struct("<HHQ8s"), _UINT64)


class _Tag(NamedTuple):
    """The values of one tag, with the number of their TIFF type."""

    type: int
    values: bytes

    @classmethod
    def of(cls, numbers: Sequence[int], tiff_type: int = _UINT32) -> "_Tag":
        return cls(tiff_type, np.array(numbers, f"<u{_BYTES_OF_TYPE[tiff_type]}").tobytes())


_Directory = dict[int, _Tag]


def fill_file(path: Path, levels: Sequence[Draft], engine: Engine) -> None:
    """Turn an empty GeoTIFF into a Cloud-Optimised one with the same tags.

    Parameters
    ----------
    path : Path
        A little-endian classic TIFF of any size, whose tags say that it holds deflated blocks like
        those of the drafts. It is overwritten.
    levels : sequence of Draft
        The raster, and then its overviews from the largest to the smallest. They are used up.
    engine : Engine
        Compresses the blocks, on this machine.
    """
    cell_bytes = sum(len(level.blocks) * level.block_bytes for level in levels)
    flavour = _BIG if cell_bytes > _MOST_CLASSIC_BYTES else _CLASSIC
    tags = _read_directory(path.read_bytes())
    directories = [_directory_of(level, tags, level is levels[0], flavour) for level in levels]
    with path.open("wb") as file:
        # The head is written again once the blocks' places are known, and keeps its length.
        file.write(_head(directories, flavour))
        for level, directory in zip(levels[::-1], directories[::-1], strict=True):
            places = [_write_block(file, block) for block in _compressed_blocks(level, engine)]
            offsets, sizes = zip(*places, strict=True)
            directory[_BLOCK_OFFSETS] = _Tag.of(offsets, flavour.offset_type)
            directory[_BLOCK_SIZES] = _Tag.of(sizes)
        file.seek(0)
        file.write(_head(directories, flavour))


def _read_directory(data: bytes) -> _Directory:
    """Read the tags of a classic TIFF."""
    (start,) = _CLASSIC.offset.unpack_from(data, len(_CLASSIC.signature))
    (tag_count,) = _CLASSIC.tag_count.unpack_from(data, start)
    entries = data[start + _CLASSIC.tag_count.size :][: tag_count * _CLASSIC.entry.size]
    directory = {}
    for number, tiff_type, count, values in _CLASSIC.entry.iter_unpack(entries):
        size = count * _BYTES_OF_TYPE[tiff_type]
        if size > len(values):
            (offset,) = _CLASSIC.offset.unpack(values)
            values = data[offset:]
        directory[number] = _Tag(tiff_type, values[:size])
    return directory


def _directory_of(level: Draft, tags: _Directory, is_raster: bool, flavour: _Flavour) -> _Directory:
    """Give a level its tags, with room for the places of its blocks."""
    unknown = [0] * len(level.blocks)
    own = {
        _WIDTH: _Tag.of([level.whole.width]),
        _HEIGHT: _Tag.of([level.whole.height]),
        _BLOCK_OFFSETS: _Tag.of(unknown, flavour.offset_type),
        _BLOCK_SIZES: _Tag.of(unknown),
    }
    if is_raster:
        return tags | own
    shared = {number: tag for number, tag in tags.items() if number < _FIRST_PRIVATE_TAG}
    return shared | own | {_IS_OVERVIEW: _Tag.of([1]), _NODATA: tags[_NODATA]}


def _head(directories: Sequence[_Directory], flavour: _Flavour) -> bytearray:
    """Lay out all that comes before the blocks."""
    head = bytearray(flavour.signature)
    link = len(head)
    head += bytes(flavour.offset.size) + _NOTICE
    places_of_blocks: list[tuple[int, bytes]] = []
    for directory in directories:
        _append(head, link, flavour.tag_count.pack(len(directory)), flavour)
        descriptions: list[tuple[int, bytes]] = []
        for number, tag in sorted(directory.items()):
            count = len(tag.values) // _BYTES_OF_TYPE[tag.type]
            head += flavour.entry.pack(number, tag.type, count, tag.values)
            if len(tag.values) > flavour.offset.size:
                later = (
                    places_of_blocks if number in (_BLOCK_OFFSETS, _BLOCK_SIZES) else descriptions
                )
                later.append((len(head) - flavour.offset.size, tag.values))
        link = len(head)
        head += bytes(flavour.offset.size)  # The last directory links to none.
        for pointer, values in descriptions:
            _append(head, pointer, values, flavour)
    for pointer, values in places_of_blocks:
        _append(head, pointer, values, flavour)
    return head


def _append(head: bytearray, pointer: int, data: bytes, flavour: _Flavour) -> None:
    """Add data at an even offset, as TIFF requires, and write that offset at a pointer."""
    head += bytes(len(head) % 2)
    flavour.offset.pack_into(head, pointer, len(head))
    head += data


def _compressed_blocks(level: Draft, engine: Engine) -> Iterator[bytes]:
    nothing = np.full(level.block_bytes // CELL.itemsize, np.nan, CELL)
    blank = isal_zlib.compress(nothing.data, _DEFLATE_LEVEL)
    return engine.map(partial(_compressed_block, level, blank), level.blocks)


def _compressed_block(level: Draft, blank: bytes, block: Tile) -> bytes:
    if level.is_blank(block):
        return blank
    return isal_zlib.compress(level.take(block).data, _DEFLATE_LEVEL)


def _write_block(file: IO[bytes], block: bytes) -> tuple[int, int]:
    """Write a block between its leader and its trailer, and give its offset and size."""
    file.write(_LEADER.pack(len(block)))
    offset = file.tell()
    file.write(block)
    file.write(block[-_TRAILER_BYTES:])
    return offset, len(block)
