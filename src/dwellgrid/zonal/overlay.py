"""Lay polygons over the parts of some cells, to cut those into pieces."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.kernels.intersect import Entries, shared_areas
from dwellgrid.zonal.homes import NO_HOME
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.coverage import Coverage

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
        self._homes = None
        if polygons.homes is not None:
            are_homes = polygons.homes is polygons.zoning
            self._homes = self.coverage if are_homes else polygons.homes.coverage(tile)
            self._divided |= self._homes.shared_cells() & (touched | cut_outside)
        self._latest: Cutting | None = None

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
            parts = parts_of(self._homes, cut)
            self._latest = Cutting(cut, parts, cut_parts(self.polygons, self.coverage, parts, cut))
        return self._latest

    @cached_property
    def covered_around(self) -> np.ndarray:
        """The same as `covered`, on the tile padded by one cell."""
        return self.polygons.zoning.coverage(self.tile.padded(1)).spread()


def parts_of(homes: Coverage | None, marked: np.ndarray) -> Entries:
    """Divide some of a tile's cells into their parts.

    Parameters
    ----------
    homes : Coverage or None
        The homes' shares of the tile's cells, if the map has homes.
    marked : numpy.ndarray
        True for the cells to divide, in the tile's shape.

    Returns
    -------
    Entries
        The parts, by cell and then by home. A cell in no home is one part, of `NO_HOME`.

    Examples
    --------
    >>> parts_of(None, np.array([[False, True], [True, False]])).cell.tolist()
    [1, 2]
    """
    if homes is None:
        return _whole_cells(np.flatnonzero(marked))
    in_homes = homes.entries_in(marked)
    homeless = marked.ravel().copy()
    homeless[in_homes.cell] = False
    whole = _whole_cells(np.flatnonzero(homeless))
    parts = Entries(*_concatenated(in_homes, whole))
    return _taken(parts, np.argsort(parts.cell, kind="stable"))


def cut_parts(polygons: Polygons, coverage: Coverage, parts: Entries, marked: np.ndarray) -> Pieces:
    """Cut the parts of some of a tile's cells by polygons.

    Parameters
    ----------
    polygons : Polygons
        The polygons to cut by.
    coverage : Coverage
        Their shares of the tile's cells.
    parts : Entries
        The parts of the marked cells, from `parts_of`.
    marked : numpy.ndarray
        True for the cells to cut, in the tile's shape.

    Returns
    -------
    Pieces
        The pieces. A polygon that is a home has its own parts whole, and nothing of any other.
    """
    entries = coverage.entries_in(marked)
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
    entry, part, area = shared_areas(others, rings, parts, polygons.homes.rings, coverage.tile)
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
