"""Faster equals of the fitted learners' own `predict`, which would take minutes or hours on a country."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwellgrid.kernels.trees import Tree, Trees

Predictor = Callable[[np.ndarray], np.ndarray]

_PAIRS = 2**16  # Of cells and support vectors at a time: they stay in the processor's cache.


def predictor(method: str, learner: Any, table: np.ndarray) -> Predictor:
    """`table` is what the learner was fitted to. Settings that change a learner's form keep its own `predict`."""
    if method == "forest":
        return Trees.of(
            _forest_tree(each.tree_, len(learner.estimators_)) for each in learner.estimators_
        )
    if method == "svr":
        return _Radial.of(learner, table) if learner.kernel == "rbf" else learner.predict
    if (
        learner.booster not in (None, "gbtree")
        or learner.objective != "reg:squarederror"
        or not learner.n_estimators
    ):
        return learner.predict
    model = json.loads(learner.get_booster().save_raw("json"))["learner"]["gradient_booster"][
        "model"
    ]
    return Trees.of([_constant(learner.intercept_[0]), *map(_boosted_tree, model["trees"])])


def _forest_tree(tree: Any, trees: int) -> Tree:
    return Tree(
        tree.feature,
        tree.threshold,
        tree.children_left,
        tree.children_right,
        tree.value[:, 0, 0] / trees,
    )


def _boosted_tree(tree: dict[str, Any]) -> Tree:
    """XGBoost goes left below the threshold, not at it, and keeps a leaf's value where its threshold would be."""
    conditions = np.array(tree["split_conditions"], np.float32)
    column, left, right = (
        np.array(tree[key]) for key in ("split_indices", "left_children", "right_children")
    )
    return Tree(
        column,
        np.nextafter(conditions, np.float32(-np.inf)),
        left,
        right,
        conditions.astype(np.float64),
    )


def _constant(value: float) -> Tree:
    return Tree(
        np.array([0]), np.zeros(1), np.array([-1]), np.array([-1]), np.array([value], np.float64)
    )


@dataclass(frozen=True)
class _Radial:
    """A sum of Gaussian bumps. One product of `[x, |x|^2, 1]` with `exponents` gives every `-gamma |x - v|^2`."""

    exponents: np.ndarray
    heights: np.ndarray
    intercept: float

    @classmethod
    def of(cls, learner: Any, table: np.ndarray) -> "_Radial":
        named = {
            "auto": 1 / table.shape[1],
            "scale": 1 / (table.shape[1] * table.var(dtype=np.float64) or 1),
        }
        gamma, vectors = named.get(learner.gamma, learner.gamma), learner.support_vectors_
        exponents = gamma * np.vstack(
            [2 * vectors.T, -np.ones(len(vectors)), -(vectors**2).sum(axis=1)]
        )
        return cls(exponents, learner.dual_coef_[0], float(learner.intercept_[0]))

    def __call__(self, table: np.ndarray) -> np.ndarray:
        table = table.astype(np.float64)
        rows = np.column_stack([table, (table**2).sum(axis=1), np.ones(len(table))])
        parts = np.array_split(rows, len(rows) * len(self.heights) // _PAIRS + 1)
        return (
            np.concatenate([np.exp(part @ self.exponents) @ self.heights for part in parts])
            + self.intercept
        )
