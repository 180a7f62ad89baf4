"""`totals` beside rasterstats and exactextract.

Each reads the same raster and the same file of zones, in process.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from exactextract import exact_extract
from rasterstats import zonal_stats

from benchmarks.measure import CASES, Row, command, in_process
from dwellgrid import map_population, totals
from dwellgrid.write.table import OUTPUT_SUFFIXES, write_table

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
            if side <= 3000:
                yield from _exposure_and_access(raster, zones, side, size)
        for side, number in [(500, 300)] if quick else [(500, 300), (1500, 1000)]:
            yield from _whole_run(folder / f"run_{side}", side, number)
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


def _exposure_and_access(raster: Path, zones: Path, side: int, size: str) -> Iterator[Row]:
    """`--mean` and `--near`, beside the scripts that an analyst would write for them."""
    ours = in_process(lambda: totals(raster, zones, mean=raster), 2)
    theirs = in_process(
        lambda: exact_extract(
            str(raster), gpd.read_file(zones), "weighted_mean", weights=str(raster), output="pandas"
        )
    )
    yield Row("totals --mean", size, ours, "exactextract", theirs)

    # There is a clinic to every 90 km2.
    places = np.random.default_rng(1).uniform(0, 100 * side, (side**2 // 9000, 2))
    clinics = gpd.GeoDataFrame(geometry=shapely.points(places), crs=CRS)
    bins = [1000, 5000]

    def by_buffers() -> None:
        polygons = gpd.read_file(zones)
        exact_extract(str(raster), polygons, "sum", output="pandas")
        for edge in bins:
            reach = gpd.GeoSeries([clinics.buffer(edge).union_all()], crs=CRS).explode()
            within = polygons.overlay(reach.to_frame("geometry"), keep_geom_type=True)
            exact_extract(str(raster), within, "sum", output="pandas")

    ours = in_process(lambda: totals(raster, zones, near=clinics, bins=bins), 2)
    yield Row("totals --near, 3 bands", size, ours, "buffers, exactextract", in_process(by_buffers))


def _whole_run(folder: Path, side: int, number: int) -> Iterator[Row]:
    """A census and three futures of four years, summed over other zones than its own."""
    folder.mkdir()
    _, census_zones = _synthetic(folder, side, number // 3)
    census = gpd.read_file(census_zones).assign(people=10_000)
    census_zones.unlink()
    weights, zones = _synthetic(folder, side, number)
    years = [2030, 2040, 2050, 2060]
    futures = pd.DataFrame(
        [(name, year, 4000 * number + year) for name in "abc" for year in years],
        columns=["scenario", "year", "people"],
    )
    recipe = {
        "grid": {"like": str(weights)},
        "census": [{"year": 2020, "zones": census, "count": "people"}],
        "totals": [{"table": futures, "count": "people"}],
        "years": [2020, *years],
        "layers": {"built": {"raster": str(weights), "kind": "amount"}},
    }
    out = map_population(recipe, out=folder / "out", model="proportional", report=False).folder
    rasters = sorted(map(str, out.glob("population_*.tif")))
    size = f"{len(rasters)} maps of {side**2:,} cells, {number:,} zones"
    ours = in_process(lambda: totals(out, zones), 2)
    peers = {
        "totals, a raster at a time": lambda: [totals(raster, zones) for raster in rasters],
        "exactextract": lambda: exact_extract(
            rasters, gpd.read_file(zones), "sum", output="pandas"
        ),
    }
    for peer, job in peers.items():
        yield Row("totals of a run", size, ours, peer, in_process(job))
    banded = in_process(lambda: totals(out, zones, by=weights, bins=[1, 5, 20]))
    yield Row("totals of a run --by, 4 bands", size, banded)
    table = totals(out, zones).table
    for suffix in OUTPUT_SUFFIXES:
        cost = in_process(partial(write_table, table, folder / f"table{suffix}"))
        yield Row(f"writing {suffix}", f"{len(table):,} rows", cost)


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
