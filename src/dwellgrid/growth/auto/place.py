"""How the default method spends each region's need on its sites."""

import numpy as np

from dwellgrid.growth import automaton
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.growth.sites.sites import Sites


def spend_need(
    sites: Sites, run: Realisation, offer: Offer, need: np.ndarray, *, by_volume: bool
) -> np.ndarray:
    """Advance a run by building on the best-ranked sites of each region.

    Parameters
    ----------
    sites : Sites
        The cells that can change.
    run : Realisation
        Their state, which is changed in place.
    offer : Offer
        Each site's log chance of growth, and its usual gain.
    need : numpy.ndarray
        What each region has yet to gain.
    by_volume : bool
        Whether the need is cubic metres of building, or else square kilometres of urban land.

    Returns
    -------
    numpy.ndarray
        What each region gained, in the need's unit.
    """
    gained = np.zeros(len(need))
    spend = _add_volume if by_volume else _add_land
    for region, rows in sites.by_region.items():
        if need[region] > 0:
            gained[region] = spend(sites, rows, run, offer, need[region])
    return gained


def _add_land(
    sites: Sites, rows: np.ndarray, run: Realisation, offer: Offer, need_km2: float
) -> float:
    """Turn the likeliest of one region's open sites urban, and give their area."""
    open_rows = rows[~run.urban[rows]]
    chosen = automaton.choose_cells(offer.rank[open_rows], sites.area_km2[open_rows], need_km2)
    new_rows = open_rows[chosen]
    run.turn_urban(new_rows, offer)
    return sites.area_km2[new_rows].sum(dtype=float)


def _add_volume(
    sites: Sites, rows: np.ndarray, run: Realisation, offer: Offer, need_m3: float
) -> float:
    """Build on one region's sites, urban or not, and give the volume that was added."""
    lowest_m, tallest_m = sites.heights_m
    area_m2 = sites.area_km2[rows] * 1e6
    volume_m3 = sites.volume_m3[rows] + run.added_m3[rows]
    room_m3 = np.maximum(tallest_m * area_m2 - volume_m3, 0)
    usual_m3 = offer.gain_m3[rows]

    # What this run has built beyond the state that was predicted from lowers the cell's chance.
    ahead_m3 = run.added_m3[rows] - offer.added_m3[rows]
    rank = offer.rank[rows] - ahead_m3 / usual_m3
    added_m3 = automaton.build(rank, usual_m3, room_m3, need_m3)

    # Slivers smaller than any real building go to the other cells, if those have the room.
    kept = (added_m3 > 0) & (volume_m3 + added_m3 >= lowest_m * area_m2)
    if room_m3[kept].sum(dtype=float) > need_m3:
        rows = rows[kept]
        added_m3 = automaton.build(rank[kept], usual_m3[kept], room_m3[kept], need_m3)

    run.added_m3[rows] += added_m3
    grown_rows = rows[added_m3 > 0]
    reached_m3 = sites.volume_m3[grown_rows] + run.added_m3[grown_rows]
    run.urban[grown_rows] |= reached_m3 >= sites.urban_from_m3
    return added_m3.sum()
