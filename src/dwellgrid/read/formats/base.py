"""What every format of vector file gives."""

from collections.abc import Iterator

from dwellgrid.grid import Bounds
from dwellgrid.read.table import Table

# The rows in a batch of shapes, which bounds the memory that reading a file takes.
SHAPE_ROWS = 2**16

# Boxes in a file's CRS that hold the ground to be read, or None for everywhere.
Window = list[Bounds] | None


class VectorFile:
    """What a file says of itself, and its rows in batches.

    Attributes
    ----------
    columns : list of str
        The names of its columns.
    geometry : str or None
        The column of geometry, if the format marks one.
    encoding : str
        "WKB", or the GeoArrow type of that column.
    crs : str or None
        The CRS that the file states.
    edges : str
        How vertices are joined: straight in the CRS, or along the geodesics that this names.
    extent : Bounds or None
        The bounds of all the features, if the file states them.
    """

    columns: list[str]
    geometry: str | None = None
    encoding: str = "WKB"
    crs: str | None = None
    edges: str = "planar"
    extent: Bounds | None = None

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Read the rows, a bounded number at a time.

        Parameters
        ----------
        names : list of str
            The attribute columns that are needed.
        window : list of Bounds or None
            Boxes in the file's CRS. Rows outside them may be left out.
        places : list of str
            The column of geometry, or the two of coordinates.

        Yields
        ------
        Table
            Rows with at least the columns of `names` and of `places`.
        """
        raise NotImplementedError
