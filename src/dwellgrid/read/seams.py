"""Join shapes that jump across the antimeridian, and cut shapes where a map ends.

A `turn` is the x of once round the globe: 360 in degrees.
"""

import math

import numpy as np
import shapely

from dwellgrid.read.shapes import collected, repair

_SAME_PLACE = 1e-8  # Of a turn, or 40 cm. Grids and boundaries that end on the antimeridian miss it by rounding.


def rejoined(geometry: np.ndarray, turn: float, dense: bool = False) -> np.ndarray:
    """Carry shapes that jump from 179 to -179 on to 181, and close a ring round a pole over that pole.

    `dense` says that no edge is long, so that every long step is a jump. Shapes with no jump are the same objects.
    """
    whole = geometry.copy()
    west, _, east, _ = shapely.bounds(geometry).T
    with np.errstate(invalid="ignore"):
        width = east - west
    for at in np.flatnonzero((width > turn / 2) & np.isfinite(width)):
        parts = shapely.get_parts(shapely.get_parts(geometry[at]))
        mended = [_joined_part(part, turn, dense) for part in parts]
        if any(new is not old for new, old in zip(mended, parts, strict=True)):
            whole[at] = collected(np.array(mended), shapely.get_dimensions(geometry[at]))
    return whole


def _joined_part(part: shapely.Geometry, turn: float, dense: bool) -> shapely.Geometry:
    if part.is_empty or part.geom_type not in ("LineString", "Polygon"):
        return part
    polygonal = part.geom_type == "Polygon"
    paths = [
        shapely.get_coordinates(path) for path in (shapely.get_rings(part) if polygonal else [part])
    ]
    jumps = [_jumps(path, turn, dense) for path in paths]
    if not any(each.any() for each in jumps):
        return part
    for path, each in zip(paths, jumps, strict=True):
        path[1:, 0] += turn * each.cumsum()
    if not polygonal:
        return shapely.linestrings(paths[0])
    shell, *holes = (_enclosed(path, turn) for path in paths)
    shell_west, _, shell_east, _ = shell.bounds
    if shell.is_empty:
        return shell
    west = -turn / 2
    if shell_east - shell_west < turn * (1 - _SAME_PLACE):
        west = (shell_west + shell_east) / 2 % turn - turn / 2
    shell, *holes = folded(np.array([shell, *holes]), west, turn)
    return shapely.difference(shell, shapely.union_all(holes)) if holes else shell


def _jumps(path: np.ndarray, turn: float, dense: bool) -> np.ndarray:
    """Give the turns to add at each edge: 1 if it jumps from 179 to -179, -1 if it jumps back, and else 0."""
    steps = np.diff(path[:, 0])
    turns = -np.round(steps / turn)
    if dense:
        return turns
    short_way = np.abs(steps + turns * turn)
    # An edge that would be long either way is taken as it is drawn, like the top of a box from -100 to 100.
    turns[short_way > turn / 4] = 0
    # So is the top of a band round the globe, or of a box round most of the world. Its neighbours run north and south.
    sideways = (short_way > _SAME_PLACE * turn) & (short_way <= turn / 4)
    between_meridians = ~np.roll(sideways, 1) & ~np.roll(sideways, -1)
    world_wide = (short_way <= _SAME_PLACE * turn) | (np.ptp(path[:, 1]) > turn / 4)
    turns[between_meridians & world_wide] = 0
    at_pole = np.abs(path[:, 1]) >= turn / 4 * (1 - _SAME_PLACE)
    turns[at_pole[:-1] & at_pole[1:]] = 0
    return turns


def _enclosed(ring: np.ndarray, turn: float) -> shapely.Geometry:
    """Make a polygon of a ring with no jump. One that ends a turn from its start goes round the nearer pole."""
    winding = ring[-1, 0] - ring[0, 0]
    if abs(winding) > turn / 2:
        pole = math.copysign(turn / 4, ring[:, 1].max() + ring[:, 1].min())
        # From the vertex nearest to the pole, the way there crosses no edge.
        start = np.abs(ring[:-1, 1] - pole).argmin()
        ring = np.concatenate([ring[start:-1], ring[: start + 1] + np.array([winding, 0])])
        ring = np.concatenate([ring, [[ring[-1, 0], pole], [ring[0, 0], pole]]])
    else:
        ring[-1] = ring[0]
    return repair(np.array([shapely.polygons(ring)]))[0]


def folded(geometry: np.ndarray, west: float, turn: float) -> np.ndarray:
    """Bring shapes into the one turn that starts at `west`, cutting those that cross its ends."""
    lefts, _, rights, _ = shapely.bounds(geometry).T
    slack = _SAME_PLACE * turn
    outside = (lefts < west - slack) | (rights > west + turn + slack)
    inside = geometry.copy()
    outside &= np.isfinite(lefts) & np.isfinite(rights)
    turns = np.ceil((west - slack - np.where(outside, lefts, west)) / turn)
    whole = outside & (rights + turns * turn <= west + turn + slack)
    shifts = np.repeat(turns[whole] * turn, shapely.get_num_coordinates(geometry[whole]))
    inside[whole] = shapely.transform(
        geometry[whole], lambda x, y: (x + shifts, y), interleaved=False
    )
    for at in np.flatnonzero(outside & ~whole):
        inside[at] = clipped(geometry[at], (west, -math.inf, west + turn, math.inf), turn)
    return inside


def clipped(
    shape: shapely.Geometry, box: tuple[float, float, float, float], turn: float
) -> shapely.Geometry:
    """Give what lies in a box on any turn of the globe, moved into that box."""
    west, south, east, north = box
    left, bottom, right, top = shape.bounds
    dimension = shapely.get_dimensions(shape)
    if dimension == 0:
        return shapely.transform(
            shape, lambda x, y: (west + (x - west) % turn, y), interleaved=False
        )
    frame = shapely.box(west, max(south, bottom - turn), east, min(north, top + turn))
    turns = np.arange(math.ceil((west - right) / turn), math.floor((east - left) / turn) + 1)
    copies = np.array([_shifted(shape, number * turn) for number in turns], object)
    pieces = shapely.get_parts(shapely.intersection(repair(copies), frame))
    if (
        dimension == 2
    ):  # Rounding leaves a sliver on the far side of a zone that only touches the edge.
        lefts, _, rights, _ = shapely.bounds(pieces).T
        pieces = pieces[rights - lefts > min(_SAME_PLACE * turn, (right - left) / 1000)]
    return collected(pieces, dimension)


def _shifted(shape: shapely.Geometry, shift: float) -> shapely.Geometry:
    return shapely.transform(shape, lambda x, y: (x + shift, y), interleaved=False)


def narrowest_span(geometry: np.ndarray, turn: float) -> tuple[float, float]:
    """Give the west and east of the shortest stretch round the globe that holds all the shapes.

    >>> narrowest_span(shapely.box([178, -180], 0, [180, -179], 1), 360)
    (178.0, 181.0)
    """
    parts = shapely.get_parts(geometry)
    west, _, east, _ = shapely.bounds(parts[~shapely.is_empty(parts)]).T
    if east.max() - west.min() <= turn / 2:
        return float(west.min()), float(east.max())
    shifts = turn * np.floor(west / turn + 0.5)
    order = np.argsort(west - shifts)
    starts = (west - shifts)[order]
    ends = (east - shifts)[order]
    reached = np.maximum(np.maximum.accumulate(ends), ends.max() - turn)
    following = np.append(starts[1:], starts[0] + turn)
    widest_gap = (following - reached).argmax()
    if widest_gap == len(starts) - 1:
        return float(starts[0]), float(reached[-1])
    return float(following[widest_gap]), float(reached[widest_gap] + turn)
