"""The sample: exact sums, cells that stand for their zones, and bounded size."""

import numpy as np
import pytest

from dwellgrid.models import gather
from tests import made
from tests.models.samples import covariates_of, gathered

SIDE, CELLS = 4, 30


@pytest.fixture
def land(monkeypatch):
    monkeypatch.setattr(gather, "SAMPLED_CELLS", 1600)
    rng, shape = np.random.default_rng(0), (SIDE * CELLS,) * 2
    built = (rng.lognormal(3, 1, shape) * (rng.random(shape) < 0.02)).astype("float32")
    warmth = np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape)).astype("float32")
    return built, warmth, rng.random(shape) < 0.8


def sampled(land, shapes=None, **options):
    built, warmth, mask = land
    shapes = shapes or made.squares(SIDE, CELLS)
    return gathered(
        covariates_of({"built": built}, {"warmth": warmth}, mask),
        shapes,
        np.ones(len(shapes)),
        **options,
    )


def test_sums_and_means_are_exact_over_the_known_cells_of_the_mask(land):
    built, warmth, mask = land
    sample = sampled(land, tile_size=50)
    np.testing.assert_allclose(sample.sums[:, 0], made.square_sums(built * mask, CELLS), rtol=1e-5)
    means = made.square_sums(warmth * mask, CELLS) / made.square_sums(
        mask & ~np.isnan(warmth), CELLS
    )
    np.testing.assert_allclose(sample.means[:, 1], means, atol=1e-5)
    np.testing.assert_allclose(sample.area_km2, made.square_sums(mask, CELLS) / 100, rtol=2e-3)
    assert (sample.lowest[1], sample.highest[0]) == (np.nanmin(warmth[mask]), built[mask].max())


@pytest.mark.parametrize("tile_size", [7, 33])
def test_the_sample_is_the_same_for_any_tile_size(land, tile_size):
    shapes = made.voronoi(np.random.default_rng(1), 9, made.box(1.3, 2.7, 110.1, 115.3))
    whole, tiled = sampled(land, shapes), sampled(land, shapes, tile_size=tile_size)
    for name in ("zone", "weight", "sums", "centre_km", "lowest"):
        np.testing.assert_array_equal(getattr(tiled, name), getattr(whole, name))
    np.testing.assert_array_equal(tiled.cells.values, whole.cells.values)


def test_sampled_cells_estimate_sums_without_bias_and_catch_rare_peaks(land):
    samples = [sampled(land, seed=seed) for seed in range(20)]
    areas = np.array(
        [each.totals(each.cells.area_km2).sum() / each.area_km2.sum() for each in samples]
    )
    assert areas.std() > 0 and areas.mean() == pytest.approx(1, abs=0.02)
    for sample in samples:
        assert sample.totals(sample.cells.values[0]).sum() == pytest.approx(
            sample.sums[:, 0].sum(), rel=0.03
        )


def test_signed_and_many_layers_do_not_swell_the_sample(land):
    rng = np.random.default_rng(0)
    levels = {f"level{k}": rng.normal(size=land[0].shape) for k in range(30)}
    sample = gathered(covariates_of({}, levels), made.squares(SIDE, CELLS), np.ones(SIDE**2))
    assert 1400 < len(sample.cells) < 1800


def test_merging_zones_equals_gathering_their_unions(land, monkeypatch):
    monkeypatch.setattr(gather, "SAMPLED_CELLS", 10**6)
    merged = sampled(land).merged(np.array([1] * 4 + [-1] * 4 + [0] * 8))
    direct = sampled(land, [made.box(60, 0, 60, 120), made.box(0, 0, 30, 120)])
    assert merged.count.tolist() == [8, 4]
    np.testing.assert_allclose(merged.means, direct.means, atol=1e-5)
    np.testing.assert_allclose(merged.centre_km, direct.centre_km, atol=1e-4)
    np.testing.assert_allclose(merged.totals(merged.cells.values[0]), direct.sums[:, 0], rtol=1e-5)
