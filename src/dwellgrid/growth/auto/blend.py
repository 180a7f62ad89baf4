"""The default method's candidates, and how they are blended.

A *candidate* is one way to place growth: the trees, or a simple rule. A *blend* gives each one a
weight. For volume, each candidate shares out the need, and the blend is the weighted mean of those
maps. For urban land, each ranks the open cells, and the blend is the weighted mean of the ranks.
"""

from collections.abc import Mapping

import numpy as np

from dwellgrid.growth import automaton
from dwellgrid.growth.auto.forecast import SiteForecast
from dwellgrid.growth.sites.nearby import REACH
from dwellgrid.growth.sites.sites import Sites

TREES = "the trees"
LAST_GROWTH = "the last growth, blurred"
PROPORTION = "growth in proportion"
NEARNESS = "nearness to urban land"

GrowthBlend = Mapping[str, float]
"""The weight of each candidate, by its name."""

# The blends before any hindcast, for one date, two, and more. With fewer dates the trees are less
# to be trusted. All are round figures from trials on five cities, and the scores change slowly
# around them.
_VOLUME_BLENDS = (
    {TREES: 0.15, PROPORTION: 0.5, NEARNESS: 0.35},
    {TREES: 0.4, LAST_GROWTH: 0.4, PROPORTION: 0.1, NEARNESS: 0.1},
    {TREES: 0.5, LAST_GROWTH: 0.4, PROPORTION: 0.05, NEARNESS: 0.05},
)
_LAND_BLENDS = (
    {TREES: 0.25, NEARNESS: 0.75},
    {TREES: 0.25, LAST_GROWTH: 0.25, NEARNESS: 0.5},
    {TREES: 0.5, LAST_GROWTH: 0.25, NEARNESS: 0.25},
)

# What was gained or cleared in the last period is built again at most this many times over, so
# that a boom after a quiet period is not piled on the few cells that changed.
_MOST_REPEATS = 4
# Cleared sites take at most this share of the need. The figure is from São Paulo, the one case in
# which volume is ever lost.
_MOST_REBUILT = 0.1
# Where nothing grew of late, the last growth is taken to be this share of what is usual.
_QUIET_SHARE = 0.01

# The nearness of a cell with no urban land within reach. It keeps the logarithm finite.
_LEAST_NEARNESS = 1e-4
# A usual gain is divided by, so it is kept above zero.
_LEAST_GAIN_M3 = 1
# Every candidate keeps some weight after a hindcast, even one that scored nothing.
_LEAST_MERIT = 0.01


def first_blend(dates: int, *, by_volume: bool) -> GrowthBlend:
    """Give the blend that holds until a hindcast gives evidence for another.

    Parameters
    ----------
    dates : int
        The number of dates that were learned from.
    by_volume : bool
        Whether demand is building volume, or else urban land.

    Returns
    -------
    GrowthBlend
        Weights that add up to one.
    """
    blends = _VOLUME_BLENDS if by_volume else _LAND_BLENDS
    return blends[min(dates, len(blends)) - 1]


def weighed(blend: GrowthBlend, merits: Mapping[str, float]) -> GrowthBlend:
    """Multiply each candidate's weight by its merit.

    One replay is weak evidence, so it tilts the blend, and never picks a single winner.

    Parameters
    ----------
    blend : GrowthBlend
        The weights so far.
    merits : mapping of str to float
        Each candidate's figure of merit in a hindcast.

    Returns
    -------
    GrowthBlend
        Weights that add up to one.

    Examples
    --------
    >>> weighed({"trees": 0.5, "rule": 0.5}, {"trees": 0.75, "rule": 0.25})
    {'trees': 0.75, 'rule': 0.25}
    """
    weights = {name: weight * max(merits[name], _LEAST_MERIT) for name, weight in blend.items()}
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def land_rank(sites: Sites, forecast: SiteForecast, blend: GrowthBlend) -> np.ndarray:
    """Rank the sites for turning urban.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    forecast : SiteForecast
        What is predicted for each.
    blend : GrowthBlend
        The candidates' weights.

    Returns
    -------
    numpy.ndarray
        The logarithm of each site's chance, but for a constant.
    """
    nearness = _nearness(sites, forecast)
    ranks = {
        TREES: forecast.log_chance,
        LAST_GROWTH: np.log(forecast.last_growth + _QUIET_SHARE * nearness),
        NEARNESS: np.log(nearness),
    }
    rank = np.zeros(len(sites), np.float32)
    for name, weight in blend.items():
        rank += weight * ranks[name]
    return rank


def volume_gains(
    sites: Sites, forecast: SiteForecast, blend: GrowthBlend, need_m3: np.ndarray
) -> np.ndarray:
    """Share each region's need among its sites, with no regard yet to the room that they have.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    forecast : SiteForecast
        What is predicted for each.
    blend : GrowthBlend
        The candidates' weights. A candidate that is given alone is not helped by any other rule.
    need_m3 : numpy.ndarray
        What each region must gain.

    Returns
    -------
    numpy.ndarray
        Each site's gain in cubic metres. With nearness in the blend, it is above zero on every
        allowed site of a region that has a need.
    """
    gain_m3 = np.zeros(len(sites), np.float32)
    forecast = forecast._replace(nearness=_nearness(sites, forecast))
    area_m2 = sites.area_m2
    _, tallest_m = sites.heights_m
    for region, rows in sites.by_region.items():
        if need_m3[region] > 0:
            local = forecast.take(rows)
            gain_m3[rows] = _blended(local, blend, area_m2[rows], tallest_m, need_m3[region])
    return gain_m3


def _blended(
    forecast: SiteForecast,
    blend: GrowthBlend,
    area_m2: np.ndarray,
    tallest_m: float,
    need_m3: float,
) -> np.ndarray:
    """Share one region's need among its allowed sites."""
    patterns = {
        LAST_GROWTH: forecast.last_growth,
        PROPORTION: forecast.height_m * area_m2,
        NEARNESS: forecast.nearness * area_m2,
    }
    if TREES in blend:
        patterns[TREES] = _by_trees(forecast, area_m2, tallest_m, need_m3)
    gain_m3 = np.zeros(len(area_m2))
    for name, weight in blend.items():
        pattern = patterns[name]
        share_m3 = weight * need_m3
        if name == LAST_GROWTH:
            share_m3 = min(share_m3, _MOST_REPEATS * pattern.sum(dtype=float))
        gain_m3 += _scaled(pattern, share_m3)
    if len(blend) == 1:
        return _scaled(gain_m3, need_m3)

    # A site that has just been cleared is the likeliest of all to be built on.
    cleared_m3 = forecast.cleared_m3
    rebuilt_m3 = min(_MOST_REPEATS * cleared_m3.sum(dtype=float), _MOST_REBUILT * need_m3)
    return _scaled(gain_m3, need_m3 - rebuilt_m3) + _scaled(cleared_m3, rebuilt_m3)


def _by_trees(
    forecast: SiteForecast, area_m2: np.ndarray, tallest_m: float, need_m3: float
) -> np.ndarray:
    """Give the pattern of the trees' gains, leaning towards districts that have been growing."""
    usual_m3 = np.maximum(forecast.gain_m * area_m2, _LEAST_GAIN_M3)
    room_m3 = np.maximum(tallest_m - forecast.height_m, 0) * area_m2
    gain_m3 = automaton.build(forecast.log_chance, usual_m3, room_m3, need_m3)
    # The trees know what kind of cell grows, and the last growth knows in which districts.
    quiet_m3 = _QUIET_SHARE * need_m3 / len(area_m2)
    return gain_m3 * np.sqrt(forecast.wide_growth + quiet_m3)


def _scaled(pattern: np.ndarray, total: float) -> np.ndarray:
    """Scale a pattern to a total. One that is zero everywhere stays so."""
    pattern = pattern.astype(float)
    return pattern * (total / (pattern.sum() or 1))


def _nearness(sites: Sites, forecast: SiteForecast) -> np.ndarray:
    """Give the urban share around each site. Where there is none, distance orders the sites."""
    remoteness = sites.distance_m / np.float32(REACH * sites.grid.resolution_m)
    return forecast.nearness + _LEAST_NEARNESS / (1 + remoteness) ** 2
