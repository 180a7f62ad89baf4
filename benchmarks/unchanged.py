"""Prove that a change to the code has changed no output.

    python -m benchmarks.unchanged FOLDER before    # On the starting commit.
    python -m benchmarks.unchanged FOLDER after     # After each step.

Each run records every command's messages, exit status and files under FOLDER/NAME. Any run but
`before` is then compared with that one, byte for byte. Words after NAME keep only the jobs whose
names start with one of them, such as `demo`, `fault` or `case-tokyo`.
"""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from benchmarks.measure import CASES
from dwellgrid.cli import COMMANDS, main
from dwellgrid.jobs.demo import write_inputs

Job = tuple[str, list[str]]

METHODS = [
    "area",
    "proportional",
    "forest",
    "xgboost",
    "svr",
    "linear",
    "gwr",
    "mgwr",
    "local-forest",
]
# A report finds its outlines by cache keys, which change with every edit of the source.
CACHE_KEY = re.compile(rb'"[0-9a-f]{32}"')
MODEL = "[model]\n"
COUNT = 'table = "census.csv"\ncount = "population"\n'
DEMAND = 'demand = "demand.csv"\n'
GRID = "[grid]\n"

# Each variant of the demo's recipe is a command, and texts to replace in the recipe.
VARIANTS = {
    "demo-intervals": (
        "map",
        {
            MODEL: MODEL + 'intervals = true\nsplit = "blocks"\n',
            COUNT: COUNT + 'groups = ["women", "men"]\n',
            GRID: "years = [2010, 2015, 2020]\n" + GRID,
        },
    ),
    "demo-tune": ("map", {MODEL: MODEL + 'method = "svr"\ntune = true\nsplit = "holdout"\n'}),
    "demo-held-out": ("compare", {"[[validation]]": "[[totals]]", 'by = "town"\n': ""}),
    "demo-meca": ("grow", {DEMAND: DEMAND + 'method = "meca"\nepochs = 1\nruns = 2\n'}),
    "fault-key": ("map", {"like =": "lkie ="}),
    "fault-file": ("map", {"census.csv": "absent.csv"}),
    "fault-column": ("map", {COUNT: COUNT.replace("population", "people")}),
    "fault-layer": ("map", {'focal = "volume"': 'focal = "volumes"'}),
    "fault-formula": ("map", {"volume >= 4000": "volume >= "}),
    "fault-year": ("map", {GRID: "years = [1900]\n" + GRID}),
    "fault-ids": ("map", {'id = "code"\ntable': 'id = "code"\ntable_id = "population"\ntable'}),
    "fault-demand": ("grow", {DEMAND: 'demand = "census.csv"\n'}),
}


def jobs(inputs: Path) -> Iterator[Job]:
    """Give each job's name and its command line. Its outputs go to a folder of its name."""
    recipe = str(inputs / "recipe.toml")
    yield "help", ["--help"]
    for command in COMMANDS:
        yield f"help-{command}", [command, "--help"]
    for command in ("check", "layers", "compare", "grow"):
        yield f"demo-{command}", [command, recipe, "--out", f"demo-{command}"]
    yield "demo-map", ["map", recipe, "--density", "--out", "demo-map"]
    for method in METHODS:
        yield f"method-{method}", ["map", recipe, "--model", method, "--out", f"method-{method}"]
    for name, (command, changes) in VARIANTS.items():
        variant = str(_variant(inputs, name, changes))
        yield name, [command, variant, "--out", name]
        if name.startswith("fault"):
            yield f"{name}-check", ["check", variant, "--out", name]
    yield from _jobs_without_a_recipe(inputs)
    for case in sorted(CASES.glob("*/*.toml")):
        name = f"case-{case.parent.name}-{case.stem}"
        command = "grow" if "[growth]" in case.read_text("utf-8") else "map"
        yield name, [command, str(case), "--out", name]


def _jobs_without_a_recipe(inputs: Path) -> Iterator[Job]:
    blocks = str(inputs / "blocks.gpkg")
    volumes = [str(inputs / f"volume_{year}.tif") for year in (2000, 2020, 2010)]
    by = ["--by", str(inputs / "elevation.tif"), "--bins", "10,50"]
    yield "demo-totals", ["totals", "demo-intervals/population_2015.tif", blocks, *by]
    yield "demo-totals-groups", ["totals", "demo-intervals/groups_2020.tif", blocks]
    yield (
        "demo-score-map",
        ["score", "map", "demo-map/population_2020.tif", blocks, "population", "--by", "town"],
    )
    yield "demo-score-growth", ["score", "growth", *volumes, "--urban-from", "4000"]
    files = [
        str(inputs / name)
        for name in ("districts.gpkg", "census.csv", "elevation.tif", "roads.gpkg")
    ]
    yield "demo-init", ["init", *files, *volumes, "--out", "demo-init"]


def _variant(inputs: Path, name: str, changes: dict[str, str]) -> Path:
    path = inputs / f"{name}.toml"
    if not path.exists():
        text = (inputs / "recipe.toml").read_text("utf-8")
        for old, new in changes.items():
            assert old in text, f"The demo's recipe no longer has {old!r}."
            text = text.replace(old, new)
        path.write_text(text, "utf-8")
    return path


def record(folder: Path, name: str, arguments: list[str]) -> None:
    """Run one job in a folder. The clock stands still, so that timings cannot differ."""
    with chdir(folder), mock.patch("time.perf_counter", return_value=0.0):
        result = CliRunner().invoke(main, arguments, prog_name="dwellgrid", catch_exceptions=False)
    (folder / f"{name}.txt").write_text(
        f"{result.output}\nExit status {result.exit_code}\n", "utf-8"
    )
    shutil.rmtree(folder / name / ".cache", ignore_errors=True)


def recorded(folder: Path, name: str) -> dict[str, bytes]:
    """Give a job's messages and files by name, with the path of their own folder taken out."""
    files = [folder / f"{name}.txt", *(folder / name).glob("[!.]*")]
    contents = {file.name: file.read_bytes() for file in files if file.is_file()}
    if "report.html" in contents:
        contents["report.html"] = CACHE_KEY.sub(b"", contents["report.html"])
    return {name: data.replace(str(folder).encode(), b"") for name, data in contents.items()}


def run(root: Path, run_name: str, prefixes: tuple[str, ...]) -> int:
    """Give the number of jobs that differ from those of `before`."""
    inputs = root / "inputs"
    if not inputs.exists():  # A GeoPackage's checksum changes each time that it is written.
        write_inputs(inputs)
    folder = root / run_name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    differing = 0
    for name, arguments in jobs(inputs):
        if prefixes and not name.startswith(prefixes):
            continue
        record(folder, name, arguments)
        before = recorded(root / "before", name)
        after = recorded(folder, name)
        changed = sorted(file for file in before | after if before.get(file) != after.get(file))
        print(
            f"{name}: {'DIFFERS in ' + ', '.join(changed) if changed else 'the same'}", flush=True
        )
        differing += bool(changed)
    return differing


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(bool(run(Path(sys.argv[1]).resolve(), sys.argv[2], tuple(sys.argv[3:]))))
