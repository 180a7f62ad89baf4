"""Find the unit that a table gives its figures in, such as thousands of people.

A unit is only believed where it is written as one: "Population (thousands)" has a unit, and "Towns
of over 10 thousand people" has none.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.read.table import Table
from dwellgrid.read.terms import is_subject_name

PERCENT = 0.01
"""The factor of a figure in percent."""

_FACTORS = {
    r"hundreds?|百": 1e2,
    r"thousands?|thous|thsd?|tsd|tausend|milliers?|miles|millares|mil|milhares|migliaia|tusen"
    r"|tuhatta|duizend|ribu|тыс(?:яч)?|'?000'?s?|千|천": 1e3,
    r"ten thousands?|万|萬|만": 1e4,
    r"lakhs?": 1e5,
    r"millions?|millionen|mio|mln|mn|millones|milhões|milioni|juta|млн|百万|百萬": 1e6,
    r"crores?": 1e7,
    r"亿|億": 1e8,
    r"billions?|bn|milliards?": 1e9,
    r"trillions?": 1e12,
}
_WORD = "|".join(_FACTORS)
_POWER_OF_TEN = r"10{0,2}(?:[ ,.']?000)+|10{1,2}"
_AMOUNT = rf"(?P<times>{_POWER_OF_TEN}|1)? ?(?P<word>{_WORD})?\.?"
_PEOPLE = (
    r"people|persons?|per|inhabitants|residents|population|head|capita|personen|einwohner|personnes"
    r"|habitants|habitantes|personas|pessoas|persone|personer|jiwa|orang|чел(?:овек)?|人|명"
)
_MEASURES = r"k?m[23]|(?:cubic|square) (?:kilo)?met(?:re|er)s"
_LEAD = r"(?:(?:all )?(?:figures|numbers|data|values|angaben|cifras|units?) (?:are )?)?"
_IN = r"(?:in|en|em|i|в|dalam|x|×)"
_UNIT = re.compile(
    rf"{_LEAD}(?:{_IN} ?)?{_AMOUNT} ?(?:(?:of|de) |d')?(?P<noun>{_PEOPLE}|{_MEASURES})?\.?"
)
# The end of a longer text is a unit if "in" leads to it, or if it is Chinese or Japanese.
_UNIT_AT_END = re.compile(rf"(?:\b{_IN} |\bx(?=1))(?=\S)|(?<![0-9十百千万])(?=[百千万萬亿億]+人$)")
_NUMBER_OF_ONES = re.compile(r"nr|no|number|count|units?|anzahl|nombre|n[úu]mero|antall?|1")
_SHARE = re.compile(r"%|percent\w*|per cent|pc|pct|prozent|porcentaje|percentual|pourcentage")
_BREAK = re.compile(r"[()\[\];:|/\n、]|,(?!000)|\s[-–—]\s|!!")
_UNIT_NAME = r"units?|unit of measure|uom|einheit|unidad(?:e de medida)?|unité|単位|单位|note|nota"
_UNIT_COLUMNS = re.compile(
    r"(?:value[ _])?units?|unit[ _](?:of[ _])?measure|uom|scalar[ _]factor|powercode|multiplier"
    r"|einheit|unidad(?:e de medida)?|unité|単位|单位"
)
_OTHER_THINGS = re.compile(r"\b(gdp|gva|income|output|revenue|households|dwellings|births|jobs)\b")
# IAMC tables are not only of people, so these pass there as units that need no multiplying.
_OTHER_PLAIN_UNITS = re.compile(r"share|fraction|us ?[d$].*")
# The UN's files of World Population Prospects have these columns. They are all in thousands, which
# only the UN's website says.
_UN_COLUMNS = ("LocID", "VarID", "Variant")


class Unit(NamedTuple):
    """What a table's figures must be multiplied by.

    Attributes
    ----------
    factor : float or numpy.ndarray
        One factor, or one for each row.
    ground : str
        Where that is written, as a clause such as "the title says 'thousands'".
    """

    factor: float | np.ndarray
    ground: str


def factor_of(text: str) -> float | None:
    """Read a text that is a unit, and nothing else.

    Parameters
    ----------
    text : str
        A cell of a column of units, or a phrase of a title.

    Returns
    -------
    float or None
        What a figure in that unit must be multiplied by.

    Examples
    --------
    >>> [factor_of(text) for text in ("10 thousand persons", "万人", "THS_PER", "persons", "Oslo")]
    [10000.0, 10000.0, 1000.0, 1.0, None]
    """
    plain = _plain(text)
    if _NUMBER_OF_ONES.fullmatch(plain):
        return 1.0
    match = _UNIT.fullmatch(plain)
    if not match or not any(match.groups()):
        return None
    times = float(re.sub(r"\D", "", match["times"] or "1"))
    return times * _word_factor(match["word"] or "")


def without_unit(name: str) -> str:
    """Take a unit in brackets off the end of a column's name.

    Parameters
    ----------
    name : str
        The name as the file spells it.

    Returns
    -------
    str
        The rest, or else the whole name.

    Examples
    --------
    >>> without_unit("Population (thousands)"), without_unit("Population (urban)")
    ('Population', 'Population (urban)')
    """
    match = re.fullmatch(r"(.+?)\s*[(\[（]([^()]+)[)\]）]", name)
    return match[1] if match and factor_of(match[2]) else name


def column_unit(table: Table, column: str) -> Unit | None:
    """Find the unit in a column's name or headings.

    Parameters
    ----------
    table : Table
        A table of figures.
    column : str
        The column.

    Returns
    -------
    Unit or None
        None if they state none.
    """
    stated: dict[float, str] = {}
    for heading in table.headings_of(column):
        stated |= _stated(heading)
        # A name may end in its unit with nothing between, as pop_thousands does.
        bare = re.search(r" ((?:thousand|million)s?|tsd|mio|ths|'?000s)$", _plain(heading))
        if (
            bare
            and not stated
            and not re.search(r"\b(per|over|under|than|[0-9]+) ", _plain(heading))
        ):
            stated[_word_factor(bare[1])] = bare[1]
    return _only_unit(stated, f"the heading of {column!r}", table.source)


def table_unit(table: Table, *, people: bool, titled: bool = True) -> Unit | None:
    """Find the unit of the figures that have none in their own headings.

    Parameters
    ----------
    table : Table
        A table of figures.
    people : bool
        Whether the figures are people, so that a title's "thousand km2" is not their unit.
    titled : bool
        Whether a title's unit could be theirs at all.

    Returns
    -------
    Unit or None
        That of a column of units, or else of a title or a note. None if they state no multiple.
    """
    return _rows_unit(table) or (_title_unit(table, people=people) if titled else None)


def _rows_unit(table: Table) -> Unit | None:
    """Find the unit of each row, in columns such as `unit`, `SCALAR_FACTOR` and `UNIT_MULT`."""
    found = {}
    for name in dict.fromkeys(table.columns):
        if table.columns.count(name) > 1:
            continue
        if _UNIT_COLUMNS.fullmatch(_plain(name)):
            found[name] = _row_factors(table, name)
        elif is_subject_name(name):
            codes, subjects = pd.factorize(table.text(name))
            stated = [max(_stated(subject), default=1.0) for subject in subjects]
            found[name] = np.array([*stated, 1.0])[codes]
    if power := table.find("unit mult"):
        # SDMX gives the power of ten.
        written = pd.Series(table.text(power), dtype="str").str.extract("^([0-9]+)")[0]
        found[power] = 10 ** written.astype(float).fillna(0).to_numpy()
    factors = {name: values for name, values in found.items() if (values != 1).any()}
    if not factors:
        return None
    # A table may give one unit twice, as a code and in words, so the factors are not multiplied.
    product = np.ones(len(table))
    for values in factors.values():
        product = np.where(values == 1, product, values)
    return Unit(product, f"the column {listed(map(repr, factors))} says so")


def _title_unit(table: Table, *, people: bool) -> Unit | None:
    """Find the unit in a table's titles, or in a note under it that says nothing else."""
    stated: dict[float, str] = {}
    for title in table.margins.titles:
        own = _stated(title, people=people)
        if people and max(own, default=1) > 1 and _is_of_other_things(title, own[max(own)]):
            raise InputError(
                f"{table.source}: the title {title!r} has a unit that may not be that of the "
                "people. Set `unit` to the number of people that a figure of 1 stands for."
            )
        stated |= own
    stated.pop(1, None)
    for note in table.margins.notes.values():
        rest = re.sub(rf"^(?:{_UNIT_NAME}) ?[:,;]+ ?", "", _plain(note))
        if not re.fullmatch(r"[\d\W]+", rest) and (factor := factor_of(rest) or 1) > 1:
            stated[factor] = rest
    if not stated and people and all(name in table.columns for name in _UN_COLUMNS):
        return Unit(1e3, "the UN gives World Population Prospects in thousands")
    return _only_unit(stated, "the title or a note", table.source)


def _is_of_other_things(title: str, unit: str) -> bool:
    """Whether the words just before a title's unit name something, and not people."""
    before, _, _ = _plain(title).rpartition(unit)
    subject = next((part for part in reversed(_BREAK.split(before)) if part.strip()), "")
    return bool(_OTHER_THINGS.search(subject)) and not re.search(f"popula|{_PEOPLE}", subject)


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = folded.replace("_", " ").replace("’", "'").replace("‘", "'")
    return re.sub(r"[^\S\n]+", " ", spaced).strip()


def _word_factor(word: str) -> float:
    return next((factor for words, factor in _FACTORS.items() if re.fullmatch(words, word)), 1.0)


def _stated(text: str, *, people: bool = False) -> dict[float, str]:
    """Give the factor of each phrase of a text that is a unit, with that phrase."""
    plain = _plain(text)
    stated = {}
    for phrase in _phrases(plain):
        factor = factor_of(phrase)
        if factor is None or (people and re.search(_MEASURES, phrase)):
            continue
        # Alone, these may be a table's number, a year, an age, a length or just a subject.
        is_doubtful = factor < 1e3 or re.fullmatch(r"1?0+|miles|mil|mn", phrase)
        is_bracketed = re.search(rf"[(\[]{re.escape(phrase)}[)\]]", plain)
        is_set_off = is_bracketed and not re.fullmatch("1|10|100", phrase)
        if is_set_off or not is_doubtful:
            stated[factor] = phrase
    return stated


def _phrases(plain: str) -> Iterable[str]:
    """Cut a text at its brackets and stops, and yield too the ends that could be units."""
    for part in map(str.strip, _BREAK.split(plain)):
        yield part
        if not re.search(r"\b(?:per|je|pour|por|area|distance)\b|每", part):
            yield from (part[lead.start() :] for lead in _UNIT_AT_END.finditer(part))


def _only_unit(stated: dict[float, str], place: str, source: str) -> Unit | None:
    """A word such as "Persons" beside "thousands" says who is counted, and is no second unit."""
    multiples = {factor: phrase for factor, phrase in stated.items() if factor != 1}
    if len(multiples) > 1:
        raise InputError(
            f"{source}: {place} names several units ({listed(map(repr, multiples.values()))}). "
            "Set `unit` to the number of people that a figure of 1 stands for."
        )
    for factor, phrase in (multiples or stated).items():
        return Unit(factor, f"{place} says {phrase!r}")
    return None


def _row_factors(table: Table, column: str) -> np.ndarray:
    """Read a column of units. Outside IAMC tables, an unknown one counts as 1."""
    codes, units = pd.factorize(table.text(column))
    is_iamc = bool(table.find("variable")) and column == table.find("unit")
    factors = [_cell_factor(unit, is_iamc=is_iamc) for unit in units]
    if is_iamc and None in factors:
        raise InputError(
            f"{table.source}: the unit {units[factors.index(None)]!r} is unknown. "
            'Write "people", "thousand", "million", "billion" or "%", or for counts set `unit`.'
        )
    if factors.count(None) >= len(factors) / 2:
        # Among mostly unknown words, 1000 may be a code, and Thousand Oaks a town.
        factors = [None if unit.isdecimal() else factor_of(unit) for unit in units]
    # An empty cell has the code -1, and so takes the last factor.
    return np.array([*(factor or 1.0 for factor in factors), 1.0])[codes]


def _cell_factor(unit: str, *, is_iamc: bool) -> float | None:
    plain = _plain(unit)
    if _SHARE.fullmatch(plain):
        return PERCENT
    if factor := factor_of(plain):
        return factor
    # A multiple may lead any unit, as in "billion US$2005/yr".
    leading = re.match(rf"(?:{_IN} )?(?:(?:{_POWER_OF_TEN}) ?)?(?:{_WORD})\b", plain)
    if leading:
        return factor_of(leading[0])
    if not is_iamc:
        return None
    if word := re.search("thousand|million|billion|trillion|bn", plain):
        return _word_factor(word[0])
    if re.search("%|percent", plain):
        return PERCENT
    if plain == "k":
        return 1e3
    return 1.0 if _OTHER_PLAIN_UNITS.fullmatch(plain) else None
