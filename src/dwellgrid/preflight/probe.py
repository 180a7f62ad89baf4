"""Quick looks at a recipe's layers, for `check`: do their files open, and do the names that it uses exist?"""

from collections.abc import Iterator

from dwellgrid.errors import DwellgridError, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.mosaic import as_tiles, bands_of, require_tiles
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.layers.vector.proximity import FARTHEST_M, FileDistanceSpec
from dwellgrid.layers.vector.reading import Reading
from dwellgrid.recipe.layers import Gridded, Sourced, Vector
from dwellgrid.recipe.schema import Recipe
from dwellgrid.when import When


def probe_layer(spec: Sourced, stack: Stack) -> Iterator[DwellgridError]:
    """Read a little of the files of each date, in every scenario that has any."""
    for year in spec.dates("*") or [0]:
        try:
            if isinstance(spec, Vector):
                _probe_features(spec, stack, When(year, "*"))
            elif isinstance(spec, Gridded):
                _probe_rasters(spec, stack, When(year, "*"))
        except DwellgridError as error:
            yield error


def _probe_rasters(spec: Gridded, stack: Stack, when: When) -> None:
    bands = bands_of(spec, stack, when)
    for band in bands:
        band.read(
            Tile(band.grid.height - 1, band.grid.width - 1, 1, 1)
        )  # What a cut download lacks.
    if spec.paths(when) == spec.paths(
        When(when.year)
    ):  # Or else they are the files of several scenarios.
        require_tiles(bands)
        for note in undeclared_notes(
            as_tiles(bands, spec.kind if isinstance(spec, RasterSpec) else "class"), stack.grid
        ):
            stack.notes.add(note)


def _probe_features(spec: Vector, stack: Stack, when: When) -> None:
    reading = Reading.of(spec, stack, when)
    values = [value for key, value in spec if isinstance(value, Expression) and key != "where"]
    columns = [name for value in values for name in value.names]
    if (features := next(reading.features(columns), None)) is not None:
        for value in values:
            features.evaluate(value)
    far = features is None and isinstance(spec, FileDistanceSpec)  # The sea may be far from a town.
    reading.widened(FARTHEST_M * far).require()


def unknown_names(recipe: Recipe, known: list[str], faulty: set[str]) -> Iterator[str]:
    """Name each use of a layer that is not defined. Uses of `faulty` layers and of their parts have been dealt with."""
    for key, names in _uses(recipe):
        for name in names:
            if (
                name
                and name not in known
                and not any(f"{name}_".startswith(f"{other}_") for other in faulty)
            ):
                yield f"{key}: there is no layer {name!r} under [layers]. {suggestion(name, [*known, *sorted(faulty)])}"


def _uses(recipe: Recipe) -> Iterator[tuple[str, tuple[str | None, ...]]]:
    model = recipe.model
    yield from ((f"layers.{name}", spec.parents) for name, spec in recipe.layers.items())
    yield "model.prior", (model.prior,)
    yield "model.covariates", model.covariates or ()
    yield "model.mask", model.mask.names if model.mask else ()
    yield from ((f"compare.sets.{name}", names) for name, names in recipe.compare.sets.items())
    if growth := recipe.growth:
        yield (
            "growth",
            (
                growth.urban,
                growth.volume,
                *growth.drivers,
                *(growth.exclude.names if growth.exclude else ()),
            ),
        )
