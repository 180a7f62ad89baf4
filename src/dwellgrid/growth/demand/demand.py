"""Demand: the stock that each region must reach, by scenario and year."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.growth.demand.figures import figures, variable
from dwellgrid.growth.sites.land import Land
from dwellgrid.read.table import Table
from dwellgrid.read.tables import read_table
from dwellgrid.study.pace import beyond_growth
from dwellgrid.when import bracket, file_safe

UNNAMED = "future"
"""The scenario of a table that names none."""


@dataclass(frozen=True)
class Demand:
    """Stocks in cubic metres if `by_volume`, else in square kilometres of urban land.

    Each path is one scenario's table of years (from the start, with the base map's stock) by regions.
    """

    by_volume: bool
    paths: dict[str, pd.DataFrame]
    margins: dict[str, pd.DataFrame] = field(
        default_factory=dict
    )  # Half the 95% interval, if estimated.
    history: pd.DataFrame | None = None
    estimate: dict[str, Any] | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()  # Why the maps may mean little.

    def __post_init__(self) -> None:
        names = pd.Series(list(self.paths))
        if len(
            alike := names[
                names.map(lambda name: file_safe(name).casefold()).duplicated(keep=False)
            ]
        ):
            raise InputError(
                f"The scenarios {listed(map(repr, alike))} would get the same file names. Rename them."
            )

    @property
    def unit(self) -> str:
        return "m3" if self.by_volume else "km2"

    @property
    def most_needed(self) -> np.ndarray:
        """What each region must gain, in the scenario and year that ask most of it."""
        return np.max([path.max() - path.iloc[0] for path in self.paths.values()], axis=0)

    def years(self, scenario: str, wanted: tuple[int, ...] | None) -> list[int]:
        """The years to write: by default the demand's own. Wanted years until the start are the past, and left out."""
        start, *known = self.paths[scenario].index.tolist()
        years = [year for year in wanted or known if year > start]
        if not years or years[-1] > known[-1]:
            raise RecipeError(
                f"`years` has {listed(wanted or ())}, but the demand of {scenario!r} lets cities grow only from "
                f"{start + 1} to {known[-1]}. Change `years`, or extend the demand."
            )
        return years


def in_year(path: pd.DataFrame, year: int) -> np.ndarray:
    """Each region's figure, on the straight line between the path's years."""
    return np.array([np.interp(year, path.index, column) for column in path.to_numpy().T])


def read_demand(location: str, land: Land) -> Demand:
    """Read a table of stocks. One that has the start year is scaled to equal the base map then."""
    table, start = (
        read_table(location, ("year", "scenario", "region", "volume_m3", "area_km2")),
        land.section.start,
    )
    column = _measure(table, land)
    by_volume, rows = column == "volume_m3", figures(table, column, land.regions, others=False)
    stock = land.survey(start).stock(by_volume)
    if rows.scenario.eq("").all():
        rows["scenario"] = UNNAMED
    paths = {}
    notes = []
    cautions = []
    for scenario in rows.scenario[(rows.year > start) & (rows.scenario != "")].unique():
        # The past serves every scenario, and a scenario's own figure comes first.
        own = rows[rows.scenario.isin(["", scenario])].sort_values("scenario")
        given = own.pivot_table("value", "year", "region", "last")
        given = given.reindex(index=sorted({start, *given.index}), columns=range(len(stock)))
        if len(
            lacking := [land.regions[region] for region in given.columns[given.iloc[-1].isna()]]
        ):
            raise InputError(
                f"{table.source} has no demand for {listed(lacking)} in {given.index[-1]} ({scenario}). "
                "Add their rows, or leave those polygons out of `regions`."
            )
        base, unexplained = _in_start_year(given, stock, start)
        ratio = np.divide(stock, base, out=np.ones(len(stock)), where=(base > 0) & (stock > 0))
        if (worst := ratio[np.argmax(np.abs(np.log(ratio)))]) < 0.99 or worst > 1.01:
            notes.append(
                f"The demand of {scenario} was scaled, by up to {worst:.3g}, to equal the base map in {start}."
            )
        if unexplained:
            cautions.append(
                f"The demand of {scenario} for {listed(land.regions[region] for region in unexplained)} is further "
                f"from the base map than growth can explain. If it is of a larger region or in another unit, the maps "
                f"are wrong: add its figure for {start} to {table.source}, so that only its growth is used."
            )
        path = given.loc[start:] * ratio
        path.loc[start] = stock
        paths[scenario] = path.interpolate("index")
    if not paths:
        raise InputError(
            f"{table.source} has no scenario with a year after the start, {start}. Add rows, or change `start`."
        )
    return Demand(by_volume, paths, notes=tuple(notes), cautions=tuple(cautions))


def _in_start_year(
    given: pd.DataFrame, stock: np.ndarray, start: int
) -> tuple[np.ndarray, list[int]]:
    """Each region's figure to scale to the base map, if any; and the regions that need one but have none.

    A table that only has years around the start is taken as it stands, unless it cannot be of the same place.
    """
    base = given.loc[start].to_numpy(copy=True)
    unexplained = []
    for region in np.flatnonzero(np.isnan(base) & (stock > 0)).tolist():
        figures = given[region].dropna()
        around = bracket(start, figures.index.tolist())
        if not beyond_growth({year: figures[year] / stock[region] for year, _ in around}, start):
            continue
        if len(around) > 1:
            base[region] = sum(share * figures[year] for year, share in around)
        else:
            unexplained.append(region)
    return base, unexplained


def _measure(table: Table, land: Land) -> str:
    """A table with both measures is read by volume if there is a volume layer."""
    found = [name for name in ("volume_m3", "area_km2") if variable(table, name)]
    if not found:
        raise InputError(
            f"{table.source} needs a column `volume_m3` or `area_km2`. It has: {listed(table.columns, 30)}."
        )
    if not land.section.volume and found == ["volume_m3"]:
        raise RecipeError(
            f"{table.source} demands volume. Name the layer in [growth] `volume`, or give `area_km2`."
        )
    return found[0] if land.section.volume else found[-1]
