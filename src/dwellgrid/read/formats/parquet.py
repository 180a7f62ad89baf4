"""Parquet, read by row group, and only where its statistics reach the window."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from dwellgrid.grid import Bounds
from dwellgrid.read import shapes, tables
from dwellgrid.read.formats.base import SHAPE_ROWS, VectorFile, Window
from dwellgrid.read.formats.geoparquet import SIDES, GeometryColumn, geometry_column
from dwellgrid.read.table import Table
from dwellgrid.read.windows import touches
from dwellgrid.sources.files import open_bytes, short_name, unreadable

# Plain points take far less memory than shapes, so their batches are longer.
POINT_ROWS = 2**19
# With a buffer, Arrow streams a row group's columns and does not hold them whole.
_BUFFER_BYTES = 2**20
_OVERTURE_BOX = [f"bbox.{side}" for side in SIDES]
_OVERTURE_COLUMNS = {"id", "version", "sources", *_OVERTURE_BOX}
# A box that has outlived a change to the geometry is wrong in nearly every row.
_CHECKED_ROWS = 256
# Overture's boxes are float32.
_BOX_ROUNDING_DEGREES = 1e-4


class ParquetFile(VectorFile):
    """GeoParquet, or a plain table. A field of a struct is the column `struct.field`.

    Parameters
    ----------
    path : str
        One file, which may be in a zip.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        with self._opened() as file:
            self.columns = file.schema_arrow.empty_table().flatten().column_names
            described = geometry_column(file, path)
            self.box_columns = self._box_columns(file, described) if described else []
        self.native = described is not None and described.native
        if described:
            self.geometry = described.name
            self.encoding = described.encoding
            self.crs = described.crs
            self.edges = described.edges
            self.extent = described.extent

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Read the row groups that may reach the window.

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
            The columns of `names` and `places`, and any that hold the rows' boxes.
        """
        are_points = len(places) == 2
        batch_rows = POINT_ROWS if are_points else SHAPE_ROWS
        box_columns = []
        if window:
            box_columns = [*places, *places] if are_points else self.box_columns
        wanted = list(dict.fromkeys([*names, *places, *box_columns]))
        with self._opened() as file:
            row = 1
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                if window and not self._may_touch(group, box_columns, window):
                    row += group.num_rows
                    continue
                for batch in file.iter_batches(batch_rows, [number], wanted, use_threads=False):
                    table = self._table(batch, row)
                    row += len(batch)
                    if window and box_columns and not are_points:
                        # This is cheaper than decoding the shapes to find their boxes.
                        table = table.take(_near(window, _boxes(table, box_columns)))
                    yield replace(table, free_text=True)

    def _table(self, batch: pa.RecordBatch, first_row: int = 1) -> Table:
        return tables.from_arrow(pa.table(batch).flatten(), short_name(self.path), first_row)

    def _box_columns(self, file: pq.ParquetFile, described: GeometryColumn) -> list[str]:
        """Name the columns that hold each row's box.

        A column `bbox` may be stale, so only declared ones count. Overture's releases from before
        GeoParquet 1.1 declare none. Theirs is trusted in a file that still has Overture's columns
        and the default CRS, once it is seen to fit the shapes.
        """
        columns = set(self.columns)
        if described.covering:
            return list(described.covering) if set(described.covering) <= columns else []
        if described.states_crs or described.encoding != "WKB":
            return []
        if columns >= _OVERTURE_COLUMNS and self._overture_boxes_fit(file, described.name):
            return _OVERTURE_BOX
        return []

    def _overture_boxes_fit(self, file: pq.ParquetFile, geometry: str) -> bool:
        batch = next(file.iter_batches(_CHECKED_ROWS, columns=[geometry, *_OVERTURE_BOX]), None)
        if batch is None:
            return False
        table = self._table(batch)
        places = shapes.decode(table.cells(geometry), table.source)
        if isinstance(places, tuple):
            true_boxes = np.array([*places, *places])
        else:
            true_boxes = shapely.bounds(places).T
        stated_boxes = _boxes(table, _OVERTURE_BOX)
        return np.allclose(stated_boxes, true_boxes, rtol=0, atol=_BOX_ROUNDING_DEGREES)

    def _may_touch(self, group: Any, box_columns: list[str], window: list[Bounds]) -> bool:
        """Whether a row group's statistics leave it possible that it reaches the window."""
        columns = (group.column(index) for index in range(group.num_columns))
        chunks = {chunk.path_in_schema: chunk for chunk in columns}
        sides = self._group_box(chunks, box_columns)
        return sides is None or bool(_near(window, np.array(sides, np.float64)))

    def _group_box(self, chunks: dict[Any, Any], box_columns: list[str]) -> list[float] | None:
        """Give a row group's west, south, east and north, if its statistics tell them."""
        if not box_columns and self.native:
            stated = chunks[self.geometry].geo_statistics
            if stated:
                return [stated.xmin, stated.ymin, stated.xmax, stated.ymax]
        if not box_columns and self.edges == "planar":
            # GeoArrow keeps its vertices in two columns, deep in nested lists.
            nested = [path for path in chunks if path.startswith(f"{self.geometry}.")]
            x_columns = [path for path in nested if path.endswith(".x")]
            y_columns = [path for path in nested if path.endswith(".y")]
            box_columns = [*x_columns, *y_columns, *x_columns, *y_columns]
        if len(box_columns) != len(SIDES) or not set(box_columns) <= set(chunks):
            return None

        statistics = [chunks[path].statistics for path in box_columns]
        if not all(map(_has_numeric_range, statistics)):
            return None
        west, south, east, north = statistics
        are_boxes = box_columns[0] != box_columns[2]
        # A box may run across the antimeridian, and a row may have none.
        if are_boxes and (west.max > east.max or east.min < west.min or west.null_count):
            return None
        return [west.min, south.min, east.max, north.max]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with open_bytes(self.path) as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            except pa.ArrowException as error:
                raise unreadable(self.path, error) from error


def _has_numeric_range(statistics: Any) -> bool:
    return bool(statistics and statistics.has_min_max and isinstance(statistics.min, int | float))


def _boxes(table: Table, box_columns: list[str]) -> np.ndarray:
    return np.array([table.numbers(side) for side in box_columns])


def _near(window: list[Bounds], sides: np.ndarray) -> np.ndarray:
    """Which boxes meet the window, or say nothing. `sides` is their west, south, east and north."""
    west, south, east, north = sides
    says_nothing = np.isnan(sides).any(axis=0) | (east < west)
    return touches(window, west, south, east, north) | says_nothing
