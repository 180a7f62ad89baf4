"""Put a map's people into homes, a tile at a time."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.errors import AuditError, InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.sources.files import short_name
from dwellgrid.tiles import Engine
from dwellgrid.transfer.overlay import Lattice
from dwellgrid.transfer.plots import Arrivals, BuiltPlots, PlotSearch, Residents
from dwellgrid.transfer.rasters import MOST_DOUBTFUL, refuse_negative_cells
from dwellgrid.transfer.stock import BuildingStock
from dwellgrid.zonal.division import Division, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import OpenRaster, one_map_of_people
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.quantity import PEOPLE
from dwellgrid.zonal.survey import survey
from dwellgrid.zones.faults import several
from dwellgrid.zones.zoning import Zoning

UNBUILT_CHOICES = ("nearest", "skip")

# With no zones to keep them in, people go at most this far, or this many cells if that is farther.
# Beyond that, the file of buildings is more likely to have ended than the map to be wrong.
_REACH_M = 5000
_REACH_CELLS = 3
# A zone is named if more of its people than this had to move, as its buildings may be incomplete.
_MOST_MOVED = 0.5
# The share of the people to which sums must hold, as in the audit of a map.
_AUDIT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class ZonedMap:
    """A map of people, with the zones that they are to stay in.

    Attributes
    ----------
    name : str
        What messages call the raster.
    source : PeopleMap
        The map.
    polygons : Polygons
        The zones: the user's, or else the map's own, or else the whole raster as one.
    ids : numpy.ndarray or None
        The ids of the user's zones.
    gaps : Gaps
        Which of the gaps between the zones hold nobody.
    people : numpy.ndarray
        Each zone's people.
    outside : float
        The people in no zone.
    """

    name: str
    source: PeopleMap
    polygons: Polygons
    ids: np.ndarray | None
    gaps: Gaps
    people: np.ndarray
    outside: float

    @classmethod
    def of(cls, engine: Engine, raster: OpenRaster, zones: gpd.GeoSeries | None) -> Self:
        """Sum a map over its zones.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        raster : OpenRaster
            One band of people.
        zones : geopandas.GeoSeries or None
            The user's zones, indexed by their ids.

        Returns
        -------
        ZonedMap
            The map, and each zone's people.
        """
        source = one_map_of_people(raster)
        if raster.bands[0].quantity != PEOPLE:
            raise InputError(
                f"By its name or its units, {short_name(raster.path)} does not hold people. Give a "
                "raster such as population_YEAR.tif. If it does, say so with "
                "`rio edit-info --tag units=people`."
            )
        grid = source.grid
        if zones is not None:
            _refuse_overlaps(engine, zones)
            zoning = Zoning.of(zones, grid)
        elif source.homes is not None:
            zoning = source.homes.zoning
        else:
            zoning = Zoning.of_cells(np.array([shapely.box(0, 0, grid.width, grid.height)]), grid)
        polygons = Polygons.on(zoning, source.homes)
        surveyed = survey(engine, source, polygons, everywhere=True)
        refuse_negative_cells(surveyed, raster.path)
        people = surveyed.sums[surveyed.gaps, :, 0]
        outside = float(surveyed.total[0] - people.sum())
        if outside <= _AUDIT_TOLERANCE * people.sum():
            outside = 0.0
        ids = None if zones is None else zones.index.to_numpy()
        return cls(short_name(raster.path), source, polygons, ids, surveyed.gaps, people, outside)

    @property
    def has_zones(self) -> bool:
        """Whether there are real zones, and not only the raster's edge."""
        return self.ids is not None or self.source.homes is not None

    def residents(self, tile: Tile) -> Residents:
        """Divide a tile's people among its plots, by the rule that `totals` follows.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        Residents
            The entries that have any people.
        """
        division = Division.of(self.source, self.polygons, tile)
        people = division.people[0]
        whole = division.coverage.entries_in((people > 0) & ~division.cut)
        pieces = division.pieces
        in_pieces = division.part_people[0, pieces.part] * division.piece_shares(self.gaps)
        flat = np.concatenate([whole.cell, division.parts.cell[pieces.part]])
        residents = Residents(
            cell=self.source.grid.cell_ids(tile).take(flat),
            zone=np.concatenate([whole.polygon, pieces.polygon]),
            people=np.concatenate([people.take(whole.cell) * whole.share, in_pieces]),
        )
        return residents.take(residents.people > 0)

    def named(self, people: np.ndarray) -> str:
        """Name some zones, the most populous first. A map's own have no ids, and are placed.

        Parameters
        ----------
        people : numpy.ndarray
            A figure for each zone, which is above zero for those to name.

        Returns
        -------
        str
            Their number and their names.
        """
        zones = np.argsort(-people, kind="stable")[: np.count_nonzero(people)]
        if self.ids is not None:
            return f"{several(len(zones), 'zone')} ({listed(self.ids[zones])})"
        grid = self.source.grid
        points = shapely.point_on_surface(self.polygons.zoning.shapes[zones])
        col, row = shapely.get_coordinates(points).T
        lon, lat = grid.lon_lat(*grid.to_xy(row, col))
        places = (f"({east:.4f}, {north:.4f})" for east, north in zip(lon, lat, strict=True))
        return f"{several(len(zones), 'zone')}, at longitude and latitude {listed(places, 5)}"


class _TileHousing(NamedTuple):
    """What became of the people of a tile. The `displaced` are either `arrivals` or `unhoused`."""

    housed: Arrivals
    arrivals: Arrivals
    displaced: Residents
    unhoused: Residents
    travelled_m: float


@dataclass(frozen=True)
class HousedPeople:
    """The people of each home.

    Attributes
    ----------
    people : numpy.ndarray
        A figure for each home.
    moved : float
        Those who went to the homes of another cell.
    skipped : float
        Those who had no home to go to, and were left out at the user's wish.
    notes : list of str
        What the user should know of both.
    """

    people: np.ndarray
    moved: float
    skipped: float
    notes: list[str]

    @classmethod
    def of(cls, engine: Engine, zoned: ZonedMap, stock: BuildingStock, unbuilt: str | None) -> Self:
        """House a map's people.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        zoned : ZonedMap
            The map.
        stock : BuildingStock
            The homes.
        unbuilt : {"nearest", "skip"} or None
            What becomes of those whose zone has no home: they go to the nearest in any zone, or are
            left out. By default they go if they are very few, and otherwise that is an error.

        Returns
        -------
        HousedPeople
            The homes' people.
        """
        grid = zoned.source.grid
        plots = BuiltPlots.of(stock, grid, len(zoned.polygons))
        reach_m = None if zoned.has_zones else max(_REACH_M, _REACH_CELLS * grid.resolution_m)
        nearby = PlotSearch(plots, own_zone=True, reach_m=reach_m)

        def settle_tile(tile: Tile) -> _TileHousing:
            housed, others = plots.admit(zoned.residents(tile))
            arrivals, unhoused, travelled_m = nearby.send(others)
            return _TileHousing(housed, arrivals, others, unhoused, travelled_m)

        by_plot = np.zeros(len(plots.keys))
        displaced = np.zeros(len(zoned.polygons))
        unhoused = np.zeros(len(zoned.polygons))
        travelled_m = 0.0
        unsettled_tiles = []
        tiles = zoned.polygons.zoning.tiles(engine)
        for tile, found in zip(tiles, engine.map(settle_tile, tiles, "Housing"), strict=True):
            np.add.at(by_plot, *found.housed)
            np.add.at(by_plot, *found.arrivals)
            np.add.at(displaced, found.displaced.zone, found.displaced.people)
            np.add.at(unhoused, found.unhoused.zone, found.unhoused.people)
            travelled_m += found.travelled_m
            if len(found.unhoused.zone):
                unsettled_tiles.append(tile)

        notes = _moved_notes(zoned, displaced - unhoused, travelled_m)
        skipped = 0.0
        if unsettled_tiles:
            notes.append(_judge_unhoused(zoned, unhoused, unbuilt, reach_m))
            if unbuilt == "skip":
                skipped = float(unhoused.sum())
            else:
                anywhere = PlotSearch(plots, own_zone=False)

                def send_away(tile: Tile) -> Arrivals:
                    return anywhere.send(settle_tile(tile).unhoused)[0]

                for arrivals in engine.map(send_away, unsettled_tiles):
                    np.add.at(by_plot, *arrivals)

        people = plots.people_by_home(by_plot, len(stock.size))
        expected = zoned.people.sum() - skipped
        if abs(people.sum() - expected) > _AUDIT_TOLERANCE * zoned.people.sum():
            raise AuditError(f"The buildings hold {people.sum():,.1f} people, not {expected:,.1f}.")
        return cls(people, max(float(displaced.sum()) - skipped, 0.0), skipped, notes)


def _refuse_overlaps(engine: Engine, zones: gpd.GeoSeries) -> None:
    lattice = Lattice.under(engine, zones, zones)
    overlapping = lattice.overlapping(lattice.lay(zones))
    if overlapping.any():
        raise InputError(
            f"These --zones overlap, so their people would be housed twice: "
            f"{listed(zones.index[overlapping])}. Give zones of one level, such as the census's."
        )


def _moved_notes(zoned: ZonedMap, moved: np.ndarray, travelled_m: float) -> list[str]:
    """Report those who went to another cell of their zone."""
    if moved.sum() <= _AUDIT_TOLERANCE * zoned.people.sum():
        return []
    within = " in their zone" if zoned.has_zones else ""
    notes = [
        f"{_people(moved.sum(), zoned)} live in cells with no building. They go to the nearest "
        f"buildings{within}, on average {travelled_m / moved.sum():,.0f} m away."
    ]
    mostly_moved = np.where((moved > _MOST_MOVED * zoned.people) & (moved >= 1), moved, 0)
    if mostly_moved.any():
        where = f" of {zoned.named(mostly_moved)}," if zoned.has_zones else ""
        notes.append(
            f"Most of the people{where} had to move. Check that no buildings are missing, and any "
            "--where."
        )
    return notes


def _judge_unhoused(
    zoned: ZonedMap, unhoused: np.ndarray, unbuilt: str | None, reach_m: float | None
) -> str:
    """Say what becomes of the people who have no home near them, or refuse to guess."""
    people = _people(unhoused.sum(), zoned)
    if reach_m is None:
        finding = f"{people} have no building in their zone: {zoned.named(unhoused)}."
    else:
        finding = f"{people} live over {reach_m / 1000:.3g} km from any building."
    if unbuilt == "skip":
        return f"{finding} They are left out."
    if unbuilt is None and unhoused.sum() > MOST_DOUBTFUL * zoned.people.sum():
        raise InputError(
            f"In {zoned.name}, {finding} Add the missing buildings, or widen --where. Or give "
            "--unbuilt nearest to put them in the nearest buildings anywhere, or --unbuilt skip to "
            "leave them out."
        )
    return f"{finding} They go to the nearest buildings anywhere."


def _people(people: float, zoned: ZonedMap) -> str:
    figure = f"{people:,.0f}" if people >= 1 else f"{people:.2g}"
    return f"{figure} people ({100 * people / zoned.people.sum():.3g}%)"
