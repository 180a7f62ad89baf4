"""Open a finished raster, a file or an xarray, with all that is known of its bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field, blend
from dwellgrid.layers.raster import as_tiles, mosaic, open_bands
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.read.download import localised
from dwellgrid.read.files import RASTER_SUFFIXES, expand, short_name
from dwellgrid.read.rasters import Band, band_names, tags_of, units_of
from dwellgrid.recipe.spill import spill
from dwellgrid.when import When
from dwellgrid.zonal.homes import Homes, PeopleMap
from dwellgrid.zonal.quantity import PEOPLE, SUM, quantity_of
from dwellgrid.zonal.stored import StoredHomes, read_homes

# The key, in the `encoding` of a result's cube, of the `StoredHomes` of each date. Selecting from an
# xarray keeps its encoding, and arithmetic, after which the homes may not hold, drops it.
HOMES_KEY = "homes"
_AXES = ("x", "y", "lon", "lat", "longitude", "latitude")


@dataclass(frozen=True)
class MapBand:
    """One band of a finished raster."""

    name: str
    quantity: str
    field: Field
    homes: StoredHomes | None
    files: list[Band]


@dataclass(frozen=True)
class OpenRaster:
    """A raster's bands, and what a user should know before they are summed."""

    path: str
    tags: dict[str, str]
    bands: list[MapBand]
    folder: Path | None  # Where the files that belong to it would lie.

    @property
    def grid(self) -> Grid:
        return self.bands[0].field.grid

    def nodata_notes(self, under: Grid | None = None) -> list[str]:
        """Say which values, under a grid or else anywhere, are taken for nodata though it is not declared."""
        return list(dict.fromkeys(note for band in self.bands for note in undeclared_notes(band.files, under)))

    @property
    def homes_notes(self) -> list[str]:
        """Say if one of our maps has to be summed like anyone else's."""
        if "land" not in self.tags or all(band.homes and band.homes.rates is not None for band in self.bands):
            return []
        consequence = "so a cell that census zones share is divided by area, and their sums are not the census"
        if "shares" not in self.tags:
            return [f"This map does not say whose people a cell holds, {consequence}. Make it again to mend that."]
        return [f"This map's own {self.tags['land']} and {self.tags['shares']} are not both beside it, {consequence}."]


def open_raster(raster: Any, scratch: Path, band: int | str | None = None) -> OpenRaster:
    """Open a path, glob, zip, URL or xarray: one `band` of it, or by default all."""
    if isinstance(raster, str | Path):
        return open_files([localised(str(raster), scratch)], band)
    array, dates = _with_one_dimension_of_bands(raster)
    encoding = getattr(raster, "encoding", {})
    folder = Path(encoding["source"]).parent if "source" in encoding else None
    opened = open_files([str(spill(array, scratch, "raster"))], band, folder)
    if HOMES_KEY not in encoding:
        return opened
    by_name = dict(zip(band_names(opened.path), dates, strict=True))
    bands = [replace(each, homes=_homes_at(encoding[HOMES_KEY], by_name[each.name])) for each in opened.bands]
    return replace(opened, bands=bands)


def open_files(paths: Sequence[str], band: int | str | None = None, folder: Path | None = None) -> OpenRaster:
    """Open local files that are the tiles of one raster. Its own files lie in `folder`, or beside it."""
    first, *others = expand(paths, RASTER_SUFFIXES)
    tags = tags_of(first)
    names = band_names(first)
    folder = None if others else folder or Path(first).parent
    bands = []
    for chosen in range(1, len(names) + 1) if band is None else [band]:
        tiles = open_bands(paths, chosen)
        name = chosen if isinstance(chosen, str) else names[chosen - 1]
        quantity = quantity_of(first, name, units_of(tiles[0]), tags)
        # A lone band that has lost its name on the way through a GIS is still the population.
        stored_name = "population" if name == "1" else name
        homes = None if folder is None else read_homes(folder, tags, stored_name)
        bands.append(MapBand(name, quantity, mosaic(tiles, "amount"), homes, as_tiles(tiles, "amount")))
    return OpenRaster(paths[0], tags, bands, folder)


def people_map(bands: Sequence[MapBand]) -> PeopleMap:
    """Join bands that have the same land, or none."""
    fields = [band.field for band in bands]
    stored = [band.homes for band in bands if band.homes is not None]
    if not stored:
        return PeopleMap(fields)
    land = stored[0].land_on(fields[0].grid)
    return PeopleMap(fields, Homes.stacked([homes.on(land) for homes in stored]))


def one_map_of_people(opened: OpenRaster) -> PeopleMap:
    """Refuse a raster that has several bands, or that is known to hold something else than people."""
    name = short_name(opened.path)
    if len(opened.bands) > 1:
        names = ", ".join(band.name for band in opened.bands)
        raise InputError(f"{name} has {len(opened.bands)} bands: {names}. Pick one with `band`.")
    if (quantity := opened.bands[0].quantity) not in (PEOPLE, SUM):
        raise InputError(f"{name} holds {quantity}, not people. Give a raster such as population_YEAR.tif.")
    return people_map(opened.bands)


def ends_of_change(opened: OpenRaster) -> tuple[MapBand, MapBand] | None:
    """Give the earlier and the later map of one of our maps of change, if they lie beside it.

    The zones that share a cell may have changed in opposite ways, which its one figure cannot tell.
    """
    if opened.folder is None or not {"earlier", "later"} <= opened.tags.keys():
        return None
    ends = []
    for tag in ("earlier", "later"):
        path = opened.folder / Path(opened.tags[tag]).name
        if not path.is_file():
            return None
        end = open_files([str(path)])
        if end.grid != opened.grid or end.tags.get("recipe_hash") != opened.tags.get("recipe_hash"):
            return None
        ends.append(end.bands[0])
    earlier, later = ends
    # Both are taken from the change itself, so that they are known where it is and add up to it.
    change = opened.bands[0].field
    earlier_field = blend([(later.field, 1), (change, -1)])
    later_field = blend([(later.field, 1), (change, 0)])
    return replace(earlier, field=earlier_field), replace(later, field=later_field)


def _with_one_dimension_of_bands(array: Any) -> tuple[Any, list[dict[str, Any]]]:
    """Make bands of an xarray's years, scenarios and the like, named for their labels.

    Gives the array, and the labels of each band by dimension.
    """
    if not hasattr(array, "stack") or not hasattr(array, "coords") or hasattr(array, "data_vars"):
        return array, [{}]
    fixed = {
        name: array[name].item() for name in ("year", "scenario") if name in array.coords and array[name].size == 1
    }
    others = [dim for dim in array.dims if dim not in _AXES and array.sizes[dim] > 1]
    labels = [dict(zip(others, each, strict=True)) for each in product(*(array[dim].values for dim in others))]
    numbered = others == ["band"] and array["band"].dtype.kind in "iu"
    if others and not numbered:
        names = tuple("_".join(map(_label_text, each.values())) for each in labels)
        array = array.stack(all_bands=others, create_index=False).assign_attrs(long_name=names)
    return array, [fixed | each for each in labels]


def _label_text(label: Any) -> str:
    return str(np.datetime_as_string(label, "auto") if isinstance(label, np.datetime64) else label)


def _homes_at(by_date: dict[When, StoredHomes], labels: dict[str, Any]) -> StoredHomes | None:
    """A cube repeats the years that have no scenario under each of its scenarios."""
    fitting = [
        homes
        for when, homes in by_date.items()
        if labels.get("year", when.year) == when.year and when.scenario in (None, labels.get("scenario", when.scenario))
    ]
    return fitting[0] if len(fitting) == 1 else None
