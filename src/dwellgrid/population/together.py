"""The maps of several groups, which share the work on a tile.

Only that work is held, and each group's cells are made when they are asked for. So memory does not
follow the number of groups.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dwellgrid.crews import LatestTile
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
    people_of = partial(_people_of, LatestTile(prepare))
    return {
        name: Field(key, grid, "amount", partial(people_of, name)) for name, key in keys.items()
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


def _people_of(prepared: Callable[[Tile], ByGroup], name: str, tile: Tile) -> np.ndarray:
    return prepared(tile)(name)
