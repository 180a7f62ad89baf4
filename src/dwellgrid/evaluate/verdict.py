"""Whether a map beats spreading by area, as far as the zones that tested it can show."""

import numpy as np

from dwellgrid.summary.errors import Verdict

# Luck alone gives each of the two verdicts this often, at most: the customary level of a test.
_CHANCE = 0.05
# With fewer comparisons than this, even a clean sweep comes by luck more often than that.
_FEWEST_COMPARISONS = 5
# Maps that differ by under this share of the people are one map but for rounding, and sampling.
_SAME_MAP = 0.005


def against_area(
    counted: np.ndarray, mapped: np.ndarray, by_area: np.ndarray, group: np.ndarray | None = None
) -> Verdict:
    """Compare two maps' absolute errors by a paired t-test.

    Parameters
    ----------
    counted : numpy.ndarray
        Each zone's true people.
    mapped, by_area : numpy.ndarray
        Those that the map gives it, and those that spreading by area does.
    group : numpy.ndarray, optional
        The merged zone that each was split from. Its zones share one error, and so count as one
        comparison. By default each zone is one.

    Returns
    -------
    {"better", "worse", "same", "too few to tell"}
        What the zones show of the map.

    Examples
    --------
    >>> counted = np.full(8, 100.0)
    >>> mapped = counted + [9, -20, 14, -11, 30, -8, 16, -25]
    >>> by_area = counted + [1, -3, 2, 0, 4, -2, 1, -3]
    >>> against_area(counted, mapped, by_area), against_area(counted[:3], mapped[:3], by_area[:3])
    ('worse', 'too few to tell')
    """
    from scipy.special import stdtrit

    if np.abs(mapped - by_area).sum() <= _SAME_MAP * counted.sum():
        return "same"
    excess = np.abs(mapped - counted) - np.abs(by_area - counted)
    if group is not None:
        excess = np.bincount(group, excess)
    # Where the maps are equally right, as in merged zones with nobody, there is no comparison.
    excess = excess[excess != 0]
    if len(excess) < _FEWEST_COMPARISONS:
        return "too few to tell"
    standard_error = excess.std(ddof=1) / np.sqrt(len(excess))
    margin = stdtrit(len(excess) - 1, 1 - _CHANCE) * standard_error
    if abs(excess.mean()) <= margin:
        return "too few to tell"
    return "worse" if excess.mean() > 0 else "better"
