"""The choice of a prior, and what happens with too little to learn from."""

import numpy as np
import pytest

from dwellgrid.errors import RecipeError
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Settings
from tests.models.samples import described, in_squares

ROWS, COLS = np.indices((12, 12)) + 1.0


def test_the_prior_is_the_layer_that_best_fits_the_counts_and_gives_people():
    sample, cells = in_squares(3 * ROWS, 3, {"east": COLS, "south": ROWS}, {"signed": ROWS - 1.5})
    model = fit("proportional", sample, Settings())
    assert described(model).prior == "south"
    np.testing.assert_allclose(model.weights(cells), 3 * ROWS.ravel(), rtol=1e-5)


def test_area_is_used_when_no_layer_does_better():
    sample, _ = in_squares(np.ones((12, 12)), 3, {"east": COLS})
    assert described(fit("proportional", sample, Settings())).method == "area"


def test_a_prior_that_is_nowhere_positive_is_refused():
    sample, _ = in_squares(ROWS, 3, {"south": ROWS, "none": 0 * ROWS})
    with pytest.raises(RecipeError, match="positive nowhere"):
        fit("auto", sample, Settings(prior="none"))


@pytest.mark.parametrize(
    ("people", "side", "layer", "reason"),
    [
        (ROWS, 2, ROWS, "fewer than 5"),
        (0 * ROWS, 3, ROWS, "fewer than 5"),
        (ROWS, 3, 0 * ROWS + 1, "no covariate"),
    ],
)
def test_with_too_little_to_learn_from_a_simple_model_says_so(people, side, layer, reason):
    sample, cells = in_squares(people, side, {"layer": layer})
    model = fit("auto", sample, Settings())
    assert reason in described(model).notes[0]
    assert (model.weights(cells) > 0).all()
