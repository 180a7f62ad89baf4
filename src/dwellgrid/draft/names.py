"""What the names of files and columns tell."""

import re
from collections import Counter, defaultdict
from datetime import date
from itertools import pairwise
from pathlib import Path

# A year from 1600 to 2100. The R2023A of a GHSL file is its release, and 2000m is a distance.
_YEAR = re.compile(r"(?<![0-9])(?<!_R)(1[6-9][0-9]{2}|20[0-9]{2}|2100)(?![0-9]| ?m\b)")
_SHORT_YEAR = re.compile(r"(?i)(?=.*pop)(\D+)([0-9]{2})(\D*)")


def year_in(name: str) -> int | None:
    """Find the date of some data in their name.

    Parameters
    ----------
    name : str
        The name of a file or a column.

    Returns
    -------
    int or None
        The year, unless the name has none or several.

    Examples
    --------
    >>> year_in("GHS_BUILT_V_E2020_GLOBE_R2023A")
    2020
    >>> year_in("change_2010_2020") is None
    True
    """
    years = set(_YEAR.findall(name))
    return int(years.pop()) if len(years) == 1 else None


def column_years(names: list[str]) -> dict[str, int]:
    """Date the columns of a table by their names.

    Parameters
    ----------
    names : list of str
        The columns.

    Returns
    -------
    dict of str to int
        The year of each that has one. Two digits are a past year only in a column of people that
        has a twin with two others.

    Examples
    --------
    >>> column_years(["P14_POP", "P20_POP", "area2020", "pop17"])
    {'area2020': 2020, 'P14_POP': 2014, 'P20_POP': 2020}
    """
    years = {name: year for name in names if (year := year_in(name))}
    short = {name: match for name in names if (match := _SHORT_YEAR.fullmatch(name))}
    stems = Counter((match[1], match[3]) for match in short.values())
    ages = numbered_ages(names)
    this_year = date.today().year
    for name, match in short.items():
        if stems[match[1], match[3]] > 1 and name not in ages:
            years[name] = this_year - (this_year - int(match[2])) % 100
    return years


def numbered_ages(names: list[str]) -> set[str]:
    """Find the columns of a series whose numbers are ages.

    Parameters
    ----------
    names : list of str
        A table's columns.

    Returns
    -------
    set of str
        Those that differ only in a number, which rises by five, or by one from the start.

    Examples
    --------
    >>> sorted(numbered_ages(["pop_20", "pop_25", "area10", "area20"]))
    ['pop_20', 'pop_25']
    """
    series: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for name in names:
        if match := re.fullmatch(r"(\D+)([0-9]{1,2})(\D*)", name):
            series[match[1], match[3]][name] = int(match[2])
    ages: set[str] = set()
    for numbers in series.values():
        steps = {later - earlier for earlier, later in pairwise(sorted(numbers.values()))}
        if steps == {5} or (steps == {1} and min(numbers.values()) <= 1):
            ages |= set(numbers)
    return ages


def in_expression(column: str) -> str:
    """Write a column's name as an expression must.

    Parameters
    ----------
    column : str
        The name as the file spells it.

    Returns
    -------
    str
        The name, in backticks unless it is one word.
    """
    return column if column.isidentifier() else f"`{column}`"


def stem(file: str) -> str:
    """Give a file's bare name.

    Parameters
    ----------
    file : str
        Its path.

    Returns
    -------
    str
        The name without its suffix, or any ``.gz`` after that.

    Examples
    --------
    >>> stem("data/shops.csv.gz")
    'shops'
    """
    return Path(file.removesuffix(".gz")).stem


def recipe_path(file: str) -> Path:
    """Write a file's path as a recipe does.

    Parameters
    ----------
    file : str
        A path. That of a zip's member starts with GDAL's ``/vsizip/``.

    Returns
    -------
    pathlib.Path
        The path, in which a zip is written like a folder.

    Examples
    --------
    >>> recipe_path("/vsizip/data.zip/roads.shp").as_posix()
    'data.zip/roads.shp'
    """
    return Path(file.removeprefix("/vsizip/"))
