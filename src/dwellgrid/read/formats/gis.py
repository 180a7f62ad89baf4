"""The formats that GDAL reads."""

import contextlib
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from dwellgrid.errors import InputError, listed, suggestion
from dwellgrid.grid import Bounds
from dwellgrid.read import tables
from dwellgrid.read.formats.base import SHAPE_ROWS, VectorFile, Window
from dwellgrid.read.table import Table, find_name
from dwellgrid.recipe.text import codec_of
from dwellgrid.sources.files import has_suffix, open_bytes, short_name, unreadable

_GEOMETRY = "\0geometry"  # No attribute can have this name.
_SIDECAR_BYTES = 2**18
# The WKB types from CircularString to MultiSurface: flat, with Z, with M, and with both.
_CURVED = pa.array(
    [(kind + 1000 * axes).to_bytes(4, "little") for kind in range(8, 13) for axes in range(4)],
    pa.large_binary(),
)
_GEOJSON_KEYS = (b"geometry", b"properties", b"crs")


class GisFile(VectorFile):
    """Whatever GDAL reads: GeoPackage, Shapefile, GeoJSON, FlatGeobuf and more."""

    geometry = _GEOMETRY

    def __init__(self, path: str, layer: str | None, encoding: str | None) -> None:
        self.path = path
        # pyogrio cuts a path at these signs, as if it were a URI, unless it is one of GDAL's own.
        self.address = f"/vsisubfile/0,{path}" if re.match("(?!/vsi).*[!;]", path) else path
        with self._reading():
            _require_whole(path)
            self.options = {"layer": self._layer(layer), "encoding": self._text_encoding(encoding)}
            info = pyogrio.read_info(self.address, **self.options)
            if info["driver"] == "GeoJSON":
                _require_all_features(path, info["features"])
        self.crs, self.extent, self.key = info["crs"], info["total_bounds"], info["fid_column"]
        self.fields = list(info["fields"])
        self.columns = self.fields + [self.key] * (bool(self.key) and self.key not in self.fields)

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        fields = [name for name in names if name in self.fields]
        options = {
            "columns": fields,
            "return_fids": True,
            "bbox": self._box(window),
            **self.options,
        }
        with (
            self._reading(),
            pyogrio.open_arrow(
                self.address, batch_size=SHAPE_ROWS, use_pyarrow=True, **options
            ) as (meta, reader),
        ):
            row = 1
            for batch in reader:
                shapes = self._straightened(
                    batch[meta["geometry_name"] or "wkb_geometry"], batch.column(0)
                )
                columns = {name: batch.column(name if name in fields else 0) for name in names}
                table = pa.table({**columns, _GEOMETRY: shapes})
                table.validate(full=True)
                yield replace(tables.from_arrow(table, short_name(self.path), row), free_text=True)
                row += len(batch)

    def _straightened(self, wkb: pa.Array, fids: pa.Array) -> pa.Array:
        """Read arcs again as short lines. Cadastres have them, and GDAL's Arrow stream leaves them curved."""
        wkb = wkb.cast(pa.large_binary())
        curved = pc.is_in(pc.binary_slice(wkb, 1, 5), _CURVED)
        if not curved.true_count:
            return wkb
        straight = pyogrio.raw.read(
            self.address, columns=[], fids=fids.filter(curved).to_numpy(), **self.options
        )[2]
        return pc.replace_with_mask(wkb, curved, pa.array(straight, wkb.type))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, LookupError, pa.ArrowInvalid) as error:
            raise InputError(
                f"Cannot read the text in {self.path} ({error}). Set or correct `encoding`."
            ) from error
        except (DataSourceError, DataLayerError, OSError) as error:
            raise unreadable(self.path, error) from error

    def _layer(self, layer: str | None) -> str:
        names = [
            name
            for name, geometry_type in pyogrio.list_layers(self.address)
            if geometry_type is not None
        ]
        if not names:
            raise InputError(f"{self.path} holds no points, lines or polygons.")
        if layer is None and len(names) > 1:
            raise InputError(
                f"{short_name(self.path)} has several layers: {listed(names, 30)}. Set `layer`."
            )
        if (found := names[0] if layer is None else find_name(layer, names)) is None:
            raise InputError(
                f"{short_name(self.path)} has no `layer` {layer!r}. {suggestion(str(layer), names)}"
            )
        return found

    def _text_encoding(self, given: str | None) -> str | None:
        """Only Shapefiles come in many encodings, and often without the .cpg file that tells which."""
        if not has_suffix(self.path, [".shp"]):
            return None
        if given is not None or self._sidecar("cpg"):
            return given
        records = self._sidecar("dbf")
        words = re.findall(
            rb"[!-~]*[\x80-\xff][!-~\x80-\xff]*(?= )",
            records[int.from_bytes(records[8:10], "little") :],
        )
        return codec_of(b" ".join(words), None, self.path).replace("_", "-") if words else None

    def _sidecar(self, suffix: str) -> bytes:
        name = self.path[:-3] + (suffix.upper() if self.path.endswith("SHP") else suffix)
        with contextlib.suppress(InputError, KeyError), open_bytes(name) as file:
            return file.read(_SIDECAR_BYTES)
        return b""

    def _box(self, window: Window) -> Bounds | None:
        """With no box to gain by, none is given: under one, GDAL skips the features that have no geometry."""
        if window is None or (
            self.extent
            and any(shapely.box(*box).covers(shapely.box(*self.extent)) for box in window)
        ):
            return None
        if len(window) == 1:
            return window[0]
        west, _, east, _ = self.extent or (-180, 0, 360, 0)
        near = [box for box in window if box[0] <= east and box[2] >= west] or window[1:2]
        return near[0][0], near[0][1], near[-1][2], near[0][3]


def _require_whole(path: str) -> None:
    """GDAL reads a Shapefile that was cut short as one whose last shapes are empty."""
    if has_suffix(path, [".shp"]) and Path(path).is_file():
        with open_bytes(path) as file:
            if Path(path).stat().st_size < 2 * int.from_bytes(file.read(28)[24:], "big"):
                raise EOFError("it is shorter than its header says")


def _require_all_features(path: str, number: int) -> None:
    """GDAL passes in silence over a GeoJSON feature whose `type` is misspelt or missing."""
    if Path(path).is_file():
        with open_bytes(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            # An attribute may hold a "geometry", and the file's "crs" has "properties"; a feature has both.
            shapes, attributes, crs = (
                len(re.findall(rb'"%b"\s*:' % key, text)) for key in _GEOJSON_KEYS
            )
            if (written := min(shapes, attributes - crs)) > number:
                raise InputError(
                    f"{short_name(path)} lists {written:,} features, and only {number:,} can be read. "
                    'Check that each has "type": "Feature".'
                )
