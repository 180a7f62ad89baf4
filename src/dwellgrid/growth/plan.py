"""Which dates are grown, and in which of them people are mapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dwellgrid.errors import LimitError, RecipeError, listed
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.study.study import Study
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed

# The longest usual scenarios end in 2300. A later year is a slip, and would be grown by decades.
MAX_YEARS_GROWN = 300


def growth_section(study: Study) -> GrowthSection:
    """Give a recipe's ``[growth]`` table, and refuse a recipe that has none.

    Parameters
    ----------
    study : Study
        The study to be grown.

    Returns
    -------
    GrowthSection
        The table.
    """
    section = study.recipe.growth
    if section is None:
        raise RecipeError(
            f"{study.loaded.name} has no [growth] table. Add one, with `start`, `urban` and "
            "`demand`."
        )
    return section


@dataclass(frozen=True)
class GrowthPlan:
    """The years to grow each scenario to.

    Attributes
    ----------
    start : int
        The year that growth starts from.
    years : dict
        Each scenario's years, by its name.
    """

    start: int
    years: dict[str, list[int]]

    @classmethod
    def of(cls, demand: Demand, start: int, wanted: tuple[int, ...] | None) -> Self:
        """Plan the years of each scenario that has a demand.

        Parameters
        ----------
        demand : Demand
            What each scenario asks for.
        start : int
            The year that growth starts from.
        wanted : tuple of int or None
            The recipe's `years`; None for the demand's own.

        Returns
        -------
        GrowthPlan
            The years to write.
        """
        years = {scenario: demand.years(scenario, wanted) for scenario in demand.paths}
        return cls(start, years)

    @property
    def dates(self) -> list[When]:
        """Every date to be grown, scenario by scenario."""
        return [When(year, scenario) for scenario, years in self.years.items() for year in years]

    def require_horizon(self) -> None:
        """Refuse to grow further into the future than any scenario goes."""
        last = max(when.year for when in self.dates)
        span = last - self.start
        if span > MAX_YEARS_GROWN:
            raise LimitError(
                f"Growing from {self.start} to {last} is {span:,} years, and the limit is "
                f"{MAX_YEARS_GROWN}. Correct the demand's years or `start`, or end `years` sooner."
            )

    def peopled_dates(self, study: Study) -> list[When]:
        """Choose the dates whose people are mapped, and note those that have no totals.

        Parameters
        ----------
        study : Study
            Its totals say how many people each future has. Those that do not fit its census are
            refused here, before anything is grown.

        Returns
        -------
        list of When
            The grown dates that have totals and no census.
        """
        calendar = study.calendar
        self._require_scenarios(study)
        if not calendar.censuses:
            return []
        uncounted = [when for when in self.dates if not calendar.census(when.year)]
        peopled = [when for when in uncounted if calendar.total(when)]
        unpeopled = [when for when in uncounted if when not in peopled]
        if unpeopled:
            study.notes.add(
                f"There are no [[totals]] for {listed(unpeopled)}, so their people are not mapped."
            )
        for when in peopled:
            calendar.counts(when)
        return peopled

    def after_start(self, validations: Sequence[Placed]) -> list[Placed]:
        """Choose the validation counts that can test the people of a grown city.

        Parameters
        ----------
        validations : sequence of Placed
            All the recipe's validation counts.

        Returns
        -------
        list of Placed
            Those of a year after the start.
        """
        return [zones for zones in validations if zones.when.year > self.start]

    def _require_scenarios(self, study: Study) -> None:
        """Refuse totals by scenario that have no census to learn from, or no demand so named."""
        calendar = study.calendar
        scenarios = [totals.when.scenario for totals in calendar.totals if totals.when.scenario]
        named = list(dict.fromkeys(scenarios))
        if not named:
            return
        if not calendar.censuses:
            raise RecipeError(
                "Future people need a [[census]] block to learn from. Add one, or leave out the "
                "[[totals]]."
            )
        if self.years.keys().isdisjoint(named):
            raise RecipeError(
                f"The [[totals]] have the scenarios {listed(named)}, and the demand has "
                f"{listed(self.years)}. Name them alike."
            )
