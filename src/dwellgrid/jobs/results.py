"""What the jobs return: a folder of outputs, its summary, and ways to look at both."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.report import wording
from dwellgrid.when import When

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Result:
    """The outputs of one run. Printed, it gives the command's closing summary."""

    folder: Path
    """Where the files are."""
    summary: dict[str, Any]
    """The contents of ``summary.json``."""
    _stamps: dict[str, tuple[int, int] | None] = field(
        init=False, compare=False, default_factory=dict
    )

    def __post_init__(self) -> None:
        self._stamps.update({name: _stamp(self.folder / name) for name in self.summary["outputs"]})

    def __str__(self) -> str:
        return wording.closing(self.summary, self.folder)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.folder}>"

    def _repr_html_(self) -> str:
        """Show the report in a notebook, in a frame that keeps its scripts and styles apart."""
        if "report.html" not in self._stamps:
            return f"<pre>{escape(str(self))}</pre>"
        page = escape(self.path("report.html").read_text("utf-8"))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:760px;border:0" srcdoc="{page}"></iframe>'

    def path(self, name: str) -> Path:
        """One of this run's files. It is an error if a later run has replaced it."""
        if name not in self._stamps:
            raise RecipeError(f"This run wrote no {name}. It wrote {listed(self._stamps)}.")
        if _stamp(self.folder / name) != self._stamps[name]:
            raise InputError(
                f"{self.folder / name} has been replaced or removed since this run. "
                "Give each run an `out` of its own, or `.load()` what you need before the next."
            )
        return self.folder / name


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


class MapResult(Result):
    """Population maps, by year and by any scenario."""

    @property
    def population(self) -> "xr.DataArray":
        """People per cell by ``year``, ``y`` and ``x``, with its CRS. Cells are read only when they are used.

        Where there are scenarios they are the first dimension, and each holds the years that they all share.
        """
        from dwellgrid.zonal.arrays import ORIGINS_KEY, Origin, Origins
        from dwellgrid.zonal.stored import read_homes_of_maps

        cube = self._cube("population", self._dates("population"), "people per cell")
        years = {When(year["year"], year["scenario"]): year for year in self.summary["years"]}
        homes = read_homes_of_maps(
            {when: self.folder / year["file"] for when, year in years.items()}
        )
        origins = {when: Origin(homes[when], years[when]["people"]) for when in homes}
        return cube.assign_attrs({ORIGINS_KEY: Origins.of(origins)})

    def change(self, first: int, last: int) -> "xr.DataArray":
        """People gained by each cell from one year to another; NaN where either map is."""
        from dwellgrid.zonal.arrays import ORIGINS_KEY, Origins

        cube = self.population
        if absent := [year for year in (first, last) if year not in cube.year]:
            raise RecipeError(
                f"There is no map of {absent[0]}. Choose from: {listed(cube.year.values, 30)}."
            )
        change = cube.sel(year=last, drop=True) - cube.sel(year=first, drop=True)
        by_date = cube.attrs[ORIGINS_KEY].by_date
        origins = {}
        for scenario in {when.scenario for when in by_date if when.year in (first, last)}:
            earlier, later = (
                When(y, scenario) if When(y, scenario) in by_date else When(y)
                for y in (first, last)
            )
            if (
                earlier in by_date
                and later in by_date
                and (earlier.scenario or later.scenario) == scenario
            ):
                minus = self.folder / f"population_{earlier.label}.tif"
                origins[When(last, scenario)] = by_date[later]._replace(minus=minus)
        return change.rename("change").assign_attrs(cube.attrs | {ORIGINS_KEY: Origins.of(origins)})

    def plot(
        self, year: int | None = None, scenario: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw people per km2 with Matplotlib; by default of the last year, in the first scenario."""
        from dwellgrid.report.figure import draw_density

        when = _choose(self._dates("population"), year, scenario)
        return draw_density(self.path(f"population_{when.label}.tif"), f"Population, {when}", ax)

    def _dates(self, name: str) -> list[When]:
        """The dates of the rasters `NAME_YEAR.tif` and `NAME_YEAR_SCENARIO.tif`."""
        if not (dates := wording.dates(self.summary, name)):
            raise RecipeError(f"This run wrote no {name} maps. It wrote {listed(self._stamps)}.")
        return dates

    def _cube(self, name: str, dates: list[When], units: str) -> "xr.DataArray":
        from dwellgrid.read.cube import open_cube

        files = {when: f"{name}_{when.label}.tif" for when in dates}
        years = sorted({when.year for when in dates})
        scenarios: list[str | None] = list(
            dict.fromkeys(when.scenario for when in dates if when.scenario)
        )
        rows = [
            [files.get(When(y, s)) or files.get(When(y), "") for y in years]
            for s in scenarios or [None]
        ]
        if scenarios:
            cube = open_cube(
                np.array(rows), self.path, {"scenario": scenarios, "year": years}, units=units
            )
        else:
            cube = open_cube(np.array(rows[0]), self.path, {"year": years}, units=units)
        return cube.rename(name).assign_attrs(recipe_hash=self.summary["recipe"]["hash"])


class GrowResult(MapResult):
    """Grown cities, and their people if the recipe has a census and totals by scenario."""

    @property
    def urban(self) -> "xr.DataArray":
        """1 on urban land and 0 elsewhere, as a cube like `population`."""
        return self._cube("urban", self._dates("urban"), "1 on urban land")

    @property
    def likelihood(self) -> "xr.DataArray":
        """The share of the runs in which each cell is urban."""
        return self._cube("likelihood", self._dates("likelihood"), "share of the runs")

    @property
    def volume(self) -> "xr.DataArray":
        """Built volume in cubic metres a cell."""
        return self._cube("volume", self._dates("volume"), "m3 per cell")

    def plot(
        self, year: int | None = None, scenario: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw people per km2, or without a census the likelihood of being urban."""
        from dwellgrid.report.figure import draw_share

        if wording.dates(self.summary, "population"):
            return super().plot(year, scenario, ax)
        when = _choose(self._dates("likelihood"), year, scenario)
        return draw_share(self.path(f"likelihood_{when.label}.tif"), f"Urban land, {when}", ax)


class CompareResult(Result):
    """Models, sets of layers and published rasters, ranked on one validation."""

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each entry, the best first."""
        import pandas as pd

        from dwellgrid.evaluate.ranking import flat_rows

        return pd.DataFrame(flat_rows(self.summary["comparison"]))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each entry's error as a bar, with Matplotlib."""
        from dwellgrid.report.figure import draw_ranking

        return draw_ranking(self.summary["comparison"]["rows"], ax)


def _choose(dates: list[When], year: int | None, scenario: str | None) -> When:
    found = [when for when in dates if year in (None, when.year)]
    if scenario is not None:
        known = any(when.scenario == scenario for when in dates)
        found = [when for when in found if known and when.scenario in (None, scenario)]
    if not found:
        raise RecipeError(f"There is no such map. Choose from: {listed(dates, 30)}.")
    return max(found, key=lambda when: when.year)
