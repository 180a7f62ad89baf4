"""What the names of files and columns tell."""

import re
from pathlib import Path


def year_in(name: str) -> int | None:
    """Give the one year in a name. The R2023A of a GHSL file is its release, and not a date of the data."""
    years = set(
        re.findall(r"(?<![0-9])(?<!_R)(1[6-9][0-9]{2}|20[0-9]{2}|2100)(?![0-9]| ?m\b)", name)
    )
    return int(years.pop()) if len(years) == 1 else None


def stem(file: str) -> str:
    return Path(file.removesuffix(".gz")).stem


def recipe_path(file: str) -> Path:
    """Write a zip's member as a recipe does."""
    return Path(file.removeprefix("/vsizip/"))
