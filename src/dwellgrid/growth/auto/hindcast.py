"""The default method's check: it replays an observed change that it has not learned from."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dwellgrid.evaluate.growth import Errors, Overlap, roc
from dwellgrid.growth.auto.blend import TREES, GrowthBlend
from dwellgrid.growth.auto.change import Change
from dwellgrid.growth.auto.forecast import Forecast, SiteForecast
from dwellgrid.growth.auto.place import add_land, add_volume, rank_and_gain
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.summary.growth import HeightErrorRecord, SkillRecord
from dwellgrid.tiles import Engine


class Hindcast(NamedTuple):
    """What the replay of a change showed.

    Attributes
    ----------
    merits : dict of str to float
        The figure of merit of each candidate alone, by its name.
    skill : SkillRecord
        The skill of the blend, whose weights were fixed before the outcome was seen.
    """

    merits: dict[str, float]
    skill: SkillRecord


def replay_change(
    engine: Engine, change: Change, forecast: Forecast, blend: GrowthBlend
) -> Hindcast:
    """Build as much as each region really gained, by a blend and by each candidate, and score them.

    Parameters
    ----------
    engine : Engine
        Predicts, and replays the candidates side by side.
    change : Change
        What was really built.
    forecast : Forecast
        Models that have not seen this change.
    blend : GrowthBlend
        The weights that a run from the change's first date would have had.

    Returns
    -------
    Hindcast
        Each candidate's merit, and the blend's skill beside that of the simple rules.
    """
    predicted = forecast.predict(engine, change.view, change.sites)
    alone = engine.local.map(partial(_merit_alone, change, predicted), list(blend))
    merits = dict(zip(blend, alone, strict=True))
    rules = {name: merit for name, merit in merits.items() if name != TREES}
    best_rule = max(rules, key=rules.__getitem__)

    rank, gain = _replayed(change, predicted, blend)
    could_grow = change.sites.open(change.by_volume)
    ranking = roc(rank[could_grow], change.grew[could_grow])
    first_year, last_year = change.years
    skill = SkillRecord(
        kind="hindcast",
        from_year=first_year,
        to_year=last_year,
        figure_of_merit=_figure_of_merit(change, gain),
        baseline=best_rule,
        baseline_figure_of_merit=rules[best_rule],
        rules=rules,
        auc=ranking["auc"],
        roc=ranking["roc"],
        height=_height_errors(change, gain) if change.by_volume else None,
    )
    return Hindcast(merits, skill)


def _real_need(change: Change) -> np.ndarray:
    """Sum what each region's sites really gained, in cubic metres or square kilometres."""
    sites = change.sites
    gain = change.gain if change.by_volume else change.gain * sites.area_km2
    return np.bincount(sites.region, gain)


def _merit_alone(change: Change, predicted: SiteForecast, candidate: str) -> float:
    _, gain = _replayed(change, predicted, {candidate: 1.0})
    return _figure_of_merit(change, gain)


def _replayed(
    change: Change, predicted: SiteForecast, blend: GrowthBlend
) -> tuple[np.ndarray, np.ndarray]:
    """Meet the real need with one blend. Give each site's rank, and its simulated gain."""
    sites = change.sites
    need = _real_need(change)
    run = Realisation.start(0, sites, len(need))
    rank, gain_m3 = rank_and_gain(sites, predicted, blend, need, by_volume=change.by_volume)
    offer = Offer(rank, gain_m3, added_m3=run.added_m3.copy())
    if change.by_volume:
        add_volume(sites, run, offer, need)
        return rank, run.added_m3
    add_land(sites, run, offer, need)
    return rank, run.urban & ~sites.urban


def _figure_of_merit(change: Change, simulated_gain: np.ndarray) -> float:
    """Score a simulation. All real growth outside the sites counts as missed."""
    overlap = Overlap.of(change.gain, simulated_gain) + Overlap(either=change.gain_elsewhere)
    return overlap.figure_of_merit or 0.0


def _height_errors(change: Change, simulated_gain_m3: np.ndarray) -> HeightErrorRecord | None:
    """Compare the final heights of the sites that are urban in the real or the simulated city."""
    sites = change.sites
    real_m3 = sites.volume_m3 + change.gain
    simulated_m3 = sites.volume_m3 + simulated_gain_m3
    urban = np.maximum(real_m3, simulated_m3) >= sites.urban_from_m3
    real_m = (real_m3 / sites.area_m2)[urban]
    simulated_m = (simulated_m3 / sites.area_m2)[urban]
    measures = Errors.of(real_m, simulated_m).measures("m")
    return None if measures is None else HeightErrorRecord(**measures)
