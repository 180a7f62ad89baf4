"""Intervals for sums of a map. Those of cells cannot be added up: within a zone, errors cancel.

`interval_YEAR.tif` carries the year's law of error in a tag, and `interval_YEAR.parquet` the zones
that it refers to. A sum's error comes only from the zones that it takes a part of, and from
any that had no count. The maps of the model's rivals are in `rivals_YEAR.tif`.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.evaluate.intervals import Law, Parts, whole_people, with_estimates
from dwellgrid.evaluate.rival_sums import rival_sums
from dwellgrid.read.rasters import tags_of
from dwellgrid.store import digest_of
from dwellgrid.tiles import Engine
from dwellgrid.zonal.bands.exposure import Exposure, sums_over_others
from dwellgrid.zonal.batches import in_batches
from dwellgrid.zonal.estimated_sums import EstimatedSums
from dwellgrid.zonal.stored import in_coordinates
from dwellgrid.zones.place import project
from dwellgrid.zones.zoning import Zoning

# This share of a zone's area is all of it, as two drawings of one zone differ by slivers.
_WHOLE = 0.999
# A float32 raster holds a count only to its seventh figure, which is no reason to widen it.
_FLOAT32_ERROR = 1e-7
# This stands in for a sum of nobody, so that it can be divided by.
_LEAST_PEOPLE = 1e-30
# An interval belongs to a map if they agree in these tags.
_RUN_TAGS = ("recipe_hash", "year", "scenario")
# A rival's sum is compared to a thousandth of a person, as the last bits would widen a bound.
_SURPLUS_DECIMALS = 3


class _StoredIntervals(NamedTuple):
    """A map's law of error, and its files. A law with no `reach` has no file of rivals."""

    law: Law
    zones_path: Path
    rivals_path: Path


class _Cut(NamedTuple):
    """Polygons cut by the outlines of zones. The last three fields have a value for each piece."""

    outline_area: np.ndarray
    pieces: np.ndarray
    row: np.ndarray
    outline: np.ndarray


class _Divided(NamedTuple):
    """Some sums as parts of zones, and for each of their rows whether it is of whole zones only."""

    parts: Parts
    of_whole_zones: np.ndarray


def law_tag(law: Law) -> dict[str, str]:
    """Give the tag in which an interval's raster carries its law.

    Parameters
    ----------
    law : Law
        The error of one year's map.

    Returns
    -------
    dict of str to str
        The tag ``law``, which holds its fields as JSON.
    """
    return {"law": json.dumps(asdict(law))}


def write_zones(path: Path, roles: dict[str, tuple[Zoning, np.ndarray]]) -> None:
    """Store the zones that a law of error refers to.

    Parameters
    ----------
    path : pathlib.Path
        The Parquet file to write, beside the interval's raster.
    roles : dict of str to (Zoning, numpy.ndarray)
        Zones with each one's people: under ``kept`` those whose counts the map keeps, and under
        ``census`` those of any census that it was carried from.
    """
    zonings = [zoning for zoning, _ in roles.values()]
    grid = roles["kept"][0].grid
    columns = {
        "role": np.repeat(list(roles), [len(zoning.shapes) for zoning in zonings]),
        "zone": np.concatenate([zoning.labels for zoning in zonings]),
        "people": np.concatenate([people[zoning.labels] for zoning, people in roles.values()]),
    }
    shapes = np.concatenate([zoning.shapes for zoning in zonings])
    zones = gpd.GeoDataFrame(columns, geometry=in_coordinates(shapes, grid), crs=grid.crs)
    zones.to_parquet(path, compression="zstd")


def sum_intervals(
    engine: Engine,
    polygons: gpd.GeoSeries,
    rasters: Sequence[str],
    exposures: Sequence[Exposure],
    estimated: Sequence[Sequence[EstimatedSums] | None],
) -> list[tuple[np.ndarray, np.ndarray] | None]:
    """Give the bounds of some maps' sums. Maps that rest on the same zones share their overlay.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    polygons : geopandas.GeoSeries
        The polygons that they were summed over, in any CRS. There may be none.
    rasters : sequence of str
        The path of each ``population_YEAR.tif``. They have one grid.
    exposures : sequence of Exposure
        The sums of each over the polygons.
    estimated : sequence
        For each, what its sums take from the uncounted zones of each census, or None if the file
        that tells of those is lost.

    Returns
    -------
    list of (numpy.ndarray, numpy.ndarray) or None
        For each map, the low and the high bounds in whole people, by its exposure's (row, code).
        It is None unless the raster has the interval files of its own run beside it.
    """
    found = enumerate(map(_stored_intervals, rasters))
    stored = {number: files for number, files in found if files is not None}
    # Bounds that took estimates for counts would be too narrow, and look no different.
    stored = {number: files for number, files in stored.items() if estimated[number] is not None}
    bounds: list[tuple[np.ndarray, np.ndarray] | None] = [None] * len(rasters)
    if not stored:
        return bounds
    divided = _divided_by_role(engine, polygons, stored, exposures)
    rivalled = [number for number, files in stored.items() if files.law.reach]
    rival_paths = [stored[number].rivals_path for number in rivalled]
    sums = rival_sums(engine, rival_paths, polygons, [exposures[number] for number in rivalled])
    by_rivals = dict(zip(rivalled, sums, strict=True))
    for number, files in stored.items():
        people = exposures[number].people[..., 0]
        own_rivals = by_rivals.get(number)
        own_estimated = estimated[number] or ()
        bounds[number] = _bounds(files.law, people, divided[number], own_rivals, own_estimated)
    return bounds


def _divided_by_role(
    engine: Engine,
    polygons: gpd.GeoSeries,
    stored: Mapping[int, _StoredIntervals],
    exposures: Sequence[Exposure],
) -> dict[int, dict[str, _Divided]]:
    """Divide each map's sums among its zones of each role. Each set of outlines is cut once."""
    outlines_by_key = {}
    users_by_key = defaultdict(list)
    for number, files in stored.items():
        for role, zones in gpd.read_parquet(files.zones_path).groupby("role"):
            key = digest_of(shapely.get_coordinates(zones.geometry), len(zones))
            outlines_by_key[key] = zones.geometry
            users_by_key[key].append((number, role, zones[["zone", "people"]]))

    grid = exposures[0].source.grid
    shapes = _valid(project(polygons, grid)) if len(polygons) else None
    divided: dict[int, dict[str, _Divided]] = defaultdict(dict)
    for key, users in users_by_key.items():
        outlines = outlines_by_key[key]
        cut = _cut(engine, shapes, _valid(np.array(outlines.array)))
        summed = [exposures[number] for number, _, _ in users]
        in_pieces = [each.people[:0] for each in summed]
        if len(cut.pieces):
            zoning = Zoning.of(gpd.GeoSeries(cut.pieces, crs=outlines.crs), grid)
            in_pieces = sums_over_others(engine, zoning, summed)
        for (number, role, zones), piece_people in zip(users, in_pieces, strict=True):
            people = exposures[number].people[..., 0]
            divided[number][role] = _divided(zones, shapes, cut, people, piece_people[..., 0])
    return divided


def _bounds(
    law: Law,
    people: np.ndarray,
    divided: Mapping[str, _Divided],
    by_rivals: np.ndarray | None,
    estimated: Sequence[EstimatedSums],
) -> tuple[np.ndarray, np.ndarray]:
    """Bound one map's sums, which are `people` by (row, code)."""
    kept = divided["kept"]
    census_parts = divided["census"].parts if "census" in divided else None
    surplus = np.empty((0, people.size))
    if by_rivals is not None:
        surplus = _surplus(by_rivals, people, kept.of_whole_zones)
    low, high = law.bounds(people.ravel(), kept.parts, census_parts, surplus)
    if estimated:
        fewer, more = np.sum([each.reach() for each in estimated], axis=0).reshape(2, -1)
        pinned = any(each.zones.pinned for each in estimated)
        low, high = with_estimates(people.ravel(), (low, high), (fewer, more), kept.parts, pinned)
    low = np.minimum(low * (1 + _FLOAT32_ERROR), low + 0.5)
    high = np.maximum(high * (1 - _FLOAT32_ERROR), high - 0.5)
    low, high = whole_people(low, high)
    return low.reshape(people.shape), high.reshape(people.shape)


def _stored_intervals(raster: str) -> _StoredIntervals | None:
    """Find a map's law and the files that it needs, if those of its own run all lie beside it."""
    name = Path(raster).name
    interval = Path(raster).with_name(name.replace("population_", "interval_", 1))
    if interval.name == name:
        return None
    zones_path = interval.with_suffix(".parquet")
    if not (zones_path.is_file() and _of_same_run(interval, raster)):
        return None
    tags = tags_of(str(interval))
    if "law" not in tags:
        return None
    law = Law(**json.loads(tags["law"]))
    rivals_path = interval.with_name(name.replace("population_", "rivals_", 1))
    # Bounds that left the rivals out would be too narrow, and look no different.
    if law.reach and not _of_same_run(rivals_path, raster):
        return None
    return _StoredIntervals(law, zones_path, rivals_path)


def _of_same_run(path: Path, raster: str) -> bool:
    if not path.is_file():
        return False
    tags = tags_of(str(path))
    map_tags = tags_of(raster)
    return all(tags.get(key) == map_tags.get(key) for key in _RUN_TAGS)


def _surplus(by_rivals: np.ndarray, people: np.ndarray, of_whole_zones: np.ndarray) -> np.ndarray:
    """Give how many more people each rival has than the map, by (rival, flat sum)."""
    # Every rival keeps the counts, so over whole zones it can differ only by slivers.
    rival_totals = np.maximum(by_rivals.sum(axis=2), _LEAST_PEOPLE)
    correction = np.where(of_whole_zones, people.sum(axis=1) / rival_totals, 1)
    surplus = by_rivals * correction[..., None] - people
    return surplus.reshape(len(by_rivals), -1).round(_SURPLUS_DECIMALS)


def _divided(
    zones: pd.DataFrame,
    shapes: np.ndarray | None,
    cut: _Cut,
    people: np.ndarray,
    piece_people: np.ndarray,
) -> _Divided:
    """Divide each sum among the zones that it lies in.

    The sums are `people`, by (row, code). The rows are the `shapes`, then all that lies outside
    them. A *pair* is a row and a zone that share ground.
    """
    zone_of_outline = zones["zone"].to_numpy()
    zone_count = zone_of_outline.max() + 1
    zone_area = np.bincount(zone_of_outline, cut.outline_area)
    zone_people = np.zeros(zone_count)
    zone_people[zone_of_outline] = zones["people"]
    code_count = people.shape[1]

    piece_keys = cut.row * zone_count + zone_of_outline[cut.outline]
    pairs, piece_pair = np.unique(piece_keys, return_inverse=True)
    row, zone = np.divmod(pairs, zone_count)
    area = np.bincount(piece_pair, shapely.area(cut.pieces), len(pairs))
    inside = _added(piece_pair, piece_people, len(pairs))

    # A row that is made of whole zones has nobody in its slivers of others.
    whole = area >= _WHOLE * zone_area[zone]
    area_in_wholes = np.bincount(row, np.where(whole, area, 0))
    only_wholes = area_in_wholes[row] >= _WHOLE * np.bincount(row, area)[row]
    is_real = whole | ~only_wholes
    inside[~is_real] = 0
    of_whole_zones = np.isin(np.arange(len(people)), row[only_wholes])
    row_sums = np.maximum(_added(row, inside, len(people)), _LEAST_PEOPLE)
    inside *= (people / row_sums)[row]
    # A whole zone has its count, whatever share of its border cells the sum has taken.
    pair_sums = np.maximum(inside.sum(axis=1), _LEAST_PEOPLE)
    inside[whole] *= (zone_people[zone] / pair_sums)[whole, None]

    if shapes is not None:
        # The last row has what the shapes leave of each zone, split by code as that row is.
        left = (zone_people - np.bincount(zone, inside.sum(axis=1), zone_count)).clip(0)
        is_covered = np.bincount(zone, area, zone_count) >= _WHOLE * zone_area
        left[is_covered] = 0
        of_whole_zones[-1] = only_wholes.all()
        is_real = np.append(is_real, ~is_covered)
        code_shares = people[-1] / max(people[-1].sum(), _LEAST_PEOPLE)
        row = np.append(row, np.full(zone_count, len(shapes)))
        zone = np.append(zone, np.arange(zone_count))
        inside = np.vstack([inside, np.outer(left, code_shares)])

    # A part in which the map has nobody is kept, since its zone's people might yet live there.
    pair, code = np.nonzero(np.broadcast_to(is_real[:, None], inside.shape))
    of_sum = row[pair] * code_count + code
    whole_zone = zone_people[zone[pair]]
    parts = Parts(people.size, of_sum, np.minimum(inside[pair, code], whole_zone), whole_zone)
    return _Divided(parts, of_whole_zones)


def _cut(engine: Engine, shapes: np.ndarray | None, outlines: np.ndarray) -> _Cut:
    """Cut shapes by outlines.

    With no shapes, the one row is the whole map, and its pieces are the outlines.
    """
    outline_area = shapely.area(outlines)
    if shapes is None:
        rows = np.zeros(len(outlines), np.int64)
        return _Cut(outline_area, outlines, rows, np.arange(len(outlines)))
    shapely.prepare(outlines)
    outline, row = shapely.STRtree(shapes).query(outlines, "intersects")
    pieces = shapes[row]
    crossing = ~shapely.contains_properly(outlines[outline], pieces)
    crossed = outlines[outline[crossing]]
    pieces[crossing] = in_batches(engine, shapely.intersection, pieces[crossing], crossed)
    pieces, pair = shapely.get_parts(pieces, return_index=True)
    has_area = shapely.area(pieces) > 0
    return _Cut(outline_area, pieces[has_area], row[pair[has_area]], outline[pair[has_area]])


def _added(labels: np.ndarray, rows: np.ndarray, label_count: int) -> np.ndarray:
    """Add up the rows that have each label."""
    sums = np.zeros((label_count, rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums


def _valid(shapes: np.ndarray) -> np.ndarray:
    """Mend a copy of some polygons, as projecting can make a valid one touch itself."""
    shapes = shapes.copy()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes
