"""What the jobs that take a recipe share: its inputs on their grid, and one set of outputs with its summary."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from dwellgrid.errors import InputError, LimitError
from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.population.series import Series
from dwellgrid.preflight.gaps import raster_gaps
from dwellgrid.recipe.load import CACHE, Loaded, RecipeLike, load_recipe
from dwellgrid.recipe.schema import CountsBlock, Recipe
from dwellgrid.store import Store, digest_of
from dwellgrid.study.anchor import anchor_totals
from dwellgrid.study.calendar import Calendar
from dwellgrid.study.provenance import input_files, provenance
from dwellgrid.tiles import TILE_SIZE, Engine
from dwellgrid.when import When
from dwellgrid.write.geotiff import Tiles, tiles_of, write_geotiff
from dwellgrid.write.publish import require_free, require_no_input, staged
from dwellgrid.zones.counts import Counts, Role, read_counts
from dwellgrid.zones.place import choose_grid
from dwellgrid.zones.placed import Placed, place

SUMMARY_FORMAT = 1
_GDAL_CACHE_BYTES = 64 * 2**20  # By default GDAL takes a twentieth of the machine's memory.
_MOST_CELLS_UNDER_A_METRE = (
    100_000_000  # Such cells may suit a few blocks. Over more ground, degrees were meant.
)


@dataclass
class Run:
    """One command on one recipe. Files written to `folder` are published together when it ends well."""

    command: str
    loaded: Loaded
    stack: Stack
    calendar: Calendar
    folder: Path
    started: float
    warnings: list[str] = field(default_factory=list)
    timings_s: dict[str, float] = field(default_factory=dict)
    _validations: list[Placed] | None = None

    @property
    def recipe(self) -> Recipe:
        return self.loaded.recipe

    @property
    def engine(self) -> Engine:
        return self.stack.engine

    @property
    def grid(self) -> Grid:
        return self.stack.grid

    @property
    def scratch(self) -> Store:
        """A store that is emptied when the run ends."""
        return Store(self.folder / "scratch", self.engine.tile_size)

    @property
    def recipe_hash(self) -> str:
        return digest_of(self.loaded.text)

    def series(self) -> Series:
        recipe = self.recipe
        return Series(
            self.stack, self.calendar, recipe.model, self.scratch, recipe.seed, recipe.series.carry
        )

    def validations(self) -> list[Placed]:
        """They are read apart from all else, and have no say in the grid or the model."""
        if self._validations is None:
            dated = [
                counts
                for block in self.recipe.validation
                for counts in read_counts(block, "validation")
            ]
            self._validations = place(dated, self.grid)
        return self._validations

    def require_rasters(self, names: Iterable[str], dates: Sequence[When] = ()) -> None:
        """Refuse rasters that miss many of the people to be mapped, and note those that miss a few."""
        for finding in raster_gaps(self.stack, names, self.calendar.territories(dates)):
            if isinstance(finding, InputError):
                raise finding
            self.warnings.append(finding)

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse now, before the long work, to write outputs whose names are taken by files that are not ours."""
        names = list(names)
        require_no_input(
            self.loaded.out, names, {Path(os.path.realpath(path)) for path in self.stack.inputs}
        )
        require_free(self.loaded.out, self.command, names)

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings_s[step] = round(self.timings_s.get(step, 0) + time.perf_counter() - start, 3)

    def write_tiles(
        self,
        name: str,
        tiles: Tiles,
        bands: Sequence[str],
        classes: bool = False,
        audited: bool = False,
        **tags: str,
    ) -> np.ndarray:
        """Write one of the output rasters, and give each band's sum in the file. Tag it with its `units`."""
        self.require_free([name])
        tags = {**tags, "recipe_hash": self.recipe_hash}
        return write_geotiff(
            self.folder / name, self.grid, tiles, bands, tags, self.engine, classes, audited
        )

    def write(self, name: str, bands: dict[str, Field], **tags: str) -> np.ndarray:
        fields = list(bands.values())
        tiles = tiles_of(self.engine, fields, label=f"Writing {name}")
        return self.write_tiles(name, tiles, list(bands), fields[0].kind == "class", False, **tags)

    def finish(self, findings: dict[str, Any], report: bool) -> dict[str, Any]:
        """Write `summary.json` around a job's findings, and the report if asked; give the summary."""
        outputs = sorted(path.name for path in self.folder.iterdir() if path.is_file())
        self.timings_s["total"] = round(time.perf_counter() - self.started, 3)
        summary = {
            "format": SUMMARY_FORMAT,
            "command": self.command,
            **findings,
            "warnings": list(
                dict.fromkeys([*self.warnings, *self.stack.notes, *findings.get("warnings", ())])
            ),
            "outputs": [*outputs, "summary.json", *(["report.html"] if report else [])],
            "recipe": {
                "name": Path(self.loaded.name).name,
                "hash": self.recipe_hash,
                "text": self.loaded.text,
            },
            **provenance(self.recipe, self.stack),
            "timings_s": self.timings_s,
        }
        summary = _plain(summary)
        text = json.dumps(summary, indent=1, ensure_ascii=False)
        (self.folder / "summary.json").write_text(text, "utf-8")
        if report:
            from dwellgrid.report.page import write_report

            write_report(self.folder, summary, self.stack, self.calendar, self.validations())
        return summary


def _plain(value: Any) -> Any:
    """Make strict JSON: NumPy's values become Python's, and what is not a finite number becomes null."""
    return json.loads(
        json.dumps(value, default=lambda numpy: numpy.tolist()), parse_constant=lambda _: None
    )


@contextmanager
def start(
    command: str,
    recipe: RecipeLike,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
) -> Iterator[Run]:
    started = time.perf_counter()
    loaded = load_recipe(recipe, out)
    summarises = command != "layers"
    require_free(loaded.out, command, ["summary.json"] if summarises else [])
    inputs: set[Path] = set()
    with (
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        Engine.start(workers, scheduler, tile_size) as engine,
        staged(loaded.out, command, summarises, inputs) as folder,
    ):
        stack, calendar = lay_out(loaded, engine)
        run = Run(command, loaded, stack, calendar, folder, started)
        run.warnings += [
            note
            for placed in (*calendar.censuses, *calendar.totals)
            for note in placed.counts.notes
        ]
        run.timings_s["reading"] = round(time.perf_counter() - started, 3)
        yield run
        inputs.update(Path(file).resolve() for file in input_files(run.recipe, run.stack))


def lay_out(
    loaded: Loaded, engine: Engine, read: Callable[[CountsBlock, Role], list[Counts]] = read_counts
) -> tuple[Stack, Calendar]:
    """Read the counts, choose the grid that covers them, and place them and the layers on it."""
    recipe = loaded.recipe
    census = [(counts, block.keep) for block in recipe.census for counts in read(block, "census")]
    totals = anchor_totals(
        [(read(block, "totals"), block.anchor) for block in recipe.totals], census
    )
    dated = [*(counts for counts, _ in census), *totals]
    zones = {
        id(counts.geometry): counts.geometry for counts in dated if counts.geometry is not None
    }
    grid = choose_grid(recipe.grid, list(zones.values()), whole=recipe.growth is not None)
    _require_metres(recipe.grid.resolution, grid)
    censuses = place([counts for counts, _ in census], grid)
    kept = [each for each, (_, keep) in zip(censuses, census, strict=True) if keep]
    calendar = Calendar(censuses, kept, place(totals, grid, censuses))
    latest = max(censuses, key=lambda each: each.when.year, default=None)
    cache = Store(loaded.out / CACHE, engine.tile_size)
    return Stack(recipe.layers, grid, engine, cache, latest, recipe.model.mask), calendar


def _require_metres(resolution: float | None, grid: Grid) -> None:
    if resolution is not None and resolution < 1 and grid.whole.size > _MOST_CELLS_UNDER_A_METRE:
        raise LimitError(
            f"[grid] `resolution` = {resolution:g} gives {grid.whole.size:.3g} cells, and the limit for cells under "
            f"1 m is {_MOST_CELLS_UNDER_A_METRE:,}. Make `resolution` larger: it is in metres, not degrees."
        )
