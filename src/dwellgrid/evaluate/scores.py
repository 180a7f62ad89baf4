"""Zones whose counts test a map, and a map's scores on them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.evaluate.metrics import metrics, on_counts_and_density
from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field
from dwellgrid.models.groups import split_groups
from dwellgrid.population.allocate import Allocation
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.survey import people_by_zone
from dwellgrid.zones.counts import Counts
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.place import project
from dwellgrid.zones.placed import Placed, place

MOST_POINTS, MOST_GROUPS, WORST = 4000, 100, 10


@dataclass(frozen=True)
class Answer:
    """Counted zones, with the people that the area-weighted baseline gives them."""

    ids: np.ndarray
    counted: np.ndarray
    area_km2: np.ndarray
    middles: np.ndarray  # (zones, 2), in the grid's CRS.
    baseline: np.ndarray | None = None
    by: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        zones: Placed,
        area_km2: np.ndarray,
        baseline: np.ndarray | None = None,
        rows: np.ndarray | None = None,
    ) -> Self:
        """`area_km2` and `baseline` are for the `rows` of the zones, by default all."""
        rows = np.arange(len(zones.rows)) if rows is None else rows
        top, bottom, left, right = zones.zoning.boxes[rows].T
        middles = np.column_stack(zones.zoning.grid.to_xy((top + bottom) / 2, (left + right) / 2))
        by = None if zones.counts.by is None else zones.counts.by[zones.rows][rows]
        return cls(zones.ids[rows], zones.count[rows], area_km2, middles, baseline, by)

    def only(self, kept: np.ndarray) -> "Answer":
        """Keep some of the zones."""
        baseline = None if self.baseline is None else self.baseline[kept]
        by = None if self.by is None else self.by[kept]
        return Answer(
            self.ids[kept],
            self.counted[kept],
            self.area_km2[kept],
            self.middles[kept],
            baseline,
            by,
        )

    def scores(self, mapped: np.ndarray, column: str | None = None) -> dict[str, Any]:
        """Every measure, overall and for the largest groups of `by`, whose name is `column`."""
        overall = on_counts_and_density(self.counted, mapped, self.area_km2)
        by = (
            None if self.by is None else {"column": column, "groups": self._groups(mapped, self.by)}
        )
        return {"relative_mae": overall["counts"]["relative_mae"], **overall, "by": by}

    def _groups(self, mapped: np.ndarray, by: np.ndarray) -> list[dict[str, Any]]:
        names, group = np.unique(by, return_inverse=True)
        people, groups = np.bincount(group, self.counted), []
        for number in np.argsort(-people, kind="stable")[:MOST_GROUPS]:
            counted, own = self.counted[group == number], group == number
            baseline = (
                None
                if self.baseline is None
                else metrics(counted, self.baseline[own])["relative_mae"]
            )
            found = on_counts_and_density(counted, mapped[own], self.area_km2[own])
            groups.append(
                {
                    "name": names[number],
                    "people": people[number],
                    "baseline_relative_mae": baseline,
                    **found,
                }
            )
        return groups

    def as_shares(self, mapped: np.ndarray, parent: np.ndarray) -> dict[str, Any]:
        """Compare each zone's share of its parent, which forgives a map that was made from other totals."""
        counted, mapped, parent = (
            self.counted[parent >= 0],
            mapped[parent >= 0],
            parent[parent >= 0],
        )
        people, rescaled = (
            np.bincount(parent, counted)[parent],
            split_groups(counted, mapped.clip(0), parent),
        )
        shares = metrics(
            counted[people > 0] / people[people > 0], rescaled[people > 0] / people[people > 0]
        )
        return {"share_relative_mae": metrics(counted, rescaled)["relative_mae"], "shares": shares}

    def points(self, mapped: np.ndarray, most: int = MOST_POINTS) -> dict[str, Any]:
        """The zones one by one, evenly thinned."""
        shown = np.linspace(0, len(mapped) - 1, min(len(mapped), most)).round().astype(int)
        values = {"counted": self.counted, "mapped": mapped, "area_km2": self.area_km2}
        places = dict(zip("xy", self.middles[shown].round(4).T.tolist(), strict=True))
        return {
            "id": self.ids[shown].tolist(),
            **{name: brief(each[shown]) for name, each in values.items()},
            **places,
        }

    def worst(self, mapped: np.ndarray) -> list[dict[str, Any]]:
        zones = np.argsort(-np.abs(mapped - self.counted), kind="stable")[:WORST]
        return [
            {"id": self.ids[k], "counted": self.counted[k], "mapped": round(mapped[k], 1)}
            for k in zones
        ]


def brief(values: np.ndarray) -> list[float]:
    """Keep a summary small: whole numbers, or five figures."""
    return [
        round(value) if abs(value) >= 1e4 else float(f"{value:.5g}") for value in values.tolist()
    ]


@dataclass(frozen=True)
class Validation:
    """Counted zones that a map is only scored against. Those of which it says nothing are left out."""

    zones: Placed
    zoning: Zoning  # It has the zones with no count too, since they take their share of the map.
    scored: np.ndarray  # Positions among `zones`.
    answer: Answer

    @classmethod
    def of(cls, engine: Engine, zones: Placed, allocation: Allocation) -> Self:
        """Score on the land of an allocation, beside the baseline that spreads its counts evenly."""
        zoning = _with_uncounted(zones)
        baseline = people_by_zone(engine, by_area(allocation).map, zoning)[zones.rows]
        scored = np.flatnonzero(~np.isnan(baseline))
        return cls(zones, zoning, scored, _answer(engine, zones, scored, baseline[scored]))

    def people(self, engine: Engine, source: PeopleMap) -> np.ndarray:
        """The people that a map on the zones' grid puts in the scored zones."""
        return people_by_zone(engine, source, self.zoning)[self.zones.rows[self.scored]]

    @property
    def notes(self) -> list[str]:
        left_out = np.setdiff1d(np.flatnonzero(self.zones.count), self.scored)
        if not len(left_out):
            return []
        people = self.zones.count[left_out].sum()
        ids = listed(self.zones.ids[left_out], 5)
        return [
            f"The map has no data for zones with {people:,.0f} people, which are not scored: {ids}."
        ]


def _with_uncounted(zones: Placed) -> Zoning:
    if len(zones.rows) == len(zones.counts.ids):
        return zones.zoning
    return Zoning.of(zones.counts.geometry, zones.zoning.grid)


def _answer(
    engine: Engine, zones: Placed, scored: np.ndarray, baseline: np.ndarray | None = None
) -> Answer:
    area_km2 = zones.zoning.sums(engine, zones.zoning.grid.area_km2)
    return Answer.of(zones, area_km2[scored], baseline, scored)


def by_area(allocation: Allocation) -> Allocation:
    """The baseline: the same counts, spread with no model and no mask."""
    grid, area_km2 = allocation.zoning.grid, allocation.area_km2
    area = Field(
        key_of("area", grid), grid, "amount", lambda tile: grid.area_km2(tile) * np.ones(tile.shape)
    )
    return Allocation(area, allocation.zoning, allocation.count, area_km2, area_km2)


def parents(zones: Zoning, coarse: Zoning) -> np.ndarray:
    """The coarse zone that holds a point inside each polygon, or -1."""
    tree = shapely.STRtree(shapely.point_on_surface(zones.shapes))
    outer, inner = tree.query(coarse.shapes, "intersects")
    parent = np.full(len(zones.shapes), -1)
    parent[inner] = coarse.labels[outer]
    return parent


def raster_by_zone(engine: Engine, source: PeopleMap, counts: Counts, name: str) -> np.ndarray:
    """Sum a raster over the counted zones, on its own cells. It is NaN where the raster has no data."""
    mapped = people_by_zone(engine, source, Zoning.of(counts.geometry, source.grid))
    mapped = mapped[~np.isnan(counts.count)]
    if not (mapped > 0).any():
        raise InputError(
            f"{name} holds nobody in the zones of {counts.source}. Check that both cover the same place."
        )
    return mapped


def validation_of_raster(
    engine: Engine, grid: Grid, counts: Counts, mapped: np.ndarray
) -> Validation:
    """The zones for which a raster on `grid`, which may end short of them, has `mapped` people."""
    bounds = shapely.total_bounds(project(counts.geometry, grid))
    (zones,) = place([counts], grid.cut(grid.window(tuple(bounds))).checked())
    scored = np.flatnonzero(~np.isnan(mapped))
    return Validation(zones, zones.zoning, scored, _answer(engine, zones, scored))
