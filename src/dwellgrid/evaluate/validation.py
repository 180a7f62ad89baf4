"""Validation counts: zones that a map is scored against, and that never reach a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from dwellgrid.errors import listed
from dwellgrid.evaluate.scores import Answer
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.notes import Note
from dwellgrid.population.allocate import Allocation
from dwellgrid.store import key_of
from dwellgrid.study.study import Study
from dwellgrid.tiles import Engine
from dwellgrid.when import When
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.survey import people_by_zone
from dwellgrid.zones.counts import read_counts
from dwellgrid.zones.placed import Placed, place
from dwellgrid.zones.zoning import Zoning

_MOST_NAMED = 5  # The note on zones that are left out becomes part of a map's headline statement.


def read_validations(study: Study) -> list[Placed]:
    """Read the recipe's validation counts, apart from all else.

    Parameters
    ----------
    study : Study
        Its grid and its layers are already settled, so these counts have no say in them.

    Returns
    -------
    list of Placed
        The zones of each date of each ``[[validation]]`` block, on the study's grid.
    """
    dated = []
    for block in study.recipe.validation:
        dated += read_counts(block, "validation")
    return place(dated, study.grid)


def usable_validations(
    study: Study, validations: Sequence[Placed], dates: Sequence[When]
) -> list[Placed]:
    """Keep the validations that can score a map, and note why the others cannot.

    Parameters
    ----------
    study : Study
        It takes the notes.
    validations : sequence of Placed
        What `read_validations` gave.
    dates : sequence of When
        The dates that are mapped.

    Returns
    -------
    list of Placed
        Those of a mapped year that count somebody on the grid.
    """
    mapped_years = {when.year for when in dates}
    usable = []
    for zones in validations:
        study.notes.add(*zones.counts.notes)
        if zones.when.year not in mapped_years:
            study.notes.add(_not_used(zones, "that year is not among the `years`"))
        elif not zones.count.any():
            study.notes.add(_not_used(zones, "it counts nobody"))
        elif not zones.zoning.tiles(study.engine):
            study.notes.add(off_the_map(zones))
        else:
            usable.append(zones)
    return usable


def off_the_map(zones: Placed) -> Note:
    """Say that a validation is not used, because the map has no data for its people.

    Parameters
    ----------
    zones : Placed
        The validation's zones.

    Returns
    -------
    Note
        The note, with the likely remedy.
    """
    return _not_used(zones, "it lies off the map. Check its `crs`")


def _not_used(zones: Placed, reason: str) -> Note:
    return Note(f"The validation of {zones.when} is not used, as {reason}.", when=zones.when)


def breakdown_column(study: Study) -> str:
    """Name the column that the errors are broken down by.

    Parameters
    ----------
    study : Study
        Each of its validations may have a `by`.

    Returns
    -------
    str
        Their names joined by "or"; empty if there is none.
    """
    columns = [block.by for block in study.recipe.validation if block.by]
    return " or ".join(dict.fromkeys(columns))


@dataclass(frozen=True)
class Validation:
    """Counted zones that a map is scored against. Those of which it says nothing are left out.

    Attributes
    ----------
    zones : Placed
        The zones that have a count.
    zoning : Zoning
        Their polygons, and those of the zones with no count, which take their share of the map.
    scored : numpy.ndarray
        The positions, among `zones`, of those for which the map has data.
    answer : Answer
        The scored zones' counts.
    """

    zones: Placed
    zoning: Zoning
    scored: np.ndarray
    answer: Answer

    @classmethod
    def of(cls, engine: Engine, zones: Placed, allocation: Allocation) -> Self:
        """Prepare to score the maps that have one allocation's zones and counts.

        Parameters
        ----------
        engine : Engine
            What runs the tiles.
        zones : Placed
            The validation's zones.
        allocation : Allocation
            It gives the land to score on, and the counts that the baseline spreads evenly.

        Returns
        -------
        Validation
            The zones on that land, with the baseline's people in them.
        """
        zoning = zones.zoning
        if len(zones.rows) < len(zones.counts.ids):
            zoning = Zoning.of(zones.counts.geometry, zoning.grid)
        baseline = people_by_zone(engine, spread_by_area(allocation).map, zoning)[zones.rows]
        scored = np.flatnonzero(~np.isnan(baseline))
        area_km2 = zones.zoning.sums(engine, zoning.grid.area_km2)
        answer = Answer.of(zones, scored, area_km2[scored], baseline[scored])
        return cls(zones, zoning, scored, answer)

    def people(self, engine: Engine, source: PeopleMap) -> np.ndarray:
        """Sum a map over the scored zones.

        Parameters
        ----------
        engine : Engine
            What runs the tiles.
        source : PeopleMap
            A map of one band, on the zones' grid.

        Returns
        -------
        numpy.ndarray
            Its people in each scored zone.
        """
        return people_by_zone(engine, source, self.zoning)[self.zones.rows[self.scored]]

    @property
    def caveats(self) -> list[str]:
        """A sentence that names the zones with people that are not scored, if there are any."""
        left_out = np.setdiff1d(np.flatnonzero(self.zones.count), self.scored)
        if not len(left_out):
            return []
        people = self.zones.count[left_out].sum()
        ids = listed(self.zones.ids[left_out], _MOST_NAMED)
        return [
            f"The map has no data for zones with {people:,.0f} people, which are not scored: {ids}."
        ]


def spread_by_area(allocation: Allocation) -> Allocation:
    """Make the baseline that every error is stated beside.

    Parameters
    ----------
    allocation : Allocation
        A model's allocation.

    Returns
    -------
    Allocation
        The same counts in the same zones, spread evenly, with no model and no mask.
    """
    grid = allocation.zoning.grid

    def cell_areas(tile: Tile) -> np.ndarray:
        return grid.area_km2(tile) * np.ones(tile.shape)

    weights = Field(key_of("area", grid), grid, "amount", cell_areas)
    area_km2 = allocation.area_km2
    return Allocation(weights, allocation.zoning, allocation.count, area_km2, area_km2)


def parent_zones(zones: Zoning, coarse: Zoning) -> np.ndarray:
    """Find the coarse zone that each polygon lies in.

    Parameters
    ----------
    zones, coarse : Zoning
        Two sets of zones on one grid.

    Returns
    -------
    numpy.ndarray
        For each polygon of `zones`, the coarse zone that holds a point inside it, or -1.
    """
    inner_points = shapely.STRtree(shapely.point_on_surface(zones.shapes))
    outer, inner = inner_points.query(coarse.shapes, "intersects")
    parent = np.full(len(zones.shapes), -1)
    parent[inner] = coarse.labels[outer]
    return parent
