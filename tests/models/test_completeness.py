"""Zones in which a layer seems incomplete are named, and others are not."""

import numpy as np

from dwellgrid.models.completeness import incomplete_layers, incomplete_note
from tests.models.samples import in_squares

SIDE = 4
IDS = np.array([f"z{zone}" for zone in range(SIDE**2)])


def judged(people, amounts, prior=None):
    sample, _ = in_squares(people, SIDE, amounts)
    return incomplete_layers(sample, IDS, prior)


def town(seed):
    rng = np.random.default_rng(seed)
    people = np.kron(rng.lognormal(1, 0.8, (SIDE, SIDE)), np.ones((8, 8)))
    return people, people * rng.lognormal(0, 0.3, people.shape)


def test_the_zones_of_a_missing_tile_are_named_once_for_layers_that_share_it():
    people, floors = town(0)
    floors[:8, :16] *= 0.05
    (record,) = judged(people, {"floors": floors, "volume": 3 * floors})
    assert sorted(record.zones) == ["z0", "z1"]
    assert np.isclose(record.people, people[:8, :16].sum())
    assert "2 of the 16 zones of 2020" in incomplete_note(record, 2020, 16)


def test_a_complete_layer_is_not_named():
    people, floors = town(1)
    assert judged(people, {"floors": floors}, prior="floors") == []


def test_a_rare_layer_is_named_only_if_it_is_the_prior():
    people, floors = town(2)
    campus = np.zeros(people.shape)
    campus[0, 0] = 1
    layers = {"floors": floors, "campus": campus}
    assert judged(people, layers) == []
    (record,) = judged(people, layers, prior="campus")
    assert record.layer == "campus" and len(record.zones) == 15
