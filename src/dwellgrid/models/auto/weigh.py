"""The candidates, and how the held-out zones weigh them.

Every candidate is a weighted sum of the same few log densities: the prior, the start, and runs of trees. A blend of
candidates is therefore one more such sum, and costs no more to apply than any of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

ROUNDS = np.array([0, 6, 12, 25, 50, 100, 200, 400])
_PRIOR_POWERS = (0.0, 0.2, 0.4, 0.6)

_EVIDENCE_A_TREE = (
    30  # Evidence is zones over their squared error: the ratio that sets a ridge penalty.
)
_EVIDENCE_FOR_PRIOR = 800
_ZONES_A_VOTE = 6  # A good split of zones is only weak proof of a good split of cells, so the likelihood is tempered.
_LEAST_ERROR = 1e-4


@dataclass(frozen=True)
class Candidates:
    """Row i of `powers` multiplies the log prior, the log start, and the trees between each two `ROUNDS`."""

    names: tuple[str, ...]
    powers: np.ndarray

    @classmethod
    def all(cls) -> "Candidates":
        rows = {"area": np.zeros(len(ROUNDS) + 1), "prior": np.eye(len(ROUNDS) + 1)[0]}
        for trees in ROUNDS:
            for prior in _PRIOR_POWERS:
                rows[f"{trees} trees, {prior:.0%} prior"] = np.append(
                    prior, (1 - prior) * (trees >= ROUNDS)
                )
        return cls(tuple(rows), np.array(list(rows.values())))


CANDIDATES = Candidates.all()


def candidate_shares(errors: np.ndarray, zones: float) -> np.ndarray:
    """Give each candidate a share, from its relative error on so many held-out zones."""
    errors = errors + _LEAST_ERROR
    score = _plausibility(zones / errors.min() ** 2) - zones / _ZONES_A_VOTE * np.log(errors)
    shares = np.exp(score - score.max())
    return shares / shares.sum()


def _plausibility(evidence: float) -> np.ndarray:
    """The log odds of each candidate before its own error is seen: few or noisy zones support few trees."""
    trees = min(evidence / _EVIDENCE_A_TREE, 2 * ROUNDS[-1])
    by_trees = -0.5 * (np.log((ROUNDS + ROUNDS[1]) / (trees + ROUNDS[1])) / 0.5) ** 2
    prior = 0.8 * _EVIDENCE_FOR_PRIOR / (_EVIDENCE_FOR_PRIOR + evidence)
    by_prior = -0.5 * ((np.array(_PRIOR_POWERS) - prior) / 0.12) ** 2
    learned = np.add.outer(by_trees, by_prior).ravel()
    return np.concatenate([[-6.0, -3.0], learned - learned.max()])


def account(shares: np.ndarray, errors: np.ndarray) -> dict[str, Any]:
    """For the summary: the blend, its main candidates, and the two simple ones whatever their share."""
    powers = shares @ CANDIDATES.powers
    shown = [k for k in np.argsort(-shares, kind="stable") if k < 2 or shares[k] >= 0.01]
    return {
        "prior_share": round(float(powers[0]), 3),
        "trees": round(powers[2:] @ np.diff(ROUNDS)),
        "candidates": [
            {
                "name": CANDIDATES.names[k],
                "share": round(float(shares[k]), 3),
                "error": round(float(errors[k]), 4),
            }
            for k in shown
        ],
    }
