"""The true areas of cells, in projections that stretch the ground differently along a row."""

from functools import lru_cache

import numpy as np

from dwellgrid.globe import TRUE_TO, Globe

# The stretch changes so slowly that it is linear, to about 1e-6, between nodes this far apart.
_MESH_M = 10_000

# The mesh is measured in sheets of this many squares a side, and each sheet only once. Otherwise
# every batch of a file in no order would measure all the country again.
_SHEET_SQUARES = 16
_REMEMBERED_SHEETS = 2**13  # They cover more than the world's land, in about 20 MB.

# Across a cell this wide the stretch bends enough to be measured at four points.
_WIDE_CELL_M = 100_000

# The points of two-point Gaussian quadrature along one axis, in cells from the centre.
_GAUSS_POINTS = (-(12**-0.5), 12**-0.5)


def area_factors(
    globe: Globe, x: np.ndarray, y: np.ndarray, dx: float, dy: float, unit_m: float
) -> np.ndarray:
    """Give true area over plane area, for a block of cells.

    It is exactly 1 where the plane is nearly true. That is judged cell by cell, and the mesh is
    fixed to the plane, so a cell's area does not depend on the tile or the grid that it is part of.

    Parameters
    ----------
    globe : Globe
        The cells' CRS.
    x, y : numpy.ndarray
        The centre of each column and of each row, in the CRS's units.
    dx, dy : float
        The width and the height of a cell, in the CRS's units.
    unit_m : float
        Metres in one of those units.

    Returns
    -------
    numpy.ndarray
        Each cell's factor, of shape ``(len(y), len(x))``.
    """
    if max(dx, dy) * unit_m < _MESH_M:
        factors = _from_mesh(globe, x, y, _MESH_M / unit_m)
    else:
        factors = _measured(globe, np.meshgrid(x, y), dx, dy, unit_m)
    factors[nearly_true(factors)] = 1
    return factors


def scattered_area_factors(
    globe: Globe, x: np.ndarray, y: np.ndarray, dx: float, dy: float, unit_m: float
) -> np.ndarray:
    """Give the `area_factors` of cells that form no block.

    Parameters
    ----------
    globe : Globe
        The cells' CRS.
    x, y : numpy.ndarray
        The centre of each cell, in the CRS's units.
    dx, dy, unit_m : float
        As for `area_factors`.

    Returns
    -------
    numpy.ndarray
        Each cell's factor.
    """
    if max(dx, dy) * unit_m < _MESH_M:
        spacing = _MESH_M / unit_m
        col, across = _square_and_share(x, spacing)
        row, up = _square_and_share(y, spacing)
        south_west, south_east, north_west, north_east = _at_corners(globe, spacing, row, col)
        below = south_west + across * (south_east - south_west)
        above = north_west + across * (north_east - north_west)
        factors = below + up * (above - below)
    else:
        factors = _measured(globe, (x, y), dx, dy, unit_m)
    factors[nearly_true(factors)] = 1
    return factors


def _measured(
    globe: Globe, centres: tuple[np.ndarray, ...], dx: float, dy: float, unit_m: float
) -> np.ndarray:
    """Measure the factors of cells that are larger than the mesh, in each cell itself."""
    x, y = centres
    offsets = _GAUSS_POINTS if max(dx, dy) * unit_m > _WIDE_CELL_M else (0.0,)
    at_points = []
    for across in offsets:
        for up in offsets:
            at_points.append(globe.ground_per_plane(x + across * dx, y + up * dy))
    return np.mean(at_points, axis=0)


def nearly_true(factors: np.ndarray) -> np.ndarray:
    """Say where a plane's areas can be taken for those on the ground.

    Parameters
    ----------
    factors : numpy.ndarray
        True area over plane area.

    Returns
    -------
    numpy.ndarray of bool
        Whether each factor is within `TRUE_TO` of 1.

    Examples
    --------
    >>> nearly_true(np.array([1.0008, 1.02])).tolist()
    [True, False]
    """
    return np.abs(factors - 1) < TRUE_TO


def _from_mesh(globe: Globe, x: np.ndarray, y: np.ndarray, spacing: float) -> np.ndarray:
    """Interpolate the factors at the nodes of the mesh, along x and then along y."""
    col, across = _square_and_share(x, spacing)
    row, up = _square_and_share(y, spacing)
    cols, col_of_cell = np.unique(col, return_inverse=True)
    rows, row_of_cell = np.unique(row, return_inverse=True)
    corners = _at_corners(globe, spacing, rows[:, None], cols)
    south_west, south_east, north_west, north_east = corners[:, :, col_of_cell]
    below = south_west + across * (south_east - south_west)
    above = north_west + across * (north_east - north_west)
    factors = (above - below).take(row_of_cell, axis=0)
    factors *= up[:, None]
    factors += below.take(row_of_cell, axis=0)
    return factors


def _square_and_share(places: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the mesh's square that holds each place along one axis, and the share of its side."""
    in_squares = places / spacing
    squares = np.floor(in_squares)
    return squares.astype(np.int64), in_squares - squares


def _at_corners(globe: Globe, spacing: float, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Give the factors at the south-west, south-east, north-west and north-east of squares.

    The squares' rows and columns broadcast together, and the corners are a new first axis.
    """
    sheet_rows = rows // _SHEET_SQUARES
    sheet_cols = cols // _SHEET_SQUARES
    if not sheet_rows.size or not sheet_cols.size:
        return np.empty((4, *np.broadcast_shapes(rows.shape, cols.shape)))
    first_row = sheet_rows.min()
    first_col = sheet_cols.min()
    sheets_across = sheet_cols.max() - first_col + 1
    numbers = (sheet_rows - first_row) * sheets_across + (sheet_cols - first_col)
    is_needed = np.bincount(numbers.ravel()) > 0
    needed_rows, needed_cols = np.divmod(np.flatnonzero(is_needed), sheets_across)
    needed = zip(needed_rows + first_row, needed_cols + first_col, strict=True)
    nodes = np.array([_sheet(globe, spacing, row, col) for row, col in needed])

    line = _SHEET_SQUARES + 1
    sheet = (is_needed.cumsum() - 1)[numbers]
    south_west = (sheet * line + rows % _SHEET_SQUARES) * line + cols % _SHEET_SQUARES
    return nodes.take(np.add.outer([0, 1, line, line + 1], south_west))


@lru_cache(_REMEMBERED_SHEETS)
def _sheet(globe: Globe, spacing: float, row: int, col: int) -> np.ndarray:
    """Measure the factors at the nodes of one sheet, those on all four of its sides included."""
    steps = np.arange(_SHEET_SQUARES + 1)
    x = (col * _SHEET_SQUARES + steps) * spacing
    y = (row * _SHEET_SQUARES + steps) * spacing
    return globe.ground_per_plane(*np.meshgrid(x, y))
