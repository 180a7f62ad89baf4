"""How the default method spends each region's need on its sites."""

import numpy as np

from dwellgrid.growth import automaton
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.growth.sites.sites import Sites


def spend_need(
    sites: Sites, run: Realisation, offer: Offer, need: np.ndarray, by_volume: bool
) -> np.ndarray:
    """Advance a run by the best-ranked sites, and give what each region gained."""
    gained, spend = np.zeros(len(need)), _build if by_volume else _convert
    for region, rows in sites.by_region.items():
        if need[region] > 0:
            gained[region] = spend(sites, rows, run, offer, need[region])
    return gained


def _convert(
    sites: Sites, rows: np.ndarray, run: Realisation, offer: Offer, need_km2: float
) -> float:
    rows = rows[~run.urban[rows]]
    rows = rows[automaton.choose_cells(offer.rank[rows], sites.area_km2[rows], need_km2)]
    run.turn_urban(rows, offer)
    return sites.area_km2[rows].sum(dtype=float)


def _build(sites: Sites, rows: np.ndarray, run: Realisation, offer: Offer, need_m3: float) -> float:
    (lowest_m, tallest_m), area_m2 = sites.heights_m, sites.area_km2[rows] * 1e6
    volume_m3, usual_m3 = sites.volume_m3[rows] + run.added_m3[rows], offer.gain_m3[rows]
    room_m3 = np.maximum(tallest_m * area_m2 - volume_m3, 0)
    # What this run has built beyond the state that was predicted from counts against the cell's chance.
    rank = offer.rank[rows] - (run.added_m3[rows] - offer.added_m3[rows]) / usual_m3
    added_m3 = automaton.build(rank, usual_m3, room_m3, need_m3)
    kept = (added_m3 > 0) & (volume_m3 + added_m3 >= lowest_m * area_m2)
    if (
        room_m3[kept].sum(dtype=float) > need_m3
    ):  # Slivers smaller than any real building go to the other cells.
        rows, added_m3 = (
            rows[kept],
            automaton.build(rank[kept], usual_m3[kept], room_m3[kept], need_m3),
        )
    run.added_m3[rows] += added_m3
    rows = rows[added_m3 > 0]
    run.urban[rows] |= sites.volume_m3[rows] + run.added_m3[rows] >= sites.urban_from_m3
    return added_m3.sum()
