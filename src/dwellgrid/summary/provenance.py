"""The summary's `recipe`, `grid` and `inputs`: what a run was made from."""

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
