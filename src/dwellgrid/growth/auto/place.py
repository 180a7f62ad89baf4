"""How the default method spends each region's need on its sites.

The map takes the likeliest outcome. Any other run is one possible city: its land is drawn by lot,
and its volume comes as *projects*, each with the size of a real gain.
"""

import numpy as np

from dwellgrid.growth import automaton
from dwellgrid.growth.auto.blend import GrowthBlend, land_rank, volume_gains
from dwellgrid.growth.auto.forecast import SiteForecast
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.growth.sites.sites import Sites

# This is added to a random draw or a gain, so that its logarithm is finite.
_TINY = 1e-12


def rank_and_gain(
    sites: Sites, forecast: SiteForecast, blend: GrowthBlend, need: np.ndarray, *, by_volume: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Blend a forecast into what a period offers.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    forecast : SiteForecast
        What is predicted for each.
    blend : GrowthBlend
        The candidates' weights.
    need : numpy.ndarray
        What each region must gain in the period.
    by_volume : bool
        Whether the need is cubic metres of building, or else square kilometres of urban land.

    Returns
    -------
    rank : numpy.ndarray
        The logarithm of each site's chance of growing, but for a constant.
    gain_m3 : numpy.ndarray
        By volume, its share of the need. By area, its gain if it grows, which makes it urban.
    """
    if by_volume:
        gain_m3 = volume_gains(sites, forecast, blend, need)
        return np.log(gain_m3 + _TINY), gain_m3
    gain_m3 = np.maximum(forecast.gain_m * sites.area_m2, sites.urban_from_m3)
    return land_rank(sites, forecast, blend), gain_m3


def add_land(
    sites: Sites,
    run: Realisation,
    offer: Offer,
    need_km2: np.ndarray,
    random: np.random.Generator | None = None,
) -> np.ndarray:
    """Turn the best-ranked open sites of each region urban.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    run : Realisation
        Their state, which is changed in place.
    offer : Offer
        Each site's log chance of growth, and its gain if it grows.
    need_km2 : numpy.ndarray
        The urban land that each region has yet to gain.
    random : numpy.random.Generator, optional
        If it is given, luck changes the ranks.

    Returns
    -------
    numpy.ndarray
        The area that each region gained.
    """
    rank = offer.rank
    if random is not None:
        # With Gumbel noise, the best ranks are the draws of a roulette wheel.
        rank = rank - np.log(random.standard_exponential(len(sites), np.float32) + _TINY)
    gained_km2 = np.zeros(len(need_km2))
    for region, rows in sites.by_region.items():
        if need_km2[region] > 0:
            open_rows = rows[~run.urban[rows]]
            area_km2 = sites.area_km2[open_rows]
            chosen = automaton.choose_cells(rank[open_rows], area_km2, need_km2[region])
            run.turn_urban(open_rows[chosen], offer)
            gained_km2[region] = area_km2[chosen].sum(dtype=float)
    return gained_km2


def add_volume(sites: Sites, run: Realisation, offer: Offer, need_m3: np.ndarray) -> np.ndarray:
    """Give each site, urban or not, its share of its region's need.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    run : Realisation
        The state of the map's run, which is changed in place.
    offer : Offer
        Each site's share of the period's growth.
    need_m3 : numpy.ndarray
        The volume that each region has yet to gain.

    Returns
    -------
    numpy.ndarray
        The volume that each region gained.
    """
    gained_m3 = np.zeros(len(need_m3))
    lowest_m, tallest_m = sites.heights_m
    for region, rows in sites.by_region.items():
        if not need_m3[region] > 0:
            continue
        # The period is planned from its start, so that a stop within it hardly changes its end.
        area_m2 = sites.area_km2[rows] * 1e6
        began_m3 = sites.volume_m3[rows] + offer.added_m3[rows]
        done_m3 = (run.added_m3[rows] - offer.added_m3[rows]).astype(float)
        room_m3 = np.maximum(tallest_m * area_m2 - began_m3, 0)
        least_m3 = lowest_m * area_m2 - began_m3
        wanted_m3 = done_m3.sum() + need_m3[region]
        planned_m3 = automaton.share_out(offer.gain_m3[rows], room_m3, wanted_m3)
        planned_m3 = _without_slivers(planned_m3, least_m3, room_m3)
        lacking_m3 = np.maximum(planned_m3 - done_m3, 0)
        added_m3 = automaton.share_out(lacking_m3, lacking_m3, need_m3[region])
        gained_m3[region] = _raise(sites, run, rows, added_m3)
    return gained_m3


def add_projects(
    sites: Sites,
    run: Realisation,
    offer: Offer,
    need_m3: np.ndarray,
    sizes_m3: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Meet each region's need with projects of real sizes, on sites that are drawn by lot.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    run : Realisation
        Their state, which is changed in place.
    offer : Offer
        Each site's share of the period's growth, which is its chance of getting a project.
    need_m3 : numpy.ndarray
        The volume that each region has yet to gain.
    sizes_m3 : numpy.ndarray
        The sizes to draw from.
    random : numpy.random.Generator
        The period's source of draws.

    Returns
    -------
    numpy.ndarray
        The volume that each region gained.
    """
    gained_m3 = np.zeros(len(need_m3))
    _, tallest_m = sites.heights_m
    mean_m3 = float(sizes_m3.mean(dtype=float))
    streams = random.spawn(len(need_m3))
    for region, rows in sites.by_region.items():
        if not need_m3[region] > 0:
            continue
        shares = offer.gain_m3[rows]
        added_before_m3 = run.added_m3[rows]
        volume_m3 = sites.volume_m3[rows] + added_before_m3
        room_m3 = np.maximum(tallest_m * sites.area_km2[rows] * 1e6 - volume_m3, 0)
        # A later stop in the same period takes up the same queue of projects where this one ends.
        done_m3 = max(run.gained[region] - offer.added_m3[rows].sum(dtype=float), 0)
        span_m3 = (done_m3, done_m3 + need_m3[region])
        drawn_m3 = automaton.projects(shares, sizes_m3, mean_m3, span_m3, streams[region])
        added_m3 = np.minimum(drawn_m3, room_m3)

        # What would pass the tallest cell goes to the other projects, or failing that to any site.
        for pattern in (added_m3, shares):
            left_m3 = need_m3[region] - added_m3.sum()
            if left_m3 > automaton.TOLERANCE * need_m3[region]:
                added_m3 = added_m3 + automaton.share_out(pattern, room_m3 - added_m3, left_m3)
        gained_m3[region] = _raise(sites, run, rows, added_m3)
    return gained_m3


def _without_slivers(gain_m3: np.ndarray, least_m3: np.ndarray, room_m3: np.ndarray) -> np.ndarray:
    """Gather the gains that are less than any real building on the best of their cells."""
    slivers = np.flatnonzero((gain_m3 > 0) & (gain_m3 < least_m3))
    if not len(slivers):
        return gain_m3
    slivers = slivers[np.argsort(-gain_m3[slivers] / least_m3[slivers], kind="stable")]
    is_afforded = least_m3[slivers].cumsum(dtype=float) <= gain_m3[slivers].sum()
    kept_m3 = gain_m3.copy()
    kept_m3[slivers] = least_m3[slivers] * is_afforded

    # Less than one building is left over. If no other cell has room for it, the slivers stay.
    left_m3 = max(gain_m3.sum() - kept_m3.sum(), 0)
    spare_m3 = np.maximum(room_m3 - kept_m3, 0) * (kept_m3 > 0)
    if spare_m3.sum() < left_m3:
        return gain_m3
    return kept_m3 + automaton.share_out(kept_m3, spare_m3, left_m3)


def _raise(sites: Sites, run: Realisation, rows: np.ndarray, added_m3: np.ndarray) -> float:
    """Add volume to some sites, turn those that reach enough urban, and give the sum."""
    run.added_m3[rows] += added_m3
    grown_rows = rows[added_m3 > 0]
    reached_m3 = sites.volume_m3[grown_rows] + run.added_m3[grown_rows]
    run.urban[grown_rows] |= reached_m3 >= sites.urban_from_m3
    return float(added_m3.sum())
