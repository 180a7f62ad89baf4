"""The regions' population, GDP and urban share, in the past and in each scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.growth.demand.figures import figures, future_scenarios, variable
from dwellgrid.growth.demand.prices import in_prices_of
from dwellgrid.read.table import Table
from dwellgrid.read.tables import read_table
from dwellgrid.recipe.growth import EstimatedDemand

# A message names only this many of the places that lack a figure, so that its remedy is seen.
_MOST_PLACES = 5


class _Spellings(NamedTuple):
    """The columns or IAMC variables that give a term, and those that give it times population."""

    ratios: tuple[str, ...]
    totals: tuple[str, ...]


_TERM_SPELLINGS = {
    "gdp_per_person": _Spellings(
        ratios=("gdp_per_person", "gdp_per_capita", "GDP|PPP [per capita]"),
        totals=("gdp", "gdp_ppp", "GDP|PPP"),
    ),
    "urban_share": _Spellings(
        ratios=(
            "urban_share",
            "urban_share_pct",
            "Population|Urban|Share",
            "Population|Urban [Share]",
        ),
        totals=("urban_population", "Population|Urban"),
    ),
}

# A share that is a fraction is at most about 1, so a table with a greater one is in percent.
_MOST_FRACTION = 1.5
# A change of unit multiplies a series by 100 or more, and growth across the start by far less. This
# bound lies between the two.
_MOST_JUMP = 30


@dataclass(frozen=True)
class Economy:
    """The series that demand is estimated from.

    Attributes
    ----------
    source : str
        The tables that they came from, as messages name them.
    regions : sequence of str
        The regions' ids.
    variables : dict of str to pandas.DataFrame
        Rows of `scenario`, `year`, `region` and `value`, for each variable.
    terms : list of str
        The variables that explain volume per person: GDP per person, and urban share if the futures
        have it. The SSP tables of version 3 may not.
    """

    source: str
    regions: Sequence[str]
    variables: dict[str, pd.DataFrame]
    terms: list[str]

    def scenarios(self, start: int) -> list[str]:
        """Name the futures.

        Parameters
        ----------
        start : int
            The year that growth starts from.

        Returns
        -------
        list of str
            The scenarios that have a population after it.
        """
        return future_scenarios(self.variables["population"], start)

    def past_of(self, name: str, start: int) -> pd.DataFrame:
        """Give one variable's past.

        Parameters
        ----------
        name : str
            One of the `variables`.
        start : int
            The year that growth starts from.

        Returns
        -------
        pandas.DataFrame
            Years by regions, at the variable's own dates until the start, and in the start year.
        """
        dates = self.variables[name].year
        years = sorted({start, *dates[dates < start]})
        return self._variable(name, None, start, years)

    def past(self, start: int, years: Sequence[int] | pd.Index) -> pd.DataFrame:
        """Give population and the terms in some past years.

        Parameters
        ----------
        start : int
            The year that growth starts from.
        years : sequence of int
            The years wanted. Those outside the table's are unknown.

        Returns
        -------
        pandas.DataFrame
            A column for each, indexed by year and region.
        """
        return self._population_and_terms(None, start, list(years))

    def future(self, scenario: str, start: int) -> pd.DataFrame:
        """Give population and the terms in one scenario, and refuse any gap in them.

        Parameters
        ----------
        scenario : str
            One of the `scenarios`.
        start : int
            The year that growth starts from.

        Returns
        -------
        pandas.DataFrame
            A column for each, indexed by year and region. The years are the start, and each later
            one of the scenario's population.
        """
        people = self.variables["population"]
        later = people.year[(people.scenario == scenario) & (people.year > start)]
        future = self._population_and_terms(scenario, start, sorted({start, *later}))
        future.loc[future.population == 0, "population"] = np.nan
        for name, lacking in future.isna().items():
            if lacking.any():
                gaps = future.index[lacking]
                places = (f"{self.regions[region]} in {year}" for year, region in gaps)
                raise InputError(
                    f"{self.source} gives no {name} in {scenario} for "
                    f"{listed(places, _MOST_PLACES)}. Add "
                    "those rows: every region needs figures from the start year on."
                )
        return future

    def _population_and_terms(
        self, scenario: str | None, start: int, years: list[int]
    ) -> pd.DataFrame:
        names = ["population", *self.terms]
        columns = {name: self._variable(name, scenario, start, years).stack() for name in names}
        return pd.DataFrame(columns)

    def _variable(
        self, name: str, scenario: str | None, start: int, years: list[int]
    ) -> pd.DataFrame:
        return _years_by_regions(self.variables[name], scenario, start, years, len(self.regions))


def read_economy(
    section: EstimatedDemand, regions: Sequence[str], start: int, history: str | None
) -> Economy:
    """Read the tables of ``[growth.demand]``: its `table`, and its `scenarios` if that is one too.

    Parameters
    ----------
    section : EstimatedDemand
        The ``[growth.demand]`` table.
    regions : sequence of str
        The regions' ids. Rows of other regions are left out.
    start : int
        The year that growth starts from.
    history : str or None
        A further variable to read from the first table: past volume, unless that is a layer.

    Returns
    -------
    Economy
        The variables that all the tables have.
    """
    tables = _read_tables(section)
    source = " and ".join(table.source for table in tables)
    variables = _shared_variables(tables, regions, start)
    for name, rows in variables.items():
        _refuse_other_units(rows, start, f"{source}: {name}")
    terms = [name for name in variables if name != "population"]
    if history:
        if not variable(tables[0], history):
            raise InputError(
                f"[growth.demand] history: {history!r} is neither a layer nor a column of "
                f"{tables[0].source}."
            )
        variables[history] = figures(tables[0], history, regions, others=True)
    return Economy(source, regions, variables, terms)


def _read_tables(section: EstimatedDemand) -> list[Table]:
    """Read the one or two tables, and keep the rows for which `table_where` holds."""
    locations = [section.table]
    if isinstance(section.scenarios, str):
        locations.append(section.scenarios)
    tables = [read_table(path, ("region", "year", "scenario", "population")) for path in locations]
    where = section.table_where
    if not where:
        return tables
    # Of two tables, only one may have the columns that it tests, such as `model`. If neither has
    # them, it is applied all the same, so that it is refused.
    has_columns = [all(map(table.find, where.names)) for table in tables]
    for number, table in enumerate(tables):
        if has_columns[number] or not any(has_columns):
            tables[number] = table.where(where)
    return tables


def _shared_variables(
    tables: list[Table], regions: Sequence[str], start: int
) -> dict[str, pd.DataFrame]:
    """Join the variables that every table has. Urban share is left out if it has no future."""
    parts = [_variables(table, regions, start) for table in tables]
    for part in parts[1:]:
        past_gdp = parts[0]["gdp_per_person"]
        part["gdp_per_person"] = in_prices_of(past_gdp, part["gdp_per_person"], start)
    variables = {}
    for name in parts[0]:
        if all(name in part for part in parts):
            variables[name] = pd.concat([part[name] for part in parts], ignore_index=True)
    if "urban_share" in variables and not future_scenarios(variables["urban_share"], start):
        del variables["urban_share"]
    return variables


def _variables(table: Table, regions: Sequence[str], start: int) -> dict[str, pd.DataFrame]:
    """Population, GDP per person and, if the table has it, urban share as a fraction."""
    people = figures(table, "population", regions, others=True)
    found = {"population": people}
    for term, spellings in _TERM_SPELLINGS.items():
        if name := variable(table, *spellings.totals):
            totals = figures(table, name, regions, others=True)
            found[term] = _per_person(totals, people, start, len(regions))
        elif name := variable(table, *spellings.ratios):
            found[term] = figures(table, name, regions, others=True)
    if "gdp_per_person" not in found:
        gdp = _TERM_SPELLINGS["gdp_per_person"]
        names = listed(gdp.ratios + gdp.totals)
        raise InputError(f"{table.source} needs a column or variable for GDP: {names}.")
    if "urban_share" in found and found["urban_share"].value.max() > _MOST_FRACTION:
        found["urban_share"]["value"] /= 100
    return found


def _per_person(
    totals: pd.DataFrame, people: pd.DataFrame, start: int, region_count: int
) -> pd.DataFrame:
    """Divide totals by the people of the same year, who may have to be interpolated.

    The models of an SSP table differ in their years, and in where the past ends and the scenarios
    begin.
    """
    parts = []
    for scenario, rows in totals.groupby("scenario"):
        years = sorted(set(rows.year))
        by_year = _years_by_regions(people, str(scenario) or None, start, years, region_count)
        counts = by_year.to_numpy()[by_year.index.get_indexer(rows.year), rows.region]
        ratios = rows.value / np.where(counts > 0, counts, np.nan)
        parts.append(rows.assign(value=ratios))
    return pd.concat(parts).dropna()


def _years_by_regions(
    rows: pd.DataFrame, scenario: str | None, start: int, years: list[int], region_count: int
) -> pd.DataFrame:
    """Lay out a variable as years by regions. Years between its own are interpolated.

    A scenario's own figure comes first, then the past's, then the mean of the scenarios: SSP tables
    repeat the past in each.
    """
    own = rows[rows.scenario == scenario]
    past = rows[rows.scenario == ""]
    of_any_scenario = rows[rows.year <= start] if scenario else rows
    all_years = sorted({*years, *rows.year})
    table = pd.DataFrame(index=all_years, columns=range(region_count), dtype=float)
    for part in (own, past, of_any_scenario):
        means = part.groupby(["year", "region"]).value.mean()
        table = table.fillna(means.unstack())
    table = table.interpolate("index", limit_area="inside")
    return table.loc[years].rename_axis(index="year", columns="region")


def _refuse_other_units(rows: pd.DataFrame, start: int, what: str) -> None:
    """A past in millions beside a future in ones would make the demand wrong a millionfold."""
    medians = rows.groupby(["region", "year"]).value.median().reset_index()
    last_past = medians[medians.year < start].groupby("region").value.last()
    first_future = medians[medians.year > start].groupby("region").value.first()
    jumps = (first_future / last_past).dropna()
    if not len(jumps):
        return
    jump = jumps.median()
    if not 1 / _MOST_JUMP < jump < _MOST_JUMP:
        raise InputError(
            f"{what} is multiplied by {jump:.3g} across the start, {start}. Give past and future "
            "in one unit."
        )
