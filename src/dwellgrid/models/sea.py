"""Keep people off the sea, which a raster of levels or classes stores as nodata.

A model gives an unknown value a typical one, so the sea would look like average land. A cell is therefore taken for sea
if such a raster has no data there and no other layer shows a sign of life, such as a building. Nodata that is
inland is more often a town or a gap than a lake, and is water only if the counts bear that out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.layers.class_cover import ClassCoverSpec, LayerCoverSpec
from dwellgrid.layers.distance import LayerDistanceSpec
from dwellgrid.layers.field import Field
from dwellgrid.layers.focal import FocalSpec
from dwellgrid.layers.formula import FormulaSpec
from dwellgrid.layers.occupancy import CountsOnNodata, Occupancy
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.vector.buildings import BuildingsSpec
from dwellgrid.layers.vector.cover import CoverSpec
from dwellgrid.layers.vector.density import DensitySpec
from dwellgrid.layers.vector.proximity import FileDistanceSpec
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.inland import inland_of
from dwellgrid.models.sample import Column, Sample
from dwellgrid.models.simple import misplaced_people
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.coverage import Coverage, Zoning
from dwellgrid.zones.placed import Placed

_ROUNDING = 1e-6  # Zone sums are rounded to float32.
_SWAYS = 0.01  # With less of the zones' area at sea, a second pass to sample the land alone would teach nothing.
_WORTH_A_NOTE = 0.001  # Of the people. Any two drawings of a coast differ by some slivers.
_WIDESPREAD = (
    1 / 3
)  # Nodata under more of the people than this, by area, is sea only if the counts do not deny it.
_DENIED = 1.1  # They deny it if the known area misplaces this many times the people that the whole area does.
_PREVAILING = (
    2 / 3
)  # Nodata under more than this is sea only if the counts bear that out, or it is the prior's.
_FOLLOWED = 0.8  # People follow a level if it misplaces at most this share of those that area does.
_FAINT = (
    0.25  # Below this share of its mean, such a level is no sign of life: lights glow over water.
)
_MOSTLY = 0.5  # Of a zone's area, or of a cell's.
_COARSER = 1.5  # Pixels of this many times the size of those that draw the coast reach out over it.
_OFTEN_LAND = (
    1 / 3
)  # If so much of a raster's nodata is inland and peopled, the rest is doubtful too.
_FAR_MORE = 1.5  # Nodata under this many times the people of another raster's is more than a second drawing of a coast.
_AT_STAKE = 0.05  # Of the people, by area. With more on nodata that may be sea or town, the recipe must say which.


class Source(NamedTuple):
    """A raster layer with nodata, and the formula, if any, through which the model reads it and which may fill it."""

    raster: str
    formula: str | None

    def fields(self, stack: Stack, when: When) -> list[Field]:
        return [stack.field(name, when) for name in self if name is not None]


class Water(NamedTuple):
    """A source whose nodata is sea. `lakes` says whether its inland patches are water too."""

    source: Source
    inland: Field | None
    lakes: bool


class Sign(NamedTuple):
    """People may live where this column is above `least`. One that is not `sharp` spills over a coast."""

    column: Column
    least: float
    sharp: bool


class _Nodata(NamedTuple):
    """One source's nodata: its areas by zone, and what the counts say of the part that reaches the outside."""

    water: Water
    open_km2: np.ndarray
    inland_km2: np.ndarray
    occupancy: Occupancy


@dataclass(frozen=True)
class Sea:
    """The rule by which one census's model tells the sea, at any date."""

    waters: tuple[Water, ...]
    signs: tuple[Sign, ...]
    sways_the_fit: bool
    spared: Zoning | None = (
        None  # Peopled zones that have no land to speak of, and so are land throughout.
    )

    def land(self, stack: Stack, when: When) -> Field:
        """1 on land and 0 at sea."""
        sources = [water.source.fields(stack, when) for water in self.waters]
        signs = Covariates.at(stack, [sign.column for sign in self.signs], None, when).fields

        def compute(tile: Tile) -> np.ndarray:
            sea = np.zeros(tile.shape, bool)
            lakes = np.zeros(tile.shape, bool)
            for water, fields in zip(self.waters, sources, strict=True):
                void = _void(fields, tile)
                inland = np.False_ if water.inland is None else water.inland.read(tile) > 0
                sea |= void & ~inland
                lakes |= void & inland & water.lakes
            for field, sign in zip(signs, self.signs, strict=True):
                if lakes.any() or (sign.sharp and sea.any()):
                    alive = field.read(tile) > sign.least
                    lakes &= ~alive
                    sea &= ~(alive & sign.sharp)
            sea |= lakes
            if self.spared is not None and sea.any():
                sea &= self.spared.coverage(tile).spread() == 0
            return ~sea

        keys = [[field.key for field in fields] for fields in (*sources, signs)]
        patches = [(water.inland and water.inland.key, water.lakes) for water in self.waters]
        limits = [(sign.least, sign.sharp) for sign in self.signs]
        return Field(
            key_of(keys, patches, limits, self.spared and self.spared.key),
            stack.grid,
            "class",
            compute,
        )

    def left_out(self, covariates: Covariates, stack: Stack, when: When) -> Covariates:
        """The same covariates, with the sea outside their mask."""
        land, mask = self.land(stack, when), covariates.mask
        if mask is None:
            return replace(covariates, mask=land)
        both = Field(
            key_of(land.key, mask.key),
            land.grid,
            "class",
            lambda tile: land.read(tile) * mask.read(tile),
        )
        return replace(covariates, mask=both)


def find_sea(
    stack: Stack, covariates: Covariates, sample: Sample, census: Placed, prior: str | None
) -> Sea | None:
    """Give None if no raster has nodata in the zones that could be sea. `sample` is of land and sea together."""
    found = []
    for source in _sources(stack, [column.layer for column in sample.columns]):
        void_km2 = _void_km2(source, stack, covariates, sample, census)
        if not (void_km2 > _ROUNDING * sample.area_km2).any():
            continue
        if source.raster == prior or not _lived_on(void_km2, sample):
            found.append(_nodata(source, void_km2, stack, covariates, sample, census, prior))
    found = [
        nodata
        for nodata in found
        if nodata.water.source.raster == prior or _marks_sea(nodata, found, sample)
    ]
    if not found:
        return None
    rasters = list(dict.fromkeys(nodata.water.source.raster for nodata in found))
    signs = _signs(stack, sample, census.when, prior, rasters)
    if (
        len(rasters) == 1
        and rasters != [prior]
        and all(sign.column.layer in rasters for sign in signs)
    ):
        _require_plain_sea(found[0], sample)
    void_km2 = np.max(
        [nodata.open_km2 + nodata.inland_km2 * nodata.water.lakes for nodata in found], axis=0
    )
    if _people_by_area(void_km2, sample) > _WORTH_A_NOTE * sample.count.sum():
        stack.notes.add(
            f"Nodata in {listed(map(repr, rasters))} is taken for sea, and gets no people unless another layer shows "
            'that some live there. If it is land, set `fill` (a number, or "unknown").'
        )
    sea = Sea(
        tuple(nodata.water for nodata in found),
        signs,
        bool(void_km2.sum() > _SWAYS * sample.area_km2.sum()),
    )
    doubtful = (void_km2 > _MOSTLY * sample.area_km2) & (sample.count > 0)
    if not doubtful.any():
        return sea
    return replace(
        sea,
        spared=_landless(
            sea.left_out(covariates, stack, census.when), census.zoning, doubtful, stack
        ),
    )


def _nodata(
    source: Source,
    void_km2: np.ndarray,
    stack: Stack,
    covariates: Covariates,
    sample: Sample,
    census: Placed,
    prior: str | None,
) -> _Nodata:
    """Part a source's nodata into what is inland and what is not, and hear the counts on each."""
    fields = source.fields(stack, census.when)
    inland = inland_of(lambda tile: _void(fields, tile), census.zoning, stack.engine)
    inland_km2 = np.zeros(len(sample))
    if inland is not None:

        def area_km2(tile: Tile) -> np.ndarray:
            patches = inland.read(tile) > 0
            if patches.any():
                patches &= _void(fields, tile) & covariates.habitable(tile)
            return patches * stack.grid.area_km2(tile)

        inland_km2 = census.zoning.sums(stack.engine, area_km2, f"Inland nodata of {source.raster}")
    open_km2 = (void_km2 - inland_km2).clip(0)
    known_km2 = sample.area_km2 - void_km2
    own = [index for index, column in enumerate(sample.columns) if column.name == source.raster]
    sums = sample.sums[:, own[0]] if own else known_km2
    evidence = CountsOnNodata(sample.count, sample.centre_km, sample.area_km2, known_km2, sums)
    occupancy = evidence.occupancy(inland_km2)
    lakes = source.raster == prior or occupancy.seems_empty
    if np.isnan(occupancy.estimate):
        # With no zone free of nodata to compare them with, the zones are compared with each other.
        by_known_area = misplaced_people(sample.count, sample.area_km2 - inland_km2)
        lakes |= by_known_area < _FOLLOWED * misplaced_people(sample.count, sample.area_km2)
    return _Nodata(Water(source, inland, lakes), open_km2, inland_km2, evidence.occupancy(open_km2))


def _marks_sea(nodata: _Nodata, found: Sequence[_Nodata], sample: Sample) -> bool:
    """Whether nodata that reaches the outside is sea. Towns crowd on coasts, so the counts alone cannot deny that."""
    if nodata.occupancy.seems_empty:
        return True
    at_edge = _people_by_area(nodata.open_km2, sample)
    inland = _people_by_area(nodata.inland_km2, sample)
    if not nodata.water.lakes and inland > _OFTEN_LAND * (inland + at_edge):
        return False
    least = _WORTH_A_NOTE * sample.count.sum()
    return not any(
        least < _people_by_area(other.open_km2, sample) < at_edge / _FAR_MORE for other in found
    )


def _require_plain_sea(nodata: _Nodata, sample: Sample) -> None:
    """Stop if the only raster that marks the sea may as well be marking a town at the edge of the zones."""
    people = _people_by_area(nodata.open_km2, sample)
    if nodata.occupancy.surely_peopled and people > _AT_STAKE * sample.count.sum():
        name = nodata.water.source.raster
        raise InputError(
            f"The layer {name!r} has nodata at the edge of the zones, as the sea would be, but the counts suggest that "
            f'about {people:,.0f} people live on it. If it is land, set `fill` (a number, or "unknown"). '
            f'If it is sea, set `mask = "known({name})"` in [model].'
        )


def _void(fields: Sequence[Field], tile: Tile) -> np.ndarray:
    """Where a raster is unknown, and so is the formula that reads it."""
    void = np.isnan(fields[0].read(tile))
    return void & np.isnan(fields[-1].read(tile)) if len(fields) > 1 and void.any() else void


def _sources(stack: Stack, layers: Sequence[str]) -> list[Source]:
    """The rasters of levels or classes behind the layers, but for those whose `fill` says what nodata means."""
    trails = [Source(name, None) for name in dict.fromkeys(layers)]
    for name, formula in trails:
        spec = stack.graph.spec(name)
        through = name if formula is None and isinstance(spec, FormulaSpec) else formula
        trails += [
            Source(parent, through)
            for parent in spec.parents
            if Source(parent, through) not in trails
        ]

    def may_hold_sea(name: str) -> bool:
        spec = stack.graph.spec(name)
        if isinstance(spec, RasterSpec):
            return spec.fill is None and spec.kind != "amount"
        return isinstance(spec, ClassCoverSpec) and spec.fill is None

    sources = [trail for trail in trails if may_hold_sea(trail.raster)]
    return [
        source
        for source in sources
        if source.formula is None or Source(source.raster, None) not in sources
    ]


def _void_km2(
    source: Source, stack: Stack, covariates: Covariates, sample: Sample, census: Placed
) -> np.ndarray:
    """Each zone's habitable area in which the source is unknown. The sample has it, if the source is a column."""
    for index, column in enumerate(sample.columns):
        if column.layer == source.raster:
            return (sample.area_km2 - sample.known[:, index]).clip(0)
    fields, grid = source.fields(stack, census.when), stack.grid

    def area_km2(tile: Tile) -> np.ndarray:
        return (_void(fields, tile) & covariates.habitable(tile)) * grid.area_km2(tile)

    return census.zoning.sums(stack.engine, area_km2, f"Nodata of {source.raster}")


def _people_by_area(void_km2: np.ndarray, sample: Sample) -> float:
    """The people who would be on nodata, were each zone's spread evenly."""
    return float(void_km2 / sample.area_km2.clip(1e-12) @ sample.count)


def _lived_on(void_km2: np.ndarray, sample: Sample) -> bool:
    """Whether the nodata is ordinary land, by the counts, as in a flood depth that is nodata where it is dry."""
    people, everyone = _people_by_area(void_km2, sample), sample.count.sum()
    if people <= _WIDESPREAD * everyone:
        return False
    by_known_area = misplaced_people(sample.count, sample.area_km2 - void_km2)
    by_area = misplaced_people(sample.count, sample.area_km2)
    if people > _PREVAILING * everyone:
        return by_known_area >= by_area - _ROUNDING * everyone
    return by_known_area > _DENIED * by_area + _ROUNDING * everyone


def _signs(
    stack: Stack, sample: Sample, when: When, prior: str | None, rasters: Sequence[str]
) -> tuple[Sign, ...]:
    """Any amount is a sign of life. So is the prior, and a level or a class that the counts follow."""
    layers = [column.layer for column in sample.columns]
    amounts = [
        name for name in stack.graph.lineage(layers) if stack.field(name, when).kind == "amount"
    ]
    pixels_m = [grid.resolution_m for name in rasters for grid in stack.field(name, when).sources]
    coast_m = max(stack.grid.resolution_m, min(pixels_m, default=0))
    signs = [
        Sign(Column(name, name, True), 0.0, _is_sharp(stack, name, when, coast_m))
        for name in amounts
    ]
    by_area = misplaced_people(sample.count, sample.area_km2)
    for index in sample.non_negative():
        column, sums = sample.columns[index], sample.sums[:, index]
        if column.amount or _spills(stack, column.layer, {*layers, *amounts, *rasters}):
            continue
        # A level may glow over the water, whatever the size of its pixels. A class cannot.
        is_class = column.code is not None or isinstance(
            stack.graph.spec(column.layer),
            ClassCoverSpec | LayerCoverSpec | CoverSpec | BuildingsSpec,
        )
        sharp = is_class and _is_sharp(stack, column.layer, when, coast_m)
        if column.name == prior:
            signs.append(Sign(column, 0.0, sharp))
        elif misplaced_people(sample.count, sums) < _FOLLOWED * by_area:
            signs.append(
                Sign(column, _FAINT * float(sums.sum() / sample.known[:, index].sum()), sharp)
            )
    return tuple(signs)


def _is_sharp(stack: Stack, layer: str, when: When, coast_m: float) -> bool:
    """Whether a layer is made with no kernel, and from no pixels coarser than those that draw the coast."""
    for name in stack.graph.lineage([layer]):
        spec = stack.graph.spec(name)
        if isinstance(spec, DensitySpec | FocalSpec | LayerDistanceSpec | FileDistanceSpec):
            return False
        sizes_m = [grid.resolution_m for grid in stack.field(name, when).sources]
        if max([getattr(spec, "resolution", None) or 0, *sizes_m]) > _COARSER * coast_m:
            return False
    return True


def _spills(stack: Stack, layer: str, sharper: set[str]) -> bool:
    """Whether a layer carries values out to sea: a distance, or a blur of a layer that can speak for itself."""
    lineage = stack.graph.lineage([layer])
    specs = [stack.graph.spec(name) for name in lineage]
    if any(isinstance(spec, LayerDistanceSpec | FileDistanceSpec) for spec in specs):
        return True
    return any(isinstance(spec, FocalSpec) for spec in specs) and not sharper.isdisjoint(
        lineage[1:]
    )


def _landless(
    covariates: Covariates, zoning: Zoning, doubtful: np.ndarray, stack: Stack
) -> Zoning | None:
    """The doubtful zones that have no cell of land mostly to themselves. Slivers could not house their people."""
    polygons = np.flatnonzero(doubtful[zoning.labels])

    def own_land(coverage: Coverage) -> np.ndarray:
        own = replace(coverage, shares=np.where(coverage.shares > _MOSTLY, coverage.shares, 0))
        return own.aggregate(covariates.habitable(coverage.tile).astype(np.float32))

    by_polygon = Zoning.of_cells(zoning.shapes[polygons], zoning.grid).total(stack.engine, own_land)
    by_zone = np.bincount(zoning.labels[polygons], by_polygon, len(zoning))
    landless = polygons[by_zone[zoning.labels[polygons]] == 0]
    return Zoning.of_cells(zoning.shapes[landless], zoning.grid) if len(landless) else None
