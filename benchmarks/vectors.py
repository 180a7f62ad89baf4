"""Each layer made from features, through `dwellgrid layers` with an empty cache.

The inputs are synthetic.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.measure import CASES, Cost, Row, command

CRS = "EPSG:32633"
LAYERS = {
    "sum of points": 'it = { sum = "points.parquet", value = "value" }',
    "sum of lines": 'it = { sum = "roads.parquet", value = "length" }',
    "sum of polygons": 'it = { sum = "houses.parquet" }',
    "cover": 'it = { cover = "houses.parquet" }',
    "density of points": 'it = { density = "points.parquet", bandwidth = 2000 }',
    "density of lines": 'it = { density = "roads.parquet", bandwidth = 2000 }',
    "density, auto bandwidth": 'it = { density = "points.parquet" }',
    "distance to lines": 'it = { distance = "roads.parquet" }',
    "distance to polygons": 'it = { distance = "houses.parquet" }',
    "buildings": 'it = { buildings = "houses.parquet", height = "height", use = "use" }',
    "pca of 4 densities": 'it = { pca = ["d0", "d1", "d2", "d3"] }\n'
    + "\n".join(
        f'd{n} = {{ density = "points.parquet", where = "kind == {n}", bandwidth = 2000 }}'
        for n in range(4)
    ),
}


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        grid = f'resolution = 100\ncrs = "{CRS}"'
        _region(folder, 100)
        for layers in LAYERS.values():  # Compile first.
            _cost(folder, grid, folder / "zones.parquet", layers)
        for features in (10_000,) if quick else (10_000, 200_000, 2_000_000):
            size = f"{features:,} features, {_region(folder, features):,} cells"
            for job, layers in LAYERS.items():
                yield Row(
                    f"layer: {job}", size, _cost(folder, grid, folder / "zones.parquet", layers)
                )
        if (zones := CASES / "china" / "prefectures.gpkg").exists() and not quick:
            yield from china(folder, zones)


def china(folder: Path, zones: Path) -> Iterator[Row]:
    """The papers' size.

    Points in degrees, in no spatial order, crowd around places in the prefectures.
    """
    outlines = gpd.read_file(zones).to_crs(4326)
    towns = shapely.get_coordinates(outlines.sample_points(10, rng=0).array)
    for points in (3_000_000, 10_000_000, 30_000_000):
        rng, schema = (
            np.random.default_rng(0),
            pa.schema({"lon": pa.float64(), "lat": pa.float64()}),
        )
        with pq.ParquetWriter(folder / "poi.parquet", schema, use_dictionary=False) as file:
            for _ in range(points // 1_000_000):
                file.write(pa.table(list(_around(towns, 0.1, 1_000_000, rng).T), schema=schema))
        cost = _cost(
            folder, "resolution = 500", zones, 'it = { density = "poi.parquet", bandwidth = 2000 }'
        )
        yield Row("layer: density, China at 500 m", f"{points:,} points", cost)


def _around(towns: np.ndarray, spread: float, number: int, rng: np.random.Generator) -> np.ndarray:
    return towns[(len(towns) * rng.random(number) ** 2).astype(int)] + rng.laplace(
        0, spread, (number, 2)
    )


def _region(folder: Path, features: int) -> int:
    """Write 100 zones, and points, roads and houses around towns.

    Give the number of cells, five a feature.
    """
    rng, side_m = np.random.default_rng(0), 1000 * round((5 * features) ** 0.5 / 10)
    corner = np.array([400_000, 5_000_000])
    xy = (
        corner
        + _around(rng.uniform(0, side_m, (features // 2000 + 1, 2)), 1000, features, rng) % side_m
    )
    kind, value = rng.integers(0, 4, features), rng.gamma(2, 5, features)
    cols, rows = np.indices((10, 10)).reshape(2, -1) * side_m / 10 + corner[:, None]
    people = np.histogram2d(*(xy - corner).T, 10, [(0, side_m)] * 2)[0].ravel()
    files = {
        "zones": (
            shapely.box(cols, rows, cols + side_m / 10, rows + side_m / 10),
            {"population": people},
        ),
        "points": (shapely.points(xy), {"kind": kind, "value": value}),
        "roads": (
            shapely.linestrings(xy[:, None] + rng.normal(0, 40, (features, 4, 2)).cumsum(axis=1)),
            {},
        ),
        "houses": (
            shapely.box(*xy.T, *(xy + rng.uniform(5, 15, xy.shape)).T),
            {"use": kind, "height": value},
        ),
    }
    for name, (shapes, columns) in files.items():
        gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS).to_parquet(folder / f"{name}.parquet")
    return (side_m // 100) ** 2


def _cost(folder: Path, grid: str, zones: Path, layers: str) -> Cost:
    census = f'year = 2020\nzones = {json.dumps(str(zones))}\ncount = "population"'
    (folder / "recipe.toml").write_text(
        f"[grid]\n{grid}\n[[census]]\n{census}\n[layers]\n{layers}\n"
    )
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return command("layers", folder / "recipe.toml", "it", "--out", out)
