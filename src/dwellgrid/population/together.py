"""The maps of several groups, which share the work on a tile.

Only that work is held, and each group's cells are made when they are asked for. So memory does not
follow the number of groups.
"""

import threading
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field

ByGroup = Callable[[str], np.ndarray]
"""Takes a group's name, and gives a new array of its values in one tile."""


def group_fields(
    grid: Grid, keys: Mapping[str, str], prepare: Callable[[Tile], ByGroup]
) -> dict[str, Field]:
    """Make a field of each group. A tile is prepared once for those that are read in turn.

    Parameters
    ----------
    grid : Grid
        The cells.
    keys : mapping of str to str
        The key of each group's field, by its name.
    prepare : callable
        A pure function that does the work on a tile that the groups share, and gives the way to
        each one's people there.

    Returns
    -------
    dict of str to Field
        People per cell, by the group's name.
    """
    latest = _LatestTile(prepare)
    return {
        name: Field(key, grid, "amount", partial(latest.of, name)) for name, key in keys.items()
    }


def people_in_mix(people: np.ndarray, mix: ByGroup) -> ByGroup:
    """Divide a tile's people among groups.

    Parameters
    ----------
    people : numpy.ndarray
        Everybody, in the tile's shape.
    mix : callable
        Gives a group's fraction of each flat cell.

    Returns
    -------
    callable
        Gives a group's people, in the tile's shape.
    """
    return lambda name: people * mix(name).reshape(people.shape)


class _LatestTile(threading.local):
    """Each thread holds the work on one tile."""

    def __init__(self, prepare: Callable[[Tile], ByGroup]) -> None:
        self._prepare = prepare
        self._people_of: dict[Tile, ByGroup] = {}

    def of(self, name: str, tile: Tile) -> np.ndarray:
        if tile not in self._people_of:
            self._people_of.clear()
            self._people_of[tile] = self._prepare(tile)
        return self._people_of[tile](name)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _LatestTile, (self._prepare,)
