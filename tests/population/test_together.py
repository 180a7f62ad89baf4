"""Groups share the work on a tile, and are still fields like any other."""

import pickle
import tracemalloc

import numpy as np

from dwellgrid.grid import Grid, Tile
from dwellgrid.population.together import group_fields, people_in_mix

GRID = Grid("EPSG:32633", 0, 0, 100, 100, height=2, width=4)
TILES = (Tile(0, 0, 2, 2), Tile(0, 2, 2, 2))


class Groups:
    def __init__(self):
        self.asked = []

    def __call__(self, tile):
        self.asked.append(tile)
        people = {"young": tile.col + 1, "old": tile.col}
        return lambda name: np.full(tile.shape, people[name])


def test_a_tile_is_prepared_once_for_all_groups_and_no_reader_can_change_it():
    groups = Groups()
    fields = group_fields(GRID, {"young": "a", "old": "b"}, groups)
    for tile in TILES:
        fields["young"].read(tile)[:] = -1
        assert (fields["young"].read(tile) == tile.col + 1).all()
        assert (fields["old"].read(tile) == tile.col).all()
    assert groups.asked == list(TILES)


def test_the_memory_that_is_held_does_not_follow_the_number_of_groups():
    grid = Grid("EPSG:32633", 0, 0, 100, 100, height=200, width=200)
    ages = {str(age): f"key{age}" for age in range(100)}

    def prepare(tile):
        return people_in_mix(np.full(tile.shape, 50.0), lambda age: np.full(tile.size, 0.01))

    tracemalloc.start()
    for field in group_fields(grid, ages, prepare).values():
        band = field.read()
        assert (band == 0.5).all()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * band.nbytes


def test_groups_can_be_sent_to_a_cluster():
    fields = group_fields(GRID, {"young": "a", "old": "b"}, Groups())
    fields["old"].read(TILES[0])
    sent = pickle.loads(pickle.dumps(fields))
    assert (sent["old"].read(TILES[1]) == 2).all()
