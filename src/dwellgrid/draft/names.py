"""What the names of files and columns tell."""

import re
from pathlib import Path

# A year from 1600 to 2100. The R2023A of a GHSL file is its release, and 2000m is a distance.
_YEAR = re.compile(r"(?<![0-9])(?<!_R)(1[6-9][0-9]{2}|20[0-9]{2}|2100)(?![0-9]| ?m\b)")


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
