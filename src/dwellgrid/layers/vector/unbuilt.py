"""Find the zones whose people have too few buildings to live in."""

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.index import Index
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

CROWDED = 5  # Times the median of the neighbours.
_NEIGHBOURS = 12


def unbuilt_zones(
    name: str, count: Index, footprint: Index, census: Placed, engine: Engine, cache: Store
) -> list[str]:
    """Name the zones with people and no buildings, and those far more crowded than their neighbours."""

    def judge() -> dict[str, np.ndarray]:
        buildings, footprint_m2 = (
            census.zoning.sums(engine, each.sums, "Buildings") for each in (count, footprint)
        )
        # A block of flats has many people too, but it is large: a zone must stand out by both measures.
        crowded = _stands_out(census, buildings) & (
            _stands_out(census, footprint_m2) | ~footprint_m2.any()
        )
        return {"empty": (census.count > 0) & (buildings == 0), "crowded": crowded}

    found = cache.arrays(key_of(count.key, footprint.key, census.zoning.key, census.count), judge)
    faults = {
        "empty": "people but no buildings",
        "crowded": f"over {CROWDED} times their neighbours' people a building",
    }
    return [
        _named(name, fault, census, found[kind])
        for kind, fault in faults.items()
        if found[kind].any()
    ]


def _stands_out(census: Placed, room: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    housed, crowded = np.flatnonzero((census.count > 0) & (room > 0)), np.zeros(len(room), bool)
    if len(housed) > 1:
        grid, (top, bottom, left, right) = census.zoning.grid, census.zoning.boxes[housed].T
        centres = positions_m(grid, *grid.to_xy((top + bottom) / 2, (left + right) / 2)).T
        _, near = KDTree(centres).query(
            centres, list(range(2, min(_NEIGHBOURS + 1, len(housed)) + 1))
        )
        crowding = census.count[housed] / room[housed]
        crowded[housed] = crowding > CROWDED * np.median(crowding[near], axis=1)
    return crowded


def _named(name: str, fault: str, census: Placed, zones: np.ndarray) -> str:
    ids, people = census.ids[zones], census.count[zones]
    return (
        f"In the layer {name!r}, {len(ids):,} of {len(zones):,} zones ({people.sum():,.0f} people) have {fault}: "
        f"{listed(ids[np.argsort(-people, kind='stable')])}. Check that no tile of buildings is missing."
    )
