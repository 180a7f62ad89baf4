"""Groups share the work on a tile, and are still fields like any other."""

import pickle

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.population.together import group_fields

GRID = Grid("EPSG:32633", 0, 0, 100, 100, height=2, width=4)
TILES = (Tile(0, 0, 2, 2), Tile(0, 2, 2, 2))


class Groups:
    def __init__(self):
        self.asked = []

    def __call__(self, tile):
        self.asked.append(tile)
        old = np.full(tile.shape, tile.col, np.float32)
        return {"young": old + 1, "old": old}


def test_a_tile_is_computed_once_for_all_groups_and_no_reader_can_change_it():
    groups = Groups()
    fields = group_fields(GRID, {"young": "a", "old": "b"}, groups)
    for tile in TILES:
        fields["young"].read(tile)[:] = -1
        assert (fields["young"].read(tile) == tile.col + 1).all()
        assert (fields["old"].read(tile) == tile.col).all()
    assert groups.asked == list(TILES)


def test_groups_can_be_sent_to_a_cluster():
    fields = group_fields(GRID, {"young": "a", "old": "b"}, Groups())
    fields["old"].read(TILES[0])
    sent = pickle.loads(pickle.dumps(fields))
    assert (sent["old"].read(TILES[1]) == 2).all()
