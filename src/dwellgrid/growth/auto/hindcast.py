"""The default method's check: it replays an observed change that it has not learned from."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dwellgrid.evaluate.growth import Errors, Overlap, roc
from dwellgrid.growth.auto.change import Change
from dwellgrid.growth.auto.forecast import EVEN_BLEND, Forecast, SiteForecast
from dwellgrid.growth.auto.place import spend_need
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.summary.growth import HeightErrorRecord, SkillRecord
from dwellgrid.tiles import Engine

_NEARNESS_ALONE = 0.0
# The blends that are tried. The earlier wins a tie, so they are in order of distance from even.
_BLENDS = (EVEN_BLEND, 0.25, 0.75, _NEARNESS_ALONE, 1.0)


class Hindcast(NamedTuple):
    """What the replay of a change showed.

    Attributes
    ----------
    best_blend : float
        The blend whose growth overlapped the real growth most.
    skill : SkillRecord
        The skill of the even blend, because that one was fixed before the outcome was seen.
    """

    best_blend: float
    skill: SkillRecord


def replay_change(engine: Engine, change: Change, forecast: Forecast) -> Hindcast:
    """Build as much as each region really gained, with each blend, and score the results.

    Parameters
    ----------
    engine : Engine
        Predicts, and replays the blends side by side.
    change : Change
        What was really built.
    forecast : Forecast
        Models that have not seen this change.

    Returns
    -------
    Hindcast
        The best blend, and the even blend's skill beside that of a simple rule.
    """
    predicted = forecast.predict(engine, change.view, change.sites)
    replays = engine.local.map(partial(_simulated_gain, change, predicted), _BLENDS)
    gains = dict(zip(_BLENDS, replays, strict=True))
    merits = {blend: _figure_of_merit(change, gain) for blend, gain in gains.items()}

    if change.by_volume:
        baseline = "growth in proportion"
        baseline_merit = _figure_of_merit(change, _gain_in_proportion(change))
        height_errors = _height_errors(change, gains[EVEN_BLEND])
    else:
        baseline = "the nearest cells"
        baseline_merit = merits[_NEARNESS_ALONE]
        height_errors = None

    could_grow = change.sites.open(change.by_volume)
    ranking = roc(predicted.rank(EVEN_BLEND)[could_grow], change.grew[could_grow])
    first_year, last_year = change.years
    skill = SkillRecord(
        kind="hindcast",
        from_year=first_year,
        to_year=last_year,
        figure_of_merit=merits[EVEN_BLEND],
        baseline=baseline,
        baseline_figure_of_merit=baseline_merit,
        auc=ranking["auc"],
        roc=ranking["roc"],
        height=height_errors,
    )
    best_blend = max(_BLENDS, key=lambda blend: merits[blend])
    return Hindcast(best_blend, skill)


def _real_need(change: Change) -> np.ndarray:
    """Sum what each region's sites really gained, in cubic metres or square kilometres."""
    sites = change.sites
    gain = change.gain if change.by_volume else change.gain * sites.area_km2
    return np.bincount(sites.region, gain)


def _simulated_gain(change: Change, predicted: SiteForecast, blend: float) -> np.ndarray:
    """Meet the real need with one blend, and give each site's gain in the change's own unit."""
    sites = change.sites
    need = _real_need(change)
    run = Realisation.start(0, sites, len(need))
    offer = Offer(
        rank=predicted.rank(blend),
        gain_m3=predicted.gain_m * sites.area_m2,
        added_m3=run.added_m3.copy(),
    )
    spend_need(sites, run, offer, need, by_volume=change.by_volume)
    return run.added_m3 if change.by_volume else run.urban & ~sites.urban


def _gain_in_proportion(change: Change) -> np.ndarray:
    """Share each region's real gain among its allowed sites, by the volume that they had."""
    sites = change.sites
    volume_m3 = sites.volume_m3 * sites.allowed
    region_m3 = np.bincount(sites.region, volume_m3)
    growth_rate = _real_need(change) / np.maximum(region_m3, 1)
    return volume_m3 * growth_rate[sites.region]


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
