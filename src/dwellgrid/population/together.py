"""The maps of several groups, which share the work on a tile."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field

GroupsOfTile = Callable[[Tile], Mapping[str, np.ndarray]]
"""Gives each group's people in a tile, by its name."""


def group_fields(grid: Grid, keys: Mapping[str, str], compute: GroupsOfTile) -> dict[str, Field]:
    """Make a field of each group. A tile is computed once for those that are read in turn.

    Parameters
    ----------
    grid : Grid
        The cells.
    keys : mapping of str to str
        The key of each group's field, by its name.
    compute : callable
        A pure function that gives all their people in a tile.

    Returns
    -------
    dict of str to Field
        People per cell, by the group's name.
    """
    latest = _LatestTile(compute)
    return {
        name: Field(key, grid, "amount", partial(latest.of, name)) for name, key in keys.items()
    }


def people_in_mix(people: np.ndarray, mix: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Divide a tile's people among groups.

    Parameters
    ----------
    people : numpy.ndarray
        Everybody, in the tile's shape.
    mix : mapping of str to numpy.ndarray
        Each group's fraction of each flat cell.

    Returns
    -------
    dict of str to numpy.ndarray
        Each group's people, as float32 in the tile's shape.
    """
    return {
        name: (people * fraction.reshape(people.shape)).astype(np.float32)
        for name, fraction in mix.items()
    }


class _LatestTile(threading.local):
    """Each thread holds the groups of one tile, so memory still follows the tile."""

    def __init__(self, compute: GroupsOfTile) -> None:
        self._compute = compute
        self._tile: Tile | None = None
        self._groups: Mapping[str, np.ndarray] = {}

    def of(self, name: str, tile: Tile) -> np.ndarray:
        if tile != self._tile:
            self._groups = self._compute(tile)
            self._tile = tile
        return self._groups[name].copy()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _LatestTile, (self._compute,)
