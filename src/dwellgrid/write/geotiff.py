"""Cloud-Optimised GeoTIFFs, written tile by tile and read back to check them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from dwellgrid.errors import OutputError
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.tiles import TILE_SIZE, Engine

Tiles = Iterable[tuple[Tile, np.ndarray]]


def tiles_of(
    engine: Engine, fields: Sequence[Field], tiles: Sequence[Tile] | None = None, label: str = ""
) -> Tiles:
    """Compute fields as the bands of some tiles, by default all."""
    tiles = engine.tiles(fields[0].grid) if tiles is None else tiles
    return engine.map(
        lambda tile: (tile, np.stack([field.read(tile) for field in fields])), tiles, label
    )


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
    """Write float32 bands, NaN wherever no tile is given, and give each band's sum.

    The file is read back to check it, unless it is `audited`: the audit reads it all anyway.
    """
    plain = path.with_suffix(".plain.tif")
    layout = {
        "tiled": True,
        "blockxsize": TILE_SIZE,
        "blockysize": TILE_SIZE,
        "interleave": "band",
        "sparse_ok": True,
    }
    place = {
        "crs": grid.crs,
        "transform": grid.transform,
        "height": grid.height,
        "width": grid.width,
    }
    given, written = np.zeros((2, len(bands))), []
    try:
        with rasterio.open(
            plain,
            "w",
            "GTiff",
            count=len(bands),
            dtype="float32",
            nodata=np.nan,
            bigtiff="yes",
            **place,
            **layout,
        ) as file:
            file.descriptions, file.units = tuple(bands), (tags.get("units", ""),) * len(bands)
            file.update_tags(**tags)
            for tile, values in tiles:
                values = values.reshape(len(bands), *tile.shape)
                file.write(values, window=_window(tile))
                given += _tally(values)
                written.append(tile)
        options = {
            "compress": "deflate",
            "level": 1,
            "num_threads": engine.workers,
            "bigtiff": "if_safer",
        }
        rasterio.shutil.copy(
            plain, path, "COG", resampling="nearest" if classes else "average", **options
        )
        found = (
            given if audited else sum(_read_back(path, written, engine.local), np.zeros_like(given))
        )
    except (RasterioError, CPLE_BaseError) as error:
        raise OutputError(f"Cannot write {path.name}: {error}. Is the disk full?") from error
    finally:
        plain.unlink(missing_ok=True)
    # GDAL can lose a block to a full disk without raising.
    if not np.allclose(found, given, rtol=1e-9, atol=0):
        raise OutputError(f"{path.name} does not hold what was written to it. Is the disk full?")
    return found[0]


def _window(tile: Tile) -> Window:
    return Window(tile.col, tile.row, tile.width, tile.height)


def _tally(values: np.ndarray) -> np.ndarray:
    """Each band's sum and its number of known cells."""
    known = ~np.isnan(values)
    return np.array(
        [
            np.where(known, values, 0).sum(axis=(1, 2), dtype=np.float64),
            [np.count_nonzero(k) for k in known],
        ]
    )


def _read_back(path: Path, tiles: list[Tile], engine: Engine) -> Iterator[np.ndarray]:
    def chunk(batch: list[Tile]) -> np.ndarray:
        with rasterio.open(path) as file:
            return np.sum([_tally(file.read(window=_window(tile))) for tile in batch], axis=0)

    return engine.map(chunk, [tiles[first : first + 8] for first in range(0, len(tiles), 8)])
