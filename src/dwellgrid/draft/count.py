"""Guess which column holds all the people, and never a code, a rate or a part of them."""

import math
import re
from collections.abc import Container
from datetime import date

import numpy as np

from dwellgrid.draft.columns import (
    OTHER_THINGS,
    PEOPLE_NAME,
    SOME_PEOPLE,
    described,
    distinct_names,
    is_named_like_id,
    may_be_everybody,
    numeric_columns,
)
from dwellgrid.draft.groups import sum_of_parts
from dwellgrid.draft.line import Line
from dwellgrid.draft.names import column_years, in_expression, numbered_ages, year_in
from dwellgrid.errors import InputError, listed
from dwellgrid.read.names import RATE_NAME, words
from dwellgrid.read.table import Table
from dwellgrid.read.terms import TOTAL_WORDS, ages_in, is_time_name, sex_in
from dwellgrid.read.years import year_columns

# These patterns are searched for in the `words` of a column's name and headings.
_PART = re.compile(
    r"dens|pct|perc|km2?\b|\b(per|ratio|share|change|growth|sqmi|aged|over|under"
    r"|median|mean|average|margin|moe|rank|à part)\b"
    rf"|{SOME_PEOPLE.pattern}|{OTHER_THINGS.pattern}"
    r"|pop\w* ?(5|1[45678]|[678][045])\b|pop (0\d|1[0-5]|[3-9]\d)\d[1-9]\b"
    r"|[比率户戸镇乡密]|世帯|増減"
)
_NO_COUNT = re.compile(
    r"area|len|perim|year|date|income|gdp|superf|fl[äa]che"
    r"|\b(lon\w*|lat\w*|x|y|no|nr|index|rank|order|zip|postal|plz|cod\w*|cve\w*|decimals"
    r"|commune|comune|municip\w*|gemeinde|kommune?|district|county|region|province|tract|ward)\b"
)
_ALL = re.compile(rf"(?:(?:{TOTAL_WORDS}|t|p|c1|count|estimate|number|of|the|[0-9]{{4}}) ?)+")
_HAS_TOTAL = re.compile(rf"(?:^| )(?:{TOTAL_WORDS})(?: |$)")
_VALUE = re.compile(r"(obs )?(value|valor|valeur|valore|wert|count|n|nb|anzahl|antal)|値")
# These are for the `words` of a title, which may name several things.
_OF_EVERYBODY = re.compile(
    r"\b(total pop\w*|population and|both sexes|by sex|males? (and )?females?)\b"
)
_OF_THINGS = re.compile(rf"{OTHER_THINGS.pattern}|\b(area|gdp|income|density|rates?)\b")
# What follows one of these in a title only says how the people are sorted.
_SORTED_BY = re.compile(r"\b(?:by|nach|par|selon|por|según|per|in|of which)\b.*")
# Beside the word for people, these leave no doubt that a column has them all.
_NEUTRAL = re.compile(
    rf"\b({TOTAL_WORDS}|t|p|c|the|of|at|on|as|in|de|no|number|count|census|estimat\w*|usual|resident\w*"
    r"|mid|year|facto|jure|january|july|june|december|municipale?|thousands?|millions?)\b|\d+"
)
# France's "total" counts students and others twice, and its "municipal" population does not.
_COUNTED_ONCE = re.compile(r"\b(population municipale|pmun)\b")
_SHORT_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,2}(?![0-9])")
# A year's column is passed over while it has under this share of the figures of the fullest.
_LEAST_FILLED = 0.9
# Two counts of everybody, as of those present and of those resident, differ by less than this.
_LEAST_EXCESS = 1.1
# Codes of one region differ by less than this factor, and the people of its zones by far more.
_MOST_CODE_SPREAD = 1.2
# A review lists this many of a table's columns, which keeps it to a few lines.
_MOST_COLUMNS_LISTED = 30


def people_column(table: Table) -> str | None:
    """Find the column that is named for all the people.

    Parameters
    ----------
    table : Table
        A table of counts, or the attributes of some features.

    Returns
    -------
    str or None
        Of the columns so named, that of the latest past year, then the most plainly named, and
        then that with the most people.
    """
    named = [name for name in _whole_counts(table) if PEOPLE_NAME.search(described(table, name))]
    named = [name for name in named if _COUNTED_ONCE.search(words(name))] or named
    numbers = numeric_columns(table, named)
    # A larger column may be the people of the province or of the daytime, or a place's code.
    counts = [name for name in numbers if not _are_codes(table.text(name), numbers[name])]
    plain = [name for name in counts or numbers if _is_plainly_people(table, name)]
    return _latest_and_largest(numbers, plain or counts)


def count_line(table: Table, id_columns: tuple[str, ...] = ()) -> Line:
    """Guess a census's `count` key.

    Parameters
    ----------
    table : Table
        The table that should hold the counts.
    id_columns : tuple of str
        The columns of ids, which are no counts.

    Returns
    -------
    Line
        The guess, which is not grounded if no column plainly holds all the people.
    """
    is_iamc = table.find("variable") and table.find("unit")
    if is_iamc and "Population" in set(table.text("variable")):
        return Line("count", "Population", "it is the variable of people")
    line = _likeliest_line(table.without(*id_columns))
    if not line.grounded:
        return line
    if len(dates := _dates_of_one_year(table, line.value)) > 1:
        reason = f"{table.source} has counts for several dates of one year"
        return Line("count", "", reason, f"Choose from: {listed(dates)}.", grounded=False)
    subject = _other_subject(table, line.value)
    if subject is None:
        return line
    reason = f"{table.source} seems not to count everybody, as it says {subject!r}"
    advice = f"To map its figures all the same, give {line.value!r}."
    return Line("count", "", reason, advice, grounded=False)


def _dates_of_one_year(table: Table, count: str) -> list[str]:
    """List the columns, such as Q1 2020 and Q2 2020, that differ from one in lesser numbers."""
    if year_in(count) is None:
        return []
    form = _SHORT_NUMBER.sub("", count)
    return [name for name in table.columns if _SHORT_NUMBER.sub("", name) == form != name]


def _other_subject(table: Table, count: str) -> str | None:
    """Find a title or an indicator by which a whole table is of one sex, one age, or no people."""
    subjects = table.subjects()
    if _VALUE.fullmatch(words(count)):
        subjects += _constant_labels(table)
    for subject in subjects:
        if not may_be_everybody(subject):
            return subject
    titles = [words(title) for title in table.margins.titles]
    if any(_OF_EVERYBODY.search(text) for text in titles):
        return None
    has_people = any(PEOPLE_NAME.search(text) for text in [*titles, *map(words, table.columns)])
    for title, text in zip(table.margins.titles, titles, strict=True):
        if _is_title_of_some(title) or (not has_people and _OF_THINGS.search(text)):
            return title
    return None


def _constant_labels(table: Table) -> list[str]:
    """List the words that all the rows have in some column. Codes such as A or F say too little."""
    columns = (table.cells(name).dropna().unique() for name in distinct_names(table))
    labels = [cells[0] for cells in columns if len(cells) == 1 and isinstance(cells[0], str)]
    return [label for label in labels if re.fullmatch(r"\D{3,}", label)]


def _is_title_of_some(title: str) -> bool:
    """Whether a title's own subject is one sex, some ages or another part of the people."""
    subject = _SORTED_BY.sub("", title.casefold())
    # Short words are too often something else than a sex, and two numbers a date.
    long_words = " ".join(re.findall(r"[^\W\d]{4,}", subject))
    ages = ages_in(subject)
    is_of_ages = re.search(r"\baged \d", title.casefold()) or (ages and math.isinf(ages.stop))
    is_of_part = SOME_PEOPLE.search(subject) and not re.search("urban (and|&) rural", subject)
    return bool(is_of_ages or is_of_part or sex_in(long_words) or "population density" in subject)


def _likeliest_line(table: Table) -> Line:
    """Try the signs of a column of everybody, the surest first."""
    candidates = _whole_counts(table)
    totals = numeric_columns(table, [name for name in candidates if _is_total(table, name)])
    total = _latest_and_largest(totals)
    name = people_column(table)
    if name and not _is_outnumbered(table, name, list(totals)):
        advice = "" if _is_plainly_people(table, name) else "Is it all of them?"
        return Line("count", name, "it is named for people", advice)
    if latest := _latest_and_largest(_yearly(table)):
        return Line("count", latest, "the latest past one of a column for each year")
    if total:
        return Line("count", total, "it is named as a total", "Is it of people?")
    if parts := sum_of_parts(table):
        return Line("count", parts, "no column has everybody, and these make them up")
    places = [_place_column(table, kind) for kind in ("urban", "rural")]
    if all(places):
        both = " + ".join(map(in_expression, places))
        return Line("count", both, "no column has everybody, and these make them up")
    values = [name for name in candidates if _VALUE.fullmatch(words(name))]
    if name := _latest_and_largest(numeric_columns(table, values)):
        return Line("count", name, "it is the table's column of figures", "Is it people?")
    whole = _whole_number_columns(table)
    if len(whole) == 1 and whole[0] in candidates:
        return Line("count", whole[0], "it is the only column of whole numbers", "Is it people?")

    reason = f"no column of {table.source} is plainly the people"
    advice = f"It has: {listed(filter(None, table.columns), _MOST_COLUMNS_LISTED)}."
    return Line("count", "", reason, advice, grounded=False)


def without_other_years(table: Table, year: int) -> Table:
    """Drop the counts of all years but one.

    Parameters
    ----------
    table : Table
        A table that may have a column for each of several years.
    year : int
        The year to keep.

    Returns
    -------
    Table
        The table without the columns, other than of ids, whose names have another year.
    """
    others = [name for name, own in column_years(table.columns).items() if own != year]
    return table.without(*(name for name in others if not is_named_like_id(name)))


def _whole_counts(table: Table) -> list[str]:
    """List the columns whose names do not show a code, a rate, or only some of the people."""
    names = []
    ages = numbered_ages(table.columns)
    for name in distinct_names(table):
        # A heading over many columns, such as "Population and households", is not about each.
        own = _own_words(table, name)
        whole = described(table, name)
        is_part = _PART.search(own) or RATE_NAME.search(own) or RATE_NAME.search(words(name))
        is_band = ages_in(re.sub(r"\b\d{1,2} \d{1,2} \d{4}\b", "", own)) or sex_in(whole)
        is_code = re.search(r"\b(id|code|key|fips)\b", own) or is_time_name(name)
        is_under_part = any(map(_is_label_of_some, table.headings_of(name)[:-1]))
        if not (is_part or is_band or is_code or is_under_part or name in ages):
            names.append(name)
    return names


def _is_label_of_some(heading: str) -> bool:
    """Whether a heading is just a word such as "Urban", or a band of ages."""
    is_band = ages_in(heading) and not re.search("[0-9]{4}", heading)
    return bool(is_band or SOME_PEOPLE.fullmatch(words(heading)))


def _place_column(table: Table, kind: str) -> str:
    """Find the one column of the urban or the rural people, or else give an empty name."""
    pattern = rf"pop\w* {kind}|{kind} pop\w*"
    named = [name for name in distinct_names(table) if re.fullmatch(pattern, words(name))]
    return named[0] if len(numeric_columns(table, named)) == len(named) == 1 else ""


def _own_words(table: Table, name: str) -> str:
    """Give the words of a column's lowest heading, after any subject that ends in a colon."""
    heading = table.headings_of(name)[-1]
    last = heading.rpartition(": ")[2]
    return words(last if PEOPLE_NAME.search(words(last)) else heading)


def _is_plainly_people(table: Table, name: str) -> bool:
    return not _NEUTRAL.sub("", PEOPLE_NAME.sub("", _own_words(table, name))).strip(" 数総总_")


def _is_outnumbered(table: Table, name: str, totals: list[str]) -> bool:
    """Whether a larger column shows that one such as "Persons abroad" is only a part."""
    if re.search(r"\btot", words(name)) or _COUNTED_ONCE.search(words(name)):
        return False
    rivals = totals if _is_plainly_people(table, name) else [*totals, *_whole_number_columns(table)]
    years = column_years(table.columns)
    rivals = [rival for rival in rivals if years.get(rival) in (None, years.get(name))]
    numbers = numeric_columns(table, [name, *rivals])
    people = np.nan_to_num(numbers.pop(name))
    return any(
        (np.nan_to_num(values) >= people).all() and np.nansum(values) > _LEAST_EXCESS * people.sum()
        for values in numbers.values()
    )


def _is_total(table: Table, name: str) -> bool:
    texts = [words(text) for text in table.headings_of(name)]
    is_of_other = _PART.search(" ".join(texts)) or _NO_COUNT.search(" ".join(texts))
    return not is_of_other and any(
        _ALL.fullmatch(text) and _HAS_TOTAL.search(text) for text in texts
    )


def _yearly(table: Table) -> dict[str, np.ndarray]:
    try:
        return numeric_columns(table, list(year_columns(table)))
    except InputError:
        return {}


def _latest_and_largest(
    numbers: dict[str, np.ndarray], preferred: Container[str] = ()
) -> str | None:
    """A projection is no census, so future years come last. So does a year with few figures yet."""
    filled = {name: np.isfinite(values).sum() for name, values in numbers.items()}

    years = column_years(list(numbers))

    def merit(name: str) -> tuple[bool, int, bool, float]:
        year = years.get(name, 0)
        recency = year if year <= date.today().year else -year
        is_full = filled[name] >= _LEAST_FILLED * max(filled.values())
        return is_full or not year, recency, name in preferred, np.nansum(numbers[name])

    return max(numbers, key=merit, default=None)


def _whole_number_columns(table: Table) -> list[str]:
    """List the columns of whole numbers that neither their names nor their values show as codes."""
    candidates = [
        name
        for name in distinct_names(table)
        if not (is_named_like_id(name) or _NO_COUNT.search(words(name)) or is_time_name(name))
        and not OTHER_THINGS.search(words(name))
    ]
    return [
        name
        for name, values in numeric_columns(table, candidates).items()
        if not np.nansum(values % 1) and not _are_codes(table.text(name), values)
    ]


def _are_codes(texts: np.ndarray, values: np.ndarray) -> bool:
    """Codes have leading zeros, lie close together, or rise from row to row in small steps."""
    written = set(texts) - {None}
    if any(re.match("0[0-9]", text) for text in written):
        return True
    given = values[np.isfinite(values)]
    if len(given) < 2:
        return False
    are_close = given.max() < _MOST_CODE_SPREAD * given.min()
    steps = np.diff(np.unique(given))
    are_serial = np.median(steps) <= 2 and bool((np.diff(given) >= 0).all()) if len(steps) else True
    is_one_length = len(set(map(len, written))) == 1
    are_sorted_codes = is_one_length and given.min() >= 10_000 and bool((np.diff(given) > 0).all())
    return bool(are_close or are_serial or are_sorted_codes)
