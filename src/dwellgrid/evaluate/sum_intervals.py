"""Intervals for sums of a map. Those of cells cannot be added up: within a zone, errors cancel.

`interval_YEAR.tif` carries the year's law of error in a tag, and `interval_YEAR.parquet` the zones that it refers to.
"""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.evaluate.intervals import Law, Parts, whole_people
from dwellgrid.read.rasters import tags_of
from dwellgrid.tiles import Engine
from dwellgrid.zonal.exposure import Exposure
from dwellgrid.zones.place import project
from dwellgrid.zones.zoning import Zoning

SumOver = Callable[[gpd.GeoSeries], np.ndarray]
_WHOLE = 0.999  # Two drawings of one zone differ by slivers.


def law_tag(law: Law) -> dict[str, str]:
    return {"law": json.dumps(asdict(law))}


def write_zones(path: Path, roles: dict[str, tuple[Zoning, np.ndarray]]) -> None:
    """Store the `kept` zones and any carried `census`'s, with each one's people."""
    zonings, grid = [zoning for zoning, _ in roles.values()], roles["kept"][0].grid
    shapes = np.concatenate([zoning.shapes for zoning in zonings])
    columns = {
        "role": np.repeat(list(roles), [len(zoning.shapes) for zoning in zonings]),
        "zone": np.concatenate([zoning.labels for zoning in zonings]),
        "people": np.concatenate([people[zoning.labels] for zoning, people in roles.values()]),
    }
    shapes = shapely.transform(shapes, lambda col, row: grid.to_xy(row, col), interleaved=False)
    gpd.GeoDataFrame(columns, geometry=shapes, crs=grid.crs).to_parquet(path, compression="zstd")


def sum_intervals(
    engine: Engine, raster: str, polygons: gpd.GeoSeries, exposure: Exposure
) -> tuple[np.ndarray, np.ndarray] | None:
    """Give the bounds of a ``population_YEAR.tif``'s sums over some polygons, or none, by (row, code).

    It is None unless the raster has the interval files of its own run beside it.
    """
    name = Path(raster).name
    interval = Path(raster).with_name(name.replace("population_", "interval_", 1))
    if interval.name == name or not (
        interval.is_file() and interval.with_suffix(".parquet").is_file()
    ):
        return None
    tags, own = tags_of(str(interval)), tags_of(raster)
    if "law" not in tags or any(
        tags.get(key) != own.get(key) for key in ("recipe_hash", "year", "scenario")
    ):
        return None
    grid = exposure.source.grid
    people = exposure.people[..., 0]

    def tally(pieces: gpd.GeoSeries) -> np.ndarray:
        return exposure.of_others(engine, Zoning.of(pieces, grid))[..., 0]

    shapes = _valid(project(polygons, grid)) if len(polygons) else None
    roles = gpd.read_parquet(interval.with_suffix(".parquet")).groupby("role")
    parts = {role: _parts(zones, shapes, people, tally) for role, zones in roles}
    low, high = Law(**json.loads(tags["law"])).bounds(
        people.ravel(), parts["kept"], parts.get("census")
    )
    # A float32 raster holds a count only to its seventh figure, which is no reason to widen it.
    low, high = whole_people(
        np.minimum(low * (1 + 1e-7), low + 0.5), np.maximum(high * (1 - 1e-7), high - 0.5)
    )
    return low.reshape(people.shape), high.reshape(people.shape)


def _parts(
    zones: gpd.GeoDataFrame, shapes: np.ndarray | None, people: np.ndarray, tally: SumOver
) -> Parts:
    """Divide each sum among the zones that it lies in."""
    outlines, label = _valid(np.array(zones.geometry.array)), zones["zone"].to_numpy()
    count, zone_area = np.zeros(label.max() + 1), np.bincount(label, shapely.area(outlines))
    count[label] = zones["people"]
    pieces, row, outline = _cut(shapes, outlines)
    tallied = (
        tally(gpd.GeoSeries(pieces, crs=zones.crs))
        if len(pieces)
        else np.empty((0, people.shape[1]))
    )
    pairs, part = np.unique(row * len(count) + label[outline], return_inverse=True)
    (row, zone), area = (
        np.divmod(pairs, len(count)),
        np.bincount(part, shapely.area(pieces), len(pairs)),
    )
    inside = _added(part, tallied, len(pairs))

    whole = area >= _WHOLE * zone_area[zone]
    only_wholes = np.bincount(row, area * whole)[row] >= _WHOLE * np.bincount(row, area)[row]
    inside[only_wholes & ~whole] = 0
    inside *= (people / np.maximum(_added(row, inside, len(people)), 1e-30))[row]
    # A whole zone has its count, whatever share of its border cells the sum has taken.
    inside[whole] *= (count[zone] / np.maximum(inside.sum(axis=1), 1e-30))[whole, None]

    if shapes is not None:
        left = (count - np.bincount(zone, inside.sum(axis=1), len(count))).clip(0)
        left[np.bincount(zone, area, len(count)) >= _WHOLE * zone_area] = 0
        outside = np.outer(left, people[-1] / max(people[-1].sum(), 1e-30))
        row, zone = (
            np.append(row, np.full(len(count), len(shapes))),
            np.append(zone, np.arange(len(count))),
        )
        inside = np.vstack([inside, outside])
    part, band = np.nonzero(inside > 0)
    whole_zone = count[zone[part]]
    return Parts(
        people.size,
        row[part] * people.shape[1] + band,
        np.minimum(inside[part, band], whole_zone),
        whole_zone,
    )


def _cut(
    shapes: np.ndarray | None, outlines: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut shapes by outlines; give the pieces, and the shape and the outline of each."""
    if shapes is None:
        return outlines, np.zeros(len(outlines), np.int64), np.arange(len(outlines))
    shapely.prepare(outlines)
    outline, row = shapely.STRtree(shapes).query(outlines, "intersects")
    pieces, crossing = shapes[row], ~shapely.contains_properly(outlines[outline], shapes[row])
    pieces[crossing] = shapely.intersection(pieces[crossing], outlines[outline[crossing]])
    pieces, pair = shapely.get_parts(pieces, return_index=True)
    real = shapely.area(pieces) > 0
    return pieces[real], row[pair[real]], outline[pair[real]]


def _added(label: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, rows.shape[1]))
    np.add.at(sums, label, rows)
    return sums


def _valid(shapes: np.ndarray) -> np.ndarray:
    """Projecting can make a valid polygon touch itself."""
    shapes, broken = shapes.copy(), ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes
