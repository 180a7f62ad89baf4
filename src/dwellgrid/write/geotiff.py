"""Cloud-Optimised GeoTIFFs, written tile by tile and read back to check them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from isal import isal_zlib
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from dwellgrid.errors import OutputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.tiles import Engine
from dwellgrid.write.cog.draft import BLOCK_SIDE, Draft
from dwellgrid.write.cog.layout import fill_file
from dwellgrid.write.cog.overviews import with_overviews

Tiles = Iterable[tuple[Tile, np.ndarray]]

# Each task opens the file anew, so it reads several tiles. The number is a judgement.
_TILES_PER_READ = 16


def tiles_of(
    engine: Engine, fields: Sequence[Field], tiles: Sequence[Tile] | None = None, label: str = ""
) -> Tiles:
    """Compute fields as the bands of some tiles.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    fields : sequence of Field
        One for each band, all on one grid.
    tiles : sequence of Tile, optional
        The tiles to compute; by default all of the grid's.
    label : str
        What the progress bar calls this pass.

    Returns
    -------
    iterable of (Tile, numpy.ndarray)
        Each tile, with its values by (band, row, column).
    """

    def read_bands(tile: Tile) -> tuple[Tile, np.ndarray]:
        return tile, np.stack([field.peek(tile) for field in fields])

    if tiles is None:
        tiles = engine.tiles(fields[0].grid)
    return engine.map(read_bands, tiles, label)


def write_geotiff(
    path: Path,
    grid: Grid,
    tiles: Tiles,
    bands: Sequence[str],
    tags: Mapping[str, str],
    engine: Engine,
    classes: bool = False,
    audited: bool = False,
) -> np.ndarray:
    """Write float32 bands, and check that the file holds them.

    Parameters
    ----------
    path : Path
        The file to write.
    grid : Grid
        The cells of the whole raster. Those of no given tile are NaN.
    tiles : iterable of (Tile, numpy.ndarray)
        Tiles with their values, in any shape that reshapes to (band, row, column).
    bands : sequence of str
        The name of each band.
    tags : mapping of str to str
        The file's tags. A band's unit is that of ``units_N`` for its number N, or else ``units``.
    engine : Engine
        Gives the threads that compress the file and read it back.
    classes : bool
        Whether the values are class codes, which overviews must not average.
    audited : bool
        Whether an audit will read the whole file anyway, so that it need not be read back here.

    Returns
    -------
    numpy.ndarray
        Each band's sum.

    Raises
    ------
    OutputError
        If the file cannot be written, or does not hold what was written to it.
    """
    checksums: dict[Tile, int] = {}
    with TemporaryDirectory(dir=path.parent) as scratch:
        draft = Draft(Path(scratch) / "draft", grid.whole, len(bands))

        def keep(item: tuple[Tile, np.ndarray]) -> np.ndarray:
            tile, values = item
            by_band = values.reshape(len(bands), *tile.shape).astype(np.float32, copy=False)
            with _writing(path):
                draft.write(tile, np.moveaxis(by_band, 0, -1))
            if not audited:
                checksums[tile] = _checksum(by_band)
            return np.asarray(np.nansum(by_band, axis=(1, 2), dtype=np.float64))

        sums = np.zeros(len(bands))
        for in_tile in engine.local.map(keep, tiles):
            sums += in_tile
        with _writing(path):
            _write_tags(path, grid, bands, tags)
            fill_file(path, with_overviews(draft, engine.local, classes=classes), engine.local)
    with _writing(path):
        if _read_back(path, sorted(checksums), engine.local) != checksums:
            raise OutputError(f"{path.name} does not hold what was written to it. Check the disk.")
    return sums


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name the file in any failure of the disk."""
    try:
        yield
    except (OSError, RasterioError, CPLE_BaseError) as error:
        raise OutputError(f"Cannot write {path.name}: {error}. Is the disk full?") from error


def _write_tags(path: Path, grid: Grid, bands: Sequence[str], tags: Mapping[str, str]) -> None:
    """Have GDAL write all that the file says of itself, as a GeoTIFF of one cell."""
    with rasterio.open(
        path,
        "w",
        "GTiff",
        count=len(bands),
        dtype="float32",
        nodata=np.nan,
        crs=grid.crs,
        transform=grid.transform,
        height=1,
        width=1,
        tiled=True,
        blockxsize=BLOCK_SIDE,
        blockysize=BLOCK_SIDE,
        interleave="pixel",
        compress="deflate",
        endianness="little",
        bigtiff="no",
        sparse_ok=True,
    ) as file:
        file.descriptions = tuple(bands)
        units = tags.get("units", "")
        file.units = tuple(tags.get(f"units_{number}", units) for number in file.indexes)
        file.update_tags(**tags)
    # GDAL can lose a write to a full disk without raising, but then it cannot open the file.
    rasterio.open(path).close()


def _read_back(path: Path, tiles: list[Tile], engine: Engine) -> dict[Tile, int]:
    """Have GDAL read some tiles of a finished file, and give their checksums."""

    def check_batch(batch: list[Tile]) -> list[int]:
        with rasterio.open(path) as file:
            return [_checksum(file.read(window=_window(tile))) for tile in batch]

    starts = range(0, len(tiles), _TILES_PER_READ)
    batches = [tiles[start : start + _TILES_PER_READ] for start in starts]
    found = chain.from_iterable(engine.map(check_batch, batches))
    return dict(zip(tiles, found, strict=True))


def _checksum(values: np.ndarray) -> int:
    """Take the checksum of some cells. NaN has many forms, and all count as one."""
    return isal_zlib.crc32(np.where(np.isnan(values), np.float32(np.nan), values).tobytes())


def _window(tile: Tile) -> Window:
    return Window(tile.col, tile.row, tile.width, tile.height)
