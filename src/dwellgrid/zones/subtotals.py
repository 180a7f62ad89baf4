"""Tell a table's subtotals from rows that have lost their zone."""

import bisect
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_BLANK_CODES = ("NA", "N/A", "-")
_NO_CODE = "\0"  # This ends a code that a row has only inherited from the row above it.
_LAST_CHARACTER = "\U0010ffff"  # A stem with this after it sorts after every code under it.
# A sum may be off by this share, which forgives a few people lost to rounding in a million.
_SUM_TOLERANCE = 1e-5
# If all counts are rounded, as to thousands, a sum may be off by this share instead, but by no more
# than the rounding of its parts explains.
_ROUNDED_TOLERANCE = 1e-3
# Offices that perturb small counts for privacy leave sums off by up to about this share.
_PERTURBED_TOLERANCE = 0.01


def find_subtotals(ids: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Find the rows without a zone that only add up others. Nobody is lost by leaving them out.

    Such a row equals the sum of all the rows, of the rows under its code (13 or 13000 over 13101
    and 13102), or of the rows that it heads or closes, among which may be lower subtotals. Rows
    that together hold everybody again, as a list of the regions does, are such rows too.

    Parameters
    ----------
    ids : numpy.ndarray
        Each row's code, or None, in the table's order.
    counts : numpy.ndarray
        Each row's people, or NaN.
    matched : numpy.ndarray of bool
        The rows that have a zone.

    Returns
    -------
    numpy.ndarray of bool
        The rows that are totals or subtotals.

    Examples
    --------
    >>> ids = np.array(["13", "13101", "13102", "14101"], object)
    >>> matched = np.array([False, True, True, False])
    >>> find_subtotals(ids, np.array([30.0, 10, 20, 7]), matched).tolist()
    [True, False, False, False]
    """
    counts = np.nan_to_num(counts, posinf=0, neginf=0)
    unzoned = np.flatnonzero(~matched & (counts > 0))
    subtotal = np.zeros(len(ids), bool)
    if not len(unzoned):
        return subtotal
    codes = _inherited_codes(ids)
    rounding = _Rounding.of(counts, matched)
    counted = np.flatnonzero(matched | (counts > 0))
    for order in (counted, counted[::-1]):
        subtotal[order] |= _close_outline(counts[order], matched[order], rounding)
    if subtotal[unzoned].all():
        return subtotal
    subtotal[unzoned] |= _sums_unzoned_rows(codes[unzoned], counts[unzoned])

    # The leaves are the rows that add up no others. Those that have lost their zone still count
    # towards the subtotals above them.
    parents = heads_zones(ids, counts, matched)
    zoned_total = counts[matched].sum()
    leaves = ~subtotal & ~parents & (matched | (counts < zoned_total))
    leaves_total = counts[leaves].sum()
    zoned_sums = _CodeSums(codes[matched], counts[matched])
    leaf_sums = _CodeSums(codes[leaves], counts[leaves])
    for row in unzoned:
        other_leaves_total = leaves_total - counts[row] if leaves[row] else leaves_total
        totals = [zoned_total, other_leaves_total]
        if parents[row]:
            totals += zoned_sums.under(codes[row])
            totals += leaf_sums.under(codes[row])
        subtotal[row] |= any(rounding.equal(counts[row], total) for total in totals)

    # Each level of a list of regions, provinces and so on holds everybody once.
    for level in (unzoned[~subtotal[unzoned]], unzoned):
        people = counts[level].sum()
        times = round(people / zoned_total) if zoned_total > 0 else 0
        if 0 < times < len(level) < matched.sum() and rounding.equal(people, times * zoned_total):
            subtotal[level] = True
    return subtotal


def heads_zones(ids: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Find the rows without a zone that have matched rows under their code.

    Parameters
    ----------
    ids : numpy.ndarray
        Each row's code, or None, in the table's order.
    counts : numpy.ndarray
        Each row's people, or NaN.
    matched : numpy.ndarray of bool
        The rows that have a zone.

    Returns
    -------
    numpy.ndarray of bool
        Those rows, whether or not the rows under them add up to them.
    """
    codes = _inherited_codes(ids)
    zoned_sums = _CodeSums(codes[matched], np.nan_to_num(counts[matched]))
    heads = np.zeros(len(ids), bool)
    for row in np.flatnonzero(~matched):
        heads[row] = _is_own(codes[row]) and any(zoned_sums.under(codes[row]))
    return heads


def is_about(figures: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    """Compare sums of counts that an office has rounded, or perturbed for privacy.

    Parameters
    ----------
    figures, others : numpy.ndarray
        Counts that broadcast together.

    Returns
    -------
    numpy.ndarray of bool
        Where they are within one percent.
    """
    return np.isclose(figures, others, rtol=_PERTURBED_TOLERANCE, atol=0)


@dataclass(frozen=True)
class _Rounding:
    """How far a table's sums may be from their parts, in people, for its rounding alone."""

    most_people: float

    @classmethod
    def of(cls, counts: np.ndarray, matched: np.ndarray) -> "_Rounding":
        """Find the step that all counts are rounded to. Their errors add up as a random walk's."""
        is_whole = (counts % 1 == 0).all() and np.abs(counts).max() < 2**53
        step = int(np.gcd.reduce(counts.astype(np.int64))) if is_whole else 1
        return cls(step * math.sqrt(matched.sum()) if step > 1 else 0)

    def slack(self, count: float) -> float:
        return max(_SUM_TOLERANCE * count, min(self.most_people, _ROUNDED_TOLERANCE * count))

    def equal(self, count: float, total: float) -> bool:
        return abs(count - total) <= self.slack(count)


@dataclass
class _Branch:
    """A row of an outline, with all the rows that it adds up."""

    first_row: int
    people_so_far: float
    unconfirmed: list[int]


def _close_outline(counts: np.ndarray, matched: np.ndarray, rounding: _Rounding) -> np.ndarray:
    """Say which unzoned rows equal the rows just before them, whose own subtotals count once.

    A row that equals only a part of a run of zones, or just one zone, may do so by chance. It is
    believed if a higher subtotal then comes out right.
    """
    subtotal = np.zeros(len(counts), bool)
    branches: list[_Branch] = []
    for row, count in enumerate(counts.tolist()):
        before = branches[-1].people_so_far if branches else 0.0
        first = None if matched[row] else _first_part(branches, count, rounding)
        if first is None:
            branches.append(_Branch(row, before + count, []))
            continue
        parts = branches[first:]
        first_row = parts[0].first_row
        unconfirmed = [row, *(lower for part in parts for lower in part.unconfirmed)]
        is_whole_run = first_row == 0 or not matched[first_row - 1]
        if is_whole_run and len(parts) > 1:
            subtotal[unconfirmed] = True
            unconfirmed = []
        elif all(subtotal[first_row:row] | matched[first_row:row]) and subtotal[row - 1]:
            # It only repeats the subtotal before it, as a region of one county does.
            subtotal[row] = len(parts) == 1
        branches[first:] = [_Branch(first_row, before, unconfirmed)]
    return subtotal


def _first_part(branches: list[_Branch], count: float, rounding: _Rounding) -> int | None:
    """Find where the last branches that add up to a count start, if any do."""
    if not branches:
        return None
    wanted = branches[-1].people_so_far - count
    after = bisect.bisect_left(branches, wanted, key=lambda branch: branch.people_so_far)
    # The parts start after the branch whose running sum is nearest, or else at the very first.
    sums_before = {0: 0.0}
    for at in (after - 1, after):
        if 0 <= at < len(branches) - 1:
            sums_before[at + 1] = branches[at].people_so_far
    first = min(sums_before, key=lambda at: abs(sums_before[at] - wanted))
    if abs(sums_before[first] - wanted) > rounding.slack(count):
        return None
    return first


def _sums_unzoned_rows(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Say which of the unzoned rows equal the others of them that are under their code.

    There must be several others, since two equal rows would each explain the other.
    """
    people = _CodeSums(codes, counts)
    rows = _CodeSums(codes, np.ones(len(codes)))
    answers = np.zeros(len(codes), bool)
    for at, code in enumerate(codes):
        if _is_own(code):
            # A row is under its own code, so it is in both the sum and the number.
            under = zip(people.under(code), rows.under(code), strict=True)
            answers[at] = any(
                math.isclose(2 * counts[at], total) and size > 2 for total, size in under
            )
    return answers


def _inherited_codes(ids: np.ndarray) -> np.ndarray:
    """Put each row that has no code under the code of the row above it."""
    codes = []
    last = ""
    for text in ids:
        if text is not None and text.upper() not in _BLANK_CODES:
            last = re.sub(r"\.0$", "", text.casefold())
            codes.append(last)
        else:
            codes.append(last + _NO_CODE)
    return np.array(codes, object)


def _is_own(code: str) -> bool:
    """Say whether a row has this code itself, and not from the row above it."""
    return not code.endswith(_NO_CODE)


class _CodeSums:
    """Sums of the counts whose codes start alike.

    A spreadsheet may have dropped the codes' leading zeros. So there are two indexes, of the codes
    as written and with their zeros put back. Each is the sorted codes and their running sum.
    """

    def __init__(self, codes: np.ndarray, counts: np.ndarray) -> None:
        width = max((len(code) for code in codes if code.isdigit()), default=0)
        padded = [code.zfill(width) if code.isdigit() else code for code in codes]
        self.indexes = []
        for spellings in (list(codes), padded):
            order = sorted(range(len(spellings)), key=spellings.__getitem__)
            sorted_codes = [spellings[at] for at in order]
            running_sum = np.r_[0, np.cumsum(counts[order])]
            self.indexes.append((sorted_codes, running_sum))

    def under(self, code: str) -> Iterator[float]:
        """Yield the sum for each way to read the code as a stem: 1300 may head 130x or 13xx."""
        shortest = max(len(code.rstrip("0")), 1)
        for length in range(len(code), shortest - 1, -1):
            for stem in (code[:length], "0" + code[:length]):
                for sorted_codes, running_sum in self.indexes:
                    start = bisect.bisect_left(sorted_codes, stem)
                    stop = bisect.bisect_left(sorted_codes, stem + _LAST_CHARACTER)
                    yield running_sum[stop] - running_sum[start]
