"""What every format of vector file gives."""

from collections.abc import Iterator

from dwellgrid.grid import Bounds
from dwellgrid.read.table import Table

SHAPE_ROWS = 2**16

Window = list[Bounds] | None


class VectorFile:
    """What a file says of itself, and its rows in batches."""

    columns: list[str]
    geometry: str | None = None
    """The column of geometry, if the format marks one."""
    encoding: str = "WKB"
    crs: str | None = None
    edges: str = "planar"
    """How vertices are joined: straight in the CRS, or along the geodesics that this names."""
    extent: Bounds | None = None
    """The bounds of all the features, if the file states them."""

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Yield the named columns and those that hold the `places`. Rows outside the window may be left out."""
        raise NotImplementedError
