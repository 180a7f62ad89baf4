"""Where a model was fitted, and to which counts. Both are known again on any grid."""

import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import shapely
from pyproj.crs import is_wkt

from dwellgrid.crs import parse_crs, same_crs, transformer
from dwellgrid.grid import Grid, Tile
from dwellgrid.models.sample import Cells
from dwellgrid.models.saved.schema import (
    NAMES_A_FILE,
    SavedFit,
    SavedGrid,
    SavedGround,
    SavedHeldOut,
    SavedZones,
)
from dwellgrid.read.projection import LON_LAT
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning

# The ground is kept as at most so many blocks along a side, which takes 8 kB.
_MOST_BLOCKS_A_SIDE = 256
# A zone retraces some others if their area is within this ratio of its own. It allows for two
# drawings of a border or a coast, and is a judgement.
_SAME_EXTENT = 1.5
# Counts are the same if, once scaled to one total, they differ by no more than a person or this
# share. Two real censuses differ by far more in most zones.
_SAME_COUNT = 1e-3
# Fewer zones than this may well have grown at one rate.
_FEWEST_TO_SCALE = 5


def grid_to_save(grid: Grid) -> SavedGrid:
    """Describe the cells that a model was fitted on.

    Parameters
    ----------
    grid : Grid
        The cells.

    Returns
    -------
    SavedGrid
        The same, without any shift of datum that would need a file.
    """
    crs = parse_crs(grid.crs)
    wkt = grid.crs if is_wkt(grid.crs) else crs.to_wkt()
    if NAMES_A_FILE.search(wkt) and crs.is_bound and crs.source_crs is not None:
        wkt = crs.source_crs.to_wkt()
    return SavedGrid(**asdict(replace(grid, crs=wkt)))


def ground_of(zonings: list[Zoning]) -> SavedGround:
    """Mark the blocks of cells that some zones reach, and those next to them.

    Parameters
    ----------
    zonings : list of Zoning
        One set of zones or more, on one grid.

    Returns
    -------
    SavedGround
        The blocks. With their neighbours, they hold the border cells of a shifted grid too.
    """
    grid = zonings[0].grid
    side = math.ceil(max(grid.whole.shape) / _MOST_BLOCKS_A_SIDE)
    blocks = Tile(0, 0, math.ceil(grid.height / side), math.ceil(grid.width / side))
    reached = np.zeros(blocks.shape, bool)
    for zoning in zonings:
        rings = zoning.rings._replace(rows=zoning.rings.rows / side, cols=zoning.rings.cols / side)
        in_blocks = replace(zoning, rings=rings, boxes=zoning.boxes / side)
        reached |= in_blocks.coverage(blocks).reached()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(reached, 2), (3, 3))
    return SavedGround(block_cells=side, blocks=np.packbits(windows.any(axis=(2, 3)), axis=1))


@dataclass(frozen=True)
class HomeGround:
    """Finds the cells of one grid on the ground that a model was fitted to.

    Attributes
    ----------
    here, home : Grid
        The cells that are mapped, and those that the model was fitted on.
    block_cells : int
        The side of a block, in the latter.
    blocks : numpy.ndarray
        Whether each block is the model's own ground. They start a block before the grid.
    """

    here: Grid
    home: Grid
    block_cells: int
    blocks: np.ndarray

    @classmethod
    def of(cls, here: Grid, home: SavedGrid, ground: SavedGround) -> Self:
        """Read a file's ground.

        Parameters
        ----------
        here : Grid
            The cells that are mapped.
        home : SavedGrid
            Those that the model was fitted on.
        ground : SavedGround
            Its land there.

        Returns
        -------
        HomeGround
            The way from the one to the other.
        """
        blocks = np.unpackbits(ground.blocks, axis=1).astype(bool)
        return cls(here, Grid(**dict(home)), ground.block_cells, blocks)

    def find(self, cells: Cells) -> tuple[np.ndarray, Cells]:
        """Place some cells on the model's own grid.

        Parameters
        ----------
        cells : Cells
            Cells of the grid that is mapped.

        Returns
        -------
        is_home : numpy.ndarray
            Whether each lies on the model's own ground.
        moved : Cells
            The same cells, with their places measured from the middle of the model's grid.
        """
        row, col = _rows_and_columns(self.here, cells)
        if self.here != self.home:
            row, col = _on_grid(*self.here.to_xy(row, col), self.here.crs, self.home)
            width_km, height_km = _middle_cell_km(self.home)
            x_km = (col - self.home.width / 2) * width_km
            y_km = (self.home.height / 2 - row) * height_km
            cells = replace(cells, x_km=x_km, y_km=y_km)
        block_row = row / self.block_cells + 1
        block_col = col / self.block_cells + 1
        height, width = self.blocks.shape
        is_home = (block_row >= 0) & (block_row < height) & (block_col >= 0) & (block_col < width)
        is_home &= np.isfinite(cells.x_km) & np.isfinite(cells.y_km)
        within = block_row[is_home].astype(np.int64), block_col[is_home].astype(np.int64)
        is_home[is_home] = self.blocks[within]
        return is_home, cells


def _middle_cell_km(grid: Grid) -> tuple[float, float]:
    """The size that `Covariates.places_km` takes every cell to have."""
    width_m, height_m = grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
    return width_m.item() / 1000, height_m.item() / 1000


def _rows_and_columns(grid: Grid, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    width_km, height_km = _middle_cell_km(grid)
    return grid.height / 2 - cells.y_km / height_km, cells.x_km / width_km + grid.width / 2


def _on_grid(x: np.ndarray, y: np.ndarray, crs: str, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Give points as a grid's rows and columns. Those that its CRS has no place for are NaN."""
    if not same_crs(crs, grid.crs):
        x, y = transformer(crs, grid.crs).transform(x, y)
    is_drawn = np.isfinite(x) & np.isfinite(y)
    x = np.where(is_drawn, x, np.nan)
    y = np.where(is_drawn, y, np.nan)
    if period := grid.globe.period:
        left, _, right, _ = grid.bounds()
        x = x - period * np.round((x - (left + right) / 2) / period)
    return grid.to_cells(x, y)


def zones_of_census(census: Placed, held_out: SavedHeldOut | None) -> SavedZones:
    """Describe a census well enough to know its counts again.

    Parameters
    ----------
    census : Placed
        The counts that a model was fitted to.
    held_out : SavedHeldOut or None
        The test of all those zones, if there was one.

    Returns
    -------
    SavedZones
        A point inside each zone, with its area and its people.
    """
    zoning = census.zoning
    points = shapely.point_on_surface(zoning.shapes)
    (col, row), zones = _coordinates(points)
    lon, lat = transformer(zoning.grid.crs, LON_LAT).transform(*zoning.grid.to_xy(row, col))
    is_drawn = np.isfinite(lon) & np.isfinite(lat)
    zones = zones[is_drawn]
    if held_out is not None:
        held_out = SavedHeldOut(
            group=held_out.group[zones],
            predicted=held_out.predicted[zones],
            fitted=held_out.fitted[zones],
            how=held_out.how,
        )
    return SavedZones(
        lon=lon[is_drawn],
        lat=lat[is_drawn],
        area_km2=_areas_km2(zoning)[zones],
        count=census.count[zones],
        held_out=held_out,
    )


def _coordinates(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the x and the y of the points that are not empty, and the positions of those."""
    xy, positions = shapely.get_coordinates(points, return_index=True)
    return xy.T, positions


def _areas_km2(zoning: Zoning) -> np.ndarray:
    """Measure each polygon roughly, by the cells of its middle row."""
    grid = zoning.grid
    width_m, height_m = grid.cell_size_m(grid.whole)
    middle_row = np.nan_to_num(zoning.boxes[:, :2].mean(axis=1)).clip(0, grid.height - 1)
    cell_km2 = (width_m * height_m / 1e6)[middle_row.astype(np.int64), 0]
    return shapely.area(zoning.shapes) * cell_km2


class KnownZones(NamedTuple):
    """What a saved model knows of each of some zones.

    Attributes
    ----------
    twin : numpy.ndarray
        The position among the model's own zones of the one that it retraces, or -1.
    seen : numpy.ndarray
        Whether it retraces one or more of them, in a census that has the same year or mostly the
        same counts but for a common factor.
    """

    twin: np.ndarray
    seen: np.ndarray


def known_zones(fit: SavedFit, zones: Placed) -> KnownZones:
    """Tell which zones a model was fitted to, whatever their ids, their order or their CRS.

    Parameters
    ----------
    fit : SavedFit
        The model.
    zones : Placed
        Any counts.

    Returns
    -------
    KnownZones
        What it knows of each.
    """
    known = fit.zones
    zoning = zones.zoning
    row, col = _on_grid(known.lon, known.lat, LON_LAT, zoning.grid)
    drawn = np.flatnonzero(np.isfinite(row))
    points = shapely.STRtree(shapely.points(col[drawn], row[drawn]))
    outer, inner = points.query(zoning.shapes, "intersects")
    inner = drawn[inner]

    def added_up(values: np.ndarray) -> np.ndarray:
        return np.bincount(outer, values[inner], len(zoning.shapes))

    known_km2 = added_up(known.area_km2)
    own_km2 = _areas_km2(zoning)
    retraces = (known_km2 * _SAME_EXTENT > own_km2) & (known_km2 < _SAME_EXTENT * own_km2)
    twin = np.full(len(retraces), -1)
    # A zone may have swallowed a small neighbour, or have another's point on its border.
    is_most = known.area_km2[inner] * _SAME_EXTENT > known_km2[outer]
    is_twin = is_most & retraces[outer]
    twin[outer[is_twin]] = inner[is_twin]

    known_count = added_up(known.count)[retraces]
    is_same_census = zones.when.year == fit.year or _alike(known_count, zones.count[retraces])
    return KnownZones(twin, retraces & is_same_census)


def _alike(known: np.ndarray, count: np.ndarray) -> bool:
    """Whether some counts are mostly the known ones, or those times one rate of growth."""
    factors = [1.0]
    if known.any() and len(known) >= _FEWEST_TO_SCALE:
        factors.append(count.sum() / known.sum())
    # Small zones often keep their count from one census to the next, so it takes most to tell.
    for factor in factors:
        is_same = np.isclose(factor * known, count, rtol=_SAME_COUNT, atol=1)
        if count[is_same].sum() > count.sum() / 2:
            return True
    return False
