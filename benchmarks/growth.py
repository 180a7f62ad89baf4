"""Growth: the automata against the grid's size, the cost of runs, hindcasts, and the world at 1 km.

The world's inputs are synthetic. Three tables of skill on real cities follow the timings.
"""

import json
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks import growth_skill
from benchmarks.measure import CASES, Cost, Row, command, in_process, in_python
from dwellgrid.growth.automaton import roulette, share_out
from dwellgrid.jobs.score_growth import score_growth

HINDCASTS = {"changsha": ("volume", 2010, 2020), "valledupar": ("urban", 2000, 2015)}
WORLD = """
[grid]
like = "volume.tif"

[layers]
volume = { raster = "volume.tif", kind = "amount", fill = "unknown" }
urban = { formula = "volume >= 100000" }
slope = { raster = "slope.tif", kind = "level" }

[growth]
start = 2010
urban = "urban"
volume = "volume"
drivers = ["slope"]
exclude = "slope > 15"
regions = { zones = "regions.gpkg", id = "id" }
demand = "demand.csv"
"""


def run(quick: bool) -> Iterator[Row]:
    yield from automata(300 if quick else 1000)
    with tempfile.TemporaryDirectory() as folder:
        if CASES.is_dir():
            yield runs(Path(folder))
            yield from hindcasts(Path(folder), ["auto"] if quick else ["auto", "meca"])
        yield world(Path(folder), 12 if quick else 120)
    if CASES.is_dir():
        print(*growth_skill.tables(), sep="\n", flush=True)


def automata(side: int) -> Iterator[Row]:
    """The same square of sites, in a grid of its own size and in one ten times as wide."""
    random, rows = np.random.default_rng(0), np.arange(side * side)
    chance, ones = random.uniform(0.01, 1, len(rows)).astype("f4"), np.ones(len(rows), "f4")

    def spin(width: int) -> Cost:
        cells = rows // side * width + rows % side
        arguments = rows, cells, width, chance, ones
        return in_process(
            lambda: roulette(*arguments, np.ones(len(rows), "i1"), len(rows) / 5, random), repeats=4
        )

    size = f"{len(rows):,} sites"
    yield Row(
        "roulette, on ten times the grid",
        size,
        spin(10 * side),
        "the same on the small grid",
        spin(side),
    )
    upward = in_process(lambda: share_out(chance, 50 * ones, len(rows) / 5), repeats=3)
    yield Row("default automaton", size, upward, note="it is never given the grid")


def grown(case: str, out: Path, **growth: object) -> Cost:
    """Grow a real case in a fresh process, with some keys of its [growth] changed."""
    recipe = tomllib.loads((CASES / case / "hindcast.toml").read_text())
    recipe["growth"] |= growth
    call = f"dwellgrid.grow({recipe!r}, out={str(out)!r}, report=False)"
    return in_python("-c", f"import os, dwellgrid; os.chdir({str(CASES / case)!r}); {call}")


def runs(folder: Path) -> Row:
    grown("changsha", folder / "warm", runs=1)
    many, one = (grown("changsha", folder / f"runs{count}", runs=count) for count in (100, 1))
    return Row("grow, 100 runs", "Changsha", many, "a whole grow with one run", one)


def hindcasts(folder: Path, methods: list[str]) -> Iterator[Row]:
    for case, (layer, start, end) in HINDCASTS.items():
        for method in methods:
            cost = grown(case, out := folder / case / method, method=method)
            maps = (
                CASES / case / f"{layer}_{start}.tif",
                CASES / case / f"observed/{layer}_{end}.tif",
            )
            merit = score_growth(*maps, out / f"{layer}_{end}_observed.tif").measures[
                "figure_of_merit"
            ]
            check = json.loads((out / "summary.json").read_text())["growth"]["check"]
            note = (
                f"figure of merit {merit:.3f}; in its own {check['kind']}, AUC {check['auc']:.3f}"
            )
            note += f" and height RMSE {check['height']['rmse_m']:.2f} m" if check["height"] else ""
            yield Row(f"grow, {method}", case.title(), cost, note=note)


def world(folder: Path, per_degree: int) -> Row:
    """One scenario over nine decades, in which 31 regions double their volume.

    120 cells a degree are 1 km.
    """
    write_world(folder, per_degree)
    cost = command("grow", folder / "world.toml", "--no-report")
    summary = json.loads((folder / "out/summary.json").read_text())
    growth = summary["growth"]
    worst = max(abs(row["stock"] / row["demand"] - 1) for row in growth["demand"])
    note = (
        f"{growth['sites']:,} sites, {growth['runs']} runs; demand met to {worst:.0e}; "
        f"seconds: {summary['timings_s']}"
    )
    return Row(
        "grow, the world",
        f"{360 * 180 * per_degree**2:,} cells, 31 regions, 9 decades",
        cost,
        note=note,
    )


def write_world(folder: Path, per_degree: int) -> None:
    """Thirty-one squares of 24 degrees (28% of the cells).

    Towns of very unequal size lie on 0.4% of them.
    """
    random, side = np.random.default_rng(0), 24 * per_degree
    corners = [(-170 + 42 * (number % 8), 64 - 28 * (number // 8)) for number in range(31)]
    layout = {
        "count": 1,
        "dtype": "float32",
        "crs": "EPSG:4326",
        "nodata": np.nan,
        "tiled": True,
        "compress": "deflate",
    }
    place = {"width": 360 * per_degree, "height": 180 * per_degree, "sparse_ok": True}
    transform, stocks = from_origin(-180, 90, 1 / per_degree, 1 / per_degree), []
    with rasterio.open(
        folder / "volume.tif", "w", "GTiff", transform=transform, **place, **layout
    ) as file:
        for west, north in corners:
            volume_m3 = _towns(random, side)
            file.write(
                volume_m3,
                1,
                window=Window((west + 180) * per_degree, (90 - north) * per_degree, side, side),
            )
            stocks.append(volume_m3.sum(dtype=float))
    coarse = {"width": 720, "height": 360, "transform": from_origin(-180, 90, 0.5, 0.5)}
    with rasterio.open(folder / "slope.tif", "w", "GTiff", **coarse, **layout) as file:
        file.write(random.gamma(2, 3, (360, 720)).astype("f4"), 1)
    squares = [shapely.box(west, north - 24, west + 24, north) for west, north in corners]
    gpd.GeoDataFrame({"id": range(31)}, geometry=squares, crs="EPSG:4326").to_file(
        folder / "regions.gpkg"
    )
    rows = [
        {
            "scenario": "SSP2",
            "region": region,
            "year": year,
            "volume_m3": stock * (1 + (year - 2010) / 90),
        }
        for region, stock in enumerate(stocks)
        for year in range(2020, 2101, 10)
    ]
    pd.DataFrame(rows).to_csv(folder / "demand.csv", index=False)
    (folder / "world.toml").write_text(WORLD)


def _towns(random: np.random.Generator, side: int) -> np.ndarray:
    volume_m3 = np.zeros((side, side), "f4")
    for radius in np.minimum(1.2 * (1 + random.pareto(2, side**2 // 9000)), side / 60):
        reach = int(2 * radius) + 1
        row, col = random.integers(0, side - 2 * reach, 2)
        away = np.hypot(*np.ogrid[-reach:reach, -reach:reach]) / radius
        town = 3e6 * np.exp(-1.5 * away**2) * random.lognormal(0, 0.5, away.shape)
        volume_m3[row : row + 2 * reach, col : col + 2 * reach] += np.where(town > 1e4, town, 0)
    return volume_m3
