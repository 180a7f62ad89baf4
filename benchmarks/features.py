"""The features that no other section times, at two sizes that are ten times apart.

Each job is run as a command and from Python, each time with empty caches.
`python -m benchmarks.features SCALE WORD...` runs the jobs with a word in their names, at a scale
of up to 10.
"""

import itertools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import dwellgrid
from benchmarks import feature_inputs as inputs
from benchmarks import feature_recipes as recipes
from benchmarks.inputs import kept
from benchmarks.measure import Cost, Row, command, in_process
from tests.served import serving

SCALES = (1, 10)
# Python's name for a command, and the command line's for an option, where they are spelt otherwise.
FUNCTIONS = {"map": "map_population", "layers": "write_layers", "score growth": "score_growth"}
OPTIONS = {"counts": "count", "urban_from_m3": "urban-from"}


@dataclass(frozen=True)
class Job:
    """A command's arguments, and its options as Python names them. `out` is its output's name."""

    name: str
    size: str
    arguments: Sequence[Any]
    options: dict[str, Any] = field(default_factory=dict)
    out: str | None = "out"

    @property
    def command(self) -> str:
        return self.name.partition(",")[0]

    def from_python(self, folder: Path) -> Cost:
        function = getattr(dwellgrid, FUNCTIONS.get(self.command, self.command))

        def call() -> None:
            result = function(*self.arguments, **self._options(folder))
            assert not getattr(result, "problems", None), result.problems

        with warnings.catch_warnings(action="ignore"):
            return in_process(call)

    def as_command(self, folder: Path) -> Cost:
        words: list[Any] = self.command.split()
        for argument in self.arguments:
            words += argument if isinstance(argument, list) else [argument]
        for key, value in self._options(folder).items():
            option = OPTIONS.get(key, key)
            if isinstance(value, bool):
                words.append(f"--{option}" if value else f"--no-{option}")
            elif isinstance(value, list):
                words += [f"--{option}", ",".join(map(str, value))]
            else:
                words += [f"--{option}", value]
        return command(*words)

    def _options(self, folder: Path) -> dict[str, Any]:
        return self.options | ({"out": folder / self.out} if self.out else {})


def run(quick: bool) -> Iterator[Row]:
    with jobs_at(SCALES[0]) as jobs:
        for job in jobs:
            afresh(job.from_python)  # This imports the modules, and loads the kernels.
    for scale in SCALES[:1] if quick else SCALES:
        with jobs_at(scale) as jobs:
            yield from map(measured, jobs)


def measured(job: Job) -> Row:
    note = f"{afresh(job.from_python).seconds:.2g} s in Python"
    return Row(job.name, job.size, afresh(job.as_command), note=note)


def afresh(run_job: Callable[[Path], Cost]) -> Cost:
    """Run a job in an empty folder, with no layers cached and nothing downloaded."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with mock.patch.dict(os.environ, DWELLGRID_CACHE=str(folder / "downloads")):
            return run_job(folder)


@contextmanager
def jobs_at(scale: int) -> Iterator[Iterator[Job]]:
    """Give the jobs of one size. Meanwhile a server on loopback stands for the public sources."""
    with (
        tempfile.TemporaryDirectory() as name,
        serving(kept(inputs.write_sources, scale)) as server,
        mock.patch.dict(os.environ, DWELLGRID_MIRROR=server.url, no_proxy="127.0.0.1"),
    ):
        parts = (_jobs_of_inputs, _jobs_of_recipes, _jobs_of_maps)
        yield itertools.chain.from_iterable(part(scale, Path(name)) for part in parts)


def _jobs_of_inputs(scale: int, scratch: Path) -> Iterator[Job]:
    folder = kept(inputs.write_tables, scale)
    zones = folder / "zones.gpkg"
    size = f"{inputs.TABLE_ZONES * scale:,} zones by sex and age"
    for table in ("long.csv", "wide.csv", "wide.xlsx"):
        yield Job(f"init, {table}", size, [zones, [folder / table]])
    recipe = _saved(scratch, recipes.LONG_TABLE.format(folder=folder.as_posix()))
    yield Job("check, long.csv", size, [recipe])

    folder = kept(inputs.write_survey, scale)
    size = f"{inputs.TABLE_ZONES:,} zones, {inputs.SURVEY_COLUMNS * scale:,} columns"
    yield Job("init, a survey", size, [folder / "zones.gpkg", [folder / "survey_2020.csv"]])

    size = f"{inputs.BUILDINGS * scale:,} buildings, four rasters"
    yield Job("fetch", size, [_saved(scratch, recipes.PUBLIC)])


def _jobs_of_recipes(scale: int, scratch: Path) -> Iterator[Job]:
    folder = kept(inputs.write_region, scale)
    size = f"{inputs.CELLS * scale:,} cells, {inputs.CENSUS_ZONES * scale:,} zones"
    recipe = partial(_region_recipe, folder, scratch)
    yield Job("layers, NetCDF", size, [recipe(recipes.NETCDF), ["heat"]])
    variants = {
        "map": recipe(),
        "map, intervals": recipe(recipes.INTERVALS),
        "map, validation": recipe(recipes.VALIDATION),
        "map, 8 groups": recipe(census=recipes.ONE_CENSUS + recipes.GROUP_COLUMNS),
        "map, 5 years of 8 groups": recipe(recipes.PAST, recipes.GROUP_COLUMNS, recipes.YEARS),
        "grow, 4 maps, estimated demand": recipe(
            recipes.GROWTH + recipes.ESTIMATED_DEMAND, census=""
        ),
        "grow, 2 maps with 3 runs": recipe(
            recipes.GROWTH + recipes.KEPT_RUNS, "", recipes.LAST_YEAR
        ),
    }
    for name, path in variants.items():
        yield Job(name, size, [path], {"report": False})
    volumes = [folder / f"volume_{year}.tif" for year in (2000, 2020, 2010)]
    yield Job("score growth", size, volumes, {"urban_from_m3": 4000}, out=None)


def _jobs_of_maps(scale: int, scratch: Path) -> Iterator[Job]:
    """These start from a finished map, which has intervals and groups."""
    folder = kept(inputs.write_region, scale)
    census = recipes.ONE_CENSUS + recipes.GROUP_COLUMNS
    recipe = _region_recipe(folder, scratch, recipes.INTERVALS, census)
    mapped = dwellgrid.map_population(recipe, out=scratch / "mapped", report=False).folder
    people = mapped / "population_2020.tif"
    fine = folder / "fine.gpkg"
    elevation = folder / "elevation.tif"

    size = f"{inputs.CELLS * scale:,} cells, {inputs.FINE_ZONES * scale:,} zones"
    yield Job("totals, intervals", size, [people, fine])
    options = {"by": elevation, "bins": [400, 500, 600]}
    yield Job("totals, intervals, --by", size, [people, fine], options)
    options = {"near": folder / "roads.gpkg", "bins": [200, 1000]}
    yield Job("totals, intervals, --near lines", size, [people, fine], options)
    yield Job("totals, a run of 8 groups, --mean", size, [mapped, fine], {"mean": elevation})
    options = {"counts": "population", "weights": people}
    yield Job("interpolate, --weights", size, [fine, folder / "zones.gpkg"], options, "moved.gpkg")

    size = f"{inputs.CELLS * scale:,} cells, {inputs.BUILDINGS * scale:,} outlines"
    options = {"integer": True, "unbuilt": "nearest"}
    yield Job("assign", size, [people, folder / "buildings.parquet"], options, "homes.parquet")


def _region_recipe(
    folder: Path, scratch: Path, rest: str = "", census: str = recipes.ONE_CENSUS, top: str = ""
) -> Path:
    text = recipes.REGION + rest
    return _saved(scratch, text.format(folder=folder.as_posix(), top=top, census=census))


def _saved(scratch: Path, recipe: str) -> Path:
    path = Path(tempfile.mkdtemp(dir=scratch)) / "recipe.toml"
    path.write_text(recipe, "utf-8")
    return path


if __name__ == "__main__":
    with jobs_at(int(sys.argv[1])) as all_jobs:
        chosen = (job for job in all_jobs if any(word in job.name for word in sys.argv[2:]))
        for row in map(measured, chosen):
            print(f"{row.job}: {row.ours.seconds:.3g} s, {row.ours.peak_mb:,.0f} MB; {row.note}")
