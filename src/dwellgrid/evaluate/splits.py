"""Ways to hold zones out.

Neighbours are merged into groups first, so that a fold can be asked to split them again.
"""

import numpy as np

from dwellgrid.models.groups import held_out_groups, nearby_groups
from dwellgrid.recipe.schema import Split

# The customary split: 70% of the groups to learn from, and 30% to test on.
_HELD_OUT_SHARE = 0.3
# There are as many spatial blocks as there are folds in the other splits.
_BLOCKS = 5
# Each zone that is left out costs a fit. Past this many, a random part of them take their turn.
MOST_LEFT_OUT = 200


def split_zones(
    centre_km: np.ndarray, split: Split | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Merge neighbouring zones, and choose when each is held out.

    Parameters
    ----------
    centre_km : numpy.ndarray
        (zones, 2): the zones' middles.
    split : {"holdout", "folds", "blocks", "leave-one-out"} or None
        The recipe's `split`; by default, folds. A single group's zones are left out one at a time.
    seed : int
        The seed of the order in which groups take their turn.

    Returns
    -------
    group, fold : numpy.ndarray
        Each zone's group, and the fold in which it is held out: -1 if it never is.

    Examples
    --------
    >>> split_zones(np.array([[0.0, 0], [1, 0], [8, 0], [9, 0]]), "leave-one-out", seed=0)
    (array([0, 0, 1, 1]), array([0, 1, 2, 3]))
    """
    group, fold = held_out_groups(centre_km, seed)
    groups = group.max() + 1
    turn = np.random.default_rng(seed).permutation(groups)
    sizes = np.bincount(group)
    if split == "leave-one-out" or groups == 1:
        within_limit = sizes[turn].cumsum() <= MOST_LEFT_OUT
        chosen = np.isin(group, turn[within_limit])
        fold = np.where(chosen, chosen.cumsum() - 1, -1)
    elif split == "holdout":
        held_groups = max(round(_HELD_OUT_SHARE * groups), 1)
        fold = np.where(turn[group] < held_groups, 0, -1)
    elif split == "blocks":
        middles_km = np.column_stack([np.bincount(group, km) / sizes for km in centre_km.T])
        block = nearby_groups(middles_km, max(groups // _BLOCKS, 1))
        fold = block[group]
    return group, fold


def in_words(split: Split | None, fold: np.ndarray) -> str:
    """Say how zones were held out. Too few for the `split` are left out one at a time.

    Parameters
    ----------
    split : str or None
        The recipe's `split`.
    fold : numpy.ndarray
        Each zone's fold, or -1 if it was never held out.

    Returns
    -------
    str
        A phrase that follows "the zones,".

    Examples
    --------
    >>> in_words("blocks", np.array([0, 0, 1, 1]))
    'held out in 2 spatial blocks'
    """
    sizes = np.bincount(fold[fold >= 0])
    if sizes.max() == 1:
        return "left out one at a time"
    if split == "holdout":
        return f"from a hold-out of {np.mean(fold >= 0):.0%}"
    noun = "spatial block" if split == "blocks" else "fold"
    plural = "s" if len(sizes) > 1 else ""
    return f"held out in {len(sizes)} {noun}{plural}"
