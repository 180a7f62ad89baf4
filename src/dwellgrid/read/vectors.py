"""Read points, lines and polygons in bounded batches, filtered, repaired and projected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Bounds
from dwellgrid.notes import Code
from dwellgrid.read import parts, projection, seams, shapes, units
from dwellgrid.read.features import MEASURES, Features
from dwellgrid.read.formats import VectorFile, open_vector
from dwellgrid.read.locate import PLACE_NAMES, UNSWAP, locator
from dwellgrid.read.table import find_name, require_name
from dwellgrid.sources.files import (
    GIS_SUFFIXES,
    PARQUET_SUFFIXES,
    TEXT_SUFFIXES,
    expand,
    has_suffix,
    short_name,
)

VECTOR_SUFFIXES = (*GIS_SUFFIXES, *PARQUET_SUFFIXES, *TEXT_SUFFIXES)


@dataclass(frozen=True)
class VectorSource:
    """Files of features as a recipe names them: paths, globs, folders or zips, and the keys that go with them."""

    paths: tuple[str, ...]
    where: Expression | None = None
    layer: str | None = None
    crs: str | None = None
    x: str | None = None
    y: str | None = None
    encoding: str | None = None
    buildings: bool = False
    """Whether only whole buildings above the ground are read."""

    @property
    def name(self) -> str:
        return short_name(self.paths)


def read_features(
    source: VectorSource,
    columns: Sequence[str],
    crs: str,
    bounds: Bounds | None = None,
    unplaced: list[int] | None = None,
) -> Iterator[Features]:
    """Yield batches, never empty, of the valid 2D features whose boxes meet `bounds`, which is in `crs` as they are.

    `columns` may name `length` and `area`, which `Features.evaluate` measures. Features with no place are left out,
    and each batch's number of them is appended to `unplaced`.
    """
    found = False
    for stored in _stored(source, columns, (bounds, crs) if bounds else None):
        placed = stored.placed
        if unplaced is not None:
            unplaced.append(int(np.count_nonzero(~placed)))
        if len(matching := _matching(stored.take(placed), source.where)):
            found = True
            if len(features := _projected(matching, crs, bounds)):
                yield features
    if not found and source.where is not None:
        next(
            read_stored(source, ()), None
        )  # A filter may match nothing here, but it must match somewhere.


def read_stored(source: VectorSource, columns: Sequence[str] | None = None) -> Iterator[Features]:
    """Yield the features that match `where` as they are stored: in their own CRS, unrepaired, the empty ones too."""
    unmatched, found = None, False
    for stored in _stored(source, columns, None):
        unmatched = unmatched or stored
        if len(matching := _matching(stored, source.where)):
            found = True
            yield matching
    if not found and source.where is not None and unmatched is not None:
        raise unmatched.table.no_match(source.where)


def require_features(source: VectorSource, crs: str, bounds: Bounds) -> None:
    """Raise an error that says why, if the source has nothing within `bounds`. It reads no more than it must."""
    first = next(read_stored(source, ()), None)
    if (
        first is None
        and source.buildings
        and next(read_stored(replace(source, buildings=False), ()), None)
    ):
        raise InputError(
            f"{source.name} holds only parts of buildings, or buildings under the ground. Give `buildings` the file of "
            "whole outlines, such as Overture's type=building, or add these up with `sum`."
        )
    if first is None:
        raise InputError(f"{source.name} holds no features.")
    west, south, east, north = first.boxes
    x, y = (west + east) / 2, (south + north) / 2
    # Where both axes are valid either way round, only the place of the zones can tell.
    inside, swapped = (
        len(_projected(replace(first, places=places), crs, bounds)) for places in ((x, y), (y, x))
    )
    if swapped > max(10 * inside, len(first) / 10):
        raise InputError(
            f"{source.name} only falls on the zones with x and y swapped. {UNSWAP}",
            Code.SWAPPED_AXES,
        )
    if not inside and next(read_features(source, (), crs, bounds), None) is None:
        placed = np.isfinite(x + y)
        found = (
            f"x = {x[placed][0]:.8g}, y = {y[placed][0]:.8g}" if placed.any() else "no coordinates"
        )
        matching = f' that matches "{source.where}"' if source.where else ""
        raise InputError(
            f"{source.name} has no feature on or near the zones{matching}: its first has {found}. "
            "Check that it is the file for this place, and its `crs`."
        )


def attribute_names(source: VectorSource) -> list[str]:
    """List the attribute columns of the source's first file."""
    _, file = next(_files(source, ()), None) or next(_files(replace(source, buildings=False), ()))
    return [name for name in file.columns if name != file.geometry]


def _files(source: VectorSource, columns: Sequence[str]) -> Iterator[tuple[str, VectorFile]]:
    expect = [*filter(None, (source.x, source.y)), *columns, *PLACE_NAMES]
    listed_files = list(
        dict.fromkeys(pair for pattern in source.paths for pair in _layers(pattern, source.layer))
    )
    kept = set(parts.without_repeats([path for path, _ in listed_files]))
    files = [(path, layer) for path, layer in listed_files if path in kept]

    def columns_of_all() -> Iterator[list[str]]:
        return (open_vector(path, layer, source.encoding, expect).columns for path, layer in files)

    for path, layer in files:
        file = open_vector(path, layer, source.encoding, expect)
        if not (source.buildings and parts.is_file_of_parts(path, file.columns, columns_of_all)):
            yield short_name(path), file


def _layers(pattern: str, layer: str | None) -> list[tuple[str, str | None]]:
    """Pair each file with its layer. The Shapefiles in a zip or a folder are its layers, and not tiles to be joined."""
    files = expand(pattern, VECTOR_SUFFIXES)
    if not (has_suffix(pattern, [".zip"]) or Path(pattern).is_dir()):
        return [(file, layer) for file in files]
    files = [file for file in files if not has_suffix(file, TEXT_SUFFIXES)] or files
    if not Path(pattern).exists() and layer is None:  # A glob of zips, a tile in each.
        return [(file, None) for file in files]
    stems = [Path(file).stem for file in files]
    if layer is not None and (stem := find_name(layer, stems)):
        return [(file, None) for file in files if Path(file).stem == stem]
    if len(files) == 1 or (
        layer is None and all(has_suffix(file, PARQUET_SUFFIXES + TEXT_SUFFIXES) for file in files)
    ):
        return [(file, layer) for file in files]
    if layer is not None:
        raise InputError(
            f"{short_name(pattern)} has no `layer` {layer!r}. {suggestion(layer, stems)}"
        )
    raise InputError(
        f"{short_name(pattern)} has several layers: {listed(stems, 30)}. "
        f"Set `layer`, or join them all with a path like {Path(pattern).name}/*{Path(files[0]).suffix}."
    )


def _stored(
    source: VectorSource, columns: Sequence[str] | None, near: tuple[Bounds, str] | None
) -> Iterator[Features]:
    asked = [*(columns or ()), *(source.where.names if source.where else ())]
    for name, file in _files(source, asked):
        places = locator(file, name, source.crs, source.x, source.y)
        present = [
            column for column in asked if column not in MEASURES or find_name(column, file.columns)
        ]
        names = list(dict.fromkeys(require_name(column, file.columns, name) for column in present))
        marks = parts.marking_columns(file.columns) if source.buildings else []
        names = file.columns if columns is None else list(dict.fromkeys([*names, *marks]))
        window = projection.source_window(*near, places.crs) if near else None
        if window and file.extent and not projection.in_degrees(places.crs):
            _require_rightly_skipped(np.array([file.extent], np.float64), window, places.crs, name)
        for table in file.batches(names, window, places.columns):
            if marks:
                table = table.take(parts.standing(table))
            if len(table):
                features = places.features(table)
                yield (
                    features.take(projection.touches(window, *features.boxes) | ~features.placed)
                    if window
                    else features
                )


def _require_rightly_skipped(extent: np.ndarray, window: list[Bounds], crs: str, name: str) -> None:
    """One tile of a glob may miss the window only because it is in degrees, and its rows would never be seen."""
    if not projection.touches(window, *extent.T).any():
        units.require_not_degrees(extent, crs, name)


def _matching(features: Features, where: Expression | None) -> Features:
    if where is None or not len(features):
        return features
    measured = set(where.names) & set(MEASURES)
    judged = (
        shaped(features, projection.standard(features.crs))
        if measured and not features.points
        else features
    )
    return features.take(judged.holds(where))


def _projected(features: Features, crs: str, bounds: Bounds | None) -> Features:
    if features.points:
        features = Features(
            features.table, projection.project_points(*features.points, features.crs, crs), crs
        )
    else:
        features = shaped(features, crs)
    if bounds and (period := projection.period_of(crs)):
        features = _turned_to(features, (bounds[0] + bounds[2]) / 2, period)
    return features.take(
        features.placed & (projection.touches([bounds], *features.boxes) if bounds else True)
    )


def shaped(features: Features, crs: str) -> Features:
    """Turn stored features into valid 2D shapes in `crs`. One that has no place there has None."""
    geometry = projection.project_shapes(features.geometry, features.crs, crs)
    geometry = np.where(np.isfinite(shapely.bounds(geometry)).all(axis=1), geometry, np.array(None))
    return Features(features.table, shapes.repair(geometry), crs, features)


def _turned_to(features: Features, middle: float, period: float) -> Features:
    """Give longitudes as the grid has them, be that 0-360 or across the antimeridian."""
    if features.points:
        x, y = features.points
        turns = np.round((middle - np.where(np.isfinite(x), x, middle)) / period)
        return replace(features, places=(x + turns * period, y))
    return replace(features, places=seams.folded(features.geometry, middle - period / 2, period))
