"""Zones whose counts test a map, and a map's scores on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely

from dwellgrid.errors import InputError
from dwellgrid.evaluate.metrics import metrics, on_counts_and_density
from dwellgrid.layers.field import Field
from dwellgrid.layers.raster import aligned, mosaic, open_bands
from dwellgrid.models.groups import split_groups
from dwellgrid.population.allocate import Allocation, people_by_zone
from dwellgrid.read.rasters import tags_of
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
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
        cls, zones: Placed, area_km2: np.ndarray, baseline: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> Self:
        """`area_km2` and `baseline` are for the `rows` of the zones, by default all."""
        rows = np.arange(len(zones.rows)) if rows is None else rows
        top, bottom, left, right = zones.zoning.boxes[rows].T
        middles = np.column_stack(zones.zoning.grid.to_xy((top + bottom) / 2, (left + right) / 2))
        by = None if zones.counts.by is None else zones.counts.by[zones.rows][rows]
        return cls(zones.ids[rows], zones.count[rows], area_km2, middles, baseline, by)

    def scores(self, mapped: np.ndarray, column: str | None = None) -> dict[str, Any]:
        """Every measure, overall and for the largest groups of `by`, whose name is `column`."""
        overall = on_counts_and_density(self.counted, mapped, self.area_km2)
        by = None if self.by is None else {"column": column, "groups": self._groups(mapped, self.by)}
        return {"relative_mae": overall["counts"]["relative_mae"], **overall, "by": by}

    def _groups(self, mapped: np.ndarray, by: np.ndarray) -> list[dict[str, Any]]:
        names, group = np.unique(by, return_inverse=True)
        people, groups = np.bincount(group, self.counted), []
        for number in np.argsort(-people, kind="stable")[:MOST_GROUPS]:
            counted, own = self.counted[group == number], group == number
            baseline = None if self.baseline is None else metrics(counted, self.baseline[own])["relative_mae"]
            found = on_counts_and_density(counted, mapped[own], self.area_km2[own])
            groups.append({"name": names[number], "people": people[number], "baseline_relative_mae": baseline, **found})
        return groups

    def as_shares(self, mapped: np.ndarray, parent: np.ndarray) -> dict[str, Any]:
        """Compare each zone's share of its parent, which forgives a map that was made from other totals."""
        counted, mapped, parent = self.counted[parent >= 0], mapped[parent >= 0], parent[parent >= 0]
        people, rescaled = np.bincount(parent, counted)[parent], split_groups(counted, mapped.clip(0), parent)
        shares = metrics(counted[people > 0] / people[people > 0], rescaled[people > 0] / people[people > 0])
        return {"share_relative_mae": metrics(counted, rescaled)["relative_mae"], "shares": shares}

    def points(self, mapped: np.ndarray, most: int = MOST_POINTS) -> dict[str, Any]:
        """The zones one by one, evenly thinned."""
        shown = np.linspace(0, len(mapped) - 1, min(len(mapped), most)).round().astype(int)
        values = {"counted": self.counted, "mapped": mapped, "area_km2": self.area_km2}
        places = dict(zip("xy", self.middles[shown].round(4).T.tolist(), strict=True))
        return {"id": self.ids[shown].tolist(), **{name: brief(each[shown]) for name, each in values.items()}, **places}

    def worst(self, mapped: np.ndarray) -> list[dict[str, Any]]:
        zones = np.argsort(-np.abs(mapped - self.counted), kind="stable")[:WORST]
        return [{"id": self.ids[k], "counted": self.counted[k], "mapped": round(mapped[k], 1)} for k in zones]


def brief(values: np.ndarray) -> list[float]:
    """Keep a summary small: whole numbers, or five figures."""
    return [round(value) if abs(value) >= 1e4 else float(f"{value:.5g}") for value in values.tolist()]


@dataclass(frozen=True)
class Validation:
    """Zones that are only scored against. Those with no count still take their share of the cells that they touch."""

    zones: Placed
    land: Zoning | None

    @classmethod
    def of(cls, zones: Placed) -> Self:
        skipped = len(zones.rows) < len(zones.counts.ids)
        return cls(zones, Zoning.of(zones.counts.geometry, zones.zoning.grid) if skipped else None)

    def people(self, engine: Engine, people: Field) -> np.ndarray:
        return people_by_zone(engine, people, self.zones.zoning, self.land)

    def answer(self, engine: Engine, allocation: Allocation | None = None) -> Answer:
        """The baseline spreads the `allocation`'s counts evenly over its zones."""
        zoning = self.zones.zoning
        baseline = None if allocation is None else self.people(engine, by_area(allocation).people)
        return Answer.of(self.zones, zoning.sums(engine, zoning.grid.area_km2), baseline)


def by_area(allocation: Allocation) -> Allocation:
    """The baseline: the same counts, spread with no model and no mask."""
    grid, area_km2 = allocation.zoning.grid, allocation.area_km2
    area = Field(key_of("area", grid), grid, "amount", lambda tile: grid.area_km2(tile) * np.ones(tile.shape))
    return Allocation(area, allocation.zoning, allocation.count, area_km2, area_km2)


def parents(zones: Zoning, coarse: Zoning) -> np.ndarray:
    """The coarse zone that holds a point inside each polygon, or -1."""
    tree = shapely.STRtree(shapely.point_on_surface(zones.shapes))
    outer, inner = tree.query(coarse.shapes, "intersects")
    parent = np.full(len(zones.shapes), -1)
    parent[inner] = coarse.labels[outer]
    return parent


def open_people(paths: Sequence[str], band: int | str | None = None) -> Field:
    """Any raster of people a cell, on its own cells."""
    bands = open_bands(paths, band)
    if tags_of(bands[0].path).get("units", "").endswith("km2"):
        raise InputError(
            f"{bands[0].path} holds a density. Give a raster of people a cell, such as population_YEAR.tif."
        )
    return mosaic(bands, "amount")


def raster_by_zone(engine: Engine, pixels: Field, counts: Counts, name: str) -> tuple[Answer, np.ndarray]:
    """Sum a raster over the counted zones, on its own cells. It may be global, or end short of the zones."""
    grid = pixels.grid
    grid = grid.cut(grid.window(tuple(shapely.total_bounds(project(counts.geometry, grid))))).checked()
    validation = Validation.of(place([counts], grid)[0])
    mapped = validation.people(engine, aligned(pixels, grid))
    if not (mapped > 0).any():
        raise InputError(f"{name} holds nobody in the zones of {counts.source}. Check that both cover the same place.")
    return validation.answer(engine), mapped
