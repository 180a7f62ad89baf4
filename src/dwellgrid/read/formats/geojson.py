"""GeoJSON, as one collection or as a feature on each line, and the other kinds of JSON.

GDAL parses the whole text each time that it opens such a file, and a run looks into a source
several times. So the file is parsed once, and its rows are kept in a temporary file. A quick search
of the text tells what GDAL would leave out or make up in silence.
"""

import codecs
import contextlib
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyogrio

from dwellgrid.errors import InputError
from dwellgrid.read.formats.base import SHAPE_ROWS, Window
from dwellgrid.read.formats.gis import GisFile, chosen_layer
from dwellgrid.read.formats.kept import KeptBatches
from dwellgrid.read.table import find_name
from dwellgrid.sources.files import open_bytes, short_name

_HEAD_BYTES = 2**16  # This much of a file shows that it is JSON.
_SEARCHED_BYTES = 2**24  # The text that is searched at once. Even a country's outline is shorter.
# GDAL holds every cell of a batch, and OpenStreetMap's tags make thousands of columns.
_PARSED_ROWS = 2**12

# An object may follow a byte order mark, or the sign that parts the records of a sequence.
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?[\s\x1e]*\{")
# Within one document, a comma would stand between two objects.
_NEXT_DOCUMENT = re.compile(rb"\}[ \t\r]*\n[\s\x1e]*\{")
_COUNTED_KEY = re.compile(
    rb'"(features|geometry|properties|crs|objects|featureType'
    rb'|exceededTransferLimit(?="\s*:\s*true))"\s*:'
)
_NUMERIC_ID = re.compile(rb'"id"\s*:\s*([0-9]+)')


def is_json(path: str) -> bool:
    """Tell JSON by its first bytes, as GDAL does, whatever the file's suffix.

    Parameters
    ----------
    path : str
        One file or folder, which may be in a zip.

    Returns
    -------
    bool
        Whether it starts with an object.
    """
    with contextlib.suppress(InputError, KeyError), open_bytes(path) as file:
        return bool(_JSON_START.match(file.read(_HEAD_BYTES)))
    return False


class GeoJsonFile(GisFile):
    """One layer of a file of GeoJSON, TopoJSON, JSON-FG or Esri's JSON.

    Parameters
    ----------
    path : str
        One file, as GDAL names it.
    layer : str or None
        The layer to read, if there are several.
    encoding : str or None
        Not used, since JSON is UTF-8.
    """

    def _describe(self, layer: str | None, encoding: str | None) -> None:
        key_counts = Counter(_found(_COUNTED_KEY, self.path))
        _require_whole_reply(self.path, key_counts)
        if not key_counts[b"features"] and _is_sequence(self.path):
            if _has_byte_order_mark(self.path):
                # GDAL would skip the first line.
                self.address = f"/vsisubfile/{len(codecs.BOM_UTF8)},{self.address}"
            # Unless each line starts with its "type", GDAL takes the first line for the whole file.
            self.address = f"GeoJSONSeq:{self.address}"
        layers = []
        # Listing the layers costs another parsing. Only TopoJSON and JSON-FG can have several.
        if layer is not None or key_counts[b"objects"] or key_counts[b"featureType"]:
            layers = self._layers()
            layer = chosen_layer(layer, layers, self.path)
        self.options = {"layer": layer}
        self._keep_rows()

        fids = [batch.column(0) for batch in self._kept.read([0])]
        ids = pa.chunked_array(fids, pa.int64()).to_numpy()
        if len(layers) <= 1:
            _require_all_features(self.path, key_counts, len(ids))
        self.columns = list(self.fields)
        if not find_name("id", self.fields) and _are_own_ids(ids, self.path):
            # GDAL makes a column of the features' own ids only if they are texts.
            self.columns.append("id")

    def _keep_rows(self) -> None:
        """Parse the file, and learn its CRS and fields."""
        options = {"batch_size": _PARSED_ROWS, "use_pyarrow": True, "return_fids": True}
        with pyogrio.open_arrow(self.address, **options, **self.options) as (meta, reader):
            # The shapes of several batches may take over 2 GB when those are joined.
            *others, geometry = reader.schema
            schema = pa.schema([*others, pa.field(geometry.name, pa.large_binary())])
            self._kept = KeptBatches(reader.cast(schema), short_name(self.path))
        self.crs = meta["crs"]
        self.fields = list(meta["fields"])

    def _stored(self, fields: list[str], window: Window) -> Iterator[pa.RecordBatch]:
        """Give all the rows, since text has no index."""
        wanted = [position for position, name in enumerate(self.fields, 1) if name in fields]
        geometry = len(self.fields) + 1
        return self._kept.read([0, *wanted, geometry], SHAPE_ROWS // _PARSED_ROWS)


def _is_sequence(path: str) -> bool:
    with open_bytes(path) as file:
        return bool(_NEXT_DOCUMENT.search(file.read(_SEARCHED_BYTES)))


def _has_byte_order_mark(path: str) -> bool:
    with open_bytes(path) as file:
        return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8


def _require_whole_reply(path: str, key_counts: Counter[bytes]) -> None:
    """An ArcGIS service gives only its first thousand features or so, and marks such a reply."""
    if key_counts[b"exceededTransferLimit"]:
        raise InputError(
            f"{short_name(path)} lacks features: the ArcGIS service that it came from cut it short "
            '("exceededTransferLimit": true). Download the whole layer. If you have fetched all '
            "its pages, take that key out."
        )


def _require_all_features(path: str, key_counts: Counter[bytes], readable: int) -> None:
    """GDAL passes in silence over a feature that is cut short, or whose `type` is misspelt."""
    # An attribute may hold a "geometry", and the file's "crs" has "properties". A feature has both.
    attributes = key_counts[b"properties"] - key_counts[b"crs"]
    written = min(key_counts[b"geometry"], attributes)
    if written > readable:
        raise InputError(
            f"{short_name(path)} lists {written:,} features, and only {readable:,} can be "
            'read. Check that each is whole, and has "type": "Feature".'
        )


def _are_own_ids(ids: np.ndarray, path: str) -> bool:
    """Whether the file states all these ids. GDAL makes one up where it is missing or repeated."""
    written = np.fromiter(map(float, _found(_NUMERIC_ID, path)), np.float64)
    return 0 < len(ids) <= len(written) and bool(np.isin(ids, written).all())


def _found(pattern: re.Pattern[bytes], path: str) -> Iterator[bytes]:
    """Search a file of any size for a pattern that holds no comma."""
    rest = b""
    with open_bytes(path) as file:
        while block := file.read(_SEARCHED_BYTES):
            text = rest + block
            end = text.rfind(b",") + 1
            yield from pattern.findall(text, 0, end)
            rest = text[end:]
    yield from pattern.findall(rest)
