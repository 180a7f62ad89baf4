"""The land that cities grow on: its layers, its regions, and what may be built where."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.grid import Tile
from dwellgrid.growth.sites.nearest import nearest_sites, site_quotas
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.growth.sites.stocks import BuiltLand, RegionStocks, sums_in_regions, survey_stocks
from dwellgrid.growth.sites.stored import stack_as_stored, with_hidden_gaps
from dwellgrid.layers.field import Field
from dwellgrid.layers.formula import FormulaSpec, evaluated
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.zoning import Zoning

WHOLE_GRID = ("all",)
"""The regions of a recipe that gives none. Test it with ``is``: a polygon may have this id too."""


@dataclass(frozen=True)
class Land:
    """The layers that ``[growth]`` names, and the regions that each have a demand.

    Attributes
    ----------
    stack : Stack
        The recipe's layers, as they were observed.
    section : GrowthSection
        The ``[growth]`` table.
    regions : tuple of str
        The regions' ids. A region's number is its place here.
    zoning : Zoning or None
        The regions' polygons on the grid. With none, the whole grid is one region.
    """

    stack: Stack
    section: GrowthSection
    regions: tuple[str, ...] = WHOLE_GRID
    zoning: Zoning | None = None
    _surveys: dict[int, RegionStocks] = field(default_factory=dict)

    def __post_init__(self) -> None:
        urban = self.section.urban
        volume = self.section.volume
        # This refuses a name that is no layer.
        self.stack.graph.lineage(self.layers)
        if volume == urban:
            raise RecipeError(
                f"[growth] `urban` and `volume` both name {urban!r}. Make `urban` a layer of 0 and "
                f'1, such as {{ formula = "{urban} >= 10000" }}, or leave out `volume`.'
            )
        spec = self.stack.graph.spec(volume) if volume else None
        if isinstance(spec, RasterSpec) and spec.kind != "amount":
            raise RecipeError(
                f'[growth] volume: {volume!r} is cubic metres a cell. Give it kind = "amount".'
            )

    @property
    def layers(self) -> list[str]:
        """The layers that ``[growth]`` names."""
        return [*self._deciding_layers, *self.section.drivers]

    @property
    def grown_names(self) -> list[str]:
        """The layers that grow: urban land, and then volume if there is one."""
        return [name for name in (self.section.urban, self.section.volume) if name]

    @property
    def _deciding_layers(self) -> list[str]:
        """The layers that say whether a cell can be built on."""
        exclude = self.section.exclude
        excluding = exclude.names if exclude else ()
        return [*self.grown_names, *excluding]

    @cached_property
    def as_stored(self) -> Stack:
        """A stack in which no amount that decides where to build is zero for want of data."""
        return stack_as_stored(self.stack, self._deciding_layers, self.section.start)

    @property
    def urban_follows_volume(self) -> bool:
        """Whether urban land is a formula of the volume alone, such as ``volume >= 10000``."""
        spec = self.stack.graph.spec(self.section.urban)
        return isinstance(spec, FormulaSpec) and spec.parents == (self.section.volume,)

    @property
    def tiles(self) -> list[Tile]:
        """The tiles that the regions lie in."""
        engine = self.stack.engine
        return self.zoning.tiles(engine) if self.zoning else engine.tiles(self.stack.grid)

    def known_tiles(self) -> list[Tile]:
        """The tiles that hold anything to write: most of the world is sea."""
        engine = self.stack.engine
        start = When(self.section.start)
        layers = [self.stack.field(name, start) for name in self.grown_names]

        def is_known(tile: Tile) -> bool:
            return not all(np.isnan(layer.read(tile)).all() for layer in layers)

        tiles = engine.tiles(self.stack.grid)
        return list(compress(tiles, engine.map(is_known, tiles)))

    @cached_property
    def region(self) -> Field:
        """The number of the region that covers most of each cell; unknown outside them all."""
        zoning = self.zoning
        if zoning is None:
            return self._constant(0)

        def compute(tile: Tile) -> np.ndarray:
            regions, flat, shares = zoning.coverage(tile).entries()
            # A cell's greatest share is written last, and so it stays.
            order = np.argsort(shares, kind="stable")
            labels = np.full(tile.shape, np.nan, np.float32)
            labels.put(flat[order], regions[order])
            return labels

        key = key_of(zoning.key, "majority")
        return Field(key, self.stack.grid, "class", compute, self.stack.store)

    def urban(self, year: int) -> Field:
        """Give the observed urban land.

        Parameters
        ----------
        year : int
            The start of growth, or a year before it.

        Returns
        -------
        Field
            1 on urban land, and 0 elsewhere.
        """
        return self.stack.field(self.section.urban, When(year))

    def volume(self, year: int) -> Field:
        """Give the observed building volume.

        Parameters
        ----------
        year : int
            The start of growth, or a year before it.

        Returns
        -------
        Field
            Cubic metres a cell; zero everywhere if ``[growth]`` names no volume.
        """
        if not self.section.volume:
            return self._constant(0)
        return self.stack.field(self.section.volume, When(year))

    def measured(self, by_volume: bool) -> str:
        """Name the layer whose stock the demand is.

        Parameters
        ----------
        by_volume : bool
            Whether the demand is for building volume, and not for urban land.

        Returns
        -------
        str
            The name of the volume layer, or of the urban one.
        """
        return self.section.volume if self.section.volume and by_volume else self.section.urban

    def exclusion(self) -> Field:
        """The value of `exclude`, which is unknown wherever its layers leave it open."""
        exclude = self.section.exclude
        if exclude is None:
            return self._constant(0)
        start = When(self.section.start)
        formula = evaluated(exclude, self.as_stored, start, "level")
        hidden_names = with_hidden_gaps(self.stack, exclude.names)
        hidden = [self.as_stored.field(name, start) for name in hidden_names]
        if not hidden:
            return formula

        def compute(tile: Tile) -> np.ndarray:
            excluded = formula.read(tile)
            unknown = _any_unknown(hidden, tile)
            return np.where(unknown & (excluded == 0), np.nan, excluded)

        key = key_of(formula.key, [layer.key for layer in hidden])
        return Field(key, self.stack.grid, "level", compute)

    def barred(self, year: int) -> Field:
        """Mark the land on which nothing may be built.

        Parameters
        ----------
        year : int
            The year of the urban land and volume. `exclude` is always that of the start.

        Returns
        -------
        Field
            1 on excluded land, and where exclusion, urban land or volume is unknown.
        """
        exclusion = self.exclusion()
        built = [self.as_stored.field(name, When(year)) for name in self.grown_names]

        def compute(tile: Tile) -> np.ndarray:
            return _any_unknown(built, tile) | (exclusion.read(tile) != 0)

        key = key_of(exclusion.key, [layer.key for layer in built], "barred")
        return Field(key, self.stack.grid, "class", compute)

    def sums(self, layer: Field) -> np.ndarray:
        """Sum a field over each region's cells.

        Parameters
        ----------
        layer : Field
            An amount. Its unknown cells count as zero.

        Returns
        -------
        numpy.ndarray
            The sums, with the shape (regions,).
        """
        region = self.region
        region_count = len(self.regions)

        def sum_tile(tile: Tile) -> np.ndarray:
            return sums_in_regions(region.read(tile), [layer.read(tile)], region_count)

        parts = self.stack.engine.map(sum_tile, self.tiles)
        return sum(parts, np.zeros((1, region_count)))[0]

    def survey(self, year: int) -> RegionStocks:
        """Measure each region, and refuse layers that are not what ``[growth]`` takes them for.

        Parameters
        ----------
        year : int
            The start of growth, or a year before it. Each is measured only once.

        Returns
        -------
        RegionStocks
            The regions' cells, urban land and volume.
        """
        if year not in self._surveys:
            built = self._built(year)
            stocks = survey_stocks(self.stack, self.section, built, self.tiles, len(self.regions))
            self._surveys[year] = stocks
        return self._surveys[year]

    def sites(self, year: int, needed: np.ndarray) -> Sites:
        """Choose the cells that can change: the urban ones, and the open ones nearest to them.

        Parameters
        ----------
        year : int
            The year from which they are to grow.
        needed : numpy.ndarray
            The new urban cells that each region is expected to need. It gets several open sites
            for each.

        Returns
        -------
        Sites
            The cells as they are in that year.
        """
        quotas = site_quotas(self.survey(year), needed)
        return nearest_sites(self.stack, self._built(year), self.barred(year), self.tiles, quotas)

    def _built(self, year: int) -> BuiltLand:
        return BuiltLand(year, self.region, self.urban(year), self.volume(year))

    def _constant(self, value: float) -> Field:
        def compute(tile: Tile) -> np.ndarray:
            return np.full(tile.shape, value, np.float32)

        return Field(key_of(value), self.stack.grid, "level", compute)


def _any_unknown(layers: list[Field], tile: Tile) -> np.ndarray:
    """Mark the cells of a tile on which any of the layers is unknown."""
    return np.any([np.isnan(layer.read(tile)) for layer in layers], axis=0)
