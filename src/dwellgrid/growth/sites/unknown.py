"""Refuse layers that are unknown over much of a city, or over all the land that it could grow on."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.when import When

_MOST_OF_CITY = (
    0.1  # Coasts and clouds leave a few of a city's cells without data. More is a missing tile.
)


def require_known(land: Land, years: Sequence[int]) -> None:
    """Look at the cells of the start year, and of the past `years` that are learned from."""
    cells = _count_cells(land, years)
    if cells["unknown"] and not cells["free"]:
        raise _no_land(land, cells, "all the open land")
    # A map of volume with no zero anywhere has stored its empty land as nodata.
    if cells["no volume"] > cells["free"] and not cells["empty"]:
        raise _no_land(land, cells, "most of the open land")
    city = max(cells["city"], 1)
    for (name, year), key in _watched(land, years).items():
        _refuse_hole(land, repr(name), [name], year, cells[key] / city)
    if (exclude := land.section.exclude) is not None:
        _refuse_hole(
            land,
            "`exclude`",
            exclude.names,
            land.section.start,
            cells["city with no exclusion"] / city,
        )
    if cells["unknown"] and (names := _unfilled(land, _unknown_layers(land, cells))):
        land.stack.notes.add(
            f"Nothing is built on {cells['unknown']:,} open cells where {listed(names)} has no data. "
            "If nodata stands for a value there, such as zero, give it as `fill`."
        )


def _refuse_hole(land: Land, what: str, layers: Sequence[str], year: int, share: float) -> None:
    if share > _MOST_OF_CITY and (rasters := _unfilled(land, layers)):
        raise InputError(
            f"[growth]: {what} is unknown on {share:.0%} of the urban land in {year}, for want of data in "
            f'{listed(rasters)}. Add the missing tiles, or say what nodata means with `fill` (a number, or "unknown").'
        )


def _watched(land: Land, years: Sequence[int]) -> dict[tuple[str, int], str]:
    """The layers and years whose unknown cells are counted over the city, each with the name of its count."""
    section = land.section
    built = [name for name in (section.volume, section.urban) if name]
    dated = [(name, year) for year in dict.fromkeys([section.start, *years]) for name in built]
    dated += [(name, section.start) for name in section.drivers]
    return {(name, year): f"{name} in {year}" for name, year in dated}


def _count_cells(land: Land, years: Sequence[int]) -> Counter[str]:
    section = land.section
    start = When(section.start)
    region = land.region
    urban = land.urban(start.year)
    cities = [land.urban(year) for year in {start.year, *years}]
    known_urban = land.as_stored.field(section.urban, start)
    volume = (
        land.as_stored.field(section.volume, start) if section.volume else land.volume(start.year)
    )
    exclusion = land.exclusion()
    urban_has_fill = not _unfilled(land, [section.urban])
    # An amount that only drives growth is zero where it has no data, as it is in a population model.
    watched = {
        key: (land.as_stored if name in (section.urban, section.volume) else land.stack).field(
            name, When(year)
        )
        for (name, year), key in _watched(land, years).items()
    }

    def chunk(tile: Tile) -> Counter[str]:
        inside = region.read(tile) >= 0
        city = inside & np.any([each.read(tile) == 1 for each in cities], axis=0)
        built = urban.read(tile)
        volume_m3 = volume.read(tile)
        excluded = exclusion.read(tile)
        # Land that `fill` declares unknown lies outside the study, and is not missed.
        open_land = (
            inside & (built == 0 if urban_has_fill else built != 1) & ~(np.abs(excluded) > 0)
        )
        gaps = {
            "no urban": open_land & np.isnan(known_urban.read(tile)),
            "no volume": open_land & np.isnan(volume_m3),
            "no exclusion": open_land & np.isnan(excluded),
        }
        unknown = np.any(list(gaps.values()), axis=0)
        masks = gaps | {key: city & np.isnan(field.read(tile)) for key, field in watched.items()}
        masks["city with no exclusion"] = city & np.isnan(excluded)
        masks |= {
            "city": city,
            "unknown": unknown,
            "free": open_land & ~unknown,
            "empty": inside & (volume_m3 == 0),
        }
        return Counter({key: int(mask.sum()) for key, mask in masks.items()})

    return sum(land.stack.engine.map(chunk, land.tiles, "Looking for gaps"), Counter())


def _unknown_layers(land: Land, cells: Counter[str]) -> list[str]:
    section = land.section
    names = [section.urban] if cells["no urban"] else []
    if section.volume and cells["no volume"]:
        names.append(section.volume)
    if section.exclude and cells["no exclusion"]:
        names += section.exclude.names
    return names


def _unfilled(land: Land, names: Iterable[str]) -> list[str]:
    """The quoted names of the rasters behind some layers that do not say what their nodata means."""
    specs = {name: land.stack.graph.spec(name) for name in land.stack.graph.lineage(names)}
    return [
        repr(name)
        for name, spec in specs.items()
        if isinstance(spec, RasterSpec | ClassCoverSpec) and spec.fill is None
    ]


def _no_land(land: Land, cells: Counter[str], how_much: str) -> InputError:
    names = _unknown_layers(land, cells)
    layers = listed(_unfilled(land, names) or map(repr, names))
    return InputError(
        f"[growth]: {how_much} is unknown in {layers} in {land.section.start}, so nothing could be built on it. "
        "If nodata stands for dry or empty land, give that raster `fill = 0`."
    )
