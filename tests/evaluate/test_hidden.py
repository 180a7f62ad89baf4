"""A map whose layers do not show where people live says that it is unsure."""

import geopandas as gpd
import numpy as np
import pytest

import dwellgrid
from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.small_areas import ErrorParts
from dwellgrid.models.simple import Proportional
from tests import made
from tests.models.samples import in_squares

# Nine like zones of 16 km2 each hold 3,600 people.
SIDE = 120
ZONES_A_SIDE = 3
ZONE_CELLS = SIDE // ZONES_A_SIDE


def villages(per_cell=(9.0,) * 4 + (0.0,) * 12):
    """Give each cell's people. Every zone has the same squares of 1 km, in an order of its own."""
    rng = np.random.default_rng(0)
    of_zones = [rng.permutation(per_cell).reshape(4, 4) for _ in range(9)]
    by_square = np.block([of_zones[:3], of_zones[3:6], of_zones[6:]])
    return np.kron(by_square, np.ones((10, 10)))


def parts_of(people, layer, followed):
    """Give the evidence on a model that follows one thing, beside a layer, for 300 people."""
    sample, _ = in_squares(people, ZONES_A_SIDE, {"layer": layer, "followed": followed})
    zones = np.arange(len(sample))
    held = HeldOut(zones, sample.count, zones // 3, sample.sums[:, 1], how="")
    model = Proportional(1, "followed", amount=True, rate=1.0)
    return ErrorParts.of(model, sample, held, zones, np.array([300]))


def test_terrain_and_a_few_like_zones_do_not_reassure(tmp_path):
    people = villages(2.25 * np.array([6, 3, 2, 1.5, 1, 0.8, 0.5, 0.4, 0.3, 0.2] + [0.05] * 6))
    heights = made.raster(tmp_path / "heights.tif", 100 + np.indices(people.shape, "f4")[0])
    zones = made.squares(ZONES_A_SIDE, ZONE_CELLS)
    recipe = {
        "grid": {"like": heights},
        "census": [made.counts(tmp_path / "z.parquet", zones, made.square_sums(people, 40))],
        "layers": {"heights": {"raster": heights, "kind": "level"}},
        "model": {"method": "area", "intervals": True},
    }
    result = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False)
    squares = gpd.GeoDataFrame(geometry=made.squares(12, 10), crs=made.CRS)
    table = dwellgrid.totals(result.path("population_2020.tif"), squares).table[:144]
    counts = made.square_sums(people, 10)
    assert ((table.low <= counts) & (counts <= table.high)).mean() >= 0.8
    # The map puts 225 people in each square.
    truth = np.abs(table.people - counts).sum() / counts.sum()
    _, of_300, *_ = result.summary["errors"][0]["by_size"]
    assert truth / 1.5 < of_300["relative_mae"] < 1.5 * truth


def test_nothing_is_hidden_where_a_layer_shows_the_villages():
    people = villages()
    assert parts_of(people, people, np.ones(people.shape)).hidden == 0


def test_nothing_is_hidden_where_an_even_layer_is_borne_out():
    farms = np.kron(np.arange(1.0, 10).reshape(3, 3), np.ones((ZONE_CELLS, ZONE_CELLS)))
    assert parts_of(farms, farms, farms).hidden == pytest.approx(0, abs=1e-4)


def test_little_is_hidden_in_a_city():
    flat = np.ones((SIDE, SIDE))
    rural = parts_of(flat, flat, flat).hidden
    # With 100 people in each km2, an area of 300 is 3/16 of a zone.
    assert rural == pytest.approx(1.3 * (1 - (3 / 16) ** 0.5) / (1 + 100 / 3000), rel=0.01)
    assert parts_of(200 * flat, flat, flat).hidden < rural / 4


def test_contrast_is_missed_only_as_far_as_the_counts_bear_it_out():
    by_zone = np.kron([[0.5, 1.0, 1.5]] * 3, np.ones((ZONE_CELLS, ZONE_CELLS)))
    lights = villages() * by_zone
    # This model is as wrong between zones in either case, so the lights are a rival in both.
    followed = by_zone[:, ::-1].copy()
    lit = parts_of(2.25 * by_zone, lights, followed)
    dark = parts_of(np.full(lights.shape, 2.25), lights, followed)
    assert lit.missed == pytest.approx(lit.contrast, abs=0.01)
    # Nine equal zones are believed as 9 to 10.
    assert dark.missed == pytest.approx(10 / 19 * dark.contrast, abs=0.01)


def test_one_badly_split_merged_zone_sets_no_floor():
    flat = np.ones((SIDE, SIDE))

    def least(by_zone):
        followed = np.kron(by_zone, np.ones((ZONE_CELLS, ZONE_CELLS)))
        return parts_of(flat, flat, followed).least

    assert least([[4.0, 1, 1], [1, 1, 1], [1, 1, 1]]) == pytest.approx(0, abs=1e-6)
    # Each merged zone is split 4:1:1 instead of 2:2:2, so its error is 4 of its 6.
    assert least([[4.0, 1, 1]] * 3) == pytest.approx(9 / 19 * 4 / 6)
