"""Read well-known binary (WKB) into flat arrays of vertices, with no object for each geometry.

A geometry is a byte for its byte order, four for its type, and then its content. That of a
multi-part geometry is a number and as many whole geometries, so nested ones simply follow each
other. The bytes come from users' files, and each read is checked against the end of its cell.
"""

from typing import Any

import numpy as np

from dwellgrid.compiling import kernel, kernel_part

# The kinds of shape, as WKB numbers them. A multi-part kind is `MULTI` more than its parts' kind.
NO_SHAPE = 0
POINT = 1
LINE = 2
POLYGON = 3
MULTI = 3
COLLECTION = 7
UNREAD = -1

# A *path* is a point, a line, or a ring. Its role is one of the first two kinds, or one of these.
SHELL = POLYGON
HOLE = 4

VERTEX_BYTES = 16  # The least that a vertex takes.
_HEADER_BYTES = 5
_COUNT_BYTES = 4
_NUMBER_BYTES = 8
# PostGIS flags further axes and an SRID in the type's high bits. ISO adds 1000 for Z, 2000 for M.
_HAS_Z = 0x80000000
_HAS_M = 0x40000000
_HAS_SRID = 0x20000000
_TYPE_BITS = 0x1FFFFFFF
_ISO_STEP = 1000
_ISO_BOTH = 3


@kernel_part
def _number(data: np.ndarray, at: int, size: int, is_little: bool) -> Any:
    """Read the bits of a number. Given a constant size, this compiles to a single load."""
    little = np.int64(0)
    big = np.int64(0)
    for place in range(size):
        byte = np.int64(data[np.uint64(at + place)])
        little |= byte << (8 * place)
        big |= byte << (8 * (size - 1 - place))
    return little if is_little else big


@kernel
def flatten_wkb(
    data: np.ndarray,
    offsets: np.ndarray,
    xy: np.ndarray,
    bits: np.ndarray,
    path_starts: np.ndarray,
    roles: np.ndarray,
    shape_starts: np.ndarray,
    kinds: np.ndarray,
) -> None:
    """Decode a column of WKB in either byte order, leaving out Z, M, and empty parts and holes.

    A cell with no bytes is `NO_SHAPE`. One that is cut short, is curved, or has an open ring or a
    line of one point is `UNREAD`, and gets no paths.

    Parameters
    ----------
    data : numpy.ndarray of uint8
        The bytes of all the cells.
    offsets : numpy.ndarray of int64
        Where each cell starts, and where the last one ends.
    xy : numpy.ndarray
        Filled with the vertices, as (2, room). It needs room for one in every `VERTEX_BYTES`.
    bits : numpy.ndarray
        A view of `xy` as int64.
    path_starts, roles : numpy.ndarray
        Filled with each path's first vertex and its role. They need as much room, and one more.
    shape_starts, kinds : numpy.ndarray
        Filled with each cell's first path and its kind. Both kinds of start end with the total.
    """
    vertices = 0
    paths = 0
    shape_starts[0] = 0
    path_starts[0] = 0
    for shape in range(len(kinds)):
        at = offsets[shape]
        end = offsets[shape + 1]
        whole_kind = NO_SHAPE
        awaited = 1 if at < end else 0
        is_sound = True
        while awaited and is_sound:
            awaited -= 1
            if at + _HEADER_BYTES + _COUNT_BYTES > end or data[at] > 1:
                is_sound = False
                break
            is_little = data[at] == 1
            code = _number(data, at + 1, _COUNT_BYTES, is_little)
            at += _HEADER_BYTES + (_COUNT_BYTES if code & _HAS_SRID else 0)
            iso_axes = (code & _TYPE_BITS) // _ISO_STEP
            kind = (code & _TYPE_BITS) % _ISO_STEP
            has_z = (code & _HAS_Z) != 0 or (iso_axes & 1) != 0
            has_m = (code & _HAS_M) != 0 or (iso_axes & 2) != 0
            stride = VERTEX_BYTES + _NUMBER_BYTES * (int(has_z) + int(has_m))
            is_stranger = MULTI < whole_kind < COLLECTION and kind != whole_kind - MULTI
            is_unknown = kind < POINT or kind > COLLECTION or iso_axes > _ISO_BOTH
            if is_stranger or is_unknown or at + _COUNT_BYTES > end:
                is_sound = False
                break
            if whole_kind == NO_SHAPE:
                whole_kind = kind

            members = 1
            if kind >= POLYGON:
                members = _number(data, at, _COUNT_BYTES, is_little)
                at += _COUNT_BYTES
            if kind > POLYGON:
                awaited += members
                continue

            first_path = paths
            for member in range(members):
                count = 1
                if kind != POINT:
                    if at + _COUNT_BYTES > end:
                        is_sound = False
                        break
                    count = _number(data, at, _COUNT_BYTES, is_little)
                    at += _COUNT_BYTES
                if count == 0:
                    continue
                # A point has one vertex, a line at least two, and a ring at least three.
                lacks_shell = member > 0 and paths == first_path
                if at + count * stride > end or count < kind or lacks_shell:
                    is_sound = False
                    break
                for vertex in range(np.uint64(vertices), np.uint64(vertices + count)):
                    bits[0, vertex] = _number(data, at, _NUMBER_BYTES, is_little)
                    bits[1, vertex] = _number(data, at + _NUMBER_BYTES, _NUMBER_BYTES, is_little)
                    at += stride
                x = xy[0, vertices]
                y = xy[1, vertices]
                last = vertices + count - 1
                if kind == POLYGON and (x != xy[0, last] or y != xy[1, last]):
                    is_sound = False
                    break
                if kind == POINT and x != x and y != y:  # This is how WKB writes an empty point.
                    break
                roles[paths] = HOLE if member else kind
                paths += 1
                vertices += count
                path_starts[paths] = vertices

        if not is_sound:
            whole_kind = UNREAD
            paths = shape_starts[shape]
            vertices = path_starts[paths]
        kinds[shape] = whole_kind
        shape_starts[shape + 1] = paths
