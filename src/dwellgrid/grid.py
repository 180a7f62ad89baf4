"""Where cells are. Pass a `Grid`, never a transform, a shape and a CRS."""

import math
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyproj
from affine import Affine

from dwellgrid.errors import LimitError
from dwellgrid.globe import EARTH_RADIUS_M as EARTH_RADIUS_M
from dwellgrid.globe import ECCENTRICITY_2 as ECCENTRICITY_2
from dwellgrid.globe import EQUATOR_RADIUS_M as EQUATOR_RADIUS_M
from dwellgrid.globe import Globe
from dwellgrid.stretch import area_factors, nearly_true

MAX_CELLS = 50_000_000_000
_PROBES = 17  # Along each side of a grid, to see whether its plane is true. The stretch is smooth between them.
_SNAP = 1e-6  # Bounds this close to a cell's edge, in cells, lie on it.

Bounds = tuple[float, float, float, float]
T = TypeVar("T", float, np.ndarray)


class Tile(NamedTuple):
    """A rectangle of cells. It may reach past its grid, whose lattice goes on for ever."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    def padded(self, cells: int) -> "Tile":
        return Tile(
            self.row - cells, self.col - cells, self.height + 2 * cells, self.width + 2 * cells
        )

    def __and__(self, other: "Tile") -> "Tile":
        """The shared cells: a tile of size 0 if there are none."""
        row, col = max(self.row, other.row), max(self.col, other.col)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.col + self.width, other.col + other.width) - col
        return Tile(row, col, max(height, 0), max(width, 0))

    def within(self, outer: "Tile") -> tuple[slice, slice]:
        """Index this tile in an array of the outer one."""
        row, col = self.row - outer.row, self.col - outer.col
        return slice(row, row + self.height), slice(col, col + self.width)


@cache
def parse_crs(crs: str) -> pyproj.CRS:
    return pyproj.CRS.from_user_input(crs).to_2d()


@cache
def globe_of(crs: str) -> Globe:
    return Globe(parse_crs(crs))


@cache
def same_crs(one: str, other: str) -> bool:
    return one == other or parse_crs(one).equals(parse_crs(other), ignore_axis_order=True)


@cache
def transformer(source: str, target: str) -> pyproj.Transformer:
    """Project x, y (never y, x) between two CRSs."""
    return pyproj.Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)


@cache
def unit_m(crs: str) -> float:
    """Metres in one unit of the CRS; for degrees, along a meridian."""
    factor = parse_crs(crs).axis_info[0].unit_conversion_factor
    return factor * EARTH_RADIUS_M if parse_crs(crs).is_geographic else factor


def wrapped(lon: np.ndarray, centre: float) -> np.ndarray:
    """Move longitudes by whole turns to within 180 degrees of a centre."""
    return lon - 360 * (lon > centre + 180 + 1e-9) + 360 * (lon < centre - 180 - 1e-9)


@dataclass(frozen=True)
class Grid:
    """North-up cells of `dx` by `dy` units of `crs`, from the corner (`left`, `top`)."""

    crs: str
    left: float
    top: float
    dx: float
    dy: float
    height: int
    width: int

    @property
    def whole(self) -> Tile:
        return Tile(0, 0, self.height, self.width)

    @property
    def transform(self) -> Affine:
        return Affine(self.dx, 0, self.left, 0, -self.dy, self.top)

    @property
    def geographic(self) -> bool:
        return parse_crs(self.crs).is_geographic

    @property
    def curved(self) -> bool:
        """Whether rows differ in their cells' size on the ground, as in degrees and in Mercator."""
        return self.geographic or (self.globe.period is not None and not self.globe.equal_area)

    @property
    def stretched(self) -> bool:
        """Whether the true areas of cells differ along a row too, as in Robinson or far from a UTM zone's meridian."""
        return _is_stretched(self)

    @property
    def globe(self) -> Globe:
        return globe_of(self.crs)

    @property
    def unit_m(self) -> float:
        return unit_m(self.crs)

    @property
    def resolution_m(self) -> float:
        """The true height of the middle cell."""
        return self.cell_size_m(Tile(self.height // 2, 0, 1, 1))[1].item()

    def bounds(self, tile: Tile | None = None) -> Bounds:
        row, col, height, width = tile or self.whole
        left, top = self.to_xy(row, col)
        right, bottom = self.to_xy(row + height, col + width)
        return left, bottom, right, top

    def to_xy(self, row: T, col: T) -> tuple[T, T]:
        """Place fractional rows and columns; whole numbers are the cells' corners."""
        return self.left + col * self.dx, self.top - row * self.dy

    def to_cells(self, x: T, y: T) -> tuple[T, T]:
        """Give the fractional row and column of coordinates."""
        return (self.top - y) / self.dy, (x - self.left) / self.dx

    def centres(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row."""
        return self.to_xy(
            tile.row + np.arange(tile.height) + 0.5, tile.col + np.arange(tile.width) + 0.5
        )

    def cell_ids(self, tile: Tile) -> np.ndarray:
        rows, cols = np.ogrid[tile.row : tile.row + tile.height, tile.col : tile.col + tile.width]
        return rows.astype(np.int64) * self.width + cols

    def window(self, bounds: Bounds) -> Tile:
        """The smallest tile that covers the bounds."""
        top, left = self.to_cells(bounds[0], bounds[3])
        bottom, right = self.to_cells(bounds[2], bounds[1])
        row, col = math.floor(top + _SNAP), math.floor(left + _SNAP)
        return Tile(
            row,
            col,
            max(math.ceil(bottom - _SNAP) - row, 1),
            max(math.ceil(right - _SNAP) - col, 1),
        )

    def cut(self, tile: Tile) -> Self:
        """The grid of one tile's cells."""
        left, _, _, top = self.bounds(tile)
        return replace(self, left=left, top=top, height=tile.height, width=tile.width)

    def with_resolution(self, metres: float) -> Self:
        """The same place in cells of about that size, which nest in this grid's if they are smaller."""
        ratio = metres / self.resolution_m
        ratio = 1 / round(1 / ratio) if ratio < 1 else ratio
        height, width = (math.ceil(cells / ratio - _SNAP) for cells in self.whole.shape)
        return replace(
            self, dx=self.dx * ratio, dy=self.dy * ratio, height=height, width=width
        ).checked()

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """The row and column in `other` of this grid's corner, if the two share one lattice."""
        if not same_crs(self.crs, other.crs):
            return None
        row, col = other.to_cells(self.left, self.top)
        drift = self.width * (self.dx / other.dx - 1), self.height * (self.dy / other.dy - 1)
        aligned = max(abs(row - round(row)), abs(col - round(col)), *map(abs, drift)) < 1e-4
        return (round(row), round(col)) if aligned else None

    def lon_lat(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Degrees of this CRS's coordinates."""
        if self.geographic:
            return x * self.globe.unit_degrees, y * self.globe.unit_degrees
        return transformer(self.crs, "EPSG:4326").transform(x, y)

    def cell_size_m(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The width and height of the cells of each row, as columns that broadcast over the tile.

        They are those on the ground if the grid is `curved`, and else those on its plane.
        """
        if not self.curved:
            ones = np.ones((tile.height, 1))
            return ones * self.dx * self.unit_m, ones * self.dy * self.unit_m
        assert self.globe.period is not None
        x, y = self.to_xy(tile.row + np.arange(tile.height + 1.0), np.zeros(tile.height + 1))
        _, lat = (
            self.lon_lat(x, y)
            if self.geographic
            else self.globe.to_degrees(*self.globe.within_rim(x, y, 0))
        )
        width_degrees = self.dx * (360 / self.globe.period)
        edges = np.radians(np.clip(lat, -90, 90))
        middle = (edges[:-1] + edges[1:]) / 2
        e2, a = ECCENTRICITY_2, EQUATOR_RADIUS_M
        bend = 1 - e2 * np.sin(middle) ** 2
        span = edges[:-1] - edges[1:]
        width = (
            np.radians(width_degrees)
            * a
            / np.sqrt(bend)
            * np.cos(middle)
            * np.sinc(span / (2 * np.pi))
        )
        return width[:, None], (span * a * (1 - e2) / bend**1.5)[:, None]

    def area_km2(self, tile: Tile) -> np.ndarray:
        """The true areas of a tile's cells: as a column that broadcasts over it, unless the grid is `stretched`."""
        width, height = self.cell_size_m(tile)
        areas = width * height / 1e6
        if self.stretched:
            return areas * area_factors(
                self.globe, *self.centres(tile), self.dx, self.dy, self.unit_m
            )
        return areas

    def cell_areas_km2(self, tile: Tile, flat: np.ndarray) -> np.ndarray:
        """The true areas of some of a tile's cells, given by flat index."""
        areas = self.area_km2(tile)
        if areas.shape == tile.shape:
            return areas.take(flat)
        return areas[:, 0].take(flat // tile.width)

    def checked(self) -> Self:
        """Refuse a grid past the limit."""
        if self.whole.size > MAX_CELLS:
            raise LimitError(
                f"The grid would have {self.whole.size:.3g} cells, and the limit is {MAX_CELLS:.0e}. "
                "Make `resolution` larger: it is in metres, not degrees."
            )
        return self


@lru_cache(256)
def _is_stretched(grid: Grid) -> bool:
    if grid.curved or grid.globe.equal_area or not grid.globe.crs.is_projected:
        return False
    rows, cols = np.meshgrid(
        np.linspace(0, grid.height, _PROBES), np.linspace(0, grid.width, _PROBES)
    )
    return not nearly_true(grid.globe.ground_per_plane(*grid.to_xy(rows, cols))).all()
