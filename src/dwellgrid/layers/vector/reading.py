"""What the layers made from features share: one pass over a source fills an index for each layer that reads it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Bounds, Grid, Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.pieces import pieces_of
from dwellgrid.read.features import Features
from dwellgrid.read.vectors import VectorSource, read_features, require_features
from dwellgrid.recipe.layers import Vector
from dwellgrid.sources.files import fingerprint
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import MARGIN
from dwellgrid.when import When, bracket

Spec = TypeVar("Spec", bound=Vector)
# Towards a pole cells narrow without end. They count as no smaller than this part of the middle one.
_MOST_STRETCH = 20


@dataclass(frozen=True)
class Tally:
    """What a layer adds up: a value for each feature that matches `where`, by default 1."""

    where: Expression | None = None
    value: Expression | None = None

    @property
    def columns(self) -> list[str]:
        return [
            name
            for expression in (self.where, self.value)
            if expression
            for name in expression.names
        ]

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Give each feature's value, and masks of the features whose number a user should be told."""
        values = features.evaluate(self.value) if self.value else np.ones(len(features))
        return values, {"unknown": np.isnan(values), "negative": values < 0}

    def placed(self, features: Features) -> Features:
        """The shapes over which the values are spread."""
        return features


@dataclass(frozen=True)
class Reading:
    """One date of a source, as far as it lies in `extent`: the grid, and the margin that other layers look into."""

    source: VectorSource
    stamp: str
    grid: Grid
    extent: Tile
    cache: Store

    @classmethod
    def of(cls, spec: Vector, context: BuildContext, when: When, reach_m: float = 0) -> Self:
        source = source_of(spec, context, when)
        halo = sum(other.halo_cells for other in context.graph.specs.values())
        extent = context.grid.whole.padded(
            MARGIN * (2 + halo // MARGIN)
        )  # In steps, so that few edits change the key.
        return cls(source, fingerprint(source.paths), context.grid, extent, context.cache).widened(
            reach_m
        )

    def widened(self, metres: float) -> Self:
        (top, left, height, width), sizes_m = self.extent, cell_sides_m(self.grid, self.extent)
        down, across = (math.ceil(metres / size_m) for size_m in sizes_m.min(axis=0))
        return replace(
            self, extent=Tile(top - down, left - across, height + 2 * down, width + 2 * across)
        )

    @property
    def bounds(self) -> Bounds:
        west, south, east, north = self.grid.bounds(self.extent)
        pole = 90 / self.grid.globe.unit_degrees if self.grid.geographic else math.inf
        return west, max(south, -pole), east, min(north, pole)

    def features(
        self, columns: Sequence[str] = (), unplaced: list[int] | None = None
    ) -> Iterator[Features]:
        return read_features(self.source, columns, self.grid.crs, self.bounds, unplaced)

    def require(self) -> None:
        """Raise an error that says why, if no feature lies here."""
        require_features(self.source, self.grid.crs, self.bounds)

    def index(self, definition: object) -> Index:
        """Where the index of something made from this reading lies, or will."""
        return Index(
            self.cache.folder(key_of(self.source, self.stamp, self.grid, self.extent, definition))
            / "index"
        )

    def tallied(self, tally: Tally, others: Iterable[Tally] = ()) -> tuple[Index, dict[str, int]]:
        """Give a tally's index and its numbers of features. `others` of its class are made in the same pass."""
        index = self._filtered(tally.where).index(tally)
        if not self._is_filled(index):
            wanted = {each: self._filtered(each.where).index(each) for each in (tally, *others)}
            missing = {each: index for each, index in wanted.items() if not self._is_filled(index)}
            self._filtered(
                tally.where if all(each.where == tally.where for each in missing) else None
            )._fill(missing)
        numbers = {name: int(number) for name, number in self.cache.arrays(index.key, dict).items()}
        if not numbers.get("features"):
            self._filtered(tally.where).require()
        return index, Counter(numbers)

    def _is_filled(self, index: Index) -> bool:
        return index.is_whole() and self.cache.has_arrays(index.key)

    def _filtered(self, where: Expression | None) -> Self:
        return replace(self, source=replace(self.source, where=where))

    def _fill(self, indexes: dict[Tally, Index]) -> None:
        self.require()
        numbers: dict[Tally, Counter[str]] = {tally: Counter() for tally in indexes}
        unplaced: list[int] = []
        with ExitStack() as files:
            writers = {
                tally: files.enter_context(index.writer()) for tally, index in indexes.items()
            }
            for features in self.features(
                [name for tally in indexes for name in tally.columns], unplaced
            ):
                values = {tally: self._values(tally, features, numbers[tally]) for tally in indexes}
                for pieces in pieces_of(
                    next(iter(indexes)).placed(features), self.grid, self.extent
                ):
                    owner, rows, cols, lengths, shares = pieces.T
                    owner = owner.astype(np.int64)
                    for tally, writer in writers.items():
                        amounts = values[tally][owner] * shares
                        keep = slice(None) if amounts.all() else np.flatnonzero(amounts)
                        writer.add(rows[keep], cols[keep], lengths[keep], amounts[keep])
            for tally, index in indexes.items():
                numbers[tally]["unplaced"] = sum(unplaced)
                self.cache.arrays(
                    index.key, {name: np.array(n) for name, n in numbers[tally].items()}.copy
                )

    def _values(self, tally: Tally, features: Features, numbers: Counter[str]) -> np.ndarray:
        """Weigh a batch, with zero for the features that do not count, and add to the tally's numbers."""
        judged = tally.where is None or tally.where == self.source.where
        matching = (
            np.ones(len(features), bool)
            if judged or not tally.where
            else features.holds(tally.where)
        )
        values = np.zeros(len(features))
        if matching.any():
            values[matching], masks = tally.weigh(features.take(matching))
            numbers.update(
                {
                    name: np.count_nonzero(mask)
                    for name, mask in {"features": matching, **masks}.items()
                }
            )
        values[np.isnan(values)] = 0
        return values


def source_of(spec: Vector, context: BuildContext, when: When) -> VectorSource:
    keys = spec.where, spec.layer, spec.crs, spec.x, spec.y, spec.encoding
    return VectorSource(
        spec.local_paths(context.sources, when), *keys, buildings=spec.reads_buildings
    )


def siblings(spec: Spec, context: BuildContext) -> list[Spec]:
    """The layers of this one's class that read the same features."""

    def origin(each: Vector) -> tuple[object, ...]:
        return (
            getattr(each, each.family),
            each.years,
            each.layer,
            each.crs,
            each.x,
            each.y,
            each.encoding,
        )

    return [
        other
        for other in context.graph.specs.values()
        if isinstance(other, type(spec)) and origin(other) == origin(spec)
    ]


def cell_sides_m(grid: Grid, tile: Tile) -> np.ndarray:
    """The true height and width of the cells of each row."""
    width_m, height_m = grid.cell_size_m(tile)
    least_m = np.ravel(grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1)))[::-1] / _MOST_STRETCH
    return np.fmax(np.hstack([height_m, width_m]), least_m)


def nearest_date(spec: Vector, when: When) -> When:
    """The date of a source that says most about a year."""
    return When(max(bracket(when.year, spec.dates() or [0]), key=lambda date: date[1])[0])


def note_odd_features(
    spec: Vector, context: BuildContext, reading: Reading, numbers: dict[str, int]
) -> None:
    if numbers["unplaced"]:
        context.notes.add(
            f"Rows of {reading.source.name} with no usable coordinates are left out: {numbers['unplaced']:,}."
        )
    if numbers["negative"]:
        context.notes.add(
            f"The layer {context.graph.name_of(spec)!r} adds up a negative `value` for {numbers['negative']:,} of "
            f"{numbers['features']:,} features. If that stands for no data, leave them out with `where`."
        )
    if numbers["unknown"]:
        context.notes.add(
            f"The layer {context.graph.name_of(spec)!r} leaves out {numbers['unknown']:,} of {numbers['features']:,} "
            f"features of {reading.source.name}, as their `value` is unknown.",
        )
