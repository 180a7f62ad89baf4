"""Find one grid's cells among the pixels of another."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj

from dwellgrid.grid import EARTH_RADIUS_M, Grid, Tile, parse_crs, same_crs, transformer, wrapped
from dwellgrid.kernels.regrid import between_nodes
from dwellgrid.read.projection import turns_to

_MESH_ERROR = (
    0.002  # How far a corner may be misplaced, as a share of the smaller of a cell and a pixel.
)
_RIM_INSET_M = 0.01  # Far enough inside the rim of a world map for PROJ to take a point as on it.
_POLAR_REACH = 150  # A warp round a pole serves 90 degrees each way. This leaves room for whole cells, but not a tear.


@dataclass(frozen=True)
class Warp:
    """Finds the target's cells among the source's pixels, with `turn` degrees added to their longitudes.

    A source may run from 0 to 360 degrees, or have its edge inside the target. Then each side has a warp, and no cell
    is torn across the world. `turn` is None between grids of one projection that lie on one turn of the globe.

    A target round a pole has every longitude. Then each half of the source has a warp, which serves only that `part`
    of it, and takes longitudes to lie about its `middle`.
    """

    source: Grid
    target: Grid
    turn: int | None
    part: Tile | None = None
    middle: float | None = None

    def pixels(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source's fractional rows and columns of the target's; NaN where the projection has no such place."""
        return self._pixels_at(*self.target.to_xy(rows, cols))

    def _pixels_at(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.turn is not None and _one_plane(self.source, self.target):
            x = x + self.turn / 360 * (self.source.globe.period or 0)
        elif self.turn is not None:
            lon, lat = _lon_lat(self.target, self.source.crs, x, y)
            if self.middle is not None:
                lon = lon + turns_to(lon, self.middle)
                lon[np.abs(lon - self.middle) > _POLAR_REACH] = np.nan
            x, y = _projector(self.source.crs).transform(lon + self.turn, lat)
        real = np.isfinite(x) & np.isfinite(y)
        return self.source.to_cells(np.where(real, x, np.nan), np.where(real, y, np.nan))

    def corners(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The same for a tile's corners, interpolated in a mesh that is fixed to the grid, not to the tile."""
        step = _mesh_step(self.source, self.target) if self.middle is None else 1
        down = np.arange(tile.row // step, (tile.row + tile.height) // step + 2.0) * step
        across = np.arange(tile.col // step, (tile.col + tile.width) // step + 2.0) * step
        nodes = self.pixels(*np.meshgrid(down, across, indexing="ij"))
        part = tile.row % step, tile.col % step, tile.height + 1, tile.width + 1
        rows, cols = (between_nodes(values, step, *part) for values in nodes)
        if np.isnan(
            nodes[0]
        ).any():  # At the rim of a projection, the corners that exist are projected one by one.
            i, j = np.nonzero(np.isnan(rows))
            x, y = self.target.to_xy(i + float(tile.row), j + float(tile.col))
            rows[i, j], cols[i, j] = self._pixels_at(*_onto_the_map(self.target, x, y))
        return rows, cols


def _one_plane(source: Grid, target: Grid) -> bool:
    return same_crs(source.crs, target.crs) and not source.geographic


def _onto_the_map(grid: Grid, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move corners that lie off a world map to its rim, so that a cell on the rim gets the ground that it has."""
    globe = grid.globe
    if globe.rim is None:
        return x, y
    # A corner belongs to no such cell if even its neighbour towards the map's middle is off the map.
    inward_x = x - np.clip(x - globe.middle_x, -grid.dx, grid.dx)
    inward_y = y - np.clip(y - np.median(globe.rim.y), -grid.dy, grid.dy)
    far = globe.beyond_rim(inward_x, inward_y)
    x, y = globe.within_rim(x, y, _RIM_INSET_M)
    return np.where(far, np.nan, x), y


@cache
def _mesh_step(source: Grid, target: Grid) -> int:
    """A chord of length L strays about L^2 / 8R from its arc."""
    error_m = _MESH_ERROR * min(source.resolution_m, target.resolution_m)
    return int(np.clip(math.sqrt(8 * EARTH_RADIUS_M * error_m) / target.resolution_m, 1, 64))


@cache
def warps_between(source: Grid, target: Grid) -> tuple[Warp, ...]:
    """One warp for each turn of the globe on which the two grids may meet."""
    if _one_plane(source, target):
        return _warps_on_one_plane(source, target)
    edges = _edges(source)
    if edges is None:
        return (Warp(source, target, 0),)
    west, east = edges
    if _holds_a_pole(target):
        return _polar_warps(source, target, west, east)
    rows, cols = np.meshgrid(np.linspace(0, target.height, 33), np.linspace(0, target.width, 33))
    lon, _ = _lon_lat(
        target, source.crs, *target.globe.within_rim(*target.to_xy(rows, cols), _RIM_INSET_M)
    )
    low, high = (
        lon.min(where=np.isfinite(lon), initial=720),
        lon.max(where=np.isfinite(lon), initial=-720),
    )
    turns = [
        turn for turn in (0, 360, -360) if low + turn < east - 1e-6 and high + turn > west + 1e-6
    ]
    return tuple(Warp(source, target, turn) for turn in turns or [0])


def _warps_on_one_plane(source: Grid, target: Grid) -> tuple[Warp, ...]:
    """A grid in a cylindrical projection may run on past the map's edge, as one in degrees may."""
    period = source.globe.period
    west, _, east, _ = source.bounds()
    left, _, right, _ = target.bounds()
    if period is None or (left >= west and right <= east):
        return (Warp(source, target, None),)
    turns = [
        turn for turn in (0, 1, -1) if left + turn * period < east and right + turn * period > west
    ]
    return tuple(Warp(source, target, 360 * turn or None) for turn in turns or [0])


def _edges(source: Grid) -> tuple[float, float] | None:
    """The longitudes between which the source lies in one piece. Azimuthal projections have no such edges."""
    if source.geographic:
        west, _, east, _ = source.bounds()
        return west, east
    x, y = source.to_xy(source.height / 2, source.width / 2)
    if (
        source.globe.rim and not source.globe.period
    ):  # A tile of a world map may have its own middle off the globe.
        x, y = source.globe.middle_x, float(np.median(source.globe.rim.y))
    middle, lat = _projector(source.crs).transform(x, y, direction="INVERSE")
    again, _ = _projector(source.crs).transform(middle + 360, lat)
    if not math.isfinite(middle) or abs(again - x) < source.dx:
        return None
    return middle - 180, middle + 180


def _holds_a_pole(grid: Grid) -> bool:
    if grid.geographic or grid.globe.lobes:
        return False
    rows, cols = grid.to_cells(*grid.globe.to_plane(np.zeros(2), np.array([-90.0, 90.0])))
    return bool(((rows >= 0) & (rows <= grid.height) & (cols >= 0) & (cols <= grid.width)).any())


def _polar_warps(source: Grid, target: Grid, west: float, east: float) -> tuple[Warp, ...]:
    middle = (west + east) / 2
    x, _ = _projector(source.crs).transform(middle, 0)
    split = round((x - source.left) / source.dx)
    reach = (east - west) / 4
    whole = source.whole.padded(1)
    western = whole & whole._replace(width=max(split + 1, 0))
    eastern = whole & whole._replace(col=max(split, whole.col))
    return Warp(source, target, 0, western, middle - reach), Warp(
        source, target, 0, eastern, middle + reach
    )


def _lon_lat(
    grid: Grid, datum_of: str, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees on another CRS's datum, with no jump in longitude across the grid. Off a world map they are NaN."""
    to_degrees = transformer(grid.crs, _geodetic(datum_of)).transform
    lon, lat = to_degrees(x, y)
    globe = grid.globe
    if grid.geographic:
        return lon + turns_to(lon, x), lat
    if globe.rim is None:
        middle, _ = to_degrees(*grid.to_xy(grid.height / 2, grid.width / 2))
        return wrapped(lon, middle), lat
    # On a world map, the distance from the central meridian tells roughly which longitude to expect.
    half_width = np.interp(y, globe.rim.y, globe.rim.half_width).clip(1e-9)
    expected = (
        wrapped(np.array(globe.lobes[0].west + 180), 0) + 180 * (x - globe.middle_x) / half_width
    )
    lon = np.where(np.isfinite(lon) & ~globe.beyond_rim(x, y), lon, np.nan)
    return lon + turns_to(lon, expected), lat


@cache
def _geodetic(crs: str) -> str:
    geodetic = parse_crs(crs).geodetic_crs
    assert geodetic is not None
    return geodetic.to_wkt()


@cache
def _projector(crs: str) -> pyproj.Transformer:
    """From degrees to a CRS, running on past its edge instead of wrapping around."""
    return pyproj.Transformer.from_crs(
        _geodetic(crs), parse_crs(crs), always_xy=True, force_over=True
    )
