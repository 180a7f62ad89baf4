"""Find the zones whose people have too few buildings to live in."""

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.layers.distance import positions_m
from dwellgrid.layers.vector.index import Index
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

# A zone is crowded at over this many times the median of its nearest neighbours. Both numbers are
# rules of thumb, by which a zone that lacks only half its buildings is not found.
_CROWDED_RATIO = 5
_NEIGHBOURS = 12

_FAULTS = {
    "empty": "people but no buildings",
    "crowded": f"over {_CROWDED_RATIO} times their neighbours' people a building",
}


def unbuilt_zones(
    name: str, count: Index, footprint: Index, census: Placed, engine: Engine, cache: Store
) -> list[str]:
    """Name the zones with people and no buildings, and those far more crowded than those around.

    Parameters
    ----------
    name : str
        The name of the `buildings` definition, for the messages.
    count, footprint : Index
        The number of buildings in each cell, and their ground area in m2.
    census : Placed
        The zones and their people.
    engine : Engine
        Runs the passes that sum the buildings over the zones.
    cache : Store
        Keeps the verdict for later runs.

    Returns
    -------
    list of str
        A note for each of the two faults that any zone has.
    """

    def judge() -> dict[str, np.ndarray]:
        buildings = census.zoning.sums(engine, count.sums, "Buildings")
        footprint_m2 = census.zoning.sums(engine, footprint.sums, "Buildings")
        # A block of flats has many people too, but it is large. So a zone must stand out by both
        # measures, if the buildings have footprints.
        crowded = _is_crowded(census, buildings)
        if footprint_m2.any():
            crowded &= _is_crowded(census, footprint_m2)
        empty = (census.count > 0) & (buildings == 0)
        return {"empty": empty, "crowded": crowded}

    key = key_of(count.key, footprint.key, census.zoning.key, census.count)
    faulty_zones = cache.arrays(key, judge)
    notes = []
    for kind, fault in _FAULTS.items():
        if faulty_zones[kind].any():
            notes.append(_fault_note(name, fault, census, faulty_zones[kind]))
    return notes


def _is_crowded(census: Placed, room: np.ndarray) -> np.ndarray:
    """Tell which zones have far more people for their room, in any unit, than their neighbours."""
    from scipy.spatial import KDTree

    crowded = np.zeros(len(room), bool)
    housed = np.flatnonzero((census.count > 0) & (room > 0))
    if len(housed) <= 1:
        return crowded
    grid = census.zoning.grid
    top, bottom, left, right = census.zoning.boxes[housed].T
    x, y = grid.to_xy((top + bottom) / 2, (left + right) / 2)
    centres_m = positions_m(grid, x, y).T
    last_rank = min(_NEIGHBOURS + 1, len(housed))
    ranks = list(range(2, last_rank + 1))  # The nearest of all is the zone itself.
    _, neighbours = KDTree(centres_m).query(centres_m, ranks)
    crowding = census.count[housed] / room[housed]
    crowded[housed] = crowding > _CROWDED_RATIO * np.median(crowding[neighbours], axis=1)
    return crowded


def _fault_note(name: str, fault: str, census: Placed, is_faulty: np.ndarray) -> str:
    """List the zones that have a fault, the most populous first."""
    people = census.count[is_faulty]
    ids = census.ids[is_faulty][np.argsort(-people, kind="stable")]
    return (
        f"In the layer {name!r}, {len(ids):,} of {len(is_faulty):,} zones "
        f"({people.sum():,.0f} people) have {fault}: {listed(ids)}. "
        "Check that no tile of buildings is missing."
    )
