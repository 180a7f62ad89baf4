"""Find the cells of one grid, the target, among the pixels of another, the source."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj

from dwellgrid.crs import parse_crs, same_crs, transformer, wrapped
from dwellgrid.globe import EARTH_RADIUS_M
from dwellgrid.grid import Grid, Tile
from dwellgrid.kernels.interpolation import between_nodes
from dwellgrid.read.folds import are_far_from, came_back, draws_the_globe
from dwellgrid.read.projection import turns_to

# How far a corner may be misplaced, as a share of the smaller of a cell and a pixel. The figure
# is empirical.
_MESH_ERROR = 0.002
# The widest step between the mesh's nodes, in cells. It is empirical: by then, projecting the
# nodes costs next to nothing.
_MOST_MESH_STEP = 64
# Far enough inside the rim of a world map for PROJ to take a point as on it.
_RIM_INSET_M = 0.01
# A warp round a pole serves 90 degrees each way. This leaves room for whole cells, but not a tear.
_POLAR_REACH_DEGREES = 150
# A projection may come round to the same ground after a turn. So a warp serves only this many
# degrees each way from the source's middle: half a turn, and room for the cells across a cut.
_REACH_DEGREES = 270
# Within so many steps of the mesh from its antipode, an azimuthal projection bends a cell so much
# that straight edges would cut across other ground. The figure is empirical.
_ANTIPODE_STEPS = 4
# Along each side of a grid: enough points to follow its outline through a projection.
_OUTLINE_POINTS = 33
# Grids that overlap by less than this only touch, and the rest is rounding.
_TOUCHING_DEGREES = 1e-6
# Two turns of the globe, which is past any longitude that a grid has.
_NO_LONGITUDE = 720
# A world map's half width is zero at a pointed pole. This keeps a division by it finite.
_LEAST_HALF_WIDTH = 1e-9

# Two coordinates of some places, and whether each is far from the source.
_Places = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Warp:
    """A way from the target's cells to the source's pixels.

    A source may run from 0 to 360 degrees, or have its edge inside the target. Then each side has
    a warp, and no cell is torn across the world.

    A target round a pole has every longitude. Then each half of the source has a warp.

    Attributes
    ----------
    source : Grid
        The pixels that are read.
    target : Grid
        The cells that are made.
    turn : int or None
        The degrees that are added to the target's longitudes: 0, 360 or -360. It is None between
        grids of one projection that lie on one turn of the globe.
    part : Tile or None
        Round a pole, the half of the source that this warp serves.
    middle : float or None
        Round a pole, the longitude that the target's are taken to lie about.
    """

    source: Grid
    target: Grid
    turn: int | None
    part: Tile | None = None
    middle: float | None = None

    def pixels(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find places of the target among the source's pixels.

        Parameters
        ----------
        rows, cols : numpy.ndarray
            Fractional rows and columns of the target, in one shape.

        Returns
        -------
        rows, cols : numpy.ndarray
            Fractional rows and columns of the source. They are NaN where its projection has no
            such place, and where they are so far off that it might draw the source there again.
        """
        source_rows, source_cols, _ = self._pixels_at(*self.target.to_xy(rows, cols))
        return source_rows, source_cols

    def corners(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Find the corners of a tile's cells among the source's pixels.

        Only the nodes of a coarse mesh are projected, and corners are interpolated between them.
        The mesh is fixed to the grid, so a corner has the same bits whichever tile asks.

        Parameters
        ----------
        tile : Tile
            Cells of the target.

        Returns
        -------
        rows, cols : numpy.ndarray
            As from `pixels`, with one more row and column than the tile.
        """
        step = _mesh_step(self.source, self.target) if self.middle is None else 1
        down = _nodes_over(tile.row, tile.height, step)
        across = _nodes_over(tile.col, tile.width, step)
        nodes = self.target.to_xy(*np.meshgrid(down, across, indexing="ij"))
        node_rows, node_cols, is_far = self._pixels_at(*nodes)
        in_mesh = Tile(tile.row % step, tile.col % step, tile.height + 1, tile.width + 1)
        rows = between_nodes(node_rows, step, *in_mesh)
        cols = between_nodes(node_cols, step, *in_mesh)
        if np.isnan(node_rows).any():
            # At the rim of a projection, the corners that exist are projected one by one.
            is_near = between_nodes(is_far, step, *in_mesh) == 0
            i, j = np.nonzero(np.isnan(rows) & is_near)
            x, y = self.target.to_xy(i + float(tile.row), j + float(tile.col))
            rows[i, j], cols[i, j], _ = self._pixels_at(*_onto_the_map(self.target, x, y))
        return rows, cols

    def _pixels_at(self, x: np.ndarray, y: np.ndarray) -> _Places:
        """Give the rows and columns of places, and mark those that are far from the source."""
        x, y, is_far = self._in_source_crs(x, y)
        exists = np.isfinite(x) & np.isfinite(y) & ~is_far
        rows, cols = self.source.to_cells(np.where(exists, x, np.nan), np.where(exists, y, np.nan))
        return rows, cols, is_far

    def _in_source_crs(self, x: np.ndarray, y: np.ndarray) -> _Places:
        none_far = np.zeros(np.shape(x), bool)
        if self.turn is None:
            return x, y, none_far
        if _share_a_plane(self.source, self.target):
            return x + self.turn / 360 * (self.source.globe.period or 0), y, none_far
        lon, lat = _lon_lat(self.target, self.source.crs, x, y)
        if self.middle is not None:
            lon = lon + turns_to(lon, self.middle)
            lon[np.abs(lon - self.middle) > _POLAR_REACH_DEGREES] = np.nan
        lon = lon + self.turn
        projector = _projector(self.source.crs)
        x, y = projector.transform(lon, lat)
        if not draws_the_globe(self.source.crs):
            back = projector.transform(x, y, direction="INVERSE")
            x = np.where(came_back(lon, lat, back), x, np.nan)
        return x, y, _are_far(self.source, self.target, lon, lat)


@cache
def warps_between(source: Grid, target: Grid) -> tuple[Warp, ...]:
    """Make one warp for each turn of the globe on which two grids may meet.

    Parameters
    ----------
    source : Grid
        The pixels that are read.
    target : Grid
        The cells that are made.

    Returns
    -------
    tuple of Warp
        At least one, even if the grids do not meet.

    Examples
    --------
    A grid across the prime meridian meets a raster of 0 to 360 degrees at both its ends.

    >>> world = Grid("EPSG:4326", 0, 90, 1, 1, 180, 360)
    >>> london = Grid("EPSG:4326", -1, 52, 0.1, 0.1, 10, 20)
    >>> [warp.turn for warp in warps_between(world, london)]
    [0, 360]
    """
    if _share_a_plane(source, target):
        return _warps_on_one_plane(source, target)
    edges = _edge_longitudes(source)
    if edges is None:
        return (Warp(source, target, 0),)
    west, east = edges
    if _holds_a_pole(target):
        return _polar_warps(source, target, west, east)
    target_west, target_east = _longitude_span(target, source.crs)
    warps = []
    for turn in (0, 360, -360):
        starts_before_the_end = target_west + turn < east - _TOUCHING_DEGREES
        ends_after_the_start = target_east + turn > west + _TOUCHING_DEGREES
        if starts_before_the_end and ends_after_the_start:
            warps.append(Warp(source, target, turn))
    return tuple(warps) or (Warp(source, target, 0),)


def places_across(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Spread points evenly over a grid, enough to follow its outline through a projection.

    Parameters
    ----------
    grid : Grid
        The grid, whose edges and corners are among the points.

    Returns
    -------
    rows, cols : numpy.ndarray
        Fractional rows and columns, as square arrays.
    """
    down = np.linspace(0, grid.height, _OUTLINE_POINTS)
    across = np.linspace(0, grid.width, _OUTLINE_POINTS)
    rows, cols = np.meshgrid(down, across)
    return rows, cols


def _share_a_plane(source: Grid, target: Grid) -> bool:
    return same_crs(source.crs, target.crs) and not source.geographic


def _are_far(source: Grid, target: Grid, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Mark the places at which a projection might draw its source a second time."""
    step_m = _mesh_step(source, target) * target.resolution_m
    antipode_m = min(_ANTIPODE_STEPS * step_m, EARTH_RADIUS_M / 2)
    is_far = are_far_from(source.bounds(), source.crs, lon, lat, antipode_m)
    edges = _edge_longitudes(source)
    if edges is not None:
        is_far |= np.abs(lon - np.mean(edges)) > _REACH_DEGREES
    return is_far


@cache
def _mesh_step(source: Grid, target: Grid) -> int:
    """The cells between two nodes of the mesh. A chord of length L strays L^2 / 8R from its arc."""
    error_m = _MESH_ERROR * min(source.resolution_m, target.resolution_m)
    chord_m = math.sqrt(8 * EARTH_RADIUS_M * error_m)
    return int(np.clip(chord_m / target.resolution_m, 1, _MOST_MESH_STEP))


def _nodes_over(start: int, length: int, step: int) -> np.ndarray:
    """The multiples of a step from the last one before some cells to the first one after them."""
    first = start // step
    last = (start + length) // step + 1
    return np.arange(first, last + 1, dtype=np.float64) * step


def _onto_the_map(grid: Grid, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move corners off a world map to its rim, so that a cell there gets the ground that it has."""
    globe = grid.globe
    if globe.rim is None:
        return x, y
    # A corner belongs to no such cell if even its neighbour towards the middle is off the map.
    inward_x = x - np.clip(x - globe.middle_x, -grid.dx, grid.dx)
    inward_y = y - np.clip(y - np.median(globe.rim.y), -grid.dy, grid.dy)
    is_far = globe.beyond_rim(inward_x, inward_y)
    x, y = globe.within_rim(x, y, _RIM_INSET_M)
    return np.where(is_far, np.nan, x), y


def _warps_on_one_plane(source: Grid, target: Grid) -> tuple[Warp, ...]:
    """A grid in a cylindrical projection may run on past the map's edge, as one in degrees may."""
    period = source.globe.period
    west, _, east, _ = source.bounds()
    left, _, right, _ = target.bounds()
    unturned = Warp(source, target, None)
    if period is None or (left >= west and right <= east):
        return (unturned,)
    warps = []
    for turns in (0, 1, -1):
        if left + turns * period < east and right + turns * period > west:
            warps.append(Warp(source, target, 360 * turns) if turns else unturned)
    return tuple(warps) or (unturned,)


@cache
def _edge_longitudes(source: Grid) -> tuple[float, float] | None:
    """The longitudes between which the source lies in one piece. An azimuthal map has none."""
    if source.geographic:
        west, _, east, _ = source.bounds()
        return west, east
    globe = source.globe
    x, y = source.to_xy(source.height / 2, source.width / 2)
    if globe.rim and not globe.period:
        # A tile of a world map may have its own middle off the globe.
        x = globe.middle_x
        y = float(np.median(globe.rim.y))
    projector = _projector(source.crs)
    middle, lat = projector.transform(x, y, direction="INVERSE")
    a_turn_on = projector.transform(middle + 360, lat)
    if not math.isfinite(middle) or math.dist(a_turn_on, (x, y)) < source.dx:
        return None
    return middle - 180, middle + 180


def _longitude_span(grid: Grid, datum_of: str) -> tuple[float, float]:
    """The least and the greatest longitude of a grid, on another CRS's datum."""
    x, y = grid.to_xy(*places_across(grid))
    x, y = grid.globe.within_rim(x, y, _RIM_INSET_M)
    lon, _ = _lon_lat(grid, datum_of, x, y)
    exists = np.isfinite(lon)
    west = lon.min(where=exists, initial=_NO_LONGITUDE)
    east = lon.max(where=exists, initial=-_NO_LONGITUDE)
    return west, east


def _holds_a_pole(grid: Grid) -> bool:
    if grid.geographic or grid.globe.lobes:
        return False
    x, y = grid.globe.to_plane(np.zeros(2), np.array([-90.0, 90.0]))
    rows, cols = grid.to_cells(x, y)
    is_inside = (rows >= 0) & (rows <= grid.height) & (cols >= 0) & (cols <= grid.width)
    return bool(is_inside.any())


def _polar_warps(source: Grid, target: Grid, west: float, east: float) -> tuple[Warp, ...]:
    """A warp for the western half of the source, and one for the eastern."""
    middle = (west + east) / 2
    middle_x, _ = _projector(source.crs).transform(middle, 0)
    middle_col = round((middle_x - source.left) / source.dx)
    whole = source.whole.padded(1)
    western = whole & whole._replace(width=max(middle_col + 1, 0))
    eastern = whole & whole._replace(col=max(middle_col, whole.col))
    half_span = (east - west) / 2
    return (
        Warp(source, target, 0, western, middle - half_span / 2),
        Warp(source, target, 0, eastern, middle + half_span / 2),
    )


def _lon_lat(
    grid: Grid, datum_of: str, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give degrees on another CRS's datum, with no jump in longitude across the grid.

    Off a world map the longitudes are NaN.
    """
    to_degrees = transformer(grid.crs, _geodetic(datum_of)).transform
    lon, lat = to_degrees(x, y)
    globe = grid.globe
    if grid.geographic:
        return lon + turns_to(lon, x), lat
    if globe.rim is None:
        middle, _ = to_degrees(*grid.to_xy(grid.height / 2, grid.width / 2))
        return wrapped(lon, middle), lat
    # On a world map, the distance from the central meridian tells roughly which longitude to
    # expect.
    half_width = np.interp(y, globe.rim.y, globe.rim.half_width).clip(_LEAST_HALF_WIDTH)
    central_meridian = wrapped(np.array(globe.lobes[0].west + 180), 0)
    expected = central_meridian + 180 * (x - globe.middle_x) / half_width
    is_on_the_map = np.isfinite(lon) & ~globe.beyond_rim(x, y)
    lon = np.where(is_on_the_map, lon, np.nan)
    return lon + turns_to(lon, expected), lat


@cache
def _geodetic(crs: str) -> str:
    """The CRS of degrees that another is based on."""
    geodetic = parse_crs(crs).geodetic_crs
    assert geodetic is not None
    return geodetic.to_wkt()


@cache
def _projector(crs: str) -> pyproj.Transformer:
    """From degrees to a CRS, running on past its edge instead of wrapping around."""
    degrees = _geodetic(crs)
    return pyproj.Transformer.from_crs(degrees, parse_crs(crs), always_xy=True, force_over=True)
