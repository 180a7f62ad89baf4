"""Evaluate XGBoost's shallow trees on millions of sites.

XGBoost walks each tree for one site after another. A shallow tree has so few questions that it is
several times quicker to put each of them to a whole block of sites, with no branch.

`kernels.trees` takes no unknown values, and rounds its sums differently. These are added as XGBoost
adds them, in float32 and in the trees' order.
"""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from dwellgrid.compiling import kernel

if TYPE_CHECKING:
    import xgboost

# A node's `split` is its threshold, or a leaf's value. Children are counted from their tree's root,
# and come after their parent. A leaf has a negative `left`.
SHALLOW_NODE = np.dtype(
    [("feature", "i4"), ("split", "f4"), ("left", "i4"), ("right", "i4"), ("if_unknown", "i4")]
)

# The sites taken at once: few enough to stay in the processor's cache while every tree reads them.
_BLOCK = 1024

# XGBoost starts from a chance that is no nearer than this to 0 or to 1, whatever mean it stores.
_LEAST_CHANCE = np.float32(1e-6)


@dataclass(frozen=True)
class ShallowTrees:
    """A fitted model of a chance, or of a size.

    Attributes
    ----------
    nodes : numpy.ndarray
        The records of all the trees' nodes.
    starts : numpy.ndarray
        Each tree's root, and then the number of nodes.
    base : numpy.float32
        What the leaves are added to.
    is_chance : bool
        Whether that sum is the logarithm of the odds, and not of the prediction itself.
    """

    nodes: np.ndarray
    starts: np.ndarray
    base: np.float32
    is_chance: bool

    @classmethod
    def of(cls, booster: "xgboost.Booster") -> Self:
        """Take the trees out of XGBoost.

        Parameters
        ----------
        booster : xgboost.Booster
            A model with the objective ``binary:logistic`` or ``count:poisson``.

        Returns
        -------
        ShallowTrees
            The same model.
        """
        learner = json.loads(booster.save_raw("json"))["learner"]
        trees = learner["gradient_booster"]["model"]["trees"]

        def joined(key: str) -> np.ndarray:
            return np.concatenate([tree[key] for tree in trees])

        starts = np.cumsum([0, *(len(tree["left_children"]) for tree in trees)])
        nodes = np.empty(starts[-1], SHALLOW_NODE)
        nodes["feature"] = joined("split_indices")
        nodes["split"] = joined("split_conditions")
        nodes["left"] = joined("left_children")
        nodes["right"] = joined("right_children")
        nodes["if_unknown"] = np.where(joined("default_left"), nodes["left"], nodes["right"])

        # Later versions of XGBoost write this as a list of one number.
        mean = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
        is_chance = learner["objective"]["name"] == "binary:logistic"
        if is_chance:
            chance = mean.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            base = -np.log(float(1 / chance - 1))
        else:
            base = np.log(float(mean))
        return cls(nodes, starts, np.float32(base), is_chance)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Give the chance or the size of some sites.

        Parameters
        ----------
        features : numpy.ndarray
            A row for each feature, and a column for each site. NaN is unknown.

        Returns
        -------
        numpy.ndarray of float32
            A prediction for each site.
        """
        features = np.ascontiguousarray(features, np.float32)
        sums = np.full(features.shape[1], self.base)
        _predict(features, self.nodes, self.starts, self.is_chance, np.empty(_BLOCK, "i4"), sums)
        return sums


@kernel
def _predict(
    features: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    is_chance: bool,
    reached: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each site's leaves to its sum, and turn that into its prediction.

    `reached` is room for the node at which each site of a block stands.
    """
    one = np.float32(1)
    for first in range(0, len(sums), _BLOCK):
        block = sums[first : first + _BLOCK]
        for number in range(len(starts) - 1):
            tree = nodes[starts[number] : starts[number + 1]]
            for site in range(len(block)):
                reached[site] = 0
            for node in range(len(tree)):
                here = np.int32(node)
                split = tree[node].split
                left = tree[node].left
                right = tree[node].right
                if_unknown = tree[node].if_unknown
                if left < 0:
                    continue
                values = features[tree[node].feature, first:]
                for site in range(len(block)):
                    child = left if values[site] < split else if_unknown
                    child = right if values[site] >= split else child
                    reached[site] = child if reached[site] == here else reached[site]
            for site in range(len(block)):
                block[site] += tree[np.uint32(reached[site])].split
        for site in range(len(block)):
            block[site] = one / (one + np.exp(-block[site])) if is_chance else np.exp(block[site])
