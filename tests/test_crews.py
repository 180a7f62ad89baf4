"""Threads are kept from one pass to the next, and what they held is not."""

import threading
import weakref

import numpy as np
import pytest

from dwellgrid.crews import LatestTile
from dwellgrid.grid import Tile
from dwellgrid.tiles import Engine

TILES = [Tile(row, 0, 1, 1) for row in range(3)]


def threads_of(engine):
    return set(engine.map(lambda _: threading.current_thread(), TILES))


def test_passes_share_threads_that_end_with_the_engine():
    with Engine.start(workers=1) as engine:
        (thread,) = threads_of(engine)
        assert threads_of(engine.local) == {thread}
    assert not thread.is_alive()


def test_a_pass_within_a_pass_does_not_wait_for_its_own_thread():
    with Engine.start(workers=1) as engine:
        sums = engine.map(lambda count: sum(engine.map(abs, range(count))), [3, 4])
        assert list(sums) == [3, 6]


def test_a_failed_pass_leaves_no_work_running():
    def fail(_):
        raise ValueError(threading.current_thread())

    with Engine.start(workers=2) as engine:
        with pytest.raises(ValueError, match="Thread") as failure:
            list(engine.map(fail, TILES))
        assert not failure.value.args[0].is_alive()
        assert list(engine.map(abs, [-1])) == [1]


def test_a_tile_is_computed_once_and_dropped_at_the_end_of_the_pass():
    made = []

    def compute(tile):
        values = np.zeros(tile.shape)
        made.append(weakref.ref(values))
        return values

    latest = LatestTile(compute)
    with Engine.start(workers=1) as engine:
        assert all(engine.map(lambda tile: latest(tile) is latest(tile), TILES))
        assert [reference() for reference in made] == [None] * len(TILES)
