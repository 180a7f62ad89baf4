"""Match a table's rows to zones, and tell its totals and subtotals from rows that have lost their zone."""

import bisect
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

_NO_CODE = "\0"


@lru_cache(2**17)
def id_key(text: str) -> str:
    """Reduce an id to what a spreadsheet leaves of it.

    >>> {id_key(text) for text in ("01001", "1001.0", " 1 001", '="01001"')}, id_key("Ab 01")
    ({'1001'}, 'ab01')
    """
    key = "".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    number = re.fullmatch(r"""(?:="|')?([0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:[.,]0{1,2})?"?""", key)
    return (number[1].replace(",", "").lstrip("0") or "0") if number else key


def id_order(text: str) -> list[str]:
    """Give a key that sorts ids as people do, however they were saved.

    >>> sorted(["z10", "Z9", "010", "9"], key=id_order)
    ['9', '010', 'Z9', 'z10']
    """
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(24), id_key(text)), text]


def match_ids(
    row_ids: Sequence[str | None] | np.ndarray, zone_ids: Sequence[str] | np.ndarray
) -> np.ndarray:
    """Give each row's zone, or -1. Ids match loosely, except those that this would make equal to another."""
    exact = {text: at for at, text in enumerate(zone_ids)}
    written = {text for text in row_ids if text is not None}
    zones_alike, rows_alike = Counter(map(id_key, exact)), Counter(map(id_key, written))
    loose = {
        id_key(text): at
        for text, at in exact.items()
        if zones_alike[id_key(text)] == rows_alike[id_key(text)] == 1
    }
    zone_of = {text: exact.get(text, loose.get(id_key(text), -1)) for text in written}
    return np.array([-1 if text is None else zone_of[text] for text in row_ids], np.int64)


def find_subtotals(ids: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Say which rows without a zone only add up others, so that nobody is lost by leaving them out.

    Such a row equals the sum of all the rows, of the rows under its code (13 or 13000 over 13101 and 13102), or of
    the whole run of matched rows that it heads or closes.
    """
    counts = np.nan_to_num(counts)
    loose = np.flatnonzero(~matched & (counts > 0))
    subtotal = np.zeros(len(ids), bool)
    if not len(loose):
        return subtotal
    subtotal[loose] = _heads_a_run(loose, counts, matched)
    codes = _inherited(ids)
    zoned, unzoned = (
        _CodeSums(codes[matched], counts[matched]),
        _CodeSums(codes[loose], counts[loose]),
    )
    coded = [at for at in loose if not codes[at].endswith(_NO_CODE)]
    parents = heads_zones(ids, counts, matched)
    # One with no zones under it is a subtotal only of several others: two equal rows would each explain the other.
    rows = _CodeSums(codes[loose], np.ones(len(loose)))
    for at in coded:
        sums_and_rows = zip(unzoned.under(codes[at]), rows.under(codes[at]), strict=True)
        subtotal[at] |= any(
            _equal(2 * counts[at], total) and number > 2 for total, number in sums_and_rows
        )
    zoned_total = counts[matched].sum()
    # Rows that have lost their zone still count towards the subtotals above them.
    leaves = ~subtotal & ~parents & (matched | (counts < zoned_total))
    listed, listed_total = _CodeSums(codes[leaves], counts[leaves]), counts[leaves].sum()
    for at in loose:
        sums = [zoned_total, listed_total - counts[at] * leaves[at]]
        if parents[at]:
            sums += [*zoned.under(codes[at]), *listed.under(codes[at])]
        subtotal[at] |= any(_equal(counts[at], total) for total in sums)
    return subtotal


def heads_zones(ids: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Say which rows without a zone have matched rows under their code, whether or not those add up to them."""
    codes = _inherited(ids)
    zoned, heads = _CodeSums(codes[matched], np.nan_to_num(counts[matched])), ~matched
    heads[heads] = [not code.endswith(_NO_CODE) and any(zoned.under(code)) for code in codes[heads]]
    return heads


def _equal(count: float, total: float) -> bool:
    return math.isclose(count, total, rel_tol=1e-7)


def _heads_a_run(loose: np.ndarray, counts: np.ndarray, matched: np.ndarray) -> list[bool]:
    run = np.searchsorted(loose, np.flatnonzero(matched))
    sums, sizes = (
        np.bincount(run, counts[matched], len(loose) + 1),
        np.bincount(run, minlength=len(loose) + 1),
    )
    return [
        any(sizes[k] > 1 and _equal(counts[at], sums[k]) for k in (n, n + 1))
        for n, at in enumerate(loose)
    ]


def _inherited(ids: np.ndarray) -> np.ndarray:
    """Put each row that has no code under the code of the row above it."""
    codes, last = [], ""
    for text in ids:
        if text is not None and text.upper() not in ("NA", "N/A", "-"):
            last = re.sub(r"\.0$", "", text.casefold())
            codes.append(last)
        else:
            codes.append(last + _NO_CODE)
    return np.array(codes, object)


class _CodeSums:
    """Sums of the counts whose codes start alike, whether or not a spreadsheet has dropped their leading zeros."""

    def __init__(self, codes: np.ndarray, counts: np.ndarray) -> None:
        width = max((len(code) for code in codes if code.isdigit()), default=0)
        self.indexes = []
        for written in (
            list(codes),
            [code.zfill(width) if code.isdigit() else code for code in codes],
        ):
            order = sorted(range(len(written)), key=written.__getitem__)
            self.indexes.append(([written[at] for at in order], np.r_[0, np.cumsum(counts[order])]))

    def under(self, code: str) -> Iterator[float]:
        """Yield the sum for each way to read the code as a stem: 1300 may head 130x or 13xx."""
        for length in range(len(code), max(len(code.rstrip("0")), 1) - 1, -1):
            for stem in (code[:length], "0" + code[:length]):
                for codes, running in self.indexes:
                    first, last = (
                        bisect.bisect_left(codes, stem),
                        bisect.bisect_left(codes, stem + "\U0010ffff"),
                    )
                    yield running[last] - running[first]
