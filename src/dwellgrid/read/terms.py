"""The words that offices use for totals, dates, sexes and ages, in the commonest languages."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

Sex = Literal["female", "male"]

TOTAL_WORDS = (
    r"tot(?:al[ets]?|aal|alt)?|tl|all(?: (?:ages|persons|people|sexes|genders))?|both(?: sexes)?"
    r"|persons|insgesamt|gesamt|zusammen|ensemble|ambos(?: (?:los )?sexos)?|todas las edades|todos"
    r"|i alt|begge kjønn|yhteensä|ogółem|celkem|spolu|összesen|együtt|ukupno|skupaj|kokku"
    r"|jumlah|toplam|tổng số|всего|оба пола|общо|усього|σύνολο"
    r"|合计|总计|小计|合計|総数|總計|男女計|計|계|합계"
)
"""A pattern for the words that mean everybody."""

SEX_WORDS: dict[Sex, str] = {
    "female": (
        r"f|tf|fem|females?|wom[ae]n|femmes?|f[ée]minin[oae]?|femenin[oa]|mujer(?:es)?|mulher(?:es)?"
        r"|femmine|weiblich\w*|frauen|vrouwen|kvinn[eo]r|kvinder|naiset|kobiety|perempuan|женщины"
        r"|pobfem|女性?|여자"
    ),
    "male": (
        r"m|tm|males?|m[ae]n|hommes?|masculin[oae]?|hombres?|varones|homens|homem|maschi|männlich\w*"
        r"|männer|mannen|menn|män|mænd|miehet|mężczyźni|laki laki|мужчины|pobmas|男性?|남자"
    ),
}
"""A pattern for the words for each sex."""

# The same few labels stand in every row of a long table.
_REMEMBERED_TEXTS = 2**12

_TOTAL = re.compile(rf"t|(?:{TOTAL_WORDS})|total .*|.* total|(?:{TOTAL_WORDS}) (?:{TOTAL_WORDS})")
_TIME_NAME = re.compile(
    r"(?:census |reference )?years?|time(?: period)?|period[eo]?|período|période|ref date|jahr|zeit"
    r"|stichtag|ann[ée]e|año|ano|anno|år|tid|vuosi|jaar|perioden|rok|год|年份?|年度|年次|時間軸.*"
    r"|西暦.*|연도|(?:census )?year \(.*\)"
)
_SUBJECT_NAME = re.compile(
    r"(?:indicator|variable|series|measure|statistics?|contents|characteristic)(?: name| label)?"
    r"|variável|indicador|indicateur|指标|表章項目"
)
_YEAR = r"(1[0-9]{3}|2[0-4][0-9]{2})"
_MONTH = (
    r"(?:jan|feb|mar|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz]|ene|abr|ago|dic|juil|mid)[^\W\d]*"
)
_DAY = rf"(?:[0-9]{{1,2}}(?:st|er)?[ ./-]*(?:de )?)?{_MONTH}[ ./-]*(?:de |[0-9]{{1,2}},? )?"
_DATE = re.compile(
    rf"(?:[0-9]{{1,2}}[./-][0-9]{{1,2}}[./-]|{_DAY}|y|yr|x|f)? ?{_YEAR}"
    r"(?:[.,]0{1,2}|[-/.][01]?[0-9][-/.][0-9]{1,2}(?:[ t][0-9:.+z]*)?|年度?|년| \[yr[0-9]+\]"
    r"|-[01][0-9]|jj00|000000)?"
    r"(?: ?\*+| ?\(\w\)| [bepr])?"
)

_NUMBER = r"(?<![0-9])(1[0-2][0-9]|[0-9]{1,2})(?![0-9])"
_YEARS = r"(?:years?|yrs?|y|jahren?|ans?|años?|anos?|anni|år|jaar|лет|岁|歳|세)"
_TO = r"(?:-|–|~|〜|to|t|a|à|bis|al?|tot|até|到|至| )"
_AND_OVER = (
    r"\+|plus|pl\b|p\b|(?:and |or |& )?(?:over|older|above|more|up)\b|ov\b"
    r"|(?:und|oder) (?:mehr|älter)"
    r"|(?:et|ou) plus|[yo] m[áa]s|ymas|(?:ou|e) mais|e (?:più|oltre)|i więcej"
    r"|eller \w+|及?以上|이상|-$"
)
_UNDER = r"under|less than|below|lt|<|unter|moins de|menos de|menor(?:es)? de"
_UP_TO_UNDER = re.compile(rf"{_NUMBER} ?{_YEARS}? ?(?:bis|to|a|-) ?(?:{_UNDER}) ?{_NUMBER}")
_FROM_TO = re.compile(rf"{_NUMBER} ?{_YEARS}? ?{_TO} ?{_NUMBER}")
_FROM = re.compile(rf"{_NUMBER} ?{_YEARS}? ?(?:{_AND_OVER})|(?:\bge|\bab|>=|≥) ?{_NUMBER}")
_ABOVE = re.compile(rf"> ?{_NUMBER}")
_UP_TO = re.compile(
    rf"(?:<=|≤) ?{_NUMBER}|{_NUMBER} ?{_YEARS}? ?(?:(?:and|or) (?:under|younger)|以下)"
)
_IN_MONTHS = re.compile(r"[0-9] ?(?:months?|monate|mois|meses)$")
_BELOW = re.compile(rf"(?:{_UNDER}) ?{_NUMBER}|{_NUMBER} ?{_YEARS}?未満")
_SINGLE = re.compile(rf"^(?:y|aged? ?)?{_NUMBER}$|{_NUMBER} ?{_YEARS}(?![a-z])")
_NOT_STATED = re.compile(
    r"unk\w*|not (?:stated|specified|known|reported)|unspecified|unbekannt|inconnu|no especificad."
    r"|n[./]?[sd]\.?|non (?:déclaré|indicato)|sin especificar|onbekend|.*ignorad.|.*不[詳详]"
)


class Ages(NamedTuple):
    """A band of ages in whole years.

    Attributes
    ----------
    first : int
        The youngest age in it.
    stop : float
        The first age past it, which is infinite for an open band such as 65+.
    """

    first: int
    stop: float

    def __str__(self) -> str:
        if math.isinf(self.stop):
            return f"{self.first}+"
        return f"{self.first}-{self.stop - 1:.0f}"


ALL_AGES = Ages(0, math.inf)


def is_total(label: str) -> bool:
    """Tell whether a label stands for everybody.

    Parameters
    ----------
    label : str
        A heading, or a cell of a column such as sex or age.

    Returns
    -------
    bool
        Whether it is a word such as "Total" or "Both sexes".

    Examples
    --------
    >>> [is_total(label) for label in ("Total - Age", "_T", "Insgesamt", "Women")]
    [True, True, True, False]
    """
    text = " ".join(re.findall(r"[^\W_]+", _folded(label)))
    names_a_part = sex_in(text) is not None or bool(re.search("[0-9]", text))
    return bool(_TOTAL.fullmatch(text)) and not names_a_part


def is_not_stated(label: str) -> bool:
    """Tell whether a label is for the people whose age or sex is unknown.

    Parameters
    ----------
    label : str
        A cell of a column such as sex or age.

    Returns
    -------
    bool
        Whether it is a word such as "Not stated".
    """
    return bool(_NOT_STATED.fullmatch(_folded(label)))


def is_time_name(name: str) -> bool:
    """Tell whether a column's name is a word for the year.

    Parameters
    ----------
    name : str
        The name as the file spells it.

    Returns
    -------
    bool
        Whether it is a word such as "Year", "TIME_PERIOD" or "Jahr".
    """
    return bool(_TIME_NAME.fullmatch(_folded(name)))


def is_subject_name(name: str) -> bool:
    """Tell whether a column's name says that it holds what each row measures.

    Parameters
    ----------
    name : str
        The name as the file spells it.

    Returns
    -------
    bool
        Whether it is a word such as "Indicator Name" or "Series".
    """
    return bool(_SUBJECT_NAME.fullmatch(_folded(name)))


@lru_cache(_REMEMBERED_TEXTS)
def year_of(text: str) -> int | None:
    """Read a text that is a year or a day, and nothing else.

    Parameters
    ----------
    text : str
        A heading or a cell.

    Returns
    -------
    int or None
        The year, from 1000 to 2499.

    Examples
    --------
    >>> [year_of(text) for text in ("Y2020", "31.12.2019", "July 1, 2021", "pop2020")]
    [2020, 2019, 2021, None]
    """
    match = _DATE.fullmatch(_folded(text))
    return int(match[1]) if match else None


def sex_in(label: str) -> Sex | None:
    """Find the one sex that a label names.

    Parameters
    ----------
    label : str
        A heading, or a cell of a column of sexes.

    Returns
    -------
    {"female", "male"} or None
        None if it names neither, or both.

    Examples
    --------
    >>> [sex_in(label) for label in ("F_00_04", "Hommes", "人口数_男", "男女計")]
    ['female', 'male', 'male', None]
    """
    text = _folded(label)
    found = [
        sex
        for sex, pattern in SEX_WORDS.items()
        if re.search(rf"(?<![a-zà-ÿа-я])(?:{pattern})(?![a-zà-ÿа-я])", text)
    ]
    return found[0] if len(found) == 1 else None


def ages_in(label: str) -> Ages | None:
    """Find the band of ages that a label names.

    Parameters
    ----------
    label : str
        A heading, or a cell of a column of ages.

    Returns
    -------
    Ages or None
        None if it names no age.

    Examples
    --------
    >>> [str(ages_in(label)) for label in ("F_05_09", "Y_LT5", "3 bis unter 6 Jahre", "85岁以上")]
    ['5-9', '0-4', '3-5', '85+']
    """
    text = _folded(label)
    if text.isdecimal():
        text = str(int(text))
    if _IN_MONTHS.search(text):
        return Ages(0, 1) if re.search(rf"\b0 ?{_TO} ?11|(?:{_UNDER}) ?12", text) else None
    if match := _UP_TO_UNDER.search(text):
        return Ages(int(match[1]), int(match[2]))
    if match := _FROM.search(text):
        return Ages(int(match[1] or match[2]), math.inf)
    if match := _ABOVE.search(text):
        return Ages(int(match[1]) + 1, math.inf)
    if match := _UP_TO.search(text):
        return Ages(0, int(match[1] or match[2]) + 1)
    if (match := _FROM_TO.search(text)) and int(match[1]) <= int(match[2]):
        return Ages(int(match[1]), int(match[2]) + 1)
    if match := _BELOW.search(text):
        return Ages(0, int(match[1] or match[2]))
    if match := _SINGLE.search(text):
        age = int(match[1] or match[2])
        return Ages(age, age + 1)
    return None


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(plain.replace("_", " ").split())
