"""Find a recipe's sound layers: those whose files open, and whose parents all exist."""

from collections.abc import Iterator

from dwellgrid.errors import suggestion
from dwellgrid.layers.families import family_of
from dwellgrid.layers.resolution import require_resolution
from dwellgrid.layers.stack import Stack
from dwellgrid.notes import Problem
from dwellgrid.preflight.counts import WORLD_GRID
from dwellgrid.preflight.files import layer_file_problems
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.recipe.layers import Derived, LayerSpec, Sourced
from dwellgrid.recipe.load import Loaded
from dwellgrid.recipe.schema import Recipe


def salvage_stack(loaded: Loaded, empty: Stack, findings: CheckFindings) -> Stack:
    """Open each layer's files and follow its references, and stack the layers that are sound.

    Parameters
    ----------
    loaded : Loaded
        The sound part of the recipe.
    empty : Stack
        A stack with no layers, which gives the grid, the cache and the census.
    findings : CheckFindings
        Takes the problems of the other layers, and each use of a name that is not defined.

    Returns
    -------
    Stack
        The layers that are sound, and whose ancestors all are.
    """
    specs = dict(loaded.recipe.layers)
    if empty.grid is WORLD_GRID:
        # A resolution can only be judged against the recipe's own grid.
        specs = {name: _without_resolution(spec) for name, spec in specs.items()}

    # One definition may give several layers, its parts, as that of buildings does.
    parts: dict[str, list[str]] = {}
    for name, spec in specs.items():
        key = f"layers.{name}"
        with findings.caught(key):
            require_resolution(name, spec, empty.grid)
            problems = list(layer_file_problems(spec, empty)) if isinstance(spec, Sourced) else []
            findings.add_new(problems, under=key)
            if not problems:
                parts[name] = list(family_of(spec).layers_of(name, spec, empty))
    findings.add_new(empty.notes)

    faulty = loaded.faulty_layers | (specs.keys() - parts.keys())
    _check_names(loaded.recipe, _all_parts(parts), sorted(faulty), findings)
    sound = _without_orphans(specs, parts)
    return Stack(sound, empty.grid, empty.engine, empty.cache, empty.census)


def _without_resolution(spec: LayerSpec) -> LayerSpec:
    if isinstance(spec, Derived):
        return spec.model_copy(update={"resolution": None})
    return spec


def _all_parts(parts: dict[str, list[str]]) -> list[str]:
    return [part for own_parts in parts.values() for part in own_parts]


def _without_orphans(
    specs: dict[str, LayerSpec], parts: dict[str, list[str]]
) -> dict[str, LayerSpec]:
    """Of the definitions that have parts, leave out those that lack an ancestor."""
    while True:
        known = set(_all_parts(parts))
        kept = {name: parts[name] for name in parts if known.issuperset(specs[name].parents)}
        if len(kept) == len(parts):
            return {name: specs[name] for name in kept}
        parts = kept


def _check_names(
    recipe: Recipe, known: list[str], faulty: list[str], findings: CheckFindings
) -> None:
    """Report each use of an undefined layer. Faulty layers and their parts have been dealt with."""
    for key, names in _uses(recipe):
        for name in names:
            if not name or name in known or _belongs_to_any(name, faulty):
                continue
            hint = suggestion(name, [*known, *faulty])
            problem = Problem(f"there is no layer {name!r} under [layers]. {hint}")
            findings.add_problem(problem, under=key)


def _belongs_to_any(name: str, layers: list[str]) -> bool:
    """Whether a name is that of one of the layers, or could be that of a part of one."""
    return any(name == layer or name.startswith(f"{layer}_") for layer in layers)


def _uses(recipe: Recipe) -> Iterator[tuple[str, tuple[str | None, ...]]]:
    """Give each key of the recipe that names layers, with the names."""
    for name, spec in recipe.layers.items():
        yield f"layers.{name}", spec.parents

    model = recipe.model
    yield "model.prior", (model.prior,)
    yield "model.covariates", model.covariates or ()
    yield "model.mask", model.mask.names if model.mask else ()

    for name, members in recipe.compare.sets.items():
        yield f"compare.sets.{name}", members

    if growth := recipe.growth:
        excluding = growth.exclude.names if growth.exclude else ()
        yield "growth", (growth.urban, growth.volume, *growth.drivers, *excluding)
