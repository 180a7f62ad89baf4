"""What a simulation tells the summary: its record, its notes and its cautions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.growth.demand.demand import Demand, in_year
from dwellgrid.growth.simulate import Future, Simulation
from dwellgrid.summary.growth import DemandRecord, GrownLayersRecord, GrowthRecord, StockRecord
from dwellgrid.when import When

# The most dates of a layer whose stocks are shown. Each costs a pass over the regions.
_MOST_HISTORY = 8
# A note names only this many shortfalls, or doubtful dates, so that it stays one sentence.
_MOST_SHORTFALLS = 5
_MOST_DOUBTS = 3
# A demand below this share of the base map's stock is noted. The last 1% may be only rounding.
_FALLING_DEMAND = 0.99
# An error in people is noted if it is this many times a simple rule's, and not only by rounding.
_CLEARLY_WORSE = 1.1
_ROUNDING_ERROR = 1e-3

# A map of growth means little if the demand's interval cannot tell that growth from none, or from
# twice as much. It is let pass while the doubt is a small share of what stands already, for then
# the map is near the base map in any case.
_SMALL_DOUBT = 0.1
# It also means little, whatever the growth, if the interval's upper end is three times its lower.
_GREAT_DOUBT = 0.5
# Regions with less than this share of the demand do not decide what the whole map is worth.
_FEW_REGIONS = 0.1


class _Doubt(NamedTuple):
    """The region whose demand is most in doubt at one date. These sort by their margin."""

    margin_m3: float
    demand_m3: float
    base_m3: float
    region: int
    when: When


def growth_record(simulation: Simulation, futures: Sequence[Future]) -> GrowthRecord:
    """Describe a simulation for the summary.

    Parameters
    ----------
    simulation : Simulation
        The land, the demand and the fitted method.
    futures : sequence of Future
        The scenarios that it has grown.

    Returns
    -------
    GrowthRecord
        The summary's `growth`.
    """
    section = simulation.land.section
    demand = simulation.demand
    method = simulation.method
    return GrowthRecord(
        cautions=[*_uncertainty_cautions(simulation, futures), *demand.cautions],
        method=section.method,
        start=section.start,
        layers=GrownLayersRecord(urban=section.urban, volume=section.volume),
        runs=section.runs,
        unit=demand.unit,
        years=sorted({year for future in futures for year in future.stock}),
        scenarios=[future.scenario for future in futures],
        regions=list(simulation.land.regions),
        drivers=list(section.drivers),
        sites=len(method.sites),
        history=list(_stock_records(simulation)),
        demand=[row for future in futures for row in _demand_records(simulation, future)],
        estimate=demand.estimate,
        model=method.model,
        check=method.check,
        kept_runs=section.keep_runs or None,
    )


def growth_notes(simulation: Simulation, growth: GrowthRecord) -> Iterator[str]:
    """Say what a user should know before trusting the grown maps.

    Parameters
    ----------
    simulation : Simulation
        Its demand may have notes of its own, and its land may lack an `exclude`.
    growth : GrowthRecord
        Its record, which shows demand that was not met or that falls, and a poor hindcast.

    Yields
    ------
    str
        One of the summary's warnings.
    """
    yield from simulation.demand.notes
    for scenario in growth.scenarios:
        rows = [row for row in growth.demand if row.scenario == scenario]
        yield from _shortfall_notes(growth, scenario, rows)
        yield from _falling_demand_notes(growth, scenario, rows)
    yield from _hindcast_notes(growth)
    if simulation.land.section.exclude is None:
        yield (
            "[growth] has no `exclude`, so nothing keeps new building off water or protected land."
        )


def people_notes(growth: GrowthRecord) -> Iterator[str]:
    """Say if the people of the last census were replayed less well than by a simple rule.

    Parameters
    ----------
    growth : GrowthRecord
        A simulation's record, with its `people`.

    Yields
    ------
    str
        One of the summary's warnings.
    """
    check = growth.people.check if growth.people else None
    if check is None:
        return
    best_rule = min(check.rules, key=check.rules.__getitem__)
    if check.relative_mae > _CLEARLY_WORSE * check.rules[best_rule] + _ROUNDING_ERROR:
        yield (
            f"In their hindcast of {check.from_year} to {check.to_year}, the people were placed "
            f"worse than with {best_rule}."
        )


def _shortfall_notes(
    growth: GrowthRecord, scenario: str, rows: list[DemandRecord]
) -> Iterator[str]:
    """Name the demand that was not met, the greatest shortfall first."""
    short = [row for row in rows if row.shortfall]
    if not short:
        return
    short.sort(key=lambda row: -row.shortfall)
    decimals = 0 if growth.unit == "m3" else 2
    gaps = [
        f"{row.shortfall:,.{decimals}f} {growth.unit} in {row.region} by {row.year}"
        for row in short
    ]
    shortfall = listed(gaps, _MOST_SHORTFALLS)
    yield f"In {scenario} there is no room for all the demand. The shortfall is {shortfall}."


def _falling_demand_notes(
    growth: GrowthRecord, scenario: str, rows: list[DemandRecord]
) -> Iterator[str]:
    """Name the regions whose demand asks for less than there is."""
    # The history ends with the start, so each region is left with its stock then.
    base = {row.region: row.stock for row in growth.history}
    falling = [row.region for row in rows if row.demand < _FALLING_DEMAND * base[row.region]]
    if falling:
        yield (
            f"In {scenario} the demand of {listed(dict.fromkeys(falling))} falls below the stock "
            f"of {growth.start}. Nothing is demolished. Demand is the whole stock, rural cells "
            "included, and not the growth."
        )


def _hindcast_notes(growth: GrowthRecord) -> Iterator[str]:
    """Say if the method replayed the past less well than a simple rule did."""
    skill = growth.check
    if skill is None or skill.figure_of_merit is None or skill.baseline_figure_of_merit is None:
        return
    if skill.figure_of_merit < skill.baseline_figure_of_merit:
        yield (
            f"In its hindcast of {skill.from_year} to {skill.to_year}, the model did worse than "
            f"{skill.baseline}."
        )


def _uncertainty_cautions(simulation: Simulation, futures: Sequence[Future]) -> Iterator[str]:
    """Say if an estimated demand's interval is so wide that the maps mean little."""
    land = simulation.land
    doubts = [doubt for future in futures for doubt in _doubts(simulation.demand, future)]
    if not doubts:
        return
    dates = listed([doubt.when for doubt in doubts], _MOST_DOUBTS)
    worst = max(doubts)
    place = "" if land.zoning is None else f" in {land.regions[worst.region]}"
    low_m3 = max(worst.demand_m3 - worst.margin_m3, 0)
    high_m3 = worst.demand_m3 + worst.margin_m3
    yield (
        f"The demand is so uncertain that the maps of {dates} mean little. Its 95% interval{place} "
        f"for {worst.when} runs from {low_m3:,.0f} to {high_m3:,.0f} m3, against "
        f"{worst.base_m3:,.0f} in {land.section.start}. Give [growth.demand] more years or regions "
        "of history, or give the demand as a table."
    )


def _doubts(demand: Demand, future: Future) -> Iterator[_Doubt]:
    """Give the worst region of each year in which much of a scenario's demand is in doubt."""
    if not demand.margins:
        return
    path = demand.paths[future.scenario]
    base_m3 = path.iloc[0].to_numpy()
    for year in future.stock:
        demand_m3 = in_year(path, year)
        margin_m3 = in_year(demand.margins[future.scenario], year)
        size_m3 = np.maximum(demand_m3, base_m3)
        hides_growth = margin_m3 > np.maximum(np.abs(demand_m3 - base_m3), _SMALL_DOUBT * base_m3)
        in_doubt = hides_growth | (margin_m3 > _GREAT_DOUBT * size_m3)
        if size_m3[in_doubt].sum() > _FEW_REGIONS * size_m3.sum():
            region = int(np.argmax(np.where(in_doubt, margin_m3, 0)))
            when = When(year, future.scenario)
            yield _Doubt(margin_m3[region], demand_m3[region], base_m3[region], region, when)


def _stock_records(simulation: Simulation) -> Iterator[StockRecord]:
    for year, stocks in _past_stocks(simulation).items():
        for region, stock in zip(simulation.land.regions, stocks, strict=True):
            if np.isfinite(stock):
                yield StockRecord(year=year, region=region, stock=stock)


def _past_stocks(simulation: Simulation) -> dict[int, np.ndarray]:
    """The regions' stocks by year until the start: an estimate's history, or else the layer's."""
    land = simulation.land
    demand = simulation.demand
    if demand.history is not None:
        return dict(zip(demand.history.index, demand.history.to_numpy(), strict=True))
    start = land.section.start
    dates = land.stack.graph.dates(land.measured(by_volume=demand.by_volume))
    earlier = [year for year in dates if year < start]
    years = [*earlier, start][-_MOST_HISTORY:]
    return {year: land.survey(year).stock(by_volume=demand.by_volume) for year in years}


def _demand_records(simulation: Simulation, future: Future) -> Iterator[DemandRecord]:
    demand = simulation.demand
    scenario = future.scenario
    for year, stock in future.stock.items():
        wanted = in_year(demand.paths[scenario], year)
        if demand.margins:
            margins = in_year(demand.margins[scenario], year)
        else:
            margins = np.full(len(wanted), np.nan)
        for number, region in enumerate(simulation.land.regions):
            yield DemandRecord(
                scenario=scenario,
                year=year,
                region=region,
                demand=wanted[number],
                low=np.maximum(wanted[number] - margins[number], 0),
                high=wanted[number] + margins[number],
                stock=stock[number],
                shortfall=future.shortfall[year][number],
            )
