"""Read the buildings, and find each one's zone, size and cells.

They are read a batch at a time, and only a few numbers are kept of each.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid
from dwellgrid.kernels.ranges import joined_ranges
from dwellgrid.layers.vector.pieces import pieces_of
from dwellgrid.read.features import Features
from dwellgrid.read.table import Table
from dwellgrid.read.threads import parts_in_order
from dwellgrid.read.vectors import VectorSource, placed_within, read_stored, require_features
from dwellgrid.transfer.middles import middles
from dwellgrid.transfer.sizes import Measures, Sizing
from dwellgrid.zonal.division import ROUNDING
from dwellgrid.zones.faults import several
from dwellgrid.zones.zoning import Zoning, in_cells

_NO_ZONE = -1


class Footings(NamedTuple):
    """Where homes stand. Each field has one value for each home in each cell that it reaches.

    Attributes
    ----------
    home : numpy.ndarray of int
        The home's position among the homes.
    cell : numpy.ndarray of int
        The cell, counted row by row across the whole grid.
    share : numpy.ndarray
        The share of the home's footprint that lies in it.
    """

    home: np.ndarray
    cell: np.ndarray
    share: np.ndarray


class _Homes(NamedTuple):
    """Some homes, before their sizes are settled. `building` is a position among all the rows."""

    building: np.ndarray
    zone: np.ndarray
    row: np.ndarray
    col: np.ndarray
    amount: np.ndarray
    height_m: np.ndarray
    stated: np.ndarray


@dataclass(frozen=True)
class BuildingStock:
    """The buildings of a file. A *home* is one that lies in a zone and meets the user's filter.

    Attributes
    ----------
    mapped : numpy.ndarray of bool
        For every building, whether it lies in a zone, so that its people are known.
    building : numpy.ndarray of int
        Each home's position among the buildings.
    zone : numpy.ndarray of int
        Each home's zone.
    row, col : numpy.ndarray
        A point within each home, in cells.
    size : numpy.ndarray
        Each home's size, which is zero if it is to get nobody.
    footings : Footings
        The cells that the homes stand in.
    notes : list of str
        What the user should know of the buildings.
    """

    mapped: np.ndarray
    building: np.ndarray
    zone: np.ndarray
    row: np.ndarray
    col: np.ndarray
    size: np.ndarray
    footings: Footings
    notes: list[str]

    @classmethod
    def of(
        cls,
        source: VectorSource,
        where: Expression | None,
        sizing: Sizing,
        zones: Zoning,
        workers: int,
    ) -> Self:
        """Read buildings onto a map.

        Parameters
        ----------
        source : VectorSource
            The files, with no filter.
        where : Expression or None
            The condition that a home meets. By default every building is one.
        sizing : Sizing
            How they are measured.
        zones : Zoning
            The map's zones.
        workers : int
            The number of threads.

        Returns
        -------
        BuildingStock
            The buildings, in the order in which `read_stored` gives them.
        """
        grid = zones.grid
        require_features(source, grid.crs, grid.bounds())
        finder = _ZoneFinder(zones)

        def survey_batch(batch: Features) -> list[_BatchOfHomes]:
            return [_BatchOfHomes.of(batch, where, sizing, finder)]

        mapped: list[np.ndarray] = []
        homes: list[_Homes] = []
        footings: list[Footings] = []
        building_count = 0
        home_count = 0
        on_map = None
        columns = [*sizing.columns, *(where.names if where else ())]
        batches = read_stored(source, columns, flat=True)
        for found in parts_in_order(survey_batch, batches, workers):
            mapped.append(found.mapped)
            on_map = on_map or found.on_map
            if found.homes is not None:
                homes.append(found.homes._replace(building=building_count + found.homes.building))
                footings += [each._replace(home=home_count + each.home) for each in found.footings]
                home_count += len(found.homes.building)
            building_count += len(found.mapped)

        if on_map is not None and where is not None and not homes:
            raise on_map.no_match(where)
        if not footings:
            raise InputError(
                f"No building of {source.name} lies in a zone of the map. "
                "Check that they are of the same place, and the buildings' CRS (--crs)."
            )
        building, zone, row, col, *measured = map(np.concatenate, zip(*homes, strict=True))
        size, notes = sizing.sizes(Measures(*measured), row, col)
        all_mapped = np.concatenate(mapped)
        if off_map := int(np.count_nonzero(~all_mapped)):
            notes.append(
                f"Of {several(building_count, 'building')}, {off_map:,} lie off the map or have no "
                "place. Their people are unknown, and are left empty."
            )
        all_footings = Footings(*map(np.concatenate, zip(*footings, strict=True)))
        return cls(all_mapped, building, zone, row, col, size, all_footings, notes)


class _ZoneFinder:
    """Finds the zones of buildings, for any number of threads."""

    def __init__(self, zones: Zoning) -> None:
        self.grid = zones.grid
        self._shapes = zones.shapes
        # The box around a zone of scattered parts would hold most of the map's buildings.
        parts, self._zone_of_part = shapely.get_parts(zones.shapes, return_index=True)
        self._boxes = shapely.STRtree(shapely.envelope(parts))
        shapely.prepare(zones.shapes)
        # GEOS indexes a prepared shape while it is first used, so only one thread may use it.
        self._lock = threading.Lock()

    def locate(self, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the row and the column of a point within each building, and the building's zone.

        A building is in one zone, as in a census: that of its point. One whose point is in none, as
        on a pier, is in any zone that its outline enters. Of several zones, it is in the last.
        """
        x, y = features.points or middles(features.shapes)
        row, col = self.grid.to_cells(x, y)
        found = np.full(len(features), _NO_ZONE)
        building, zone = self._candidates(shapely.points(col, row))
        with self._lock:
            is_within = shapely.intersects_xy(self._shapes[zone], col[building], row[building])
        np.maximum.at(found, building[is_within], zone[is_within])

        is_astray = found == _NO_ZONE
        if not features.points and is_astray.any():
            outlines = in_cells(features.shapes.take(is_astray).objects(), self.grid)
            outline, zone = self._candidates(outlines)
            with self._lock:
                # Its neighbour across the border only touches the zone.
                enters = shapely.overlaps(self._shapes[zone], outlines[outline])
            np.maximum.at(found, np.flatnonzero(is_astray)[outline[enters]], zone[enters])
        return row, col, found

    def _candidates(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pair the shapes' positions with the zones that they may meet."""
        shape, part = self._boxes.query(shapes)
        return shape, self._zone_of_part[part]


class _BatchOfHomes(NamedTuple):
    """What one batch adds to the stock. Buildings and homes are counted from the batch's first.

    `on_map` has the columns of the buildings that lie in a zone, if there are any.
    """

    mapped: np.ndarray
    on_map: Table | None
    homes: _Homes | None
    footings: list[Footings]

    @classmethod
    def of(
        cls, batch: Features, where: Expression | None, sizing: Sizing, finder: _ZoneFinder
    ) -> Self:
        grid = finder.grid
        features = placed_within(batch.take(batch.placed), grid.crs, grid.bounds())
        row, col, zone = finder.locate(features)
        position = np.searchsorted(batch.table.rows, features.table.rows)
        is_home = zone != _NO_ZONE
        mapped = np.bincount(position[is_home], minlength=len(batch)) > 0
        if not is_home.any():
            return cls(mapped, None, None, [])
        on_map = features.table.take(is_home)
        if where is not None:
            is_home &= features.holds(where)
        if not is_home.any():
            return cls(mapped, on_map, None, [])
        features = features.take(is_home)
        located = [values[is_home] for values in (position, zone, row, col)]
        homes = _Homes._make([*located, *sizing.measure(features)])
        return cls(mapped, on_map, homes, _footings(features, grid))


def _footings(homes: Features, grid: Grid) -> list[Footings]:
    """Cut a batch of homes into their cells."""
    found = []
    for pieces in pieces_of(homes, grid, grid.whole):
        is_large = pieces.share > ROUNDING
        home, row, col, length = (field[is_large].astype(np.int64) for field in pieces[:-1])
        cell = joined_ranges(row * grid.width + col, length)
        shares = np.repeat(pieces.share[is_large], length)
        found.append(Footings(np.repeat(home, length), cell, shares))
    return found
