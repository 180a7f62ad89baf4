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
from dwellgrid.read.projection import touches
from dwellgrid.read.table import Table
from dwellgrid.sources.files import open_bytes, short_name, unreadable

POINT_ROWS = 2**19
_OVERTURE_BOX = [f"bbox.{side}" for side in SIDES]
_OVERTURE_COLUMNS = {"id", "version", "sources", *_OVERTURE_BOX}
_CHECKED_ROWS = (
    256  # A box that has outlived a change to the geometry is wrong in nearly every row.
)
_BOX_ROUNDING = 1e-4  # In degrees. Overture's boxes are float32.


class ParquetFile(VectorFile):
    """GeoParquet, or a plain table. A field of a struct is the column `struct.field`."""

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

    def _box_columns(self, file: pq.ParquetFile, described: GeometryColumn) -> list[str]:
        """Name the columns that hold each row's box. A column `bbox` may be stale, so only declared ones count.

        Overture's releases from before GeoParquet 1.1 declare none. Theirs is trusted in a file that still has
        Overture's columns and the default CRS, once it is seen to fit the shapes.
        """
        if described.covering:
            return list(described.covering) if set(described.covering) <= set(self.columns) else []
        if (
            described.states_crs
            or described.encoding != "WKB"
            or not set(self.columns) >= _OVERTURE_COLUMNS
        ):
            return []
        batch = next(
            file.iter_batches(_CHECKED_ROWS, columns=[described.name, *_OVERTURE_BOX]), None
        )
        if batch is None:
            return []
        table = tables.from_arrow(pa.table(batch).flatten(), short_name(self.path))
        places = shapes.decode(table.cells(described.name), table.source)
        true_boxes = np.array(places * 2) if isinstance(places, tuple) else shapely.bounds(places).T
        stated_boxes = np.array([table.numbers(side) for side in _OVERTURE_BOX])
        return (
            _OVERTURE_BOX
            if np.allclose(stated_boxes, true_boxes, rtol=0, atol=_BOX_ROUNDING)
            else []
        )

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        box = (places * 2 if len(places) == 2 else self.box_columns) if window else []
        wanted = list(dict.fromkeys([*names, *places, *box]))
        with self._opened() as file:
            row = 1
            for group in range(file.num_row_groups):
                if window and not self._may_touch(file.metadata.row_group(group), box, window):
                    row += file.metadata.row_group(group).num_rows
                    continue
                size = POINT_ROWS if len(places) == 2 else SHAPE_ROWS
                for batch in file.iter_batches(size, [group], wanted, use_threads=False):
                    table = tables.from_arrow(pa.table(batch).flatten(), short_name(self.path), row)
                    row += len(batch)
                    if (
                        window and box and len(places) == 1
                    ):  # Cheaper than decoding the shapes to find their boxes.
                        table = table.take(
                            _near(window, np.array([table.numbers(side) for side in box]))
                        )
                    yield replace(table, free_text=True)

    def _may_touch(self, group: Any, box: list[str], window: list[Bounds]) -> bool:
        """Whether a row group's statistics leave it possible that it has a feature in the window."""
        chunks = {
            group.column(at).path_in_schema: group.column(at) for at in range(group.num_columns)
        }
        if not box and self.native and (stated := chunks[self.geometry].geo_statistics):
            return bool(
                _near(
                    window,
                    np.array([stated.xmin, stated.ymin, stated.xmax, stated.ymax], np.float64),
                )
            )
        if (
            not box and self.edges == "planar"
        ):  # GeoArrow keeps its vertices in two columns, deep in nested lists.
            nested = [path for path in chunks if path.startswith(f"{self.geometry}.")]
            box = [path for axis in (".x", ".y") for path in nested if path.endswith(axis)] * 2
        if len(box) != len(SIDES) or not set(box) <= set(chunks):
            return True
        west, south, east, north = known = [chunks[path].statistics for path in box]
        if not all(
            stats and stats.has_min_max and isinstance(stats.min, int | float) for stats in known
        ):
            return True
        if box[0] != box[2] and (west.max > east.max or east.min < west.min or west.null_count):
            return True  # A box runs across the antimeridian, or a row has none.
        return bool(_near(window, np.array([west.min, south.min, east.max, north.max], np.float64)))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with open_bytes(self.path) as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            except pa.ArrowException as error:
                raise unreadable(self.path, error) from error


def _near(window: list[Bounds], sides: np.ndarray) -> np.ndarray:
    """Which boxes meet the window, or say nothing. `sides` is their west, south, east and north."""
    return touches(window, *sides) | np.isnan(sides).any(axis=0) | (sides[2] < sides[0])
