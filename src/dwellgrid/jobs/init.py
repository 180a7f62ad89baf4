"""Look at a newcomer's files, and write a first recipe."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dwellgrid.draft.inputs import other_files, zones_source
from dwellgrid.draft.recipe import DraftRecipe, draft_path
from dwellgrid.jobs.check import check
from dwellgrid.jobs.public import country_draft, with_public_layers
from dwellgrid.recipe.values import as_list


@dataclass(frozen=True)
class InitResult:
    """The recipe that `init` wrote, and what to look at in it. Printing it says what to run next.

    Attributes
    ----------
    path : pathlib.Path
        The recipe's file.
    reviews : list of str
        Each guess with its reason, as the recipe's ``REVIEW`` comments give it.
    problems : list of str
        What `check` found that would still stop `map_population`. With none, the recipe can run.
    warnings : list of str
        What else `check` found that is worth a look.
    tables : list of str
        How the counts were understood: the header, the unit, the first rows, the total of people
        and the rows left out.

    Examples
    --------
    >>> import dwellgrid
    >>> result = dwellgrid.init("districts.gpkg", ["census.csv", "volume_2020.tif"], out="trial")
    >>> result.path.as_posix()
    'trial/recipe.toml'
    >>> result.reviews[0]
    "resolution = 100: a cell's side in metres: the usual size."
    >>> result.problems
    []
    """

    path: Path
    reviews: list[str]
    problems: list[str]
    warnings: list[str]
    tables: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"Wrote {self.path}. Review in it:"]
        lines += [f"  {review}" for review in self.reviews]
        lines += self.tables
        lines += [f"Note: {warning}" for warning in self.warnings]
        if self.problems:
            lines.append("Before it can run:")
            lines += [f"  {problem}" for problem in self.problems]
        next_command = "check" if self.problems else "map"
        lines.append(f"Next: dwellgrid {next_command} {self.path}")
        return "\n".join(lines)


def init(
    zones: Any = None,
    files: Any = (),
    *,
    out: str | Path | None = None,
    layer: str | None = None,
    crs: str | None = None,
    year: int | None = None,
    country: str | None = None,
    fetch: bool = False,
    force: bool = False,
) -> InitResult:
    """Write a commented ``recipe.toml`` for a boundary file and whatever else there is.

    A recipe tells `map_population` where the counts and the layers are. This guesses one from the
    files' names, columns and values: which table joins to the zones, which column holds the
    people, what each other file gives as a layer, and how large a cell should be.

    Each guess stands under a ``REVIEW`` comment with its reason. Where nothing tells, the line is
    commented out for you to decide. The recipe is then checked, as `check` would.

    A frame or an xarray in place of a path is saved under ``inputs`` beside the recipe.

    Parameters
    ----------
    zones : str, pathlib.Path or geopandas.GeoDataFrame
        The census polygons, which may hold their own counts.
    files : str, pathlib.Path or sequence, optional
        A table of counts, rasters and vector files; or folders, zips and globs of them. Files whose
        names differ only in their figures may become the years or the tiles of one layer.
    out : str or pathlib.Path, optional
        The folder for the recipe, by default the current one; or its path, if that ends in
        ``.toml``.
    layer : str, optional
        The layer of zones, in a file that has several.
    crs : str, optional
        The zones' CRS, if the file states none.
    year : int, optional
        The year of the counts. By default it is guessed from names.
    country : str, optional
        In place of any files, a country's three letters in ISO 3166. Its zones, counts and layers
        then come from public sources, and `year` is the year to map.
    fetch : bool, default False
        Whether to add public layers to those of the files. A run downloads them.
    force : bool, default False
        Whether to replace a recipe that is already there.

    Returns
    -------
    InitResult
        The recipe's path, the guesses to review, and anything that would stop it from running.

    Examples
    --------
    In the folder that `demo` writes, draft a recipe from the districts, their counts and two
    rasters:

    >>> import dwellgrid
    >>> files = ["census.csv", "volume_2020.tif", "elevation.tif"]
    >>> result = dwellgrid.init("districts.gpkg", files, out="first.toml")
    >>> print(result.reviews[1])
    id = code: 48 of its 48 values are in the table's column 'code'.
    >>> print(result.reviews[-1])
    elevation = level: its name has 'elevation', so its mean is kept.

    Nothing stands in the way, so ``result.path`` can go to `map_population`:

    >>> result.problems
    []
    """
    path = draft_path(out, force=force)
    folder = Path(os.path.realpath(path.parent))
    if country is not None or zones is None:
        draft = country_draft(country, year, own=[zones, layer, crs, *as_list(files)])
    else:
        source = zones_source(zones, folder, layer, crs)
        draft = DraftRecipe.guessed(source, other_files(files, folder, source), year)
    if country is not None or fetch:
        draft = with_public_layers(draft)
    draft.write(path, folder)
    checked = check(path)
    return InitResult(path, draft.reviews, checked.problems, checked.warnings, checked.tables)
