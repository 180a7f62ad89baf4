"""Measure each region's stock: all its building volume, or all its urban land."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.evaluate.volumes import Values, stated_instead_of_volume, states_volume
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.read.rasters import tags_of
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.when import When, bracket

# Far less than any cell. It only keeps a region with no cells from dividing by zero.
_LEAST_AREA_KM2 = 1e-12


class RegionStocks(NamedTuple):
    """Sums by region at one date. Each has the shape (regions,).

    Attributes
    ----------
    cells, area_km2 : numpy.ndarray
        The number of the region's cells, and their area.
    urban_cells, urban_km2 : numpy.ndarray
        The same for its urban cells.
    urban_m3 : numpy.ndarray
        The building volume on urban land.
    volume_m3 : numpy.ndarray
        All the building volume, rural cells included.
    """

    cells: np.ndarray
    area_km2: np.ndarray
    urban_cells: np.ndarray
    urban_km2: np.ndarray
    urban_m3: np.ndarray
    volume_m3: np.ndarray

    def stock(self, by_volume: bool) -> np.ndarray:
        """Give the sum that a demand is set against.

        Parameters
        ----------
        by_volume : bool
            Whether the demand is for building volume, and not for urban land.

        Returns
        -------
        numpy.ndarray
            Each region's volume in m³, or its urban land in km².
        """
        return self.volume_m3 if by_volume else self.urban_km2

    def cells_for(self, need: np.ndarray, by_volume: bool) -> np.ndarray:
        """Estimate how many new urban cells would meet each region's need.

        Parameters
        ----------
        need : numpy.ndarray
            What each region must gain.
        by_volume : bool
            Whether `need` is in m³ of buildings, and not in km² of urban land.

        Returns
        -------
        numpy.ndarray
            Cells of the mean urban volume of all regions, or of the region's own mean area.
        """
        if by_volume:
            return need * self.urban_cells.sum() / max(self.urban_m3.sum(), 1)
        return need * self.cells / np.maximum(self.area_km2, _LEAST_AREA_KM2)


class BuiltLand(NamedTuple):
    """The fields that describe the regions and their cities in one year.

    Attributes
    ----------
    year : int
        The year that they describe.
    region : Field
        The number of each cell's region; unknown outside them all.
    urban : Field
        1 on urban land, and 0 elsewhere.
    volume : Field
        Building volume in m³ a cell. It is zero everywhere if growth is flat.
    """

    year: int
    region: Field
    urban: Field
    volume: Field


def survey_stocks(
    stack: Stack, section: GrowthSection, built: BuiltLand, tiles: list[Tile], region_count: int
) -> RegionStocks:
    """Measure each region, and refuse layers that are not what ``[growth]`` takes them for.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    section : GrowthSection
        The ``[growth]`` table, which names the layers in `built`.
    built : BuiltLand
        The fields to measure.
    tiles : list of Tile
        The tiles that the regions lie in.
    region_count : int
        The number of regions.

    Returns
    -------
    RegionStocks
        The sums in the year of `built`.
    """
    grid = stack.grid
    year = built.year

    def survey_tile(tile: Tile) -> tuple[np.ndarray, Values]:
        urban = built.urban.read(tile)
        volume_m3 = built.volume.read(tile)
        area_km2 = grid.area_km2(tile)
        _require_zero_or_one(urban, section.urban, year)
        if (volume_m3 < 0).any():
            raise InputError(
                f"[growth] volume: {section.volume!r} is negative in {year}. "
                "Check its nodata value."
            )
        # These are in the order of the fields of `RegionStocks`.
        columns = (1, area_km2, urban, urban * area_km2, urban * volume_m3, volume_m3)
        tile_sums = sums_in_regions(built.region.read(tile), columns, region_count)
        return tile_sums, Values.of(volume_m3)

    sums = np.zeros((len(RegionStocks._fields), region_count))
    volumes = Values()
    for tile_sums, tile_volumes in stack.engine.map(survey_tile, tiles, f"Surveying {year}"):
        sums += tile_sums
        volumes += tile_volumes
    if section.volume and year == section.start:
        _require_cubic_metres(stack, section.volume, volumes, year)
    return RegionStocks(*sums)


def sums_in_regions(
    labels: np.ndarray, columns: Sequence[np.ndarray | int], region_count: int
) -> np.ndarray:
    """Sum some quantities over each region's cells of one tile.

    Parameters
    ----------
    labels : numpy.ndarray
        The number of each cell's region, or NaN.
    columns : sequence of numpy.ndarray or int
        The quantities, each of which broadcasts to the shape of `labels`. NaN counts as zero.
    region_count : int
        The number of regions.

    Returns
    -------
    numpy.ndarray
        The sums, with the shape (quantities, regions).

    Examples
    --------
    >>> labels = np.array([0, 1, 1, np.nan])
    >>> sums_in_regions(labels, [np.array([5, 6, np.nan, 8])], 2).tolist()
    [[5.0, 6.0]]
    """
    inside = labels >= 0
    regions = labels[inside].astype(np.intp)
    sums = []
    for column in columns:
        values = np.broadcast_to(column, labels.shape)[inside]
        known = np.where(np.isnan(values), 0, values)
        sums.append(np.bincount(regions, known, region_count))
    return np.stack(sums)


def _require_zero_or_one(urban: np.ndarray, name: str, year: int) -> None:
    """Refuse an urban layer with other values. Unknown cells pass."""
    others = urban[np.abs(urban * (urban - 1)) > 0]
    if len(others):
        raise InputError(
            f"[growth] urban: {name!r} must be 0 or 1, but holds {others[0]:g} in {year}. "
            f'Name a layer such as {{ formula = "{name} == CODE" }} for class codes, or one with '
            '">=" for shares and amounts.'
        )


def _require_cubic_metres(stack: Stack, name: str, volumes: Values, year: int) -> None:
    """Refuse a volume layer whose stated unit, or whose values, show it to be something else."""
    units = _stated_units(stack, name, year)
    if states_volume(units) or not volumes.greatest:
        return
    held = stated_instead_of_volume(units) or volumes.instead_of_volume(stack.grid.resolution_m**2)
    if held:
        raise InputError(
            f"[growth] volume: in {year}, {name!r} holds {held}. It must be cubic metres a cell, "
            'such as { formula = "footprint * height", kind = "amount" }. For flat growth, leave '
            "out `volume`."
        )


def _stated_units(stack: Stack, name: str, year: int) -> str:
    """The unit in the tags of a raster layer's first file; empty for other layers."""
    spec = stack.graph.spec(name)
    if not isinstance(spec, RasterSpec):
        return ""
    date, _ = bracket(year, spec.dates() or [0])[0]
    band = bands_of(spec, stack, When(date))[0]
    return tags_of(band.path).get("units", "")
