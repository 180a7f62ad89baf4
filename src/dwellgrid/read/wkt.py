"""Read well-known text (WKT) into flat shapes. Google's Open Buildings come in this form.

A pattern proves that each cell is written in the usual way, a kernel picks out its figures, and
Arrow reads those as numbers. Anything else is for GEOS to read, mend or refuse.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwellgrid.kernels.figures import pick_figures
from dwellgrid.kernels.wkb import HOLE, LINE, MULTI, NO_SHAPE, POINT, POLYGON
from dwellgrid.read.flat import FlatShapes


def _listed(item: str) -> str:
    """Give the pattern of one or more items in brackets."""
    return rf"\( *{item}( *, *{item})* *\)"


_FIGURE = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_VERTEX = f"{_FIGURE} +{_FIGURE}"
_PATH = _listed(_VERTEX)
_KIND_AND_BODY = {
    "POINT": (POINT, rf"\( *{_VERTEX} *\)"),
    "LINESTRING": (LINE, _PATH),
    "POLYGON": (POLYGON, _listed(_PATH)),
    "MULTILINESTRING": (MULTI + LINE, _listed(_PATH)),
    "MULTIPOLYGON": (MULTI + POLYGON, _listed(_listed(_PATH))),
}
_SHAPE = "|".join(f"{name} *{body}" for name, (_, body) in _KIND_AND_BODY.items())


def flat_from_wkt(texts: pa.Array) -> FlatShapes | None:
    """Read a column of plain points, lines and polygons in two dimensions.

    Parameters
    ----------
    texts : pyarrow.Array
        The cells, without spaces around them. A missing or blank one has no shape.

    Returns
    -------
    FlatShapes or None
        None if any cell is of another form, or has a path that is too short or a ring left open.

    Examples
    --------
    >>> flat_from_wkt(pa.array(["LINESTRING (0 0, 3 4)", None])).measures.length.tolist()
    [5.0, 0.0]
    """
    texts = pc.fill_null(texts.cast(pa.large_string()), "")
    if not pc.all(pc.match_substring_regex(texts, f"^({_SHAPE})?$")).as_py():
        return None
    kinds = np.full(len(texts), NO_SHAPE, np.int8)
    for name, (kind, _) in _KIND_AND_BODY.items():
        kinds[pc.starts_with(texts, name).to_numpy(zero_copy_only=False)] = kind

    figures, openings, figure_starts = _figures(texts)
    x = figures[0::2].copy()
    y = figures[1::2].copy()
    openings_of_vertex = openings[0::2]
    path_starts = np.append(np.flatnonzero(openings_of_vertex), len(x))
    shape_starts = np.searchsorted(path_starts, figure_starts // 2)

    part_kinds = np.where(kinds > MULTI, kinds - MULTI, kinds)
    roles = np.repeat(part_kinds, np.diff(shape_starts))
    # Before a shell, the bracket of its polygon opens too.
    roles[(roles == POLYGON) & (openings_of_vertex[path_starts[:-1]] == 1)] = HOLE
    shapes = FlatShapes(x, y, path_starts, roles, shape_starts, kinds)
    return shapes if shapes.has_whole_paths() else None


def _figures(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the numbers, the brackets that open before each, and each cell's first number."""
    _, offset_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, 8 * texts.offset).copy()
    text = np.frombuffer(text_buffer or b"", np.uint8)
    text.flags.writeable = False  # Otherwise the kernel would be compiled for both sorts.
    characters = np.empty(offsets[-1] - offsets[0], np.uint8)
    starts = np.empty(len(characters) // 2 + 1, np.int64)
    openings = np.empty(len(starts), np.int8)
    cell_starts = np.empty(len(offsets), np.int64)
    pick_figures(text, offsets, characters, starts, openings, cell_starts)

    count = cell_starts[-1]
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(characters)]
    written = pa.Array.from_buffers(pa.large_string(), count, buffers)
    return written.cast(pa.float64()).to_numpy(), openings[:count], cell_starts
