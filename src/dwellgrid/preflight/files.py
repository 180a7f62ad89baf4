"""Take a quick look at the files that a recipe names, to see that they are there and open."""

from collections.abc import Iterator
from dataclasses import replace

from dwellgrid.errors import DwellgridError
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.mosaic import as_tiles, bands_of, require_tiles
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.layers.vector.proximity import FARTHEST_M, FileDistanceSpec
from dwellgrid.layers.vector.reading import Reading
from dwellgrid.notes import Problem
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.read.tables import read_table
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.recipe.layers import Gridded, Sourced, Vector
from dwellgrid.recipe.schema import Recipe
from dwellgrid.sources.files import expand
from dwellgrid.when import When

_EVERY_SCENARIO = "*"


def layer_file_problems(spec: Sourced, stack: Stack) -> Iterator[Problem]:
    """Read a little of a layer's files at each date, in every scenario that has any.

    Parameters
    ----------
    spec : Sourced
        The definition of a layer that is read from files.
    stack : Stack
        Gives the grid, and fetches files at URLs. It takes any notes.

    Yields
    ------
    Problem
        The first fault of each date that has one.
    """
    # A source with no dates is asked for under the year 0.
    for year in spec.dates(_EVERY_SCENARIO) or [0]:
        when = When(year, _EVERY_SCENARIO)
        try:
            if isinstance(spec, Vector):
                _try_features(spec, stack, when)
            elif isinstance(spec, Gridded):
                _try_rasters(spec, stack, when)
            else:
                spec.local_files(stack.sources, when)
        except DwellgridError as error:
            yield replace(error.problem, when=When(year) if year else None)


def check_other_files(recipe: Recipe, findings: CheckFindings) -> None:
    """Look for the files that only `grow` and `compare` read.

    Parameters
    ----------
    recipe : Recipe
        The sound part of the recipe.
    findings : CheckFindings
        Takes a problem for each file that is missing, and each table that cannot be read.
    """
    if recipe.growth is not None:
        _check_growth_files(recipe.growth, findings)
    for name, paths in recipe.compare.rasters.items():
        with findings.caught(f"compare.rasters.{name}"):
            expand([path for path in paths if "://" not in path])


def _check_growth_files(section: GrowthSection, findings: CheckFindings) -> None:
    region_paths = section.regions.zones if section.regions else ()
    for path in section.inputs:
        with findings.caught("growth"):
            if path in region_paths:
                expand(path)
            else:
                read_table(path, ["year", "scenario", "region"])


def _try_rasters(spec: Gridded, stack: Stack, when: When) -> None:
    bands = bands_of(spec, stack, when)
    for band in bands:
        # The last pixel is what a download lacks if it was cut short.
        last_pixel = Tile(band.grid.height - 1, band.grid.width - 1, 1, 1)
        band.read(last_pixel)

    if spec.paths(when) != spec.paths(When(when.year)):
        return  # These are the files of several scenarios, and not the tiles of one raster.
    require_tiles(bands)
    kind = spec.kind if isinstance(spec, RasterSpec) else "class"
    stack.notes.add(*undeclared_notes(as_tiles(bands, kind), stack.grid))


def _try_features(spec: Vector, stack: Stack, when: When) -> None:
    """Evaluate the layer's expressions on its first features, and require that it has some."""
    reading = Reading.of(spec, stack, when)
    expressions = [value for key, value in spec if isinstance(value, Expression) and key != "where"]
    columns = [name for expression in expressions for name in expression.names]
    features = next(reading.features(columns), None)
    if features is not None:
        for expression in expressions:
            features.evaluate(expression)

    # A distance may be to something far from the grid, as the sea may be far from a town.
    may_be_far = features is None and isinstance(spec, FileDistanceSpec)
    margin_m = FARTHEST_M if may_be_far else 0.0
    reading.widened(margin_m).require()
