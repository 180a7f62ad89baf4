"""Where cells are. Pass a `Grid`, never a transform, a shape and a CRS."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar

import numpy as np
from affine import Affine

from dwellgrid.crs import globe_of, parse_crs, same_crs, transformer, unit_m
from dwellgrid.errors import LimitError
from dwellgrid.globe import ECCENTRICITY_2, EQUATOR_RADIUS_M, Globe
from dwellgrid.stretch import area_factors, nearly_true

# The stated limit. A grid past it mostly comes from a resolution that was meant in degrees.
MAX_CELLS = 50_000_000_000

# The points along each side of a grid that show whether its plane is true. The stretch is smooth
# between them.
_PROBES = 17
_REMEMBERED_GRIDS = 256  # Every tile asks whether its grid is stretched, and a run has few grids.

_SNAP_CELLS = 1e-6  # Bounds this close to a cell's edge lie on it.
_ALIGNED_CELLS = 1e-4  # Lattices this close are one, since files round their corners and sizes.

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, in the units of a CRS."""

_Position = TypeVar("_Position", float, np.ndarray)


class Tile(NamedTuple):
    """A rectangle of cells. It may reach past its grid, whose lattice goes on for ever.

    Attributes
    ----------
    row, col : int
        Its top left cell, counted from the grid's.
    height, width : int
        Its numbers of rows and of columns.

    Examples
    --------
    >>> Tile(0, 0, 4, 4) & Tile(2, 3, 4, 4)
    Tile(row=2, col=3, height=2, width=1)
    """

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of an array of its cells."""
        return self.height, self.width

    @property
    def size(self) -> int:
        """The number of its cells."""
        return self.height * self.width

    def padded(self, cells: int) -> "Tile":
        """Widen the tile on all four sides.

        Parameters
        ----------
        cells : int
            How many rows or columns to add on each side.

        Returns
        -------
        Tile
            The wider tile, with this one in its middle.
        """
        height = self.height + 2 * cells
        width = self.width + 2 * cells
        return Tile(self.row - cells, self.col - cells, height, width)

    def __and__(self, other: "Tile") -> "Tile":
        """The shared cells: a tile of size 0 if there are none."""
        row = max(self.row, other.row)
        col = max(self.col, other.col)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.col + self.width, other.col + other.width) - col
        return Tile(row, col, max(height, 0), max(width, 0))

    def within(self, outer: "Tile") -> tuple[slice, slice]:
        """Index this tile in an array of another.

        Parameters
        ----------
        outer : Tile
            A tile that holds all of this one.

        Returns
        -------
        rows, cols : slice
            This tile's part of an array of shape ``outer.shape``.
        """
        row = self.row - outer.row
        col = self.col - outer.col
        return slice(row, row + self.height), slice(col, col + self.width)


@dataclass(frozen=True)
class Grid:
    """A north-up rectangle of equal cells on the plane of a CRS.

    Attributes
    ----------
    crs : str
        Any text that `parse_crs` reads.
    left, top : float
        The outer corner of the first cell, in the CRS's units.
    dx, dy : float
        The width and the height of a cell, in the CRS's units. Both are positive.
    height, width : int
        The numbers of rows and of columns.

    Examples
    --------
    >>> grid = Grid("EPSG:32633", 500_000, 6_000_000, dx=100, dy=100, height=20, width=30)
    >>> grid.bounds()
    (500000, 5998000, 503000, 6000000)
    >>> grid.window((500_250, 5_999_850, 500_450, 5_999_950))
    Tile(row=0, col=2, height=2, width=3)
    """

    crs: str
    left: float
    top: float
    dx: float
    dy: float
    height: int
    width: int

    @property
    def whole(self) -> Tile:
        """All the cells, as one tile."""
        return Tile(0, 0, self.height, self.width)

    @property
    def transform(self) -> Affine:
        """The map from a column and a row to x and y, as rasterio takes it."""
        return Affine(self.dx, 0, self.left, 0, -self.dy, self.top)

    @property
    def geographic(self) -> bool:
        """Whether x and y are longitude and latitude."""
        return parse_crs(self.crs).is_geographic

    @property
    def curved(self) -> bool:
        """Whether rows differ in their cells' size on the ground, as in degrees and in Mercator."""
        return self.geographic or (self.globe.period is not None and not self.globe.equal_area)

    @property
    def stretched(self) -> bool:
        """Whether the true areas of cells differ along a row too.

        They do in Robinson, and far from a UTM zone's meridian.
        """
        return _is_stretched(self)

    @property
    def globe(self) -> Globe:
        """How the CRS lays the globe on its plane."""
        return globe_of(self.crs)

    @property
    def unit_m(self) -> float:
        """Metres in one unit of the CRS; for degrees, along a meridian."""
        return unit_m(self.crs)

    @property
    def resolution_m(self) -> float:
        """The true height of the middle cell."""
        _, height_m = self.cell_size_m(Tile(self.height // 2, 0, 1, 1))
        return height_m.item()

    def bounds(self, tile: Tile | None = None) -> Bounds:
        """Give the outer edges of some cells.

        Parameters
        ----------
        tile : Tile, optional
            The cells. By default they are the whole grid.

        Returns
        -------
        left, bottom, right, top : float
            In the CRS's units.
        """
        row, col, height, width = tile or self.whole
        left, top = self.to_xy(row, col)
        right, bottom = self.to_xy(row + height, col + width)
        return left, bottom, right, top

    def to_xy(self, row: _Position, col: _Position) -> tuple[_Position, _Position]:
        """Place rows and columns on the plane.

        Parameters
        ----------
        row, col : float or numpy.ndarray
            Fractional rows and columns. Whole numbers are the cells' corners.

        Returns
        -------
        x, y : float or numpy.ndarray
            In the CRS's units: x has the shape of `col`, and y that of `row`.
        """
        return self.left + col * self.dx, self.top - row * self.dy

    def to_cells(self, x: _Position, y: _Position) -> tuple[_Position, _Position]:
        """Find points of the plane on the grid.

        Parameters
        ----------
        x, y : float or numpy.ndarray
            Coordinates in the CRS's units.

        Returns
        -------
        row, col : float or numpy.ndarray
            Fractional rows and columns. Their floors are the cells that hold the points.
        """
        return (self.top - y) / self.dy, (x - self.left) / self.dx

    def centres(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Give the middles of some cells.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        x, y : numpy.ndarray
            The x of each column, and the y of each row.
        """
        rows = tile.row + np.arange(tile.height) + 0.5
        cols = tile.col + np.arange(tile.width) + 0.5
        return self.to_xy(rows, cols)

    def cell_ids(self, tile: Tile) -> np.ndarray:
        """Number cells row by row across the whole grid, so that tiles do not change the numbers.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        numpy.ndarray
            int64 of the tile's shape.
        """
        rows, cols = np.ogrid[tile.row : tile.row + tile.height, tile.col : tile.col + tile.width]
        return rows.astype(np.int64) * self.width + cols

    def window(self, bounds: Bounds) -> Tile:
        """Find the smallest tile that covers a box.

        Parameters
        ----------
        bounds : tuple of float
            Left, bottom, right and top, in the CRS's units.

        Returns
        -------
        Tile
            At least one cell. It may reach past the grid.
        """
        top, left = self.to_cells(bounds[0], bounds[3])
        bottom, right = self.to_cells(bounds[2], bounds[1])
        row = math.floor(top + _SNAP_CELLS)
        col = math.floor(left + _SNAP_CELLS)
        height = math.ceil(bottom - _SNAP_CELLS) - row
        width = math.ceil(right - _SNAP_CELLS) - col
        return Tile(row, col, max(height, 1), max(width, 1))

    def cut(self, tile: Tile) -> Self:
        """Make a grid of one tile's cells.

        Parameters
        ----------
        tile : Tile
            The cells, which may reach past this grid.

        Returns
        -------
        Grid
            A grid on the same lattice, whose first cell is the tile's.
        """
        left, _, _, top = self.bounds(tile)
        return replace(self, left=left, top=top, height=tile.height, width=tile.width)

    def with_resolution(self, metres: float) -> Self:
        """Cover the same place with cells of another size.

        Parameters
        ----------
        metres : float
            About how high the new cells are. Smaller ones are made to nest in this grid's.

        Returns
        -------
        Grid
            A grid from the same corner, within the limit of cells.
        """
        ratio = metres / self.resolution_m
        if ratio < 1:
            ratio = 1 / round(1 / ratio)
        height = math.ceil(self.height / ratio - _SNAP_CELLS)
        width = math.ceil(self.width / ratio - _SNAP_CELLS)
        resized = replace(self, dx=self.dx * ratio, dy=self.dy * ratio, height=height, width=width)
        return resized.checked()

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """Find this grid in another, if the two share one lattice.

        Parameters
        ----------
        other : Grid
            Any grid, such as that of a raster to be read.

        Returns
        -------
        tuple of int, or None
            The row and column in `other` of this grid's corner. None if their cells differ.
        """
        if not same_crs(self.crs, other.crs):
            return None
        row, col = other.to_cells(self.left, self.top)
        # A small difference in the cells' size adds up to this much at the far side.
        col_drift = self.width * (self.dx / other.dx - 1)
        row_drift = self.height * (self.dy / other.dy - 1)
        misfits = (row - round(row), col - round(col), col_drift, row_drift)
        aligned = max(map(abs, misfits)) < _ALIGNED_CELLS
        return (round(row), round(col)) if aligned else None

    def lon_lat(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find points of the plane on the globe.

        Parameters
        ----------
        x, y : numpy.ndarray
            Coordinates in the CRS's units, of one shape.

        Returns
        -------
        lon, lat : numpy.ndarray
            Degrees: on WGS 84 if the CRS is projected, and else on its own datum.
        """
        if self.geographic:
            return x * self.globe.unit_degrees, y * self.globe.unit_degrees
        return transformer(self.crs, "EPSG:4326").transform(x, y)

    def cell_size_m(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Measure the cells of each row: on the ground if the grid is `curved`, else on its plane.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        width_m, height_m : numpy.ndarray
            Columns of shape ``(tile.height, 1)``, which broadcast over the tile.
        """
        if not self.curved:
            ones = np.ones((tile.height, 1))
            return ones * self.dx * self.unit_m, ones * self.dy * self.unit_m
        assert self.globe.period is not None
        x, y = self.to_xy(tile.row + np.arange(tile.height + 1.0), np.zeros(tile.height + 1))
        if self.geographic:
            _, edge_lat = self.lon_lat(x, y)
        else:
            _, edge_lat = self.globe.to_degrees(*self.globe.within_rim(x, y, inset_m=0))
        width_degrees = self.dx * (360 / self.globe.period)
        width_m, height_m = _size_on_ellipsoid_m(edge_lat, width_degrees)
        return width_m[:, None], height_m[:, None]

    def area_km2(self, tile: Tile) -> np.ndarray:
        """Measure the true areas of a tile's cells.

        Parameters
        ----------
        tile : Tile
            The cells.

        Returns
        -------
        numpy.ndarray
            Of the tile's shape if the grid is `stretched`, else a column that broadcasts over it.
        """
        width_m, height_m = self.cell_size_m(tile)
        areas = width_m * height_m / 1e6
        if not self.stretched:
            return areas
        x, y = self.centres(tile)
        return areas * area_factors(self.globe, x, y, self.dx, self.dy, self.unit_m)

    def cell_areas_km2(self, tile: Tile, flat: np.ndarray) -> np.ndarray:
        """Measure the true areas of some of a tile's cells.

        Parameters
        ----------
        tile : Tile
            The tile that holds the cells.
        flat : numpy.ndarray of int
            The cells' positions in the tile, counted row by row.

        Returns
        -------
        numpy.ndarray
            An area for each of `flat`.
        """
        areas = self.area_km2(tile)
        if areas.shape == tile.shape:
            return areas.take(flat)
        return areas[:, 0].take(flat // tile.width)

    def checked(self) -> Self:
        """Give this grid back, or refuse it if it is past the limit of cells."""
        if self.whole.size > MAX_CELLS:
            raise LimitError(
                f"The grid would have {self.whole.size:.3g} cells, and the limit is "
                f"{MAX_CELLS:.0e}. Make `resolution` larger: it is in metres, not degrees."
            )
        return self


def _size_on_ellipsoid_m(
    edge_lat: np.ndarray, width_degrees: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean width and the height of the cells between latitudes that run southward.

    With ``bend = 1 - e² sin²(lat)``, a parallel has the radius ``a cos(lat) / sqrt(bend)``, and a
    meridian curves with the radius ``a (1 - e²) / bend^1.5``.
    """
    edges = np.radians(np.clip(edge_lat, -90, 90))
    middle = (edges[:-1] + edges[1:]) / 2
    span = edges[:-1] - edges[1:]
    bend = 1 - ECCENTRICITY_2 * np.sin(middle) ** 2
    middle_width_m = np.radians(width_degrees) * EQUATOR_RADIUS_M / np.sqrt(bend) * np.cos(middle)
    # The sinc turns the cosine at the middle into its mean over the cell.
    width_m = middle_width_m * np.sinc(span / (2 * np.pi))
    height_m = span * EQUATOR_RADIUS_M * (1 - ECCENTRICITY_2) / bend**1.5
    return width_m, height_m


@lru_cache(_REMEMBERED_GRIDS)
def _is_stretched(grid: Grid) -> bool:
    if grid.curved or grid.globe.equal_area or not grid.globe.crs.is_projected:
        return False
    probed_rows = np.linspace(0, grid.height, _PROBES)
    probed_cols = np.linspace(0, grid.width, _PROBES)
    x, y = grid.to_xy(*np.meshgrid(probed_rows, probed_cols))
    return not nearly_true(grid.globe.ground_per_plane(x, y)).all()
