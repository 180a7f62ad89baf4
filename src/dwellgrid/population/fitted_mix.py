"""Future groups, by iterative proportional fitting.

Each census zone starts from its own mix. Every group is then scaled to the scenario's total for it,
and every place to its people, in turn until both hold. So a zone that was twice as old as another,
in its odds of old to young, still is.
"""

from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.mix import (
    Composed,
    families_of_totals,
    fractions,
    mix_of_cells,
    residents,
)
from dwellgrid.population.together import ByGroup, group_fields, people_in_mix
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

# The fitting ends when no group is scaled by more than this share, or after this many rounds.
_TOLERANCE = 1e-9
_MOST_ROUNDS = 500
# A place has at least this fraction of a group at first, so that one with none can still get some.
_LEAST_FRACTION = 1e-9


class _Pairs(NamedTuple):
    """The places where a zone of a census meets one of the totals, in order of their codes."""

    codes: np.ndarray
    census_zone: np.ndarray
    totals_zone: np.ndarray
    people: np.ndarray


def fitted_groups(
    engine: Engine, census: Placed, counted: Allocation, totals: Placed, allocation: Composed
) -> dict[str, Field]:
    """Map groups that keep each census zone's mix, and still meet the totals of each group.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    census : Placed
        The census whose mix is kept.
    counted : Allocation
        Its map.
    totals : Placed
        The date's totals, with their groups.
    allocation : Composed
        All the people of that date.

    Returns
    -------
    dict of str to Field
        People per cell, by the group's name.
    """
    people = allocation.people
    pairs = _pairs(engine, counted, allocation, people)
    wanted = _wanted_mix(engine, allocation, list(totals.groups))

    mix = {}
    for name, overall in wanted.items():
        mix[name] = overall[pairs.totals_zone]
        if name in census.groups:
            by_zone = fractions(census.groups[name], census.count)
            mix[name] = np.nan_to_num(by_zone, nan=by_zone[-1])[pairs.census_zone]
    families = families_of_totals(totals, census)
    fitted = fit_mix(mix, wanted, families, pairs.totals_zone, pairs.people)

    def prepare(tile: Tile) -> ByGroup:
        codes, cell, share = _meetings(counted, allocation, tile)
        pair = np.searchsorted(pairs.codes, codes)
        in_cells = mix_of_cells(fitted, pair, cell, share, tile)
        return people_in_mix(people.read(tile), in_cells)

    keys = {name: key_of(people.key, name, fitted[name]) for name in wanted}
    return group_fields(people.grid, keys, prepare)


def fit_mix(
    mix: dict[str, np.ndarray],
    wanted: dict[str, np.ndarray],
    families: list[tuple[str, ...]],
    zone: np.ndarray,
    people: np.ndarray,
) -> dict[str, np.ndarray]:
    """Adjust the mix of some places until each zone of them has the mix that is wanted.

    Parameters
    ----------
    mix : dict of str to numpy.ndarray
        Each group's fraction of each place, to start from.
    wanted : dict of str to numpy.ndarray
        Its fraction of each zone. Where that is unknown, so is the result.
    families : list of tuple of str
        The sets of groups that each make up all the people.
    zone, people : numpy.ndarray
        The zone that each place lies in, and its people.

    Returns
    -------
    dict of str to numpy.ndarray
        Each group's fraction of each place.

    Examples
    --------
    >>> mix = {"old": np.array([0.1, 0.5])}
    >>> fitted = fit_mix(mix, {"old": np.array([0.5])}, [], np.zeros(2, int), np.ones(2))
    >>> fitted["old"].round(2).tolist()
    [0.25, 0.75]
    """
    names = list(wanted)
    target = np.array([wanted[name] for name in names])
    fraction = np.nan_to_num([mix[name] for name in names])
    sets = [[names.index(name) for name in family] for family in families]
    # A group of no family, such as pupils, makes one with everyone who is not in it.
    for row in sorted(set(range(len(names))).difference(*sets)):
        sets.append([row, len(target)])
        target = np.vstack([target, np.maximum(1 - target[row], 0)])
        fraction = np.vstack([fraction, 1 - fraction[row]])
    is_known = np.isfinite(target)
    target = np.nan_to_num(target)
    fraction = np.maximum(fraction, _LEAST_FRACTION)

    zone_count = target.shape[1]
    wanted_people = target * np.bincount(zone, people, zone_count)
    set_sums = [target[rows].sum(axis=0)[zone] for rows in sets]
    for _ in range(_MOST_ROUNDS):
        members = np.array([np.bincount(zone, people * row, zone_count) for row in fraction])
        scale = np.divide(wanted_people, members, out=np.ones_like(members), where=members > 0)
        fraction *= scale[:, zone]
        for rows, set_sum in zip(sets, set_sums, strict=True):
            place_sum = fraction[rows].sum(axis=0)
            fraction[rows] *= set_sum / np.where(place_sum > 0, place_sum, 1)
        if np.abs(scale - 1).max() <= _TOLERANCE:
            break
    fraction[~is_known[:, zone]] = np.nan
    return dict(zip(names, fraction, strict=False))


def _wanted_mix(engine: Engine, allocation: Composed, names: list[str]) -> dict[str, np.ndarray]:
    """Give each group's fraction of each zone of the totals, as the scenario has it."""
    count = allocation.count
    wanted = {name: np.zeros(len(count)) for name in names}
    for part in allocation.parts:
        if part.counted is None:
            totals = part.term.totals
            mix = {name: fractions(totals.groups[name], totals.count)[:-1] for name in names}
        else:
            pairs = _pairs(engine, part.counted, allocation, part.counted.people)
            mix = part.overall_mix(pairs.census_zone, pairs.totals_zone, pairs.people)
        share = np.divide(part.count, count, out=np.zeros(len(count)), where=count > 0)
        for name in names:
            wanted[name] += share * mix[name]
    return wanted


def _pairs(engine: Engine, counted: Allocation, allocation: Allocation, people: Field) -> _Pairs:
    """Sum some people where each zone of a census meets each zone of the totals."""

    def of_tile(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        codes, cell, share = _meetings(counted, allocation, tile)
        return _summed(codes, share * np.nan_to_num(people.read(tile)).ravel()[cell])

    parts = list(engine.map(of_tile, allocation.zoning.tiles(engine), "Fitting the groups"))
    codes, sums = _summed(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    census_zone, totals_zone = np.divmod(codes, len(allocation.count))
    return _Pairs(codes, census_zone, totals_zone, sums)


def _summed(codes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, position = np.unique(codes, return_inverse=True)
    return distinct, np.bincount(position, values, len(distinct))


def _meetings(
    counted: Allocation, allocation: Allocation, tile: Tile
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List each pair of zones in each cell: its code, the flat cell, and its share of people."""
    census_zone, census_cell, census_share = residents(counted, tile)
    zone, cell, share = residents(allocation, tile)
    inside = zone < len(allocation.count)

    # Each entry of the totals is repeated for every entry that the census has in its cell.
    by_cell = np.argsort(census_cell, kind="stable")
    entries = np.bincount(census_cell, minlength=tile.size)
    firsts = entries.cumsum() - entries
    repeats = entries[cell] * inside
    own = np.repeat(np.arange(len(cell)), repeats)
    place_in_cell = np.arange(len(own)) - (repeats.cumsum() - repeats)[own]
    other = by_cell[firsts[cell[own]] + place_in_cell]

    codes = census_zone[other] * len(allocation.count) + zone[own]
    return codes, cell[own], share[own] * census_share[other]
