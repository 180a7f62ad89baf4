"""The candidates, and how the held-out zones weigh them.

Every candidate is a weighted sum of the same few log densities: the prior, the start, and runs of
trees. A blend of candidates is therefore one more such sum, and costs no more to apply than any of
them. The weights of such a sum are called its powers, as it is the log of a product.
"""

from dataclasses import dataclass

import numpy as np

from dwellgrid.summary.models import CandidateRecord

# The numbers of trees that candidates have. They double, so that a few span a wide range.
ROUNDS = np.array([0, 6, 12, 25, 50, 100, 200, 400])
# Each is also tried pulled so far of the way back to the prior. The steps are empirical.
_PRIOR_POWERS = (0.0, 0.2, 0.4, 0.6)
# Area and the prior, which come before the learned candidates.
_SIMPLE_CANDIDATES = 2

# Evidence is zones over their squared error: the ratio that sets a ridge penalty. Each tree that is
# expected needs this much of it, which is empirical.
_EVIDENCE_A_TREE = 30
# The expected trees are capped, or a large census would rule out all but the largest candidate
# before any error is seen. Twice the most that are fitted is empirical.
_MOST_EXPECTED_TREES = 2 * ROUNDS[-1]
# The standard deviation of the log of the trees about those expected. It is empirical.
_LOG_TREES_SPREAD = 0.5
# The prior's expected power with no evidence, the evidence that halves that, and the standard
# deviation of the power about it. All three are empirical.
_PRIOR_POWER_WITHOUT_EVIDENCE = 0.8
_EVIDENCE_FOR_PRIOR = 800
_PRIOR_POWER_SPREAD = 0.12
# Against the likeliest learned candidate, so that these two win only on clear evidence.
_AREA_LOG_ODDS = -6.0
_PRIOR_LOG_ODDS = -3.0
# A good split of zones is only weak proof of a good split of cells, so the likelihood is tempered:
# so many zones count as one. The number is empirical.
_ZONES_A_VOTE = 6
# It is added to every error, so that a perfect split has a finite log and finite evidence.
_LEAST_ERROR = 1e-4

# The summary leaves out the learned candidates that hardly count, and figures that say nothing.
_LEAST_SHARE_SHOWN = 0.01
SHARE_DECIMALS = 3
_ERROR_DECIMALS = 4


@dataclass(frozen=True)
class Candidates:
    """The models among which the held-out zones choose.

    Attributes
    ----------
    names : tuple of str
        What each is, in words.
    powers : numpy.ndarray
        A row for each. It multiplies the log prior, the log start, and the trees between each two
        `ROUNDS`.
    """

    names: tuple[str, ...]
    powers: np.ndarray

    @classmethod
    def all(cls) -> "Candidates":
        """Area, the prior, and the start with each number of trees and each pull to the prior."""
        parts = len(ROUNDS) + 1
        rows = {"area": np.zeros(parts), "prior": np.eye(parts)[0]}
        for trees in ROUNDS:
            for prior_power in _PRIOR_POWERS:
                learned_powers = np.where(trees >= ROUNDS, 1 - prior_power, 0)
                name = f"{trees} trees, {prior_power:.0%} prior"
                rows[name] = np.append(prior_power, learned_powers)
        return cls(tuple(rows), np.array(list(rows.values())))


CANDIDATES = Candidates.all()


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
    evidence = zones / errors.min() ** 2
    votes = zones / _ZONES_A_VOTE
    log_odds = _plausibility(evidence) - votes * np.log(errors)
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()


def _plausibility(evidence: float) -> np.ndarray:
    """Each candidate's log odds before its error is seen: few or noisy zones support few trees."""
    expected_trees = min(evidence / _EVIDENCE_A_TREE, _MOST_EXPECTED_TREES)
    # The first run of trees is added to both, so that having none has a log.
    log_ratio = np.log((ROUNDS + ROUNDS[1]) / (expected_trees + ROUNDS[1]))
    by_trees = -0.5 * (log_ratio / _LOG_TREES_SPREAD) ** 2
    expected_power = (
        _PRIOR_POWER_WITHOUT_EVIDENCE * _EVIDENCE_FOR_PRIOR / (_EVIDENCE_FOR_PRIOR + evidence)
    )
    by_prior = -0.5 * ((np.array(_PRIOR_POWERS) - expected_power) / _PRIOR_POWER_SPREAD) ** 2
    learned = np.add.outer(by_trees, by_prior).ravel()
    return np.concatenate([[_AREA_LOG_ODDS, _PRIOR_LOG_ODDS], learned - learned.max()])


def main_candidates(shares: np.ndarray, errors: np.ndarray) -> list[CandidateRecord]:
    """List a blend's main candidates, and the two simple ones whatever their share.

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
        if index < _SIMPLE_CANDIDATES or shares[index] >= _LEAST_SHARE_SHOWN:
            share = round(float(shares[index]), SHARE_DECIMALS)
            error = round(float(errors[index]), _ERROR_DECIMALS)
            records.append(CandidateRecord(name=CANDIDATES.names[index], share=share, error=error))
    return records
