"""Read a block of the recipe into zones and their people, for each year and scenario that it has."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.read.features import Features
from dwellgrid.read.tables import read_table
from dwellgrid.read.vectors import VectorSource, read_stored
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.when import When
from dwellgrid.zones import faults
from dwellgrid.zones.join import find_subtotals, heads_zones, match_ids
from dwellgrid.zones.judge import Boundaries, Findings, judge_zones
from dwellgrid.zones.polygons import feature_ids, read_polygons, read_zones
from dwellgrid.zones.rows import Rows, dated_rows

Role = Literal["census", "totals", "validation"]
_WHOLE_AREA = np.array(["all"], object)


@dataclass(frozen=True)
class Base:
    """What anchored totals give their zones in a census year, and that census's share in the map."""

    year: int
    share: float
    count: np.ndarray
    groups: dict[str, np.ndarray]


@dataclass(frozen=True)
class Counts:
    """The people of a set of zones in one year."""

    when: When
    ids: np.ndarray
    geometry: gpd.GeoSeries | None
    """Valid polygons in their own CRS; one object for all the years that share them. None for the whole area."""
    count: np.ndarray
    """NaN for zones that are skipped."""
    groups: dict[str, np.ndarray] = field(default_factory=dict)
    by: np.ndarray | None = None
    source: str = "the counts"
    notes: tuple[str, ...] = ()
    """What was left out, as sentences for the summary."""
    faults: tuple[str, ...] = ()
    """Why they must not be mapped. `read_counts` gives none that have any, but totals may not fit the census."""
    bases: tuple[Base, ...] = ()
    """For anchored totals, the figures that their growth is measured from."""
    remark: str | None = None
    """What the summary says of a map that is made from these totals."""


def read_counts(block: CountsBlock, role: Role) -> list[Counts]:
    """Read and check a block, in order of year and scenario."""
    dated = survey_counts(block, role)
    if found := first_faults(dated):
        raise InputError("\n".join(found))
    return dated


def first_faults(dated: list[Counts]) -> list[str]:
    """List the faults of the first few years that have any: later years mostly repeat them."""
    faulty = [counts for counts in dated if counts.faults]
    found = [fault for counts in faulty[:3] for fault in counts.faults]
    if later := faulty[3:]:
        found.append(
            f"{later[0].source}: there are faults in {listed(counts.when for counts in later)} too."
        )
    return found


def survey_counts(block: CountsBlock, role: Role) -> list[Counts]:
    """Read a block as far as it can be read, with its faults beside the counts."""
    if isinstance(block.count, float):
        return [_of_one_figure(block)]
    if block.zones is None:
        return [_of_whole_area(rows) for rows in _table_rows(block, role)]
    features = read_polygons(_zones_source(block))
    if block.table is None:
        return list(_on_features(features, block, role))
    zones = Boundaries.of(features, block)
    return [_joined(rows, zones, block, role) for rows in _table_rows(block, role)]


def _zones_source(block: CountsBlock) -> VectorSource:
    return VectorSource(
        block.zones or (), block.where, block.layer, block.crs, encoding=block.encoding
    )


def _table_rows(block: CountsBlock, role: Role) -> list[Rows]:
    expect = [
        name
        for name in (block.table_id or block.id, block.count, *block.groups, "year")
        if isinstance(name, str)
    ]
    table = read_table(str(block.table), expect, block.sheet, block.encoding, block.decimal)
    return dated_rows(table, block, scenarios=role == "totals")


def _of_one_figure(block: CountsBlock) -> Counts:
    assert block.year is not None
    counts = Counts(
        When(block.year), _WHOLE_AREA, None, np.array([block.count]), source="the recipe"
    )
    if block.zones is None:
        return counts
    zones = read_zones(_zones_source(block), block.id)
    if len(zones.ids) > 1:
        raise InputError(
            f"`count` is one number, and {zones.source} has {len(zones.ids):,} zones. "
            "Leave out `zones` to mean the whole area, or name a column in quotes."
        )
    return replace(counts, ids=zones.ids, geometry=zones.geometry, source=zones.source)


def _of_whole_area(rows: Rows) -> Counts:
    rows = rows.take(~np.isnan(rows.count))
    ids = np.full(len(rows.count), "the whole area", object)
    findings = Findings(
        rows, [*faults.repeated_rows(rows, ids, np.zeros(len(ids))), *faults.impossible(rows, ids)]
    )
    return Counts(
        rows.when,
        _WHOLE_AREA,
        None,
        rows.count[:1],
        rows.groups,
        None,
        rows.table.source,
        *findings.sentences(),
    )


def _on_features(features: Features, block: CountsBlock, role: Role) -> Iterator[Counts]:
    table = replace(features.table, decimal=block.decimal)
    # A boundary file's one year is as often that of the boundaries as that of the counts.
    if block.year is not None and table.find("year") and len(set(table.text("year"))) == 1:
        table = table.without("year")
    zones_of: dict[bytes, Boundaries] = {}
    for rows in dated_rows(table, block, scenarios=role == "totals"):
        ids = feature_ids(rows.table, block.id)
        findings = Findings(rows, list(faults.repeated_features(rows, ids)))
        picked = np.isin(table.rows, rows.table.rows)
        if picked.tobytes() not in zones_of:
            zones_of[picked.tobytes()] = Boundaries.of(features.take(picked), block)
        zones = zones_of[picked.tobytes()]
        if block.year is not None and (elsewhere := _beside(features.take(~picked), zones)).any():
            finding = faults.other_years(feature_ids(table.take(~picked), block.id)[elsewhere])
            remedy = 'Correct their years, or set `missing = "skip"` to leave those zones empty.'
            findings.add(
                finding,
                block.missing == "skip" or role == "validation",
                "They are skipped.",
                remedy,
            )
        yield _counts(rows, pd.Index(zones.ids).get_indexer(ids), zones, block, role, findings)


def _beside(others: Features, zones: Boundaries) -> np.ndarray:
    """Say which features of other years are more than another census of the same ground."""
    beside = ~shapely.is_empty(others.geometry)
    if beside.any():
        beside[
            zones.geometry.sindex.query(shapely.point_on_surface(others.geometry), "intersects")[0]
        ] = False
    return beside


def _joined(rows: Rows, zones: Boundaries, block: CountsBlock, role: Role) -> Counts:
    ids = rows.table.text(str(block.table_id or block.id))
    zone = match_ids(ids, zones.ids)
    matched, findings = zone >= 0, Findings(rows)
    if not matched.any():
        raise InputError(
            f"No id in {rows.table.source} ({listed(ids, 5)}) is one of {zones.attributes.source} "
            f"({listed(zones.ids, 5)}). Set `id` and `table_id` to columns that hold the same codes, "
            "or `encoding` if they look garbled."
        )
    codes = np.where(matched, zones.ids[zone], ids)
    subtotal = find_subtotals(codes, rows.count, matched)
    if subtotal.any():
        findings.notes.append(
            f"left out {faults.several(int(subtotal.sum()), 'row')} of totals or subtotals."
        )
    stray = ~matched & ~subtotal & (np.abs(rows.count) > 0)
    if stray.any() and block.where is not None:
        stray &= match_ids(ids, _unfiltered_ids(block)) < 0
    if stray.any():
        remedy = 'Correct their ids, or set `unmatched = "ignore"` to leave those people out.'
        finding = faults.stray_rows(rows, ids, stray, heads_zones(codes, rows.count, matched))
        findings.add(finding, block.unmatched == "ignore", "They are left out.", remedy)
    findings.faults += faults.repeated_rows(rows.take(matched), ids[matched], zone[matched])
    return _counts(rows.take(matched), zone[matched], zones, block, role, findings)


def _unfiltered_ids(block: CountsBlock) -> list[str]:
    """A row whose zone `where` has left out is not a lost one."""
    column = str(block.id or block.table_id)
    batches = read_stored(replace(_zones_source(block), where=None), [column])
    return [text for batch in batches for text in batch.table.text(column) if text]


def _counts(
    rows: Rows,
    zone: np.ndarray,
    zones: Boundaries,
    block: CountsBlock,
    role: Role,
    findings: Findings,
) -> Counts:
    """Give each zone the figures of its row, whose position `zone` holds."""

    def by_zone(values: np.ndarray, absent: object = np.nan) -> np.ndarray:
        spread = np.full(len(zones.ids), absent, values.dtype)
        spread[zone] = values
        return spread

    count = by_zone(rows.count)
    groups = {
        name: np.where(count > 0, by_zone(values), count) for name, values in rows.groups.items()
    }
    findings.faults += faults.impossible(rows, zones.ids[zone])
    judge_zones(count, groups, zones, role == "validation", block.missing == "skip", findings)
    by = None
    if block.by is not None:
        texts = (
            by_zone(rows.table.text(block.by), None)
            if rows.table.find(block.by)
            else zones.attributes.text(block.by)
        )
        by = np.array([text or "(none)" for text in texts[zones.present]], object)
    kept = {name: values[zones.present] for name, values in groups.items()}
    ids, source = zones.ids[zones.present], zones.attributes.source
    return Counts(
        rows.when,
        ids,
        zones.geometry,
        count[zones.present].clip(0),
        kept,
        by,
        source,
        *findings.sentences(),
    )
