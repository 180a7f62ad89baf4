"""Turn the people of homes into whole people, and keep each zone's count."""

import numpy as np

# A zone's people are a whole number if they are this near to one, as a share. The float32 cells of
# a map give its counts back no better.
_WHOLE_WITHIN = 1e-6
# Sums are rounded up from just past a half, so that no sum of round figures lies on the edge.
_ROUNDING_OFFSET = 0.499_937


def rounded_by_zone(
    people: np.ndarray, zone: np.ndarray, row: np.ndarray, col: np.ndarray
) -> np.ndarray:
    """Round each home up or down, so that every zone and the whole keep their counts.

    The homes are walked zone by zone and cell by cell, and each takes the whole people that the
    running sum gains at it. So a village of homes with 0.3 people each keeps its people. Rounding
    up the largest remainders instead would give them all to the town.

    Parameters
    ----------
    people : numpy.ndarray
        The people of each home.
    zone : numpy.ndarray of int
        Its zone.
    row, col : numpy.ndarray
        Its place in cells. The result follows this, and not the order of the file.

    Returns
    -------
    numpy.ndarray of int
        The people of each. A zone whose count is not whole is rounded up or down too.

    Examples
    --------
    >>> people = np.array([0.4, 0.4, 0.4, 0.4, 2.4])
    >>> rounded_by_zone(people, np.zeros(5, int), np.zeros(5), np.arange(5.0)).tolist()
    [0, 1, 0, 1, 2]
    """
    counts = np.bincount(zone, people)
    is_whole = (np.abs(counts - counts.round()) <= _WHOLE_WITHIN * counts) & (counts > 0)
    corrections = np.divide(counts.round(), counts, out=np.ones(len(counts)), where=is_whole)
    row_of_zone = zone * (np.ptp(row) + 2).round() + np.floor(row)
    walk = np.lexsort((row, col, row_of_zone))
    running = np.cumsum((people * corrections[zone])[walk])
    whole = np.empty(len(people), np.int64)
    whole[walk] = np.diff(np.floor(running + _ROUNDING_OFFSET), prepend=0)
    return whole
