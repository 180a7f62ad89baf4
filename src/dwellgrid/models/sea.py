"""Keep people off the sea, which a raster of levels or classes stores as nodata.

A model gives an unknown value a typical one, so the sea would look like average land. A cell is therefore taken for sea
if such a raster has no data there and no other layer shows a sign of life, such as a building.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import Column, Sample
from dwellgrid.models.simple import misplaced_people
from dwellgrid.recipe.layers import (
    ClassCoverSpec,
    FileDistanceSpec,
    FocalSpec,
    FormulaSpec,
    LayerDistanceSpec,
    RasterSpec,
)
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.coverage import Coverage, Zoning
from dwellgrid.zones.placed import Placed

_ROUNDING = 1e-6  # Zone sums are rounded to float32.
_SWAYS = 0.01  # With less of the zones' area at sea, a second pass to sample the land alone would teach nothing.
_WORTH_A_NOTE = 0.001  # Of the people. Any two drawings of a coast differ by some slivers.
_WIDESPREAD = 1 / 3  # Nodata under more of the people than this, by area, is sea only if the counts do not deny it.
_DENIED = 1.1  # They deny it if the known area misplaces this many times the people that the whole area does.
_PREVAILING = 2 / 3  # Nodata under more than this is sea only if the counts bear that out, or it is the prior's.
_FOLLOWED = 0.8  # People follow a level if it misplaces at most this share of those that area does.
_FAINT = 0.25  # Below this share of its mean, such a level is no sign of life: lights glow over water.
_MOSTLY = 0.5  # Of a zone's area, or of a cell's.


class Source(NamedTuple):
    """A raster layer with nodata, and the formula, if any, through which the model reads it and which may fill it."""

    raster: str
    formula: str | None

    def fields(self, stack: Stack, when: When) -> list[Field]:
        return [stack.field(name, when) for name in self if name is not None]


class Sign(NamedTuple):
    """People may live where this column is above `least`."""

    column: Column
    least: float


@dataclass(frozen=True)
class Sea:
    """The rule by which one census's model tells the sea, at any date."""

    sources: tuple[Source, ...]
    signs: tuple[Sign, ...]
    sways_the_fit: bool
    spared: Zoning | None = None  # Peopled zones that have no land to speak of, and so are land throughout.

    def land(self, stack: Stack, when: When) -> Field:
        """1 on land and 0 at sea."""
        sources = [source.fields(stack, when) for source in self.sources]
        signs = Covariates.at(stack, [sign.column for sign in self.signs], None, when).fields
        limits = [sign.least for sign in self.signs]
        spared = self.spared

        def compute(tile: Tile) -> np.ndarray:
            sea = np.logical_or.reduce([_void(fields, tile) for fields in sources])
            for field, least in zip(signs, limits, strict=True):
                if sea.any():
                    sea &= ~(field.read(tile) > least)
            if spared is not None and sea.any():
                sea &= spared.coverage(tile).spread() == 0
            return ~sea

        keys = [[field.key for field in fields] for fields in (*sources, signs)]
        return Field(key_of(keys, limits, spared and spared.key), stack.grid, "class", compute)

    def left_out(self, covariates: Covariates, stack: Stack, when: When) -> Covariates:
        """The same covariates, with the sea outside their mask."""
        land, mask = self.land(stack, when), covariates.mask
        if mask is None:
            return replace(covariates, mask=land)
        both = Field(key_of(land.key, mask.key), land.grid, "class", lambda tile: land.read(tile) * mask.read(tile))
        return replace(covariates, mask=both)


def find_sea(stack: Stack, covariates: Covariates, sample: Sample, census: Placed, prior: str | None) -> Sea | None:
    """Give None if no raster has nodata in the zones that could be sea. `sample` is of land and sea together."""
    voids_km2 = {}
    for source in _sources(stack, [column.layer for column in sample.columns]):
        void_km2 = _void_km2(source, stack, covariates, sample, census)
        if not (void_km2 > _ROUNDING * sample.area_km2).any():
            continue
        if source.raster == prior or not _lived_on(void_km2, sample):
            voids_km2[source] = void_km2
    if not voids_km2:
        return None
    rasters = list(dict.fromkeys(source.raster for source in voids_km2))
    void_km2 = np.max(list(voids_km2.values()), axis=0)
    if _people_by_area(void_km2, sample) > _WORTH_A_NOTE * sample.count.sum():
        stack.note(
            f"Nodata in {listed(map(repr, rasters))} is taken for sea, and gets no people unless another layer shows "
            'that some live there. If it is land, set `fill` (a number, or "unknown").'
        )
    signs = _signs(stack, sample, census.when, prior, rasters)
    sea = Sea(tuple(voids_km2), signs, bool(void_km2.sum() > _SWAYS * sample.area_km2.sum()))
    doubtful = (void_km2 > _MOSTLY * sample.area_km2) & (sample.count > 0)
    if not doubtful.any():
        return sea
    return replace(sea, spared=_landless(sea.left_out(covariates, stack, census.when), census.zoning, doubtful, stack))


def _void(fields: Sequence[Field], tile: Tile) -> np.ndarray:
    """Where a raster is unknown, and so is the formula that reads it."""
    void = np.isnan(fields[0].read(tile))
    return void & np.isnan(fields[-1].read(tile)) if len(fields) > 1 and void.any() else void


def _sources(stack: Stack, layers: Sequence[str]) -> list[Source]:
    """The rasters of levels or classes behind the layers, but for those whose `fill` says what nodata means."""
    trails = [Source(name, None) for name in dict.fromkeys(layers)]
    for name, formula in trails:
        spec = stack.spec(name)
        through = name if formula is None and isinstance(spec, FormulaSpec) else formula
        trails += [Source(parent, through) for parent in spec.parents if Source(parent, through) not in trails]

    def may_hold_sea(name: str) -> bool:
        spec = stack.spec(name)
        if isinstance(spec, RasterSpec):
            return spec.fill is None and spec.kind != "amount"
        return isinstance(spec, ClassCoverSpec) and spec.fill is None

    sources = [trail for trail in trails if may_hold_sea(trail.raster)]
    return [source for source in sources if source.formula is None or Source(source.raster, None) not in sources]


def _void_km2(source: Source, stack: Stack, covariates: Covariates, sample: Sample, census: Placed) -> np.ndarray:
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


def _signs(stack: Stack, sample: Sample, when: When, prior: str | None, rasters: Sequence[str]) -> tuple[Sign, ...]:
    """Any amount is a sign of life. So is the prior, and a level or a class that the counts follow."""
    layers = [column.layer for column in sample.columns]
    amounts = [name for name in stack.lineage(layers) if stack.field(name, when).kind == "amount"]
    signs = [Sign(Column(name, name, True), 0.0) for name in amounts]
    by_area = misplaced_people(sample.count, sample.area_km2)
    for index in sample.non_negative():
        column, sums = sample.columns[index], sample.sums[:, index]
        if column.amount or _spills(stack, column.layer, {*layers, *amounts, *rasters}):
            continue
        if column.name == prior:
            signs.append(Sign(column, 0.0))
        elif misplaced_people(sample.count, sums) < _FOLLOWED * by_area:
            signs.append(Sign(column, _FAINT * float(sums.sum() / sample.known[:, index].sum())))
    return tuple(signs)


def _spills(stack: Stack, layer: str, sharper: set[str]) -> bool:
    """Whether a layer carries values out to sea: a distance, or a blur of a layer that can speak for itself."""
    lineage = stack.lineage([layer])
    specs = [stack.spec(name) for name in lineage]
    if any(isinstance(spec, LayerDistanceSpec | FileDistanceSpec) for spec in specs):
        return True
    return any(isinstance(spec, FocalSpec) for spec in specs) and not sharper.isdisjoint(lineage[1:])


def _landless(covariates: Covariates, zoning: Zoning, doubtful: np.ndarray, stack: Stack) -> Zoning | None:
    """The doubtful zones that have no cell of land mostly to themselves. Slivers could not house their people."""
    polygons = np.flatnonzero(doubtful[zoning.labels])

    def own_land(coverage: Coverage) -> np.ndarray:
        own = replace(coverage, shares=np.where(coverage.shares > _MOSTLY, coverage.shares, 0))
        return own.aggregate(covariates.habitable(coverage.tile).astype(np.float32))

    by_polygon = Zoning.of_cells(zoning.shapes[polygons], zoning.grid).total(stack.engine, own_land)
    by_zone = np.bincount(zoning.labels[polygons], by_polygon, len(zoning))
    landless = polygons[by_zone[zoning.labels[polygons]] == 0]
    return Zoning.of_cells(zoning.shapes[landless], zoning.grid) if len(landless) else None
