"""Whole maps of real places.

China against the baseline, its report and its series, Tokyo against bare imports, and China at
100 m.
"""

import compileall
import json
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import rasterio

import dwellgrid
from benchmarks.measure import CASES, Cost, Row, best_in_turns, command, in_process, in_python
from benchmarks.released import COMMIT, released

CHINA = CASES / "china"
COVARIATES = ("lights", "lights_15", "lights_45", "to_lit", "elevation", "slope")
LAND = "9.5M land cells"


def run(quick: bool) -> Iterator[Row]:
    # An installer compiles the Python files, which a checkout may never have done.
    compileall.compile_dir(Path(dwellgrid.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        yield from start_up(Path(name))
        yield from against_the_baseline(Path(name))
        yield from series(Path(name))
        if not quick:
            yield from fine_grids(Path(name))


def fresh(folder: Path, recipe: Path, *options: str, by: Callable[..., Cost] = command) -> Cost:
    """Map with an empty cache."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return by("map", recipe, "--out", folder / "out", *options)


def edited(folder: Path, name: str, changes: dict[str, str]) -> Path:
    """A copy of one of China's recipes, beside links to its files."""
    for source in CHINA.iterdir():
        if not (folder / source.name).exists():
            (folder / source.name).symlink_to(source)
    text = (CHINA / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "edited.toml").write_text(text)
    return folder / "edited.toml"


def start_up(folder: Path) -> Iterator[Row]:
    towns = CASES / "tokyo/towns.toml"
    fresh(folder, towns)  # Compiles the kernels.
    imports = min(in_python("-c", "import rasterio, geopandas, xgboost") for _ in range(3))
    yield Row("--help", "", min(command("--help") for _ in range(3)))
    yield Row(
        "map, Tokyo's towns",
        "934 zones",
        min(fresh(folder, towns) for _ in range(3)),
        "imports",
        imports,
    )


def against_the_baseline(folder: Path) -> Iterator[Row]:
    raw, layers = CHINA / "prefectures.toml", folder / "layers"
    yield Row("layers, China", LAND, command("layers", raw, *COVARIATES, "--out", layers))
    text = raw.read_text()
    table = "".join(
        f'{name} = {{ raster = "layers/{name}.tif", kind = "level" }}\n' for name in COVARIATES
    )
    ready = edited(folder, raw.name, {text[text.index("[layers]") :]: f"[layers]\n{table}"})
    paths = (layers / f"{name}.tif" for name in COVARIATES)
    script = in_python(
        "-m",
        "benchmarks.baseline",
        CHINA / "prefectures.gpkg",
        "population",
        folder / "rf.tif",
        *paths,
    )
    with released() as old:
        for model in ("auto", "forest"):
            job = partial(fresh, folder, ready, "--no-report", "--model", model)
            ours, theirs = best_in_turns(job, partial(job, by=old.command))
            name = f"map {model}, China from ready layers"
            yield Row(name, LAND, ours, "forest script", script)
            yield Row(name, LAND, ours, COMMIT, theirs)
    plain, reported = best_in_turns(
        partial(fresh, folder, raw, "--no-report"), partial(fresh, folder, raw, "--report")
    )
    yield Row("map, China from its raw rasters", LAND, plain)
    size_mb = (folder / "out/report.html").stat().st_size / 1e6
    yield Row(
        "its report",
        LAND,
        Cost(reported.seconds - plain.seconds),
        "the map",
        plain,
        f"{size_mb:.1f} MB",
    )


def series(folder: Path) -> Iterator[Row]:
    """The provinces' totals are synthetic: those of 2000, grown by half a percent a year."""
    rows = [line.split(",") for line in (CHINA / "past_provinces.csv").read_text().splitlines()[1:]]
    first = {code: float(people) for code, year, people in rows if year == "2000"}
    lines = [
        f"{code},{year},{n * 1.005 ** (year - 2000):.0f}"
        for code, n in first.items()
        for year in range(1990, 2020)
    ]
    (folder / "annual.csv").write_text("\n".join(["code,year,population", *lines]))
    costs = []
    for start in (2015, 1990):
        changes = {
            "[2000, 2010, 2020]": f"{{ from = {start}, to = 2020 }}",
            "past_provinces.csv": "annual.csv",
        }
        costs.append(fresh(folder, edited(folder, "backcast.toml", changes), "--no-report"))
    with rasterio.open(folder / "out/population_2000.tif") as file:
        profile, people = (
            {**file.meta, "driver": "COG", "compress": "deflate", "level": 1},
            file.read(),
        )

    def write() -> None:
        with rasterio.open(
            folder / "plain.tif", "w", resampling="average", num_threads="all_cpus", **profile
        ) as file:
            file.write(people)

    added = Cost((costs[1].seconds - costs[0].seconds) / 25, costs[1].peak_mb)
    note = f"{costs[0].peak_mb:.0f} MB for 6 years"
    yield Row(
        "an added year of 31, China", LAND, added, "writing its GeoTIFF", in_process(write, 3), note
    )


def fine_grids(folder: Path) -> Iterator[Row]:
    with rasterio.open(CHINA / "lights_2020.tif") as file:
        crs = json.dumps(file.crs.to_proj4())
    for metres in (300, 100):
        grid = {'like = "lights_2020.tif"': f"resolution = {metres}\ncrs = {crs}"}
        recipe, done, used = edited(folder, "prefectures.toml", grid), threading.Event(), []
        shutil.rmtree(folder / "out", ignore_errors=True)
        watcher = threading.Thread(target=watch_disk, args=(folder, done, used))
        watcher.start()
        try:
            cost = fresh(folder, recipe)
        finally:
            done.set()
            watcher.join()
        shape = json.loads((folder / "out/summary.json").read_text())["grid"]
        land_cells = 9.5e12 / metres**2
        disk_gb = (max(used) - used[0]) / 1e9
        note = f"{disk_gb:.1f} GB of disk, {cost.seconds / land_cells * 1e9:.0f} ns a land cell"
        cells = f"{shape['height'] * shape['width'] / 1e6:,.0f}M cells"
        yield Row(f"map and report, China at {metres} m", cells, cost, note=note)


def watch_disk(folder: Path, done: threading.Event, used: list[int]) -> None:
    while not used or not done.wait(0.5):
        used.append(shutil.disk_usage(folder).used)
