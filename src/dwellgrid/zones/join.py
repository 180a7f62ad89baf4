"""Match a table's rows to zones, and tell its subtotals from rows that have lost their zone."""

import bisect
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

# A whole number as spreadsheets write it: perhaps guarded as ="01" or '01, with commas between its
# thousands, or with zeros for decimals.
_NUMERIC_ID = re.compile(r"""(?:="|')?([0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:[.,]0{1,2})?"?""")
_REMEMBERED_IDS = 2**17  # Each id is reduced several times, and again in every year.
_SORTED_DIGITS = 24  # Numbers padded to this length, which few codes pass, sort as texts.

_BLANK_CODES = ("NA", "N/A", "-")
_NO_CODE = "\0"  # This ends a code that a row has only inherited from the row above it.
_LAST_CHARACTER = "\U0010ffff"  # A stem with this after it sorts after every code under it.
_SUM_TOLERANCE = 1e-7  # Relative. It forgives the rounding of fractional counts as they are summed.


@lru_cache(_REMEMBERED_IDS)
def id_key(text: str) -> str:
    """Reduce an id to what a spreadsheet leaves of it.

    Parameters
    ----------
    text : str
        An id as a file has it.

    Returns
    -------
    str
        The id without case and spaces, and if it is a whole number, without leading zeros.

    Examples
    --------
    >>> {id_key(text) for text in ("01001", "1001.0", " 1 001", '="01001"')}, id_key("Ab 01")
    ({'1001'}, 'ab01')
    """
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    key = "".join(folded.split())
    number = _NUMERIC_ID.fullmatch(key)
    if not number:
        return key
    digits = number[1].replace(",", "")
    return digits.lstrip("0") or "0"


def id_order(text: str) -> list[str]:
    """Give a key that sorts ids as people do, however they were saved.

    Parameters
    ----------
    text : str
        An id as a file has it.

    Returns
    -------
    list of str
        A key for `sorted`, by which numbers within ids rise in value.

    Examples
    --------
    >>> sorted(["z10", "Z9", "010", "9"], key=id_order)
    ['9', '010', 'Z9', 'z10']
    """
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(_SORTED_DIGITS), id_key(text))
    return [padded, text]


def match_ids(
    row_ids: Sequence[str | None] | np.ndarray, zone_ids: Sequence[str] | np.ndarray
) -> np.ndarray:
    """Find each row's zone.

    Ids match loosely, by `id_key`, except those that this would make equal to another.

    Parameters
    ----------
    row_ids : sequence of str or None
        The id in each row of a table, or None for an empty cell.
    zone_ids : sequence of str
        The id of each zone.

    Returns
    -------
    numpy.ndarray of int
        The position in `zone_ids` of each row's zone, or -1.

    Examples
    --------
    >>> match_ids(["1002", "Total", "01001"], ["01001", "01002"]).tolist()
    [1, -1, 0]
    """
    exact = {text: zone for zone, text in enumerate(zone_ids)}
    written = {text for text in row_ids if text is not None}
    zones_with_key = Counter(map(id_key, exact))
    rows_with_key = Counter(map(id_key, written))
    loose = {}
    for text, zone in exact.items():
        key = id_key(text)
        if zones_with_key[key] == 1 and rows_with_key[key] == 1:
            loose[key] = zone
    zone_of = {text: exact.get(text, loose.get(id_key(text), -1)) for text in written}
    return np.array([-1 if text is None else zone_of[text] for text in row_ids], np.int64)


def find_subtotals(ids: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Find the rows without a zone that only add up others. Nobody is lost by leaving them out.

    Such a row equals the sum of all the rows, of the rows under its code (13 or 13000 over 13101
    and 13102), or of the whole run of matched rows that it heads or closes.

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
    counts = np.nan_to_num(counts)
    unzoned = np.flatnonzero(~matched & (counts > 0))
    subtotal = np.zeros(len(ids), bool)
    if not len(unzoned):
        return subtotal
    codes = _inherited_codes(ids)
    subtotal[unzoned] = _sums_a_run(unzoned, counts, matched)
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
        subtotal[row] |= any(_equal(counts[row], total) for total in totals)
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


def _equal(count: float, total: float) -> bool:
    return math.isclose(count, total, rel_tol=_SUM_TOLERANCE)


def _sums_a_run(unzoned: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> list[bool]:
    """Say which unzoned rows equal the run of several matched rows just before or after them."""
    run = np.searchsorted(unzoned, np.flatnonzero(matched))
    totals = np.bincount(run, counts[matched], minlength=len(unzoned) + 1)
    sizes = np.bincount(run, minlength=len(unzoned) + 1)
    answers = []
    for run_before, row in enumerate(unzoned):
        beside = (run_before, run_before + 1)
        answers.append(any(sizes[k] > 1 and _equal(counts[row], totals[k]) for k in beside))
    return answers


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
            answers[at] = any(_equal(2 * counts[at], total) and size > 2 for total, size in under)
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
