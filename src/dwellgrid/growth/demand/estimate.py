"""Estimate demand from how building volume has followed the economy.

A panel regression is fitted to the regions' past, with a fixed effect for each::

    volume per person = effect of the region + b1 * GDP per person + b2 * urban share
"""

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, RecipeError, listed, suggestion
from dwellgrid.growth.demand.demand import Demand
from dwellgrid.growth.demand.economy import Economy, read_economy
from dwellgrid.growth.demand.holdout import holdout_record
from dwellgrid.growth.sites.land import Land
from dwellgrid.recipe.growth import EstimatedDemand
from dwellgrid.regression.panel import Panel
from dwellgrid.summary.growth import EstimateRecord, PanelTermRecord
from dwellgrid.when import When
from dwellgrid.zones.rows import scenario_name


def estimate_demand(
    section: EstimatedDemand, land: Land, places_m: np.ndarray, seed: int
) -> Demand:
    """Fit the panel to the past, and project each scenario's building volume with it.

    Parameters
    ----------
    section : EstimatedDemand
        The ``[growth.demand]`` table.
    land : Land
        The regions, and their base map of volume.
    places_m : numpy.ndarray
        The regions' Cartesian coordinates, with the shape (regions, 3). Only GTWR, one of the
        models that the panel is compared with, needs them.
    seed : int
        The seed of the random forest, which is the other.

    Returns
    -------
    Demand
        The volumes, with their margins, their history and a record of the fit.
    """
    if not land.section.volume:
        raise RecipeError("[growth.demand] estimates volume. Name the layer in [growth] `volume`.")
    start = land.section.start
    history_column = None if section.history in land.stack.graph.specs else section.history
    economy = read_economy(section, land.regions, start, history_column)
    stock_m3 = land.survey(start).volume_m3
    history = _scaled_to_base_map(_history(section, land, economy), stock_m3, land)
    past = _observations(economy, history, start)
    panel = _fit_panel(past, economy, start)

    paths = {}
    margins = {}
    for scenario in _scenarios(section, economy, start):
        paths[scenario], margins[scenario] = _project(panel, economy, scenario, start, stock_m3)
    estimate = EstimateRecord(
        r2=panel.r2,
        terms=_term_records(panel, economy.terms),
        holdout=holdout_record(past, economy.terms, section.holdout, places_m, seed),
    )
    notes = []
    if "urban_share" not in economy.terms:
        notes.append(f"{economy.source} has no future urban share: demand follows GDP alone.")
    return Demand(
        by_volume=True,
        paths=paths,
        margins=margins,
        history=history,
        estimate=estimate,
        notes=tuple(notes),
    )


def _history(section: EstimatedDemand, land: Land, economy: Economy) -> pd.DataFrame:
    """Past volume, from a layer or a column, as years by regions. The last year is the start."""
    start = land.section.start
    stack = land.stack
    if section.history not in stack.graph.specs:
        return economy.past_of(section.history, start)
    dates = stack.graph.dates(section.history)
    if len(dates) < 2 or not dates[0] < start <= dates[-1]:
        raise RecipeError(
            f"[growth.demand] history: {section.history!r} has the dates "
            f"{listed(dates) or 'of no year'}. It needs some before the start, {start}, and one in "
            "or after it."
        )
    earlier = [year for year in dates if year < start]
    years = [*earlier, start]
    sums = [land.sums(stack.field(section.history, When(year))) for year in years]
    return pd.DataFrame(sums, pd.Index(years, name="year")).rename_axis(columns="region")


def _scaled_to_base_map(history: pd.DataFrame, stock_m3: np.ndarray, land: Land) -> pd.DataFrame:
    """Products differ in what they count as built, so each region's history is scaled."""
    start = land.section.start
    at_start_m3 = history.reindex([start]).iloc[0]
    is_lacking = ~(at_start_m3 > 0) & (stock_m3 > 0)
    lacking = [land.regions[region] for region in at_start_m3.index[is_lacking]]
    if lacking:
        raise InputError(
            f"[growth.demand] history has no volume for {listed(lacking)} in the start year, "
            f"{start}, so it cannot be scaled to the base map. Add that year."
        )
    return history * (stock_m3 / at_start_m3).fillna(0)


def _observations(economy: Economy, history: pd.DataFrame, start: int) -> pd.DataFrame:
    """A row for each year and region that has people, volume and all the terms."""
    past = economy.past(start, history.index).assign(volume_m3=history.stack())
    past = past.dropna().reset_index()
    past = past[(past.population > 0) & (past.volume_m3 > 0)]
    return past.assign(per_person=past.volume_m3 / past.population)


def _fit_panel(past: pd.DataFrame, economy: Economy, start: int) -> Panel:
    try:
        return Panel().fit(past[economy.terms], past.per_person, past.region)
    except InputError as error:
        raise InputError(
            f"[growth.demand]: the history and {economy.source} share {past.year.nunique()} years "
            f"until {start}, which cannot fit the panel. {error}"
        ) from None


def _scenarios(section: EstimatedDemand, economy: Economy, start: int) -> list[str]:
    """The scenarios that the recipe lists, or else all that the tables have."""
    known = economy.scenarios(start)
    if not known:
        raise InputError(
            f"{economy.source} has no `scenario` with a year after the start, {start}. Add the "
            "futures."
        )
    if not isinstance(section.scenarios, list):
        return known
    wanted = list(dict.fromkeys(scenario_name(name) or name for name in section.scenarios))
    for name in wanted:
        if name not in known:
            raise RecipeError(
                f"[growth.demand] scenarios: {economy.source} has no {name!r}. "
                f"{suggestion(name, known)}"
            )
    return wanted


def _project(
    panel: Panel, economy: Economy, scenario: str, start: int, stock_m3: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A scenario's volumes, and half the width of their 95% interval, as years by regions.

    Each region starts from the base map's own volume per person, so that the first step does not
    jump.
    """
    future = economy.future(scenario, start)
    base = future.loc[start]
    change = future[economy.terms].sub(base[economy.terms], level="region")
    regions = future.index.get_level_values("region")
    base_per_person_m3 = (stock_m3 / base.population).to_numpy()[regions]
    per_person_m3 = base_per_person_m3 + change @ panel.coefficients
    volume_m3 = (future.population * per_person_m3).clip(lower=0)
    margin_m3 = future.population * panel.change_margin(change)
    return volume_m3.unstack(), margin_m3.unstack()


def _term_records(panel: Panel, terms: list[str]) -> list[PanelTermRecord]:
    rows = panel.summary().assign(name=terms).to_dict("records")
    return [PanelTermRecord(**row) for row in rows]
