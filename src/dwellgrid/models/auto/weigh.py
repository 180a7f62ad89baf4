"""The candidates, and how the held-out zones weigh them.

A candidate is the start with its first so many trees. A blend of candidates is a weighted mean of
their logs, so it is the start with each tree scaled down, and costs no more to apply than one.
"""

import numpy as np

from dwellgrid.summary.models import CandidateRecord

# The numbers of trees that candidates have. They double, so that a few span a wide range.
ROUNDS = np.array([0, 6, 12, 25, 50, 100, 200, 400])

# Evidence is zones over their squared error: the ratio that sets a ridge penalty. Each tree that is
# expected needs this much of it, which is empirical.
_EVIDENCE_A_TREE = 45
# A few zones can give a small error by luck, so this over their number is added to it. It is
# empirical.
_LUCK = 0.3
# The expected trees are capped, or a large census would rule out all but the largest candidate
# before any error is seen. Twice the most that are fitted is empirical.
_MOST_EXPECTED_TREES = 2 * ROUNDS[-1]
# The standard deviation of the log of the trees about those expected. It is empirical.
_LOG_TREES_SPREAD = 1.2
# A good split of zones is only weak proof of a good split of cells, so the likelihood is tempered:
# so many zones count as one. The number is empirical.
_ZONES_A_VOTE = 6
# It is added to every error, so that a perfect split has a finite log and finite evidence.
_LEAST_ERROR = 1e-4

# The summary leaves out the candidates that hardly count, and figures that say nothing.
_LEAST_SHARE_SHOWN = 0.01
SHARE_DECIMALS = 3
_ERROR_DECIMALS = 4


def candidate_shares(errors: np.ndarray, zones: float) -> np.ndarray:
    """Give each candidate a share of the blend.

    Parameters
    ----------
    errors : numpy.ndarray
        Each candidate's relative error in splitting held-out groups.
    zones : float
        The effective number of zones on which those were measured.

    Returns
    -------
    numpy.ndarray
        Shares that sum to 1.
    """
    errors = errors + _LEAST_ERROR
    evidence = zones / (errors.min() + _LUCK / zones) ** 2
    votes = zones / _ZONES_A_VOTE
    log_odds = _plausibility(evidence) - votes * np.log(errors)
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()


def _plausibility(evidence: float) -> np.ndarray:
    """Each candidate's log odds before its error is seen: few or noisy zones support few trees."""
    expected_trees = min(evidence / _EVIDENCE_A_TREE, _MOST_EXPECTED_TREES)
    # The first run of trees is added to both, so that having none has a log.
    log_ratio = np.log((ROUNDS + ROUNDS[1]) / (expected_trees + ROUNDS[1]))
    return -0.5 * (log_ratio / _LOG_TREES_SPREAD) ** 2


def tree_shares(shares: np.ndarray) -> np.ndarray:
    """Give each tree the shares of all the candidates that have it.

    Parameters
    ----------
    shares : numpy.ndarray
        Each candidate's share of the blend.

    Returns
    -------
    numpy.ndarray
        The factor of each tree in the blend. Their sum is its effective number of trees.
    """
    has_tree = np.arange(ROUNDS[-1]) < ROUNDS[:, None]
    return shares @ has_tree


def main_candidates(shares: np.ndarray, errors: np.ndarray) -> list[CandidateRecord]:
    """List a blend's main candidates, and the start alone whatever its share.

    Parameters
    ----------
    shares : numpy.ndarray
        Each candidate's share of the blend.
    errors : numpy.ndarray
        Each one's relative error on held-out zones.

    Returns
    -------
    list of CandidateRecord
        The largest share first.
    """
    records = []
    for index in np.argsort(-shares, kind="stable"):
        if index == 0 or shares[index] >= _LEAST_SHARE_SHOWN:
            share = round(float(shares[index]), SHARE_DECIMALS)
            error = round(float(errors[index]), _ERROR_DECIMALS)
            name = f"{ROUNDS[index]} trees"
            records.append(CandidateRecord(name=name, share=share, error=error))
    return records
