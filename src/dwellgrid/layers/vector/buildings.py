"""The `buildings` layers: count, footprint, volume and height, and volume by use."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.vector.building_tally import STOREY_M, BuildingTally, any_has_height
from dwellgrid.layers.vector.definition import nearest_date, siblings, source_of, years_of_files
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.reading import Reading, note_odd_features
from dwellgrid.layers.vector.unbuilt import unbuilt_zones
from dwellgrid.read.table import find_name
from dwellgrid.read.vectors import attribute_names
from dwellgrid.recipe.layers import LayerSpec, PathsByYear, Vector
from dwellgrid.recipe.values import ColumnName, Formula, Metres
from dwellgrid.store import key_of
from dwellgrid.when import When

MAX_USES = 20  # Each use costs a layer, so the rarer ones are joined under the next name.
OTHER_USE = "other"

# The columns in which Overture and OpenStreetMap keep heights, each with the key that it stands in
# for. Of several for one key, the last that the files have is taken.
USUAL_HEIGHT_COLUMNS = {
    "height": "height",
    "floors": "floors",
    "building:levels": "floors",
    "num_floors": "floors",
}


class BuildingsSpec(Vector):
    """Buildings, as the layers `NAME_count`, `NAME_footprint`, `NAME_volume`, `NAME_height` and
    volume by use.
    """  # noqa: D205 (The recipe's reference shows this one sentence.)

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
        """The layer of default heights, if there is one."""
        return (self.default_height,) if isinstance(self.default_height, str) else ()


class BuildingsPart(BuildingsSpec):
    """One of the layers that a `buildings` definition gives.

    Attributes
    ----------
    stem : str
        The definition's name, with which the layer's name starts.
    part : {"count", "footprint", "volume", "height"}
        What the layer measures.
    only : str or None
        The one use that it counts. By default it counts all.
    uses : tuple of str
        If it counts one use, all those that have layers of their own. The rest are "other".
    """

    stem: str
    part: Literal["count", "footprint", "volume", "height"]
    only: str | None = None
    uses: tuple[str, ...] = ()

    @property
    def parents(self) -> tuple[str, ...]:
        """The layer of default heights, if there is one and this part needs heights."""
        return super().parents if self.part in ("volume", "height") else ()


def building_parts(name: str, spec: BuildingsSpec, context: BuildContext) -> dict[str, LayerSpec]:
    """Look into the files of a `buildings` definition, and define the layers that they can give.

    Parameters
    ----------
    name : str
        The definition's name under `[layers]`.
    spec : BuildingsSpec
        The definition.
    context : BuildContext
        Gives the files, and takes notes on where the heights come from.

    Returns
    -------
    dict of str to BuildingsPart
        Each layer's definition by its name. With no heights there is no volume or height, and the
        uses split the footprint instead.
    """
    spec = _with_usual_columns(name, spec, context)
    readings = [Reading.of(spec, context, When(year)) for year in years_of_files(spec)]
    heights = BuildingTally(height=spec.height, floors=spec.floors)
    has_heights_by_date = [any_has_height(reading, heights) for reading in readings]
    has_heights = spec.default_height is not None or any(has_heights_by_date)

    parts = ["count", "footprint"]
    if has_heights:
        parts += ["volume", "height"]
    else:
        context.notes.add(
            f"The buildings of {name!r} have no heights, so there is no {name}_volume or "
            f"{name}_height. Give `height`, `floors` or `default_height`."
        )
    layers: dict[str, LayerSpec] = {f"{name}_{part}": _part_of(spec, name, part) for part in parts}

    buildings_by_use = _counted_uses(spec, readings, parts)
    split_part = "volume" if has_heights else "footprint"
    common_uses = tuple(sorted(use for use, _ in buildings_by_use.most_common(MAX_USES)))
    split_uses = list(common_uses)
    if len(buildings_by_use) > MAX_USES:
        split_uses.append(OTHER_USE)
    for use in split_uses:
        layers[f"{name}_{split_part}_{use}"] = _part_of(spec, name, split_part, use, common_uses)
    return layers


def _counted_uses(spec: BuildingsSpec, readings: list[Reading], parts: list[str]) -> Counter[str]:
    """Count the buildings of each use at all dates, in the passes that measure the parts."""
    buildings_by_use: Counter[str] = Counter()
    if not spec.use:
        return buildings_by_use
    tallies = [tally for part in parts for tally in _tallies_for(spec, part)]
    (footprint_tally,) = _tallies_for(spec, "footprint")
    for reading in readings:
        footprint, _ = reading.tallied(footprint_tally, tallies)
        buildings_by_use.update(reading.groups_of(footprint))
    return buildings_by_use


def _part_of(
    spec: BuildingsSpec, stem: str, part: str, only: str | None = None, uses: tuple[str, ...] = ()
) -> BuildingsPart:
    """Define one layer, without checking the definition's keys a second time."""
    keys = dict(spec, stem=stem, part=part, only=only, uses=uses)
    return BuildingsPart.model_construct(None, **keys)


def _with_usual_columns(name: str, spec: BuildingsSpec, context: BuildContext) -> BuildingsSpec:
    """With neither `height` nor `floors` given, take the usual columns that all dates have."""
    if spec.height or spec.floors:
        return spec
    columns_by_date = [
        attribute_names(source_of(spec, context, When(year))) for year in years_of_files(spec)
    ]
    column_by_key = {}
    for column, key in USUAL_HEIGHT_COLUMNS.items():
        if all(find_name(column, columns) for columns in columns_by_date):
            column_by_key[key] = column
    if column_by_key:
        found = listed(map(repr, column_by_key.values()))
        context.notes.add(f"The heights of {name!r} are read from {found}.")
    formulas = {key: Expression(f"`{column}`") for key, column in column_by_key.items()}
    return spec.model_copy(update=formulas)


def buildings_layer(spec: BuildingsPart, context: BuildContext, when: When) -> Field:
    """Build one of the layers of a `buildings` definition.

    Parameters
    ----------
    spec : BuildingsPart
        The layer's definition, from `building_parts`.
    context : BuildContext
        The grid to build on, with its files and stores.
    when : When
        One of the layer's own dates.

    Returns
    -------
    Field
        In each cell, the number of buildings, their footprint in m2, their volume in m3, or their
        mean height in metres, which is volume over footprint.
    """
    tallied = [_tallied(tally, spec, context, when) for tally in _tallies_for(spec, spec.part)]
    _, numbers = tallied[0]
    if spec.part != "count" and not numbers["with footprint"]:
        raise InputError(
            f"The buildings of {spec.stem!r} have no area. "
            "Give their outlines, or name their m2 with `footprint`."
        )
    reading = Reading.of(spec, context, when)
    note_odd_features(spec, context, reading, numbers)
    for text in building_gaps(spec, context.home):
        context.notes.add(text)
    indexes = [_kept_to_use(index, spec, reading) for index, _ in tallied]
    if spec.part in ("count", "footprint"):
        return Field(indexes[0].key, context.grid, "amount", indexes[0].sums, context.store)
    _note_filled_heights(spec, context, when, numbers)
    return _volume_or_height(
        spec, context, when, indexes, is_all_measured=not numbers["by default"]
    )


def _kept_to_use(index: Index, spec: BuildingsPart, reading: Reading) -> Index:
    """Leave out of an index the buildings whose use belongs in another layer."""
    if not spec.only:
        return index
    layer_of_use = [use if use in spec.uses else OTHER_USE for use in reading.groups_of(index)]
    return index.only(group for group, layer in enumerate(layer_of_use) if layer == spec.only)


def _volume_or_height(
    spec: BuildingsPart,
    context: BuildContext,
    when: When,
    indexes: list[Index],
    *,
    is_all_measured: bool,
) -> Field:
    """Give the unmeasured buildings their default height. `indexes` follow `_tallies_for`."""
    default_layer = None
    default_m = STOREY_M
    if isinstance(spec.default_height, str):
        default_layer = context.field(spec.default_height, when)
    elif isinstance(spec.default_height, float):
        default_m = spec.default_height
    index_keys = [index.key for index in indexes]
    key = key_of(index_keys, default_m if default_layer is None else default_layer.key)
    measured, unmeasured = indexes[:2]

    def volume_m3(tile: Tile) -> np.ndarray:
        measured_m3 = measured.sums(tile)
        if is_all_measured:
            return measured_m3
        unmeasured_m2 = unmeasured.sums(tile)
        local_m = 0 if default_layer is None else default_layer.read(tile)
        return measured_m3 + unmeasured_m2 * np.where(local_m > 0, local_m, default_m)

    if spec.part == "volume":
        return Field(key, context.grid, "amount", volume_m3, context.store)
    footprint = indexes[2]

    def height_m(tile: Tile) -> np.ndarray:
        footprint_m2 = footprint.sums(tile)
        return volume_m3(tile) / np.where(footprint_m2 > 0, footprint_m2, np.inf)

    return Field(key, context.grid, "level", height_m, context.store)


def building_gaps(spec: BuildingsPart, context: BuildContext) -> list[str]:
    """Name the census zones whose buildings seem to be missing, as when a tile was not downloaded.

    Parameters
    ----------
    spec : BuildingsPart
        Any of the layers of a `buildings` definition.
    context : BuildContext
        The recipe's own grid, with its census.

    Returns
    -------
    list of str
        Notes for the user. There are none if all looks well, or if there is no census.
    """
    if context.census is None:
        return []
    when = nearest_date(spec, context.census.when)
    (count_tally,) = _tallies_for(spec, "count")
    (footprint_tally,) = _tallies_for(spec, "footprint")
    count, _ = _tallied(count_tally, spec, context, when)
    footprint, _ = _tallied(footprint_tally, spec, context, when)
    return unbuilt_zones(spec.stem, count, footprint, context.census, context.engine, context.cache)


def _tallies_for(spec: BuildingsSpec, part: str) -> list[BuildingTally]:
    """List the sums that a part is made from. The layers of its uses are made from the same."""
    if part == "count":
        return [BuildingTally(spec.where)]
    footprint = BuildingTally(spec.where, spec.footprint, measure="footprint", use=spec.use)
    if part == "footprint":
        return [footprint]
    volume = replace(footprint, measure="volume", height=spec.height, floors=spec.floors)
    unmeasured = replace(volume, measure="unmeasured")
    if part == "volume":
        return [volume, unmeasured]
    return [volume, unmeasured, footprint]


def _tallied(
    tally: BuildingTally, spec: BuildingsPart, context: BuildContext, when: When
) -> tuple[Index, Counter[str]]:
    """Give a tally's index and numbers. One pass serves every layer of the same buildings."""
    others = []
    for sibling in siblings(spec, context):
        others += _tallies_for(sibling, sibling.part)
    return Reading.of(spec, context, when).tallied(tally, others)


def _note_filled_heights(
    spec: BuildingsPart, context: BuildContext, when: When, numbers: Counter[str]
) -> None:
    """Tell the user how many buildings had no height, and what they were given."""
    filled = numbers["by floors"] + numbers["by default"]
    if not filled or context.grid != context.home.grid:
        return
    remedies = []
    if numbers["by floors"]:
        remedies.append(f"{numbers['by floors']:,} were given {STOREY_M:g} m a floor")
    if numbers["by default"]:
        default = spec.default_height or STOREY_M
        height = f"that of the layer {default!r}" if isinstance(default, str) else f"{default:g} m"
        remedies.append(f"{numbers['by default']:,} were given {height}")
    share = filled / numbers["features"]
    dated = f" in {when}" if spec.dates() else ""
    context.notes.add(
        f"Of the {numbers['features']:,} buildings of {spec.stem!r}{dated}, "
        f"{100 * share:.3g}% have no height in metres: {' and '.join(remedies)}."
    )


BUILDINGS_FAMILY = Family(BuildingsSpec, buildings_layer, expand=building_parts)
