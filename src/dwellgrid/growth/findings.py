"""What a simulation tells the summary."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.growth.demand.demand import in_year
from dwellgrid.growth.simulate import Future, Simulation
from dwellgrid.when import When

_MOST_HISTORY = 8

# A map of growth means little if the demand's interval cannot tell that growth from none, or from twice as much. It is
# let pass while the doubt is a small share of what stands already, for then the map is near the base map in any case.
_SMALL_DOUBT = 0.1
# It also means little, whatever the growth, if the interval's upper end is three times its lower end.
_GREAT_DOUBT = 0.5
_FEW_REGIONS = 0.1  # Regions that hold less than this share of the demand do not decide what the whole map is worth.


def findings(simulation: Simulation, futures: Sequence[Future]) -> dict[str, Any]:
    """The summary's `growth`."""
    section, demand, method = simulation.land.section, simulation.demand, simulation.method
    return {
        "cautions": [*_too_wide(simulation, futures), *demand.cautions],
        "method": section.method,
        "start": section.start,
        "layers": {"urban": section.urban, "volume": section.volume},
        "runs": section.runs,
        "unit": demand.unit,
        "years": sorted({year for future in futures for year in future.stock}),
        "scenarios": [future.scenario for future in futures],
        "regions": simulation.land.regions,
        "drivers": section.drivers,
        "sites": len(method.sites),
        "history": list(_history(simulation)),
        "demand": [row for future in futures for row in _demand(simulation, future)],
        "estimate": demand.estimate,
        "model": method.model,
        "check": method.check,
    }


def warnings(growth: dict[str, Any]) -> Iterator[str]:
    """Name the demand that was not met, and that which asks for less than there is."""
    unit, base = growth["unit"], {row["region"]: row["stock"] for row in growth["history"]}
    decimals = 0 if unit == "m3" else 2
    for scenario in growth["scenarios"]:
        rows = [row for row in growth["demand"] if row["scenario"] == scenario]
        if short := sorted(
            (row for row in rows if row["shortfall"]), key=lambda row: -row["shortfall"]
        ):
            gaps = (
                f"{row['shortfall']:,.{decimals}f} {unit} in {row['region']} by {row['year']}"
                for row in short
            )
            yield f"In {scenario} there is no room for all the demand. The shortfall is {listed(gaps, 5)}."
        if low := dict.fromkeys(
            row["region"] for row in rows if row["demand"] < 0.99 * base[row["region"]]
        ):
            yield (
                f"In {scenario} the demand of {listed(low)} falls below the stock of {growth['start']}. Nothing is "
                "demolished. Demand is the whole stock, rural cells included, and not the growth."
            )
    if (check := growth["check"]) and check.get("figure_of_merit", 1) < check.get(
        "baseline_figure_of_merit", 0
    ):
        yield f"In its hindcast of {check['from']} to {check['to']}, the model did worse than {check['baseline']}."


def _too_wide(simulation: Simulation, futures: Sequence[Future]) -> Iterator[str]:
    """Say if the interval of an estimated demand is so wide that the maps mean little, and give the worst case."""
    demand = simulation.demand
    found = []
    for future in futures if demand.margins else ():
        path = demand.paths[future.scenario]
        base = path.iloc[0].to_numpy()
        for year in future.stock:
            wanted = in_year(path, year)
            margin = in_year(demand.margins[future.scenario], year)
            wide = margin > np.maximum(np.abs(wanted - base), _SMALL_DOUBT * base)
            wide |= margin > _GREAT_DOUBT * np.maximum(wanted, base)
            size = np.maximum(wanted, base)
            if size[wide].sum() > _FEW_REGIONS * size.sum():
                region = int(np.argmax(margin * wide))
                found.append(
                    (
                        margin[region],
                        wanted[region],
                        base[region],
                        region,
                        When(year, future.scenario),
                    )
                )
    if not found:
        return
    margin, wanted, base, region, when = max(found)
    place = "" if simulation.land.zoning is None else f" in {simulation.land.regions[region]}"
    yield (
        f"The demand is so uncertain that the maps of {listed((each[-1] for each in found), 3)} mean little. Its 95% "
        f"interval{place} for {when} runs from {max(wanted - margin, 0):,.0f} to {wanted + margin:,.0f} m3, against "
        f"{base:,.0f} in {simulation.land.section.start}. Give [growth.demand] more years or regions of history, or "
        "give the demand as a table."
    )


def _history(simulation: Simulation) -> Iterator[dict[str, Any]]:
    land, demand, start = simulation.land, simulation.demand, simulation.land.section.start
    if demand.history is not None:
        stocks = dict(zip(demand.history.index, demand.history.to_numpy(), strict=True))
    else:
        years = [
            year for year in land.stack.graph.dates(land.measured(demand.by_volume)) if year < start
        ]
        stocks = {
            year: land.survey(year).stock(demand.by_volume)
            for year in [*years, start][-_MOST_HISTORY:]
        }
    for year, stock in stocks.items():
        for region, value in zip(land.regions, stock, strict=True):
            if np.isfinite(value):
                yield {"year": year, "region": region, "stock": value}


def _demand(simulation: Simulation, future: Future) -> Iterator[dict[str, Any]]:
    demand, scenario = simulation.demand, future.scenario
    for year, stock in future.stock.items():
        wanted = in_year(demand.paths[scenario], year)
        margins = (
            in_year(demand.margins[scenario], year)
            if demand.margins
            else np.full(len(wanted), np.nan)
        )
        for number, region in enumerate(simulation.land.regions):
            yield {
                "scenario": scenario,
                "year": year,
                "region": region,
                "demand": wanted[number],
                "low": np.maximum(wanted[number] - margins[number], 0),
                "high": wanted[number] + margins[number],
                "stock": stock[number],
                "shortfall": future.shortfall[year][number],
            }
