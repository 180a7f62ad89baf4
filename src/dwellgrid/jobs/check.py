"""Look for everything that would stop a recipe or spoil its map, without computing a layer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

import numpy as np

from dwellgrid.errors import DwellgridError, InputError
from dwellgrid.grid import Grid
from dwellgrid.growth.sites.regions import land_of
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.layers.families import family_of
from dwellgrid.layers.resolution import require_resolution
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.vector.buildings import BuildingsPart, building_gaps
from dwellgrid.models.covariates import layers_read
from dwellgrid.preflight.gaps import raster_gaps
from dwellgrid.preflight.growth import require_past
from dwellgrid.preflight.probe import probe_layer, unknown_names
from dwellgrid.read.rasters import grid_of
from dwellgrid.read.tables import read_table
from dwellgrid.recipe.layers import Derived, LayerSpec, Sourced
from dwellgrid.recipe.load import CACHE, Loaded, RecipeLike, salvage_recipe
from dwellgrid.recipe.schema import CountsBlock, GridSection, Recipe
from dwellgrid.sources.files import expand
from dwellgrid.store import Store
from dwellgrid.study.calendar import Calendar
from dwellgrid.study.study import lay_out
from dwellgrid.tiles import Engine
from dwellgrid.zones.counts import Counts, Role, first_faults, survey_counts
from dwellgrid.zones.faults import several

_WORLD = Grid("EPSG:4326", -180, 90, 1, 1, 180, 360)


@dataclass(frozen=True)
class CheckResult:
    """What would stop a run, what is worth a look, and what was found in the inputs."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        notes = [f"Note: {warning}" for warning in self.warnings]
        if not self.problems:
            return "\n".join([*self.facts, *notes, "No problems found."])
        problems = [f"- {problem}" for problem in self.problems]
        return "\n".join([f"{several(len(problems), 'problem')}:", *problems, *notes])

    @contextmanager
    def _caught(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except DwellgridError as error:
            self._add([error], key)
        except OSError as error:
            self._add(
                [
                    InputError(
                        f"Cannot use {error.filename}: {error.strerror}. Check it, and --out."
                    )
                ],
                key,
            )

    def _add(self, findings: Iterable[str | DwellgridError], key: str = "") -> None:
        for finding in findings:
            if isinstance(finding, str):
                self.warnings.extend({finding} - set(self.warnings))
            elif not any(str(finding) in problem for problem in self.problems):
                self.problems.append(f"{key}: {finding}" if key else str(finding))


def check(recipe: RecipeLike, *, out: str | Path | None = None) -> CheckResult:
    """List every problem with a recipe and its inputs at once. A problem raises no error here.

    Args:
        recipe: A TOML file, or a dict of the same shape.
        out: The folder that `map` will write to. Rasters at URLs are fetched into its cache.
    """
    result, loaded = CheckResult(), None
    with result._caught():
        loaded, faults = salvage_recipe(recipe, out, VOCABULARY)
        result.problems.extend(faults)
    if loaded is None:
        return result
    with Engine.start() as engine:
        stack, calendar = _lay_out(loaded, engine, result)
        with result._caught():
            stack = Stack(
                _sound_layers(loaded, stack, result), stack.grid, engine, stack.cache, stack.census
            )
            _check_maps(loaded.recipe, stack, calendar, result)
    _check_tables(loaded.recipe, result)
    return result


def _lay_out(loaded: Loaded, engine: Engine, result: CheckResult) -> tuple[Stack, Calendar]:
    """Place whatever counts can be read on the grid, with no layers yet. Failing that, the grid is the world."""
    recipe = loaded.recipe.model_copy(
        update={"layers": {}, "grid": _readable_grid(loaded.recipe.grid, result)}
    )
    read = {
        id(block): _survey(block, role, f"{role}[{number}]", result)
        for role in get_args(Role)
        for number, block in enumerate(getattr(recipe, role), 1)
    }
    if (recipe.census or result.problems) and not any(read[id(block)] for block in recipe.census):
        recipe = recipe.model_copy(update={"totals": ()})
    if any(read[id(block)] for block in recipe.census) or recipe.grid.like or not result.problems:
        with result._caught():
            study = lay_out(
                replace(loaded, recipe=recipe), engine, lambda block, _: read[id(block)]
            )
            stack, calendar = study.stack, study.calendar
            grid = stack.grid
            result.facts.append(
                f"Grid: {grid.width:,} by {grid.height:,} cells of {round(grid.resolution_m, 1):,g} m."
            )
            return stack, calendar
    return Stack({}, _WORLD, engine, Store(loaded.out / CACHE, engine.tile_size)), Calendar(
        [], [], []
    )


def _readable_grid(section: GridSection, result: CheckResult) -> GridSection:
    with result._caught("grid.like"):
        if section.like is not None:
            grid_of(section.like)
        return section
    return GridSection(resolution=1000)


def _survey(block: CountsBlock, role: Role, key: str, result: CheckResult) -> list[Counts]:
    with result._caught(key):
        dated = survey_counts(block, role)
        result.problems.extend(f"{key}: {fault}" for fault in first_faults(dated))
        result._add(note for counts in dated for note in counts.notes)
        last, zones = dated[-1], several(int(np.isfinite(dated[-1].count).sum()), "zone")
        dates = f", the last of {len(dated)} dates" if len(dated) > 1 else ""
        result.facts.append(
            f"{role.capitalize()} of {last.when}{dates}: {np.nansum(last.count):,.0f} people in {zones}."
        )
        return dated
    if block.table is not None:  # It is not read if the zones cannot be.
        with result._caught(key):
            read_table(block.table, [str(block.table_id or block.id)], block.sheet, block.encoding)
    return []


def _sound_layers(loaded: Loaded, stack: Stack, result: CheckResult) -> dict[str, LayerSpec]:
    """Open each layer's files and follow its references. Give those that are sound, with all their ancestors."""
    specs, faulty, gives = dict(loaded.recipe.layers), set(loaded.faulty_layers), {}
    if stack.grid is _WORLD:  # A resolution can only be judged against the recipe's own grid.
        derived = {name: spec for name, spec in specs.items() if isinstance(spec, Derived)}
        specs |= {
            name: spec.model_copy(update={"resolution": None}) for name, spec in derived.items()
        }
    for name, spec in specs.items():
        faulty.add(name)
        with result._caught(f"layers.{name}"):
            require_resolution(name, spec, stack.grid)
            errors = list(probe_layer(spec, stack)) if isinstance(spec, Sourced) else []
            result._add(errors, f"layers.{name}")
            if not errors:
                gives[name] = list(family_of(spec).layers_of(name, spec, stack))
                faulty.remove(name)
    result.problems.extend(
        unknown_names(loaded.recipe, [part for parts in gives.values() for part in parts], faulty)
    )
    while True:
        known = {part for parts in gives.values() for part in parts}
        if not (orphans := [name for name in gives if not known.issuperset(specs[name].parents)]):
            return {name: specs[name] for name in gives}
        for name in orphans:
            del gives[name]


def _check_maps(recipe: Recipe, stack: Stack, calendar: Calendar, result: CheckResult) -> None:
    maps = calendar.territories()
    # Which years can be mapped is only known once all the counts have been read.
    all_read = not any(problem.startswith(("census", "totals")) for problem in result.problems)
    if (calendar.censuses or calendar.totals) and not recipe.growth and all_read:
        with result._caught("years"):
            maps = calendar.territories(calendar.dates(recipe.years))
    used = layers_read(stack, recipe.model)
    lineage = stack.graph.lineage(name for name in stack.graph.specs if name in used)
    for name in (name for name in lineage if isinstance(stack.graph.spec(name), Sourced)):
        with result._caught(f"layers.{name}"):
            result._add(raster_gaps(stack, [name], maps))
    for name, spec in stack.graph.specs.items():
        if isinstance(spec, BuildingsPart) and spec.part == "count":
            with result._caught(f"layers.{name}"):
                result._add(building_gaps(spec, stack))
    result._add(stack.notes.texts)
    result.facts.append(
        f"Layers: {', '.join(stack.graph.specs) or 'none, so people are spread by area'}."
    )
    if recipe.growth is not None and not result.problems:
        require_past(land_of(stack, recipe.growth))
        result._add(stack.notes.texts)
        future = [totals for totals in calendar.totals if totals.when.year > recipe.growth.start]
        result._add(InputError(fault) for totals in future for fault in totals.counts.faults)
    result._add(totals.counts.remark for totals in calendar.totals if totals.counts.remark)


def _check_tables(recipe: Recipe, result: CheckResult) -> None:
    if recipe.growth is not None:
        regions = recipe.growth.regions.zones if recipe.growth.regions else ()
        for path in recipe.growth.inputs:
            with result._caught("growth"):
                expand(path) if path in regions else read_table(
                    path, ["year", "scenario", "region"]
                )
    for name, paths in recipe.compare.rasters.items():
        with result._caught(f"compare.rasters.{name}"):
            expand([path for path in paths if "://" not in path])
