"""Vector layers on the real cases: Tokyo's outlines of buildings, and points across China."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.inputs import around, kept, write_recipe
from benchmarks.measure import CASES, Row, command
from benchmarks.released import released
from benchmarks.vectors import beside, warm

OUTLINES = CASES / "tokyo" / "outlines.parquet"
PREFECTURES = CASES / "china" / "prefectures.gpkg"
GRID = 'resolution = 100\ncrs = "EPSG:6677"'
FILES = {"outlines.parquet": "GeoParquet", "outlines.gpkg": "a GeoPackage in degrees"}
# Only the reading differs among formats, so these are measured for one layer.
OTHER_FORMATS = {
    "outlines.shp": "a Shapefile in degrees",
    "outlines.fgb": "FlatGeobuf in degrees",
    "outlines.geojson": "GeoJSON",
    "outlines.csv": "WKT in a CSV file",
}
LAYERS = {
    "buildings": 'it = {{ buildings = "{}", height = "height_m" }}',
    "sum of polygons": 'it = {{ sum = "{}" }}',
    "cover": 'it = {{ cover = "{}" }}',
    "distance to polygons": 'it = {{ distance = "{}" }}',
}


def run(quick: bool) -> Iterator[Row]:
    if OUTLINES.exists():
        yield from tokyo(copies_a_side=1 if quick else 3)
    if PREFECTURES.exists() and not quick:
        yield from china()


def tokyo(copies_a_side: int) -> Iterator[Row]:
    inputs = kept(_tiled_outlines, copies_a_side)
    count = pq.read_metadata(inputs / "outlines.parquet").num_rows
    jobs = [*product(FILES.items(), LAYERS), *product(OTHER_FORMATS.items(), ["buildings"])]
    with released() as before:
        warm(before)
        _warm_readers()
        for (file, kind), name in jobs:
            recipe = write_recipe(inputs, GRID, inputs / "zones.parquet", LAYERS[name].format(file))
            yield from beside(name, f"{count:,} of Tokyo's outlines, as {kind}", recipe, before)


def _warm_readers() -> None:
    """Compile the kernels that read text and project crowds, which `warm` does not reach."""
    inputs = kept(_tiled_outlines, 1)
    layers = LAYERS["buildings"].format("outlines.csv")
    with tempfile.TemporaryDirectory() as out:
        command(
            "layers", write_recipe(inputs, GRID, inputs / "zones.parquet", layers), "--out", out
        )


def _tiled_outlines(folder: Path, copies_a_side: int) -> None:
    """Lay copies of the outlines side by side, in one zone."""
    outlines = gpd.read_parquet(OUTLINES)
    west, south, east, north = outlines.total_bounds
    tiled = pd.concat(
        outlines.set_geometry(outlines.translate(across * (east - west), up * (north - south)))
        for across, up in np.ndindex(copies_a_side, copies_a_side)
    ).reset_index(drop=True)
    tiled.to_parquet(folder / "outlines.parquet")
    in_degrees = tiled.to_crs(4326)
    for suffix in ("gpkg", "shp", "fgb", "geojson"):
        in_degrees.to_file(folder / f"outlines.{suffix}")
    in_degrees.to_wkt(rounding_precision=12).to_csv(folder / "outlines.csv", index=False)
    ground = [shapely.box(*tiled.total_bounds)]
    zones = gpd.GeoDataFrame({"population": [len(tiled)]}, geometry=ground, crs=tiled.crs)
    zones.to_parquet(folder / "zones.parquet")


def china() -> Iterator[Row]:
    """The papers' size: points in degrees and in no order, around places in the prefectures."""
    outlines = gpd.read_file(PREFECTURES).to_crs(4326)
    towns = shapely.get_coordinates(outlines.sample_points(10, rng=0).array)
    schema = pa.schema({"lon": pa.float64(), "lat": pa.float64()})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        layers = 'it = { density = "poi.parquet", bandwidth = 2000 }'
        recipe = write_recipe(folder, "resolution = 500", PREFECTURES, layers)
        for points in (3_000_000, 10_000_000, 30_000_000):
            rng = np.random.default_rng(0)
            with pq.ParquetWriter(folder / "poi.parquet", schema, use_dictionary=False) as file:
                for _ in range(points // 1_000_000):
                    file.write(pa.table(list(around(towns, 0.1, 1_000_000, rng).T), schema=schema))
            yield from beside("density, China at 500 m", f"{points:,} points", recipe, None)
