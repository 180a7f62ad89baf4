"""Find the words in a text that multiply figures, such as "thousands", and judge them.

"Population (thousands)" has a unit, and "Towns of over 10 thousand people" has none. Between those
lie texts such as "Population (mil)", which only the user can settle.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_FACTORS = {
    r"hundreds?|百": 1e2,
    r"thousands?|thous|thsd?|tsd|tausend|milliers?|miles|millares|mil|milhares|migliaia|duizend"
    r"|tus[ei]n\w*|tuhatta|tys|tysi[ąę]c\w*|tis|tisíc\w*|ezer|bin|mii|ribu(?:an)?|ngh[ìi]n|ngàn"
    r"|т[ыи]с|т[ыи]сяч\w*|хил|хиляди|χιλιάδε[σς]|(?:بال)?(?:ألف|آلاف)|พัน|'?000'?s?|1,?000'?s"
    r"|10\^3|k|千|천": 1e3,
    r"ten thousands?|万|萬|만": 1e4,
    r"lakhs?": 1e5,
    r"millions?|millionen|mio|mill|mln|mn|millones|milhões|milioni|miljoen|juta|triệu|млн|10\^6"
    r"|百万|百萬": 1e6,
    r"crores?": 1e7,
    r"亿|億": 1e8,
    r"billions?|bn|milliards?": 1e9,
    r"trillions?": 1e12,
}
_WORD = "|".join(_FACTORS)
# These are also a length, a bin, a footnote, or thousands in one language and millions in another.
_AMBIGUOUS_WORD = re.compile(r"miles|mill?|mn|bn|bin|mii|tis|k|hundreds?|百|만")
_POWER_OF_TEN = r"10{0,2}(?:[ ,.']?000)+"
_AMOUNT = rf"(?P<times>{_POWER_OF_TEN}|10{{0,2}})? ?(?P<word>{_WORD})?"
_PEOPLE = (
    r"people|persons?|inhabitants|inh|residents|population|head|capita|personen|einwohner|personnes"
    r"|habitants|habitantes|hab|personas|pessoas|persone|unità|personer|persoane|henkeä|osób|osob"
    r"|fő|kişi|jiwa|orang|người|чел(?:овек)?|осіб|души|نسمة|คน|人|명"
)
_MEASURES = r"k?m[23]|(?:cubic|square|sq\.?) (?:(?:kilo)?met(?:re|er)s|km|mi\w*)|ha|hectares|acres"
_MONEY = r"us ?[d$]|eur(?:os?)?|dollars|yuan|pesos|[$€£元円]"
_LEAD = r"(?:(?:all )?(?:figures|numbers|data|values|angaben|cifras|units?) (?:are )?)?"
_IN = r"in|en|em|i|w|v|в|у|σε|dalam|x|×"
_OF = r"(?:of|de|di) |d'"
_UNIT = re.compile(
    rf"{_LEAD}(?:(?:{_IN}) ?)?{_AMOUNT}\.? ?(?:{_OF})?(?P<noun>{_PEOPLE}|per|no|{_MEASURES})?\.?"
)
_NUMBER_OF_ONES = re.compile(r"nr|no|number|count|units?|anzahl|nombre|n[úu]mero|antall?|1")

# Chinese, Japanese, Korean and Thai put no space round a word, so their letters may touch a unit.
_LETTER = r"[a-zà-ɏα-ωа-яё-іḁ-ỿ0-9]"
_MENTION = re.compile(
    rf"(?<!{_LETTER})(?:(?P<lead>in|x|×)(?=[0-9'])|(?P<spaced_lead>{_IN}) )?(?=\S){_AMOUNT}"
    rf"(?!{_LETTER}|[,.^]?[0-9])\.?(?: ?(?:{_OF})?(?P<noun>{_PEOPLE})(?!{_LETTER})\.?)?"
)
_BREAK = re.compile(r"[()\[\];:|/\n、]|,(?!000)|\s[-–—]\s|!!|(?<=\w{5})\. ")
# After or before these, an amount is a rate's base, a threshold or part of a sentence.
_NO_UNIT_BEFORE = re.compile(
    r"(?:\b(?:per|je|pro|pour|por|cada|na|на|of|de|with|over|under|than|least|above|below|über"
    r"|unter|ab|nearest|to|an?|one|square|sq\.?)|[每十<>≥]|(?<![0-9])[0-9][0-9.,]{0,2})$"
)
_NO_UNIT_AFTER = re.compile(
    r"\+|-|(?:or|and|et|ou|und|y|o) (?:more|over|above|plus|mehr|m[áa]i?s)|и более"
    r"|以上|以下|未満|当|あたり|対"
)
_OF_A_MEASURE = re.compile(rf"(?:{_OF})?(?:{_MEASURES}|k?m|{_MONEY})(?!{_LETTER})")
# A unit is complete before these: the end, a footnote's mark, a year or the rest of a title.
_UNIT_ENDS = re.compile(r"$|[*0-9]|(?:by|at|as|for|on|unless|except|nach|am|par|au|por|per)\b")
_ENDS_IN_PEOPLE = re.compile(rf"(?:\bpop|poblaci[óo]n|人口|{_PEOPLE})(?: ?[0-9]{{4}})?$")
_PLURAL = re.compile(r"(?:thousand|million|millier)s")
_OF_A_LENGTH = re.compile(r"distance|radius|within|length")
_IN_SPANISH = re.compile(r"poblaci|habitantes|personas|hogares|unidad|cifras")
_NAMES_A_UNIT = re.compile(r"unit|einheit|unidad|単位|单位|單位|단위|^$")
_NO_COUNTS = re.compile(r"\b(gdp|gva|income|output|revenue|budget|spending|area|fläche)\b")
_OTHER_COUNTS = re.compile(r"\b(households|dwellings|births|deaths|jobs)\b")


class UnitWords(NamedTuple):
    """Some words that are, or may be, the unit of figures.

    Attributes
    ----------
    factor : float
        What they would multiply a figure by.
    phrase : str
        The words.
    is_sure : bool
        Whether they can only be a unit.
    subject : str
        The words before them, which say what is counted.
    """

    factor: float
    phrase: str
    is_sure: bool
    subject: str

    @property
    def names_people(self) -> bool:
        """Whether the unit or its subject says that people are counted."""
        return bool(re.search(rf"popula|(?<!{_LETTER})(?:{_PEOPLE})(?!{_LETTER})", self.text))

    @property
    def may_be_of_other_things(self) -> bool:
        """Whether its subject is money or ground, or things that are counted with no people."""
        subject = re.sub(r"\bby .*", "", self.subject)
        if re.search(_PEOPLE, self.phrase):
            return False
        is_of_others = bool(_OTHER_COUNTS.search(subject)) and not self.names_people
        after_people = subject.rpartition("popula")[2]
        return is_of_others or bool(_NO_COUNTS.search(after_people))

    @property
    def text(self) -> str:
        """The subject and the unit."""
        return f"{self.subject} {self.phrase}"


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
    plain = plain_text(text)
    if _NUMBER_OF_ONES.fullmatch(plain):
        return 1.0
    match = _UNIT.fullmatch(plain)
    return _factor(match) if match and any(match.groups()) else None


def first_factor(text: str) -> float | None:
    """Read the multiple in a text that is known to be a unit, of anything.

    Parameters
    ----------
    text : str
        A unit such as "billion US$2005/yr".

    Returns
    -------
    float or None
        The factor of its first word for a multiple, if it has one.
    """
    matches = _MENTION.finditer(plain_text(text))
    return next((_factor(match) for match in matches if match["word"]), None)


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


def mentions(text: str, *, measures: bool) -> Iterator[UnitWords]:
    """Find what may be a unit in a title, a heading or a note.

    Parameters
    ----------
    text : str
        The text as the file has it.
    measures : bool
        Whether the likes of "thousand km2" and "million USD" are wanted too.

    Yields
    ------
    UnitWords
        Each multiple, and each word such as "(persons)" that says that there is none.

    Examples
    --------
    >>> text = "Towns of over 10 thousand people, in thousands by year (mil)"
    >>> [(found.phrase, found.is_sure) for found in mentions(text, measures=False)]
    [('in thousands', True), ('mil', False)]
    """
    # In capitals, these are the codes of Minnesota and Brunei.
    plain = plain_text(re.sub(r"\b[MB]N\b", "", text))
    earlier = ""
    start = 0
    for stop in [*_BREAK.finditer(plain), None]:
        part = plain[start : stop.start() if stop else None].strip()
        opener = plain[max(start - 1, 0) : start]
        if opener in ("(", "[") and part != "1" and factor_of(part) == 1:
            yield UnitWords(1.0, part, True, earlier)
        for match in _MENTION.finditer(part):
            if not (match["word"] or _factor(match) >= 1e3):
                continue
            subject = part[: match.start()].strip() or earlier
            is_sure = _is_sure(match, subject, opener, measures=measures)
            if is_sure is not None:
                yield UnitWords(_factor(match), match[0].strip(), is_sure, subject)
        earlier = part or earlier
        start = stop.end() if stop else start


def plain_text(text: str) -> str:
    """Put a text in the form that units are looked for in.

    Parameters
    ----------
    text : str
        The text as the file has it.

    Returns
    -------
    str
        Its words apart and in lower case, without raised marks of footnotes.
    """
    powers = text.replace("10³", "10^3").replace("10⁶", "10^6")
    unmarked = re.sub("(?<![mM])[¹²³⁰⁴-⁹]+", "", powers)
    parted = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", unmarked)
    folded = unicodedata.normalize("NFKC", parted).casefold()
    spaced = folded.replace("_", " ").replace("’", "'").replace("‘", "'")
    return re.sub(r"[^\S\n]+", " ", spaced).strip()


def _factor(amount: re.Match[str]) -> float:
    times = float(re.sub(r"\D", "", amount["times"] or "1"))
    word = amount["word"] or ""
    factors = (factor for words, factor in _FACTORS.items() if re.fullmatch(words, word))
    return times * next(factors, 1.0)


def _is_sure(match: re.Match[str], subject: str, opener: str, *, measures: bool) -> bool | None:
    """Judge an amount by the words round it. None means that it is no unit of the figures.

    `opener` is the bracket or the stop before the phrase that it was found in.
    """
    before = match.string[: match.start()].strip()
    after = match.string[match.end() :].strip()
    lead = match["lead"] or match["spaced_lead"]
    if _NO_UNIT_AFTER.match(after) or (before and not lead and not _may_follow(before, match)):
        return None
    if _OF_A_MEASURE.match(after):
        return measures or None
    is_bracketed = opener in ("(", "[") and not before
    if not _UNIT_ENDS.match(after):
        # "Thousand Oaks" is a name, but "(1 000 xyz)" and "thousands of xyz" may well be units.
        is_likely = is_bracketed or match["noun"] or _PLURAL.fullmatch(match["word"] or "")
        return False if is_likely else None
    if lead and lead != "in":
        return True
    is_number = match["times"] or match["word"] == "000"
    if is_number and opener == ":" and not (before or lead):
        # After any other key, a number is a code, a threshold or a total.
        if _NAMES_A_UNIT.search(subject):
            return True
        return False if match["noun"] else None
    if not match["word"]:
        is_alone = match.string == match[0] and match["times"] != "1000"
        return bool(lead or match["noun"] or is_bracketed or is_alone) or None
    if match["noun"] or not _AMBIGUOUS_WORD.fullmatch(match["word"]):
        return True
    if after or _OF_A_LENGTH.search(subject):
        return None
    is_spanish = match["word"] == "miles" and _IN_SPANISH.search(subject)
    return bool(is_spanish or (is_bracketed and match["word"].startswith("hundred")))


def _may_follow(before: str, match: re.Match[str]) -> bool:
    """Whether an amount can be a unit in the middle of a phrase, with no "in" before it."""
    word = match["word"] or ""
    if _PLURAL.fullmatch(word) and not match["times"] and before[-1].isdecimal():
        return True
    # A syllable such as 천 ends the names of many towns, and 000 many codes.
    is_fragment = word == "000" or (len(word) == 1 and not word.isascii() and not match["noun"])
    if is_fragment or _NO_UNIT_BEFORE.search(before):
        return False
    is_weak = match["times"] or _AMBIGUOUS_WORD.fullmatch(word)
    return not is_weak or bool(_ENDS_IN_PEOPLE.search(before))
