"""Find the maps of people that a run has written, and open those that a user picks.

They are known by their names and tags. A summary would not do: in a folder that `map` and `grow`
share, it lists only the last one's files.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dwellgrid.errors import MOST_CHOICES, InputError, RecipeError, listed, suggestion
from dwellgrid.read.rasters import band_names, tags_of
from dwellgrid.when import When
from dwellgrid.zonal.opening import OpenRaster, open_files

# The group of the rows that hold all the people. A shell needs no quotes for its other spelling.
EVERYONE = "(all)"
_EVERYONE_TYPED = "all"


class RunRaster(NamedTuple):
    """One raster of a run.

    Attributes
    ----------
    when : When
        Its date.
    opened : OpenRaster
        Its bands that were picked.
    of_groups : bool
        Whether each band is a group. Otherwise the one band is everyone.
    """

    when: When
    opened: OpenRaster
    of_groups: bool


@dataclass(frozen=True)
class Run:
    """The files of a run's people.

    Attributes
    ----------
    populations, groups : dict of When to pathlib.Path
        Each date's raster of everyone, from the earliest, and any raster of its groups.
    notes : list of str
        What a user should know of the folder.
    """

    populations: dict[When, Path]
    groups: dict[When, Path]
    notes: list[str]

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        """Find the maps in a folder, but not in the folders under it.

        Parameters
        ----------
        folder : pathlib.Path
            Any path that a user has given.

        Returns
        -------
        Run or None
            None unless it is a run's folder. Any other folder holds the tiles of one raster.
        """
        # Unlike `Path.is_dir`, this raises nothing for a URL that is too long to be a path.
        if not os.path.isdir(folder):  # noqa: PTH112
            return None
        run = cls._of_files(sorted(folder.glob("*.tif")))
        if run.populations:
            return run
        if (folder / "summary.json").is_file() and (folder / ".runs").is_dir():
            raise _no_maps(folder)
        return None

    @classmethod
    def of_outputs(cls, folder: Path, names: Iterable[str], find: Callable[[str], Path]) -> Self:
        """Find the maps of a result.

        Parameters
        ----------
        folder : pathlib.Path
            Where its files are.
        names : iterable of str
            The names of all its files.
        find : callable
            Gives a name's file, and refuses one that a later run has replaced.

        Returns
        -------
        Run
            Its own maps, and no others in the folder.
        """
        run = cls._of_files([find(name) for name in names if _subject_of(name)])
        if not run.populations:
            raise _no_maps(folder)
        return run

    @classmethod
    def _of_files(cls, paths: Sequence[Path]) -> Self:
        files: dict[str, dict[When, Path]] = {"population": {}, "groups": {}}
        recipes = set()
        strangers = []
        for path in paths:
            subject = _subject_of(path.name)
            if subject is None:
                continue
            tags = tags_of(str(path))
            when = date_in_tags(tags)
            # A layer called "population" has a `kind`, and a user's copy has another name.
            if when and "kind" not in tags and path.name == f"{subject}_{when.label}.tif":
                files[subject][when] = path
                recipes.add(tags["recipe_hash"])
            else:
                strangers.append(path.name)
        dates = sorted(files["population"], key=lambda when: (when.year, when.scenario or ""))
        strangers += [path.name for when, path in files["groups"].items() if when not in dates]

        notes = []
        if strangers:
            notes.append(
                f"These are not the run's own maps, and are left out: {listed(strangers)}."
            )
        if len(recipes) > 1:
            notes.append(
                "The maps in this folder come from different recipes or settings, "
                "so a change between years may only be one of method."
            )
        return cls({when: files["population"][when] for when in dates}, files["groups"], notes)

    def open(self, year: Any, scenario: Any, group: Any) -> list[RunRaster]:
        """Open the rasters that a user has picked.

        Parameters
        ----------
        year, scenario, group : object
            One value or a list of them, or None for all. A year with no scenario belongs to every
            scenario.

        Returns
        -------
        list of RunRaster
            By date, with everyone before the groups.
        """
        dates = self._dates(year, scenario)
        names = {when: band_names(str(self.groups[when])) for when in dates if when in self.groups}
        known = list(dict.fromkeys(name for own in names.values() for name in own))
        wanted = [EVERYONE, *known]
        if group is not None:
            picked = _picked("group", group, [_EVERYONE_TYPED, *known], unlisted=[EVERYONE])
            wanted = [name if name in known else EVERYONE for name in picked]

        lands: dict[str, bytes] = {}
        rasters = []
        for when in dates:
            if EVERYONE in wanted:
                opened = _opened(self.populations[when], None, lands)
                rasters.append(RunRaster(when, opened, of_groups=False))
            if set(names.get(when, ())) & set(wanted):
                opened = _opened(self.groups[when], wanted, lands)
                rasters.append(RunRaster(when, opened, of_groups=True))
        return rasters

    def _dates(self, year: Any, scenario: Any) -> list[When]:
        dates = list(self.populations)
        if scenario is not None:
            known = [when.scenario for when in dates if when.scenario]
            scenarios = _picked("scenario", scenario, known)
            dates = [when for when in dates if when.scenario in (None, *scenarios)]
        if year is not None:
            years = _picked("year", year, [str(when.year) for when in dates])
            dates = [when for when in dates if str(when.year) in years]
        return dates


def date_in_tags(tags: Mapping[str, str]) -> When | None:
    """Read the date that one of our maps states.

    Parameters
    ----------
    tags : mapping of str to str
        A raster's tags.

    Returns
    -------
    When or None
        None for a raster that is not ours, or has no date.

    Examples
    --------
    >>> date_in_tags({"recipe_hash": "f3c2", "year": "2050", "scenario": "SSP2"})
    When(year=2050, scenario='SSP2')
    """
    year = tags.get("year", "")
    if "recipe_hash" not in tags or not year.removeprefix("-").isdecimal():
        return None
    return When(int(year), tags.get("scenario") or None)


def _subject_of(name: str) -> str | None:
    subject, _, date = name.partition("_")
    return subject if subject in ("population", "groups") and date.endswith(".tif") else None


def _picked(
    option: str, given: Any, known: Iterable[str], unlisted: Sequence[str] = ()
) -> list[str]:
    """Check one value or several against those that the run has."""
    choices = list(dict.fromkeys(known))
    picked = [str(value) for value in np.atleast_1d(np.array(given, object))]
    if not picked:
        raise RecipeError(f"`{option}` is empty. Choose from: {listed(choices, MOST_CHOICES)}.")
    for value in picked:
        if value not in (*choices, *unlisted):
            hint = suggestion(value, choices)
            if option == "year":
                hint = f"Choose from: {listed(choices, MOST_CHOICES)}."
            raise RecipeError(f"--{option} is {value!r}, and the run has no such map. {hint}")
    return picked


def _opened(path: Path, names: Sequence[str] | None, lands: dict[str, bytes]) -> OpenRaster:
    """Open some bands of a raster. A land file that many share is held in memory once."""
    opened = open_files([str(path)])
    bands = []
    for band in opened.bands:
        if names is not None and band.name not in names:
            continue
        homes = band.homes
        if homes is not None:
            homes = replace(homes, land=lands.setdefault(homes.land_name, homes.land))
        bands.append(replace(band, homes=homes))
    return replace(opened, bands=bands)


def _no_maps(folder: Path) -> InputError:
    return InputError(
        f"The run in {folder} has no maps of people, which are called population_YEAR.tif. "
        "Give the folder of `map`, or of `grow` with [[totals]], or name one raster."
    )
