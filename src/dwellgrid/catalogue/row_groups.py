"""Fetch only the row groups of a remote GeoParquet file that hold some ground.

A Parquet file ends in a *footer*, which gives each row group's bytes and the range of each of its
columns. With a `bbox` column, that range is the ground which the group covers.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dwellgrid.catalogue.ground import Ground
from dwellgrid.grid import Bounds
from dwellgrid.read.formats.geoparquet import SIDES
from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.contents import not_the_data
from dwellgrid.sources.mirror import file_chunks
from dwellgrid.sources.pieces import Piece
from dwellgrid.sources.ranges import ByteRange, RemoteFile, merged_ranges
from dwellgrid.sources.transfer import Advance

# A file ends with the footer's length in four bytes, and then these.
_MAGIC = b"PAR1"
_TAIL_BYTES = 8
# A group that does not state its ground may hold anything.
_ANYWHERE = (-180.0, -90.0, 180.0, 90.0)
_GEO_METADATA = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {
        "geometry": {
            "encoding": "WKB",
            "geometry_types": [],
            "covering": {"bbox": {side: ["bbox", side] for side in SIDES}},
        }
    },
}


@dataclass(frozen=True)
class Extract:
    """What to keep of each row group.

    Attributes
    ----------
    name : str
        What its files are called.
    columns : tuple of str
        The columns to fetch besides `geometry` and `bbox`, of which a file may lack some. A field
        of a struct is written with a dot.
    tidy : callable
        Gives the rows and columns to keep, of those that were fetched.
    """

    name: str
    columns: tuple[str, ...]
    tidy: Callable[[pa.Table], pa.Table]


def row_group_pieces(url: str, extract: Extract, ground: Ground) -> list[Piece]:
    """Plan to fetch the row groups that meet the ground.

    Parameters
    ----------
    url : str
        A GeoParquet file in degrees, with WKB in `geometry` and a `bbox` column.
    extract : Extract
        What to keep of them.
    ground : Ground
        Where features are needed.

    Returns
    -------
    list of Piece
        One for each group, which becomes a GeoParquet file of its own and serves any region.
    """
    remote, footer = _footer(url)
    numbers = range(footer.num_row_groups)
    boxes = [_ground_of(footer.row_group(number)) for number in numbers]
    pieces = []
    for number in np.flatnonzero(ground.meets(boxes)).tolist():
        group = _RowGroup(remote, footer, number, extract)
        pieces.append(Piece(url, group.entry, group.fetch, group.measure))
    return pieces


def boxes_of(table: pa.Table) -> np.ndarray:
    """Read a table's `bbox` column.

    Parameters
    ----------
    table : pyarrow.Table
        Rows with that struct.

    Returns
    -------
    numpy.ndarray
        Shape (rows, 4): west, south, east and north.
    """
    sides = [pc.struct_field(table["bbox"], side).to_numpy() for side in SIDES]
    return np.column_stack(sides).astype(np.float64)


def any_feature_on(paths: Sequence[Path], ground: Ground) -> bool:
    """Say whether some fetched row groups have a feature on the ground.

    Parameters
    ----------
    paths : sequence of pathlib.Path
        Their files.
    ground : Ground
        Where features are needed. A group's box may meet it though none of its features does.

    Returns
    -------
    bool
        Whether the box of any feature meets it.
    """
    tables = (pq.read_table(path, columns=["bbox"]) for path in paths)
    return any(len(table) and ground.meets(boxes_of(table)).any() for table in tables)


def _footer(url: str) -> tuple[RemoteFile, pq.FileMetaData]:
    """Give a file's size and footer. The cache keeps them as one line and then the bytes."""

    def write(path: Path) -> None:
        remote = RemoteFile.at(url)
        local = path.with_name("with_holes")
        tail = _last_bytes(remote, local, _TAIL_BYTES)
        if not tail.endswith(_MAGIC):
            Entry.of(url).forget()  # A server with no ranges has sent the whole file.
            raise not_the_data(url, "a file that is not Parquet")
        footer_bytes = int.from_bytes(tail[: -len(_MAGIC)], "little")
        footer = _MAGIC + _last_bytes(remote, local, footer_bytes + _TAIL_BYTES)
        try:
            pq.read_metadata(pa.BufferReader(footer))
        except (pa.ArrowException, OSError) as error:
            raise not_the_data(url, "a damaged Parquet file") from error
        path.write_bytes(b"%d\n%b" % (remote.size, footer))

    kept = Entry.of(url, "footer").made("footer", write)
    size, _, footer = kept.path.read_bytes().partition(b"\n")
    return RemoteFile(url, int(size)), pq.read_metadata(pa.BufferReader(footer))


def _last_bytes(remote: RemoteFile, local: Path, count: int) -> bytes:
    start = max(remote.size - count, 0)
    remote.copy_to(local, [(start, remote.size)])
    return b"".join(file_chunks(local, start, remote.size))


def _chunks_of(group: pq.RowGroupMetaData) -> dict[str, pq.ColumnChunkMetaData]:
    chunks = (group.column(number) for number in range(group.num_columns))
    return {chunk.path_in_schema: chunk for chunk in chunks}


def _ground_of(group: pq.RowGroupMetaData) -> Bounds:
    chunks = _chunks_of(group)
    ranges = [getattr(chunks.get(f"bbox.{side}"), "statistics", None) for side in SIDES]
    known = [each for each in ranges if each is not None and each.has_min_max]
    if len(known) < len(SIDES):
        return _ANYWHERE
    west, south, east, north = known
    return west.min, south.min, east.max, north.max


@dataclass(frozen=True)
class _RowGroup:
    """Some columns of one row group."""

    remote: RemoteFile
    footer: pq.FileMetaData
    number: int
    extract: Extract

    @property
    def entry(self) -> Entry:
        return Entry.of(self.remote.url, self.number, self.extract.columns)

    def measure(self) -> int:
        return sum(stop - start for start, stop in merged_ranges(self._ranges().values()))

    def fetch(self, advance: Advance) -> Kept:
        def write(path: Path) -> None:
            local = path.with_name("with_holes")
            ranges = self._ranges()
            self.remote.copy_to(local, ranges.values(), advance)
            try:
                with pq.ParquetFile(local, metadata=self.footer, pre_buffer=False) as file:
                    table = file.read_row_group(self.number, list(ranges), use_threads=False)
                table = self.extract.tidy(table)
            except (pa.ArrowException, OSError, KeyError) as error:
                raise not_the_data(
                    self.remote.url, f"rows that cannot be read ({error})"
                ) from error
            table = table.replace_schema_metadata({"geo": json.dumps(_GEO_METADATA)})
            pq.write_table(table, path, compression="zstd")

        return self.entry.made(f"{self.extract.name}_{self.number}.parquet", write)

    def _ranges(self) -> dict[str, ByteRange]:
        """Give the bytes of each wanted column. Its dictionary, if it has one, comes first."""
        wanted = {"geometry", *(f"bbox.{side}" for side in SIDES), *self.extract.columns}
        ranges = {}
        for name, chunk in _chunks_of(self.footer.row_group(self.number)).items():
            if name in wanted:
                offsets = [chunk.dictionary_page_offset, chunk.data_page_offset]
                start = min(offset for offset in offsets if offset)
                ranges[name] = (start, start + chunk.total_compressed_size)
        return ranges
