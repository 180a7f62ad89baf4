"""The land that a city grows on: its layers, its regions, their stocks, and the choice of sites."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import InputError, RecipeError
from dwellgrid.evaluate.volumes import Values, stated_instead_of_volume, states_volume
from dwellgrid.grid import Tile
from dwellgrid.growth.demand.figures import WHOLE_GRID
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.growth.sites.sites import Sites, gather_sites
from dwellgrid.growth.sites.stored import stack_as_stored, with_hidden_gaps
from dwellgrid.layers.distance import distance_to
from dwellgrid.layers.field import Field
from dwellgrid.layers.formula import FormulaSpec, evaluated
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.read.rasters import tags_of
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.store import key_of
from dwellgrid.when import When, bracket
from dwellgrid.zones.coverage import Zoning

SPARE = 5
"""Open sites for each one that is expected to be built on."""
LEAST_SITES = 1_000_000
"""Up to this many cells of open land are all kept as sites, whatever the demand."""


class RegionStocks(NamedTuple):
    """Sums by region at one date."""

    cells: np.ndarray
    area_km2: np.ndarray
    urban_cells: np.ndarray
    urban_km2: np.ndarray
    urban_m3: np.ndarray
    volume_m3: np.ndarray

    def stock(self, by_volume: bool) -> np.ndarray:
        return self.volume_m3 if by_volume else self.urban_km2

    def cells_for(self, need: np.ndarray, by_volume: bool) -> np.ndarray:
        """About how many new urban cells would meet each region's need."""
        if by_volume:
            return need * self.urban_cells.sum() / max(self.urban_m3.sum(), 1)
        return need * self.cells / np.maximum(self.area_km2, 1e-12)


@dataclass(frozen=True)
class Land:
    """The layers that `[growth]` names, and its regions; with no zoning the whole grid is one."""

    stack: Stack
    section: GrowthSection
    regions: tuple[str, ...] = WHOLE_GRID
    zoning: Zoning | None = None
    _surveys: dict[int, RegionStocks] = field(default_factory=dict)

    def __post_init__(self) -> None:
        section = self.section
        self.stack.graph.lineage(self.layers)
        if section.volume == section.urban:
            raise RecipeError(
                f"[growth] `urban` and `volume` both name {section.urban!r}. Make `urban` a layer of 0 and 1, such as "
                f'{{ formula = "{section.urban} >= 10000" }}, or leave out `volume`.'
            )
        if (
            section.volume
            and isinstance(spec := self.stack.graph.spec(section.volume), RasterSpec)
            and spec.kind != "amount"
        ):
            raise RecipeError(
                f'[growth] volume: {section.volume!r} is cubic metres a cell. Give it kind = "amount".'
            )

    @property
    def layers(self) -> list[str]:
        """The layers that `[growth]` names."""
        return [*self._deciding, *self.section.drivers]

    @property
    def _deciding(self) -> list[str]:
        """The layers that say whether a cell can be built on."""
        section = self.section
        excluding = section.exclude.names if section.exclude else ()
        return [section.urban, *([section.volume] if section.volume else []), *excluding]

    @cached_property
    def as_stored(self) -> Stack:
        """Those layers, with no amount read as zero for want of data."""
        return stack_as_stored(self.stack, self._deciding, self.section.start)

    @property
    def urban_follows_volume(self) -> bool:
        """Whether urban land is a formula of the volume layer alone, such as ``volume >= 10000``."""
        spec = self.stack.graph.spec(self.section.urban)
        return isinstance(spec, FormulaSpec) and spec.parents == (self.section.volume,)

    @property
    def tiles(self) -> list[Tile]:
        engine = self.stack.engine
        return self.zoning.tiles(engine) if self.zoning else engine.tiles(self.stack.grid)

    def known_tiles(self) -> list[Tile]:
        """The tiles that hold anything to write: most of the world is sea."""
        engine, section = self.stack.engine, self.section
        layers = [
            self.urban(section.start),
            *([self.volume(section.start)] if section.volume else []),
        ]
        tiles = engine.tiles(self.stack.grid)
        known = engine.map(
            lambda tile: not all(np.isnan(layer.read(tile)).all() for layer in layers), tiles
        )
        return list(compress(tiles, known))

    @cached_property
    def region(self) -> Field:
        """The number of the region that covers most of each cell; unknown outside them all."""
        zoning, grid = self.zoning, self.stack.grid
        if zoning is None:
            return self._constant(0)

        def compute(tile: Tile) -> np.ndarray:
            zone, flat, share = zoning.coverage(tile).entries()
            order, labels = (
                np.argsort(share, kind="stable"),
                np.full(tile.shape, np.nan, np.float32),
            )
            labels.put(flat[order], zone[order])
            return labels

        return Field(key_of(zoning.key, "majority"), grid, "class", compute, self.stack.store)

    def urban(self, year: int) -> Field:
        return self.stack.field(self.section.urban, When(year))

    def volume(self, year: int) -> Field:
        return (
            self.stack.field(self.section.volume, When(year))
            if self.section.volume
            else self._constant(0)
        )

    def measured(self, by_volume: bool) -> str:
        """The name of the layer whose stock the demand is."""
        return self.section.volume if self.section.volume and by_volume else self.section.urban

    def exclusion(self) -> Field:
        """The value of `exclude`, which is unknown wherever the layers that it reads leave it open."""
        exclude = self.section.exclude
        if exclude is None:
            return self._constant(0)
        start = When(self.section.start)
        value = evaluated(exclude, self.as_stored, start, "level")
        hidden = [
            self.as_stored.field(name, start)
            for name in with_hidden_gaps(self.stack, exclude.names)
        ]
        if not hidden:
            return value

        def compute(tile: Tile) -> np.ndarray:
            excluded = value.read(tile)
            unknown = np.any([np.isnan(layer.read(tile)) for layer in hidden], axis=0)
            return np.where(unknown & (excluded == 0), np.nan, excluded)

        return Field(
            key_of(value.key, [layer.key for layer in hidden]), self.stack.grid, "level", compute
        )

    def barred(self, year: int) -> Field:
        """1 where nothing may be built: on excluded land, and where exclusion, urban land or volume is unknown."""
        section = self.section
        exclusion = self.exclusion()
        built = [
            self.as_stored.field(name, When(year))
            for name in (section.urban, section.volume)
            if name
        ]

        def compute(tile: Tile) -> np.ndarray:
            unknown = np.any([np.isnan(layer.read(tile)) for layer in built], axis=0)
            return unknown | (exclusion.read(tile) != 0)

        key = key_of(exclusion.key, [layer.key for layer in built], "barred")
        return Field(key, self.stack.grid, "class", compute)

    def sums(self, layer: Field) -> np.ndarray:
        """Sum a field over each region's cells."""
        region, count = self.region, len(self.regions)
        parts = self.stack.engine.map(
            lambda tile: _by_region(region.read(tile), [layer.read(tile)], count), self.tiles
        )
        return sum(parts, np.zeros((1, count)))[0]

    def survey(self, year: int) -> RegionStocks:
        """Measure each region, and refuse layers that are not what `[growth]` takes them for."""
        if year not in self._surveys:
            self._surveys[year] = self._survey(year)
        return self._surveys[year]

    def _survey(self, year: int) -> RegionStocks:
        region, urban, volume, section = (
            self.region,
            self.urban(year),
            self.volume(year),
            self.section,
        )
        grid, count = self.stack.grid, len(self.regions)

        def chunk(tile: Tile) -> tuple[np.ndarray, Values]:
            on, m3, area = urban.read(tile), volume.read(tile), grid.area_km2(tile)
            if len(odd := on[np.abs(on * (on - 1)) > 0]):
                raise InputError(
                    f"[growth] urban: {section.urban!r} must be 0 or 1, but holds {odd[0]:g} in {year}. "
                    f'Name a layer such as {{ formula = "{section.urban} == CODE" }} for class codes, or one with '
                    '">=" for shares and amounts.'
                )
            if (m3 < 0).any():
                raise InputError(
                    f"[growth] volume: {section.volume!r} is negative in {year}. Check its nodata value."
                )
            return _by_region(
                region.read(tile), [1, area, on, on * area, on * m3, m3], count
            ), Values.of(m3)

        sums = np.zeros((6, count))
        values = Values()
        for part, seen in self.stack.engine.map(chunk, self.tiles, f"Surveying {year}"):
            sums += part
            values += seen
        if section.volume and year == section.start:
            self._require_volume(values, year)
        return RegionStocks(*sums)

    def sites(self, year: int, needed: np.ndarray) -> Sites:
        """Keep the urban cells and the open cells nearest to them: in each region, several for each one `needed`."""
        engine, grid, survey = self.stack.engine, self.stack.grid, self.survey(year)
        region, urban, volume, excluded = (
            self.region,
            self.urban(year),
            self.volume(year),
            self.barred(year),
        )
        distance = distance_to(urban, engine, self.stack.cache).stored(self.stack.store)

        def ranked(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            padded, labels = urban.read(tile.padded(REACH)), region.read(tile)
            on = padded[REACH:-REACH, REACH:-REACH]
            flat = np.flatnonzero(
                (labels >= 0) & ((on == 1) | ((on == 0) & (excluded.read(tile) == 0)))
            )
            if not len(flat):
                return flat, flat.astype(np.int32), flat.astype(np.float32)
            away = distance.read(tile).take(flat)
            near = away <= REACH * np.maximum(*grid.cell_size_m(tile)).max() * 1.1
            share = np.zeros(len(flat), np.float32)
            share[near] = nearby(padded, tile, flat[near]).mean(axis=0) + on.take(flat[near])
            nearness = np.where(share > 0, share, -away)
            return grid.cell_ids(tile).take(flat), labels.take(flat).astype(np.int32), nearness

        def described(tile: Tile, flat: np.ndarray) -> np.ndarray:
            area = grid.cell_areas_km2(tile, flat).astype(np.float32)
            return np.stack(
                [
                    area,
                    *(layer.read(tile).take(flat) for layer in (urban, volume, excluded, distance)),
                ]
            )

        best = _Best(
            survey.urban_cells
            + np.maximum(SPARE * needed, LEAST_SITES * survey.cells / survey.cells.sum() + 1)
        )
        ids, regions = engine.fold(ranked, self.tiles, _Best.add, best, "Choosing sites").by_id()
        area, on, m3, barred, away = gather_sites(engine, grid, ids, described)
        return Sites(
            grid, ids, regions, area.copy(), on == 1, np.nan_to_num(m3), barred == 0, away.copy()
        )

    def _require_volume(self, values: Values, year: int) -> None:
        name = str(self.section.volume)
        spec = self.stack.graph.spec(name)
        units = ""
        if isinstance(spec, RasterSpec):
            date, _ = bracket(year, spec.dates() or [0])[0]
            units = tags_of(bands_of(spec, self.stack, When(date))[0].path).get("units", "")
        if states_volume(units) or not values.greatest:
            return
        if held := stated_instead_of_volume(units) or values.instead_of_volume(
            self.stack.grid.resolution_m**2
        ):
            raise InputError(
                f"[growth] volume: in {year}, {name!r} holds {held}. It must be cubic metres a cell, such as "
                '{ formula = "footprint * height", kind = "amount" }. For flat growth, leave out `volume`.'
            )

    def _constant(self, value: float) -> Field:
        return Field(
            key_of(value),
            self.stack.grid,
            "level",
            lambda tile: np.full(tile.shape, value, np.float32),
        )


def _by_region(labels: np.ndarray, columns: list, count: int) -> np.ndarray:
    inside = labels >= 0
    region = labels[inside].astype(np.intp)
    values = (np.broadcast_to(column, labels.shape)[inside] for column in columns)
    return np.stack(
        [np.bincount(region, np.where(np.isnan(value), 0, value), count) for value in values]
    )


class _Best:
    """Keeps each region's quota of the cells with the highest scores, in memory that follows the quotas."""

    def __init__(self, quotas: np.ndarray) -> None:
        self.quotas, self.cutoffs = quotas, np.full(len(quotas), -np.inf, np.float32)
        self.parts: list[tuple[np.ndarray, ...]] = []
        self.held = 0

    def add(self, part: tuple[np.ndarray, np.ndarray, np.ndarray]) -> "_Best":
        _, regions, scores = part
        keep = scores >= self.cutoffs[regions]
        self.parts.append(tuple(column[keep] for column in part))
        self.held += int(keep.sum())
        if self.held > 2 * self.quotas.sum():
            self._prune()
        return self

    def by_id(self) -> tuple[np.ndarray, np.ndarray]:
        self._prune()
        ids, regions, _ = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        order = np.argsort(ids)
        return ids[order], regions[order]

    def _prune(self) -> None:
        """Cells that tie with a region's last are all kept, so that the order of the tiles cannot matter."""
        ids, regions, scores = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        self.parts.clear()
        counts = np.bincount(regions, minlength=len(self.quotas))
        by_region = np.split(scores[np.argsort(regions, kind="stable")], counts.cumsum()[:-1])
        for region in np.flatnonzero(counts > self.quotas):
            dropped = counts[region] - int(self.quotas[region])
            self.cutoffs[region] = np.partition(by_region[region], dropped)[dropped]
        keep = scores >= self.cutoffs[regions]
        self.parts, self.held = [(ids[keep], regions[keep], scores[keep])], int(keep.sum())
