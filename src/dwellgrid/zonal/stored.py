"""A map's homes, kept beside it: a raster alone cannot say whose people a shared cell holds.

``land_HASH.parquet`` has the polygons, once for all the rasters that share them.
``shares_RASTER.parquet`` has each polygon's rates in each band of one raster. The raster's tags name
both, and hold a digest of the second, so that another run's file is never taken for it.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from dwellgrid.crs import same_crs
from dwellgrid.errors import InputError
from dwellgrid.grid import Grid
from dwellgrid.read.rasters import tags_of
from dwellgrid.store import digest_of
from dwellgrid.when import When
from dwellgrid.zonal.homes import Homes
from dwellgrid.zones.zoning import Zoning, in_cells


def write_homes(raster: Path, homes: Homes, bands: Sequence[str]) -> dict[str, str]:
    """Store the homes of a raster's bands beside it, and give the tags that lead it to them."""
    land = _write_land(raster.parent, homes.zoning)
    shares = raster.with_name(f"shares_{raster.stem}.parquet")
    columns = {
        "band": np.repeat(bands, len(homes.zoning)),
        "per_weight": homes.per_weight.ravel(),
        "per_km2": homes.per_km2.ravel(),
    }
    table = pd.DataFrame(columns)
    table.to_parquet(shares, index=False)
    return {"land": land.name, "shares": shares.name, "shares_digest": _digest(table)}


def _write_land(folder: Path, zoning: Zoning) -> Path:
    grid = zoning.grid
    path = folder / f"land_{digest_of(grid, *zoning.rings)[:8]}.parquet"
    if not path.exists():
        shapes = shapely.transform(
            zoning.shapes, lambda col, row: grid.to_xy(row, col), interleaved=False
        )
        # Coordinates round the shapes a little, and a sliver of a cell can hold a whole zone's people.
        exact = {"in_cells": shapely.to_wkb(zoning.shapes)}
        gpd.GeoDataFrame(exact, geometry=shapes, crs=grid.crs).to_parquet(path, compression="zstd")
    return path


def _digest(shares: pd.DataFrame) -> str:
    return digest_of(shares[["per_weight", "per_km2"]].to_numpy().ravel())[:16]


@dataclass(frozen=True)
class StoredHomes:
    """The homes of one band, as they were stored. They can be placed on any part of its grid."""

    land: bytes  # The contents of the land file.
    land_name: str
    rates: np.ndarray | None  # Each polygon's `per_weight` and `per_km2`, if they were kept.

    def __repr__(self) -> str:
        return f"<homes of {self.land_name}>"

    def land_on(self, grid: Grid) -> Zoning:
        try:
            land = gpd.read_parquet(io.BytesIO(self.land))
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _damaged(self.land_name) from error
        if "in_cells" in land and same_crs(land.crs.to_wkt(), grid.crs):
            shapes = shapely.from_wkb(land["in_cells"].to_numpy())
            boxes = in_cells(land.envelope.to_numpy(), grid)
            if np.allclose(
                shapely.bounds(shapes), shapely.bounds(boxes), rtol=0, atol=1e-4, equal_nan=True
            ):
                return Zoning.of_cells(shapes, grid)
        return Zoning.of(land.geometry, grid)

    def on(self, land: Zoning) -> Homes:
        if self.rates is None:
            return Homes.evenly_peopled(land)
        return Homes(land, self.rates[:1], self.rates[1:])


def read_homes(folder: Path, tags: Mapping[str, str], band: str) -> StoredHomes | None:
    """Give the homes of a raster's band, if it is one of ours and its land file lies in `folder`."""
    land = _named_file(folder, tags, "land")
    if land is None:
        return None
    return StoredHomes(land.read_bytes(), land.name, _read_rates(folder, tags, band))


def homes_tags(raster: Path) -> dict[str, str]:
    """The tags that lead a raster to its homes, for another that is to share them."""
    return {
        tag: value
        for tag, value in tags_of(str(raster)).items()
        if tag in ("land", "shares", "shares_digest")
    }


def read_homes_of_maps(paths: Mapping[When, Path]) -> dict[When, StoredHomes]:
    """Give the homes of those maps of people that have them. A land file that they share is held once."""
    found = {}
    lands: dict[str, bytes] = {}
    for when, path in paths.items():
        if path.is_file() and (homes := read_homes(path.parent, tags_of(str(path)), "population")):
            found[when] = replace(homes, land=lands.setdefault(homes.land_name, homes.land))
    return found


def _read_rates(folder: Path, tags: Mapping[str, str], band: str) -> np.ndarray | None:
    path = _named_file(folder, tags, "shares")
    if path is None:
        return None
    try:
        shares = pd.read_parquet(path, columns=["band", "per_weight", "per_km2"])
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path.name) from error
    own = shares[shares["band"] == band]
    if _digest(shares) != tags.get("shares_digest") or own.empty:
        return None
    return own[["per_weight", "per_km2"]].to_numpy().T


def _named_file(folder: Path, tags: Mapping[str, str], tag: str) -> Path | None:
    path = folder / Path(tags.get(tag, "")).name
    return path if path.suffix == ".parquet" and path.is_file() else None


def _damaged(name: str) -> InputError:
    return InputError(
        f"{name}, which lies beside the map, is damaged. Copy it again, or make the map again."
    )
