"""Find each date's file of an input whose path may hold ``{year}`` and ``{scenario}``."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.sources.files import expand
from dwellgrid.sources.sources import Sources
from dwellgrid.when import When, file_safe

_YEAR = "{year}"
_SCENARIO = "{scenario}"
# A year with no scenario leaves it out, with the sign that joins it on: after a name, else before.
_SCENARIO_AFTER_A_NAME = re.compile(r"(?<=[^/\\])[_.-]\{scenario\}")
_SCENARIO_ELSEWHERE = re.compile(r"\{scenario\}[_/\\-]?")


def files_by_date(
    source: Any, name: str, dates: Iterable[When | None], sources: Sources
) -> dict[When | None, str]:
    """Find the file that each map is to meet. No date ever takes another's.

    Parameters
    ----------
    source : object
        A path, URL, frame or array.
    name : str
        The option that gave it, such as ``by``.
    dates : iterable of When or None
        The maps' dates. None stands for a raster that states none.
    sources : Sources
        Brings the files onto the disk.

    Returns
    -------
    dict
        Each date's local path or glob.

    Raises
    ------
    InputError
        If a date has no file.
    """
    dates = list(dict.fromkeys(dates))
    pattern = str(source) if isinstance(source, str | Path) else ""
    if _YEAR not in pattern and _SCENARIO not in pattern:
        return dict.fromkeys(dates, sources.local(source, name))

    files: dict[When | None, str] = {}
    failures = {}
    for when in dates:
        if when is None:
            raise RecipeError(
                f"--{name} is {pattern}, but the raster does not state one year and scenario. "
                "Give a run's folder or result in its place, or write the date out."
            )
        for path in dated_paths(pattern, when):
            try:
                local = sources.local(path, name)
                expand(local)
            except InputError as error:
                failures[when] = error
            else:
                files[when] = local
                break
    if lacking := [when for when in failures if when not in files]:
        remedy = "Add the files, or pick the dates that have one with --year and --scenario"
        if files:
            remedy += f": {listed(files)}"
        raise InputError(
            f"--{name} has no file for {listed(lacking)}. {remedy}. {failures[lacking[0]]}"
        )
    return files


def dated_paths(pattern: str, when: When) -> list[str]:
    """Fill in a path for one date.

    Parameters
    ----------
    pattern : str
        A path that holds ``{year}``, ``{scenario}`` or both.
    when : When
        The date.

    Returns
    -------
    list of str
        The paths to try in turn: with the scenario as our own files spell it, and as it is written.

    Examples
    --------
    >>> dated_paths("flood_{year}_{scenario}.tif", When(2050, "SSP2 4.5"))
    ['flood_2050_SSP2_4.5.tif', 'flood_2050_SSP2 4.5.tif']
    >>> dated_paths("flood_{year}_{scenario}.tif", When(2020))
    ['flood_2020.tif']
    """
    of_year = pattern.replace(_YEAR, str(when.year))
    if when.scenario is None:
        return [_SCENARIO_ELSEWHERE.sub("", _SCENARIO_AFTER_A_NAME.sub("", of_year))]
    spellings = [file_safe(when.scenario)]
    # A name that could lead to another folder, or match other files, is tried only in safe form.
    if not re.search(r"[/\\*?\[]|^\.", when.scenario):
        spellings.append(when.scenario)
    return [of_year.replace(_SCENARIO, spelling) for spelling in dict.fromkeys(spellings)]
