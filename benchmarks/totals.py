"""`totals` beside rasterstats and exactextract.

Each reads the same raster and the same file of zones, in process.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from exactextract import exact_extract
from rasterstats import zonal_stats

from benchmarks.measure import CASES, Row, command, in_process
from dwellgrid import map_population, totals

CRS = "EPSG:32633"


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for side, number in [(500, 300)] if quick else [(500, 300), (3000, 3000), (9500, 30_000)]:
            raster, zones = _synthetic(folder, side, number)
            size = f"{side**2:,} cells, {number:,} zones"
            yield from _beside_peers(raster, zones, size)
            yield Row("totals, as a command", size, command("totals", raster, zones))
            yield Row(
                "totals --by, 4 bands",
                size,
                command("totals", raster, zones, "--by", raster, "--bins", "1,5,20"),
            )
        for recipe, zones in (
            ("tokyo/wards.toml", "areas.gpkg"),
            ("china/prefectures.toml", "counties.gpkg"),
        ):
            if (CASES / recipe).exists() and not quick:
                out = folder / Path(recipe).parent
                map_population(CASES / recipe, out=out, model="proportional", report=False)
                yield from _beside_peers(
                    next(out.glob("population_*.tif")), (CASES / recipe).with_name(zones), recipe
                )


def _beside_peers(raster: Path, zones: Path, size: str) -> Iterator[Row]:
    def placed() -> gpd.GeoDataFrame:
        with rasterio.open(raster) as file:
            return gpd.read_file(zones).to_crs(file.crs)

    ours = in_process(lambda: totals(raster, zones), 3)
    peers = {
        "exactextract": lambda: exact_extract(str(raster), placed(), "sum", output="pandas"),
        "rasterstats": lambda: zonal_stats(placed().geometry, raster, stats="sum"),
    }
    for peer, job in peers.items():
        yield Row("totals", size, ours, peer, in_process(job))


def _synthetic(folder: Path, side: int, number: int) -> tuple[Path, Path]:
    """A square of 100 m cells, and zones that tile it, with about a vertex a cell of border."""
    rng, extent = np.random.default_rng(0), shapely.box(0, 0, 100 * side, 100 * side)
    layout = {
        "tiled": True,
        "blockxsize": 512,
        "blockysize": 512,
        "compress": "deflate",
        "nodata": np.nan,
    }
    place = CRS, Affine(100, 0, 0, 0, -100, 100 * side)
    with rasterio.open(
        folder / "people.tif", "w", "GTiff", side, side, 1, *place, "float32", **layout
    ) as file:
        file.write(5 * rng.standard_exponential((side, side), np.float32), 1)
    seeds = shapely.multipoints(rng.uniform(0, 100 * side, (number, 2)))
    shapes = shapely.intersection(
        shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=extent)), extent
    )
    gpd.GeoSeries(shapely.segmentize(shapes, 100), crs=CRS).to_file(folder / "zones.gpkg")
    return folder / "people.tif", folder / "zones.gpkg"
