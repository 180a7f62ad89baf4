"""Each command, raster layer and model, on synthetic regions.

The sizes are a small one, the usual one and ten times that. The first run and the largest map are
also measured beside the released code, and `python -m benchmarks.sizes` measures only those.
"""

import compileall
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from scipy import ndimage

import dwellgrid
from benchmarks.measure import Cost, Row, best_in_turns, command, in_process
from benchmarks.released import COMMIT, released
from dwellgrid.jobs.vocabulary import VOCABULARY

CRS = "EPSG:32633"
SIZES = ((320, 64), (1000, 400), (3160, 2500))  # Cells and zones: a side, and in all.
RECIPE = """
[grid]
resolution = 100

[[census]]
year = 2020
zones = "zones.gpkg"
id = "code"
count = "population"

[layers]
volume = { raster = "volume.tif", kind = "amount" }
elevation = { raster = "elevation.tif", kind = "level" }
land = { raster = "land.tif", kind = "class" }
town = { formula = "volume > 20000" }
nearby = { focal = "volume", window = 15 }
slope = { slope = "elevation" }
to_town = { distance = "town" }
forest = { cover = "land.tif", classes = [2], covariate = false }

[compare]
models = ["auto", "proportional", "xgboost"]
"""


def write_region(folder: Path, side: int, zones: int) -> None:
    """Its rasters are in another projection than the grid's, so that all are resampled."""
    rng = np.random.default_rng(side)
    hills, towns = (ndimage.zoom(rng.normal(size=(side // 20,) * 2), 20, order=1) for _ in range(2))
    volume = 15_000 * np.maximum(towns - 0.3, 0) * rng.gamma(2, 1, hills.shape)
    rasters = {
        "volume": volume,
        "elevation": 500 + 200 * hills,
        "land": np.digitize(hills, [-0.5, 0.5]),
    }
    place = {
        "crs": CRS,
        "transform": Affine(100, 0, 300_000, 0, -100, 5_500_000),
        "tiled": True,
        "compress": "deflate",
    }
    for name, values in rasters.items():
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", side, side, 1, dtype="float32", **place
        ) as file:
            file.write(values, 1)
    edges = np.linspace(0, side, int(zones**0.5) + 1).astype(int)
    people = volume * np.exp(0.3 * hills) / 300
    spans = list(itertools.product(itertools.pairwise(edges), repeat=2))
    counts = [
        people[top:bottom, left:right].sum().round() for (top, bottom), (left, right) in spans
    ]
    boxes = [
        shapely.box(*place["transform"] @ (x[0], y[1]), *place["transform"] @ (x[1], y[0]))
        for y, x in spans
    ]
    columns = {"code": range(len(spans)), "population": counts, "year": 2020}
    gpd.GeoDataFrame(columns, geometry=boxes, crs=CRS).to_file(folder / "zones.gpkg")
    (folder / "recipe.toml").write_text(RECIPE)


def run(quick: bool) -> Iterator[Row]:
    yield from beside_the_release(quick)
    for warming, (side, zones) in [
        (True, SIZES[0]),
        *((False, size) for size in SIZES[: 2 if quick else 3]),
    ]:
        with tempfile.TemporaryDirectory() as name:
            write_region(Path(name), side, zones)
            rows = list(measure(Path(name), size_in_words(side, zones), warming))
        yield from [] if warming else rows


def measure(folder: Path, size: str, warming: bool) -> Iterator[Row]:
    recipe, zones, people = (
        folder / "recipe.toml",
        folder / "zones.gpkg",
        folder / "out/population_2020.tif",
    )
    fresh = (folder / f"out{number}" for number in itertools.count())
    for layer in ("volume", "elevation", "land", "town", "nearby", "slope", "to_town", "forest"):
        job = partial(
            dwellgrid.write_layers, recipe, [layer], out=folder / "out"
        )  # Each finds its parents cached.
        yield Row(f"layer {layer}, in Python", size, in_process(job))
    for model in VOCABULARY.methods:
        job = partial(dwellgrid.map_population, recipe, model=model, report=False)
        yield Row(f"model {model}, layers cached, in Python", size, in_process(job))
    jobs = {
        "init": (
            [zones, folder / "volume.tif"],
            partial(dwellgrid.init, zones, [folder / "volume.tif"]),
        ),
        "check": ([recipe], partial(dwellgrid.check, recipe)),
        "layers": ([recipe], partial(dwellgrid.write_layers, recipe)),
        "map": ([recipe], partial(dwellgrid.map_population, recipe)),
        "compare": ([recipe], partial(dwellgrid.compare, recipe)),
        "totals": ([people, zones], partial(dwellgrid.totals, people, zones)),
        "score map": (
            [people, zones, "population"],
            partial(dwellgrid.score_map, people, zones, "population"),
        ),
    }
    for name, (arguments, job) in jobs.items():
        writes = name in ("init", "layers", "map", "compare")
        python = in_process(partial(job, **({"out": next(fresh)} if writes else {})))
        if not warming:
            cost = command(*name.split(), *arguments, *(["--out", next(fresh)] if writes else []))
            yield Row(f"dwellgrid {name}", size, cost, note=f"{python.seconds:.2g} s in Python")


def beside_the_release(quick: bool) -> Iterator[Row]:
    """The time that a first run spends compiling, and then the largest map."""
    with tempfile.TemporaryDirectory() as name, released() as old:
        folder = Path(name)
        out = folder / "out"
        # An installer compiles the Python files, which a checkout may never have done.
        compileall.compile_dir(Path(dwellgrid.__file__).parent, quiet=1)
        commands = (command, old.command)
        kernels_of = {command: folder / "our kernels", old.command: folder / "their kernels"}

        def fresh(run_command: Callable[..., Cost], *arguments: object) -> Cost:
            """Run with no layers cached."""
            shutil.rmtree(out, ignore_errors=True)
            with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(kernels_of[run_command])):
                return run_command(*arguments, out)

        def first(run_command: Callable[..., Cost], *arguments: object) -> Cost:
            """Run with no kernels either."""
            shutil.rmtree(kernels_of[run_command], ignore_errors=True)
            return fresh(run_command, *arguments)

        def compiling(*arguments: object) -> Iterator[Cost]:
            """How much longer each side's best first run takes than its best second run."""
            jobs = []
            for each in commands:
                jobs += [partial(first, each, *arguments), partial(fresh, each, *arguments)]
            costs = best_in_turns(*jobs)
            for cold, warm in zip(costs[::2], costs[1::2], strict=True):
                yield Cost(cold.seconds - warm.seconds)

        ours, theirs = compiling("demo")
        yield Row("compiling, in the first dwellgrid demo", "", ours, COMMIT, theirs)

        to_map = ("map", folder / "recipe.toml", "--out")
        write_region(folder, *SIZES[0])
        ours, theirs = compiling(*to_map)
        yield Row("compiling, in the first dwellgrid map", "", ours, COMMIT, theirs)

        side, zones = SIZES[1 if quick else 2]
        write_region(folder, side, zones)
        ours, theirs = best_in_turns(*(partial(fresh, each, *to_map) for each in commands))
        yield Row("dwellgrid map", size_in_words(side, zones), ours, COMMIT, theirs)


def size_in_words(side: int, zones: int) -> str:
    return f"{side**2 / 1e6:.2g}M cells, {zones:,} zones"


if __name__ == "__main__":
    for row in beside_the_release(quick=False):
        print(f"{row.job} {row.size}: {row.ours.seconds:.3g} s against {row.theirs.seconds:.3g} s")
