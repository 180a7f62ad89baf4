"""The regions' population, GDP and urban share, in the past and in each scenario."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.growth.demand.figures import figures, variable
from dwellgrid.read.table import Table
from dwellgrid.read.tables import read_table
from dwellgrid.recipe.growth import EstimatedDemand

SPELLINGS = {
    "gdp_per_person": (
        ("gdp_per_person", "gdp_per_capita", "GDP|PPP [per capita]"),
        ("gdp", "gdp_ppp", "GDP|PPP"),
    ),
    "urban_share": (
        ("urban_share", "urban_share_pct", "Population|Urban|Share", "Population|Urban [Share]"),
        ("urban_population", "Population|Urban"),
    ),
}
"""For each term of the panel, the columns or IAMC variables that give it, and those that give it times population."""


@dataclass(frozen=True)
class Economy:
    """Rows of `scenario`, `year`, `region` and `value`, for each variable."""

    source: str
    regions: Sequence[str]
    variables: dict[str, pd.DataFrame]
    terms: list[str]  # The SSP tables of version 3 may lack urban share.

    def scenarios(self, start: int) -> list[str]:
        rows = self.variables["population"]
        return rows.scenario[(rows.year > start) & (rows.scenario != "")].unique().tolist()

    def past_of(self, name: str, start: int) -> pd.DataFrame:
        """A variable as years by regions, at its own dates until the start, and in the start year."""
        years = self.variables[name].year
        return self._at(name, None, start, sorted({start, *years[years < start]}))

    def past(self, start: int, years: Sequence[int] | pd.Index) -> pd.DataFrame:
        """Population and the terms, by year and region; unknown outside the table's years."""
        return self._terms(None, start, list(years))

    def future(self, scenario: str, start: int) -> pd.DataFrame:
        """The same for the start and for each later year of a scenario's population."""
        rows = self.variables["population"]
        years = sorted({start, *rows.year[(rows.scenario == scenario) & (rows.year > start)]})
        terms = self._terms(scenario, start, years)
        terms.loc[terms.population == 0, "population"] = np.nan
        for name, lacking in terms.isna().items():
            if lacking.any():
                places = (
                    f"{self.regions[region]} in {year}" for year, region in terms.index[lacking]
                )
                raise InputError(
                    f"{self.source} gives no {name} in {scenario} for {listed(places, 5)}. Add those rows: every "
                    "region needs figures from the start year on."
                )
        return terms

    def _terms(self, scenario: str | None, start: int, years: list[int]) -> pd.DataFrame:
        names = ["population", *self.terms]
        return pd.DataFrame(
            {name: self._at(name, scenario, start, years).stack() for name in names}
        )

    def _at(self, name: str, scenario: str | None, start: int, years: list[int]) -> pd.DataFrame:
        return _by_year(self.variables[name], scenario, start, years, len(self.regions))


def _by_year(
    rows: pd.DataFrame, scenario: str | None, start: int, years: list[int], regions: int
) -> pd.DataFrame:
    """A variable as years by regions. Years between are interpolated.

    A scenario's own figure comes first, then the past's, then the mean of the scenarios: SSP tables repeat the past in
    each.
    """
    table = pd.DataFrame(index=sorted({*years, *rows.year}), columns=range(regions), dtype=float)
    for part in (
        rows[rows.scenario == scenario],
        rows[rows.scenario == ""],
        rows[rows.year <= start] if scenario else rows,
    ):
        table = table.fillna(part.groupby(["year", "region"]).value.mean().unstack())
    return (
        table.interpolate("index", limit_area="inside")
        .loc[years]
        .rename_axis(index="year", columns="region")
    )


def _per_person(
    totals: pd.DataFrame, people: pd.DataFrame, start: int, regions: int
) -> pd.DataFrame:
    """Divide by the people of the same year. The models of an SSP table differ in their years, and in where the past
    ends and the scenarios begin."""
    parts = []
    for scenario, rows in totals.groupby("scenario"):
        by_year = _by_year(people, str(scenario) or None, start, sorted(set(rows.year)), regions)
        count = by_year.to_numpy()[by_year.index.get_indexer(rows.year), rows.region]
        parts.append(rows.assign(value=rows.value / np.where(count > 0, count, np.nan)))
    return pd.concat(parts).dropna()


def read_economy(
    section: EstimatedDemand, regions: Sequence[str], start: int, history: str | None
) -> Economy:
    """Read `table`, and `scenarios` if it is a table too. `history` is a further variable to read."""
    locations = [
        section.table,
        *([section.scenarios] if isinstance(section.scenarios, str) else []),
    ]
    tables = [read_table(path, ("region", "year", "scenario", "population")) for path in locations]
    if (
        where := section.table_where
    ):  # Of two tables, only one may have the columns that it tests, such as `model`.
        fits = [all(map(table.find, where.names)) for table in tables]
        tables = [
            table.where(where) if fit or not any(fits) else table
            for table, fit in zip(tables, fits, strict=True)
        ]
    source = " and ".join(table.source for table in tables)
    parts = [_variables(table, regions, start) for table in tables]
    names = [name for name in parts[0] if all(name in part for part in parts)]
    variables = {
        name: pd.concat([part[name] for part in parts], ignore_index=True) for name in names
    }
    shares = variables.get("urban_share")
    if shares is not None and not ((shares.year > start) & (shares.scenario != "")).any():
        del variables["urban_share"]
    for name, rows in variables.items():
        _refuse_other_units(rows, start, f"{source}: {name}")
    terms = [name for name in variables if name != "population"]
    if history:
        if not variable(tables[0], history):
            raise InputError(
                f"[growth.demand] history: {history!r} is neither a layer nor a column of {tables[0].source}."
            )
        variables[history] = figures(tables[0], history, regions, others=True)
    return Economy(source, regions, variables, terms)


def _variables(table: Table, regions: Sequence[str], start: int) -> dict[str, pd.DataFrame]:
    """Population, GDP per person and, if the table has it, urban share as a fraction."""
    people = figures(table, "population", regions, others=True)
    found = {"population": people}
    for term, (ratios, totals) in SPELLINGS.items():
        if name := variable(table, *totals):
            found[term] = _per_person(
                figures(table, name, regions, others=True), people, start, len(regions)
            )
        elif name := variable(table, *ratios):
            found[term] = figures(table, name, regions, others=True)
    if "gdp_per_person" not in found:
        raise InputError(
            f"{table.source} needs a column or variable for GDP: {listed(sum(SPELLINGS['gdp_per_person'], ()))}."
        )
    if "urban_share" in found and found["urban_share"].value.max() > 1.5:
        found["urban_share"]["value"] /= 100
    return found


def _refuse_other_units(rows: pd.DataFrame, start: int, what: str) -> None:
    """A past in millions beside a future in ones would give a demand that is wrong a millionfold."""
    by_region = rows.groupby(["region", "year"]).value.median().reset_index()
    last = by_region[by_region.year < start].groupby("region").value.last()
    first = by_region[by_region.year > start].groupby("region").value.first()
    if len(ratios := (first / last).dropna()) and not 1 / 30 < (ratio := ratios.median()) < 30:
        raise InputError(
            f"{what} is multiplied by {ratio:.3g} across the start, {start}. Give past and future in one unit."
        )
