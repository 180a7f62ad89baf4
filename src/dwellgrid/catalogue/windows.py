"""Fetch only a window of a tile in degrees, from a cloud-optimised GeoTIFF.

Such a file lists at its start where each of its blocks lies. GDAL never meets the network: the
start and the wanted blocks are copied into a local file with holes, and read from there.
"""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from dwellgrid.catalogue.ground import Ground
from dwellgrid.grid import Bounds
from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.contents import not_the_data
from dwellgrid.sources.download import keep_download
from dwellgrid.sources.pieces import Piece
from dwellgrid.sources.ranges import ByteRange, RemoteFile, merged_ranges
from dwellgrid.sources.transfer import Advance

# WorldCover's list of blocks, which is the longest, takes under a third of this.
_HEAD_BYTES = 2**16
# Windows are rounded out to this many steps across a tile, so that a small change to a recipe
# needs no new one.
_STEPS = 32
# Past this share of a tile, the whole is fetched: it serves any region, and needs no repacking.
_MOST_OF_TILE = 1 / 3
# GDAL may check the four bytes that it writes on each side of a block.
_GUARD_BYTES = 4
# The side of the blocks in a window's own file, which is that of a map's tiles.
_BLOCK_PIXELS = 512


def tile_piece(url: str, tile: Bounds, ground: Ground) -> Piece:
    """Plan to fetch what the ground needs of one tile.

    Parameters
    ----------
    url : str
        A GeoTIFF in degrees.
    tile : Bounds
        Its west, south, east and north, to within a pixel.
    ground : Ground
        It must meet the tile.

    Returns
    -------
    Piece
        A window of the tile, or all of it if most is needed.
    """
    corner = np.tile(tile[:2], 2)
    step = (tile[2] - tile[0]) / _STEPS
    in_steps = (np.array(ground.bounds_within(tile)) - corner) / step
    steps = np.concatenate([np.floor(in_steps[:2]), np.ceil(in_steps[2:])])
    share = np.prod(steps[2:] - steps[:2]) / _STEPS**2
    if share > _MOST_OF_TILE:
        return Piece.whole(url, require_whole_raster)
    west, south, east, north = (corner + step * steps).tolist()
    window = _TileWindow(url, (west, south, east, north))
    return Piece(url, window.entry, window.fetch, window.measure)


def require_whole_raster(path: Path) -> None:
    """Refuse a download that is no raster, or whose last block is missing.

    Parameters
    ----------
    path : pathlib.Path
        What has arrived.
    """
    try:
        with rasterio.open(path) as raster:
            raster.read(1, window=Window(raster.width - 1, raster.height - 1, 1, 1))
    except RasterioError as error:
        raise ValueError("a raster that cannot be read") from error


@dataclass(frozen=True)
class _TileWindow:
    """The blocks of a tile that hold a box of degrees."""

    url: str
    box: Bounds

    @property
    def entry(self) -> Entry:
        return Entry.of(self.url, self.box)

    def measure(self) -> int:
        remote = RemoteFile.at(self.url)
        with tempfile.TemporaryDirectory() as folder:
            ranges = self._ranges(remote, Path(folder) / "start.tif")
        if ranges is None:
            return remote.size
        return sum(stop - start for start, stop in merged_ranges(ranges))

    def fetch(self, advance: Advance) -> Kept:
        def write(path: Path) -> None:
            remote = RemoteFile.at(self.url)
            local = path.with_name("with_holes.tif")
            ranges = self._ranges(remote, local)
            if ranges is None:
                whole = keep_download(self.url, Entry.of(self.url), advance, require_whole_raster)
                local = whole.path
            else:
                remote.copy_to(local, ranges, advance)
            try:
                self._cut(local, path)
            except RasterioError as error:
                Entry.of(self.url).forget()  # A server with no ranges has sent the whole file.
                raise not_the_data(self.url, "a raster that cannot be read") from error

        return self.entry.made(self.url.rpartition("/")[2], write)

    def _ranges(self, remote: RemoteFile, local: Path) -> list[ByteRange] | None:
        """Find the window's blocks, or give None if the file's start does not list them all."""
        remote.copy_to(local, [(0, _HEAD_BYTES)])
        try:
            with rasterio.open(local) as raster:
                ranges = _block_ranges(raster, self._pixels(raster)) if raster.crs else []
        except RasterioError:
            return None
        if not ranges or any(start == 0 or stop == start for start, stop in ranges):
            return None
        return [(start - _GUARD_BYTES, stop + _GUARD_BYTES) for start, stop in ranges]

    def _pixels(self, raster: rasterio.DatasetReader) -> Window:
        """Give the box's pixels, and one more all round, as a tile's edges may be half one off."""
        west, south, east, north = self.box
        top, left = raster.index(west, north, op=math.floor)
        bottom, right = raster.index(east, south, op=math.ceil)
        rows = (max(top - 1, 0), min(bottom + 1, raster.height))
        cols = (max(left - 1, 0), min(right + 1, raster.width))
        if rows[0] >= rows[1] or cols[0] >= cols[1]:
            raise RasterioError("It is a raster of another place.")
        return Window.from_slices(rows, cols)

    def _cut(self, source: Path, target: Path) -> None:
        """Copy the window into a file of its own, a block at a time."""
        with rasterio.open(source) as raster:
            pixels = self._pixels(raster)
            profile = raster.profile | {
                "height": pixels.height,
                "width": pixels.width,
                "transform": raster.window_transform(pixels),
                "tiled": True,
                "blockxsize": _BLOCK_PIXELS,
                "blockysize": _BLOCK_PIXELS,
                "compress": "deflate",
            }
            with rasterio.open(target, "w", **profile) as copy:
                for _, block in copy.block_windows(1):
                    col = pixels.col_off + block.col_off
                    row = pixels.row_off + block.row_off
                    values = raster.read(window=Window(col, row, block.width, block.height))
                    copy.write(values, window=block)


def _block_ranges(raster: rasterio.DatasetReader, pixels: Window) -> list[ByteRange]:
    """Give the bytes of each block under a window. One that is not listed has (0, 0)."""
    block_height, block_width = raster.block_shapes[0]
    (top, bottom), (left, right) = pixels.toranges()
    ranges = []
    for row in range(top // block_height, math.ceil(bottom / block_height)):
        for col in range(left // block_width, math.ceil(right / block_width)):
            start = int(raster.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1) or 0)
            size = int(raster.get_tag_item(f"BLOCK_SIZE_{col}_{row}", "TIFF", bidx=1) or 0)
            ranges.append((start, start + size))
    return ranges
