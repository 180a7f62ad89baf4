"""Lay polygons over the parts of some cells. A *piece* is the ground that a polygon has of a part."""

from typing import NamedTuple

import numpy as np

from dwellgrid.kernels.intersect import Entries, shared_areas
from dwellgrid.zonal.homes import NO_HOME
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zones.coverage import Coverage


class Pieces(NamedTuple):
    """The ground that polygons have of parts."""

    part: np.ndarray
    polygon: np.ndarray
    area: np.ndarray  # In cells.
    own: np.ndarray  # Whether the polygon is the part's own zone.


def parts_of(homes: Coverage | None, marked: np.ndarray) -> Entries:
    """Give the parts of a tile's marked cells, by cell and then by home."""
    if homes is None:
        return _whole_cells(np.flatnonzero(marked))
    in_homes = homes.entries_in(marked)
    homeless = marked.ravel().copy()
    homeless[in_homes.cell] = False
    whole = _whole_cells(np.flatnonzero(homeless))
    parts = Entries(*map(np.concatenate, zip(in_homes, whole, strict=True)))
    return _taken(parts, np.argsort(parts.cell, kind="stable"))


def cut_parts(polygons: Polygons, coverage: Coverage, parts: Entries, marked: np.ndarray) -> Pieces:
    """Cut the parts of a tile's marked cells by the polygons, whose coverage of the tile is given."""
    entries = coverage.entries_in(marked)
    if polygons.homes is None:
        part = np.searchsorted(parts.cell, entries.cell)
        return Pieces(part, entries.polygon, entries.share, np.zeros(len(part), bool))

    is_home = polygons.home[entries.polygon] != NO_HOME
    homes = _taken(entries, is_home)
    part = position_of(parts, homes.cell, polygons.home[homes.polygon])
    pieces = Pieces(part, homes.polygon, parts.share[part], np.ones(len(part), bool))
    if is_home.all():
        return pieces

    others = _taken(entries, ~is_home)
    rings = polygons.zoning.rings
    entry, part, area = shared_areas(others, rings, parts, polygons.homes.rings, coverage.tile)
    cut = Pieces(part, others.polygon[entry], area, np.zeros(len(part), bool))
    return Pieces(*map(np.concatenate, zip(pieces, cut, strict=True)))


def position_of(parts: Entries, cell: np.ndarray, home: np.ndarray) -> np.ndarray:
    """Find parts by their cell and their home. One that is not there has the position -1."""
    if not len(parts.cell):
        return np.full(len(cell), -1)
    stride = max(parts.polygon.max(), home.max(initial=NO_HOME)) + 2
    keys = parts.cell * stride + parts.polygon
    wanted = cell * stride + home
    position = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[position] == wanted, position, -1)


def _whole_cells(cells: np.ndarray) -> Entries:
    return Entries(cells, np.full(len(cells), NO_HOME), np.ones(len(cells)))


def _taken(entries: Entries, which: np.ndarray) -> Entries:
    return Entries(entries.cell[which], entries.polygon[which], entries.share[which])
