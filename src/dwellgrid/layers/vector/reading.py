"""Read a source of features: one pass over it fills an index for each layer that needs one."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self, TypeVar

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.globe import POLE_DEGREES
from dwellgrid.grid import Bounds, Grid, Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.vector.definition import source_of
from dwellgrid.layers.vector.filling import Filler, tallied_parts
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.tally import Tally
from dwellgrid.read.features import Features
from dwellgrid.read.vectors import VectorSource, map_features, read_features, require_features
from dwellgrid.recipe.layers import Vector
from dwellgrid.sources.files import fingerprint
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import MARGIN
from dwellgrid.when import When

# Towards a pole cells narrow without end. They count as at most this many times smaller than the
# middle one, which holds to about 3 degrees from the pole on a grid that is centred on the equator.
_MOST_STRETCH = 20
_REMEMBERED_SOURCES = 64  # Several steps ask of one source in turn whether it lies on the grid.

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Reading:
    """One date of a source, as far as it lies on or around a grid.

    Attributes
    ----------
    source : VectorSource
        The files, and their filter.
    stamp : str
        The files' fingerprint, so that a changed file is never served from the cache.
    grid : Grid
        The cells that the features are placed on.
    extent : Tile
        The cells that are read: the grid, and the margin that other layers look into.
    cache : Store
        Keeps the indexes from one run to the next.
    workers : int
        The threads that work on batches. No result depends on their number.
    """

    source: VectorSource
    stamp: str
    grid: Grid
    extent: Tile
    cache: Store
    workers: int

    @classmethod
    def of(cls, spec: Vector, context: BuildContext, when: When, reach_m: float = 0) -> Self:
        """Prepare to read a layer's features.

        Parameters
        ----------
        spec : Vector
            The layer's definition.
        context : BuildContext
            Gives the grid, the files, and the other layers, whose halos set the margin.
        when : When
            One of the layer's own dates.
        reach_m : float, optional
            How far beyond that margin a feature still matters.

        Returns
        -------
        Reading
            No feature has been read yet.
        """
        source = source_of(spec, context, when)
        halo_cells = sum(other.halo_cells for other in context.graph.specs.values())
        # The margin grows in steps, so that few edits of the recipe change the indexes' keys.
        margin_cells = MARGIN * (2 + halo_cells // MARGIN)
        extent = context.grid.whole.padded(margin_cells)
        stamp = fingerprint(source.paths)
        reading = cls(source, stamp, context.grid, extent, context.cache, context.engine.workers)
        return reading.widened(reach_m)

    def widened(self, metres: float) -> Self:
        """Read farther on every side.

        Parameters
        ----------
        metres : float
            The least distance to add, even where the cells are smallest.

        Returns
        -------
        Reading
            The same source over a larger extent.
        """
        least_height_m, least_width_m = cell_sides_m(self.grid, self.extent).min(axis=0)
        down = math.ceil(metres / least_height_m)
        across = math.ceil(metres / least_width_m)
        top, left, height, width = self.extent
        extent = Tile(top - down, left - across, height + 2 * down, width + 2 * across)
        return replace(self, extent=extent)

    @property
    def bounds(self) -> Bounds:
        """The extent in the grid's CRS, cut off at the poles."""
        west, south, east, north = self.grid.bounds(self.extent)
        pole = POLE_DEGREES / self.grid.globe.unit_degrees if self.grid.geographic else math.inf
        return west, max(south, -pole), east, min(north, pole)

    def features(self, columns: Sequence[str] = ()) -> Iterator[Features]:
        """Stream the features that meet the extent, reading no further than they are taken.

        Parameters
        ----------
        columns : sequence of str, optional
            The attributes to read with them.

        Returns
        -------
        iterator of Features
            Batches in the grid's CRS. None is empty.
        """
        return read_features(self.source, columns, self.grid.crs, self.bounds)

    def map(
        self,
        work: Callable[[Features], Iterable[_Part]],
        columns: Sequence[str] = (),
        unplaced: list[int] | None = None,
    ) -> Iterator[_Part]:
        """Work on all the `features`, with a batch on each thread.

        Parameters
        ----------
        work : callable
            A pure function that turns a batch into parts of a bounded size.
        columns : sequence of str, optional
            The attributes to read with them.
        unplaced : list of int, optional
            Each batch's number of rows with no usable coordinates is appended to this.

        Returns
        -------
        iterator
            The parts of each batch in turn.
        """
        crs = self.grid.crs
        return map_features(work, self.source, columns, crs, self.bounds, unplaced, self.workers)

    def require(self) -> None:
        """Raise an error that says why, if no feature lies here."""
        _require_once(self.source, self.stamp, self.grid.crs, self.bounds)

    def index(self, definition: object) -> Index:
        """Find where the index of something made from this reading lies, or will.

        Parameters
        ----------
        definition : object
            Any value whose `repr` says what is made.

        Returns
        -------
        Index
            Its file need not exist yet.
        """
        key = key_of(self.source, self.stamp, self.grid, self.extent, definition)
        return Index(self.cache.folder(key) / "index")

    def tallied(self, tally: Tally, others: Iterable[Tally] = ()) -> tuple[Index, Counter[str]]:
        """Give a tally's index, and fill it first if the cache lacks it.

        Parameters
        ----------
        tally : Tally
            What to add up. Its `where` takes the place of the source's.
        others : iterable of Tally, optional
            Tallies of the same class, whose indexes are filled in the same pass.

        Returns
        -------
        index : Index
            The features' values, spread over their cells.
        numbers : collections.Counter
            How many "features" counted, how many rows were "unplaced", and how many features
            had each of the flags of `Tally.weigh`.
        """
        index = self._index_of(tally)
        if not self._is_filled(index):
            self._fill_missing([tally, *others])
        kept = self.cache.arrays(index.key, dict)
        numbers = _counter_of(kept["kinds"], kept["numbers"])
        if not numbers["features"]:
            self._filtered(tally.where).require()
        return index, numbers

    def groups_of(self, index: Index) -> Counter[str]:
        """Count the features in each of the groups of `Tally.grouped`.

        Parameters
        ----------
        index : Index
            An index that `tallied` gave.

        Returns
        -------
        collections.Counter
            The features by their group's name, in the order of the groups' numbers in the index.
        """
        kept = self.cache.arrays(index.key, dict)
        return _counter_of(kept["groups"], kept["features_by_group"])

    def _filtered(self, where: Expression | None) -> Self:
        return replace(self, source=replace(self.source, where=where))

    def _index_of(self, tally: Tally) -> Index:
        return self._filtered(tally.where).index(tally)

    def _is_filled(self, index: Index) -> bool:
        return index.is_whole() and self.cache.has_arrays(index.key)

    def _fill_missing(self, tallies: Sequence[Tally]) -> None:
        """Fill the indexes that the cache lacks. The reader filters only if they share a filter."""
        wanted = {tally: self._index_of(tally) for tally in tallies}
        missing = {tally: index for tally, index in wanted.items() if not self._is_filled(index)}
        where = tallies[0].where
        is_shared = all(tally.where == where for tally in missing)
        self._filtered(where if is_shared else None)._fill(missing)

    def _fill(self, indexes: dict[Tally, Index]) -> None:
        """Pass over the features once, and write each tally's index and numbers."""
        self.require()
        columns = [name for tally in indexes for name in tally.columns]
        work = partial(tallied_parts, list(indexes), self.source.where, self.grid, self.extent)
        unplaced: list[int] = []
        with ExitStack() as files:
            fillers = {
                tally: Filler(files.enter_context(index.writer()), self.source.name)
                for tally, index in indexes.items()
            }
            for parts in self.map(work, columns, unplaced):
                for tally, part in parts.items():
                    fillers[tally].add(part)
            for tally, filler in fillers.items():
                filler.numbers["unplaced"] = sum(unplaced)
                self._keep_numbers(indexes[tally], filler)

    def _keep_numbers(self, index: Index, filler: Filler) -> None:
        """Store a tally's numbers beside its index, so that a rerun gives the same notes."""
        arrays = {
            "kinds": np.array(list(filler.numbers), str),
            "numbers": np.array(list(filler.numbers.values())),
            "groups": np.array(list(filler.features_by_group), str),
            "features_by_group": np.array(list(filler.features_by_group.values())),
        }
        self.cache.arrays(index.key, lambda: arrays)


@lru_cache(_REMEMBERED_SOURCES)
def _require_once(source: VectorSource, stamp: str, crs: str, bounds: Bounds) -> None:
    """Remember only success. `stamp` keys the cache, so that a changed file is looked at again."""
    require_features(source, crs, bounds)


def _counter_of(names: np.ndarray, numbers: np.ndarray) -> Counter[str]:
    return Counter(dict(zip(names.tolist(), numbers.tolist(), strict=True)))


def cell_sides_m(grid: Grid, tile: Tile) -> np.ndarray:
    """Measure the cells of each row, with a floor under those near a pole.

    Parameters
    ----------
    grid : Grid
        The lattice.
    tile : Tile
        The rows to measure, which may reach past the grid.

    Returns
    -------
    numpy.ndarray
        Shape (rows, 2): the true height and width, in metres.

    Examples
    --------
    >>> grid = Grid("EPSG:32633", 500_000, 5_000_000, 100, 100, 2, 3)
    >>> cell_sides_m(grid, grid.whole).tolist()
    [[100.0, 100.0], [100.0, 100.0]]
    """
    width_m, height_m = grid.cell_size_m(tile)
    middle_width_m, middle_height_m = grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
    least_m = np.hstack([middle_height_m, middle_width_m]) / _MOST_STRETCH
    return np.fmax(np.hstack([height_m, width_m]), least_m)


def note_odd_features(
    spec: Vector, context: BuildContext, reading: Reading, numbers: Counter[str]
) -> None:
    """Tell the user of rows with no place, and of values that are negative or unknown.

    Parameters
    ----------
    spec : Vector
        The layer's definition.
    context : BuildContext
        Knows the layer's name, and takes the notes.
    reading : Reading
        The files that were read.
    numbers : collections.Counter
        The numbers of features of each kind, from `Reading.tallied`.
    """
    if numbers["unplaced"]:
        context.notes.add(
            f"Rows of {reading.source.name} with no usable coordinates are left out: "
            f"{numbers['unplaced']:,}."
        )
    if numbers["negative"]:
        context.notes.add(
            f"The layer {context.graph.name_of(spec)!r} adds up a negative `value` for "
            f"{numbers['negative']:,} of {numbers['features']:,} features. "
            "If that stands for no data, leave them out with `where`."
        )
    if numbers["unknown"]:
        context.notes.add(
            f"The layer {context.graph.name_of(spec)!r} leaves out {numbers['unknown']:,} of "
            f"{numbers['features']:,} features of {reading.source.name}, "
            "as their `value` is unknown."
        )
