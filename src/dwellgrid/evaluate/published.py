"""Score anyone's raster of people: on its own cells, and rescaled to our counts."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import ValidationError

from dwellgrid.errors import InputError, RecipeError
from dwellgrid.evaluate.scores import Answer
from dwellgrid.evaluate.validation import Validation
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.population.allocate import Allocation, allocate
from dwellgrid.read.vast import whole_areas_m2
from dwellgrid.recipe.complaints import complaints
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.store import key_of
from dwellgrid.study.study import Study
from dwellgrid.tiles import Engine
from dwellgrid.when import NO_YEAR, When
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import one_map_of_people, open_files
from dwellgrid.zonal.survey import people_by_zone
from dwellgrid.zones.counts import Counts, read_counts
from dwellgrid.zones.place import project
from dwellgrid.zones.placed import Placed, place
from dwellgrid.zones.zoning import Zoning

# A smaller share of a cell is what rounding leaves where a border runs along its side.
_LEAST_COVERED = 1e-12


def open_published(study: Study, when: When) -> dict[str, PeopleMap]:
    """Open the rasters that a recipe lists under ``[compare]``.

    Parameters
    ----------
    study : Study
        Its stack fetches their URLs, and lists their files among the inputs.
    when : When
        The date that is compared.

    Returns
    -------
    dict
        Each raster on its own cells, by its name in the recipe.
    """
    published = {}
    for name, paths in study.recipe.compare.rasters.items():
        definition = RasterSpec.model_construct(raster={None: paths}, kind="amount")
        opened = open_files(definition.local_paths(study.stack.sources, when))
        study.notes.add(*opened.nodata_notes(study.grid))
        published[name] = one_map_of_people(opened)
    return published


def read_true_counts(keys: dict[str, Any], scratch: Path) -> Counts:
    """Read the counts to score a raster against, with no recipe.

    Parameters
    ----------
    keys : dict
        The keys of a ``[[validation]]`` block. Those that are None are left out, and so may `year`.
    scratch : pathlib.Path
        A folder for any frames among them.

    Returns
    -------
    Counts
        The zones of one date, which count somebody.
    """
    given = {key: value for key, value in keys.items() if value is not None}
    context = {"base": Path.cwd(), "spill": scratch}
    try:
        block = CountsBlock.model_validate({"year": NO_YEAR} | given, context=context)
    except ValidationError as error:
        raise RecipeError("\n".join(complaints(error))) from None
    counts = read_counts(block, "validation")[0]
    if not (counts.count > 0).any():
        raise InputError(
            f"{counts.source} counts nobody in {block.count!r}. Name the column of people."
        )
    return counts


def raster_by_zone(engine: Engine, source: PeopleMap, counts: Counts, name: str) -> np.ndarray:
    """Sum a raster over counted zones, on its own cells.

    Parameters
    ----------
    engine : Engine
        What runs the tiles.
    source : PeopleMap
        The raster. It may be global, or end short of the zones.
    counts : Counts
        The zones, in any CRS.
    name : str
        What to call the raster in a message.

    Returns
    -------
    numpy.ndarray
        Its people in each zone that has a count; NaN where it has no data.
    """
    zoning = Zoning.of(counts.geometry, source.grid)
    mapped = people_by_zone(engine, source, zoning)[~np.isnan(counts.count)]
    if not (mapped > 0).any():
        raise InputError(
            f"{name} holds nobody in the zones of {counts.source}. Check that both cover the same "
            "place."
        )
    return mapped


def validation_of_raster(
    engine: Engine, grid: Grid, counts: Counts, mapped: np.ndarray
) -> Validation:
    """Choose the zones that a raster can be scored on.

    Parameters
    ----------
    engine : Engine
        What runs the tiles.
    grid : Grid
        The raster's cells.
    counts : Counts
        The zones, in any CRS.
    mapped : numpy.ndarray
        What `raster_by_zone` gave for them.

    Returns
    -------
    Validation
        The zones for which the raster has data. It has no baseline.
    """
    bounds = shapely.total_bounds(project(counts.geometry, grid))
    under_zones = grid.cut(grid.window(tuple(bounds)) & grid.whole).checked()
    (zones,) = place([counts], under_zones)
    scored = np.flatnonzero(~np.isnan(mapped))
    area_km2 = _areas_km2(engine, zones)
    answer = Answer.of(zones, scored, area_km2[scored], baseline=None)
    return Validation(zones, zones.zoning, scored, answer)


def _areas_km2(engine: Engine, zones: Placed) -> np.ndarray:
    """Measure zones by their cells, or on the globe if they reach beyond those."""
    zoning = zones.zoning
    areas_km2 = zoning.sums(engine, zoning.grid.area_km2)
    top, bottom, left, right = zoning.boxes.T
    is_beyond = (top < 0) | (left < 0) | (bottom > zoning.grid.height) | (right > zoning.grid.width)
    is_beyond &= areas_km2 > 0
    if is_beyond.any():
        assert zones.counts.geometry is not None
        polygons = zones.counts.geometry.iloc[zones.rows[is_beyond]]
        areas_km2[is_beyond] = whole_areas_m2(np.array(polygons.array), polygons.crs.to_wkt()) / 1e6
    return areas_km2


def rescaled(engine: Engine, people: Field, like: Allocation) -> PeopleMap:
    """Give a published map the counts that the models' maps keep.

    Parameters
    ----------
    engine : Engine
        What runs the tiles.
    people : Field
        The published map, on the study's grid.
    like : Allocation
        A model's allocation, whose zones and counts to keep.

    Returns
    -------
    PeopleMap
        Those counts, spread in proportion to the published map.
    """
    zoning = like.zoning

    def weights(tile: Tile) -> np.ndarray:
        # The allocator discounts a cell by its coverage, but a coastal cell's people all live on
        # its land.
        covered = zoning.coverage(tile).spread()
        published = np.fmax(people.read(tile), 0)
        nobody = np.zeros(tile.shape)
        return np.divide(published, covered, out=nobody, where=covered > _LEAST_COVERED)

    field = Field(key_of(people.key, zoning.key), people.grid, "amount", weights)
    return allocate(engine, field, zoning, like.count, "Rescaling").map
