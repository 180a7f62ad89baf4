"""Write the aligned layers, to look at or to use elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dwellgrid.errors import RecipeError
from dwellgrid.jobs.run import Run, start
from dwellgrid.recipe.layers import Sourced
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.when import When, file_safe

_UNITS = {"distance": "m", "slope": "degrees", "density": "per km2", "cover": "share of the cell"}


@dataclass(frozen=True)
class LayersResult:
    """The files written, by their names without ``.tif``, and what there is to look into."""

    paths: dict[str, Path]
    warnings: list[str]


def write_layers(
    recipe: RecipeLike,
    names: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    tile_size: int = TILE_SIZE,
) -> LayersResult:
    """Write layers on the recipe's grid as ``NAME.tif``, or ``NAME_YEAR.tif`` if they are dated.

    Args:
        recipe: A TOML file, or a dict of the same shape.
        names: The layers to write; by default all.
        out: The folder for the files; by default ``out`` beside the recipe.
        workers: The number of threads; by default one a core.
        tile_size: The side of the tiles that are held in memory, in cells.
    """
    with start("layers", recipe, out, workers, tile_size=tile_size) as run:
        names = _chosen(run, [names] if isinstance(names, str) else names)
        stems = _stems(run, names)
        run.require_rasters(names)
        # A layer that would replace its own source is refused once it has been opened, after any fault in it.
        run.require_free(
            f"{stem}.tif" for stem, layer in stems.items() if not _is_own_source(run, stem, *layer)
        )
        for stem, (name, when) in stems.items():
            field = run.stack.field(name, when)
            units = _UNITS.get(
                run.stack.spec(name).family, "per cell" if field.kind == "amount" else ""
            )
            run.write(f"{stem}.tif", {name: field}, kind=field.kind, units=units)
        paths = {stem: run.loaded.out / f"{stem}.tif" for stem in stems}
    return LayersResult(paths, [*run.warnings, *run.stack.notes])


def _stems(run: Run, names: Sequence[str]) -> dict[str, tuple[str, When]]:
    """Give the layer and the date of each file, by its name without ``.tif``."""
    stems = {}
    taken = set()
    for name in names:
        for year in run.stack.dates(name) or [None]:
            stem = file_safe(name) + ("" if year is None else f"_{year}")
            if stem.casefold() in taken:
                raise RecipeError(f"Two layers would share the file {stem}.tif. Rename {name!r}.")
            taken.add(stem.casefold())
            stems[stem] = name, When(year or 0)
    return stems


def _is_own_source(run: Run, stem: str, name: str, when: When) -> bool:
    spec = run.stack.spec(name)
    return isinstance(spec, Sourced) and str(run.loaded.out / f"{stem}.tif") in spec.paths(when)


def _chosen(run: Run, names: Sequence[str]) -> list[str]:
    """The name of a definition that gives several layers stands for them all."""
    if not run.stack.specs:
        raise RecipeError(f"{run.loaded.name} has no [layers] to write.")
    parts = (run.stack.parts.get(name, [str(name)]) for name in names or run.stack.specs)
    return list(dict.fromkeys(name for part in parts for name in part))
