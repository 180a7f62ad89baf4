"""Tell a zone's row from that of a wider place of the same name, such as its province."""

import numpy as np
import pandas as pd

from dwellgrid.zones.join import id_key, undecorated
from dwellgrid.zones.subtotals import find_subtotals


def without_wider_namesakes(
    ids: np.ndarray, counts: np.ndarray, zone_of_row: np.ndarray, zone_ids: np.ndarray
) -> np.ndarray:
    """Of two rows with one zone's name, give the zone to the smaller, if the other is a subtotal.

    Parameters
    ----------
    ids : numpy.ndarray
        Each row's id as the table writes it, or None.
    counts : numpy.ndarray
        Each row's people, or NaN.
    zone_of_row : numpy.ndarray of int
        The position of each row's zone, or -1.
    zone_ids : numpy.ndarray
        The id of each zone.

    Returns
    -------
    numpy.ndarray of int
        The zone of each row. It is as it was given, unless every wider row proves a subtotal.

    Examples
    --------
    >>> ids = np.array(["Lima", "Lima", "Canta", "Ica", "Pisco", "Nazca"], object)
    >>> counts = np.array([90.0, 80, 10, 12, 7, 5])
    >>> without_wider_namesakes(ids, counts, np.array([0, 0, 1, -1, 2, 3]), ids[[1, 2, 4, 5]])
    array([-1,  0,  1, -1,  2,  3])
    """
    named = _with_marked_names(ids, zone_of_row, zone_ids)
    rows_of_zone = np.bincount(named[named >= 0])
    # Where most zones have two rows, or some have more, those are of sexes, years or the like.
    twice = rows_of_zone == 2
    if rows_of_zone.max() != 2 or twice.sum() > len(zone_ids) / 2:
        return zone_of_row
    paired = np.flatnonzero((named >= 0) & twice[named])
    people = pd.Series(np.nan_to_num(counts[paired]), paired)
    wider = people.groupby(named[paired]).idxmax().to_numpy()
    named[wider] = -1
    is_proven = find_subtotals(ids, counts, named >= 0)[wider].all()
    return named if is_proven else zone_of_row


def _with_marked_names(
    ids: np.ndarray, zone_of_row: np.ndarray, zone_ids: np.ndarray
) -> np.ndarray:
    """The zone's own row may be the one with an indent or a mark, and so have lost to the other."""
    named = zone_of_row.copy()
    lost = np.flatnonzero((zone_of_row < 0) & pd.notna(ids))
    marked = [row for row in lost if undecorated(ids[row]) != ids[row]]
    if marked:
        zone_of_key = {id_key(text): zone for zone, text in enumerate(zone_ids)}
        named[marked] = [zone_of_key.get(id_key(undecorated(ids[row])), -1) for row in marked]
    return named
