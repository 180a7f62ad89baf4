"""Estimate demand: volume per person follows GDP per person and urban share, with a fixed effect for each region."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from dwellgrid.errors import DwellgridError, InputError, RecipeError, listed, suggestion
from dwellgrid.evaluate.growth import Errors
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.growth.demand.economy import Economy, read_economy
from dwellgrid.growth.sites.land import Land
from dwellgrid.recipe.growth import EstimatedDemand
from dwellgrid.regression.panel import Panel
from dwellgrid.when import When
from dwellgrid.zones.rows import scenario_name


def estimate_demand(section: EstimatedDemand, land: Land, places: np.ndarray, seed: int) -> Demand:
    """`places` are Cartesian coordinates of the regions, for GTWR."""
    if not land.section.volume:
        raise RecipeError("[growth.demand] estimates volume. Name the layer in [growth] `volume`.")
    start, column = (
        land.section.start,
        None if section.history in land.stack.graph.specs else section.history,
    )
    economy, stock_m3 = (
        read_economy(section, land.regions, start, column),
        land.survey(start).volume_m3,
    )
    terms = economy.terms
    history = _harmonised(_history(section, land, economy), stock_m3, land)
    past = (
        economy.past(start, history.index).assign(volume_m3=history.stack()).dropna().reset_index()
    )
    past = past[(past.population > 0) & (past.volume_m3 > 0)]
    past["per_person"] = past.volume_m3 / past.population
    try:
        panel = Panel().fit(past[terms], past.per_person, past.region)
    except InputError as error:
        raise InputError(
            f"[growth.demand]: the history and {economy.source} share {past.year.nunique()} years until {start}, "
            f"which cannot fit the panel. {error}"
        ) from None
    paths, margins = {}, {}
    for scenario in _scenarios(section, economy, start):
        future = economy.future(scenario, start)
        # Each region starts from the base map's own volume per person, so that the first step does not jump.
        base = future.loc[start]
        change = future[terms].sub(base[terms], level="region")
        per_person = (stock_m3 / base.population).to_numpy()[
            future.index.get_level_values("region")
        ]
        paths[scenario] = (
            (future.population * (per_person + change @ panel.coefficients)).clip(lower=0).unstack()
        )
        margins[scenario] = (future.population * panel.change_margin(change)).unstack()
    estimate = {
        "r2": panel.r2,
        "terms": panel.summary().assign(name=terms).to_dict("records"),
        "holdout": _compared(past, terms, section.holdout, places, seed),
    }
    notes = (
        ()
        if "urban_share" in terms
        else (f"{economy.source} has no future urban share: demand follows GDP alone.",)
    )
    return Demand(True, paths, margins, history, estimate, notes)


def _history(section: EstimatedDemand, land: Land, economy: Economy) -> pd.DataFrame:
    """Past volume, as years by regions, with the start year."""
    start, stack = land.section.start, land.stack
    if section.history not in stack.graph.specs:
        return economy.past_of(section.history, start)
    dates = stack.graph.dates(section.history)
    if len(dates) < 2 or not dates[0] < start <= dates[-1]:
        raise RecipeError(
            f"[growth.demand] history: {section.history!r} has the dates {listed(dates) or 'of no year'}. "
            f"It needs some before the start, {start}, and one in or after it."
        )
    years = [*(year for year in dates if year < start), start]
    sums = [land.sums(stack.field(section.history, When(year))) for year in years]
    return pd.DataFrame(sums, pd.Index(years, name="year")).rename_axis(columns="region")


def _harmonised(history: pd.DataFrame, stock_m3: np.ndarray, land: Land) -> pd.DataFrame:
    """Products differ in what they count as built, so each region's history is scaled to the base map."""
    start = land.section.start
    own = history.reindex([start]).iloc[0]
    if len(lacking := [land.regions[region] for region in own.index[~(own > 0) & (stock_m3 > 0)]]):
        raise InputError(
            f"[growth.demand] history has no volume for {listed(lacking)} in the start year, {start}, so it cannot be "
            "scaled to the base map. Add that year."
        )
    return history * (stock_m3 / own).fillna(0)


def _scenarios(section: EstimatedDemand, economy: Economy, start: int) -> list[str]:
    known = economy.scenarios(start)
    if not known:
        raise InputError(
            f"{economy.source} has no `scenario` with a year after the start, {start}. Add the futures."
        )
    if not isinstance(section.scenarios, list):
        return known
    wanted = list(dict.fromkeys(scenario_name(name) or name for name in section.scenarios))
    for name in wanted:
        if name not in known:
            raise RecipeError(
                f"[growth.demand] scenarios: {economy.source} has no {name!r}. {suggestion(name, known)}"
            )
    return wanted


def _compared(
    past: pd.DataFrame, terms: list[str], year: int | None, places: np.ndarray, seed: int
) -> dict[str, Any] | None:
    """Fit three models to the years before one, and score each on the regions' volumes in it.

    A model that has too few rows is left out, and with no panel there is no comparison.
    """
    from sklearn.ensemble import RandomForestRegressor

    from dwellgrid.regression.gtwr import GTWR

    if year is not None and year not in past.year.to_numpy():
        raise RecipeError(
            f"[growth.demand] holdout is {year}. The history has: {listed(past.year.unique(), 30)}."
        )
    held = int(past.year.max()) if year is None else year
    seen = past[past.year < held]
    unseen = past[(past.year == held) & past.region.isin(seen.region)]
    X, y, new = seen[terms].to_numpy(), seen.per_person, unseen[terms].to_numpy()
    try:
        predicted = {"panel": Panel().fit(X, y, seen.region).predict(new, unseen.region)}
    except InputError as error:
        if year is None:
            return None
        raise RecipeError(
            f"[growth.demand] holdout = {year} leaves too little to fit. {error}"
        ) from None
    predicted["forest"] = RandomForestRegressor(random_state=seed).fit(X, y).predict(new)
    with suppress(DwellgridError):
        gtwr = GTWR(kernel="gaussian").fit(X, y, places[seen.region], seen.year)
        predicted["gtwr"] = gtwr.predict(new, places[unseen.region], unseen.year)
    people = unseen.population.to_numpy()
    models = {
        name: Errors.of(unseen.volume_m3, values * people).measures("m3")
        for name, values in predicted.items()
    }
    return {"year": held, "models": models}
