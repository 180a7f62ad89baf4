"""A random forest of zone means."""

from typing import Any

import numpy as np

from dwellgrid.kernels.trees import Tree, Trees
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Sample
from dwellgrid.models.spec import MethodSpec
from dwellgrid.models.zone_means import Predictor, ZoneMeans


class Forest(ZoneMeans):
    """A model whose learner is scikit-learn's `RandomForestRegressor`."""

    @staticmethod
    def _predictor(learner: Any, table: np.ndarray) -> Predictor:
        estimators = learner.estimators_
        return Trees.of(_averaged_tree(each.tree_, len(estimators)) for each in estimators)


def _averaged_tree(tree: Any, trees: int) -> Tree:
    """One of so many trees, with its leaves divided so that the trees' sum is their mean."""
    values = tree.value[:, 0, 0] / trees
    return Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)


def fit_forest(spec: MethodSpec, sample: Sample, settings: Settings) -> Forest:
    """Fit a random forest to the zones' log density and mean covariates.

    Parameters
    ----------
    spec : MethodSpec
        The method's name and defaults.
    sample : Sample
        The zones to learn from.
    settings : Settings
        The seed, and `params` for `RandomForestRegressor`.

    Returns
    -------
    Forest
        The fitted model.
    """
    from sklearn.ensemble import RandomForestRegressor

    return Forest.of(RandomForestRegressor(random_state=settings.seed), spec, sample, settings)
