"""Open a finished raster, a file or an xarray, with all that is known of its bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field, blend
from dwellgrid.layers.mosaic import as_tiles, mosaic, open_bands
from dwellgrid.layers.regrid import aligned
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.read.rasters import Band, band_names, tags_of, units_of
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, short_name
from dwellgrid.sources.sources import Sources
from dwellgrid.zonal.arrays import ORIGINS_KEY, as_bands
from dwellgrid.zonal.homes import Homes, PeopleMap
from dwellgrid.zonal.quantity import OTHER_AMOUNT, PEOPLE, quantity_of
from dwellgrid.zonal.stored import StoredHomes, read_homes


@dataclass(frozen=True)
class MapBand:
    """One band of a finished raster."""

    name: str
    quantity: str
    field: Field
    homes: StoredHomes | None
    files: list[Band]
    minus: "MapBand | None" = (
        None  # For a change: the earlier map. `homes` are then the later map's.
    )


@dataclass(frozen=True)
class OpenRaster:
    """A raster's bands, and what a user should know before they are summed."""

    path: str
    tags: dict[str, str]
    bands: list[MapBand]

    @property
    def grid(self) -> Grid:
        return self.bands[0].field.grid

    def nodata_notes(self, under: Grid | None = None) -> list[str]:
        """Say which values, under a grid or else anywhere, are taken for nodata though it is not declared."""
        return list(
            dict.fromkeys(
                note for band in self.bands for note in undeclared_notes(band.files, under)
            )
        )

    @property
    def homes_notes(self) -> list[str]:
        """Say if one of our maps has to be summed like anyone else's."""
        ours = (
            "recipe_hash" in self.tags
            and "kind" not in self.tags
            and self.bands[0].quantity == PEOPLE
        )
        with_rates = all(band.homes and band.homes.rates is not None for band in self.bands)
        with_earlier = "minus" not in self.tags or all(band.minus for band in self.bands)
        if not ours or (with_rates and with_earlier):
            return []
        consequence = "so a cell that census zones share is divided by area, and their sums are not the census"
        if "shares" in self.tags:
            files = listed(
                self.tags[tag] for tag in ("land", "shares", "minus") if tag in self.tags
            )
            return [f"This map's own files ({files}) are not all beside it, {consequence}."]
        if ORIGINS_KEY in self.tags:
            return [
                f"This copy of a map has lost its zones, {consequence}. Sum the run's own file instead."
            ]
        if (
            "minus" in self.tags
        ):  # It is the difference of a published raster, which never had zones.
            return []
        return [
            f"This map does not say whose people a cell holds, {consequence}. Make it again to mend that."
        ]


def open_raster(raster: Any, scratch: Path, band: int | str | None = None) -> OpenRaster:
    """Open a path, glob, zip, URL or xarray: one `band` of it, or by default all."""
    sources = Sources(scratch)
    if isinstance(raster, str | Path):
        return open_files([sources.local(raster)], band)
    array, origins = as_bands(raster)
    source = getattr(raster, "encoding", {}).get("source")
    folder = None if source is None else Path(source).parent
    path = sources.local(array, "raster" if source is None else Path(source).stem)
    opened = open_files([path], band, folder)
    if not origins:
        return opened
    by_name = dict(zip(band_names(path), origins, strict=True))
    bands = []
    for each in opened.bands:
        if origin := by_name[each.name]:
            each = replace(each, homes=origin.homes, minus=_earlier_map(origin.minus, opened.tags))
        bands.append(each)
    return replace(opened, bands=bands)


def open_files(
    paths: Sequence[str], band: int | str | None = None, folder: Path | None = None
) -> OpenRaster:
    """Open local files that are the tiles of one raster. Its own files lie in `folder`, or beside it."""
    first, *others = expand(paths, RASTER_SUFFIXES)
    tags = tags_of(first)
    names = band_names(first)
    folder = None if others else folder or Path(first).resolve().parent
    minus = (
        _earlier_map(folder / Path(tags["minus"]).name, tags)
        if folder and "minus" in tags
        else None
    )
    bands = []
    for chosen in range(1, len(names) + 1) if band is None else [band]:
        tiles = open_bands(paths, chosen)
        name = chosen if isinstance(chosen, str) else names[chosen - 1]
        quantity = quantity_of(first, name, units_of(tiles[0]), tags)
        # A lone band that has lost its name on the way through a GIS is still the population, and a change has
        # the homes of its later population.
        stored_name = "population" if name in ("1", "change") else name
        homes = None if folder is None else read_homes(folder, tags, stored_name)
        bands.append(
            MapBand(
                name, quantity, mosaic(tiles, "amount"), homes, as_tiles(tiles, "amount"), minus
            )
        )
    return OpenRaster(paths[0], tags, bands)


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
    if (quantity := opened.bands[0].quantity) not in (PEOPLE, OTHER_AMOUNT):
        raise InputError(
            f"{name} holds {quantity}, not people. Give a raster such as population_YEAR.tif."
        )
    return people_map(opened.bands)


def terms_of(band: MapBand) -> list[tuple[MapBand, int]]:
    """Give the maps whose sums make up a band's, each with its sign.

    The zones that share a cell may have changed in opposite ways, which the one figure of a change cannot tell. So a
    change is summed as the later map less the earlier. Both are known only where it is, and add up to it.
    """
    if band.minus is None:
        return [(band, 1)]
    earlier = aligned(band.minus.field, band.field.grid)
    later_band = replace(band, field=blend([(earlier, 1), (band.field, 1)]))
    earlier_band = replace(band.minus, field=blend([(earlier, 1), (band.field, 0)]))
    return [(later_band, 1), (earlier_band, -1)]


def _earlier_map(path: Path | None, tags: dict[str, str]) -> MapBand | None:
    """Open the map that a change was taken from, if it is still there."""
    if (
        path is None
        or not path.is_file()
        or tags_of(str(path)).get("recipe_hash") != tags.get("recipe_hash")
    ):
        return None
    return open_files([str(path)]).bands[0]
