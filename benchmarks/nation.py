"""`map` of a synthetic country from its buildings at 100 m, on threads and on a local Dask cluster.

The country has five cells a building, and lies in one UTM zone and beyond it. Its outlines are in
degrees and in no spatial order, which is the hardest case. `--quick` takes a tenth of each size.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

from benchmarks.inputs import around, difference, kept, write_recipe
from benchmarks.measure import Cost, Row, command

CRS = "EPSG:32633"
SIZES = (2_000_000, 20_000_000)
WORKERS = 2
BATCH = 250_000
LAYERS = """
houses = { buildings = "buildings.parquet", height = "height" }
volume_5 = { focal = "houses_volume", window = 5 }
"""
# An L of six corners, in degrees: about 1.5 by 2 m, before it is scaled.
OUTLINE = 1e-5 * np.array([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)])
WKB_POLYGON = np.dtype([("order", "u1"), ("header", "<u4", 3), ("xy", "<f8", OUTLINE.shape)])


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as out:  # Compile first.
        command("map", _recipe(50_000), "--no-report", "--out", out)
    for buildings in [size // 10 for size in SIZES] if quick else SIZES:
        recipe = _recipe(buildings)
        size = f"{buildings:,} buildings, {(_side_m(buildings) // 100) ** 2:,} cells"
        with tempfile.TemporaryDirectory() as threads, tempfile.TemporaryDirectory() as cluster:
            cost = command("map", recipe, "--no-report", "--workers", WORKERS, "--out", threads)
            yield Row(f"map, on {WORKERS} threads", size, cost, note=_pace(cost, buildings))
            cost, worker_mb = _on_cluster(recipe, cluster)
            gap = difference(Path(threads), Path(cluster))
            verdict = f"the maps differ by {gap:.1g}" if gap else "the same map in every cell"
            note = f"{_pace(cost, buildings)}; {worker_mb:,.0f} MB a worker; {verdict}"
            yield Row(f"map, on a cluster of {WORKERS} workers", size, cost, note=note)


def _pace(cost: Cost, buildings: int) -> str:
    return f"{1e6 * cost.seconds / buildings:.1f} s a million buildings"


def _on_cluster(recipe: Path, out: str) -> tuple[Cost, float]:
    """Give the command's own cost, and the greatest peak memory of a worker."""
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    # Dask sets its workers' variables in this process too. One of them makes malloc far slower, so
    # no command may inherit them.
    with mock.patch.dict(os.environ):
        cluster = LocalCluster(n_workers=WORKERS, threads_per_worker=1, **settings)
    with cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        cost = command("map", recipe, "--no-report", "--scheduler", address, "--out", out)
        return cost, max(client.run(_peak_mb).values())


def _peak_mb() -> float:
    """Ask Linux for this process's peak memory. `getrusage` would count its parent's too."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 2**10


def _recipe(buildings: int) -> Path:
    inputs = kept(_country, buildings)
    grid = f'resolution = 100\ncrs = "{CRS}"'
    return write_recipe(inputs, grid, inputs / "zones.parquet", LAYERS)


def _side_m(buildings: int) -> int:
    return 10_000 * round((5 * buildings) ** 0.5 / 100)


def _country(folder: Path, buildings: int) -> None:
    """Write the buildings a batch at a time, and square zones of 10 km whose people follow them."""
    rng = np.random.default_rng(0)
    side_m = _side_m(buildings)
    corner = np.array([500_000 - side_m / 2, 5_000_000])
    towns = rng.uniform(0, side_m, (buildings // 2000, 2))
    edges = np.arange(0, side_m + 1, 10_000)
    people = np.zeros((len(edges) - 1,) * 2)
    to_degrees = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True)
    column = {"encoding": "WKB", "geometry_types": ["Polygon"]}
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": column}}
    schema = pa.schema({"height": pa.float32(), "geometry": pa.binary()}, {"geo": json.dumps(geo)})
    with pq.ParquetWriter(folder / "buildings.parquet", schema, use_dictionary=False) as file:
        for first in range(0, buildings, BATCH):
            count = min(BATCH, buildings - first)
            xy = around(towns, 1000, count, rng) % side_m
            scales = rng.uniform(4, 12, count)
            heights = 3 + rng.gamma(2, 3, count)
            people += np.histogram2d(*xy.T, [edges, edges], weights=scales**2 * heights / 150)[0]
            degrees = np.column_stack(to_degrees.transform(*(corner + xy).T))
            wkb = np.empty(count, WKB_POLYGON)
            wkb["order"] = 1
            wkb["header"] = (3, 1, len(OUTLINE))  # A polygon, its rings, and their vertices.
            wkb["xy"] = degrees[:, None] + OUTLINE * scales[:, None, None]
            buffers = [None, pa.py_buffer(wkb.view(np.uint8))]
            cells = pa.Array.from_buffers(pa.binary(WKB_POLYGON.itemsize), count, buffers)
            file.write(pa.table([heights, cells], schema.names).cast(schema))
    x, y = np.meshgrid(edges[:-1] + corner[0], edges[:-1] + corner[1], indexing="ij")
    squares = shapely.box(x, y, x + 10_000, y + 10_000).ravel()
    zones = gpd.GeoDataFrame({"population": people.ravel().round()}, geometry=squares, crs=CRS)
    zones.to_parquet(folder / "zones.parquet")
