"""Exact overlaps of cells and pixels, against shapely's."""

import numpy as np
import pytest
import shapely

from dwellgrid.kernels.resampling import MAJORITY, MEAN, SUM, by_overlap

TOP, LEFT = 1000, -7


def corners(random, scale, angle, wobble, mirrored):
    """Cells that turn, shear and reach past every side of the window."""
    down, across = (np.indices((13, 10)) - 5) * scale
    down = down + wobble * scale * random.uniform(-0.2, 0.2, down.shape)
    across = across + wobble * scale * random.uniform(-0.2, 0.2, down.shape)
    rows = down * np.cos(angle) + across * np.sin(angle)
    cols = (across * np.cos(angle) - down * np.sin(angle)) * (-1 if mirrored else 1)
    return TOP + 4.25 + rows, LEFT + 5 + cols


def shares_by_shapely(shape, rows, cols):
    """(cells, pixels)."""
    places = np.stack([cols, rows], axis=-1)
    rings = np.stack([places[:-1, :-1], places[1:, :-1], places[1:, 1:], places[:-1, 1:]], axis=2)
    row, col = np.indices(shape).reshape(2, -1) + np.array([[TOP], [LEFT]])
    squares = shapely.box(col, row, col + 1, row + 1)
    return shapely.area(shapely.intersection(shapely.polygons(rings).reshape(-1, 1), squares))


@pytest.mark.parametrize("scale", [0.3, 1, 3.7])
@pytest.mark.parametrize(
    ("angle", "wobble", "mirrored"),
    [(0, 0, False), (1e-13, 0, False), (0.7, 1, False), (4, 1, True)],
)
def test_each_kind_agrees_with_shapely(scale, angle, wobble, mirrored):
    random = np.random.default_rng(0)
    pixels = random.integers(0, 3, (9, 11)).astype("float32") * 7
    pixels[random.random(pixels.shape) < 0.2] = np.nan
    rows, cols = corners(random, scale, angle, wobble, mirrored)
    shares = shares_by_shapely(pixels.shape, rows, cols) * ~np.isnan(pixels.ravel())
    is_known = shares.sum(axis=1) > 1e-9
    shares = shares[is_known]
    sums, means, classes = (
        by_overlap(pixels, TOP, LEFT, rows, cols, keep).ravel() for keep in (SUM, MEAN, MAJORITY)
    )
    for found in (sums, means, classes):
        np.testing.assert_array_equal(~np.isnan(found), is_known)

    totals = shares @ np.nan_to_num(pixels.ravel())
    np.testing.assert_allclose(sums[is_known], totals, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(means[is_known], totals / shares.sum(axis=1), rtol=1e-6, atol=1e-9)
    votes = shares @ (pixels.reshape(-1, 1) == [0, 7, 14])
    of_winner = votes[np.arange(len(votes)), classes[is_known].astype(int) // 7]
    np.testing.assert_allclose(of_winner, votes.max(axis=1), rtol=1e-7)


@pytest.mark.parametrize("keep", [SUM, MEAN, MAJORITY])
def test_a_cell_has_the_same_bits_in_any_company(keep):
    random = np.random.default_rng(1)
    pixels = random.integers(0, 50, (9, 11)).astype("float32") / 7
    rows, cols = corners(random, 0.9, 0.3, 1, False)
    together = by_overlap(pixels, TOP, LEFT, rows, cols, keep)
    for i, j in np.ndindex(together.shape):
        own = np.s_[i : i + 2, j : j + 2]
        alone = by_overlap(pixels, TOP, LEFT, rows[own].copy(), cols[own].copy(), keep)
        np.testing.assert_array_equal(alone[0, 0], together[i, j])


def test_rounding_does_not_decide_a_tie_of_classes():
    pixels = np.array([[1, 2]], "float32")
    rows = np.array([[0.0, 0.0], [1.0, 1.0]])
    cols = np.array([[0.7, 1.3 + 1e-12]] * 2)
    assert by_overlap(pixels, 0, 0, rows, cols, MAJORITY).item() == 1


def test_a_cell_with_more_classes_than_there_is_room_for_still_has_a_winner():
    pixels = np.arange(1600, dtype="float32").reshape(40, 40)
    pixels[-1] = 5
    rows, cols = 40.0 * np.indices((2, 2))
    assert by_overlap(pixels, 0, 0, rows, cols, MAJORITY).item() == 5
