"""One set of counted zones that every model and raster is scored on: a validation, or a census's held-out zones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.scores import Answer, Validation, parents, raster_by_zone
from dwellgrid.evaluate.trials import Trial, held_out_of, on_held_out, on_validation
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.population.allocate import Allocation, allocate
from dwellgrid.population.homes import map_of
from dwellgrid.population.series import Series
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.when import When
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zones.placed import Placed, nearest_census


@dataclass(frozen=True)
class Contestant:
    """One map in a contest, and its people in the contest's zones."""

    name: str
    kind: str
    source: PeopleMap
    mapped: np.ndarray
    model: str | None = None
    set: str | None = None
    seconds: float | None = None

    @property
    def people(self) -> Field:
        return self.source.bands[0]


@dataclass(frozen=True)
class Contest(ABC):
    first: Series
    trial: Trial  # Of the first model.
    zones: Placed
    parent: np.ndarray  # The zone that each is a share of.

    @property
    def when(self) -> When:
        return self.trial.when

    @property
    def answer(self) -> Answer:
        return self.trial.answer

    def of_model(self, series: Series) -> np.ndarray:
        return self.trial.mapped if series is self.first else self._of_other(series)

    @abstractmethod
    def _of_other(self, series: Series) -> np.ndarray: ...

    @abstractmethod
    def of_raster(
        self, name: str, pixels: PeopleMap, fair: PeopleMap
    ) -> tuple[np.ndarray, np.ndarray]:
        """A published raster's people as it is, NaN on nodata, and rescaled; `fair` is its rescaled map."""

    def only(self, kept: np.ndarray) -> Self:
        """Score on some of the zones alone, once every entry has been summed."""
        trial = replace(self.trial, answer=self.answer.only(kept), mapped=self.trial.mapped[kept])
        return replace(self, trial=trial, parent=self.parent[kept])

    def describe(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        """Say who won, given the ranked rows."""
        trial, best = self.trial, rows[0]
        sentences = [
            f"In {self.when}, {best['name']} has the least error: {best['relative_mae']:.1%} of the people counted, "
            f"against {trial.entry()['baseline_relative_mae']:.1%} for spreading them by area.",
            f"It is measured on {trial.scale}.",
            *trial.caveats,
        ]
        if any(row["kind"] == "raster" for row in rows):
            sentences.append(
                "A published raster may have been made from these very counts, which would flatter it."
            )
        return {
            "kind": trial.kind,
            "scale": trial.scale,
            "zones": len(self.parent),
            "statement": " ".join(sentences),
        }


@dataclass(frozen=True)
class ValidationContest(Contest):
    validation: Validation

    @classmethod
    def of(cls, first: Series, when: When, zones: Placed) -> Self:
        allocation = first.allocation(when)
        validation = Validation.of(first.stack.engine, zones, allocation)
        if not validation.answer.counted.any():
            raise InputError(
                f"The validation of {when} lies off the map. Check its `crs`, or take it out."
            )
        trial = on_validation(first, when, map_of(first, when), validation)
        return cls(
            first,
            trial,
            zones,
            parents(zones.zoning, allocation.zoning)[validation.scored],
            validation,
        )

    def _of_other(self, series: Series) -> np.ndarray:
        return self.validation.people(series.stack.engine, map_of(series, self.when))

    def of_raster(
        self, name: str, pixels: PeopleMap, fair: PeopleMap
    ) -> tuple[np.ndarray, np.ndarray]:
        engine = self.first.stack.engine
        as_it_is = raster_by_zone(engine, pixels, self.zones.counts, name)[self.validation.scored]
        return as_it_is, self.validation.people(engine, fair)


@dataclass(frozen=True)
class HeldOutContest(Contest):
    held: HeldOut

    @classmethod
    def of(cls, first: Series, when: When) -> Self:
        census = nearest_census(first.calendar.censuses, when.year)
        held = held_out_of(first, census, thorough=True)
        if census.when.year != when.year or (trial := on_held_out(first, census, held)) is None:
            raise InputError(
                f"There is nothing to compare on in {when}. Give a [[validation]] with people on the map, or take it "
                "out and give a census of several zones."
            )
        return cls(first, trial, census, held.group, held)

    def _of_other(self, series: Series) -> np.ndarray:
        return held_out_of(series, self.zones, thorough=True).split()

    def of_raster(
        self, name: str, pixels: PeopleMap, fair: PeopleMap
    ) -> tuple[np.ndarray, np.ndarray]:
        """`fair` holds the very counts that are the answer here, so the raster is rescaled to the merged zones."""
        people = raster_by_zone(self.first.stack.engine, pixels, self.zones.counts, name)[
            self.held.zones
        ]
        return people, self.held.split(np.fmax(people, 0))


def rescaled(engine: Engine, people: Field, like: Allocation) -> PeopleMap:
    """Give a published map the counts that the models' maps keep."""
    zoning = like.zoning

    def weights(tile: Tile) -> np.ndarray:
        # The allocator discounts a cell by its coverage, but a coastal cell's people all live on its land part.
        covered = zoning.coverage(tile).spread()
        return np.divide(
            np.fmax(people.read(tile), 0), covered, out=np.zeros(tile.shape), where=covered > 1e-12
        )

    field = Field(key_of(people.key, zoning.key), people.grid, "amount", weights)
    return allocate(engine, field, zoning, like.count, "Rescaling").map
