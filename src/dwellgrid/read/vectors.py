"""Read points, lines and polygons in bounded batches, filtered, repaired and projected."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.expression.expression import Expression
from dwellgrid.globe import POLE_DEGREES
from dwellgrid.grid import Bounds
from dwellgrid.notes import Code
from dwellgrid.read import parts, projection, seams, shapes, units
from dwellgrid.read.features import MEASURES, Features
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.formats import VectorFile, open_vector
from dwellgrid.read.locate import PLACE_NAMES, UNSWAP, Locator, locator
from dwellgrid.read.table import MOST_LISTED_NAMES, Table, find_name, require_name
from dwellgrid.read.threads import parts_in_order
from dwellgrid.read.vast import are_folded_in, projected_near
from dwellgrid.read.windows import source_window, touches
from dwellgrid.sources.files import (
    GIS_SUFFIXES,
    PARQUET_SUFFIXES,
    TEXT_SUFFIXES,
    expand,
    has_suffix,
    short_name,
)

VECTOR_SUFFIXES = (*GIS_SUFFIXES, *PARQUET_SUFFIXES, *TEXT_SUFFIXES)

# Axes are swapped if swapping them back puts this many times as many features on the zones, and
# more than one in this many of all. It is a rule of thumb.
_SWAP_FACTOR = 10
# Rows are read a fixed number at a time. If their shapes take twice this, they are divided among
# the threads in batches of about this size, which is a million vertices.
_BATCH_BYTES = 2**24

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class VectorSource:
    """Files of features as a recipe names them.

    Attributes
    ----------
    paths : tuple of str
        Paths, globs, folders or zips.
    where : Expression or None
        The condition that a feature must meet to be read.
    layer : str or None
        The layer or sheet, or the name of one file in a zip or a folder.
    crs : str or None
        A CRS that overrides the files' own.
    x, y : str or None
        The columns of coordinates, in a table of points.
    encoding : str or None
        The encoding of the files' text, or None to detect it.
    buildings : bool
        Whether only whole buildings above the ground are read.
    """

    paths: tuple[str, ...]
    where: Expression | None = None
    layer: str | None = None
    crs: str | None = None
    x: str | None = None
    y: str | None = None
    encoding: str | None = None
    buildings: bool = False

    @property
    def name(self) -> str:
        """The files' names, for messages."""
        return short_name(self.paths)


def read_features(
    source: VectorSource,
    columns: Sequence[str],
    crs: str,
    bounds: Bounds | None = None,
    unplaced: list[int] | None = None,
) -> Iterator[Features]:
    """Read a source's features, projected and repaired.

    Parameters
    ----------
    source : VectorSource
        The files, and their filter.
    columns : sequence of str
        The attributes to read. They may name `length` and `area`, which `Features.evaluate`
        measures.
    crs : str
        The CRS to give the features in.
    bounds : Bounds, optional
        Only the features whose boxes meet these bounds, which are in `crs`, are given.
    unplaced : list of int, optional
        Features with no place are left out, and each batch's number of them is appended to this.

    Returns
    -------
    iterator of Features
        Batches of valid 2D features. None is empty.
    """
    return map_features(lambda features: [features], source, columns, crs, bounds, unplaced)


def map_features(
    work: Callable[[Features], Iterable[_Part]],
    source: VectorSource,
    columns: Sequence[str],
    crs: str,
    bounds: Bounds | None = None,
    unplaced: list[int] | None = None,
    workers: int = 1,
) -> Iterator[_Part]:
    """Decode, project and work on a source's batches, several at a time.

    Parameters
    ----------
    work : callable
        A pure function that turns one of the batches of `read_features` into parts.
    source, columns, crs, bounds, unplaced : object
        As for `read_features`. The numbers in `unplaced` may come in any order.
    workers : int
        The number of threads.

    Yields
    ------
    object
        The parts of each batch in turn.
    """
    any_match = threading.Event()

    def parts_of(decode: Callable[[], Features]) -> Iterable[_Part]:
        stored = decode()
        if unplaced is not None:
            unplaced.append(int(np.count_nonzero(~stored.placed)))
        matching = _matching(stored.take(stored.placed), source.where)
        if not len(matching):
            return ()
        any_match.set()
        features = placed_within(matching, crs, bounds)
        return work(features) if len(features) else ()

    batches = _undecoded(source, columns, (bounds, crs) if bounds else None, flat=True)
    yield from parts_in_order(parts_of, batches, workers)
    if not any_match.is_set() and source.where is not None:
        # A filter may match nothing here, but this raises an error unless it matches somewhere.
        _first_batch(source)


def read_stored(
    source: VectorSource, columns: Sequence[str] | None = None, *, flat: bool = False
) -> Iterator[Features]:
    """Read a source's features as they are stored.

    Parameters
    ----------
    source : VectorSource
        The files, and their filter. It is an error if that matches nothing.
    columns : sequence of str, optional
        The attributes to read. By default all are.
    flat : bool
        Whether to read the shapes into flat arrays. That is far quicker, but drops Z and M.

    Yields
    ------
    Features
        Batches of those that match: in their own CRS, unrepaired, the empty ones too.
    """
    first = None
    any_match = False
    for decode in _undecoded(source, columns, None, flat=flat):
        stored = decode()
        first = first or stored
        matching = _matching(stored, source.where)
        if len(matching):
            any_match = True
            yield matching
    if not any_match and source.where is not None and first is not None:
        raise first.table.no_match(source.where)


def require_features(source: VectorSource, crs: str, bounds: Bounds) -> None:
    """Raise an error that says why, if a source has nothing near the zones.

    It reads no more than it must.

    Parameters
    ----------
    source : VectorSource
        The files, and their filter.
    crs : str
        The CRS of `bounds`.
    bounds : Bounds
        The ground of the zones.
    """
    first = _first_batch(source)
    if first is None:
        raise _no_features(source)
    west, south, east, north = first.boxes
    x = (west + east) / 2
    y = (south + north) / 2
    # Where both axes are valid either way round, only the place of the zones can tell.
    inside = len(placed_within(replace(first, places=(x, y)), crs, bounds))
    if _SWAP_FACTOR * inside >= len(first):
        return
    swapped = replace(first, places=(y, np.where(_have_longitudes(first), np.nan, x)))
    inside_if_swapped = len(placed_within(swapped, crs, bounds))
    if inside_if_swapped > max(_SWAP_FACTOR * inside, len(first) / _SWAP_FACTOR):
        message = f"{source.name} only falls on the zones with x and y swapped. {UNSWAP}"
        raise InputError(message, Code.SWAPPED_AXES)
    if not inside and next(read_features(source, (), crs, bounds), None) is None:
        raise _none_near(source, x, y)


def _have_longitudes(features: Features) -> np.ndarray:
    """Mark the features with an x that can be no latitude, though that of their middle may be."""
    west, _, east, _ = features.boxes
    return projection.in_degrees(features.crs) & (np.fmax(east, -west) > POLE_DEGREES)


def attribute_names(source: VectorSource) -> list[str]:
    """List a source's attribute columns.

    Parameters
    ----------
    source : VectorSource
        The files, of which the first stands for all.

    Returns
    -------
    list of str
        That file's columns, but for its geometry.
    """
    with_parts = replace(source, buildings=False)
    _, file = next(_files(source, ()), None) or next(_files(with_parts, ()))
    return [name for name in file.columns if name != file.geometry]


def shaped(features: Features, crs: str, bounds: Bounds | None = None) -> Features:
    """Turn stored features into valid 2D shapes.

    Parameters
    ----------
    features : Features
        A batch as its file has it.
    crs : str
        The CRS to give the shapes in.
    bounds : Bounds, optional
        The ground that is wanted, in `crs`. Vast flat shapes may lose what lies far from it.

    Returns
    -------
    Features
        The same rows. One that has no place in `crs` has None for its shape.
    """
    if isinstance(features.places, FlatShapes):
        flat, wholes = projected_near(features.places, features.crs, crs, bounds)
        return Features(features.table, shapes.repair_flat(flat), crs, features, wholes)
    geometry = projection.project_shapes(features.geometry, features.crs, crs)
    valid = shapes.repair(projection.without_lost(geometry))
    return Features(features.table, valid, crs, features)


def _first_batch(source: VectorSource) -> Features | None:
    return next(read_stored(source, (), flat=True), None)


def _no_features(source: VectorSource) -> InputError:
    if source.buildings and _first_batch(replace(source, buildings=False)):
        return InputError(
            f"{source.name} holds only parts of buildings, or buildings under the ground. Give "
            "`buildings` the file of whole outlines, such as Overture's type=building, or add "
            "these up with `sum`."
        )
    return InputError(f"{source.name} holds no features.")


def _none_near(source: VectorSource, x: np.ndarray, y: np.ndarray) -> InputError:
    placed = np.isfinite(x + y)
    found = f"x = {x[placed][0]:.8g}, y = {y[placed][0]:.8g}" if placed.any() else "no coordinates"
    matching = f' that matches "{source.where}"' if source.where else ""
    return InputError(
        f"{source.name} has no feature on or near the zones{matching}: its first has {found}. "
        "Check that it is the file for this place, and its `crs`."
    )


def _files(source: VectorSource, columns: Sequence[str]) -> Iterator[tuple[str, VectorFile]]:
    """Open each of a source's files once, and give it with its short name."""
    expect = [*filter(None, (source.x, source.y)), *columns, *PLACE_NAMES]
    named = []
    for pattern in source.paths:
        named += _layers(pattern, source.layer)
    kept = set(parts.without_repeats([path for path, _ in named]))
    files = [(path, layer) for path, layer in dict.fromkeys(named) if path in kept]

    def columns_of_all() -> Iterator[list[str]]:
        return (open_vector(path, layer, source.encoding, expect).columns for path, layer in files)

    for path, layer in files:
        file = open_vector(path, layer, source.encoding, expect)
        if not (source.buildings and parts.is_file_of_parts(path, file.columns, columns_of_all)):
            yield short_name(path), file


def _layers(pattern: str, layer: str | None) -> list[tuple[str, str | None]]:
    """Pair each file with its layer.

    The Shapefiles in a zip or a folder are its layers, and not tiles to be joined.
    """
    files = expand(pattern, VECTOR_SUFFIXES)
    if not (has_suffix(pattern, [".zip"]) or Path(pattern).is_dir()):
        return [(file, layer) for file in files]
    files = [file for file in files if not has_suffix(file, TEXT_SUFFIXES)] or files
    stems = [Path(file).stem for file in files]

    if layer is not None:
        if stem := find_name(layer, stems):
            return [(file, None) for file in files if Path(file).stem == stem]
        if len(files) == 1:
            return [(files[0], layer)]
        hint = suggestion(layer, stems)
        raise InputError(f"{short_name(pattern)} has no `layer` {layer!r}. {hint}")

    # A glob of zips has a tile in each, and tables in one folder are tiles too.
    is_glob = not Path(pattern).exists()
    are_tables = all(has_suffix(file, PARQUET_SUFFIXES + TEXT_SUFFIXES) for file in files)
    if is_glob or are_tables or len(files) == 1:
        return [(file, None) for file in files]
    example = f"{Path(pattern).name}/*{Path(files[0]).suffix}"
    raise InputError(
        f"{short_name(pattern)} has several layers: {listed(stems, MOST_LISTED_NAMES)}. "
        f"Set `layer`, or join them all with a path like {example}."
    )


def _undecoded(
    source: VectorSource,
    columns: Sequence[str] | None,
    near: tuple[Bounds, str] | None,
    *,
    flat: bool,
) -> Iterator[Callable[[], Features]]:
    """Read every file's batches, unfiltered, and give for each the function that decodes it.

    `near` has bounds to keep to, and their CRS.
    """
    filter_columns = source.where.names if source.where else ()
    asked = [*(columns or ()), *filter_columns]
    for name, file in _files(source, asked):
        places = locator(file, name, source.crs, source.x, source.y)
        found = _required_columns(asked, file, name)
        marks = parts.marking_columns(file.columns) if source.buildings else []
        wanted = file.columns if columns is None else list(dict.fromkeys([*found, *marks]))
        window = source_window(*near, places.crs) if near else None
        if window and file.extent and not projection.in_degrees(places.crs):
            _require_rightly_skipped(file.extent, window, places.crs, name)
        for table in file.batches(wanted, window, places.columns):
            if marks:
                table = table.take(parts.standing(table))
            if not len(table):
                continue
            for batch in _divided(table, places.columns[0]) if flat else [table]:
                yield partial(_near_or_unplaced, places, batch, window, flat)


def _divided(table: Table, geometry: str) -> Iterator[Table]:
    """Divide rows whose shapes are large, so that they take no more memory than small ones."""
    count = min(table.cells(geometry).nbytes // _BATCH_BYTES, len(table))
    if count <= 1:
        yield table
    else:
        yield from map(table.take, np.array_split(np.arange(len(table)), count))


def _required_columns(asked: list[str], file: VectorFile, name: str) -> list[str]:
    """Give the file's spelling of each column. It may lack only those that can be measured."""
    return [
        require_name(column, file.columns, name)
        for column in asked
        if column not in MEASURES or find_name(column, file.columns)
    ]


def _near_or_unplaced(
    places: Locator, table: Table, window: list[Bounds] | None, flat: bool
) -> Features:
    features = places.features(table, flat=flat)
    if not window:
        return features
    return features.take(touches(window, *features.boxes) | ~features.placed)


def _require_rightly_skipped(extent: Bounds, window: list[Bounds], crs: str, name: str) -> None:
    """One tile of a glob may miss the window only because it is in degrees, and never be seen."""
    boxes = np.array([extent], np.float64)
    if not touches(window, *boxes.T).any():
        units.require_not_degrees(boxes, crs, name)


def _matching(features: Features, where: Expression | None) -> Features:
    """Keep the stored features that meet a filter. Shapes are repaired before they are measured."""
    if where is None or not len(features):
        return features
    judged = features
    if set(where.names) & set(MEASURES) and not features.points:
        judged = shaped(features, projection.standard(features.crs))
    return features.take(judged.holds(where))


def placed_within(features: Features, crs: str, bounds: Bounds | None) -> Features:
    """Carry features to `crs`, and keep those that have a place there that meets the bounds.

    Parameters
    ----------
    features : Features
        A batch as its file has it.
    crs : str
        The CRS to give the features in.
    bounds : Bounds or None
        The ground that is wanted, in `crs`, or None for everywhere.

    Returns
    -------
    Features
        Those that are kept, repaired and in order.
    """
    if bounds:
        features = features.take(~are_folded_in(features.boxes, features.crs, crs, bounds))
    if features.points:
        points = projection.project_points(*features.points, features.crs, crs)
        features = Features(features.table, points, crs)
    else:
        features = shaped(features, crs, bounds)
    if not bounds:
        return features.take(features.placed)
    if period := projection.period_of(crs):
        west, _, east, _ = bounds
        features = _turned_to(features, (west + east) / 2, period)
    return features.take(features.placed & touches([bounds], *features.boxes))


def _turned_to(features: Features, middle: float, period: float) -> Features:
    """Give longitudes as the grid has them, be that 0-360 or across the antimeridian."""
    if features.points:
        x, y = features.points
        turns = np.round((middle - np.where(np.isfinite(x), x, middle)) / period)
        return replace(features, places=(x + turns * period, y))
    folded = seams.folded_flat(features.shapes, middle - period / 2, period)
    return replace(features, places=folded)
