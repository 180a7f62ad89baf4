"""Buildings as layers of count, footprint, volume and height, and of volume by use."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.reading import (
    Reading,
    Tally,
    nearest_date,
    note_odd_features,
    siblings,
    source_of,
)
from dwellgrid.layers.vector.unbuilt import unbuilt_zones
from dwellgrid.read.features import Features
from dwellgrid.read.table import find_name
from dwellgrid.read.vectors import attribute_names
from dwellgrid.recipe.layers import LayerSpec, PathsByYear, Vector
from dwellgrid.recipe.values import ColumnName, Formula, Metres
from dwellgrid.store import key_of
from dwellgrid.when import When

STOREY_M = 3.0
MAX_USES = 20  # Rarer ones are joined as "other".
_USUAL_COLUMNS = {
    "height": "height",
    "floors": "floors",
    "building:levels": "floors",
    "num_floors": "floors",
}


class BuildingsSpec(Vector):
    """Buildings, as the layers `NAME_count`, `NAME_footprint`, `NAME_volume`, `NAME_height` and volume by use."""

    family = "buildings"
    reads_buildings = True
    buildings: PathsByYear
    """Outlines, or points that have a `footprint`."""
    footprint: Formula | None = None
    """The ground area in m2; by default the outline's own."""
    height: Formula | None = None
    """Height in metres. With no `floors` either, columns of the usual names are taken for both."""
    floors: Formula | None = None
    """The number of floors, at 3 m each, for buildings with no height."""
    default_height: Metres | str | None = None
    """Metres, or a layer of them, for buildings with neither. By default one storey."""
    use: ColumnName | None = None
    """The column of uses; each gives a layer `NAME_volume_USE`."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.default_height,) if isinstance(self.default_height, str) else ()


class BuildingsPart(BuildingsSpec):
    """One of the layers that a `buildings` definition gives."""

    stem: str
    part: Literal["count", "footprint", "volume", "height"]
    only: str | None = None
    uses: tuple[str, ...] = ()

    @property
    def parents(self) -> tuple[str, ...]:
        return super().parents if self.part in ("volume", "height") else ()


@dataclass(frozen=True)
class _Measure(Tally):
    """One measure of the buildings, or of those with one use. `value` is their footprint."""

    what: str = "count"  # Or "footprint"; "volume" of those with a height; "unmeasured" footprint of the others.
    height: Expression | None = None
    floors: Expression | None = None
    use: str | None = None
    only: str | None = None
    uses: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        heights = [
            name
            for expression in (self.height, self.floors)
            if expression
            for name in expression.names
        ]
        return [*super().columns, *heights, *filter(None, [self.use])]

    def heights_m(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The heights as given, and with those from floors too. Zero and less stand for unknown."""
        given, floors = (
            features.evaluate(e) if e else np.zeros(len(features))
            for e in (self.height, self.floors)
        )
        return np.fmax(given, 0), np.where(given > 0, given, np.fmax(floors, 0) * STOREY_M)

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        if self.what == "count":
            return np.ones(len(features)), {}
        values = np.fmax(features.evaluate(self.value), 0) if self.value else features.drawn_m2
        masks = {"with footprint": values > 0}
        if self.what != "footprint":
            given_m, known_m = self.heights_m(features)
            masks |= {"by floors": known_m > given_m, "by default": known_m == 0}
            values = values * (known_m if self.what == "volume" else known_m == 0)
        if self.use and self.only:
            codes, labels = _uses_of(features, self.use)
            values = (
                values
                * np.array([(use if use in self.uses else "other") == self.only for use in labels])[
                    codes
                ]
            )
        return values, masks


def _uses_of(features: Features, column: str) -> tuple[np.ndarray, list[str]]:
    """Each building's position in a list of uses, which are spelled so that a formula can name their layers."""
    codes, texts = pd.factorize(features.table.text(column))
    return codes, [
        re.sub(r"\W+", "_", text.casefold()).strip("_")[:30] or "unknown" for text in [*texts, ""]
    ]


def building_parts(name: str, spec: BuildingsSpec, context: BuildContext) -> dict[str, LayerSpec]:
    spec = _with_usual_columns(name, spec, context)
    surveys = [_survey(spec, Reading.of(spec, context, When(year))) for year in spec.dates() or [0]]
    solid = spec.default_height is not None or any(survey["measured"] for survey in surveys)
    if not solid:
        context.notes.add(
            f"The buildings of {name!r} have no heights, so there is no {name}_volume or {name}_height. "
            "Give `height`, `floors` or `default_height`.",
        )
    numbers: Counter[str] = Counter()
    for survey in surveys:
        numbers.update(dict(zip(survey["uses"].tolist(), survey["numbers"].tolist(), strict=True)))
    uses = tuple(sorted(use for use, _ in numbers.most_common(MAX_USES)))
    parts = [
        (part, None) for part in ("count", "footprint", "volume", "height")[: 4 if solid else 2]
    ]
    split = [
        ("volume" if solid else "footprint", use)
        for use in [*uses, *["other"] * (len(numbers) > MAX_USES)]
    ]
    return {
        "_".join(filter(None, (name, part, only))): BuildingsPart.model_construct(
            None, **dict(spec), stem=name, part=part, only=only, uses=uses if only else ()
        )
        for part, only in (*parts, *split)
    }


def _with_usual_columns(name: str, spec: BuildingsSpec, context: BuildContext) -> BuildingsSpec:
    """With neither `height` nor `floors` given, take the columns that Overture and OpenStreetMap keep them in."""
    if spec.height or spec.floors:
        return spec
    files = [attribute_names(source_of(spec, context, When(year))) for year in spec.dates() or [0]]
    found = {
        key: column
        for column, key in _USUAL_COLUMNS.items()
        if all(find_name(column, each) for each in files)
    }
    if found:
        context.notes.add(
            f"The heights of {name!r} are read from {listed(map(repr, found.values()))}."
        )
    return spec.model_copy(update={key: Expression(f"`{column}`") for key, column in found.items()})


def _survey(spec: BuildingsSpec, reading: Reading) -> dict[str, np.ndarray]:
    """Find whether any building has a height, and how many have each use. It reads no more than it must."""
    measure = _Measure(height=spec.height, floors=spec.floors, use=spec.use)

    def survey() -> dict[str, np.ndarray]:
        reading.require()
        measured, numbers = False, Counter[str]()
        for features in reading.features(measure.columns) if measure.columns else ():
            measured = measured or bool(measure.heights_m(features)[1].any())
            if spec.use:
                codes, labels = _uses_of(features, spec.use)
                for code, number in zip(*np.unique(codes, return_counts=True), strict=True):
                    numbers[labels[code]] += number
            elif measured:
                break
        uses = {"uses": np.array(list(numbers), str), "numbers": np.array(list(numbers.values()))}
        return {"measured": np.array(measured), **uses}

    return reading.cache.arrays(reading.index(("survey", measure)).key, survey)


def _measures(spec: BuildingsPart) -> list[_Measure]:
    count = _Measure(spec.where)
    footprint = _Measure(
        spec.where,
        spec.footprint,
        "footprint",
        None,
        None,
        spec.only and spec.use,
        spec.only,
        spec.uses,
    )
    volume = [
        replace(footprint, what=what, height=spec.height, floors=spec.floors)
        for what in ("volume", "unmeasured")
    ]
    return {
        "count": [count],
        "footprint": [footprint],
        "volume": volume,
        "height": [*volume, footprint],
    }[spec.part]


def _tallied(
    measure: _Measure, spec: BuildingsPart, context: BuildContext, when: When
) -> tuple[Index, dict[str, int]]:
    others = [each for other in siblings(spec, context) for each in _measures(other)]
    return Reading.of(spec, context, when).tallied(measure, others)


def buildings_part(spec: BuildingsPart, context: BuildContext, when: When) -> Field:
    tallied = [_tallied(measure, spec, context, when) for measure in _measures(spec)]
    (index, numbers), indexes = tallied[0], [index for index, _ in tallied]
    if spec.part != "count" and not numbers["with footprint"]:
        raise InputError(
            f"The buildings of {spec.stem!r} have no area. Give their outlines, or name their m2 with `footprint`."
        )
    note_odd_features(spec, context, Reading.of(spec, context, when), numbers)
    for text in building_gaps(spec, context.home):
        context.notes.add(text)
    if spec.part in ("count", "footprint"):
        return Field(index.key, context.grid, "amount", index.sums, context.store)
    _note_filled(spec, context, when, numbers)
    default = (
        context.field(spec.default_height, when) if isinstance(spec.default_height, str) else None
    )
    default_m = spec.default_height if isinstance(spec.default_height, float) else STOREY_M

    def compute(tile: Tile) -> np.ndarray:
        volume_m3, unmeasured_m2, *footprint = (index.sums(tile) for index in indexes)
        guess_m = 0 if default is None else default.read(tile)
        volume_m3 += unmeasured_m2 * np.where(guess_m > 0, guess_m, default_m)
        return (
            volume_m3 / np.where(footprint[0] > 0, footprint[0], np.inf) if footprint else volume_m3
        )

    key = key_of([index.key for index in indexes], default.key if default else default_m)
    return Field(
        key, context.grid, "amount" if spec.part == "volume" else "level", compute, context.store
    )


def building_gaps(spec: BuildingsPart, context: BuildContext) -> list[str]:
    """Name the census zones whose buildings seem to be missing, as when a tile was not downloaded."""
    if context.census is None:
        return []
    when = nearest_date(spec, context.census.when)
    measures = _Measure(spec.where), _Measure(spec.where, spec.footprint, "footprint")
    count, footprint = (_tallied(measure, spec, context, when)[0] for measure in measures)
    return unbuilt_zones(spec.stem, count, footprint, context.census, context.engine, context.cache)


def _note_filled(
    spec: BuildingsPart, context: BuildContext, when: When, numbers: dict[str, int]
) -> None:
    default = spec.default_height or STOREY_M
    ways = {
        "by floors": f"{STOREY_M:g} m a floor",
        "by default": f"that of the layer {default!r}"
        if isinstance(default, str)
        else f"{default:g} m",
    }
    told = [f"{numbers[way]:,} were given {height}" for way, height in ways.items() if numbers[way]]
    if told and context.grid == context.home.grid:
        share = sum(numbers[way] for way in ways) / numbers["features"]
        dated = f" in {when}" if spec.dates() else ""
        context.notes.add(
            f"Of the {numbers['features']:,} buildings of {spec.stem!r}{dated}, {100 * share:.3g}% have no height: "
            f"{' and '.join(told)}.",
        )


BUILDINGS_FAMILY = Family(BuildingsSpec, buildings_part, expand=building_parts)
