"""Find the rasters with nodata in a census's zones, and hear what the counts say of each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.field import Field
from dwellgrid.layers.formula import FormulaSpec
from dwellgrid.layers.occupancy import CountsOnNodata, Occupancy
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import SMALL_DIVISOR, Sample
from dwellgrid.models.sea.inland import inland_of
from dwellgrid.models.sea.rule import NodataSource, Water, void_cells
from dwellgrid.models.sea.signs import counts_follow
from dwellgrid.models.simple import misplaced_people
from dwellgrid.tiles import Engine
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning

# Zone sums are rounded to float32, so a smaller share of one is no real difference.
_ROUNDING = 1e-6
# Nodata under more of the people than this, by area, is sea only if the counts do not deny it.
_WIDESPREAD = 1 / 3
# They deny it if the known area misplaces this many times the people that the whole area does.
_DENIED = 1.1
# Nodata under more than this is sea only if the counts bear that out, or it is the prior's.
_PREVAILING = 2 / 3


class MeasuredNodata(NamedTuple):
    """One source's nodata in a census's zones.

    Attributes
    ----------
    water : Water
        What it would mark, were it taken for sea.
    open_km2, inland_km2 : numpy.ndarray
        Each zone's habitable area of it that does, and does not, reach the outside.
    occupancy : Occupancy
        What the counts say of the open part.
    """

    water: Water
    open_km2: np.ndarray
    inland_km2: np.ndarray
    occupancy: Occupancy

    @property
    def raster(self) -> str:
        """The name of the raster layer."""
        return self.water.source.raster

    @property
    def water_km2(self) -> np.ndarray:
        """Each zone's area of sea and lakes, were it taken for those."""
        return self.open_km2 + self.inland_km2 if self.water.lakes else self.open_km2


def measure_nodata(
    stack: Stack, covariates: Covariates, sample: Sample, census: Placed, prior: str | None
) -> list[MeasuredNodata]:
    """Measure the nodata that could be sea.

    Parameters
    ----------
    stack : Stack
        The layers, through which the columns are traced back to rasters.
    covariates : Covariates
        The model's columns and mask, at the census's date.
    sample : Sample
        The census's sample, of land and sea together.
    census : Placed
        The counts, with their zones on the grid.
    prior : str or None
        The recipe's prior, whose nodata is never land by the counts.

    Returns
    -------
    list of MeasuredNodata
        One for each source that has nodata in the zones, unless the counts show it to be land.
    """
    void_by_source = {}
    for source in _sources(stack, [column.layer for column in sample.columns]):
        void_km2 = _void_km2(source, stack, covariates, sample, census)
        if not (void_km2 > _ROUNDING * sample.area_km2).any():
            continue
        if source.raster == prior or not _lived_on(void_km2, sample):
            void_by_source[source] = void_km2
    if not void_by_source:
        return []

    voids = [partial(void_cells, source.fields(stack, census.when)) for source in void_by_source]
    inlands = inland_of(voids, census.zoning, stack.engine)
    inland_km2 = _inland_km2(voids, inlands, covariates, census.zoning, stack.engine)
    found = []
    for index, (source, void_km2) in enumerate(void_by_source.items()):
        found.append(_parted(source, void_km2, inlands[index], inland_km2[:, index], sample, prior))
    return found


def people_by_area(part_km2: np.ndarray, sample: Sample) -> float:
    """Count the people who would be on part of the zones, were each zone's spread evenly.

    Parameters
    ----------
    part_km2 : numpy.ndarray
        The area of that part in each zone.
    sample : Sample
        The zones' counts and areas.

    Returns
    -------
    float
        Those people, over all the zones.
    """
    shares = part_km2 / sample.area_km2.clip(SMALL_DIVISOR)
    return float(shares @ sample.count)


def _sources(stack: Stack, layers: Sequence[str]) -> list[NodataSource]:
    """The rasters behind the layers that may hold sea, each with the formula that reads it."""
    trails = [NodataSource(name, None) for name in dict.fromkeys(layers)]
    # The list grows as it is walked, so that parents' parents are reached too.
    for name, formula in trails:
        spec = stack.graph.spec(name)
        through = name if formula is None and isinstance(spec, FormulaSpec) else formula
        parents = [NodataSource(parent, through) for parent in spec.parents]
        trails += [parent for parent in parents if parent not in trails]

    sources = [trail for trail in trails if _may_hold_sea(stack, trail.raster)]
    # No formula can fill a raster that the model also reads as it is.
    unfilled = {source.raster for source in sources if source.formula is None}
    return [source for source in sources if source.formula is None or source.raster not in unfilled]


def _may_hold_sea(stack: Stack, layer: str) -> bool:
    """Whether a layer is a raster of levels or classes, with no `fill` to say what nodata means."""
    spec = stack.graph.spec(layer)
    if isinstance(spec, RasterSpec):
        return spec.fill is None and spec.kind != "amount"
    return isinstance(spec, ClassCoverSpec) and spec.fill is None


def _void_km2(
    source: NodataSource, stack: Stack, covariates: Covariates, sample: Sample, census: Placed
) -> np.ndarray:
    """Each zone's habitable area in which the source is unknown."""
    # The sample already has it, if the source is a column.
    for index, column in enumerate(sample.columns):
        if column.layer == source.raster:
            return (sample.area_km2 - sample.known[:, index]).clip(0)
    fields = source.fields(stack, census.when)
    grid = stack.grid

    def area_km2(tile: Tile) -> np.ndarray:
        return (void_cells(fields, tile) & covariates.habitable(tile)) * grid.area_km2(tile)

    return census.zoning.sums(stack.engine, area_km2, f"Nodata of {source.raster}")


def _lived_on(void_km2: np.ndarray, sample: Sample) -> bool:
    """Whether the counts show nodata to be ordinary land, as in a flood depth where it is dry."""
    people = people_by_area(void_km2, sample)
    everyone = sample.count.sum()
    if people <= _WIDESPREAD * everyone:
        return False
    by_known_area = misplaced_people(sample.count, sample.area_km2 - void_km2)
    by_area = misplaced_people(sample.count, sample.area_km2)
    if people > _PREVAILING * everyone:
        return by_known_area >= by_area - _ROUNDING * everyone
    return by_known_area > _DENIED * by_area + _ROUNDING * everyone


def _inland_km2(
    voids: Sequence[Callable[[Tile], np.ndarray]],
    inlands: Sequence[Field | None],
    covariates: Covariates,
    zoning: Zoning,
    engine: Engine,
) -> np.ndarray:
    """(zones, rasters): each zone's habitable area of each raster's inland nodata."""
    if all(inland is None for inland in inlands):
        return np.zeros((len(zoning), len(voids)))

    def in_tile(coverage: Coverage) -> np.ndarray:
        tile = coverage.tile
        areas_km2 = np.zeros((len(coverage.zones), len(voids)))
        for index, inland in enumerate(inlands):
            patches = np.False_ if inland is None else inland.read(tile) > 0
            if patches.any():
                patches &= voids[index](tile) & covariates.habitable(tile)
                areas_km2[:, index] = coverage.aggregate(patches * zoning.grid.area_km2(tile))
        return areas_km2

    return zoning.total(engine, in_tile, "Inland nodata")


def _parted(
    source: NodataSource,
    void_km2: np.ndarray,
    inland: Field | None,
    inland_km2: np.ndarray,
    sample: Sample,
    prior: str | None,
) -> MeasuredNodata:
    """Part a source's nodata into what is inland and what is open, and hear the counts on each."""
    open_km2 = (void_km2 - inland_km2).clip(0)

    evidence = _counts_on_nodata(source, void_km2, sample)
    inland_occupancy = evidence.occupancy(inland_km2)
    lakes = source.raster == prior or inland_occupancy.seems_empty
    if np.isnan(inland_occupancy.estimate):
        # With no zone free of nodata to compare them with, the zones are compared with each other.
        lakes |= counts_follow(sample, sample.area_km2 - inland_km2)
    water = Water(source, inland, lakes)
    return MeasuredNodata(water, open_km2, inland_km2, evidence.occupancy(open_km2))


def _counts_on_nodata(source: NodataSource, void_km2: np.ndarray, sample: Sample) -> CountsOnNodata:
    """The counts, beside the raster's own sums if it is a column, or else its known area."""
    known_km2 = sample.area_km2 - void_km2
    names = [column.name for column in sample.columns]
    sums = sample.sums[:, names.index(source.raster)] if source.raster in names else known_km2
    return CountsOnNodata(sample.count, sample.centre_km, sample.area_km2, known_km2, sums)
