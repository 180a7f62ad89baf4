"""What `interpolate` and `assign` both ask of a raster."""

from dwellgrid.errors import InputError
from dwellgrid.sources.files import short_name
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import OpenRaster, one_map_of_people, people_map
from dwellgrid.zonal.survey import Survey

# Up to this share of the people may be placed by a guess, with a note. For more, the user must
# choose. It is the share that `map` allows a layer to miss.
MOST_DOUBTFUL = 0.001
# A cut cell looks at its neighbours, so GDAL must keep three rows of blocks.
RASTER_CACHE_BYTES = 256 * 2**20


def sole_map(raster: OpenRaster) -> PeopleMap:
    """Take a raster as one map of any amount, such as people or built volume.

    Parameters
    ----------
    raster : OpenRaster
        The raster. It is an error if it has several bands.

    Returns
    -------
    PeopleMap
        Its band.
    """
    return people_map(raster.bands) if len(raster.bands) == 1 else one_map_of_people(raster)


def refuse_negative_cells(surveyed: Survey, path: str) -> None:
    """Refuse a raster with cells below zero, such as a map of change.

    Parameters
    ----------
    surveyed : Survey
        Its sums.
    path : str
        Its file, for the message.
    """
    if surveyed.negative < 0:
        raise InputError(
            f"{short_name(path)} has negative cells, which add up to {surveyed.negative:,.6g}. "
            "If they stand for no data, declare that with `rio edit-info --nodata`. "
            "If it is a map of change, give the map of one year."
        )
