"""Judge one year's counts against the zones that they are for."""

from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.read.features import Features
from dwellgrid.read.table import Table
from dwellgrid.read.units import require_zones_not_degrees
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.zones import faults
from dwellgrid.zones.join import id_order
from dwellgrid.zones.polygons import dissolve, feature_ids, nested_pairs
from dwellgrid.zones.rows import Rows


@dataclass(frozen=True)
class Boundaries:
    """Zones with what is asked of them in every year."""

    ids: np.ndarray
    attributes: Table
    present: np.ndarray
    geometry: gpd.GeoSeries
    """Of the zones that are present."""
    nested: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, features: Features, block: CountsBlock) -> "Boundaries":
        written = feature_ids(features.table, block.id or block.table_id)
        ids, geometry = dissolve(written, features.geometry)
        # A model's folds follow the order of the zones, and FlatGeobuf does not keep the order that they were saved in.
        order = sorted(range(len(ids)), key=lambda at: id_order(ids[at]))
        ids, geometry = ids[order], geometry[order]
        present = ~shapely.is_empty(geometry)
        inner, outer = (np.flatnonzero(present)[at] for at in nested_pairs(geometry[present]))
        attributes = features.table.take(np.sort(np.unique(written, return_index=True)[1])[order])
        return cls(
            ids,
            attributes,
            present,
            gpd.GeoSeries(geometry[present], crs=features.crs),
            (inner, outer),
        )

    def labels(self, picked: np.ndarray) -> np.ndarray:
        """Name zones by their id, and by their name if the file has one."""
        ids = self.ids[picked]
        names = self.attributes.take(picked).text("name") if self.attributes.find("name") else ids
        return np.array(
            [
                f"{id} {name}" if name and name != id else id
                for id, name in zip(ids, names, strict=True)
            ]
        )


@dataclass
class Findings:
    """The faults and notes of one year."""

    rows: Rows
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, finding: str, allowed: bool, done: str, remedy: str) -> None:
        (self.notes if allowed else self.faults).append(f"{finding} {done if allowed else remedy}")

    def sentences(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Give the notes and the faults, each led by its file and year."""
        where = self.rows.table.source + self.rows.when.after(", ")
        return tuple(f"{where}: {note}" for note in self.notes), tuple(
            f"{where}: {fault}" for fault in self.faults
        )


def judge_zones(
    count: np.ndarray,
    groups: dict[str, np.ndarray],
    zones: Boundaries,
    scored_only: bool,
    skip: bool,
    findings: Findings,
) -> None:
    """Zones that are only scored against put nobody on the map, so what is wrong with them is noted, not refused."""
    if zones.present.any():
        people = float(np.nansum(count[zones.present]))
        polygons = np.asarray(zones.geometry.array)
        require_zones_not_degrees(polygons, zones.geometry.crs.srs, zones.attributes.source, people)
    remedy = 'Add them, or set `missing = "skip"` to leave those zones empty.'
    if (absent := np.isnan(count) & zones.present).any():
        findings.add(
            faults.uncounted(zones.labels(absent)), skip or scored_only, "They are skipped.", remedy
        )
    for name, values in groups.items():
        if (absent := np.isnan(values) & (count > 0)).any():
            findings.add(
                faults.uncounted(zones.labels(absent), repr(name)),
                skip or scored_only,
                "They are skipped.",
                remedy,
            )
    if (shapeless := ~zones.present & (count > 0)).any():
        remedy = "Give them their polygons, or leave them out with `where`."
        findings.add(
            faults.shapeless(zones.labels(shapeless), count[shapeless]),
            scored_only,
            "They are skipped.",
            remedy,
        )
    inner, outer = zones.nested
    if (twice := (count[inner] > 0) & (count[outer] > 0)).any():
        nested = faults.nested(zones.ids[inner[twice]], zones.ids[outer[twice]])
        findings.add(
            nested, scored_only, "Each is scored on its own.", "Keep one level with `where`."
        )
