"""Match a table's rows to zones, by their ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

# A whole number as spreadsheets write it: perhaps guarded as ="01" or '01, with commas between its
# thousands, or with zeros for decimals.
_NUMERIC_ID = re.compile(r"""(?:="|')?([0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:[.,]0{1,2})?"?""")
_REMEMBERED_IDS = 2**17  # Each id is reduced several times, and again in every year.
_SORTED_DIGITS = 24  # Numbers padded to this length, which few codes pass, sort as texts.

# Dots or dashes that indent a name, and the mark of a footnote after it.
_DECORATION = re.compile(
    r"^(?:[.>…\s]+|-+ )|(?:\*+|[¹²³⁰⁴-⁹]+|(?<=\D) ?[(\[]\w[)\]]"
    r"|(?<=[^\W\d])(?: \d\d?)+(?:[)/]| \([a-z]+\))?)$"
)
# Where a cell that has both a code and a name may have either.
_PARTS = {
    "by the code before each name": re.compile(r"[.\s-]*(\S*[0-9][^\s:]*):?\s+\S.*"),
    "by the code after each name": re.compile(r".*\S\s*[(\[]([^()\[\]]+)[)\]]"),
    "by the name after each code": re.compile(r"\S*[0-9]\S*\s+(?:- )?(\S.*)"),
}
# The last digit or two of a code match some id by chance, so no prefix is cut to leave so few.
_SHORTEST_CUT_ID = 3

_Ids = Sequence[str | None] | np.ndarray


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


class Joined(NamedTuple):
    """How a table's rows fall to zones.

    Attributes
    ----------
    zone_of_row : numpy.ndarray of int
        The position of each row's zone, or -1.
    remark : str
        What was done to the ids to make them match, as a clause. It is empty if nothing was.
    """

    zone_of_row: np.ndarray
    remark: str = ""


def match_ids(row_ids: _Ids, zone_ids: _Ids) -> np.ndarray:
    """Find each row's zone, as `join_ids` does.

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
    return join_ids(row_ids, zone_ids).zone_of_row


def join_ids(row_ids: _Ids, zone_ids: _Ids) -> Joined:
    """Find each row's zone, however the two files write their ids.

    Ids match loosely, by `id_key`, except those that this would make equal to another. If zones
    are left over, the ids are tried without indents, accents and footnote marks. If most are, they
    are also tried as a code beside a name, and without a prefix that one file puts before them all.

    Parameters
    ----------
    row_ids : sequence of str or None
        The id in each row of a table, or None for an empty cell.
    zone_ids : sequence of str
        The id of each zone.

    Returns
    -------
    Joined
        By the spelling that finds most zones.

    Examples
    --------
    >>> join_ids(["0400000US06", "0500000US06001", "0500000US06003"], ["06003", "06001"])
    Joined(zone_of_row=array([-1,  1,  0]), remark="without the prefix '0500000US'")
    """
    codes, distinct = pd.factorize(np.array(row_ids, object))
    rows = list(distinct)
    zones = [str(text) for text in zone_ids]
    best = Joined(_loosely(rows, zones))
    found = _zones_found(best)
    possible = min(len(rows), len(zones))
    if found < possible:
        others = list(_respelled(rows, zones, best, thoroughly=found <= possible / 2))
        best = max([best, *others], key=_zones_found)
    # An empty cell has the code -1, and so takes the last.
    return Joined(np.append(best.zone_of_row, -1)[codes], best.remark)


def undecorated(text: str) -> str:
    """Take the indent and any footnote's mark off a name.

    Parameters
    ----------
    text : str
        An id as a table has it.

    Returns
    -------
    str
        The rest.

    Examples
    --------
    >>> undecorated("..Oslo*"), undecorated("Nunavut 5 (map)")
    ('Oslo', 'Nunavut')
    """
    return _DECORATION.sub("", text)


def _zones_found(joined: Joined) -> int:
    return len(np.unique(joined.zone_of_row[joined.zone_of_row >= 0]))


def _loosely(rows: list[str], zones: list[str]) -> np.ndarray:
    """Match texts that are equal, or whose key is that of no other on either side."""
    exact = {text: zone for zone, text in enumerate(zones) if text}
    if all(text in exact for text in rows):
        return np.array([exact[text] for text in rows], np.int64)
    row_keys = list(map(id_key, rows))
    zone_keys = list(map(id_key, zones))
    zones_with_key = Counter(zone_keys)
    rows_with_key = Counter(row_keys)
    loose = {
        key: zone
        for zone, key in enumerate(zone_keys)
        if key and zones_with_key[key] == 1 and rows_with_key[key] == 1
    }
    found = [exact.get(text, loose.get(key, -1)) for text, key in zip(rows, row_keys, strict=True)]
    return np.array(found, np.int64)


def _respelled(
    rows: list[str], zones: list[str], plain: Joined, *, thoroughly: bool
) -> Iterator[Joined]:
    """Yield the joins that other spellings give."""
    zone_of_row = plain.zone_of_row.copy()
    lost_rows = np.flatnonzero(zone_of_row < 0)
    lost_zones = np.setdiff1d(np.arange(len(zones)), zone_of_row)
    bare_zones = [_unaccented(zones[zone]) for zone in lost_zones]
    # A name that two zones would then share is neither's.
    times = Counter(bare_zones)
    bare_zones = [text if times[text] == 1 else "" for text in bare_zones]
    bare_rows = [_unaccented(undecorated(rows[row])) for row in lost_rows]
    found = _loosely(bare_rows, bare_zones)
    zone_of_row[lost_rows] = np.append(lost_zones, -1)[found]
    yield Joined(zone_of_row, "without their indents, accents and footnote marks")
    if not thoroughly:
        return
    for remark, pattern in _PARTS.items():
        parts = [match[1] if (match := pattern.fullmatch(text)) else "" for text in rows]
        if any(parts):
            yield Joined(_loosely(parts, zones), remark)
            if prefix := _prefix(parts, zones):
                without = f"{remark}, without the prefix {prefix!r}"
                yield Joined(_loosely(_after(prefix, parts), zones), without)
    if prefix := _prefix(rows, zones):
        yield Joined(_loosely(_after(prefix, rows), zones), f"without the prefix {prefix!r}")
    if prefix := _prefix(zones, rows):
        yield Joined(_loosely(rows, _after(prefix, zones)), f"with the prefix {prefix!r}")


def _unaccented(text: str) -> str:
    """Drop the accents of Latin, Greek and Cyrillic letters, but no mark of another script."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _prefix(longer: list[str], shorter: list[str]) -> str:
    """Find the one text that, put before the shorter ids, makes the longer ones.

    If a second does nearly as well, as the codes of two provinces would, there is no telling.
    """
    keys = set(map(id_key, shorter))
    lengths = Counter(map(len, shorter))
    usual_length = max(lengths, key=lengths.__getitem__, default=0)
    prefixes: Counter[str] = Counter()
    for text in longer:
        # A prefix ends at its last letter, or else where an id of the usual length starts.
        cuts = [len(text.rstrip("0123456789"))]
        if usual_length >= _SHORTEST_CUT_ID:
            cuts.append(len(text) - usual_length)
        fitting = (cut for cut in cuts if 0 < cut < len(text) and id_key(text[cut:]) in keys)
        if cut := next(fitting, None):
            prefixes[text[:cut]] += 1
    (first, most), (_, second_most) = [*prefixes.most_common(2), ("", 0), ("", 0)][:2]
    is_constant = most > min(len(longer), len(shorter)) / 2 and second_most <= most / 2
    return first if is_constant else ""


def _after(prefix: str, texts: list[str]) -> list[str]:
    return [text.removeprefix(prefix) if text.startswith(prefix) else "" for text in texts]
