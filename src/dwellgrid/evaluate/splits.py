"""Ways to hold zones out. Neighbours are merged into groups first, so that a fold can be asked to split them again."""

import numpy as np

from dwellgrid.models.groups import held_out_groups, nearby_groups
from dwellgrid.recipe.schema import Split

HELD_OUT_SHARE = 0.3
BLOCKS = 5
MOST_LEFT_OUT = (
    200  # Each costs a fit. Past this many zones, a random part of them take their turn.
)


def split_zones(
    centre_km: np.ndarray, split: Split | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each zone its group of neighbours, and the fold in which it is held out: -1 if it never is."""
    group, fold = held_out_groups(centre_km, seed)
    groups = group.max() + 1
    turn = np.random.default_rng(seed).permutation(groups)
    if split == "leave-one-out" or groups == 1:
        chosen = np.isin(group, turn[np.bincount(group)[turn].cumsum() <= MOST_LEFT_OUT])
        return group, np.where(chosen, chosen.cumsum() - 1, -1)
    if split == "holdout":
        return group, np.where(turn[group] < max(round(HELD_OUT_SHARE * groups), 1), 0, -1)
    if split == "blocks":
        centres = np.column_stack(
            [np.bincount(group, km) / np.bincount(group) for km in centre_km.T]
        )
        return group, nearby_groups(centres, max(groups // BLOCKS, 1))[group]
    return group, fold


def in_words(split: Split | None, fold: np.ndarray) -> str:
    """How the zones were held out. Too few for the `split` are left out one at a time."""
    sizes = np.bincount(fold[fold >= 0])
    if sizes.max() == 1:
        return "left out one at a time"
    if split == "holdout":
        return f"from a hold-out of {np.mean(fold >= 0):.0%}"
    return f"held out in {len(sizes)} {'spatial block' if split == 'blocks' else 'fold'}{'s' * (len(sizes) > 1)}"
