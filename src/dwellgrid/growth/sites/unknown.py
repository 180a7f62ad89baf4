"""Refuse layers that are unknown over much of a city, or over all the land around it."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.field import Field
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.when import When

# Coasts and clouds leave a few of a city's cells without data. A greater share is a missing tile.
_MOST_OF_CITY = 0.1


def require_known(land: Land, years: Sequence[int]) -> None:
    """Refuse large gaps in the layers of growth, and note small ones.

    Parameters
    ----------
    land : Land
        Its layers are looked at in the start year.
    years : sequence of int
        The past years that are learned from. Urban land and volume are looked at in these too.
    """
    cells = _count_cells(land, years)
    if cells["unknown"] and not cells["free"]:
        raise _no_land(land, cells, "all the open land")
    # A map of volume with no zero anywhere has stored its empty land as nodata.
    if cells["no volume"] > cells["free"] and not cells["empty"]:
        raise _no_land(land, cells, "most of the open land")
    _refuse_holes_in_city(land, years, cells)
    if cells["unknown"]:
        _note_unknown_land(land, cells)


def _refuse_holes_in_city(land: Land, years: Sequence[int], cells: Counter[str]) -> None:
    city_cells = max(cells["city"], 1)
    for (name, year), key in _watched(land, years).items():
        _refuse_hole(land, repr(name), [name], year, cells[key] / city_cells)
    exclude = land.section.exclude
    if exclude is not None:
        share = cells["city with no exclusion"] / city_cells
        _refuse_hole(land, "`exclude`", exclude.names, land.section.start, share)


def _refuse_hole(land: Land, what: str, layers: Sequence[str], year: int, share: float) -> None:
    """Refuse a large unknown `share` of the city, unless every raster says what nodata means."""
    if share <= _MOST_OF_CITY:
        return
    rasters = _unfilled(land, layers)
    if rasters:
        raise InputError(
            f"[growth]: {what} is unknown on {share:.0%} of the urban land in {year}, for want of "
            f"data in {listed(rasters)}. Add the missing tiles, or say what nodata means with "
            '`fill` (a number, or "unknown").'
        )


def _note_unknown_land(land: Land, cells: Counter[str]) -> None:
    rasters = _unfilled(land, _unknown_layers(land, cells))
    if rasters:
        land.stack.notes.add(
            f"Nothing is built on {cells['unknown']:,} open cells where {listed(rasters)} has no "
            "data. If nodata stands for a value there, such as zero, give it as `fill`."
        )


def _watched(land: Land, years: Sequence[int]) -> dict[tuple[str, int], str]:
    """The layers and years whose unknown cells are counted in the city, with each count's name."""
    section = land.section
    built = [name for name in (section.volume, section.urban) if name]
    dated = [(name, year) for year in dict.fromkeys([section.start, *years]) for name in built]
    dated += [(name, section.start) for name in section.drivers]
    return {(name, year): f"{name} in {year}" for name, year in dated}


def _watched_fields(land: Land, years: Sequence[int]) -> dict[str, Field]:
    """The fields of `_watched`, by the names of their counts."""
    fields = {}
    for (name, year), key in _watched(land, years).items():
        # An amount that only drives growth is zero where it has no data, as in a population model.
        stack = land.as_stored if name in land.grown_names else land.stack
        fields[key] = stack.field(name, When(year))
    return fields


def _count_cells(land: Land, years: Sequence[int]) -> Counter[str]:
    """Count the regions' cells of each kind.

    ``city`` is the land that is urban in any of the years. ``city with no exclusion``, and each
    name from `_watched`, is the part of it where that is unknown. ``no urban``, ``no volume`` and
    ``no exclusion`` are open land where that is unknown; ``unknown`` is any of those, and ``free``
    the rest of the open land. ``empty`` is the land whose volume is zero.
    """
    section = land.section
    start = When(section.start)
    region = land.region
    urban = land.urban(start.year)
    cities = [land.urban(year) for year in {start.year, *years}]
    stored_urban = land.as_stored.field(section.urban, start)
    if section.volume:
        volume = land.as_stored.field(section.volume, start)
    else:
        volume = land.volume(start.year)
    exclusion = land.exclusion()
    urban_has_fill = not _unfilled(land, [section.urban])
    watched = _watched_fields(land, years)

    def count_tile(tile: Tile) -> Counter[str]:
        inside = region.read(tile) >= 0
        city = inside & np.any([each.read(tile) == 1 for each in cities], axis=0)
        built = urban.read(tile)
        volume_m3 = volume.read(tile)
        excluded = exclusion.read(tile)
        # Land that `fill` declares unknown lies outside the study, and is not missed.
        rural = built == 0 if urban_has_fill else built != 1
        open_land = inside & rural & ~(np.abs(excluded) > 0)
        gaps = {
            "no urban": open_land & np.isnan(stored_urban.read(tile)),
            "no volume": open_land & np.isnan(volume_m3),
            "no exclusion": open_land & np.isnan(excluded),
        }
        unknown = np.any(list(gaps.values()), axis=0)
        holes = {key: city & np.isnan(field.read(tile)) for key, field in watched.items()}
        masks = {
            **gaps,
            **holes,
            "city with no exclusion": city & np.isnan(excluded),
            "city": city,
            "unknown": unknown,
            "free": open_land & ~unknown,
            "empty": inside & (volume_m3 == 0),
        }
        return Counter({key: int(mask.sum()) for key, mask in masks.items()})

    counts = land.stack.engine.map(count_tile, land.tiles, "Looking for gaps")
    return sum(counts, Counter())


def _unknown_layers(land: Land, cells: Counter[str]) -> list[str]:
    """The layers that leave some of the open land unknown."""
    section = land.section
    names = [section.urban] if cells["no urban"] else []
    if section.volume and cells["no volume"]:
        names.append(section.volume)
    if section.exclude and cells["no exclusion"]:
        names += section.exclude.names
    return names


def _unfilled(land: Land, names: Iterable[str]) -> list[str]:
    """The quoted names of the rasters behind some layers that do not say what nodata means."""
    graph = land.stack.graph
    rasters = []
    for name in graph.lineage(names):
        spec = graph.spec(name)
        if isinstance(spec, RasterSpec | ClassCoverSpec) and spec.fill is None:
            rasters.append(repr(name))
    return rasters


def _no_land(land: Land, cells: Counter[str], how_much: str) -> InputError:
    """The error for a city that has nowhere known to grow."""
    names = _unknown_layers(land, cells)
    layers = listed(_unfilled(land, names) or map(repr, names))
    return InputError(
        f"[growth]: {how_much} is unknown in {layers} in {land.section.start}, so nothing could be "
        "built on it. If nodata stands for dry or empty land, give that raster `fill = 0`."
    )
