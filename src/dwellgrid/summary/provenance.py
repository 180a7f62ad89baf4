"""The summary's `recipe`, `grid`, `inputs` and `sources`: what a run was made from."""

from dwellgrid.summary.record import Number, Record


class RecipeRecord(Record):
    """The recipe that was run.

    Attributes
    ----------
    name : str
        Its file's name, without the folder.
    hash : str
        The digest of its text, with which the rasters are tagged too.
    text : str
        The whole recipe.
    """

    name: str
    hash: str
    text: str


class GridRecord(Record):
    """The grid of the maps.

    Attributes
    ----------
    crs : str
        The CRS's own code, such as ``EPSG:3035``, or else its WKT.
    resolution_m : float
        The side of a cell.
    height, width : int
        The numbers of rows and of columns.
    bounds : list of float
        West, south, east and north, in the CRS.
    """

    crs: str
    resolution_m: Number
    height: int
    width: int
    bounds: list[Number]


class InputRecord(Record):
    """One file that a run read.

    Attributes
    ----------
    path : str
        Where it was.
    sha256 : str
        The checksum of its contents.
    """

    path: str
    sha256: str


class SourceRecord(Record):
    """A public source that a run drew on.

    Attributes
    ----------
    name : str
        What the recipe calls it.
    version : str
        The version of its data, which the recipe's `version` can pin.
    fetched : str or None
        The day on which the last of its files was fetched, as YYYY-MM-DD in UTC. None if no file
        was needed, as over the sea.
    licence : str
        The terms on which its data may be used.
    credit : str
        How its makers ask to be credited.
    """

    name: str
    version: str
    fetched: str | None
    licence: str
    credit: str
