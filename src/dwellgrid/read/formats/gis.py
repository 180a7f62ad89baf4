"""The formats that GDAL reads."""

import contextlib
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
from dwellgrid.read.table import MOST_LISTED_NAMES, Table, find_name
from dwellgrid.recipe.text import codec_of
from dwellgrid.sources.files import has_suffix, open_bytes, short_name, unreadable

# No attribute can have this name.
_GEOMETRY = "\0geometry"
# Only this much of a .dbf file is searched for words that show its encoding.
_SIDECAR_BYTES = 2**18
# Where the headers keep the length of a .dbf file's header, and a .shp file's in 16-bit words.
_DBF_HEADER_LENGTH = slice(8, 10)
_SHP_FILE_LENGTH = slice(24, 28)
_NON_ASCII_WORD = rb"[!-~]*[\x80-\xff][!-~\x80-\xff]*(?= )"
# WKB gives a shape's type in the four bytes after its byte order.
_WKB_TYPE_BYTES = (1, 5)
# The WKB types from CircularString to MultiSurface: flat, with Z, with M, and with both.
_CURVED = pa.array(
    [(kind + 1000 * axes).to_bytes(4, "little") for kind in range(8, 13) for axes in range(4)],
    pa.large_binary(),
)
# A file that states no extent may have longitudes from -180 to 180, or from 0 to 360.
_ANY_LONGITUDE = (-180, 0, 360, 0)


class GisFile(VectorFile):
    """Whatever GDAL reads: GeoPackage, Shapefile, FlatGeobuf and more.

    Parameters
    ----------
    path : str
        One file, as GDAL names it.
    layer : str or None
        The layer to read, if there are several.
    encoding : str or None
        The encoding of a Shapefile's text, or None to detect it.
    """

    geometry = _GEOMETRY

    def __init__(self, path: str, layer: str | None, encoding: str | None) -> None:
        self.path = path
        # pyogrio cuts a path at these signs, as if it were a URI, unless it is one of GDAL's own.
        self.address = f"/vsisubfile/0,{path}" if re.match("(?!/vsi).*[!;]", path) else path
        with self._reading():
            self._describe(layer, encoding)

    def _describe(self, layer: str | None, encoding: str | None) -> None:
        """Learn the file's CRS, extent and columns."""
        _require_whole(self.path)
        layer = chosen_layer(layer, self._layers(), self.path)
        self.options = {"layer": layer, "encoding": self._text_encoding(encoding)}
        info = pyogrio.read_info(self.address, **self.options)
        self.crs = info["crs"]
        self.extent = info["total_bounds"]
        self.fields = list(info["fields"])
        self.columns = list(self.fields)
        id_column = info["fid_column"]
        if id_column and id_column not in self.fields:
            self.columns.append(id_column)

    def batches(self, names: list[str], window: Window, places: list[str]) -> Iterator[Table]:
        """Read the rows that GDAL finds near the window.

        Parameters
        ----------
        names : list of str
            The attribute columns that are needed, of which one may be the features' ids.
        window : list of Bounds or None
            Boxes in the file's CRS. Rows outside them may be left out.
        places : list of str
            Not used, since the geometry is always read.

        Yields
        ------
        Table
            The named columns, and the geometry as WKB.
        """
        fields = [name for name in names if name in self.fields]
        row = 1
        with self._reading():
            for batch in self._stored(fields, window):
                # A field may be named like the ids or the geometry, so those are taken by position.
                fids, *attributes, wkb = batch.columns
                by_name = dict(zip(batch.schema.names[1:-1], attributes, strict=True))
                columns = {name: by_name.get(name, fids) for name in names}
                cells = pa.table({**columns, _GEOMETRY: self._straightened(wkb, fids)})
                cells.validate(full=True)
                yield replace(tables.from_arrow(cells, short_name(self.path), row), free_text=True)
                row += len(batch)

    def _stored(self, fields: list[str], window: Window) -> Iterator[pa.RecordBatch]:
        """Give batches of the features' ids, the fields, and last the geometry."""
        options = {
            "batch_size": SHAPE_ROWS,
            "use_pyarrow": True,
            "columns": fields,
            "return_fids": True,
            "bbox": self._box(window),
            **self.options,
        }
        with pyogrio.open_arrow(self.address, **options) as (meta, reader):
            geometry_name = meta["geometry_name"] or "wkb_geometry"
            geometry = reader.schema.get_all_field_indices(geometry_name)[-1]
            others = [position for position in range(len(reader.schema)) if position != geometry]
            for batch in reader:
                yield batch.select([*others, geometry])

    def _straightened(self, wkb: pa.Array, fids: pa.Array) -> pa.Array:
        """Read arcs again as short lines. Cadastres have them, and GDAL's stream keeps them."""
        wkb = wkb.cast(pa.large_binary())
        curved = pc.is_in(pc.binary_slice(wkb, *_WKB_TYPE_BYTES), _CURVED)
        if not curved.true_count:
            return wkb
        curved_fids = fids.filter(curved).to_numpy()
        straight = pyogrio.raw.read(self.address, columns=[], fids=curved_fids, **self.options)[2]
        return pc.replace_with_mask(wkb, curved, pa.array(straight, wkb.type))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn the libraries' errors into ones that name the file."""
        try:
            yield
        except (UnicodeError, LookupError, pa.ArrowInvalid) as error:
            is_shapefile = has_suffix(self.path, [".shp"])
            remedy = "Set or correct `encoding`" if is_shapefile else "Save it as UTF-8"
            raise InputError(f"Cannot read the text in {self.path} ({error}). {remedy}.") from error
        except (DataSourceError, DataLayerError, OSError) as error:
            raise unreadable(self.path, error) from error

    def _layers(self) -> list[str]:
        """Name the layers that have geometry."""
        layers = pyogrio.list_layers(self.address)
        return [name for name, geometry_type in layers if geometry_type is not None]

    def _text_encoding(self, given: str | None) -> str | None:
        """Only Shapefiles come in many encodings, often without the .cpg file that tells which."""
        if not has_suffix(self.path, [".shp"]):
            return None
        if given is not None or self._sidecar("cpg"):
            return given
        dbf = self._sidecar("dbf")
        header_bytes = int.from_bytes(dbf[_DBF_HEADER_LENGTH], "little")
        words = re.findall(_NON_ASCII_WORD, dbf[header_bytes:])
        if not words:
            return None
        return codec_of(b" ".join(words), None, self.path).replace("_", "-")

    def _sidecar(self, suffix: str) -> bytes:
        """Read the start of one of a Shapefile's other files. An absent one is empty."""
        if self.path.endswith("SHP"):
            suffix = suffix.upper()
        name = self.path[: -len("shp")] + suffix
        with contextlib.suppress(InputError, KeyError), open_bytes(name) as file:
            return file.read(_SIDECAR_BYTES)
        return b""

    def _box(self, window: Window) -> Bounds | None:
        """Give GDAL one box, if that gains anything: under one, it skips features with no shape."""
        if window is None or self._lies_within(window):
            return None
        if len(window) == 1:
            return window[0]
        file_west, _, file_east, _ = self.extent or _ANY_LONGITUDE
        near = [box for box in window if box[0] <= file_east and box[2] >= file_west]
        near = near or [window[1]]
        west, south, _, north = near[0]
        _, _, east, _ = near[-1]
        return west, south, east, north

    def _lies_within(self, window: list[Bounds]) -> bool:
        if not self.extent:
            return False
        return any(shapely.box(*box).covers(shapely.box(*self.extent)) for box in window)


def chosen_layer(layer: str | None, names: list[str], path: str) -> str:
    """Find the layer that is asked for, or else the only one.

    Parameters
    ----------
    layer : str or None
        The recipe's `layer`.
    names : list of str
        The file's layers that have geometry.
    path : str
        The file, for messages.

    Returns
    -------
    str
        One of the names.
    """
    file = short_name(path)
    if not names:
        raise InputError(f"{path} holds no points, lines or polygons.")
    if layer is None:
        if len(names) > 1:
            choices = listed(names, MOST_LISTED_NAMES)
            raise InputError(f"{file} has several layers: {choices}. Set `layer`.")
        return names[0]
    found = find_name(layer, names)
    if found is None:
        raise InputError(f"{file} has no `layer` {layer!r}. {suggestion(str(layer), names)}")
    return found


def _require_whole(path: str) -> None:
    """GDAL reads a Shapefile that was cut short as one whose last shapes are empty."""
    if not (has_suffix(path, [".shp"]) and Path(path).is_file()):
        return
    with open_bytes(path) as file:
        header = file.read(_SHP_FILE_LENGTH.stop)
        stated_bytes = 2 * int.from_bytes(header[_SHP_FILE_LENGTH], "big")
        if Path(path).stat().st_size < stated_bytes:
            raise EOFError("it is shorter than its header says")
