"""XGBoost's gradient-boosted trees, fitted to zone means."""

import json
from typing import Any

import numpy as np
from xgboost import DMatrix, XGBRegressor

from dwellgrid.kernels.trees import Tree, Trees
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Cells, Sample
from dwellgrid.models.spec import MethodSpec
from dwellgrid.models.zone_means import Predictor, ZoneMeans


class BoostedTrees(ZoneMeans):
    """A model whose learner is `XGBRegressor`."""

    @staticmethod
    def _predictor(learner: Any, table: np.ndarray) -> Predictor:
        """Settings that make the learner anything but a sum of trees keep its own `predict`."""
        sums_trees = learner.booster in (None, "gbtree") and learner.objective == "reg:squarederror"
        # Categories, and a number that stands for a missing value, are not told by thresholds.
        asks_thresholds = not learner.feature_types and np.isnan(learner.missing)
        if not (sums_trees and asks_thresholds and learner.n_estimators):
            return learner.predict
        saved = json.loads(learner.get_booster().save_raw("json"))
        trees = saved["learner"]["gradient_booster"]["model"]["trees"]
        return Trees.of([_single_leaf(learner.intercept_[0]), *map(_saved_tree, trees)])

    def exact_shap(self, cells: Cells) -> np.ndarray:
        """Give XGBoost's own exact SHAP values.

        Parameters
        ----------
        cells : Cells
            The cells whose predictions are to be explained.

        Returns
        -------
        numpy.ndarray
            (columns, cells) effects on log density; zero for a column that is not learned from.
        """
        table = DMatrix(self.scaling(cells.values), nthread=1)
        contributions = self.learner.get_booster().predict(table, pred_contribs=True)
        effects = np.zeros(cells.values.shape)
        # The last contribution is the mean prediction, which belongs to no column.
        effects[self.scaling.columns] = contributions[:, :-1].T
        return effects


def _saved_tree(tree: dict[str, Any]) -> Tree:
    """Read a tree from XGBoost's JSON.

    XGBoost goes left below a threshold, not at it, and keeps a leaf's value where its threshold
    would be.
    """
    conditions = np.array(tree["split_conditions"], np.float32)
    column = np.array(tree["split_indices"])
    threshold = np.nextafter(conditions, np.float32(-np.inf))
    left = np.array(tree["left_children"])
    right = np.array(tree["right_children"])
    return Tree(column, threshold, left, right, conditions.astype(np.float64))


def _single_leaf(value: float) -> Tree:
    """A tree that gives every row one value."""
    no_child = np.array([-1])
    return Tree(np.array([0]), np.zeros(1), no_child, no_child, np.array([value], np.float64))


def fit_xgboost(spec: MethodSpec, sample: Sample, settings: Settings) -> BoostedTrees:
    """Fit boosted trees to the zones' log density and mean covariates.

    Parameters
    ----------
    spec : MethodSpec
        The method's name and defaults.
    sample : Sample
        The zones to learn from.
    settings : Settings
        The seed, and `params` for `XGBRegressor`.

    Returns
    -------
    BoostedTrees
        The fitted model.
    """
    learner = XGBRegressor(random_state=settings.seed, n_jobs=1)
    return BoostedTrees.of(learner, spec, sample, settings)
