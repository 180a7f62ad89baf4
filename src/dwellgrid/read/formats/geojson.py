"""GeoJSON, as one collection or as a feature on each line.

GDAL parses the whole text each time that it opens such a file, and a run looks into a source
several times. So the file is read once, and its rows are kept in a temporary file.
"""

import contextlib
import mmap
import re
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyogrio

from dwellgrid.errors import InputError
from dwellgrid.read.formats.base import SHAPE_ROWS, Window
from dwellgrid.read.formats.gis import GisFile
from dwellgrid.read.table import Table, find_name
from dwellgrid.sources.files import open_bytes, short_name

_HEAD_BYTES = 2**12  # This much of a file shows its form.
# An object may follow a byte order mark, or the sign that parts the records of a sequence.
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?[\s\x1e]*\{")
# A feature's id may follow its outline, and even a country's is shorter than this.
_FIRST_FEATURE_BYTES = 2**24


def is_geojson(path: str) -> bool:
    """Tell GeoJSON by its first bytes, as GDAL does, whatever the file's suffix.

    Parameters
    ----------
    path : str
        One file or folder, which may be in a zip.

    Returns
    -------
    bool
        Whether it is JSON, but not TopoJSON, which may have several layers.
    """
    with contextlib.suppress(InputError, KeyError), open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
        return bool(_JSON_START.match(head)) and not re.search(rb'"(Topology|arcs)"', head)
    return False


class GeoJsonFile(GisFile):
    """The one layer of a GeoJSON file.

    Parameters
    ----------
    path : str
        One file, as GDAL names it.
    layer : str or None
        The name that its layer must have, if any.
    encoding : str or None
        Not used, since GeoJSON is UTF-8.
    """

    def _describe(self, layer: str | None, encoding: str | None) -> None:
        options = {"batch_size": SHAPE_ROWS, "use_pyarrow": True, "return_fids": True}
        name = None if layer is None else self._layer(layer)
        with pyogrio.open_arrow(self.address, name, **options) as (meta, reader):
            self._kept = _KeptBatches(reader)
        _require_all_features(self.path, self._kept.rows)
        self.crs = meta["crs"]
        self.fields = list(meta["fields"])
        self.columns = list(self.fields)
        if not find_name("id", self.fields) and _has_ids(self.path):
            # GDAL makes a column of the features' own ids only if they are texts.
            self.columns.append("id")

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Read all the rows.

        Parameters
        ----------
        names : list of str
            The attribute columns that are needed, of which one may be the features' ids.
        window : list of Bounds or None
            Not used, since text has no index.
        places : list of str
            Not used, since the geometry is always read.

        Yields
        ------
        Table
            The named columns, and the geometry as WKB.
        """
        row = 1
        with self._reading():
            for batch in self._kept:
                # The ids may share their name with a field, so columns are taken by position.
                fids, *attributes, wkb = batch.columns
                fields = dict(zip(self.fields, attributes, strict=True))
                columns = {name: fields.get(name, fids) for name in names}
                yield self._table(columns, wkb.cast(pa.large_binary()), row)
                row += len(batch)


class _KeptBatches:
    """A stream of batches in a temporary file, which goes when this value does."""

    def __init__(self, stream: pa.RecordBatchReader) -> None:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (The next line closes it.)
        weakref.finalize(self, file.close)
        self.rows = 0
        with pa.ipc.new_file(file, stream.schema) as writer:
            for batch in stream:
                writer.write_batch(batch)
                self.rows += len(batch)
        self._reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for number in range(self._reader.num_record_batches):
            with self._lock:  # Two passes may be under way, and the file has one position.
                batch = self._reader.get_batch(number)
            yield batch


def _require_all_features(path: str, readable: int) -> None:
    """GDAL passes in silence over a GeoJSON feature whose `type` is misspelt or missing."""
    if not Path(path).is_file():
        return
    with open_bytes(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        # An attribute may hold a "geometry", and the file's "crs" has "properties". A feature has
        # both.
        shapes = _count_key(text, b"geometry")
        attributes = _count_key(text, b"properties") - _count_key(text, b"crs")
        written = min(shapes, attributes)
        if written > readable:
            raise InputError(
                f"{short_name(path)} lists {written:,} features, and only {readable:,} can be "
                'read. Check that each has "type": "Feature".'
            )


def _has_ids(path: str) -> bool:
    """Whether GeoJSON features have numbers as ids. If they have none, GDAL numbers them itself."""
    with open_bytes(path) as file:
        return bool(re.search(rb'"id"\s*:\s*[0-9]', file.read(_FIRST_FEATURE_BYTES)))


def _count_key(text: mmap.mmap, key: bytes) -> int:
    return len(re.findall(rb'"%b"\s*:' % key, text))
