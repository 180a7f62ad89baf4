"""Write grown cities: their urban land, its likelihood, and their volume and height."""

from collections.abc import Sequence

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.simulate import Future
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.write.geotiff import tiles_of
from dwellgrid.write.outputs import Outputs, raster_name

URBAN_UNITS = "1 on urban land"
VOLUME_UNITS = "m3 per cell"

_M2_PER_KM2 = 1e6


def city_names(section: GrowthSection, dates: Sequence[When]) -> list[str]:
    """Name the rasters of the grown cities.

    Parameters
    ----------
    section : GrowthSection
        The recipe's ``[growth]`` table. Only one with a `volume` gives volumes and heights.
    dates : sequence of When
        The dates to be grown.

    Returns
    -------
    list of str
        The files' names.
    """
    subjects = ["urban", "likelihood"]
    if section.volume:
        subjects += ["volume", "height"]
    return [raster_name(subject, when) for when in dates for subject in subjects]


def write_cities(outputs: Outputs, land: Land, grown: Stack, futures: Sequence[Future]) -> None:
    """Write every grown year of every scenario.

    Parameters
    ----------
    outputs : Outputs
        Where to write.
    land : Land
        Where the cities grew. Only its known tiles are written.
    grown : Stack
        The layers, with the grown ones in place of the observed.
    futures : sequence of Future
        The scenarios.
    """
    section = land.section
    tiles = land.known_tiles()

    def write(subject: str, when: When, field: Field, units: str) -> None:
        name = raster_name(subject, when)
        values = tiles_of(outputs.study.engine, [field], tiles, f"Writing {name}")
        tags = {"units": units} | when.tags
        outputs.write_tiles(name, values, [subject], tags, classes=subject == "urban")

    for future in futures:
        for year, likelihood in future.likelihood.items():
            when = When(year, future.scenario)
            write("urban", when, grown.field(section.urban, when), URBAN_UNITS)
            write("likelihood", when, likelihood, f"share of {section.runs} runs that are urban")
            if section.volume:
                volume = grown.field(section.volume, when)
                height_units = "m: volume over the cell's area, not over footprint"
                write("volume", when, volume, VOLUME_UNITS)
                write("height", when, _height_m(volume), height_units)


def _height_m(volume: Field) -> Field:
    grid = volume.grid

    def compute(tile: Tile) -> np.ndarray:
        return volume.read(tile) / grid.area_km2(tile) / _M2_PER_KM2

    return Field(key_of(volume.key, "height"), grid, "level", compute)
