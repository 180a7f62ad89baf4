"""Lay polygons over the parts of some cells, to cut those into pieces."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries, shared_areas
from dwellgrid.zonal.homes import NO_HOME
from dwellgrid.zonal.polygons import Polygons

# Shares that differ by less than this are equal. It is far above the rounding error of coverage.
ROUNDING = 1e-9


class Pieces(NamedTuple):
    """The ground that polygons have of parts. Each field has one value for each piece.

    Attributes
    ----------
    part : numpy.ndarray
        The position of the part that it is cut from.
    polygon : numpy.ndarray
        The polygon that it belongs to.
    area : numpy.ndarray
        Its area in cells.
    own : numpy.ndarray
        Whether the polygon is the part's own zone.
    """

    part: np.ndarray
    polygon: np.ndarray
    area: np.ndarray
    own: np.ndarray


class Cutting(NamedTuple):
    """The cells of a tile that must be divided, and how they divide.

    Attributes
    ----------
    cut : numpy.ndarray
        Marks the known cells that the polygons cover more or less than once, or that homes share.
    parts : Entries
        The parts of those cells.
    pieces : Pieces
        The ground that the polygons have of those parts.
    """

    cut: np.ndarray
    parts: Entries
    pieces: Pieces


class TileOverlay:
    """Polygons laid over one tile. It serves every map that has the same homes.

    Parameters
    ----------
    polygons : Polygons
        The polygons, on the maps' grid.
    tile : Tile
        The cells.
    cut_outside : bool
        Whether cells that no polygon touches are divided into their parts too.
    cut_borders : bool
        Whether cells that several polygons fill between them are cut too. A plain sum needs only
        their shares of those.

    Attributes
    ----------
    coverage : Coverage
        The polygons' shares of the cells.
    covered : numpy.ndarray
        The sum of those shares in each cell.
    homes : Coverage or None
        The homes' shares of the cells, if the maps have homes.
    """

    def __init__(
        self,
        polygons: Polygons,
        tile: Tile,
        *,
        cut_outside: bool = False,
        cut_borders: bool = False,
    ) -> None:
        self.polygons = polygons
        self.tile = tile
        self.coverage = polygons.zoning.coverage(tile)
        self.covered = self.coverage.spread()
        touched = self.covered > 0
        self._divided = touched & (np.abs(self.covered - 1) > ROUNDING)
        if cut_borders:
            self._divided |= self.coverage.shared_cells()
        self.homes = None
        if polygons.homes is not None:
            are_homes = polygons.homes is polygons.zoning
            self.homes = self.coverage if are_homes else polygons.homes.coverage(tile)
            self._divided |= self.homes.shared_cells() & (touched | cut_outside)
        self._latest: Cutting | None = None
        self._rim: dict[Tile, np.ndarray] = {}

    def cutting(self, known: np.ndarray) -> Cutting:
        """Cut the cells that a map knows. The maps of one run know the same, and share the work.

        Parameters
        ----------
        known : numpy.ndarray
            False where the map has no data, in the tile's shape.

        Returns
        -------
        Cutting
            The very same value as last time, if the same cells are cut.
        """
        cut = self._divided & known
        if self._latest is None or not np.array_equal(cut, self._latest.cut):
            in_homes = None if self.homes is None else self.homes.entries_in(cut)
            parts = parts_of(in_homes, np.flatnonzero(cut))
            pieces = cut_parts(self.polygons, self.coverage.entries_in(cut), parts, self.tile)
            self._latest = Cutting(cut, parts, pieces)
        return self._latest

    def covered_around(self, wanted: np.ndarray) -> np.ndarray:
        """Give the same as `covered`, for cells that may lie just outside the tile.

        Parameters
        ----------
        wanted : numpy.ndarray of int
            Flat cells of the tile padded by one cell.

        Returns
        -------
        numpy.ndarray
            The sum of the polygons' shares of each.
        """
        padded = self.tile.padded(1)
        covered = np.pad(self.covered, 1)
        for strip in rim_strips(padded, wanted):
            if strip not in self._rim:
                self._rim[strip] = self.polygons.zoning.coverage(strip).spread()
            covered[strip.within(padded)] = self._rim[strip]
        return covered.take(wanted)


def rim_strips(window: Tile, wanted: np.ndarray) -> Iterator[Tile]:
    """Find the stretches of a window's outermost cells that are wanted.

    Parameters
    ----------
    window : Tile
        The cells.
    wanted : numpy.ndarray of int
        Some flat cells of it.

    Yields
    ------
    Tile
        For each side that has any of those, the strip from the first of them to the last.

    Examples
    --------
    >>> list(rim_strips(Tile(0, 0, 4, 4), np.array([1, 2, 5])))
    [Tile(row=0, col=1, height=1, width=2)]
    """
    rows, cols = np.divmod(wanted, window.width)
    for on_side in (rows == 0, rows == window.height - 1, cols == 0, cols == window.width - 1):
        if not on_side.any():
            continue
        top = int(rows[on_side].min())
        left = int(cols[on_side].min())
        height = int(rows[on_side].max()) - top + 1
        width = int(cols[on_side].max()) - left + 1
        yield Tile(window.row + top, window.col + left, height, width)


def parts_of(in_homes: Entries | None, cells: np.ndarray) -> Entries:
    """Divide some of a tile's cells into their parts.

    Parameters
    ----------
    in_homes : Entries or None
        The homes' shares of those cells, if the map has homes.
    cells : numpy.ndarray
        The flat cells to divide, in rising order.

    Returns
    -------
    Entries
        The parts, by cell and then by home. A cell in no home is one part, of `NO_HOME`.

    Examples
    --------
    >>> parts_of(None, np.array([1, 2])).cell.tolist()
    [1, 2]
    """
    if in_homes is None:
        return _whole_cells(cells)
    homeless = np.ones(len(cells), bool)
    homeless[np.searchsorted(cells, in_homes.cell)] = False
    whole = _whole_cells(cells[homeless])
    parts = Entries(*_concatenated(in_homes, whole))
    return _taken(parts, np.argsort(parts.cell, kind="stable"))


def cut_parts(polygons: Polygons, entries: Entries, parts: Entries, tile: Tile) -> Pieces:
    """Cut the parts of some of a tile's cells by polygons.

    Parameters
    ----------
    polygons : Polygons
        The polygons to cut by.
    entries : Entries
        Their shares of the cells to cut.
    parts : Entries
        The parts of those cells, from `parts_of`.
    tile : Tile
        The tile that the cells are counted in.

    Returns
    -------
    Pieces
        The pieces. A polygon that is a home has its own parts whole, and nothing of any other.
    """
    if polygons.homes is None:
        part = np.searchsorted(parts.cell, entries.cell)
        return Pieces(part, entries.polygon, entries.share, np.zeros(len(part), bool))

    is_home = polygons.home[entries.polygon] != NO_HOME
    homes = _taken(entries, is_home)
    part = position_of(parts, homes.cell, polygons.home[homes.polygon])
    own_pieces = Pieces(part, homes.polygon, parts.share[part], np.ones(len(part), bool))
    if is_home.all():
        return own_pieces

    others = _taken(entries, ~is_home)
    rings = polygons.zoning.rings
    entry, part, area = shared_areas(others, rings, parts, polygons.homes.rings, tile)
    other_pieces = Pieces(part, others.polygon[entry], area, np.zeros(len(part), bool))
    return Pieces(*_concatenated(own_pieces, other_pieces))


def position_of(parts: Entries, cell: np.ndarray, home: np.ndarray) -> np.ndarray:
    """Find parts by their cell and their home.

    Parameters
    ----------
    parts : Entries
        The parts to search, by cell and then by home.
    cell, home : numpy.ndarray
        The flat cell and the home of each part that is wanted.

    Returns
    -------
    numpy.ndarray
        The position of each in `parts`, or -1 if it is not there.

    Examples
    --------
    >>> parts = Entries(np.array([4, 4]), np.array([0, 1]), np.array([0.3, 0.7]))
    >>> position_of(parts, np.array([4, 5]), np.array([1, 1])).tolist()
    [1, -1]
    """
    if not len(parts.cell):
        return np.full(len(cell), -1)
    # A cell has room for a key for each home, and for `NO_HOME`.
    stride = max(parts.polygon.max(), home.max(initial=NO_HOME)) + 2
    keys = parts.cell * stride + parts.polygon
    wanted = cell * stride + home
    position = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[position] == wanted, position, -1)


def _whole_cells(cells: np.ndarray) -> Entries:
    return Entries(cells, np.full(len(cells), NO_HOME), np.ones(len(cells)))


def _taken(entries: Entries, which: np.ndarray) -> Entries:
    return Entries(entries.cell[which], entries.polygon[which], entries.share[which])


def _concatenated(
    first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]
) -> list[np.ndarray]:
    """Join two tuples of arrays, field by field."""
    return [np.concatenate(pair) for pair in zip(first, second, strict=True)]
